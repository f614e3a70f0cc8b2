"""Cables in simulated surveys, against the simulator's truth."""

from functools import cache

import numpy as np
import pytest

import wired
from naming import key_id, named
from scans import load, rms
from twin.simulate import survey
from wired import cables_in, match, wires

REACH = {"mobile": 0.03, "drone": 0.05, "aircraft": 0.1}


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    @cache
    def make(scene, sensor="mobile", seed=1):
        points, truth = load(survey(scene(seed), tmp_path_factory.mktemp("wired"), sensor=sensor))
        return cables_in(points), truth, points

    return make


def assert_each_wire_once(detections, truth, sensor):
    for role in "contact", "messenger", "feeder", "other":
        true, found = [wire for wire in truth["wires"] if wire["role"] == role], wires(detections, role)
        assert len(found) == len(true), role
        matches = [match(wire, found, REACH[sensor]) for wire in true]
        assert len({wire.id for wire, _, _ in matches}) == len(true)
        assert all(share > 0.96 for _, share, _ in matches), role


@pytest.mark.parametrize(
    ("scene", "sensor", "seed", "height"),
    [
        ("mainline", "mobile", 1, 0.002),
        ("mainline", "aircraft", 2, 0.01),
        ("station", "aircraft", 3, 0.01),
        ("branch", "drone", 4, 0),
    ],
)
def test_every_wire_is_found_whole_on_its_axis(simulated, scene, sensor, seed, height):
    points, truth = load(simulated(scene, sensor, seed, length=260 if scene == "station" else 170))
    detections = cables_in(points)
    assert_each_wire_once(detections, truth, sensor)
    for true in (wire for wire in truth["wires"] if wire["role"] == "contact"):
        wire, _, misses = match(true, wires(detections, "contact"), REACH[sensor])
        assert rms(misses[:, 2]) < min(height, 2.5 * wire.uncertainty)


@pytest.mark.parametrize(("radius", "span", "sensor"), [(22, 7, "mobile"), (60, 10, "drone")])
def test_a_wire_is_followed_round_a_street_corner(tmp_path, radius, span, sensor):
    points, truth = load(survey(wired.street_corner(radius, span), tmp_path, sensor=sensor))
    assert_each_wire_once(cables_in(points), truth, sensor)


@pytest.mark.parametrize("sensor", REACH)
@pytest.mark.parametrize("scene", [wired.canted_overlap, wired.straight_overlap, wired.wired_turnout])
@pytest.mark.slow
def test_wires_that_overlap_cross_or_rise_to_an_anchor_stay_apart(surveyed, scene, sensor):
    detections, truth, _ = surveyed(scene, sensor, 1 + list(REACH).index(sensor))
    assert_each_wire_once(detections, truth, sensor)


@pytest.mark.parametrize(
    ("walls", "sensor", "noise"),
    [("barriers", "mobile", 0.003), ("tunnel", "mobile", 0.01), ("barriers", "drone", 0.003)],
)
def test_the_scanners_side_of_a_wire_is_told_between_walls(tmp_path, walls, sensor, noise):
    points, truth = load(survey(wired.walled(walls), tmp_path, sensor=sensor, noise=noise))
    (true,) = (wire for wire in truth["wires"] if wire["role"] == "contact")
    misses = match(true, wires(cables_in(points), "contact"), REACH["drone"])[2]
    assert abs(misses[:, 2].mean()) < 0.003  # the wrong side costs 8 mm


def test_height_and_stagger_are_taken_in_the_canted_frame(surveyed):
    """With 150 mm of cant, a plumb line would give a stagger of 330 or 730 mm."""
    detections, truth, _ = surveyed(wired.canted_overlap, "mobile", 1)
    assert abs(np.median(truth["tracks"][0]["cant"])) == pytest.approx(0.15, abs=0.002)
    one, other = wires(detections, "contact")
    for wire in one, other:
        assert wire.facts["stagger"] == pytest.approx(0.2, abs=0.012)
        assert wire.facts["wireHeight"] - wire.facts["undersideHeight"] == pytest.approx(0.0065, abs=0.0002)
        assert wire.facts["leastUndersideHeight"] == pytest.approx(5.3 - 0.0066, abs=0.004)
        assert wire.relations["serves"] == [key_id("track 1")]
    assert len(wires(detections, "feeder")) == 1


def test_each_wire_over_a_turnout_serves_its_own_track(surveyed):
    detections, _, _ = surveyed(wired.wired_turnout, "mobile", 1)
    contacts, messengers = wires(detections, "contact"), wires(detections, "messenger")
    main, branch = sorted(contacts, key=lambda wire: -wire.facts["overTrackShare"])
    assert main.relations["serves"] == [key_id("track 1")]
    assert key_id("track 2") in branch.relations["serves"]
    assert sorted(wire.relations["carries"] for wire in messengers) == sorted([wire.id] for wire in contacts)


def test_supports_spans_and_sag_come_from_the_kinks(surveyed):
    detections, truth, _ = surveyed(wired.canted_overlap, "mobile", 1)
    (feeder,) = wires(detections, "feeder")
    masts = np.array([mast["base"] for mast in truth["masts"]])[:, :2]
    assert feeder.facts["supportCount"] == len(feeder.points) == 4
    assert all(np.linalg.norm(masts - point[:2], axis=1).min() < 0.7 for point in feeder.points.values())
    assert feeder.facts["meanSpan"] == pytest.approx(40 * 703.8 / 700, abs=0.1)
    assert feeder.facts["sag"] == pytest.approx(0.9 * (40.2 / 55) ** 2, abs=0.01)


def test_droppers_join_their_own_two_wires(surveyed):
    detections, truth, _ = surveyed(wired.canted_overlap, "mobile", 1)
    true = [wire for wire in truth["wires"] if wire["role"] == "dropper"]
    found, by_id = wires(detections, "dropper"), {asset.id: asset for asset in named(detections).values()}
    gaps = np.array([[abs(np.subtract(t["path"], f.path)).max() for f in found] for t in true])
    assert (gaps.min(0) < 0.05).all()
    assert np.mean(gaps.min(1)[[t["seen"][0] for t in true]] < 0.05) >= 0.7
    for dropper in found:
        assert by_id[dropper.relations["hangsFrom"][0]].relations["carries"] == dropper.relations["holds"]


def test_a_contact_wire_needs_no_messenger_and_a_telegraph_line_is_no_feeder(surveyed):
    detections, truth, _ = surveyed(wired.tramway, "drone")
    assert_each_wire_once(detections, truth, "drone")
    assert sorted(wire.role for wire in named(detections).values()) == ["contact", "other"]


def test_the_order_of_points_and_the_workers_change_nothing(surveyed):
    detections, _, points = surveyed(wired.tramway, "drone")
    assert cables_in(np.random.default_rng(0).permutation(points), workers=1) == detections


def test_a_track_with_nothing_over_it_has_no_cables(simulated):
    assert cables_in(load(simulated("plain", "aircraft", length=60))[0]) == []


def test_in_a_twin_every_mast_supports_its_three_wires(simulated, built):
    assets = built(simulated("mainline", "mobile", 1, length=170)).assets
    roles = {wire.id: wire.role for wire in assets.wires}
    assert len(assets.masts) >= 4
    for mast in assets.masts:
        held = sorted(roles[wire] for wire in mast.relations["supports"] if wire in roles)
        assert held == ["contact", "feeder", "messenger"]
