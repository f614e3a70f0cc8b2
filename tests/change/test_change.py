"""Planted changes are found, each once, and nothing else is."""

import json
import subprocess
import sys

import laspy
import numpy as np
import pytest

from ontology.errors import RailtwinError
from syncing import ORIGIN, first, rewritten, scene, then, told
from twin.simulate import lineside, survey
from twin.simulate.later import Later, usual_changes

LENGTH = 260
THIN = {"labels": False, "density": 120}


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    return survey(scene("mainline", LENGTH), tmp_path_factory.mktemp("first"), **THIN)


@pytest.fixture(scope="module")
def start(scans):
    return first(scans)


@pytest.fixture(scope="module")
def planted(tmp_path_factory, start):
    later = usual_changes(scene("mainline", LENGTH))
    folder = later.survey(tmp_path_factory.mktemp("later"), **THIN)
    return later, folder, then(start, folder)


def test_every_planted_change_is_one_entry_at_its_place(planted):
    _, folder, after = planted
    truth = json.loads((folder / "truth.json").read_text())
    assert truth["later"] and len(truth["changes"]) == 10
    assert told(after) == sorted((each["change"], each["kind"]) for each in truth["changes"])
    for each in truth["changes"]:
        alike = [c.position[:2] for c in after.changes if (c.change, c.kind) == (each["change"], each["kind"])]
        assert np.linalg.norm(np.subtract(alike, each["position"][:2]), axis=1).min() < each["reach"]


def test_sizes_are_those_planted_and_exceed_their_level_of_detection(planted):
    changes = [c for c in planted[2].changes if c.change != "unobserved"]
    sizes = {(c.change, c.kind): c.size for c in changes}
    slews = [c.facts for c in changes if c.kind == "track"]
    assert max(abs(each["slew"]) for each in slews) == pytest.approx(0.04, abs=0.004)
    assert max(each["settlement"] for each in slews) == pytest.approx(0.03, abs=0.004)
    assert sizes["moved", "wire"] == pytest.approx(0.12, abs=0.01)
    assert sizes["tilted", "mast"] == pytest.approx(np.radians(1.5), abs=0.003)
    assert all(c.size > c.level_of_detection > 0 and c.unit and c.stations for c in changes)


def test_the_registration_undoes_the_drift(planted):
    later, _, after = planted
    true = later.tracks[0].centre[60:-60]
    errors = after.registration.move(true + later.error_at(true)) - true
    assert abs(errors[:, 1:]).max() < 0.005  # the line runs east, and only poles tell how far along it


def test_what_stays_keeps_its_id_and_a_new_mast_takes_no_old_name(start, planted):
    after = planted[2]
    gone = {each for c in after.changes if c.change == "removed" for each in (c.asset, *c.parts)}
    names = {asset.id: asset.name for asset in after.assets.named()}
    assert {a.id: a.name for a in start.assets.named() if a.id not in gone}.items() <= names.items()
    assert gone.isdisjoint(names)
    added = next(c for c in after.changes if (c.change, c.kind) == ("added", "mast"))
    mast = next(mast for mast in after.assets.masts if mast.id == added.asset)
    assert mast.name == f"Mast {len(start.assets.masts) + 1}"
    assert len(added.parts) == 1 and added.parts[0] in mast.relations["supports"]
    assert mast.name in mast.reasons[0].concluded[0]


def test_a_change_is_told_once_and_the_reverse_when_it_is_undone(scans, planted):
    _, folder, after = planted
    again = then(after, folder, 3)
    assert told(again) == []
    back = then(again, scans, 4)
    assert {("added", "signal"), ("removed", "cabinet"), ("tilted", "mast"), ("moved", "wire")} <= set(told(back))
    assert [c.name for c in back.changes if c.kind == "signal"] == ["Signal 2"]


def test_an_unchanged_scene_gives_no_change_from_the_air_or_back(scans, start, tmp_path):
    later = Later(scene("mainline", LENGTH), offset=(0.03, -0.02, 0.02), drift=0.008)
    aerial = later.survey(tmp_path / "air", sensor="aircraft", labels=False)
    poorer = then(start, aerial)
    assert told(poorer) == []
    for old, new in zip(start.assets.tracks, poorer.assets.tracks, strict=True):
        assert np.median(new.uncertainty.lateral) <= np.median(old.uncertainty.lateral)
        assert len(set(old.centreline) & set(new.centreline)) > 0.9 * len(old.centreline)
    rough = first(aerial)
    better = then(rough, scans)
    assert told(better) == []
    assert (
        np.median(better.assets.tracks[0].uncertainty.vertical)
        < np.median(rough.assets.tracks[0].uncertainty.vertical) / 2
    )


def test_a_cropped_survey_moves_nothing(scans, start, tmp_path):
    after = then(start, rewritten(scans, tmp_path / "short", lambda east: east > 30))
    assert (np.abs(after.registration.shifts) < (0.005, 0.002, 0.002)).all()  # along the line, only masts hold it
    assert told(after, unobserved=True) == [("unobserved", "track")] * 2
    for old, new in zip(start.assets.tracks, after.assets.tracks, strict=True):
        assert abs(np.subtract(old.centreline, new.centreline)).max() < 0.005
    assert {a.id for a in start.assets.named()} <= {a.id for a in after.assets.named()}


@pytest.mark.parametrize("shift", [(0, 0.03, 0), (1.2, -2.1, 47.0)])
def test_a_shifted_survey_gives_a_warning_and_no_slew(scans, start, tmp_path, shift):
    after = then(start, rewritten(scans, tmp_path / "shifted", shift=shift))
    assert after.changes == []
    assert after.registration.mean_shift == pytest.approx(-np.array(shift), abs=0.006)
    assert "mm off the twin" in after.registration.warnings[0]


def test_a_whole_track_that_moved_against_the_masts_is_a_slew(start, tmp_path):
    later = Later(scene("mainline", LENGTH), offset=(0, -0.02, 0))
    later.move_track(later.tracks[0], LENGTH / 2, 1e6, left=0.03)
    (change,) = then(start, later.survey(tmp_path / "slewed", **THIN)).changes
    assert (change.change, change.kind, change.size) == ("moved", "track", pytest.approx(0.03, abs=0.005))
    assert np.ptp(change.stations) > 0.95 * LENGTH


def test_a_survey_that_runs_the_other_way_and_starts_sooner_keeps_chainage(scans, start, tmp_path):
    short = first(rewritten(scans, tmp_path / "short", lambda east: east > 60))
    after = then(short, rewritten(scans, tmp_path / "reversed", order=-1), turned=True)
    assert after.changes == []
    for old, new in zip(short.assets.tracks, after.assets.tracks, strict=True):
        stations = np.linspace(0, old.alignment.length, 50)
        assert (new.id, new.name) == (old.id, old.name)
        assert new.alignment.length == pytest.approx(LENGTH, abs=3)
        assert new.start_station == pytest.approx(-60, abs=2)
        for was, now in zip(
            old.alignment.centreline(stations), new.alignment.centreline(stations - new.start_station), strict=True
        ):
            assert now == pytest.approx(was, abs=0.003)
        assert new.cant[-len(old.cant) :] == pytest.approx(old.cant, abs=0.002)
    masts = {mast.id: mast for mast in after.assets.masts}
    for old in short.assets.masts:
        new = masts.pop(old.id)
        assert (new.name, new.facts["station"]) == (old.name, pytest.approx(old.facts["station"], abs=0.03))
    assert masts and all(mast.facts["station"] < 0 for mast in masts.values())
    assert [e.id for e in after.assets.topology.edges] == [e.id for e in short.assets.topology.edges]
    cables = [[wire for wire in state.assets.wires if wire.role == "contact"] for state in (short, after)]
    assert [wire.id for wire in cables[0]] == [wire.id for wire in cables[1]]
    assert all(wire.facts["length"] > LENGTH - 10 for wire in cables[1])
    assert all(set(mast.relations["supports"]) & {wire.id for wire in cables[1]} for mast in masts.values())


def test_a_survey_somewhere_else_is_refused(scans, start, tmp_path):
    with pytest.raises(RailtwinError, match=r"lies 5\.0 km from the twin"):
        then(start, rewritten(scans, tmp_path / "far", lambda east: east < 40, (0, 5000, 0)))


@pytest.mark.parametrize("sensor", ["mobile", "drone"])
def test_a_shed_is_no_plant_and_a_bank_of_snow_no_ballast(tmp_path, sensor):
    winter, later = scene("plain", 50), Later(scene("plain", 50))
    lineside.add_strip(winter, [(-2.6, 0), (-2.4, 0.6), (-1.3, 0.6), (-1.2, 0)], lineside.Label.OTHER)
    lineside.add_building(later, 15, 5.5, (6, 2.5, 2.6))
    later.grow_tree(35, 5.0)
    before = first(survey(winter, tmp_path / "winter", sensor=sensor, **THIN))
    after = then(before, later.survey(tmp_path / "later", sensor=sensor, **THIN))
    assert told(after) == [("added", "object"), ("added", "vegetation"), ("removed", "material")]


def test_the_later_main_line_meets_every_target(shared, tmp_path):
    after = then(first(shared / "surveys/mainline"), shared / "surveys/mainline-later")
    (tmp_path / "assets.json").write_text(after.assets.model_dump_json())
    (tmp_path / "changes.json").write_text(json.dumps([change.model_dump() for change in after.changes]))
    files = shared / "surveys/mainline-later/truth.json", tmp_path / "assets.json", tmp_path / "changes.json"
    scored = subprocess.run([sys.executable, shared / "score.py", *files], capture_output=True, text=True)
    assert scored.stdout.splitlines()[-1] == "all targets met"


@pytest.mark.slow
def test_real_tracks_are_kept_and_extended_and_no_mast_is_lost(shared):
    march = first(shared / "real/rail/norway-march.laz")
    may = then(march, shared / "real/rail/norway-may.laz")
    assert [track.id for track in may.assets.tracks] == [track.id for track in march.assets.tracks]
    assert [track.alignment.length > 220 and track.start_station < -30 for track in may.assets.tracks] == [True] * 2
    assert {kind for _, kind in told(may)} <= {"vegetation", "ballast"}
    assert {asset.id for asset in march.assets.named()} <= {asset.id for asset in may.assets.named()}


def test_a_mast_that_the_end_of_a_survey_cuts_through_is_not_removed(scans, start, tmp_path):
    east, _, foot = min(mast.position for mast in start.assets.masts if mast.position[0] > ORIGIN[0] + 60)
    for path in rewritten(scans, tmp_path / "cut", lambda x: x < east - ORIGIN[0] + 3).iterdir():
        las = laspy.read(path)
        las.points = las.points[(np.array(las.x) < east - 0.4) | (np.array(las.z) < foot + 2)]
        las.write(path)
    assert told(then(start, tmp_path / "cut")) == []


def test_two_passes_that_lie_apart_move_nothing(scans, start, tmp_path):
    both = rewritten(scans, tmp_path / "both")
    for path in rewritten(scans, tmp_path / "second", shift=(0, 0.02, 0)).iterdir():
        path.rename(both / f"second-{path.name}")
    after = then(start, both)
    assert told(after) == []
    for old, new in zip(start.assets.tracks, after.assets.tracks, strict=True):
        assert new.gauge == pytest.approx(old.gauge, abs=0.004)
        assert new.cant == pytest.approx(old.cant, abs=0.004)


def test_a_wire_that_is_taken_down_is_one_entry_and_so_is_its_return(scans, start, tmp_path):
    later = Later(scene("mainline", LENGTH))
    later.remove(later.things("wires", role="feeder")[0])
    down = then(start, later.survey(tmp_path / "down", **THIN))
    assert [(c.change, c.kind, c.size) for c in down.changes] == [("removed", "wire", pytest.approx(LENGTH, abs=10))]
    assert [(c.change, c.name) for c in then(down, scans, 3).changes] == [("added", "Feeder 3")]


def test_a_survey_with_no_railway_in_it_loses_nothing(scans, start, tmp_path):
    beside = rewritten(scans, tmp_path / "beside", lambda east: east < 1, (0, 100, 0))
    after = then(start, beside)
    assert told(after, unobserved=True) == [("unobserved", "track")] * 2
    assert after.assets == start.assets
    filled = then(first(beside), scans)
    assert filled.changes == [] and len(filled.assets.named()) == len(start.assets.named())
