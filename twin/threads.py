"""The threads that a command shares its work out to."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

import numba

from ontology.errors import RailtwinError


@contextmanager
def threads(workers: int | None, usual_most: int | None = None) -> Iterator[Executor]:
    """By default one for each core that this process may use, up to `usual_most`. Waiting work ends with the block."""
    if workers is not None and workers < 1:
        raise RailtwinError(f"--workers {workers}: must be at least 1; leave it out to use every core")
    cores = numba.config.NUMBA_DEFAULT_NUM_THREADS
    pool = ThreadPoolExecutor(workers or min(cores, usual_most or cores))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
