"""The workers that a command shares its work out to."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numba
from threadpoolctl import threadpool_limits

from ontology.errors import RailtwinError
from twin.runtime.journal import record, replay
from twin.runtime.optional import require
from twin.runtime.unfinished import JOURNAL

if TYPE_CHECKING:
    from twin.runtime.cluster import Cluster

GC_THRESHOLD = 2_000_000  # new objects between collections while a pool lives: its work makes many, and few cycles

Item = TypeVar("Item")
Result = TypeVar("Result")


class Pool(Executor):
    """Workers. Each kind of map may run in other processes, and more than once, on copies of its arguments.

    So what a function finds must come back as its result, or go to a file in the job's folder. What all items need
    belongs in the function, as a `partial`, which each worker is sent once. `submit` runs in this process.
    """

    def __init__(self, local: Executor, cluster: "Cluster | None", folder: Path | None) -> None:
        self._local, self._cluster, self._folder = local, cluster, folder

    def submit(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        return self._local.submit(function, *args, **kwargs)

    def map(
        self, fn: Callable[..., Result], *iterables: Iterable[Any], timeout: float | None = None, chunksize: int = 1
    ) -> Iterator[Result]:
        return (self._cluster or self._local).map(fn, *iterables)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if self._cluster:
            self._cluster.close()
        self._local.shutdown(wait, cancel_futures=cancel_futures)

    @property
    def here(self) -> Executor:
        """This process's threads, for work on what it holds in memory."""
        return self._local

    def priority_map(self, function: Callable[..., Result], *iterables: Iterable[Any]) -> Iterator[Result]:
        """As `map`, for plain Python that others wait for. Threads would not make it quicker, so the caller does it.

        A cluster takes it before its other work.
        """
        return self._cluster.map(function, *iterables, first=True) if self._cluster else map(function, *iterables)

    def without_journal(self) -> "Pool":
        """The same workers, for work in files that do not outlast this run."""
        return Pool(self._local, self._cluster, None)

    def checkpointed_map(
        self,
        stage: str,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        is_whole: Callable[[Result], bool] = lambda _: True,
        *,
        first: bool = False,
    ) -> Iterator[Result]:
        """As `map`, but what an interrupted run of this job has finished is not done again. A job has a `stage` once.

        Where the function writes to a file, `is_whole` must tell whether that still holds it. A cluster takes
        the `first` before its other work.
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


@contextmanager
def threads(workers: int | None, usual_most: int | None = None) -> Iterator[Pool]:
    """Of this process alone, and with no journal."""
    with pool_for(None, workers, None, usual_most) as pool:
        yield pool


@contextmanager
def pool_for(
    folder: Path | None, workers: int | None, scheduler: str | None, usual_most: int | None = None
) -> Iterator[Pool]:
    """For a job that is `unfinished` in `folder`. Waiting work ends with the block.

    By default there is a thread for each core that this process may use, up to `usual_most`.
    """
    if workers is not None and workers < 1:
        raise RailtwinError(f"--workers {workers}: must be at least 1; leave it out to use every core")
    cores = numba.config.NUMBA_DEFAULT_NUM_THREADS
    local = ThreadPoolExecutor(workers or min(cores, usual_most or cores))
    pool = Pool(local, None if scheduler is None or folder is None else _cluster(scheduler, folder), folder)
    thresholds = gc.get_threshold()
    gc.set_threshold(GC_THRESHOLD)
    try:
        # Our own threads fill the cores, and the matrices are small: a pool of BLAS threads would only spin.
        with threadpool_limits(1, "blas"):
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        gc.set_threshold(*thresholds)


def _cluster(scheduler: str, folder: Path) -> "Cluster":
    require("distributed", "--scheduler")
    from twin.runtime.cluster import Cluster

    return Cluster(scheduler, folder)
