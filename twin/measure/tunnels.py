"""How a tunnel's lining has moved since the first survey."""

from itertools import chain

import numpy as np

from ontology.alignment import Floats
from ontology.model import Assets, Object
from twin.geometry.statistics import robust_sigma
from twin.measure.lines import Line
from twin.measure.readings import Readings
from twin.measure.views import LineSlices, by_slice, least_by_slice

AXIS = 2.5  # m over the rails, from which the lining is looked at
SECTORS = 24  # around it, in each of which the movement is averaged
LINING = 0.5  # m in from the outermost mark of a narrow sector; wires and brackets hang farther in
NEXT_MARK = 0.3  # m between two marks of one surface
MOST = 0.25  # m; what differs by more is another thing, and no movement
BLOCK = 60.0  # m of tunnel that are moved as one, to take out what the two surveys' registration has left
ROUNDS, FEWEST = 5, 8  # of the robust fit; and marks in a sector of three slices
FLOOR = 0.001  # m that no number of points averages out


def tunnels_over(line: Line, assets: Assets) -> list[Object]:
    """The tunnels that the line runs through."""
    return [
        each for each in assets.objects if each.kind == "tunnel" and line.track.id in chain(*each.relations.values())
    ]


def deformation(latest: LineSlices, earlier: LineSlices, extent: Floats, tunnel: str) -> Readings | None:
    """Each slice's largest movement, square to the lining. The tunnel's shift as a whole is not known."""
    latest = latest.take(np.flatnonzero(latest.between(extent[None])))
    slices, new = _lining(latest)
    own, old = _lining(earlier)
    if len(old) < 2 or not len(new):
        return None
    keys = 4 * np.pi * own + _angle(old)
    order = np.argsort(keys)
    after = keys[order].searchsorted(4 * np.pi * earlier.nearest(latest.along)[slices] + _angle(new))
    pair = order[np.array([after - 1, after]).clip(0, len(order) - 1)]
    chord = old[pair[1]] - old[pair[0]]
    normal = 1j * np.exp(1j * np.angle(chord))
    normal *= -np.sign((normal * new.conj()).real)
    moved = ((new - old[pair[0]]) * normal.conj()).real
    kept = (own[pair] == earlier.nearest(latest.along)[slices]).all(0) & (abs(moved) < MOST)
    kept &= (abs(chord) > 0) & (abs(chord) < NEXT_MARK) & (abs(new - old[pair[0]]) < NEXT_MARK)
    slices, new, normal, moved = slices[kept], new[kept], normal[kept], moved[kept]
    if len(moved) < FEWEST:
        return None
    rigid = np.column_stack([normal.real, normal.imag, (1j * new * normal.conj()).real])
    blocks = slices * max(round(np.ptp(latest.along) / BLOCK), 1) // len(latest.along)
    for some in np.split(np.argsort(blocks, kind="stable"), np.cumsum(np.bincount(blocks))[:-1]):
        weights = np.ones(len(some))
        for _ in range(ROUNDS if len(some) else 0):
            moved[some] -= rigid[some] @ np.linalg.lstsq(rigid[some] * weights[:, None], moved[some] * weights)[0]
            weights = 1 / (1 + (moved[some] / (4 * np.median(abs(moved[some])) + FLOOR)) ** 2)
    # The median of a sector over three slices: a cable or a lamp that only one survey caught does not move it.
    sector = (_angle(new) / (2 * np.pi) * SECTORS).astype(int)
    cell = ((slices + np.array([[-1], [0], [1]])).clip(0, len(latest.along) - 1) * SECTORS + sector).ravel()
    order = np.lexsort([np.tile(moved, 3), cell])
    cells, first, count = np.unique(cell[order], return_index=True, return_counts=True)
    cells, first, count = cells[count >= FEWEST], first[count >= FEWEST], count[count >= FEWEST]
    middle = order[first + count // 2] % len(moved)
    worst = least_by_slice(cells // SECTORS, -abs(moved[middle]))
    # The largest of many is itself some two deviations out.
    sigma = np.hypot(FLOOR, 2 * robust_sigma(moved[middle])) if len(middle) else FLOOR
    at = middle[worst]
    values, *spot = by_slice(latest, cells[worst] // SECTORS, moved[at], new[at].real, new[at].imag + AXIS)
    sigmas = np.full(len(values), sigma)
    return Readings("tunnel_deformation", latest.line, latest.along, values, sigmas, tunnel, spots=np.array(spot))


def _lining(view: LineSlices) -> tuple[np.ndarray, np.ndarray]:
    """Slices, and places from the axis of the present track, as left + i up."""
    slices = view.corridor.marks[:, 0]
    left, up = view.marks + view.shift[:, slices]
    places = left + 1j * (up - AXIS)
    sector = slices * 3 * SECTORS + (_angle(places) / (2 * np.pi) * 3 * SECTORS).astype(int)
    outermost = np.zeros(sector.max(initial=0) + 1)
    np.maximum.at(outermost, sector, abs(places))
    kept = abs(places) > outermost[sector] - LINING
    return slices[kept], places[kept]


def _angle(places: np.ndarray) -> Floats:
    """From straight down, where there is no lining, to just under a full turn."""
    return np.minimum(np.angle(places * 1j) % (2 * np.pi), 2 * np.pi - 1e-6)
