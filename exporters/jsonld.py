"""The twin's graph as JSON-LD."""

from typing import Any

from pyoxigraph import BlankNode, RdfFormat, Triple, parse, serialize


def to_jsonld(turtle: bytes) -> bytes:
    """Turtle as JSON-LD with full IRIs, which needs no external context."""
    labels: dict[BlankNode, BlankNode] = {}

    def numbered(term: Any) -> Any:  # the parser labels anonymous blank nodes at random
        return labels.setdefault(term, BlankNode(f"b{len(labels)}")) if isinstance(term, BlankNode) else term

    triples = (Triple(numbered(q.subject), q.predicate, numbered(q.object)) for q in parse(turtle, RdfFormat.TURTLE))
    return serialize(triples, format=RdfFormat.JSON_LD) or b""
