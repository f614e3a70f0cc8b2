"""`compare` on meshes, on real scans, against py4dgeo, and on what it must refuse."""

import subprocess
import sys

import laspy
import numpy as np
import pyproj
import pytest
import trimesh

import twin
from epochs import face, field
from scan_files import ORIGIN, write_scan
from twin.comparison.states import CHANGED, UNCHANGED, UNKNOWN
from twin.simulate import Label


@pytest.fixture
def pair(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("a.laz", "b.laz")):
        write_scan(tmp_path / name, field(seed, size=(8, 8)) + ORIGIN, crs="EPSG:25832")
    return tmp_path


@pytest.mark.parametrize("ending", ["obj", "stl", "ply", "off"])
def test_c2m_is_the_distance_to_a_box(tmp_path, ending):
    box = trimesh.creation.box((4, 6, 2)).subdivide().subdivide().apply_translation((31, 0, 1))
    box.export(tmp_path / f"box.{ending}")
    offsets = np.random.default_rng(0).uniform(-4, 4, (4000, 3)).round(3)
    write_scan(tmp_path / "a.laz", offsets + np.array((31, 0, 1)))
    twin.compare(tmp_path / "a.laz", tmp_path / f"box.{ending}", tmp_path / "out.laz", method="c2m", depth=5)
    beyond = abs(offsets) - (2, 3, 1)
    outside = np.linalg.norm(np.maximum(beyond, 0), axis=1) + np.minimum(beyond.max(axis=1), 0)
    np.testing.assert_allclose(laspy.read(tmp_path / "out.laz").distance, -outside, atol=1e-4)


def test_c2m_knows_nothing_past_the_meshs_rim(tmp_path):
    corners = ORIGIN + np.array([(0, 0, 0), (8, 0, 0), (8, 6, 0), (0, 6, 0)])
    trimesh.Trimesh(corners, [(0, 1, 2), (0, 2, 3)]).export(tmp_path / "design.obj")
    points = face(0, (0, 0, 0), (12, 0, 0), (0, 6, 0))
    x = points[:, 0]
    points[x < 3, 2] -= 0.2
    write_scan(tmp_path / "a.laz", points + ORIGIN)
    result = twin.compare(tmp_path / "a.laz", tmp_path / "design.obj", tmp_path / "out.laz", method="c2m")
    state = laspy.read(tmp_path / "out.laz").state
    assert (state[x < 2.8] == CHANGED).mean() > 0.99
    assert (state[(x > 3) & (x < 8)] == UNCHANGED).mean() > 0.99
    assert (state[x > 8.1] == UNKNOWN).all()
    assert [(each.kind, each.volume) for each in result.regions] == [("added", pytest.approx(3.6, rel=0.15))]


def test_a_mesh_too_coarse_for_map_coordinates_is_noted(pair, caplog):
    trimesh.creation.icosphere(2, 3).apply_translation(ORIGIN).export("ball.stl")
    twin.compare("a.laz", "ball.stl", "out.laz", method="c2m")
    assert "steps of 0.5 m" in caplog.text


@pytest.mark.slow
def test_the_rails_of_a_scan_lie_on_its_twins_model(simulated, built, tmp_path, capfd):
    scans = simulated("mainline", "mobile", 1, length=170)
    model = built(scans).path
    twin.compare(scans / "tile-00.laz", model, tmp_path / "out.laz", method="c2m", depth=0.3)
    out = laspy.read(tmp_path / "out.laz")
    assert capfd.readouterr().out == ""
    assert np.nanmedian(abs(out.distance[out.true_class == Label.RAIL])) < 0.006
    assert (out.state[out.true_class == Label.RAIL] == UNCHANGED).mean() > 0.95
    assert (out.state[out.true_class == Label.VEGETATION] == UNKNOWN).mean() > 0.95
    assert (out.state[out.true_class == Label.GROUND] == CHANGED).mean() < 0.05  # the model holds no terrain


def test_the_norwegian_track_bed_lies_lower_in_may(shared, tmp_path):
    march, may = (shared / f"real/rail/norway-{month}.laz" for month in ("march", "may"))
    x, y, _ = (points := laspy.read(march).xyz[::10]).T
    core = write_scan(tmp_path / "core.laz", points[(x > 103970) & (x < 104030) & (y > 1211545) & (y < 1211553)])
    twin.compare(march, may, tmp_path / "out.laz", core=core)
    assert np.nanmedian(laspy.read(tmp_path / "out.laz").distance) == pytest.approx(-0.018, abs=0.004)


def test_distances_agree_with_py4dgeo(pair):
    py4dgeo = pytest.importorskip("py4dgeo")
    a, b = (laspy.read(name).xyz for name in ("a.laz", "b.laz"))
    epochs = py4dgeo.Epoch(a), py4dgeo.Epoch(b)
    distances, _ = py4dgeo.M3C2(epochs=epochs, corepoints=a, normal_radii=[0.3], cyl_radius=0.15, max_distance=1).run()
    twin.compare("a.laz", "b.laz", "out.laz", normal_radius=0.3, radius=0.15, depth=1)
    assert np.isclose(laspy.read("out.laz").distance, distances, atol=1e-4, equal_nan=True).mean() > 0.99


def test_a_cloud_in_another_zone_is_brought_over(pair):
    points = field(1, lambda x, y: 0.05, size=(7, 8)) + ORIGIN
    moved = np.column_stack(pyproj.Transformer.from_crs(25832, 25833, always_xy=True).transform(*points.T))
    write_scan(pair / "zone.laz", moved, crs="EPSG:25833")
    twin.compare("a.laz", "zone.laz", "out.laz")
    out = laspy.read("out.laz")
    assert (np.nanmedian(out.distance), out.header.parse_crs().to_epsg()) == (pytest.approx(0.05, abs=0.001), 25832)


def test_a_result_can_be_compared_again_and_loses_no_field(pair):
    write_scan(pair / "marked.laz", field(0, size=(8, 8)) + ORIGIN, crs="EPSG:25832", classification=[7, 2] * 4800)
    twin.compare("marked.laz", "b.laz", "one.laz")
    twin.compare("one.laz", "b.laz", "two.laz", method="c2c")
    one, two = laspy.read("one.laz"), laspy.read("two.laz")
    np.testing.assert_array_equal(two.distance_2, one.distance)
    assert (two.state[two.classification == 7] == UNKNOWN).all()
    with pytest.raises(twin.RailtwinError, match="one of the clouds"):
        twin.compare("one.laz", "b.laz", "one.laz")


@pytest.mark.parametrize(
    ("shift", "crs", "message"),
    [
        ((5000, 0, 0), "EPSG:25832", r"does not overlap a.laz \(a.laz is near \(500016, .*far.laz is near \(505008"),
        ((20, 0, 0), "EPSG:25832", "does not overlap"),
        ((0, 0, 45), "EPSG:25832", "does not overlap"),
        ((0, 0, 0), None, "no coordinate system.*--crs"),
        ((0, 0, 0), "EPSG:23032", "another datum"),
    ],
)
@pytest.mark.parametrize("method", ["m3c2", "dod"])
def test_clouds_that_do_not_meet_are_refused(pair, shift, crs, message, method):
    write_scan(pair / "far.laz", field(1, size=(8, 7)) + ORIGIN + shift, crs=crs)
    if method == "dod" and shift[2]:
        assert twin.compare("a.laz", "far.laz", "out.laz", method=method).regions[0].distance == pytest.approx(45, 0.01)
        return
    with pytest.raises(twin.RailtwinError, match=message):
        twin.compare("a.laz", "far.laz", "out.laz", method=method)
    assert sorted(path.name for path in pair.iterdir()) == ["a.laz", "b.laz", "far.laz"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "out.txt"}, "end the name in .laz"),
        ({"out": "b.laz"}, "b.laz: exists"),
        ({"out": "notes.laz"}, "notes.json: exists"),
        ({"out": "notes.json/out.laz"}, "cannot be written"),
        ({"method": "icp"}, "choose one of m3c2"),
        ({"radius": 0}, "--radius 0: out of range"),
        ({"depth": float("nan")}, "--depth nan: out of range"),
        ({"normal_radius": [1, 1e9]}, "--normal-radius 1e.09"),
        ({"local_plane": True}, "no meaning"),
        ({"method": "c2m"}, "needs a mesh"),
        ({"method": "c2m", "b": "notes.ply"}, "notes.ply: cannot be read as a mesh"),
        ({"method": "c2m", "b": "notes.ifc"}, "notes.ifc: cannot be read as a mesh"),
        ({"method": "c2m", "b": "notes.obj"}, "notes.obj: holds no triangles"),
        ({"method": "visibility", "path": "notes.json"}, "no header row"),
    ],
)
def test_mistakes_are_named_and_nothing_is_touched(pair, options, message):
    for ending in ("json", "ply", "ifc", "obj"):
        (pair / f"notes.{ending}").write_text("my notes\nand more")
    before = {path: path.read_bytes() for path in pair.iterdir()}
    with pytest.raises(twin.RailtwinError, match=message):
        twin.compare(**{"a": "a.laz", "b": "b.laz", "out": "out.laz"} | options)
    assert {path: path.read_bytes() for path in pair.iterdir()} == before


def test_the_command(pair):
    words = "compare a.laz b.laz -o new/out.laz --normal-radius 0.3 --normal-radius 0.5 --radius 0.25 --depth 1"
    done = subprocess.run([sys.executable, "-m", "twin", *words.split()], capture_output=True, text=True, check=True)
    assert "m3c2 at 9,600 points" in done.stdout
    assert sorted(path.name for path in (pair / "new").iterdir()) == ["out.json", "out.laz", "out.png"]
