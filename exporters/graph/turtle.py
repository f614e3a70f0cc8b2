"""Resources as Turtle text. Written directly, which is ten times as fast as a term at a time through a library."""

import datetime
import re
from collections.abc import Callable
from typing import NamedTuple, TextIO

from ontology.vocabulary import PREFIXES, literal, short_name


class Term(str):
    """Turtle that is written as it stands. Any other string is written as a quoted literal."""


Value = Term | str | bool | int | float | datetime.date | list[Term] | None


class Resource(NamedTuple):
    """A fact whose value is None, an empty list or not finite is left out."""

    name: Term
    classes: tuple[str, ...]
    facts: dict[str, Value]


def own(*parts: object) -> Term:
    """A name under the twin's base IRI, from ids, numbers and plain words."""
    return Term(":" + "-".join(map(str, parts)))


def term(iri: str) -> Term:
    """Any IRI, with a prefix where that is safe."""
    name = short_name(iri)
    return Term(name if name != iri and re.fullmatch(r"\w+:\w[\w-]*", name, re.ASCII) else f"<{iri}>")


class TurtleWriter:
    """`implied` gives all classes that follow from some, so that a store without a reasoner answers for them."""

    def __init__(self, stream: TextIO, base_iri: str, implied: Callable[[tuple[str, ...]], list[str]]) -> None:
        self._stream, self._implied = stream, implied
        self._classes: dict[tuple[str, ...], list[str]] = {(): []}
        stream.writelines(f"@prefix {name}: <{iri}> .\n" for name, iri in {"": base_iri, **PREFIXES}.items())

    def write(self, resource: Resource) -> None:
        name, classes, facts = resource
        if classes not in self._classes:
            self._classes[classes] = ["a " + ", ".join(self._implied(classes))]
        lines = [
            f"{key} {text}" for key, value in facts.items() if (text := value if type(value) is Term else _text(value))
        ]
        if lines := self._classes[classes] + lines:
            self._stream.write(f"\n{name} " + " ;\n    ".join(lines) + " .\n")


def _text(value: Value) -> str:
    if isinstance(value, (float, str, int)):
        return literal(value)
    if isinstance(value, datetime.date):
        return f'"{value}"^^xsd:date'
    return ",\n        ".join(value or [])
