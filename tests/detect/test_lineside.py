"""Bridges, barriers, canopies, signals, conductor rails and blurred trains, each beside what looks like it."""

from collections import Counter

import numpy as np
import pytest

from naming import key_id, named, plain_tracks
from ontology.vocabulary import RT
from scans import load, tiles_of
from turning import points_of
from twin.detect.lineside import find_lineside
from twin.detect.site import Site
from twin.detect.tracks.finder import find_tracks
from twin.runtime.pool import threads
from twin.simulate import LEFT, RIGHT, Label, Scene, design, lineside, overhead, parallel, structures, survey, switches
from twin.simulate.mesh import boxes, foliage, loft
from uprights import assert_matches, nearest, of_class, turned

SENSORS = ["mobile", "drone", "aircraft"]
BOTH = [key_id("track 1"), key_id("track 2")]


def line(tracks=2, spacing=4.2, radius=None, **settings):
    axis = design([(120, radius, radius)], heading=0.7, gradient=0.01, cant_radius=40 if radius else 0)
    scene = Scene(axis, seed=3, **({"corridor": (-11.0, 15.0)} | settings))
    others = [scene.add_track(parallel(axis, spacing * i)) for i in range(1, tracks)]
    return scene, scene.add_track(axis, ridden=True), *others


def assets_in(points):
    """The assets and vehicles, but for the beds."""
    with tiles_of(points, workers=1) as (tiles, pool), threads(1) as drivers:
        site = Site(tiles, find_tracks(tiles, pool, lambda *_: None), pool)
        detections = find_lineside(site, drivers, lambda *_: None)
        site.locate(detections)
    assert site.tracks
    assets = named(detections, tracks=plain_tracks(len(site.tracks))).values()
    return [asset for asset in assets if asset.type not in (RT + "BallastBed", RT + "TrackBed")]


def scanned(scene, folder, sensor="mobile", **options):
    points, truth = load(survey(scene, folder / "scan", sensor=sensor, **options))
    return assets_in(points), truth


def counts(assets):
    return Counter(asset.type.removeprefix(RT) for asset in assets)


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize(("panel", "posts"), [(5.0, True), (7.0, False)])
def test_a_truss_is_one_bridge_and_no_masts(tmp_path, sensor, panel, posts):
    scene, *_ = line()
    structures.add_truss(scene, 30, 8, (-2.8, 7.0), panel, height=8.0, posts=posts)
    (bridge,), _ = scanned(scene, tmp_path, sensor)
    assert bridge.kind == "truss_bridge"
    assert np.linalg.norm(bridge.position - scene.frames(30 + 4 * panel, 2.1).at[0]) < 1
    assert [bridge.facts[name] for name in ("length", "width", "height")] == pytest.approx(
        [8 * panel, 10.2, 8.15], abs=0.7
    )
    assert bridge.relations["carriesTrack"] == BOTH


def test_a_gantry_whose_signals_do_not_show_is_no_portal(tmp_path):
    scene, *_ = line()
    structures.add_gantry(scene, 50, (-4, 8.5), [0, 4.2])
    assert counts(scanned(scene, tmp_path, "aircraft")[0]) == {"Gantry": 1, "GantryLeg": 2}


@pytest.mark.parametrize("sensor", ["mobile", "drone"])
@pytest.mark.slow
def test_close_bare_gantries_and_an_avenue_are_no_truss_and_hold_no_signal(tmp_path, sensor):
    scene, *_ = line()
    for station in (8, 20, 32, 44):
        structures.add_gantry(scene, station, (-3.2, 7.4), [])
    for station in range(70, 115, 9):
        for offset in (-2.5, 6.7):
            crown = foliage(scene.rng, scene.frames(station, offset).point(up=8.5)[0], (4, 4, 3), 4000, 0.22)
            scene.place(station, station, crown)
    assert counts(scanned(scene, tmp_path, sensor)[0]) == {"Gantry": 4, "GantryLeg": 8}


@pytest.mark.parametrize("sensor", ["mobile", "drone"])
def test_a_gantry_and_a_bracket_hold_signals_and_a_portal_holds_wires(tmp_path, sensor):
    scene, first, second = line()
    overhead.add_catenary(scene, [first, second], portals=True)
    structures.add_gantry(scene, 20, (-3.2, 7.4), [-1.2, 5.4])
    structures.add_gantry(scene, 60, (-3.2, 0.3), [-1.2], legs=1)
    assets, truth = scanned(scene, tmp_path, sensor)
    assert [counts(assets)[name] for name in ("SignalGantry", "GantryLeg", "Portal")] == [2, 3, 2]
    assert_matches(of_class(assets, "Mast"), truth["masts"], "base", 0.1)
    pairs = assert_matches(of_class(assets, "Signal"), truth["objects"], "position", 0.15)
    assert len(pairs) == 3
    for entry, signal, _ in pairs:
        assert sensor != "mobile" or signal.position[2] == pytest.approx(entry["position"][2], abs=0.05)
        assert signal.id in nearest(of_class(assets, "SignalGantry"), signal.position)[0].relations["supports"]


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("offset", [-3.3, -3.75])
def test_masts_keep_their_place_in_and_by_a_barrier(tmp_path, sensor, offset):
    scene, track = line(1)
    overhead.add_catenary(scene, [track])
    structures.add_barrier(scene, -10, 130, offset, 4.5)
    lineside.add_trees(scene, (-10, -7), 10)
    assets, truth = scanned(scene, tmp_path, sensor)
    (barrier,) = of_class(assets, "NoiseBarrier")
    assert barrier.facts["length"] == pytest.approx(120, abs=3)
    assert barrier.facts["height"] == pytest.approx(4.5, abs=0.2)
    assert barrier.facts["trackDistance"] == pytest.approx(-offset, abs=0.1)
    assert counts(assets)["Feeder"] == 1
    assert (
        len(assert_matches(of_class(assets, "Mast"), truth["masts"], "base", 0.04 if sensor == "mobile" else 0.15)) == 2
    )


@pytest.mark.parametrize("sensor", ["mobile", "drone"])
def test_a_hedge_a_shed_and_a_fence_are_no_barriers(tmp_path, sensor):
    scene, _ = line(1)
    for station in range(0, 60, 2):
        bush = foliage(scene.rng, scene.frames(station, 5.0).point(up=1.2)[0], (1.2, 1.2, 2.4), 1500, 0.15)
        scene.place(station, station, bush)
    lineside.add_building(scene, 95, 9.0, (18, 8, 5))
    lineside.add_fence(scene, -6.0)
    assert counts(scanned(scene, tmp_path, sensor)[0]) == {"Fence": 1}


def test_a_barrier_ends_where_a_low_wall_goes_on(tmp_path):
    scene, _ = line(1)
    structures.add_barrier(scene, 0, 50, 4.0, 4.5)
    structures.add_barrier(scene, 50, 120, 4.0, 1.5)
    lengths = {asset.kind: asset.facts["length"] for asset in scanned(scene, tmp_path)[0]}
    assert lengths == pytest.approx({"noise_barrier": 50, "fence": 70}, abs=1.5)


def test_a_long_building_is_no_barrier_and_a_kerb_no_conductor_rail(tmp_path):
    scene, _ = line(1)
    lineside.add_building(scene, 60, 11.0, (50, 10, 6))
    lineside.add_kerb(scene, -1.45, 0.1, 0.9)
    assert scanned(scene, tmp_path)[0] == []


def test_a_house_front_beside_paved_track_is_no_barrier(tmp_path):
    scene, _ = line(1)
    lineside.add_level_crossing(scene, 60, 80)
    lineside.add_building(scene, 60, 11.0, (60, 8, 7))
    assert scanned(scene, tmp_path)[0] == []


def blurred(tmp_path, sensor, add):
    """A survey in two passes, with what `add` puts on the second track in only one of them."""
    passes = []
    for number in range(2):
        scene, first, second = line()
        overhead.add_catenary(scene, [first, second])
        if number:
            add(scene, second)
        passes.append(load(survey(scene, tmp_path / str(number), sensor=sensor))[0])
    return assets_in(np.vstack(passes)), second


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.slow
def test_a_train_that_only_one_pass_saw_is_a_vehicle(tmp_path, sensor):
    assets, track = blurred(tmp_path, sensor, lambda scene, track: lineside.add_wagons(scene, track, 25, 5))
    (train,) = [asset for asset in assets if asset.shape in ("Bulk", "Cover", "Screen")]
    assert train.kind == "vehicle"
    assert np.linalg.norm(train.position - track.frames(60).at[0]) < 1.5
    assert train.facts["length"] == pytest.approx(69, abs=2)
    assert counts(assets)["ContactWire"] == 2


@pytest.mark.parametrize("blur", [0.0, 0.08])
def test_a_train_smeared_over_the_scanned_track_is_no_tunnel(tmp_path, blur):
    scene, track = line(1, radius=600)
    points, _ = load(survey(scene, tmp_path / "scan"))
    along, around = scene.rng.uniform((25, 0), (95, 8.9), (60_000, 2)).T
    left, up = (
        np.interp(around, (0, 3, 5.9, 8.9), corners) for corners in ((-1.45, -1.45, 1.45, 1.45), (0.9, 3.9, 3.9, 0.9))
    )
    shell = track.frames(along).point(left, up) + scene.rng.normal(0, blur + 0.003, (len(along), 3))
    (train,) = assets_in(np.vstack([points, shell]))
    assert train.kind == "vehicle"
    assert train.facts["length"] == pytest.approx(70, abs=1)


def test_rain_a_close_wall_and_a_tall_thicket_are_no_vehicles(tmp_path):
    scene, first, second = line(spacing=6.0)
    scene.place(10, 40, boxes(first.frames(25), (-15, 15), (-1.7, -1.55), (-1, 4), Label.STRUCTURE))
    for station in range(60, 80, 3):
        thicket = foliage(scene.rng, second.frames(station).point(up=2.0)[0], (2.2, 2.2, 2.2), 3000, 0.15)
        scene.place(station, station, thicket)
    points, _ = load(survey(scene, tmp_path / "scan", sensor="drone"))
    along, left, up = scene.rng.uniform((85, -5, 0), (120, 11, 8), (36_000, 3)).T  # 8 points/m³
    assert "Vehicle" not in counts(assets_in(np.vstack([points, first.frames(along).point(left, up)])))


def test_land_that_rises_past_a_tracks_end_is_no_vehicle(tmp_path):
    scene = Scene(design([(110, None, None)]), seed=6, corridor=(-7.0, 14.0), relief=0.0)
    scene.add_track(scene.axis, ridden=True)
    scene.add_track(design([(70, None, None)], origin=(0, 5.5, 0)))
    outline = np.tile([(3.0, -0.8), (4.0, 0.9), (14.0, 1.4)], (3, 1, 1))
    outline[0, :, 1] = -0.8
    scene.place(72, 110, loft(scene.frames([72, 75, 110]).section(outline), Label.GROUND))
    assert scanned(scene, tmp_path, "drone")[0] == []


@pytest.mark.parametrize(("sensor", "tolerance"), [("mobile", 0.02), ("drone", 0.02), ("aircraft", 0.03)])
def test_conductor_rails_are_measured_in_the_canted_frame(tmp_path, sensor, tolerance):
    scene, first, second = line(radius=500)
    rails = [(first, (5, 55), RIGHT, 0.405, 0.076, 0.08), (first, (65, 105), LEFT, 0.405, 0.076, 0.08)]
    rails.append((second, (10, 70), LEFT, 0.85, 0.28, 0.2))  # under a cover
    for rail in rails:
        structures.add_conductor_rail(scene, *rail)
    lineside.add_weeds(scene, second)
    assets, _ = scanned(scene, tmp_path, sensor)
    assert counts(assets) == {"ConductorRail": 3}
    for track, along, side, out, top, _ in rails:
        rail, distance = nearest(assets, track.frames(np.mean(along)).point(side * (0.7175 + out), top)[0])
        assert distance < 1
        assert rail.facts["length"] == pytest.approx(np.ptp(along), abs=2)
        assert [rail.facts["edgeOffset"], rail.facts["edgeHeight"]] == pytest.approx([0.7175 + out, top], abs=tolerance)
        assert rail.relations["serves"] == rail.relations["nearestTrack"]


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.slow
def test_a_spare_rail_a_trough_and_a_platform_are_no_conductor_rails(tmp_path, sensor):
    scene, first, second = line()
    structures.add_conductor_rail(scene, first, (5, 55), RIGHT, 0.45, 0.0)  # as high as a rail on the sleepers' ends
    structures.add_conductor_rail(scene, first, (65, 115), RIGHT, 0.9, 0.12, 0.45)
    lineside.add_platform(scene, second, 60, 110, LEFT, height=0.3)
    lineside.add_weeds(scene, second, 0.5)
    switches.add_turnout(scene, first, 10, LEFT, spacing=4.2, joins=second)
    assert counts(scanned(scene, tmp_path, sensor)[0]) == {"Platform": 1}


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.slow
def test_canopies_shelter_platforms_and_a_footbridge_does_not(tmp_path, sensor):
    scene, first, second = line(spacing=11.0, corridor=(-12.0, 18.0))
    lineside.add_island_platform(scene, first, second, 10, 110)
    lineside.add_platform(scene, first, 10, 110, RIGHT)
    structures.add_canopy(scene, 30, 70, (2.2, 8.8))
    structures.add_canopy(scene, 60, 110, (-5.5, -1.6))
    lineside.add_overbridge(scene, 18, 3.0, clear=6.0)
    lineside.add_building(scene, 40, -8.7, (20, 6, 6))
    assets, _ = scanned(scene, tmp_path, sensor)
    assert counts(assets) == {"Platform": 3, "Canopy": 2, "Overbridge": 1}
    for station, offset, size in (50, 5.5, (40, 6.6)), (85, -3.55, (50, 3.9)):
        canopy, distance = nearest(of_class(assets, "Canopy"), scene.frames(station, offset).at[0])
        assert distance < 0.5
        assert (canopy.facts["length"], canopy.facts["width"]) == pytest.approx(size, abs=0.5)
        assert canopy.facts["edgeHeight"] == pytest.approx(4.6 if sensor == "mobile" else 4.8, abs=0.03)
        assert set(canopy.relations["shelters"]) <= {platform.id for platform in of_class(assets, "Platform")}


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("tracks", [1, 3])
@pytest.mark.slow
def test_a_deck_is_an_underbridge_and_its_embankment_is_not(tmp_path, sensor, tracks):
    left = 4.2 * (tracks - 1)
    scene, *_ = line(tracks, terrain=False, corridor=(-22.0, left + 22))
    structures.add_embankment(scene, (-3.2, left + 3.2), 6.0, bridge=(50, 70))
    assets, _ = scanned(scene, tmp_path, sensor, density=400 if sensor == "mobile" else None)
    (bridge,) = [asset for asset in assets if asset.kind != "fence"]  # its parapets may be fences
    assert bridge.kind == "underbridge"
    assert np.linalg.norm(bridge.position - scene.frames(60, left / 2).at[0]) < 1
    assert (bridge.facts["length"], bridge.facts["width"]) == pytest.approx((20, left + 6.4), abs=1.5)
    assert bridge.facts["fallBeside"] == pytest.approx(6.75, abs=0.1)
    assert len(bridge.relations["carriesTrack"]) == tracks


@pytest.mark.parametrize("sensor", ["mobile", "drone"])
@pytest.mark.slow
def test_a_dwarf_signal_is_no_cabinet_footing_stake_or_bush(tmp_path, sensor):
    scene, *_ = line(spacing=4.5)
    for station, offset, stem in (10, -2.2, 0.5), (25, -2.8, 0.8), (40, 7.0, 0.5), (55, -3.0, 0.25):
        structures.add_dwarf_signal(scene, station, offset, stem)
    for station, (along, across, up) in (70, (0.3, 0.2, 1.5)), (80, (0.3, 0.3, 0.7)), (90, (0.06, 0.06, 1.0)):
        foot = scene.frames(station, -3.1, grounded=True)
        scene.place(station, station, boxes(foot, (-along, along), (-across, across), (0, up), Label.OTHER))
    scene.place(100, 100, foliage(scene.rng, scene.frames(100, -3).point(up=-0.2)[0], (0.25, 0.25, 0.5), 400, 0.06))
    assets, truth = scanned(scene, tmp_path, sensor, density=400)
    assert counts(assets) == {"DwarfSignal": 4, "Cabinet": 1}
    assert len(assert_matches(of_class(assets, "DwarfSignal"), truth["objects"], "position", 0.15)) == 4
    assert {signal.kind for signal in of_class(assets, "DwarfSignal")} == {"signal"}


def test_a_tunnel_has_wire_supports_and_no_masts_or_barriers(tmp_path):
    scene, first, second = line()
    lineside.add_tunnel(scene, -12, 132, crown=7.2)
    stations = np.arange(-10, 131, 20.0)
    structures.add_hung_wire(scene, first, stations, roof=5.9)
    structures.add_hung_wire(scene, second, stations, roof=7.1)
    scene.place(60, 60, boxes(scene.frames(60), (-0.1, 0.1), (1.0, 3.2), (6.2, 6.4), Label.OTHER))  # a lamp's bracket
    assets, _ = scanned(scene, tmp_path)
    assert counts(assets) == {"Tunnel": 1, "ContactWire": 2, "WireSupport": 12}
    supports = of_class(assets, "WireSupport")
    for track in first, second:
        assert all(nearest(supports, root)[1] < 0.5 for root in track.frames(stations[1:-1]).point(-1.5))
    assert sorted(of_class(assets, "Tunnel")[0].relations["supports"]) == sorted(support.id for support in supports)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("truss", {"TrussBridge": 1, "NoiseBarrier": 1, "SignalGantry": 1, "GantryLeg": 2, "Signal": 1}),
        ("junction", {"Signal": 1}),
    ],
)
@pytest.mark.parametrize("angle", [0.0, 2.0])
@pytest.mark.slow
def test_outside_surveys_as_they_are_and_mirrored(shared, name, expected, angle):
    points, _ = load(shared / "surveys" / name)
    assert counts(assets_in(turned(points - points[0], angle, mirror=bool(angle)))) == expected


def test_masts_by_the_barriers_of_an_outside_survey(shared):
    points, truth = load(shared / "surveys/slab")
    assets = assets_in(points)
    misses = [distance for *_, distance in assert_matches(of_class(assets, "Mast"), truth["masts"], "base", 0.15)]
    assert np.sqrt(np.mean(np.square(misses))) < 0.03
    assert counts(assets)["NoiseBarrier"] == 2


@pytest.mark.slow
def test_a_real_station_with_half_transparent_trains(shared):
    assets = assets_in(points_of([shared / "real/rail/norway-station.laz"]))
    assert [counts(assets)[name] for name in ("Vehicle", "Canopy", "Overbridge", "Underbridge")] == [4, 1, 1, 1]
    assert counts(assets).keys().isdisjoint({"Tunnel", "TrussBridge", "SignalGantry", "ConductorRail"})
    assert min(wire.facts["wireHeight"] for wire in of_class(assets, "ContactWire")) > 5
