"""The processes that answer queries. Each keeps its graph loaded, and one that overruns is killed alone."""

import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from fastapi import HTTPException

from twin.store import GRAPH
from twin.web.views import View
from twin.web.worker import receive, send

AT_ONCE = 4  # queries; so some runaways leave room for others, and the graph is in memory no more often than this
LIFE = 600.0  # s of work after which a process is replaced, since the system's limit on it counts from its start
LOADING = 600.0  # s that a graph may take to load; 100 km take about 5


class Engine:
    def __init__(self, view: View, timeout: float) -> None:
        self.key, self.worked, self._timeout = view.key, 0.0, timeout
        graph, pipe = view.derived(GRAPH), subprocess.PIPE
        command = [sys.executable, "-P", "-m", "twin.web.worker"]
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        try:
            self._exchange({"base_iri": view.twin.manifest.base_iri, "seconds": LIFE + timeout}, graph, LOADING)
        except EOFError:
            raise HTTPException(500, "the twin's graph cannot be loaded; run `railtwin refresh`") from None

    def ask(self, query: bytes, accepted: list[str]) -> tuple[dict[str, Any], bytes]:
        start = time.monotonic()
        try:
            return self._exchange({"accepted": accepted}, query, self._timeout)
        except EOFError:
            late = time.monotonic() - start >= self._timeout
            cause = f"was stopped after {self._timeout:g} s" if late else "ran out of memory or is nested too deeply"
            raise HTTPException(400, f"the query {cause}; narrow or simplify it") from None
        finally:
            self.worked += time.monotonic() - start

    @property
    def fit(self) -> bool:
        return self.worked < LIFE and self._process.poll() is None

    def close(self) -> None:
        with suppress(OSError), self._process:  # closes the pipes, and waits
            self._process.kill()

    def _exchange(self, head: dict[str, Any], body: bytes, seconds: float) -> tuple[dict[str, Any], bytes]:
        assert self._process.stdin and self._process.stdout
        limit = threading.Timer(seconds, self._process.kill)
        limit.start()
        try:
            send(self._process.stdin, head, body)
            return receive(self._process.stdout)
        except (EOFError, OSError):
            self.close()
            raise EOFError from None
        finally:
            limit.cancel()


class Engines:
    """For up to AT_ONCE threads at a time."""

    def __init__(self, timeout: float) -> None:
        self._timeout, self._lock = timeout, threading.Lock()
        self._idle: list[Engine] = []

    def ask(self, view: View, query: bytes, accepted: list[str]) -> tuple[dict[str, Any], bytes]:
        engine = self._take(view) or Engine(view, self._timeout)
        reply = engine.ask(query, accepted)
        with self._lock:
            self._idle.append(engine)
        return reply

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def _take(self, view: View) -> Engine | None:
        """One that holds this graph. Failing that, the longest idle makes room, so a sync leaves none behind."""
        with self._lock:
            for engine in reversed(self._idle):
                if engine.key == view.key and engine.fit:
                    self._idle.remove(engine)
                    return engine
            if self._idle:
                self._idle.pop(0).close()
        return None
