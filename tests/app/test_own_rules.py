"""A user's rules files, from the command line to the twin's files, and `explain`."""

import re
import shutil
from pathlib import Path

import ifcopenshell
import pytest
from rdflib import Graph

import twin
from commands import railtwin
from exporters.ids import global_id
from graphs import RT, checked

SAMPLES = Path(__file__).parents[2] / "samples"
QUARREL = """
@prefix rt: <https://w3id.org/railtwin#> .
rt:Quarrel a rt:Rule ; <http://www.w3.org/ns/shacl#construct> "CONSTRUCT { ?m a rt:Mast } WHERE { ?m a rt:Signal }" .
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "quarrel.ttl").write_text(QUARREL)
    rules = "--rules", SAMPLES / "rules.ttl", "--rules", folder / "quarrel.ttl"
    done = railtwin("build", SAMPLES / "survey", "-o", folder / "twin", *rules)
    assert done.returncode == 0, done.stderr
    return twin.Twin(folder / "twin"), done


def test_a_rules_file_alone_makes_a_new_class_in_queries_and_in_ifc(built):
    opened, done = built
    query = "PREFIX ex: <https://example.org/depot#> SELECT * { ?a a ex:SlowTurnout, rt:Switch ; ex:branchSpeed ?v }"
    ((row,), (switch,)) = twin.query(opened.path, query).rows, opened.assets.switches
    assert row == {"a": opened.manifest.base_iri + switch.id, "v": 40}
    model = ifcopenshell.open(opened.path / "model.ifc")
    assert model.by_guid(global_id(switch.id)).ObjectType == "Slow turnout"
    assert re.search(r"Slow turnout +1\n", done.stdout)
    assert opened.rules[0].read_bytes() == (SAMPLES / "rules.ttl").read_bytes()
    (row,) = twin.query(opened.path, "switches").rows
    assert (row["through"], row["branch"], row["angle_1_in"]) == ("Track 1", "Track 2", pytest.approx(9, abs=0.3))


def test_a_contradiction_reaches_the_user_and_the_twin_and_is_its_only_flaw(built):
    opened, done = built
    assert re.search("note: rules contradict each other on Disputed object 1: .*rt:Quarrel says rt:Mast", done.stderr)
    assert [row["asset"] for row in twin.query(opened.path, "contradictions").rows] == ["Disputed object 1"]
    assert "Rule rt:Quarrel" in twin.explain(opened, "disputed object 1").text()
    faults, count = checked(Graph().parse(opened.path / "graph.ttl"))
    assert faults == {RT.contradiction}
    assert count > 100


def test_explain_shows_rules_facts_and_thresholds(built):
    opened, _ = built
    text = railtwin("explain", opened.path, "slow turnout 1").stdout
    radius = opened.assets.switches[0].facts["branchRadius"]
    wanted = "Rule rt:SwitchRule", "Rule ex:SlowTurnoutRule", "threshold ex:slowRadius is 250", f"({radius:g} < 250)"
    assert all(part in text for part in wanted)
    track = opened.assets.tracks[0]
    for name in track.id, track.id[:8].upper(), "Track 1", global_id(track.id), opened.manifest.base_iri + track.id:
        assert twin.explain(opened, name).asset == track
    assert "is rt:throughTrack of Slow turnout 1" in twin.explain(opened, "Track 1").text()
    with pytest.raises(twin.RailtwinError, match="has no asset 'Trak 1'; did you mean 'Track 1'"):
        twin.explain(opened, "Trak 1")


def test_the_export_command_writes_the_file(built, tmp_path):
    assert railtwin("export", built[0].path, tmp_path / "a.ttl").returncode == 0
    assert (tmp_path / "a.ttl").read_bytes() == (built[0].path / "graph.ttl").read_bytes()


def test_a_faulty_file_is_refused_before_any_point_is_read(tmp_path):
    rules = Path(shutil.copy(SAMPLES / "rules.ttl", tmp_path))
    rules.write_text(rules.read_text().replace("rt:branchRadius", "rt:brunchRadius"))
    done = railtwin("build", SAMPLES / "survey", "-o", tmp_path / "twin", "--rules", rules)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [rules])
    assert re.fullmatch(r"railtwin: \S+: rule ex:SlowTurnoutRule: .*rt:branchRadius\?\n", done.stderr)
