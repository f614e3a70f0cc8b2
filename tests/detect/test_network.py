"""Switches, crossings and topology, on simulated scans."""

import json
import math
from collections import Counter

import numpy as np
import pytest

from scans import bare_track
from twin.simulate import LEFT, RIGHT, Scene, design, parallel, survey, switches

TOE_ERROR = {"mobile": 1.0, "drone": 2.0, "aircraft": 3.0}


def assert_switches(assets, folder, reach=1.0):
    truth = json.loads((folder / "truth.json").read_text())
    assert (len(assets.switches), len(assets.tracks)) == (len(truth["switches"]), len(truth["tracks"]))
    for true in truth["switches"]:
        switch = min(assets.switches, key=lambda found: math.dist(found.frog, true["frog"]))
        assert math.dist(switch.frog, true["frog"]) < 0.5
        assert math.dist(switch.toe, true["toe"]) < reach
        assert switch.hand == true["hand"]
        if true.get("radius"):
            assert switch.facts["partingRadius"] == pytest.approx(true["radius"], rel=0.15)


def routes(topology):
    """From each edge at the network's rim, where a train can get without reversing: how many ways in all."""
    onward = {}
    for link in topology.links:
        ends = list(zip(link.edges, link.at_start, strict=True))
        for here, there in (ends, ends[::-1]):
            onward.setdefault(here, [])
            if link.navigable:
                onward[here].append((there[0], not there[1]))

    def ways(end):
        return sum(map(ways, onward[end])) if end in onward else 1

    rim = [(edge.id, side) for edge in topology.edges for side in (True, False) if (edge.id, not side) not in onward]
    return sum(map(ways, rim)) // 2


@pytest.mark.parametrize("sensor", TOE_ERROR)
@pytest.mark.slow
def test_a_1_in_12_turnout_has_its_toe_at_the_tangent_point(simulated, built, sensor):
    folder = simulated("turnout", sensor)
    assets = built(folder).assets
    assert_switches(assets, folder, TOE_ERROR[sensor])
    (switch,) = assets.switches
    assert switch.facts["crossingAngle"] == pytest.approx(math.sqrt(2 * 1.435 / 500), rel=0.1)
    assert set(switch.relations["joins"]) == {track.id for track in assets.tracks}
    assert (len(assets.topology.nodes), len(assets.topology.edges), routes(assets.topology)) == (4, 3, 2)
    assert [node.asset for node in assets.topology.nodes if node.asset] == [switch.id]


@pytest.mark.parametrize(("sensor", "gauge"), [("mobile", 1.435), ("drone", 1.0), ("drone", 1.668)])
@pytest.mark.slow
def test_a_station_has_its_switches_and_one_crossover(simulated, built, sensor, gauge):
    folder = simulated("station", sensor, gauge=gauge)
    assets = built(folder).assets
    assert_switches(assets, folder, TOE_ERROR[sensor])
    (crossover,) = (each for each in assets.objects if each.kind == "crossover")
    assert len(crossover.relations["hasSwitch"]) == 2
    assert sorted(track.alignment.length > 345 for track in assets.tracks) == [False] * 3 + [True] * 2
    assert routes(assets.topology) == 7


@pytest.mark.parametrize(
    ("scene", "kind", "count"), [("diamond", "diamond", 2), ("double-slip", "double_slip", 4), ("flyover", None, 2)]
)
@pytest.mark.parametrize("sensor", ["mobile", "drone"])
@pytest.mark.slow
def test_diamonds_slips_and_flyovers_are_no_turnouts(simulated, built, sensor, scene, kind, count):
    assets = built(simulated(scene, sensor)).assets
    assert assets.switches == []
    assert [(each.kind, each.facts["routeCount"]) for each in assets.crossings] == ([(kind, count)] if kind else [])
    assert routes(assets.topology) == count
    assert Counter(each.kind for each in assets.objects)["flyover"] == (kind is None)


def test_a_single_slip(tmp_path, built):
    scene = Scene(design([(80, None, None)], heading=1), seed=3, corridor=(-9, 9))
    switches.add_diamond(scene, scene.add_track(scene.axis), 40, slips=1)
    assets = built(survey(scene, tmp_path)).assets
    assert ([each.kind for each in assets.crossings], assets.switches) == (["single_slip"], [])
    assert routes(assets.topology) == 3


def test_a_scissors_is_four_switches_and_a_diamond(tmp_path, built):
    scene = Scene(design([(120, None, None)], heading=2), seed=2, corridor=(-7, 12))
    one, other = scene.add_track(scene.axis), scene.add_track(parallel(scene.axis, 4.75))
    switches.add_turnout(scene, one, 25, LEFT, radius=190, spacing=4.75, joins=other)
    switches.add_turnout(scene, other, 25, RIGHT, radius=190, spacing=4.75, joins=one)
    assets = built(survey(scene, tmp_path)).assets
    assert_switches(assets, tmp_path)
    assert [each.kind for each in assets.crossings] == ["diamond"]
    assert routes(assets.topology) == 4


@pytest.mark.parametrize("radius", [272.7, -3000])
@pytest.mark.slow
def test_a_turnout_in_a_canted_curve(tmp_path, built, radius):
    scene = Scene(design([(130, 600, 600)], heading=2, cant_radius=40), seed=2, corridor=(-9, 9))
    main = scene.add_track(scene.axis)
    switches.add_switch(scene, main, switches.add_branch(scene, main, 35, [(42, radius, radius), (30, 600, 600)]))
    assets = built(survey(scene, tmp_path)).assets
    assert_switches(assets, tmp_path)
    assert assets.switches[0].facts["partingRadius"] == pytest.approx(500, rel=0.1)
    assert np.median(abs(np.array(assets.tracks[0].cant))) == pytest.approx(40 / 600, abs=0.002)


def test_a_ring_is_one_edge_that_leads_into_itself(tmp_path, built):
    turn = np.linspace(0, 2 * np.pi, 2000)
    np.savetxt(tmp_path / "ring.xyz", bare_track(25 * np.column_stack([np.cos(turn), np.sin(turn)])), "%.4f")
    topology = built(tmp_path / "ring.xyz").assets.topology
    assert (len(topology.nodes), len(topology.edges)) == (1, 1)
    assert [link.navigable for link in topology.links] == [True]
