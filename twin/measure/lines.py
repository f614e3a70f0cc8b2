"""The tracks by the owner's chainage: each turned to run the way it rises, along the first track as the line's axis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ontology.alignment import Floats
from ontology.columns import stacked
from ontology.detections import Point
from ontology.manifest import Crs
from ontology.model import Asset, Assets, Track
from twin.geometry.axes import REACH
from twin.geometry.chainage import rulers_of
from twin.geometry.places import places_of
from twin.geometry.track_frame import TrackFrame, frame_of
from twin.scans.grid_scale import scale_across

PAST_END = 6.0  # m from an end within which a vertex shows that its asset reaches that end


class GroundFrame(TrackFrame):
    """A frame whose `locate_smoothly` and `position` have offsets as lengths on the ground. Stations are the grid's."""

    crs: Crs | None = None

    @cached_property
    def scale(self) -> Floats:
        """Per vertex: m on the ground for each m of the grid, across the line."""
        return scale_across(self.crs, self.points, self.headings)

    def locate_smoothly(self, points: Floats) -> Floats:
        located = super().locate_smoothly(points)
        located[1] *= self.sample(self.scale, located[0])
        return located

    def position(self, stations: ArrayLike, left: ArrayLike = 0.0, up: ArrayLike = 0.0) -> Floats:
        return super().position(stations, np.asarray(left) / self.sample(self.scale, stations), up)


@dataclass(eq=False)
class Line:
    """A track that runs with the chainage. `along` is a station on `frame`; the track's own may run the other way."""

    track: Track
    frame: GroundFrame
    sign: int  # -1 if it has been turned
    chainage: Floats  # the running one; per vertex, as are all arrays

    def per_vertex(self, values: ArrayLike) -> NDArray:
        """One of the track's lists, in this line's order."""
        return np.ascontiguousarray(np.asarray(values)[:: self.sign])

    @cached_property
    def cant(self) -> Floats:
        return self.sign * self.per_vertex(self.track.cant)

    @cached_property
    def gauge(self) -> Floats:
        return self.per_vertex(self.track.gauge)

    @cached_property
    def curvature(self) -> Floats:
        """Of the fitted design, positive to the left."""
        design, stations = self.track.alignment, self.station(self.frame.stations) - self.track.start_station
        return self.sign * design.curvature(stations * design.length / self.frame.length)

    @cached_property
    def possible_gauges(self) -> list[float]:
        return self.track.possible_gauges

    @cached_property
    def basis(self) -> NDArray[np.str_]:
        return self.per_vertex(self.track.basis)

    @cached_property
    def dates(self) -> NDArray[np.object_]:
        return self.per_vertex(np.fromiter(self.track.dates or [None] * len(self.track.cant), object))

    @cached_property
    def sigma(self) -> Floats:
        """(4, n): lateral, vertical, gauge, cant."""
        own = self.track.uncertainty
        return np.array([own.lateral, own.vertical, own.gauge, own.cant])[:, :: self.sign].copy()

    def station(self, along: Floats) -> Floats:
        """The track's own stations at these places."""
        return self.track.start_station + (along if self.sign > 0 else self.frame.length - along)

    def along(self, station: float) -> float:
        """The place that has one of the track's own stations."""
        return self.sign * (station - self.track.start_station) + (self.sign < 0) * self.frame.length

    def even(self, step: float) -> tuple[Floats, Floats]:
        """The running chainages whose labels are multiples of `step` m, and the places that have them."""
        running = self.track.ruler.even(step, *self.chainage[[0, -1]])
        return running, np.interp(running, self.chainage, self.frame.stations)

    def beside(self, path: Sequence[Point]) -> Floats:
        """(3, n): those of a path's vertices that can be placed, by rising `along`."""
        placed = self.frame.locate_smoothly(np.array(path).reshape(-1, 3))
        return placed[:, np.argsort(placed[0])[: np.isfinite(placed[0]).sum()]]

    def extents(self, assets: Sequence[Asset]) -> Floats:
        """(n, 3, 2): the least and most along, left and up of each. NaN for one that is not beside this line."""
        if not assets:
            return np.empty((0, 3, 2))
        flat, starts = places_of(assets)
        placed = self.frame.locate_smoothly(flat)
        for end in (0, -1):
            past = np.isnan(placed[0]) & (abs(in_plan(flat - self.frame.points[end])) < PAST_END)
            placed[0, past] = self.frame.stations[end]
        return np.array([extreme.reduceat(placed, starts, axis=1) for extreme in (np.fmin, np.fmax)]).T


def lines_of(tracks: list[Track], crs: Crs | None = None) -> list[Line]:
    """A line for each track. Tracks with no chainage count along the first. Without a `crs`, the grid's scale is 1."""
    if all(track.chainage for track in tracks):
        pairs = ((track, frame_of(track)) for track in tracks)
        return [line_of(track, frame, track.ruler.running_at(frame.stations), 1, crs) for track, frame in pairs]
    return [line_of(track, *ruler[:3], crs) for track, ruler in zip(tracks, rulers_of(tracks), strict=True)]


def line_of(track: Track, own: TrackFrame, chainage: Floats, sign: int, crs: Crs | None) -> Line:
    """A track's line, from its `own` frame and the chainage at its vertices. It is turned if `sign` is -1."""
    along = abs(own.stations[::sign] - own.stations[::sign][0])
    frame = GroundFrame(own.points[::sign], REACH, np.inf, roll=sign * own.roll[::sign], stations=along)
    frame.crs = crs
    return Line(track, frame, sign, chainage[::sign].copy())


def surroundings(lines: list[Line], assets: Assets) -> Iterator[Assets]:
    """For each line, the assets that may be beside it. A siding then does not pay for the whole railway."""
    lists = {name: getattr(assets, name) for name in ("switches", "crossings", "masts", "objects", "transients")}
    lists["wires"] = [wire for wire in assets.wires if wire.role != "dropper"]
    bounds = {}
    for name, things in lists.items():
        plan = stacked(line for each in things for line in ([each.position], each.path))[:, :2]
        starts = np.cumsum([0, *(1 + len(each.path) for each in things)])[:-1]
        bounds[name] = np.stack([extreme.reduceat(plan, starts) for extreme in (np.minimum, np.maximum)], axis=1)
    for line in lines:
        low, high = line.frame.bounds
        near = {name: np.flatnonzero(((box[:, 0] < high) & (box[:, 1] > low)).all(1)) for name, box in bounds.items()}
        yield assets.model_copy(update={name: [lists[name][i] for i in near[name]] for name in lists})


def in_plan(points: Floats) -> NDArray[np.complex128]:
    """Points (n, 2) or (n, 3) as x + iy."""
    return points[:, 0] + 1j * points[:, 1]
