"""Corrections of geometry, against the truth of what was corrected, and through a sync and an undo."""

import json
import re
import shutil
import subprocess
import sys

import ifcopenshell
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ifcopenshell.util.element import get_psets

import twin
from exporters.ids import global_id
from histories import contents, corrected, first_epoch, named, next_epoch
from ifc_checks import broken_promises, curve_deviation
from manual import ROOT
from ontology.changes import Change
from ontology.detections import asset_id
from ontology.errors import RailtwinError
from twin.corrections.appending import appended, entry_text, without
from twin.corrections.laying import joined
from twin.corrections.schema import read_corrections
from twin.fit.fixing import with_element
from twin.geometry.track_frame import frame_of
from twin.geometry.track_parts import part_of, turned
from twins import beside, make_alignment, make_railway, make_track

TRACK = make_railway().tracks[0]


def at(station, offset=0.0, track=TRACK):
    return [*beside(track, station, offset)]


def entries(*pairs):
    return "".join(entry_text(*pair) for pair in pairs)


def off(track, true):
    """The greatest distance of a track from the true one, away from its ends."""
    return np.hypot(*frame_of(true).locate(np.array(track.centreline)[2:-2])[1:]).max()


@pytest.fixture
def folder(tmp_path):
    return first_epoch(tmp_path / "twin").path


def test_a_split_track_keeps_its_chainage_its_assets_and_its_way_through(folder):
    state = twin.correct(folder, "split", asset="Track 1", at=at(140), name="East")
    west, east = (named(state.assets, name) for name in ("Track 1", "East"))
    assert (west.facts["endChainage"], east.facts["startChainage"], east.facts["endChainage"]) == pytest.approx(
        (140, 140, 300), abs=0.02
    )
    assert [named(state.assets, f"Mast {n}").relations["nearestTrack"] for n in (2, 3)] == [[west.id], [east.id]]
    assert named(state.assets, "Mast 3").facts["chainage"] == pytest.approx(160, abs=0.011)
    tracks = {edge.id: edge.track for edge in state.assets.topology.edges}
    assert {west.id, east.id} in [
        {tracks[each] for each in link.edges} for link in state.assets.topology.links if link.navigable
    ]
    assert len(tracks) == 4 and len(state.assets.switches) == 1


def test_trimmed_track_is_gone_and_a_join_bridges_the_gap(folder):
    cut = entries(
        ("split", {"asset": "Track 1", "at": at(140), "name": "East"}),
        ("trim", {"asset": "East", "at": at(160), "towards": at(150)}),
    )
    assert [round(each.alignment.length) for each in corrected(folder, cut).assets.tracks] == [140, 35, 140]
    state = twin.correct(folder, "join", asset="East", other="Track 1")
    whole = named(state.assets, "East")
    assert len(state.assets.tracks) == 2 and off(whole, TRACK) < 0.003
    assert whole.basis.count("bridged") == 39 and whole.start_station == pytest.approx(0, abs=0.01)
    assert [each.type for each in whole.alignment.horizontal] == [each.type for each in TRACK.alignment.horizontal]
    assert state.assets.switches[0].relations["throughTrack"] == [whole.id]
    assert curve_deviation(folder / "model.ifc", state.assets) < 0.001 and broken_promises(folder / "model.ifc") == []


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.floats(20, 250), st.floats(-15, 25), st.booleans(), st.booleans(), st.booleans())
def test_two_parts_join_up_however_they_run_or_overlap(cut, gap, swap, turn, turn_other):
    one, other = [part_of(TRACK, last=cut), part_of(TRACK, cut + gap)][:: 1 - 2 * swap]
    one = turned(one) if turn else one
    whole = joined(one, turned(other) if turn_other else other, "")
    assert frame_of(whole).length == pytest.approx(300, abs=0.02) and off(whole, TRACK) < 0.01
    assert frame_of(whole).locate(np.array(one.centreline[9:10]))[0, 0] == pytest.approx(
        frame_of(one).stations[9], abs=0.002
    )
    assert 0.05 < np.diff(frame_of(whole).stations).min() <= np.diff(frame_of(whole).stations).max() < 0.8


@pytest.mark.slow
def test_drawn_track_is_marked_as_not_measured_and_takes_a_switch(folder):
    branch = make_railway().tracks[1]
    text = entries(
        ("delete", {"asset": "Turnout 1"}),
        ("trim", {"asset": "Track 2", "at": at(15, 0, branch), "towards": at(0, 0, branch)}),
        ("add", {"name": "Points 7", "class": "Switch", "position": at(11)[:2], "fit": True}),
        ("extend", {"asset": "Track 1", "path": [[*TRACK.alignment.centreline([340])[0][0]]]}),
        ("add", {"name": "Siding", "class": "Track", "path": [at(each, 9) for each in (100, 130, 160, 190)]}),
        (
            "add",
            {
                "name": "Wire 9",
                "class": "Contact wire",
                "path": [[*np.add(at(each, 9), (0, 0, 5.5))] for each in (100, 150)],
            },
        ),
    )
    state = corrected(folder, text)
    (switch,), siding = state.assets.switches, named(state.assets, "Siding")
    assert (switch.name, switch.hand) == ("Points 7", "right") and switch.toe == pytest.approx(at(10), abs=0.1)
    assert switch.frog == pytest.approx(make_railway().switches[0].frog, abs=0.3)
    assert off(named(state.assets, "Track 2"), branch) < 0.01
    assert [node.asset for node in state.assets.topology.nodes if node.asset] == [switch.id]
    assert state.assets.tracks[0].alignment.length == pytest.approx(340, abs=0.01)
    assert set(siding.basis) == {"bridged"} and not [
        each for each in state.inspection.series if (each.track, each.quantity) == (siding.id, "gauge")
    ]
    assert named(state.assets, "Wire 9").relations["serves"] == [siding.id]
    assert twin.check(state).passed


@pytest.mark.parametrize("station", [25, 150, 275])
def test_a_stated_element_is_kept_and_the_rest_gives_way(station):
    plan = [(50, None, None), (60, None, 600), (80, 600, 600), (60, 600, None), (50, None, None)] * 3
    track, kind = make_track(make_alignment(plan)), "arc" if station == 150 else "line"
    for start in (0, 300):
        data = np.array(track.centreline), np.array(track.cant), np.array(track.uncertainty.lateral)
        design = with_element(track.alignment, *data, (start + station,) * 2, kind, 590 if kind == "arc" else None)
        assert design.plan([start + station])[2] == pytest.approx([(kind == "arc") / 590], abs=1e-12)
        assert design.residuals.lateral.max < (0.02 if kind == "arc" else 0.001)
        assert design.plan([design.length])[0][0] == pytest.approx(track.centreline[-1][:2], abs=0.001, rel=0)
        assert all(
            a.curvatures[1] == pytest.approx(b.curvatures[0])
            for a, b in zip(design.horizontal, design.horizontal[1:], strict=False)
        )


def test_a_stated_radius_reaches_the_model(folder):
    state = twin.correct(folder, "alignment", asset="Track 1", at=at(150), radius=605)
    segments = ifcopenshell.open(folder / "model.ifc").by_type("IfcAlignmentHorizontalSegment")
    assert pytest.approx(605) in [
        each.StartRadiusOfCurvature for each in segments if each.PredefinedType == "CIRCULARARC"
    ]
    assert curve_deviation(folder / "model.ifc", state.assets) < 0.02


@pytest.mark.parametrize(
    ("table", "entry", "cause"),
    [
        ("trim", {"asset": "Mast 1", "at": at(60), "towards": at(0)}, "is no track"),
        ("trim", {"asset": "Track 1", "at": at(60, 30), "towards": at(0)}, "is not on Track 1"),
        ("split", {"asset": "Track 1", "at": at(299.5), "name": "B"}, "the very end"),
        ("extend", {"asset": "Track 1", "path": [at(299, 40)]}, "no track could run"),
        ("alignment", {"asset": "Track 1", "at": at(150), "radius": 60}, "m from the track"),
        ("alignment", {"asset": "Track 1", "at": at(150)}, "needs a radius"),
        ("move", {"asset": "Mast 1", "position": at(60)[:2]}, "has no height"),
        ("move", {"asset": "Track 2", "position": at(60)}, "cannot move"),
        ("move", {"asset": "Mast 1", "position": at(60), "fit": True}, "line.laz: is no longer there"),
        ("add", {"name": "S", "class_": "Switch", "position": at(250)}, "another that ends within"),
        ("signoff", {"asset": "Mast 1", "status": "fine", "by": "A", "date": "2026-01-01"}, "'accepted' or 'rejected'"),
        ("spilt", {}, "did you mean 'split'"),
    ],
)
def test_a_faulty_correction_is_named_and_changes_nothing(folder, table, entry, cause):
    before = contents(folder)
    with pytest.raises(RailtwinError, match=re.escape(cause)):
        twin.correct(folder, table, **entry)
    assert contents(folder) == before


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.text(max_size=30).filter(str.strip),
    st.sampled_from(["", "# mine", "[line]\r\nspeed = 80 # é\r\n", "\ufeff# a\n"]),
)
def test_any_text_stays_text_and_an_entry_is_taken_out_without_a_trace(remark, content):
    text = entry_text(
        "signoff", {"asset": "A", "status": "accepted", "by": "B", "date": "2026-01-01", "remark": remark}, remark
    )
    longer = content.encode() + appended(content.encode(), text)
    assert [each.remark for each in read_corrections("file", longer).signoff] == [remark]
    assert without(longer + b"# later", text, "file").replace(b"\n", b"") == f"{content}# later".encode().replace(
        b"\n", b""
    )
    with pytest.raises(RailtwinError, match="by hand"):
        without(longer + b"epoch = 1\n", text, "file")


def test_a_signoff_reaches_every_output_and_lapses_with_a_change(folder, tmp_path):
    word = {"status": "accepted", "by": "Å. Reviewer", "date": "2030-01-01", "epoch": 1}
    stretch = {"asset": "Track 1", "start": "0+200", "end": "0+220"}
    signed = [
        word | {"asset": "Mast 1", "remark": "=plumb"},
        word | {"asset": "Mast 2"},
        word | stretch | {"status": "rejected"},
    ]
    state = corrected(
        folder, entries(*(("signoff", each) for each in [*signed, word | stretch | {"start": 80, "end": 100}]))
    )
    model = ifcopenshell.open(folder / "model.ifc")
    own = get_psets(model.by_guid(global_id(named(state.assets, "Mast 1").id)))["Railtwin_Signoff"]
    assert [own[name] for name in ("Status", "By", "Date", "Remark")] == [
        "accepted",
        "Å. Reviewer",
        "2030-01-01",
        "=plumb",
    ]
    marks = [
        get_psets(each)["Railtwin_Signoff"] for each in model.by_type("IfcAnnotation") if each.ObjectType == "Sign-off"
    ]
    assert (marks[0]["Subject"], marks[0]["Status"]) == ("Track 1, 0+200.0 to 0+220.0", "rejected")
    assert "'=plumb" in twin.export(state, tmp_path / "signoffs.csv").read_text("utf-8")
    assert "accepted by Å. Reviewer" in twin.export(state, tmp_path / "list.csv").read_text("utf-8")
    asked = "SELECT ?label { ?s rt:signedBy ?by ; rdfs:label ?label ; rt:signsOff/rt:id [] } ORDER BY ?label"
    assert len(twin.query(folder, asked).rows) == 4

    def change(assets):
        ids = {name: named(assets, name).id for name in ("Mast 2", "Track 1")}
        moved = {"change": "moved", "position": at(90), "track": ids["Track 1"]}
        return [
            Change(id=asset_id(ids["Mast 2"], "moved"), kind="mast", name="Mast 2", asset=ids["Mast 2"], **moved),
            Change(
                id=asset_id(ids["Track 1"], "moved"),
                kind="track",
                name="Track 1",
                asset=ids["Track 1"],
                stations=(90, 110),
                **moved,
            ),
        ]

    next_epoch(folder, change)
    assert [row["label"] for row in twin.query(folder, asked).rows] == ["Mast 1", "Track 1, 0+200.0 to 0+220.0"]
    assert len(twin.undo(folder).present.signoffs) == 4


def test_every_kind_survives_a_sync_and_an_undo_and_needs_the_scans_once(built, tmp_path):
    original = built(ROOT / "samples/survey")
    folder = shutil.copytree(original.path, tmp_path / "twin")
    (main, branch), signal = original.assets.tracks, named(original.assets, "Signal 1")
    finding = original.inspection.findings[0]
    text = entries(
        ("split", {"asset": "Track 1", "at": at(20, 0, main), "name": "Head", "towards": at(0, 0, main)}),
        ("trim", {"asset": "Head", "at": at(15, 0, main), "towards": at(19, 0, main)}),
        ("join", {"asset": "Track 1", "other": "Head"}),
        ("trim", {"asset": "Track 1", "at": at(100, 0, main), "towards": at(110, 0, main)}),
        ("extend", {"asset": "Track 1", "path": [at(120, 0.5, main)[:2]], "fit": True}),
        ("alignment", {"asset": "Track 2", "at": at(55, 0, branch), "element": "line"}),
        ("move", {"asset": "Signal 1", "position": [*np.add(signal.position, (0.4, 0.3, 0))], "fit": True}),
        ("signoff", {"finding": finding.id[:8], "status": "rejected", "by": "B", "date": "2026-04-01"}),
    )
    first = corrected(folder, text)
    track = first.assets.tracks[0]
    assert track.alignment.length == pytest.approx(121, abs=2.5) and off(track, main) < 0.012  # in a turnout
    assert track.basis[-20:].count("bridged") == 0
    (gauge,) = (each for each in first.inspection.series if (each.track, each.quantity) == (track.id, "gauge"))
    assert None not in gauge.values[-30:-5]
    assert named(first.assets, "Signal 1").position == pytest.approx(signal.position, abs=0.03, rel=0)
    assert [each.signoff for each in first.inspection.findings if each.id == finding.id] == [
        "rejected by B on 2026-04-01"
    ]
    before = (folder / "assets.json").read_bytes()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("twin.app.fitting.find_sources", None)
        later = twin.sync(folder, ROOT / "samples/later").twin
        assert later.assets.tracks[0].alignment.length == pytest.approx(track.alignment.length, abs=0.6)
        assert len(later.assets.tracks) == 2 and broken_promises(folder / "model.ifc") == []
        twin.undo(folder)
    assert json.loads((folder / "assets.json").read_bytes()) == json.loads(before)


@pytest.mark.slow
def test_a_track_a_mast_and_a_wire_that_are_added_again_from_rough_places_meet_the_targets(shared, built, tmp_path):
    original = built(shared / "surveys/mainline")
    folder, assets = shutil.copytree(original.path, tmp_path / "twin"), original.assets
    track, mast = assets.tracks[1], assets.masts[3]
    wire = next(each for each in assets.wires if each.role == "contact")
    path = [at(each, 0.5, track)[:2] for each in np.linspace(0, frame_of(track).length, 8)]
    text = entries(
        *(("delete", {"asset": each.name}) for each in (track, mast, wire)),
        ("add", {"name": "Down", "class": "Track", "path": path, "fit": True}),
        ("add", {"name": "M 4", "class": "Mast", "position": [*np.add(mast.position, (0.3, 0.4, 0))], "fit": True}),
        (
            "add",
            {
                "name": "W",
                "class": "Contact wire",
                "path": np.add([*wire.points.values()], (0.3, 0.3, 0.2)),
                "fit": True,
            },
        ),
    )
    state = corrected(folder, text)
    scoring = [sys.executable, shared / "score.py", shared / "surveys/mainline/truth.json", folder / "assets.json"]
    scored = subprocess.run(scoring, capture_output=True, text=True)
    assert scored.returncode == 0, scored.stdout
    assert named(state.assets, "M 4").relations["supports"] and len(state.assets.objects) == len(assets.objects)
    kinds = [{(each.quantity, each.verdict) for each in some.inspection.findings} for some in (state, original)]
    assert kinds[0] == kinds[1]
    measured = [
        {each.quantity for each in some.inspection.series if each.track == some.assets.tracks[1].id}
        for some in (state, original)
    ]
    assert measured[0] == measured[1]
