"""The tracks in a stored cloud, found as a build finds them."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from twin.cloud.neighbours.store import PER_METRE, TILE, Store, Tile
from twin.cloud.spill import spill
from twin.cloud.tiles import SPILL, ordered
from twin.detect.tracks.finder import find_tracks
from twin.learn.track_space import TrackSpace
from twin.runtime.pool import Pool
from twin.runtime.progress import Progress
from twin.runtime.shared_files import pages, reserve
from twin.scans.chunk import Chunk


def tracks_in(store: Store, folder: Path, pool: Pool, progress: Progress) -> TrackSpace:
    """A build's tiles are made for it in `folder`, and are not kept."""
    starts = pages(np.array([store.points_in(tile) for tile in store.runs])).tolist()
    with tempfile.TemporaryDirectory(".partial", ".railtwin-", folder, ignore_cleanup_errors=True) as name:
        reserve(path := Path(name, SPILL), starts[-1])
        runs = np.vstack(list(pool.map(partial(_spill, store, path), store.runs, starts)))
        tiles, _ = ordered(Path(name), runs, pool.without_journal())
        return TrackSpace(find_tracks(tiles, pool, progress))


def _spill(store: Store, path: Path, tile: Tile, start: int) -> NDArray[np.int64]:
    scale, corner = np.full(3, 1 / PER_METRE), np.array([*tile, 0]) * TILE
    return spill((Chunk(records[:, :3], scale, corner) for records in store.records(tile)), path, start).runs
