"""The processes that answer queries. Each keeps its graph loaded, and one that overruns is killed alone."""

import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from fastapi import HTTPException

from ontology.guard import environment
from twin.store.layout import GRAPH
from twin.web.views import View
from twin.web.worker import receive, send

AT_ONCE = 4  # queries; so some runaways leave room for others, and a graph without an index is in memory no more often
LIFE = 120.0  # s of work after which a process is replaced, since the system's limit on it counts from its start
LOADING = 600.0  # s that a graph may take to load


class Engine:
    """One query process. It keeps the graph of the first view that it is asked about."""

    def __init__(self, timeout: float) -> None:
        self.key, self.worked, self._timeout = "", 0.0, timeout
        command, pipe = [sys.executable, "-P", "-m", "twin.web.worker"], subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment())

    def ask(self, view: View, query: bytes, job: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
        if not self.key:
            self._load(view)
        start = time.monotonic()
        try:
            return self._exchange(job, query, self._timeout)
        except EOFError:
            late = time.monotonic() - start >= self._timeout
            cause = f"was stopped after {self._timeout:g} s" if late else "ran out of memory or is nested too deeply"
            raise HTTPException(400, f"the query {cause}; narrow or simplify it") from None
        finally:
            self.worked += time.monotonic() - start

    @property
    def fit(self) -> bool:
        return bool(self.key) and self.worked < LIFE and self._process.poll() is None

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._process:  # closes the pipes, and waits
            self._process.kill()

    def _load(self, view: View) -> None:
        job = view.twin.manifest.model_dump(include={"base_iri", "crs"}) | {"seconds": LIFE + self._timeout}
        try:
            index = view.twin.graph_index()
            self._exchange(job | {"index": index and str(index)}, b"" if index else view.twin.content(GRAPH), LOADING)
        except EOFError:
            raise HTTPException(500, "the twin's graph cannot be loaded; check that there is memory for it") from None
        self.key = view.key

    def _exchange(self, head: dict[str, Any], body: bytes, seconds: float) -> tuple[dict[str, Any], bytes]:
        assert self._process.stdin and self._process.stdout
        limit = threading.Timer(seconds, self.kill)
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
    """The query processes, for up to AT_ONCE threads at a time."""

    def __init__(self, timeout: float) -> None:
        self._timeout, self._lock = timeout, threading.Lock()
        self._idle: list[Engine] = []
        self._busy: set[Engine] = set()

    def ask(self, view: View, query: bytes, job: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
        engine = self._take(view.key)
        try:
            return engine.ask(view, query, job)
        finally:
            with self._lock:
                self._busy.remove(engine)
                if engine.fit:
                    self._idle.append(engine)
                else:
                    engine.close()

    def close(self) -> None:
        with self._lock:
            for engine in self._busy:
                engine.kill()
            while self._idle:
                self._idle.pop().close()

    def _take(self, key: str) -> Engine:
        """One that holds this graph, or else a new one, for which the longest idle may have to make room."""
        with self._lock:
            if engine := next((each for each in reversed(self._idle) if each.key == key and each.fit), None):
                self._idle.remove(engine)
            elif len(self._idle) + len(self._busy) >= AT_ONCE:
                self._idle.pop(0).close()
            self._busy.add(engine := engine or Engine(self._timeout))
            return engine
