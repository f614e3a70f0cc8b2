"""The sensors' flaws, the kinds of track and the scenes with no railway, against known geometry."""

import json
from types import SimpleNamespace

import laspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.stats import norm
from typer.testing import CliRunner

from ontology.errors import RailtwinError
from twin.cli.clouds import app
from twin.simulate import Label, Scene, design, overhead, simulate, survey
from twin.simulate.materials import Material
from twin.simulate.plots import along_axis

HEAD = 0.7535  # m from the centreline to the middle of a rail's head
CLEAN = {"misfit": (0, 0), "late_echoes": 0}
quick = settings(derandomize=True, deadline=None, max_examples=8)


def read(folder):
    tiles = [laspy.read(path) for path in sorted(folder.glob("*.laz"))]
    names = "x", "y", "z", "intensity", "true_class", "point_source_id", "gps_time"
    fields = {name: np.concatenate([np.asarray(tile[name]) for tile in tiles]) for name in names}
    return SimpleNamespace(**fields, truth=json.loads((folder / "truth.json").read_text()))


def straight(length=60, **options):
    scene = Scene(design([(length, None, None)]), corridor=(-4, 4), **options)
    scene.add_track(scene.axis, irregularity=0)
    return scene


def floor(section, length=40):
    """A bare section, 10 m wide, along the x axis."""
    scene = Scene(design([(length, None, None)]), corridor=(-5, 5), terrain=False)
    along_axis(scene).lay(-5, section)
    return scene


def across(scan, values, offset, within=0.03):
    """The mean of the values that lie this far outwards from a rail's head."""
    return values[(abs(abs(scan.y) - HEAD - offset) < within) & (scan.true_class != Label.NOISE)].mean()


@pytest.mark.parametrize("angle", [0, 55, 90])
def test_a_footprint_mixes_range_and_intensity_by_reflectance(tmp_path, angle):
    scene = floor([(5, 0, Material.ASPHALT), (0, 0.1, Material.ASPHALT), (5, 0, Material.GRASS)])
    scan = read(survey(scene, tmp_path, sensor="national", density=300, noise=0, scan_angle=angle, **CLEAN))
    for y in (-0.5, -0.1, 0.0, 0.1, 0.5):
        near = (abs(scan.y - y) < 0.05) & (scan.true_class != Label.NOISE)
        covered = norm.cdf(scan.y[near], scale=0.4 / 4)
        bright = covered * Material.GRASS + (1 - covered) * Material.ASPHALT
        assert scan.z[near].mean() == pytest.approx(np.mean(0.1 * covered * Material.GRASS / bright), abs=0.012)
        assert scan.intensity[near].mean() / 256 == pytest.approx(bright.mean(), rel=0.15)


@pytest.mark.parametrize(
    ("sensor", "heights", "widths"),
    [("national", (0.05, 0.07), (0.4, 0.6)), ("photogrammetry", (0.07, 0.2), (0.25, 0.4))],
)
def test_a_blurred_rail_is_a_mound_under_its_true_top(tmp_path, sensor, heights, widths):
    scan = read(survey(straight(), tmp_path, sensor=sensor, density=200))
    offsets = np.arange(-0.4, 0.41, 0.02)
    mound = np.array([across(scan, scan.z, offset, 0.02) for offset in offsets]) - across(scan, scan.z, -0.5, 0.1)
    assert heights[0] < mound.max() < heights[1]
    assert widths[0] < 0.02 * (mound > 0.1 * mound.max()).sum() < widths[1]
    assert across(scan, scan.z, 0) < -0.03


def test_a_mobile_scanner_has_mixed_echoes_behind_an_edge_only_with_a_footprint(tmp_path):
    def afloat(footprint):
        scene = floor([(6, 0, Material.CONCRETE), (0, -0.3, Material.CONCRETE), (4, 0, Material.CONCRETE)], 10)
        scan = read(survey(scene, tmp_path / str(footprint), noise=0, footprint=footprint))
        return ((scan.z < -0.03) & (scan.z > -0.27) & (scan.true_class != Label.NOISE)).sum()

    assert afloat(0) == 0 and afloat(0.01) > 20


@quick
@given(angle=st.floats(0, 180), ratio=st.floats(1, 4), heading=st.floats(-3, 3))
def test_scan_lines_have_their_angle_and_spacings_and_tiles_leave_no_seam(tmp_path_factory, angle, ratio, heading):
    scene = Scene(design([(120, None, None)], heading=heading), corridor=(-10, 10), terrain=False)
    along_axis(scene).lay(-10, [(20, 0, Material.ASPHALT)])
    lines = {"scan_angle": angle, "line_ratio": ratio}
    scan = read(survey(scene, tmp_path_factory.mktemp("lines"), sensor="national", noise=0, footprint=0, **lines))
    plan = (scan.x + 1j * scan.y) * np.exp(-1j * heading)
    assert np.histogram(plan.real, [0, 55, 65, 120])[0] / 20 / [55, 10, 55] == pytest.approx([10] * 3, rel=0.06)
    one = (scan.point_source_id == 1) & (scan.true_class != Label.NOISE)
    turned = plan[one] * np.exp(-1j * np.radians(angle))
    steps = np.diff(turned)[np.diff(scan.gps_time[one]) == 0]
    assert np.median(abs(steps.imag)) < 0.002
    jumps = abs(np.diff(turned.imag))
    assert np.median(jumps[jumps > 0.1]) / np.median(abs(steps)) == pytest.approx(ratio, rel=0.06)


@pytest.mark.parametrize("sensor", ["mobile", "drone", "national"])
def test_passes_lie_their_misfit_apart_with_the_truth_midway(tmp_path, sensor):
    options = {"sensor": sensor, "density": 20, "materials": True}
    true, off = (read(survey(straight(), tmp_path / str(n), misfit=(0.06 * n, 0.04 * n), **options)) for n in (0, 1))
    assert true.truth["tracks"][0]["centreline"] == off.truth["tracks"][0]["centreline"]
    first, second = (off.point_source_id == number for number in (1, 2))
    assert (first | second).all() and not true.point_source_id.any()
    assert off.gps_time[first].max() < off.gps_time[second].min()
    assert off.intensity[first].mean() / off.intensity[second].mean() == pytest.approx(1.22, abs=0.06)
    for axis, apart in (("x", 0), ("y", 0.06), ("z", 0.04)):
        assert getattr(off, axis) - getattr(true, axis) == pytest.approx(np.where(first, apart, -apart) / 2, abs=0.0011)


def test_a_misfit_drifts_with_its_wave(tmp_path):
    true, off = (
        read(survey(straight(), tmp_path / str(n), density=20, misfit=(0.06 * n, 0.04 * n), misfit_wave=40))
        for n in (0, 1)
    )
    side, phase = 1.5 - off.point_source_id, 2 * np.pi * true.x / 40
    assert off.y - true.y == pytest.approx(side * 0.06 * np.cos(phase), abs=0.0011)
    assert off.z - true.z == pytest.approx(side * 0.04 * np.sin(phase), abs=0.0011)


def test_late_echoes_lie_under_the_rails_and_leave_the_other_points_alone(tmp_path):
    true, late = (read(survey(straight(), tmp_path / str(n), sensor="drone", late_echoes=n)) for n in (0, 0.2))
    inner = [(scan.x > 1) & (scan.x < 59) & (scan.true_class != Label.NOISE) for scan in (true, late)]
    tree = KDTree(np.c_[true.x, true.y, true.z])
    assert tree.query(np.c_[late.x, late.y, late.z][inner[1]])[0].max() == 0
    rails = [(scan.true_class == Label.RAIL).sum() for scan in (true, late)]
    assert rails[1] / rails[0] == pytest.approx(0.8, abs=0.03)
    noise = late.true_class == Label.NOISE
    assert np.mean(abs(abs(late.y[noise]) - HEAD) < 0.2) > 0.8
    assert np.median(late.z[noise]) < -0.15


def test_photogrammetry_has_smooth_noise_strays_below_and_no_wires_or_intensity(tmp_path):
    scene = floor([(10, 0, Material.ASPHALT)])
    overhead.add_wire(scene, "contact", np.array([0.0, 40.0]), np.array([[0, 0, 5.0], [40, 0, 5.0]]))
    scan = read(survey(scene, tmp_path, sensor="photogrammetry"))
    assert not scan.intensity.any() and set(scan.true_class) == {Label.GROUND, Label.NOISE}
    assert np.mean(scan.z[scan.true_class == Label.NOISE] < -0.02) > 0.9
    plan, z = (values[scan.true_class == Label.GROUND] for values in (np.c_[scan.x, scan.y], scan.z))
    near, far = (np.corrcoef(z, z[KDTree(plan).query(plan + np.array([lag, 0]))[1]])[0, 1] for lag in (0.15, 1.5))
    assert z.std() == pytest.approx(0.01, rel=0.2)
    assert near > 0.5 and abs(far) < 0.15


def test_grooved_rails_are_flush_and_from_the_air_only_a_little_darker(tmp_path):
    scene = straight(terrain=False, bed="paved")
    close = read(survey(scene, tmp_path / "close", sensor="drone", density=1500, noise=0))
    assert [across(close, close.z, at, 0.005) for at in (0, -0.056, -0.3, 0.3)] == pytest.approx(
        [0, -0.045, -0.005, -0.005], abs=0.002
    )
    air = read(survey(scene, tmp_path / "air", sensor="national", density=100, **CLEAN))
    assert across(air, air.z, 0) == pytest.approx(across(air, air.z, -0.6), abs=0.01)
    paving = air.intensity[abs(air.y) < 0.3]
    assert 1 - across(air, air.intensity, -0.02, 0.06) / paving.mean() == pytest.approx(0.15, abs=0.04)
    assert paving.std() / paving.mean() == pytest.approx(0.16, abs=0.04)


@pytest.mark.parametrize(
    ("scene", "bed", "spacing"), [("plain", "ballast", 0.6), ("slab", "slab", None), ("tramway", "paved", None)]
)
def test_the_truth_says_what_a_track_lies_on(tmp_path, scene, bed, spacing):
    scan = read(simulate(tmp_path, scene=scene, length=50, sensor="national", density=5, later=True))
    assert {(track["bed"], track["sleeper_spacing"]) for track in scan.truth["tracks"]} == {(bed, spacing)}
    assert (Label.BALLAST in scan.true_class) == (bed == "ballast")
    assert ("ballast" in [change["kind"] for change in scan.truth["changes"]]) == (bed == "ballast")
    assert sum(scan.truth["tracks"][0]["seen"]) > 80


@quick
@given(seed=st.integers(0, 1000), sensor=st.sampled_from(["mobile", "aircraft", "national"]))
@pytest.mark.slow
def test_a_tramway_is_seen_round_its_corner_and_flush_with_its_street(tmp_path_factory, seed, sensor):
    options = {"sensor": sensor, "density": 60, "seed": seed, "crs": None, **CLEAN}
    scan = read(simulate(tmp_path_factory.mktemp("tram"), scene="tramway", length=80, **options))
    kept = scan.true_class != Label.NOISE
    tree = KDTree(np.c_[scan.x, scan.y][kept])
    for track in scan.truth["tracks"]:
        line = np.array(track["centreline"])[30:-30]
        assert all(track["seen"][30:-30])
        levels = [np.median(scan.z[kept][near]) for near in tree.query_ball_point(line[:, :2], 1.6)]
        assert levels == pytest.approx(line[:, 2] - 0.005, abs=0.015)


@pytest.mark.parametrize(("scene", "tallest"), [("town", 4), ("farmland", 0.2)])
@pytest.mark.parametrize("seed", [0, 1])
def test_land_is_covered_from_edge_to_edge_and_has_no_railway(tmp_path, scene, tallest, seed):
    options = {"sensor": "national", "density": 2, "heading": 0, "gradient": 0, "footprint": 0, "crs": None}
    scan = read(simulate(tmp_path, scene=scene, length=200, seed=seed, **options))
    assert scan.truth["tracks"] == [] and Label.RAIL not in scan.true_class
    assert len(scan.x) == pytest.approx(2 * 200 * 250, rel=0.03)
    assert np.histogram2d(scan.x, scan.y, [10, 10], [[0, 200], [-125, 125]])[0].min() > 600
    assert np.percentile(scan.z, 98) > tallest


def test_a_rack_railway_climbs_steadily(tmp_path):
    scan = read(simulate(tmp_path, scene="branch", length=60, gradient=0.25, sensor="drone", density=60, crs=None))
    line = np.array(scan.truth["tracks"][0]["centreline"])
    assert np.diff(line[::20, 2]) == pytest.approx(2.5, abs=0.02)
    rails = np.c_[scan.x, scan.y, scan.z][scan.true_class == Label.RAIL]
    assert len(rails) > 500 and KDTree(line).query(rails)[0].max() < 0.95


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"footprint": -1}, "footprint"),
        ({"footprint": float("nan")}, "footprint"),
        ({"sensor": "national", "scan_angle": 200}, "0 to 180 degrees"),
        ({"sensor": "national", "line_ratio": 0}, "line ratio"),
        ({"misfit": (0.0, 30)}, "misfit of 30"),
        ({"misfit": 0.03}, "no pair"),
        ({"late_echoes": 5}, "late share"),
        ({"gradient": 25}, "gradient"),
        ({"scan_angle": 10}, "mobile sensor has no scan angle"),
        ({"sensor": "photogrammetry", "misfit": (0.1, 0.1)}, "has no misfit"),
    ],
)
def test_bad_flaws_are_refused_before_anything_is_written(tmp_path, options, cause):
    with pytest.raises(RailtwinError, match=cause):
        simulate(tmp_path / "out", scene="plain", **options)
    assert not list(tmp_path.iterdir())


def test_the_command_gives_what_python_gives(tmp_path):
    typed = "--scene plain --length 20 --sensor national --footprint 0.3 --scan-angle 5 --line-ratio 3"
    typed += " --misfit 0.1 0.02 --misfit-wave 30 --late-echoes 0.1 --no-materials"
    assert CliRunner().invoke(app, ["simulate", str(tmp_path / "a"), *typed.split()]).exit_code == 0
    flaws = {"footprint": 0.3, "scan_angle": 5, "line_ratio": 3, "misfit": (0.1, 0.02), "late_echoes": 0.1}
    simulate(tmp_path / "b", scene="plain", length=20, sensor="national", materials=False, misfit_wave=30, **flaws)
    assert (tmp_path / "a/tile-00.laz").read_bytes() == (tmp_path / "b/tile-00.laz").read_bytes()
