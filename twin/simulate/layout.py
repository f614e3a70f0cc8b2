"""Design geometry for scenes: given element by element, drawn at random, or parallel to another."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from ontology.alignment import Alignment, CantElement, HorizontalElement, VerticalElement

Element = tuple[float, float | None, float | None]  # length, start radius, end radius

MAX_CANT = 0.15  # m, a little under the usual design limit


def design(
    elements: Sequence[Element],
    *,
    origin: Sequence[float] = (0.0, 0.0, 0.0),
    heading: float = 0.0,
    gradient: float = 0.0,
    cant_radius: float = 0.0,
) -> Alignment:
    """An alignment on one gradient. The outer rail is raised by `cant_radius` (m²) over the radius."""
    horizontal, cant, start = [], [], 0.0
    for length, first, last in elements:
        kind: Literal["clothoid", "arc", "line"] = "clothoid" if first != last else "arc" if first else "line"
        element = HorizontalElement(type=kind, length=length, start_radius=first, end_radius=last)
        a, b = np.clip(cant_radius * np.array(element.curvatures), -MAX_CANT, MAX_CANT)
        horizontal.append(element)
        lifts = {"start_left": max(0, -a), "end_left": max(0, -b), "start_right": max(0, a), "end_right": max(0, b)}
        cant.append(CantElement(start=start, length=length, **lifts))
        start += length
    x, y, z = origin[:3]
    slope = VerticalElement(start=0, length=start, start_height=z, start_gradient=gradient, end_gradient=gradient)
    return Alignment(start=(x, y), direction=heading, horizontal=horizontal, vertical=[slope], cant=cant)


def winding(rng: np.random.Generator, length: float, radii: tuple[float, float], transition: float) -> list[Element]:
    """Curves that keep turning back to the first heading, stretched so that the last element is a whole line or arc."""
    elements: list[Element] = []
    hand, total, turned = rng.choice([-1, 1]), 0.0, 0.0
    while total < length - transition or len(elements) % 2 == 0:
        radius = float(hand * round(rng.uniform(*radii), -1))
        line, spiral, arc = transition * rng.uniform((0.9, 0.85, 1.0), (1.5, 1.15, 2.0))
        for element in ((line, None, None), (spiral, None, radius), (arc, radius, radius), (spiral, radius, None)):
            if total < length - transition or len(elements) % 2 == 0:
                elements.append(element)
                total += element[0]
        turned += (spiral + arc) / radius
        hand = -np.sign(turned)
    if len(elements) == 1:
        return [(length, radius, radius)]
    return [(part * length / total, first, last) for part, first, last in elements]


def undulating(rng: np.random.Generator, alignment: Alignment, steepest: float) -> Alignment:
    """The alignment with rising and falling gradients in turn, joined by vertical curves."""
    lengths = rng.uniform(60, 140, 2 * round(alignment.length / 200) + 1)
    lengths *= alignment.length / lengths.sum()
    grades = rng.choice([-1, 1]) * steepest * rng.uniform(0.2, 1, len(lengths) // 2 + 1)
    grades[1::2] *= -1
    vertical, start, height = [], 0.0, alignment.vertical[0].start_height
    for length, (first, last) in zip(lengths, pairwise(grades.repeat(2)), strict=True):
        part = VerticalElement(start=start, length=length, start_height=height, start_gradient=first, end_gradient=last)
        vertical.append(part)
        start, height = start + length, height + length * (first + last) / 2
    return alignment.model_copy(update={"vertical": vertical})


def parallel(alignment: Alignment, offset: float) -> Alignment:
    """The alignment `offset` to the left.

    A clothoid's true parallel is no clothoid. Each is replaced by one that turns as far, and the straight beside it
    makes up the length, which keeps the spacing to a few millimetres.
    """
    result = alignment.model_copy(deep=True)
    for i, (old, new) in enumerate(zip(alignment.horizontal, result.horizontal, strict=True)):
        new.start_radius = old.start_radius and old.start_radius - offset
        new.end_radius = old.end_radius and old.end_radius - offset
        if turn := sum(old.curvatures):
            new.length = old.length * turn / sum(new.curvatures)
            if None in (old.start_radius, old.end_radius):
                straight = i - 1 if old.start_radius is None else i + 1
                if 0 <= straight < len(result.horizontal) and result.horizontal[straight].type == "line":
                    result.horizontal[straight].length += offset * turn * old.length / 2
    before, after = (np.cumsum([0] + [e.length for e in each.horizontal]) for each in (alignment, result))
    for ramp in result.cant:
        start, end = np.interp([ramp.start, ramp.start + ramp.length], before, after).tolist()
        ramp.start, ramp.length = start, end - start
    result.vertical[-1].length += result.length - alignment.length
    x, y = alignment.start
    result.start = (float(x - offset * np.sin(result.direction)), float(y + offset * np.cos(result.direction)))
    return result
