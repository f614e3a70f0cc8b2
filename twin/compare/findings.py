"""What the blocks of a comparison found, gathered: each point's result on disk, and the little else in memory."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from twin.compare.clouds import Cloud
from twin.compare.geotiff import Raster
from twin.compare.ground import Ground, with_ground_volumes
from twin.compare.methods import Job
from twin.compare.outputs import RESULT, keep
from twin.compare.picture import sampled
from twin.compare.regions import Cells, Region, group, pair_moved
from twin.compare.states import STATES, UNKNOWN, Change
from twin.compare.summary import DECIMALS
from twin.compare.terrain import Volumes, cut_and_fill
from twin.neighbours.columns import Column, column
from twin.neighbours.store import Block


class Findings:
    def __init__(self, results: Column, raster: Raster) -> None:
        self.results, self.raster = results, raster
        self.counts = np.zeros(len(STATES), np.int64)
        self.drawn: list[NDArray[np.float64]] = []
        self._cells: list[Cells] = []
        self._unpaired: list[Region] = []
        self._volumes: list[Volumes] = []

    @classmethod
    @contextmanager
    def kept_in(cls, folder: Path, points: int) -> Iterator["Findings"]:
        with column(points, RESULT, folder) as results, tempfile.TemporaryFile(dir=folder) as file:
            yield cls(results, Raster(file))

    def gather(self, job: Job, blocks: list[Block], pool: Executor, tell: Callable[[int], None]) -> None:
        def work(block: Block) -> tuple[NDArray[np.int64], NDArray[np.float64], list[Cells], Ground | None]:
            cores, numbers, change, cells, ground = job.measure(block)
            change = change.rounded()
            keep(self.results, numbers, change, job.signed)
            counts = np.bincount(change.state(), minlength=len(STATES))
            return counts, sampled(cores, change, block, self.results.length), cells, ground

        for done, (counts, drawn, cells, ground) in enumerate(pool.map(work, blocks), 1):
            self.counts += counts
            self.drawn.append(drawn)
            self._cells += cells
            if ground:
                change = Change(*(grid[ground.mine] for grid in ground.change))
                self.raster.put(ground.start + ground.mine[0].start, change.distance)
                self._volumes.append(cut_and_fill(change, job.settings.cell))
            tell(done)
        self.counts[UNKNOWN] += self.results.length - self.counts.sum()

    def regions(self, job: Job, blocks: list[Block], pool: Executor) -> list[Region]:
        cells, side = Cells(*map(np.concatenate, zip(*self._cells, strict=True))), job.settings.cell
        regions = group(cells, side)
        if job.method == "visibility":  # its distances are gaps, not thicknesses
            regions = [replace(region, volume=len(region.members) * side**3) for region in regions]
        if isinstance(job.second, Cloud):
            regions = with_ground_volumes(regions, cells, (job.first, job.second), blocks, job.settings, pool)
        self._unpaired = regions
        return pair_moved(regions)

    def volumes(self) -> dict[str, float]:
        """Cut and fill are the regions', as cells that changed by chance would add to both with the survey's size."""
        cut, fill = ([each for each in self._unpaired if each.distance * sign > 0] for sign in (-1, 1))
        volumes = {
            "cut": sum(each.volume for each in cut),
            "fill": sum(each.volume for each in fill),
            "cut_area": sum(each.area for each in cut),
            "fill_area": sum(each.area for each in fill),
            "cut_in_all_cells": sum(each.cut for each in self._volumes),
            "fill_in_all_cells": sum(each.fill for each in self._volumes),
        }
        return {name: round(float(value), DECIMALS) for name, value in volumes.items()}
