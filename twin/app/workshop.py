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
from twin.store.cache import cached, keep_made, key_of, loaded, made_and_kept
from twin.store.layout import CACHE


class CachedWorkshop:
    """For the twin in `folder`. `used` collects the keys of all pieces that were asked for."""

    def __init__(self, folder: Path, pool: Pool) -> None:
        self._folder, self._pool, self.used = folder, pool, set[str]()

    def __call__(self, kind: type[Piece], orders: Sequence[partial[Piece]]) -> Iterator[Piece]:
        keys = [*map(_key, orders)]
        self.used.update(keys)
        missing = {key: order for key, order in zip(keys, orders, strict=True) if not self._has(key)}
        made = (
            self._pool.process_map(partial(keep_made, self._folder), missing.keys(), missing.values())
            if missing
            else iter(())
        )
        for key, order in zip(keys, orders, strict=True):
            if key in missing:
                next(made, None)
            yield cached(self._folder, key, partial(loaded, kind)) or made_and_kept(self._folder, key, order)

    def _has(self, key: str) -> bool:
        return (self._folder / CACHE / key).exists()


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
