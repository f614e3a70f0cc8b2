"""What holds for every export: the same assets, the same bytes, and no harm to any other file."""

import csv
import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import dxfgrabber
import ifcopenshell
import pytest
import rdflib
from rdflib.compare import isomorphic

from export_files import everything, read_geopackage, save
from exporters.ids import global_id
from exporters.jsonld import to_jsonld
from histories import contents
from ontology.errors import RailtwinError
from ontology.model import Assets
from twin.app.export import ENDINGS, export
from twins import make_railway

VECTORS = [ending for ending in ENDINGS if ending != ".laz"]


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    return save(tmp_path_factory.mktemp("export") / "twin", make_railway())


@pytest.fixture(scope="module")
def files(twin, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files") / "Gleis Süd!.zip" / "線路"
    return {ending: export(twin.path, folder / f"a{ending.upper()}") for ending in VECTORS}


def test_every_format_holds_the_same_assets(twin, files):
    ids = [asset.id for asset in everything(twin.assets)]
    numbers = dict(enumerate(ids, 1))
    with files[".csv"].open(encoding="utf-8", newline="") as stream:
        assert {int(row["number"]): row["id"] for row in csv.DictReader(stream)} == numbers
    members = json.loads(files[".geojson"].read_bytes())["features"]
    assert {member["properties"]["number"]: member["id"] for member in members} == numbers
    rows = [row for layer in read_geopackage(files[".gpkg"]).values() for row in layer if "id" in row]
    assert sorted((row["number"], row["id"]) for row in rows) == list(numbers.items())
    tagged = [element.get("oID") for element in ElementTree.parse(files[".xml"]).iterfind(".//*[@oID]")]
    assert sorted(tagged) == sorted(ids)
    drawn = dxfgrabber.readfile(str(files[".dxf"])).entities
    assert sum(each.dxftype in ("POINT", "POLYLINE") and each.layer != "Rail" for each in drawn) == len(ids)
    model, graph = ifcopenshell.open(files[".ifc"], ".ifc"), rdflib.Graph().parse(files[".ttl"], format="turtle")
    assert {global_id(each) for each in ids} <= {entity.GlobalId for entity in model.by_type("IfcRoot")}
    assert {rdflib.URIRef(twin.manifest.base_iri + each) for each in ids} <= set(graph.subjects())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_json_ld_is_the_graph(twin, files):
    graph = rdflib.Graph().parse(data=files[".jsonld"].read_bytes(), format="json-ld")
    assert len(graph) > 100
    assert isomorphic(graph, rdflib.Graph().parse(twin.path / "graph.ttl"))


def test_blank_nodes_are_named_alike_each_time():
    turtle = b"<urn:a> <urn:p> [ <urn:q> 1 ], [ <urn:q> 2 ] ."
    assert to_jsonld(turtle) == to_jsonld(turtle)
    assert len({node["@id"] for node in json.loads(to_jsonld(turtle))}) == 3


@pytest.mark.slow
def test_another_process_writes_the_same_bytes(twin, files, tmp_path):
    script = "import sys\nfrom twin.app.export import export\nfor file in sys.argv[2:]: export(sys.argv[1], file)"
    others = [tmp_path / f"b{ending}" for ending in VECTORS]
    subprocess.run([sys.executable, "-c", script, twin.path, *others], check=True, env=os.environ | {"TZ": "JST-9"})
    for other in others:
        assert other.read_bytes() == files[other.suffix].read_bytes(), other.suffix


def test_a_format_imports_no_other_format_s_library(twin, tmp_path):
    script = "import sys\nfrom twin.app.export import export\nexport(*sys.argv[1:])\nprint(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, twin.path, tmp_path / "a.csv"], text=True).split()
    assert not {"ezdxf", "pyogrio", "laspy", "ifcopenshell"} & set(loaded)


def test_an_empty_twin_exports_again_and_again(tmp_path):
    empty = save(tmp_path / "twin", Assets())
    with pytest.raises(RailtwinError, match="nothing to draw"):
        export(empty, tmp_path / "a.pdf")
    for ending in [each for each in VECTORS if each != ".pdf"] * 2:
        export(empty, tmp_path / f"a{ending}")
    assert read_geopackage(tmp_path / "a.gpkg") == {"tracks": []}
    assert json.loads((tmp_path / "a.geojson").read_bytes())["features"] == []
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 1
    assert not len(dxfgrabber.readfile(str(tmp_path / "a.dxf")).entities)
    assert ElementTree.parse(tmp_path / "a.xml").find("{*}Alignments") is None


@pytest.mark.parametrize("ending", VECTORS)
def test_only_an_export_of_the_same_twin_is_replaced(twin, files, tmp_path, caplog, ending):
    file, content = tmp_path / f"a{ending}", files[ending].read_bytes()
    file.write_bytes(content + b"\n")
    assert export(twin, file).read_bytes() == content
    assert "replaced an earlier export" in caplog.text
    other = save(tmp_path / "other", twin.assets, twin_id="11111111-2222-5333-8444-555555555555")
    with pytest.raises(RailtwinError, match="is no export of this twin"):
        export(other, file)
    assert file.read_bytes() == content
    assert sorted(tmp_path.iterdir()) == [file, other.path]


def test_the_twin_s_own_files_are_out_of_reach(twin, tmp_path):
    (tmp_path / "link.ttl").symlink_to(twin.path / "graph.ttl")
    (tmp_path / "link.csv").symlink_to(twin.path / "assets.json")
    before = contents(twin.path)
    for file in twin.path / "model.ifc", twin.path / "epochs" / "a.csv", *tmp_path.iterdir():
        with pytest.raises(RailtwinError, match="belongs to the twin"):
            export(twin, file)
    assert contents(twin.path) == before


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.shp", {}, r"a\.shp: no format has this ending.*\.gpkg"),
        ("a.csv", {"scans": "scans"}, "only a .laz export"),
        ("folder.csv", {}, "is a folder"),
        ("notes.csv", {}, "is no export of this twin"),
        ("notes.csv/a.csv", {}, "cannot be written"),
        ("new/a.laz", {}, "line.laz: is no longer there"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_nothing(twin, tmp_path, name, options, message):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "notes.csv").write_text(f"{twin.manifest.base_iri}1,a query's answer\n")
    with pytest.raises(RailtwinError, match=message):
        export(twin, tmp_path / name, **options)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["folder.csv", "notes.csv"]
    assert (tmp_path / "notes.csv").read_text().endswith("answer\n")


@pytest.mark.parametrize("ending", VECTORS)
def test_a_full_disk_leaves_the_earlier_export(twin, files, ending):
    resource = pytest.importorskip("resource")
    before, limits = files[ending].read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(RailtwinError, match="cannot be written"):
            export(twin, files[ending])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files[ending].read_bytes() == before
    assert sorted(files[ending].parent.iterdir()) == sorted(files.values())
