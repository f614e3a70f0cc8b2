import json

import ezdxf
import numpy as np
import pyogrio.raw
import pyproj
import pytest
import shapely

import twin
from histories import corrected, first_epoch, named
from ontology.errors import RailtwinError
from twins import beside, make_railway

TRACK = make_railway().tracks[0]


def strip(first, last):
    """The land between two stations of the first track."""
    stations = np.linspace(first, last, 20)
    return shapely.Polygon(
        [beside(TRACK, at, side)[:2] for side, way in ((-20, 1), (20, -1)) for at in stations[::way]]
    )


def save(path, area, crs="EPSG:25832"):
    if path.suffix == ".dxf":
        drawing = ezdxf.new()
        drawing.modelspace().add_lwpolyline(area.exterior.coords[:-1], close=True)
        return drawing.saveas(path)
    move = pyproj.Transformer.from_crs(25832, crs, always_xy=True).transform
    shape = shapely.transform(area, lambda xy: np.column_stack(move(*xy.T)))
    return pyogrio.raw.write(str(path), shapely.to_wkb([shape]), [], [], geometry_type=area.geom_type, crs=crs)


@pytest.fixture
def folder(tmp_path):
    return first_epoch(tmp_path / "twin").path


@pytest.mark.parametrize(
    ("name", "crs"),
    [(None, None), ("b.gpkg", "EPSG:25832"), ("b.geojson", "EPSG:4326"), ("b.shp", "EPSG:25833"), ("b.dxf", None)],
)
def test_only_what_is_inside_is_delivered_under_its_own_ids(folder, name, crs):
    whole = twin.Twin(folder).assets
    if name:
        save(folder / name, strip(80, 200), crs)
    state = corrected(folder, f"[line]\nchainage = 1000\nboundary = {json.dumps(name or ['1+080', '1+200'])}\n")
    (track,) = state.assets.tracks
    assert (track.facts["startChainage"], track.facts["endChainage"]) == pytest.approx((1080, 1200), abs=0.02)
    assert [each.name for each in state.assets.masts] == ["Mast 2", "Mast 3"]
    assert {(each.id, each.name) for each in state.assets.everything()} < {
        (each.id, each.name) for each in whole.everything()
    }
    wire = named(state.assets, "Contact wire 1")
    assert (wire.facts["startChainage"], wire.facts["endChainage"]) == pytest.approx((1080, 1200), abs=0.5)
    assert all(1079.9 < at < 1200.1 for each in state.inspection.series for at in each.chainage)
    (edge,) = state.assets.topology.edges
    assert (edge.start_station, edge.end_station, len(state.assets.topology.nodes)) == pytest.approx(
        (80, 200, 2), abs=0.02
    )
    assert (
        b"Mast 1'" not in (folder / "model.ifc").read_bytes() and b'"Mast 1"' not in (folder / "graph.ttl").read_bytes()
    )


@pytest.mark.slow
def test_a_track_that_leaves_and_comes_back_is_delivered_in_parts(folder, tmp_path):
    save(folder / "b.gpkg", shapely.MultiPolygon([strip(2, 70), strip(150, 260)]))
    state = corrected(folder, '[line]\nboundary = "b.gpkg"\n')
    assert [(each.name, round(each.alignment.length)) for each in state.assets.tracks] == [
        ("Track 1", 68),
        ("Track 1, part 2", 110),
        ("Track 2", 35),
    ]
    assert named(state.assets, "Mast 3").relations["nearestTrack"] == [state.assets.tracks[1].id]
    assert len(state.assets.topology.links) == 3
    assert twin.check(state).passed
    rows = twin.export(state, tmp_path / "tamping.csv").read_text()
    assert "0+065.0" in rows and "0+100.0" not in rows and "0+155.0" in rows


@pytest.mark.parametrize(
    ("boundary", "cause"),
    [
        ('["5+000", "6+000"]', "no track lies within the boundary"),
        ('["0+100"]', "give two chainages"),
        ('"lost.gpkg"', "there is no such file"),
        ('"twin.json"', "GDAL cannot read it"),
        ('"line.geojson"', "has no polygon"),
    ],
)
def test_a_boundary_that_is_none_is_refused(folder, boundary, cause):
    (folder / "line.geojson").write_text(shapely.to_geojson(shapely.LineString([(9, 48), (9, 49)])))
    with pytest.raises(RailtwinError, match=cause):
        corrected(folder, f"[line]\nboundary = {boundary}\n")
