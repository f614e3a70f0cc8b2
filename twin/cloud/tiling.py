"""A survey into tiles, with each part of each file read by whichever worker is free."""

from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ontology.errors import RailtwinError
from twin.cloud.spill import Spilled, spill
from twin.cloud.tiles import SPILL, Tiles, ordered
from twin.runtime.pool import Pool
from twin.runtime.progress import Progress
from twin.runtime.shared_files import Written, holds, pages, reserve
from twin.scans.survey import Survey

STAGE = "Reading points"


class Tiled(NamedTuple):
    tiles: Tiles
    left_out: int  # points that are withheld, noise or no numbers
    written: list[Written]


def tile_survey(survey: Survey, folder: Path, pool: Pool, progress: Progress) -> Tiled:
    """The tiles stay in `folder`."""
    make = partial(_tiled, survey, folder, pool, progress)
    return pool.once("tiles", make, lambda found: holds(found.tiles.path, found.written))


def _tiled(survey: Survey, folder: Path, pool: Pool, progress: Progress) -> Tiled:
    progress(STAGE, 0, survey.point_count)
    counts = [survey.files[file].parts[number] for file, number in survey.parts]
    *starts, end = pages(np.array(counts, np.int64)).tolist()
    reserve(path := folder / SPILL, end)
    parts = list(zip(survey.parts, starts, strict=True))
    read = pool.kept("reading", partial(_read, survey, path), parts, lambda found: holds(path, found.written))
    runs, given = [], 0
    for spilled, done in zip(read, accumulate(counts), strict=True):
        runs.append(spilled.runs)
        given += spilled.given
        progress(STAGE, done, survey.point_count)
    if not given:
        raise RailtwinError(f"{survey.files[0].path}: every point is withheld or noise; export it without the marks")
    tiles, written = ordered(folder, np.vstack(runs), pool)
    return Tiled(tiles, survey.point_count - given, written)


def _read(survey: Survey, path: Path, item: tuple[tuple[int, int], int]) -> Spilled:
    part, start = item
    return spill(survey.part(*part), path, start)
