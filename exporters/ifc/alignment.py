"""A track's IfcAlignment: its horizontal, vertical and cant layouts, their curves, and its stationing."""

import math
from collections.abc import Iterator

import numpy as np

from exporters.ifc.model import Entity, Key, Model
from exporters.ifc.project import UP, Project, add_axes, add_placement
from exporters.ifc.properties import add_alignment_psets, add_pset, length
from exporters.ifc.segments import Segment, as_written, cant_segments, horizontal_segments, vertical_segments
from exporters.ifc.shapes import add_representation, add_shape
from ontology.model import Track

REFERENT_SPACING = 1000.0  # m


def add_alignment(project: Project, track: Track) -> tuple[Entity, Entity]:
    """The IfcAlignment, and its IfcGradientCurve, along which assets are placed."""
    model, design = project.model, track.alignment
    plan = list(horizontal_segments(model, design, project.origin))
    profile = list(vertical_segments(model, design))
    cant = list(cant_segments(model, design, track.rail_head_distance))

    plan_curve = _add_curve(model, "IfcCompositeCurve", plan)
    gradient_curve = _add_curve(model, "IfcGradientCurve", profile, plan_curve)
    cant_curve = _add_curve(model, "IfcSegmentedReferenceCurve", cant, gradient_curve)
    footprint = add_representation(model, project.axis_context, "FootPrint", "Curve2D", plan_curve)
    shape = add_shape(model, footprint, add_representation(model, project.axis_context, "Axis", "Curve3D", cant_curve))
    key, placement = Key(track.id, "alignment"), add_placement(model, project.railway_placement)
    alignment = model.rooted("IfcAlignment", key, track.name, ObjectPlacement=placement, Representation=shape)

    layouts = [
        _add_layout(model, alignment, "Horizontal", plan),
        _add_layout(model, alignment, "Vertical", profile),
        _add_layout(model, alignment, "Cant", cant, RailHeadDistance=track.rail_head_distance),
    ]
    _nest(model, alignment, "layouts", layouts)
    _nest(model, alignment, "referents", list(_add_referents(project, track, alignment, plan_curve)))
    add_alignment_psets(model, alignment, design)
    return alignment, gradient_curve


def _add_curve(model: Model, ifc_class: str, segments: list[Segment], base: Entity | None = None) -> Entity:
    """An open curve of IfcCurveSegments. The schema requires that its last transition, and no other, is broken."""
    curve_segments = [
        model.add(
            "IfcCurveSegment",
            Transition="DISCONTINUOUS" if segment is segments[-1] else segment.transition,
            Placement=segment.placement,
            SegmentStart=model.typed("IfcLengthMeasure", segment.start),
            SegmentLength=model.typed("IfcLengthMeasure", segment.length),
            ParentCurve=segment.parent,
        )
        for segment in segments
    ]
    return model.add(ifc_class, Segments=curve_segments, SelfIntersect=False, BaseCurve=base)


def _add_layout(model: Model, alignment: Entity, kind: str, segments: list[Segment], **attributes: float) -> Entity:
    layout = model.rooted(f"IfcAlignment{kind}", model.key(alignment, kind), kind, **attributes)
    members = [
        model.rooted(
            "IfcAlignmentSegment", model.key(layout, str(i)), f"{kind[0]}{i}", DesignParameters=each.parameters
        )
        for i, each in enumerate(segments, 1)
    ]
    _nest(model, layout, "segments", members)
    return layout


def _add_referents(project: Project, track: Track, alignment: Entity, plan_curve: Entity) -> Iterator[Entity]:
    """An IfcReferent at the start and at each whole kilometre, linearly placed with a Cartesian fallback."""
    model, start = project.model, track.start_station
    first_whole = (start // REFERENT_SPACING + 1) * REFERENT_SPACING
    stations = np.r_[start, np.arange(first_whole, start + track.alignment.length, REFERENT_SPACING)]
    points, headings, _ = as_written(track.alignment).plan(stations - start)
    for station, (x, y), heading in zip(stations, points - project.origin, headings, strict=True):
        distance = model.typed("IfcLengthMeasure", station - start)
        point = model.add("IfcPointByDistanceExpression", DistanceAlong=distance, BasisCurve=plan_curve)
        placement = model.add(
            "IfcLinearPlacement",
            PlacementRelTo=alignment.ObjectPlacement,
            RelativePlacement=model.add("IfcAxis2PlacementLinear", Location=point),
            CartesianPosition=add_axes(model, (x, y, 0.0), (math.cos(heading), math.sin(heading), 0.0), UP),
        )
        name = "-" * int(station < 0) + "{}+{:03}".format(*divmod(int(abs(station)), 1000))
        key = model.key(alignment, name)
        referent = model.rooted("IfcReferent", key, name, ObjectPlacement=placement, PredefinedType="STATION")
        add_pset(model, referent, "Pset_Stationing", {"Station": length(station)})
        yield referent


def _nest(model: Model, whole: Entity, name: str, parts: list[Entity]) -> None:
    model.rooted("IfcRelNests", model.key(whole, name), RelatingObject=whole, RelatedObjects=parts)
