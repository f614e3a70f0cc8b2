"""Arrays of any type in stretches of a job's files, which workers on several machines may fill at once."""

import mmap
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

WORD = 8  # bytes
PAGE = 512  # words. Machines that share a file must write to different pages of it


class Written(NamedTuple):
    """A stretch of a file of words, and their sum, which tells if a power cut has lost any."""

    start: int
    length: int
    total: int

    def is_in(self, words: NDArray[np.int64]) -> bool:
        found = words[self.start : self.start + self.length]
        return len(found) == self.length and int(found.sum()) == self.total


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


def write(path: Path, start: int, words: NDArray[np.int64]) -> Written:
    with path.open("r+b") as file:
        file.seek(WORD * start)
        file.write(words.data)
    return Written(start, len(words), int(words.sum()))


def mapped(path: Path) -> NDArray[np.int64]:
    """A new mapping of a file's words. What it touches leaves memory with it."""
    with path.open("rb") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.int64)


def holds(path: Path, written: Iterable[Written]) -> bool:
    return all(each.is_in(mapped(path)) for each in written)


def reserve(path: Path, words: int) -> None:
    """Make the file, or keep what it holds. It takes no room on the disk until it is written to."""
    with path.open("ab") as file:
        file.truncate(WORD * max(words, 1))


def pages(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Where each of these stretches starts if each starts a page, and then where the last one's page ends."""
    return np.r_[0, np.cumsum(-(-counts // PAGE) * PAGE)].astype(np.int64)


def starts_for(sizes: ArrayLike) -> list[int]:
    """The word at which each stretch of so many bytes starts a page of its own, and then the words in all."""
    return pages(-(-np.asarray(sizes, np.int64) // WORD)).tolist()


def got(path: Path, start: int, dtype: DTypeLike, first: int, count: int) -> NDArray:
    """Items of the stretch at `start`, in a mapping of their own, which leaves memory with them."""
    return np.frombuffer(mapped(path), dtype, count, WORD * start + first * np.dtype(dtype).itemsize)
