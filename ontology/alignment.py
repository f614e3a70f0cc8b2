"""A track's design geometry: plan, profile and cant as chains of elements, and their evaluation.

Stations are plan distances from the alignment's start. Left and right look towards rising stations.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

Floats = NDArray[np.float64]

QUADRATURE_ORDER = 16  # integrates a spiral that turns a full circle to under a micrometre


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
    along = length * (nodes[:, None] + 1) / 2
    return length / 2 * (weights[:, None] * np.exp(1j * (heading + along * (curvature + rate * along / 2)))).sum(0)


def _within(rows: list, stations: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """For rows of (start, length, *values): distance and share into each station's row, and that row's values."""
    table = np.array(rows, float)
    stations = np.atleast_1d(np.asarray(stations, float))
    start, length, *values = table[(np.searchsorted(table[:, 0], stations, "right") - 1).clip(0)].T
    along = stations - start
    return along, np.divide(along, length, out=np.zeros(len(along)), where=length > 0), np.array(values)
