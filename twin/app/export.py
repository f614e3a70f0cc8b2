"""A twin in another format, chosen by the file's name. A format's library is imported only when it is needed."""

import filecmp
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from exporters.features import stamp
from exporters.ids import global_id
from exporters.inspection_tables import TABLES, write_table
from exporters.sheets import write_sheet, write_workbook
from ontology.errors import RailtwinError
from ontology.systems import missing_grids
from twin.app.results import drafting, refuse_if_foreign
from twin.app.twin import Twin
from twin.runtime.optional import require
from twin.runtime.progress import Progress, quiet
from twin.store.folder import When
from twin.store.layout import GRAPH, MODEL

Scans = Sequence[str | Path] | str | Path

COPIES = {".ifc": MODEL, ".ttl": GRAPH}
WRITERS = {
    ".xml": ("exporters.landxml", "write_landxml"),
    ".gpkg": ("exporters.geopackage", "write_geopackage"),
    ".geojson": ("exporters.geojson", "write_geojson"),
    ".dxf": ("exporters.dxf", "write_dxf"),
    ".csv": ("exporters.spreadsheet", "write_csv"),
}
ENDINGS = (*COPIES, ".jsonld", *WRITERS, ".xlsx", ".pdf", ".laz")
WHOSE = "export of this twin"
SHEETS = {  # by a word in a CSV's name, its function in twin/deliver/sheets.py
    "list": "asset_list",
    **dict.fromkeys(("stagger", "overhead"), "overhead"),
    **dict.fromkeys(("platforms", "platform", "gauging"), "platforms"),
    "intervals": "intervals",
    **dict.fromkeys(("tamping", "slew", "slews"), "tamping"),
    **dict.fromkeys(("clearances", "clearance"), "clearances"),
    **dict.fromkeys(("signoffs", "signoff"), "signoffs"),
}

log = logging.getLogger(__name__)


def export(
    twin: Twin | str | Path,
    file: str | Path,
    *,
    epoch: When | None = None,
    scans: Scans | None = None,
    progress: Progress | None = None,
) -> Path:
    """Write the twin to `file`, whole or not at all. Of existing files, only an export of this twin is replaced.

    A classified .laz needs the points again: from the paths that the twin recorded, or else from among `scans`.
    `epoch` exports an earlier state.
    """
    ending, content = Path(file).suffix.lower(), asked_for(Path(file))
    if ending not in ENDINGS:
        raise RailtwinError(f"{file}: no format has this ending; end the name in one of {' '.join(ENDINGS)}")
    if scans and ending != ".laz":
        raise RailtwinError(f"{file}: only a .laz export reads the scans; leave out --scans")
    twin = (twin if isinstance(twin, Twin) else Twin(twin)).at(epoch)
    twin.repair()
    if ending == ".geojson" and not twin.manifest.crs:
        raise RailtwinError(
            f"{file}: GeoJSON needs longitude and latitude, and {twin.path} is in local coordinates; "
            "build it again with --crs, or export a .gpkg"
        )
    if ending == ".geojson" and twin.manifest.crs and (grids := missing_grids(twin.manifest.crs)):
        raise RailtwinError(
            f"{file}: longitude and latitude need the shift grid {grids[0]}, which PROJ does not have here; "
            "put it in PROJ's data folder, or export a .gpkg"
        )
    purpose = f"{file}: this format"
    with _replacing(Path(file), _mark(twin, ending), slow=ending == ".laz") as draft:
        if ending in COPIES or ending == ".jsonld":
            with twin.derived(COPIES.get(ending, GRAPH), pinned=epoch is not None) as path:
                text = path.read_bytes()
            draft.write_bytes(require("exporters.jsonld", purpose).to_jsonld(text) if ending == ".jsonld" else text)
        elif ending == ".laz":
            require("twin.app.classified", purpose).write_classified(twin, draft, scans, progress or quiet)
        elif content in TABLES:
            write_table(content, twin.manifest, twin.present.assets, twin.present.inspection, draft)
        elif ending == ".xlsx" or content in SHEETS:
            _write_sheets(twin, content, draft)
        elif ending == ".pdf" or content:
            require("twin.app.drawings", purpose).write_drawings(twin, content, draft)
        else:
            module, name = WRITERS[ending]
            getattr(require(module, purpose), name)(twin.manifest, twin.present.assets, draft)
    return Path(file)


def asked_for(file: Path) -> str:
    """The table, sheet or drawing that the words in a file's name ask for, as in line-4-findings.csv; or nothing."""
    words, ending = re.split(r"[^a-z]+", file.stem.lower()), file.suffix.lower()
    if ending == ".csv":  # of an inspection's table and a sheet, as in findings-list.csv, the table
        found = (
            word
            for known in (["closed"], TABLES, SHEETS.keys() - {"list"}, ["list"])
            for word in words[::-1]
            if word in known
        )
        return next(found, "")
    if ending in (".pdf", ".dxf") and {"section", "sections"}.intersection(words):
        return "long section" if {"long", "longitudinal"}.intersection(words) else "cross-sections"
    return "plan" if ending == ".pdf" and "plan" in words else ""


def _write_sheets(twin: Twin, word: str, path: Path) -> None:
    """The sheet of this word, or else all of them as a workbook."""
    made, delivery = require("twin.deliver.sheets", f"{path.name}: this format"), twin.present.delivery()
    if word:
        write_sheet(getattr(made, SHEETS[word])(delivery), twin.manifest, twin.present.assets.project, path)
    else:
        require("openpyxl", f"{path.name}: this format")
        sheets = [getattr(made, name)(delivery) for name in dict.fromkeys(SHEETS.values())]
        write_workbook(sheets, twin.manifest, twin.present.assets.project, path)


def _mark(twin: Twin, ending: str) -> bytes:
    """What this twin's export of a format holds, and other files do not."""
    if ending == ".ifc":
        return global_id(twin.manifest.id).encode()
    return (f'"{twin.manifest.id}"' if ending in (".ttl", ".jsonld") else stamp(twin.manifest)).encode()


@contextmanager
def _replacing(file: Path, mark: bytes, slow: bool) -> Iterator[Path]:
    """A draft that becomes `file`. What is there may stay if it is the same; a `slow` export does not wait to see."""
    with drafting([file], mark if slow else None, WHOSE) as folder:
        draft = folder / file.name
        yield draft
        earlier = file.exists() and file.stat().st_size > 0 and not filecmp.cmp(draft, file, shallow=False)
        if earlier:
            refuse_if_foreign(file, mark, WHOSE)
    if earlier:
        log.warning("%s: replaced an earlier export of this twin", file)
