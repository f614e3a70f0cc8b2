"""Where assets are: bodies by coordinates, which every viewer follows, and a referent along the alignment for each."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exporters.ifc.model import PRECISION, UP, Entity, Frame, Model
from exporters.ifc.properties import add_pset, length
from exporters.ifc.segments import as_written
from ontology.alignment import Alignment, Floats
from ontology.detections import Point
from ontology.model import Asset, Track

MAX_REACH = 50.0  # m from its origin within which a body is turned with the track; a longer one keeps the grid's axes
NEWTON_STEPS = 4  # each squares the error, which starts at centimetres or, without a station, at half of COARSE_STEP
COARSE_STEP = 10.0  # m between the stations that are tried for an asset that has none
NEGLIGIBLE = PRECISION / 10  # m
DECIMALS, DIRECTION_DECIMALS = 6, 9  # of lengths and unit vectors: both placements then agree well within PRECISION
MIN_ARC_RATIO = 0.1  # a point at a curve's centre has no nearest station; this bounds the step towards one


class LinearPosition(NamedTuple):
    """An asset's position relative to its track's gradient curve, in metres and radians."""

    track: str  # its id
    station: float  # in plan, square to the alignment
    heading: float
    offsets: list[float]  # distance along the curve, then left, up and ahead in its sloping frame
    name: str  # its chainage as it is written
    chainage: float


def linear_positions(assets: Sequence[Asset], tracks: Sequence[Track]) -> dict[str, LinearPosition]:
    """The linear position of each asset that has a nearest track, by asset id."""
    by_track, positions = defaultdict(list), {}
    for asset in assets:
        for track_id in asset.relations.get("nearestTrack", [])[:1]:
            by_track[track_id].append(asset)
    for track in tracks:
        if nearby := by_track[track.id]:
            design = as_written(track.alignment)
            initial = np.array([_initial_distance(design, asset, track) for asset in nearby])
            rows = _project_points(design, np.array([asset.position for asset in nearby]), initial).tolist()
            for asset, (along, heading, *offsets) in zip(nearby, rows, strict=True):
                station, offsets = track.start_station + along, [round(each, DECIMALS) for each in offsets]
                name = asset.facts.get("writtenChainage") or track.ruler.text_at(station)
                chainage = asset.facts["chainage"] if "chainage" in asset.facts else track.ruler.at(station)
                positions[asset.id] = LinearPosition(track.id, station, heading, offsets, str(name), float(chainage))
    return positions


def frame_of(asset: Asset, position: LinearPosition | None) -> Frame:
    """The frame of an asset's body."""
    compact = all(math.dist(point, asset.position) <= MAX_REACH for bar in asset.body for point in bar.axis)
    return Frame(asset.position, position.heading if position and compact else 0.0)


def add_referent(model: Model, product: Entity, place: Point, own: LinearPosition, curve: Entity) -> Entity:
    """An IfcReferent at an asset's place, which ties its product to the alignment and has its chainage."""
    placement = _add_linear_placement(model, curve, own.offsets, Frame(place, own.heading))
    referent = model.rooted(
        "IfcReferent", (product, "referent"), own.name, ObjectPlacement=placement, PredefinedType="POSITION"
    )
    add_pset(model, referent, "Pset_Stationing", {"Station": length(own.chainage)})
    model.rooted(
        "IfcRelPositions", (referent, "positions"), RelatingPositioningElement=referent, RelatedProducts=[product]
    )
    return referent


def _add_linear_placement(model: Model, curve: Entity, offsets: list[float], frame: Frame) -> Entity:
    """An IfcLinearPlacement on a gradient curve, with a Cartesian fallback for readers that cannot follow curves."""
    along, left, up, ahead = offsets
    point = model.add(
        "IfcPointByDistanceExpression",
        DistanceAlong=model.typed("IfcLengthMeasure", along),
        OffsetLateral=left,
        OffsetVertical=up,
        OffsetLongitudinal=ahead if abs(ahead) > NEGLIGIBLE else None,  # past an end, or at a kink
        BasisCurve=curve,
    )
    axes = model.add("IfcAxis2PlacementLinear", Location=point, Axis=model.shared("IfcDirection", DirectionRatios=UP))
    parent, fallback = model.railway_placement, _add_relative_axes(model, frame, model.frame)
    return model.add("IfcLinearPlacement", PlacementRelTo=parent, RelativePlacement=axes, CartesianPosition=fallback)


def add_local_placement(model: Model, frame: Frame, parent: Entity, parent_frame: Frame) -> Entity:
    axes = _add_relative_axes(model, frame, parent_frame)
    return model.add("IfcLocalPlacement", PlacementRelTo=parent, RelativePlacement=axes)


def _add_relative_axes(model: Model, frame: Frame, parent: Frame) -> Entity:
    location = tuple(round(value, DECIMALS) for value in parent.to_local(np.array(frame.origin)).tolist())
    turn = frame.heading - parent.heading
    x = round(math.cos(turn), DIRECTION_DECIMALS), round(math.sin(turn), DIRECTION_DECIMALS), 0.0
    return model.axes(location, x, UP)


def _initial_distance(design: Alignment, asset: Asset, track: Track) -> float:
    """A first distance along the alignment: from the fact `station`, or else the nearest of coarse samples."""
    if isinstance(station := asset.facts.get("station"), int | float):
        return station - track.start_station
    stations = np.arange(0, design.length + COARSE_STEP, COARSE_STEP)
    return float(stations[np.linalg.norm(design.plan(stations)[0] - asset.position[:2], axis=1).argmin()])


def _project_points(design: Alignment, points: Floats, along: Floats) -> Floats:
    """(n, 6): station, heading and offsets of points (n, 3), projected onto the gradient curve by Newton's method."""
    ahead, arc_ratio = np.zeros(len(along)), np.ones(len(along))
    for _ in range(NEWTON_STEPS + 1):
        along = (along + ahead / arc_ratio).clip(0, design.length).round(DECIMALS)
        (plan, heading, curvature), (height, gradient) = design.plan(along), design.profile(along)
        (east, north), rise, slope = (points[:, :2] - plan).T, points[:, 2] - height, np.hypot(1, gradient)
        level, left = east * np.cos(heading) + north * np.sin(heading), north * np.cos(heading) - east * np.sin(heading)
        ahead, up = (level + rise * gradient) / slope, (rise - level * gradient) / slope
        arc_ratio = (1 - curvature * left).clip(MIN_ARC_RATIO)
        if abs(ahead).max() < NEGLIGIBLE:
            break
    return np.column_stack([along + level / arc_ratio, heading, along, left, up, ahead])
