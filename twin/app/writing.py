"""Adds an epoch to a twin, or writes its derived files anew, while no one else changes it."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ontology.changes import Change, Registration
from ontology.history import Record, states_of
from ontology.manifest import Manifest
from ontology.model import Assets
from twin.app.twin import Twin
from twin.corrections import CORRECTIONS, TEMPLATE
from twin.runtime.files import LOCK, exit_on_termination, failure, locked
from twin.runtime.unfinished import discard
from twin.store.epochs import draft_epoch, name_epoch, place_epoch
from twin.store.publishing import drafts
from twin.store.writing import keep_rules

PATIENCE = 2.0  # seconds that a writer waits for the lock, which a reader holds briefly to repair the derived files


@contextmanager
def updating(twin: Twin | str | Path) -> Iterator[Twin]:
    """The twin as it is now, which no one else changes until the block ends."""
    opened = Twin(path := twin.path if isinstance(twin, Twin) else Path(twin))  # what is no twin gets no lock file
    opened.check_system()
    try:
        with exit_on_termination(), locked(path, PATIENCE):
            discard(Path(os.path.realpath(path)))  # of its build
            yield Twin(path)
    except OSError as error:
        raise failure(path, error, ", and stays as it was") from error


def write_twin(
    folder: Path,
    manifest: Manifest,
    assets: Assets,
    *,
    rules: Sequence[str | Path] = (),
    occupancy: bytes = b"",
    changes: Sequence[Change] = (),
    registration: Registration | None = None,
    kept: Mapping[str, bytes] | None = None,
    each: Callable = map,
) -> Twin:
    """Store the manifest's last epoch, which left `assets` and had `rules` in force, and commit it.

    `kept` are further files of the epoch, by name. `each` is the `map` that shares the writing out.
    """

    earlier = Twin(folder, manifest.model_copy(update={"epochs": manifest.epochs[:-1]}))
    record = Record(changes=list(changes), registration=registration, states=states_of(assets))
    epoch = manifest.epochs[-1].model_copy(update={"follows": "".join(e.folder for e in manifest.epochs[-2:-1])})
    epoch.registration = registration.model_dump(mode="json", exclude={"places", "shifts"}) if registration else None
    twin = Twin(folder, manifest.model_copy(update={"epochs": [*earlier.manifest.epochs, epoch]}))
    twin.surveyed, twin.records, twin.occupancy_file = assets, [*earlier.records, record], occupancy
    twin.last_kept = dict(kept or {})
    if not earlier.manifest.epochs:
        (folder / CORRECTIONS).write_bytes(TEMPLATE.read_bytes())
        (folder / LOCK).touch()
    with drafts(folder) as work:
        epoch.rules = [keep_rules(folder, work, Path(path)) for path in rules]
        draft = work / "epoch"
        draft_epoch(draft, epoch, assets, record, occupancy, earlier.folders, twin.last_kept)
        epoch.folder = name_epoch(folder, draft, epoch)
        twin.publish(work, lambda: place_epoch(folder, draft, epoch.folder), each)
    return twin


def republish(twin: Twin) -> Twin:
    """Make `twin`, which may be at an earlier epoch, the state that its folder shows. The caller is `updating` it."""
    with drafts(twin.path) as work:
        twin.publish(work, lambda: None)
    return twin
