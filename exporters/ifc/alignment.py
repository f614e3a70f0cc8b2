"""A track's IfcAlignment: three layouts, the curves that draw them, and its stationing."""

import math
from collections.abc import Iterator

import numpy as np

from exporters.ifc import properties
from exporters.ifc.project import Project, add_frame, add_placement, add_shape
from exporters.ifc.segments import Segment, as_written, cant_segments, horizontal_segments, vertical_segments
from exporters.ifc.step import Rooted, Step, Token, enum, typed
from ontology.model import Track

STATION_STEP = 1000.0  # m between referents


def add_alignment(project: Project, track: Track) -> tuple[Rooted, Token]:
    """The alignment, and its gradient curve, along which assets are placed."""
    step, design = project.step, track.alignment
    plan = list(horizontal_segments(step, design, project.origin))
    profile = list(vertical_segments(step, design))
    cant = list(cant_segments(step, design, track.rail_head_distance))

    plan_curve = step.add("IfcCompositeCurve", _add_pieces(step, plan), False)
    profile_curve = step.add("IfcGradientCurve", _add_pieces(step, profile), False, plan_curve, None)
    cant_curve = step.add("IfcSegmentedReferenceCurve", _add_pieces(step, cant), False, profile_curve, None)
    context = project.axis_context
    shape = add_shape(step, (context, "FootPrint", "Curve2D", plan_curve), (context, "Axis", "Curve3D", cant_curve))
    placement = add_placement(step, project.railway_placement)
    alignment = step.root("IfcAlignment", (track.id, "alignment"), track.name, None, placement, shape, None)

    layouts = [
        _add_layout(step, alignment, "Horizontal", plan),
        _add_layout(step, alignment, "Vertical", profile),
        _add_layout(step, alignment, "Cant", cant, track.rail_head_distance),
    ]
    _nest(step, alignment, "layouts", layouts)
    _nest(step, alignment, "referents", list(_add_stations(project, track, alignment, placement, plan_curve)))
    properties.describe_fit(step, alignment, design)
    method: properties.Values = {"LRMType": [properties.label("LRM_ABSOLUTE")], "LRMUnit": properties.label("metre")}
    properties.add_set(step, alignment, "Pset_LinearReferencingMethod", method)
    return alignment, profile_curve


def _add_pieces(step: Step, segments: list[Segment]) -> list[Token]:
    """The schema has an open curve end in its only discontinuous transition."""
    pieces = []
    for segment in segments:
        transition = enum("DISCONTINUOUS" if segment is segments[-1] else segment.transition)
        trim = [typed("IfcLengthMeasure", distance) for distance in (segment.start, segment.length)]
        pieces.append(step.add("IfcCurveSegment", transition, segment.placement, *trim, segment.parent))
    return pieces


def _add_layout(step: Step, alignment: Rooted, kind: str, segments: list[Segment], *attributes: float) -> Rooted:
    layout = step.root(f"IfcAlignment{kind}", alignment.child(kind), kind, None, None, None, *attributes)
    members = [
        step.root("IfcAlignmentSegment", layout.child(str(i)), f"{kind[0]}{i}", None, None, None, segment.parameters)
        for i, segment in enumerate(segments, 1)
    ]
    _nest(step, layout, "segments", members)
    return layout


def _add_stations(project: Project, track: Track, alignment: Rooted, parent: Token, curve: Token) -> Iterator[Rooted]:
    """The start and each whole kilometre: on the plan curve, and by coordinates for readers that cannot follow it."""
    step, start = project.step, track.start_station
    chainages = np.r_[
        start, np.arange((start // STATION_STEP + 1) * STATION_STEP, start + track.alignment.length, STATION_STEP)
    ]
    stations = chainages - start
    points, headings, _ = as_written(track.alignment).plan(stations)
    for station, chainage, (x, y), heading in zip(stations, chainages, points - project.origin, headings, strict=True):
        point = step.add("IfcPointByDistanceExpression", typed("IfcLengthMeasure", station), None, None, None, curve)
        fallback = add_frame(step, (x, y, 0.0), (0.0, 0.0, 1.0), (math.cos(heading), math.sin(heading), 0.0))
        relative = step.add("IfcAxis2PlacementLinear", point, None, None)
        placement = step.add("IfcLinearPlacement", parent, relative, fallback)
        name = "-" * int(chainage < 0) + "{}+{:03}".format(*divmod(int(abs(chainage)), 1000))
        referent = step.root("IfcReferent", alignment.child(name), name, None, placement, None, enum("STATION"))
        properties.add_set(step, referent, "Pset_Stationing", {"Station": properties.length(chainage)})
        yield referent


def _nest(step: Step, whole: Rooted, name: str, parts: list[Rooted]) -> None:
    step.root("IfcRelNests", whole.child(name), None, whole, parts)
