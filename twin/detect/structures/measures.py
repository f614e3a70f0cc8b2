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
    """How many values lead up to the first two in a row that are False."""
    gaps = runs(np.r_[~filled, True, True])
    return int(gaps[gaps[:, 1] - gaps[:, 0] > 1][0, 0])


def divided(start: float, end: float, length: float = VERTEX) -> Floats:
    """Stations from `start` to `end`, evenly and at most `length` apart."""
    return np.linspace(start, end, max(math.ceil((end - start) / length), 1) + 1)


def trust(evidence: float, doubtful: float) -> float:
    """A confidence that grows with the evidence, and is 0.63 where that is `doubtful`."""
    return round(-math.expm1(-evidence / doubtful), 2)


def stated(**facts: Fact | np.floating) -> dict[str, Fact]:
    """Plain values, with lengths to the millimetre."""
    return {name: value if isinstance(value, int | str) else round(float(value), 3) for name, value in facts.items()}


def distinct(detections: Iterable[Detection], within: float) -> list[Detection]:
    """Without those whose path lies mostly `within` a longer one's, as where two tracks see one thing."""
    kept: list[tuple[Detection, TrackFrame]] = []
    bounds = np.empty((0, 2, 2))
    for detection in sorted(detections, key=lambda detection: -float(detection.facts["length"])):
        path = TrackFrame(np.array(detection.path), 2 * VERTEX)
        near = np.flatnonzero(((bounds[:, 0] < path.bounds[1]) & (bounds[:, 1] > path.bounds[0])).all(1))
        probes = path.sample(path.points, np.linspace(0, path.length, 11))
        if not any(np.mean(abs(kept[i][1].locate(probes)[1]) < within) > 0.5 for i in near):
            kept.append((detection, path))
            bounds = np.concatenate([bounds, [path.bounds]])
    return [detection for detection, _ in kept]
