"""The classified LAZ keeps every point and field of the scans, and finds them again or says why not."""

import shutil
import types

import laspy
import lazrs
import numpy as np
import pyproj
import pytest

from export_files import read_laz, save_with_scans
from ontology.errors import RailtwinError
from ontology.model import Assets
from scan_files import ORIGIN, cloud, patch, read, write_scan
from twin.app.export import export


def exported(folder, scans, crs=None):
    return read_laz(export(save_with_scans(folder / "twin", Assets(), scans, crs), folder / "out.laz"))


def random_scan(path, point_format, *extras):
    """Every field but the coordinates holds random values."""
    las = laspy.read(write_scan(path, cloud(300, seed=point_format), point_format=point_format))
    las.add_extra_dims(list(extras))
    random, array = np.random.default_rng(point_format), las.points.array
    for name in array.dtype.names[3:]:
        limit = 100 if array[name].dtype.kind != "u" else 256
        array[name] = random.integers(0, limit, array[name].shape)
    las.write(path)
    return laspy.read(path)


@pytest.mark.parametrize(("old", "new"), [(0, 6), (1, 6), (3, 7), (4, 9), (6, 6), (7, 7), (8, 8), (10, 10)])
def test_every_field_of_every_point_is_kept(tmp_path, old, new):
    scan = random_scan(tmp_path / "scan.las", old, laspy.ExtraBytesParams("normal", "3f4"))
    out = exported(tmp_path, tmp_path / "scan.las")
    assert (str(out.header.version), out.point_format.id, out.header.are_points_compressed) == ("1.4", new, True)
    for name in set(scan.point_format.dimension_names) - {"classification", "scan_angle_rank"}:
        assert np.array_equal(out[name], scan[name]), name
    assert np.array_equal(out.xyz, scan.xyz)
    assert np.array_equal(out.source_class, scan.classification)
    if old < 6:
        assert out.scan_angle * 0.006 == pytest.approx(scan.scan_angle_rank, abs=0.003)
        assert np.array_equal(out.overlap, scan.classification == 12)
    assert out.evlrs[0].user_id == "railtwin"
    assert out.header.maxs == pytest.approx(scan.header.maxs)
    noise, withheld = np.isin(scan.classification, (7, 18)), np.array(scan.withheld, bool)
    assert np.array_equal(out.classification[noise], scan.classification[noise])
    assert set(out.classification[withheld & ~noise]) == {1}


def test_files_of_different_formats_and_extra_fields_lose_nothing(tmp_path):
    field = laspy.ExtraBytesParams
    scaled = field("range", "u2", offsets=np.array([5.0]), scales=np.array([0.01]), no_data=[65535])
    first = random_scan(tmp_path / "scans/a.las", 2, scaled, field("asset", "u1"), field("nir", "f4"))
    second = random_scan(tmp_path / "scans/b.laz", 8, field("range", "f8"), field("asset", "u1"))
    out = exported(tmp_path, tmp_path / "scans")
    a, b = out[:300], out[300:]
    assert np.array_equal(out.xyz, np.vstack([first.xyz, second.xyz]))
    for ours, theirs in [
        (a.range, first.range),
        (b.range_2, second.range),
        (out.asset_2, np.r_[first.asset, second.asset]),
        (a.nir_2, first.nir),
        (b.nir, second.nir),
        (a.red, first.red),
    ]:
        assert np.array_equal(ours, theirs)
    assert set(b.points.array["range"]) == {65535}
    described = out.header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs
    assert described[0].no_data == [65535]
    assert all(each.max is None for each in described)


@pytest.mark.parametrize(("step", "written"), [(0.01, 0.001), (0.001, 0.001), (0.0025, 0.0005), (0.00001, 0.00001)])
def test_steps_are_a_millimetre_or_finer_with_an_offset(tmp_path, step, written):
    points = cloud() + np.random.default_rng(1).uniform(0, 0.001, (1000, 3))
    scan = laspy.read(write_scan(tmp_path / "scan.laz", points, scales=[step] * 3))
    if step == 0.01:  # as many tools write it
        scan.change_scaling(offsets=[0, 0, 0])
        scan.write(tmp_path / "scan.laz")
    patch(tmp_path / "scan.laz", 179, "<6d", *[0] * 6)  # its bounds
    out = exported(tmp_path, tmp_path / "scan.laz")
    assert list(out.header.scales) == [written] * 3
    assert np.abs(out.xyz - scan.xyz).max() < 1e-7
    assert out.header.maxs == pytest.approx(scan.xyz.max(axis=0), abs=1e-7)


def test_tiles_with_their_own_scales_and_offsets_stay_in_place(tmp_path):
    write_scan(tmp_path / "scans/a.laz", scales=[0.01] * 3)
    write_scan(tmp_path / "scans/b.laz", cloud(origin=ORIGIN + 150_000), scales=[0.00025] * 3)
    assert np.abs(exported(tmp_path, tmp_path / "scans").xyz - read(tmp_path / "scans")[1]).max() < 1e-7


def test_a_stray_at_the_map_s_origin_is_kept(tmp_path, caplog):
    points = np.vstack([cloud().round(2), (0, 0, 0)])
    out = exported(tmp_path, write_scan(tmp_path / "scan.laz", points, scales=[0.01] * 3))
    assert np.abs(out.xyz - points).max() < 1e-7
    assert "steps of 0.002 m" in caplog.text


@pytest.mark.parametrize("by_option", [False, True])
@pytest.mark.parametrize(
    ("crs", "points", "scales"),
    [
        ("EPSG:25832+7837", cloud(), [0.001] * 3),
        ("EPSG:2260+6360", cloud(origin=np.array([650_000, 1_400_000, 300])), [0.01] * 3),
        ("EPSG:4326", cloud(origin=np.zeros(3)) * (1e-5, 1e-5, 1) + (9, 48, 100), [1e-8, 1e-8, 0.001]),
    ],
)
def test_points_are_in_the_twin_s_crs(tmp_path, crs, points, scales, by_option):
    scan = write_scan(tmp_path / "scan.laz", points, crs=None if by_option else crs, scales=scales)
    option = crs if by_option else None
    out, (survey, expected) = exported(tmp_path, scan, option), read(scan, option)
    assert np.abs(out.xyz - expected).max() < 0.000051
    assert out.header.global_encoding.wkt
    assert out.header.parse_crs().equals(pyproj.CRS(survey.crs.wkt), ignore_axis_order=True)


def test_a_header_that_the_build_overruled_is_overruled_again(tmp_path):
    out = exported(tmp_path, write_scan(tmp_path / "scan.laz", crs="EPSG:25833"), "EPSG:25832")
    assert out.header.parse_crs().to_epsg() == 25832
    assert np.abs(out.xyz - cloud()).max() < 1e-7


@pytest.fixture
def twin(tmp_path):
    for seed, name in enumerate("ab"):
        write_scan(tmp_path / f"scans/{name}.laz", cloud(20_000, seed=seed), gps_time=np.arange(20_000.0))
    return save_with_scans(tmp_path / "twin", Assets(), tmp_path / "scans")


def test_moved_scans_are_known_by_their_contents(twin, tmp_path):
    before = export(twin, tmp_path / "out.laz").read_bytes()
    moved = (tmp_path / "scans").rename(tmp_path / "moved")
    with pytest.raises(RailtwinError, match=r"a\.laz: is no longer there \(2 of 2 .*--scans"):
        export(twin, tmp_path / "out.laz")
    (moved / "a.laz").rename(moved / "z.laz")
    write_scan(moved / "other.laz")
    assert export(twin, tmp_path / "again.LAZ", scans=[moved]).read_bytes() == before


def test_a_changed_scan_is_refused(twin, tmp_path):
    patch(tmp_path / "scans/b.laz", 4, "<H", 9)
    with pytest.raises(RailtwinError, match=r"b\.laz: has changed"):
        export(twin, tmp_path / "out.laz")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["scans", "twin"]


def test_a_scan_is_never_overwritten(twin, tmp_path):
    before = (tmp_path / "scans/a.laz").read_bytes()
    with pytest.raises(RailtwinError, match="is no export of this twin"):
        export(twin, tmp_path / "scans/a.laz")
    assert (tmp_path / "scans/a.laz").read_bytes() == before


def test_a_tight_disk_and_short_runs_give_the_same_bytes(twin, tmp_path, monkeypatch):
    before = export(twin, tmp_path / "out.laz").read_bytes()
    monkeypatch.setattr("twin.cloud.neighbours.scans.PART_POINTS", 7001)
    assert export(twin, tmp_path / "runs.laz").read_bytes() == before
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=0))
    assert export(twin, tmp_path / "tight.laz").read_bytes() == before


def test_an_interruption_leaves_nothing(twin, tmp_path):
    def interrupt(stage, done, total):
        if stage == "Writing points":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(twin, tmp_path / "out.laz", progress=interrupt)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["scans", "twin"]


def test_a_disk_that_fills_during_compression_gets_a_message(twin, tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(stage, done, total):
        if stage == "Writing points":
            resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))

    try:
        with pytest.raises(RailtwinError, match="free some space"):
            export(twin, tmp_path / "out.laz", progress=fill)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["scans", "twin"]


@pytest.mark.slow
def test_files_from_other_programs(shared, tmp_path):
    paths = [path for path in shared.glob("real/formats/*.la?") if "no-points" not in path.name]
    paths.remove(shared / "real/formats/pdal_1.2-with-color.copc.laz")  # refused: in feet, under a header in metres
    for number, path in enumerate(paths):
        folder = tmp_path / str(number)
        folder.mkdir()
        out, scan = exported(folder, path), laspy.read(path)
        for name in set(scan.point_format.dimension_names) - {*"XYZ", "classification", "scan_angle_rank"}:
            ours = out[f"{name}_2" if f"{name}_2" in out.point_format.dimension_names else name]
            assert np.array_equal(ours, scan[name], equal_nan=True), (path.name, name)
        wanted = ~np.isin(scan.classification, (7, 18)) & ~np.array(scan.withheld, bool)
        assert np.abs(out.xyz[wanted] - read(path)[1]).max() < 0.00051, path.name
    assert len(paths) > 10


def test_an_encoder_s_own_failure_is_not_called_a_full_disk(twin, tmp_path, monkeypatch):
    def refuse(*_):
        raise lazrs.LazrsError("item of unknown size")

    monkeypatch.setattr(laspy.LasWriter, "write_points", refuse)
    with pytest.raises(RailtwinError, match=r"out\.laz: the LAZ encoder failed \(item of unknown size\)"):
        export(twin, tmp_path / "out.laz")
