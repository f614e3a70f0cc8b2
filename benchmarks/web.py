"""The server over HTTP, and the page in a browser."""

import shutil
import subprocess
from functools import partial
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from playwright.sync_api import sync_playwright

import twin
from benchmarks.bench import Bench, size_of
from benchmarks.timing import JobError, Lines, railtwin, seconds
from benchmarks.twins import MASTS

REQUESTS = 25  # of each kind, which is well under the server's limit on their rate


def server(bench: Bench) -> Lines:
    """Requests against `twin.query`, which loads the graph each time. Then the page in Chromium."""
    for place in bench.places():
        folder, given = bench.twin_of(place.first()), size_of(place.first())
        cold = seconds(partial(twin.query, folder, MASTS), bench.runs)
        yield {"input": given, "job": "twin.query", "ms": f"{cold * 1000:.1f}"}
        for name, first, later in _requests(folder):
            times = {
                "ms": f"{later * 1000:.1f}",
                "ratio": f"{later / cold:.3f}",
                "first time, ms": f"{first * 1000:.0f}",
            }
            yield {"input": given, "job": f"GET /{name}"} | times
        if chromium := shutil.which("chromium"):
            for name, took in _browsing(chromium, folder / "report.html", bench.runs):
                yield {"input": given, "job": name, "ms": f"{took * 1000:.0f}"}
        else:
            yield "Skipped the page, which needs Chromium: apt install chromium"


def _requests(folder: Path) -> list[tuple[str, float, float]]:
    direct, times = build_opener(ProxyHandler({})), []
    with subprocess.Popen(
        map(str, railtwin("serve", folder, "--port", 0)), stdout=subprocess.PIPE, text=True
    ) as served:
        try:
            address = next((word for word in served.stdout.readline().split() if word.startswith("http://")), None)
            if address is None:
                raise JobError("railtwin serve did not start")
            for path in f"sparql?{urlencode({'query': MASTS})}", "api/assets?class=Mast", "api/findings", "":
                first, later = (seconds(lambda p=path: direct.open(address + p).read(), n) for n in (1, REQUESTS))
                times.append((path.partition("?")[0], first, later))
        finally:
            served.terminate()
    return times


def _browsing(chromium: str, report: Path, runs: int) -> list[tuple[str, float]]:
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        opening = seconds(lambda: (page.goto(report.as_uri()), page.wait_for_selector("[data-ready]")), runs)
        return [(f"open the page of {report.stat().st_size / 1e6:.1f} MB", opening)] + [
            (name, seconds(partial(page.dispatch_event, button, "click"), runs))
            for name, button in (("pick a finding", "#findings tbody tr"), ("draw the whole line", "#whole"))
            if page.locator(button).count()
        ]
