"""What a file's header, or the user, says that the coordinates mean."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import laspy
import pyproj
from pyproj.exceptions import CRSError

from ontology.errors import RailtwinError

# GeoTIFF keys. laspy reads only the two that name a horizontal system, so they are read here.
MODEL, GEOGRAPHIC, PROJECTED, LINEAR_UNIT, VERTICAL, VERTICAL_UNIT = 1024, 2048, 3072, 3076, 4096, 4099
PROJECTED_MODEL, USER_DEFINED = 1, 32767

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Declared:
    """Units are in metres, and None where nothing is said. `unit` may differ from the horizontal system's own."""

    horizontal: pyproj.CRS | None = None
    vertical: pyproj.CRS | None = None
    unit: float | None = None
    height_unit: float | None = None
    ellipsoidal: bool = False  # heights are above the ellipsoid

    def overruled_by(self, other: "Declared") -> "Declared":
        """`other`, with these heights if it says nothing of them and agrees on the unit across."""
        if other.height_unit or (self.unit and other.unit and abs(self.unit / other.unit - 1) > 1e-3):
            return other
        return replace(self, horizontal=other.horizontal, unit=other.unit)


def from_option(text: str) -> Declared:
    try:
        declared = _split(pyproj.CRS.from_user_input(text))
    except CRSError:
        declared = Declared()
    if declared.horizontal is None:
        raise RailtwinError(f"--crs {text}: not a known map or geographic system; give a code such as EPSG:25832")
    return declared


def crs_records(header: laspy.LasHeader) -> tuple[str, tuple[tuple[int, int], ...]]:
    """The header's WKT and its GeoTIFF keys. Tiles mostly share them, so they are interpreted once."""
    records = [*header.vlrs, *(header.evlrs or [])]
    known = laspy.vlrs.known
    texts = [record.string for record in records if isinstance(record, known.WktCoordinateSystemVlr)]
    keys = [key for record in records if isinstance(record, known.GeoKeyDirectoryVlr) for key in record.geo_keys]
    wkt = texts[-1].strip("'\" \n\0") if texts else ""
    return wkt, tuple((key.id, key.value_offset) for key in keys if key.tiff_tag_location == 0)


def from_records(path: Path, wkt: str, key_values: tuple[tuple[int, int], ...]) -> Declared:
    """The WKT decides, and the keys add what it leaves out."""
    keys = dict(key_values)
    try:
        written = _split(pyproj.CRS.from_wkt(wkt)) if wkt else Declared()
    except CRSError:
        written = Declared()
    declared = _from_keys(keys)
    if written.horizontal is not None or (written.unit and declared.horizontal is None):
        declared = declared.overruled_by(written)
    if declared.horizontal is None and ((wkt and not written.unit) or PROJECTED in keys or GEOGRAPHIC in keys):
        log.warning("%s: the coordinate system in its header is not understood; --crs names it", path)
    return declared


def _split(crs: pyproj.CRS) -> Declared:
    declared = Declared()
    for part in unbound(crs).sub_crs_list or [crs]:
        plain = unbound(part)
        units = [axis.unit_conversion_factor for axis in plain.axis_info]
        if plain.is_vertical:
            declared = replace(declared, vertical=plain, height_unit=units[0])
        elif plain.is_geocentric:
            declared = Declared(plain, None, units[0], units[0], ellipsoidal=True)
        elif plain.is_projected or plain.is_geographic:
            declared = replace(declared, horizontal=part, unit=units[0] if plain.is_projected else None)
            if len(units) == 3:
                declared = replace(declared, horizontal=part.to_2d(), height_unit=units[2], ellipsoidal=True)
        elif units:  # a site's own grid
            declared = replace(declared, unit=units[0])
    return declared


def unbound(crs: pyproj.CRS) -> pyproj.CRS:
    """The system without the shift to WGS 84 that older WKT attaches to it."""
    return crs.source_crs if crs.is_bound and crs.source_crs else crs


def _from_keys(keys: dict[int, int]) -> Declared:
    # Beside a projection, the geographic key is only that projection's base.
    projected = keys.get(PROJECTED) or keys.get(MODEL) == PROJECTED_MODEL
    across = _from_code(keys.get(PROJECTED if projected else GEOGRAPHIC))
    up = _from_code(keys.get(VERTICAL))
    in_degrees = across.horizontal is not None and across.horizontal.is_geographic
    return Declared(
        across.horizontal,
        up.vertical,
        None if in_degrees else _unit(keys.get(LINEAR_UNIT)) or across.unit,
        _unit(keys.get(VERTICAL_UNIT)) or (up.height_unit if up.vertical else across.height_unit),
        across.ellipsoidal or up.ellipsoidal,
    )


def _from_code(code: int | None) -> Declared:
    try:
        return _split(pyproj.CRS.from_epsg(code)) if code and code < USER_DEFINED else Declared()
    except CRSError:
        return Declared()


def _unit(code: int | None) -> float | None:
    units = pyproj.get_units_map("EPSG", "linear").values() if code else ()
    return next((unit.conv_factor for unit in units if unit.code == str(code)), None)
