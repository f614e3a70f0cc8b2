"""Making a twin's folder and keeping rules in it: whole or not at all, and never over anything that exists."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ontology.errors import RailtwinError
from ontology.manifest import Source
from ontology.rules import read_source
from twin.runtime.files import (
    exit_on_termination,
    failure,
    flush_folder,
    write_durably,
)
from twin.runtime.unfinished import discard, unfinished
from twin.store.layout import MANIFEST, RULES

TWIN_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_URL, "https://w3id.org/railtwin")
LONGEST_STEM = 50  # characters of a rules file's name that its copy keeps


def twin_id(sources: Iterable[Source]) -> str:
    """A UUID from the scans' contents, whatever their names and order."""
    return str(uuid.uuid5(TWIN_NAMESPACE, " ".join(sorted({source.sha256 for source in sources}))))


@contextmanager
def new_twin(out: str | Path, job: str = "") -> Iterator[Path]:
    """A hidden, empty folder that becomes `out` if the block ends well. Its parent is the job's `unfinished` one."""
    target = Path(os.path.realpath(out))
    new_parents: list[Path] = []
    with exit_on_termination():
        try:
            if (target / MANIFEST).exists():
                discard(target)
            _refuse_if_taken(out, target)
            new_parents = [parent for parent in target.parents if not parent.exists()]
            target.parent.mkdir(parents=True, exist_ok=True)
            with unfinished(target, job) as folder:
                shutil.rmtree(staging := folder / "twin", ignore_errors=True)
                staging.mkdir()
                yield staging
                _move_into_place(out, staging, target)
        except OSError as error:
            raise failure(out, error) from error
        finally:
            for parent in new_parents:
                with suppress(OSError):  # it stays if the twin, or anything else, is in it
                    parent.rmdir()


def rules_in_force(kept: Sequence[Path], given: Sequence[Path]) -> list[Path]:
    """The rules files of the next epoch. A given one takes the place of a kept one with its name or its contents."""
    names = {part for path in given for part in _kept_name(path).split("-", 1)}
    return [*(path for path in kept if names.isdisjoint(path.name.split("-", 1))), *given]


def _kept_name(path: Path) -> str:

    return f"{hashlib.sha256(read_source(path).text.encode()).hexdigest()[:8]}-{path.stem[:LONGEST_STEM]}.ttl"


def keep_rules(folder: Path, work: Path, path: Path) -> str:
    """Copy a rules file into the twin, and return the copy's name, which follows its contents."""
    if path.parent == folder / RULES:
        return path.name
    name = _kept_name(path)
    (folder / RULES).mkdir(exist_ok=True)
    if not (folder / RULES / name).exists():
        write_durably(work / name, path.read_bytes())
        (work / name).rename(folder / RULES / name)
        flush_folder(folder / RULES)
    return name


def _refuse_if_taken(out: str | Path, target: Path) -> None:
    if (target / MANIFEST).exists():
        raise RailtwinError(f"{out}: is a twin already, and is never overwritten; name a new folder, or use `sync`")
    if target.exists() and not target.is_dir():
        cause = "is a file"
    elif target.exists() and any(target.iterdir()):
        cause = "is a folder that is not empty"
    elif target == Path.cwd() or os.path.ismount(target):
        cause = "is the current folder or a mount point, which a finished twin cannot replace"
    else:
        return
    raise RailtwinError(f"{out}: {cause}; name a new folder")


def _move_into_place(out: str | Path, staging: Path, target: Path) -> None:
    """Rename the finished twin. Both calls fail on a file, and on a folder that has been filled meanwhile."""
    try:
        with suppress(FileNotFoundError):
            target.rmdir()
        staging.rename(target)
    except OSError:
        _refuse_if_taken(out, target)
        raise
