"""The simulator's files, and its points against its truth."""

import json
import runpy
from pathlib import Path

import laspy
import numpy as np
import pytest
from scipy.spatial import KDTree

from ontology.errors import RailtwinError
from ontology.rails import GAUGE_DEPTH, SECTIONS
from twin.scans.dates import gps_date
from twin.simulate import LEFT, RIGHT, SCENES, Label, Scene, design, lineside, simulate, survey, switches
from twin.simulate.mesh import Change
from twin.simulate.scenes import Site

ROOT = Path(__file__).parents[2]


def read(folder):
    tiles = [laspy.read(path) for path in sorted(folder.glob("*.laz"))]
    truth = json.loads((folder / "truth.json").read_text())
    return np.vstack([tile.xyz for tile in tiles]), np.concatenate([tile.true_class for tile in tiles]), truth


def across(track, points, head_width):
    """Points as (left, up) in the canted frame of the true track, and the gauge there."""
    line = np.array(track["centreline"])
    i = KDTree((line[1:] + line[:-1]) / 2).query(points)[1]
    chord = line[i + 1] - line[i]
    share = ((points - line[i]) * chord).sum(1) / (chord**2).sum(1)
    x, y, z = (points - line[i] - share[:, None] * chord).T
    left = (y * chord[:, 0] - x * chord[:, 1]) / np.hypot(chord[:, 0], chord[:, 1])
    gauge, cant = (np.interp(i + share, np.arange(len(line)), track[key]) for key in ("gauge", "cant"))
    turned = (left + 1j * z) * np.exp(-1j * np.arcsin(cant / (gauge + head_width)))
    return turned.real, turned.imag, gauge


def straight(length, **options):
    scene = Scene(design([(length, None, None)]), **options)
    return scene, scene.add_track(scene.axis)


@pytest.fixture(scope="module")
def mainline(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("mainline"), length=200, seed=3)


def test_tiles_are_georeferenced_las_1_4_in_scan_order(mainline):
    tiles = [laspy.read(mainline / name) for name in ("tile-00.laz", "tile-01.laz")]
    header = tiles[0].header
    assert (str(header.version), header.point_format.id, list(header.scales)) == ("1.4", 6, [0.001] * 3)
    assert header.parse_crs().to_epsg() == 25832
    assert header.global_encoding.gps_time_type == laspy.header.GpsTimeType.STANDARD
    assert (np.diff(tiles[0].gps_time) >= 0).all()
    assert np.median(np.linalg.norm(np.diff(tiles[0].xyz, axis=0), axis=1)) < 0.05
    points = sum(map(len, tiles))
    assert points == read(mainline)[2]["points"] == pytest.approx(200 * 10_000, rel=0.1)
    assert 3.4 < sum(path.stat().st_size for path in mainline.glob("*.laz")) / points < 4.2


def test_wires_and_masts_lie_on_their_truth(mainline):
    points, labels, truth = read(mainline)
    assert set(labels) == set(Label) - {Label.PLATFORM, Label.VEHICLE}
    for role in ("contact", "messenger", "feeder", "dropper"):
        paths = [np.array(wire["path"]) for wire in truth["wires"] if wire["role"] == role]
        dense = np.vstack([np.linspace(path[:-1], path[1:], 200).reshape(-1, 3) for path in paths])
        assert KDTree(dense).query(points[labels == Label[role.upper()]])[0].max() < 0.03
    bases = KDTree([mast["base"][:2] for mast in truth["masts"]])
    distance, nearest = bases.query(points[labels == Label.MAST, :2])
    assert distance.max() < 0.52
    assert set(nearest) == {i for i, mast in enumerate(truth["masts"]) if mast["seen"]}


@pytest.mark.parametrize(("section", "gauge"), list(zip(SECTIONS, (1.0, 1.435, 1.52, 1.668), strict=True)))
def test_rails_show_the_true_gauge_cant_and_centreline(tmp_path, section, gauge):
    elements = [(10, None, None), (30, None, -300), (10, -300, -300)]
    axis = design(elements, origin=(5e5, 54e5, 300), heading=2.0, gradient=0.02, cant_radius=36)
    scene = Scene(axis, gauge=gauge, section=section, corridor=(-4, 4))
    scene.add_track(axis).widen(25, 0.02)
    points, labels, truth = read(survey(scene, tmp_path, noise=0, density=1500))
    track = truth["tracks"][0]
    assert max(track["cant"]) == pytest.approx(0.12, abs=0.004)
    assert max(track["gauge"]) == pytest.approx(gauge + 0.02, abs=0.003)
    left, up, width = across(track, points[labels == Label.RAIL], section.head_width)
    for side in (LEFT, RIGHT):
        outwards = side * left - width / 2
        face = (abs(outwards) < 0.02) & (abs(up + GAUGE_DEPTH) < 0.003)
        crown = (abs(outwards - section.head_width / 2) < 0.012) & (up > -0.02)
        assert min(face.sum(), crown.sum()) > 30
        assert abs(outwards[face].mean()) < 0.0003
        assert abs(up[crown].mean()) < 0.0005
        assert up[crown].std() < 0.0006


@pytest.mark.parametrize(
    ("sensor", "noise", "density"), [("mobile", 0.003, 295), ("drone", 0.012, 160), ("aircraft", 0.025, 60)]
)
def test_sensors_have_their_noise_and_density(tmp_path, sensor, noise, density):
    scene, _ = straight(40)
    lineside.add_strip(scene, [(5, 1.75), (9, 1.75)], Label.OTHER)
    points, labels, _ = read(survey(scene, tmp_path, sensor=sensor))
    assert points[labels == Label.OTHER, 2].std() == pytest.approx(noise, rel=0.05)
    assert len(points) / (40 * 34) == pytest.approx(density, rel=0.12)
    assert points[:, 0].min() >= 0 and points[:, 0].max() <= 40
    assert laspy.read(tmp_path / "tile-00.laz").header.parse_crs() is None


def test_a_mobile_scanner_sees_only_the_near_faces_of_the_next_track(tmp_path):
    scene, _ = straight(30)
    scene.add_track(design([(30, None, None)], origin=(0, 4.5, 0)), irregularity=0)
    points, labels, _ = read(survey(scene, tmp_path, noise=0))
    _, y, z = points[labels == Label.RAIL].T
    for head in 4.5 + np.array([-0.7535, 0.7535]):
        flanks = y[(abs(y - head) < 0.05) & (z < -0.018) & (z > -0.035)] - head
        assert len(flanks) > 20
        assert (flanks < -0.03).all()


def test_hidden_track_is_marked_and_each_survey_counts_afresh(tmp_path):
    scene, track = straight(90)
    lineside.add_cover(scene, track, 30, 60)
    for name, hidden in (("before", [(28, 62)]), ("after", [(28, 62), (66, 81)])):
        points, labels, truth = read(survey(scene, tmp_path / name, sensor="drone"))
        x, seen = np.array(truth["tracks"][0]["centreline"])[:, 0], np.array(truth["tracks"][0]["seen"])
        assert seen[(x > 5) & (x < 25)].all()
        assert not seen[(x < 0) | (x > 90)].any()
        for start, end in hidden:
            assert not seen[(x > start + 2) & (x < end - 2)].any()
            assert not (abs(points[labels == Label.RAIL, 0] - (start + end) / 2) < (end - start) / 2 - 4).any()
        lineside.add_wagons(scene, track, 66, 1)


@pytest.mark.parametrize(("hand", "name"), [(LEFT, "left"), (RIGHT, "right")])
@pytest.mark.slow
def test_a_turnout_has_its_toe_frog_and_flangeway(tmp_path, hand, name):
    scene, main = straight(70, corridor=(-7, 7))
    switches.add_turnout(scene, main, 10, hand, radius=500, ratio=12)
    points, labels, truth = read(survey(scene, tmp_path, sensor="drone", density=2000, noise=0))
    (switch,) = truth["switches"]
    frog = 10 + np.sqrt(2 * 500 * 1.435)
    assert (switch["hand"], switch["seen"]) == (name, True)
    assert switch["toe"] == pytest.approx([10, 0, 0], abs=0.005)
    assert switch["frog"] == pytest.approx([frog, hand * 1.435 / 2, 0], abs=0.06)
    x, y, z = points[np.isin(labels, [Label.RAIL, Label.OTHER])].T
    inside = 1.435 / 2 - hand * y
    at_frog = (z > -0.02) & (abs(x - frog) < 1.5)
    assert not (at_frog & (inside > 0.008) & (inside < 0.02) & (x > frog - 0.2)).any()
    assert (at_frog & (inside > 1.33) & (inside < 1.38)).sum() > 50  # the check rail opposite


def test_a_level_crossing_is_flush_but_for_its_flangeways(tmp_path):
    scene, _ = straight(30)
    lineside.add_level_crossing(scene, 15, 12)
    points, _, _ = read(survey(scene, tmp_path, noise=0))
    x, y, z = points.T
    road = abs(x - 15) < 5.5
    assert np.median(z[road & (abs(y) < 0.6)]) == pytest.approx(0, abs=0.006)
    assert np.median(z[road & (abs(abs(y) - 0.685) < 0.02)]) == pytest.approx(-0.05, abs=0.006)


COUNTS = {  # tracks, switches and crossings, where not one plain track
    "mainline": (2, 0, 0),
    "station": (5, 4, 0),
    "yard": (6, 4, 0),
    "masts": (2, 0, 0),
    "head-spans": (2, 0, 0),
    **dict.fromkeys(["street", "town", "farmland"], (0, 0, 0)),
    "junction": (2, 1, 0),
    "halt": (2, 1, 0),
    "turnout": (2, 1, 0),
    "diamond": (2, 0, 1),
    "double-slip": (4, 0, 1),
    **dict.fromkeys(
        ["double", "close-tracks", "flyover", "spare-rails", "level-crossing", "slab", "tramway"], (2, 0, 0)
    ),
}


@pytest.mark.parametrize("name", SCENES)
def test_every_scene_has_its_rails_where_the_truth_says(tmp_path, name):
    gauge = 1.0 if len(name) % 2 else 1.668
    simulate(tmp_path, scene=name, length=SCENES[name].shortest, gauge=gauge, density=100, seed=len(name), crs=None)
    points, labels, truth = read(tmp_path)
    assert tuple(len(truth[key]) for key in ("tracks", "switches", "crossings")) == COUNTS.get(name, (1, 0, 0))
    rails = points[labels == Label.RAIL]
    explained = np.zeros(len(rails), bool)
    for track in truth["tracks"]:
        left, up, _ = across(track, rails, 0.07)
        explained |= (abs(abs(left) - gauge / 2) < 0.16) & (abs(up + 0.09) < 0.12)
        assert any(track["seen"])
    assert explained.all()


def test_a_yard_has_twenty_tracks_that_never_come_too_close_past_their_turnouts():
    scene = SCENES["yard"].make(Site(SCENES["yard"].length, 4, 1.435, (0, 0, 0), 0.0))
    at_the_far_end = np.sort([track.value(track.centre[:, 1], track.abreast(600))[0] for track in scene.tracks])
    assert np.diff(at_the_far_end) == pytest.approx([4.5] * 8 + [7, 4.5, 7] + [4.5] * 8, abs=0.02)
    assert sum(fact.group == "switches" for fact in scene.facts) == 18
    rails = KDTree(np.vstack([track.centre[:, :2] for track in scene.tracks]))
    assert rails.query([fact.fields["base"][:2] for fact in scene.facts if fact.group == "masts"])[0].min() > 2.2


def test_a_later_survey_shows_the_same_place_on_a_later_day_with_its_changes(tmp_path):
    first, later = (simulate(tmp_path / str(n), scene="halt", density=5, later=bool(n)) for n in range(2))
    before, after = (read(folder)[2] for folder in (first, later))
    kept = json.loads((ROOT / "samples/later/truth.json").read_text())
    assert (before["later"], before["changes"], after["later"]) == (False, [], True)
    assert [(c["change"], c["kind"]) for c in after["changes"]] == [(c["change"], c["kind"]) for c in kept["changes"]]
    slew = np.array(after["tracks"][0]["centreline"]) - before["tracks"][0]["centreline"]
    assert np.hypot(*slew[:, :2].T).max() == pytest.approx(0.04, abs=0.001)
    scan = laspy.read(later / "tile-00.laz")
    assert str(gps_date(scan.gps_time, scan.header)) == "2026-09-14"


def test_a_later_survey_labels_what_changed(tmp_path):
    first, later = (simulate(tmp_path / str(n), length=100, density=30, later=bool(n), seed=2) for n in range(2))
    before, after = (laspy.read(folder / "tile-00.laz") for folder in (first, later))
    assert "true_change" not in before.point_format.dimension_names
    found = {change: set(after.true_class[after.true_change == change]) for change in Change}
    assert found[Change.ADDED] == {Label.VEGETATION, Label.CABINET, Label.VEHICLE}
    assert found[Change.MOVED] >= {Label.BALLAST, Label.SLEEPER, Label.RAIL}
    assert found[Change.REMOVED] == {Label.BALLAST}
    gaps, solid = KDTree(before.xyz).query(after.xyz, distance_upper_bound=1)[0], after.true_class != Label.NOISE
    assert np.mean(after.true_change[solid & (gaps > 0.9)] == Change.ADDED) > 0.9
    assert np.mean(gaps[after.true_change == Change.ADDED] > 0.2) > 0.8


def test_the_same_seed_gives_the_same_bytes_and_another_gives_another_line(tmp_path):
    def made(name, seed):
        folder = simulate(tmp_path / name, length=150, seed=seed, density=5, labels=False)
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    first, again, other = made("a", 1), made("b", 1), made("c", 2)
    assert first == again
    radii = [json.loads(files["truth.json"])["tracks"][0]["horizontal"][2]["end_radius"] for files in (first, other)]
    assert radii[0] != radii[1]
    assert not list(laspy.read(tmp_path / "a" / "tile-00.laz").point_format.extra_dimensions)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scene": "moon"}, "no scene"),
        ({"sensor": "sonar"}, "no sensor"),
        ({"length": 1e9}, "length"),
        ({"length": float("nan")}, "length"),
        ({"scene": "station", "length": 100}, "260"),
        ({"density": 0}, "density"),
        ({"gauge": 1435}, "gauge"),
        ({"seed": -1}, "seed"),
        ({"heading": float("inf")}, "not finite"),
        ({"crs": "nonsense"}, "not a known CRS"),
        ({"crs": "EPSG:4326"}, "metres"),
        ({"crs": "EPSG:2263"}, "metres"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, options, cause):
    with pytest.raises(RailtwinError, match=cause):
        simulate(tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_nothing_is_overwritten(tmp_path):
    mine = tmp_path / "truth.json"
    mine.write_text("mine")
    for out in (tmp_path, mine, mine / "inside"):
        with pytest.raises(RailtwinError, match="choose"):
            simulate(out, scene="plain")
    assert list(tmp_path.iterdir()) == [mine]
    assert mine.read_text() == "mine"


def test_a_failed_survey_leaves_no_tiles(tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    scene, _ = straight(200)
    scene.add(190, 190, interrupt)
    with pytest.raises(KeyboardInterrupt):
        survey(scene, tmp_path, density=5)
    assert not list(tmp_path.iterdir())


def test_the_outside_scorer_accepts_the_truth_as_a_perfect_twin(shared, mainline):
    scorer = runpy.run_path(str(shared / "score.py"))
    truth = read(mainline)[2]
    assert set(truth) >= set(json.loads((shared / "surveys/station/truth.json").read_text()))
    figures = scorer["score"](truth | {"later": True}, truth)  # a later epoch needs no fitted alignment
    assert {"track recall", "mast recall", "contact recall", "object recall"} <= set(figures)
    assert scorer["shortfalls"](figures, truth) == []
