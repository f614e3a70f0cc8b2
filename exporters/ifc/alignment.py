"""A track's IfcAlignment: three layouts, the curves that draw them, and the start of its stationing."""

import math

from exporters.ifc import properties
from exporters.ifc.project import Project, add_frame, add_placement, add_shape
from exporters.ifc.segments import Segment, cant_segments, horizontal_segments, vertical_segments
from exporters.ifc.step import Rooted, Step, Token, enum, typed
from ontology.model import Track


def add_alignment(project: Project, track: Track) -> Rooted:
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
    _nest(step, alignment, "referents", [_add_start(project, track, alignment, placement, plan_curve)])
    properties.describe_fit(step, alignment, design)
    return alignment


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


def _add_start(project: Project, track: Track, alignment: Rooted, parent: Token, plan_curve: Token) -> Rooted:
    """Station 0, placed along the plan curve, and by coordinates for readers that cannot follow curves."""
    step, (x, y), heading = project.step, track.alignment.start, track.alignment.direction
    point = step.add("IfcPointByDistanceExpression", typed("IfcLengthMeasure", 0.0), None, None, None, plan_curve)
    at = (x - project.origin[0], y - project.origin[1], 0.0)
    fallback = add_frame(step, at, (0.0, 0.0, 1.0), (math.cos(heading), math.sin(heading), 0.0))
    placement = step.add("IfcLinearPlacement", parent, step.add("IfcAxis2PlacementLinear", point, None, None), fallback)
    referent = step.root("IfcReferent", alignment.child("start"), "0+000", None, placement, None, enum("STATION"))
    properties.add_set(step, referent, "Pset_Stationing", {"Station": properties.length(0.0)})
    return referent


def _nest(step: Step, whole: Rooted, name: str, parts: list[Rooted]) -> None:
    step.root("IfcRelNests", whole.child(name), None, whole, parts)
