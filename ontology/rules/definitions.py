"""The ontology's statements, with users' files laid over the built-in ones."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from pyoxigraph import Literal, RdfFormat, Triple, parse

from ontology.errors import RailtwinError
from ontology.texts import DEEPEST
from ontology.vocabulary import PREFIXES, RT, full_name, short_name, vocabulary_files

ASSET, TRANSIENT, TRACK, DISPUTED = RT + "Asset", RT + "Transient", RT + "Track", RT + "Disputed"
# A user's statement of one of these takes the place of the built-in one.
SETTINGS = {full_name(name) for name in ("rt:value", "rt:fallback", "sh:construct", "sh:deactivated")}
SETTINGS |= {RT + name for name in ("list", "kind", "ifcEntity", "ifcType", "lasClass", "colour")}


class Source(NamedTuple):
    """A file of Turtle."""

    name: str
    text: str
    built_in: bool = False


class Definitions:
    """An index of the ontology's statements. Subjects are plain IRIs, and predicates are asked for by prefixed name."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.statements: dict[tuple[str, str], list[Any]] = defaultdict(list)
        self.origins: dict[tuple[str, str], Source] = {}
        self.prefixes: dict[Source, dict[str, str]] = {}
        self._lineages: dict[str, list[str]] = {}
        for source in sources:
            self._add(source)
            if not source.built_in:
                self._refuse_endless_lineage(source)

    @classmethod
    def read(cls, own: Sequence[Source]) -> "Definitions":
        return cls([*(Source(path.name, path.read_text("utf-8"), True) for path in vocabulary_files()), *own])

    def _add(self, source: Source) -> None:
        parser = parse(source.text, RdfFormat.TURTLE, rename_blank_nodes=True)
        try:
            triples: list[Any] = list(parser)
        except SyntaxError as error:
            raise RailtwinError(f"{source.name}: not valid Turtle ({error.msg}); correct the file") from error
        if not triples:
            hint = "put classes, rules or thresholds in it, or leave it out"
            raise RailtwinError(f"{source.name}: states nothing; {hint}")
        self.prefixes[source] = PREFIXES | parser.prefixes
        for triple in triples:
            key, value = (triple.subject.value, triple.predicate.value), triple.object
            if isinstance(value, Triple):
                raise RailtwinError(f"{source.name}: quotes the triple {value}, which no rule can read; take that out")
            values = self.statements[key]
            if values and key[1] in SETTINGS and value not in values:
                earlier = self.origins[key]
                if source.built_in or not earlier.built_in:
                    cause = f"{self.shown(key[0])} has another {short_name(key[1])} in {earlier.name} already"
                    raise RailtwinError(f"{source.name}: {cause}; keep one of them")
                values.clear()
            if value not in values:
                values.append(value)
            self.origins[key] = source

    def _refuse_endless_lineage(self, source: Source) -> None:
        parents = {name: self.values(name, "rdfs:subClassOf") for name in self.having("rdfs:subClassOf")}
        above = set(parents)
        for _ in range(DEEPEST + 1):
            above = {parent for name in above for parent in parents.get(name, ())}
        if above:
            own = (name for name in above if self.origins.get((name, full_name("rdfs:subClassOf"))) == source)
            raise RailtwinError(
                f"{source.name}: <{min(own, default=min(above))}>: is its own superclass, or has subclasses nested "
                f"over {DEEPEST} levels deep; break the circle or the chain of rdfs:subClassOf"
            )

    def values(self, subject: str, predicate: str) -> list[str]:
        return [term.value for term in self.statements.get((subject, full_name(predicate)), ())]

    def value(self, subject: str, predicate: str) -> str | None:
        """One value; of texts in several languages, the plain or English one."""
        terms = self.statements.get((subject, full_name(predicate)), ())
        ranked = [(isinstance(t, Literal) and t.language not in (None, "en"), t.value) for t in terms]
        return min(ranked)[1] if ranked else None

    def having(self, predicate: str, value: str | None = None) -> list[str]:
        """The subjects of a predicate, or those with a given prefixed name as its value."""
        iri = full_name(predicate)
        subjects = sorted(subject for subject, each in self.statements if each == iri)
        return [s for s in subjects if value is None or full_name(value) in self.values(s, predicate)]

    def shown(self, iri: str) -> str:
        """An IRI as a prefixed name, if any of the files declares a prefix for it."""
        return next((f"{name}:{iri[len(space) :]}" for space, name in self._spaces if iri.startswith(space)), iri)

    @cached_property
    def _spaces(self) -> list[tuple[str, str]]:
        spaces = {space: name for each in [*self.prefixes.values(), PREFIXES] for name, space in sorted(each.items())}
        return sorted(spaces.items(), reverse=True)

    @cached_property
    def classes(self) -> set[str]:
        declared = self.having("rdf:type", "owl:Class") + self.having("rdf:type", "rdfs:Class")
        return {*declared, *self.having("rdfs:subClassOf")}

    def lineage(self, name: str) -> list[str]:
        """A class and all its superclasses, nearest first. No class comes before a subclass of its own."""
        if name not in self._lineages:
            parents = sorted(self.values(name, "rdfs:subClassOf"))
            above = [each for parent in parents if ":" in parent for each in self.lineage(parent)]
            self._lineages[name] = [name, *reversed(dict.fromkeys(reversed(above)))]
        return self._lineages[name]

    def names(self, name: str) -> bool:
        """Whether the class is one of assets or transients, so that a detection of it is kept in the twin."""
        return ASSET in self.lineage(name) or TRANSIENT in self.lineage(name)

    def inherited(self, name: str, predicate: str) -> str | None:
        """The predicate's value on the class, or on the nearest superclass that has one."""
        return next((value for each in self.lineage(name) if (value := self.value(each, predicate)) is not None), None)

    def label(self, name: str) -> str:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.split(r"[#/:]", name)[-1])
        return self.value(name, "rdfs:label") or words.capitalize()

    def contradict(self, one: str, other: str) -> bool:
        """Whether nothing can be of both classes."""
        first, second = self.lineage(one), self.lineage(other)
        if any(a != b and self._disjoint[a] & self._disjoint[b] for a in first for b in second):
            return True
        if one in second or other in first or not (self.names(one) and self.names(other)):
            return False
        mine, yours = self.placing(one), self.placing(other)
        if TRACK in first + second:
            return bool(mine or yours) and not (TRACK in first and TRACK in second)
        if not mine or not yours:
            return False
        (my_list, my_kind), (your_list, your_kind) = self.place(one), self.place(other)
        return my_list != your_list or (my_kind != your_kind and mine not in second and yours not in first)

    def placing(self, name: str) -> str | None:
        """The nearest class in the lineage that states an asset list or a kind."""
        return next((c for c in self.lineage(name) if self.value(c, "rt:list") or self.value(c, "rt:kind")), None)

    def place(self, name: str) -> tuple[str, str | None]:
        """The class's asset list in assets.json, and its kind within that."""
        return self.inherited(name, "rt:list") or "objects", self.inherited(name, "rt:kind")

    def kind(self, name: str) -> str:
        """The `kind` of a change to an asset of this class."""
        asset_list, kind = self.place(name)
        named = {"masts": "mast", "wires": "wire", "switches": "switch"}.get(asset_list, kind)
        return named or re.sub(r"\W+", "_", self.label(name).lower())

    def is_users(self, name: str) -> bool:
        origin = self.origins.get((name, full_name("rdfs:subClassOf")))
        return origin is not None and not origin.built_in

    @cached_property
    def _disjoint(self) -> defaultdict[str, set[int]]:
        """By class, the numbers of the groups that it is in, whose members exclude each other."""
        groups = [[a, b] for a in self.having("owl:disjointWith") for b in self.values(a, "owl:disjointWith")]
        for group in self.having("rdf:type", "owl:AllDisjointClasses"):
            cells = self.values(group, "owl:members")
            met = set(cells)
            for cell in cells:  # grows as it is walked
                cells += (rest := set(self.values(cell, "rdf:rest")) - met)
                met |= rest
            groups.append([member for cell in cells for member in self.values(cell, "rdf:first")])
        found = defaultdict(set)
        for number, members in enumerate(groups):
            for member in members:
                found[member].add(number)
        return found

    def turtle(self) -> str:
        """The statements about named subjects as Turtle, for rules to read."""
        return "".join(
            f"<{subject}> <{predicate}> {value} .\n"
            for (subject, predicate), values in sorted(self.statements.items(), key=lambda item: item[0])
            if ":" in subject
            for value in values
        )
