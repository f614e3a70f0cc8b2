"""Standard dimensions of rails and track, in metres."""

from typing import NamedTuple


class RailSection(NamedTuple):
    name: str
    height: float
    head_width: float
    foot_width: float


SECTIONS = (
    RailSection("49E1", 0.149, 0.067, 0.125),
    RailSection("54E1", 0.159, 0.070, 0.140),
    RailSection("60E1", 0.172, 0.072, 0.150),
    RailSection("136RE", 0.1857, 0.0746, 0.1524),
)

# 1524 and 1676 mm lie within the tolerance of 1520 and 1668 mm, so a scan cannot tell them apart.
NOMINAL_GAUGES = (0.760, 0.914, 1.000, 1.067, 1.435, 1.520, 1.600, 1.668)

GAUGE_DEPTH = 0.014  # gauge is taken between the inner faces, this far under the running surface


def nearest_section(head_width: float) -> RailSection:
    """The standard rail section whose head is nearest this width in m."""
    return min(SECTIONS, key=lambda section: abs(section.head_width - head_width))
