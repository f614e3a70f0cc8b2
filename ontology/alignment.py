"""A track's design geometry: plan, profile and cant as chains of elements, and their evaluation.

Stations are plan distances from the alignment's start. Left and right look towards rising stations.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

from ontology.brief import brief

Floats = NDArray[np.float64]

QUADRATURE_ORDER = 16  # integrates a spiral that turns a full circle to under a micrometre
SLIVER = 0.01  # m of an element, under which a cut moves to its end


class HorizontalElement(BaseModel):
    """A radius is positive to the left and None on a straight."""

    type: Literal["line", "clothoid", "arc"]
    length: float
    start_radius: float | None = None
    end_radius: float | None = None

    @property
    def curvatures(self) -> tuple[float, float]:
        return (1 / self.start_radius if self.start_radius else 0.0, 1 / self.end_radius if self.end_radius else 0.0)


class VerticalElement(BaseModel):
    """A constant gradient, or a parabola where the two gradients differ."""

    start: float
    length: float
    start_height: float
    start_gradient: float
    end_gradient: float


class CantElement(BaseModel):
    """Each rail's height above the profile, linear in between."""

    start: float
    length: float
    start_left: float
    end_left: float
    start_right: float
    end_right: float


class Residual(BaseModel):
    """How far the measured track lies from the fitted design."""

    rms: float
    max: float


class Residuals(BaseModel):
    lateral: Residual
    vertical: Residual
    cant: Residual


@brief
class Alignment(BaseModel):
    """`direction` is counter-clockwise from +x, in radians. `vertical` and `cant` cover the whole length."""

    start: tuple[float, float]
    direction: float
    horizontal: list[HorizontalElement]
    vertical: list[VerticalElement]
    cant: list[CantElement]
    residuals: Residuals | None = None

    @property
    def length(self) -> float:
        return sum(element.length for element in self.horizontal)

    def plan(self, stations: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """Position (n, 2), heading and curvature. Past either end, the end element goes on."""
        lengths = np.array([element.length for element in self.horizontal])
        first, last = np.array([element.curvatures for element in self.horizontal]).T
        points, heading, curvature = evaluate_plan(self.direction, lengths, first, last, stations)
        return np.column_stack([points.real, points.imag]) + self.start, heading, curvature

    def curvature(self, stations: ArrayLike) -> Floats:
        """As `plan` gives it, without the work for the positions."""
        starts = np.cumsum([0, *(element.length for element in self.horizontal)]).tolist()
        rows = [(start, e.length, *e.curvatures) for start, e in zip(starts, self.horizontal, strict=False)]
        _, share, (first, last) = _within(rows, stations)
        return first + (last - first) * share

    def profile(self, stations: ArrayLike) -> tuple[Floats, Floats]:
        """Height and gradient of the vertical alignment."""
        rows = [(e.start, e.length, e.start_height, e.start_gradient, e.end_gradient) for e in self.vertical]
        along, share, (height, first, last) = _within(rows, stations)
        return height + along * (first + (last - first) * share / 2), first + (last - first) * share

    def rails(self, stations: ArrayLike) -> tuple[Floats, Floats]:
        """Heights of the left and the right rail above the profile."""
        rows = [(e.start, e.length, e.start_left, e.end_left, e.start_right, e.end_right) for e in self.cant]
        _, share, (left, next_left, right, next_right) = _within(rows, stations)
        return left + (next_left - left) * share, right + (next_right - right) * share

    def centreline(self, stations: ArrayLike) -> tuple[Floats, Floats]:
        """Points (n, 3) midway between the rail tops, and the cant there: left rail minus right."""
        left, right = self.rails(stations)
        height = self.profile(stations)[0] + (left + right) / 2
        return np.column_stack([self.plan(stations)[0], height]), left - right

    def stations_abreast(self, points: Floats, near: ArrayLike) -> Floats:
        """The stations square to `points` (n, 2 or 3), from ones that are `near` those."""
        stations = np.asarray(near, float)
        for _ in range(8):
            plan, heading, _ = self.plan(stations)
            ahead = ((points[:, :2] - plan) @ [1, 1j] * np.exp(-1j * heading)).real
            stations = stations + ahead
            if abs(ahead).max(initial=0) < 5 * SLIVER:  # what is left is far smaller
                break
        return stations

    def turned(self) -> "Alignment":
        """The same design, from its end to its start."""
        length = self.length
        (end,), (heading,), _ = self.plan(length)
        vertical = [
            VerticalElement(
                start=max(length - each.start - each.length, 0),
                length=each.length,
                start_height=each.start_height + each.length * (each.start_gradient + each.end_gradient) / 2,
                start_gradient=0.0 - each.end_gradient,
                end_gradient=0.0 - each.start_gradient,
            )
            for each in self.vertical[::-1]
        ]
        cant = [
            CantElement(
                start=max(length - each.start - each.length, 0),
                length=each.length,
                start_left=each.end_right,
                end_left=each.start_right,
                start_right=each.end_left,
                end_right=each.start_left,
            )
            for each in self.cant[::-1]
        ]
        return Alignment(
            start=end.tolist(),
            direction=float(np.angle(-np.exp(1j * heading))),
            horizontal=[
                each.model_copy(
                    update={
                        "start_radius": each.end_radius and -each.end_radius,
                        "end_radius": each.start_radius and -each.start_radius,
                    }
                )
                for each in self.horizontal[::-1]
            ],
            vertical=vertical,
            cant=cant,
            residuals=self.residuals,
        )

    def between(self, first: float, last: float) -> "Alignment":
        """The part between two stations, which then counts from 0. Its residuals stay those of the whole."""
        joints = np.cumsum([0, *(each.length for each in self.horizontal)])
        first, last = (float(np.clip(at, 0, joints[-1])) for at in (first, last))

        def parts(starts: ArrayLike) -> list[tuple[float, float]]:
            inner = [at for at in np.asarray(starts).tolist() if first + SLIVER < at < last - SLIVER]
            return list(pairwise([first, *dict.fromkeys(inner), last]))

        def ends(values: Callable[[Floats], Floats], low: float, high: float) -> list[float]:
            """Of what is linear in a part, taken from within it, since it may step at its ends."""
            one, other = values(low + (high - low) * np.array([0.25, 0.75])).tolist()
            return [one - (other - one) / 2, other + (other - one) / 2]

        horizontal, vertical, cant = [], [], []
        for low, high in parts(joints):
            whole = self.horizontal[at := int(joints.searchsorted((low + high) / 2)) - 1]
            curvatures = np.interp([low, high], joints[at : at + 2], whole.curvatures).tolist()
            radii = [1 / each if abs(each) > 1e-12 else None for each in curvatures]
            own = {"start_radius": radii[0], "end_radius": radii[1]} if whole.type == "clothoid" else {}
            horizontal.append(whole.model_copy(update=own | {"length": high - low}))
        for low, high in parts([each.start for each in self.vertical]):
            slopes = dict(
                zip(("start_gradient", "end_gradient"), ends(lambda at: self.profile(at)[1], low, high), strict=True)
            )
            height = self.profile(low)[0][0]
            vertical.append(VerticalElement(start=low - first, length=high - low, start_height=height, **slopes))
        for low, high in parts([each.start for each in self.cant]):
            rails = [*ends(lambda at: self.rails(at)[0], low, high), *ends(lambda at: self.rails(at)[1], low, high)]
            heights = dict(zip(("start_left", "end_left", "start_right", "end_right"), rails, strict=True))
            cant.append(CantElement(start=low - first, length=high - low, **heights))
        (start,), (direction,), _ = self.plan(first)
        layouts = {"horizontal": horizontal, "vertical": vertical, "cant": cant}
        return self.model_copy(update=layouts | {"start": tuple(start.tolist()), "direction": float(direction)})


def evaluate_plan(
    direction: float, lengths: Floats, first: Floats, last: Floats, stations: ArrayLike
) -> tuple[NDArray[np.complex128], Floats, Floats]:
    """Position from the start (as x + iy), heading and curvature of elements whose curvature runs `first` to `last`."""
    stations = np.atleast_1d(np.asarray(stations, float))
    rates = np.divide(last - first, lengths, out=np.zeros(len(lengths)), where=lengths > 0)
    starts = np.r_[0, np.cumsum(lengths)[:-1]]
    headings = direction + np.r_[0, np.cumsum((first + last) / 2 * lengths)[:-1]]
    corners = np.r_[0, np.cumsum(_chord(headings, first, rates, lengths))[:-1]]
    i = (np.searchsorted(starts, stations, "right") - 1).clip(0)
    along = stations - starts[i]
    points = corners[i] + _chord(headings[i], first[i], rates[i], along)
    return points, headings[i] + along * (first[i] + rates[i] * along / 2), first[i] + rates[i] * along


def _chord(heading: Floats, curvature: Floats, rate: Floats, length: Floats) -> NDArray[np.complex128]:
    nodes, weights = np.polynomial.legendre.leggauss(QUADRATURE_ORDER)
    chord = np.zeros(np.shape(length), complex)
    for node, weight in zip(nodes, weights, strict=True):  # one at a time, for the memory of a long track
        along = length * (node + 1) / 2
        chord += weight * np.exp(1j * (heading + along * (curvature + rate * along / 2)))
    chord *= length / 2
    return chord


def _within(rows: list, stations: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """For rows of (start, length, *values): distance and share into each station's row, and that row's values."""
    table = np.array(rows, float)
    stations = np.atleast_1d(np.asarray(stations, float))
    start, length, *values = table[(np.searchsorted(table[:, 0], stations, "right") - 1).clip(0)].T
    along = stations - start
    return along, np.divide(along, length, out=np.zeros(len(along)), where=length > 0), np.array(values)


def stations_of(points: Floats) -> Floats:
    """The distance in plan along a line of `points` (n, 2 or more), at each of them."""
    stations = np.zeros(len(points))
    np.cumsum(np.hypot(points[1:, 0] - points[:-1, 0], points[1:, 1] - points[:-1, 1]), out=stations[1:])
    return stations
