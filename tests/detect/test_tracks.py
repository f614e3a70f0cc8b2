"""The tracker, on simulated scans."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ontology.rails import ALIKE
from scans import bare_track, errors, load, rms, tiles_of, tracks_in
from twin.detect.tracks import traces
from twin.detect.tracks.finder import search_tracks
from twin.detect.tracks.measured import BRIDGED, ESTIMATED, MEASURED
from twin.detect.tracks.odds import AGAINST
from twin.detect.tracks.routes import onwards
from twin.detect.tracks.rows import COLUMNS
from twin.simulate import Scene, design, lineside, parallel, survey

# Lateral, vertical, gauge and cant, in metres rms
TARGETS = {
    "mobile": (0.002, 0.002, 0.002, 0.0015),
    "drone": (0.006, 0.005, 0.009, 0.005),
    "aircraft": (0.012, 0.012, 0.02, 0.013),
}


def assert_found(folder, sensor="mobile"):
    points, truth = load(folder)
    tracks = tracks_in(points)
    assert len(tracks) == len(truth["tracks"])
    for true in truth["tracks"]:
        assert (rms(errors(true, tracks)[1]) < TARGETS[sensor]).all()
    return tracks, truth


@pytest.mark.parametrize("sensor", TARGETS)
@pytest.mark.slow
def test_canted_double_track_is_measured_within_its_stated_uncertainty(simulated, sensor):
    tracks, truth = assert_found(simulated("double", sensor), sensor)
    for true in truth["tracks"]:
        _, misses, sigma = errors(true, tracks)
        assert ((abs(misses) < 2 * sigma).mean(0) > 0.88).all()
        assert (np.median(sigma, 0) < TARGETS[sensor]).all()


@pytest.mark.parametrize("gauge", [0.6, 0.76, 0.891, 1.0, 1.067, 1.372, 1.52, 1.6, 1.668])
def test_the_gauge_is_found_from_the_data(simulated, gauge):
    (track,), _ = assert_found(simulated("plain", gauge=gauge, length=50))
    assert abs(track.nominal_gauge - gauge) < ALIKE
    assert np.median(track.gauge) == pytest.approx(gauge, abs=0.005)


def test_gauge_is_measured_only_where_both_gauge_faces_show(simulated):
    points, truth = load(simulated("double"))
    tracks = tracks_in(points)
    ridden, beside = (errors(true, tracks)[0] for true in truth["tracks"])
    assert (ridden.basis == MEASURED).mean() > 0.95
    assert (beside.basis == ESTIMATED).mean() > 0.95
    assert all(MEASURED not in track.basis for track in tracks_in(load(simulated("double", "drone"))[0]))


def test_gauge_widening_is_found_among_weeds(simulated):
    tracks, truth = assert_found(simulated("branch", length=120))
    assert tracks[0].gauge.max() == pytest.approx(max(truth["tracks"][0]["gauge"]), abs=0.004)
    assert tracks[0].gauge.max() > 1.435 + 0.02


@pytest.mark.parametrize("sensor", ["mobile", "drone"])
@pytest.mark.parametrize("scene", ["check-rails", "spare-rails", "close-tracks"])
@pytest.mark.slow
def test_other_rails_make_no_track_and_move_none(simulated, scene, sensor):
    assert_found(simulated(scene, sensor), sensor)


@pytest.mark.parametrize(("scene", "hidden"), [("level-crossing", 12), ("hidden", 30)])
def test_a_track_runs_unbroken_where_its_rails_are_covered(simulated, scene, hidden):
    tracks, _ = assert_found(simulated(scene))
    for track in tracks:
        assert (track.basis == BRIDGED).sum() / 2 == pytest.approx(hidden, abs=5)
        assert abs(track.gauge - 1.435).max() < 0.005


def test_a_train_hides_130_m_of_a_curve(tmp_path):
    axis = design([(100, None, None), (80, None, 900), (160, 900, 900)], heading=2, cant_radius=80)
    scene = Scene(axis, seed=2, corridor=(-6, 10))
    scene.add_track(axis)
    lineside.add_wagons(scene, scene.add_track(parallel(axis, 4.5)), 110, count=9)
    assert_found(survey(scene, tmp_path, sensor="drone"), "drone")


@pytest.mark.parametrize("spacing", [4.0, -4.5])
def test_a_scanner_alongside_sees_under_wagons_but_no_rail(tmp_path, spacing):
    axis = design([(50, None, None), (80, None, 900)], heading=1, cant_radius=80)
    scene = Scene(axis, seed=1, corridor=(-9, 9))
    scene.add_track(axis)
    lineside.add_wagons(scene, scene.add_track(parallel(axis, spacing)), 40, count=3)
    assert_found(survey(scene, tmp_path))


def test_lifted_track_is_not_bridged():
    points = bare_track([(0, 0), (120, 30)])
    points[(abs(points[:, 0] - 60) < 20) & (points[:, 2] > -0.1), 2] -= 0.19
    assert [round(track.frame.length, -1) for track in tracks_in(points)] == [40, 40]


@pytest.mark.parametrize("sensor", TARGETS)
def test_kerbs_a_gauge_apart_are_no_track(simulated, sensor):
    assert tracks_in(load(simulated("street", sensor))[0]) == []


def ridged_land(period, height, density, seed=0):
    """50 m by 30 m on a slope, with ridges along x."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, 1, (2, 1500 * density)) * [[50], [30]]
    return np.column_stack(
        [x, y, height / 2 * np.sin(2 * np.pi * y / period) + 0.03 * y + rng.normal(0, 0.015, len(x))]
    )


@pytest.mark.parametrize(
    ("period", "height"), [(0.5, 0.12), (0.75, 0.18), (0.9, 0.25), (1.1, 0.25), (1.5, 0.3), (1.55, 0.4)]
)
@pytest.mark.parametrize("density", [18, 300])
def test_ridged_land_is_no_track(period, height, density):
    assert not tracks_in(ridged_land(period, height, density))


@pytest.mark.parametrize(("gauge", "spacing", "tracks"), [(1.435, 3.014, 4), (0.76, 2.5, 4), (1.435, 0, 1)])
@pytest.mark.slow
def test_tracks_at_even_steps_beside_a_ridged_field_are_found(gauge, spacing, tracks):
    parts = [bare_track([(0, -2.5 - i * spacing), (50, -2.5 - i * spacing)], i, gauge) for i in range(tracks)]
    own = [part[abs(part[:, 1] + 2.5 + i * spacing) < (spacing or 4) / 2] for i, part in enumerate(parts)]
    assert len(tracks_in(*own, ridged_land(0.75, 0.18, 300) - (0, 0, 0.2))) == tracks


def test_a_thin_scan_gives_the_tracks(simulated):
    assert_found(simulated("double", "aircraft", density=12), "aircraft")


def test_a_thin_scan_gives_the_same_cant_from_either_end(simulated):
    points, truth = load(simulated("double", "aircraft", density=12))
    ahead, back = tracks_in(points), tracks_in(points * (-1, -1, 1))
    back = [replace(track, centreline=track.centreline * (-1, -1, 1)) for track in back]
    for true in truth["tracks"]:
        assert rms(errors(true, ahead)[1] - errors(true, back)[1])[3] < 0.004


def test_a_track_along_the_border_of_tiles(simulated):
    assert_found(simulated("plain", length=50, heading=0, crs=None))


def test_a_tramway_loop_of_25_m_radius_is_one_track():
    turn = np.linspace(0, 2 * np.pi, 2000)
    (track,) = tracks_in(bare_track(25 * np.column_stack([np.cos(turn), np.sin(turn)])))
    assert track.frame.length == pytest.approx(2 * np.pi * 25, abs=2)
    assert rms(np.hypot(*track.centreline[:, :2].T) - 25) < 0.002


def test_order_chunks_and_workers_change_nothing(simulated):
    points = load(simulated("junction"))[0]
    shuffled = np.array_split(np.random.default_rng(0).permutation(points), 5)
    for one, other in zip(tracks_in(points), tracks_in(*shuffled, workers=1), strict=True):
        assert (
            shapely.hausdorff_distance(shapely.LineString(one.centreline), shapely.LineString(other.centreline)) < 1e-3
        )
        assert one.gauge == pytest.approx(other.gauge, abs=1e-3)


@pytest.mark.parametrize(
    "points", [np.zeros((1, 3)), np.zeros((5000, 3)), np.random.default_rng(0).random((200_000, 3)) * (20, 20, 0.3)]
)
def test_points_that_show_nothing_give_nothing(points):
    assert tracks_in(points) == []


@pytest.mark.slow
def test_kilometres_of_thin_scan_give_unbroken_tracks_of_one_gauge(simulated):
    tracks, _ = assert_found(simulated("mainline", "aircraft", length=3600, density=25, labels=False), "aircraft")
    assert [(track.nominal_gauge, round(track.frame.length, -2)) for track in tracks] == [(1.435, 3600)] * 2


@pytest.mark.slow
def test_following_a_long_lines_tracks_beforehand_gives_the_same_tracks(simulated, monkeypatch):
    """In a station, where tracks run into each other."""
    points, truth = load(simulated("station"))
    usual = tracks_in(points)
    monkeypatch.setattr(traces, "LONG_LINE", 0)
    at_once = tracks_in(points)
    assert len(at_once) == len(usual) == len(truth["tracks"])
    for true in truth["tracks"]:
        one, other = (rms(errors(true, tracks)[1][1:-1]) for tracks in (at_once, usual))  # a toe's error is along
        assert one == pytest.approx(other, abs=0.0005)


@pytest.mark.parametrize(("sensor", "density"), [("national", 8), ("photogrammetry", 60)])
def test_blurred_rails_are_found_with_their_true_top_in_the_stated_interval(simulated, sensor, density):
    points, truth = load(simulated("double", sensor, density=density), marks=True)
    tracks = tracks_in(points)
    assert [track.nominal_gauge for track in tracks] == [1.435] * 2
    for true in truth["tracks"]:
        track, misses, sigma = errors(true, tracks)
        assert rms(misses[:, 0]) < 0.03
        assert (abs(misses[:, 1]) < 2 * sigma[:, 1]).mean() > 0.9
        assert MEASURED not in track.basis


@pytest.mark.parametrize(
    ("sensor", "options", "reach"),
    [("mobile", {}, 0.015), ("aircraft", {"density": 25, "footprint": 0.2, "materials": True}, 0.03)],
)
@pytest.mark.slow
def test_a_tramway_shows_by_its_grooves_or_by_its_dark_steel(simulated, sensor, options, reach):
    points, truth = load(simulated("tramway", sensor, gauge=1.0, **options), marks=bool(options))
    tracks = tracks_in(points)
    assert [track.nominal_gauge for track in tracks] == [1.0] * len(truth["tracks"])
    for true in truth["tracks"]:
        _, misses, sigma = errors(true, tracks)
        assert (rms(misses[:, :2]) < reach).all()
        assert ((abs(misses) < 2 * sigma).mean(0) > 0.85).all()


@pytest.mark.parametrize("scene", ["town", "farmland"])
@pytest.mark.slow
def test_land_without_a_railway_has_no_track(simulated, scene):
    assert tracks_in(load(simulated(scene, "national", length=100), marks=True)[0]) == []


def test_ribs_that_lie_a_gauge_apart_on_a_pitched_roof_are_no_track():
    along, across, noise = np.random.default_rng(1).uniform([0, -6, -0.01], [100, 6, 0.01], (150_000, 3)).T
    ribs = 0.08 * np.exp(-(((abs(across) - 0.75) % 1.52 - 0.76) ** 2) / (2 * 0.04**2)) * (abs(across) > 1)
    assert tracks_in(np.c_[along, across, ribs - 0.065 * abs(across) + noise]) == []


def test_a_rack_railway_climbs_at_20_percent(simulated):
    assert_found(simulated("plain", "drone", gauge=1.0, gradient=0.2, length=60), "drone")


def test_confidence_grows_with_length_and_is_a_probability():
    short, long = (tracks_in(bare_track([(0, 0), (length, 5)]))[0].confidence for length in (16, 120))
    assert 0.5 < short < long < 1


def test_rails_on_a_roof_are_no_track_and_the_reason_is_given():
    roof, ground = bare_track([(10, 0), (40, 0)]), ridged_land(1, 0, 100) - (0, 15, 8)
    with tiles_of(roof, ground[(abs(ground[:, 0] - 25) > 15) | (abs(ground[:, 1]) > 2)]) as (tiles, pool):
        tracks, rejected, _ = search_tracks(tiles, pool, lambda *_: None, None)
    assert tracks == []
    assert rejected.reasons[0] == AGAINST["drop"]
    assert (rejected.length, rejected.gauge) == pytest.approx((30, 1.435), rel=0.05)


@settings(derandomize=True, max_examples=6, deadline=None, phases=[Phase.generate])
@given(st.floats(0.6, 1.676), st.floats(0, 2 * np.pi))
def test_crisp_rails_are_found_at_any_gauge_and_heading(gauge, heading):
    (track,) = tracks_in(bare_track([(0, 0), (70 * np.cos(heading), 70 * np.sin(heading))], gauge=gauge))
    assert track.frame.length == pytest.approx(70, abs=2)
    assert np.median(track.gauge) == pytest.approx(gauge, abs=ALIKE)


def test_a_route_never_turns_back_where_two_links_overlap():
    rows = np.zeros((9, COLUMNS))
    rows[:, 0] = 0, 4, 8, 12, 6, 10, 14, 18, 22
    assert onwards(rows)[:, 0].tolist() == [0, 4, 8, 12, 14, 18, 22]
