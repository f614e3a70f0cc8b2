"""The way from a later survey's metres into the coordinates that a twin has already."""

import logging
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyproj
from pyproj.transformer import AreaOfInterest, TransformerGroup

from ontology.alignment import Floats
from ontology.changes import Registration
from ontology.errors import RailtwinError
from ontology.manifest import Crs
from twin.scans.declared import unbound
from twin.scans.frame import Placement, Projection
from twin.scans.reader import ScanFile
from twin.scans.systems import same_system

ELLIPSOIDAL = "heights above the ellipsoid"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Chain:
    first: Projection
    second: Projection

    def transform(self, xx: Floats, yy: Floats, zz: Floats) -> tuple[Floats, ...]:
        return self.second.transform(*self.first.transform(xx, yy, zz))


@dataclass(frozen=True)
class _Across:
    """Heights stay as they are, where a change of datum would treat them as ellipsoidal."""

    transformer: pyproj.Transformer

    def transform(self, xx: Floats, yy: Floats, zz: Floats) -> tuple[Floats, ...]:
        return (*self.transformer.transform(xx, yy), zz)


@dataclass(frozen=True)
class _Registered:
    registration: Registration

    def transform(self, xx: Floats, yy: Floats, zz: Floats) -> tuple[Floats, ...]:
        points = np.column_stack([xx, yy, zz])
        finite = np.isfinite(points).all(axis=1)
        points[finite] = self.registration.move(points[finite])
        return tuple(points.T)


def into_twin(files: list[ScanFile], own: Crs | None, ways: list[Placement], twins: Crs | None) -> list[Placement]:
    """Lead `ways`, which end in the survey's `own` system, on into the twin's."""
    path = files[0].path
    if twins is None:
        if own:
            log.warning("%s: in %s, but the twin is local; its coordinates are taken as they stand", path, own.name)
        return ways
    if own is None:
        example = f"EPSG:{twins.epsg}" if twins.epsg else "EPSG:N"
        raise RailtwinError(
            f"{path}: has no coordinate system, but the twin is in {twins.name}; name it, as with --crs {example}"
        )
    if own.wkt == twins.wkt and own.ellipsoidal_heights == twins.ellipsoidal_heights:
        return ways
    (grid, heights), (twins_grid, twins_heights) = _parts(own), _parts(twins)
    middle = (files[0].position() - files[0].offsets) / files[0].scales
    xyz, scale, offset = ways[0](middle.round().astype(np.int32)[None])
    x, y, _ = xyz[0] * scale + offset
    longitude, latitude = pyproj.Transformer.from_crs(grid, "OGC:CRS84", always_xy=True).transform(x, y)
    here = AreaOfInterest(longitude, latitude, longitude, latitude)
    if heights and twins_heights and not _same_heights(heights, twins_heights):
        this, that = (each if isinstance(each, str) else each.name for each in (heights, twins_heights))
        grids = _grids(_ways_between(_whole(own), _whole(twins), here))
        raise RailtwinError(
            f"{path}: has {this}, and the twin has {that}; railtwin converts no heights, so convert the scans first"
            + (f", with the grid {grids}" if grids else "")
        )
    if same_system(grid, twins_grid):
        return ways
    step = _Across(_transformer(path, grid, twins_grid, here))
    return [_then(way, step) for way in ways]


def registered(ways: list[Placement], registration: Registration | None) -> list[Placement]:
    """Lead `ways` on by the shifts that a sync found."""
    if registration is None or not registration.largest_shift:
        return ways
    return [_then(way, _Registered(registration)) for way in ways]


def _then(way: Placement, step: Projection) -> Placement:
    return replace(way, projection=_Chain(way.projection, step) if way.projection else step)


def _parts(crs: Crs) -> tuple[pyproj.CRS, pyproj.CRS | str | None]:
    whole = pyproj.CRS(crs.wkt)
    grid, *heights = whole.sub_crs_list or [whole]
    return grid, heights[0] if heights else ELLIPSOIDAL if crs.ellipsoidal_heights else None


def _whole(crs: Crs) -> pyproj.CRS:
    return pyproj.CRS(crs.wkt).to_3d() if crs.ellipsoidal_heights else pyproj.CRS(crs.wkt)


def _same_heights(one: pyproj.CRS | str, other: pyproj.CRS | str) -> bool:
    return one is other if isinstance(one, str) or isinstance(other, str) else same_system(one, other)


def _transformer(path: Path, source: pyproj.CRS, target: pyproj.CRS, here: AreaOfInterest) -> pyproj.Transformer:
    """Only the best published way will do: a lesser one is off by metres. Registration takes up what it leaves."""
    group = _ways_between(unbound(source), unbound(target), here)
    if not (group.best_available and group.transformers):
        grids = _grids(group)
        cause = f"needs the grid {grids}, which PROJ does not have here" if grids else "is not published for this place"
        raise RailtwinError(
            f"{path}: in {source.name}, and the way from there to the twin's {target.name} {cause}; "
            "convert the scans first, or if their header is wrong, name their system with --crs"
        )
    best = group.transformers[0]
    if best.accuracy > 0:
        log.warning("%s: moved to the twin's datum, which is good to %g m before registration", path, best.accuracy)
    return pyproj.Transformer.from_pipeline(best.definition)  # a group's own can be neither pickled nor shared


def _ways_between(source: pyproj.CRS, target: pyproj.CRS, here: AreaOfInterest) -> TransformerGroup:
    with warnings.catch_warnings(action="ignore"):  # of missing grids, which the caller names
        return TransformerGroup(source, target, always_xy=True, area_of_interest=here, allow_ballpark=False)


def _grids(group: TransformerGroup) -> str:
    lacking = group.unavailable_operations[:1]
    return " and ".join(grid.short_name for operation in lacking for grid in operation.grids if not grid.available)
