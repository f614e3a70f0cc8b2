"""Compares coordinate systems, converts a grid to metres, and measures its scale distortion."""

import re

import numpy as np
import pyproj
from numpy.typing import NDArray


def unbound(crs: pyproj.CRS) -> pyproj.CRS:
    """The system without the shift to WGS 84 that older WKT attaches to it."""
    return crs.source_crs if crs.is_bound and crs.source_crs else crs


def distortion(crs: pyproj.CRS, base: pyproj.CRS, place: NDArray[np.float64]) -> float:
    """By what share a step along either axis of the grid differs from that step on the ground."""
    x, y = pyproj.Transformer.from_crs(crs, base, always_xy=True).transform(*(place[:2] + np.eye(3, 2)).T)
    x, y = np.degrees(np.array([x, y]) * base.axis_info[0].unit_conversion_factor)
    ground = base.get_geod().inv(x[:2], y[:2], x[[2, 2]], y[[2, 2]])[2]  # type: ignore[union-attr]
    return float(np.abs(ground / crs.axis_info[0].unit_conversion_factor - 1).max())


def in_metres(crs: pyproj.CRS) -> pyproj.CRS:
    """The same system with metres as its unit, under its EPSG code if it has one."""
    if crs.axis_info[0].unit_conversion_factor == 1:
        return canonical(crs)
    description = crs.to_json_dict()
    plain = description.get("source_crs", description)
    name, had_unit = re.subn(r"(?i)[ _]\(?(ft|feet|foot)[ _]?(US)?\)?$", "", plain["name"])
    for part in (plain, plain["coordinate_system"]):
        part.pop("id", None)
    for axis in plain["coordinate_system"]["axis"]:
        axis["unit"] = "metre"
    for parameter in plain.get("conversion", {}).get("parameters", []):
        unit = parameter.get("unit")
        if isinstance(unit, dict) and unit["type"] == "LinearUnit":  # a false origin in feet stands for round metres
            parameter.update(value=round(parameter["value"] * unit["conversion_factor"], 4), unit="metre")
    plain["name"] = name if had_unit else f"{name} in metres"
    # Two regions may share a definition, so the name goes first. It can also stop PROJ's search at the system in feet.
    for candidate in (plain, plain | {"name": "unknown"}):
        if code := pyproj.CRS.from_json_dict(candidate).to_epsg():
            return pyproj.CRS.from_epsg(code)
    return pyproj.CRS.from_json_dict(description)


def canonical(crs: pyproj.CRS) -> pyproj.CRS:
    """The EPSG's own definition of the system, if it has one."""
    code = unbound(crs).to_epsg()
    return pyproj.CRS.from_epsg(code) if code else crs


def same_system(one: pyproj.CRS, other: pyproj.CRS) -> bool:
    one, other = unbound(one), unbound(other)
    return one.equals(other, ignore_axis_order=True) or (one.to_epsg() or -1) == other.to_epsg()
