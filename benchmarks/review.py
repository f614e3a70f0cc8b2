"""The workbench in a browser, on a long line."""

import shutil
from collections.abc import Callable, Iterator
from statistics import median
from time import perf_counter

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.bench import Bench, size_of
from benchmarks.meter import peak_resident
from benchmarks.scaling import LONG
from benchmarks.timing import JobError, Lines
from benchmarks.web import running

PLACES = 5
PATIENCE = 900_000  # ms


def review(bench: Bench) -> Lines:
    """Jumps and edits on 20 km, each until the plan and the cross-section show it; and the server's memory."""
    if not (chromium := shutil.which("chromium")):
        yield "Skipped, as it needs Chromium: apt install chromium"
        return
    scans = bench.scans[0] if bench.scans else bench.line(LONG)
    folder, start = shutil.copytree(bench.twin_of(scans), bench.scratch / "reviewed"), perf_counter()
    with running("review", folder) as (address, process), sync_playwright() as driver:
        # With no graphics card, a browser's own drawing in 3D would be all that is timed.
        page = driver.chromium.launch(executable_path=chromium, args=["--disable-3d-apis"]).new_page()
        page.set_default_timeout(PATIENCE)
        page.goto(address)
        page.wait_for_selector("body[data-settled=true]")
        times = {"start, and index the points": [perf_counter() - start]}
        for name, took in _work(page, np.random.default_rng(bench.seed)):
            times.setdefault(name, []).append(took)
        for name, every in times.items():
            yield {"input": size_of(scans), "job": name, "s": f"{median(every):.2f}", "longest, s": f"{max(every):.2f}"}
        yield f"The server's peak, with what it has running: {peak_resident(psutil.Process(process)) / 1e9:.2f} GB"


def _work(page: Page, random: np.random.Generator) -> Iterator[tuple[str, float]]:
    def timed(act: Callable[[], object], said: str = "") -> float:
        """Until the page has `said` that it shows an edit, or else is idle."""
        start = perf_counter()
        act()
        shown = (
            "said => said ? message.textContent.startsWith(said) || message.className : document.body.ariaBusy < 't'"
        )
        page.wait_for_function(shown, arg=said)
        took = perf_counter() - start
        page.wait_for_selector("body[aria-busy=false]")
        if page.get_attribute("#message", "class") == "refusal":
            raise JobError(page.inner_text("#message"))
        return took

    def click() -> None:
        page.click("#plan-plot", force=True)

    def key(name: str, said: str = "") -> float:
        return timed(lambda: page.keyboard.press(name), said)

    for share in random.uniform(0.05, 0.95, PLACES):
        page.fill("#chainage", f"{share * float(page.get_attribute('#slider', 'max')) / 1000:.3f}")
        yield "jump to a chainage", key("Enter")
        yield "slide the cross-section", key("ArrowRight")
        key("i")
        page.set_checked("#fit", False)
        yield "add a mast", timed(click, "Added")
        key("v"), timed(click), page.fill("#by", "Benchmark"), key("Enter")
        yield "sign it off", key("a", "Accepted")
        yield "undo", key("u", "Undone: Accepted")
        yield "undo", key("u", "Undone: Added")
        key("s")
        yield "split the track", timed(click, "Split")
        yield "undo", key("u", "Undone")
        yield "next place of the queue", key("n")
