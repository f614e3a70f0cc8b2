"""What a later survey found to be different, as written to changes.json."""

from typing import Literal

from pydantic import BaseModel

from ontology.findings import Fact, Point


class Change(BaseModel):
    """One real change. The parts of an asset fold into its entry."""

    id: str
    change: Literal["added", "removed", "moved", "tilted", "unobserved"]
    kind: str  # track, switch, mast, wire, ballast, vegetation, or an object's kind
    position: Point  # the foot, or the spot of most change
    asset: str | None = None  # its id; None for ballast and vegetation
    name: str  # what to call it, since a removed asset is no longer in the twin
    size: float | None = None
    level_of_detection: float | None = None  # the least size that the two surveys could tell, at 95 %
    unit: Literal["m", "rad", "m3"] | None = None
    track: str | None = None  # the id of the track that `stations` are on
    stations: tuple[float, float] | None = None
    facts: dict[str, Fact] = {}  # such as slew and settlement
    parts: list[str] = []  # ids of the assets that changed with it


class Registration(BaseModel):
    """How a survey was brought onto the twin. Lengths are metres."""

    basis: str  # what it rests on, in words
    anchors: int
    mean_shift: Point  # that was added to the survey's coordinates
    largest_shift: float
    residual: float  # rms at the anchors
    places: list[Point] = []  # in the survey's own coordinates, where `shifts` hold; in between they are interpolated
    shifts: list[Point] = []
