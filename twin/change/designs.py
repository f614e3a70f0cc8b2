"""Cuts and extends an alignment. What it already describes stays as it is, since stations run along it."""

from typing import TypeVar

import numpy as np

from ontology.alignment import Alignment, CantElement, Floats, HorizontalElement, VerticalElement, evaluate_plan
from twin.change.courses import CANT, CANT_SIGMA, HEIGHT, LATERAL, Course
from twin.fit import fit_alignment

RUN_UP = 80.0  # m of the known track that an extension is fitted with, so that a short one finds its curve
TOLERANCE = 0.005  # m from its own best fit that an extension may lie, to do without a joint
JOINT = 40.0  # m, the longest pair of arcs that leads from the known end onto an extension
SLIVER = 1e-6  # m, an element too short to keep
STEPS = 5  # of Newton's method, which starts within centimetres

Ramp = TypeVar("Ramp", VerticalElement, CantElement)


def fitted(rows: Floats) -> Alignment:
    """The alignment fitted to a course's rows."""
    return fit_alignment(rows[:, :3], rows[:, CANT], rows[:, [LATERAL, HEIGHT, CANT_SIGMA]])


def extended(design: Alignment, course: Course, added: float) -> Alignment:
    """The design with elements for the last `added` m of the course, continuous in place, heading, height and cant."""
    stations = course.frame.stations
    fit = fitted(course.rows[stations >= stations[-1] - added - RUN_UP])
    more, length = cut(fit, max(fit.length - added, 0), fit.length), design.length
    slope, ramp = more.vertical[0], more.cant[0]
    step = float(design.profile(length)[0][0]) - slope.start_height
    slope.start_height += step
    slope.start_gradient, slope.end_gradient = (
        g - step / slope.length for g in (slope.start_gradient, slope.end_gradient)
    )
    ramp.start_left, ramp.start_right = (float(rail[0]) for rail in design.rails(length))
    for element in [*more.vertical, *more.cant]:
        element.start += length  # type: ignore[attr-defined]
    horizontal = _onwards(design, more)
    longer = design.model_copy(
        update={"horizontal": horizontal, "vertical": design.vertical + more.vertical, "cant": design.cant + more.cant}
    )
    return cut(longer, 0, longer.length)


def cut(design: Alignment, start: float, end: float) -> Alignment:
    """The part of a design between two stations. Past the end, the last elements go on."""
    edges = _edges(np.cumsum([element.length for element in design.horizontal]), start, end)
    horizontal = []
    for element, (origin, low, high) in zip(design.horizontal, edges, strict=True):
        if abs(high - low - element.length) < SLIVER:
            horizontal.append(element)
        elif high - low > SLIVER and element.type != "clothoid":
            horizontal.append(element.model_copy(update={"length": high - low}))
        elif high - low > SLIVER:
            first, last = element.curvatures
            bends = (first + (last - first) * (at - origin) / element.length for at in (low, high))
            horizontal.append(_element(high - low, *bends))
    place, heading, _ = design.plan(start)
    return Alignment(
        start=(place[0, 0], place[0, 1]),
        direction=float(heading[0]),
        horizontal=horizontal,
        vertical=_cut_ramps(design.vertical, start, end),
        cant=_cut_ramps(design.cant, start, end),
        residuals=design.residuals,
    )


def backwards(design: Alignment) -> Alignment:
    """The same design, run from its end."""
    length = design.length
    place, heading, _ = design.plan(length)
    horizontal = [
        e.model_copy(
            update={"start_radius": e.end_radius and -e.end_radius, "end_radius": e.start_radius and -e.start_radius}
        )
        for e in design.horizontal[::-1]
    ]
    vertical = [
        VerticalElement(
            start=max(length - e.start - e.length, 0),
            length=e.length,
            start_height=e.start_height + e.length * (e.start_gradient + e.end_gradient) / 2,
            start_gradient=-e.end_gradient,
            end_gradient=-e.start_gradient,
        )
        for e in design.vertical[::-1]
    ]
    cant = [
        CantElement(
            start=max(length - e.start - e.length, 0),
            length=e.length,
            start_left=e.end_right,
            end_left=e.start_right,
            start_right=e.end_left,
            end_right=e.start_left,
        )
        for e in design.cant[::-1]
    ]
    direction = float(np.angle(-np.exp(1j * heading[0])))
    fields = {"start": tuple(place[0].tolist()), "direction": direction, "horizontal": horizontal}
    return design.model_copy(update=fields | {"vertical": vertical, "cant": cant})


def _onwards(design: Alignment, more: Alignment) -> list[HorizontalElement]:
    """The simplest plan that follows `more`: the last element made longer, then `more` itself, else by a joint."""
    stations = np.linspace(0, more.length, int(more.length / 5) + 2)
    wanted, ours, first = more.plan(stations)[0], design.horizontal, more.horizontal[0]
    options = [cut(design, 0, design.length + more.length).horizontal] if ours[-1].type != "clothoid" else []
    if first.type == ours[-1].type:
        options.append(cut(design, 0, design.length + first.length).horizontal + more.horizontal[1:])
    for elements in [*options, ours + more.horizontal]:
        found = design.model_copy(update={"horizontal": elements}).plan(design.length + stations)[0]
        if np.linalg.norm(found - wanted, axis=1).max() < TOLERANCE * (1 + (more.length < JOINT)):
            return elements
    reach = more.length if more.length < JOINT + 1 else JOINT
    rest = cut(more, reach, more.length).horizontal if reach < more.length else []
    return ours + _joint(design, more, reach) + rest


def _joint(design: Alignment, more: Alignment, reach: float) -> list[HorizontalElement]:
    """Two arcs of one length from the end of the design to `reach` along `more`, tangent to both."""
    (start, heading, _), (end, leaving, _) = design.plan(design.length), more.plan(reach)
    chord, turn = complex(*(end - start)[0]), float(np.angle(np.exp(1j * (leaving - heading)[0])))
    half, first = reach / 2, turn / reach
    for _ in range(STEPS):
        bends = np.array([first, turn / half - first])
        reached = evaluate_plan(heading[0], np.full(2, half), bends, bends, 2 * half)[0][0]
        residual = (chord - reached) * abs(chord) / chord
        half, first = half + residual.real / 2, first + residual.imag / half**2
    return [_element(half, bend, bend) for bend in (first, turn / half - first)]


def _element(length: float, first: float, last: float) -> HorizontalElement:
    start, end = (1 / bend if abs(bend) > 1e-12 else None for bend in (first, last))
    kind = "clothoid" if start != end else "arc" if start else "line"
    return HorizontalElement.model_validate({"type": kind, "length": length, "start_radius": start, "end_radius": end})


def _edges(ends: Floats, start: float, end: float) -> list[tuple[float, float, float]]:
    """For each element: where it starts, and what lies between two stations of it."""
    starts = np.r_[0, ends[:-1]]
    return list(
        zip(starts.tolist(), starts.clip(start).tolist(), np.r_[ends[:-1].clip(None, end), end].tolist(), strict=True)
    )


def _cut_ramps(elements: list[Ramp], start: float, end: float) -> list[Ramp]:
    kept = []
    for element, (_, low, high) in zip(
        elements, _edges(np.array([e.start + e.length for e in elements]), start, end), strict=True
    ):
        if high - low > SLIVER:
            fields, values = {"start": low - start, "length": high - low}, vars(element)
            for name in {"gradient", "left", "right"} & {key.removeprefix("end_") for key in values}:
                first, last = values[f"start_{name}"], values[f"end_{name}"]
                for key, at in ((f"start_{name}", low), (f"end_{name}", high)):
                    fields[key] = first + (last - first) * (at - element.start) / (element.length or 1)
            if isinstance(element, VerticalElement):
                rise = (low - element.start) * (element.start_gradient + fields["start_gradient"]) / 2
                fields["start_height"] = element.start_height + rise
            kept.append(element.model_copy(update=fields))
    return kept
