"""Reports with known contents, and a browser that opens them with no network."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from ontology.inspection import (
    QUANTITIES,
    Criteria,
    CrossSection,
    Defect,
    Gap,
    Inspection,
    Limit,
    Series,
    SurveyQuality,
)
from twins import beside

START = 12_000.0  # the chainage of every track's start
WIDE, PEAK = 1.435 + 0.030, 0.2  # the gauge at one station of the first track, which lies at this share of its length
QUIET = ["--disable-quic", "--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
NO_WEBGL = """const canvas = HTMLCanvasElement.prototype, get = canvas.getContext;
canvas.getContext = function (kind, ...more) { return kind === "2d" ? get.call(this, kind, ...more) : null; };"""


def make_inspection(assets, *, findings=1, quantities=("gauge", "cant", "level_d2", "wire_height")):
    """Noise on every track, and one wide spot. It is the first of `findings`; of the others the scan cannot tell."""
    random, series, first = np.random.default_rng(1), [], assets.tracks[0]
    for track in assets.tracks:
        stations = np.arange(0, track.alignment.length, 0.5)
        for quantity in quantities:
            values = random.normal(1.435 * (quantity == "gauge"), 0.5 / QUANTITIES[quantity].scale, len(stations))
            if quantity == "gauge" and track is first:
                values[round(PEAK * len(stations))] = WIDE
                spot = stations[round(PEAK * len(stations))]
            series.append(
                Series(
                    quantity=quantity,
                    track=track.id,
                    stations=stations.tolist(),
                    chainage=(stations + START).tolist(),
                    values=[None, None, *values[2:].tolist()],
                    sigma=[None, None] + [0.5 / QUANTITIES[quantity].scale] * (len(stations) - 2),
                    limits=[Limit(level="alert", low=1.43, high=1.46)] if quantity == "gauge" else [],
                )
            )
    places = [spot, *np.linspace(0, first.alignment.length, findings - 1).tolist()]
    defects = [
        Defect(
            id=f"finding-{i}",
            quantity="gauge",
            verdict="cannot tell" if i else "alert",
            could_be="alert",
            track=first.id,
            station=station,
            chainage=START + station,
            start=START + station - 1,
            end=START + station + 1,
            position=beside(first, station, 0),
            value=1.455 if i else WIDE,
            sigma=0.0061 if i else 0.0005,
            limit=1.46,
            text=f"The gauge of {first.name} is wide.",
        )
        for i, station in enumerate(places)
    ]
    box = [(-1.6, 0), (-1.6, 4), (1.6, 4), (1.6, 0), (-1.6, 0)]
    slices = {"track": first.id, "rails": [(-0.75, 0), (0.75, 0)], "outline": box, "points": [(3, 1), (3, 2)]}
    shares = {"measured": 0.9, "estimated": 0.08, "bridged": 0.02, "gaps": [Gap(start=START + 3, end=START + 8)]}
    return Inspection(
        criteria=Criteria(
            speed=120, speed_assumed=True, limits="A set", limits_assumed=True, outline="G1", outline_assumed=False
        ),
        findings=defects,
        series=series,
        sections=[
            CrossSection(station=0, chainage=START, title="Plain track", **slices),
            CrossSection(station=spot, chainage=START + spot, title="The wide spot", defect="finding-0", **slices),
        ],
        quality=[
            SurveyQuality(track=first.id, chainage=[START, START + 50], density=[400, 420], noise=0.004, **shares)
        ],
    )


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("no chromium on PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@contextmanager
def opened(browser, address, webgl=False, **options):
    """The page, once it is drawn. It fails if the page logs an error, or asks for what is not under its own address."""
    faults, own = [], ("data:", "blob:", address.partition("?")[0])
    with browser.new_context(viewport={"width": 1280, "height": 900}, **options) as context:
        if not webgl:  # drawing in 3D without a graphics card takes seconds
            context.add_init_script(NO_WEBGL)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.faults = faults
        try:
            page.goto(address)
            page.wait_for_selector("body[data-ready]")
            yield page
        finally:
            assert faults == []
