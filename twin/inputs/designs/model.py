"""An owner's design. Each element starts where the file says, so a file's small gaps do not add up."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Alignment, CantElement, Floats, VerticalElement, evaluate_plan


class PlanElement(NamedTuple):
    """A line, an arc or a clothoid."""

    start: complex  # x + iy
    direction: float  # rad, anticlockwise from +x
    length: float
    first: float  # curvatures at the start and the end, in 1/m, positive to the left
    last: float

    def at(self, along: Floats) -> tuple[NDArray[np.complex128], Floats]:
        """The positions (n,), as x + iy, and the headings at these distances from its start."""
        length, first, last = np.array([self[2:]]).T
        points, heading, _ = evaluate_plan(self.direction, length, first, last, along)
        return self.start + points, heading


@dataclass
class Design:
    """One alignment, in metres from station 0. Without `cant`, the profile is that of the lower rail."""

    name: str
    plan: list[PlanElement]
    vertical: list[VerticalElement] = field(default_factory=list)
    cant: list[CantElement] = field(default_factory=list)

    def low_rail(self, stations: Floats) -> Floats:
        """The lower rail's height at `stations` (n,), or NaN where the design has no profile."""
        if not self.vertical:
            return np.full(len(stations), np.nan)
        layers = Alignment(start=(0, 0), direction=0, horizontal=[], vertical=self.vertical, cant=self.cant)
        height = layers.profile(stations)[0]
        if self.cant:
            ends = self.cant[0].start, self.cant[-1].start + self.cant[-1].length
            height += np.minimum(*layers.rails(stations.clip(*ends)))
        start, end = self.vertical[0].start, self.vertical[-1].start + self.vertical[-1].length
        return np.where((stations >= start) & (stations <= end), height, np.nan)
