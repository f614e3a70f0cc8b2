"""Resources as Turtle text. Written directly, which is ten times as fast as a term at a time through a library."""

import datetime
import json
import math
from typing import NamedTuple, TextIO

from ontology.vocabulary import PREFIXES, lineages


class Term(str):
    """Turtle that is written as it stands. Any other string is written as a quoted literal."""


Value = Term | str | int | float | datetime.date | list[Term] | None


class Resource(NamedTuple):
    """A fact whose value is None, an empty list or not finite is left out."""

    name: Term
    kind: str
    facts: dict[str, Value]


def own(*parts: object) -> Term:
    """A name under the twin's base IRI, from ids, numbers and plain words."""
    return Term(":" + "-".join(map(str, parts)))


class TurtleWriter:
    """States each resource's superclasses too, so that a store without a reasoner answers for them."""

    def __init__(self, stream: TextIO, base_iri: str) -> None:
        self._stream = stream
        self._kinds = {kind: ", ".join(lineage) for kind, lineage in lineages().items()}
        stream.writelines(f"@prefix {name}: <{iri}> .\n" for name, iri in {"": base_iri, **PREFIXES}.items())

    def write(self, resource: Resource) -> None:
        lines = [f"\n{resource.name} a {self._kinds.get(resource.kind, resource.kind)}"]
        lines += [f"{predicate} {text}" for predicate, value in resource.facts.items() if (text := _text(value))]
        self._stream.write(" ;\n    ".join(lines) + " .\n")


def _text(value: Value) -> str:
    if isinstance(value, float):
        digits = float.__repr__(value)  # all that a double needs; numpy's own repr would add its type's name
        return "" if not math.isfinite(value) else digits if "e" in digits else f"{digits}e0"
    if isinstance(value, Term | int):
        return str(value)
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)  # JSON's escapes are all Turtle's too
    if isinstance(value, datetime.date):
        return f'"{value}"^^xsd:date'
    return ",\n        ".join(value or [])
