"""Track that is hidden, lifted, laid or joined up, on lines with nothing else to register on."""

import numpy as np
import pytest

from syncing import first, rewritten, scene, then, told
from twin.simulate import LEFT, Scene, survey, switches
from twin.simulate.later import Later

THIN = {"labels": False, "density": 80}


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    return survey(scene("plain", 200), tmp_path_factory.mktemp("plain"), sensor="drone", **THIN)


def test_track_under_a_wagon_is_unobserved_and_bare_ballast_is_removed(tmp_path):
    start = first(survey(scene("double", 150), tmp_path / "1", **THIN))
    parked = Later(scene("double", 150))
    parked.park_wagons(parked.tracks[1], 45, 2)
    hidden = then(start, parked.survey(tmp_path / "2", **THIN))
    (change,) = hidden.changes
    assert (change.change, change.kind, change.size) == ("unobserved", "track", pytest.approx(29, abs=5))
    for old, new in zip(start.assets.tracks, hidden.assets.tracks, strict=True):
        assert old.id == new.id and abs(np.subtract(old.centreline, new.centreline)).max() < 0.01
    assert len(hidden.assets.transients) == 1 and len(hidden.assets.objects) == len(start.assets.objects)

    bare = Later(scene("double", 150), visit=3)
    bare.lift_track(bare.tracks[1], 45, 75)
    lifted = then(hidden, bare.survey(tmp_path / "3", **THIN), 3)
    (removal,) = lifted.changes
    assert (removal.change, removal.asset, removal.size) == ("removed", change.asset, pytest.approx(30, abs=2))
    pieces = {track.name: track for track in lifted.assets.tracks}
    kept = next(track for track in pieces.values() if track.id == change.asset)
    assert sorted(pieces) == ["Track 1", "Track 2", "Track 3"] and not lifted.assets.transients
    assert (kept.start_station, kept.alignment.length) == pytest.approx((75, 75), abs=2)
    assert (pieces["Track 3"].start_station, pieces["Track 3"].alignment.length) == pytest.approx((0, 45), abs=2)


def test_rails_alone_register_a_survey_and_still_show_a_slew(scans, tmp_path):
    later = Later(scene("plain", 200), offset=(0, 0.05, -0.03), drift=0.005)
    later.move_track(later.tracks[0], 90, 45, left=0.04)
    after = then(first(scans), later.survey(tmp_path / "later", sensor="drone", **THIN))
    (change,) = after.changes
    assert (change.change, change.facts["slew"]) == ("moved", pytest.approx(0.04, abs=0.008))
    assert "too little stands still" in after.registration.warnings[1]


def test_the_next_stretch_extends_a_track_without_any_overlap(scans, tmp_path):
    start = first(rewritten(scans, tmp_path / "west", lambda east: east < 90))
    after = then(start, rewritten(scans, tmp_path / "east", lambda east: east > 91))
    (track,) = after.assets.tracks
    assert told(after) == []
    assert (track.id, track.start_station) == (start.assets.tracks[0].id, 0)
    assert track.alignment.length == pytest.approx(200, abs=2)


def test_a_survey_that_fills_a_gap_joins_two_tracks(scans, tmp_path):
    west = first(rewritten(scans, tmp_path / "west", lambda east: east < 80))
    start = then(west, rewritten(scans, tmp_path / "east", lambda east: east > 120))
    after = then(start, scans, 3)
    assert len(start.assets.tracks) == 2 and after.changes == []
    assert [track.id for track in after.assets.tracks] == [start.assets.tracks[0].id]
    assert sum(track.alignment.length for track in after.assets.tracks) == pytest.approx(200, abs=2)


def test_a_siding_comes_and_goes_with_its_switch(tmp_path):
    def made(siding):
        line = Scene(scene("turnout", 150).axis, 1)
        main = line.add_track(line.axis, ridden=True)
        if siding:
            switches.add_turnout(line, main, 20, LEFT, run_on=40, spacing=4.5)
        line.level(np.arange(-12.0, 163), 6.0)  # the same land for both
        return survey(line, tmp_path / str(siding), labels=False, density=150)

    plain, forked = made(False), made(True)
    start = first(plain)
    laid = then(start, forked)
    assert told(laid) == [("added", "switch"), ("added", "track")]
    assert [track.name for track in laid.assets.tracks] == ["Track 1", "Track 2"]
    (switch,) = laid.assets.switches
    assert switch.relations["throughTrack"] == [start.assets.tracks[0].id]
    assert [node.asset for node in laid.assets.topology.nodes].count(switch.id) == 1
    assert sorted(link.navigable for link in laid.assets.topology.links) == [False, True, True]
    lifted = then(laid, plain, 3)
    assert told(lifted) == [("removed", "switch"), ("removed", "track")]
    assert [track.id for track in lifted.assets.tracks] == [start.assets.tracks[0].id]
    assert not lifted.assets.switches and len(lifted.assets.topology.edges) == 1
