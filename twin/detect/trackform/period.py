"""The period and phase of sleepers in windows of a tally: the peak of a periodogram, and the tests it must pass."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.detect.trackform.tally import BIN, CLIPS, SHADE, Tally

SPACINGS = 0.45, 0.9  # m between sleepers, from heavy haul to light railways
NOISE_BAND = 1.0, 2.6  # waves per m about those, whose median power is the noise's if that is more than white
OVERSAMPLING = 3  # times a window's length at least that is transformed, so that a peak's top is a parabola
SIGNIFICANT = 22.0  # the power of the series together, in their noise's, which white noise has in 1 window of 100,000
SLIP = 0.15  # periods by which two windows may be out of step where they meet; noise is that close once in 40
RIVAL = 0.6  # of the peak's power, over which another may be the true one, and the peak its alias by the scan lines
SQUARE = 0.7  # of the power that the quarters would have in phase. Less is a pattern that lies askew, as scan lines do
STRIPED = 0.25  # of the points; if more keep step with the peak, passes that disagree would make one too
CLEAR = 3.0  # deviations by which the sleepers must be higher or smoother than the gaps, or they might be the gaps


class Periods(NamedTuple):
    """For each window. Stations are in m from the tally's start."""

    spacing: Floats
    station: Floats  # of a sleeper near the window's middle
    sigma: Floats  # of that station
    anywhere: NDArray[np.bool_]  # the period is sure, if only from the fastenings
    in_middle: NDArray[np.bool_]  # and shows between the rails, where a slab has nothing


def find_periods(tally: Tally, windows: NDArray[np.intp]) -> Periods:
    """The strongest period in each of `windows` (n, 2), which are a first bin and one past the last."""
    each, lengths = np.arange(len(windows)), windows[:, 1] - windows[:, 0]
    steps = np.arange(lengths.max())
    bins, inside = np.minimum(windows[:, :1] + steps, len(tally.counts) - 1), steps < lengths[:, None]
    size = 1 << int(OVERSAMPLING * len(steps)).bit_length()
    waves = np.fft.rfftfreq(size, BIN)
    band = np.flatnonzero((waves > NOISE_BAND[0]) & (waves < NOISE_BAND[1]))
    waves, powers = waves[band], abs(np.fft.rfft(tally.sums.sum(1)[:, bins] * inside, size)[..., band]) ** 2
    noise = np.maximum((tally.squares[:, bins] * inside).sum(-1), np.median(powers, -1) / np.log(2)) + 1e-9
    power = (powers / noise[..., None]).sum(0)
    possible = np.where((waves * SPACINGS[1] > 1) & (waves * SPACINGS[0] < 1), power, -1)
    peak = possible.argmax(1)
    before, top, after = (power[each, peak + step] for step in (-1, 0, 1))
    wave = waves[peak] + ((after - before) / (4 * top - 2 * before - 2 * after + 1e-9)).clip(-1, 1) / (size * BIN)
    apart = abs(waves - wave[:, None]) * lengths[:, None] * BIN  # in half widths of a peak
    rival = (possible * (apart > 1)).max(1)

    turns = np.exp(-2j * np.pi * wave[:, None] * BIN * (steps + 0.5 - lengths[:, None] / 2)) * inside
    quarters = np.einsum("sqwb,wb->sqw", tally.sums[:, :, bins], turns) / np.sqrt(noise)[:, None]
    whole, counts = quarters.sum(1), tally.counts[bins] * inside
    own = abs(whole) ** 2
    square = own.sum(0) > SQUARE * (abs(quarters).sum(1) ** 2).sum(0)
    # The lines of two passes beat, which splits their peak. Where they interleave, it is at twice the frequency.
    # Lines that are farther from the peak must be twice as plain: they then sample the sleepers too seldom.
    lines = (abs(np.fft.rfft(counts, size)[:, band]) * np.where(apart < 2, 1, 0.5)).max(1)
    striped = np.maximum(lines, abs((counts * turns**2).sum(1))) > STRIPED * counts.sum(1)
    # A sleeper may be darker or lighter than the stones, so the shade gives the phase only to within half a period.
    axis = np.exp(0.5j * np.angle((whole**2).sum(0)))
    signs = (np.delete(whole, SHADE, 0) / axis).real
    sign = (signs * abs(signs)).sum(0)
    sure = square & ~striped & (rival < RIVAL * top) & (top >= np.maximum(before, after)) & (2 * abs(sign) > CLEAR**2)
    station = BIN * windows.mean(1) - np.angle(axis * np.sign(sign)) / (2 * np.pi * wave)
    sigma = 1 / (2 * np.pi * wave * np.sqrt(2 * own.sum(0) + 1e-9))  # the Cramér-Rao bound
    in_step = _in_step(windows, wave, station)
    anywhere, in_middle = (_significant(sure * some.sum(0), in_step) for some in (own, own[:CLIPS]))
    return Periods(1 / wave, station, sigma, anywhere, in_middle)


def _in_step(windows: NDArray[np.intp], wave: Floats, station: Floats) -> NDArray[np.bool_]:
    """(n - 1,): whether each window's row goes on in the next, with the same period and phase."""
    slip = (BIN * windows[1:, 0] - station[:-1]) * wave[:-1] - (BIN * windows[1:, 0] - station[1:]) * wave[1:]
    same_period = abs(np.diff(wave)) * BIN * np.diff(windows)[1:, 0] < 2 * SLIP
    return (windows[1:, 0] == windows[:-1, 1]) & same_period & (abs(slip - slip.round()) < SLIP)


def _significant(power: Floats, in_step: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which windows have that power alone, or half of it together with a neighbour that is in step."""
    pairs = in_step & (np.minimum(power[1:], power[:-1]) > SIGNIFICANT / 2)
    return (power > SIGNIFICANT) | np.r_[pairs, False] | np.r_[False, pairs]
