"""Writes each of a twin's derived files."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_core import to_json

from exporters.graph import write_graph
from exporters.ground import ground_squares
from exporters.ifc import origin_of, write_ifc
from exporters.pieces import Workshop, one_by_one
from ontology.changes import Change
from ontology.model import Assets
from twin.app.derive import Present
from twin.app.report import report_page
from twin.app.workshop import CachedWorkshop
from twin.change.ground_surface import ground_vertices
from twin.runtime.memory import release
from twin.runtime.pool import Pool, threads
from twin.store.graph_store import indexed
from twin.store.layout import ASSETS, CHANGES, DERIVED, GRAPH, MODEL, REPORT

LONG = 8000.0  # m of track from which other processes and a cache save more than they cost
LONGEST = 80_000.0  # m of track up to which two files are in the making at a time, to use both cores


def _write_assets(present: Present, path: Path, _: Workshop) -> None:
    """A field at a time, as the whole text of a long line would take three times its size in memory."""
    fields = filter(None, (to_json(present.assets, include={name})[1:-1] for name in Assets.model_fields))
    with path.open("wb") as file:
        for index, field in enumerate(fields):
            file.writelines([b"," if index else b"{", field])
        file.write(b"}\n")


def _write_changes(present: Present, path: Path, _: Workshop) -> None:
    path.write_bytes(TypeAdapter(list[Change]).dump_json(present.changes, indent=2) + b"\n")


def _write_model(present: Present, path: Path, workshop: Workshop) -> None:
    assets, area = present.assets, present.boundary and present.boundary.area
    ground = (
        ground_squares(ground_vertices(present.occupancy()), origin_of(assets), area)
        if assets.tracks and present.occupancy
        else []
    )
    write_ifc(present.manifest, assets, path, present.changes, ground, present.signoffs, workshop)


def _write_graph(present: Present, path: Path, workshop: Workshop) -> None:
    write_graph(present.manifest, present.assets, path, present.history, present.inspection, present.signoffs, workshop)


def _write_report(present: Present, path: Path, _: Workshop) -> None:
    path.write_bytes(report_page(present))


WRITERS: dict[str, Callable[[Present, Path, Workshop], None]] = {
    ASSETS: _write_assets,
    CHANGES: _write_changes,
    MODEL: _write_model,
    GRAPH: _write_graph,
    REPORT: _write_report,
}


def write_files(present: Present, folder: Path, names: Sequence[str], workshop: Workshop = one_by_one) -> None:
    for name in names:
        WRITERS[name](present, folder / name, workshop)
        release()


def write_all(present: Present, twin: Path, work: Path, pool: Pool | None) -> set[str]:
    """Write a twin's derived files in `work`. Returns the keys of what a long line then has in its cache for them."""
    if (length := sum(track.alignment.length for track in present.whole.tracks)) < LONG:
        write_files(present, work, DERIVED)
        return set()
    release()
    with nullcontext(pool) if pool else threads(None) as workers, ThreadPoolExecutor(2) as two:
        workshop = CachedWorkshop(twin, workers)
        model = two.submit(write_files, present, work, [MODEL], workshop)
        if length > LONGEST:
            model.result()
            workers.stop_processes()
        _ = present.inspection
        release()
        write_files(present, work, [GRAPH], workshop)
        if model.done():
            workers.stop_processes()
        rest = two.submit(write_files, present, work, [ASSETS, CHANGES, REPORT])
        if length > LONGEST:
            rest.result()
        index = indexed(twin, work / GRAPH)
        rest.result()
        model.result()
        return {*workshop.used, index.name}
