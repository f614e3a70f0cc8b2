"""The owner's word on a twin: corrections.toml, read and laid over what the surveys found."""

from typing import TYPE_CHECKING

from ontology.history import Record
from ontology.model import Assets
from twin.corrections.names import refuse_shared_names
from twin.corrections.schema import Corrections, read_corrections

if TYPE_CHECKING:
    from twin.store import Twin

__all__ = ["Corrections", "correct", "read_corrections", "refuse_shared_names"]


def correct(twin: "Twin", corrections: Corrections) -> tuple[Assets, list[Record]]:
    """The twin's assets and its history as the owner would have them. What is stored stays as surveyed."""
    if not (corrections.rename or corrections.reclassify or corrections.delete or corrections.add):
        return twin.surveyed, twin.records
    from twin.corrections.applying import corrected_assets, corrected_record
    from twin.corrections.resolving import resolve

    edits = resolve(twin, corrections)
    if edits.needs_register:  # which is matched to the assets as the other entries leave them
        from twin.corrections.register import Register

        edits = resolve(twin, corrections, Register(twin, corrected_assets(twin.surveyed, edits), twin.records))
    return corrected_assets(twin.surveyed, edits), [corrected_record(record, edits) for record in twin.records]
