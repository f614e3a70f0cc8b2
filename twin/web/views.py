"""The twin as each request finds it. What was read is kept for as long as the folder says the same."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request

from exporters.features import numbered
from ontology.errors import RailtwinError
from ontology.model import Asset, Track
from ontology.rules import read_source
from ontology.rules.definitions import Definitions
from twin.app.report import report_page
from twin.app.twin import Twin
from twin.inputs.lookup import Directory

PATCHES = ("ballast", "material", "vegetation", "object", "ground")  # kinds of change that belong to no asset
KEPT = 3  # states in memory: the present, and two others to compare it with


class View:
    """One state of a twin."""

    def __init__(self, twin: Twin, key: str) -> None:
        self.twin, self.key = twin, key

    @cached_property
    def page(self) -> bytes:
        return report_page(self.twin.present, served=True)

    @cached_property
    def things(self) -> dict[str, Asset | Track]:
        return {thing.id: thing for _, thing in numbered(self.twin.present.assets)}

    @cached_property
    def _directory(self) -> Directory:
        names = ((thing.id, thing.name) for thing in self.things.values())
        return Directory(names, self.twin.manifest.base_iri, self.twin.names_ever())

    @cached_property
    def _terms(self) -> Definitions:
        return Definitions.read([read_source(path) for path in self.twin.rules])

    @cached_property
    def kinds(self) -> set[str]:
        """All that a change could be of, whether or not the twin has one."""
        possible = (self._terms.kind(iri) for iri in self._terms.classes if self._terms.names(iri))
        return {
            *PATCHES,
            *possible,
            *(change.kind for record in self.twin.present.history for change in record.changes),
        }

    @cached_property
    def classes(self) -> set[str]:
        """The IRIs of all that an asset could be, whether or not the twin has one."""
        known = (iri for each in self.twin.present.assets.classes.values() for iri in each.lineage)
        return {*self._terms.classes, *known, *(iri for thing in self.things.values() for iri in thing.also)}

    def find(self, name: str) -> Asset | Track:
        directory = self._directory
        with _missing():
            return self.things[directory.find(name, self.twin.path)]


class Views:
    """The states of one twin that were asked for last."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        self._kept: dict[str, View] = {}

    def at(self, epoch: str | None) -> View:
        twin = Twin(self.path)
        with _missing():
            twin = twin.at(epoch)
        key = twin.digest()
        with self._lock:
            self._kept[key] = view = self._kept.pop(key, None) or View(twin, key)
            if len(self._kept) > KEPT:
                del self._kept[next(iter(self._kept))]
        return view


@contextmanager
def _missing() -> Iterator[None]:
    try:
        yield
    except RailtwinError as error:
        raise HTTPException(404, str(error)) from error


def _viewed(
    request: Request,
    epoch: Annotated[str | None, Query(description="A number, or a date for the last epoch up to it.")] = None,
) -> View:
    return request.app.state.views.at(epoch)


Viewed = Annotated[View, Depends(_viewed)]
