"""The twin's graph as JSON-LD."""

from collections.abc import Iterator
from typing import Any

from pyoxigraph import BlankNode, RdfFormat, Triple, parse, serialize


def to_jsonld(turtle: bytes) -> bytes:
    """Every term is a full IRI, so that reading the file needs no context from elsewhere."""
    return serialize(_triples(turtle), format=RdfFormat.JSON_LD) or b""


def _triples(turtle: bytes) -> Iterator[Triple]:
    """With blank nodes numbered as they come, where the parser names them at random."""
    blanks: dict[BlankNode, BlankNode] = {}

    def steady(term: Any) -> Any:
        return blanks.setdefault(term, BlankNode(f"b{len(blanks)}")) if isinstance(term, BlankNode) else term

    for quad in parse(turtle, RdfFormat.TURTLE):
        yield Triple(steady(quad.subject), quad.predicate, steady(quad.object))
