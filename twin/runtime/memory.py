"""Keeps a long job's memory to what it still uses."""

import ctypes
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

GC_THRESHOLD = 2_000_000  # new objects between collections: our work makes many, and few cycles
TRIM_THRESHOLD, MMAP_THRESHOLD, ARENA_MAX = -1, -3, -8  # the parameters of glibc's `mallopt`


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
    _glibc("malloc_trim", 0)


def share_heaps() -> None:
    """Let threads reuse what others have freed, and keep large arrays out of the heaps. For a process of our own."""
    _glibc("mallopt", ARENA_MAX, max((os.cpu_count() or 1) // 2, 1))
    _glibc("mallopt", MMAP_THRESHOLD, 4_000_000)
    _glibc("mallopt", TRIM_THRESHOLD, 32_000_000)


def _glibc(function: str, *arguments: int) -> None:
    with suppress(AttributeError, OSError, TypeError):  # another C library
        getattr(ctypes.CDLL(None), function)(*arguments)
