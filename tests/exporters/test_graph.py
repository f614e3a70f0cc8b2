"""graph.ttl, read back by rdflib, which had no part in writing it."""

import errno
import re

import numpy as np
import pyoxigraph
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from ifcopenshell import guid
from numpy.testing import assert_allclose
from pyproj import Transformer
from rdflib import RDF, RDFS, Graph, Literal, Namespace, URIRef

from exporters.graph import resolve_base_iri, write_graph
from graphs import checked
from ontology.alignment import Residual, Residuals
from ontology.errors import RailtwinError
from ontology.model import Assets, Property, Trackform
from ontology.vocabulary import PREFIXES, VOCABULARY
from twins import TWIN_ID, make_alignment, make_assets, make_manifest, make_railway, make_track

RT, GEO, FOG, XSD = (Namespace(PREFIXES[name]) for name in ("rt", "geo", "fog", "xsd"))


def written(folder, track, crs="EPSG:25832"):
    """The graph, and the track's node in it."""
    manifest = make_manifest(crs)
    write_graph(manifest, Assets(tracks=[track]), folder / "graph.ttl")
    return Graph().parse(folder / "graph.ttl"), URIRef(manifest.base_iri + track.id)


@pytest.fixture(scope="module")
def track():
    track = make_track(roughness=0.003)
    track.basis[205:230] = ["bridged"] * 25
    residual = Residual(rms=0.002, max=0.003)
    track.alignment.residuals = Residuals(lateral=residual, vertical=residual, cant=residual)
    return track


@pytest.fixture(scope="module")
def graph(track, tmp_path_factory):
    return written(tmp_path_factory.mktemp("graph"), track, "EPSG:25832+7837")[0]


def terms(graph):
    nodes = {getattr(node, "datatype", node) for triple in graph for node in triple}
    return {node for node in nodes if isinstance(node, URIRef)}


def test_a_track_has_its_superclasses_and_its_ifc_id(graph, track):
    node = graph.value(None, RDF.type, RT.Track)
    assert {RT.Asset, GEO.Feature} < set(graph.objects(node, RDF.type))
    assert guid.expand(str(graph.value(node, FOG["hasIfcId-guid"]))) == track.id.replace("-", "")
    assert len(list(graph.subjects(RDF.type, RT.HorizontalElement))) == len(track.alignment.horizontal)


def test_our_terms_are_defined_and_values_have_the_defined_type(graph):
    vocabulary = Graph().parse(VOCABULARY)
    assert {term for term in terms(graph) if term in RT} <= set(vocabulary.subjects(RDFS.comment))
    for subject, predicate, value in graph:
        if domain := vocabulary.value(predicate, RDFS.domain):
            assert (subject, RDF.type, domain) in graph
        if kind := vocabulary.value(predicate, RDFS.range):
            is_literal = isinstance(value, Literal)
            assert kind in ([value.datatype or XSD.string] if is_literal else graph.objects(value, RDF.type))


def test_outside_terms_are_in_their_published_vocabularies(graph, shared):
    paths = (shared / "vocabularies").glob("*.ttl")
    published = {triple.subject.value for path in paths for triple in pyoxigraph.parse(path=path, lenient=True)}
    ours = ("urn:", "https://w3id.org/railtwin", "http://www.opengis.net/def/crs/")
    basic = tuple(PREFIXES[name] for name in ("rdf", "rdfs", "owl", "xsd"))
    outside = {str(term) for term in terms(graph + Graph().parse(VOCABULARY)) if not str(term).startswith(ours + basic)}
    assert len(outside) > 15
    assert outside <= published


def test_sections_cover_the_track_and_keep_its_extremes(graph, track):
    facts = RT.startStation, RT.endStation, RT.basis, RT.maxGauge, RT.gaugeUncertainty
    nodes = graph.subjects(RDF.type, RT.TrackSection)
    rows = sorted([graph.value(node, fact).value for fact in facts] for node in nodes)
    starts, ends, _, widest, sigmas = zip(*rows, strict=True)
    assert (starts[0], starts[1:]) == (0, ends[:-1])
    assert ends[-1] == pytest.approx(300, abs=0.001)
    assert_allclose([row[:2] for row in rows if row[2] == "bridged"], [(102.5, 110), (110, 115)], atol=0.001)
    assert max(widest) == pytest.approx(max(track.gauge), abs=1e-6)
    assert set(sigmas) == {0.0007}


@pytest.mark.parametrize("crs", ["EPSG:25832", "EPSG:25832+7837", "EPSG:3006"])
def test_geometry_is_longitude_first_and_keeps_the_millimetre(tmp_path, track, crs):
    graph, node = written(tmp_path, track, crs)
    degrees = shapely.get_coordinates(shapely.from_wkt(str(graph.value(node, GEO.hasDefaultGeometry / GEO.asWKT))))
    assert_allclose(degrees[0], (15 if "3006" in crs else 9, 48.753), atol=0.001)  # each grid's central meridian
    back = Transformer.from_crs(4326, crs.split("+")[0], always_xy=True).transform(*degrees.T)
    assert_allclose(np.transpose(back), np.array(track.centreline)[:, :2], rtol=0, atol=0.0002)


def test_a_local_twin_names_a_local_crs(tmp_path, track):
    graph, node = written(tmp_path, track, None)
    crs, wkt = re.fullmatch("<(.*)> (.*)", graph.value(node, GEO.hasGeometry / GEO.asWKT)).groups()
    assert TWIN_ID in crs
    assert_allclose(shapely.from_wkt(wkt).coords, track.centreline, rtol=0, atol=0.0001)


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(name=st.text() | st.just('" ; a rt:Mast . # \\u0022\n'), number=st.floats(allow_nan=False, allow_infinity=False))
def test_any_name_and_any_number_come_back_unchanged_in_both_engines(tmp_path_factory, name, number):
    track = make_track(make_alignment([(5, None, None)]))
    track.name, track.confidence = name, np.float64(number)
    folder = tmp_path_factory.mktemp("values")
    graph, node = written(folder, track, None)
    assert (str(graph.value(node, RDFS.label)), graph.value(node, RT.confidence).value) == (name, number)
    triples = pyoxigraph.parse(path=folder / "graph.ttl")
    facts = {t.predicate.value: t.object.value for t in triples if t.subject.value == str(node)}
    assert (facts[str(RDFS.label)], float(facts[str(RT.confidence)])) == (name, number)


def test_an_empty_twin_still_tells_of_its_survey(tmp_path):
    write_graph(make_manifest(), make_assets(), tmp_path / "graph.ttl")
    graph = Graph().parse(tmp_path / "graph.ttl")
    assert (None, RDF.type, RT.Track) not in graph
    assert [str(day) for day in graph.objects(None, RT.date)] == ["2024-05-14"]


def test_same_twin_gives_the_same_bytes(tmp_path):
    for name in "ab":
        write_graph(make_manifest(), make_railway(), tmp_path / name)
    assert b"rdf:first" in (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize("share", [0.5, 1])
def test_a_file_that_cannot_grow_is_an_os_error(tmp_path, track, share):
    resource, path = pytest.importorskip("resource"), tmp_path / "graph.ttl"
    write_graph(make_manifest(), Assets(tracks=[track]), path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * path.stat().st_size) - 1, limits[1]))
    try:
        with pytest.raises(OSError) as failure:
            write_graph(make_manifest(), Assets(tracks=[track]), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failure.value.errno == errno.EFBIG


def test_text_stays_text_in_a_property_that_also_holds_iris(tmp_path):
    owner, assets = "https://example.org/owner", make_railway()
    assets.properties[owner] = Property(holds_iris=True)
    assets.masts[0].facts[owner], assets.masts[1].facts[owner] = "https://example.org/Rail", "not known> ."
    write_graph(make_manifest(), assets, tmp_path / "graph.ttl")
    owners = set(Graph().parse(tmp_path / "graph.ttl").objects(None, URIRef(owner)))
    assert owners == {URIRef("https://example.org/Rail"), Literal("not known> .")}


def test_a_base_iri_ends_in_a_separator():
    assert resolve_base_iri("https://example.org/süd", TWIN_ID) == "https://example.org/süd/"
    assert resolve_base_iri("https://example.org/assets#", TWIN_ID) == "https://example.org/assets#"
    assert TWIN_ID in resolve_base_iri(None, TWIN_ID)


@pytest.mark.parametrize("iri", ["", "assets/", "https://example.org/a b", "https://example.org/> . <x:y", "x:a\nb"])
def test_what_is_no_iri_is_refused(iri):
    with pytest.raises(RailtwinError, match=r"^--base-iri .*example.org/assets/$"):
        resolve_base_iri(iri, TWIN_ID)


def test_what_a_track_lies_on(tmp_path):
    track = make_track()
    row = Trackform(kind="sleepers", start=0, end=13, count=20, spacing_uncertainty=0.001, uncertainty=0.012)
    track.trackform = [row, Trackform(kind="slab", start=13, end=50)]
    graph, node = written(tmp_path, track)
    forms = {
        graph.value(form, RT.liesOn).value: [graph.value(form, name) for name in (RT.length, RT.sleeperSpacing)]
        for form in graph.objects(node, RT.hasTrackform)
    }
    assert {kind: [each and each.value for each in values] for kind, values in forms.items()} == {
        "sleepers": [13, 0.65],
        "slab": [37, None],
    }
    assert checked(graph)[0] == set()
