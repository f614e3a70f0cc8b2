"""Twin folders for the tests of the exports, and readers that share no code with the writers."""

import sqlite3
from contextlib import closing

import laspy
import numpy as np
import shapely

from histories import write_twin
from twin.app.twin import Twin
from twin.scans.survey import open_survey
from twins import make_manifest

AWKWARD = '=1+1 <b>&"Süd" 線路 %%d ^J \\U+0041\n0\nEOF\x01'


def save(folder, assets, crs="EPSG:25832", **options):
    folder.mkdir()
    write_twin(folder, make_manifest(crs, **options), assets)
    return Twin(folder)


def save_with_scans(folder, assets, scans, crs=None):
    """A twin of these assets that records `scans`, as a build with `--crs` would."""
    survey, manifest = open_survey(scans, crs), make_manifest()
    manifest.crs, manifest.epochs[0].sources = survey.crs, survey.sources()
    manifest.epochs[0].crs_option = crs
    folder.mkdir()
    return write_twin(folder, manifest, assets)


def everything(assets):
    return [*assets.tracks, *assets.named()]


def outline(asset):
    """The vertices that stand for an asset."""
    if hasattr(asset, "centreline"):
        return np.array(asset.centreline)
    return np.array(asset.path if asset.path and not hasattr(asset, "toe") else [asset.position])


def read_geopackage(path):
    """Each layer's rows, with `geom` as a shapely geometry and `srs` from the same blob."""
    layers = {}
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = sqlite3.Row
        for (name,) in db.execute("SELECT table_name FROM gpkg_contents").fetchall():
            layers[name] = [dict(row) for row in db.execute(f'SELECT * FROM "{name}" ORDER BY fid')]
            for row in layers[name]:
                blob = row["geom"]
                assert blob[:2] == b"GP"
                row["srs"] = int.from_bytes(blob[4:8], "little", signed=True)
                row["geom"] = shapely.from_wkb(blob[8 + (0, 32, 48, 48, 64)[blob[3] >> 1 & 7] :])
    return layers


def read_laz(path):
    """Decoded by LASzip and by lazrs, of which one wrote it."""
    one, other = (laspy.read(path, laz_backend=each) for each in (laspy.LazBackend.Laszip, laspy.LazBackend.Lazrs))
    assert one.points.array.tobytes() == other.points.array.tobytes()
    return other
