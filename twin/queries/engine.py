"""The process that answers one query: a job in on stdin, a reply out on stdout, both as JSON."""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyoxigraph import Literal, NamedNode, QueryResultsFormat, QueryTriples, RdfFormat, Store, serialize

from ontology.guard import RefusalError, check_query, confine, syntax_message
from ontology.vocabulary import PREFIXES
from twin.queries.gaps import gaps

MAX_ANSWER_BYTES = 200_000_000  # as JSON: a million short rows, or the geometry of 3,000 km


class Reply(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + len(data) > MAX_ANSWER_BYTES:
            raise RefusalError(f"the answer is over {MAX_ANSWER_BYTES // 10**6} MB; narrow the query, or add a LIMIT")
        return super().write(data)


def answer(graph: str, query: str, base_iri: str, seconds: float, checked: bool) -> bytes:
    prefixes = {"": base_iri, **PREFIXES}
    store = Store()
    try:
        store.load(path=graph, format=RdfFormat.TURTLE)
    except SyntaxError as error:
        raise RefusalError(f"damaged at line {error.lineno}; restore it, or build the twin again", "graph") from error
    confine(seconds)
    reply = Reply()
    with asked(store, query, prefixes) as results:
        found = gaps(store, query) if checked else None
        if isinstance(results, QueryTriples):
            reply.write(json.dumps(_graph_reply(results, prefixes) | {"gaps": found}).encode())
        else:
            reply.write(b'{"results":')
            results.serialize(reply, QueryResultsFormat.JSON)
            reply.write(b',"gaps":%b}' % json.dumps(found).encode())
    return reply.getvalue()


@contextmanager
def asked(store: Store, query: str, prefixes: dict[str, str]) -> Iterator[Any]:
    """A query's results. They are worked out as they are read, so a fault in the block becomes a refusal too."""
    try:
        check_query(query, prefixes)
        yield store.query(query, prefixes=prefixes)
    except SyntaxError as error:
        raise RefusalError(syntax_message(query, error, prefixes)) from error
    except (OSError, RuntimeError) as error:
        raise RefusalError(f"cannot be answered ({error}); check the functions that it calls") from error


def _graph_reply(results: QueryTriples, prefixes: dict[str, str]) -> dict[str, Any]:
    triples = sorted(set(results), key=str)
    columns = ["subject", "predicate", "object"]
    bindings = [dict(zip(columns, map(_term, triple), strict=True)) for triple in triples]
    turtle = serialize(triples, format=RdfFormat.TURTLE, prefixes=prefixes) or b""
    return {"results": {"head": {"vars": columns}, "results": {"bindings": bindings}}, "turtle": turtle.decode()}


def _term(term: Any) -> dict[str, str]:
    if isinstance(term, Literal):
        kind = {"xml:lang": term.language} if term.language else {"datatype": term.datatype.value}
        return {"type": "literal", "value": term.value, **kind}
    return (
        {"type": "uri", "value": term.value} if isinstance(term, NamedNode) else {"type": "bnode", "value": str(term)}
    )


if __name__ == "__main__":
    try:
        output = answer(**json.load(sys.stdin))
    except RefusalError as refusal:
        output = json.dumps(refusal.reply).encode()
    except MemoryError:
        output = json.dumps(RefusalError("ran out of memory; narrow the query, or add a LIMIT").reply).encode()
    sys.stdout.buffer.write(output)
