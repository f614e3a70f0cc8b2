"""Track space: the land along one track, as station, offset to the left and height above the rails."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ontology.alignment import Floats
from ontology.detections import Detection, Point, track_key
from twin.cloud.packed import PackedPoints, Points, box, first_points
from twin.detect.site import Site
from twin.detect.tracks.measured import MeasuredTrack
from twin.geometry.series import runs
from twin.geometry.track_frame import TrackFrame, place_facts
from twin.runtime.compiled import kernel

STEP = 0.5  # m, the length of a slice
BOX = 16  # slices looked up at a time
OVERRUN = 15.0  # m past a track's free end: its rails are lost from sight under a buffer stop or a wagon
NEIGHBOURS = 40.0  # m within which another track matters
SAME_LINE = 1.0  # m; an end this close to another track joins it

Range = tuple[float, float]


@dataclass(eq=False)
class Strip:
    """The land along one track, in slices. Stations start `lead` m before the track; arrays are per slice boundary."""

    site: Site
    number: int
    frame: TrackFrame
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
        return self.lead, self.lead + self.track.frame.length

    def points(self, along: Range, left: Range, up: Range, density: float) -> Points:
        """The points (3, n) in these plumb ranges, with stations from `along[0]`, thinned to `density` points/m²."""
        cloud, limits = self.site.tiles.cloud(), np.array([along, sorted(left), up], float)
        firsts = range(max(int(along[0] / STEP), 0), min(math.ceil(along[1] / STEP), len(self.frame.points) - 1), BOX)
        boxes = ((first, min(first + BOX, firsts.stop)) for first in firsts)
        found = (_in_box(cloud, self.frame.points, self.frame.headings, limits, density, *ends) for ends in boxes)
        return np.hstack([np.empty((3, 0), np.float32), *found])

    def world(self, stations: ArrayLike, left: ArrayLike = 0.0, up: ArrayLike = 0.0) -> list[Point]:
        """As `frame.position`, in the form that is stored."""
        return [(x, y, z) for x, y, z in self.frame.position(stations, left, up).round(4).tolist()]

    def locate(self, detection: Detection, station: float, left: float = 0.0, up: float = 0.0) -> Detection:
        """The detection, placed from this track even if another is nearer. Past an end it has that end's station."""
        along = min(max(station - self.lead, 0.0), self.track.frame.length)
        detection.links["nearestTrack"] = [self.key]
        detection.facts |= place_facts(along, left, up, decimals=3)
        return detection

    def next_track(self, station: float, side: int) -> float:
        """The distance in m to the next track on the left (side 1) or the right (-1), or infinity."""
        return float(self.apart[int(side > 0), min(max(round(station / STEP), 0), len(self.frame.roll) - 1)])


def strips_of(site: Site) -> list[Strip]:
    """A strip for each of the site's tracks."""
    lines = [TrackFrame(track.centreline, NEIGHBOURS) for track in site.tracks]
    neighbours = ([other for other in lines if other is not line and other.near(line)] for line in lines)
    return [_strip(site, number, others) for number, others in enumerate(neighbours)]


def stretches_of(lengths: Iterable[int], size: int) -> list[tuple[int, int, int]]:
    """Strips of so many slices, cut up for workers: each stretch's strip, its first slice and one past its last."""
    return [(i, first, min(first + size, count)) for i, count in enumerate(lengths) for first in range(0, count, size)]


def spans(yes: NDArray[np.bool_], no: NDArray[np.bool_], gap: float, hidden: float, shortest: float) -> Floats:
    """(n, 2): the stations of the runs of `yes`, carried over `gap` m of `no` and `hidden` m in all."""
    found = runs(yes)
    if len(found):
        against, ends, starts = np.r_[0, np.cumsum(no)], found[:-1, 1], found[1:, 0]
        parted = ((against[starts] - against[ends]) * STEP > gap) | ((starts - ends) * STEP > hidden)
        found = np.column_stack([found[np.r_[True, parted], 0], found[np.r_[parted, True], 1]])
    return STEP * found[STEP * (found[:, 1] - found[:, 0]) >= shortest].astype(float)


def slices(start: float, end: float) -> slice:
    """The slices between two stations."""
    return slice(max(round(start / STEP), 0), max(round(end / STEP), 0))


def _strip(site: Site, number: int, others: list[TrackFrame]) -> Strip:
    track = site.tracks[number]
    own, ends = track.frame, track.centreline[[0, -1]]
    free = np.ones(2, bool)
    for other in others:
        free &= ~(abs(other.locate(ends)[1]) < SAME_LINE)
    lead, trail = OVERRUN * free
    stations = np.arange(-lead, own.length + trail, STEP)
    longer = own.widened(NEIGHBOURS, (lead, trail))
    points = longer.sample(longer.points, stations)
    frame = TrackFrame(points, NEIGHBOURS, roll=own.sample(own.roll, stations), stations=stations + lead)
    apart = np.full((2, len(points)), np.inf)
    some = np.minimum(np.arange(0, len(points), BOX) + BOX // 2, len(points) - 1)
    for other in others:
        along, offset, _ = other.locate(points[some])
        facing = np.cos(other.sample(other.headings, along) - frame.headings[some])
        left = (-offset * np.sign(facing)).repeat(BOX)[: len(points)]
        apart = np.fmin(apart, np.where([left < 0, left >= 0], abs(left), np.inf))
    free_ends = np.array([lead, lead + own.length])[free].tolist()
    return Strip(site, number, frame, own.sample(track.sigma, stations), lead, free_ends, apart)


@kernel
def _in_box(
    cloud: PackedPoints, line: Floats, headings: Floats, limits: Floats, density: float, first: int, last: int
) -> Points:
    """The points of the slices from `first` up to `last` that lie within `limits` (3, 2), in track coordinates."""
    middle, half, frames = (limits[1, 0] + limits[1, 1]) / 2, (limits[1, 1] - limits[1, 0]) / 2, np.empty((BOX, 6))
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
    found, count = box(cloud, (x, y, z), heading, size, density), 0
    for i in range(found.shape[1]):
        k = min(max(int((found[0, i] + length / 2) / STEP), 0), last - first - 1)
        ahead, aside = found[0, i] - frames[k, 0], found[1, i] - frames[k, 1]
        along, left = ahead * frames[k, 3] + aside * frames[k, 4], aside * frames[k, 3] - ahead * frames[k, 4]
        station, up = (first + k) * STEP + along, found[2, i] - frames[k, 2] - along * frames[k, 5]
        found[0, count], found[1, count], found[2, count] = station - limits[0, 0], left, up
        count += (low <= station < high) & (abs(left - middle) <= half) & (limits[2, 0] <= up <= limits[2, 1])
    return first_points(found, count)
