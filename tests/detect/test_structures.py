"""Structures on simulated scenes of known geometry, from the scan to the rules' names."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest

from naming import key_id, named
from scans import tiled
from twin.detect.site import Site
from twin.detect.structures import find_structures
from twin.detect.structures.within import link_within
from twin.detect.tracks.finder import find_tracks
from twin.runtime.pool import threads
from twin.scans.survey import open_survey
from twin.simulate import LEFT, RIGHT, Label, Scene, design, lineside, overhead, parallel, survey
from twin.simulate.faults import Faulty
from twin.simulate.mesh import boxes, foliage

SENSORS = ["mobile", "drone", "aircraft"]
STRAIGHT = [(110, None, None)]
CURVE = [(110, 500, 500)]


def structures(scan, *, workers=1, move=None):
    """The named assets by kind, and the detections. `move` is a matrix that turns or mirrors the points."""
    chunks = open_survey(scan).chunks()
    if move is not None:
        chunks = (_moved(chunk, move) for chunk in chunks)
    with (
        tempfile.TemporaryDirectory() as folder,
        threads(workers) as pool,
        tiled(chunks, Path(folder), pool) as tiles,
    ):
        site = Site(tiles, find_tracks(tiles, pool, lambda *_: None), pool)
        detections = find_structures(site)
        link_within(detections)
        site.locate(detections)
    kinds = {}
    for asset in named(detections).values():
        kinds.setdefault(asset.kind, []).append(asset)
    return kinds, detections


def _moved(chunk, move):
    xyz = (chunk.xyz * chunk.scale + chunk.offset) @ move.T
    return type(chunk)(xyz, np.ones(3), np.zeros(3))


def counts(kinds):
    return {kind: len(assets) for kind, assets in kinds.items() if kind not in ("ballast_bed", "track_bed")}


def truths(scan, kind):
    objects = json.loads((scan / "truth.json").read_text())["objects"]
    return np.array([entry["position"] for entry in objects if entry["kind"] == kind])


def two_tracks(elements, spacing, seed=1, cant_radius=0.0, **settings):
    axis = design(elements, heading=seed, gradient=0.01, cant_radius=cant_radius)
    scene = Scene(axis, seed=seed, **({"corridor": (-10.0, spacing + 7.0)} | settings))
    return scene, scene.add_track(axis, ridden=True), scene.add_track(parallel(axis, spacing))


@pytest.mark.parametrize(("sensor", "tolerance"), [("mobile", 0.006), ("drone", 0.015), ("aircraft", 0.035)])
def test_platform_edges_are_measured_in_the_canted_frame(tmp_path, sensor, tolerance):
    scene, first, second = two_tracks(CURVE, 10.0, cant_radius=45)
    lineside.add_island_platform(scene, first, second, 20, 90, height=0.55)
    lineside.add_platform(scene, first, 30, 70, RIGHT, height=0.92, width=3.0)
    lineside.add_lamp(scene, 50, -2.6)
    scan = survey(scene, tmp_path / "scan", sensor=sensor)
    kinds, _ = structures(scan)
    assert counts(kinds) == {"platform": 3}
    for position, height, length in zip(truths(scan, "platform"), (0.55, 0.55, 0.92), (70, 68.6, 40), strict=True):
        platform = min(kinds["platform"], key=lambda asset: np.linalg.norm(asset.position - position))
        assert np.linalg.norm(platform.position - position) < 0.5
        assert platform.facts["length"] == pytest.approx(length, abs=1)
        assert platform.relations["platformOf"] == platform.relations["nearestTrack"]
        for fact, true in (("edgeHeight", height), ("edgeOffset", 1.435 / 2 + lineside.PLATFORM_EDGE)):
            error = abs(platform.facts[fact] - true)
            assert error < tolerance
            assert error <= 3 * platform.fact_uncertainty[fact]


@pytest.mark.parametrize("sensor", ["mobile", "aircraft"])
def test_ballast_heaped_to_the_rail_tops_is_no_crossing(tmp_path, sensor):
    axis = design(STRAIGHT, heading=0.4)
    scene = Faulty(Scene(axis, seed=3, corridor=(-11.0, 11.0)))
    middle, outer = scene.add_track(axis, ridden=True), scene.add_track(parallel(axis, 4.2))
    scene.add_track(parallel(axis, -4.2))
    for track, station, height in (outer, 20, 0.16), (middle, 45, 0.19), (middle, 70, 0.19), (outer, 70, 0.19):
        scene.shape_ballast(track, station, 16, height)
    lineside.add_level_crossing(scene, 95, 5.0)
    kinds, detections = structures(survey(scene, tmp_path / "scan", sensor=sensor))
    assert sum(detection.shape == "Panel" for detection in detections) >= 4
    assert [asset.facts["width"] for asset in kinds["level_crossing"]] == pytest.approx([5.0], abs=0.5)
    assert sum(bed.facts["length"] for bed in kinds["ballast_bed"]) == pytest.approx(3 * (110 - 5), abs=5)


@pytest.mark.parametrize("sensor", SENSORS)
def test_a_road_is_one_crossing_however_skew(tmp_path, sensor):
    scene, *_ = two_tracks(CURVE, 5.0, seed=2, cant_radius=30)
    lineside.add_level_crossing(scene, 30, 9.0, skew=1.0)
    lineside.add_level_crossing(scene, 80, 2.5)
    scan = survey(scene, tmp_path / "scan", sensor=sensor)
    kinds, _ = structures(scan)
    assert counts(kinds) == {"level_crossing": 2}
    crossings = sorted(kinds["level_crossing"], key=lambda asset: -asset.facts["width"])
    cases = zip(crossings, truths(scan, "level_crossing"), (9 / 2**0.5, 2.5), (45, 90), strict=True)
    for crossing, position, width, angle in cases:
        assert np.linalg.norm(crossing.position - position) < 0.3
        assert crossing.facts["width"] == pytest.approx(width, abs=0.5)
        assert np.degrees(crossing.facts["skewAngle"]) == pytest.approx(angle, abs=6)
        assert crossing.relations["crosses"] == [key_id("track 1"), key_id("track 2")]
    ballast = sum(bed.facts["length"] for bed in kinds["ballast_bed"])
    assert ballast == pytest.approx(2 * (110 - 9 - 2.5), abs=8)


@pytest.mark.parametrize("sensor", SENSORS)
def test_a_deck_is_an_overbridge_and_a_portal_is_not(tmp_path, sensor):
    scene, first, second = two_tracks(STRAIGHT, 4.5, seed=3, corridor=(-12.0, 16.0))
    masts = overhead.add_catenary(scene, [first, second], portals=True)
    lineside.add_overbridge(scene, masts[np.searchsorted(masts, 55) - 1 :][:2].mean(), 7.0, clear=7.4)
    lineside.add_fence(scene, -8.0)
    kinds, _ = structures(survey(scene, tmp_path / "scan", sensor=sensor))
    assert counts(kinds) == {"overbridge": 1, "fence": 1}
    (bridge,), (fence,) = kinds["overbridge"], kinds["fence"]
    assert bridge.facts["width"] == pytest.approx(7.0, abs=0.4)
    assert len(bridge.relations["passesOver"]) == 2
    if sensor == "mobile":
        assert bridge.facts["clearHeight"] == pytest.approx(7.4, abs=0.04)
    else:  # the underside was not seen, so nothing is said of it
        assert "clearHeight" not in bridge.facts
        assert bridge.facts["deckHeight"] == pytest.approx(8.4, abs=0.05)
    assert fence.facts["length"] > 100
    assert fence.facts["height"] == pytest.approx(1.65, abs=0.15)
    assert fence.facts["trackDistance"] == pytest.approx(8.0, abs=0.05)


@pytest.mark.parametrize(("start", "end"), [(20, 90), (-12, 122)])
@pytest.mark.slow
def test_a_tunnel_encloses_both_tracks_even_with_a_train_in_it(tmp_path, start, end):
    scene, _, second = two_tracks(CURVE, 4.0, seed=4)
    lineside.add_tunnel(scene, start, end)
    lineside.add_wagons(scene, second, 45, 1)
    kinds, _ = structures(survey(scene, tmp_path / "scan"))
    assert counts(kinds) == {"tunnel": 1, "vehicle": 1}
    (tunnel,) = kinds["tunnel"]
    assert len(tunnel.relations["encloses"]) >= 2  # the wagon may part its track
    assert tunnel.facts["length"] == pytest.approx(min(end - start, 112), abs=4)
    assert tunnel.facts["width"] == pytest.approx(9.6, abs=0.1)
    assert 6.05 < tunnel.facts["clearHeight"] < 6.4  # the arch is 6.1 m over the sleepers' ends


@pytest.mark.parametrize("sensor", SENSORS)
def test_wagons_are_one_vehicle_and_nothing_else(tmp_path, sensor):
    scene, first, second = two_tracks(STRAIGHT, 4.0, seed=5)
    overhead.add_catenary(scene, [first, second])
    lineside.add_wagons(scene, second, 40, 2)
    kinds, _ = structures(survey(scene, tmp_path / "scan", sensor=sensor))
    assert counts(kinds) == {"vehicle": 1}
    (vehicle,) = kinds["vehicle"]
    assert np.linalg.norm(vehicle.position - second.frames(54).at[0]) < 0.5
    assert [vehicle.facts[size] for size in ("length", "width", "height")] == pytest.approx([27.2, 2.9, 3.9], abs=0.4)


@pytest.mark.parametrize("sensor", SENSORS)
def test_a_buffer_stop_ends_its_track(tmp_path, sensor):
    scene = Scene(design(STRAIGHT), seed=6, corridor=(-7.0, 11.0))
    scene.add_track(scene.axis, ridden=True)
    siding = scene.add_track(design([(70, None, None)], origin=(0, 4.5, 0)))
    lineside.add_buffer_stop(scene, siding)
    kinds, _ = structures(survey(scene, tmp_path / "scan", sensor=sensor))
    assert counts(kinds) == {"buffer_stop": 1}
    (stop,) = kinds["buffer_stop"]
    assert np.linalg.norm(np.subtract(stop.position, (69.3, 4.5, 0))) < 0.7
    assert stop.facts["height"] == pytest.approx(1.2, abs=0.1)
    assert stop.relations["endsTrack"] == [key_id("track 2")]


@pytest.mark.parametrize("sensor", SENSORS)
def test_troughs_cuttings_drifts_and_plants_are_no_structures(tmp_path, sensor):
    scene = Scene(design(CURVE), seed=7, corridor=(-10.0, 10.0))
    track = scene.add_track(scene.axis)
    lineside.add_kerb(scene, -2.3, width=0.5, height=1.05)  # a trough, 0.3 m above the rails
    lineside.add_strip(scene, [(1.9, 0.3), (6.0, 3.5), (10.0, 3.5)], Label.GROUND)
    lineside.add_cover(scene, track, 50, 60)
    lineside.add_weeds(scene, track, 2.0)
    lineside.add_trees(scene, (-5.0, -3.0), 6)
    kinds, _ = structures(survey(scene, tmp_path / "scan", sensor=sensor))
    assert set(kinds) == {"ballast_bed"}


@pytest.mark.parametrize(("sensor", "named_beds"), [("drone", set()), ("aircraft", {"track_bed"})])
def test_a_slab_from_the_air_is_no_ballast(tmp_path, sensor, named_beds):
    scene = Scene(design([(60, None, None)]), seed=8, corridor=(-4.0, 4.0), bed="slab")
    scene.add_track(scene.axis)
    assert set(structures(survey(scene, tmp_path / "scan", sensor=sensor))[0]) == named_beds


def test_ballast_follows_the_shoulders_and_stops_at_a_slab(tmp_path):
    scene = Scene(design([(150, 600, 600)], cant_radius=80), seed=8, corridor=(-7.0, 7.0))
    track = scene.add_track(scene.axis)
    lineside.add_slab(scene, track, 100, 160)
    kinds, detections = structures(survey(scene, tmp_path / "scan", density=600))
    assert sum(detection.facts["length"] for detection in detections if detection.shape == "Bed") > 145
    assert sum(bed.facts["length"] for bed in kinds["ballast_bed"]) == pytest.approx(100, abs=8)
    for bed in kinds["ballast_bed"]:
        assert bed.facts["depthBasis"] == "assumed"
        assert bed.facts["width"] == pytest.approx(1.435 + 2 * (0.56 + 0.4 + 0.15), abs=0.3)
        assert bed.facts["topBelowRails"] == pytest.approx(scene.section.height + 0.03, abs=0.02)
        right, _, left = (bar.axis[0] for bar in bed.body)
        assert abs(left[2] - right[2]) / np.linalg.norm(np.subtract(left, right)) == pytest.approx(0.089, abs=0.005)


def test_metre_gauge_and_any_heading_mirror_or_number_of_workers(tmp_path):
    scene, _, second = two_tracks([(80, 300, 300)], 4.0, seed=9, gauge=1.0)
    lineside.add_platform(scene, second, 10, 45, LEFT, height=0.35)
    lineside.add_level_crossing(scene, 62, 5.0, skew=-0.4)
    lineside.add_fence(scene, -6.0)
    scan = survey(scene, tmp_path / "scan", sensor="drone")
    kinds, detections = structures(scan)
    assert counts(kinds) == {"platform": 1, "level_crossing": 1, "fence": 1}
    assert structures(scan, workers=3)[1] == detections
    cos, sin = np.cos(2.2), np.sin(2.2)
    move = np.array([[cos, sin, 0], [sin, -cos, 0], [0, 0, 1]])
    moved, _ = structures(scan, move=move)
    assert counts(moved) == counts(kinds)
    for kind in counts(kinds):
        assert np.linalg.norm(move @ kinds[kind][0].position - moved[kind][0].position) < 1.0


@pytest.mark.parametrize("sensor", ["mobile", "drone"])
def test_a_busy_station_has_one_platform_and_a_flat_wagon_is_none(tmp_path, sensor):
    scene, first, second = two_tracks(STRAIGHT, 3.6, seed=10)
    lineside.add_platform(scene, first, 10, 100, RIGHT, height=0.38, width=5.0)
    people = first.frames(np.arange(14, 96, 3.7))
    canopy = boxes(first.frames(55), (-25, 25), (-6.0, -1.5), (4.2, 4.4), Label.STRUCTURE)
    scene.place(10, 100, boxes(people, (-0.2, 0.2), (-2.7, -2.2), (0.38, 2.1), Label.OTHER), canopy)
    scene.place(40, 60, boxes(second.frames(50), (-9, 9), (-1.5, 1.5), (0.2, 1.2), Label.VEHICLE))
    lineside.add_overbridge(scene, 92, 2.6, clear=5.0)
    kinds, _ = structures(survey(scene, tmp_path / "scan", sensor=sensor))
    assert counts(kinds) == {"platform": 1, "canopy": 1, "vehicle": 1, "overbridge": 1}
    assert kinds["platform"][0].facts["length"] == pytest.approx(90, abs=1)
    assert kinds["platform"][0].facts["edgeHeight"] == pytest.approx(0.38, abs=0.01)
    assert ("clearHeight" in kinds["overbridge"][0].facts) == (sensor == "mobile")


@pytest.mark.parametrize("sensor", ["mobile", "drone"])
def test_a_bush_is_no_buffer_stop_nor_a_thicket_a_vehicle_nor_a_crown_a_bridge(tmp_path, sensor):
    scene = Scene(design(STRAIGHT), seed=11, corridor=(-7.0, 11.0))
    scene.add_track(scene.axis, ridden=True)
    scene.add_track(design([(90, None, None)], origin=(0, 4.5, 0)))
    plants = [((90, 4.5, 0.6), (1, 1.2, 0.9)), ((60, 4.5, 1.2), (4, 1.5, 1.4)), ((30, 1, 8), (5, 5, 2.5))]
    for centre, radii in plants:
        leaves = foliage(scene.rng, np.array(centre), radii, int(600 * radii[0] * radii[1]), 0.15)
        scene.place(centre[0], centre[0], leaves)
    kinds, detections = structures(survey(scene, tmp_path / "scan", sensor=sensor))
    assert {"Bulk", "Cover"} <= {detection.shape for detection in detections}
    assert counts(kinds) == {}


def test_a_narrow_tunnel_is_no_vehicle(tmp_path):
    scene = Scene(design([(90, 150, 150)]), seed=12, gauge=1.0, corridor=(-6.0, 6.0))
    scene.add_track(scene.axis)
    lineside.add_tunnel(scene, 15, 75, crown=4.4, room=1.7)
    kinds, _ = structures(survey(scene, tmp_path / "scan", density=600))
    assert counts(kinds) == {"tunnel": 1}
    assert kinds["tunnel"][0].facts["width"] == pytest.approx(3.4, abs=0.1)
