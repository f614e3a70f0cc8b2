"""Ballast against its profile: what is missing under it, and what lies over it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ontology.model import Assets
from twin.geometry.series import runs
from twin.measure.corridor import LANE, LANE_MIDDLES, MM, SLICE, UNSEEN
from twin.measure.limit_files import Profile
from twin.measure.lines import Line
from twin.measure.readings import Readings, nearest
from twin.measure.views import LineSlices

RAIL = 0.27  # m from a rail's middle within which a lane's middle shows the rail, its clips or their shadow
SLEEPER_LEVEL = -0.3, -0.12  # m from the rail tops, over all common rails and fastenings
FEWEST = 4  # cells, a square metre, that make a hollow or a heap; fewer are a weed or a stone
FRINGE = 0.3  # of the tolerance, down to which a hollow's or a heap's edge is followed
LEVEL_SIGMA, STONE = 0.015, 0.02  # m: of the profile's level, and of a cell's height
BURIED = 5.0  # m of rail that a heap may itself hide; a longer bridged stretch is a road, a vehicle or a switch
PAVED = 2.0  # m before and after a level crossing, and from an end, where the bed ends too


class Bed(NamedTuple):
    """Heights (slices, lanes) in m, plumb, as 32-bit floats. NaN where the bed was not seen or is not ballast."""

    height: NDArray[np.floating]
    profile: NDArray[np.floating]
    most: NDArray[np.floating]  # the highest that it may be


def bed_of(view: LineSlices, profile: Profile, lines: list[Line], assets: Assets) -> Bed:
    """The measured bed and the profile that it should have, without rails, roads, vehicles and other tracks' beds."""
    line, half = view.line, view.line.track.nominal_gauge / 2
    height = np.where(view.corridor.bed == UNSEEN, np.nan, view.corridor.bed * np.float32(MM))
    height[:, abs(abs(LANE_MIDDLES) - line.track.rail_head_distance / 2) < RAIL] = np.nan
    beds = [
        each
        for each in assets.objects
        if each.kind == "ballast_bed" and line.track.id in each.relations.get("bedOf", ())
    ]
    height[~view.between(line.extents(beds))] = np.nan
    for first, last in runs(line.frame.sample(line.basis == "bridged", view.along) > 0):
        if (last - first) * SLICE > BURIED:
            height[first:last] = np.nan
    if forms := sorted(
        (line.along(at), each.kind) for each in line.track.trackform for at in (each.start + 1, each.end - 1)
    ):
        ends, kinds = map(np.array, zip(*forms, strict=True))  # where none was seen, the nearest goes on
        height[kinds[nearest(ends, view.along, np.inf)] != "sleepers"] = np.nan
    height[(view.along < PAVED) | (view.along > line.frame.length - PAVED)] = np.nan
    for road in (each for each in assets.objects if each.kind == "level_crossing"):
        height[view.between(line.extents([road]), float(road.facts.get("width", 0)) / 2 + PAVED)] = np.nan
    if assets.transients:
        slices, left = np.arange(len(height)).repeat(len(LANE_MIDDLES)), np.tile(LANE_MIDDLES, len(height))
        height[view.of_vehicles(slices, left, assets).reshape(height.shape)] = np.nan
    edges = line.extents([each for each in assets.objects if each.kind == "platform"])
    for edge in edges[abs(edges[:, 1]).min(1) < LANE_MIDDLES.max()]:
        behind = abs(edge[1]).min() - LANE < LANE_MIDDLES * np.sign(edge[1, 0])
        height[np.ix_(view.between(edge[None], SLICE), behind)] = np.nan
    sleeper = half + profile.sleeper_overhang * MM
    for other in lines:
        if other is not line and other.frame.near(line.frame):
            abreast, apart, up = other.frame.locate_smoothly(view.corridor.slices[:, :3])
            apart *= -np.sign(
                np.cos(
                    other.frame.sample(other.frame.headings, abreast)
                    - line.frame.sample(line.frame.headings, view.along)
                )
            )
            near = np.flatnonzero((abs(apart) < 2 * LANE_MIDDLES.max()) & (abs(up) < 1))
            theirs = abs(LANE_MIDDLES - apart[near, None]) < np.maximum(abs(LANE_MIDDLES), sleeper)
            height[near] = np.where(theirs, np.nan, height[near])
    plane = np.multiply.outer(np.tan(view.roll), LANE_MIDDLES, dtype=np.float32)
    cribs = (height - plane)[:, abs(LANE_MIDDLES) < half]
    top = np.clip(np.median(cribs[np.isfinite(cribs)]), *SLEEPER_LEVEL) if np.isfinite(cribs).any() else np.nan
    drop = np.maximum(abs(LANE_MIDDLES) - sleeper - profile.shoulder * MM, 0) / profile.slope
    drop[drop > profile.depth * MM] = np.nan
    # Beside the sleepers the ground may lie level or rise, so only a heap over the top counts as too much.
    heap = 0 * drop + profile.heap * MM * (abs(LANE_MIDDLES) > sleeper)
    return Bed(height, *(plane + over.astype(np.float32) for over in (top - drop, top + heap)))


def ballast(view: LineSlices, bed: Bed, profile: Profile) -> Iterator[Readings]:
    """The volume of each hollow and heap, and the balance by slice."""
    cell, balance = LANE * SLICE, np.zeros(len(view.along))
    for quantity, sign, depth in (
        ("ballast_missing", -1, bed.profile - bed.height),
        ("ballast_excess", 1, bed.height - bed.most),
    ):
        depth = _under_rails(depth, view.line.track.rail_head_distance / 2)
        deep = depth > profile.tolerance * MM + view.noise[:, None]
        deep &= _around(deep) >= FEWEST - 1
        depth = np.where((_around(deep) > 0) & (depth > FRINGE * profile.tolerance * MM), depth, 0)
        areas, rows = depth.sum(1) * cell, []
        for first, last in runs(areas > 0):
            if deep[first:last].sum() >= FEWEST:
                part, count = depth[first:last], np.count_nonzero(depth[first:last])
                along, left = (
                    np.average(view.along[first:last], weights=part.sum(1)),
                    part.sum(0) @ LANE_MIDDLES / part.sum(),
                )
                sigma = cell * np.hypot(LEVEL_SIGMA * count, np.hypot(STONE, view.noise[first]) * count**0.5)
                ends = view.along[first] - SLICE / 2, view.along[last - 1] + SLICE / 2
                rows.append((along, part.sum() * cell, sigma, left, 0.0, *ends))
                balance[first:last] += sign * areas[first:last] / SLICE
        table = np.array(rows).reshape(-1, 7).T
        yield Readings(
            quantity,
            view.line,
            table[0],
            table[1],
            table[2],
            spots=table[3:5],
            spans=table[5:],
            discrete=True,
            sought=LANE,
        )
    lanes = np.isfinite(bed.height - bed.profile).sum(1)
    values, sigma = np.where(lanes > 0, balance, np.nan), LANE * np.hypot(LEVEL_SIGMA * lanes, STONE * lanes**0.5)
    yield Readings("ballast_balance", view.line, view.along, values, sigma, note="Negative where ballast is missing.")


def _under_rails(depth: NDArray[np.floating], rail: float) -> NDArray[np.floating]:
    """The lanes that a rail hides take the lesser depth of those to either side."""
    for side in (-1, 1):
        hidden = np.flatnonzero(abs(LANE_MIDDLES - side * rail) < RAIL)
        depth[:, hidden] = np.minimum(depth[:, hidden[0] - 1], depth[:, hidden[-1] + 1])[:, None]
    return depth


def _around(cells: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """How many of each cell and its eight neighbours are set."""
    return ndimage.correlate(cells.view(np.uint8), np.ones((3, 3)), mode="constant")
