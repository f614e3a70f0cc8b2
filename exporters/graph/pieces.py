"""Resources as Turtle, in pieces that can be laid end to end under one list of prefixes."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, partial

from pydantic import BaseModel
from pyoxigraph import NamedNode, RdfFormat, Triple, serialize

from exporters.graph import era
from exporters.graph.context import Context, Naming
from exporters.graph.terms import RDF, Resource, property_triples
from ontology.columns import Blob
from ontology.model import Day
from ontology.rules.definitions import Definitions, Source
from ontology.vocabulary import PREFIXES, VOCABULARY

Part = partial[Iterator[Resource]]  # is called with a Context as `graph`
HEADER = re.compile(rb"(?:@prefix .*\n)*")


class Turtle(BaseModel):
    """A piece, with the days and the observed properties that it refers to and does not describe."""

    text: Blob
    days: list[Day]
    observed: list[str]


def piece(naming: Naming, lineages: dict[str, list[str]], part: Part) -> Turtle:
    """The resources of a Part, with their geometries, and without the prefixes."""
    graph = Context(naming)
    text = without_prefixes(turtle(graph, lineages, part(graph=graph)))
    return Turtle.model_construct(text=text, days=[*graph.days], observed=[*graph.observed])


def turtle(graph: Context, lineages: dict[str, list[str]], resources: Iterable[Resource]) -> bytes:
    """The resources and their geometries. `lineages` are those of the twin's classes, by IRI.

    Superclasses and ERA classes are stated, so that a store needs no reasoner.
    """
    lineages = _core_lineages() | lineages

    @cache
    def with_superclasses(classes: tuple[NamedNode, ...]) -> list[NamedNode]:
        nodes = dict.fromkeys(NamedNode(iri) for node in classes for iri in lineages.get(node.value, [node.value]))
        return [*nodes, *(era.CLASSES[node] for node in nodes if node in era.CLASSES)]

    def triples() -> Iterator[Triple]:
        for some in resources, graph.geometries():
            for resource in some:
                for node in with_superclasses(resource.classes):
                    yield Triple(resource.subject, RDF.type, node)
                yield from property_triples(resource)

    return serialize(triples(), format=RdfFormat.TURTLE, prefixes={"": graph.base_iri, **PREFIXES}) or b""


def without_prefixes(text: bytes) -> bytes:
    return HEADER.sub(b"", text, count=1)


@cache
def _core_lineages() -> dict[str, list[str]]:
    core = Definitions([Source(VOCABULARY.name, VOCABULARY.read_text("utf-8"))])
    return {iri: core.lineage(iri) for iri in core.classes}
