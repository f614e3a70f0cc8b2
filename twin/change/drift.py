"""A survey's error as a smooth field in plan: Gaussian process regression, made robust against what really moved."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from ontology.changes import UNKNOWN
from twin.geometry.plan_index import close_pairs
from twin.geometry.statistics import robust_sigma

POLE, WIRE, RAIL = range(3)
VOTES = np.array([1.0, 1.0, 0.25])  # rails are read five times a span, and one track must not outvote what stands still
TRUST = np.array([0.5, 1.0, 1.0])  # the least share of its stated deviation that a kind's scatter may show it to have
LEAST_OFFSET = 0.05  # m, the deviation of a whole survey's offset, where the anchors show no larger one
TREND = 0.05, 1500.0  # m of deviation, over m: a turn or a tilt of the whole survey
DRIFTS = (0.02, 150.0), (0.01, 45.0)  # likewise: a trajectory between two fixes, and one that lost its satellites
SUBSIDENCE = 0.05, 60.0  # likewise: ground that sank or slid, masts and all
NEAR = 150.0  # m from the nearest anchor, beyond which the shift is only a guess
KNOTS = 35.0  # m between the places at which the field is held
WINDOW, MARGIN = 1000.0, 400.0  # m; squares are fitted one by one, with the anchors around them
NEGLIGIBLE = 3e-4  # m, the deviation of a mode that is left out
ROUNDS = 6
OUTLIER = 2.5  # deviations at which an anchor has a quarter of its weight left
BETTER = 12.0  # the gain in chi squared, on poles and wires alone, that admits the quicker drift

Spots = NDArray[np.complex128]


class Anchors(NamedTuple):
    """Observations of the shift, in m: each is its component in one direction at a spot (x + iy)."""

    spot: Spots
    direction: Floats  # (n, 2) in plan, or (n, 1) in height
    value: Floats
    sigma: Floats
    kind: NDArray[np.int_]

    def take(self, which: NDArray) -> "Anchors":
        return Anchors(*(column[which] for column in self))


class Drift(NamedTuple):
    """The fitted shift at given places, in m."""

    shift: Floats  # at each place, a column for each component
    sigma: Floats  # in each place's direction
    residuals: Floats  # of the anchors; NaN for those that were not used


class DriftFit(NamedTuple):
    """The posterior over the weights of the prior's eigenmodes, in one window."""

    knots: Spots
    terms: tuple[tuple[float, float], ...]
    modes: Floats
    mean: Floats
    covariance: Floats
    residuals: Floats
    deviations: Floats  # the anchors' own, as their scatter shows them

    def at(self, spots: Spots, directions: Floats) -> tuple[Floats, Floats]:
        """The field's component in these directions, and its deviation."""
        rows = _rows(_covariance(spots, self.knots, self.terms) @ self.modes, directions)
        return rows @ self.mean, np.sqrt(((rows @ self.covariance) * rows).sum(1).clip(0))

    @property
    def normalised(self) -> Floats:
        return self.residuals / self.deviations


def fit_drift(anchors: Anchors, places: Spots, directions: Floats) -> Drift:
    """Fit overlapping square windows one by one. Far from any anchor, the nearest shift goes on, of unknown sigma."""
    width = directions.shape[1]
    drift = Drift(np.zeros((len(places), width)), np.full(len(places), np.inf), np.full(len(anchors.spot), np.nan))
    squares, anchor_squares = (
        _squared(spots - places[0] + MARGIN * (1 + 1j), WINDOW) for spots in (places, anchors.spot)
    )
    for square in np.unique(squares):
        here, away = squares == square, anchors.spot - (places[0] - MARGIN * (1 + 1j) + (square + 0.5 + 0.5j) * WINDOW)
        near = np.flatnonzero(np.maximum(abs(away.real), abs(away.imag)) < WINDOW / 2 + MARGIN)
        if not len(near):
            continue
        kept, fit = _fit_window(anchors.take(near), places[here])
        for axis, unit in enumerate(np.eye(width)):
            drift.shift[here, axis] = fit.at(places[here], np.tile(unit, (here.sum(), 1)))[0]
        drift.sigma[here] = fit.at(places[here], directions[here])[1]
        used = (anchor_squares[near[kept]] == square) & (abs(fit.normalised) < 2 * OUTLIER)
        drift.residuals[near[kept][used]] = fit.residuals[used]
    held = np.flatnonzero(np.isfinite(drift.sigma))
    for i in np.flatnonzero(np.isinf(drift.sigma)) if len(held) else ():
        drift.shift[i] = drift.shift[held[abs(places[held] - places[i]).argmin()]]
    spots, used = (np.c_[each.real, each.imag] for each in (places, anchors.spot[np.isfinite(drift.residuals)]))
    drift.sigma[~np.isin(np.arange(len(places)), close_pairs(spots, used, NEAR)[0])] = UNKNOWN
    return drift._replace(sigma=np.minimum(drift.sigma, UNKNOWN))


def _fit_window(anchors: Anchors, places: Spots) -> tuple[NDArray[np.bool_], DriftFit]:
    """Poles rule out what has clearly moved against them. The rest vote, on a stiff field first.

    A more supple one is taken if it suits the poles and wires clearly better, and no kind of anchor worse.
    """
    spots = np.r_[anchors.spot, places]
    knots = spots[np.unique(_squared(spots, KNOTS), return_index=True)[1]]
    stiff = (max(LEAST_OFFSET, 2 * float(np.median(abs(anchors.value)))), np.inf), TREND
    kept, poles = np.ones(len(anchors.spot), bool), anchors.kind == POLE
    if poles.sum() >= 4 * anchors.direction.shape[1]:
        expected, sigma = _fit(anchors.take(poles), knots, (*stiff, DRIFTS[0])).at(anchors.spot, anchors.direction)
        kept = poles | (abs(anchors.value - expected) < 3 * np.hypot(sigma, anchors.sigma))
    fit = _fit(anchors.take(kept), knots, (*stiff, DRIFTS[0]), _fit(anchors.take(kept), knots, stiff).residuals)

    def misfits(fit: DriftFit) -> NDArray:
        residuals = anchors.value - fit.at(anchors.spot, anchors.direction)[0]
        return np.bincount(anchors.kind, np.minimum((residuals / anchors.sigma) ** 2, OUTLIER**2), 3)

    if misfits(fit)[[POLE, WIRE]].sum() > BETTER:
        for terms, some in ((*stiff, *DRIFTS), kept), ((*stiff, *DRIFTS, SUBSIDENCE), np.ones(len(kept), bool)):
            gain = misfits(fit) - misfits(supple := _fit(anchors.take(some), knots, terms))
            if gain[POLE] + gain[WIRE] > BETTER and gain[RAIL] >= 0 and gain.min() > -(OUTLIER**2) / 2:
                kept, fit = some, supple
    return kept, fit


def _fit(
    anchors: Anchors, knots: Spots, terms: tuple[tuple[float, float], ...], residuals: Floats | None = None
) -> DriftFit:
    """Reweighted least squares on the prior's leading modes, starting from another fit's residuals if given."""
    variances, vectors = np.linalg.eigh(_covariance(knots, knots, terms))
    modes = vectors[:, variances > NEGLIGIBLE**2] / np.sqrt(variances[variances > NEGLIGIBLE**2])
    rows = _rows(_covariance(anchors.spot, knots, terms) @ modes, anchors.direction)
    deviations = anchors.sigma.copy()
    for _ in range(ROUNDS):
        weights = VOTES[anchors.kind] / deviations**2
        if residuals is not None:
            deviations = anchors.sigma * _scatter(residuals / anchors.sigma, anchors.kind)
            weights = VOTES[anchors.kind] / (deviations * (1 + (residuals / deviations / OUTLIER) ** 2)) ** 2
        normal = (rows.T * weights) @ rows + np.eye(rows.shape[1])
        mean = np.linalg.solve(normal, rows.T @ (weights * anchors.value))
        residuals = anchors.value - rows @ mean
    assert residuals is not None
    return DriftFit(knots, terms, modes, mean, np.linalg.inv(normal), residuals, deviations)


def _scatter(normalised: Floats, kinds: NDArray[np.int_]) -> Floats:
    """For each anchor, how its kind scatters, in stated deviations. Rails that all moved must not excuse themselves."""
    sizes = [robust_sigma(normalised[kinds == kind]) if kind in kinds else 1.0 for kind in range(3)]
    if WIRE in kinds:
        sizes[RAIL] = min(sizes[RAIL], sizes[WIRE])
    return np.maximum(sizes, np.where(np.bincount(kinds, minlength=3) >= 8, TRUST, 1))[kinds]


def _covariance(spots: Spots, knots: Spots, terms: tuple[tuple[float, float], ...]) -> Floats:
    """The prior's, between spots and knots: a sum of squared exponentials, each with a deviation and a length."""
    squares = abs(spots[:, None] - knots) ** 2
    return np.sum([size**2 * np.exp(-squares / (2 * length**2)) for size, length in terms], axis=0)


def _rows(features: Floats, directions: Floats) -> Floats:
    return np.hstack([features * component[:, None] for component in directions.T])


def _squared(spots: Spots, side: float) -> Spots:
    return np.floor(spots.real / side) + 1j * np.floor(spots.imag / side)
