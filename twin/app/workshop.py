"""Makes the pieces of a long line's derived files: in other processes, unless the twin's cache has them."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pydantic_core import to_json

from exporters.pieces import Piece
from ontology.columns import Column
from twin.runtime.pool import Pool
from twin.store.cache import cached, dumped, keep, key_of, loaded
from twin.store.layout import CACHE


class CachedWorkshop:
    """For the twin in `folder`. `used` collects the keys of all pieces that were asked for."""

    def __init__(self, folder: Path, pool: Pool) -> None:
        self._folder, self._pool, self.used = folder, pool, set[str]()

    def __call__(self, kind: type[Piece], orders: Sequence[partial[Piece]]) -> Iterator[Piece]:
        keys = [*map(_key, orders)]
        self.used.update(keys)
        missing = {key: order for key, order in zip(keys, orders, strict=True) if not self._has(key)}
        made = self._pool.process_map(partial(_leave, self._folder), missing.keys(), missing.values())
        for key, order in zip(keys, orders, strict=True):
            if key in missing:
                next(made, None)
            yield cached(self._folder, key, partial(loaded, kind)) or _make(self._folder, key, order)
        next(made, None)  # or joblib warns that it was left early

    def _has(self, key: str) -> bool:
        return (self._folder / CACHE / key).exists()


def _make(folder: Path, key: str, order: partial[Piece]) -> Piece:
    keep(folder, key, dumped(piece := order()))
    return piece


def _leave(folder: Path, key: str, order: partial[Piece]) -> None:
    """Make a piece for the cache alone, so that none waits in memory for its turn."""
    _make(folder, key, order)


def _key(order: partial) -> str:
    """From all that the order holds."""
    blobs: list[bytes] = []

    def plain(value: Any) -> Any:
        if isinstance(value, partial):
            return value.func, value.args, value.keywords
        if isinstance(value, np.ndarray | Column):
            blobs.append((array := np.asarray(value)).tobytes())
            return array.shape, array.dtype.str
        return value.wkb_hex if isinstance(value, shapely.Geometry) else f"{value.__module__}.{value.__qualname__}"

    digest = hashlib.sha256(to_json(order, fallback=plain, context=blobs))
    for blob in blobs:
        digest.update(b"%d:" % len(blob) + blob)
    return f"piece-{key_of(digest.hexdigest())}"
