"""The rule engine, on rules and detections that are small enough to work out by hand."""

import logging
import re
import socket
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyoxigraph import RdfFormat, Store

import ontology.rules
from naming import key_id, named, plain_tracks
from ontology.detections import Detection
from ontology.errors import RailtwinError
from ontology.naming import name_assets
from ontology.rules import check_rules, load_ontology
from ontology.rules.checks import check_definitions
from ontology.rules.planning import planned
from ontology.rules.rule import rows
from ontology.rules.sparql import read_construct
from ontology.vocabulary import PREFIXES, RT
from twins import TWIN_ID

EX = "https://example.org/x#"
HEADER = "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in (PREFIXES | {"ex": EX}).items())
CLASSES = """
rt:Stake rdfs:subClassOf rt:Shape ; rdfs:comment "A shape." .
rt:next a owl:ObjectProperty ; rdfs:comment "A link." .
ex:A rdfs:subClassOf rt:Asset ; rt:kind "a" .
ex:B rdfs:subClassOf rt:Asset ; rt:kind "b" .
ex:TallA rdfs:subClassOf ex:A .
ex:Tag rdfs:subClassOf rt:Asset .
"""
TALL = "?s a rt:Stake ; rt:height ?h FILTER (?h > 2)"


def rule(name, template, where, more=""):
    return f'ex:{name} a rt:Rule ; {more} sh:construct """CONSTRUCT {{ {template} }} WHERE {{ {where} }}""" .\n'


def stakes(*heights):
    """Each is linked to the next. Their chainage falls."""
    return [
        Detection(
            key=f"stake {i}",
            shape="Stake",
            position=(i, 0, 0),
            facts={"height": float(height), "station": 100.0 - i},
            links={"nearestTrack": ["track 1"], "next": [f"stake {i + 1}"] * (i + 1 < len(heights))},
            confidence=1,
            uncertainty=0.01,
        )
        for i, height in enumerate(heights)
    ]


@pytest.fixture
def file(tmp_path):
    def write(*parts, name="own.ttl"):
        (tmp_path / name).write_text(HEADER + CLASSES + "".join(parts))
        return tmp_path / name

    return write


def run(detections, *files):
    return name_assets(TWIN_ID, plain_tracks(1), detections, files)


def kinds(assets):
    return {key: asset.type.split("#")[1] for key, asset in assets.items()}


def test_the_built_in_files_pass_the_checks_that_a_users_must():
    terms, rules, _ = load_ontology()
    check_definitions(terms, rules, list(terms.prefixes))
    assert len(rules) > 10
    assert all(terms.value(name, "rdfs:comment") for name in terms.having("rt:value") + terms.having("sh:construct"))
    assert [name for name in terms.classes if len(terms.values(name, "rdfs:comment")) != 1] == []


def test_the_manuals_example_names_numbers_and_explains(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/ontology.md").read_text()
    (tmp_path / "topic.ttl").write_text(re.search(r"```turtle\n(.*?)```", manual, re.DOTALL)[1])
    detections = stakes(1, 1, 1)
    for detection, distance in zip(detections, (3.5, 4.0, 4.5), strict=True):
        detection.facts["trackDistance"] = distance
    assets = run(detections, tmp_path / "topic.ttl")
    assert [(a.name, a.kind, a.id) for a in assets.objects] == [
        ("Bollard 1", "bollard", key_id("stake 2")),
        ("Marker 1", "marker", key_id("stake 1")),
        ("Marker 2", "marker", key_id("stake 0")),
    ]
    (reason,) = assets.objects[2].reasons
    assert reason.rule == "rt:MarkerRule"
    assert {"threshold rt:maxMarkerDistance is 4", "FILTER (3.5 <= 4)"} < set(reason.because)
    marker = assets.classes[RT + "Marker"]
    assert (marker.ifc_entity, marker.ifc_type, marker.las_class) == ("IfcSign", "MARKER", 70)
    assert assets.classes[RT + "Track"].las_class == 10


def test_what_no_rule_names_is_dropped_with_the_links_to_it(file):
    assets = named(stakes(3, 3, 1), [file(rule("R", "?s a ex:A", TALL))])
    assert {key: asset.relations.get("next") for key, asset in assets.items()} == {
        "stake 0": [key_id("stake 1")],
        "stake 1": None,
    }


@pytest.mark.parametrize("names", ["PQRS", "SRQP", "RPSQ"])
@pytest.mark.slow
def test_recursion_negation_and_fallback_give_one_answer_in_any_order(file, names):
    bodies = [
        ("?s a ex:TallA", TALL),
        ("?t a ex:A", "?s a ex:A ; rt:next ?t . ?t rt:height ?h FILTER (?h > 0)"),
        ("?s a ex:B", "?s a rt:Stake ; rt:height 0e0 FILTER NOT EXISTS { ?s a ex:A }"),
        (
            "?s ex:count ?n",
            "{ SELECT ?s (COUNT(?t) AS ?n) { ?s a ex:TallA . ?t a rt:Asset ; rt:height ?h } GROUP BY ?s }",
        ),
    ]
    rules = sorted(rule(name, *body) for name, body in zip(names, bodies, strict=True))
    rest = rule("Rest", "?s a ex:Tag", "?s a rt:Stake", "rt:fallback true ;")
    assets = named(stakes(1, 3, 1, 1, 0, 1), [file(rest, *rules)])
    assert list(kinds(assets).values()) == ["Tag", "TallA", "A", "A", "B", "Tag"]
    assert assets["stake 1"].facts[EX + "count"] == 6


def test_a_rule_may_guard_against_its_own_conclusion(file):
    rest = rule("P", "?s a ex:B", "?s a rt:Stake FILTER NOT EXISTS { ?s a rt:Asset }")
    assert kinds(named(stakes(3, 1), [file(rest, rule("Q", "?s a ex:A", TALL))])) == {"stake 0": "A", "stake 1": "B"}


@pytest.mark.parametrize(
    "rules",
    [
        [rule("P", "?s a ex:TallA", TALL), rule("Q", "?s a ex:B", TALL)],
        [rule("P", "?s a ex:A", TALL), rule("Q", "?s a ex:Tag", TALL), "ex:Tag owl:disjointWith ex:A ."],
        [
            rule("P", "?s a ex:A", TALL),
            rule("Q", "?s a ex:Tag", TALL),
            "[] a owl:AllDisjointClasses ; owl:members (ex:B ex:Tag ex:A) .",
        ],
        [
            rule("P", "?s a ex:A", TALL + " FILTER NOT EXISTS { ?s a ex:Tag }"),
            rule("Q", "?s a ex:Tag", TALL + " MINUS { ?s a ex:A }"),
        ],
    ],
)
def test_rules_that_contradict_are_reported_and_nothing_rests_on_either(file, rules, caplog):
    follower = rule("Follower", "?t a ex:Tag", "?s a ex:A ; rt:next ?t")
    with caplog.at_level(logging.WARNING):
        assets = run(stakes(3, 1), file(follower, *rules))
    (disputed,), (contradiction,) = assets.objects, assets.contradictions
    assert (disputed.kind, contradiction.asset) == ("disputed", key_id("stake 0"))
    assert [reason.rule for reason in contradiction.reasons] == ["ex:P", "ex:Q"]
    assert re.search("Disputed object 1: ex:P says .*, and ex:Q says", caplog.text)


def test_two_values_of_a_fact_are_a_contradiction_and_the_measured_one_stays(file):
    rules = rule("P", "?s a ex:A ; ex:speed 40 ; rt:height 9", TALL), rule("Q", "?s ex:speed 60", TALL)
    assets = run(stakes(3), file(*rules))
    assert assets.objects[0].facts == {"height": 3, "station": 100}
    assert len(assets.contradictions) == 2


def test_classes_that_agree_are_all_kept_also_on_tracks(file):
    rules = rule("P", "?s a ex:Tag, ex:TallA", TALL), rule("Q", "?t a ex:Tag ; ex:owner ex:Us", "?t a rt:Track")
    assets = run(stakes(3), file(*rules))
    assert (assets.objects[0].type, assets.objects[0].also) == (EX + "TallA", [EX + "Tag"])
    assert (assets.tracks[0].also, assets.tracks[0].facts) == ([EX + "Tag"], {EX + "owner": EX + "Us"})


def test_a_users_file_changes_a_threshold_and_switches_a_rule_off(file):
    facts = {"heightDifference": 2.5, "curveCount": 0}
    place = [Detection(key="x", shape="Intersection", position=(0, 0, 0), facts=facts, confidence=1, uncertainty=0)]
    lower = "rt:minFlyoverHeight rt:value 2 ."
    assert named(place) == {}
    assert kinds(named(place, [file(lower)])) == {"x": "Flyover"}
    assert named(place, [file(lower, "rt:FlyoverRule sh:deactivated true .")]) == {}
    with pytest.raises(RailtwinError, match=r"b\.ttl: rt:minFlyoverHeight has another rt:value in .*own\.ttl"):
        check_rules([file(lower), file("rt:minFlyoverHeight rt:value 4 .", name="b.ttl")])


def test_numpy_scalars_are_numbers_to_a_rule(file):
    detections = stakes(1)
    detections[0].facts |= {"height": np.float32(2.5), "width": np.int64(2), "radius": np.nan, "hand": np.True_}
    assets = named(detections, [file(rule("R", "?s a ex:A", TALL + " ?s rt:width 2 ; rt:hand true"))])
    assert assets["stake 0"].facts == {"height": 2.5, "width": 2, "hand": True, "station": 100}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (rule("Bad", "?s a ex:A", "?s a rt:Stake FILTER ("), "rule ex:Bad: not valid SPARQL at line 1"),
        (rule("Bad", "?s a ex:A", "?s a rt:Stak"), "rule ex:Bad: rt:Stak is not defined; did you mean rt:Stake"),
        (rule("Bad", "?s a ex:Nope", TALL), "rule ex:Bad: ex:Nope is no declared class"),
        (rule("Bad", "?x a ex:A", TALL), r"rule ex:Bad: concludes with \?x"),
        (rule("Bad", "?s ex:part [ a ex:A ]", TALL), "rule ex:Bad: .* cannot make new things"),
        (rule("Bad", "?s a ex:A", TALL + " FILTER (RAND() < 0.5)"), "rule ex:Bad: calls RAND"),
        (rule("Bad", "?s a ex:A", TALL + " FILTER (ex:f(?h))"), "rule ex:Bad: cannot be run"),
        (rule("Bad", "?s a ex:A", TALL + " ex:limit rt:value ?x"), "rule ex:Bad: reads ex:limit, which has no"),
        ('ex:Bad a rt:Rule ; sh:construct "SELECT * { ?s ?p ?o }" .', "rule ex:Bad: not of the form CONSTRUCT"),
        ("ex:Bad a rt:Rule .", "rule ex:Bad: is incomplete"),
        ("rt:minFlyoverHight rt:value 2 .", "did you mean rt:minFlyoverHeight"),
        ('rt:minFlyoverHeight rt:value "2" .', "not a number"),
        ('ex:A rt:ifcEntity "IfcSignl" .', "ex:A: .*IfcSignal"),
        ('ex:A rt:ifcEntity "IfcSign" ; rt:ifcType "MAST" .', "ex:A: .*MARKER"),
        ("ex:A rt:lasClass 300 .", "ex:A: .*0 to 255"),
        ("ex:A rdfs:subClassOf ex:TallA .", "its own superclass"),
        ("ex:A a", "not valid Turtle .*line"),
    ],
)
def test_a_faulty_file_is_refused_in_one_line_before_any_detection(file, text, message):
    with pytest.raises(RailtwinError, match=rf"^\S*own\.ttl: .*{message}.*$"):
        check_rules([file(text)])


@pytest.mark.parametrize(
    ("data", "message"), [(b"", "states nothing"), (b"# \xfc", "not UTF-8"), (None, "cannot be read")]
)
def test_what_is_no_rules_file_is_refused(tmp_path, data, message):
    if data is not None:
        (tmp_path / "own.ttl").write_bytes(data)
    with pytest.raises(RailtwinError, match=message):
        check_rules([tmp_path / "own.ttl"])


def test_a_rule_that_never_settles_is_stopped(file):
    counter = rule("Count", "?s rt:height ?more", "?s rt:height ?h BIND (?h + 1 AS ?more)")
    with pytest.raises(RailtwinError, match="rule ex:Count: never settles"):
        run(stakes(1), file(counter))


def test_a_runaway_rule_is_stopped_by_name(file, monkeypatch):
    monkeypatch.setattr(ontology.rules, "TIME_LIMIT", 3)
    heights = " ".join(f"?{name} rt:height ?{name}h ." for name in "abcdef")
    endless = rule("Slow", "?a a ex:A", heights + " FILTER (?ah + ?bh + ?ch + ?dh + ?eh + ?fh < 0)")
    with pytest.raises(RailtwinError, match="rule ex:Slow: stopped after 3 s"):
        run(stakes(*range(100)), file(endless))


def test_no_rule_reaches_a_server_or_a_file(file):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"<http://127.0.0.1:{server.getsockname()[1]}/>"
        calling = rule("Out", "?s a ex:A", f"{TALL} FILTER EXISTS {{ SERVICE {address} {{ ?a ?b ?c }} }}")
        reading = rule("Out", "?s a ex:A", TALL).replace("WHERE", f"FROM <{file(name='other.ttl').as_uri()}> WHERE")
        for text in calling, reading:
            with pytest.raises(RailtwinError, match="rule ex:Out: SERVICE and FROM are not allowed"):
                run(stakes(3), file(text))
        assert run(stakes(3), file(f"ex: owl:imports {address} .")).objects == []
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


VARIABLES = st.sampled_from(["?a", "?b", "?c"])
PATHS = st.sampled_from(["ex:p", "ex:q", "ex:p+", "ex:p/ex:q", "^ex:q", "(ex:p|ex:q)"])
OBJECTS = VARIABLES | st.sampled_from(["ex:n1", "?b, ?c", '"1"^^xsd:integer, ?c', "?c ; ex:q ?a", "[ ex:p ?b ]"])
TRIPLES = st.lists(st.builds("{} {} {} .".format, VARIABLES, PATHS, OBJECTS), min_size=1, max_size=2).map(" ".join)
BLOCKS = ["OPTIONAL { %s }", "MINUS { %s }", "FILTER NOT EXISTS { %s }", "{ %s } UNION { ?a ex:q ?c }", "%s"]
CLAUSES = st.builds(str.__mod__, st.sampled_from(BLOCKS), TRIPLES) | st.sampled_from(
    [
        "FILTER (?a != ?b)",
        "FILTER(?c<2&&?c>-1*?c/1.5e0)",
        "?a ex:p* ?c .",
        "FILTER regex(STR(?a), 'n[01] ?$|#')",
        "VALUES ?b { ex:n1 }",
    ]
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(first=TRIPLES, rest=st.lists(CLAUSES, max_size=3))
def test_planning_changes_no_answer(first, rest):
    store, where, prefixes = Store(), f"{{ {first} {' '.join(rest)} }}", PREFIXES | {"ex": EX}
    data = "ex:n0 ex:p ex:n1, ex:n2 ; ex:q ex:n1, 1 . ex:n1 ex:p ex:n2, ex:n1 ; ex:q ex:n0 . ex:n2 ex:q ex:n3, ex:n0 ."
    store.load(HEADER + data, RdfFormat.TURTLE)
    query = read_construct(f"CONSTRUCT {{ ?a a ex:A }} WHERE {where}", prefixes)
    declared = f"PREFIX ex: <{EX}> PREFIX xsd: <{PREFIXES['xsd']}>"
    ours, plain = (f"{declared} SELECT DISTINCT ?a ?b ?c {each}" for each in (" ".join(planned(query.where)), where))
    assert rows(store, ours) == rows(store, plain)


def test_a_missing_fact_can_be_given_a_default(file):
    where = "?s a rt:Stake OPTIONAL { ?s rt:next ?n . ?n rt:height ?h } FILTER (COALESCE(?h, 9) > 2)"
    assert kinds(named(stakes(5, 1), [file(rule("Last", "?s a ex:A", where))])) == {"stake 1": "A"}
