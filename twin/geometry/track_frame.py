"""Track coordinates. Every station, offset and height along a line is computed here, with these signs:

- `station` is the distance in plan along the line, the way its vertices run.
- `left` is the offset square to it, positive to the left, and `up` is the height over it. The three are right-handed.
- `roll` is the angle of the plane of the rail tops, positive where the left rail is higher, as the cant is.
- Offsets are plumb (level and vertical), unless they have been turned into that plane by `canted`.

What users read has its offsets positive to the right, so whatever writes one negates `left`. Metres and radians.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ontology.alignment import Floats, stations_of
from ontology.model import Track
from twin.geometry.plan_grid import Keys, cell_keys, in_column
from twin.runtime.compiled import kernel
from twin.runtime.loops import lower_bound

REACH = 5.0  # m; points farther from a line are not located, unless its frame is given another reach
CORRIDOR = 20.0  # m from a track within which things may belong to the railway
LEVELS_APART = 2.0  # m; a line that passes this far over or under is another level, such as a flyover
CLEAR, FLATTEST = 0.3, 0.04  # m that a line must get from another to have a side, and rad of the flattest crossing
TANGENT, RUN_ON_STEP = (
    8.0,
    2.0,
)  # m at an end that give the direction in which a line runs on, and between vertices there
INDEXED = 8  # vertices within a reach that are indexed; a search walks from the nearest of those to the nearest of all
EVERY = 4  # vertices of a track that a network keeps; a chord of 2 m lies 3 mm from a 190 m curve
PLACE_FACTS = "station", "offset", "trackDistance", "aboveRails"  # that an asset has from its nearest track


class TrackFrame:
    """The frame along a line of `points` (n, 3): at least two, and no more than `reach` apart.

    `roll` and `stations` are per vertex. By default the line is not canted, and its stations count from 0.
    """

    def __init__(
        self,
        points: ArrayLike,
        reach: float = REACH,
        levels_apart: float = LEVELS_APART,
        *,
        roll: Floats | None = None,
        stations: Floats | None = None,
    ) -> None:
        self.reach, self._levels_apart = reach, levels_apart
        self.points: Floats = np.ascontiguousarray(points, float)
        self.stations = stations_of(self.points) if stations is None else stations
        self.roll = np.zeros(len(self.points)) if roll is None else roll
        self.length = float(self.stations[-1] - self.stations[0])

    def widened(self, reach: float, run_on: tuple[float, float] = (0.0, 0.0)) -> "TrackFrame":
        """The same frame for all within `reach`, on any level, and continued straight for so far past its two ends."""
        ends, stations = self.points[[0, -1]], self.stations
        outwards = ends - self.sample(self.points, [stations[0] + TANGENT, stations[-1] - TANGENT])
        outwards /= np.hypot(*outwards[:, :2].T)[:, None]
        before, after = (np.linspace(0, far, math.ceil(far / RUN_ON_STEP) + 1)[1:] for far in run_on)
        return TrackFrame(
            np.vstack(
                [ends[0] + before[::-1, None] * outwards[0], self.points, ends[1] + after[:, None] * outwards[1]]
            ),
            reach,
            np.inf,
            roll=np.pad(self.roll, (len(before), len(after)), "edge"),
            stations=np.r_[stations[0] - before[::-1], stations, stations[-1] + after],
        )

    @cached_property
    def headings(self) -> Floats:
        """Per vertex, anticlockwise from +x, and without jumps of a full turn."""
        return np.unwrap(np.arctan2(np.gradient(self.points[:, 1]), np.gradient(self.points[:, 0])))

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest x and y of all that is within reach."""
        plan = self.points[:, :2].T.copy()
        return plan.min(1) - self.reach, plan.max(1) + self.reach

    def near(self, other: "TrackFrame") -> bool:
        """Whether the two frames' bounds overlap."""
        (west, south, east, north), (other_west, other_south, other_east, other_north) = self._sides, other._sides
        return west < other_east and other_west < east and south < other_north and other_south < north

    def sample(self, values: NDArray, stations: ArrayLike) -> Floats:
        """Values per vertex, (n,) or (n, k), interpolated at `stations`. Past an end they are those of that end."""
        at = np.asarray(stations, float)
        if values.ndim == 1:
            return np.interp(at, self.stations, values)
        sampled = _sample(self.stations, np.ascontiguousarray(values, float), at.ravel())
        return sampled.reshape(*at.shape, values.shape[1])

    def position(self, stations: ArrayLike, left: ArrayLike = 0.0, up: ArrayLike = 0.0) -> Floats:
        """The points (n, 3) at these plumb track coordinates."""
        at, across, above = np.broadcast_arrays(np.atleast_1d(stations), left, up)
        headings, points = self.sample(self.headings, at), self.sample(self.points, at)
        return points + np.column_stack([-across * np.sin(headings), across * np.cos(headings), above])

    def locate(self, points: Floats) -> Floats:
        """(3, n): station, left and up, plumb, of `points` (n, 3 or more), by projection on the nearest segment.

        NaN for a point that is out of reach, past an end or on another level.
        """
        xyz = np.ascontiguousarray(points[:, :3], float)
        return _locate(self.points, self.stations, *self._index, self.reach, self._levels_apart, xyz)

    def locate_smoothly(self, points: Floats) -> Floats:
        """As `locate`, but square to the heading at the nearest vertex.

        That suits a stored track, whose vertices are close together and rounded, which turns each segment a little.
        """
        stations, _, up = self.locate(points)
        vertex = np.interp(np.nan_to_num(stations), self.stations, np.arange(len(self.stations))).round().astype(int)
        away = (points[:, :2] - self.points[vertex, :2]) @ [1, 1j] * np.exp(-1j * self.headings[vertex])
        return np.where(np.isnan(stations), np.nan, [self.stations[vertex] + away.real, away.imag, up])

    def canted(self, stations: ArrayLike, left: NDArray, up: NDArray) -> tuple[Floats, Floats]:
        """Plumb offsets and heights at `stations`, in the plane of the rail tops."""
        return canted(left, up, self.sample(self.roll, stations))

    def crossings(self, other: "TrackFrame") -> list[tuple[float, float]]:
        """The stations, on this line and the other, where they cross in plan and go on to either side."""
        stations, offsets, _ = other.locate(self.points)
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
    def _sides(self) -> list[float]:
        return np.ravel(self.bounds).tolist()

    @cached_property
    def _index(self) -> tuple[Keys, NDArray[np.intp]]:
        """Rising keys of grid cells a reach wide, and the vertex that each stands for."""
        indexed = np.ones(len(self.points), bool)
        indexed[1:-1] = np.diff(self.stations[:-1] // (self.reach / INDEXED)) > 0
        keys = cell_keys(self.points[indexed], self.reach)
        order = np.argsort(keys, kind="stable")
        return keys[order], np.flatnonzero(indexed)[order]


class Network:
    """Several tracks, to locate things against. What lies up to `run_on` m past an end has the station of that end."""

    def __init__(self, frames: Sequence[TrackFrame], run_on: float = 0.0) -> None:
        self.frames = list(frames)
        self._wide = []
        for frame in frames:
            line = frame.points[np.r_[: len(frame.points) - 1 : EVERY, -1]]
            coarse = TrackFrame(line, stations=frame.stations[0] + stations_of(line))
            self._wide.append(coarse.widened(CORRIDOR, (run_on, run_on)))

    def locate(self, track: int, points: Floats) -> Floats:
        """(3, n): station, left and up from one track. NaN outside its corridor."""
        located = self._wide[track].locate(points)
        located[0] = located[0].clip(*self.frames[track].stations[[0, -1]])
        return located

    def nearest(self, points: Floats) -> tuple[NDArray[np.int_], Floats]:
        """Each point's nearest track in space, or -1 for none, and (3, n): its station, left and up from that."""
        tracks, located, least = (
            np.full(len(points), -1),
            np.full((3, len(points)), np.nan),
            np.full(len(points), np.inf),
        )
        for track, frame in enumerate(self.frames):
            here = self.locate(track, points)
            nearer = (away := np.linalg.norm(points - frame.sample(frame.points, here[0]), axis=1)) < least
            tracks[nearer], located[:, nearer], least[nearer] = track, here[:, nearer], away[nearer]
        return tracks, located


def frame_of(track: Track, reach: float = REACH, levels_apart: float = LEVELS_APART) -> TrackFrame:
    """The frame of a twin's track, with that track's own stations."""
    points, roll = np.array(track.centreline), roll_of(np.array(track.cant), track.rail_head_distance)
    return TrackFrame(points, reach, levels_apart, roll=roll, stations=track.stations)


def hermite(start: Floats, end: Floats, tangents: Floats, share: Floats) -> Floats:
    """Points of the cubic between two points with `tangents` (2, axes) there, at shares (n, 1) of the way."""
    bulge = share * (1 - share) * ((1 - share) * tangents[0] - share * tangents[1])
    return start + share**2 * (3 - 2 * share) * (end - start) + bulge


def roll_of(cant: Floats, head_distance: Floats | float) -> Floats:
    """The roll of track whose rail heads' middles lie `head_distance` apart."""
    return np.arcsin(np.clip(cant / head_distance, -1, 1))


def canted(left: NDArray, up: NDArray, roll: Floats) -> tuple[Floats, Floats]:
    """Plumb offsets and heights, turned into the plane of the rail tops. The negative roll turns them back."""
    cos, sin = np.cos(roll), np.sin(roll)
    return left * cos + up * sin, up * cos - left * sin


def place_facts(station: float, left: float, up: float, decimals: int = 4) -> dict[str, float]:
    """The PLACE_FACTS of a thing at these plumb track coordinates."""
    return dict(zip(PLACE_FACTS, (np.round([station, -left, abs(left), up], decimals) + 0.0).tolist(), strict=True))


@kernel
def _sample(stations: Floats, values: Floats, at: Floats) -> Floats:
    """As numpy.interp on each column, in a time that does not grow with the line."""
    sampled = np.empty((len(at), values.shape[1]))
    for i in range(len(at)):
        j = min(max(lower_bound(stations, at[i]) - 1, 0), len(stations) - 2)
        for k in range(values.shape[1]):
            if at[i] >= stations[j + 1] or at[i] <= stations[j]:
                sampled[i, k] = values[j + (at[i] >= stations[j + 1]), k]
            else:
                slope = (values[j + 1, k] - values[j, k]) / (stations[j + 1] - stations[j])
                sampled[i, k] = slope * (at[i] - stations[j]) + values[j, k]
    return sampled


@kernel
def _squared_gap(line: Floats, vertex: int, x: float, y: float) -> float:
    return (line[vertex, 0] - x) ** 2 + (line[vertex, 1] - y) ** 2


@kernel
def _locate(
    line: Floats, stations: Floats, keys: Keys, vertices: NDArray, reach: float, levels_apart: float, points: Floats
) -> Floats:
    located = np.full((3, len(points)), np.nan)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        if not math.isfinite(x + y):
            continue
        nearest, least, row = -1, math.inf, math.floor(y / reach)
        for column in range(math.floor(x / reach) - 1, math.floor(x / reach) + 2):
            first, last = in_column(keys, column, row - 1, row + 1)
            for j in vertices[first:last]:
                if _squared_gap(line, j, x, y) < least and abs(line[j, 2] - z) < levels_apart:
                    nearest, least = j, _squared_gap(line, j, x, y)
        for step in (-1, 1):
            while nearest >= 0 and 0 <= nearest + step < len(line) and _squared_gap(line, nearest + step, x, y) < least:
                if not abs(line[nearest + step, 2] - z) < levels_apart:
                    break
                nearest, least = nearest + step, _squared_gap(line, nearest + step, x, y)
        if least >= reach**2:
            continue
        for j in range(max(nearest - 1, 0), min(nearest + 1, len(line) - 1)):
            length = stations[j + 1] - stations[j]
            cos, sin = (line[j + 1, 0] - line[j, 0]) / length, (line[j + 1, 1] - line[j, 1]) / length
            along = (x - line[j, 0]) * cos + (y - line[j, 1]) * sin
            if (along >= 0 or j > 0) and (along <= length or j == nearest):
                if along <= length or j < len(line) - 2:
                    located[0, i], located[1, i] = stations[j] + along, (y - line[j, 1]) * cos - (x - line[j, 0]) * sin
                    located[2, i] = z - line[j, 2] - (line[j + 1, 2] - line[j, 2]) * along / length
                break
    return located
