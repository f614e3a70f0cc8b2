"""Putting a twin's state in place, and telling whether its derived files still show it.

The stamp says what they were derived from and what each held. It is taken away before the first of them is replaced and
put back after the last, so an update that was cut short leaves none.
"""

import hashlib
import logging
import uuid
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from twin.store.files import MANIFEST, flush_folder, write_durably
from twin.store.present import APART, DERIVED, inputs

if TYPE_CHECKING:
    from twin.store.folder import Twin

STAMP = ".derived.json"
PIECE = 1 << 20  # bytes read at a time

log = logging.getLogger(__name__)


class Stamp(BaseModel):
    inputs: str = ""
    files: dict[str, str] = {}  # checksums


def is_fresh(twin: "Twin") -> bool:
    stamp = _read_stamp(twin.path)
    return stamp.inputs == _digest(twin) and all(stamp.files.get(n, "") == _checksum(twin.path / n) for n in DERIVED)


def publish(twin: "Twin", work: Path, commit: Callable[[], None] | None = None, each: Callable = map) -> None:
    """Write the derived files in `work` and rename them into place, under the lock.

    With `commit`, twin.json is replaced too, and `commit` first puts in place whatever that refers to. All that takes
    space is written before anything is renamed. `each` is the `map` that shares the writing out.
    """
    for folder in each(partial(_derive, twin, work), APART):
        for path in folder.iterdir():
            path.rename(work / path.name)
    stamp = Stamp(inputs=_digest(twin), files={name: _checksum(work / name) or "" for name in DERIVED})
    (work / STAMP).write_bytes(stamp.model_dump_json().encode())
    if commit:
        write_durably(work / MANIFEST, f"{twin.manifest.model_dump_json(indent=2)}\n".encode())
        commit()
    _keep_edited(twin.path)
    (twin.path / STAMP).unlink(missing_ok=True)
    if commit:
        (work / MANIFEST).replace(twin.path / MANIFEST)
    try:
        flush_folder(twin.path)
        for name in (*DERIVED, STAMP):
            (work / name).replace(twin.path / name)
    except OSError as error:
        if not commit:
            raise
        log.warning("%s: updated, but not all its files (%s); run `railtwin refresh`", twin.path, error.strerror)


def _derive(twin: "Twin", work: Path, names: Sequence[str]) -> Path:
    """In a folder of their own, as a cluster's task may run twice, or outlive the command that gave it."""
    (folder := work / uuid.uuid4().hex).mkdir()
    for name in names:
        DERIVED[name](twin.present, folder / name)
    return folder


def _keep_edited(folder: Path) -> None:
    """A file that another program has changed may hold someone's work."""
    written = _read_stamp(folder).files
    for name in DERIVED.keys() & written:
        path, found = folder / name, _checksum(folder / name)
        if found and found != written[name]:
            kept = path.replace(path.with_stem(f"{path.stem}.edited-{found}"))
            log.warning("%s: was changed by another program, and is written anew; that one is now %s", path, kept.name)


def _read_stamp(folder: Path) -> Stamp:
    try:
        return Stamp.model_validate_json((folder / STAMP).read_bytes())
    except (OSError, ValueError):
        return Stamp()


def _digest(twin: "Twin") -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in inputs(twin))).hexdigest()


def _checksum(path: Path) -> str | None:
    checksum = 0
    try:
        with path.open("rb") as file:
            while piece := file.read(PIECE):
                checksum = zlib.crc32(piece, checksum)
    except OSError:
        return None
    return f"{checksum:08x}"
