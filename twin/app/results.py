"""A command's result files, which appear whole or not at all, and replace nothing but its own earlier results."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ontology.errors import RailtwinError
from twin.runtime.files import exit_on_termination, failure
from twin.runtime.unfinished import unfinished
from twin.store.layout import MANIFEST, OWN_NAMES

MARK_WITHIN = 1 << 24  # bytes from its start in which a result says whose it is


@contextmanager
def drafting(files: Sequence[Path], mark: bytes | None, whose: str, job: str | None = None) -> Iterator[Path]:
    """A hidden folder on the same disk, whose files of the same names replace `files` if the block ends well.

    It takes scratch too. A file that exists must hold `mark`, unless that is None and the block sees to it.
    The folder of a `job` is an `unfinished` one, which outlasts an interruption.
    """
    try:
        targets = [Path(os.path.realpath(file)) for file in files]
        for file, target in zip(files, targets, strict=True):
            _refuse_if_precious(file, target)
            if mark:
                refuse_if_foreign(file, mark, whose)
        with exit_on_termination(), _scratch(targets[0], job) as folder:
            yield folder
            for file, target in zip(files, targets, strict=True):
                with (folder / file.name).open("r+b") as stream:
                    os.fsync(stream)
                target.parent.mkdir(parents=True, exist_ok=True)
                (folder / file.name).replace(target)
    except OSError as error:
        raise failure(files[0], error) from error


@contextmanager
def _scratch(target: Path, job: str | None) -> Iterator[Path]:
    """In the nearest folder that exists, so that a mistake leaves no new one."""
    nearest = next(parent for parent in target.parents if parent.exists())
    if job is None:
        with tempfile.TemporaryDirectory(".partial", ".railtwin-", nearest) as name:
            yield Path(name)
    else:
        with unfinished(target, job, nearest) as folder:
            yield folder


def refuse_if_foreign(file: Path, mark: bytes, whose: str) -> None:
    """Refuse a file that exists, is not empty and lacks the `mark` of our own."""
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
