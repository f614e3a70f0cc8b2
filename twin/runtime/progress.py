"""How a long command tells how far it has come."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Progress = Callable[[str, int, int], None]  # a stage's name, the work done and the work in all
Item = TypeVar("Item")


def quiet(stage: str, done: int, total: int) -> None:
    """A Progress that reports nothing."""


@contextmanager
def one_step(stage: str, progress: Progress) -> Iterator[None]:
    progress(stage, 0, 1)
    yield
    progress(stage, 1, 1)


def counted(items: Iterable[Item], total: int, stage: str, progress: Progress) -> Iterator[Item]:
    """The items, each reported as one step of `total`."""
    for done, item in enumerate(items, 1):
        progress(stage, done, total)
        yield item
