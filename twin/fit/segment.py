"""A first chain, by optimal segmentation, and the size of the noise that a chain leaves."""

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.fit.chain import Chain, Series
from twin.runtime.compiled import kernel

MOST_SAMPLES = 120  # samples in one segment, which keeps the work linear; the search joins what this cuts
GRID = 2  # samples between the cuts tried; the knots are refined later
TERM_PENALTY = 6.0  # variances of the diagram's noise that each parameter of a segment must explain
LEAST_SLOPE_NOISE = 2.5e-4  # a millimetre of irregularity at a wavelength of 25 m
LEAST_CANT_NOISE = 1.5e-3  # m
SCALES = (6.0, 12.0, 24.0)  # m: block lengths whose second differences sense wavelengths of 10 to 70 m
BLOCKS = 8  # a scale counts only on a track this many blocks long
ABSORBED = 2.0  # a fit takes up about half of the noise's longest waves
BEYOND = 2.5  # longer waves may be this much stronger than those sensed; more is a missing element
CLIP = 12.0  # median squares: 2.3 standard deviations of normal noise


def segment(series: Series) -> Chain:
    """Cut the heading, gradient or cant diagram into the polynomials that cost least, not yet joined up."""
    stations, values, root_weights = series.samples[:3]
    integrated = series.grammar.order > 0
    if integrated:
        values = np.diff(values) / np.diff(stations)
        stations, root_weights = (stations[1:] + stations[:-1]) / 2, root_weights[1:]
    noise = LEAST_SLOPE_NOISE**2 if integrated else LEAST_CANT_NOISE**2
    if len(values) > BLOCKS * GRID:
        noise = max(noise, _robust_variance(np.diff(values[::GRID], 3)) / 20)  # third differences have 20 variances
    kinds = ("ZCR" if "R" in series.grammar.shortest else "ZC") if integrated else "CR"
    penalty = TERM_PENALTY * noise * series.spacing * (1 if integrated else 3)
    starts, degrees = np.empty((2, len(values) + 1), np.int64)
    _partition(np.array([stations, values, root_weights**2]), len(kinds), penalty, starts, degrees)
    found, knots, stop = [], [float(np.nextafter(series.stations[-1], np.inf))], len(values)
    while stop:
        found.append(kinds[degrees[stop]])
        stop = starts[stop]
        knots.append(series.stations[stop])
    return Chain("".join(found[::-1]), knots[::-1])


def noise_density(residuals: Floats, spacing: float) -> float:
    """Variance times correlation length, in m³: the misfit that one needless parameter takes up on average.

    `residuals` are weighted. Second differences of block sums do not see the smooth misfit of a missing element.
    """
    sums, density, broad = np.r_[0, np.cumsum(residuals)], 0.0, 0.0
    for scale in SCALES:
        n = max(1, round(scale / spacing))
        if len(residuals) >= BLOCKS * n:
            blocks = sums[n:] - sums[:-n]
            density = max(density, _robust_variance(blocks[2 * n :] - 2 * blocks[n:-n] + blocks[: -2 * n]) / (6 * n))
            broad = max(broad, _robust_variance(blocks) / n)
    return max(density, min(ABSORBED * broad, BEYOND * density))


def _robust_variance(values: Floats) -> float:
    squares = np.sort(values**2)
    return float(np.minimum(squares, CLIP * squares[len(squares) // 2]).mean())


@kernel
def _partition(
    samples: Floats, terms: int, penalty: float, starts: NDArray[np.int64], degrees: NDArray[np.int64]
) -> None:
    """Dynamic programming: for each end, the start and the degree of the last segment of the cheapest partition."""
    count = samples.shape[1]
    best = np.empty(count + 1)
    best[0] = 0.0
    for stop in range(1, count + 1):
        best[stop], starts[stop], degrees[stop] = np.inf, 0, 0
        if stop % GRID and stop < count:
            continue
        w0 = w1 = w2 = w3 = w4 = y0 = y1 = y2 = square = 0.0
        for start in range(stop - 1, max(stop - MOST_SAMPLES, 0) - 1, -1):
            x, y = samples[0, start] - samples[0, stop - 1], samples[1, start] - samples[1, stop - 1]
            w = samples[2, start]
            w0, w1, w2, w3, w4 = w0 + w, w1 + w * x, w2 + w * x * x, w3 + w * x * x * x, w4 + w * x * x * x * x
            y0, y1, y2, square = y0 + w * y, y1 + w * y * x, y2 + w * y * x * x, square + w * y * y
            if start % GRID:
                continue
            # What each of three orthogonal polynomials takes off the sum of squares.
            norm, cross, along = w2 - w1 * w1 / w0, w3 - w1 * w2 / w0, y1 - w1 * y0 / w0
            bend = (y2 - w2 * y0 / w0 - cross * along / norm) ** 2 / (w4 - w2 * w2 / w0 - cross * cross / norm)
            gains = (y0 * y0 / w0, along * along / norm, bend)
            cost = best[start] + square + penalty
            for degree in range(min(terms, stop - start)):
                cost += penalty - gains[degree]
                if cost < best[stop]:
                    best[stop], starts[stop], degrees[stop] = cost, start, degree
