"""A scene: a corridor along an axis, with its terrain, its tracks and whatever else is added to it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ontology.alignment import Alignment, Floats
from ontology.rails import SECTIONS, RailSection
from twin.simulate.mesh import Frames, Ints, Label, Mesh, loft
from twin.simulate.track import SLEEPER_SPACING, STEP, Bed, Track, wander

OVERRUN = 12.0  # m that the world goes on past either end of the survey
FORMATION = -0.75  # m, the ground beside the ballast, from the axis's profile
CESS = 4.5  # m of level ground beside the outermost track's centre
SLOPE_WIDTH = 7.0  # m over which a cutting or an embankment meets the land
GROUND_ROUGHNESS = 0.01  # m


@dataclass
class TruthEntry:
    """One entry of the truth. It counts as seen from `needs` points; a wire is judged vertex by vertex."""

    group: str
    fields: dict[str, Any]
    hits: Ints
    needs: int


@dataclass(eq=False)
class Scene:
    """A corridor to survey: the axis from end to end, between the two offsets of `corridor`.

    Stations run along the axis, and offsets are positive to its left. Metres throughout.
    """

    axis: Alignment
    seed: int = 0
    gauge: float = 1.435
    section: RailSection = SECTIONS[2]
    corridor: tuple[float, float] = (-15.0, 19.0)
    relief: float = 1.2  # standard deviation of the land's height beside the line
    terrain: bool = True  # without, the ground is at the profile's height, and parts must draw it
    bed: Bed = "ballast"  # of every track
    sleeper_spacing: float = SLEEPER_SPACING
    tracks: list[Track] = field(default_factory=list, init=False)
    rides: list[Track] = field(default_factory=list, init=False)  # where a mobile scanner runs; else along the axis
    facts: list[TruthEntry] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng([self.seed, 1])
        self.length = self.axis.length
        self._parts: list[tuple[float, float, Callable[[], Iterable[Mesh]]]] = []
        self._stations = np.arange(-OVERRUN, self.length + OVERRUN + 1)
        plan, heading, _ = self.axis.plan(self._stations)
        self._line = Line(self._stations, plan, heading)
        self._heights = self.axis.profile(self._stations)[0]
        self._level = np.zeros((2, len(self._stations)))  # the rightmost and the leftmost offset of the formation
        self._land = np.array([wander(self.rng, self._stations, self.relief, (60, 400)) for _ in range(2)])

    @property
    def bearing(self) -> float:
        """Radians from +x of the chord from the axis's start to its end."""
        x, y, _ = np.diff(self.frames([0.0, self.length]).at, axis=0)[0]
        return float(np.arctan2(y, x))

    def add_track(self, alignment: Alignment, *, ridden: bool = False, irregularity: float = 0.001) -> Track:
        """Lay a track with irregularities of sigma `irregularity` m. It runs on where it meets the survey's end."""
        ends = self._line.locate(alignment.plan([0, alignment.length])[0])[0]
        before, after = OVERRUN * ((ends < STEP) | (ends > self.length - STEP))
        span = before + alignment.length + after
        along = np.linspace(-before, alignment.length + after, max(2, round(span / STEP) + 1))
        (centre, cant), heading = alignment.centreline(along), alignment.plan(along)[1]
        slew, lift, tilt, spread = (wander(self.rng, along, irregularity * share) for share in (1, 1.2, 0.8, 0.7))
        centre = np.asfortranarray(Frames.of(centre, heading).point(slew, lift))
        station, offset = self._line.locate(centre)
        cant, gauge = cant + tilt, self.gauge + spread
        laid = alignment, self.section, along, centre, heading, cant, gauge, station, offset
        track = Track(*laid, bed=self.bed, sleeper_spacing=self.sleeper_spacing)
        self.tracks.append(track)
        if ridden:
            self.rides.append(track)
        at_grade = centre[:, 2] < np.interp(station, self._stations, self._heights) + 2
        self.level(station[at_grade], offset[at_grade])
        return track

    def add(self, low: float, high: float, make: Callable[[], Iterable[Mesh]]) -> None:
        """Add a part between two stations. `make` is called for each tile near it, and must give the same each time."""
        self._parts.append((low, high, make))

    def place(self, low: float, high: float, *meshes: Mesh) -> None:
        """Add a part that is small or rare enough to keep ready made."""
        self.add(low, high, lambda: meshes)

    def record(self, group: str, *, needs: int = 10, slots: int = 1, **fields: Any) -> Ints:
        """Add an entry to the truth, and return the tally for `Mesh.counted`."""
        self.facts.append(TruthEntry(group, fields, np.zeros(slots, np.int64), needs))
        return self.facts[-1].hits

    def level(self, stations: Floats, offsets: ArrayLike) -> None:
        """Widen the formation to take in these places."""
        cells = np.searchsorted(self._stations, stations).clip(0, len(self._stations) - 1)
        np.minimum.at(self._level[0], cells, offsets)
        np.maximum.at(self._level[1], cells, offsets)

    def flatten(self, station: float, reach: float) -> None:
        """Bring the land down or up to the formation within `reach` of a station."""
        self._land *= np.clip((abs(self._stations - station) - reach) / (2 * SLOPE_WIDTH), 0, 1)

    def frames(self, stations: ArrayLike, offset: ArrayLike = 0.0, *, grounded: bool = False) -> Frames:
        """Upright frames beside the axis, at the height of its profile or on the ground."""
        along, left = np.broadcast_arrays(np.atleast_1d(np.asarray(stations, float)), np.asarray(offset, float))
        plan, heading = self._line.at(along)
        height = np.interp(along, self._stations, self._heights)
        if grounded and self.terrain:
            height += self._ground(along, left)
        return Frames.of(Frames.of(np.column_stack([plan, height]), heading).point(left), heading)

    def meshes(self, low: float, high: float) -> Iterator[Mesh]:
        """Everything between two stations."""
        if self.terrain:
            stations = self._stations[(self._stations >= low) & (self._stations <= high)]
            offsets = np.linspace(*self.corridor, round(np.ptp(self.corridor) / STEP) + 1)
            heights = self._ground(stations[:, None], offsets)
            outline = np.stack(np.broadcast_arrays(offsets, heights), axis=-1)
            yield loft(self.frames(stations).section(outline), Label.GROUND, GROUND_ROUGHNESS)
        for track in self.tracks:
            yield from track.meshes(low, high)
        for start, end, make in self._parts:
            if start <= high and end >= low:
                yield from make()

    def _ground(self, stations: Floats, offsets: Floats) -> Floats:
        """Height above the profile: the formation, then a ditch, then a slope to the land."""
        right, left, *land = (np.interp(stations, self._stations, row) for row in (*self._level, *self._land))
        beyond = np.maximum(right - offsets, offsets - left) - CESS
        share = np.clip((beyond - 1.5) / SLOPE_WIDTH, 0, 1)
        ditch = 0.3 * self.relief * np.exp(-(((beyond - 1) / 0.5) ** 2))
        bumps = 0.06 * self.relief * np.sin(stations / 2.3 + offsets) * np.sin(offsets / 1.3 - stations / 7)
        return FORMATION - ditch + share * share * (3 - 2 * share) * (np.where(offsets < 0, *land) + bumps)


class Line:
    """A densely sampled line in plan, for going between its stations and the map. It runs straight on past its ends."""

    def __init__(self, stations: Floats, points: Floats, heading: Floats) -> None:
        self._stations, self._heading = stations, heading
        self._points = points[:, 0] + 1j * points[:, 1]
        self._tree = KDTree(points[:, :2])

    def at(self, stations: Floats) -> tuple[Floats, Floats]:
        """Positions in plan (n, 2) and headings (n,) at these stations."""
        heading = np.interp(stations, self._stations, self._heading)
        beyond = stations - stations.clip(self._stations[0], self._stations[-1])
        points = np.interp(stations, self._stations, self._points) + beyond * np.exp(1j * heading)
        return np.column_stack([points.real, points.imag]), heading

    def locate(self, points: Floats) -> tuple[Floats, Floats]:
        """The station and the offset to the left of points (n, 2 or more)."""
        nearest = self._tree.query(points[:, :2])[1]
        local = (points[:, 0] + 1j * points[:, 1] - self._points[nearest]) * np.exp(-1j * self._heading[nearest])
        return self._stations[nearest] + local.real, local.imag
