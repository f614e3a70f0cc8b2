"""A line through space that other points can be placed against: how far along it, to its left and above it."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from twin.runtime.compiled import kernel
from twin.runtime.loops import first_from

REACH = 5.0  # m; points farther from every vertex are not placed, unless a path is given another reach
LEVELS_APART = 2.0  # m; a line that passes this far over or under is another level, such as a flyover
CLEAR, FLATTEST = 0.3, 0.04  # m that a line must get from another to have a side, and rad of the flattest crossing

Floats = NDArray[np.float64]


class Path:
    """`points` is (n, 3), at least two, and no more than `reach` apart. Stations are plan distances."""

    def __init__(self, points: Floats, reach: float = REACH, levels_apart: float = LEVELS_APART) -> None:
        self.reach, self._levels_apart = reach, levels_apart
        self.points = np.ascontiguousarray(points)
        x, y, self.stations = points[:, 0], points[:, 1], np.zeros(len(points))
        np.cumsum(np.hypot(x[1:] - x[:-1], y[1:] - y[:-1]), out=self.stations[1:])
        self.length = float(self.stations[-1])

    @cached_property
    def headings(self) -> Floats:
        return np.unwrap(np.arctan2(np.gradient(self.points[:, 1]), np.gradient(self.points[:, 0])))

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        plan = self.points[:, :2].T.copy()
        return plan.min(1) - self.reach, plan.max(1) + self.reach

    @cached_property
    def _sides(self) -> list[float]:
        return np.ravel(self.bounds).tolist()

    def near(self, other: "Path") -> bool:
        (west, south, east, north), (other_west, other_south, other_east, other_north) = self._sides, other._sides
        return west < other_east and other_west < east and south < other_north and other_south < north

    def sample(self, values: Floats, stations: Floats) -> Floats:
        """Values per vertex, (n,) or (n, k), at other stations."""
        if values.ndim == 1:
            return np.interp(stations, self.stations, values)
        return np.column_stack([np.interp(stations, self.stations, column) for column in values.T])

    def beside(self, stations: Floats, offsets: Floats | float) -> Floats:
        """The points that lie `offsets` to the left of the line."""
        headings, points = self.sample(self.headings, stations), self.sample(self.points, stations)
        points[:, 0] -= offsets * np.sin(headings)
        points[:, 1] += offsets * np.cos(headings)
        return points

    def place(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """Station, offset to the left and height. NaN for points out of reach, past the ends or on another level."""
        placed = _place(
            self.points,
            self.stations,
            *self._index,
            self.reach,
            self._levels_apart,
            np.ascontiguousarray(points[:, :3]),
        )
        return placed[0], placed[1], placed[2]

    def crossings(self, other: "Path") -> list[tuple[float, float]]:
        """The stations, on this line and the other, where they cross in plan and go on to either side."""
        stations, offsets, _ = other.place(self.points)
        clear = np.flatnonzero(~(abs(offsets) < CLEAR))  # a branch that lies along its parent does not cross it
        found = []
        for i in np.flatnonzero(offsets[clear[:-1]] * offsets[clear[1:]] < 0):
            pair = clear[i : i + 2]
            pair = pair[np.argsort(offsets[pair])]
            own, others = (float(np.interp(0, offsets[pair], along[pair])) for along in (self.stations, stations))
            if np.ptp(self.stations[pair]) < 2 * CLEAR / FLATTEST + 2 * REACH:
                found.append((own, others))
        return found

    @cached_property
    def _index(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        squares = np.floor(self.points[:, :2] / self.reach).astype(np.int64)
        keys = (squares[:, 0] << 32) + squares[:, 1]
        order = np.argsort(keys, kind="stable")
        return keys[order], order


@kernel
def _place(
    line: Floats, stations: Floats, keys: NDArray, order: NDArray, reach: float, levels_apart: float, points: Floats
) -> Floats:
    placed = np.full((3, len(points)), np.nan)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        nearest, least = -1, reach**2
        for column in range(math.floor(x / reach) - 1, math.floor(x / reach) + 2):
            key = (column << 32) + math.floor(y / reach)
            for k in range(first_from(keys, key - 1), first_from(keys, key + 2)):
                j = order[k]
                distance = (line[j, 0] - x) ** 2 + (line[j, 1] - y) ** 2
                if distance < least and abs(line[j, 2] - z) < levels_apart:
                    nearest, least = j, distance
        if nearest < 0:
            continue
        for j in range(max(nearest - 1, 0), min(nearest + 1, len(line) - 1)):
            length = stations[j + 1] - stations[j]
            cos, sin = (line[j + 1, 0] - line[j, 0]) / length, (line[j + 1, 1] - line[j, 1]) / length
            along = (x - line[j, 0]) * cos + (y - line[j, 1]) * sin
            if (along >= 0 or j > 0) and (along <= length or j == nearest):
                if along <= length or j < len(line) - 2:
                    placed[0, i], placed[1, i] = stations[j] + along, (y - line[j, 1]) * cos - (x - line[j, 0]) * sin
                    placed[2, i] = z - line[j, 2] - (line[j + 1, 2] - line[j, 2]) * along / length
                break
    return placed
