"""Reduces the points between a track's rails to a few series along it, from which all that is not periodic is taken."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.cloud.packed import PackedPoints, Points, first_points, shaded_box
from twin.detect.tracks.measured import MeasuredTrack
from twin.geometry.series import moving_sum
from twin.runtime.compiled import kernel

BIN = 0.05  # m along the track: a fifth of a sleeper's width
SLICE, BOX = 10, 8  # bins that share a level, and slices that are looked up at a time and share a mean
DENSITY = 80.0  # points/m², a dozen on each sleeper
FOOT, FASTENING, BLOCK = 0.075, 0.2, 0.35  # m from a rail's middle to the edge of its foot, its clips, a slab's blocks
NARROWEST = 0.08  # m to either side that the middle of the track keeps on narrow gauge
LOWEST, LAYER, LAYERS = -0.5, 0.01, 60  # m from the rail tops where a bed is looked for; m, and how many
FLUSH = 0.045  # m from the rail tops; the lightest rails stand twice as high over their sleepers
RELIEF = 0.06  # m from the bed's level at which heights are clipped, since a weed is no better a sign than a sleeper
LANE = 0.04  # m across, within which the bed's section is taken to be level
HEIGHT, SMOOTHNESS, SHADE, CLIPS = range(4)  # the series: three of the middle, and the height beside the rails
QUARTERS = 4  # of the width, which each series is kept for


class Tally(NamedTuple):
    """A stretch of track by bins. The values are each point's difference from its surroundings."""

    sums: Floats  # (series, QUARTERS, bins)
    squares: Floats  # (series, bins)
    counts: Floats  # (bins,): of the points in the middle
    sizes: Floats  # (bins,): the sum of their HEIGHT values' sizes
    level: Floats  # (slices,): the bed's median height over the rail tops in m; NaN where it has no points


def tally(cloud: PackedPoints, track: MeasuredTrack, start: float, slices: int) -> Tally:
    """The tally of so many slices from the station `start`."""
    frame, rail = track.frame, (track.nominal_gauge + track.head_width) / 2
    stations = start + BIN * SLICE * np.arange(slices + 1)
    line, tilt = frame.sample(frame.points, stations), np.tan(frame.sample(frame.roll, stations))
    middle = max(rail - BLOCK, NARROWEST)
    boxes = range(0, slices, BOX)
    points = np.hstack([_between_rails(cloud, line[i : i + BOX + 1], tilt[i:], i, rail - FOOT) for i in boxes])
    cells = (points[0] / SLICE).astype(int) * LAYERS + ((points[2] - LOWEST) / LAYER).astype(int)
    layers = np.bincount(cells, minlength=slices * LAYERS).reshape(slices, LAYERS).T
    below = moving_sum(layers, 1).cumsum(0)
    level = np.where(below[-1] > 0, LOWEST + LAYER * ((2 * below >= below[-1]).argmax(0) + 0.5), np.nan)
    sums, squares = np.zeros((CLIPS + 1, QUARTERS, slices * SLICE)), np.zeros((CLIPS + 1, slices * SLICE))
    counts, sizes = np.zeros((2, slices * SLICE))
    _add_up(points, level, middle, rail, sums, squares, counts, sizes)
    return Tally(sums, squares, counts, sizes, level)


@kernel
def _between_rails(cloud: PackedPoints, line: Floats, tilt: Floats, first: int, half: float) -> Points:
    """The points (4, n) along a few slices from the `first`: in bins along, m left, m over the canted plane, shade."""
    count = len(line) - 1
    east, north = line[-1, 0] - line[0, 0], line[-1, 1] - line[0, 1]
    chord, heading = math.hypot(east, north), math.atan2(north, east)
    bow, sag = np.empty(count + 1), 0.0  # how far the track lies left of its chord
    for j in range(count + 1):
        bow[j] = ((line[j, 1] - line[0, 1]) * east - (line[j, 0] - line[0, 0]) * north) / chord
        sag = max(sag, abs(bow[j]))
    centre = line[0, 0] + east / 2, line[0, 1] + north / 2, line[0, 2]
    size = chord / 2, half + sag, abs(line[-1, 2] - line[0, 2]) + half - LOWEST
    points, kept = shaded_box(cloud, centre, heading, size, DENSITY), 0
    for i in range(points.shape[1]):
        along = min(max(points[0, i] / chord + 0.5, 0.0) * count, count - 1e-3)
        j, share = int(along), along - int(along)
        left = points[1, i] - bow[j] - share * (bow[j + 1] - bow[j])
        up = points[2, i] + line[0, 2] - line[j, 2] - share * (line[j + 1, 2] - line[j, 2]) - left * tilt[j]
        points[0, kept], points[1, kept], points[2, kept] = (first + along) * SLICE, left, up
        points[3, kept] = points[3, i]
        kept += (abs(left) < half) & (LOWEST + LAYER < up < LOWEST + LAYER * (LAYERS - 1))
    return first_points(points, kept)


@kernel
def _add_up(
    points: Points,
    level: Floats,
    middle: float,
    rail: float,
    sums: Floats,
    squares: Floats,
    counts: Floats,
    sizes: Floats,
) -> None:
    """Fill a tally's arrays. Overwrites the `points`.

    A height or a shade counts from the mean of its box, in which paving and the middle are groups of their own, and
    then from that of its lane. Scan lines that cross the bed's section aslant then make no period.
    """
    boxes, lanes = np.empty(points.shape[1], np.int64), np.empty(points.shape[1], np.int64)
    for i in range(points.shape[1]):
        piece = int(points[0, i] / SLICE)
        boxes[i] = 4 * (piece // BOX) + 2 * (level[piece] >= -FLUSH) + (abs(points[1, i]) < middle)
        lanes[i] = int((points[1, i] + rail) / LANE)
        points[2, i] = min(max(points[2, i], level[piece] - RELIEF), level[piece] + RELIEF)
    for row in (2, 3):
        _centre(points[row], boxes)
        _centre(points[row], lanes)
    # Smoothness is by the step to the last point in the same bin, which a sleeper's height over the stones leaves be.
    last, steps = np.full(len(counts), np.nan), np.zeros(points.shape[1], np.float32)
    for i in range(points.shape[1]):
        at = int(points[0, i])
        step = abs(points[2, i] - last[at]) if boxes[i] % 2 else np.nan
        last[at] = points[2, i] if boxes[i] % 2 else last[at]
        steps[i], lanes[i] = (-step, boxes[i]) if step == step else (0.0, 0)
    _centre(steps, lanes)
    for i in range(points.shape[1]):
        at, left = int(points[0, i]), points[1, i]
        if boxes[i] % 2:
            counts[at], sizes[at] = counts[at] + 1, sizes[at] + abs(points[2, i])
            for series, value in ((HEIGHT, points[2, i]), (SMOOTHNESS, steps[i]), (SHADE, points[3, i])):
                sums[series, int((left / middle + 1) * QUARTERS / 2), at] += value
                squares[series, at] += value * value
        elif abs(left) > rail - FASTENING:
            sums[CLIPS, int(left > 0), at] += points[2, i]
            squares[CLIPS, at] += points[2, i] ** 2


@kernel
def _centre(values: NDArray[np.float32], groups: NDArray[np.int64]) -> None:
    """Take from each value the mean of its group."""
    count = 1
    for group in groups:
        count = max(count, group + 1)
    sums, members = np.zeros(count), np.zeros(count)
    for i in range(len(values)):
        sums[groups[i]] += values[i]
        members[groups[i]] += 1
    for i in range(len(values)):
        values[i] -= sums[groups[i]] / members[groups[i]]
