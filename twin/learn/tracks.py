"""The tracks in a stored cloud, found as a build finds them."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from twin.cloud.neighbours.store import PER_METRE, TILE, Store, Tile
from twin.cloud.tiling import tile_parts
from twin.detect.tracks.finder import find_tracks
from twin.learn.track_space import TrackSpace
from twin.runtime.pool import Pool
from twin.runtime.progress import Progress
from twin.scans.chunk import Chunk


def tracks_in(store: Store, folder: Path, pool: Pool, progress: Progress) -> TrackSpace:
    """Detect the tracks in a store. The tiles that the detector needs are made in `folder`, and are not kept."""
    counts = [*map(store.points_in, store.runs)]
    with tempfile.TemporaryDirectory(".partial", ".railtwin-", folder, ignore_cleanup_errors=True) as name:
        tiled = tile_parts(partial(_chunks, store), list(store.runs), counts, Path(name), pool.without_journal())
        return TrackSpace(find_tracks(tiled.tiles, pool, progress))


def _chunks(store: Store, tile: Tile) -> Iterator[Chunk]:
    scale, corner = np.full(3, 1 / PER_METRE), np.array([*tile, 0]) * TILE
    return (Chunk(records[:, :3], scale, corner) for records in store.records(tile))
