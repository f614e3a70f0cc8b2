"""A track's IfcAlignment: its horizontal, vertical and cant layouts, their curves, and its stationing."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from exporters.ids import distinct
from exporters.ifc.model import UP, Entity, Model
from exporters.ifc.pieces import add_pieces
from exporters.ifc.properties import add_alignment_psets, add_pset, length
from exporters.ifc.segments import Segment, as_written, cant_segments, horizontal_segments, vertical_segments
from exporters.ifc.shapes import add_representation, add_shape
from exporters.pieces import Workshop
from exporters.stationing import Mark, marks_along
from ontology.alignment import Alignment
from ontology.model import Track


class Aligned(NamedTuple):
    """What a track's alignment is made from."""

    id: str
    name: str
    design: Alignment
    rail_head_distance: float
    marks: list[Mark]
    in_km: bool


def add_alignments(model: Model, workshop: Workshop, tracks: list[Track]) -> list[list[Entity]]:
    """For each track its IfcAlignment, and its IfcGradientCurve, along which assets are placed."""
    contents = (
        Aligned(
            t.id,
            t.name,
            t.alignment.model_copy(update={"residuals": None}),
            t.rail_head_distance,
            marks_along(t),
            t.ruler.notation == "km",
        )
        for t in tracks
    )
    made = add_pieces(model, workshop, _add_alignment, [(each, ()) for each in contents])
    for track, (alignment, _) in zip(tracks, made, strict=True):
        add_alignment_psets(model, alignment, track)
    return made


def _add_alignment(model: Model, track: Aligned) -> list[list[Entity]]:
    design = track.design
    plan = list(horizontal_segments(model, design))
    profile = list(vertical_segments(model, design))
    cant = list(cant_segments(model, design, track.rail_head_distance))

    plan_curve = _add_curve(model, "IfcCompositeCurve", plan)
    gradient_curve = _add_curve(model, "IfcGradientCurve", profile, plan_curve)
    cant_curve = _add_curve(model, "IfcSegmentedReferenceCurve", cant, gradient_curve)
    footprint = add_representation(model, model.axis_context, "FootPrint", "Curve2D", plan_curve)
    shape = add_shape(model, footprint, add_representation(model, model.axis_context, "Axis", "Curve3D", cant_curve))
    key, placement = (track.id, "alignment"), model.placement(model.railway_placement)
    alignment = model.rooted("IfcAlignment", key, track.name, ObjectPlacement=placement, Representation=shape)

    layouts = [
        _add_layout(model, alignment, "Horizontal", plan),
        _add_layout(model, alignment, "Vertical", profile),
        _add_layout(model, alignment, "Cant", cant, RailHeadDistance=track.rail_head_distance),
    ]
    nest(model, alignment, "layouts", layouts)
    nest(model, alignment, "referents", list(_add_referents(model, track, alignment, plan_curve)))
    return [[alignment, gradient_curve]]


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
    layout = model.rooted(f"IfcAlignment{kind}", (alignment, kind), kind, **attributes)
    members = [
        model.rooted("IfcAlignmentSegment", (layout, str(i)), f"{kind[0]}{i}", DesignParameters=segment.parameters)
        for i, segment in enumerate(segments, 1)
    ]
    nest(model, layout, "segments", members)
    return layout


def _add_referents(model: Model, track: Aligned, alignment: Entity, plan_curve: Entity) -> Iterator[Entity]:
    """An IfcReferent at each mark of the chainage, linearly placed with a Cartesian fallback."""
    marks = track.marks
    points, headings, _ = as_written(track.design).plan([mark.distance for mark in marks])
    keys = distinct(mark.name for mark in marks)  # an equation may repeat a chainage
    for mark, key, (x, y), heading in zip(marks, keys, points - model.origin, headings, strict=True):
        distance = model.typed("IfcLengthMeasure", mark.distance)
        point = model.add("IfcPointByDistanceExpression", DistanceAlong=distance, BasisCurve=plan_curve)
        placement = model.add(
            "IfcLinearPlacement",
            PlacementRelTo=alignment.ObjectPlacement,
            RelativePlacement=model.add("IfcAxis2PlacementLinear", Location=point),
            CartesianPosition=model.axes((x, y, 0.0), (math.cos(heading), math.sin(heading), 0.0), UP),
        )
        kind = "STATION" if not mark.post else "KILOPOINT" if track.in_km else "MILEPOINT"
        referent = model.rooted(
            "IfcReferent", (alignment, key), mark.name, ObjectPlacement=placement, PredefinedType=kind
        )
        jump = {"IncomingStation": length(mark.back)} if mark.back != mark.ahead else {}
        add_pset(model, referent, "Pset_Stationing", {"Station": length(mark.ahead)} | jump)
        yield referent


def nest(model: Model, whole: Entity, name: str, parts: list[Entity]) -> None:
    model.rooted("IfcRelNests", (whole, name), RelatingObject=whole, RelatedObjects=parts)
