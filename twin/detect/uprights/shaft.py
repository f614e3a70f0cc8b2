"""Fits a pole's axis and section to the points around it. The axes are along the track, across it, and up."""

import math
from dataclasses import dataclass

import numpy as np

from ontology.alignment import Floats
from twin.detect.uprights.grids import SLICE
from twin.detect.uprights.section import OPEN_WORK, SHAPED, fit_section
from twin.geometry.statistics import median, trimmed_range

SHAFT_REACH = 0.55  # m from the axis; holds a lattice mast 0.8 m square
FEWEST = 6  # points that can show a shaft
CROWDED = 12  # points in a slice, from which its outline tells more than its mean
LEAN_PRIOR = 0.03  # rad; what a pole is expected to lean by at most, where its points say little


@dataclass(frozen=True)
class Shaft:
    """A pole's axis and section, in m, with their sigmas."""

    centre: Floats  # (2,), at height zero
    slope: Floats  # (2,)
    size: Floats  # (2,), along and across
    build: str
    middle: float  # the height at which the centre is best known
    sigma: float  # of the centre there
    slope_sigma: float

    def at(self, up: float) -> Floats:
        return np.array([*(self.centre + self.slope * up), up])

    def straighten(self, points: Floats) -> Floats:
        """The points (3, n) with their plan measured from the axis at their own height."""
        return np.vstack([_from_axis(points, self.centre, self.slope), points[2]])


def fit_shaft(points: Floats, noise: float, away: float) -> Shaft | None:
    """The shaft near the origin of `points` (3, n). `away`, 1 or -1, is the side away from the nearest track."""
    points = points[:, np.argsort(points[2])]
    centre, slope, reach = np.zeros(2), np.zeros(2), SHAFT_REACH
    for _ in range(2):
        near = points[:, np.hypot(*_from_axis(points, centre, slope)) < reach]
        if near.shape[1] < FEWEST:
            return None
        own, centre, slope, middle, sigma, slope_sigma = _axis(near, noise)
        spread = trimmed_range(np.hypot(*_from_axis(own, centre, slope)), 0.05)[1]
        reach = min(SHAFT_REACH, 1.5 * spread + 0.1)
    section = fit_section(_from_axis(own, centre, slope), noise, away)
    if section.build == "unknown" and own.shape[1] >= SHAPED and section.size.max() < OPEN_WORK:
        # A slope that is a little off smears a pipe's section. Try the slope that a pipe would have.
        radius = section.size.max() / 2
        behind = section.middle + np.array([0, away * (radius - section.size[1] / 2)])
        trial = _as_cone(own, centre + behind, slope, radius, middle, noise)
        if (again := fit_section(_from_axis(own, *trial), noise, away)).build == "round":
            (centre, slope), section = trial, again
    shift, size, build, hidden = section
    centre = centre + shift
    if build == "round":
        centre, slope = _as_cone(own, centre, slope, size[0] / 2, middle, noise)
    slope_sigma = math.hypot(slope_sigma, hidden / max(np.ptp(own[2]), SLICE))
    return Shaft(centre, slope, size, build, middle, math.hypot(sigma, hidden), slope_sigma)


def _as_cone(
    points: Floats, centre: Floats, slope: Floats, radius: float, middle: float, noise: float
) -> tuple[Floats, Floats]:
    """A round shaft's centre and slope, moved for a cone to fit its points.

    How much of its girth shows changes with height, and that tilts a line through the middles of slices.
    """
    plan, up = _from_axis(points, centre, slope), points[2] - middle
    distances = np.hypot(*plan)
    normals = plan / np.maximum(distances, 1e-6)
    terms, residuals = np.vstack([normals, normals * up, np.ones_like(up), up]), distances - radius
    step = np.zeros(6)
    for _ in range(2):
        left_over = abs(residuals - step @ terms)
        weighted = terms / (1 + (left_over / (3 * median(left_over) + noise + 1e-4)) ** 2) ** 2
        step = np.linalg.solve(weighted @ terms.T + np.eye(6), weighted @ residuals)
    return centre + step[:2] - step[2:4] * middle, slope + step[2:4]


def _from_axis(points: Floats, centre: Floats, slope: Floats) -> Floats:
    return points[:2] - centre[:, None] - slope[:, None] * points[2]


def _axis(points: Floats, noise: float) -> tuple[Floats, Floats, Floats, float, float, float]:
    """A robust line through the middles of slices, less those that a head, foundation or fitting widens or shifts."""
    levels = np.floor(points[2] / SLICE)
    starts = np.flatnonzero(np.diff(levels, prepend=-np.inf))
    counts = np.diff(starts, append=len(levels))
    means = np.add.reduceat(points, starts, axis=1) / counts
    low, high = np.minimum.reduceat(points[:2], starts, axis=1), np.maximum.reduceat(points[:2], starts, axis=1)
    middles, heights, widths = (low + high) / 2, means[2], np.hypot(*(high - low))
    lower = np.sort(widths[: max(2 * len(widths) // 3, 1)])
    plain = widths < 1.25 * lower[2 * len(lower) // 3] + 2 * noise + 0.02 + 0.3 / counts
    first = weights = plain * np.minimum(counts, CROWDED) / CROWDED
    slope = np.zeros(2)
    centre = np.array([median(values) for values in middles[:, plain]])
    for turn in range(3):
        residuals = np.hypot(*(middles - centre[:, None] - slope[:, None] * heights))
        scale = median(residuals[plain]) + 0.002
        weights = first / (1 + (residuals / (2 * scale)) ** 2) ** (1 if turn < 1 else 2)
        weights *= plain.sum() / weights.sum()
        middle, mean = weights @ heights / plain.sum(), middles @ weights / plain.sum()
        lever = weights @ (heights - middle) ** 2 + (scale / LEAN_PRIOR) ** 2
        slope = (middles - mean[:, None]) @ (weights * (heights - middle)) / lever
        centre = mean - slope * middle
    own = points[:, np.repeat(plain & (residuals < 4 * scale + noise), counts)]
    own = own if own.shape[1] >= FEWEST else points[:, np.repeat(plain, counts)]
    return own, centre, slope, float(middle), 1.5 * scale / math.sqrt(plain.sum()), 1.5 * scale / math.sqrt(lever)
