"""A value for each point, in the files' order and on disk: results on their way out, or fields on their way in."""

import mmap
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

STRIDE = 1 << 22  # bytes written at a time


class Column:
    """Each call maps the file anew, so that what it touched leaves memory. Threads may put to different points."""

    def __init__(self, file: IO[bytes], length: int, dtype: DTypeLike) -> None:
        self._file, self.length, self.dtype = file, length, np.dtype(dtype)
        # Written out, since a full disk would end the process at a mapping's first touch of a hole.
        size = max(length, 1) * self.dtype.itemsize
        for done in range(0, size, STRIDE):
            file.write(bytes(min(STRIDE, size - done)))
        file.flush()

    def put(self, index: NDArray[np.integer] | slice, values: Any) -> None:
        self._mapped()[index] = values

    def take(self, index: NDArray[np.integer] | slice) -> NDArray:
        return np.array(self._mapped()[index])

    def _mapped(self) -> NDArray:
        return np.frombuffer(mmap.mmap(self._file.fileno(), 0), self.dtype, self.length)


@contextmanager
def column(length: int, dtype: DTypeLike, folder: Path) -> Iterator[Column]:
    """All zeros at first. `dtype` may be a record, or a row such as `("f4", 12)`."""
    with tempfile.TemporaryFile(dir=folder) as file:
        yield Column(file, length, dtype)
