"""Reads the alignments of an IFC 4.3 file from their layouts, in map coordinates."""

import cmath
import re
from typing import Any

import ifcopenshell
import ifcopenshell.util.placement
import ifcopenshell.util.unit

from ontology.alignment import CantElement, VerticalElement
from twin.inputs.designs.model import Design, PlanElement
from twin.inputs.ifc_files import open_ifc, step_text

# The layouts are the same in every draft of the schema, and IfcOpenShell knows only the last.
DRAFTS = re.compile(r"FILE_SCHEMA\s*\(\s*\(\s*'IFC4X3\w*'", re.IGNORECASE)
PLAN, PROFILE = ("LINE", "CIRCULARARC", "CLOTHOID"), ("CONSTANTGRADIENT", "CIRCULARARC", "PARABOLICARC")


def read_ifc(data: bytes) -> list[Design]:
    """A design for each IfcAlignment. Raises ValueError, with the cause."""
    text, count = DRAFTS.subn("FILE_SCHEMA(('IFC4X3_ADD2'", step_text(data), 1)
    if not count:
        raise ValueError("it is not IFC 4.3, the first version with railway alignments")
    file = open_ifc(text)
    try:
        return [_design(file, alignment) for alignment in file.by_type("IfcAlignment")]
    except (ifcopenshell.Error, AttributeError, TypeError, IndexError, RuntimeError) as error:
        raise ValueError("its alignments are damaged or lack their parameters") from error


def _design(file: Any, alignment: Any) -> Design:
    unit = ifcopenshell.util.unit.calculate_unit_scale(file)
    radian = ifcopenshell.util.unit.calculate_unit_scale(file, "PLANEANGLEUNIT")
    placement = ifcopenshell.util.placement.get_local_placement(alignment.ObjectPlacement)
    origin, turn, height = unit * complex(*placement[:2, 3]), complex(*placement[:2, 0]), unit * placement[2, 3]
    for to_map in file.by_type("IfcMapConversion")[:1]:
        named = to_map.TargetCRS.MapUnit
        map_unit = unit if named is None else ifcopenshell.util.unit.get_unit_scale(named)
        x_axis = complex(1 if to_map.XAxisAbscissa is None else to_map.XAxisAbscissa, to_map.XAxisOrdinate or 0)
        axis = cmath.rect(1, cmath.phase(x_axis))
        axis *= to_map.Scale * map_unit / unit if to_map.Scale else 1
        origin, turn = map_unit * complex(to_map.Eastings, to_map.Northings) + axis * origin, axis * turn
        height += map_unit * to_map.OrthogonalHeight
    scale = unit * abs(turn)
    design = Design(alignment.Name or "", [])
    for each in _segments(alignment, "Horizontal", PLAN):
        first, last = (1 / (r * scale) if r else 0.0 for r in (each.StartRadiusOfCurvature, each.EndRadiusOfCurvature))
        start = origin + turn * unit * complex(*each.StartPoint.Coordinates[:2])
        if each.SegmentLength > 0:
            direction = each.StartDirection * radian + cmath.phase(turn)
            last = first if each.PredefinedType == "CIRCULARARC" else last
            design.plan.append(PlanElement(start, direction, each.SegmentLength * scale, first, last))
    for each in _segments(alignment, "Vertical", PROFILE):
        span = {"start": each.StartDistAlong * scale, "length": each.HorizontalLength * scale}
        gradients = {"start_gradient": each.StartGradient, "end_gradient": each.EndGradient}
        design.vertical.append(VerticalElement(start_height=height + each.StartHeight * unit, **span, **gradients))
    for each in _segments(alignment, "Cant", ("CONSTANTCANT", "LINEARTRANSITION")):
        span = {"start": each.StartDistAlong * scale, "length": each.HorizontalLength * scale}
        rails = {"start_left": each.StartCantLeft * unit, "start_right": each.StartCantRight * unit}
        rails["end_left"] = rails["start_left"] if each.EndCantLeft is None else each.EndCantLeft * unit
        rails["end_right"] = rails["start_right"] if each.EndCantRight is None else each.EndCantRight * unit
        design.cant.append(CantElement(**span, **rails))
    return design


def _segments(alignment: Any, layout: str, known: tuple[str, ...]) -> list[Any]:
    def nested(whole: Any, kind: str) -> list[Any]:
        return [part for nest in whole.IsNestedBy for part in nest.RelatedObjects if part.is_a(kind)]

    layouts = nested(alignment, f"IfcAlignment{layout}")[:1]
    segments = [part.DesignParameters for each in layouts for part in nested(each, "IfcAlignmentSegment")]
    if unknown := {each.PredefinedType for each in segments} - set(known):
        raise ValueError(f"it has a segment of type {min(unknown)}, and only {', '.join(known)} are read")
    return segments
