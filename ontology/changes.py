"""What a later survey found to be different, as written to changes.json."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from ontology.alignment import Floats
from ontology.columns import Points
from ontology.detections import Fact, Point
from ontology.inspection import Control

BLEND = 12.0  # m, the deviation of the bell that weighs places; they lie about this far apart
PATCH = 128  # m, the side of the squares that are worked out at a time

UNKNOWN = 1000.0  # m; stands for the sigma of a registration where nothing holds it

Happening = Literal["added", "removed", "moved", "tilted", "unobserved"]


class Change(BaseModel):
    """One real change. The parts of an asset fold into its entry."""

    id: str
    change: Happening
    kind: str  # track, switch, mast, wire, ballast, vegetation, ground, or an object's kind
    position: Point  # the foot, or the spot of most change
    asset: str | None = None  # its id; None for ballast, vegetation and ground
    name: str  # what to call it, since a removed asset is no longer in the twin
    size: float | None = None
    level_of_detection: float | None = None  # the least size that would have been reported there
    unit: Literal["m", "rad", "m3"] | None = None
    track: str | None = None  # the id of the track that `stations` are on
    stations: tuple[float, float] | None = None
    # From and to along the line, as for findings. It follows from the owner's word, so no epoch stores it.
    chainage: tuple[float, float] | None = Field(default=None, exclude_if=lambda value: value is None)
    facts: dict[str, Fact] = {}  # such as slew and settlement
    parts: list[str] = []  # ids of the assets that changed with it


def patch_name(kind: str, track: str) -> str:
    """What a change that belongs to no asset is called."""
    return f"{kind.capitalize()} by {track}"


class Registration(BaseModel):
    """How a survey was brought onto the twin. Lengths are metres."""

    basis: str  # what it rests on, in words
    anchors: int
    pole_count: int = 0  # of those, the poles and control points, which hold it along the line too
    mean_shift: Point  # that was added to the survey's coordinates
    largest_shift: float
    residual: float | None  # rms at the anchors, the surer ones weighing more; None without any
    places: Points = []  # in the survey's own coordinates, where `shifts` hold; in between they are interpolated
    shifts: Points = []
    sigma: list[tuple[float, float]] = []  # at those places: across the track, and in height
    drift: Points = []  # the part of each shift that is more than an offset and a tilt of the whole survey
    ground: Points = []  # how far the ground had moved there, which the shifts leave in the survey
    warnings: list[str] = []
    control: Control | None = None  # the points that it was adjusted to, if it has any

    def figures(self) -> dict[str, Any]:
        """Its fields as JSON values, without those for each place or point."""
        return self.model_dump(mode="json", exclude={"places", "shifts", "sigma", "drift", "ground", "control"})

    def shift_at(self, points: Floats) -> Floats:
        """What to add to points (n, 3) of the survey."""
        if not self.places:
            return np.tile(self.mean_shift, (len(points), 1))
        return blend(np.array(self.places), np.array(self.shifts), points)

    def at(self, values: Sequence[Sequence[float]], points: Floats, width: float = BLEND) -> Floats:
        """`drift` or `ground` (n, 3), at points (n, 3) of the survey."""
        return (
            blend(np.array(self.places), np.array(values), points, width) if np.any(values) else np.zeros(points.shape)
        )

    def sigma_at(self, points: Floats) -> Floats:
        """(n, 2): the sigma across the track and in height. It is infinite where no anchor is near."""
        sigma = (
            blend(np.array(self.places), np.array(self.sigma), points)
            if self.sigma
            else np.full((len(points), 2), UNKNOWN)
        )
        return np.where(sigma < 1, sigma, np.inf)

    def move(self, points: Floats) -> Floats:
        """Points (n, 3) of the survey, in the twin's frame."""
        return points + self.shift_at(points)


def blend(places: Floats, values: Floats, points: Floats, width: float = BLEND) -> Floats:
    """Rows of values that hold at places, interpolated in plan by a Gaussian. It is worked out by the square metre."""
    known = places[:, 0] + 1j * places[:, 1]
    column, row = np.floor(points[:, :2]).astype(np.int64).T
    _, first, inverse = np.unique((column << 32) + row, return_index=True, return_inverse=True)
    spots, found = column[first] + 1j * row[first] + (0.5 + 0.5j), np.empty((len(first), values.shape[1]))
    patches = (column[first] // PATCH << 32) + row[first] // PATCH
    order = np.argsort(patches, kind="stable")
    for some in np.split(order, np.flatnonzero(np.diff(patches[order])) + 1) if len(order) else ():
        away = abs(known - spots[some[0]])
        near = away < away.min() + 3 * PATCH
        squares = abs(spots[some, None] - known[near]) ** 2
        weights = np.exp((squares.min(1, keepdims=True) - squares) / (2 * width**2))
        found[some] = weights @ values[near] / weights.sum(1, keepdims=True)
    return found[inverse]
