"""A difference of terrain models as a tiled GeoTIFF, in which tiles with no data take no room."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pyproj
from numpy.typing import NDArray

from ontology.errors import RailtwinError
from ontology.manifest import Crs
from twin.runtime.optional import require

SIDE = 128  # cells along a tile
MOST_TILES = 1 << 24  # each has an entry even if empty; a diagonal of 180 km in cells of 0.25 m has this many
PIXEL_SCALE, TIE_POINT, KEYS, TEXTS, NO_DATA = 33550, 33922, 34735, 34737, 42113  # TIFF tags
MODEL_TYPE, RASTER_TYPE, PROJECTED_CRS, PROJECTED_NAME = 1024, 1025, 3072, 3073  # GeoTIFF keys
PROJECTED, PIXEL_IS_AREA, USER_DEFINED = 1, 1, 32767  # their values


class Raster:
    """A sparse raster on a grid through the map's origin. Its tiles wait in the scratch `file`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._slots: dict[tuple[int, int], int] = {}

    def put(self, start: NDArray[np.int64], values: NDArray[np.float32]) -> None:
        """Store the cells of `values` (rows, columns) that are not NaN. `start` is the first column and row."""
        known = ~np.isnan(values)
        tiles, within = np.divmod(np.argwhere(known)[:, ::-1] + start, SIDE)
        for key in set(zip(*tiles.T.tolist(), strict=True)):
            tile, here = self._tile(key), (tiles == key).all(axis=1)
            tile[within[here, 1], within[here, 0]] = values[known][here]
            self._file.seek(self._slots.setdefault(key, len(self._slots)) * tile.nbytes)
            self._file.write(tile.data)

    def write(self, path: Path, name: Path, cell: float, crs: Crs | None, description: str) -> None:
        """Write the GeoTIFF to `path`, with cells `cell` m wide. Messages call it `name`."""
        tifffile = require("tifffile", f"{name}: writing a GeoTIFF")
        (west, south), (east, north) = np.min(list(self._slots), 0).tolist(), np.max(list(self._slots), 0).tolist()
        if (east - west + 1) * (north - south + 1) > MOST_TILES:
            raise RailtwinError(f"{name}: the ground spreads too far for one GeoTIFF; give a larger --cell")

        def tiles() -> Iterator[NDArray[np.float32] | None]:
            for row in range(north, south - 1, -1):
                for column in range(west, east + 1):
                    wanted = (column, row) in self._slots or (column, row) == (west, north)  # the first cannot be None
                    yield self._tile((column, row))[::-1] if wanted else None

        corner = west * SIDE * cell, (north + 1) * SIDE * cell
        tags = [
            (PIXEL_SCALE, "d", 3, (cell, cell, 0), True),
            (TIE_POINT, "d", 6, (0, 0, 0, *corner, 0), True),
            (NO_DATA, "s", 0, "nan", True),
            *_crs_tags(crs),
        ]
        tifffile.imwrite(
            path,
            tiles(),
            shape=((north - south + 1) * SIDE, (east - west + 1) * SIDE),
            dtype="float32",
            tile=(SIDE, SIDE),
            compression="zlib",
            bigtiff=len(self._slots) * SIDE * SIDE * 4 >= 1 << 31,
            description=description,
            metadata=None,
            extratags=tags,
        )

    def _tile(self, key: tuple[int, int]) -> NDArray[np.float32]:
        tile = np.full((SIDE, SIDE), np.nan, np.float32)
        if key in self._slots:
            self._file.seek(self._slots[key] * tile.nbytes)
            tile[:] = np.frombuffer(self._file.read(tile.nbytes), np.float32).reshape(SIDE, SIDE)
        return tile


def _crs_tags(crs: Crs | None) -> list[tuple]:
    """The GeoTIFF tags of a CRS: its EPSG code, or else its WKT in the form that GDAL and ArcGIS read."""
    keys, texts = [(RASTER_TYPE, 0, 1, PIXEL_IS_AREA)], []
    if crs and crs.epsg:
        keys += [(MODEL_TYPE, 0, 1, PROJECTED), (PROJECTED_CRS, 0, 1, crs.epsg)]
    elif crs:
        wkt = pyproj.CRS(crs.wkt).to_2d().to_wkt("WKT1_ESRI")
        text = f"ESRI PE String = {wkt}|".encode("ascii", "replace")
        keys += [(MODEL_TYPE, 0, 1, USER_DEFINED), (PROJECTED_NAME, TEXTS, len(text), 0)]
        texts = [(TEXTS, "s", 0, text, True)]
    directory = [1, 1, 0, len(keys), *(number for key in sorted(keys) for number in key)]
    return [(KEYS, "H", len(directory), directory, True), *texts]
