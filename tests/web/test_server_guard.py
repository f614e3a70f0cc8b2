import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from rdflib import Graph
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from starlette.responses import Response

import twin
from export_files import save
from servers import serving
from twin.web.guard import BURST, RATE, Allowance, Guard
from twins import make_alignment, make_assets

TOKEN = "a-token-for-these-tests"
PATHS = ["/", "/api/assets", "/api/downloads/graph.ttl", "/sparql?query=ASK%7B%7D", "/openapi.json"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save(tmp_path_factory.mktemp("served") / "twin", make_assets(make_alignment())).path


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder) as running:
        yield running


def statuses(guard, client, headers, count=1):
    """Of requests handed straight to the guard, with no socket."""
    scope = {"type": "http", "path": "/", "client": (client, 1), "headers": [(b"host", b"localhost"), *headers]}
    sent = []

    async def send(message):
        sent.append(message)

    async def run():
        for _ in range(count):
            await guard(scope, None, send)

    with ThreadPoolExecutor() as pool:  # a browser's driver may hold this thread's event loop
        pool.submit(asyncio.run, run()).result()
    return [message["status"] for message in sent if "status" in message]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "site.example"},
        {"Host": "localhost.site.example"},
        {"Host": "site.example", "Origin": "http://site.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "["},
        {"Origin": "https://site.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
    ids=str,
)
def test_other_sites_get_nothing(server, headers):
    for path in PATHS:
        for method in "GET", "OPTIONS":
            reply = server.send(path, headers=headers, method=method)
            assert (reply.status, list(reply.json)) == (403, ["detail"])
            assert not any(name.lower().startswith("access-control") for name in reply.headers)


def test_its_own_page_is_answered_and_cannot_be_embedded(server):
    for name in "127.0.0.1", "localhost", "[::1]":
        host = f"{name}:{server.port}"
        for path in PATHS:
            reply = server.send(path, headers={"Host": host, "Origin": f"http://{host}"})
            assert reply.status == 200
            assert reply.headers["Content-Security-Policy"] == "frame-ancestors 'none'"
            assert reply.headers["Cross-Origin-Resource-Policy"] == "same-origin"
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert [server.send(path, headers=link).status for path in PATHS] == [200, 403, 403, 403, 403]


def test_a_token_is_asked_of_every_request(folder):
    with serving(folder, TOKEN) as server:
        for path in PATHS:
            for shown in "", f"Bearer {TOKEN[:-1]}", "Bearer é", "Basic é", TOKEN:
                assert server.send(path, headers={"Authorization": shown}).status == 401
            headers = {"Authorization": f"Bearer {TOKEN}", "Host": "twin.example"}
            assert server.send(path, headers=headers).status == 200
            assert server.send(path, headers=headers | {"Origin": "https://site.example"}).status == 403
        assert Graph(SPARQLStore(f"{server.address}sparql", auth=("me", TOKEN))).query("ASK {}").askAnswer


def test_another_machine_needs_a_token():
    assert statuses(Guard(Response(), None), "192.0.2.1", [(b"x-forwarded-for", b"127.0.0.1")]) == [403]
    assert statuses(Guard(Response(), TOKEN), "192.0.2.1", []) == [401]
    assert statuses(Guard(Response(), TOKEN), "192.0.2.1", [(b"authorization", f"Bearer {TOKEN}".encode())]) == [200]


@pytest.mark.parametrize(
    ("host", "token"), [("0.0.0.0", None), ("::", None), ("", None), ("twin.example", None), ("0.0.0.0", "short")]
)
def test_off_loopback_it_does_not_start_without_a_good_token(folder, monkeypatch, host, token):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it would have listened"))
    with pytest.raises(twin.RailtwinError, match="RAILTWIN_TOKEN"):
        twin.serve(folder, host=host, token=token)


def test_a_taken_port_and_a_missing_twin_are_named(server, folder):
    with pytest.raises(twin.RailtwinError, match=f"port {server.port}: cannot listen .*in use"):
        twin.serve(folder, port=server.port)
    with pytest.raises(twin.RailtwinError, match="no such folder"):
        twin.serve(folder / "other", port=0)


def test_the_rate_is_limited_for_each_address():
    allowance = Allowance()
    assert sum(allowance.grants("a", 0.0) for _ in range(2 * BURST)) == BURST
    assert allowance.grants("b", 0.0)
    assert sum(allowance.grants("a", 2.0) for _ in range(BURST)) == 2 * RATE
    assert sum(allowance.grants("a", 1e6) for _ in range(2 * BURST)) == BURST


def test_wrong_tokens_count_against_the_rate():
    found = statuses(Guard(Response(), TOKEN), "127.0.0.1", [], 2 * BURST)
    assert set(found[:BURST]) == {401}
    assert 429 in found[BURST:]
