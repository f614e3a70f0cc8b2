"""A twin of several epochs: its graph, its IFC, its exports, undo, and the repair of what is derived."""

import csv
import json
import zlib

import ifcopenshell
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ifcopenshell.util.element import get_psets
from pyshacl import validate
from rdflib import RDFS, Graph

import twin
from exporters.ids import global_id
from histories import contents, first_epoch, named, next_epoch, next_survey, small_twin, two_epochs
from ifc_checks import broken_promises, to_map, validation_errors
from ontology.errors import RailtwinError
from ontology.vocabulary import PREFIXES, RT, SHAPES, vocabulary_files
from patches import make_patch
from twin.app.pipeline import Synced
from twin.app.twin import Twin
from twin.change.occupancy import OccupancyGrid
from twin.cli import summaries
from twin.store.format_1 import apply_patch
from twin.store.layout import DERIVED
from twins import make_alignment, make_assets

MASTS = "SELECT ?name { ?mast a rt:Mast ; rdfs:label ?name } ORDER BY ?name"


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    return two_epochs(tmp_path_factory.mktemp("history") / "twin")


def masts(folder, **options):
    return [int(row["name"][-1]) for row in twin.query(folder, MASTS, **options).rows]


def test_a_default_query_sees_the_present_exactly_once(later):
    assert masts(later.path) == [1, 2, 4, 5]
    graph = Graph().parse(later.path / "graph.ttl")

    def count(pattern):
        return len(graph.query(f"SELECT * {{ {pattern} }}", initNs=PREFIXES))

    assert count("?a a rt:Mast") == count("?a rt:lean ?lean") == 4
    assert count("?a a rt:Asset") == count("?a fog:hasIfcId-guid ?id") == len(later.assets.named()) + 2
    assert (count('?a rdfs:label "Mast 2"'), count('?a rdfs:label "Mast 3"'), count("?c a rt:Change")) == (1, 0, 4)


@pytest.mark.parametrize(
    ("epoch", "has_third"), [(1, True), ("2025-05-13", True), ("002", False), ("2025-05-14", False)]
)
def test_an_epoch_is_chosen_by_number_or_by_day(later, tmp_path, epoch, has_third):
    before = contents(later.path)
    assert (3 in masts(later.path, epoch=epoch)) == has_third
    with twin.export(later.path, tmp_path / "a.csv", epoch=epoch).open(encoding="utf-8-sig") as file:
        assert ("Mast 3" in [row["name"] for row in csv.DictReader(file)]) == has_third
    assert contents(later.path) == before


@pytest.mark.parametrize("epoch", [0, 3, -1, "2024-05-13", "last", ""])
def test_an_epoch_that_is_not_there_is_refused(later, epoch):
    with pytest.raises(RailtwinError, match=r"has no epoch .*from 1 to 2, or a date from 2024-05-14 on"):
        twin.query(later.path, MASTS, epoch=epoch)


def test_an_earlier_epoch_is_exported_as_it_was(later, tmp_path):
    then = first_epoch(tmp_path / "then").path
    for name in "model.ifc", "graph.ttl":
        assert twin.export(later.path, tmp_path / name, epoch=1).read_bytes() == (then / name).read_bytes()


def test_the_shipped_queries_tell_the_history(later):
    rows = twin.query(later.path, "history").rows
    assert [(r["epoch"], r["lean_mm_per_m"]) for r in rows if r["asset"] == "Mast 2"] == [(1, 5), (2, 30)]
    assert [[r["epoch"] for r in rows if r["asset"] == name] for name in ("Mast 3", "Cabinet 2")] == [[1], [2]]
    assert [r["count"] for r in twin.query(later.path, "epochs").rows if r["class"] == RT + "Mast"] == [5, 4]
    changes = [
        (r["date"], r["change"], r["name"], r["from_chainage_m"]) for r in twin.query(later.path, "changes").rows
    ]
    assert len(changes) == 4
    assert ("2025-05-14", "moved", "Track 1", 90) in changes
    gone = "SELECT ?a ?n { ?a a rt:FormerAsset ; prov:wasInvalidatedBy/prov:wasInformedBy/rt:epoch ?n }"
    iri = later.manifest.base_iri + named(later.at(1).assets, "Mast 3").id
    assert twin.query(later.path, gone).rows == [{"a": iri, "n": 2}]


def test_the_history_is_in_defined_terms_and_conforms(later):
    graph, vocabulary = Graph().parse(later.path / "graph.ttl"), Graph()
    for path in vocabulary_files():
        vocabulary.parse(path)
    past = {s for s in graph.subjects() if "-state-" in s or "-detail-" in s or "-survey-" in s}
    past |= {s for s in graph.subjects() if any(s.endswith(change.id) for change in later.changes)}
    used = {term for subject in past for term in graph.predicates(subject) if term.startswith(RT)}
    assert len(used) > 25
    assert used <= set(vocabulary.subjects(RDFS.comment))
    shapes = Graph().parse(SHAPES)
    assert validate(graph, shacl_graph=shapes, focus_nodes=sorted(past))[0]


def test_the_ifc_marks_what_changed(later):
    path = later.path / "model.ifc"
    assert validation_errors(path, express_rules=False) == broken_promises(path) == []
    model = ifcopenshell.open(path)
    marked = {p.Name: s["Change"] for p in model.by_type("IfcProduct") if (s := get_psets(p).get("Railtwin_Change"))}
    assets = {"Mast 2": "tilted", "Cabinet 2": "added", "Track 1": "moved"}
    assert marked == assets | {f"{name} {what}": what for name, what in (assets | {"Mast 3": "removed"}).items()}
    (group,) = model.by_type("IfcGroup", include_subtypes=False)
    assert {member.Name for member in group.IsGroupedBy[0].RelatedObjects} == set(marked)
    for change in later.changes:
        mark = model.by_guid(global_id(change.id))
        assert to_map(model, mark, np.zeros(3)) == pytest.approx(change.position, abs=0.001)
        assert get_psets(mark)["Railtwin_Change"].get("Size") == change.size


def test_the_summary_gives_the_registration_and_each_change(later):
    text = summaries.synced(Synced(later))
    for part in (
        "epoch 2 added",
        "2025-05-14",
        "+20 mm east, -10 mm north",
        "4.0 mm",
        "Track 1, chainage 90 to 110 m",
        "25 mm/m",
    ):
        assert part in text
    assert "1 added, 1 moved, 1 removed, 1 tilted" in summaries.logged(twin.log(later.path))
    assert [each["change"] for each in json.loads((later.path / "changes.json").read_text())][:2] == [
        "tilted",
        "removed",
    ]


def test_undo_gives_the_earlier_bytes_and_deletes_nothing(tmp_path):
    folder = twin.refresh(small_twin(tmp_path / "twin")).path
    first = contents(folder)
    with pytest.raises(RailtwinError, match="only its first epoch"):
        twin.undo(folder)
    reader, second = next_survey(folder) and Twin(folder), contents(folder)
    twin.undo(folder)
    assert contents(folder) == second | first | {"ledger.json": second["ledger.json"]}
    assert [epoch.folder for epoch in twin.log(folder).taken_back] == ["002-2025-05-14"]
    assert reader.assets.tracks[0].gauge[0] > 1.46  # opened before the undo

    next_survey(folder)
    assert contents(folder) == second
    twin.undo(folder)
    assert next_survey(folder, wider=0).manifest.epochs[-1].folder == "002-2025-05-14.2"
    assert all(contents(folder)[name] == data for name, data in second.items() if name.startswith("epochs"))


@pytest.mark.parametrize("command", [twin.log, twin.refresh, lambda folder: twin.explain(folder, "Mast 1"), masts])
def test_any_command_repairs_the_derived_files_and_keeps_an_edited_one(tmp_path, command):
    folder = twin.refresh(small_twin(tmp_path / "twin")).path
    whole = contents(folder)
    (folder / "assets.json").unlink()
    (folder / "model.ifc").write_text("saved from a viewer")
    command(folder)
    assert contents(folder) == whole | {
        f"model.edited-{zlib.crc32(b'saved from a viewer'):08x}.ifc": b"saved from a viewer"
    }


def test_a_damaged_epoch_is_named_and_the_derived_files_stay(tmp_path):
    folder = small_twin(tmp_path / "twin").path
    (state,) = folder.glob("epochs/*/assets.json.gz")
    state.write_bytes(state.read_bytes()[:-100])
    before = contents(folder)
    with pytest.raises(RailtwinError, match=r"assets\.json\.gz: damaged"):
        twin.refresh(folder)
    assert contents(folder) == before
    assert set(DERIVED) < set(before)


def test_epochs_that_format_1_stored_as_their_differences_open_whole(tmp_path):
    def widen(assets):
        assets.tracks[0].gauge[100:120] = [value + 0.01 for value in assets.tracks[0].gauge[100:120]]
        return []

    first = first_epoch(tmp_path / "twin", make_assets(make_alignment([(200, None, None)]), roughness=0.002))
    blanks = [OccupancyGrid.blank(np.arange(count), np.zeros(count, int)).to_bytes() for count in (2, 3)]
    for each in blanks:
        next_epoch(first.path, widen, occupancy=each, patched=True)
    gauges = [Twin(first.path).at(number).assets.tracks[0].gauge[110] for number in (1, 2, 3)]
    assert np.diff(gauges) == pytest.approx([0.01, 0.01])
    assert Twin(first.path).occupancy().to_bytes() == blanks[-1]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.integers(0, 60_000),
    st.integers(0, 60_000),
    st.integers(0, 3000),
    st.binary(max_size=300),
    st.sampled_from([1, 3, 256]),
)
def test_a_patch_gives_the_new_bytes_in_little_more_than_the_edit(size, at, cut, inserted, symbols):
    old = np.random.default_rng(size).integers(0, symbols, size, np.uint8).tobytes()
    new = old[:at] + inserted + old[at + cut :]
    patch = make_patch(old, new)
    assert apply_patch(old, patch) == new
    assert len(patch) < 10_000
