"""The present state: how it follows from the epochs and the owner's corrections."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from ontology.changes import Change
from ontology.errors import RailtwinError
from ontology.history import Record
from ontology.inspection import Inspection, RegisterRow
from ontology.manifest import Manifest
from ontology.model import Assets
from twin.app.inspecting import inspect_twin, named_by_register, owner_of
from twin.app.recorded import Recorded
from twin.app.true_lengths import with_true_offsets
from twin.change.occupancy import OccupancyGrid
from twin.corrections import CORRECTIONS
from twin.corrections.applying import corrected_assets, corrected_record, edits_of
from twin.corrections.names import refuse_shared_names
from twin.geometry.chainage import change_with_chainage, rulers_of, with_chainage
from twin.measure.inspecting import inspect


@dataclass(frozen=True)
class Present:
    """All that the derived files are made from."""

    manifest: Manifest
    assets: Assets
    history: list[Record]  # one per epoch
    inspect: Callable[[], Inspection]
    occupancy: Callable[[], OccupancyGrid] | None = None
    register: list[RegisterRow] | None = None  # how the owner's matched, if there is one

    @cached_property
    def inspection(self) -> Inspection:
        return self.inspect()

    @property
    def changes(self) -> list[Change]:
        return self.history[-1].changes


def derive(twin: Recorded) -> Present:
    """The one place where what the surveys found meets what the owner says."""
    assets, history, register = twin.surveyed, twin.records, None
    if edits := edits_of(twin, twin.corrections):
        assets, history = corrected_assets(assets, edits), [corrected_record(record, edits) for record in history]
    if twin.corrections.line.register_:
        assets, history, register = named_by_register(twin, assets, history)
    refuse_shared_names(twin, assets)
    if all(epoch.settings.get("true_lengths") for epoch in twin.manifest.epochs):  # an older twin's facts stay
        assets = with_true_offsets(assets, twin.manifest.crs)
    assets, history = _by_chainage(twin, assets, history)
    inspection = partial(inspect_twin, twin, assets, history, edits)
    return Present(twin.manifest, assets, history, inspection, twin.occupancy, register)


def check_owners_files(twin: Recorded, present: Present) -> None:
    """Refuse a fault in a file or an outline that the corrections name, without the work on the surveys."""
    if twin.corrections.line.model_fields_set:
        inspect(present.assets, owner=owner_of(twin), axes=twin.ledger.axes)


def _by_chainage(twin: Recorded, assets: Assets, history: list[Record]) -> tuple[Assets, list[Record]]:
    line = twin.corrections.line
    try:
        rulers = rulers_of(assets.tracks, line.chainage, line.chainage_at, line.chainage_falls, twin.ledger.axes)
    except RailtwinError as error:
        raise RailtwinError(f"{twin.path / CORRECTIONS}: [line]: {error}") from error
    return with_chainage(assets, rulers), [
        record.model_copy(update={"changes": [change_with_chainage(each, rulers) for each in record.changes]})
        for record in history
    ]
