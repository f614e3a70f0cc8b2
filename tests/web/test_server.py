import datetime
import json
import shutil

import pytest

import twin
from export_files import save
from histories import named, next_epoch, works
from servers import serving
from twins import make_railway


@pytest.fixture(scope="module")
def railway():
    assets = make_railway()
    assets.tracks[0].gauge[120:140] = [1.475] * 20
    return assets


@pytest.fixture(scope="module")
def server(tmp_path_factory, railway):
    with serving(save(tmp_path_factory.mktemp("served") / "twin", railway).path) as running:
        yield running


def test_assets_are_listed_filtered_and_paged(server, railway):
    ids = [each.id for each in (*railway.tracks, *railway.named())]
    assert [each["id"] for each in server.send("/api/assets").json["items"]] == ids
    page = server.send("/api/assets", offset=2, limit=3).json
    assert (page["total"], [each["id"] for each in page["items"]]) == (len(ids), ids[2:5])
    masts = server.send("/api/assets", **{"class": "Mast", "track": "track 1"}).json["items"]
    assert [(m["name"], m["station"]) for m in masts] == [(m.name, m.facts["station"]) for m in railway.masts]
    assert server.send("/api/assets", **{"class": "Mast", "track": "Track 2"}).json["total"] == 0
    assert server.send("/api/assets", **{"class": "LampPost"}).json["total"] == 0
    assert server.send("/api/assets", **{"class": "rt:Asset"}).json["total"] >= len(railway.named())


def test_an_asset_comes_whole_as_in_assets_json(server):
    stored = json.loads((server.folder / "assets.json").read_bytes())
    for group in "tracks", "switches", "masts", "wires", "objects":
        assert server.send(f"/api/assets/{stored[group][0]['id']}").json == stored[group][0]
    assert server.send("/api/assets/mast%201").json == stored["masts"][0]


def test_findings_are_listed_and_filtered(server):
    every = twin.Twin(server.folder).present.inspection.findings
    assert server.send("/api/findings").json["items"] == [each.model_dump(mode="json") for each in every]
    (wide,) = server.send("/api/findings", verdict="immediate", quantity="gauge", track="Track 1").json["items"]
    assert wide["value"] == pytest.approx(1.475, abs=0.002)
    assert 60 <= wide["station"] <= 70
    assert server.send("/api/findings", quantity="gauge", track="Track 2").json["total"] == 0


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/api/assets/Masst%201", 404, "did you mean 'Mast 1'"),
        ("/api/assets?epoch=9", 404, "from 1 to 1"),
        ("/api/assets?limit=10001", 422, "10000"),
        ("/api/changes?offset=-1", 422, "offset"),
        ("/api/changes?change=aded", 422, "'added'"),
        ("/api/changes?kind=masts", 422, "did you mean 'mast'"),
        ("/api/changes?kind=lamp_post", 200, '"total":0'),
        ("/api/changes?kind=track", 200, '"total":0'),
        ("/api/changes?kind=vegetation", 200, '"total":0'),
        ("/api/changes?kind=ground", 200, '"total":0'),
        ("/api/findings?state=closed", 200, '"total":0'),
        ("/api/findings?state=shut", 422, "'closed'"),
        ("/api/trends?quantity=settlement&level=alert&track=Track%201", 200, '"total":0'),
        ("/api/trends?quantity=setlement", 422, "did you mean 'settlement'"),
        ("/api/history?track=Track%201&chainage=20", 200, '"total":0'),
        ("/api/history?track=Track%201", 422, "chainage: field required"),
        ("/api/history?track=Track%201&chainage=nan", 422, "finite"),
        ("/api/history?track=Trak%201&chainage=20", 404, "did you mean 'Track 1'"),
        ("/api/findings?quantity=guage", 422, "did you mean 'gauge'"),
        ("/api/assets?class=Masst", 422, "did you mean 'Mast'"),
        ("/api/assets?clas=Mast", 422, "no parameter 'clas'; did you mean 'class'"),
        ("/api/findings?class=Mast", 422, "no parameter 'class'"),
        ("/api/downloads/graph.ttl?epoc=1", 422, "did you mean 'epoch'"),
        ("/api/twin?epoch=1", 200, "downloads"),
        ("/api/downloads/twin.json", 404, "model.ifc"),
        ("/api/downloads/..%2Fcorrections.toml", 404, "Not Found"),
        ("/docs", 404, "Not Found"),
    ],
)
def test_mistakes_are_named(server, path, status, words):
    reply = server.send(path)
    assert reply.status == status
    assert words in reply.body.decode()
    assert status == 200 or isinstance(reply.json["detail"], str)


@pytest.mark.slow
def test_every_download_is_the_twins_own_file_or_its_export(server, tmp_path):
    names = server.send("/api/twin").json["downloads"]
    assert {"model.ifc", "graph.ttl", "report.html", "findings.csv", "trends.csv", "twin.gpkg"} <= set(names)
    assert "nothing to draw" in server.send("/api/downloads/cross-sections.dxf").json["detail"]  # it has no scan
    for name in (each for each in names if each != "cross-sections.dxf"):
        reply, own = server.send(f"/api/downloads/{name}"), server.folder / name
        assert reply.headers["Content-Disposition"] == f'attachment; filename="{name}"'
        assert reply.body == (own if own.exists() else twin.export(server.folder, tmp_path / name)).read_bytes(), name


def test_openapi_describes_every_route(server):
    described = server.send("/openapi.json").json
    routes = {"/", "/sparql", *(f"/api/{name}" for name in ("twin", "assets", "findings", "changes", "queries"))}
    assert set(described["paths"]) == routes | {
        "/api/trends",
        "/api/history",
        "/api/assets/{asset}",
        "/api/downloads/{name}",
        "/api/queries/{name}",
    }
    assert {"Defect", "Trend", "Change", "Track", "Mast"} <= set(described["components"]["schemas"])
    assert "Refusal" in str(described["paths"]["/api/assets"]["get"]["responses"]["422"])


@pytest.mark.slow
def test_a_new_epoch_an_undo_and_corrections_show_without_a_restart(tmp_path):
    assets = make_railway()
    folder, masts = save(tmp_path / "twin", assets, crs=None).path, len(assets.masts)
    with serving(folder) as server:
        first = server.send("/").body
        assert server.count("?a a rt:Mast") == masts
        gone = named(assets, "Mast 3")
        changes = next_epoch(folder, works).changes

        assert [server.count("?a a rt:Mast", epoch=when) for when in (2, 1, "2024-12-31")] == [masts - 1, masts, masts]
        assert server.count("?a a rt:Mast") == masts - 1
        assert server.send("/api/changes", kind="mast").json["items"] == [
            c.model_dump(mode="json") for c in changes[:2]
        ]
        assert server.send("/api/changes", change="added").json["total"] == 1
        assert server.send("/api/changes", epoch=1).json["total"] == 0
        assert server.send("/").body != first == server.send("/", epoch=1).body
        assert gone.id.encode() in server.send("/api/downloads/assets.json", epoch=1).body
        about = server.send("/api/twin").json
        assert [epoch["number"] for epoch in about["epochs"]] == [1, 2]
        assert "twin.geojson" not in about["downloads"]

        twin.undo(folder)
        assert server.count("?a a rt:Mast") == masts
        (folder / "corrections.toml").write_text("[[rename")
        assert (reply := server.send("/api/assets")).status == 409
        assert "corrections.toml" in reply.json["detail"]
        (folder / "corrections.toml").write_text('[[rename]]\nasset = "Mast 1"\nname = "12/07"')
        assert server.send("/api/assets/12/07").json["id"] == assets.masts[0].id
        assert server.count('?a rdfs:label "12/07"') == 1


def test_a_sync_is_picked_up(built, simulated, tmp_path):
    first, later = (simulated("plain", length=40, density=density) for density in (200, 170))
    folder = shutil.copytree(built(first).path, tmp_path / "twin")
    with serving(folder) as server:
        assert server.count("?a rt:epoch ?number") == 1
        twin.sync(folder, later, date=datetime.date(2026, 12, 1))
        assert server.count("?a rt:epoch ?number") == 2
        assert server.send("/api/twin").json["epochs"][-1] == {"number": 2, "date": "2026-12-01"}
