"""Times the writing of a twin's page, the page in Chromium, and the server against `twin.query`.

python benchmarks/server.py TWIN
"""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

from playwright.sync_api import sync_playwright

import twin
from twin.reporting import report_page

RUNS = 5
QUERY = "SELECT ?mast ?name { ?mast a rt:Mast ; rdfs:label ?name }"


def timed(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter, runs: int = RUNS) -> float:
    times = []
    for _ in range(runs):
        start = clock()
        work()
        times.append(clock() - start)
    return statistics.median(times)


def time_page(opened: twin.Twin) -> None:
    size = len(report_page(opened.present)) / 1e6
    writing = timed(lambda: report_page(opened.present), time.process_time)
    print(f"{len(opened.present.inspection.findings)} findings, {size:.1f} MB, written in {writing:.3f} s of CPU")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        address = (opened.path / "report.html").resolve().as_uri()
        print(f"opened in {timed(lambda: (page.goto(address), page.wait_for_selector('[data-ready]'))):.2f} s")
        for name, button in ("a finding picked", "#findings tbody tr"), ("the whole line drawn", "#whole"):
            if page.locator(button).count():
                print(f"{name} in {timed(lambda button=button: page.dispatch_event(button, 'click')):.2f} s")


def time_server(folder: Path) -> None:
    cold = timed(lambda: twin.query(folder, QUERY))
    print(f"{'twin.query':16}{cold * 1000:8.1f} ms")
    command = [sys.executable, "-m", "twin", "serve", folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(word for word in server.stdout.readline().split() if word.startswith("http://"))
            for path in f"sparql?{urlencode({'query': QUERY})}", "api/assets?class=Mast", "api/findings", "":
                first, later = (timed(lambda path=path: urlopen(address + path).read(), runs=n) for n in (1, 5 * RUNS))
                name = path.partition("?")[0]
                print(f"/{name:15}{later * 1000:8.1f} ms {later / cold:6.3f} x, and {first:.2f} s the first time")
        finally:
            server.terminate()


if __name__ == "__main__":
    measured = twin.Twin(sys.argv[1])
    measured.repair()
    time_page(measured)
    time_server(measured.path)
