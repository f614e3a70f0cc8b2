"""Memory-mapped files of 64-bit words, in ranges that workers on several machines may fill at once."""

import mmap
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

WORD = 8  # bytes
PAGE = 512  # words. Machines that share a file must write to different pages of it


class Written(NamedTuple):
    """A range of words that was written, with a checksum that tells if a power cut has lost any."""

    start: int
    length: int
    checksum: int  # the words' sum


class RangeWriter:
    """Writes arrays of any type, without gaps, into an existing file from its word `start` on."""

    def __init__(self, path: Path, start: int) -> None:
        self._path, self._next = path, start
        self._written: list[Written] = []
        self._pending = np.empty(0, np.uint8)  # less than a word

    def add(self, values: NDArray) -> "RangeWriter":
        """Append the array's bytes. What does not fill a word waits for the next call."""
        data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        data = np.concatenate([self._pending, data]) if len(self._pending) else data
        if words := len(data) // WORD:
            self._written.append(write(self._path, self._next, data[: words * WORD].view(np.int64)))
        self._next, self._pending = self._next + words, data[words * WORD :].copy()
        return self

    def end(self) -> list[Written]:
        """Pad the last word with zeros, and return all that was written."""
        return self.add(np.zeros(-len(self._pending) % WORD, np.uint8))._written


def write(path: Path, start: int, words: NDArray[np.int64]) -> Written:
    with path.open("r+b") as file:
        file.seek(WORD * start)
        file.write(words.data)
    return Written(start, len(words), int(words.sum()))


def mapped(path: Path) -> NDArray[np.int64]:
    """A new read-only memory map of a file's words. The pages that it has read are freed with it."""
    with path.open("rb") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.int64)


def holds(path: Path, written: Iterable[Written]) -> bool:
    """Whether the file still has all these ranges intact."""
    found = ((mapped(path)[each.start : each.start + each.length], each) for each in written)
    return all(len(words) == each.length and int(words.sum()) == each.checksum for words, each in found)


def reserve(path: Path, words: int) -> None:
    """Make or resize a sparse file, keeping what it holds. It takes no room on the disk until it is written to."""
    with path.open("ab") as file:
        file.truncate(WORD * max(words, 1))


def pages(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """(n + 1,): the page-aligned first word of each range of `counts` words, and then the end of the last page."""
    return np.r_[0, np.cumsum(-(-counts // PAGE) * PAGE)].astype(np.int64)


def page_starts(sizes: ArrayLike) -> list[int]:
    """As `pages`, for ranges whose `sizes` are in bytes."""
    return pages(-(-np.asarray(sizes, np.int64) // WORD)).tolist()


def read_array(path: Path, start: int, dtype: DTypeLike, first: int, count: int) -> NDArray:
    """`count` items from item `first` of the array at word `start`, in a memory map that is freed with them."""
    return np.frombuffer(mapped(path), dtype, count, WORD * start + first * np.dtype(dtype).itemsize)
