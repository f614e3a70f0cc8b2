"""A twin, opened. It is read through twin.json, so it stays at one epoch whatever happens to the folder meanwhile."""

import datetime
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import UUID

from pydantic_core import from_json
from pyoxigraph import NamedNode

from ontology.errors import RailtwinError
from ontology.manifest import FORMAT_VERSION, Epoch, Manifest
from ontology.texts import MB, read_bytes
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

MAX_MANIFEST = 200 * MB  # the record of a million scan files
MAX_CORRECTIONS = 10 * MB  # an entry for every asset of 100 km takes a fifth of it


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
        self.check_system()
        return read_state(self.folders)

    @cached_property
    def records(self) -> list["Record"]:
        return [read_record(self.folders[:count]) for count in range(1, len(self.folders) + 1)]

    @cached_property
    def evidence_file(self) -> bytes:
        return read_evidence(self.folders)

    def evidence(self) -> "Evidence":
        """Its numbers take in the names that the owner has given, so that a sync gives none of them out."""
        from twin.change import Evidence
        from twin.change.names import with_numbers_of

        content = self.evidence_file
        try:
            evidence = Evidence.from_bytes(content)
        except RailtwinError as error:
            raise RailtwinError(f"{self.folders[-1] / EVIDENCE}: {error}") from error
        owners = [each.name for each in self.corrections.rename] + [each.name for each in self.corrections.add]
        evidence.numbers = with_numbers_of(owners, evidence.numbers)
        return evidence

    def check_system(self) -> None:
        """Refuse a twin.json whose CRS is damaged. That is not done on opening it, as a query does without pyproj."""
        import pyproj

        with reading(self.path / MANIFEST):
            try:
                if crs := self.manifest.crs:
                    pyproj.Transformer.from_crs(pyproj.CRS(crs.wkt).to_2d(), "OGC:CRS84")
                    for code in filter(None, (crs.epsg, crs.vertical_epsg)):
                        pyproj.CRS.from_epsg(code)
            except pyproj.exceptions.ProjError as error:
                raise ValueError(error) from error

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
        with reading(self.path / CORRECTIONS) as path:
            return read_bytes(path, MAX_CORRECTIONS) if path.exists() else b""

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
        fields = from_json(read_bytes(path, MAX_MANIFEST).decode("utf-8-sig"))
        version = fields.get("format_version") if isinstance(fields, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise RailtwinError(
                f"{path}: has format {version}, and this railtwin reads up to {FORMAT_VERSION}; upgrade railtwin"
            )
        # A damaged key would otherwise leave its default in place of the value, and be written back so.
        manifest = Manifest.model_validate(fields, extra="forbid")
        NamedNode(f"{manifest.base_iri}{UUID(manifest.id)}")
        if any(epoch.number != number or not epoch.folder for number, epoch in enumerate(manifest.epochs, 1)):
            raise ValueError("the epochs are not counted from 1, or one has no folder")
        if Manifest.model_validate_json(manifest.model_dump_json()) != manifest:
            raise ValueError("it has a number that could not be written back")
        return manifest
