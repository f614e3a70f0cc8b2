"""Level surfaces high over a ledge, such as a platform's canopy."""

import numpy as np
from numpy.typing import NDArray

from ontology.detections import Bar, Detection
from twin.detect.structures.measures import as_facts, cells, confidence, divided, roughness
from twin.detect.structures.strip import Strip
from twin.geometry.regions import cell_components, members
from twin.geometry.statistics import group_medians, median, trimmed_range, uniform_range

RUN_ON = 120.0  # m past a ledge's ends that are searched: from the air, a roof hides the platform under it
WIDEST = 14.0  # m from the track
HEADROOM = 2.2, 7.0  # m over the ledge
CELL = 1.0  # m in plan
SHEET = 0.15  # m from a cell's median height within which half of its points lie, if it is roofed
PITCH = 0.4  # m of height between cells that are one roof
SHORTEST, NARROWEST = 6.0, 1.5  # m
THICKNESS = 0.2  # m, assumed
DENSITY = 40.0  # points/m²
FEWEST = 3  # points in a cell


def find_roofs(strip: Strip, ledge: Detection) -> list[Detection]:
    """The roofs over a ledge of this strip, and in line with it: connected components of cells with a sheet in them."""
    facts = {name: float(ledge.facts[name]) for name in ("station", "length", "offset", "aboveRails")}
    middle, half, side = strip.lead + facts["station"], facts["length"] / 2, -int(np.sign(facts["offset"]))
    start, floor = max(middle - half - RUN_ON, 0.0), facts["aboveRails"]
    widest, heights = min(strip.next_track(middle, side), WIDEST), (floor + CELL, floor + HEADROOM[1])
    points = strip.points((start, middle + half + RUN_ON), (0.0, side * widest), heights, DENSITY).astype(float)
    points[0], points[1] = points[0] + start, abs(points[1])
    high = points[:, points[2] > floor + HEADROOM[0]]
    if high.shape[1] < FEWEST:
        return []
    keys = cells(high[0], high[1], CELL)
    filled, levels, counts = group_medians(keys, high[2])
    cell = filled.searchsorted(keys)
    sheet = abs(high[2] - levels[cell]) < SHEET + strip.track.noise
    on = sheet & (np.bincount(cell, sheet) >= np.maximum(counts / 2, FEWEST))[cell]
    if not on.any():
        return []
    labels = cell_components(np.floor(np.array([*high[:2] / CELL, levels[cell] / PITCH]).T[on]).astype(np.int64))
    roofs = (high[:, on][:, part] for part in members(labels) if len(part) >= FEWEST * SHORTEST * NARROWEST)
    return [
        _detection(strip, ledge, side, roof, points)
        for roof in roofs
        if np.ptp(roof[0]) > SHORTEST and np.ptp(roof[1]) > NARROWEST
        if roof[0].min() < middle + half + 2 * CELL and roof[0].max() > middle - half - 2 * CELL
    ]


def _detection(strip: Strip, ledge: Detection, side: int, roof: NDArray, points: NDArray) -> Detection:
    (first, last), level = uniform_range(roof[0], 0.01), median(roof[2])
    inner, outer = np.median([trimmed_range(roof[1, row]) for row in members((roof[0] / 2 / CELL).astype(int))], axis=0)
    along, out, up = points
    under = (along > first) & (along < last) & (out > inner - CELL / 2) & (out < inner + CELL) & (up < level - CELL)
    stations, left = divided(first, last), side * (inner + outer) / 2
    path, width = strip.world(stations, left, level), float(max(outer - inner, CELL / 2))
    detection = Detection(
        key="",
        shape="Roof",
        position=strip.world((first + last) / 2, left, level)[0],
        path=path,
        body=[Bar(axis=path, width=round(width, 3), depth=THICKNESS)],
        facts=as_facts(
            length=last - first,
            width=width,
            edgeOffset=inner,
            edgeHeight=level,
            filledShare=min(len(np.unique(cells(roof[0], roof[1], CELL))) * CELL**2 / ((last - first) * width), 1.0),
            walledShare=min((np.bincount((along[under] - first).astype(int)) >= FEWEST).sum() / (last - first), 1.0),
            roughness=roughness(roof[0], roof[1], roof[2], strip.track.noise),
            depthBasis="assumed",
        ),
        links={"liesAlong": [strip.key], "liesOver": [ledge.key]},
        confidence=confidence(roof.shape[1], 100 * FEWEST),
        uncertainty=round(float(np.hypot(0.1, strip.track.noise)), 3),
    )
    return strip.locate(detection, (first + last) / 2, left, level)
