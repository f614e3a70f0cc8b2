"""A track as measured: the rail fit's findings smoothed along it, with their uncertainty."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from twin.detect.guide import Guide
from twin.detect.path import Floats, Path
from twin.detect.rail_fit import FACE_SEEN, Rails, pairs
from twin.detect.seeds import HEAD_WIDTH
from twin.detect.series import moving_sum

MEASURED, ESTIMATED, BRIDGED = range(3)
ROUNDS = 4
STUB = 12.0  # m; other things line up like rails for about this far
CORNER_SEEN = 0.05  # share of a head's points on its far corner, when the scanner looked down on it
WIDTH_STATIONS = 20  # that must show both sides of a head for its width to count as measured
WIDTH_DOUBT = 0.001, 0.003  # m, for a measured and an assumed head; heads in use span 67 to 75 mm
# The profile is never quite what the scanner saw, and no number of points averages that out.
BIAS = 0.0003, 0.15  # m, and share of the scan's noise
SMEARED = 0.03  # m of noise beyond which the head is lost in a mound, and the bias grows as fast as the noise


@dataclass(eq=False)
class MeasuredTrack:
    centreline: Floats  # (n, 3)
    gauge: Floats
    cant: Floats
    basis: NDArray[np.int_]  # MEASURED, ESTIMATED or BRIDGED
    sigma: Floats  # (n, 4): lateral, vertical, gauge, cant
    nominal_gauge: float
    head_width: float
    head_width_measured: bool
    noise: float  # m, the scan's on this track

    @cached_property
    def path(self) -> Path:
        return Path(self.centreline)

    @property
    def confidence(self) -> float:
        """From 0 to 1: the share of the track on which rails were seen, less for a track that is only a stub."""
        return float(np.mean(self.basis != BRIDGED) * -np.expm1(-self.path.length / STUB))

    def take(self, which: slice | NDArray) -> "MeasuredTrack":
        fields = ("centreline", "gauge", "cant", "basis", "sigma")
        return replace(self, **{name: getattr(self, name)[which] for name in fields})

    def reversed(self) -> "MeasuredTrack":
        return replace(self, cant=-self.cant).take(slice(None, None, -1))


def head_width(found: list[Rails]) -> float | None:
    """From where the scan shows both sides of a head: both faces if it can, else a face and the far corner."""
    for far in (lambda r: r.faces.min(1) > FACE_SEEN, lambda r: r.corners.min(1) > CORNER_SEEN):
        widths = np.concatenate(
            [
                (r.edges[:, 0] - r.edges[:, 1])[far(r) & (r.faces.max(1) > FACE_SEEN) & (r.edge_weights.min(1) > 0)]
                for r in found
            ]
        )
        if len(widths) >= WIDTH_STATIONS:
            return float(np.median(widths))
    return None


def measure(guide: Guide, rails: Rails, survey_width: float | None) -> MeasuredTrack | None:
    """None if the fit found no rail. `survey_width` is the head that other tracks have, for one that shows none."""
    own_width = head_width([rails])
    width = own_width or survey_width or HEAD_WIDTH
    # A head's place comes from its gauge face where that shows, so that side wear is in the gauge.
    face = (rails.faces > FACE_SEEN) & (rails.edge_weights > 0)
    inner = np.array([[[False], [True]], [[True], [False]]])
    gauged = (face & inner).any(1)
    weights = rails.edge_weights * np.where(gauged[:, None], inner, face | ~face.any(1, keepdims=True))
    across_weights = weights.sum(1)
    across = (weights * (rails.edges - np.array([[width / 2], [-width / 2]]))).sum(1) / (across_weights + 1e-9)
    seen = np.flatnonzero((across_weights > 0).all(0))
    if len(seen) < 4:
        return None
    plan, profile = pairs(guide, slice(None))
    (offset, wider), plan_variances = plan(across, across_weights, ROUNDS)
    (lift, steeper), profile_variances = profile(rails.tops, rails.top_weights, ROUNDS)
    centreline = guide.path.beside(guide.path.stations, offset)
    centreline[:, 2] += lift
    cant = guide.cant + steeper
    gauge = np.hypot(2 * guide.half_spacing + wider, cant) - width

    gap = max(round(2 / np.mean(across_weights[:, seen[0] : seen[-1]] > 0)), 2)  # stations between a thin scan's points
    basis = np.where(moving_sum((across_weights > 0).any(0), gap) > 0, ESTIMATED, BRIDGED)
    basis[(moving_sum(gauged, 1) > 0).all(0) & (basis == ESTIMATED)] = MEASURED
    noise = rails.noise.max(0)
    bias = np.hypot(BIAS[0], BIAS[1] * noise) + np.maximum(noise - SMEARED, 0)
    unknown_width = (basis != MEASURED) * WIDTH_DOUBT[own_width is None]
    variances = [
        plan_variances[0] + bias**2 + (unknown_width / 2) ** 2,
        profile_variances[0] + bias**2,
        plan_variances[1] + 2 * bias**2 + unknown_width**2,
        profile_variances[1] + bias**2,
    ]
    sigma, typical = np.sqrt(variances).T, float(np.median(noise))
    track = MeasuredTrack(centreline, gauge, cant, basis, sigma, guide.gauge, width, own_width is not None, typical)
    return track.take(slice(seen[0], seen[-1] + 1))


def clearances(guides: list[Guide], rails: list[Floats]) -> list[Floats]:
    """For each guide (2, n): how far each of its `rails` lies from the nearest rail of another."""
    found = [np.full((2, len(guide.cant)), np.inf) for guide in guides]
    for guide, own, clearance in zip(guides, rails, found, strict=True):
        for other in guides:
            if other is not guide and other.path.near(guide.path):
                near = np.flatnonzero(abs(other.path.place(guide.path.points)[1]) < guide.spacing + other.spacing)
                for side in range(2):
                    apart = abs(abs(other.path.place(own[side, near])[1]) - other.spacing / 2)
                    clearance[side, near] = np.fmin(clearance[side, near], apart)
    return found
