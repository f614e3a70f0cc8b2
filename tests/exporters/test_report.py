"""The page, in headless Chromium. `opened` fails a test on any console error or request for another address."""

import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

from export_files import save
from histories import next_epoch
from ontology.chainage import Equation, written
from ontology.changes import Change, Registration
from ontology.inspection import Control, ControlResidual, DesignMatch, RegisterRow
from ontology.manifest import Disagreement, Passes
from ontology.model import Assets
from pages import CREEPING, REACHES, START, WIDE, cells, make_dated_inspection, make_inspection, opened, plotted
from servers import serving
from twins import DAYS, make_alignment, make_assets, make_dated_railway, make_manifest, make_railway

MARKUP = '</script><script>document.title="run"</script><img src=x><a href="x">%{x} @@style@@'
TOKEN = "a-token-for-these-tests"


def line_of(page):
    """The first strip's line, and the band round it."""
    band, line = plotted(page, "chart", "data.slice(0, 2).map(({x, y}) => [x, y])")
    return np.array(line, float), np.array(band, float)


@pytest.mark.slow
def test_picking_a_finding_shows_it_in_every_view(show):
    assets = make_railway()
    inspection = make_inspection(assets, findings=2)
    wide = inspection.findings[0]
    with show(assets, inspection) as page:
        km = written(wide.chainage)
        expect(page.locator(".lead")).to_contain_text(f"gauge, on Track 1 at km {km}. For 1 further place")
        expect(page.locator("#summary")).to_contain_text("120 km/h (assumed)")
        expect(page.locator("#summary")).to_contain_text("Unknown without control points")
        wanted = ["1", "Alert", "Gauge", "Track 1", km, "2 m", "1465.0 ± 1.0 mm", "1460 mm", "undated", "undated"]
        assert cells(page, "findings") == wanted
        assert page.locator("#trends").count() == 0
        expect(page.locator("#findings tbody tr").last).to_contain_text("1455 ± 12 mm")

        page.select_option("#chart-track", label="Track 2")
        page.click("#findings tbody tr")
        expect(page.locator("#picked")).to_contain_text(wide.text)
        expect(page.locator("#plan-plot")).to_be_in_viewport()
        marks = {name: (x[0], y[0]) for name, x, y in plotted(page, "plan", "data.map(t => [t.name, t.x, t.y])")}
        middle = [np.mean(plotted(page, "plan", f"layout.{axis}axis.range")) for axis in "xy"]
        assert marks["Picked"] == marks["Alert"] == pytest.approx(middle)
        assert np.hypot(*middle) == pytest.approx(wide.station, abs=0.1)  # the plan starts at the track's start
        assert np.mean(plotted(page, "chart", "layout.xaxis.range")) == pytest.approx(wide.chainage)
        assert {1430, 1460} <= {round(shape["y0"]) for shape in plotted(page, "chart", "layout.shapes")}
        expect(page.locator("#section-choice option:checked")).to_contain_text("The wide spot")
        page.locator("#space").scroll_into_view_if_needed()
        expect(page.locator("#space")).to_contain_text("needs WebGL")

        (x, y), band = line_of(page)
        gauge = inspection.series[0]
        at = np.searchsorted(gauge.chainage, x - 1e-6)
        np.testing.assert_allclose(y, np.array(gauge.values, float)[at] * 1000, atol=0.0051)
        assert np.isnan(y[:2]).all()
        assert np.nanmax(band[1]) == pytest.approx(WIDE * 1000 + 0.98)


@pytest.mark.slow
def test_the_mouse_picks_and_zooms_in_the_plots(show):
    assets = make_railway()
    inspection = make_inspection(assets, quantities=["gauge"])
    with show(assets, inspection) as page:
        whole = {name: plotted(page, name, "layout.xaxis.range") for name in ("plan", "chart")}
        for name in whole:
            page.locator(f"#{name}-plot .scatterlayer .point").last.click(force=True, delay=50)
            expect(page.locator("#picked")).to_contain_text(inspection.findings[0].text)
            page.click("#whole")
            assert plotted(page, name, "layout.xaxis.range") == pytest.approx(whole[name])

            area, was = page.locator(f"#{name}-plot .nsewdrag"), np.ptp(whole[name])
            area.hover(position={"x": 300, "y": 10}, force=True)
            page.mouse.down()
            area.hover(position={"x": 500, "y": 40}, force=True)
            page.mouse.up()
            span = f"document.getElementById('{name}-plot').layout.xaxis.range.reduce((from, to) => to - from)"
            page.wait_for_function(f"() => {span} < {was / 2}")

        page.set_viewport_size({"width": 700, "height": 900})
        for name in "plan", "chart", "section":
            page.wait_for_function("id => document.querySelector(`#${id}-plot svg`).clientWidth < 700", arg=name)
            assert page.locator(f"#{name}-plot").bounding_box()["height"] > 150
        across, up = (np.ptp(plotted(page, "plan", f"layout.{axis}axis.range")) for axis in "xy")
        area = page.locator("#plan-plot .nsewdrag").bounding_box()
        assert across / area["width"] == pytest.approx(up / area["height"], rel=0.01)


def over_time(page):
    """The traces of the chart over time, by name."""
    return {name: (x, y) for name, x, y in plotted(page, "time", "data.map(t => [t.name, t.x, t.y])")}


@pytest.mark.slow
def test_everything_has_its_date(show):
    manifest, assets = make_dated_railway()
    first, second, third, last = map(str, DAYS)
    apart = Disagreement(rms=0.0194, largest=0.0303, largest_at=(10.2, 20.0), adjusted=True, left=0.0012)
    manifest.epochs[1].passes = Passes(told_by="time", count=3, length=686.0, across=apart, up=apart)
    with show(assets, make_dated_inspection(assets), manifest) as page:
        assert cells(page, "findings")[-2:] == [third, last]
        assert cells(page, "findings .table:last-of-type")[-3:] == [first, first, second]
        assert cells(page, "quality")[1:] == [last, "420", "4.0", "80 %", "8 %", "2 %", "10 %", "1"]
        misfit = page.locator("#quality tr", has_text="Across").locator("td").all_inner_texts()
        assert [text.strip() for text in misfit] == [
            "2",
            "3, by time",
            "686",
            "Across",
            "19.4",
            "30.3",
            "10, 20",
            "Yes",
            "1.2",
        ]
        assert cells(page, "owner")[::6] == ["P1", "Blunder"]
        expect(page.locator("#section-choice option:checked")).to_have_text(f"Plain track ({last})")
        expect(page.locator("#asset-list tr", has_text="Mast 1")).to_contain_text(second)
        hovers = plotted(page, "chart", "data[1].hovertext")
        assert [hovers[i][-10:] for i in (204, 205, 264, 265)] == [last, third, third, last]
        page.click("#asset-list tbody tr")
        expect(page.locator("#explanation")).to_contain_text(f"{last} (90 %), {third} (10 %)")


@pytest.mark.slow
def test_a_trend_or_any_place_is_charted_over_time(show):
    manifest, assets = make_dated_railway()
    inspection, days = make_dated_inspection(assets), list(map(str, DAYS))
    inspection.trends[1].text = assets.masts[1].name = MARKUP
    with show(assets, inspection, manifest) as page:
        assert cells(page, "trends")[3:] == ["4.0 ± 0.7 mm", "3", days[1], "Alert", "1460 mm", str(REACHES)]
        traces = over_time(page)
        assert traces["Surveys"] == (days[1:], pytest.approx(np.multiply(CREEPING, 1000)))
        assert traces["Not part of the trend"] == (days[:1], pytest.approx([WIDE * 1000]))
        x, y = traces["Trend, 4.0 ± 0.7 mm a year"]
        assert (x[1][:10], y[:2]) == (str(REACHES), pytest.approx([1440, 1460], abs=0.02))
        assert sorted(round(shape["y0"]) for shape in plotted(page, "time", "layout.shapes")) == [1430, 1460]

        page.locator("#trends tbody tr").last.click()
        expect(page.locator("#time-place")).to_have_text(MARKUP)
        expect(page.locator("#time-choice option:checked")).to_have_text(f"Mast lean, {MARKUP}")
        expect(page.locator("#time-plot")).to_be_in_viewport()
        page.select_option("#time-choice", label="Gauge")
        assert over_time(page)["Surveys"][0] == days[:3]  # the last survey saw no gauge here

        page.click("#findings .table:last-of-type tbody tr")
        expect(page.locator("#picked")).to_contain_text(f"Closed ({days[1]})")
        assert over_time(page)["Surveys"][1] == pytest.approx(np.multiply([WIDE, *CREEPING], 1000))

        page.click("#whole")
        page.locator("#chart-plot .nsewdrag").nth(1).click(position={"x": 900, "y": 20}, force=True, delay=50)
        expect(page.locator("#time-choice option:checked")).to_have_text("Cant")
        km = page.inner_text("#time-place").split("+")[1]
        cant = inspection.series[1].values[round(float(km) * 2)]
        assert over_time(page)["Surveys"] == (days, pytest.approx([cant * 1000] * 4, abs=0.0051))

        page.select_option("#chart-track", label="Track 2")
        page.wait_for_timeout(500)  # or plotly takes the two clicks for a double one
        page.locator("#chart-plot .nsewdrag").first.click(force=True, delay=50)
        expect(page.locator("#time-place")).to_contain_text("no history")
        assert page.locator("main script, main img, svg a").count() == 0


@pytest.mark.slow
def test_undated_surveys_are_charted_by_epoch_and_moved_ground_has_its_figures(show):
    manifest, assets = make_dated_railway()
    inspection = make_dated_inspection(assets)
    inspection.trends, inspection.findings = [], []
    inspection.history[0].dates[0] = None
    place = {"position": assets.masts[0].position, "size": 0.03, "unit": "m", "facts": {"settlement": 0.03}}
    changes = [Change(id="c", change="moved", kind="ground", name="Ground", **place)]
    fit = Registration(basis="4 control points", anchors=0, mean_shift=(0, 0, 0), largest_shift=0.04, residual=None)
    with show(assets, inspection, manifest, changes=changes, registration=fit) as page:
        assert over_time(page)["Surveys"][0] == ["Epoch 1", *map(str, DAYS[1:])]
        assert cells(page, "changes")[:3] == ["Moved 30 mm down", "Ground", "Ground: settlement 30 mm"]
        expect(page.locator("#changes")).to_contain_text("4 control points. The survey was moved by up to 40 mm.")


def test_names_stay_text_in_every_part(show):
    assets, manifest = make_railway(), make_manifest()
    for thing in *assets.tracks, *assets.named():
        thing.name = MARKUP
    track, mast = assets.tracks[0].id, assets.masts[0]
    mast.facts["owner"] = mast.reasons[0].rule = assets.classes[mast.type].label = MARKUP
    inspection, named = make_inspection(assets), {"name": MARKUP, "kind": "mast", "position": mast.position}
    inspection.notes, inspection.criteria.outline, inspection.series[0].note = [MARKUP], MARKUP, MARKUP
    inspection.register_match = [RegisterRow(status="missing", **named)]
    inspection.control = Control(residuals=[ControlResidual(across=0.012, **named)], plan=0.012, height=None)
    inspection.design = [DesignMatch(track=track, alignment=MARKUP, start=0, end=9, largest_slew=0, largest_lift=None)]
    manifest.epochs[0].sources[0].path = "C:\\private\\line.laz"
    manifest.epochs.append(manifest.epochs[0].model_copy(update={"number": 2}))
    changes = [Change(id="c", change="tilted", size=0.02, unit="rad", track=track, chainage=(12005, 12005), **named)]
    fit = Registration(basis=MARKUP, anchors=3, mean_shift=(0, 0, 0), largest_shift=0.04, residual=0.002)
    with show(assets, inspection, manifest, changes=changes, registration=fit) as page:
        assert cells(page, "changes")[:6] == ["Tilted", "Mast", MARKUP, MARKUP, "12+005", "20.0 mm/m"]
        page.select_option("#assets select[aria-label=Class]", MARKUP)
        page.click("#asset-list tbody tr")
        for part in ".lead", "#findings", "#picked", "#explanation", "#owner", "#quality", "#density-plot .legend":
            expect(page.locator(part)).to_contain_text(MARKUP)
        masts = {"curveNumber": plotted(page, "plan", "data.findIndex(t => t.name == 'Masts')"), "pointNumber": 0}
        page.evaluate("point => Plotly.Fx.hover('plan-plot', [point])", masts)
        expect(page.locator("#plan-plot .hovertext")).to_contain_text(MARKUP[:50])
        expect(page.locator("#summary")).to_contain_text("12 mm in plan")
        assert page.locator("main script, main img, svg a").count() == 0
        assert page.title() == "Railway inspection report"
        assert "private" not in page.inner_text("body")


@pytest.mark.slow
def test_a_long_line_draws_only_what_fits_and_loses_no_peak(show):
    assets = make_assets(make_alignment([(8000, None, None), (4000, 9000, 9000), (8000, None, None)]), step=1.0)
    with show(assets, make_inspection(assets, findings=3000, quantities=["gauge", "cant"])) as page:
        expect(page.locator("#subtitle")).to_contain_text("km 12+000 to 32+000")
        (x, y), _ = line_of(page)
        assert len(x) <= 1200
        assert (x[np.nanargmax(y)], np.nanmax(y)) == pytest.approx((START + 4000, WIDE * 1000))
        assert page.locator("*").count() < 5000
        marks = np.sort(plotted(page, "plan", "data.find(t => t.name == 'Cannot tell').x"))
        assert marks[-1] - marks[0] > 19_000
        assert np.diff(marks).max() < 300  # thinning leaves no stretch looking sound

        page.select_option("#findings select[aria-label=Verdict]", "Cannot tell")
        page.click("#findings >> text=Next")
        expect(page.locator("#findings")).to_contain_text("11 to 20 of 2999")
        page.fill("#findings input", "32+000.0")
        assert cells(page, "findings")[0] == "3000"

        page.locator("#chart-plot").evaluate("plot => Plotly.relayout(plot, {'xaxis.range': [15900, 16100]})")
        assert np.diff(line_of(page)[0][0]) == pytest.approx(0.5)


def test_an_empty_twin_says_so(browser, tmp_path):
    with opened(browser, (save(tmp_path / "twin", Assets(), None).path / "report.html").as_uri(), offline=True) as page:
        expect(page.locator(".lead")).to_have_text("No railway was found in the scans.")
        expect(page.locator("#subtitle")).to_contain_text("Local coordinates")


@pytest.mark.slow
def test_a_built_twins_page_shows_its_scan_and_assets(browser, built, simulated):
    made = built(simulated("mainline", "mobile", 1, length=170))
    with opened(browser, (made.path / "report.html").as_uri(), webgl=True, offline=True) as page:
        page.fill("#assets input", f"{made.assets.masts[0].name} Mast")
        page.click("#asset-list tbody tr")
        expect(page.locator("#explanation")).to_contain_text(made.assets.masts[0].reasons[0].because[0])
        sentences = page.locator("#explanation ul:visible li").all_inner_texts()
        assert 0 < len(sentences) < 8 and all(each.endswith(".") and "rt:" not in each for each in sentences)
        under_the_mast = """async plot => {
            const image = Object.assign(new Image(), {src: plot.layout.images[0].source});
            await image.decode();
            const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
            context.drawImage(image, 0, 0);
            return [...context.getImageData(image.width / 2, image.height / 2, 1, 1).data];
        }"""
        *colour, opacity = page.locator("#plan-plot").evaluate(under_the_mast)
        assert opacity == 255
        assert max(colour) < 200  # darker than any ground
        page.locator("#space-plot").scroll_into_view_if_needed()
        expect(page.locator("#space-plot .gl-container canvas")).to_be_visible(timeout=30_000)
        assert plotted(page, "space", "data.map(t => t.name)") == ["Scan", "Rails", "Wires", "Assets", "Picked"]


@pytest.mark.slow
def test_the_served_page_asks_queries_and_changes_epoch(browser, tmp_path):
    assets = make_railway()
    folder = save(tmp_path / "twin", assets).path
    mast, manifest = assets.masts[0], make_manifest()
    next_epoch(folder, lambda later: setattr(later.masts[0], "name", "<script>") or [])
    login = {"username": "", "password": TOKEN}
    with serving(folder, TOKEN) as server, opened(browser, server.address, http_credentials=login) as page:
        for epoch, name in ("2", "<script>"), ("1", "Mast 1"):
            if page.input_value("#epoch") != epoch:
                page.select_option("#epoch", epoch)
                page.wait_for_url(f"**/?epoch={epoch}")
                page.wait_for_selector("body[data-ready]")
            page.fill("#query-text", f"SELECT ?name {{ :{mast.id} rdfs:label ?name }}")
            page.click("#query-run")
            expect(page.locator("#query-answer td")).to_have_text(name)
        with page.expect_download() as download:
            page.click("#downloads >> text=assets.csv")
        assert "Mast 1" in download.value.path().read_text()
        assert download.value.suggested_filename == f"twin-{manifest.id[:8]}-{manifest.epochs[0].date}-assets.csv"
        assert "Survey sheets" in page.locator("#downloads h3").all_inner_texts()

        asked = 'SELECT ?sum ?none { BIND("=1+1" AS ?sum) OPTIONAL { ?any rt:heigth ?none } }'
        page.fill("#query-text", asked)
        page.reload()
        expect(page.locator("#query-text")).to_have_value(asked)
        page.wait_for_selector("body[data-ready]")
        page.click("#query-run")
        expect(page.locator("#query-answer")).to_contain_text("did you mean rt:height")
        with page.expect_download() as download:
            page.click("text=Save as answer.csv")
        assert download.value.path().read_text("utf-8-sig").split() == ['"sum","none"', '"\'=1+1",""']

        page.fill("#query-text", "DROP ALL")
        page.click("#query-run")
        expect(page.locator(".refusal")).to_contain_text("cannot be changed")
        assert "400" in page.faults.pop()  # the browser logs every refusal

        (folder / "corrections.toml").write_text("[line]\nsped = 80\n")
        for address, cause in ("", "did you mean 'speed'"), ("?epoch=9", "epoch 9"):
            page.goto(server.address + address)
            expect(page.locator("h1")).to_have_text("This page cannot be shown")
            expect(page.locator(".refusal")).to_contain_text(cause)
            assert "status of 4" in page.faults.pop()
            (folder / "corrections.toml").write_text("")


def test_the_same_twin_gives_the_same_bytes_without_importing_plotly(tmp_path):
    folder = save(tmp_path / "twin", make_railway()).path
    written = (folder / "report.html").read_bytes()
    (folder / "report.html").unlink()
    code = "import sys, twin; twin.refresh(sys.argv[1]); assert not {'plotly', 'fastapi'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code, folder], check=True)
    assert (folder / "report.html").read_bytes() == written


@pytest.mark.parametrize("notation", ["km", "miles", "stations"])
@pytest.mark.slow
def test_the_page_writes_the_owners_chainage_as_the_files_do(show, notation):
    assets = make_railway()
    inspection, ruler = make_inspection(assets, findings=9), assets.tracks[0].ruler
    ruler.notation, ruler.equations = (
        notation,
        [Equation(running=START + 100, back=START + 100, ahead=13_000, post=True)],
    )
    with show(assets, inspection) as page:
        shown = page.locator("#findings td:nth-child(5)").all_inner_texts()
        assert [each.strip() for each in shown] == [ruler.text(each.chainage) for each in inspection.findings]
        places, labels = (
            plotted(page, "chart", "layout.xaxis.tickvals"),
            plotted(page, "chart", "layout.xaxis.ticktext"),
        )
        assert labels == [ruler.text(each, 0) for each in places] and places[0] < START + 100 < places[-1]
