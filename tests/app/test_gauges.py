"""Every gauge in use is known, sound track of each raises no finding, and the owner can state one."""

import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rdflib import Graph

import twin
from exporters.graph import write_graph
from graphs import ERA, RT
from ontology.errors import RailtwinError
from ontology.model import Assets
from ontology.rails import NOMINAL_GAUGES, ROUTE_KM, nominal_gauge
from twin.app.gauges import with_nominal_gauges, with_stated_gauge
from twin.detect.tracks.measured import MeasuredTrack
from twin.measure.inspecting import inspect
from twins import make_alignment, make_manifest, make_track

SIGMA = 0.0007  # m, as `make_track` has it


def found(measures, stated=None, fault=0.0):
    """Tracks of these median gauges as a build gives them, with 10 m that are wider by `fault`."""
    tracks = [make_track(make_alignment([(60, None, None)]), gauge=each, roughness=0.001) for each in measures]
    measured = []
    for track in tracks:
        track.gauge[50:70] = np.add(track.gauge[50:70], fault).tolist()
        arrays = map(np.array, (track.centreline, track.gauge, track.cant, [0] * 121, [[SIGMA] * 4] * 121))
        measured.append(MeasuredTrack(*arrays, 1.435, 0.07, True, 0.003))
    for track, each in zip(tracks, with_nominal_gauges(measured, stated), strict=True):
        track.nominal_gauge = each.nominal_gauge
    return with_stated_gauge(Assets(tracks=tracks), stated)


def verdicts(assets):
    return [each.verdict for each in inspect(assets).findings if each.quantity == "gauge"]


@pytest.mark.parametrize("gauge", NOMINAL_GAUGES)
@pytest.mark.parametrize("excess", [0.0, 0.004])
def test_sound_track_of_every_gauge_raises_no_finding_and_a_fault_does(gauge, excess):
    assets = found([gauge + excess])
    assert gauge in assets.tracks[0].possible_gauges
    assert verdicts(assets) == []
    assert verdicts(found([gauge + excess], fault=0.05)) == ["immediate"]


@pytest.mark.parametrize(("measured", "stated"), [(1.441, None), (1.466, None), (1.458, 1.435)])
def test_worn_standard_gauge_has_no_other_unless_it_sits_at_one_and_none_is_stated(measured, stated):
    assets = found([measured], stated)
    assert assets.tracks[0].possible_gauges == [1.435]
    assert bool(verdicts(assets)) == (measured > 1.45)


@settings(derandomize=True, max_examples=50)
@given(st.floats(1.427, 1.468), st.floats(0, 0.03))
def test_narrow_or_worn_standard_gauge_stays_standard(measured, sigma):
    assert nominal_gauge(measured, sigma) == 1.435


def test_a_rare_gauge_needs_a_plain_measure():
    assert [nominal_gauge(1.496, sigma) for sigma in (0.001, 0.015)] == [1.495, 1.52]
    assert nominal_gauge(1.2, 1.0) == max(ROUTE_KM, key=ROUTE_KM.get)


def test_a_site_has_one_of_two_alike_gauges_and_may_be_mixed(caplog):
    assert [track.nominal_gauge for track in found([1.669, 1.675, 1.001]).tracks] == [1.668, 1.668, 1.0]
    tracks = found([1.521, 1.437], stated=1.524).tracks
    assert [(each.possible_gauges, each.nominal_gauge_stated) for each in tracks] == [([1.524], True), ([1.435], False)]
    assert not caplog.text
    assert found([1.437], stated=1.524).tracks[0].nominal_gauge == 1.435
    assert "no track of this survey can have the stated 1524 mm" in caplog.text


@pytest.mark.parametrize(
    ("gauge", "stated", "codes", "others"),
    [(1.525, None, [], [1.524]), (1.525, 1.524, ["50"], []), (1.525, 1.52, ["40"], []), (0.751, None, ["10"], [])],
)
def test_era_is_told_only_a_gauge_that_is_known(tmp_path, gauge, stated, codes, others):
    write_graph(make_manifest(), found([gauge], stated), tmp_path / "graph.ttl")
    graph = Graph().parse(tmp_path / "graph.ttl")
    assert [each.split("/")[-1] for each in graph.objects(None, ERA.wheelSetGauge)] == codes
    assert [each.value for each in graph.objects(None, RT.alternativeGauge)] == others


@pytest.mark.parametrize("gauge", [0, -1.435, 14.35, 143.5, 5000, float("nan"), "wide", True, [1.435]])
def test_nonsense_is_refused(tmp_path, gauge):
    with pytest.raises(RailtwinError, match=r"--gauge .*: not a gauge; give 0.6 to 1.7 metres"):
        twin.build(tmp_path, tmp_path / "twin", gauge=gauge)


@pytest.mark.slow
def test_a_twin_keeps_the_stated_gauge_until_a_sync_states_another(simulated, tmp_path):
    def gauges(each):
        return [track.possible_gauges for track in each.assets.tracks]

    sharp, again, coarse = (
        simulated("plain", sensor, length=40, gauge=1.524, density=density)
        for sensor, density in (("mobile", 200), ("mobile", 170), ("drone", 100))
    )
    folder = tmp_path / "twin"
    assert gauges(twin.build(sharp, folder)) == [[1.52, 1.524]]
    assert gauges(twin.sync(folder, coarse, gauge=1524).twin) == [[1.524]]
    assert gauges(twin.sync(folder, again).twin) == [[1.524]]
    shutil.rmtree(folder / ".cache")
    assert gauges(twin.undo(folder)) == [[1.524]]
    assert gauges(twin.undo(folder)) == [[1.52, 1.524]]
    assert gauges(twin.build(sharp, tmp_path / "stated", gauge=1.524)) == [[1.524]]
