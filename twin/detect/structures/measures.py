"""Measures that several kinds of structure share."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from ontology.detections import Detection, Fact
from twin.geometry.series import runs
from twin.geometry.statistics import robust_sigma
from twin.geometry.track_frame import TrackFrame

FEWEST_PAIRS = 5
VERTEX = 5.0  # m between a body's vertices; the chord strays 16 mm from a 190 m curve


def cells(first: NDArray, second: NDArray, size: float) -> NDArray[np.int64]:
    """The key of the square cell, `size` wide, that each pair of coordinates lies in."""
    return (np.floor(first / size).astype(np.int64) << 20) + np.floor(second / size).astype(np.int64)


def steps(cell: NDArray[np.int64], values: NDArray) -> tuple[NDArray[np.intp], Floats]:
    """Pairs of points that share a cell: the index of one of them, and how far their values differ."""
    order = np.argsort(cell, kind="stable")
    paired = np.diff(cell[order]) == 0
    return order[1:][paired], abs(np.diff(values[order]))[paired]


def roughness(first: NDArray, second: NDArray, values: NDArray, noise: float, size: float = 0.3) -> float:
    """How far `values` scatter within small cells, beyond the scan's noise: near zero on a face, large in foliage."""
    differences = steps(cells(first, second, size), values)[1]
    if len(differences) < FEWEST_PAIRS:
        return size
    return math.sqrt(max(robust_sigma(differences) ** 2 / 2 - noise**2, 0))


def unbroken(filled: NDArray[np.bool_]) -> int:
    """How many values come before the first two in a row that are False."""
    gaps = runs(np.r_[~filled, True, True])
    return int(gaps[gaps[:, 1] - gaps[:, 0] > 1][0, 0])


def divided(start: float, end: float, length: float = VERTEX) -> Floats:
    """Stations from `start` to `end`, evenly and at most `length` apart."""
    return np.linspace(start, end, max(math.ceil((end - start) / length), 1) + 1)


def confidence(support: float, scale: float) -> float:
    """A confidence from 0 to 1 that grows with the `support`, such as a count of points, and is 0.63 at `scale`."""
    return round(-math.expm1(-support / scale), 2)


def as_facts(**facts: Fact | np.floating) -> dict[str, Fact]:
    """The facts as plain Python values, with floats rounded to three decimals."""
    return {name: value if isinstance(value, int | str) else round(float(value), 3) for name, value in facts.items()}


def distinct(detections: Iterable[Detection], within: float) -> list[Detection]:
    """The detections, less those that lie mostly `within` m of a longer one, as where two tracks see one thing."""
    kept: list[tuple[Detection, TrackFrame]] = []
    bounds = np.empty((0, 2, 2))
    for detection in sorted(detections, key=lambda detection: -float(detection.facts["length"])):
        frame = TrackFrame(np.array(detection.path), 2 * VERTEX)
        near = np.flatnonzero(((bounds[:, 0] < frame.bounds[1]) & (bounds[:, 1] > frame.bounds[0])).all(1))
        probes = frame.sample(frame.points, np.linspace(0, frame.length, 11))
        if not any(np.mean(abs(kept[i][1].locate(probes)[1]) < within) > 0.5 for i in near):
            kept.append((detection, frame))
            bounds = np.concatenate([bounds, [frame.bounds]])
    return [detection for detection, _ in kept]
