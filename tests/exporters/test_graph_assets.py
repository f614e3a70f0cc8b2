"""Assets and topology in the graph: the shapes, the outside vocabularies and the shipped queries."""

import re

import numpy as np
import pyoxigraph
import pytest
import shapely
from numpy.testing import assert_allclose
from pyproj import Transformer
from rdflib import OWL, RDF, Graph, Literal, URIRef

import twin
from exporters.graph import era, write_graph
from exporters.ids import global_id
from graphs import ERA, FOG, RT, checked
from histories import write_twin
from ontology.naming import name_assets
from ontology.rules import load_ontology
from ontology.vocabulary import PREFIXES, SHAPES, full_name, short_name, vocabulary_files
from twin.queries import shipped_queries
from twins import TWIN_ID, make_manifest, make_railway

BASE = make_manifest().base_iri


@pytest.fixture(scope="module")
def assets():
    assets = make_railway()
    assets.masts[0].facts |= {"height": np.float64(8.25), "lean": 0.012}
    assets.masts[0].fact_uncertainty["lean"] = 0.0005
    assets.switches[0].relations["joins"] = [track.id for track in assets.tracks]
    assets.classes[str(RT.Track)] = name_assets(TWIN_ID, [], []).classes[str(RT.Track)]
    return assets


@pytest.fixture(scope="module")
def folder(assets, tmp_path_factory):
    path = tmp_path_factory.mktemp("twin")
    write_twin(path, make_manifest(), assets)
    return path


@pytest.fixture(scope="module")
def graph(folder):
    return Graph().parse(folder / "graph.ttl")


def test_the_graph_conforms_and_a_broken_one_does_not(graph, assets):
    faults, count = checked(graph)
    assert faults == set()
    assert count > 3 * len(assets.named())
    broken, mast = graph + Graph(), URIRef(BASE + assets.masts[0].id)
    broken.remove((mast, RT.x, None))
    broken.set((mast, RT.confidence, Literal("high")))
    broken.remove((URIRef(BASE + assets.switches[0].id), RT.hand, None))
    broken.set((URIRef(BASE + assets.topology.edges[0].id), RT.onTrack, mast))
    assert checked(broken) == ({RT.x, RT.confidence, RT.hand, RT.onTrack}, count)


def test_a_graph_in_the_wrong_namespace_does_not_conform(folder):
    text = (folder / "graph.ttl").read_text().replace("https://w3id.org/railtwin#", "http://w3id.org/railtwin#")
    assert checked(Graph().parse(data=text))[0]


def test_every_asset_is_there_with_its_classes_facts_relations_and_ifc_id(graph, assets):
    everything = [*assets.tracks, *assets.named()]
    assert set(graph.subjects(RDF.type, RT.Asset)) == {URIRef(BASE + asset.id) for asset in everything}
    assert len(set(graph.subjects(RDF.type, RT.Transient))) == len(assets.transients) > 0
    for asset in assets.named():
        node = URIRef(BASE + asset.id)
        assert set(assets.classes[asset.type].lineage) <= set(map(str, graph.objects(node, RDF.type)))
        assert str(graph.value(node, FOG["hasIfcId-guid"])) == global_id(asset.id)
        assert all(graph.value(node, URIRef(n) if ":" in n else RT[n]).value == v for n, v in asset.facts.items())
        for name, ids in asset.relations.items():
            assert set(graph.objects(node, RT[name])) == {URIRef(BASE + each) for each in ids}


def test_both_engines_and_every_export_read_the_same_numbers(graph, folder, tmp_path):
    double = full_name("xsd:double")
    ours = {(str(s), str(p), o.value) for s, p, o in graph if str(getattr(o, "datatype", "")) == double}
    quads = [q for q in pyoxigraph.parse(path=folder / "graph.ttl") if str(q.object).endswith(f"<{double}>")]
    assert ours == {(q.subject.value, q.predicate.value, float(q.object.value)) for q in quads}
    assert any(value > 5e6 and round(value, 2) != value for _, _, value in ours)
    again = Graph().parse(twin.export(folder, tmp_path / "graph.jsonld"))
    assert ours == {(str(s), str(p), o.value) for s, p, o in again if str(getattr(o, "datatype", "")) == double}


@pytest.mark.parametrize(("epsg", "northing_first"), [(25832, False), (3006, True), (31467, True)])
def test_the_surveys_own_geometry_follows_its_systems_order_of_axes(tmp_path, assets, epsg, northing_first):
    write_graph(make_manifest(f"EPSG:{epsg}"), assets, tmp_path / "graph.ttl")
    store = pyoxigraph.Store()
    store.load(path=tmp_path / "graph.ttl")
    mast = assets.masts[0]
    query = f"SELECT ?a ?b {{ <{BASE}{mast.id}> rt:surveyGeometry/geo:asWKT ?a ; geo:hasDefaultGeometry/geo:asWKT ?b }}"
    ((own, default),) = store.query(query, prefixes=PREFIXES)
    system, text = re.fullmatch("<(.*)> (.*)", own.value).groups()
    (first, second, height), (x, y, z) = shapely.from_wkt(text).coords[0], mast.base
    assert system == f"http://www.opengis.net/def/crs/EPSG/0/{epsg}"
    assert_allclose((first, second, height), (y, x, z) if northing_first else (x, y, z), rtol=0, atol=1e-4)
    degrees = Transformer.from_crs(epsg, "OGC:CRS84").transform(first, second)
    assert_allclose(shapely.from_wkt(default.value).coords[0], degrees, rtol=0, atol=2e-9)


def test_a_measurement_has_its_unit_and_uncertainty(graph, assets):
    query = """SELECT ?value ?sigma ?unit { ?o sosa:hasFeatureOfInterest ?mast ; sosa:observedProperty rt:lean ;
        sosa:hasResult [ qudt:numericValue ?value ; qudt:standardUncertainty ?sigma ; qudt:hasUnit ?unit ] }"""
    ((value, sigma, unit),) = graph.query(
        query, initNs=PREFIXES, initBindings={"mast": URIRef(BASE + assets.masts[0].id)}
    )
    assert (value.value, float(sigma), str(unit)) == (0.012, 0.0005, full_name("unit:RAD"))


def test_era_has_the_topology_and_each_switchs_place_on_it(graph, assets):
    ways = [str(way).rsplit("/")[-1] for way in graph.objects(None, ERA.navigability)]
    assert sorted(ways) == ["Both", "Both", "None"]
    assert len(set(graph.subjects(RDF.type, ERA.LinearElement))) == len(assets.topology.edges)
    (switch,) = graph.subjects(RDF.type, ERA.Switch)
    edge = graph.value(switch, ERA.netReference / ERA.hasTopoCoordinate / ERA.onLinearElement)
    assert graph.value(edge, RT.startNode / RT.atAsset) == switch
    sequence = graph.value(URIRef(BASE + assets.tracks[0].id), ERA.netReference / ERA.hasSequence)
    assert sum(graph.value(e, ERA.lengthOfNetLinearElement).value for e in graph.items(sequence)) == pytest.approx(300)


def test_every_outside_term_is_published_and_current(graph, shared):
    published, retired = set(), set()
    for path in (shared / "vocabularies").glob("*.ttl"):
        for triple in pyoxigraph.parse(path=path, lenient=True):
            published.add(triple.subject.value)
            if triple.predicate.value == str(OWL.deprecated) and triple.object.value == "true":
                retired.add(triple.subject.value)
    texts = [path.read_text() for path in shipped_queries().values()]
    used = {str(getattr(node, "datatype", node)) for triple in graph for node in triple}
    used |= {
        term.value
        for path in [*vocabulary_files(), SHAPES]
        for quad in pyoxigraph.parse(path=path)
        for term in quad.triple
    }
    used |= {full_name(name) for text in texts for name in re.findall(r"\b(?:era|prov|geo|fog):[\w-]+", text)}
    used |= {
        *(node.value for node in era.CLASSES.values()),
        *(f"{era.CONCEPTS}nominal-track-gauges/rinf/{n}" for n in era.GAUGES.values()),
    }
    spaces = tuple(PREFIXES[name] for name in ("era", "fog", "geo", "prov", "qudt", "sf", "sosa", "unit"))
    outside = {term for term in used if term.startswith(spaces)} - set(spaces)
    assert len(outside) > 50
    assert outside - published == set()
    assert {term for term in outside & retired if "/navigabilities/" not in term} == set()


def test_the_queries_shapes_and_mapping_use_only_terms_that_are_defined():
    terms = load_ontology().terms
    mapped = [short_name(node.value) for node in era.CLASSES]
    text = " ".join([*(path.read_text() for path in [*shipped_queries().values(), SHAPES]), *mapped])
    assert {name for name in re.findall(r"\brt:\w+", text) if not terms.value(full_name(name), "rdfs:comment")} == set()


def test_the_shipped_queries_answer_for_the_assets(folder, assets):
    def ask(name):
        return twin.query(folder, name).rows

    counts = {row["class"]: row["count"] for row in ask("inventory")}
    assert (counts["Mast"], sum(counts.values())) == (len(assets.masts), len(assets.named()) + 2)
    assert "Vehicle" not in counts
    mast = assets.masts[0]
    (row,) = (row for row in ask("masts") if row["mast"] == mast.name)
    assert (row["chainage_m"], row["lean_mm_per_m"]) == (mast.facts["station"], 12)
    names = {asset.id: asset.name for asset in assets.named()}
    carried = {row["carries"] for row in ask("mast-loads") if row["mast"] == mast.name}
    assert carried >= {names[each] for each in mast.relations["supports"]} != set()
    assert [(row["from_track"], row["to_track"]) for row in ask("routes")] == [
        ("Track 1", f"Track {n}") for n in (1, 2)
    ]
    assert [row["track"] for row in ask("tight-curves")] == ["Track 2"]
    assert {row["track"] for row in ask("contact-wires")} == {"Track 1"}
    assert len(ask("assets")) == sum(counts.values()) - counts["Dropper"]
