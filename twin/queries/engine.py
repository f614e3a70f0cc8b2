"""The process that answers one query: a job in on stdin, a reply out on stdout, both as JSON."""

import io
import json
import math
import re
import sys
from contextlib import suppress
from typing import Any

from pyoxigraph import Literal, NamedNode, QueryResultsFormat, QueryTriples, RdfFormat, Store, serialize

from ontology.vocabulary import PREFIXES

MAX_ANSWER_BYTES = 200_000_000  # as JSON: a million short rows, or the geometry of 3,000 km
MAX_MEMORY = 4 * 2**30  # bytes; the graph of 100 km of double track takes 0.2 GB
UPDATE = r"(?im)(?:^|[>}])\s*(?:INSERT|DELETE|LOAD|CLEAR|DROP|CREATE|COPY|MOVE|ADD|WITH)\b"
CODE_POINT = r"\\u00([4-7][0-9a-fA-F])|\\U000000([4-7][0-9a-fA-F])"  # SPARQL lets these spell a keyword's letters


class RefusalError(Exception):
    """The cause and the mend, and whether the query or the graph is at fault."""

    def __init__(self, message: str, of: str = "query") -> None:
        self.reply = {"refusal": message, "of": of}


class Reply(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + len(data) > MAX_ANSWER_BYTES:
            raise RefusalError(f"the answer is over {MAX_ANSWER_BYTES // 10**6} MB; narrow the query, or add a LIMIT")
        return super().write(data)


def answer(graph: str, query: str, base_iri: str, seconds: float) -> bytes:
    prefixes = {"": base_iri, **PREFIXES}
    store = Store()
    try:
        store.load(path=graph, format=RdfFormat.TURTLE)
    except SyntaxError as error:
        raise RefusalError(f"damaged at line {error.lineno}; restore it, or build the twin again", "graph") from error
    confine(seconds)
    reply = Reply()
    try:
        refuse_outside_data(query, prefixes)
        results = store.query(query, prefixes=prefixes)
        if isinstance(results, QueryTriples):
            reply.write(json.dumps(_graph_reply(results, prefixes)).encode())
        else:
            reply.write(b'{"results":')
            results.serialize(reply, QueryResultsFormat.JSON)
            reply.write(b"}")
    except SyntaxError as error:
        raise RefusalError(_syntax_message(query, error)) from error
    except (OSError, RuntimeError) as error:
        raise RefusalError(f"cannot be answered ({error}); check the functions that it calls") from error
    return reply.getvalue()


def confine(seconds: float) -> None:
    """No further file or socket can be opened, memory is bounded, and the process ends even if its parent is gone."""
    if sys.platform == "win32":
        return
    import resource

    limits = {resource.RLIMIT_NOFILE: 0, resource.RLIMIT_AS: MAX_MEMORY, resource.RLIMIT_CPU: math.ceil(seconds) + 1}
    for kind, limit in (limits | {resource.RLIMIT_CORE: 0}).items():
        with suppress(ValueError):  # a lower limit holds already
            resource.setrlimit(kind, (limit, limit))


def refuse_outside_data(query: str, prefixes: dict[str, str]) -> None:
    """Refuse SERVICE and FROM, as the engine's own parser sees them, for another parser might see them differently.

    Misspelling a word changes nothing in a name, a string or a comment, and breaks the query if it is a keyword.
    """
    text = re.sub(CODE_POINT, lambda m: c if (c := chr(int(m[1] or m[2], 16))).isalpha() else m[0], query)
    if not re.search("(?i)service|from", text):
        return
    nothing = Store()
    try:
        nothing.query(re.sub("(?i)(?<=ser)v(?=ice)|(?<=fr)o(?=m)", "x", text), prefixes=prefixes)
    except SyntaxError as error:
        # With GRAPH in the place of SERVICE, only a true syntax error is left to raise.
        nothing.query(re.sub(r"(?i)service(?:\s+silent\b)?", "GRAPH", text), prefixes=prefixes)
        raise RefusalError("SERVICE and FROM are not allowed, as a query sees only its twin; remove them") from error


def _syntax_message(query: str, error: SyntaxError) -> str:
    if not re.search(r"(?i)\b(SELECT|ASK|CONSTRUCT|DESCRIBE)\b", query):
        cause = "a twin cannot be changed by a query" if re.search(UPDATE, query) else "holds no SPARQL query"
        return f"{cause}; use SELECT, ASK, CONSTRUCT or DESCRIBE"
    found = re.match(r"error at (\d+):(\d+): (.*)", str(error), re.DOTALL)
    if not found:
        return f"not valid SPARQL ({' '.join(str(error).split())}); correct the query"
    line, column, expected = int(found[1]), int(found[2]), found[3]
    near = query.split("\n")[line - 1 : line]
    context = "".join(near)[max(column - 30, 0) : column + 10].strip()
    if "Prefix not found" in expected:
        expected = "declare its prefix with PREFIX"
    elif "variable that is unbound" in expected:
        expected = "add each selected variable to GROUP BY, or aggregate it"
    else:  # the parser's list of what could follow is seldom what is missing
        expected = "check the keywords, brackets and dots up to there"
    return f"not valid SPARQL at line {line}, column {column}, near {context!r}; {expected}"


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
