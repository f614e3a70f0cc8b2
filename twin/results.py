"""A command's result files, which appear whole or not at all, and replace nothing but its own earlier results."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ontology.errors import RailtwinError
from twin.store import MANIFEST, NO_ROOM, OWN_NAMES, exit_on_termination

MARK_WITHIN = 1 << 24  # bytes from its start in which a result says whose it is


@contextmanager
def drafting(files: Sequence[Path], mark: bytes | None, whose: str) -> Iterator[Path]:
    """A hidden folder on the same disk, whose files of the same names replace `files` if the block ends well.

    It takes scratch too. A file that exists must hold `mark`, unless that is None and the block sees to it.
    """
    try:
        targets = [Path(os.path.realpath(file)) for file in files]
        for file, target in zip(files, targets, strict=True):
            _refuse_if_precious(file, target)
            if mark:
                refuse_if_foreign(file, mark, whose)
        nearest = next(parent for parent in targets[0].parents if parent.exists())
        with exit_on_termination(), tempfile.TemporaryDirectory(".partial", ".railtwin-", nearest) as folder:
            yield Path(folder)
            for file, target in zip(files, targets, strict=True):
                with Path(folder, file.name).open("r+b") as stream:
                    os.fsync(stream)
                target.parent.mkdir(parents=True, exist_ok=True)
                Path(folder, file.name).replace(target)
    except OSError as error:
        mend = "free some space or choose another disk" if error.errno in NO_ROOM else "choose another place"
        raise RailtwinError(f"{files[0]}: cannot be written ({error.strerror or error}); {mend}") from error


def refuse_if_foreign(file: Path, mark: bytes, whose: str) -> None:
    with suppress(FileNotFoundError), file.open("rb") as stream:
        start = stream.read(MARK_WITHIN)
        if start and mark not in start:
            raise RailtwinError(f"{file}: exists, and is no {whose}; remove it, or name another file")


def _refuse_if_precious(file: Path, target: Path) -> None:
    for folder in target.parents:
        if (folder / MANIFEST).is_file() and target.relative_to(folder).parts[0].lower() in OWN_NAMES:
            raise RailtwinError(f"{file}: belongs to the twin {folder}, and is never replaced; name another file")
    if target.exists() and not target.is_file():
        raise RailtwinError(f"{file}: is a folder or a device; name a file")
