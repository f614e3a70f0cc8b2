"""A value for each point, in the files' order and on disk, such as a field that features are measured on."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike, NDArray

from twin.runtime.compiled import kernel
from twin.runtime.loops import lower_bound
from twin.runtime.shared_files import WORD, RangeWriter, mapped, page_starts, reserve


class Column:
    """A memory-mapped value for each point. `parts` counts the points of each part, which is filled on its own."""

    def __init__(self, path: Path, dtype: DTypeLike, parts: Sequence[int]) -> None:
        self.path, self.dtype = path, np.dtype(dtype)
        self._firsts = np.cumsum([0, *parts], dtype=np.int64)
        self._starts = np.array(page_starts(np.diff(self._firsts) * self.dtype.itemsize))
        reserve(path, int(self._starts[-1]))

    def filling(self, part: int) -> RangeWriter:
        return RangeWriter(self.path, int(self._starts[part]))

    def mark(self, numbers: NDArray[np.uint32]) -> None:
        """Fill the column with ones at these point numbers, and zeros elsewhere."""
        numbers = np.sort(numbers).astype(np.int64)
        for part, some in enumerate(np.split(numbers, numbers.searchsorted(self._firsts[1:-1]))):
            values = np.zeros(self._firsts[part + 1] - self._firsts[part], self.dtype)
            values[some - self._firsts[part]] = 1
            self.filling(part).add(values).end()

    def take(self, numbers: NDArray[np.uint32]) -> NDArray:
        """The values at these point numbers. Each call maps the file anew, so that the pages it read leave memory."""
        places = np.empty(len(numbers), np.int64)
        _place(np.ascontiguousarray(numbers), self._firsts, self._starts * (WORD // self.dtype.itemsize), places)
        return mapped(self.path).view(self.dtype).take(places)


@kernel
def _place(numbers: NDArray[np.uint32], firsts: NDArray, starts: NDArray, out: NDArray) -> None:
    part = 0
    for i in range(len(numbers)):
        if not firsts[part] <= numbers[i] < firsts[part + 1]:
            part = lower_bound(firsts, numbers[i] + 1) - 1
        out[i] = numbers[i] - firsts[part] + starts[part]
