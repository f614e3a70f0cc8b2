"""Things that stand in a track's way, such as a wagon or a buffer stop."""

import numpy as np

from ontology.findings import Bar, Finding
from twin.detect.path import Path
from twin.detect.structures.census import (
    BELOW_PLATFORMS,
    FLOOR,
    LEDGE_HEIGHTS,
    ROOF,
    VEHICLE_SIDE,
    WAIST,
    Census,
    slices,
    spans,
)
from twin.detect.structures.measures import VERTEX, divided, extent, medians, roughness, stated, trust
from twin.detect.structures.strip import STEP, Strip

COUPLING = 2.0  # m between two vehicles of one rake
NEAR_END = 10.0  # m from a track's end within which the bed need not be hidden
HIDDEN = 0.2  # points on the bed's emptier half, per point on what stands over it
MARGIN = 0.3  # m around a bulk that still belongs to it
DENSITY = 300.0  # points/m²
FEWEST = 10  # points


def standing(census: Census) -> np.ndarray:
    """The slices in which something hides the bed. A tunnel's lining may come as close, and hides nothing."""
    over = census.pooled(census.body.sum(0) + census.roof.sum(0))
    return (over >= 3) & (census.pooled(census.bed).min(0) < HIDDEN * over)


def find_bulks(strip: Strip, census: Census) -> list[Finding]:
    yes = standing(census)
    for end in strip.free_ends:
        near = slices(end - NEAR_END, end + NEAR_END)
        yes[near] |= census.pooled(census.body[0])[near] >= 3
    found = spans(yes, ~yes & census.bed.all(0), COUPLING, 3 * COUPLING, STEP)
    return [bulk for start, end in found if (bulk := _measure(strip, census, start - STEP, end + STEP))]


def link_within(findings: list[Finding], bulks: list[Finding]) -> None:
    """State which findings lie mostly inside a bulk, so that no part of a vehicle is taken for something else."""
    middles = np.array([finding.position for finding in findings]).reshape(-1, 3)
    for bulk in bulks:
        path, (body,) = Path(np.array(bulk.path), 2 * VERTEX, ROOF), bulk.body
        for i in np.flatnonzero(abs(path.place(middles)[1]) < body.width / 2 + MARGIN):
            if np.mean(abs(path.place(np.array(findings[i].path))[1]) < body.width / 2 + MARGIN) > 0.5:
                findings[i].links.setdefault("liesWithin", []).append(bulk.key)


def _measure(strip: Strip, census: Census, start: float, end: float) -> Finding | None:
    wide, noise = strip.half_gauge + VEHICLE_SIDE, strip.track.noise
    # Wires and signs hang over a low thing, and have few points beside its own.
    inside = slices(start, end)
    tall = census.roof[:, inside].sum() > 0.1 * census.body[:, inside].sum()
    density = DENSITY * min(1, 100 / (end - start))
    along, left, up = strip.points((start, end), (-wide - STEP, wide + STEP), (0.0, ROOF + STEP), density)
    left, up = strip.canted(start + along, left, up)
    limit = np.where(up < LEDGE_HEIGHTS[1], strip.half_gauge + BELOW_PLATFORMS, wide)
    mine = (abs(left) < limit) & (up > FLOOR) & (up < (ROOF if tall else WAIST))
    if mine.sum() < FEWEST:
        return None
    along, left, up = along[mine], left[mine], up[mine]
    first, last = extent(along, min(0.02, 0.2 / (end - start)))
    last = max(last, first + 0.1)
    height, (right_side, left_side) = extent(up, 0.02)[1], extent(left, 0.02)
    # A scanner beside it sees one side, and what stands on rails is as wide on the other.
    width = 2 * max(abs(right_side), abs(left_side))
    views = (along, left, up), (along, up, abs(left)), (left, up, along)
    filled = len(medians((along / (2 * STEP)).astype(np.int64), up)[0]) * 2 * STEP
    stations = divided(start + first, start + last)
    middle = (stations[0] + stations[-1]) / 2
    lean = -np.interp(stations, strip.path.stations, strip.roll) * height / 2
    facts = stated(
        length=last - first,
        width=width,
        height=height,
        seenWidth=left_side - right_side,
        filledShare=min(filled / (last - first), 1.0),
        roughness=min(roughness(*view, noise) for view in views),
    )
    if strip.free_ends:
        facts |= stated(fromTrackEnd=min(abs(middle - free) for free in strip.free_ends))
    return Finding(
        key="",
        shape="Bulk",
        position=strip.world(middle)[0],
        path=strip.world(stations),
        body=[Bar(axis=strip.world(stations, lean, height / 2), width=round(width, 3), depth=round(height, 3))],
        facts=facts,
        links={"liesAlong": [strip.key]},
        confidence=trust(len(along), 3 * FEWEST),
        uncertainty=round(max(0.1, noise), 3),
    )
