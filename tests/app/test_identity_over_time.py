"""What each asset is and is called, through surveys in any order, undo and new rules."""

import shutil
from itertools import permutations

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import twin
from histories import contents
from ontology.errors import RailtwinError
from resurveys import Line, day, series, sure, told
from twin.geometry.track_frame import TrackFrame
from twin.simulate import lineside

MAIN = """@prefix rt: <https://w3id.org/railtwin#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
<urn:x:Main> a <http://www.w3.org/2002/07/owl#Class> ; rdfs:subClassOf rt:Signal ; rdfs:label "Main signal" .
<urn:x:Rule> a rt:Rule ;
    <http://www.w3.org/ns/shacl#construct> "CONSTRUCT { ?s a <urn:x:Main> } WHERE { ?s a rt:Signal }" .
"""
LENGTH = 150
PIECES = [None, None, (-9, 90), (50, 160), (30, 120)]
SENSORS = ["mobile", "mobile", "drone", "aircraft"]
HISTORIES = settings(
    max_examples=5, deadline=None, derandomize=True, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)


def signals(*stations):
    return lambda scene: [lineside.add_signal(scene, station, -3.2) for station in stations]


def names(opened, kind="signal"):
    return [each.name for each in opened.assets.objects if each.kind == kind]


def test_a_lamp_in_a_signals_place_is_a_removal_and_an_addition(tmp_path):
    line = Line(tmp_path, 80)
    line.survey(1, signals(40))
    now = line.survey(2, lambda scene: lineside.add_lamp(scene, 40, -3.2))
    assert told(now) == [("added", "lamp_post"), ("removed", "signal")]
    assert (names(now), names(now, "lamp_post")) == ([], ["Lamp post 1"])


@pytest.mark.slow
def test_a_signal_that_a_thin_scan_takes_for_a_lamp_is_no_change(tmp_path):
    line = Line(tmp_path, 120, fit_out=signals(20, 40, 60, 80, 100))
    for visit, sensor in enumerate(["aircraft", "drone", "aircraft", "mobile"], 1):
        assert told(now := line.survey(visit, sensor=sensor)) == []
    assert len(names(now)) == 5


def test_a_regauged_line_has_its_new_gauge(tmp_path):
    line = Line(tmp_path, 80, gauge=1.668)
    line.survey(1)
    line.gauge = 1.435
    now = line.survey(2)
    assert ([track.nominal_gauge for track in now.assets.tracks], sure(now, "gauge")) == ([1.435], [])
    assert ("moved", "track") in told(now)


def test_a_name_is_never_given_out_twice(tmp_path):
    line = Line(tmp_path, 80)
    line.survey(1, signals(20))
    second = line.scan(2, signals(20, 40))
    assert names(line.add(2, second)) == ["Signal 1", "Signal 2"]
    (line.path / "corrections.toml").write_text('[[delete]]\nasset = "Signal 2"\n')
    twin.undo(line.path)
    assert names(line.survey(3, signals(20, 60))) == ["Signal 1", "Signal 3"]
    (line.path / "corrections.toml").write_text("")
    twin.undo(line.path)
    assert names(line.add(2, second)) == ["Signal 1", "Signal 2"]


@pytest.mark.parametrize("name", ["corridor.zlib", "observed.json.xz", "occupancy.zlib"])
def test_a_missing_file_of_an_epoch_is_named(plain_twin, name):
    next(plain_twin.glob(f"epochs/*/{name}")).unlink()
    before = contents(plain_twin)
    for command in twin.refresh, twin.log, lambda folder: twin.query(folder, "findings"):
        with pytest.raises(RailtwinError, match=f"{name}: cannot be read"):
            command(plain_twin)
    assert contents(plain_twin) == before


def test_an_earlier_survey_takes_its_place_by_date_and_no_name_changes(tmp_path):
    line = Line(tmp_path, 80)
    before = line.survey(3, signals(20, 60))
    result = twin.sync(line.path, line.scan(1, signals(40, 60), offset=(0, 0.03, 0.02)), date=day(1))
    now = result.twin
    assert [(epoch.number, epoch.date) for epoch in now.manifest.epochs] == [(1, day(1)), (2, day(3))]
    assert {(a.id, a.name) for a in now.assets.everything()} == {(a.id, a.name) for a in before.assets.everything()}
    assert {(each.change, each.name) for each in now.changes} == {("added", "Signal 1"), ("removed", "Signal 3")}
    assert (result.changes, set(now.assets.tracks[0].dates[9:-9])) == ([], {day(3)})
    assert twin.undo(line.path).assets == before.assets


def test_the_cache_changes_nothing(tmp_path):
    line = Line(tmp_path, wired=True)
    for visit in 1, 2, 3:
        line.survey(visit, signals(20 * visit), offset=(0.01 * visit, 0.02, 0), density=150)
    kept = contents(line.path)
    for path in sorted((line.path / ".cache").iterdir()):
        path.write_bytes(path.read_bytes()[:100])
    twin.refresh(line.path)
    assert contents(line.path) == kept


def test_new_rules_name_every_epoch_anew_without_a_scan(tmp_path):
    line, rules = Line(tmp_path, 80), tmp_path / "own.ttl"
    rules.write_text(MAIN)
    line.survey(1, signals(20, 40))
    (signal,) = (each for each in line.survey(2, signals(20)).assets.objects if each.kind == "signal")
    for folder in tmp_path.glob("scans-*"):
        shutil.rmtree(folder)
    now = twin.refresh(line.path, rules=[rules])
    assert [each.id for each in now.assets.objects if each.type == "urn:x:Main"] == [signal.id]
    assert [each.type for each in now.at(1).assets.objects if each.shape == "Pole"] == ["urn:x:Main"] * 2
    assert [each.name for each in now.changes] == ["Main signal 2"]
    (line.path / "corrections.toml").write_text('[[rename]]\nasset = "Signal 1"\nname = "A"\n')
    assert names(twin.refresh(line.path)) == ["A"]
    assert len(twin.undo(line.path).rules) == 1


@st.composite
def histories(draw):
    """A seed, and for each survey its sensor, piece and offset."""
    offsets = st.tuples(*[st.integers(-40, 40).map(lambda mm: mm / 1000)] * 3)
    survey = st.fixed_dictionaries(
        {"sensor": st.sampled_from(SENSORS), "piece": st.sampled_from(PIECES), "offset": offsets}
    )
    return draw(st.integers(1, 99)), draw(st.lists(survey, min_size=3, max_size=3))


def present(opened):
    """The tracks' vertices, the assets' classes and places, and the findings, without ids, names and stations."""
    tracks = np.unique([vertex for track in opened.assets.tracks for vertex in track.centreline], axis=0)
    assets = sorted((each.type, each.date, each.position) for each in opened.assets.named())
    findings = sorted((each.quantity, each.verdict, each.first_seen, abs(each.value)) for each in sure(opened))
    return tracks.tolist(), assets, findings, [told(opened, epoch.number) for epoch in opened.manifest.epochs]


def works(visit):
    """A dip that grows, and a signal that moves on."""

    def alter(scene):
        scene.move_track(scene.tracks[0], 70, 10, up=-0.012 * visit)
        signals(55 + 10 * (visit // 2))(scene)

    return alter


@HISTORIES
@given(histories(), st.sampled_from([*permutations(range(3))][1:]))
@pytest.mark.slow
def test_the_same_surveys_in_any_order_give_the_same_present(tmp_path_factory, history, order):
    line = Line(tmp_path_factory.mktemp("line"), LENGTH, wired=True, seed=history[0])
    scans = [line.scan(i + 1, works(i), drift=0.003, **how) for i, how in enumerate(history[1])]
    for i in range(3):
        by_date = line.add(i + 1, scans[i])
    for count, i in enumerate(order):
        if count == 1:
            twin.undo(line.add(order[2] + 1, scans[order[2]], line.folder / "other"))
        shuffled = line.add(i + 1, scans[i], line.folder / "other")
    assert present(shuffled) == present(by_date)


@HISTORIES
@given(histories())
@pytest.mark.slow
def test_after_a_full_survey_the_twin_is_a_fresh_build_of_it(tmp_path_factory, history):
    line = Line(tmp_path_factory.mktemp("line"), LENGTH, wired=True, seed=history[0])
    for i, how in enumerate(history[1][:2]):
        line.survey(i + 1, works(i), drift=0.003, **how)
    scans = line.scan(3, works(2), offset=history[1][2]["offset"])
    now, fresh = line.add(3, scans), line.add(3, scans, line.folder / "fresh")
    (track,), (own,) = now.assets.tracks, fresh.assets.tracks
    apart = TrackFrame(track.centreline).locate(now.records[-1].registration.move(np.array(own.centreline)))[1:]
    assert np.nanmax(abs(apart) / [own.uncertainty.lateral, own.uncertainty.vertical]) < 2
    for ours, theirs in (now.assets.masts, fresh.assets.masts), (now.assets.objects, fresh.assets.objects):
        assert sorted(a.type for a in ours if a.shape == "Pole") == sorted(a.type for a in theirs if a.shape == "Pole")
    assert sorted(each.role for each in now.assets.wires if each.role != "dropper") == sorted(
        each.role for each in fresh.assets.wires if each.role != "dropper"
    )
    ours, theirs = (sorted((each.quantity, each.verdict, abs(each.value)) for each in sure(t)) for t in (now, fresh))
    assert ours == theirs != []


@HISTORIES
@given(histories())
@pytest.mark.slow
def test_an_unchanged_line_gives_no_change_no_finding_and_no_trend(tmp_path_factory, history):
    seed, surveys = history
    line = Line(
        tmp_path_factory.mktemp("line"), LENGTH, tracks=1 + seed % 2, wired=True, seed=seed, fit_out=signals(65)
    )
    for visit, how in enumerate([*surveys, {}, {}], 1):
        now = line.survey(visit, drift=0.004, **how)
        assert (told(now), sure(now), now.inspection.closed, now.inspection.trends) == ([], [], [], [])
    assert np.mean(series(now, "gauge")[2] == day(5)) > 0.9
