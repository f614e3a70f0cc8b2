"""Masts, signals and the rest, against the simulator's truth."""

from functools import cache

import laspy
import numpy as np
import pytest

from scans import load, rms
from twin.simulate import RIGHT, Label, Scene, design, lineside, overhead, parallel, survey
from twin.simulate.mesh import tube
from uprights import assert_matches, assets_in, detections_in, nearest, of_class, turned

MAST_ERRORS = {"mobile": 0.03, "drone": 0.06, "aircraft": 0.15}


@pytest.fixture(scope="module")
def found(simulated):
    @cache
    def find(scene, sensor, **options):
        points, truth = load(simulated(scene, sensor, **options))
        return assets_in(points), truth

    return find


def double_track(length=120):
    axis = design([(length, None, None)], heading=0.4)
    scene = Scene(axis, seed=2, corridor=(-11.0, 15.0))
    return scene, [scene.add_track(axis, ridden=True), scene.add_track(parallel(axis, 4.2))]


def scanned(scene, folder, sensor="mobile"):
    return load(survey(scene, folder, sensor=sensor))


@pytest.mark.parametrize("sensor", MAST_ERRORS)
@pytest.mark.parametrize("scene", ["masts", "head-spans"])
def test_every_mast_is_found_at_its_foot_and_no_other_pole(found, scene, sensor):
    assets, truth = found(scene, sensor)
    pairs = assert_matches(of_class(assets, "Mast"), truth["masts"], "base", 0.3)
    assert rms([distance for *_, distance in pairs]) < MAST_ERRORS[sensor]
    for true, mast, distance in pairs:
        assert distance < 3 * mast.uncertainty
        assert mast.facts["height"] == pytest.approx(true["height"], abs=0.25)
        assert mast.facts["lean"] == pytest.approx(true["lean"], abs=3 * mast.fact_uncertainty["lean"])


def test_a_mobile_scan_tells_build_and_lean(found):
    assets, truth = found("head-spans", "mobile")
    for row in np.reshape(truth["masts"], (2, -1)):
        for number, true in enumerate(row):
            if true["seen"]:
                facts = nearest(of_class(assets, "Mast"), true["base"])[0].facts
                assert facts["build"] == ("round", "lattice", "H-beam")[number % 3]
                assert facts["lean"] == pytest.approx(true["lean"], abs=0.002)


@pytest.mark.parametrize("sensor", ["mobile", "drone"])
def test_posts_and_cabinets_are_told_apart(found, sensor):
    assets, truth = found("masts", sensor)
    for name in ("Signal", "Sign", "Cabinet"):
        true = [thing for thing in truth["objects"] if thing["kind"] == name.lower()]
        assert len(assert_matches(of_class(assets, name), true, "position", 0.15)) == 1
    (lamp,), (cabinet,) = of_class(assets, "LampPost"), of_class(assets, "Cabinet")
    assert lamp.facts["height"] == pytest.approx(7.15, abs=0.15)
    assert [cabinet.facts[name] for name in ("length", "width", "height")] == pytest.approx([1.2, 0.6, 1.6], abs=0.1)
    assert [pole.facts["height"] for pole in of_class(assets, "UtilityPole")] == pytest.approx([7.0] * 5, abs=0.2)


def test_a_mast_supports_one_cantilever_which_serves_its_track(found):
    assets, _ = found("masts", "mobile")
    arms = {arm.id: arm for arm in of_class(assets, "Cantilever")}
    for mast in of_class(assets, "Mast"):
        (arm,) = (arms.pop(key) for key in mast.relations["supports"])
        assert arm.relations["serves"] == mast.relations["standsBeside"]
        assert max(end[2] for bar in arm.body for end in bar.axis) - mast.position[2] == pytest.approx(7.7, abs=0.5)
    assert not arms


@pytest.mark.parametrize("sensor", MAST_ERRORS)
def test_a_cantilever_touches_its_mast(found, sensor):
    assets, _ = found("masts", sensor)
    masts, arms = {mast.id: mast for mast in of_class(assets, "Mast")}, of_class(assets, "Cantilever")
    assert arms
    for arm in arms:
        shaft = masts[arm.relations["fixedTo"][0]].body[0]
        ends = np.array([end for bar in arm.body for end in bar.axis])
        assert np.linalg.norm(ends[:, None] - np.linspace(*shaft.axis, 500), axis=2).min() < shaft.width / 2


@pytest.mark.parametrize(("sensor", "count"), [("mobile", 3000), ("mobile", 12000), ("drone", 3000)])
def test_strays_in_the_air_add_nothing_and_hide_nothing(tmp_path, sensor, count):
    scene, tracks = double_track(100)
    overhead.add_catenary(scene, tracks)
    points, _ = scanned(scene, tmp_path, sensor)
    rng = np.random.default_rng(0)
    strays = rng.choice(points, count)
    strays[:, 2] += rng.uniform(-1, 7, count)
    clean, hazy = assets_in(points), assets_in(np.vstack([points, strays]))
    assert of_class(clean, "Mast")
    assert sorted(asset.type for asset in hazy) == sorted(asset.type for asset in clean)
    assert max(nearest(of_class(hazy, "Mast"), mast.position)[1] for mast in of_class(clean, "Mast")) < 0.05


def test_head_spans_stand_on_two_masts(found):
    assets, _ = found("head-spans", "mobile")
    spans = of_class(assets, "HeadSpan")
    assert sorted(key for span in spans for key in span.relations["standsOn"]) == sorted(
        mast.id for mast in of_class(assets, "Mast")
    )
    assert [len(span.relations["serves"]) for span in spans] == [2, 2, 2]


@pytest.mark.parametrize("sensor", ["mobile", "aircraft"])
def test_portals_with_a_leg_on_a_platform_and_a_leg_behind_wagons(tmp_path, sensor):
    scene, tracks = double_track()
    stations = overhead.add_catenary(scene, tracks, portals=True)
    lineside.add_platform(scene, tracks[0], stations[1] - 15, stations[1] + 15, RIGHT)
    lineside.add_wagons(scene, tracks[1], stations[2] - 20, 3)
    points, truth = scanned(scene, tmp_path, sensor)
    assets = assets_in(points)
    pairs = assert_matches(of_class(assets, "Mast"), truth["masts"], "base", 0.3)
    assert sum("assumedDepth" in mast.facts for _, mast, _ in pairs) == 1
    spans = [portal.facts["length"] for portal in of_class(assets, "Portal")]
    assert spans == pytest.approx([10.8] * 2, abs=2 * MAST_ERRORS[sensor])
    assert not of_class(assets, "Cabinet")
    assert {(len(mast.body), mast.facts["poleHeadWidth"]) for _, mast, _ in pairs} == {(1, 0)}


@pytest.mark.parametrize("sensor", MAST_ERRORS)
@pytest.mark.slow
def test_trees_over_the_track_and_a_bridge_are_nothing(tmp_path, sensor):
    scene, _ = double_track()
    lineside.add_trees(scene, (-4.5, -2.8), 7)
    lineside.add_fence(scene, 8.0)
    lineside.add_overbridge(scene, 60)
    assert assets_in(scanned(scene, tmp_path, sensor)[0]) == []


def test_a_cantilever_alone_gives_its_mast_away(tmp_path):
    scene, tracks = double_track()
    overhead.add_catenary(scene, tracks)
    points, truth = scanned(scene, tmp_path)
    labels = np.concatenate([laspy.read(path)["true_class"] for path in sorted(tmp_path.glob("*.laz"))])
    masts = of_class(assets_in(points[(labels <= Label.RAIL) | (labels == Label.CANTILEVER)]), "Mast")
    assert len(assert_matches(masts, truth["masts"], "base", 0.5)) == 4
    assert all(mast.uncertainty >= 0.1 for mast in masts)


def test_a_drop_tube_over_a_low_post_is_no_leg_of_its_portal(tmp_path):
    scene, _ = double_track(60)
    feet = scene.frames([30.0] * 3, [-3.3, 2.1, 7.5], grounded=True).at
    tops = np.c_[feet[:, :2], [feet[1, 2] + 8.5] * 3]
    legs = [(feet[0], tops[0]), (feet[2], tops[2]), (tops[0], tops[2])]
    hung = [(tops[1] - (0, 0, 3), tops[1]), (feet[1], feet[1] + (0, 0, 1.5))]
    scene.place(29, 31, *(tube(*ends, 0.12, Label.MAST) for ends in legs + hung))
    assets = assets_in(scanned(scene, tmp_path)[0])
    assert len(of_class(assets, "Mast")) == 2
    assert [each.facts["length"] for each in of_class(assets, "Portal")] == pytest.approx([10.8], abs=0.1)


def test_twin_legs_are_one_mast(tmp_path):
    scene, _ = double_track(60)
    feet = scene.frames([29.2, 30.8], -3.3, grounded=True)
    for foot, top, root, tip in zip(feet.at, feet.point(up=9), feet.point(up=7), feet.point(3.4, 7.5), strict=True):
        scene.place(29, 31, tube(foot, top, 0.12, Label.MAST), tube(root, tip, 0.03, Label.CANTILEVER))
    (mast,) = of_class(assets_in(scanned(scene, tmp_path)[0]), "Mast")
    assert mast.facts["legs"] == 2
    assert mast.position[:2] == pytest.approx(feet.at.mean(0)[:2], abs=0.05)


def test_workers_and_point_order_change_nothing_and_a_turn_little(simulated):
    points, _ = load(simulated("masts", "drone"))
    detections, _ = detections_in(points, workers=1)
    assert detections_in(np.random.default_rng(0).permutation(points), workers=3)[0] == detections
    middle = points.mean(0)
    masts = of_class(assets_in(turned(points - middle, 2.0, mirror=True)), "Mast")
    feet = np.array([mast.position for mast in of_class(assets_in(points), "Mast")])
    assert len(masts) == len(feet)
    assert max(nearest(masts, foot)[1] for foot in turned(feet - middle, 2.0, mirror=True)) < 0.05


def test_bare_track_has_no_poles(simulated):
    detections, tracks = detections_in(load(simulated("plain", "drone"))[0])
    assert tracks == 1
    assert [detection for detection in detections if detection.shape != "Block"] == []


def test_masts_that_a_thin_scan_shows_only_in_part_are_told_by_the_wires(simulated, built):
    scans = simulated("mainline", "aircraft", density=14, length=300)
    masts, true = built(scans).assets.masts, load(scans)[1]["masts"]
    assert_matches(masts, true, "base", 0.5)
    assert len(masts) >= 6
    assert any(reason.rule == "rt:MastAtSupportRule" for mast in masts for reason in mast.reasons)
