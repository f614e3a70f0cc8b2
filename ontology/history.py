"""What is kept at hand of every epoch: its changes, and a line on each asset."""

from pydantic import BaseModel

from ontology.changes import Change, Registration
from ontology.detections import Point
from ontology.model import Assets, Track

FOLLOWED = ("station", "offset", "height", "lean", "length")  # the facts that an asset's history shows


class State(BaseModel):
    """An asset as an epoch left it. A track's position is its start."""

    id: str
    name: str
    type: str | None = None  # its class's IRI; None for a track
    position: Point
    measures: dict[str, float] = {}


class Record(BaseModel):
    changes: list[Change] = []
    registration: Registration | None = None  # None for the first epoch, which sets the frame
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
