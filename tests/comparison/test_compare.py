"""`compare` on clouds whose difference is known."""

import json
import math

import laspy
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import twin
from epochs import cone, face, field, scanned_twice
from scan_files import ORIGIN, write_scan
from twin.cloud.neighbours import store
from twin.comparison.states import CHANGED, UNCHANGED, UNKNOWN

HEAP = math.pi * 3**2 * 1.5 / 3  # m³


def heap(x, y):
    return cone(x, y, (31, 8))  # across the edge of a tile


@pytest.fixture
def compared(tmp_path):
    def run(a, b, **options):
        scans = [
            write_scan(tmp_path / name, each + ORIGIN, crs="EPSG:25832") for name, each in (("a.las", a), ("b.las", b))
        ]
        return twin.compare(*scans, tmp_path / "out.laz", **options), laspy.read(tmp_path / "out.laz")

    return run


def test_m3c2_is_the_papers_formula_at_the_core_points_in_their_order(compared, tmp_path):
    a, b, cores = (each.round(3) for each in (field(0), field(1, heap), field(2, heap, density=1) * (1, 1, 0.5)))
    core = write_scan(tmp_path / "core.laz", cores + ORIGIN, crs="EPSG:25832")
    _, out = compared(a, b, core=core, normal_radius=[0.6, 0.4], radius=0.25, depth=1, registration_error=0.001)
    assert abs(out.xyz - ORIGIN - cores).max() < 1e-6
    trees, expected = (KDTree(a), KDTree(b)), np.full((len(cores), 2), np.nan)
    for i, centre in enumerate(cores):
        near = [a[trees[0].query_ball_point(centre, radius)] for radius in (0.4, 0.6)]
        if shapes := [np.linalg.eigh(np.cov(each.T)) for each in near if len(each) >= 3]:
            normal = max(shapes, key=lambda shape: (shape[0][1] - shape[0][0]) / shape[0][2])[1][:, 0]
            offsets = (tree.data[tree.query_ball_point(centre, 1.1)] - centre for tree in trees)
            inside = (each[np.linalg.norm(np.cross(each, normal), axis=1) <= 0.25] @ normal for each in offsets)
            one, other = (each[abs(each) <= 1] * np.sign(normal[2]) for each in inside)
            if min(len(one), len(other)) >= 4:
                spread = math.sqrt(one.var(ddof=1) / len(one) + other.var(ddof=1) / len(other))
                expected[i] = other.mean() - one.mean(), 1.96 * (spread + 0.001)
    known = np.isfinite(expected[:, 0])
    assert known.mean() > 0.9
    assert (abs(np.c_[out.distance, out.lod] - expected)[known] < 1e-4).all(axis=1).mean() > 0.99
    assert (out.state[~known] == UNKNOWN).all()


@pytest.mark.parametrize("sensor", ["mobile", "drone"])
@pytest.mark.slow
def test_an_unchanged_railway_has_no_region(tmp_path, sensor):
    scans = scanned_twice(tmp_path, "branch", sensor, density=120)
    for method in ("m3c2", "c2c", "dod", "visibility"):
        result = twin.compare(*scans, tmp_path / "out.laz", method=method)
        assert result.points["changed"] <= 0.05 * result.coverage * result.points["total"]
        assert result.coverage > 0.7
        assert result.regions == []


@pytest.mark.parametrize("kind", ["added", "removed"])
@pytest.mark.parametrize("options", [{}, {"method": "dod"}, {"method": "c2c"}, {"method": "c2c", "local_plane": True}])
def test_a_heap_has_its_volume(compared, options, kind):
    result, _ = compared(*[field(0), field(1, heap)][:: 1 if kind == "added" else -1], **options)
    (region,) = result.regions
    assert (region.kind, region.volume) == (kind, pytest.approx(HEAP, rel=0.01))
    assert region.area == pytest.approx(math.pi * 9, rel=0.2)
    assert region.position[:2] == pytest.approx(ORIGIN[:2] + np.array((31, 8)), abs=0.2)


@pytest.mark.parametrize("options", [{}, {"method": "dod"}, {"method": "c2c", "local_plane": True}])
def test_a_scan_of_half_the_scene_leaves_the_rest_unknown(compared, tmp_path, options):
    a, b = field(0, noise=0.001), field(1, lambda x, y: 0.01, noise=0.001)
    result, out = compared(a, b[b[:, 0] < 20], **options)
    seen, unseen = a[:, 0] < 19.5, a[:, 0] > 20.5
    assert np.nanmedian(out.distance[seen]) == pytest.approx(0.01, abs=0.0002)
    assert (out.state[seen] == CHANGED).mean() > 0.9
    assert (out.state[unseen] == UNKNOWN).all()
    summary = json.loads((tmp_path / "out.json").read_text(), parse_constant=pytest.fail)
    assert summary["coverage"] == pytest.approx(0.5, abs=0.04)
    assert [summary["points"][name] for name in ("unchanged", "changed", "unknown")] == np.bincount(out.state).tolist()
    assert [region.kind for region in result.regions] == ["moved"]


@pytest.mark.parametrize("degrees", [0, 90, 113, 180, 293])
def test_a_platform_face_that_moved_towards_the_track_has_one_sign(compared, degrees):
    def platform(seed, edge):
        wall = face(seed, (0, edge, 0), (12, 0, 0), (0, 0, 1))
        bed, top = (
            face(seed + 2, (0, edge, 0), (12, 0, 0), (0, -3, 0)),
            face(seed + 4, (0, edge, 1), (12, 0, 0), (0, 3, 0)),
        )
        return Rotation.from_euler("z", degrees, degrees=True).apply(np.vstack([wall, bed, top]))

    a = platform(0, 0)
    result, out = compared(a, platform(1, -0.01))
    on_face = out.distance[(a[:, 2] > 0.2) & (a[:, 2] < 0.8)]
    assert (on_face > 0).mean() > 0.999
    assert np.nanmean(on_face) == pytest.approx(0.01, abs=0.0003)
    (region,) = result.regions
    assert (region.kind, region.distance) == ("moved", pytest.approx(0.01, abs=0.001))
    assert 6 < region.area < 12  # at its top and foot a cylinder takes in the corner, and detects less


def test_c2c_is_the_distance_to_the_nearest_point(compared):
    a, b = field(0).round(3), field(1, heap).round(3)
    _, out = compared(a, b := b[b[:, 0] > 9], method="c2c", depth=4)
    nearest = KDTree(b).query(a, distance_upper_bound=4)[0]
    np.testing.assert_allclose(out.distance, np.where(np.isinf(nearest), np.nan, nearest), atol=5e-5)
    assert (out.state[a[:, 0] < 8.5] == UNKNOWN).all()


def test_dod_writes_cut_and_fill_and_a_geotiff(compared, tmp_path):
    result, _ = compared(field(0), field(1, lambda x, y: heap(x, y) - cone(x, y, (8, 4), 2, 1)), method="dod", cell=0.4)
    assert (result.volumes["fill"], result.volumes["cut"]) == pytest.approx((HEAP, 4 * math.pi / 3), rel=0.02)
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        grid, keys = file.asarray(), file.geotiff_metadata
    assert (keys["ProjectedCSTypeGeoKey"], keys["ModelPixelScale"][:2]) == (25832, [0.4, 0.4])
    rows, columns = np.nonzero(grid > 0.5)
    middle = keys["ModelTiepoint"][3:5] + 0.4 * np.array([columns.mean() + 0.5, -rows.mean() - 0.5])
    assert middle == pytest.approx(ORIGIN[:2] + np.array((31, 8)), abs=0.05)


def hut(seed, x):
    """Four walls, 2 m square and 3 m high."""
    sides = [
        ((x, 9, 0.4), (2, 0, 0)),
        ((x, 11, 0.4), (2, 0, 0)),
        ((x, 9, 0.4), (0, 2, 0)),
        ((x + 2, 9, 0.4), (0, 2, 0)),
    ]
    return np.vstack([face(seed + 10 * i, corner, way, (0, 0, 3), 150) for i, (corner, way) in enumerate(sides)])


def test_visibility_tells_a_thing_removed_from_one_not_seen(compared):
    a, ground = np.vstack([hut(0, 4), hut(1, 20), field(2)]), field(3)
    shadow = (abs(ground[:, 0] - 21) < 3) & (ground[:, 1] > 7)
    result, out = compared(a, np.vstack([ground[~shadow], hut(4, 34)]), method="visibility")
    high = a[:, 2] > 1.5
    assert (out.state[high & (a[:, 0] < 10)] == CHANGED).mean() > 0.95
    assert (out.state[high & (a[:, 0] > 10)] == UNKNOWN).all()
    found = {each.kind: round(each.position[0] - ORIGIN[0]) for each in result.regions}
    assert (found, len(result.regions)) == ({"removed": 5, "added": 35}, 2)


@pytest.mark.parametrize("timed", [False, True])
def test_rays_from_the_path_clear_only_what_they_crossed(tmp_path, timed):
    """A board has gone. The later scanner, level with its middle, saw the wall behind its western half alone."""
    wall, board = (
        (face(seed, (0, 8, 0), (20, 0, 0), (0, 0, 4), 200) for seed in (0, 1)),
        face(2, (6, 4, 1.5), (8, 0, 0), (0, 0, 1)),
    )
    a, b = np.vstack([board, next(wall)]), (later := next(wall))[later[:, 0] < 10]
    rows = np.array([[1000, *ORIGIN + np.array((0, 0, 2))], [1020, *ORIGIN + np.array((20, 0, 2))]])
    np.savetxt(tmp_path / "path.csv", rows[:, 1 - timed :], delimiter=",", header="a heading", comments="")
    scans = (
        write_scan(tmp_path / "a.las", a + ORIGIN),
        write_scan(tmp_path / "b.las", b + ORIGIN, gps_time=1000 + b[:, 0]),
    )
    result = twin.compare(*scans, tmp_path / "out.laz", method="visibility", path=tmp_path / "path.csv")
    state = laspy.read(tmp_path / "out.laz").state[: len(board)]
    assert (state[board[:, 0] < 9.8] == CHANGED).mean() > 0.95
    assert (state[board[:, 0] > 10.2] == UNKNOWN).all()
    assert [each.kind for each in result.regions] == ["removed"]


def test_registration_goes_by_what_stood_still(compared):
    def place(seed, relief):
        return np.vstack([field(seed, relief), hut(seed, 3), hut(seed + 2, 22), hut(seed + 4, 36)])

    true = place(1, lambda x, y: heap(x, y) - 0.04 * ((x > 8) & (x < 18)))
    b = Rotation.from_rotvec((0.002, -0.001, 0.003)).apply(true) + np.array((0.12, -0.2, 0.08))
    result, _ = compared(place(0, lambda x, y: 0), b, register=True)
    found = result.registration
    back = (b + ORIGIN - found.centre) @ np.transpose(found.rotation) + found.centre + found.shift
    assert abs(back - ORIGIN - true).max() < 0.002
    assert (found.free, found.stable < 0.9) == (0, True)
    expected = [("added", pytest.approx(HEAP, rel=0.01)), ("moved", pytest.approx(10 * 16 * 0.04, rel=0.03))]
    assert [(each.kind, each.volume) for each in result.regions] == expected


def test_registration_does_not_slide_along_a_plain(compared, caplog):
    a, b = (face(seed, (0, 0, height), (30, 0, 0), (0, 15, 0), 100) for seed, height in enumerate((0, 0.1)))
    result, _ = compared(a, b, register=True)
    assert result.registration.shift == pytest.approx((0, 0, -0.1), abs=0.001)
    assert "only 3 of the 6" in caplog.text


def test_outliers_are_removed_and_a_wire_is_not(compared):
    wire = np.linspace((0, 8, 6), (40, 8, 6), 400)
    outliers = field(5, density=1)[::8] + np.random.default_rng(0).uniform(0.8, 2, (80, 1)) * (0, 0, 1)
    result, out = compared(
        np.vstack([outliers, wire, field(0)]), np.vstack([wire, field(1)]), method="c2c", remove_outliers=True
    )
    assert np.isnan(out.distance[:80]).all()
    assert (out.state[80:480] == UNCHANGED).all()
    assert result.outliers == pytest.approx((80, 0), abs=5)


def test_neither_threads_nor_blocks_change_the_result(compared, tmp_path, monkeypatch):
    clouds, files = (field(0), field(1, heap)), [tmp_path / f"out.{ending}" for ending in ("laz", "json", "png")]
    result, whole = compared(*clouds, workers=1)
    first = [file.read_bytes() for file in files]
    compared(*clouds, workers=3)
    assert [file.read_bytes() for file in files] == first
    picture = np.asarray(Image.open(files[2])).astype(int)
    assert (picture[80:, :, 0] > picture[80:, :, 2] + 100).mean() == pytest.approx(math.pi * 9 / 640, rel=0.5)

    monkeypatch.setattr(store, "BLOCK_POINTS", 15_000)
    again, parts = compared(*clouds)
    assert np.isclose(parts.distance, whole.distance, atol=1e-4, equal_nan=True).mean() > 0.999
    assert again.regions[0].volume == pytest.approx(result.regions[0].volume, rel=1e-3)
