"""The server over HTTP, and the page in a browser."""

import json
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from playwright.sync_api import sync_playwright

import twin
from benchmarks.bench import Bench, size_of
from benchmarks.scaling import LONG
from benchmarks.timing import JobError, Lines, railtwin, seconds
from benchmarks.twins import MASTS

REQUESTS = 25  # of each kind, which is well under the server's limit on their rate
WITHIN = """SELECT ?signal ?asset {
  ?signal a rt:Signal ; GEOMETRY/geo:asWKT ?here . ?asset a rt:Asset ; GEOMETRY/geo:asWKT ?there
  FILTER(?asset != ?signal && geof:distance(?here, ?there, uom:metre) <= 50) }"""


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


def spatial(bench: Bench) -> Lines:
    """All assets within 50 m of each signal on 20 km, at /sparql: by the shipped query, and by a plain filter."""
    scans = bench.scans[0] if bench.scans else bench.line(LONG)
    questions = {"near": "api/queries/near?place=Signal&metres=50"}
    for name, geometry in ("CRS84", "geo:hasDefaultGeometry"), ("the survey's system", "rt:surveyGeometry"):
        questions[f"geof:distance in {name}"] = f"sparql?{urlencode({'query': WITHIN.replace('GEOMETRY', geometry)})}"
    for name, path in questions.items():
        with served(bench.twin_of(scans)) as (get, _):
            loading = seconds(partial(get, "sparql?query=ASK%7B%7D"), 1)
            first, later = (seconds(partial(get, path), runs) for runs in (1, bench.runs))
            rows = len(json.loads(get(path))["results"]["bindings"])
        times = {"s": later, "first time, s": first, "loading the graph, s": loading}
        yield {"input": size_of(scans), "job": name, "rows": f"{rows}"} | {k: f"{v:.2f}" for k, v in times.items()}


@contextmanager
def running(command: str, folder: Path) -> Iterator[tuple[str, int]]:
    """The address and the process id of a new `serve` or `review` of this twin."""
    words = railtwin(command, folder, "--port", 0)
    with subprocess.Popen(map(str, words), stdout=subprocess.PIPE, text=True) as served:
        try:
            address = next((word for word in served.stdout.readline().split() if word.startswith("http://")), None)
            if address is None:
                raise JobError(f"railtwin {command} did not start")
            yield address, served.pid
        finally:
            served.terminate()


@contextmanager
def served(folder: Path) -> Iterator[tuple[Callable[[str], bytes], int]]:
    """A function that gets a path from a new server of this twin, and its process id."""
    with running("serve", folder) as (address, pid):
        yield (lambda path: build_opener(ProxyHandler({})).open(address + path).read()), pid


def _requests(folder: Path) -> list[tuple[str, float, float]]:
    with served(folder) as (get, _):
        paths = f"sparql?{urlencode({'query': MASTS})}", "api/assets?class=Mast", "api/findings", ""
        return [(path.partition("?")[0], *(seconds(partial(get, path), n) for n in (1, REQUESTS))) for path in paths]


def _browsing(chromium: str, report: Path, runs: int) -> list[tuple[str, float]]:
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        opening = seconds(lambda: (page.goto(report.as_uri()), page.wait_for_selector("[data-ready]")), runs)
        return [(f"open the page of {report.stat().st_size / 1e6:.1f} MB", opening)] + [
            (name, seconds(partial(page.dispatch_event, button, "click"), runs))
            for name, button in (("pick a finding", "#findings tbody tr"), ("draw the whole line", "#whole"))
            if page.locator(button).count()
        ]
