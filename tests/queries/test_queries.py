"""Queries on a twin whose geometry is known."""

import csv
import io
import socket

import pytest
from rdflib import Graph
from rdflib.query import Result

import twin
from histories import write_twin
from ontology.errors import RailtwinError
from ontology.model import Assets
from ontology.vocabulary import PREFIXES
from twin.queries import shipped_queries
from twins import make_manifest, make_track

NAME = '=1+1 "Süd", 線路'
COUNT = "SELECT (COUNT(?a) AS ?n) WHERE { ?a a rt:Track }"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    track = make_track(name=NAME)
    track.gauge[250] = 1.453
    track.basis[400:420] = ["bridged"] * 20
    path = tmp_path_factory.mktemp("twin")
    write_twin(path, make_manifest(), Assets(tracks=[track]))
    return path


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("tracks", 1, {"track": NAME, "length_m": 300, "nominal_gauge_mm": 1435, "seen_percent": 97}),
        ("curves", 1, {"start_station_m": 110, "end_station_m": 190, "radius_m": 600, "hand": "left", "cant_mm": 120}),
        ("alignment", 5, {"element": "line", "length_m": 50, "start_radius_m": None}),
        ("gradients", 3, {"end_station_m": 100, "start_height_m": 120, "start_permille": 8}),
        ("gauge", 1, {"basis": "measured", "length_m": 290, "min_mm": 1435, "mean_mm": 1435, "max_mm": 1453}),
        ("wide-gauge", 1, {"start_station_m": 120, "end_station_m": 130, "gauge_mm": 1453}),
        ("bridged", 1, {"start_station_m": 200, "end_station_m": 210}),
        ("scans", 1, {"date": "2024-05-14", "file": "line.laz", "points": 200_000}),
    ],
)
def test_a_shipped_query_gives_the_known_answer(folder, name, count, first):
    rows = twin.query(folder, name).rows
    assert len(rows) == count
    assert {column: rows[0][column] for column in first} == first
    assert len(Graph().parse(folder / "graph.ttl").query(shipped_queries()[name].read_text(), initNs=PREFIXES)) == count


def test_a_query_may_be_a_file_as_windows_saves_it(folder, tmp_path):
    path = tmp_path / "my query.RQ"
    path.write_text(f"# Gleis Süd\n{COUNT}\n", encoding="utf-8-sig", newline="\r\n")
    assert twin.query(folder, str(path)).rows == twin.query(folder, path).rows == [{"n": 1}]


def test_ask_construct_and_describe(folder):
    assert twin.query(folder, "ASK { ?a a rt:Asset }").boolean is True
    assert twin.query(folder, "ASK { ?a a rt:Mast }").text("csv") == "false\n"
    made = twin.query(folder, "CONSTRUCT { ?a rt:width ?g } WHERE { ?a rt:nominalGauge ?g }")
    assert [row["object"] for row in made.rows] == [1.435]
    described = twin.query(folder, "DESCRIBE ?a WHERE { ?a a rt:Track }")
    assert len(Graph().parse(data=described.text("turtle"))) == len(described.rows) > 10


def test_each_format_holds_the_values(folder):
    answer = twin.query(
        folder, 'SELECT ?name (-1.5 AS ?number) ("a\\nb" AS ?text) ?none { [] a rt:Track; rdfs:label ?name }'
    )
    assert list(csv.reader(io.StringIO(answer.text("csv"))))[1] == [f"'{NAME}", "-1.5", "a\nb", ""]
    (row,) = Result.parse(io.StringIO(answer.text("json")), format="json")
    assert (str(row.name), float(row.number), row.none) == (NAME, -1.5, None)
    assert answer.text("table").splitlines()[2:] == [f"{NAME}    -1.5  a\\nb"]
    with pytest.raises(RailtwinError, match="only CONSTRUCT and DESCRIBE"):
        answer.text("turtle")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT ?a WHERE {\n ?a a rt:Track", "line 2"),
        ("SELECT * { ?a ex:x ?service }", "PREFIX"),
        ("DELETE WHERE { ?a ?b ?c }", "cannot be changed"),
        ("trakcs", "one of alignment, assets"),
        ("missing query.rq", "missing query.rq: cannot be read"),
        (" ", "holds no SPARQL"),
        ("SELECT * { BIND(rt:nothing(1) AS ?a) }", "not supported"),
        pytest.param("ASK {}" + " " * 1_000_000, "longer than", id="long"),
    ],
)
def test_a_bad_query_gets_one_line(folder, query, message):
    with pytest.raises(RailtwinError, match=message) as caught:
        twin.query(folder, query)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * { SERVICE <URL> { ?a ?b ?c } }",
        "ASK { ?a ?b ?c FILTER EXISTS { service silent <URL> { ?a ?b ?c } } }",
        "PREFIX x: <URL> ASK{SERVICEx:{?a ?b ?c}}",
        "ASK { SERV\\u0049CE <URL> { ?a ?b ?c } }",
        "SELECT * FROM <URL> { ?a ?b ?c }",
        "SELECT * FROM NAMED <URL> { ?a ?b ?c }",
    ],
)
def test_a_query_cannot_reach_a_server(folder, query):
    with socket.create_server(("127.0.0.1", 0)) as server:
        with pytest.raises(RailtwinError, match="SERVICE and FROM are not allowed"):
            twin.query(folder, query.replace("URL", f"http://127.0.0.1:{server.getsockname()[1]}/"), timeout=5)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_forbidden_words_are_free_in_names_text_and_comments(folder):
    query = 'SELECT ?service ?from { [] rt:dateFrom ?from BIND("SERVICE <x> {}" AS ?service) } # FROM here'
    assert twin.query(folder, query).rows == [{"service": "SERVICE <x> {}", "from": "option"}]


def test_an_endless_query_is_stopped(folder):
    with pytest.raises(RailtwinError, match=r"stopped after 0.5 s"):
        twin.query(folder, "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }", timeout=0.5)


def test_a_missing_or_damaged_graph_is_written_again(tmp_path):
    write_twin(tmp_path, make_manifest(), Assets(tracks=[make_track()]))
    (tmp_path / "graph.ttl").unlink()
    assert twin.query(tmp_path, COUNT).rows == [{"n": 1}]
    (tmp_path / "graph.ttl").write_text("<x:a> <x:b> ")
    assert twin.query(tmp_path, COUNT).rows == [{"n": 1}]
