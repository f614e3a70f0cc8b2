"""Draws a flat frame of tubes, such as a cantilever, as a few straight lines."""

import numpy as np

from ontology.alignment import Floats
from twin.geometry.series import runs

GRAIN = 0.1  # m; points are taken once in each such square, so that near tubes do not outvote far ones
SLOPES = np.radians(np.arange(-60, 61, 4))
BAND = 0.16  # m, the width of a line
SHORTEST, GAP = 0.7, 1.2  # m
FEWEST = 4  # points
BRACKET = 0.3  # m along the track; a tube farther from its pole's axis is on a cross arm, and keeps its place


def fit_tubes(points: Floats, most: int) -> list[Floats]:
    """The ends (2, 3) of up to `most` tubes, by a Hough transform of `points` (3, n) in their last two axes."""
    cells = np.floor(points[1:] / GRAIN).astype(np.int64)
    which = np.unique((cells[0] << 16) + cells[1], return_inverse=True)[1]
    points = np.array([np.bincount(which, values) for values in points]) / np.bincount(which)
    distances = np.cos(SLOPES)[:, None] * points[2] - np.sin(SLOPES)[:, None] * points[1]
    bins = ((distances - distances.min()) / (BAND / 2)).astype(np.int64)
    bins += np.arange(len(SLOPES))[:, None] * (bins.max() + 2)
    free, tubes = np.ones(points.shape[1], bool), []
    for _ in range(most):
        votes = np.bincount(bins[:, free].ravel(), minlength=bins.max() + 2)
        best = (votes[:-1] + votes[1:]).argmax()
        on = np.flatnonzero(free & ((bins == best) | (bins == best + 1)).any(0))
        if len(on) < FEWEST:
            break
        start, end = max(runs(np.diff(points[1, on]) < GAP), key=lambda run: run[1] - run[0], default=(0, 0))
        line = points[:, on[start : end + 1]]
        free[on[start : end + 1]] = False
        middle, ends = line.mean(1), np.array([line[1].min(), line[1].max()])
        if line.shape[1] >= FEWEST and ends[1] - ends[0] > SHORTEST:
            lever = line[1] - middle[1]
            slope = (line - middle[:, None]) @ lever / (lever @ lever)
            tubes.append(middle + (ends - middle[1])[:, None] * slope)
            free &= abs(points[2] - middle[2] - (points[1] - middle[1]) * slope[2]) > BAND
    return tubes


def fixed_to(tubes: list[Floats], foot: Floats, top: Floats) -> list[Floats]:
    """The tubes, with those that end within a GAP of a pole drawn on to its axis, and the nearest in any case.

    The points next to a pole cannot be told from its own, and it hides some. A tube that starts on another stays.
    """
    gaps = [abs(tube[:, 1] - top[1]) for tube in tubes]
    reach = max(GAP, min((gap.min() for gap in gaps), default=0))
    fixed = [tube.copy() for tube in tubes]
    for tube, gap in zip(fixed, gaps, strict=True):
        root, way = tube[gap.argmin()], tube[1] - tube[0]
        nearer = (other for other, its in zip(tubes, gaps, strict=True) if its.min() < gap.min() - BAND)
        on_another = any(abs(np.interp(root[1], *other.T[1:]) - root[2]) < 2 * BAND for other in nearer)
        if gap.min() <= reach and not on_another:
            up = min(root[2] + (top[1] - root[1]) * way[2] / way[1], top[2])
            on_axis = foot + (top - foot) * (up - foot[2]) / (top[2] - foot[2])
            if abs(on_axis[0] - root[0]) > BRACKET:
                on_axis[0] = root[0]
            root[:] = on_axis
    return fixed
