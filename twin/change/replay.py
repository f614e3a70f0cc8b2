"""Derives a twin's history from its epochs: each is placed, and then merged in order of date."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from ontology.changes import Change, Registration
from ontology.history import Ledger, Record, states_of
from ontology.model import ASSET_LISTS, Assets
from twin.change.epoch import Surveyed
from twin.change.ground_movement import CONTROLLED_DRIFT, USUAL_DRIFT
from twin.change.merge import Merged, update
from twin.change.names import Namer
from twin.change.occupancy import OccupancyGrid
from twin.change.placing import Placement, place, place_all, shares_ground
from twin.change.registration import unregistered, with_shifts
from twin.change.relations import reworded
from twin.geometry.axes import grown


class History(BaseModel):
    """All that follows from some epochs. Each list has an entry for each of them, but for `references`."""

    merged: Merged = Merged()
    records: list[Record] = []
    placements: list[Placement] = []
    ids: list[dict[str, str]] = []  # of the twin's assets, by those of the epoch's observations
    references: list[Assets] = []  # what each group of epochs is laid on; none while no epoch has needed one
    used: list[str] = []  # every id that an asset has had


class Replayed(NamedTuple):
    """A history, the twin's occupancy grid unless that is just the last epoch's, and the ledger as it has grown."""

    history: History
    occupancy: OccupancyGrid | None
    ledger: Ledger


def replay(
    twin_id: str,
    epochs: Sequence[Surveyed],
    ledger: Ledger,
    reserved: Sequence[str] = (),
    known: Replayed | None = None,
) -> Replayed:
    """The history of `epochs`, which are in order of date. New names pass over the `reserved` ones.

    `known` is that of all but the last epoch. It is built on if that epoch changes nothing about the earlier ones.
    """
    if known and (placed := _placed_after(known.history, epochs[-1])):
        return _merged(twin_id, epochs, *placed, ledger, reserved, known)[0]
    placed = place_all(epochs)
    replayed, older = _merged(twin_id, epochs, *placed, ledger, reserved)
    if older:  # what a survey of an earlier date is the first to show may have an id already
        replayed, _ = _merged(
            twin_id, epochs, *placed, ledger.model_copy(update={"same": older | ledger.same}), reserved
        )
    return replayed


def _placed_after(history: History, epoch: Surveyed) -> tuple[list[Placement], list[Assets]] | None:
    """As `place_all` would give them with one more epoch, unless that has control or links two groups."""
    groups = [i for i, reference in enumerate(history.references) if shares_ground(reference, epoch.assets)]
    if epoch.control or epoch.record or len(groups) > 1 or not history.references:
        return None
    references = [*history.references, *[Assets()] * (not groups)]
    group = groups[0] if groups else -1
    placement, references[group] = place(epoch, references[group])
    return [*history.placements, placement], references


def _merged(
    twin_id: str,
    epochs: Sequence[Surveyed],
    placements: list[Placement],
    references: list[Assets],
    ledger: Ledger,
    reserved: Sequence[str],
    known: Replayed | None = None,
) -> tuple[Replayed, dict[str, str]]:
    """The history, and the ids that its first observations of assets should have had."""
    history, occupancy = (known.history, known.occupancy) if known else (History(), None)
    ledger = ledger.model_copy(update={"given": list(ledger.given), "same": dict(ledger.same)})
    namer, merged, records, ids = (
        Namer(twin_id, ledger, reserved, history.used),
        history.merged,
        list(history.records),
        list(history.ids),
    )
    changes: list[Change]
    for number in range(len(records), len(epochs)):
        epoch, placement, namer.survey_id = epochs[number], placements[number], epochs[number].id
        stored = epoch.record if number == 0 or epochs[number - 1].record else None
        if placement is None and occupancy is None and (stored or (number == 0 and epoch.id == twin_id)):
            assets = epoch.assets if stored and not epoch.renamed else _with_given_names(epoch.assets, namer)
            merged, changes = Merged.model_construct(assets=assets, references={}, ground=[]), []
            own = {each.id: each.id for each in assets.everything()}
            namer.used.update(own)
        else:
            occupancy = occupancy or (
                epochs[number - 1].read_occupancy() if number else OccupancyGrid.blank(*np.empty((2, 0), np.int64))
            )
            allowance = epoch.drift or (CONTROLLED_DRIFT if placement and placement.control else USUAL_DRIFT)
            step = update(
                merged, occupancy, epoch.assets, epoch.read_occupancy(), placement or unregistered(), allowance, namer
            )
            merged, occupancy, changes, own, absorbed = step
            ids = [{seen: absorbed.get(asset, asset) for seen, asset in earlier.items()} for earlier in ids]
        namer.record(own)
        if not epoch.record:
            ledger.axes = grown(ledger.axes, merged.assets.tracks)
        registration = _after(epoch.record.registration, placement) if epoch.record else placement
        changes = stored.changes if stored else changes if number else []
        records.append(
            Record.model_construct(changes=changes, registration=registration, states=states_of(merged.assets))
        )
        ids.append(own)
    history = History.model_construct(
        merged=merged, records=records, placements=placements, ids=ids, references=references, used=sorted(namer.used)
    )
    return Replayed(history, occupancy, ledger), namer.older_ids()


def _with_given_names(assets: Assets, namer: Namer) -> Assets:
    """The assets of the survey that a twin was built from, under the ledger's names. A new ledger takes theirs."""
    is_new = not namer.ledger.given
    names = {each.name: namer.name(each.id, each, own=is_new) for each in assets.everything()}
    if all(old == new for old, new in names.items()):
        return assets
    lists = {
        name: [
            each.model_copy(update={"name": names[each.name], "reasons": [reworded(r, names) for r in each.reasons]})
            for each in getattr(assets, name)
        ]
        for name in ("tracks", *ASSET_LISTS, "transients")
    }
    return assets.model_copy(update=lists)


def _after(first: Registration | None, then: Placement) -> Registration | None:
    """A registration that format 1 has stored, followed by the shift that has since moved that whole state."""
    if not (first and first.places and then):
        return then or first
    places = np.array(first.places)
    return with_shifts(first, places, np.array(first.shifts) + then.shift_at(places))
