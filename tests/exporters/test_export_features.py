"""GeoPackage, GeoJSON, DXF and CSV, read back and compared with the twin."""

import csv
import json
import re
import sqlite3
from contextlib import closing

import dxfgrabber
import numpy as np
import pyproj
import pytest
import shapely

from export_files import AWKWARD, everything, outline, read_geopackage, save
from exporters.dxf import write_dxf
from exporters.geopackage import write_geopackage
from exporters.spreadsheet import write_csv
from ontology.errors import RailtwinError
from twin.app.export import export
from twins import OWNER, make_alignment, make_assets, make_railway


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    return save(tmp_path_factory.mktemp("features") / "twin", make_railway(), "EPSG:25832+7837")


@pytest.fixture(scope="module")
def awkward():
    """With names, a class and properties such as only a user would give."""
    assets = make_railway()
    bin_ = next(each for each in assets.objects if each.kind == "sand_bin")
    assets.tracks[0].name = bin_.name = assets.classes[bin_.type].label = AWKWARD
    bin_.facts |= {OWNER + "Name": " @SUM(1)", OWNER + "fid": 7, OWNER + "a'b\"c": -1.5, "height": "tall"}
    return assets


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def test_geopackage_has_the_geometry_the_values_and_the_crs(twin, tmp_path):
    file = export(twin, tmp_path / "a.gpkg")
    layers = read_geopackage(file)
    rows = {row["id"]: row for layer in layers.values() for row in layer if "id" in row}
    for asset in everything(twin.assets):
        row = rows[asset.id]
        assert np.array_equal(shapely.get_coordinates(row["geom"], include_z=True), outline(asset))
        assert (row["name"], row["confidence"]) == (asset.name, asset.confidence)
        assert all(row[name.split("#")[-1]] == value for name, value in getattr(asset, "facts", {}).items())
    assert [len(layers[name]) for name in ("tracks", "switches", "masts", "objects_lines")] == [2, 1, 5, 1]
    assert layers["masts"][0]["nearestTrack_id"] == twin.assets.tracks[0].id
    assert layers["objects"][0]["capacity"] is None
    track, vertices = twin.assets.tracks[0], [row for row in layers["track_vertices"] if row["track"] == 1]
    assert [row["cant"] for row in vertices] == track.cant
    assert vertices[-1]["station"] == pytest.approx(track.alignment.length, abs=0.001)
    with closing(sqlite3.connect(file)) as db:
        assert db.execute("PRAGMA application_id").fetchone() == (int.from_bytes(b"GPKG"),)
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        (wkt,) = db.execute("SELECT definition FROM gpkg_spatial_ref_sys WHERE srs_id = ?", [row["srs"]]).fetchone()
    assert [part.to_epsg() for part in pyproj.CRS(wkt).sub_crs_list] == [25832, 7837]


def test_a_local_twin_claims_no_place(tmp_path):
    local = save(tmp_path / "twin", make_assets(make_alignment(start=(10, 20))), None)
    assert read_geopackage(export(local, tmp_path / "a.gpkg"))["tracks"][0]["srs"] == -1
    with pytest.raises(RailtwinError, match="--crs"):
        export(local, tmp_path / "a.geojson")
    assert not (tmp_path / "a.geojson").exists()


def test_geojson_leads_back_to_the_twin(twin, tmp_path):
    collection = json.loads(export(twin, tmp_path / "a.geojson").read_bytes())
    assert collection["type"] == "FeatureCollection"
    assert "crs" not in collection
    grid = pyproj.Proj(proj="utm", zone=32, ellps="GRS80")
    for member, asset in zip(collection["features"], everything(twin.assets), strict=True):
        shape = shapely.from_geojson(json.dumps(member))
        assert not shape.has_z
        places = np.column_stack(grid(*shapely.get_coordinates(shape).T.tolist()))
        assert np.abs(places - outline(asset)[:, :2]).max() < 0.001
    assert collection["features"][2]["properties"]["hand"] == "right"


def test_geojson_is_longitude_first_from_a_grid_that_is_northing_first(tmp_path):
    swedish = save(tmp_path / "twin", make_assets(make_alignment(start=(500_000, 6_651_411))), "EPSG:3006")
    (track,) = json.loads(export(swedish, tmp_path / "a.geojson").read_bytes())["features"]
    assert track["geometry"]["coordinates"][0] == pytest.approx([15, 60], abs=1e-5)


def test_csv_has_a_row_per_asset(twin, tmp_path):
    rows = read_csv(export(twin, tmp_path / "a.csv"))
    for row, asset in zip(rows[2:], twin.assets.named(), strict=True):
        assert tuple(float(row[axis]) for axis in "xyz") == asset.position
        assert (row["name"], row["type"], float(row["offset"])) == (asset.name, asset.type, asset.facts["offset"])
    assert (rows[0]["length"], rows[0]["minRadius"], rows[0]["maxCant"]) == ("300.0", "600.0", "0.12")
    assert (rows[2]["kind"], rows[2]["branchTrack"], rows[2]["frogSeen"]) == ("switch", "Track 2", "true")
    assert float(rows[2]["frog_y"]) == twin.assets.switches[0].frog[1]
    assert {row["height_sd"] for row in rows if row["list"] == "masts"} == {"0.05"}


def test_dxf_draws_each_asset_on_its_class_s_layer(twin, tmp_path):
    drawing = dxfgrabber.readfile(str(export(twin, tmp_path / "a.dxf")))
    assert drawing.header["$INSUNITS"] == 6
    figures = [each for each in drawing.entities if each.dxftype in ("POINT", "POLYLINE") and each.layer != "Rail"]
    for figure, asset in zip(figures, everything(twin.assets), strict=True):
        drawn = figure.points if figure.dxftype == "POLYLINE" else [figure.point] * 2
        assert set(drawn) <= set(map(tuple, outline(asset)))
        for plane in [0, 1], [0, 2]:
            line = shapely.LineString(np.array(drawn)[:, plane])
            assert shapely.distance(line, shapely.points(outline(asset)[:, plane])).max() <= 0.001
        assert figure.layer == asset.name.rsplit(" ", 1)[0]
    left, right, *_ = (np.array(each.points) for each in drawing.entities if each.layer == "Rail")
    assert np.linalg.norm(left - right, axis=1) == pytest.approx(1.507, abs=0.001)
    assert (right - left)[:, 2].max() == pytest.approx(0.12, abs=0.001)
    mast = np.array(next(each for each in drawing.entities if each.layer == "Mast body").vertices)
    assert mast.mean(axis=0) == pytest.approx(np.mean(twin.assets.masts[0].body[0].axis, axis=0), abs=0.001)


def test_text_is_no_formula_in_csv(twin, awkward, tmp_path):
    write_csv(twin.manifest, awkward, tmp_path / "a.csv")
    rows = read_csv(tmp_path / "a.csv")
    row = next(row for row in rows if row["kind"] == "sand_bin")
    assert row["name"] == row["class"] == row["nearestTrack"] == f"'{AWKWARD}"
    assert (row["Name_2"], row["a'b\"c"], len(rows)) == ("' @SUM(1)", "-1.5", len(everything(awkward)))


def test_text_is_unchanged_in_geopackage(twin, awkward, tmp_path):
    write_geopackage(twin.manifest, awkward, tmp_path / "a.gpkg")
    row = next(row for row in read_geopackage(tmp_path / "a.gpkg")["objects"] if row["kind"] == "sand_bin")
    assert [row[name] for name in ("name", "Name_2", "fid_2", "a'b\"c")] == [AWKWARD, " @SUM(1)", 7, -1.5]
    assert row["height"] == "tall"


def test_text_is_no_code_in_dxf(twin, awkward, tmp_path):
    write_dxf(twin.manifest, awkward, tmp_path / "a.dxf")
    drawing = dxfgrabber.readfile(str(tmp_path / "a.dxf"))
    assert not any(re.search(r'[<>/\\":;?*|=`,\n]', layer.name) for layer in drawing.layers)
    assert (
        sum(each.dxftype == "POINT" for each in drawing.entities) == sum(not each.path for each in awkward.named()) + 1
    )
    lines = (tmp_path / "a.dxf").read_text(encoding="utf-8").split("\n")
    assert [value for code, value in zip(lines[::2], lines[1::2], strict=False) if int(code) == 0].count("EOF") == 1
    assert '=1+1 <b>&"Süd" 線路 %%%%%%d ^ J \\U+005CU+0041 0 EOF ' in lines
