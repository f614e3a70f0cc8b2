"""The assets of a twin, as written to assets.json. Lengths are metres, in the twin's CRS."""

from typing import Any, Literal

from pydantic import BaseModel

from ontology.alignment import Alignment

Point = tuple[float, float, float]

# measured: both gauge faces were seen. estimated: the rails were seen, and the gauge is their distance less a
# head's width. bridged: the rails were hidden or ran into others, and the track is carried across by its model.
Basis = Literal["measured", "estimated", "bridged"]


class TrackUncertainty(BaseModel):
    """Standard deviations per vertex, relative to the scan. The scan's own place on the map is not known."""

    lateral: list[float]
    vertical: list[float]
    gauge: list[float]
    cant: list[float]


class Track(BaseModel):
    """A track as measured, a value per vertex, and the design fitted to it. Both run the same way."""

    id: str  # a UUID, which no other twin shares
    name: str
    confidence: float
    nominal_gauge: float
    head_width: float
    head_width_basis: Literal["measured", "assumed"]
    centreline: list[Point]  # midway between the rail tops
    gauge: list[float]  # between the gauge faces, in the canted plane
    cant: list[float]  # left rail minus right
    basis: list[Basis]
    uncertainty: TrackUncertainty
    alignment: Alignment

    @property
    def rail_head_distance(self) -> float:
        """The nominal distance between the head centres, which is the base of the cant."""
        return self.nominal_gauge + self.head_width


class Assets(BaseModel):
    tracks: list[Track] = []
    # Part of the format, and empty: only tracks are detected.
    switches: list[Any] = []
    crossings: list[Any] = []
    masts: list[Any] = []
    wires: list[Any] = []
    objects: list[Any] = []
