"""Tells a shaft's section from its points in plan. A profiler may hit a pole on only four or five upright lines."""

from typing import NamedTuple

import numpy as np

from twin.detect.path import Floats
from twin.detect.uprights.robust import limits, middle_of

THINNEST = 0.05  # m, a sign's post
SHAPED = 40  # points from which a section's build can be told
BLURRED = 0.1  # share of the width that noise may reach before the build is lost in it
OPEN_WORK = 0.38  # m; rolled beams end at 0.3 m or so, and what is wider and square is lattice
STEEL = 0.012  # m, half the thickness of a flange or web, at most
SPOT = 0.025  # m; points nearer than this in plan tell nothing new


class Section(NamedTuple):
    middle: Floats
    size: Floats  # along and across the track
    build: str
    doubt: float  # of the middle, for what is hidden


def fit_section(plan: Floats, noise: float, away: float) -> Section:
    """`plan` is (2, n), along and across the track. `away` is the side, 1 or -1, that faces away from the track."""
    low, high = limits(plan)
    middle, size = (low + high) / 2, np.maximum(high - low - 3 * noise, 0.005)
    width = float(size.max())
    if plan.shape[1] < SHAPED or noise > BLURRED * width:
        return Section(middle, np.maximum(size, THINNEST), "unknown", width / 10)
    spots = _spots(plan, max(SPOT, 2 * noise))
    if width < OPEN_WORK and (beam := _h_beam(spots, noise, away) or _turned(_h_beam(spots[::-1], noise, 0))):
        return beam
    if pipe := _round(spots, noise, width):
        return pipe
    if size[1] < size[0] / 3:  # one face is all that shows, and the rest lies behind it
        return Section(middle + np.array([0, away * (width - size[1]) / 2]), np.full(2, width), "unknown", width / 4)
    if width < OPEN_WORK:
        return Section(middle, np.maximum(size, THINNEST), "unknown", width / 8)
    hollow = (abs(plan - middle[:, None]) < 0.3 * size[:, None]).all(0).mean() < 0.05
    return Section(middle, size, "lattice" if hollow else "unknown", width / (30 if hollow else 8))


def _spots(plan: Floats, side: float) -> Floats:
    """The means of the squares that hold more than strays."""
    cells = np.floor(plan / side).astype(np.int64)
    _, which, counts = np.unique((cells[0] << 16) + cells[1], return_inverse=True, return_counts=True)
    means = np.array([np.bincount(which, values) for values in plan]) / counts
    return means[:, counts >= 0.1 * counts.mean()]


def _h_beam(spots: Floats, noise: float, away: float) -> Section | None:
    """Two flanges along the first axis, and a web between them. The flange on the side `away` may be hidden."""
    skin, (low, high) = STEEL + 2 * noise, limits(spots[1], 0)
    inner = (spots[1] > low + skin) & (spots[1] < high - skin)
    if not inner.any():
        return None
    web = middle_of(spots[0, inner])
    aside = abs(spots[0] - web) > skin
    if (aside & inner).sum() > 0.15 * inner.sum() or not aside.any():
        return None
    flanges = [(aside & (abs(spots[1] - edge) <= skin)).any() for edge in (low, high)]
    width, depth = 2 * abs(spots[0] - web).max(), high - low
    if not (all(flanges) or (away and flanges[away < 0] and inner.sum() > 1)) or width > 1.5 * depth + skin:
        return None
    hidden = 0.0 if all(flanges) else max(width - depth, skin)
    middle = np.array([web, (low + high + away * hidden) / 2])
    return Section(middle, np.array([width, depth + hidden]), "H-beam", noise + hidden / 2)


def _turned(section: Section | None) -> Section | None:
    return section and section._replace(middle=section.middle[::-1], size=section.size[::-1])


def _round(spots: Floats, noise: float, width: float) -> Section | None:
    """By least squares on the circle's equation. Any three spots lie on a circle, so it takes more to tell."""
    terms = np.vstack([2 * spots, np.ones(spots.shape[1])])
    centre = np.linalg.solve(terms @ terms.T + 1e-12 * np.eye(3), terms @ (spots**2).sum(0))[:2]
    distances = np.hypot(*(spots - centre[:, None]))
    radius = float(distances.mean())
    apart = (np.hypot(*(spots[:, :, None] - spots[:, None])) < SPOT).sum(0)
    if (1 / apart).sum() < 3.5 or distances.std() > noise + 0.04 * radius or not width / 2.6 < radius < width / 1.4:
        return None
    return Section(centre, np.full(2, 2 * radius), "round", noise + radius / 20)
