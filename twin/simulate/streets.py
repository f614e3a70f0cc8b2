"""Streets, with gutters, kerbs, painted lines and wheel paths; and the street that a tramway runs in."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from twin.simulate.materials import Material
from twin.simulate.mesh import Label
from twin.simulate.plots import Plot, Section, along_axis, mirrored, width_of
from twin.simulate.scene import OVERRUN, Scene
from twin.simulate.track import PAVED_MARGIN, PAVING_DEPTH, Track

LANE_WIDTHS = 2.9, 3.6  # m
WHEEL_TRACKS, WHEEL_PATH_WIDTHS = (1.45, 1.9), (0.35, 0.6)  # m: from cars to lorries, so about a standard gauge
RUT_DEPTH = 0.015  # m, the most before a road is resurfaced
CROSSFALL = 0.025  # that drains a carriageway
LINE_WIDTH, PAINT_DEPTH = 0.12, 0.004  # m
DASH, DASH_PERIOD = 3.0, 9.0  # m, of a centre line
GUTTER_WIDTH, KERB_WIDTH, KERB_HEIGHTS = 0.3, 0.15, (0.08, 0.15)  # m
FOOTWAY_WIDTHS = 1.3, 2.5  # m; the narrow ones put a kerb and a wall a gauge apart
OVERLAP = 0.05  # m that a street goes on under a track's own paving, so that no gap opens between them
HOUSE_SIZE, HOUSE_PERIOD = (9.0, 4.0, 8.0), 16.0  # m: short, so that a box fits inside a tramway's curve


def half_street(rng: np.random.Generator) -> Section:
    """From the crown outwards: a lane with two wheel paths, an edge line, a gutter, a kerb and a footway."""
    lane, track, path = (rng.uniform(*limits) for limits in (LANE_WIDTHS, WHEEL_TRACKS, WHEEL_PATH_WIDTHS))
    rut, verge = rng.uniform(0, RUT_DEPTH), (lane - track - path) / 2
    worn: Section = [(path / 2, -rut, Material.WHEEL_PATH), (path / 2, rut, Material.WHEEL_PATH)]
    level = [(verge, 0, Material.ASPHALT), *worn, (track - path, 0, Material.ASPHALT), *worn]
    level += [(verge, 0, Material.ASPHALT), (LINE_WIDTH, 0, Material.PAINT if rng.integers(2) else Material.ASPHALT)]
    return [
        *((across, up - CROSSFALL * across, material) for across, up, material in level),
        (GUTTER_WIDTH, -0.02, Material.CONCRETE),
        (0.0, rng.uniform(*KERB_HEIGHTS), Material.CONCRETE),
        (KERB_WIDTH, 0, Material.CONCRETE),
        (rng.uniform(*FOOTWAY_WIDTHS), 0, Material.PAVING),
    ]


def lay_street(plot: Plot, v: float, half: Section) -> float:
    """Two such halves and a dashed centre line, from `v` on. Returns the `v` at which the street ends."""
    crown = -sum(step[1] for step in half)
    for start in np.arange(0, plot.length - DASH, DASH_PERIOD):
        left, span = v + width_of(half) - LINE_WIDTH / 2, (start, start + DASH)
        plot.lay(left, [(LINE_WIDTH, 0, Material.PAINT)], height=crown + PAINT_DEPTH, span=span)
    return plot.lay(v, mirrored(half) + half)


def add_tram_street(scene: Scene, tracks: Sequence[Track]) -> None:
    """Paving between paved tracks, given from right to left; then on each side a lane, a footway and houses."""
    plot, rng, reach = along_axis(scene, step=1.0), scene.rng, scene.gauge / 2 + PAVED_MARGIN - OVERLAP
    centres, height = [float(np.median(track.offset)) for track in tracks], -2 * PAVING_DEPTH
    for right, left in pairwise(centres):
        plot.lay(right + reach, [(left - right - 2 * reach, 0, Material.PAVING)], height=height)
    for side, start, edge in zip((-1, 1), (centres[0] - reach, centres[-1] + reach), scene.corridor, strict=True):
        section = half_street(rng)
        section.append((abs(edge - start) - width_of(section), 0, Material.GRASS))
        plot.lay(start, [(side * across, up, material) for across, up, material in section], height=height)
        houses = np.arange(OVERRUN + rng.uniform(0, HOUSE_PERIOD), OVERRUN + scene.length, HOUSE_PERIOD)
        plot.stand(houses, edge - side * HOUSE_SIZE[1] / 2, HOUSE_SIZE, Label.STRUCTURE, Material.ROOFING_FELT)
