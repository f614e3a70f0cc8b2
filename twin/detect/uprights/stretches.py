"""Cuts the railway into nearly straight stretches, each with the tracks that run through it."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from ontology.detections import Point
from twin.detect.tracks.measured import MeasuredTrack
from twin.geometry.plan_index import PlanIndex
from twin.geometry.series import runs
from twin.geometry.track_frame import CORRIDOR, TrackFrame

LONGEST = 47.0  # m; with its margins, a stretch has no more metres than an integer has bits
MARGIN = 7.5  # m that a stretch looks past its ends, to see what goes on
RUN_ON = 6.0  # m past a track's end in which a mast or signal may still be its own
SHARPEST = 0.3  # rad that a stretch may turn
BAND = 12.0  # m; tracks this near to another share its stretches
HALF_WIDTH = BAND + CORRIDOR
NEARBY = 64.0  # m from a stretch's middle within which tracks are looked for; more than to its corner
ABREAST = 0.6  # the steepest slant, as a tangent, at which a track still runs through a stretch and not across it


@dataclass(frozen=True)
class Axes:
    """Axes along, left and up, at `origin` and turned to `heading`. Points are (3,) or (3, n)."""

    origin: Floats
    heading: float

    def local(self, points: Floats) -> Floats:
        """Points in these axes, from the axes that `origin` is given in. `outer` is the inverse."""
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        x, y, z = points[0] - self.origin[0], points[1] - self.origin[1], points[2] - self.origin[2]
        return np.array([x * cos + y * sin, y * cos - x * sin, z])

    def outer(self, point: Floats | Point) -> Floats:
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return self.origin + np.array([point[0] * cos - point[1] * sin, point[0] * sin + point[1] * cos, point[2]])

    def stored(self, point: Floats | Point) -> Point:
        x, y, z = self.outer(point).round(4).tolist()
        return x, y, z


@dataclass(frozen=True)
class LocalTrack:
    """A track's centreline in a stretch's frame, by rising `along`."""

    number: int
    line: Floats  # (3, n)

    def left(self, along: Floats) -> Floats:
        return np.interp(along, self.line[0], self.line[1], left=np.nan, right=np.nan)

    def up(self, along: Floats) -> Floats:
        return np.interp(along, self.line[0], self.line[2])

    def heading(self, along: float) -> float:
        i = min(max(int(self.line[0].searchsorted(along)), 1), self.line.shape[1] - 1)
        return math.atan2(self.line[1, i] - self.line[1, i - 1], self.line[0, i] - self.line[0, i - 1])


@dataclass(frozen=True)
class Stretch:
    """A nearly straight piece of the corridor, with its own axes, the track that it follows, and all tracks in it."""

    axes: Axes
    half_length: float  # without the margins
    main: LocalTrack
    tracks: list[LocalTrack]
    noise: float

    def nearest(self, along: float, left: float) -> tuple[LocalTrack, float]:
        """The nearest track, and the offset to its left."""
        offsets = [(track, left - float(track.left(np.array(along)))) for track in self.tracks]
        beside = [pair for pair in offsets if not math.isnan(pair[1])]
        return min(beside, key=lambda pair: abs(pair[1]), default=(self.main, math.inf))


def stretches(tracks: list[MeasuredTrack]) -> list[Stretch]:
    """Stretches that cover the corridor of every track. They may overlap."""
    frames = [track.frame.widened(BAND, (RUN_ON, RUN_ON)) for track in tracks]
    vertices = np.array([(track, vertex) for track, frame in enumerate(frames) for vertex in range(len(frame.points))])
    index = PlanIndex(np.vstack([np.empty((0, 3)), *(frame.points for frame in frames)]))
    covered: list[TrackFrame] = []
    found = []
    for track in sorted(range(len(frames)), key=lambda i: -frames[i].length):
        frame = frames[track]
        bare = np.ones(len(frame.points), bool)
        for other in filter(frame.near, covered):
            bare &= np.isnan(other.locate(frame.points)[0])
        for start, end in runs(bare):
            first, last = max(start - 1, 0), min(end, len(bare) - 1)
            covered.append(TrackFrame(frame.points[first : last + 1], BAND))
            for low, high in _cut(frame, frame.stations[first], frame.stations[last]):
                middle = np.array([(low + high) / 2])
                axes = Axes(frame.sample(frame.points, middle)[0], float(frame.sample(frame.headings, middle)[0]))
                about = slice(*frame.stations.searchsorted([low - MARGIN, high + MARGIN]))
                main = LocalTrack(track, axes.local(frame.points[about].T))
                local = _local_tracks(axes, frames, vertices[index.near(axes.origin[None], NEARBY)])
                found.append(Stretch(axes, (high - low) / 2, main, local, tracks[track].noise))
    return found


def _cut(frame: TrackFrame, start: float, end: float) -> list[tuple[float, float]]:
    pieces: list[tuple[float, float]] = []
    for low, high in pairwise(np.linspace(start, end, math.ceil((end - start) / LONGEST) + 1)):
        turn = np.ptp(frame.sample(frame.headings, np.linspace(low, high, 5)))
        pieces += pairwise(np.linspace(low, high, int(turn / SHARPEST) + 2).tolist())
    return pieces


def _local_tracks(axes: Axes, frames: list[TrackFrame], near: NDArray[np.int_]) -> list[LocalTrack]:
    """The tracks that run through a stretch, from rising rows of a track and a vertex that lie `near` it."""
    tracks = []
    for piece in np.split(near, np.flatnonzero((np.diff(near, axis=0) != (0, 1)).any(1)) + 1):
        track = int(piece[0, 0])
        line = axes.local(frames[track].points[piece[:, 1]].T)
        steps = np.diff(line[:2])
        for start, end in runs(abs(steps[1]) < ABREAST * abs(steps[0])):
            part = line[:, start : end + 1]
            tracks.append(LocalTrack(track, np.ascontiguousarray(part[:, np.argsort(part[0])])))
    return tracks
