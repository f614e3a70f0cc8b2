"""Measures on the points round a wire: which side the scanner saw it from, and how clear it hangs."""

import numpy as np

from twin.cloud.packed import EVERY_POINT, PackedPoints, box
from twin.detect.cables.arcs import Ints
from twin.detect.cables.spans import Cable
from twin.detect.cables.tracing import AROUND
from twin.detect.site import Site

RADIUS = 0.0065  # m, assumed: wires are 9 to 15 mm thick, which no survey scanner resolves
SURFACE = 0.6  # of the radius, how far the mean echo lies above or below the axis: pi/4 square on, less from a slant
SURFACE_SIGMA = 0.002  # m, of that shift
SAMPLES = 24  # places looked at
ACROSS = 12  # m either side of the track over which the ground's density is compared
FALL_OFF = 2.5  # a scanner on the ground puts this many times more points near it than afar; one in the air does not
DEEPEST = 30.0  # m under a wire that ground is looked for
PATCH = 1.0  # m round a place in which the lowest point is the ground


def seen_from_below(site: Site) -> bool:
    """Whether the scanner was on the ground, judged by how the point density falls off across the longest track."""
    cloud, ratios = site.tiles.cloud(), []
    frame = max((track.frame for track in site.tracks), key=lambda frame: frame.length)
    for i in _samples(len(frame.points)):
        x, y, z = frame.points[i]
        points = box(cloud, (x, y, z), frame.headings[i], (1.0, float(ACROSS), 2.0), EVERY_POINT)
        strips = np.bincount(((points[1] + ACROSS) / 2).astype(int))
        strips = np.sort(strips[strips > 0])
        ratios.append(strips[-1] / strips[len(strips) // 4] if points.size else 1.0)
    return bool(np.median(ratios) > FALL_OFF)


def ground_clearance(cloud: PackedPoints, cable: Cable) -> float | None:
    """A cable's median height in m over the lowest points beneath it. None where the scan shows nothing there."""
    heights = []
    for x, y, z in cable.path[_samples(len(cable.path))]:
        centre = x, y, z - DEEPEST / 2 - PATCH / 4
        if (points := box(cloud, centre, 0.0, (PATCH, PATCH, DEEPEST / 2), 50.0)).size:
            heights.append(z - centre[2] - float(points[2].min()))
    return float(np.median(heights)) if heights else None


def alone_share(cloud: PackedPoints, cable: Cable) -> float:
    """The share of the points close round a cable that lie on it. Small for a line along a wall or in a tree."""
    own, every = 0, 0
    for i in _samples(len(cable.path) - 1):
        (x, y, z), (dx, dy, dz) = cable.path[i], cable.path[i + 1] - cable.path[i]
        along, left, up = box(cloud, (x, y, z), np.arctan2(dy, dx), (PATCH, AROUND, AROUND), EVERY_POINT)
        own += int((np.hypot(left, up - along * dz / np.hypot(dx, dy)) < cable.thickness).sum())
        every += len(along)
    return own / max(every, 1)


def _samples(count: int) -> Ints:
    return ((np.arange(SAMPLES) + 0.5) * count / SAMPLES).astype(int)
