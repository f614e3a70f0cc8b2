"""A twin over time: what each survey observed, the ledger of identity, and the record that follows from them."""

from pydantic import BaseModel

from ontology.changes import Change, Registration
from ontology.columns import Points
from ontology.detections import Detection, Point
from ontology.model import Assets, Track

FOLLOWED = ("station", "offset", "height", "lean", "length")  # the facts that an asset's history shows


class State(BaseModel):
    """An asset as an epoch left it. A track's position is its start."""

    id: str
    name: str
    type: str | None = None  # its class's IRI; None for a track
    position: Point
    measures: dict[str, float] = {}


class Observation(BaseModel):
    """What one survey showed, alone and in its own frame. The rules have yet to say what each shape is."""

    id: str  # a UUID from the scans' hashes, from which those of its tracks and shapes derive
    tracks: list[Track]
    detections: list[Detection]


class Given(State):
    """An id and a name that were given out, and the thing as it first was. A track's position is its station 0."""

    heading: float | None = None  # of a track there, in radians from +x


class Axis(BaseModel):
    """A line that carries chainage. It crosses gaps, and outlives the track that it was taken from."""

    points: Points
    start: float  # the station of its first point
    own: bool  # its chainage is its own, and not taken from an earlier axis beside it


class Ledger(BaseModel):
    """Which observations are one asset, every id and name ever given out, and the line's axes. It only grows."""

    given: list[Given] = []  # an asset is here once for each class that it has had a name in
    same: dict[str, str] = {}  # an asset's id, by that of each of its observations
    numbers: dict[str, int] = {}  # by label, the highest that names had which are not in `given`
    axes: list[Axis] = []


class Record(BaseModel):
    """An epoch's changes, and a line on each asset after it."""

    changes: list[Change] = []
    registration: Registration | None = None  # None for an epoch that sets the frame
    states: list[State] = []


def states_of(assets: Assets) -> list[State]:
    states = [_track_state(track) for track in assets.tracks]
    for asset in assets.named():
        measures = {name: value for name in FOLLOWED if isinstance(value := asset.facts.get(name), int | float)}
        states.append(State(id=asset.id, name=asset.name, type=asset.type, position=asset.position, measures=measures))
    return states


def _track_state(track: Track) -> State:
    measures = {"length": round(float(track.alignment.length), 3)}
    if measured := [gauge for gauge, basis in zip(track.gauge, track.basis, strict=True) if basis == "measured"]:
        measures |= {"minGauge": min(measured), "maxGauge": max(measured)}
    return State(id=track.id, name=track.name, position=track.centreline[0], measures=measures)
