"""A twin as a GeoPackage in its own CRS, with heights: a layer for each list of assets."""

import datetime
import shutil
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyogrio
import pyogrio.raw
import shapely

from exporters.features import COMMON, DECIMALS, Cell, Feature, columns, features, stamp, survey_day
from ontology.errors import RailtwinError
from ontology.manifest import Manifest
from ontology.model import Assets, Track

VERSION = "1.2"  # all that is used here; the GDAL of a QGIS from before 2023 warns of 1.4
UNDEFINED_CARTESIAN = "-1"  # the standard's system for local coordinates
DATE_OPTION = "OGR_CURRENT_DATE"

Table = dict[str, list]


def write_geopackage(manifest: Manifest, assets: Assets, path: Path) -> None:
    """Write under a temporary name and copy, since pyogrio takes a name with "!" for a path inside an archive."""
    options = {"DESCRIPTION": stamp(manifest)} | ({} if manifest.crs else {"SRID": UNDEFINED_CARTESIAN})
    with tempfile.TemporaryDirectory() as folder, _fixed_time(f"{survey_day(manifest)}T00:00:00.000Z"):
        draft = Path(folder, "twin.gpkg")
        for name, kind, shapes, table in _layers(assets):
            values, missing = zip(*map(_column, table.values()), strict=True)
            try:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "'crs' was not provided")
                    pyogrio.raw.write(
                        str(draft),
                        shapely.to_wkb(np.array(shapes, object), flavor="iso"),
                        list(values),
                        list(table),
                        list(missing),
                        layer=name,
                        driver="GPKG",
                        geometry_type=f"{kind} Z",
                        crs=manifest.crs.wkt if manifest.crs else None,
                        dataset_options={"VERSION": VERSION},
                        layer_options=options,
                    )
            except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
                cause = f"GDAL failed in {folder} ({error}); see that there is room there"
                raise RailtwinError(f"{path.name}: cannot be written, as {cause}") from error
        shutil.copyfile(draft, path)


def _layers(assets: Assets) -> Iterator[tuple[str, str, list, Table]]:
    """Name, geometry type, geometries and attributes of each layer. `tracks` is always there: GDAL needs a layer."""
    groups: dict[tuple[str, bool], list[Feature]] = defaultdict(list, {("tracks", True): []})
    for feature in features(assets):
        groups[str(feature.row["list"]), bool(feature.line)].append(feature)
    for (name, is_line), members in groups.items():
        if is_line != (name in ("tracks", "wires")):
            name += "_lines" if is_line else "_points"
        shapes = [shapely.LineString(each.line) if is_line else shapely.Point(each.position) for each in members]
        names = columns(members) if members else COMMON
        table = {column: [member.row.get(column) for member in members] for column in names}
        yield name, "LineString" if is_line else "Point", shapes, table
    if assets.tracks:
        vertices = np.vstack([track.centreline for track in assets.tracks])
        yield "track_vertices", "Point", list(shapely.points(vertices)), _vertex_table(assets.tracks)


def _vertex_table(tracks: list[Track]) -> Table:
    """A row for each centreline vertex: station, chainage, gauge, cant, basis, date and standard deviations."""
    table: Table = defaultdict(list)
    for number, track in enumerate(tracks, 1):
        table["track"] += [number] * len(track.cant)
        stations = track.stations
        table["station"] += stations.round(DECIMALS).tolist()
        table["chainage"] += track.ruler.at(stations).round(3).tolist()
        for name in ("gauge", "cant", "basis"):
            table[name] += getattr(track, name)
        table["date"] += track.dates or [None] * len(track.cant)
        for name, sigmas in track.uncertainty:
            table[f"{name}_sd"] += sigmas
    return table


def _column(values: list[Cell]) -> tuple[np.ndarray, np.ndarray]:
    """The values as an array of the narrowest type that holds them all, and the mask of nulls."""
    missing = np.array([value is None for value in values], bool)
    if any(isinstance(value, datetime.date) for value in values):
        return np.array(values, "datetime64[D]"), missing
    array = np.array([False if value is None else value for value in values])
    if array.dtype.kind in "UO" or not values:
        array = np.array([None if value is None else str(value) for value in values], object)
    return array, missing


@contextmanager
def _fixed_time(time: str) -> Iterator[None]:
    """Have GDAL stamp each layer with `time`, not the clock's. It takes this only as a global option."""
    before = pyogrio.get_gdal_config_option(DATE_OPTION)
    pyogrio.set_gdal_config_options({DATE_OPTION: time})
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options({DATE_OPTION: before})
