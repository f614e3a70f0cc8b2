"""Putting a twin's state in place, and telling whether its derived files still show it.

The stamp says what they were derived from and what each held. It is taken away before the first of them is replaced and
put back after the last, so an update that was cut short leaves none.
"""

import logging
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from ontology.manifest import Manifest
from twin.runtime.files import flush_folder, write_durably
from twin.store.layout import DERIVED, DRAFTS, LEDGER, MANIFEST, STAMP

PIECE = 1 << 20  # bytes read at a time

log = logging.getLogger(__name__)


class Stamp(BaseModel):
    inputs: str = ""
    files: dict[str, str] = {}  # checksums


@contextmanager
def drafts(folder: Path) -> Iterator[Path]:
    """A hidden folder in the twin, for the lock's holder to write in and rename from."""
    shutil.rmtree(folder / DRAFTS, ignore_errors=True)  # of a writer that was killed
    (folder / DRAFTS).mkdir()
    try:
        yield folder / DRAFTS
    finally:
        shutil.rmtree(folder / DRAFTS, ignore_errors=True)


def is_stamped(folder: Path, inputs: str) -> bool:
    """Whether the derived files were made from the `inputs` with this digest, and are unchanged since."""
    stamp = _read_stamp(folder)
    return stamp.inputs == inputs and all(stamp.files.get(name, "") == checksum(folder / name) for name in DERIVED)


def publish(
    folder: Path, manifest: Manifest, work: Path, inputs: str, ledger: bytes | None, commit: Callable[[], None] | None
) -> None:
    """Rename the derived files in `work` into place, under the lock, and stamp them with the digest of their `inputs`.

    With `commit`, twin.json is replaced too, and `commit` first puts in place whatever that refers to. A `ledger` that
    has grown goes before both, since it serves the old state too. All that takes space is written before any renaming.
    """
    stamp = Stamp(inputs=inputs, files={name: checksum(work / name) or "" for name in DERIVED})
    (work / STAMP).write_bytes(stamp.model_dump_json().encode())
    if ledger:
        write_durably(work / LEDGER, ledger)
    if commit:
        write_durably(work / MANIFEST, f"{manifest.model_dump_json(indent=2)}\n".encode())
        commit()
    if ledger:
        (work / LEDGER).replace(folder / LEDGER)
        flush_folder(folder)
    _keep_edited(folder)
    (folder / STAMP).unlink(missing_ok=True)
    if commit:
        (work / MANIFEST).replace(folder / MANIFEST)
    try:
        flush_folder(folder)
        for name in (*DERIVED, STAMP):
            (work / name).replace(folder / name)
    except OSError as error:
        if not commit:
            raise
        log.warning("%s: updated, but not all its files (%s); run `railtwin refresh`", folder, error.strerror)


def _keep_edited(folder: Path) -> None:
    """Set aside each derived file that another program has changed, as it may hold someone's work."""
    written = _read_stamp(folder).files
    for name in written.keys() & DERIVED:
        path, found = folder / name, checksum(folder / name)
        if found and found != written[name]:
            kept = path.replace(path.with_stem(f"{path.stem}.edited-{found}"))
            log.warning("%s: was changed by another program, and is written anew; that one is now %s", path, kept.name)


def _read_stamp(folder: Path) -> Stamp:
    try:
        return Stamp.model_validate_json((folder / STAMP).read_bytes())
    except (OSError, ValueError):
        return Stamp()


def checksum(path: Path) -> str | None:
    """A file's CRC-32, or None if it cannot be read."""
    crc = 0
    try:
        with path.open("rb") as file:
            while piece := file.read(PIECE):
                crc = zlib.crc32(piece, crc)
    except OSError:
        return None
    return f"{crc:08x}"
