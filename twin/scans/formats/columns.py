"""A scan that comes as named columns of numbers, put on a lattice of integers as a LAS file is."""

import math
from abc import abstractmethod
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Protocol

import laspy
import numpy as np
from numpy.typing import NDArray

from ontology.errors import RailtwinError
from twin.scans.declared import Statement, from_option, from_statement
from twin.scans.formats.fields import AXES, MARKS, Columns, Fields
from twin.scans.formats.rounding import rounding
from twin.scans.reader import SAMPLES, ScanFile, integers, is_noise

STEP = 1e-4  # m, a fifth of the tiles' own; 32 bits then reach 214 km either way
DEGREE_STEP = 1e-9  # degrees, which is as fine
REACH = 2**31 - 1  # steps either side of the file's middle
ROOM = 4  # times the reach of the sample that the lattice must have, or else it is made ten times coarser
MOST_STRAYS = 10_000  # in a run; more points beyond the lattice are a part of the scan, which must not be lost
FARTHEST = 1e12  # in any unit; writers mark a missing point with such numbers
STEEPEST = 50  # times its width that a scan may be high; in degrees across and metres up, it is hundreds
SAMPLE_POINTS = 4096
SHARE = 1 << 15  # points that are converted at a time, within a core's cache


class ColumnFile(ScanFile):
    """A point with no number for a coordinate, or beyond the lattice, is left out. As a record, it is withheld."""

    costly = True
    statement = Statement()

    @abstractmethod
    def columns(self, part: int, names: Collection[str]) -> Iterator[Columns]:
        """Runs of those of the named columns that the part has. The coordinates are `x`, `y` and `z`."""

    def settle(self, sample: Columns, crs: str | None, local: NDArray | None = None) -> None:
        """Ends the opening. `local` is the sample's coordinates as they are stored, if a pose has moved them since."""
        self._fields = Fields(sample)
        xyz = placed(sample)
        runs = (run for part in range(len(self.parts)) for run in self.columns(part, AXES))
        while not len(xyz) and (run := next(runs, None)):
            xyz = placed(run)[:SAMPLE_POINTS]
        if self.point_count and not len(xyz):
            raise RailtwinError(f"{self.path}: none of its {self.point_count:,} points has a place; export it again")
        if xyz.any():  # writers put missing returns at the origin
            xyz = xyz[xyz.any(axis=1)]
        points = xyz.astype(np.float64) if len(xyz) else np.zeros((1, 3))
        self.sample = points[:: len(points) // SAMPLES + 1].copy()
        self._choose_lattice(points, crs)
        self.steps, self.rounded_by = rounding(xyz if local is None else local, self.scales)

    def _choose_lattice(self, points: NDArray[np.float64], crs: str | None) -> None:
        """Round numbers for its steps and its origin, so that millimetres stay exact."""
        middle = np.quantile(points, 0.5, axis=0, method="lower")
        reach = np.quantile(np.abs(points - middle), 0.95, axis=0, method="lower")
        systems = [from_statement(self.statement), *([from_option(crs)] if crs else [])]
        angles = bool((np.abs(middle[:2]) <= (360, 90)).all())
        self.seems_in_degrees = angles and 0 < STEEPEST * reach[:2].max() < reach[2]
        units = self.statement.unit or 1, self.statement.height_unit or self.statement.unit or 1
        across, up = (min(10.0 ** math.floor(math.log10(STEP / unit) + 1e-9), 1) for unit in units)
        if angles and any(system.horizontal and system.horizontal.is_geographic for system in systems):
            across = DEGREE_STEP
        if ROOM * reach[:2].max() > REACH * across:
            across *= 10
        self.scales = np.array([across, across, up])
        self.offsets = np.round(middle, 3) if across < STEP / 100 else middle.round()

    @cached_property
    def header(self) -> laspy.LasHeader:  # type: ignore[override]
        header = self._fields.header()
        header.scales, header.offsets, header.creation_date = self.scales, self.offsets, self.header_date()
        return header

    def points(self, part: int) -> Iterator[NDArray[np.int32]]:
        for run in self.columns(part, [*AXES, *self._fields.sources(MARKS)]):
            xyz = np.empty((len(run["x"]), 3), np.int32)
            unwanted = self._quantise(run, xyz)
            marks = self._fields.convert(run, MARKS)
            if "classification" in marks:
                unwanted |= is_noise(marks["classification"])
            if "withheld" in marks:
                unwanted |= marks["withheld"] != 0
            yield xyz.compress(~unwanted, axis=0) if unwanted.any() else xyz

    def records(self, part: int, every_field: bool) -> Iterator[NDArray[np.uint8]]:
        form, fields = self.header.point_format, self._fields.names if every_field else MARKS
        for run in self.columns(part, [*AXES, *self._fields.sources(fields)]):
            points = laspy.PackedPointRecord.zeros(len(run["x"]), form)
            points["return_number"] = points["number_of_returns"] = np.ones(len(points), np.uint8)
            for name, values in self._fields.convert(run, fields).items():
                if name in points.array.dtype.names:
                    points.array[name] = values
                else:
                    points[name] = values
            if (lost := self._quantise(run, integers(points.array))).any():
                points["withheld"][lost] = 1
            yield points.array.view(np.uint8).reshape(len(points), -1)

    def _quantise(self, run: Columns, xyz: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Fills `xyz`, and returns which points have no place. Those are put at the file's middle."""
        lost = np.zeros(len(xyz), np.bool_)
        with np.errstate(all="ignore"):
            for first in range(0, len(xyz), SHARE):
                some = slice(first, first + SHARE)
                for axis, name in enumerate(AXES):
                    steps = np.subtract(run[name][some], self.offsets[axis], dtype=np.float64)
                    steps *= 1 / self.scales[axis]
                    xyz[some, axis] = np.rint(steps, out=steps)
                    lost[some] |= ~(np.abs(steps, out=steps) <= REACH)
        xyz[lost] = 0
        if np.count_nonzero(lost) > MOST_STRAYS:
            far = placed({name: run[name][lost] for name in AXES})
            if len(far := far[far.any(axis=1)]) > MOST_STRAYS:
                here, there = (f"({x:.0f}, {y:.0f})" for x, y, _ in (self.offsets, far[0]))
                raise RailtwinError(f"{self.path}: has points at both {here} and {there}; save each place by itself")
        return lost


class Body(Protocol):
    """The points that follow a header, as lines of text or as rows of bytes."""

    parts: list[int]

    def sample(self) -> Columns: ...

    def columns(self, part: int, names: Collection[str]) -> Iterator[Columns]: ...


class HeadedFile(ColumnFile):
    body: Body

    def read_from(self, body: Body, crs: str | None) -> None:
        self.body, self.parts = body, body.parts
        self.settle(body.sample(), crs)

    def columns(self, part: int, names: Collection[str]) -> Iterator[Columns]:
        return self.body.columns(part, names)


def placed(columns: Columns) -> NDArray:
    """The points that have a number for each coordinate, as (n, 3)."""
    with np.errstate(all="ignore"):
        xyz = np.column_stack([columns[name] for name in AXES])
        return xyz[(np.abs(xyz) < FARTHEST).all(axis=1)]
