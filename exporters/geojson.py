"""A twin as GeoJSON after RFC 7946: longitude and latitude on WGS 84."""

import json
from pathlib import Path

import numpy as np
import pyproj

from exporters.features import features, stamp
from ontology.manifest import Manifest
from ontology.model import Assets

DECIMALS = 9  # of a degree: a tenth of a millimetre


def write_geojson(manifest: Manifest, assets: Assets, path: Path) -> None:
    """The twin must have a CRS. Positions have no third number: that would be a height above the ellipsoid."""
    assert manifest.crs
    to_degrees = pyproj.Transformer.from_crs(pyproj.CRS(manifest.crs.wkt).to_2d(), "OGC:CRS84", always_xy=True)
    members = []
    for feature in features(assets):
        x, y, _ = np.array(feature.line or [feature.position]).T
        places = np.column_stack(to_degrees.transform(x.tolist(), y.tolist())).round(DECIMALS).tolist()
        kind, coordinates = ("LineString", places) if feature.line else ("Point", places[0])
        geometry = {"type": kind, "coordinates": coordinates}
        members.append({"type": "Feature", "id": feature.asset.id, "properties": feature.row, "geometry": geometry})
    collection = {"type": "FeatureCollection", "twin": stamp(manifest), "features": members}
    text = json.dumps(collection, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    path.write_bytes(f"{text}\n".encode())
