"""A process that holds one graph and answers queries on it in turn, until its stdin ends.

A message, either way, is a line of JSON that gives its `size`, and then that many bytes.
"""

import json
import sys
import time
from contextlib import suppress
from typing import IO, Any

from pyoxigraph import QueryResultsFormat, QueryTriples, RdfFormat, Store, serialize

from ontology.guard import RefusalError, confine
from twin.queries.answer import Answer
from twin.queries.engine import Graph, Reply
from twin.queries.gaps import gaps

RESULTS = {
    "application/sparql-results+json": QueryResultsFormat.JSON,
    "application/sparql-results+xml": QueryResultsFormat.XML,
    "application/json": QueryResultsFormat.JSON,
    "text/csv": QueryResultsFormat.JSON,  # written from that, so that no name becomes a spreadsheet's formula
    "text/tab-separated-values": QueryResultsFormat.TSV,
}
GRAPHS = {
    "text/turtle": RdfFormat.TURTLE,
    "application/n-triples": RdfFormat.N_TRIPLES,
    "application/rdf+xml": RdfFormat.RDF_XML,
    "application/ld+json": RdfFormat.JSON_LD,
}


def send(stream: IO[bytes], head: dict[str, Any], body: bytes = b"") -> None:
    stream.writelines([json.dumps(head | {"size": len(body)}).encode(), b"\n", body])
    stream.flush()


def receive(stream: IO[bytes]) -> tuple[dict[str, Any], bytes]:
    """The next message. Raises EOFError if the other side has ended."""
    if (line := stream.readline()).endswith(b"\n"):
        head = json.loads(line)
        if len(body := stream.read(head["size"])) == head["size"]:
            return head, body
    raise EOFError


def answer(graph: Graph, query: str, parameters: dict[str, str], accepted: list[str]) -> tuple[str, bytes]:
    """A query's results, in the first of the `accepted` media types that suits its form."""
    reply = Reply()
    with graph.asked(query, parameters) as results:
        offered = GRAPHS if isinstance(results, QueryTriples) else RESULTS
        media = next((each for each in accepted if each in offered), None)
        if media is None:
            raise RefusalError(f"the answer comes in no accepted format; accept one of {', '.join(offered)}", "accept")
        if media in GRAPHS:
            serialize(results, reply, GRAPHS[media], prefixes=graph.prefixes if media == "text/turtle" else None)
        else:
            results.serialize(reply, RESULTS[media])
    return media, Answer(json.loads(reply.getvalue())).text("csv").encode() if media == "text/csv" else reply.getvalue()


def main(source: IO[bytes], sink: IO[bytes]) -> None:
    job, body = receive(source)
    graph = Graph(Store.read_only(job["index"]) if job["index"] else Store(), job["base_iri"])
    if body:
        graph.store.load(body, RdfFormat.TURTLE)
    graph.add_functions(job["crs"])
    confine(job["seconds"] + time.process_time())
    send(sink, {})
    while True:
        job, body = receive(source)
        try:
            media, reply = answer(graph, query := body.decode(), job["parameters"], job["accepted"])
            send(sink, {"media": media, "gaps": gaps(graph.store, query) if job["checked"] else None}, reply)
        except RefusalError as refusal:
            send(sink, refusal.reply)


if __name__ == "__main__":
    with suppress(EOFError):
        main(sys.stdin.buffer, sys.stdout.buffer)
