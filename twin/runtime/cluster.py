"""A Dask cluster as a pool's workers. They read the scans and the job's folder themselves, at the same paths."""

import asyncio
import gc
import io
import os
import pickle
import socket
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle  # type: ignore[import-untyped]
import dask.config
import distributed

from ontology.errors import RailtwinError
from ontology.model import Assets
from twin.runtime.jobs import code_digest
from twin.runtime.memory import GC_THRESHOLD
from twin.runtime.unfinished import InterruptedJobError

Result = TypeVar("Result")

CONNECTING, PATIENCE = 10.0, 30.0  # seconds to wait for the scheduler, and for a worker while it has none
TASKS_PER_THREAD, MOST_ITEMS = 4, 16
FEW_PER_THREAD = 2  # tasks, up to which Dask would give all to the worker that has their function, so we assign them


class Cluster:
    """A client of the Dask scheduler at `address`, for the job in `folder`."""

    def __init__(self, address: str, folder: Path) -> None:
        self._address, self._folder = address, str(folder.absolute())
        try:
            self._client = distributed.Client(address, timeout=CONNECTING, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InterruptedJobError(
                f"--scheduler {address}: no Dask scheduler answers there ({error}); start one with `dask scheduler`, "
                "and give the address that it prints"
            ) from error
        # The tracks of a long line are a large graph, but are sent only once for a stage.
        self._settings = dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})

    def map(self, function: Callable[..., Result], *iterables: Iterable[Any], first: bool = False) -> Iterator[Result]:
        """The results in order, computed on the workers. With `first`, these tasks go before others."""
        items = list(zip(*iterables, strict=False))
        if not items:
            return iter(())
        with self._as_interruptions():
            threads = [worker for worker, count in self._client.nthreads().items() for _ in range(count)]
            given, group = (_pickled(function), code_digest(), self._folder), f"railtwin-{uuid.uuid4().hex}"
            # A task, not scattered data, so that the scheduler can make it again for a new worker.
            shared = self._client.submit(_SharedFunction, *given, pure=False, priority=int(first))
            batches = [_pickled(items[some]) for some in _batches(len(items), max(len(threads), 1))]
            keys: list[Any] = [(group, i) for i in range(len(batches))]
            options: dict[str, Any] = {"function": shared, "priority": int(first)}
            if len(batches) > FEW_PER_THREAD * len(threads):
                return self._results(deque(self._client.map(_run, batches, key=keys, **options)))
            targets: list[dict[str, Any]] = [{"workers": [worker], "allow_other_workers": True} for worker in threads]
            tasks = zip(batches, keys, cycle(targets), strict=False)
            return self._results(deque(self._client.submit(_run, b, key=k, **at, **options) for b, k, at in tasks))

    def close(self) -> None:
        with self._settings:
            self._client.close()

    def _results(self, futures: deque[distributed.Future]) -> Iterator[Any]:
        while futures:
            yield from pickle.loads(self._result(futures.popleft()))

    def _result(self, future: distributed.Future) -> bytes:
        with self._as_interruptions():
            while True:
                with suppress(TimeoutError):
                    return self._client.sync(_awaited, future)
                if not self._client.nthreads():
                    hint = f"start one with `dask worker {self._address}`, then run the command again"
                    raise InterruptedJobError(f"--scheduler {self._address}: has no worker; {hint}")

    @contextmanager
    def _as_interruptions(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker as error:
            raise InterruptedJobError(
                f"--scheduler {self._address}: one task has ended several workers; give each more memory, "
                "then run the command again"
            ) from error
        except (CancelledError, distributed.client.ClosedClientError, distributed.comm.CommClosedError) as error:
            raise InterruptedJobError(
                f"--scheduler {self._address}: the scheduler was lost; start it, then run the command again"
            ) from error


async def _awaited(future: distributed.Future) -> bytes:
    """Raises TimeoutError after PATIENCE. `Future.result` has two timers for that, and fails oddly if they cross."""
    return await asyncio.wait_for(future, PATIENCE)


def _batches(items: int, threads: int) -> Iterator[slice]:
    """The items of each task: several, as a task costs milliseconds; fewer at the end, so that all end together."""
    first = 0
    while first < items:
        size = min(max((items - first) // (TASKS_PER_THREAD * threads), 1), MOST_ITEMS)
        yield slice(first, first := first + size)


class _SharedFunction:
    """The function of all tasks of a stage. A worker unpickles it once, after checking its version and disk."""

    def __init__(self, packed: bytes, code: str, folder: str) -> None:
        self._arguments = packed, code, folder

    def __reduce__(self) -> tuple[type, tuple[bytes, str, str]]:
        return _SharedFunction, self._arguments

    @cached_property
    def unpacked(self) -> Callable[..., Any]:
        packed, code, folder = self._arguments
        worker = f"--scheduler: a worker on {socket.gethostname()}"
        if code != code_digest():
            raise InterruptedJobError(f"{worker} runs another version of railtwin; install this one, and restart it")
        if not os.access(folder, os.W_OK):
            raise RailtwinError(f"{worker} cannot write in {folder}; use a disk that all workers have at that path")
        # The LAZ decoder has threads of its own, by default one for each core of the machine.
        os.environ.setdefault("RAYON_NUM_THREADS", str(distributed.get_worker().state.nthreads))
        gc.set_threshold(GC_THRESHOLD)
        return pickle.loads(packed)


def _run(batch: bytes, function: _SharedFunction) -> bytes:
    """Call `function` on a batch. Pickles go both ways, as Dask would look inside tuples and make arrays read-only."""
    call = function.unpacked
    return _pickled([call(*item) for item in pickle.loads(batch)])


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):  # a worker has another working folder
            return Path, (str(value.absolute()),)
        if isinstance(value, Assets):  # as they are stored, which is several times as quick
            return Assets.model_validate_json, (value.model_dump_json(),)
        return super().reducer_override(value)


def _pickled(value: Any) -> bytes:
    _Pickler(stream := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return stream.getvalue()
