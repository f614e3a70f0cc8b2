"""/sparql: the query operation of the SPARQL 1.1 Protocol."""

import re
from urllib.parse import parse_qsl

import anyio
from fastapi import APIRouter, HTTPException, Request, Response

from twin.queries import MAX_QUERY_BYTES
from twin.web.engines import AT_ONCE, Engines
from twin.web.views import Viewed
from twin.web.worker import GRAPHS, RESULTS

FORM, DIRECT, UPDATE = "application/x-www-form-urlencoded", "application/sparql-query", "application/sparql-update"
MOST_WAITING = 64  # queries
MAX_BODY_BYTES = 3 * MAX_QUERY_BYTES + 1000  # a form may spell each byte as three
READ_ONLY = "a twin cannot be changed by a query; use SELECT, ASK, CONSTRUCT or DESCRIBE"
TEXT = {"schema": {"type": "string"}}
IN_ADDRESS = {"parameters": [{"name": "query", "in": "query", "required": True, **TEXT}]}
IN_FORM = {"schema": {"type": "object", "properties": {"query": TEXT["schema"]}, "required": ["query"]}}
IN_BODY = {"requestBody": {"required": True, "content": {DIRECT: TEXT, FORM: IN_FORM}}}


def sparql_routes(engines: Engines) -> APIRouter:
    router, turns = APIRouter(tags=["SPARQL"]), anyio.CapacityLimiter(AT_ONCE)

    async def sparql(request: Request, view: Viewed) -> Response:
        """A read-only query, answered in the format that `Accept` asks for."""
        query, accepted = await _query(request), _accepted(request.headers.get("accept") or "*/*")
        if turns.statistics().tasks_waiting >= MOST_WAITING:
            raise HTTPException(503, f"{MOST_WAITING} queries are waiting; try again", {"Retry-After": "5"})
        try:
            head, body = await anyio.to_thread.run_sync(engines.ask, view, query, accepted, limiter=turns)
        except anyio.get_cancelled_exc_class():  # only a server that stops cancels a request
            raise HTTPException(503, "the server is stopping") from None
        if "refusal" in head:
            raise HTTPException(406 if head["of"] == "accept" else 400, head["refusal"])
        return Response(body, media_type=head["media"], headers={"Vary": "Accept"})

    answers: dict = {200: {"content": {media: {} for media in RESULTS | GRAPHS}}}
    for route, extra in (router.get, IN_ADDRESS), (router.post, IN_BODY):
        route("/sparql", response_class=Response, responses=answers, openapi_extra=extra)(sparql)
    return router


async def _query(request: Request) -> bytes:
    """The one query of a request, as UTF-8. A twin has one graph, so `default-graph-uri` can only mean that."""
    fields = _fields(request.scope["query_string"])
    if request.method == "POST":
        media = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media not in (FORM, DIRECT, UPDATE):
            raise HTTPException(415, f"the body's type is not known; send it as {DIRECT} or {FORM}")
        body = await _body(request)
        fields += _fields(body) if media == FORM else [("query" if media == DIRECT else "update", body)]
    names = [name for name, _ in fields]
    if "update" in names:
        raise HTTPException(400, READ_ONLY)
    if "named-graph-uri" in names:
        raise HTTPException(400, "a twin has no named graphs; leave out named-graph-uri")
    if names.count("query") != 1:
        raise HTTPException(400, f"the request holds {names.count('query')} queries; give one, as `query`")
    if len(query := dict(fields)["query"]) > MAX_QUERY_BYTES:
        raise _too_long()
    try:
        return query.decode("utf-8-sig").encode()
    except UnicodeDecodeError as error:
        raise HTTPException(400, f"the query is not UTF-8 text, at byte {error.start}; send it as UTF-8") from error


def _fields(form: bytes) -> list[tuple[str, bytes]]:
    return [(name, value.encode("latin-1")) for name, value in parse_qsl(form.decode("latin-1"), encoding="latin-1")]


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise _too_long()
    return bytes(body)


def _too_long() -> HTTPException:
    return HTTPException(413, f"the query is longer than {MAX_QUERY_BYTES:,} bytes; split it")


def _accepted(header: str) -> list[str]:
    """Our media types that the client takes, its favourite first. The most specific range sets a type's weight."""
    weights = {}
    for part in header.lower().split(","):
        weight = re.search(r";\s*q=(\d(?:\.\d*)?)", part)
        weights[part.partition(";")[0].strip()] = float(weight[1]) if weight else 1.0
    ours = {
        media: weights.get(media, weights.get(f"{media.partition('/')[0]}/*", weights.get("*/*", 0.0)))
        for media in RESULTS | GRAPHS
    }
    return sorted(filter(ours.__getitem__, ours), key=lambda media: (-ours[media], media not in weights))
