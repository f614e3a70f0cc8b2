"""The assets of a twin, as written to assets.json. Lengths are metres, in the twin's CRS."""

import datetime
from typing import Annotated, Any, Literal

import numpy as np
import shapely
from pydantic import AfterValidator, BaseModel, Field

from ontology.alignment import Alignment, Floats, stations_of
from ontology.brief import brief
from ontology.chainage import Chainage
from ontology.columns import Numbers, Points
from ontology.detections import Bar, Fact, Point, outline
from ontology.rails import KNOWN_SECTIONS, RailSection, alike_gauges, median_gauge, nearest_section

# measured: both gauge faces were seen. estimated: the rails were seen, and the gauge is their distance less a
# head's width. bridged: the rails were hidden or ran into others, and the track is carried across by its model.
Basis = Literal["measured", "estimated", "bridged"]


ASSET_LISTS = ("switches", "crossings", "masts", "wires", "objects")  # the fields of Assets that hold what is no track


REGISTER = "Register"  # the property set that has a register's other columns

Day = datetime.date | None  # of the survey that a value is from; None if that survey has no date


def _shared(days: list[Day]) -> list[Day]:
    """With one object for each distinct date."""
    return [*map({day: day for day in set(days)}.__getitem__, days)]


Days = Annotated[list[Day], AfterValidator(_shared)]


def owners() -> Any:
    """A field that follows from the owner's word. No epoch stores it, and assets.json has it only where it is set."""
    return Field(default=None, exclude_if=lambda value: value is None)


class OwnersData(BaseModel):
    """What the owner knows of an asset, and no scan can tell."""

    tag: str | None = None
    classification: dict[str, str] = {}  # its code in each system
    sets: dict[str, dict[str, Fact]] = {}  # property sets by name


class Project(BaseModel):
    """Whose the twin is, and how its sheets and drawings are made."""

    name: str = "Railway twin"
    site: str = "Site"
    client: str = ""
    author: str = ""
    organisation: str = ""
    foot: float | None = None  # its length in m, if tables and drawings are in feet
    sheet_interval: float | None = None  # in the chainage's smaller unit: metres, feet or chains
    section_interval: float | None = None


@brief
class TrackUncertainty(BaseModel):
    """Standard deviations per vertex, relative to the scan. The scan's own place on the map is not known."""

    lateral: Numbers
    vertical: Numbers
    gauge: Numbers
    cant: Numbers


class Reason(BaseModel):
    """One firing of a rule: what it concluded, and from what."""

    rule: str
    concluded: list[str]
    because: list[str]


class Trackform(BaseModel):
    """A stretch on which a scan showed what the track lies on. Sleepers lie in the middles of `count` even bays."""

    kind: Literal["sleepers", "slab", "pavement"]
    start: float  # the track's own stations
    end: float
    date: Day = None
    count: int = 0  # this and the rest are of sleepers
    spacing_uncertainty: float | None = None  # standard deviation of their mean spacing
    uncertainty: float | None = None  # and of each one's station

    @property
    def spacing(self) -> float:
        return (self.end - self.start) / max(self.count, 1)

    @property
    def stations(self) -> list[float]:
        """Of its sleepers."""
        return [self.start + (i + 0.5) * self.spacing for i in range(self.count)]


class Wear(BaseModel):
    """What one rail's head has lost of its section, as the mean over a stretch. None where the scan cannot tell."""

    rail: Literal["left", "right"]
    start: float  # the track's own stations
    end: float
    date: Day = None
    vertical: float | None = None  # at the crown
    side: float | None = None  # at the gauge point
    vertical_uncertainty: float | None = None  # standard deviations
    side_uncertainty: float | None = None


@brief
class Rails(BaseModel):
    """The standard section of a track's rails. Only a measured one has wear."""

    section: str
    basis: Literal["measured", "assumed"] = "assumed"
    alternatives: list[str] = []  # that the scan does not rule out, the likeliest first
    wear: list[Wear] = []  # by rising station

    def greatest_wear(self, rail: str | None = None) -> dict[str, tuple[float, float]]:
        """The most `vertical` and `side` wear that is known, on one rail or on either, with its standard deviation."""
        own = [dict(each) for each in self.wear if rail in (None, each.rail)]
        known = {
            kind: [(each[kind], each[f"{kind}_uncertainty"]) for each in own if each[kind] is not None]
            for kind in ("vertical", "side")
        }
        return {kind: max(values) for kind, values in known.items() if values}

    def describe(self) -> str:
        """In a line for people."""
        wear = [
            f"{kind} wear up to {v * 1000:.1f} mm (sigma {s * 1000:.1f})"
            for kind, (v, s) in self.greatest_wear().items()
        ]
        return "; ".join([f"{' or '.join([self.section, *self.alternatives])}, {self.basis}", *wear])


@brief
class Track(BaseModel):
    """A track as measured, a value per vertex, and the design fitted to it. Both run the same way."""

    id: str  # a UUID, which no other twin shares
    name: str
    confidence: float
    nominal_gauge: float
    nominal_gauge_stated: bool = False  # by the owner; else it is the most probable for what was measured
    head_width: float
    head_width_basis: Literal["measured", "assumed"]
    rails: Rails | None = None  # None in an epoch that was stored without them
    centreline: Points  # midway between the rail tops
    gauge: Numbers  # between the gauge faces, in the canted plane
    cant: Numbers  # left rail minus right
    basis: list[Basis]
    uncertainty: TrackUncertainty
    dates: Days = []  # per vertex
    trackform: list[Trackform] = []  # by rising station; where there is none, no scan has shown it
    alignment: Alignment
    start_station: float = 0.0  # of both starts; below zero once a survey has extended the track backwards
    # `along` as it was, where a survey has changed the track's length by too little to give all beyond new stations.
    kept_along: Numbers = Field(default=[], exclude_if=lambda value: not value)
    chainage: Chainage | None = owners()  # a track that has it runs the way it rises
    data: OwnersData | None = owners()
    also: list[str] = []  # what rules concluded of it, as for an Asset
    facts: dict[str, Fact] = {}
    relations: dict[str, list[str]] = {}
    reasons: list[Reason] = []

    @property
    def geometry(self) -> shapely.LineString:
        """Its centreline, with heights."""
        return shapely.LineString(np.array(self.centreline))

    @property
    def along(self) -> Floats:
        """Per vertex, the distance in plan from its start: as kept, or else along the centreline."""
        return np.array(self.kept_along) if self.kept_along else stations_of(np.array(self.centreline))

    @property
    def stations(self) -> Floats:
        """Per vertex."""
        return self.start_station + self.along

    @property
    def date(self) -> Day:
        """That of its newest measurement."""
        return max(filter(None, set(self.dates)), default=None)

    @property
    def ruler(self) -> Chainage:
        """Its chainage, which is its own stations if it has none."""
        return self.chainage or Chainage()

    @property
    def median_gauge(self) -> tuple[float, float]:
        """Where the rails were seen, with its standard error."""
        return median_gauge(self.gauge, self.uncertainty.gauge, [each != "bridged" for each in self.basis])

    @property
    def possible_gauges(self) -> list[float]:
        """The nominal gauge, and then those that neither the scan nor the owner has ruled out."""
        others = [] if self.nominal_gauge_stated else alike_gauges(self.nominal_gauge, *self.median_gauge)
        return [self.nominal_gauge, *others]

    @property
    def known_rails(self) -> Rails:
        """Its rails, which if they were never fitted are assumed to be those nearest in head width."""
        return self.rails or Rails(section=nearest_section(self.head_width).name)

    @property
    def section(self) -> RailSection:
        return next(each for each in KNOWN_SECTIONS if each.name == self.known_rails.section)

    @property
    def rail_head_distance(self) -> float:
        """The nominal distance between the head centres, which is the base of the cant."""
        return self.nominal_gauge + self.head_width


@brief
class Asset(BaseModel):
    """A detection that the rules have named. `facts` and `relations` hold what was measured and what was concluded."""

    id: str
    name: str
    type: str  # the IRI of its most specific class, which Assets.classes describes
    also: list[str] = []  # further classes that rules gave it, outside that one's lineage
    shape: str
    date: Day = None  # of its measurements; None also for an asset that the owner added
    confidence: float
    uncertainty: float  # standard deviation of its position, relative to the scan
    position: Point
    path: Points = []
    points: dict[str, Point] = {}
    body: list[Bar] = []
    facts: dict[str, Fact] = {}  # by `rt:` name, or by IRI for a user's own property
    fact_uncertainty: dict[str, float] = {}
    relations: dict[str, list[str]] = {}  # likewise, to ids. `nearestTrack` goes with the fact `station`
    reasons: list[Reason] = []
    data: OwnersData | None = owners()

    @property
    def geometry(self) -> shapely.Geometry:
        """Its path if it is long, and else its foot, with heights. The graph has the same."""
        return outline(self.position, self.path)


class Switch(Asset):
    toe: Point
    frog: Point
    hand: Literal["left", "right"]


class Mast(Asset):
    base: Point


class Wire(Asset):
    role: Literal["contact", "messenger", "feeder", "dropper", "other"]


class Object(Asset):
    kind: str


class AssetClass(BaseModel):
    """What the ontology says of a class, so that exporters need no more than the assets."""

    label: str
    lineage: list[str]  # IRIs: itself and all its superclasses, nearest first
    ifc_entity: str | None  # None for what is no part of the model, such as a vehicle
    ifc_type: str | None  # the predefined type; None stands for USERDEFINED, with the label as object type
    las_class: int
    colour: tuple[float, float, float]


class Property(BaseModel):
    """What the ontology says of a fact or a relation."""

    comment: str = ""
    unit: str | None = None  # a QUDT unit's IRI
    holds_iris: bool = False  # a fact whose values name things outside the twin, such as an owner


class Contradiction(BaseModel):
    """Conclusions about one detection that cannot all hold. None of them was kept."""

    asset: str | None  # None if the detection was left without a name
    cause: str
    reasons: list[Reason]


class Node(BaseModel):
    id: str
    position: Point
    asset: str | None  # the switch or crossing; None at a track's end


class Edge(BaseModel):
    """A track between two nodes, the way the track runs."""

    id: str
    track: str
    start: str
    end: str
    start_station: float
    end_station: float


class Link(BaseModel):
    """Two edges that meet at a node, and whether a train can pass from one to the other, either way."""

    node: str
    edges: tuple[str, str]
    at_start: tuple[bool, bool]  # of each edge
    navigable: bool


@brief
class Topology(BaseModel):
    nodes: list[Node] = []
    edges: list[Edge] = []
    links: list[Link] = []


@brief
class Assets(BaseModel):
    """All that a twin knows of the railway."""

    tracks: list[Track] = []
    switches: list[Switch] = []
    crossings: list[Object] = []
    masts: list[Mast] = []
    wires: list[Wire] = []
    objects: list[Object] = []
    transients: list[Object] = []  # seen and named, but no assets: standing vehicles
    topology: Topology = Topology()
    classes: dict[str, AssetClass] = {}  # by IRI
    properties: dict[str, Property] = {}  # by their names in `facts` and `relations`
    contradictions: list[Contradiction] = []
    project: Project | None = owners()

    def everything(self) -> "list[Track | Asset]":
        """The tracks, the other assets and the standing vehicles."""
        return [*self.tracks, *self.named(), *self.transients]

    def named(self) -> list[Asset]:
        """Every asset but the tracks."""
        return [*self.switches, *self.crossings, *self.masts, *self.wires, *self.objects]
