"""`railtwin serve` and `railtwin review`."""

import os
import socket
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import uvicorn
from starlette.types import ASGIApp

from ontology.errors import RailtwinError
from twin.app.twin import Twin
from twin.queries import TIME_LIMIT, check_timeout
from twin.runtime.files import exit_on_termination
from twin.runtime.memory import few_collections
from twin.runtime.optional import require
from twin.web.app import create_app
from twin.web.guard import is_loopback

if TYPE_CHECKING:
    from twin.scans.files import Names

MIN_TOKEN = 16  # characters; at the allowed rate of requests, even sixteen digits outlast any guesser
MAX_HEAD_BYTES = 256 * 1024  # of a request's address and headers; a longer query goes by POST
GRACE = 2  # s that requests get to end when the server stops


def serve(
    twin: Twin | str | Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    timeout: float = TIME_LIMIT,
    ready: Callable[[str], None] | None = None,
) -> None:
    """Serve the report, a REST API and a SPARQL endpoint, until interrupted.

    Any `host` but a loopback one needs a `token`. `ready` is called with the address; port 0 takes a free one.
    """
    check_timeout(timeout)
    if token is None and not is_loopback(host):
        raise RailtwinError(f"--host {host}: other machines could read the twin; set RAILTWIN_TOKEN to a secret")
    if token is not None and not (len(token) >= MIN_TOKEN and all("!" <= each <= "~" for each in token)):
        raise RailtwinError(f"RAILTWIN_TOKEN: too short or not plain; use {MIN_TOKEN} or more ASCII letters and signs")
    _run(create_app((twin if isinstance(twin, Twin) else Twin(twin)).path, token, timeout), host, port, ready)


def review(
    twin: Twin | str | Path, *, port: int = 0, scans: "Names | None" = None, ready: Callable[[str], None] | None = None
) -> None:
    """Serve the workbench to this machine alone, until interrupted. Its edits go into the twin's corrections.toml.

    The points are read from where the scans were, or else from among `scans`. `ready` is called with the address.
    """
    bench = require("twin.app.workbench", "`review`").Workbench(
        twin.path if isinstance(twin, Twin) else Path(twin), scans
    )
    with exit_on_termination(), few_collections(), closing(bench):
        state = bench.state()
        bench.index(state.twin, state.epoch)
        _run(require("twin.web.review", "`review`").create_app(bench), "127.0.0.1", port, ready)


def _run(app: ASGIApp, host: str, port: int, ready: Callable[[str], None] | None) -> None:
    config = uvicorn.Config(
        app,
        http="h11",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,  # they would let a client choose the address that it is judged by
        server_header=False,
        h11_max_incomplete_event_size=MAX_HEAD_BYTES,
        timeout_graceful_shutdown=GRACE,
    )
    with _listener(host, port) as listener:
        if ready:
            ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/")
        uvicorn.Server(config).run([listener])


def _listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = os.strerror(code) if (code := getattr(error, "errno", None) or 0) > 0 else "no such address"
        raise RailtwinError(f"{host} port {port}: cannot listen ({cause}); choose another --port or --host") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small answer would wait 40 ms
    return listener
