"""A twin in another format, chosen by the file's ending. A format's library is imported only when it is needed."""

import filecmp
import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from exporters.features import stamp
from exporters.ids import global_id
from exporters.inspection_tables import table_named, write_table
from ontology.errors import RailtwinError
from twin.store import GRAPH, MANIFEST, MODEL, NO_ROOM, OWN_NAMES, Twin, When, exit_on_termination

Scans = Sequence[str | Path] | str | Path

COPIES = {".ifc": MODEL, ".ttl": GRAPH}
WRITERS = {
    ".xml": ("exporters.landxml", "write_landxml"),
    ".gpkg": ("exporters.geopackage", "write_geopackage"),
    ".geojson": ("exporters.geojson", "write_geojson"),
    ".dxf": ("exporters.dxf", "write_dxf"),
    ".csv": ("exporters.spreadsheet", "write_csv"),
}
ENDINGS = (*COPIES, ".jsonld", *WRITERS, ".laz")
MARK_WITHIN = 1 << 24  # bytes from its start in which an export says whose it is

log = logging.getLogger(__name__)


def export(
    twin: Twin | str | Path,
    file: str | Path,
    *,
    epoch: When | None = None,
    scans: Scans | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Path:
    """Write the twin to `file`, whole or not at all. Of existing files, only an export of this twin is replaced.

    A classified .laz needs the points again: from the paths that the twin recorded, or else from among `scans`.
    `epoch` exports an earlier state.
    """
    ending = Path(file).suffix.lower()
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
    with _replacing(file, _mark(twin, ending), slow=ending == ".laz") as draft:
        if ending in COPIES:
            with twin.derived(COPIES[ending], pinned=epoch is not None) as path:
                content = path.read_bytes()
            draft.write_bytes(content)
        elif ending == ".jsonld":
            from exporters.jsonld import to_jsonld

            with twin.derived(GRAPH, pinned=epoch is not None) as path:
                content = to_jsonld(path.read_bytes())
            draft.write_bytes(content)
        elif ending == ".laz":
            from twin.labelling import write_classified

            write_classified(twin, draft, scans, progress or (lambda stage, done, total: None))
        elif table := table_named(Path(file)):
            write_table(table, twin.manifest, twin.assets, twin.inspection, draft)
        else:
            module, name = WRITERS[ending]
            getattr(import_module(module), name)(twin.manifest, twin.assets, draft)
    return Path(file)


def _mark(twin: Twin, ending: str) -> bytes:
    """What this twin's export of a format holds, and other files do not."""
    if ending == ".ifc":
        return global_id(twin.manifest.id).encode()
    return (f'"{twin.manifest.id}"' if ending in (".ttl", ".jsonld") else stamp(twin.manifest)).encode()


@contextmanager
def _replacing(file: str | Path, mark: bytes, slow: bool) -> Iterator[Path]:
    """A hidden file on the same disk that becomes `file` if the block ends well. A `slow` one is refused first."""
    target = Path(os.path.realpath(file))
    try:
        refuse_if_precious(file, target)
        if slow:
            _refuse_if_foreign(file, target, mark)
        nearest = next(parent for parent in target.parents if parent.exists())
        with exit_on_termination(), tempfile.TemporaryDirectory(".partial", ".railtwin-", nearest) as folder:
            draft = Path(folder, "export")
            yield draft
            with draft.open("r+b") as stream:
                os.fsync(stream)
            earlier = target.exists() and target.stat().st_size > 0 and not filecmp.cmp(draft, target, shallow=False)
            if earlier:
                _refuse_if_foreign(file, target, mark)
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
    except OSError as error:
        mend = "free some space or choose another disk" if error.errno in NO_ROOM else "choose another place"
        raise RailtwinError(f"{file}: cannot be written ({error.strerror or error}); {mend}") from error
    if earlier:
        log.warning("%s: replaced an earlier export of this twin", file)


def refuse_if_precious(file: str | Path, target: Path) -> None:
    for folder in target.parents:
        if (folder / MANIFEST).is_file() and target.relative_to(folder).parts[0].lower() in OWN_NAMES:
            raise RailtwinError(f"{file}: belongs to the twin {folder}, which an export never changes; name another")
    if target.exists() and not target.is_file():
        raise RailtwinError(f"{file}: is a folder or a device; name a file")


def _refuse_if_foreign(file: str | Path, target: Path, mark: bytes) -> None:
    with suppress(FileNotFoundError), target.open("rb") as stream:
        start = stream.read(MARK_WITHIN)
        if start and mark not in start:
            raise RailtwinError(f"{file}: exists, and is no export of this twin; remove it, or name another file")
