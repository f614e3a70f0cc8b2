"""Where a railway is out of tolerance, and how far to trust each number.

Lengths are metres and slopes are ratios. `sigma` is a standard deviation, and COVERAGE times it is the half width of
the 95 % interval. A `station` runs from a track's start, and a `chainage` is the owner's label for that place.
"""

from typing import Literal, NamedTuple

from pydantic import BaseModel

from ontology.brief import brief
from ontology.chainage import FOOT
from ontology.columns import Numbers, Values
from ontology.detections import Fact, Point
from ontology.model import Day

COVERAGE = 1.96
SIGNS = (
    "Left and right look towards rising chainage. Offset, stagger, alignment and slew are positive to the right, "
    "curvature to the left, and cant when the left rail is higher. Lift and slew lead from the track to the design."
)

Level = Literal["alert", "intervention", "immediate"]
Verdict = Literal["alert", "intervention", "immediate", "cannot tell"]
Outline = list[tuple[float, float]]  # offset to the right, and height


class Quantity(NamedTuple):
    label: str
    unit: str  # that engineers read it in
    scale: float  # a stored value times this is in `unit`


QUANTITIES = {  # `Criteria.quantities` fills in the labels
    "gauge": Quantity("Gauge", "mm", 1e3),
    "cant": Quantity("Cant", "mm", 1e3),
    "twist": Quantity("Twist over {twist}", "mm", 1e3),
    "warp": Quantity("Warp within {warp}", "mm", 1e3),
    "crosslevel": Quantity("Cant on a straight, or reverse cant", "mm", 1e3),
    "curvature": Quantity("Curvature", "1/km", 1e3),
    "gradient": Quantity("Gradient", "mm/m", 1e3),
    "level_d1_left": Quantity("Longitudinal level D1, left rail", "mm", 1e3),
    "level_d1_right": Quantity("Longitudinal level D1, right rail", "mm", 1e3),
    "alignment_d1_left": Quantity("Alignment D1, left rail", "mm", 1e3),
    "alignment_d1_right": Quantity("Alignment D1, right rail", "mm", 1e3),
    "level_d2": Quantity("Longitudinal level D2", "mm", 1e3),
    "alignment_d2": Quantity("Alignment D2", "mm", 1e3),
    "level_chord_left": Quantity("Level on a chord of {chord}, left rail", "mm", 1e3),
    "level_chord_right": Quantity("Level on a chord of {chord}, right rail", "mm", 1e3),
    "alignment_chord": Quantity("Alignment of a straight, on a chord of {chord}", "mm", 1e3),
    "alignment_curve_chord": Quantity("Alignment of a curve, on a chord of {chord}", "mm", 1e3),
    "alignment_short_chord": Quantity("Alignment of a curve, on a chord of {short_chord}", "mm", 1e3),
    "settlement": Quantity("Settlement", "mm", 1e3),
    "spacing": Quantity("Track spacing", "mm", 1e3),
    "wire_height": Quantity("Contact wire height", "mm", 1e3),
    "wire_stagger": Quantity("Contact wire stagger", "mm", 1e3),
    "wire_gradient": Quantity("Contact wire gradient", "mm/m", 1e3),
    "platform_height": Quantity("Platform height", "mm", 1e3),
    "platform_offset": Quantity("Platform offset", "mm", 1e3),
    "mast_offset": Quantity("Mast offset", "mm", 1e3),
    "mast_lean": Quantity("Mast lean", "mm/m", 1e3),
    "clearance": Quantity("Clearance to the outline", "mm", 1e3),
    "ballast_missing": Quantity("Ballast missing", "m³", 1.0),
    "ballast_excess": Quantity("Ballast in excess", "m³", 1.0),
    "ballast_balance": Quantity("Ballast against the profile", "m³/m", 1.0),
    "vegetation_track": Quantity("Vegetation to the outline", "m", 1.0),
    "vegetation_wire": Quantity("Vegetation to a wire", "m", 1.0),
    "tree_fall": Quantity("A falling tree's reach past the rail or wire", "m", 1.0),
    "tunnel_deformation": Quantity("Tunnel lining, moved inwards", "mm", 1e3),
    "lift": Quantity("Lift", "mm", 1e3),
    "slew": Quantity("Slew", "mm", 1e3),
    "recant": Quantity("Cant to be added", "mm", 1e3),
}
IMPERIAL = {"mm": ("in", 12e-3 / FOOT), "m": ("ft", 1 / FOOT), "m³": ("yd³", (3 * FOOT) ** -3)}  # and how many to one


class Bases(BaseModel):
    """The lengths in m over which a set of limits has the track measured."""

    twist: float = 3.0
    warp: float = 62 * FOOT
    chord: float = 62 * FOOT
    short_chord: float = 31 * FOOT
    d1: tuple[float, float] = 1.0, 25.0  # the band's wavelengths


def in_feet(quantity: Quantity) -> Quantity:
    """The quantity in inches, feet or cubic yards. A ratio stays as it is."""
    unit, factor = IMPERIAL.get(quantity.unit, (quantity.unit, 1.0))
    return Quantity(quantity.label, unit, quantity.scale * factor)


class Limit(BaseModel):
    """The values that are still allowed, on the scale of the series."""

    level: Level
    low: float | None = None
    high: float | None = None


@brief
class Series(BaseModel):
    """One quantity along one track. The lists are of one length."""

    quantity: str  # a key of QUANTITIES
    track: str  # its id
    asset: str | None = None  # the wire, platform or tunnel that it is of
    discrete: bool = False  # a value for each of `assets`, such as masts, with nothing in between
    assets: list[str] = []
    stations: Numbers
    chainage: Numbers
    values: Values
    sigma: Values
    dates: list[Day] = []  # of the survey that each value is from
    limits: list[Limit] = []  # at the speed that most of it has
    # "within limits" only if every value is measured, and its whole interval is. None without limits.
    verdict: Verdict | Literal["within limits"] | None = None
    undecided: float = 0.0  # the share of it that is estimated, or whose interval spans a limit
    estimated: list[tuple[int, int]] = []  # runs of values, as first and one past the last, that are only estimates
    note: str = ""


class Defect(BaseModel):
    """A finding: a stretch or a thing that is beyond a limit, or of which the scan cannot tell."""

    id: str
    quantity: str
    verdict: Verdict  # the worst limit that the whole interval is beyond
    could_be: Level  # the worst limit that any of the interval is beyond
    track: str
    asset: str | None = None
    station: float  # of the worst spot, as are `chainage`, `position`, `value` and `sigma`
    chainage: float
    start: float  # chainages
    end: float
    position: Point
    value: float
    sigma: float
    limit: float  # of the verdict's level; for "cannot tell", the nearest one
    speed: float | None = None  # km/h that it is judged at
    text: str  # one sentence that says all this
    spot: tuple[float, float] = (0.0, 0.0)  # of `position`: to the right of and above the track's middle, plumb
    also: "list[Defect]" = []  # the milder findings of the same cause; `start` and `end` take them in
    # Its life: the surveys that first showed it, last showed it, and showed it gone. `value` is of the second.
    first_seen: Day = None
    last_confirmed: Day = None
    closed: Day = None
    first_epoch: int = 1
    last_epoch: int = 1
    closed_epoch: int | None = None  # None while it is open
    opened_epoch: int | None = None  # the first in which it was beyond a limit for certain
    # The epoch since which its verdict and its value have stayed the same, with that value and its sigma.
    steady: tuple[int, float, float] | None = None
    signoff: str = ""  # the one that holds, in words


class Observed(BaseModel):
    """One survey's value at one place."""

    epoch: int
    date: Day
    value: float
    sigma: float


class Trend(BaseModel):
    """A steady change that three or more surveys show, at the spot of a stretch or a thing where it is fastest."""

    id: str
    quantity: str
    track: str
    asset: str | None = None
    station: float
    chainage: float
    start: float  # chainages
    end: float
    position: Point
    rate: float  # a year, on the scale of the series
    sigma: float  # of the rate
    observed: list[Observed]  # the values that it is fitted to, oldest first: all since the last repair
    limit: float | None = None  # the next that it is heading for, if there is one
    level: Level | None = None  # of that limit
    reaches: Day = None  # when, at this rate; None without a limit, or if that is over 50 years off
    text: str  # one sentence that says all this


@brief
class PastSeries(BaseModel):
    """One quantity along one track as each survey measured it, for a chart of any place over time."""

    quantity: str
    track: str
    asset: str | None = None  # as in a Series
    assets: list[str] = []  # if it is discrete, the asset at each place
    chainage: Numbers  # the places, rising
    epochs: list[int]
    dates: list[Day]
    values: list[Values]  # by epoch, then by place
    sigma: list[Values]


@brief
class CrossSection(BaseModel):
    """A slice square to a track, looking towards rising chainage, from the middle of the rail tops. Up is plumb."""

    track: str
    station: float
    chainage: float
    title: str
    date: Day = None
    defect: str | None = None  # the id of the finding that it shows
    rails: Outline  # the tops of the left and the right rail
    outline: Outline  # of the clearance, closed and canted
    points: Outline = []  # of the scan, as far as the twin keeps them
    bed: Outline = []  # as measured
    profile: Outline = []  # that the ballast should have
    earlier: Outline = []  # a tunnel's lining in the epoch that it is compared with
    nearest: tuple[float, float] | None = None  # the obstacle
    position: Point | None = None  # of the middle of the rail tops
    measured: Outline = []  # what its finding measured: a spot, or a line from one place to another
    value: str = ""  # and what that gave, in words


class RegisterRow(BaseModel):
    """missing: in the register and not in the scan. extra: the reverse. outside: where the survey did not reach."""

    status: Literal["matched", "missing", "extra", "outside"]
    name: str
    kind: str
    asset: str | None = None
    position: Point
    distance: float | None = None  # in plan, between the register's position and the twin's
    properties: dict[str, Fact] = {}  # the row's other cells, by their columns' titles


class DesignMatch(BaseModel):
    """The stretch of a track that follows one alignment of the owner's design. Its `lift` and `slew` are series."""

    track: str
    alignment: str  # its name in the file
    start: float  # chainages
    end: float
    largest_slew: float
    largest_lift: float | None  # None if the design has no heights
    lowering: float = 0.0  # the length that lies above the design, which a tamper cannot mend


class ControlResidual(BaseModel):
    """The twin less the surveyed point. A rail top says nothing along the track. All None if nothing is there."""

    name: str
    kind: Literal["rail", "mast"]
    position: Point
    asset: str | None = None
    along: float | None = None
    across: float | None = None
    height: float | None = None
    blunder: bool = False  # the other points contradict it, so the adjustment and the accuracy leave it out


class Control(BaseModel):
    """The absolute accuracy: root mean squares of the residuals and, if `adjusted`, of the adjustment's own sigma."""

    residuals: list[ControlResidual]
    plan: float | None
    height: float | None
    adjusted: bool = False  # a survey was moved onto these points, and the residuals are what that left
    date: Day = None  # of that survey


class Gap(BaseModel):
    start: float  # chainages
    end: float


@brief
class SurveyQuality(BaseModel):
    """How well one track was surveyed."""

    track: str
    chainage: Numbers
    density: Numbers  # points/m² on the bed, at `chainage`
    noise: float | None  # of the points on the rails
    date: Day = None  # of the track's newest survey
    measured: float  # shares of the length that this survey gave, by basis
    estimated: float
    bridged: float
    earlier: float = 0.0  # the share that stands from earlier surveys; the four add up to 1
    gaps: list[Gap]  # where the rails were not seen


class Speed(BaseModel):
    """A stretch that is judged at a speed of its own, which the owner gave or a turnout's radius sets."""

    track: str
    start: float  # chainages
    end: float
    speed: float  # km/h


class Criteria(BaseModel):
    """What the findings are judged by."""

    speed: float  # km/h
    speed_assumed: bool
    limits: str  # the name of the set, and its speed class
    limits_assumed: bool  # the shipped set, and not the owner's
    outline: str
    outline_assumed: bool
    speeds: list[Speed] = []  # where `speed` does not hold
    sources: dict[str, str] = {}  # where each limit comes from, by its name in a limits file
    bases: Bases = Bases()
    feet: bool = False  # texts and tables are in feet and inches

    def quantities(self) -> dict[str, Quantity]:
        """QUANTITIES as they are shown: with the bases in their labels, and in these units."""
        sizes = {name: size for name, size in self.bases if name != "d1"}
        bases = {name: f"{size / FOOT:.3g} ft" if self.feet else f"{size:.3g} m" for name, size in sizes.items()}
        named = {name: each._replace(label=each.label.format(**bases)) for name, each in QUANTITIES.items()}
        return {name: in_feet(each) for name, each in named.items()} if self.feet else named


@brief
class Inspection(BaseModel):
    """A twin's measurements, and its findings against limits."""

    criteria: Criteria
    notes: list[str] = []  # what was assumed and what is not known, in sentences to show beside the findings
    unmeasured: list[str] = []  # sentences on what no survey gave a value of; they are among the notes too
    file_notes: list[str] = []  # on what was left out of the owner's files, or assumed; among the notes too
    findings: list[Defect] = []  # the open ones, one for each cause: by verdict, and then by harm
    closed: list[Defect] = []  # each as it was last confirmed, the latest to close first
    trends: list[Trend] = []  # those that reach a limit soonest first
    history: list[PastSeries] = []  # empty for a twin of one survey
    series: list[Series] = []
    sections: list[CrossSection] = []
    register_match: list[RegisterRow] | None = None  # None without a register
    design: list[DesignMatch] | None = None
    control: Control | None = None  # None: the absolute accuracy is unknown
    quality: list[SurveyQuality] = []
