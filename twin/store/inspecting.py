"""Brings together what an inspection needs: the epochs' slices and control points, and the owner's files."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ontology.errors import RailtwinError
from ontology.history import Record
from ontology.inspection import Inspection
from ontology.model import Assets
from twin.corrections.names import renamed
from twin.measure import Corridor, Owner, inspect
from twin.measure.lines import lines_of
from twin.measure.register import match_register, names_of, with_names
from twin.store.epochs import CONTROL, CORRIDOR
from twin.store.files import CORRECTIONS

if TYPE_CHECKING:
    from twin.store.folder import Twin


def inspect_twin(twin: "Twin", assets: Assets) -> Inspection:
    line = twin.corrections.line
    given: dict[str, Any] = line.model_dump(exclude={"register_"}) | line.files(twin.path)
    if not given["control"]:
        given["control"], given["control_content"] = next(twin.kept(CONTROL), (None, None))
    return inspect(assets, _corridors(twin), Owner(**given, source=f"{twin.path / CORRECTIONS}: [line]"))


def named_by_register(twin: "Twin", assets: Assets, history: list[Record]) -> tuple[Assets, list[Record]]:
    """A name in corrections.toml goes before the register's."""
    rows = match_register(twin.corrections.line.files(twin.path)["register"], assets, lines_of(assets.tracks))
    things = {each.id: each.name for each in assets.tracks} | {each.id: each.name for each in assets.named()}
    former = {state.id: state for record in history for state in record.states if state.id not in things}
    surveyed = {(state.id, state.name) for record in twin.records for state in record.states}
    called = things | {state.id: state.name for state in former.values()}
    listed = names_of(rows, list(former.values()), assets)
    names = {asset: name for asset, name in listed.items() if (asset, called[asset]) in surveyed}
    return with_names(assets, names), [renamed(record, names) for record in history]


def _corridors(twin: "Twin") -> Iterator[Corridor]:
    for path, content in twin.kept(CORRIDOR):
        try:
            yield Corridor.from_bytes(content)
        except RailtwinError as error:
            raise RailtwinError(f"{path}: {error}") from error
