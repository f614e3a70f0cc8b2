"""What detectors hand to the rules: shapes and measured facts, with no word on what a thing is."""

import math
import uuid
from collections.abc import Sequence

import numpy as np
import shapely
from pydantic import BaseModel

from ontology.columns import SHORTEST, Points, column

Point = tuple[float, float, float]
Fact = bool | int | float | str

STATED = "Stated"  # the shape of an asset that the owner added, and no detector found


class Bar(BaseModel):
    """A section carried along its axis. Every body is a few of these: a pole, a wire, a box, a deck.

    Along a level or sloping axis, `width` is level and `depth` is upright. Along an upright one, `depth` lies
    towards `heading` (radians from +x) and `width` square to it.
    """

    axis: Points
    width: float
    depth: float
    heading: float = 0.0
    round: bool = False


class Detection(BaseModel):
    """The names of `shape`, `facts` and `links` are terms of the `rt:` vocabulary, without the prefix."""

    key: str  # names it within one survey, such as "pole 12"; tracks are "track 1" and so on
    shape: str
    position: Point  # its foot
    path: Points = []  # the line that stands for it, if it is long: a cable's axis, a platform's edge
    points: dict[str, Point] = {}  # other named places, such as "frog" or "top"
    body: list[Bar] = []
    facts: dict[str, Fact] = {}  # metres and radians
    links: dict[str, list[str]] = {}  # to the keys of tracks and other detections
    confidence: float
    uncertainty: float  # standard deviation of its position, relative to the scan
    fact_uncertainty: dict[str, float] = {}

    @property
    def geometry(self) -> shapely.Geometry:
        return outline(self.position, self.path)

    def moved(self, shift: Point) -> "Detection":
        """Its places are rounded to a tenth of a millimetre."""

        east, north, up = shift

        def moved(points: Sequence[Point]) -> Sequence[Point]:
            if len(points) >= SHORTEST:
                return column(np.rint(np.add(points, shift) * 1e4) / 1e4 + 0.0)
            return [
                (round((x + east) * 1e4) / 1e4, round((y + north) * 1e4) / 1e4, round((z + up) * 1e4) / 1e4)
                for x, y, z in points
            ]

        places = {
            "position": moved([self.position])[0],
            "path": moved(self.path),
            "points": dict(zip(self.points, moved([*self.points.values()]), strict=True)),
            "body": [bar.model_copy(update={"axis": moved(bar.axis)}) for bar in self.body],
        }
        return self.model_copy(update=places)


def outline(position: Point, path: Sequence[Point]) -> shapely.Geometry:
    """What stands for a thing in space: its path if it is long, and else its foot."""
    return shapely.LineString(np.array(path)) if len(path) > 1 else shapely.Point(position)


def storable(detection: Detection) -> Detection:
    """A copy whose facts are plain values, without those that are not finite."""
    plain = ((name, v.item() if isinstance(v, np.generic) else v) for name, v in detection.facts.items())
    facts = {name: value for name, value in plain if not isinstance(value, float) or math.isfinite(value)}
    sigmas = {name: float(sigma) for name, sigma in detection.fact_uncertainty.items() if math.isfinite(sigma)}
    return detection.model_copy(update={"facts": facts, "fact_uncertainty": sigmas})


def track_key(index: int) -> str:
    """The key of the track at `index` in the survey's list."""
    return f"track {index + 1}"


def asset_id(twin_id: str, key: str) -> str:
    """The UUID of the track or detection that has `key`, which no other twin shares."""
    return str(uuid.uuid5(uuid.UUID(twin_id), key))
