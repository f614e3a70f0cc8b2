"""Writes each of a twin's derived files."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_core import to_json

from exporters.graph import write_graph
from exporters.ifc import origin_of, write_ifc
from exporters.pieces import Workshop, one_by_one
from ontology.changes import Change
from twin.app.derive import Present
from twin.app.report import report_page
from twin.change.ground_surface import ground_squares
from twin.store.layout import ASSETS, CHANGES, GRAPH, MODEL, REPORT


def _write_assets(present: Present, path: Path, _: Workshop) -> None:
    with path.open("wb") as file:
        file.writelines([to_json(present.assets), b"\n"])


def _write_changes(present: Present, path: Path, _: Workshop) -> None:
    path.write_bytes(TypeAdapter(list[Change]).dump_json(present.changes, indent=2) + b"\n")


def _write_model(present: Present, path: Path, workshop: Workshop) -> None:
    assets, area = present.assets, present.boundary and present.boundary.area
    ground = ground_squares(present.occupancy(), origin_of(assets), area) if assets.tracks and present.occupancy else []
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
