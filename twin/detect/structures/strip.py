"""Track space: the land along one track, as station, offset to the left and height above the rails."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ontology.findings import Finding, Point, track_key
from twin.cloud.packed import Cloud, box
from twin.detect.site import Site
from twin.detect.structures.measures import stated
from twin.detect.tracks.measured import MeasuredTrack
from twin.geometry.track_frame import Floats, Path
from twin.runtime.compiled import kernel

STEP = 0.5  # m, the length of a slice
BOX = 16  # slices looked up at a time
OVERRUN = 15.0  # m past a track's free end: its rails are lost from sight under a buffer stop or a wagon
TANGENT = 8.0  # m at an end that give the direction in which it runs on
NEIGHBOURS = 40.0  # m within which another track matters
SAME_LINE = 1.0  # m; an end this close to another track joins it
ROOM = 1 << 19  # points that a look-up expects at most; it starts again with more room if there are more

Points = NDArray[np.float32]  # (3, n): station, left, up
Range = tuple[float, float]


@dataclass(eq=False)
class Strip:
    """Stations start at the first slice, `lead` before the track does. Arrays hold a value per slice boundary."""

    site: Site
    number: int
    path: Path
    roll: Floats  # rad, positive where the left rail is higher
    sigma: Floats  # (n, 4), the track's: lateral, vertical, gauge, cant
    lead: float
    free_ends: list[float]  # the stations at which the track ends without joining another
    apart: Floats  # (2, n): how far the next track lies to the right and to the left, or infinity

    @property
    def track(self) -> MeasuredTrack:
        return self.site.tracks[self.number]

    @property
    def key(self) -> str:
        return track_key(self.number)

    @property
    def half_gauge(self) -> float:
        return self.track.nominal_gauge / 2

    @property
    def extent(self) -> Range:
        """The stations of the track itself."""
        return self.lead, self.lead + self.track.path.length

    def points(self, along: Range, left: Range, up: Range, density: float) -> Points:
        """Upright coordinates, with stations counted from `along[0]`, thinned to about `density` points/m²."""
        cloud, limits = self.site.tiles.cloud(), np.array([along, sorted(left), up], float)
        count, room = -1, ROOM
        while count < 0:
            found, out = np.empty((2, 3, room), np.float32)
            count, room = _gather(cloud, self.path.points, self.path.headings, limits, density, found, out), 4 * room
        return out[:, :count].copy()

    def sample(self, values: NDArray, stations: ArrayLike) -> Floats:
        """Values per slice boundary, (n,) or (n, k), at other stations. The time does not grow with the strip."""
        at = np.clip(np.divide(stations, STEP), 0, len(values) - 1)
        before = np.minimum(at.astype(int), len(values) - 2)
        return (values[before].T + (at - before) * (values[before + 1] - values[before]).T).T

    def canted(self, stations: ArrayLike, left: NDArray, up: NDArray) -> tuple[Floats, Floats]:
        """Upright offsets and heights, turned into the plane of the rail tops."""
        roll = self.sample(self.roll, stations)
        return left * np.cos(roll) + up * np.sin(roll), up * np.cos(roll) - left * np.sin(roll)

    def world(self, stations: ArrayLike, left: ArrayLike = 0.0, up: ArrayLike = 0.0) -> list[Point]:
        along, across, above = np.broadcast_arrays(np.atleast_1d(stations), left, up)
        heading = self.sample(self.path.headings, along)
        aside = np.column_stack([-across * np.sin(heading), across * np.cos(heading), above])
        points = self.sample(self.path.points, along) + aside
        return [(x, y, z) for x, y, z in points.round(4).tolist()]

    def locate(self, finding: Finding, station: float, left: float = 0.0, up: float = 0.0) -> Finding:
        """State its place from this track, even if another is nearer. What lies past an end is placed at that end."""
        along = min(max(station - self.lead, 0.0), self.track.path.length)
        finding.links["nearestTrack"] = [self.key]
        finding.facts |= stated(station=along, offset=0.0 - left, trackDistance=abs(left), aboveRails=up)
        return finding

    def next_track(self, station: float, side: int) -> float:
        """How far it lies to the left (side 1) or to the right (-1)."""
        return float(self.apart[int(side > 0), min(max(round(station / STEP), 0), len(self.roll) - 1)])


def strips_of(site: Site) -> list[Strip]:
    lines = [Path(track.centreline[np.r_[: len(track.cant) - 1 : 8, -1]], NEIGHBOURS) for track in site.tracks]
    return [
        _strip(site, number, [other for other in lines if other is not line and other.near(line)])
        for number, line in enumerate(lines)
    ]


def stretches_of(lengths: Iterable[int], size: int) -> list[tuple[int, int, int]]:
    """Strips of so many slices, cut up for workers: each stretch's strip, its first slice and one past its last."""
    return [
        (number, first, min(first + size, length))
        for number, length in enumerate(lengths)
        for first in range(0, length, size)
    ]


def _strip(site: Site, number: int, others: list[Path]) -> Strip:
    track = site.tracks[number]
    own, ends = track.path, track.centreline[[0, -1]]
    inside = own.sample(own.points, np.array([TANGENT, own.length - TANGENT]))
    outwards = (ends - inside) / np.hypot(*(ends - inside)[:, :2].T)[:, None]
    free = np.ones(2, bool)
    for other in others:
        free &= ~(abs(other.place(ends)[1]) < SAME_LINE)
    lead, trail = OVERRUN * free
    stations = np.arange(-lead, own.length + trail, STEP)
    points = own.sample(own.points, stations)
    for outward, beyond in zip(outwards, (-stations, stations - own.length), strict=True):
        points += np.maximum(beyond, 0)[:, None] * outward
    path = Path(points, NEIGHBOURS)
    apart = np.full((2, len(points)), np.inf)
    some = np.minimum(np.arange(0, len(points), BOX) + BOX // 2, len(points) - 1)
    for other in others:
        along, offset, _ = other.place(points[some])
        facing = np.cos(other.sample(other.headings, along) - path.headings[some])
        left = (-offset * np.sign(facing)).repeat(BOX)[: len(points)]
        apart = np.fmin(apart, np.where([left < 0, left >= 0], abs(left), np.inf))
    roll = np.arcsin(own.sample(track.cant / (track.gauge + track.head_width), stations))
    free_ends = np.array([lead, lead + own.length])[free].tolist()
    return Strip(site, number, path, roll, own.sample(track.sigma, stations), lead, free_ends, apart)


@kernel
def _gather(
    cloud: Cloud, line: Floats, headings: Floats, limits: Floats, density: float, found: Points, out: Points
) -> int:
    count, middle, half = 0, (limits[1, 0] + limits[1, 1]) / 2, (limits[1, 1] - limits[1, 0]) / 2
    frames = np.empty((BOX, 6))
    end = min(math.ceil(limits[0, 1] / STEP), len(line) - 1)
    for first in range(max(int(limits[0, 0] / STEP), 0), end, BOX):
        last = min(first + BOX, end)
        heading, length = (headings[first] + headings[last]) / 2, (last - first) * STEP
        cos, sin, turn = math.cos(heading), math.sin(heading), abs(headings[last] - headings[first])
        x = (line[first, 0] + line[last, 0]) / 2 - middle * sin
        y = (line[first, 1] + line[last, 1]) / 2 + middle * cos
        z = (line[first, 2] + line[last, 2] + limits[2, 0] + limits[2, 1]) / 2
        for j in range(first, last):  # each slice's frame, in the box's own
            east, north, frame = line[j, 0] - x, line[j, 1] - y, frames[j - first]
            frame[0], frame[1], frame[2] = east * cos + north * sin, north * cos - east * sin, line[j, 2] - z
            angle = (headings[j] + headings[j + 1]) / 2 - heading
            frame[3], frame[4], frame[5] = math.cos(angle), math.sin(angle), (line[j + 1, 2] - line[j, 2]) / STEP
        size = (
            length / 2 + (abs(middle) + half) * turn / 2 + 0.05,
            half + length * turn / 8,
            (limits[2, 1] - limits[2, 0] + abs(line[last, 2] - line[first, 2])) / 2,
        )
        low, high = max(first * STEP, limits[0, 0]), min(last * STEP, limits[0, 1])
        more = box(cloud, (x, y, z), heading, size, density, found)
        if count + 2 * more >= out.shape[1]:  # with a margin, since a box that is nearly full drops points
            return -1
        for i in range(more):
            k = min(max(int((found[0, i] + length / 2) / STEP), 0), last - first - 1)
            ahead, aside = found[0, i] - frames[k, 0], found[1, i] - frames[k, 1]
            along, left = ahead * frames[k, 3] + aside * frames[k, 4], aside * frames[k, 3] - ahead * frames[k, 4]
            station, up = (first + k) * STEP + along, found[2, i] - frames[k, 2] - along * frames[k, 5]
            out[0, count], out[1, count], out[2, count] = station - limits[0, 0], left, up
            count += (low <= station < high) & (abs(left - middle) <= half) & (limits[2, 0] <= up <= limits[2, 1])
    return count
