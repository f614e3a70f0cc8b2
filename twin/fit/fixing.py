"""An alignment with one element as the owner states it, and its neighbours fitted anew by least squares."""

from itertools import groupby
from typing import Literal

import numpy as np
from scipy.optimize import least_squares

from ontology.alignment import Alignment, Floats, evaluate_plan, stations_of
from ontology.errors import RailtwinError
from twin.fit.alignment import IRREGULARITY, SPACING, offsets_from, residuals_of
from twin.fit.plan import element_of

Kind = Literal["line", "arc", "clothoid"]

NEIGHBOURS = 4  # elements to either side that give way: a curve with its transitions, and the straight beyond
SHORTEST = 1.0  # m to which an element may shrink
HELD = 1e-6  # m, and rad times the km ahead, within which the elements beyond stay where they are
FARTHEST = 1.0  # m from the track, past which the stated element is a slip
SAME_CURVATURE = 1e-9  # 1/m
ZERO, STATED, BEFORE, AFTER = range(4)  # the curvatures that are not fitted


def with_element(
    design: Alignment,
    centreline: Floats,
    cant: Floats,
    sigma: Floats,
    span: tuple[float, float],
    kind: Kind,
    radius: float | None,
) -> Alignment:
    """`design` with one element of this `kind` in place of those that the stations of `span` touch.

    An arc may be given its `radius`, and turns the way that the track does. `sigma` (n,) is that across the track.
    """
    joints, along = np.cumsum([0, *(each.length for each in design.horizontal)]), stations_of(centreline)
    along, count = along * design.length / along[-1], len(design.horizontal)
    first, last = (joints.searchsorted(span, "right") - 1).clip(0, count - 1).tolist()
    low, high = max(first - NEIGHBOURS, 0), min(last + NEIGHBOURS + 1, count)
    places, headings, _ = design.plan(joints[[low, first, last + 1, high]])
    turn = np.diff(
        np.unwrap(np.angle(np.diff(centreline[:, :2] @ [1, 1j])))[along[1:-1].searchsorted(joints[[first, last + 1]])]
    )[0]
    own = np.copysign(1 / radius, turn) if radius else turn / (joints[last + 1] - joints[first])
    lengths, levels, ends = _levels(design, (low, first, last + 1, high), kind, float(own), radius is not None)

    every = max(round(SPACING * (len(along) - 1) / along[-1]), 1) if along[-1] > 100 else 1
    some = np.flatnonzero((along >= joints[low]) & (along <= joints[high]))[::every]
    start, end = places[[0, -1]] @ [1, 1j]
    points, near = centreline[some, :2] @ [1, 1j] - start, along[some] - joints[low]
    weights, total, free = 1 / np.hypot(sigma[some], IRREGULARITY), lengths.sum(), len(levels) - AFTER - 1

    def unpacked(x: Floats) -> tuple[complex, float, Floats, Floats]:
        aside, direction = (0.0, 0.0) if low else x[:2]
        curvatures = np.r_[levels[: AFTER + 1], x[2 : 2 + free] / total][ends]
        return 1j * aside * np.exp(1j * headings[0]), headings[0] + direction / total, x[2 + free :], curvatures.T

    def misses(x: Floats, stiffness: float) -> Floats:
        origin, direction, sizes, curvatures = unpacked(x)
        at, heading, _ = evaluate_plan(
            direction, sizes, curvatures[0], curvatures[1], np.r_[near * sizes.sum() / total, sizes.sum()]
        )
        away = (np.r_[points, end - start] - origin - at) * np.exp(-1j * heading)
        ahead = (design.length - joints[high]) / 1000
        held = np.array([away[-1].imag, (heading[-1] - headings[-1]) * (1000 + 1000 * ahead)]) * (high < count)
        return np.r_[away[:-1].imag * weights, np.r_[away[-1].real, held] / HELD * stiffness, x[:2] * (low > 0)]

    x = np.r_[0, 0, levels[AFTER + 1 :] * total, lengths.clip(SHORTEST * 1.01)]
    for stiffness in (1e-4, 1e-2, 1.0):  # a penalty method: at its full stiffness from the start, the fit would creep
        x = least_squares(
            misses,
            x,
            bounds=(np.r_[[-np.inf] * (2 + free), [SHORTEST] * len(lengths)], np.inf),
            x_scale="jac",
            max_nfev=60,
            args=(stiffness,),
        ).x
    origin, direction, sizes, curvatures = unpacked(x)
    refitted = map(element_of, sizes.tolist(), *(each.tolist() for each in curvatures))
    fixed = design.model_copy(
        deep=True, update={"horizontal": [*design.horizontal[:low], *refitted, *design.horizontal[high:]]}
    )
    if not low:
        fixed.start, fixed.direction = ((start + origin).real, (start + origin).imag), float(direction)
    for elements in (fixed.vertical, fixed.cant):
        elements[-1].length = fixed.length - elements[-1].start
    fixed.residuals = residuals_of(offsets_from(fixed, centreline, cant, along))
    if (worst := fixed.residuals.lateral.max) > FARTHEST:
        raise RailtwinError(
            f"with that element the alignment lies {worst:.1f} m from the track; check its kind and radius"
        )
    return fixed


def _levels(
    design: Alignment, numbers: tuple[int, int, int, int], kind: Kind, curvature: float, stated: bool
) -> tuple[Floats, Floats, np.ndarray]:
    """The lengths (n,) of the elements to fit, the curvatures (k,) that they have, and which is at each end (n, 2).

    `numbers` are of the first element to fit, the first to replace, and one past the last of each. The curvatures up to
    AFTER are given. A clothoid shares its ends with its neighbours.
    """
    (low, first, stop, high), old = numbers, design.horizontal
    pieces = [(each.type, each.length, *each.curvatures) for each in old]
    outer = (pieces[first - 1][3] if first else pieces[0][2]), (pieces[stop][2] if stop < len(old) else pieces[-1][3])
    new = kind, sum(each[1] for each in pieces[first:stop]), *(outer if kind == "clothoid" else (curvature, curvature))
    pieces = [*pieces[low:first], new, *pieces[stop:high]]
    levels, ends = [0.0, curvature, old[low].curvatures[0], old[high - 1].curvatures[1]], []

    def free(value: float) -> int:
        levels.append(value)
        return len(levels) - 1

    for number, (own, _, start, _) in enumerate(pieces):
        shared = {0: BEFORE if low else None, len(pieces) - 1: AFTER if high < len(old) else None}.get(number)
        level = ZERO if own == "line" else STATED if stated and number == first - low else shared
        ends.append([free(start) if level is None and own == "arc" else level] * 2)
    for number, (own, _, start, end) in enumerate(pieces):
        if own == "clothoid":
            before = ends[number - 1][1] if number else BEFORE if low else free(start)
            after = AFTER if number + 1 == len(pieces) and high < len(old) else None
            if number + 1 < len(pieces) and pieces[number + 1][0] != "clothoid":
                after = ends[number + 1][0]
            ends[number] = [before, (free(end) if abs(end) > SAME_CURVATURE else ZERO) if after is None else after]
    merged = [
        (pair, sum(piece[1] for _, piece in run))
        for pair, run in groupby(zip(ends, pieces, strict=True), lambda each: each[0])
    ]
    return np.array([length for _, length in merged]), np.array(levels), np.array([pair for pair, _ in merged])
