"""What a review holds while it runs: the twin as its files stand, its points, and the edits that can be undone."""

import logging
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from ontology.errors import RailtwinError
from ontology.inspection import Inspection
from ontology.manifest import Epoch
from ontology.signoffs import Signoff
from twin.app.correct import with_entry, without_entry
from twin.app.fitting import fit_all, survey_of
from twin.app.twin import Twin
from twin.change.occupancy import OccupancyGrid
from twin.cloud.point_index import PointIndex
from twin.corrections.appending import entry_text
from twin.review.queue import Weakness, weakest
from twin.review.scene import Scene
from twin.runtime.files import exit_on_termination, failure
from twin.runtime.memory import few_collections
from twin.runtime.pool import threads
from twin.scans.files import Names

KEPT = 2  # epochs whose assets and points are held: the present, and one to compare it with
PAUSE = 1.0  # s without an edit, after which the findings and the twin's files are brought up to date


class State:
    """A twin at one epoch, with the corrections as they stood at one time."""

    def __init__(self, twin: Twin, occupancy: OccupancyGrid | None) -> None:
        self.twin, self.version, self.present = twin, twin.digest(), twin.present
        self.epoch, self.occupancy = twin.manifest.epochs[-1], occupancy or twin.occupancy()
        del twin.present  # which refers back to it, and so would outlive this state until a full collection

    @cached_property
    def scene(self) -> Scene:
        return Scene(self.present.whole)

    @cached_property
    def names(self) -> dict[str, str]:
        return {each.id: each.name for each in self.present.whole.everything()}


class Workbench:
    """Every call looks at the folder again, so that a hand edit or a sync shows at once."""

    def __init__(self, path: Path, scans: Names | None) -> None:
        self.path, self._scans, self._lock = path, scans, threading.RLock()
        self._states: dict[str, State] = {}  # by epoch's folder, the last used last
        self._indexes: dict[str, tuple[PointIndex, Future[None]]] = {}
        self._inspected: dict[str, Inspection] = {}  # the last of each epoch, with only its findings
        self._inspecting = threading.Condition()
        self._processes: dict[str, subprocess.Popen[bytes]] = {}  # that inspect each
        self._entries: dict[str, str] = {}  # the text of each edit, by its id
        self._readers, self._behind = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._closing = threading.Event()
        self.inspections = 0  # that have ended
        self.busy = 0  # states that the findings or the files have yet to catch up with

    def close(self) -> None:
        """Ends the work behind the page, and leaves the twin's files up to date."""
        self._closing.set()
        for index, _ in self._indexes.values():
            index.close()
        for pool in self._readers, self._behind:
            pool.shutdown(cancel_futures=True)
        with suppress(RailtwinError):  # a slip by hand, which the next command names
            Twin(self.path).repair()

    def state(self, epoch: int | None = None) -> State:
        with self._lock:
            twin = Twin(self.path).at(epoch)
            old = self._states.get(twin.manifest.epochs[-1].folder)
            if old and old.version == twin.digest():
                return self._kept(old)
            if old and old.twin.manifest == twin.manifest:
                twin = old.twin.with_corrections(twin.corrections_file)
            self._fit(twin)
            return self._changed(twin)

    def edit(self, table: str, entry: Mapping[str, Any]) -> str:
        """Append an entry to the corrections. Returns the id by which it can be undone."""
        with self._lock:
            state = self.state()
            named = (state.names.get(str(entry.get(key)), "") for key in ("asset", "other"))
            text = entry_text(table, entry, ", ".join(filter(None, named)))
            self._changed(with_entry(state.twin, text, self._fit))
            self._entries[identity := uuid.uuid4().hex] = text
            return identity

    def undo(self, identity: str) -> None:
        with self._lock:
            if identity not in self._entries:
                raise RailtwinError(
                    "that edit is of an earlier review, or undone already; take it out of corrections.toml"
                )
            self._changed(without_entry(self.state().twin, self._entries[identity]))
            del self._entries[identity]

    def signoffs(self, state: State) -> list[Signoff]:
        """Those that hold. Only if they rest on the findings does this wait for the first inspection."""

        def inspection() -> Inspection:
            with self._inspecting:
                self._inspecting.wait_for(lambda: state.epoch.folder in self._inspected or not self.busy)
            return self._inspected.get(state.epoch.folder) or state.present.whole_inspection

        return [each for each in state.present.signed(inspection) if not each.lapsed]

    def queue(self, state: State) -> list[Weakness]:
        """With the findings as they were last worked out, which takes longer than an edit may."""
        present, signoffs, known = state.present, self.signoffs(state), self._inspected.get(state.epoch.folder)
        findings = [each for each in (known.findings if known else ()) if each.track in state.names]
        found = weakest(present.whole, state.occupancy, findings, signoffs)
        return [each for each in found if not present.boundary or present.boundary.holds(each.position)[0]]

    def index(self, twin: Twin, epoch: Epoch) -> tuple[PointIndex, Future[None]]:
        """An epoch's points, and the work of reading them."""

        def fill(index: PointIndex) -> None:
            with threads(None) as pool:
                try:
                    index.fill(survey_of(twin, epoch, self._scans, pool), pool)
                except OSError as error:
                    raise failure(self.path, error) from error

        with self._lock:
            if epoch.folder not in self._indexes:
                if len(self._indexes) == KEPT:
                    self._indexes.pop(next(iter(self._indexes)))[0].close()
                self._indexes[epoch.folder] = (index := PointIndex(self.path)), self._readers.submit(fill, index)
            self._indexes[epoch.folder] = own = self._indexes.pop(epoch.folder)
            return own

    def _fit(self, twin: Twin) -> None:
        @contextmanager
        def points(epoch: Epoch) -> Iterator[PointIndex]:
            index, reading = self.index(twin, epoch)
            reading.result()
            yield index

        if twin.corrections.has_fits:
            fit_all(twin, points=points)

    def _kept(self, state: State) -> State:
        self._states.pop(state.epoch.folder, None)
        self._states = dict([*self._states.items(), (state.epoch.folder, state)][-KEPT:])
        return state

    def _changed(self, twin: Twin) -> State:
        old = self._states.get(twin.manifest.epochs[-1].folder)
        state = self._kept(State(twin, old.occupancy if old and old.twin.manifest == twin.manifest else None))
        with self._inspecting:
            self.busy += 1
        if process := self._processes.get(state.epoch.folder):
            process.terminate()
        self._behind.submit(self._catch_up, state.epoch, state.version)
        return state

    def _catch_up(self, epoch: Epoch, version: str) -> None:
        """Have an epoch inspected and the twin's files written, unless it is edited meanwhile.

        That takes a process of its own, as it would hold up the page and keep its memory.
        """
        folder = epoch.folder

        def is_current() -> bool:
            state = self._states.get(folder)
            return bool(state and state.version == version)

        try:
            if is_current() and not self._closing.wait(PAUSE * (folder in self._inspected)) and is_current():
                words = [sys.executable, "-P", "-m", __name__, str(self.path.resolve()), str(epoch.number)]
                with subprocess.Popen(words, stdout=subprocess.PIPE, start_new_session=True) as process:
                    self._processes[folder] = process
                    if process.stdout and (line := process.stdout.readline()).endswith(b"\n"):
                        with self._inspecting:
                            self._inspected[folder] = Inspection.model_validate_json(line)
                            self.inspections += 1
                            self._inspecting.notify_all()
        finally:
            with self._inspecting:
                self.busy -= 1
                self._inspecting.notify_all()


def _inspect_and_write(path: str, epoch: int) -> None:
    """Print an epoch's findings as one line of JSON, and then bring the twin's files up to date."""
    logging.disable()  # the server has said it all
    with exit_on_termination(), few_collections(), suppress(RailtwinError):
        twin = Twin(path).at(epoch)
        findings = twin.present.whole_inspection.model_copy(update={"series": [], "history": [], "sections": []})
        sys.stdout.buffer.write(f"{findings.model_dump_json()}\n".encode())
        sys.stdout.buffer.flush()
        twin.repair()


if __name__ == "__main__":
    _inspect_and_write(sys.argv[1], int(sys.argv[2]))
