"""A command's scratch folder and workers, and its one result, which appears whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from twin.app.results import drafting
from twin.learn.clouds import Workspace
from twin.runtime.pool import pool_for
from twin.runtime.progress import Progress, quiet

DRAFT = "result"  # its name in the scratch folder
MOST_THREADS = 8  # unless more are asked for: each holds a block's features


@contextmanager
def workspace(
    out: Path,
    command: str,
    mark: bytes,
    workers: int | None,
    progress: Progress | None,
    job: str | None = None,
    scheduler: str | None = None,
) -> Iterator[Workspace]:
    """A workspace whose DRAFT becomes `out` if no error is raised. Only a file that holds `mark` is replaced.

    Resuming after an interruption and running on a cluster both need a `job` key.
    """
    with drafting([out], mark, f"result of {command}", job) as folder:
        with pool_for(folder if job else None, workers, scheduler, MOST_THREADS) as pool:
            yield Workspace(folder, pool, progress or quiet)
        (folder / DRAFT).replace(folder / out.name)
