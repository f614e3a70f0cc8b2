"""An alignment's elements as IFC segments, each with its design parameters and its geometry.

Every layout ends in a segment of no length, which marks the end point.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from exporters.ifc.model import PRECISION, Entity, Model
from ontology.alignment import Alignment, CantElement, Floats, HorizontalElement, VerticalElement, evaluate_plan

# Readers integrate a clothoid from its inflection point, which lies far away if its radii are nearly equal.
# ifcopenshell then errs by about this share of the length, times the square of the turn (rad) from that point.
CLOTHOID_ERROR = 1e-7
CLOTHOID_TOLERANCE = PRECISION / 2  # m, so that what is placed along a curve meets its coordinates
ARC_PAIR_ERROR = 1 / 324  # two arcs miss a clothoid by this, times its change of curvature, times its length squared
SAME_GRADIENT = 1e-9  # a micrometre in a kilometre
MIN_RISE = 1e-7  # m: stands in for no rise, which a clothoid cannot express
RAMP_END = 0.001  # m of constant cant between a ramp and a step; the steepest ramp moves micrometres in it
CANT_DECIMALS = 9  # of a metre: rail heights that differ only by floating-point error then compare equal
ORIGIN_2D = (0.0, 0.0)


class Segment(NamedTuple):
    """An IfcAlignmentParameterSegment, and the attributes of the IfcCurveSegment that represents it."""

    parameters: Entity
    placement: Entity
    parent: Entity
    start: float  # m along the parent curve
    length: float  # m along the parent curve; negative runs against it
    transition: str  # the IfcTransitionCode to the next segment


def as_written(alignment: Alignment) -> Alignment:
    """The alignment as the file has it, with its nearly circular clothoids replaced by arcs."""
    horizontal = [
        HorizontalElement(
            type="clothoid" if first != last else "arc" if first else "line",
            length=length,
            start_radius=1 / first if first else None,
            end_radius=1 / last if last else None,
        )
        for length, first, last in _plan_pieces(alignment)
    ]
    return alignment.model_copy(update={"horizontal": horizontal})


def horizontal_segments(model: Model, alignment: Alignment) -> Iterator[Segment]:
    pieces = _plan_pieces(alignment)
    lengths, firsts, lasts = np.array(pieces).T
    points, headings, _ = evaluate_plan(alignment.direction, lengths, firsts, lasts, np.r_[0, lengths.cumsum()])
    points += complex(*alignment.start) - complex(*model.origin)
    pieces.append((0.0, 0.0, 0.0))
    following = [*firsts[1:], 0.0, 0.0]
    for (length, first, last), point, heading, after in zip(pieces, points, headings, following, strict=True):
        start, run = 0.0, length
        if first != last:
            rate = (last - first) / length
            kind, parent, start = "CLOTHOID", _add_clothoid(model, rate), first / rate
        elif first:
            kind, parent = "CIRCULARARC", model.add("IfcCircle", Position=model.axes(ORIGIN_2D), Radius=1 / abs(first))
            run = math.copysign(length, first)
        else:
            kind, parent = "LINE", model.once(_add_line)
        at = (point.real, point.imag)
        parameters = model.add(
            "IfcAlignmentHorizontalSegment",
            StartPoint=model.add("IfcCartesianPoint", Coordinates=at),
            StartDirection=heading % math.tau,
            StartRadiusOfCurvature=1 / first if first else 0.0,
            EndRadiusOfCurvature=1 / last if last else 0.0,
            SegmentLength=length,
            PredefinedType=kind,
        )
        transition = "CONTSAMEGRADIENTSAMECURVATURE" if math.isclose(last, after) else "CONTSAMEGRADIENT"
        placement = model.axes(at, (math.cos(heading), math.sin(heading)))
        yield Segment(parameters, placement, parent, start, run, transition)


def vertical_segments(model: Model, alignment: Alignment) -> Iterator[Segment]:
    starts, ends = _spans(alignment.vertical, alignment.length)
    heights, firsts = alignment.profile(starts)
    lasts = alignment.profile(np.nextafter(ends, 0))[1]
    following = [*firsts[1:], firsts[-1]]
    for start, length, height, first, last, after in zip(
        starts, ends - starts, heights, firsts, lasts, following, strict=True
    ):
        if length and abs(last - first) > SAME_GRADIENT:
            kind, radius = "PARABOLICARC", length / (last - first)
            terms = (height, first, 1 / (2 * radius))
            axes = model.axes(ORIGIN_2D)
            parent = model.add("IfcPolynomialCurve", Position=axes, CoefficientsX=(0.0, 1.0), CoefficientsY=terms)
        else:
            kind, radius, parent, last = "CONSTANTGRADIENT", None, model.once(_add_line), first
        profile = {"StartHeight": height, "StartGradient": first, "EndGradient": last, "RadiusOfCurvature": radius}
        parameters = _add_parameters(model, "IfcAlignmentVerticalSegment", kind, start, length, **profile)
        # A curve segment is measured along its slope: Simpson's rule.
        run = length * (math.hypot(1, first) + 4 * math.hypot(1, (first + last) / 2) + math.hypot(1, last)) / 6
        transition = "CONTSAMEGRADIENT" if abs(after - last) <= SAME_GRADIENT else "CONTINUOUS"
        yield Segment(parameters, model.axes((start, height), _direction(first)), parent, 0.0, run, transition)


def cant_segments(model: Model, alignment: Alignment, rail_head_distance: float) -> Iterator[Segment]:
    """The cant layout. Its curve runs midway between the rails, and tilts from one placement to the next."""
    for start, length, (left, right), (end_left, end_right) in _cant_pieces(alignment):
        rise = (end_left + end_right - left - right) / 2
        if (left, right) == (end_left, end_right):
            kind, parent, slope = "CONSTANTCANT", model.once(_add_line), 0.0
        else:
            # The clothoid's curvature times the length squared is the rise. About the track centre there is none.
            rate = math.copysign(max(abs(rise), MIN_RISE), rise) / length**3
            kind, parent, slope = "LINEARTRANSITION", _add_clothoid(model, rate), rise / length
        cants = {"StartCantLeft": left, "EndCantLeft": end_left, "StartCantRight": right, "EndCantRight": end_right}
        parameters = _add_parameters(model, "IfcAlignmentCantSegment", kind, start, length, **cants)
        tilt = (right - left) / rail_head_distance
        up = (0.0, tilt, math.sqrt(1 - tilt**2))
        placement = model.axes((start, (left + right) / 2, 0.0), (*_direction(slope), 0.0), up)
        yield Segment(parameters, placement, parent, 0.0, length, "CONTINUOUS")


def _plan_pieces(alignment: Alignment) -> list[tuple[float, float, float]]:
    return [piece for e in alignment.horizontal if e.length > 0 for piece in _split_element(e.length, *e.curvatures)]


def _split_element(length: float, first: float, last: float) -> list[tuple[float, float, float]]:
    """An element as pieces of (length, start curvature, end curvature) that readers evaluate well.

    A clothoid that is nearly an arc becomes pairs of arcs. Each pair ends at the clothoid's own point and heading.
    """
    change = last - first
    turn = max(first**2, last**2) * length / (2 * abs(change)) if change else 0.0
    if CLOTHOID_ERROR * length * turn**2 <= CLOTHOID_TOLERANCE:
        return [(length, first, last)]
    pairs = math.ceil(length * math.sqrt(ARC_PAIR_ERROR * abs(change) / CLOTHOID_TOLERANCE))
    curvatures = [first + change * (i + share) / pairs for i in range(pairs) for share in (1 / 6, 5 / 6)]
    return [(length / len(curvatures), curvature, curvature) for curvature in curvatures]


def _spans(elements: list[VerticalElement] | list[CantElement], length: float) -> tuple[Floats, Floats]:
    """Start and end distances (m) that leave no gap, since readers add up lengths. The last span is empty."""
    inner = sorted({element.start for element in elements if PRECISION < element.start < length - PRECISION})
    return np.array([0.0, *inner, length]), np.array([*inner, length, length])


def _cant_pieces(alignment: Alignment) -> Iterator[tuple[float, float, Floats, Floats]]:
    """Start, length, and the heights of the left and right rail at the start and at the end."""
    starts, ends = _spans(alignment.cant, alignment.length)
    limits = starts, np.nextafter(ends, 0)
    firsts, lasts = (np.column_stack(alignment.rails(at)).round(CANT_DECIMALS) for at in limits)
    following = [*firsts[1:], lasts[-1]]
    for start, length, first, last, after in zip(starts, ends - starts, firsts, lasts, following, strict=True):
        if length <= 2 * RAMP_END or math.dist(first, last) == 0:
            yield start, length, first, first
        elif math.dist(last, after) <= PRECISION:
            yield start, length, first, after
        else:  # a reader would aim the ramp at the far side of the step
            yield start, length - RAMP_END, first, last
            yield start + length - RAMP_END, RAMP_END, last, last


def _add_parameters(model: Model, ifc_class: str, kind: str, start: float, length: float, **values: Any) -> Entity:
    return model.add(ifc_class, StartDistAlong=start, HorizontalLength=length, PredefinedType=kind, **values)


def _add_line(model: Model) -> Entity:
    along = model.add("IfcVector", Orientation=model.add("IfcDirection", DirectionRatios=(1.0, 0.0)), Magnitude=1.0)
    return model.add("IfcLine", Pnt=model.add("IfcCartesianPoint", Coordinates=ORIGIN_2D), Dir=along)


def _add_clothoid(model: Model, rate: float) -> Entity:
    """An IfcClothoid whose curvature changes by `rate` per metre."""
    constant = math.copysign(abs(rate) ** -0.5, rate)
    return model.add("IfcClothoid", Position=model.axes(ORIGIN_2D), ClothoidConstant=constant)


def _direction(slope: float) -> tuple[float, float]:
    return 1 / math.hypot(1, slope), slope / math.hypot(1, slope)
