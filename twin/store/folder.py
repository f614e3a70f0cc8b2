"""A twin, opened. It is read through twin.json, so it stays at one epoch whatever happens to the folder meanwhile."""

import datetime
import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ontology.errors import RailtwinError
from ontology.manifest import FORMAT_VERSION, Epoch, Manifest
from twin.store.epochs import EPOCH, EVIDENCE, read_epoch, read_evidence, read_record, read_state
from twin.store.files import CORRECTIONS, EPOCHS, MANIFEST, RULES, BusyError, drafts, locked, reading
from twin.store.present import DERIVED, Present, derive
from twin.store.publishing import is_fresh, publish

if TYPE_CHECKING:
    from ontology.changes import Change
    from ontology.history import Record
    from ontology.inspection import Inspection
    from ontology.model import Assets
    from twin.change import Evidence
    from twin.corrections import Corrections

When = int | str | datetime.date  # an epoch's number, or a day for the last epoch up to it

MAX_CORRECTIONS = 10_000_000  # bytes: an entry for every asset of 100 km takes a fifth of it


class Twin:
    """A twin folder. Files are read when first needed."""

    def __init__(self, path: str | Path, manifest: Manifest | None = None) -> None:
        self.path = Path(path)
        self.manifest = manifest or _read_manifest(self.path)
        self.last_kept: dict[str, bytes] | None = None  # the last epoch's further files, if it has just been made

    @property
    def assets(self) -> "Assets":
        """With the owner's corrections."""
        return self.present.assets

    @property
    def changes(self) -> list["Change"]:
        """What the last epoch changed."""
        return self.present.changes

    @property
    def inspection(self) -> "Inspection":
        """Measurements by chainage, and findings against limits."""
        return self.present.inspection

    @cached_property
    def present(self) -> Present:
        return derive(self)

    def names_ever(self) -> list[tuple[str, str]]:
        """Each asset's id with its name in any epoch, as surveyed and as the owner has it."""
        return [(state.id, state.name) for record in (*self.records, *self.present.history) for state in record.states]

    def at(self, when: When | None) -> "Twin":
        """The twin as an earlier epoch left it."""
        if when is None:
            return self
        epochs = self.manifest.epochs[: self._number(str(when).strip())]
        return Twin(self.path, self.manifest.model_copy(update={"epochs": epochs}))

    @cached_property
    def surveyed(self) -> "Assets":
        """The state after the last epoch, without the corrections."""
        return read_state(self.folders)

    @cached_property
    def records(self) -> list["Record"]:
        return [read_record(self.folders[:count]) for count in range(1, len(self.folders) + 1)]

    @cached_property
    def evidence_file(self) -> bytes:
        return read_evidence(self.folders)

    def evidence(self) -> "Evidence":
        from twin.change import Evidence

        content = self.evidence_file
        try:
            return Evidence.from_bytes(content)
        except RailtwinError as error:
            raise RailtwinError(f"{self.folders[-1] / EVIDENCE}: {error}") from error

    def kept(self, name: str) -> Iterator[tuple[Path, bytes]]:
        """The file of this name in each epoch that has one, the latest first."""
        for age, folder in enumerate(reversed(self.folders)):
            with reading(folder / name) as path:
                if age == 0 and self.last_kept is not None:
                    content = self.last_kept.get(name)
                else:
                    content = path.read_bytes() if path.exists() else None
            if content is not None:
                yield path, content

    @property
    def rules(self) -> list[Path]:
        """The user's rules files that are in force."""
        return [self.path / RULES / name for name in self.manifest.epochs[-1].rules]

    @cached_property
    def corrections_file(self) -> bytes:
        with reading(self.path / CORRECTIONS) as path, suppress(FileNotFoundError), path.open("rb") as file:
            if len(content := file.read(MAX_CORRECTIONS + 1)) > MAX_CORRECTIONS:
                raise RailtwinError(f"{path}: longer than {MAX_CORRECTIONS:,} bytes; take out what is not needed")
            return content
        return b""

    @cached_property
    def corrections(self) -> "Corrections":
        from twin.corrections import read_corrections

        return read_corrections(self.path / CORRECTIONS, self.corrections_file)

    @property
    def folders(self) -> list[Path]:
        return [self.path / EPOCHS / epoch.folder for epoch in self.manifest.epochs]

    def other_epochs(self) -> list[Epoch]:
        """Those on disk that are no part of this state: taken back, or of a sync that was cut short."""
        own = {epoch.folder for epoch in self.manifest.epochs}
        folders = sorted(path.parent for path in (self.path / EPOCHS).glob(f"*/{EPOCH}"))
        return [read_epoch(folder) for folder in folders if folder.name not in own]

    def other_records(self) -> list["Record"]:
        chains = {folder.name: self.folders[: i + 1] for i, folder in enumerate(self.folders)}
        others = sorted(self.other_epochs(), key=lambda epoch: epoch.number)
        for epoch in others:
            if epoch.follows in chains:  # the owner may have deleted one that was taken back
                chains[epoch.folder] = [*chains[epoch.follows], self.path / EPOCHS / epoch.folder]
        return [read_record(chains[epoch.folder]) for epoch in others if epoch.folder in chains]

    def repair(self) -> bool:
        """Whether the derived files show this state. Stale ones are rewritten, if the folder is free and writable."""
        if is_fresh(self):
            return True
        with suppress(BusyError, OSError):
            if _read_manifest(self.path) == self.manifest:  # an earlier epoch should not keep a writer waiting
                with locked(self.path), drafts(self.path) as work:
                    if _read_manifest(self.path) == self.manifest:
                        publish(self, work)
                        return True
        return False

    @contextmanager
    def derived(self, name: str, pinned: bool = False) -> Iterator[Path]:
        """A derived file that is whole and not stale: the folder's own or, failing that, a temporary one.

        A sync may replace the folder's own by the next epoch's at any moment. A `pinned` one is always temporary.
        """
        with ExitStack() as stack:
            path = self.path / name
            if not self.repair() or pinned:
                try:
                    path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="railtwin-")), name)
                    DERIVED[name](self.present, path)
                except OSError as error:
                    raise RailtwinError(f"{path}: cannot be written ({error.strerror}); free some space") from error
            yield path

    def _number(self, when: str) -> int:
        epochs = self.manifest.epochs
        found = [epoch for epoch in epochs if str(epoch.number) == when.lstrip("0")]
        with suppress(ValueError):
            day = datetime.date.fromisoformat(when)
            found = [epoch for epoch in epochs if epoch.date and epoch.date <= day]
        if not found:
            since = next((f", or a date from {epoch.date} on" for epoch in epochs if epoch.date), "")
            raise RailtwinError(f"{self.path}: has no epoch {when}; give a number from 1 to {len(epochs)}{since}")
        return found[-1].number


def _read_manifest(folder: Path) -> Manifest:
    with reading(folder / MANIFEST) as path:
        if not path.is_file():
            cause = f"not a twin, as it has no {MANIFEST}" if folder.exists() else "no such folder"
            raise RailtwinError(f"{folder}: {cause}; name a folder made by `railtwin build`")
        fields = json.loads(path.read_bytes())
        version = fields.get("format_version") if isinstance(fields, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise RailtwinError(
                f"{path}: has format {version}, and this railtwin reads up to {FORMAT_VERSION}; upgrade railtwin"
            )
        return Manifest.model_validate(fields)
