"""What a file's header, or the user, says that the coordinates mean."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import laspy
import pyproj
from pyproj.exceptions import CRSError

from ontology.errors import RailtwinError
from twin.scans.systems import unbound

# GeoTIFF keys. laspy reads only the two that name a horizontal system, so they are read here.
MODEL, GEOGRAPHIC, PROJECTED, LINEAR_UNIT, VERTICAL, VERTICAL_UNIT = 1024, 2048, 3072, 3076, 4096, 4099
PROJECTED_MODEL, USER_DEFINED = 1, 32767
SAME_UNIT = 1e-3  # by this share two units may differ and be meant as one, as the two feet are


class CrsMetadata(NamedTuple):
    """What a file states about its coordinates, as written. Tiles mostly share it, so it is interpreted once."""

    text: str = ""  # WKT, or an EPSG code
    keys: tuple[tuple[int, int], ...] = ()  # GeoTIFF's
    unit: float | None = None  # in metres, from a column's title
    height_unit: float | None = None
    metres_by_default: bool = False  # the format prescribes them, whatever the system's unit


@dataclass(frozen=True)
class DeclaredCrs:
    """Interpreted metadata. Units are in m, or None if unstated; `unit` may differ from the horizontal system's."""

    horizontal: pyproj.CRS | None = None
    vertical: pyproj.CRS | None = None
    unit: float | None = None
    height_unit: float | None = None
    ellipsoidal: bool = False  # heights are above the ellipsoid
    understood: bool = True  # false where a system is stated, but cannot be interpreted

    def overruled_by(self, other: "DeclaredCrs") -> "DeclaredCrs":
        """`other`, but with this one's heights if it says nothing of them and has the same horizontal unit."""
        if other.height_unit or (self.unit and other.unit and not _alike(self.unit, other.unit)):
            return other
        return replace(self, horizontal=other.horizontal, unit=other.unit)

    def in_units_of(self, metadata: CrsMetadata) -> "DeclaredCrs":
        """A copy with the units of the columns' titles, where the system only says which foot is meant."""
        across, up = metadata.unit, metadata.height_unit
        if self.horizontal and self.horizontal.is_geographic:
            across = None
        unit = across if across and not _alike(across, self.unit) else self.unit
        height_unit = self.height_unit or unit
        return replace(self, unit=unit, height_unit=up if up and not _alike(up, height_unit) else self.height_unit)


def _alike(unit: float, other: float | None) -> bool:
    return other is not None and abs(unit / other - 1) <= SAME_UNIT


def from_option(text: str) -> DeclaredCrs:
    """The system that `--crs` names."""
    try:
        declared = _split(pyproj.CRS.from_user_input(text))
    except CRSError:
        declared = DeclaredCrs()
    if declared.horizontal is None:
        raise RailtwinError(f"--crs {text}: not a known map or geographic system; give a code such as EPSG:25832")
    return declared


def las_metadata(header: laspy.LasHeader) -> CrsMetadata:
    """The WKT and the GeoTIFF keys in a LAS header."""
    records = [*header.vlrs, *(header.evlrs or [])]
    known = laspy.vlrs.known
    texts = [record.string for record in records if isinstance(record, known.WktCoordinateSystemVlr)]
    keys = [key for record in records if isinstance(record, known.GeoKeyDirectoryVlr) for key in record.geo_keys]
    wkt = texts[-1].strip("'\" \n\0") if texts else ""
    return CrsMetadata(wkt, tuple((key.id, key.value_offset) for key in keys if key.tiff_tag_location == 0))


def from_metadata(metadata: CrsMetadata) -> DeclaredCrs:
    """The system of the text, with what the keys add. A mere name is not looked up, as that would be a guess."""
    text, keys = metadata.text, dict(metadata.keys)
    try:
        if code := re.fullmatch(r"(?i)EPSG\W{0,2}([0-9]{1,6}(?:\+[0-9]{1,6})?)", text):
            written = _split(pyproj.CRS(f"EPSG:{code[1]}"))
        else:
            written = _split(pyproj.CRS.from_wkt(text)) if text else DeclaredCrs()
    except CRSError:
        written = DeclaredCrs()
    declared = _from_keys(keys)
    if written.horizontal is not None or (written.unit and declared.horizontal is None):
        declared = declared.overruled_by(written)
    keyed = PROJECTED in keys or GEOGRAPHIC in keys
    return replace(declared, understood=declared.horizontal is not None or not ((text and not written.unit) or keyed))


def _split(crs: pyproj.CRS) -> DeclaredCrs:
    declared = DeclaredCrs()
    for part in unbound(crs).sub_crs_list or [crs]:
        plain = unbound(part)
        units = [axis.unit_conversion_factor for axis in plain.axis_info]
        if plain.is_vertical:
            declared = replace(declared, vertical=plain, height_unit=units[0])
        elif plain.is_geocentric:
            declared = DeclaredCrs(plain, None, units[0], units[0], ellipsoidal=True)
        elif plain.is_projected or plain.is_geographic:
            declared = replace(declared, horizontal=part, unit=units[0] if plain.is_projected else None)
            if len(units) == 3:
                declared = replace(declared, horizontal=part.to_2d(), height_unit=units[2], ellipsoidal=True)
        elif units:  # a site's own grid
            declared = replace(declared, unit=units[0])
    return declared


def _from_keys(keys: dict[int, int]) -> DeclaredCrs:
    # Beside a projection, the geographic key is only that projection's base.
    projected = keys.get(PROJECTED) or keys.get(MODEL) == PROJECTED_MODEL
    across = _from_code(keys.get(PROJECTED if projected else GEOGRAPHIC))
    up = _from_code(keys.get(VERTICAL))
    in_degrees = across.horizontal is not None and across.horizontal.is_geographic
    return DeclaredCrs(
        across.horizontal,
        up.vertical,
        None if in_degrees else _unit(keys.get(LINEAR_UNIT)) or across.unit,
        _unit(keys.get(VERTICAL_UNIT)) or (up.height_unit if up.vertical else across.height_unit),
        across.ellipsoidal or up.ellipsoidal,
    )


def _from_code(code: int | None) -> DeclaredCrs:
    try:
        return _split(pyproj.CRS.from_epsg(code)) if code and code < USER_DEFINED else DeclaredCrs()
    except CRSError:
        return DeclaredCrs()


def _unit(code: int | None) -> float | None:
    units = pyproj.get_units_map("EPSG", "linear").values() if code else ()
    return next((unit.conv_factor for unit in units if unit.code == str(code)), None)
