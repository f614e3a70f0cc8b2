"""Tells ridged land from track. Potato ridges are 0.75 m apart, so that every other one stands a gauge away."""

import math

import numpy as np
from numpy.typing import NDArray

from twin.runtime.compiled import kernel

BAND = 0.05  # m
WAVES = 0.35, 2.1  # m from ridge to ridge: a plough's furrows, and asparagus beds
SEEN = 80  # bands beside a ridge that are judged: two of the longest waves
REACH = SEEN * BAND + WAVES[1] / 2  # m to either side that a section must span
TRIED = 48  # wavelengths, at even steps of frequency
# The share of the variance that one wave explains. Ridged land gives 0.8. Rails at even steps are spikes, and
# give under 0.5 even where photogrammetry has smeared them to 0.3 m.
LEAST_EXPLAINED = 0.6


@kernel
def is_furrowed(section: NDArray[np.float32], across: float) -> bool:
    """Whether the ridge at `across` is a crest of waves that go on evenly to one side or the other."""
    middle = int(REACH / BAND)
    heights, counts = np.zeros(2 * middle + 2), np.zeros(2 * middle + 2)  # summed over the bands before each
    for i in range(section.shape[1]):
        band = math.floor((section[1, i] - across) / BAND + 0.5) + middle
        if 0 <= band <= 2 * middle:
            heights[band + 1] += section[2, i]
            counts[band + 1] += 1
    for band in range(1, len(heights)):
        heights[band] += heights[band - 1]
        counts[band] += counts[band - 1]
    for k in range(TRIED):
        wave = 1 / (1 / WAVES[1] + k / (TRIED - 1) * (1 / WAVES[0] - 1 / WAVES[1])) / BAND
        if (
            max(_explained(heights, counts, middle, 1, wave), _explained(heights, counts, middle, -1, wave))
            > LEAST_EXPLAINED
        ):
            return True
    return False


@kernel
def _explained(heights: NDArray[np.float64], counts: NDArray[np.float64], middle: int, side: int, wave: float) -> float:
    """The share of the variance that a cosine `wave` bands long explains, after a moving mean is taken out."""
    half, turn = min(int(wave / 2), middle - SEEN), math.cos(2 * math.pi / wave)
    cos, last, along, squares, norm = 1.0, turn, 0.0, 1e-12, 0.0
    for step in range(SEEN):
        band = middle + side * step
        if counts[band + 1] > counts[band]:
            about = (heights[band + half + 1] - heights[band - half]) / (counts[band + half + 1] - counts[band - half])
            rise = (heights[band + 1] - heights[band]) / (counts[band + 1] - counts[band]) - about
            along, squares = along + rise * cos, squares + rise * rise
        norm += cos * cos
        cos, last = 2 * turn * cos - last, cos
    return along * abs(along) / (squares * norm)
