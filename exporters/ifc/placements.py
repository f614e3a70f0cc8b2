"""Where an asset's own frame is: by distance along its track's alignment, or by coordinates."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exporters.ifc.project import PRECISION, Frame, Project
from exporters.ifc.segments import as_written
from exporters.ifc.step import Token
from ontology.alignment import Alignment, Floats
from ontology.model import Asset, Track

# m. A reader that tilts or turns the frame a little would swing the far end of a longer body, such as a wire's.
LONGEST_REACH = 50.0
NEWTON_STEPS = 4  # each squares the error, which starts at centimetres or, without a station, at half of COARSE
COARSE = 10.0  # m between the stations that are tried for an asset that has none
NEGLIGIBLE = PRECISION / 10
LEAST_PACE = 0.1  # a point at a curve's centre has no nearest station; this bounds the step towards one


class Place(NamedTuple):
    """An asset's position from its track's gradient curve."""

    track: Track
    station: float  # in plan, square to the alignment
    heading: float
    offsets: tuple[float, float, float, float]  # distance along the curve, then left, up and ahead in its sloping frame


def find_places(assets: Sequence[Asset], tracks: Sequence[Track]) -> dict[str, Place]:
    """By asset id, for those that have a nearest track."""
    beside: dict[str, list[Asset]] = {}
    for asset in assets:
        for track_id in asset.relations.get("nearestTrack", [])[:1]:
            beside.setdefault(track_id, []).append(asset)
    places = {}
    for track in tracks:
        if own := beside.get(track.id):
            design = as_written(track.alignment)
            rows = _project(
                design, np.array([a.position for a in own]), np.array([_guess(design, a, track) for a in own])
            )
            for asset, (station, heading, along, left, up, ahead) in zip(own, rows.tolist(), strict=True):
                places[asset.id] = Place(track, track.start_station + station, heading, (along, left, up, ahead))
    return places


def is_compact(asset: Asset) -> bool:
    return all(math.dist(point, asset.position) <= LONGEST_REACH for bar in asset.body for point in bar.axis)


def add_linear(project: Project, curve: Token, place: Place, frame: Frame) -> Token:
    """Along the gradient curve, and by coordinates for readers that cannot follow curves."""
    step, (along, left, up, ahead) = project.step, place.offsets
    beyond = f"{ahead:.6f}" if abs(ahead) > NEGLIGIBLE else "$"  # only past an end of the curve, or at a kink
    point = step.line(
        f"IFCPOINTBYDISTANCEEXPRESSION(IFCLENGTHMEASURE({along:.6f}),{left:.6f},{up:.6f},{beyond},{curve})"
    )
    relative = step.line(f"IFCAXIS2PLACEMENTLINEAR({point},{_plumb(project)},$)")
    fallback = _add_frame(project, frame, project.frame)
    return step.line(f"IFCLINEARPLACEMENT({project.railway_placement},{relative},{fallback})")


def add_local(project: Project, frame: Frame, parent: Token, parent_frame: Frame) -> Token:
    return project.step.line(f"IFCLOCALPLACEMENT({parent},{_add_frame(project, frame, parent_frame)})")


def _add_frame(project: Project, frame: Frame, within: Frame) -> Token:
    step, turn = project.step, frame.heading - within.heading
    point = step.line("IFCCARTESIANPOINT(({:.6f},{:.6f},{:.6f}))".format(*within.own(np.array(frame.at)).tolist()))
    ahead = step.line(f"IFCDIRECTION(({math.cos(turn):.9f},{math.sin(turn):.9f},0.))")
    return step.line(f"IFCAXIS2PLACEMENT3D({point},{_plumb(project)},{ahead})")


def _plumb(project: Project) -> Token:
    return project.step.shared("IFCDIRECTION((0.,0.,1.))")


def _guess(design: Alignment, asset: Asset, track: Track) -> float:
    """The fact `station` runs along the measured centreline, which is nearly the alignment."""
    if isinstance(station := asset.facts.get("station"), int | float):
        return station - track.start_station
    stations = np.arange(0, design.length + COARSE, COARSE)
    return float(stations[np.linalg.norm(design.plan(stations)[0] - asset.position[:2], axis=1).argmin()])


def _project(design: Alignment, points: Floats, along: Floats) -> Floats:
    """Rows of station, heading and offsets, from the foot of each point's perpendicular on the sloping curve."""
    ahead, pace = np.zeros(len(along)), np.ones(len(along))
    for _ in range(NEWTON_STEPS + 1):
        along = (along + ahead / pace).clip(0, design.length).round(6)
        (plan, heading, curvature), (height, gradient) = design.plan(along), design.profile(along)
        (east, north), rise, slope = (points[:, :2] - plan).T, points[:, 2] - height, np.hypot(1, gradient)
        level, left = east * np.cos(heading) + north * np.sin(heading), north * np.cos(heading) - east * np.sin(heading)
        ahead, up = (level + rise * gradient) / slope, (rise - level * gradient) / slope
        pace = (1 - curvature * left).clip(LEAST_PACE)
        if abs(ahead).max() < NEGLIGIBLE:
            break
    return np.column_stack([along + level / pace, heading, along, left, up, ahead])
