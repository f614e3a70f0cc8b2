"""Coordinate systems as GeoSPARQL names them, and geometries carried from one to another."""

import math
import re
from functools import lru_cache

import numpy as np
import pyproj
import shapely
from pyoxigraph import Literal, NamedNode

from ontology.alignment import Floats
from ontology.manifest import Crs
from ontology.vocabulary import EPSG, PREFIXES, RT

CRS84 = "http://www.opengis.net/def/crs/OGC/1.3/CRS84"
GRID = RT + "grid"  # the twin's own system with the easting first, whatever its name and its order of axes
WKT = NamedNode(PREFIXES["geo"] + "wktLiteral")
TRUE_TO_SCALE = 0.012  # that the grid's scale may differ from 1 where it is measured in; at a twin, it is under 0.01
STEP = 100.0  # m over which that is measured
SCALE_DECIMALS = 1  # of the degrees of a place whose scale is asked for; it changes by 0.0002 over such a step


def to_crs84(crs: Crs | None) -> pyproj.Transformer | None:
    """From easting and northing to longitude and latitude on WGS 84. None if local, or if it takes a missing grid."""
    return _to_crs84(crs.model_dump_json()) if crs else None


@lru_cache  # PROJ takes some milliseconds to find the way, and each piece of the graph asks
def _to_crs84(stored: str) -> pyproj.Transformer | None:
    if missing_grids(crs := Crs.model_validate_json(stored)):
        return None
    return pyproj.Transformer.from_crs(pyproj.CRS(crs.wkt).to_2d(), "OGC:CRS84", always_xy=True)


def missing_grids(crs: Crs) -> list[str]:
    """The shift grids by which a system itself is tied to WGS 84, and that PROJ does not have."""
    grid = pyproj.CRS(crs.wkt).to_2d()
    grids = grid.coordinate_operation.grids if grid.is_bound and grid.coordinate_operation else []
    return [each.short_name for each in grids if not each.available]


def northing_first(epsg: int) -> bool:
    """Whether the CRS has its northing first. A WKT literal that names a CRS follows its axis order."""
    first, second = pyproj.CRS.from_epsg(epsg).axis_info[:2]
    polar = first.direction == second.direction
    return first.name == "Northing" if polar else (first.direction, second.direction) == ("north", "east")


def wkt_literal(geometry: shapely.Geometry, system: str) -> Literal:
    """A geometry whose coordinates are in `system`, with every digit."""
    return Literal(f"<{system}> " * (system != CRS84) + shapely.to_wkt(geometry, rounding_precision=-1), datatype=WKT)


class Systems:
    """Conversions for one twin. `own` is the IRI of its system; `unnamed` is that if it has no EPSG code.

    What cannot be converted raises ValueError, with words for the user.
    """

    def __init__(self, crs: Crs | None, unnamed: str = GRID) -> None:
        self.own = f"{EPSG}{crs.epsg}" if crs and crs.epsg else unnamed
        self._swapped = bool(crs and crs.epsg and northing_first(crs.epsg))
        self._to_degrees = to_crs84(crs)
        self._is_true = lru_cache(None)(self._is_true_at)

    @property
    def on_the_globe(self) -> bool:
        """Whether the twin has longitudes and latitudes."""
        return self._to_degrees is not None

    def check(self, system: str) -> None:
        if system not in (CRS84, GRID, self.own) and not re.fullmatch(rf"{re.escape(EPSG)}\d+", system):
            raise ValueError(f"the system <{system}> is not known; name CRS84, <{EPSG}N> or <{GRID}>")

    def convert(self, geometry: shapely.Geometry, source: str, target: str) -> shapely.Geometry:
        """The geometry in the `target` system and its order of axes. Heights stay as they are."""
        if source == target:
            return geometry

        def moved(points: Floats) -> Floats:
            x, y = points.T[:2]
            x, y = (y, x) if source == self.own and self._swapped else (x, y)
            if not {source, target} <= {self.own, GRID}:
                x, y = self._carried(*self._carried(x, y, source, "FORWARD"), target, "INVERSE")
            points[:, 0], points[:, 1] = np.array([y, x] if target == self.own and self._swapped else [x, y])
            if not np.isfinite(points).all():
                raise ValueError("a geometry lies outside its coordinate system; check the order of its axes")
            return points

        return shapely.transform(geometry, moved, include_z=geometry.has_z)

    def plane_for(self, geometry: shapely.Geometry, system: str) -> str:
        """A system of metres for a geometry: the twin's grid, or far from that an azimuthal equidistant projection."""
        if system in (self.own, GRID) or geometry.is_empty:
            return GRID
        longitude, latitude = self.convert(geometry, system, CRS84).bounds[:2]
        if abs(longitude) > 360 or abs(latitude) > 90:
            raise ValueError(f"a geometry that names no system is in degrees; for the twin's metres, name <{GRID}>")
        if self._is_true(round(longitude, SCALE_DECIMALS), round(latitude, SCALE_DECIMALS)):
            return GRID
        return f"+proj=aeqd +lon_0={longitude} +lat_0={latitude} +datum=WGS84"

    def _is_true_at(self, longitude: float, latitude: float) -> bool:
        """Whether a step to the north and one to the east are as long in the grid as on the ground."""
        if self._to_degrees is None:
            return False
        steps = pyproj.Geod(ellps="WGS84").fwd([longitude] * 3, [latitude] * 3, [0, 0, 90], [0, STEP, STEP])
        x, y = self._to_degrees.transform(*steps[:2], direction="INVERSE")
        return all(abs(math.hypot(x[i] - x[0], y[i] - y[0]) / STEP - 1) <= TRUE_TO_SCALE for i in (1, 2))

    def _carried(self, x: Floats, y: Floats, system: str, direction: str) -> tuple[Floats, Floats]:
        """Forward from `system` to CRS84, or the inverse."""
        if system == CRS84:
            return x, y
        transformer = self._to_degrees if system in (self.own, GRID) else _other_to_degrees(system)
        if transformer is None:
            raise ValueError(f"the twin has no place on the globe; give every geometry in <{GRID}>")
        return transformer.transform(x, y, direction=direction)


@lru_cache
def _other_to_degrees(system: str) -> pyproj.Transformer:
    """From a system that is not the twin's, in its own order of axes."""
    try:
        return pyproj.Transformer.from_crs(pyproj.CRS(system.replace(EPSG, "EPSG:")).to_2d(), "OGC:CRS84")
    except pyproj.exceptions.ProjError as error:
        raise ValueError(f"PROJ cannot convert the system <{system}>; check its number") from error
