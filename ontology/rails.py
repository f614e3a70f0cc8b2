"""Standard dimensions of rails and track, in metres."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class RailSection(NamedTuple):
    name: str
    height: float
    head_width: float
    foot_width: float


SECTIONS = (
    RailSection("49E1", 0.149, 0.067, 0.125),
    RailSection("54E1", 0.159, 0.070, 0.140),
    RailSection("60E1", 0.172, 0.072, 0.150),
    RailSection("136RE", 0.1857, 0.0746, 0.1524),
)
LIGHT_SECTIONS = (RailSection("S20", 0.100, 0.044, 0.082), RailSection("S33", 0.134, 0.058, 0.105))  # of narrow gauge
KNOWN_SECTIONS = (
    *SECTIONS,
    RailSection("115RE", 0.1683, 0.0691, 0.1397),
    *LIGHT_SECTIONS,
)  # that a scan is matched with

STANDARD_GAUGE = 1.435
SLEEPERS = {  # by gauge; between those of timber and of concrete
    0.6: (1.2, 0.16, 0.12),
    0.76: (1.5, 0.2, 0.14),
    1.0: (1.8, 0.22, 0.16),
    1.435: (2.58, 0.26, 0.2),
    1.6: (2.7, 0.26, 0.2),
}
GAUGE_DEPTH = 0.014  # gauge is taken between the inner faces, this far under the running surface

# The world's route-km of each gauge, to within a factor of about two: the prior for a track's gauge.
# fmt: off
ROUTE_KM = {
    0.600: 1000, 0.610: 4500, 0.750: 3000, 0.760: 600, 0.762: 2000, 0.800: 70, 0.891: 200, 0.900: 250, 0.914: 4000,
    0.950: 1300, 1.000: 95_000, 1.009: 80, 1.050: 800, 1.055: 200, 1.067: 112_000, 1.100: 40, 1.372: 130,
    1.435: 800_000, 1.445: 450, 1.450: 130, 1.458: 150, 1.495: 150, 1.520: 220_000, 1.524: 6000, 1.581: 100,
    1.588: 80, 1.600: 10_000, 1.668: 15_000, 1.676: 80_000,
}
# fmt: on
NOMINAL_GAUGES = tuple(ROUTE_KM)  # rising

# How far a track's median gauge lies over its nominal: a mixture of normals, each as its share, mean and deviation.
# They are plain track, track that is worn or widened for its curves, and track that is overdue for repair.
EXCESS = (0.80, 0.0015, 0.0025), (0.19, 0.007, 0.0045), (0.01, 0.018, 0.009)
SOUND, IN_SERVICE = (-0.004, 0.015), (-0.010, 0.035)  # m over the nominal: the widest alert and immediate limits
AS_LAID = -0.001, 0.005  # m over the nominal: the median gauge of most plain track, by EXCESS
ALIKE = 0.0125  # m; gauges this close, as 750 and 762 mm are, have sound track of the same width
RARE = 0.02  # of a gauge's route-km, under which one that is alike needs a measure that speaks for it
COARSEST = 0.01  # m; however smeared two rails are, their whole length gives their distance about this well


def nearest_section(head_width: float) -> RailSection:
    """The standard rail section whose head is nearest this width in m."""
    return min(SECTIONS + LIGHT_SECTIONS, key=lambda section: abs(section.head_width - head_width))


def sleeper_size(gauge: float) -> tuple[float, float, float]:
    """The length, width and depth of a usual sleeper of the nearest gauge in SLEEPERS."""
    return SLEEPERS[min(SLEEPERS, key=lambda each: abs(each - gauge))]


def median_gauge(gauges: Sequence[float], sigmas: Sequence[float], seen: Sequence[bool]) -> tuple[float, float]:
    """The median gauge of a track's `seen` vertices, and its standard error: that of one, as they share most of it."""
    some = np.array(seen) if any(seen) else slice(None)
    return float(np.median(np.array(gauges)[some])), min(float(np.median(np.array(sigmas)[some])), COARSEST)


def nominal_gauge(measured: float, sigma: float) -> float:
    """The most probable of NOMINAL_GAUGES for a track's median gauge with that standard error, by Bayes' rule."""

    def log_posterior(gauge: float) -> float:
        spreads = [(share, measured - gauge - mean, math.hypot(spread, sigma)) for share, mean, spread in EXCESS]
        logs = [math.log(ROUTE_KM[gauge] * share / spread) - (off / spread) ** 2 / 2 for share, off, spread in spreads]
        return max(logs) + math.log(sum(math.exp(each - max(logs)) for each in logs))

    return max(NOMINAL_GAUGES, key=log_posterior)


def could_have(gauge: float, measured: float, sigma: float, excess: tuple[float, float] = IN_SERVICE) -> bool:
    """Whether track of that nominal `gauge` may measure so: within this `excess` over it, give or take two sigmas."""
    return excess[0] - 2 * sigma <= measured - gauge <= excess[1] + 2 * sigma


def alike_gauges(gauge: float, measured: float, sigma: float) -> list[float]:
    """The other gauges that a scan cannot tell from this one.

    Those are near it, not much rarer, and sound at that measure. Or, however rare, they measure so as laid, where
    track of this gauge would have to be worn or narrow all along.
    """
    least, worn = RARE * ROUTE_KM.get(gauge, math.inf), not could_have(gauge, measured, sigma, AS_LAID)

    def alike(other: float) -> bool:
        usual = abs(other - gauge) < ALIKE and ROUTE_KM[other] >= least and could_have(other, measured, sigma, SOUND)
        return usual or (worn and could_have(other, measured, sigma, AS_LAID))

    return [other for other in NOMINAL_GAUGES if other != gauge and alike(other)]
