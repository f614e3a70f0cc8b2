"""What crosses tracks, such as a road or a deck: each track shows a part, and parts that line up are one thing."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ontology.detections import Detection, Point, track_key
from twin.detect.structures.strip import Strip
from twin.geometry.regions import components, members
from twin.geometry.statistics import group_medians, uniform_range

LANES = 5  # across the track, in each of which the ends are found
MOST_SKEW = 3.0  # m along the track per m across, which is a crossing at 18°
OTHER_LEVEL = 2.0  # m between two tracks' heights


@dataclass(eq=False)
class Part:
    """What one track shows of something that crosses it: a band at a skew to the track."""

    strip: Strip
    station: float  # of its middle
    length: float  # along the track
    skew: float  # m along the track per m to the left
    reach: tuple[float, float]  # how far it goes on to the right and to the left

    @property
    def middle(self) -> Point:
        return self.strip.world(self.station)[0]

    @property
    def width(self) -> float:
        """The width in m, square to its own axis."""
        return self.length / float(np.hypot(1, self.skew))

    @property
    def angle(self) -> float:
        """The acute angle in rad between its axis and the track."""
        return float(np.arctan2(1, abs(self.skew)))

    def at(self, left: float, up: float) -> Point:
        """A point on its axis, which is straight."""
        heading = self._heading * complex(self.skew * left, left)
        x, y, z = self.middle
        return round(x + heading.real, 4), round(y + heading.imag, 4), round(z + up, 4)

    def place(self, other: "Part") -> tuple[float, float]:
        """How far another's middle is from this one's axis, along the track, and how far to the left."""
        if self.length > 4 * max(self.reach):  # a long one bends with its track
            (station,), (left,), _ = self.strip.frame.locate(np.array([other.middle]))
            return station - self.station, left
        east, north, _ = np.subtract(other.middle, self.middle)
        local = complex(east, north) / self._heading
        return local.real - self.skew * local.imag, local.imag

    def meets(self, other: "Part") -> bool:
        """Whether another part lies on this one's axis, within its reach and on its level."""
        along, left = self.place(other)
        level = abs(self.middle[2] - other.middle[2]) < OTHER_LEVEL + 0.04 * abs(along)
        return level and abs(along) < (self.length + other.length) / 2 and -self.reach[0] <= left <= self.reach[1]

    @property
    def _heading(self) -> complex:
        return complex(np.exp(1j * self.strip.frame.sample(self.strip.frame.headings, self.station)))


Parts = TypeVar("Parts", bound=Part)


def outline(along: NDArray, left: NDArray) -> tuple[float, float, float]:
    """The middle, length and skew of a band of points that crosses the track."""
    lanes = np.floor((left - left.min()) / (np.ptp(left) + 1e-3) * LANES).astype(np.int64)
    filled, offsets, counts = group_medians(lanes, left)
    middles = [np.mean(uniform_range(along[lanes == lane])) for lane in filled]
    skew = np.polyfit(offsets, middles, 1, w=np.sqrt(counts))[0] if len(filled) > 2 else 0.0
    skew = float(np.clip(skew, -MOST_SKEW, MOST_SKEW))
    start, end = uniform_range(along - skew * left)
    return (start + end) / 2, end - start, skew


def grouped(parts: list[Parts]) -> list[list[Parts]]:
    """The parts grouped into the things that they are of, by connected components. Each group's longest is first."""
    parts = sorted(parts, key=lambda part: -part.length)
    middles = np.array([part.middle for part in parts]).reshape(-1, 3)
    pairs = []
    for i, part in enumerate(parts):
        near = np.linalg.norm(middles - middles[i], axis=1) < part.length + (1 + MOST_SKEW) * max(part.reach)
        pairs += [(i, j) for j in np.flatnonzero(near).tolist() if j != i and part.meets(parts[j])]
    return [[parts[i] for i in group] for group in members(components(len(parts), pairs))]


def placed(detection: Detection, parts: list[Parts]) -> Detection:
    """The detection with its position midway between the outer tracks, and with links to all the tracks."""
    lead, ends = parts[0], [part for part, _ in outermost(parts)]
    left = float(np.nan_to_num([lead.place(part)[1] for part in ends]).mean())
    abreast = [part.middle[2] - lead.middle[2] for part in ends if abs(lead.place(part)[0]) < OTHER_LEVEL]
    up = sum(abreast) / len(ends)
    detection.position = lead.at(left, up)
    detection.links["liesAcross"] = [track_key(number) for number in sorted({part.strip.number for part in parts})]
    return lead.strip.locate(detection, lead.station + lead.skew * left, left, up)


def outermost(parts: list[Parts]) -> list[tuple[Parts, int]]:
    """The parts at the two ends of a group, each with the side of its track that faces away from the rest."""
    lead = parts[0]
    ordered = sorted(parts, key=lambda part: np.nan_to_num(lead.place(part)[1]))
    ends = (ordered[0], -1), (ordered[-1], 1)
    return [(part, side if (part._heading / lead._heading).real > 0 else -side) for part, side in ends]
