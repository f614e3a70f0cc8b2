"""The workers that a command shares its work out to."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numba
from threadpoolctl import threadpool_limits

from ontology.errors import RailtwinError
from twin.runtime.journal import record, replay
from twin.runtime.memory import few_collections
from twin.runtime.optional import require
from twin.runtime.unfinished import JOURNAL

if TYPE_CHECKING:
    from twin.runtime.cluster import Cluster

Item = TypeVar("Item")
Result = TypeVar("Result")

# ifcopenshell never frees a file's entities, so loky replaces a process that has grown by this many bytes.
PROCESS_SETTINGS = {"OPENBLAS_NUM_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "6e7"}


class Pool(Executor):
    """Threads or a cluster. Each kind of map may run in other processes, and more than once, on copied arguments.

    So a function's output must come back as its result, or go to a file in the job's folder. What all items need
    belongs in the function, as a `partial`, which each worker is sent once. `submit` runs in this process.
    """

    def __init__(self, local: Executor, cluster: "Cluster | None", folder: Path | None, workers: int = 1) -> None:
        self.here, self.workers = local, workers  # this process's threads, for work on what it holds, and their number
        self._cluster, self._folder = cluster, folder
        self._processes: Any = None
        self._starting = threading.Lock()

    def submit(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        return self.here.submit(function, *args, **kwargs)

    def map(
        self, fn: Callable[..., Result], *iterables: Iterable[Any], timeout: float | None = None, chunksize: int = 1
    ) -> Iterator[Result]:
        return (self._cluster or self.here).map(fn, *iterables)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if self._cluster:
            self._cluster.close()
        self.stop_processes()
        self.here.shutdown(wait, cancel_futures=cancel_futures)

    def priority_map(self, function: Callable[..., Result], *iterables: Iterable[Any]) -> Iterator[Result]:
        """As `map`, for plain Python that others wait for. Threads would gain nothing, so the caller runs it.

        A cluster takes it before its other work.
        """
        return self._cluster.map(function, *iterables, first=True) if self._cluster else map(function, *iterables)

    def process_map(self, function: Callable[..., Result], *iterables: Iterable[Any]) -> Iterator[Result]:
        """As `map`, for plain Python that is worth a second to start processes for, if there is no cluster."""
        if self._cluster:
            return self._cluster.map(function, *iterables)
        with self._starting:
            if not self._processes:
                loky = require("loky", "a long line")
                warnings.filterwarnings("ignore", "A worker was restarted")
                self._processes = loky.ProcessPoolExecutor(self.workers, env=PROCESS_SETTINGS)
            return self._processes.map(function, *iterables)

    def stop_processes(self) -> None:
        """Free the memory of those that `process_map` has started."""
        with self._starting:
            if processes := self._processes:
                self._processes = None
                processes.shutdown(kill_workers=True)

    def without_journal(self) -> "Pool":
        """The same workers, for work in files that do not outlast this run."""
        return Pool(self.here, self._cluster, None, self.workers)

    def checkpointed_map(
        self,
        stage: str,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        is_whole: Callable[[Result], bool] = lambda _: True,
        *,
        first: bool = False,
    ) -> Iterator[Result]:
        """As `map`, but results that an interrupted run left are replayed. `stage` must be unique within the job.

        Where the function writes to a file, `is_whole` must tell whether that is intact. `first` gives it priority.
        """
        each = self.priority_map if first and self._cluster else self.map
        return self._journalled(stage, lambda done: each(function, items[done:]), is_whole)

    def checkpointed(
        self, stage: str, make: Callable[[], Result], is_whole: Callable[[Result], bool] = lambda _: True
    ) -> Result:
        """As `checkpointed_map`, for one result that the calling thread makes."""
        [result] = self._journalled(stage, lambda done: [] if done else [make()], is_whole)
        return result

    def _journalled(
        self, stage: str, rest: Callable[[int], Iterable[Result]], is_whole: Callable[[Result], bool]
    ) -> Iterator[Result]:
        if self._folder is None:
            yield from rest(0)
            return
        with (self._folder / JOURNAL / stage).open("a+b") as journal:
            done = 0
            for result in replay(journal, is_whole):
                done += 1
                yield result
            for result in rest(done):
                record(journal, result)
                yield result


def threads(workers: int | None) -> AbstractContextManager[Pool]:
    """A pool of this process's threads alone, with no checkpoints."""
    return pool_for(None, workers, None)


@contextmanager
def pool_for(
    folder: Path | None, workers: int | None, scheduler: str | None, default_limit: int | None = None
) -> Iterator[Pool]:
    """A pool for the job that is `unfinished` in `folder`. Tasks that still wait when the block ends are cancelled.

    By default there is a thread for each core that this process may use, up to `default_limit`.
    """
    if workers is not None and workers < 1:
        raise RailtwinError(f"--workers {workers}: must be at least 1; leave it out to use every core")
    cores = numba.config.NUMBA_DEFAULT_NUM_THREADS
    local = ThreadPoolExecutor(workers := workers or min(cores, default_limit or cores))
    pool = Pool(local, None if scheduler is None or folder is None else _cluster(scheduler, folder), folder, workers)
    # Our own threads fill the cores, and the matrices are small: a pool of BLAS threads would only spin.
    with few_collections(), threadpool_limits(1, "blas"):
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _cluster(scheduler: str, folder: Path) -> "Cluster":
    require("distributed", "--scheduler")
    from twin.runtime.cluster import Cluster

    return Cluster(scheduler, folder)
