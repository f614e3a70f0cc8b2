"""Making a twin and adding to it: whole or not at all, and never over anything that exists."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ontology.errors import RailtwinError
from ontology.manifest import Manifest, Source
from twin.store.epochs import draft_epoch, name_epoch, place_epoch
from twin.store.files import (
    CORRECTIONS,
    EPOCHS,
    LOCK,
    MANIFEST,
    NO_ROOM,
    RULES,
    drafts,
    exit_on_termination,
    flush_folder,
    locked,
    unwritable,
    write_durably,
)
from twin.store.folder import Twin
from twin.store.present import DERIVED
from twin.store.publishing import publish
from twin.store.unfinished import unfinished

if TYPE_CHECKING:
    from ontology.changes import Change, Registration
    from ontology.model import Assets

OWN_NAMES = (MANIFEST, CORRECTIONS, EPOCHS, RULES, *DERIVED)  # in a twin's folder
TEMPLATE = Path(__file__).parents[1] / "corrections" / "template.toml"
TWIN_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_URL, "https://w3id.org/railtwin")
PATIENCE = 2.0  # seconds that a writer waits for the lock, which a reader holds briefly to repair the derived files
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
            _refuse_if_taken(out, target)
            new_parents = [parent for parent in target.parents if not parent.exists()]
            target.parent.mkdir(parents=True, exist_ok=True)
            with unfinished(target, job) as folder:
                shutil.rmtree(staging := folder / "twin", ignore_errors=True)
                staging.mkdir()
                yield staging
                _move_into_place(out, staging, target)
        except OSError as error:
            raise unwritable(out, error) from error
        finally:
            for parent in new_parents:
                with suppress(OSError):  # it stays if the twin, or anything else, is in it
                    parent.rmdir()


@contextmanager
def updating(twin: Twin | str | Path) -> Iterator[Twin]:
    """The twin as it is now, which no one else changes until the block ends."""
    opened = Twin(path := twin.path if isinstance(twin, Twin) else Path(twin))  # what is no twin gets no lock file
    opened.check_system()
    try:
        with exit_on_termination(), locked(path, PATIENCE):
            yield Twin(path)
    except OSError as error:
        mend = "free some space" if error.errno in NO_ROOM else "check its permissions"
        raise RailtwinError(
            f"{path}: cannot be written ({error.strerror or error}), and stays as it was; {mend}, and try again"
        ) from error


def write_twin(
    folder: Path,
    manifest: Manifest,
    assets: "Assets",
    *,
    rules: Sequence[str | Path] = (),
    evidence: bytes = b"",
    changes: Sequence["Change"] = (),
    registration: "Registration | None" = None,
    kept: Mapping[str, bytes] | None = None,
    each: Callable = map,
) -> Twin:
    """Store the manifest's last epoch, which left `assets` and had `rules` in force, and commit it.

    `kept` are further files of the epoch, by name. `each` is the `map` that shares the writing out.
    """
    from ontology.history import Record, states_of

    earlier = Twin(folder, manifest.model_copy(update={"epochs": manifest.epochs[:-1]}))
    record = Record(changes=list(changes), registration=registration, states=states_of(assets))
    epoch = manifest.epochs[-1].model_copy(update={"follows": "".join(e.folder for e in manifest.epochs[-2:-1])})
    epoch.registration = registration.model_dump(mode="json", exclude={"places", "shifts"}) if registration else None
    twin = Twin(folder, manifest.model_copy(update={"epochs": [*earlier.manifest.epochs, epoch]}))
    twin.surveyed, twin.records, twin.evidence_file = assets, [*earlier.records, record], evidence
    twin.last_kept = dict(kept or {})
    if not earlier.manifest.epochs:
        (folder / CORRECTIONS).write_bytes(TEMPLATE.read_bytes())
        (folder / LOCK).touch()
    with drafts(folder) as work:
        epoch.rules = [_keep_rules(folder, work, Path(path)) for path in rules]
        draft = work / "epoch"
        draft_epoch(draft, epoch, assets, record, evidence, earlier.folders, twin.last_kept)
        epoch.folder = name_epoch(folder, draft, epoch)
        publish(twin, work, lambda: place_epoch(folder, draft, epoch.folder), each)
    return twin


def republish(twin: Twin) -> Twin:
    """Make `twin`, which may be at an earlier epoch, the state that its folder shows. The caller is `updating` it."""
    with drafts(twin.path) as work:
        publish(twin, work, lambda: None)
    return twin


def rules_in_force(kept: Sequence[Path], given: Sequence[Path]) -> list[Path]:
    """A given file takes the place of a kept one that had its name or has its contents."""
    names = {part for path in given for part in _kept_name(path).split("-", 1)}
    return [*(path for path in kept if names.isdisjoint(path.name.split("-", 1))), *given]


def _kept_name(path: Path) -> str:
    from ontology.rules import read_source  # brings the rule engine

    return f"{hashlib.sha256(read_source(path).text.encode()).hexdigest()[:8]}-{path.stem[:LONGEST_STEM]}.ttl"


def _keep_rules(folder: Path, work: Path, path: Path) -> str:
    """Copies are named by their contents, so that one is never written over another."""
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
    """Neither call can destroy data: both fail on a file, and on a folder that has been filled meanwhile."""
    try:
        with suppress(FileNotFoundError):
            target.rmdir()
        staging.rename(target)
    except OSError:
        _refuse_if_taken(out, target)
        raise
