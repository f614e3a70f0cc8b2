"""The page as a reader works it: picking, searching, printing, and on a phone."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from ontology.changes import Change
from ontology.inspection import RegisterRow
from pages import START, cells, make_inspection, plotted
from twins import make_manifest, make_railway

MARKED = "tbody tr[aria-current=true]"


@pytest.fixture
def busy(show):
    """`busy()` opens a report with 30 findings, a change and a row of the register."""
    assets, manifest = make_railway(), make_manifest()
    manifest.epochs.append(manifest.epochs[0].model_copy(update={"number": 2}))
    inspection, (first, second, *_) = make_inspection(assets, findings=30), assets.masts
    inspection.findings[5].could_be, inspection.findings[7].quantity = "immediate", "level_d2"
    inspection.findings[7].value, first.facts["lean"] = -0.0057, 0.012
    inspection.findings[7].sigma = 0.0005
    place = {"kind": "mast", "position": second.position, "name": second.name}
    inspection.register_match = [RegisterRow(status="missing", **place | {"name": "K 9"})]
    moved = {"movedEast": -0.2, "movedNorth": 0.2}
    changes = [Change(id="c", change="moved", asset=second.id, size=0.28, unit="m", facts=moved, **place)]
    return lambda **device: show(assets, inspection, manifest, device, changes=changes)


@pytest.mark.slow
def test_one_pick_is_shown_everywhere_and_kept_in_the_address(busy):
    with busy() as page:
        title = page.locator("#explanation h3").first
        page.click("#asset-list tr:has-text('Mast 1')")
        expect(page.locator("#explanation")).to_contain_text("12 mm/m")
        page.click("#changes tbody tr")
        assert cells(page, "changes")[0] == "Moved north-west"
        expect(title).to_have_text("Mast 2")
        expect(page.locator(MARKED)).to_have_count(1)
        page.click("#owner tbody tr")
        expect(page.locator("#explanation")).to_contain_text("K 9")
        page.locator("#findings tbody tr").nth(3).click()
        expect(title).to_have_text("Track 1")
        expect(page.locator("#section-plot")).to_be_hidden()  # rather than another place's
        expect(page.locator("#section-note")).to_contain_text("None was kept")

        page.click("nav >> text=Assets")
        page.reload()
        page.wait_for_selector("body[data-ready]")
        expect(page.locator("#picked")).to_contain_text("No. 4.")
        assert page.locator("#assets").bounding_box()["y"] == pytest.approx(46, abs=2)
        page.go_back()
        page.go_back()
        expect(page.locator("#picked")).to_contain_text("K 9")
        expect(page.locator(f"#owner {MARKED}")).to_have_count(1)


@pytest.mark.slow
def test_tables_sort_and_search_and_print_whole(busy):
    with busy() as page:
        for words, number in ("-5.7", "8"), ("12+60", "1"), ("finding-17", "18"), ("alert 1465", "1"):
            page.fill("#findings input", words)
            assert cells(page, "findings")[0] == number
        page.click("#findings >> text=Clear")
        expect(page.locator("#findings tbody tr").nth(5)).to_contain_text("could be immediate action")
        for first in "12+000.0", "12+300.0":
            page.click("#findings th >> text=Worst at")
            assert cells(page, "findings")[4] == first

        page.select_option("#findings select[aria-label=Verdict]", "Alert")
        expect(page.locator("#findings")).to_contain_text("filtered from 30")
        page.click("#asset-list tbody tr")
        page.emulate_media(media="print")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator("#findings tbody tr").count() == 30
        assert page.locator(":is(select, input, .hint, .controls button):visible").count() == 0
        assert page.locator("#explanation").evaluate("panel => panel.scrollHeight <= panel.clientHeight")
        expect(page.locator("#subtitle")).to_contain_text("km 12+000 to 12+300")


@pytest.mark.slow
def test_the_plan_names_its_assets_and_goes_to_a_chainage(busy):
    with busy() as page:
        area, was = page.locator("#plan-plot .nsewdrag"), np.ptp(plotted(page, "plan", "layout.xaxis.range"))
        area.hover(position={"x": 300, "y": 10}, force=True)
        page.mouse.down()
        area.hover(position={"x": 600, "y": 10}, force=True)  # level
        page.mouse.up()
        assert np.ptp(plotted(page, "plan", "layout.xaxis.range")) < was / 3

        page.fill("#go-to", "12+020")
        page.press("#go-to", "Enter")
        expect(page.locator("#picked")).to_have_text("Track 1 at km 12+020.0")
        marks = {each["name"]: each for each in plotted(page, "plan", "data.filter(t => t.marker)")}
        assert marks["Masts"]["marker"]["symbol"] != marks["Switch"]["marker"]["symbol"]
        assert "Mast 1" in marks["Masts"]["text"]
        page.select_option("#chart-track", label="Track 2")
        assert plotted(page, "chart", "layout.xaxis.range") == pytest.approx([START - 60, START + 100])
        assert page.locator("#chart-plot .x2tick").count() > 3  # the chainage stands over the strips too


def test_a_phone_shows_every_column_and_scrolls_over_the_charts(busy):
    with busy(viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True) as page:
        assert (
            page.evaluate("Math.max(...[...document.querySelectorAll('td')].map(e => e.getBoundingClientRect().right))")
            < 390
        )
        assert plotted(page, "chart", "layout.dragmode") is False
        for name in "plan", "section":
            legend, area = (page.locator(f"#{name}-plot .{part}").bounding_box() for part in ("legend", "nsewdrag"))
            assert legend["y"] >= area["y"] + area["height"]
        for tone in page.locator(".badge").evaluate_all("all => all.map(e => getComputedStyle(e).backgroundColor)"):
            parts = np.array(re.findall(r"\d+", tone), float) / 255
            luminance = ((parts + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722]
            assert 1.05 / (luminance + 0.05) >= 4.5  # of white on it, by WCAG
