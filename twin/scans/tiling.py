"""A survey into tiles, with each part of each file read by whichever worker is free."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ontology.errors import RailtwinError
from twin.progress import Progress
from twin.scans.chunk import Chunk
from twin.scans.spill import Spilled, spill
from twin.scans.survey import Survey
from twin.scans.tiles import SPILL, Tiles, ordered
from twin.work import Pool
from twin.work.stretches import Written, holds, pages, reserve

STAGE = "Reading points"


class Tiled(NamedTuple):
    tiles: Tiles
    left_out: int  # points that are withheld, noise or no numbers
    written: list[Written]


class Part(NamedTuple):
    file: int
    number: int
    start: int  # in the spill


def tile_survey(survey: Survey, folder: Path, pool: Pool, progress: Progress) -> Tiled:
    """The tiles stay in `folder`."""
    make = partial(_tiled, survey, folder, pool, progress)
    return pool.once("tiles", make, lambda found: holds(found.tiles.path, found.written))


def _tiled(survey: Survey, folder: Path, pool: Pool, progress: Progress) -> Tiled:
    progress(STAGE, 0, survey.point_count)
    numbers = [(i, number) for i, file in enumerate(survey.files) for number in range(len(file.parts))]
    starts = pages(np.array([count for file in survey.files for count in file.parts], np.int64)).tolist()
    parts = [Part(*each, start) for each, start in zip(numbers, starts, strict=False)]
    reserve(path := folder / SPILL, starts[-1])
    runs, left_out, given = [], 0, 0
    read = pool.kept("reading", partial(_read, survey, path), parts, lambda found: holds(path, found[0].written))
    for spilled, dropped in read:
        runs.append(spilled.runs)
        left_out, given = left_out + dropped, given + spilled.given
        progress(STAGE, given + left_out, survey.point_count)
    if not given:
        raise RailtwinError(f"{survey.files[0].path}: every point is withheld or noise; export it without the marks")
    tiles, written = ordered(folder, np.vstack(runs), pool)
    return Tiled(tiles, left_out, written)


def _read(survey: Survey, path: Path, part: Part) -> tuple[Spilled, int]:
    """Also how many points were left out."""
    total = 0

    def chunks() -> Iterator[Chunk]:
        nonlocal total
        for xyz, dropped in survey.files[part.file].points(part.number):
            total += len(xyz) + dropped
            yield survey.placements[part.file](xyz)

    spilled = spill(chunks(), path, part.start)
    return spilled, total - spilled.given
