"""The scenes that the benchmark of track detection draws, and how it scores a twin."""

import sys
from pathlib import Path

import numpy as np
import pytest

from twin.simulate import SCENES, SENSORS
from twin.simulate.scenes import Site

SETTINGS = {"sensor": "mobile", "density": 300, "length": 104, "gauge": 1.524}

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the benchmarks are for Linux and macOS")


@pytest.fixture(autouse=True)
def checkout(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])


def track(start, end, y=0.0, z=0.0, gauge=1.52):
    line = [[x, y, z] for x in np.arange(start, end + 0.1, 0.5)]
    return {"centreline": line, "nominal_gauge": gauge, "uncertainty": {"vertical": [0.01] * len(line)}}


def test_a_twin_is_scored_by_length():
    from benchmarks.tracks import scored

    true = [track(-12, 116), track(-12, 116, y=4)]
    found = [track(0, 104, y=0.05, z=0.015), track(0, 52, y=4, z=-0.06, gauge=1.435), track(10, 30, y=2)]
    score = scored(true, found, SETTINGS)
    assert (score.true, score.found, score.false) == pytest.approx((200, 150, 20), abs=1.1)
    assert (score.matched, score.within, score.too_high) == pytest.approx((156, 104, 104 * 0.015 - 52 * 0.06))
    assert (score.named, score.close, score.exact) == (2, 1, 0)
    assert scored(true, [], SETTINGS).row()["found"] == "0.0%"
    assert scored([], found, SETTINGS).false == pytest.approx(176)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_hundred_railways_have_every_gauge_sensor_and_kind_and_can_be_laid(seed):
    from benchmarks.track_scenes import GAUGES, RAILWAYS, railway

    drawn = [railway(seed, number) for number in range(100)]
    assert {round(1000 * each["gauge"]) for each in drawn} == set(GAUGES)
    assert {each["sensor"] for each in drawn} == set(SENSORS)
    assert {each["scene"] for each in drawn} == set(RAILWAYS)
    assert sum(5 <= each["density"] <= 10 for each in drawn) >= 28
    for each in drawn:
        site = Site(each["length"], each["seed"], each["gauge"], (0, 0, 0), None, each.get("gradient"))
        assert SCENES[each["scene"]].make(site).tracks[0].along[[0, -1]] == pytest.approx([-12, each["length"] + 12])
        assert each["scene"] != "tramway" or each.get("materials") or each["density"] >= 150


@pytest.mark.parametrize("area", [0.05, 10])
def test_the_land_has_its_area_and_is_both_town_and_farmland(area):
    from benchmarks.track_scenes import lands

    pieces = list(lands(3, area))
    assert sum(each["length"] for each in pieces) * 250 / 1e6 == pytest.approx(area, abs=0.008)
    assert {each["scene"] for each in pieces} == {"town", "farmland"}
    assert not list(lands(3, 0))
