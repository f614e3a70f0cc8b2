"""Arrays of any type in stretches of a job's files, which workers on several machines may fill at once."""

from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike, NDArray

from twin.scans.spill import Written, mapped, pages, write

WORD = 8  # bytes


def starts_for(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """The word at which each array of so many bytes starts a page of its own, and then the words in all."""
    return pages(-(-sizes // WORD))


def put(path: Path, start: int, values: NDArray) -> Written:
    """Into a file that exists, from its word `start` on."""
    data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    return write(path, start, (np.pad(data, (0, -len(data) % WORD)) if len(data) % WORD else data).view(np.int64))


def got(path: Path, start: int, count: int, dtype: DTypeLike) -> NDArray:
    """In a mapping of its own, which leaves memory with it."""
    return np.frombuffer(mapped(path), dtype, count, WORD * start)
