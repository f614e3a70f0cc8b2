"""A command's scratch folder and threads, and its one result, which appears whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numba

from ontology.errors import RailtwinError
from twin.exporting import MARK_WITHIN, refuse_if_precious
from twin.learn.clouds import Bench, Progress
from twin.store import NO_ROOM, exit_on_termination

DRAFT = "result"  # its name in the scratch folder
MOST_THREADS = 8  # unless more are asked for: each holds a block's features


@contextmanager
def workspace(out: Path, command: str, mark: bytes, workers: int | None, progress: Progress | None) -> Iterator[Bench]:
    """The folder's DRAFT becomes `out` if the block ends well. Only a file that holds `mark` is replaced."""
    if workers is not None and workers < 1:
        raise RailtwinError(f"--workers {workers}: must be at least 1; leave it out to use every core")
    target = Path(os.path.realpath(out))
    try:
        refuse_if_precious(out, target)
        if target.exists() and target.stat().st_size:
            with target.open("rb") as stream:
                if mark not in stream.read(MARK_WITHIN):
                    raise RailtwinError(f"{out}: exists, and is no result of {command}; remove it, or change -o")
        nearest = next(parent for parent in target.parents if parent.exists())
        with exit_on_termination(), tempfile.TemporaryDirectory(".partial", ".railtwin-", nearest) as folder:
            pool = ThreadPoolExecutor(workers or min(numba.config.NUMBA_DEFAULT_NUM_THREADS, MOST_THREADS))
            with ExitStack() as stack:
                try:
                    yield Bench(stack, Path(folder), pool, progress or (lambda stage, done, total: None))
                finally:
                    pool.shutdown(cancel_futures=True)  # before the files close under its threads
            target.parent.mkdir(parents=True, exist_ok=True)
            Path(folder, DRAFT).replace(target)
    except OSError as error:
        mend = "free some space or choose another disk" if error.errno in NO_ROOM else "choose another place"
        raise RailtwinError(f"{out}: cannot be written ({error.strerror or error}); {mend}") from error
