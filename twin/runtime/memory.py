"""Keeps a long job's memory to what it still uses."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress

GC_THRESHOLD = 2_000_000  # new objects between collections: our work makes many, and few cycles


@contextmanager
def few_collections() -> Iterator[None]:
    """Within the block, Python's garbage collector seldom walks through the twin."""
    thresholds = gc.get_threshold()
    gc.set_threshold(GC_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def release() -> None:
    """Give freed memory back to the system. glibc keeps it for the thread that freed it, so stages would add up."""
    with suppress(AttributeError, OSError, TypeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)
