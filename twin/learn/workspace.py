"""A command's scratch folder and threads, and its one result, which appears whole or not at all."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from twin.learn.clouds import Bench
from twin.progress import Progress, quiet
from twin.results import drafting
from twin.work import threads

DRAFT = "result"  # its name in the scratch folder
MOST_THREADS = 8  # unless more are asked for: each holds a block's features


@contextmanager
def workspace(out: Path, command: str, mark: bytes, workers: int | None, progress: Progress | None) -> Iterator[Bench]:
    """The folder's DRAFT becomes `out` if the block ends well. Only a file that holds `mark` is replaced."""
    with drafting([out], mark, f"result of {command}") as folder:
        # The threads end first, before the files close under them.
        with ExitStack() as stack, threads(workers, MOST_THREADS) as pool:
            yield Bench(stack, folder, pool, progress or quiet)
        (folder / DRAFT).replace(folder / out.name)
