"""A twin as its users see it: the stored surveys, the present that follows from them, and the derived files."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ontology.errors import RailtwinError
from twin.app.recorded import Recorded
from twin.runtime.files import BusyError, locked
from twin.runtime.jobs import code_digest
from twin.runtime.optional import require
from twin.store.cache import keep_only
from twin.store.folder import read_manifest
from twin.store.graph_store import indexed
from twin.store.layout import GRAPH, MODEL
from twin.store.publishing import drafts, is_stamped, publish

if TYPE_CHECKING:  # here and below: these bring NumPy and numba, which a query of an up-to-date twin does without
    import ifcopenshell
    import rdflib

    from ontology.changes import Change
    from ontology.inspection import Inspection
    from ontology.manifest import Manifest
    from ontology.model import Assets
    from twin.app.derive import Present
    from twin.app.libraries import Scene
    from twin.runtime.pool import Pool
    from twin.scans.files import Names


class Twin(Recorded):
    """A twin folder, opened at its last epoch. Files are read when first needed."""

    @cached_property
    def assets(self) -> "Assets":
        """The assets, with the owner's corrections. `present` has them and the inspection in far less memory."""
        from ontology.columns import with_lists

        return with_lists(self.present.assets)

    @property
    def changes(self) -> list["Change"]:
        """What the last epoch changed."""
        return self.present.changes

    @cached_property
    def inspection(self) -> "Inspection":
        """Measurements by chainage, and findings against limits."""
        from ontology.columns import with_lists

        return with_lists(self.present.inspection)

    def to_rdflib(self) -> "rdflib.Graph":
        """The graph in rdflib's memory, with the prefixes of `query`."""
        graph = require("rdflib", "`to_rdflib`").Graph()
        return graph.parse(data=self.content(GRAPH), format="turtle")

    def to_ifcopenshell(self) -> "ifcopenshell.file":
        """The IFC model in ifcopenshell's memory."""
        return require("ifcopenshell", "`to_ifcopenshell`").file.from_string(self.content(MODEL).decode())

    def to_pandas(self, table: str = "geometry") -> Any:
        """A DataFrame of the measurements along the tracks, or of another of the inspection's tables."""
        return require("twin.app.libraries", "`to_pandas`").table_frame(self, table)

    def to_geopandas(self) -> Any:
        """A GeoDataFrame of the assets, in the twin's system and with heights."""
        return require("twin.app.libraries", "`to_geopandas`").asset_frame(self)

    def to_open3d(self, around: str | None = None, radius: float = 5.0, scans: "Names | None" = None) -> "Scene":
        """The model as meshes. With `around`, an asset's name or id: the points and meshes within `radius` m of it.

        The points are read from where the last epoch's scans were, or else from among `scans`.
        """
        return require("twin.app.libraries", "`to_open3d`").scene(self, around, radius, scans)

    def __repr__(self) -> str:
        last, crs = self.manifest.epochs[-1], self.manifest.crs
        system = crs.name if crs else "local coordinates"
        return f"<Twin {str(self.path)!r}: epoch {last.number}, {last.date or 'undated'}, {system}>"

    def _repr_png_(self) -> bytes:
        """The plan, which a notebook shows."""
        return require("twin.app.picture", "a twin's picture").plan_png(self.present.assets)

    @cached_property
    def present(self) -> "Present":
        from twin.app.derive import derive

        return derive(self)

    def names_ever(self) -> list[tuple[str, str]]:
        """Each asset's id with its name in any epoch, as surveyed and as the owner has it."""
        states = [state for record in (*self.records, *self.present.history) for state in record.states]
        known = {state.id for state in states}
        return [(each.id, each.name) for each in (*self.ledger.given, *states) if each.id in known]

    def digest(self) -> str:
        """Of all that the derived files are made from: the epochs, the owner's files and railtwin's own code."""
        parts = [code_digest().encode(), self.manifest.model_dump_json().encode(), self.corrections_file]
        parts.append(
            repr([path.stat().st_size for each in self.manifest.epochs for path in self.files_of(each)]).encode()
        )
        digests = [hashlib.sha256(part).digest() for part in parts]
        # Parsing brings NumPy, which a file of comments alone is not worth.
        if any(row.strip() and not row.lstrip().startswith(b"#") for row in self.corrections_file.splitlines()):
            for path in self.corrections.line.files(self.path).values():
                with suppress(OSError):  # `derive` reports a file that cannot be read
                    if path.is_file():
                        with path.open("rb") as file:
                            digests.append(hashlib.file_digest(file, "sha256").digest())
        return hashlib.sha256(b"".join(digests)).hexdigest()

    def is_fresh(self) -> bool:
        """Whether the folder's derived files show this state."""
        return is_stamped(self.path, self.digest())

    def publish(self, work: Path, commit: Callable[[], None] | None = None, pool: "Pool | None" = None) -> None:
        """Write the derived files in `work`, with the help of a `pool`, and put them in place. Hold the lock.

        With `commit`, twin.json is written too, in the present format.
        """
        files = require("twin.app.derived_files", f"{self.path}: writing its files")
        ledger = self.ledger
        if commit:
            self.manifest = self._with_registrations()
            self.__dict__.pop("present", None)
        pieces = files.write_all(self.present, self.path, work, pool)
        content = f"{ledger.model_dump_json()}\n".encode() if commit or ledger != self.stored_ledger else None
        publish(self.path, self.manifest, work, self.digest(), content, commit)
        self.drafts = {}
        keep_only(self.path, self.for_cache(), pieces)

    def repair(self) -> bool:
        """Whether the derived files show this state. Stale ones are rewritten, if the folder is free and writable."""
        if self.is_fresh():
            return True
        with suppress(BusyError, OSError):
            if read_manifest(self.path) == self.manifest:  # an earlier epoch should not keep a writer waiting
                with locked(self.path), drafts(self.path) as work:
                    if read_manifest(self.path) == self.manifest:
                        self.publish(work)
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
                    files = require("twin.app.derived_files", f"{self.path}: writing its files")
                    files.write_files(self.present, path.parent, [name])
                except OSError as error:
                    raise RailtwinError(f"{path}: cannot be written ({error.strerror}); free some space") from error
            yield path

    def content(self, name: str, pinned: bool = False) -> bytes:
        """A derived file's bytes, which are of this epoch whatever a sync does meanwhile."""
        with self.derived(name, pinned) as path:
            content = path.read_bytes()
        overtaken = path.parent == self.path and not self.repair()  # by a sync, as it was being read
        return self.content(name, pinned=True) if overtaken else content

    def graph_index(self) -> Path | None:
        """The folder of a store with this epoch's graph, if that is large and the folder's own."""
        if not self.repair():
            return None
        index = indexed(self.path, self.path / GRAPH)
        return index if index.is_dir() and self.is_fresh() else None

    def _with_registrations(self) -> "Manifest":
        fits = (each.registration and each.registration.figures() for each in self.records)
        pairs = zip(self.manifest.epochs, fits, strict=True)
        return self.manifest.with_epochs([epoch.model_copy(update={"registration": fit}) for epoch, fit in pairs])
