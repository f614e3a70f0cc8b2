"""`railtwin review`: a reviewer's work in Chromium, read from the IFC; and who may write."""

import json
import re
import shutil

import ifcopenshell
import numpy as np
import pytest
from ifcopenshell.util.element import get_psets
from ifcopenshell.util.geolocation import auto_xyz2enh
from ifcopenshell.util.placement import get_local_placement
from playwright.sync_api import expect

import twin
from histories import corrected, first_epoch, named
from pages import opened, plotted
from servers import serving
from twin.corrections.appending import entry_text
from twins import beside

OWN = "# The owner's own words.\n"


@pytest.fixture
def line(built, simulated, tmp_path):
    return twin.Twin(shutil.copytree(built(simulated("mainline", "mobile", 1, length=170)).path, tmp_path / "twin"))


def idle(page):
    page.wait_for_selector("body[aria-busy=false]")
    assert page.get_attribute("#message", "class") != "refusal", page.inner_text("#message")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        idle(page)


def click(page, view, x, y):
    """At a view's own coordinates."""
    (left, right), (low, high) = (plotted(page, view, f"layout.{axis}axis.range") for axis in "xy")
    box = page.locator(f"#{view}-plot .nsewdrag").bounding_box()
    page.mouse.click(
        *np.interp([x], [left, right], [box["x"], box["x"] + box["width"]]),
        *np.interp([y], [low, high], [box["y"] + box["height"], box["y"]]),
    )
    idle(page)


def visit(page, words):
    """Go to a place of the queue. Returns where the plan has it."""
    page.click(f"#queue li:has-text('{words}')")
    idle(page)
    return plotted(page, "plan", "data.filter(t => t.name == 'Chosen').flatMap(t => [t.x[0], t.y[0]])")


@pytest.mark.slow
def test_a_reviewer_is_led_to_planted_mistakes_and_mends_them(browser, line):
    true = line.assets
    track, lost, shifted = true.tracks[1], named(true, "Mast 2"), named(true, "Mast 6")
    planted = [
        ("delete", {"asset": "Mast 2"}),
        ("split", {"asset": "Track 2", "at": beside(track, 105, 0), "name": "Stub"}),
        ("trim", {"asset": "Stub", "at": beside(track, 115, 0), "towards": beside(track, 106, 0)}),
        ("add", {"name": "Ghost", "class": "Mast", "position": beside(track, 25, -6), "height": 8}),
        ("move", {"asset": "Mast 6", "position": np.add(shifted.position, (1.2, 1.2, 0))}),
    ]
    text = OWN + "".join(entry_text(*each) for each in planted)
    corrected(line.path, text)
    with serving(line.path, words=["review"]) as server, opened(browser, server.address) as page:
        page.wait_for_selector("body[data-settled=true]")
        top = " ".join(page.locator("#queue li").all_inner_texts()[:10])
        for words in "m short of", "Missing mast", "nothing where Ghost", "Mast 6", "Gauge: 145":
            assert words in top

        x, y = visit(page, "short of")
        way = np.sign(plotted(page, "plan", "data.find(t => t.name == 'Stub').x[0]") - x + 0.1)
        press(page, "j")
        click(page, "plan", x - 3 * way, y)
        click(page, "plan", x + 14 * way, y)
        expect(page.locator("#message")).to_have_text("Joined Stub to Track 2.")

        x, y = visit(page, "Missing mast")
        press(page, "i")
        click(page, "plan", x + 0.3, y + 0.3 * np.sign(y))
        expect(page.locator("#message")).to_have_text("Added Mast A1.")

        visit(page, "Ghost")
        press(page, "Delete", "u")
        expect(page.locator("#queue")).to_contain_text("Ghost")
        visit(page, "Ghost")
        press(page, "Delete")

        _, y = visit(page, "Mast 6")
        press(page, "c", "g")
        along, _ = plotted(page, "plan", "data.filter(t => t.name == 'Cantilever 6').flatMap(t => [t.x[0], t.y[0]])")
        click(page, "plan", along, np.sign(y) * 3.5)
        expect(page.locator("#message")).to_have_text("Moved Mast 6.")

        visit(page, "Gauge: 145")
        page.evaluate("Plotly.relayout('section-plot', {'xaxis.range': [-1, 1], 'yaxis.range': [-0.5, 0.5]})")
        idle(page)
        press(page, "m")
        click(page, "section", -0.75, 0)
        click(page, "section", 0.75, 0)
        assert float(page.inner_text("#message").split()[0]) == pytest.approx(1.5, abs=0.08)
        page.fill("#by", "Å. Reviewer")
        page.fill("#remark", "<b>seen</b>")
        press(page, "Escape", "Escape", "a")

        page.fill("#chainage", "0+068")
        press(page, "Enter")
        click(
            page,
            "plan",
            *plotted(page, "plan", "data.filter(t => t.name == 'Cabinet 1').flatMap(t => [t.x[0], t.y[0]])"),
        )
        page.select_option("#class", "Sign")
        idle(page)
        before = page.input_value("#chainage")
        press(page, "Shift+ArrowRight")
        assert float(page.input_value("#chainage")[2:]) == pytest.approx(float(before[2:]) + 10)
        assert "Ghost" not in page.inner_text("#queue")

    assert (line.path / "corrections.toml").read_text("utf-8").startswith(text)
    model = ifcopenshell.open(line.path / "model.ifc")
    products = {each.Name: each for each in model.by_type("IfcProduct")}
    assert not {"Ghost", "Stub"} & set(products) and products["Cabinet 1"].is_a("IfcSign")
    for name, asset in ("Mast A1", lost), ("Mast 6", shifted):
        place = auto_xyz2enh(model, *get_local_placement(products[name].ObjectPlacement)[:3, 3])
        assert place[:2] == pytest.approx(asset.position[:2], abs=0.03, rel=0)
    signed = [get_psets(each).get("Railtwin_Signoff") for each in model.by_type("IfcProduct")]
    assert [(each["By"], each["Remark"]) for each in signed if each] == [("Å. Reviewer", "<b>seen</b>")]


@pytest.mark.slow
def test_the_points_are_the_scans_in_every_colouring(line):
    track = line.assets.tracks[0]
    with serving(line.path, words=["review"]) as server:
        while (status := server.send("/api/status").json)["indexed"] < 1:
            assert not status["lack"]
        place = server.send("/api/place", track=track.id, chainage=100).json
        box = dict(zip("xyz", place["position"], strict=True), heading=place["heading"], along=5, across=1, most=50_000)
        for by in "height", "intensity", "colour", "class", "distance":
            reply = server.send("/api/points", by=by, **box)
            xyz = np.frombuffer(reply.body, "<f4", len(reply.body) // 5).reshape(-1, 3)
            colours, legend = (
                np.frombuffer(reply.body[xyz.nbytes :], "u1").reshape(-1, 3),
                reply.headers["Railtwin-Legend"],
            )
            heads = (abs(xyz[:, 2]) < 0.1) & (abs(abs(xyz[:, 1]) - 0.753) < 0.03)
            assert heads.sum() > 100 and (abs(xyz[:, :2]).max(0) <= [5, 1]).all()
            if by == "class":
                assert f"#{bytes(np.median(colours[heads], 0).astype('u1')).hex()}" == dict(json.loads(legend))["Rail"]
            if by == "distance":
                assert np.median(colours[heads, 1] > colours[heads, 0])  # green, on the model
        assert server.send("/api/points", by="height", **box | {"along": 1e4}).status == 422


def test_only_its_own_page_writes_and_no_other_edit_is_lost(tmp_path):
    folder = first_epoch(tmp_path / "twin").path
    file = folder / "corrections.toml"
    file.write_text(OWN)
    with serving(folder, words=["review"]) as server:
        secret = re.search(rb'data-secret="(.+?)"', server.send("/").body)[1].decode()
        own = {"Railtwin-Review": secret, "Content-Type": "application/json"}

        def delete(name, headers=own):
            return server.send("/api/edits", json.dumps({"table": "delete", "entry": {"asset": name}}), headers)

        for other in {"Railtwin-Review": ""}, {"Origin": "https://example.org"}, {"Host": "example.org"}:
            assert delete("Mast 1", own | other).status in (400, 403, 421)
        assert delete("Mast 99").status == 409 and file.read_text() == OWN

        first = delete("Mast 1").json["id"]
        file.write_text(file.read_text() + (by_hand := '\n[[delete]] # by hand\nasset = "Mast 2"\n'))
        assert "Mast 2" not in server.send("/api/twin").json["names"]
        assert delete("Mast 3").status == 200  # as from a second tab
        assert server.send(f"/api/edits/{first}/undo", b"", own).status == 200
        assert server.send(f"/api/edits/{first}/undo", b"", own).status == 409
        assert "is no longer there" in server.send("/api/status").json["lack"]
    assert file.read_text().startswith(OWN) and by_hand in file.read_text()
    names = [each["name"] for each in json.loads((folder / "assets.json").read_bytes())["masts"]]
    assert "Mast 1" in names and not {"Mast 2", "Mast 3"} & set(names)
