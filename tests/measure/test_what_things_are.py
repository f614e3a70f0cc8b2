"""A thing is known as built, plant, vehicle or noise before it is raised, and so are a scan's own flaws."""

import laspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import poisson

import faults
import twin
from scans import load
from twin.geometry.track_frame import TrackFrame
from twin.measure.doubts import steps
from twin.measure.strays import fewest
from twin.measure.voxels import NEAR, voxels_of
from twin.simulate import Label, Scene, design, survey
from twin.simulate.faults import Faulty
from twin.simulate.mesh import boxes
from twin.simulate.track import bump


def definite(built_twin):
    return [each for each in built_twin.inspection.findings if each.verdict != "cannot tell"]


def straight(length):
    axis = design([(length, None, None)], origin=(0, 0, 50), heading=0.0)
    scene = Faulty(Scene(axis, corridor=(-7.0, 7.0), relief=0.0))
    return scene, scene.add_track(axis, ridden=True, irregularity=0.0004)


@pytest.mark.parametrize("options", [{}, {"rain": 8}, {"sensor": "drone"}], ids=["mobile", "rain", "drone"])
def test_a_bracket_a_crate_and_a_shed_are_obstacles_and_a_tree_is_vegetation(tmp_path, built, options):
    scene, track = straight(130)
    scene.obstruct(track, 20, -1.4, 2.5)
    scene.plant_tree(50, 2.8, 5.0, 2.0)
    scene.place(80, 80, boxes(track.frames(track.abreast(80)), (-0.4, 0.4), (-0.4, 0.4), (0, 0.8), Label.OTHER))
    scene.place(110, 110, boxes(track.frames(track.abreast(110)), (-1, 1), (1.3, 3.3), (0, 2.2), Label.OTHER))
    found = sorted(definite(built(survey(scene, tmp_path, **options))), key=lambda each: each.chainage)
    obstacles = [each for each in found if each.quantity == "clearance"]
    assert [(round(each.chainage, -1), each.verdict) for each in obstacles] == [
        (at, "immediate") for at in (20, 80, 110)
    ]
    assert ["object on the track" in each.text for each in obstacles] == [False, True, False]
    assert ("vegetation_track", 50) in [(each.quantity, round(each.chainage, -1)) for each in found]


def test_rain_raises_nothing(tmp_path, built):
    rained_on = built(survey(faults.sound(), tmp_path, rain=8))
    assert [each.text for each in definite(rained_on)] == []


@pytest.mark.slow
def test_nor_does_rain_that_reaches_only_part_of_a_track(simulated, built):
    assert [each.text for each in definite(built(simulated("diamond", length=200, density=150, rain=5)))] == []


def test_from_the_air_a_level_crossing_does_not_lift_the_track(simulated, built):
    scans = simulated("level-crossing", "national", density=30, footprint=0.35, length=200)
    made = built(scans)
    for true in load(scans)[1]["tracks"]:
        placed = [TrackFrame(true["centreline"]).locate(np.array(each.centreline)) for each in made.assets.tracks]
        _, left, up = np.hstack(placed)
        assert np.ptp(up[abs(left) < 0.3]) < 0.05
    assert [each.text for each in definite(made)] == []


def test_mixed_echoes_do_not_widen_the_gauge(tmp_path, built):
    scans = survey(straight(80)[0], tmp_path, footprint=0.008, density=500)
    (track,), (true,) = built(scans).assets.tracks, load(scans)[1]["tracks"]
    assert np.mean(track.gauge) == pytest.approx(np.mean(true["gauge"]), abs=0.0015)
    assert min(track.uncertainty.gauge) > 0.0008


SEAMS = {
    "up": lambda x, y: np.outer(x > 30, (0, 0, 0.04)),
    "aside": lambda x, y: np.outer(x > 30, (0, 0.04, 0)),
    "rolled": lambda x, y: np.outer((x > 30) * y, (0, 0, 0.02)),
    "askew": lambda x, y: np.outer(x - 30 > 3 * y, (0, 0.04, 0.03)),
}


@pytest.fixture(scope="module")
def points(tmp_path_factory):
    return laspy.read(survey(straight(60)[0], tmp_path_factory.mktemp("plain"), density=600) / "tile-00.laz").xyz


def twin_of(xyz, folder):
    scan = laspy.create(point_format=6)
    scan.header.scales = [0.001] * 3
    scan.x, scan.y, scan.z = xyz.T
    scan.write(folder / "scan.las")
    return twin.build(folder / "scan.las", folder / "twin")


@pytest.mark.parametrize("seam", SEAMS)
def test_a_seam_in_a_scan_is_no_fault_of_the_track(points, tmp_path, seam):
    built_twin = twin_of(points + SEAMS[seam](*points.T[:2]), tmp_path)
    assert [each.text for each in definite(built_twin)] == []
    assert any("seam" in each.text for each in built_twin.inspection.findings)


def test_the_thin_far_end_of_a_sweep_is_no_fault_of_the_track(points, tmp_path):
    rng, far = np.random.default_rng(0), np.maximum(points[:, 0] - 12, 5)
    swept = points + np.outer(0.025 * bump(points[:, 0] - 48, 10) * points[:, 1], (0, 1, 1))
    built_twin = twin_of(swept[rng.random(len(far)) < (5 / far) ** 2], tmp_path)
    assert built_twin.assets.tracks
    assert [each.text for each in definite(built_twin)] == []


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.floats(0.008, 0.08), st.floats(3, 40), st.floats(-0.03, 0.03), st.floats(-1e-3, 1e-3))
def test_a_step_is_a_seam_and_a_dip_is_none(size, length, slope, curvature):
    along = np.arange(0, 100, 0.5)
    line, sigma = slope * along + curvature * along**2 / 2, np.full(len(along), 0.0005)
    assert not steps(along, line + size * bump(along - 50, length), sigma).any()
    assert along[steps(along, line + size * (along > 50), sigma) > 0].mean() == pytest.approx(50, abs=1)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(1, 3000))
def test_the_count_that_haze_seldom_reaches(hundredths):
    (count,) = fewest(np.array([hundredths / 100]), 1e-6)
    assert poisson.sf(count - 1, hundredths / 100) <= 1e-6 < poisson.sf(count - 2, hundredths / 100)


def test_pooled_voxels_have_the_covariance_of_their_points():
    cloud = np.random.default_rng(0).uniform((2, 0.5, 1), (5, 0.875, 1.375), (500, 3))
    cloud[:, 2] = 1 + 0.375 * (cloud[:, 0] - 2) / 3 * (cloud[:, 2] - 1) / 0.375
    cells = voxels_of(np.ascontiguousarray(cloud.T, np.float32), NEAR, 8)
    pooled = np.ravel(cells.pooled(np.arange(len(cells.points))[None]))
    assert pooled == pytest.approx(np.cov(cloud.T, bias=True)[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]], abs=1e-5)


@pytest.mark.parametrize("name", ["norway-station", "norway-may", "jesenice-frame", "tram-roadside", "sweden-junction"])
def test_no_real_scan_of_an_open_line_stops_trains(shared, built, name):
    found = definite(built(shared / "real" / "rail" / f"{name}.laz"))
    assert [each.text for each in found if each.verdict != "alert"] == []


def test_a_real_railing_and_a_screen_on_a_wall_are_no_plants(shared, built):
    found = definite(built(shared / "real" / "rail" / "norway-may.laz"))
    assert {each.quantity for each in found} == {"tree_fall"}


def test_a_real_object_on_the_rails_is_not_blamed_on_the_platform(shared, built):
    worst = definite(built(shared / "real" / "rail" / "jesenice-obstacle.laz"))[0]
    assert (worst.verdict, worst.asset) == ("immediate", None)
    assert "an object on the track" in worst.text
    assert worst.position[:2] == pytest.approx((56.6, 8), abs=1.5)
