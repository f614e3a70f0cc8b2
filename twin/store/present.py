"""The present state: how it follows from the epochs and the owner's corrections, and the files that show it."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from ontology.errors import RailtwinError
from ontology.manifest import Manifest
from twin.store.files import CORRECTIONS

if TYPE_CHECKING:  # these bring numpy, which a query of an up-to-date twin does without
    from ontology.changes import Change
    from ontology.history import Record
    from ontology.inspection import Inspection, RegisterRow
    from ontology.model import Assets
    from twin.change import Evidence
    from twin.store.folder import Twin

ASSETS, CHANGES, MODEL, GRAPH = "assets.json", "changes.json", "model.ifc", "graph.ttl"
REPORT = "report.html"


@dataclass(frozen=True)
class Present:
    """All that the derived files are made from."""

    manifest: Manifest
    assets: "Assets"
    history: list["Record"]  # one per epoch
    inspect: Callable[[], "Inspection"]
    evidence: Callable[[], "Evidence"] | None = None  # reads the last epoch's, if it kept any
    register: list["RegisterRow"] | None = None  # how the owner's matched, if there is one

    @cached_property
    def inspection(self) -> "Inspection":
        return self.inspect()

    @property
    def changes(self) -> list["Change"]:
        return self.history[-1].changes


def derive(twin: "Twin") -> Present:
    """The one place where what the surveys found meets what the owner says."""
    from twin.corrections import correct, refuse_shared_names

    assets, history = correct(twin, twin.corrections)
    register = None
    if twin.corrections.line.register_:
        from twin.store.inspecting import named_by_register

        assets, history, register = named_by_register(twin, assets, history)
    refuse_shared_names(twin, assets)
    assets, history = _by_chainage(twin, assets, history)

    def inspect() -> "Inspection":
        from twin.store.inspecting import inspect_twin

        return inspect_twin(twin, assets)

    return Present(twin.manifest, assets, history, inspect, twin.evidence if twin.evidence_file else None, register)


def _by_chainage(twin: "Twin", assets: "Assets", history: list["Record"]) -> tuple["Assets", list["Record"]]:
    from twin.chainage import change_with_chainage, rulers_of, with_chainage

    line = twin.corrections.line
    try:
        rulers = rulers_of(assets.tracks, line.chainage, line.chainage_at, line.chainage_falls)
    except RailtwinError as error:
        raise RailtwinError(f"{twin.path / CORRECTIONS}: [line]: {error}") from error
    return with_chainage(assets, rulers), [
        record.model_copy(update={"changes": [change_with_chainage(each, rulers) for each in record.changes]})
        for record in history
    ]


def inputs(twin: "Twin") -> list[bytes]:
    """All that `derive` reads and that can change. The derived files are stale when any of it has."""
    return [twin.manifest.model_dump_json().encode(), twin.corrections_file, *_owners_files(twin)]


def _owners_files(twin: "Twin") -> Iterator[bytes]:
    """A digest of each file that the corrections name. One that cannot be read is for `derive` to report."""
    # Parsing brings numpy, which a file of comments alone is not worth.
    if any(row.strip() and not row.lstrip().startswith(b"#") for row in twin.corrections_file.splitlines()):
        for path in twin.corrections.line.files(twin.path).values():
            with suppress(OSError):
                if path.is_file():
                    with path.open("rb") as file:
                        yield hashlib.file_digest(file, "sha256").digest()


def _write_assets(present: Present, path: Path) -> None:
    path.write_bytes(f"{present.assets.model_dump_json()}\n".encode())


def _write_changes(present: Present, path: Path) -> None:
    from ontology.changes import Change

    path.write_bytes(TypeAdapter(list[Change]).dump_json(present.changes, indent=2) + b"\n")


def _write_model(present: Present, path: Path) -> None:
    from exporters.ifc import write_ifc

    write_ifc(present.manifest, present.assets, path, present.changes)


def _write_graph(present: Present, path: Path) -> None:
    from exporters.graph import write_graph

    write_graph(present.manifest, present.assets, path, present.history, present.inspection)


def _write_report(present: Present, path: Path) -> None:
    from twin.reporting import report_page

    path.write_bytes(report_page(present))


# Every derived file. To be listed here is to be written by each command, and repaired when stale.
DERIVED: dict[str, Callable[[Present, Path], None]] = {
    ASSETS: _write_assets,
    CHANGES: _write_changes,
    MODEL: _write_model,
    GRAPH: _write_graph,
    REPORT: _write_report,
}
APART = [MODEL], [name for name in DERIVED if name != MODEL]  # halves of the work; the second shares the inspection
