"""Whether a scan's numbers can be meant in its coordinate system, by the area that the system is for."""

import math

import numpy as np
import pyproj
from numpy.typing import NDArray
from pyproj.aoi import AreaOfInterest
from pyproj.database import query_crs_info
from pyproj.enums import PJType

from twin.scans.declared import unbound
from twin.scans.systems import canonical, distortion

MAX_DISTORTION = 0.01  # national grids stay within 0.4 % of true scale; Web Mercator would double a gauge in Oslo
NEAR = 100_000  # m by which any survey may overstep the area of its system
FAR = 1_000_000  # m; Norway, which is mapped in one UTM zone, oversteps that by 500 km
SITE = 100_000  # in a grid's units: numbers below this, where the grid has none, are a site's own
PREFIX = 1_000_000  # m that a zone's number counts for, where it is written before the easting
DEGREE = 111_000  # m of latitude

Plan = NDArray[np.float64]  # (n, 2), in the system's own unit


class Area:
    """A system that states no area is taken to be for the whole world."""

    def __init__(self, crs: pyproj.CRS) -> None:
        self.crs = crs = unbound(crs)
        assert crs.geodetic_crs is not None and crs.prime_meridian is not None
        self._base, self._meridian = crs.geodetic_crs, crs.prime_meridian
        self._way = pyproj.Transformer.from_crs(crs, self._base, always_xy=True)
        self._stated = crs.area_of_use or canonical(crs).area_of_use
        self._bounds = self._stated.bounds if self._stated else (-180, -90, 180, 90)
        operation = crs.coordinate_operation
        self._zoned = operation is not None and operation.method_name == "Transverse Mercator"

    def outside(self, plan: Plan) -> float:
        """Roughly how many metres the nearest of the points lies outside; infinite if none is on the Earth."""
        west, south, east, north = self._bounds
        half = ((east - west) % 360 or 360) / 2  # an area may span the date line
        longitude, latitude = np.degrees(
            np.array(self._way.transform(*plan.T)) * self._base.axis_info[0].unit_conversion_factor
        )
        real = (np.abs(longitude) <= 360) & (np.abs(latitude) <= 90)
        greenwich = math.degrees(self._meridian.longitude * float(self._meridian.unit_conversion_factor))
        longitude, latitude = longitude[real] + greenwich, latitude[real]
        across = np.maximum(np.abs((longitude - west - half + 180) % 360 - 180) - half, 0)
        along = latitude - np.clip(latitude, south, north)
        return float(np.hypot(across * np.cos(np.radians(latitude)), along).min(initial=np.inf) * DEGREE)

    def holds(self, plan: Plan) -> bool:
        """Somewhat outside will do, while the scale stays true and the axes do not fit better the other way round."""
        outside = self.outside(plan)
        if outside <= NEAR and (self._stated or not self._zoned):
            return True
        if outside > FAR or (self._stated and self._fits(plan[:, ::-1])):
            return False
        return self.is_true(plan)

    def is_site(self, plan: Plan) -> bool:
        """Whether these are local coordinates, under a header that a program's default has filled in."""
        small = self.crs.is_projected and bool((np.abs(np.median(plan, axis=0)) < SITE).all())
        return small and not self.holds(plan)

    def mend(self, plan: Plan) -> str | None:
        """For points that it does not hold, if their numbers tell what went wrong."""
        if self._fits(plan[:, ::-1]):
            return "it would fit with x and y swapped, so export it with east first, or title its columns E and N"
        if not self._zoned or not self._stated:
            return None
        assert self.crs.coordinate_operation is not None
        values = {each.name: each.value for each in self.crs.coordinate_operation.params}
        own = float(values.get("False easting", 0)) // PREFIX
        if not self._fits(np.column_stack([plan[:, 0] % PREFIX + own * PREFIX, plan[:, 1]])):
            return None
        zone = int(np.median(plan[:, 0]) // PREFIX)
        cause = f"its eastings seem to start with the zone number {zone}" if zone else "its eastings lack a zone number"
        code = self._sibling(plan)
        return (
            f"{cause}, so name a system such as --crs EPSG:{code}" if code else f"{cause}, so --crs must name another"
        )

    def _fits(self, plan: Plan) -> bool:
        return self.outside(plan) <= NEAR and (self._stated is not None or self.is_true(plan))

    def is_true(self, plan: Plan) -> bool:
        return not self.crs.is_projected or any(
            distortion(self.crs, self._base, place) <= MAX_DISTORTION for place in plan
        )

    def _sibling(self, plan: Plan) -> str | None:
        """The code of a grid in this area and on this datum that the points are in."""
        west, south, east, north = self._bounds
        around = AreaOfInterest(max(west - 1, -180), south, min(east + 1, 180), north)
        found = query_crs_info("EPSG", PJType.PROJECTED_CRS, around)
        codes = sorted((each.code for each in found if each.name.startswith(f"{self._base.name} /")), key=int)
        grids = (Area(pyproj.CRS.from_epsg(code)) for code in codes)
        fitting = (code for code, grid in zip(codes, grids, strict=True) if grid._zoned and not grid.outside(plan))
        return next(fitting, None)
