"""What buildingSMART's validation service demands of a file like ours, beyond the schema, by rule code."""

import re
from itertools import pairwise

import ifcopenshell
import ifcopenshell.util.element
import ifcopenshell.util.placement
import ifcopenshell.util.pset
import numpy as np
import pyproj

from ifc_checks import axis, frames, layouts, parameters

PARENT_CURVES = {
    "LINE": "IfcLine",
    "CIRCULARARC": "IfcCircle",
    "CLOTHOID": "IfcClothoid",
    "CONSTANTGRADIENT": "IfcLine",
    "PARABOLICARC": "IfcPolynomialCurve",
    "CONSTANTCANT": "IfcLine",
    "LINEARTRANSITION": "IfcClothoid",
}
WHOLES = {  # the first that fits
    "IfcSite": "IfcProject",
    "IfcFacility": "IfcSite",
    "IfcRailwayPart": "IfcRailway",
    "IfcFacilityPartCommon": "IfcFacility",
}
FOLLOWED_INVERSES = ("StyledByItem", "HasCoordinateOperation", "HasSubContexts", "WellKnownText")


def broken_rules(path):
    """The codes of the rules that the file breaks, warnings included. A local twin breaks GRF003: it has no CRS."""
    model = ifcopenshell.open(str(path))
    verdicts = [*_general(model), *_georeferencing(model), *_property_sets(model), *_placements(model)]
    for alignment in model.by_type("IfcAlignment"):
        verdicts += _alignment(model, alignment)
    return sorted({code for code, met in verdicts if not met})


def _general(model):
    ids = [entity.GlobalId for entity in model.by_type("IfcRoot")]
    yield "PJS003", len(set(ids)) == len(ids) and all(re.fullmatch(r"[0-3][\w$]{21}", i) for i in ids)
    for part in model.by_type("IfcSpatialElement"):
        whole = next(whole for kind, whole in WHOLES.items() if part.is_a(kind))
        yield "SPS002", [rel.RelatingObject.is_a(whole) for rel in part.Decomposes] == [True]
        yield "SPS008", not part.Representation
    for product in model.by_type("IfcProduct"):
        containers = len(getattr(product, "ContainedInStructure", ()))
        if product.is_a("IfcElement"):
            yield "SPS007", containers + len(product.Decomposes) == 1
            for relation in product.Decomposes:
                placement, whole = product.ObjectPlacement, relation.RelatingObject.ObjectPlacement
                yield "OJP001", placement.is_a("IfcLocalPlacement") and placement.PlacementRelTo == whole
        else:
            yield "SPS007", containers == product.is_a("IfcAnnotation")
        yield "OJT001", getattr(product, "PredefinedType", None) != "USERDEFINED" or product.ObjectType
    reached, pending = set(), list(model.by_type("IfcRoot"))
    while pending:
        entity = pending.pop()
        if isinstance(entity, ifcopenshell.entity_instance) and entity.id() not in reached:
            reached.add(entity.id())
            pending += model.traverse(entity, max_levels=1)
            pending += [other for name in FOLLOWED_INVERSES for other in getattr(entity, name, ())]
    yield "IFC105", reached >= {entity.id() for entity in model}


def _georeferencing(model):
    contexts = model.by_type("IfcGeometricRepresentationContext", include_subtypes=False)
    yield "GRF001", len({context.HasCoordinateOperation for context in contexts}) == 1
    yield "GEM052", all(context.HasSubContexts for context in contexts)
    yield "GRF003", model.by_type("IfcProjectedCRS")
    for conversion in model.by_type("IfcMapConversion"):
        crs = conversion.TargetCRS
        yield "GRF004", crs.Name == "WKT" or (re.fullmatch(r"EPSG:\d+", crs.Name) and pyproj.CRS(crs.Name).is_projected)
        yield "GRF005", conversion.Scale == 1 and (crs.MapUnit.Prefix, crs.MapUnit.Name) == (None, "METRE")
        yield "GRF006", (crs.Name == "WKT") == bool(crs.WellKnownText)
        yield "GRF007", not crs.VerticalDatum or pyproj.CRS(crs.VerticalDatum).is_vertical


def _property_sets(model):
    templates = ifcopenshell.util.pset.get_template("IFC4X3")
    for relation in model.by_type("IfcRelDefinesByProperties"):
        found = relation.RelatingPropertyDefinition
        if found.Name.startswith("Railtwin_"):
            continue
        template = templates.get_by_name(found.Name)
        yield "PSE002", template
        if not template:
            continue
        uses = [[*use.split("/"), None] for use in template.ApplicableEntity.split(",")]
        for owner in relation.RelatedObjects:
            yield "PSE001", any(owner.is_a(use[0]) and (not use[1] or use[1] == owner.PredefinedType) for use in uses)
        members = {member.Name: member for member in template.HasPropertyTemplates}
        if found.is_a("IfcElementQuantity"):
            yield "QTY001", found.MethodOfMeasurement == "BaseQuantities"
            yield "QTY001", all(quantity.Name in members for quantity in found.Quantities)
            continue
        for value in found.HasProperties:
            member = members[value.Name]
            if member.Enumerators:
                choices = [choice.wrappedValue for choice in member.Enumerators.EnumerationValues]
                yield "PSE001", all(choice.wrappedValue in choices for choice in value.EnumerationValues)
            else:
                yield "PSE001", value.NominalValue.is_a() == member.PrimaryMeasureType


def _alignment(model, alignment):
    precision = alignment.Representation.Representations[0].ContextOfItems.Precision
    kinds = [layout.is_a() for layout in layouts(alignment)]
    yield "ALB031", kinds == ["IfcAlignmentHorizontal", "IfcAlignmentVertical", "IfcAlignmentCant"]
    yield "ALB004", ifcopenshell.util.element.get_aggregate(alignment).is_a("IfcProject")
    yield "ALB030", alignment.ObjectPlacement.is_a("IfcLocalPlacement")
    views = [(s.RepresentationIdentifier, s.RepresentationType) for s in alignment.Representation.Representations]
    yield "ALS005", views == [("FootPrint", "Curve2D"), ("Axis", "Curve3D")]
    curves = [axis(alignment).BaseCurve.BaseCurve, axis(alignment).BaseCurve, axis(alignment)]
    yield (
        "ALB021",
        [c.is_a() for c in curves] == ["IfcCompositeCurve", "IfcGradientCurve", "IfcSegmentedReferenceCurve"],
    )

    for layout, curve in zip(layouts(alignment), curves, strict=True):
        designs, pieces = parameters(layout), curve.Segments
        yield "ALB002", all(design.is_a() == f"{layout.is_a()}Segment" for design in designs)
        yield "ALB015", (designs[-1].SegmentLength if curve is curves[0] else designs[-1].HorizontalLength) == 0
        yield "ALS015", pieces[-1].SegmentLength.wrappedValue == 0 and pieces[-1].Transition == "DISCONTINUOUS"
        yield "ALB022", len(designs) == len(pieces)
        yield "ALB023", [PARENT_CURVES[d.PredefinedType] for d in designs] == [p.ParentCurve.is_a() for p in pieces]
        yield "ALS012", all(p.SegmentStart.is_a() == p.SegmentLength.is_a() == "IfcLengthMeasure" for p in pieces)

    plan, profile = (parameters(layout) for layout in layouts(alignment)[:2])
    yield "ALS016", _joined(curves[0], [design.SegmentLength for design in plan], precision)
    yield "ALS017", _joined(curves[1], [design.HorizontalLength for design in profile], precision)
    for design in profile:
        if design.PredefinedType == "PARABOLICARC":
            radius = design.HorizontalLength / (design.EndGradient - design.StartGradient)
            yield "ALB012", abs(design.RadiusOfCurvature - radius) < 0.001
        else:
            yield "ALB012", design.RadiusOfCurvature is None

    referents = [item for nest in alignment.IsNestedBy for item in nest.RelatedObjects if item.is_a("IfcReferent")]
    yield "ALB010", referents


def _placements(model):
    precision = model.by_type("IfcGeometricRepresentationContext", include_subtypes=False)[0].Precision
    for placement in model.by_type("IfcLinearPlacement"):
        along, fallback = (
            ifcopenshell.util.placement.get_axis2placement(frame)
            for frame in (placement.RelativePlacement, placement.CartesianPosition)
        )
        yield "LIP002", np.allclose(along, fallback, 0, precision)


def _joined(curve, lengths, precision):
    """Whether each piece ends at the next one's placement, and in its direction where the transition says so."""
    for (piece, following), length in zip(pairwise(curve.Segments), lengths, strict=False):
        end, start = frames(piece, [length])[0], following.Placement
        if np.linalg.norm(end[:2, 3] - start.Location.Coordinates) > precision:
            return False
        if (
            "GRADIENT" in piece.Transition
            and np.linalg.norm(end[:2, 0] - start.RefDirection.DirectionRatios) > precision
        ):
            return False
    return True
