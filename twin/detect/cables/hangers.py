"""Finds hangers, such as droppers: thin vertical wires between a cable and the one beneath it."""

import numpy as np

from ontology.alignment import Floats
from twin.cloud.packed import EVERY_POINT, box
from twin.cloud.tiles import Tiles
from twin.detect.cables.arcs import Ints, plan
from twin.detect.cables.spans import VERTEX, Cable
from twin.geometry.track_frame import TrackFrame

REACH = 16  # vertices of the upper cable that one box query covers
BATCH = 32  # box queries that share one mapping of the points
FEWEST = 3  # points; two outliers may fall in line
APART = 0.3  # m along the wires between points of different hangers
ASIDE = 0.3  # m aside within which other points show that a thing is more than a wire
OWN_SHARE = 0.7  # of the points there that must be the hanger's own
ARM = 1.0  # m from a support within which what stands between the wires is its cantilever


def find_hangers(tiles: Tiles, upper: Cable, lower: TrackFrame, vertices: Ints) -> list[tuple[Floats, int]]:
    """Each hanger's ends (2, 3), the lower first, and its count of points. `vertices` are `upper`'s over `lower`."""
    clear = upper.thickness
    stations, aside, rise = lower.locate(upper.path[vertices])
    order = np.argsort(stations)
    stations, aside, rise = stations[order], aside[order], rise[order]
    along, left, up = lower.locate(_between(tiles, upper.path[vertices], rise[np.argsort(order)], clear))
    top, lean = np.interp(along, stations, rise), np.interp(along, stations, aside)
    off = abs(left - lean * up / top)
    inside = np.flatnonzero((up > clear) & (up < top - clear) & (off < ASIDE))
    inside = inside[np.argsort(along[inside])]
    found = []
    for group in np.split(inside, np.flatnonzero(np.diff(along[inside]) > APART) + 1):
        if len(group) < FEWEST:
            continue
        own = group[(off[group] < clear) & (abs(along[group] - along[group[len(group) // 2]]) < 2 * clear)]
        # A wire's noise reaches past `clear` now and then, but not twice as far.
        if (
            len(own) >= max(FEWEST, OWN_SHARE * len(group))
            and np.minimum(up[own], top[own] - up[own]).max() > 2 * clear
        ):
            found.append((along[own].mean(), len(own)))
    at, counts = np.reshape(found, (-1, 2)).T
    supports = np.sort(lower.locate(upper.path[upper.supports])[0])
    kept = np.searchsorted(supports, at - ARM) == np.searchsorted(supports, at + ARM)
    feet, heads = lower.sample(lower.points, at), lower.position(at, np.interp(at, stations, aside))
    heads[:, 2] += np.interp(at, stations, rise)
    return list(zip(np.stack([feet, heads], axis=1)[kept], counts[kept].astype(int).tolist(), strict=True))


def _between(tiles: Tiles, line: Floats, rise: Floats, clear: float) -> Floats:
    """The points in boxes that hold the space under a line, down to `rise` below it."""
    found = [np.empty((0, 3))]
    breaks = np.flatnonzero(abs(np.diff(plan(line))) > 2 * VERTEX) + 1
    for run in np.split(np.arange(len(line)), breaks):
        for first in range(0, len(run) - 1, REACH):
            if first % (BATCH * REACH) == 0:
                cloud = tiles.cloud()
            part = run[first : first + REACH + 1]
            places = plan(line[part])
            middle, chord = (places[0] + places[-1]) / 2, places[-1] - places[0]
            low, high, turn = (line[part, 2] - rise[part]).min() + clear, line[part, 2].max(), chord / abs(chord)
            half = abs(chord) / 2, abs(((places - middle) / turn).imag).max() + ASIDE, (high - low) / 2
            centre = middle.real, middle.imag, (low + high) / 2
            along, left, up = box(cloud, centre, np.angle(chord), half, EVERY_POINT).astype(np.float64)
            at = middle + turn * (along + 1j * left)
            found.append(np.c_[at.real, at.imag, up + centre[2]])
    return np.vstack(found)
