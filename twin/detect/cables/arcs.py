"""Fits of many hanging arcs at once. Each is straight in plan, and a parabola in height.

A parabola is a catenary to within 0.2 mm where the sag is under a fiftieth of a 60 m span.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.detect.cables.tracing import BEND

Complexes = NDArray[np.complex128]
Ints = NDArray[np.intp]
CENTRING = 0.003  # m per m; arcs that part more slowly show no place where they meet, and the stretch's middle is taken
BATCH = 1024  # pairs of arcs that are tried at a time
TRIALS = np.linspace(0, 1, 81)  # places tried for a meeting, as shares of the stretch searched


def plan(points: Floats) -> Complexes:
    """Points (..., 2 or more) in plan, as x + iy."""
    return points[..., 0] + 1j * points[..., 1]


class Arcs(NamedTuple):
    """An entry per arc in each field. Places in plan are x + iy, and arguments' last axis runs over the arcs."""

    origin: Complexes
    direction: Complexes
    height: Floats
    slope: Floats
    bend: Floats  # half the curvature

    def take(self, which: Ints | slice | int) -> Self:
        return type(self)(*(field[which] for field in self))  # type: ignore[arg-type]

    def along(self, places: Complexes) -> Floats:
        return ((places - self.origin) / self.direction).real

    def at(self, along: Floats) -> tuple[Complexes, Floats]:
        return self.origin + along * self.direction, self.height + (self.slope + self.bend * along) * along

    def slope_at(self, along: Floats) -> Floats:
        return self.slope + 2 * self.bend * along

    def residuals(self, places: Complexes, heights: Floats) -> Floats:
        """The distances of points from the arcs."""
        place, height = self.at(self.along(places))
        return np.hypot(abs(places - place), heights - height)


def fit_arcs(points: Floats, weights: Floats, firsts: Ints, noise: float) -> Arcs:
    """A weighted least-squares arc for each run of `points` (n, 3) from one of `firsts`, pointing along the run."""
    counts = np.diff(np.r_[firsts, len(points)])

    def total(values: NDArray) -> NDArray:
        return np.add.reduceat(weights * values, firsts, axis=-1)

    mass, places = np.add.reduceat(weights, firsts), plan(points)
    origin = total(places) / mass
    local = places - origin.repeat(counts)
    direction = np.exp(0.5j * np.angle(total(local**2)))
    direction[((places[firsts + counts - 1] - places[firsts]) / direction).real < 0] *= -1
    along = (local / direction.repeat(counts)).real
    square = along * along
    powers = np.array([np.ones(len(along)), along, square, square * along, square * square])
    normal = total(powers).T[:, np.add.outer(range(3), range(3))] + np.diag([0, noise**2, (noise / BEND) ** 2])
    height, slope, bend = np.linalg.solve(normal, total(powers[:3] * points[:, 2]).T[..., None])[..., 0].T
    return Arcs(origin, direction, height, slope, bend)


def meeting(one: Arcs, other: Arcs, start: Floats, end: Floats) -> tuple[Floats, Floats]:
    """Where between `start` and `end` along `one` it comes closest to `other`, and the gap there, in m."""
    if len(start) > BATCH:
        batches = (slice(first, first + BATCH) for first in range(0, len(start), BATCH))
        along, gaps = np.hstack([meeting(one.take(some), other.take(some), start[some], end[some]) for some in batches])
        return along, gaps
    along = start + TRIALS[:, None] * (end - start)
    gaps = other.residuals(*one.at(along))
    best = np.hypot(gaps, CENTRING * (along - (start + end) / 2)).argmin(0), np.arange(len(start))
    return along[best], gaps[best]
