"""Robust statistics: order statistics that a few outliers do not move. No function takes an empty array."""

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats

NORMAL_MEDIAN = 0.6745  # the median size of a standard normal error
SURE = 4.0  # deviations; a survey makes thousands of comparisons, and noise must pass this in none of them
AS_GOOD = 2.0  # times the twin's sigma, up to which a survey's measurement takes its place though the two agree


def median(values: NDArray) -> float:
    """Of (n,) values, at a tenth of numpy.median's cost on the few that a fit has."""
    ordered = np.sort(values)
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def median_with_error(values: Floats) -> tuple[float, float]:
    """The median, and its standard error from the interquartile range."""
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75]).tolist()
    return middle, (high - low) / len(values) ** 0.5


def group_medians(groups: NDArray[np.int64], values: NDArray) -> tuple[NDArray[np.int64], Floats, NDArray[np.intp]]:
    """Each number that occurs in `groups`, rising, with the median of its values and their count."""
    order = np.lexsort((values, groups))
    filled, starts, counts = np.unique(groups[order], return_index=True, return_counts=True)
    return filled, (values[order[starts + counts // 2]] + values[order[starts + (counts - 1) // 2]]) / 2, counts


def robust_sigma(residuals: NDArray) -> float:
    """The standard deviation of residuals about zero, from their median size (the MAD)."""
    return median(np.abs(residuals)) / NORMAL_MEDIAN


def trimmed_range(values: Floats, share: float = 0.02) -> Floats:
    """(2, ...): the least and the greatest along the last axis, without a `share` of outliers at either end."""
    ordered, skip = np.sort(values), int(share * values.shape[-1])
    return np.array([ordered[..., skip], ordered[..., -1 - skip]])


def uniform_range(values: NDArray, share: float = 0.03) -> tuple[float, float]:
    """The ends of evenly spread values, extrapolated from the quantiles that leave out a `share` at either end."""
    low, high = np.quantile(values, [share, 1 - share])
    more = (high - low) * share / (1 - 2 * share)
    return float(max(low - more, values.min())), float(min(high + more, values.max()))
