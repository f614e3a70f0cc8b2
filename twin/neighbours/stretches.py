"""Arrays of any type in stretches of a job's files, which workers on several machines may fill at once."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from twin.scans.spill import Written, mapped, pages, write

WORD = 8  # bytes


class Filling:
    """A stretch of a file that exists, from its word `start` on. What is added lies in it without gaps."""

    def __init__(self, path: Path, start: int) -> None:
        self._path, self._next = path, start
        self._written: list[Written] = []
        self._rest = np.empty(0, np.uint8)  # less than a word

    def add(self, values: NDArray) -> "Filling":
        data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        data = np.concatenate([self._rest, data]) if len(self._rest) else data
        if words := len(data) // WORD:
            self._written.append(write(self._path, self._next, data[: words * WORD].view(np.int64)))
        self._next, self._rest = self._next + words, data[words * WORD :].copy()
        return self

    def end(self) -> list[Written]:
        return self.add(np.zeros(-len(self._rest) % WORD, np.uint8))._written


def starts_for(sizes: ArrayLike) -> list[int]:
    """The word at which each stretch of so many bytes starts a page of its own, and then the words in all."""
    return pages(-(-np.asarray(sizes, np.int64) // WORD)).tolist()


def got(path: Path, start: int, dtype: DTypeLike, first: int, count: int) -> NDArray:
    """Items of the stretch at `start`, in a mapping of their own, which leaves memory with them."""
    return np.frombuffer(mapped(path), dtype, count, WORD * start + first * np.dtype(dtype).itemsize)
