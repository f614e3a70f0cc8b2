"""Brings together what an inspection needs: the epochs' slices and control points, and the owner's files."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from ontology.errors import RailtwinError
from ontology.history import Record
from ontology.inspection import Control, Inspection, RegisterRow
from ontology.model import Assets
from ontology.rules import read_source
from ontology.rules.definitions import ASSET, Definitions
from twin.corrections import CORRECTIONS
from twin.corrections.names import renamed
from twin.corrections.register import Register
from twin.inputs.texts import suggestion
from twin.measure.control import check_control
from twin.measure.corridor import Corridor
from twin.measure.inspecting import Owner, inspect
from twin.measure.lines import lines_of
from twin.measure.register import SYNONYMS, with_names
from twin.store.epochs import CONTROL, CORRIDOR
from twin.store.folder import TwinFolder


def inspect_twin(twin: TwinFolder, assets: Assets) -> Inspection:
    """The inspection of the corrected `assets`."""
    line = twin.corrections.line
    given: dict[str, Any] = line.model_dump(exclude={"register_"}) | line.files(twin.path)
    given["control"], given["control_content"] = _control_file(twin)
    return inspect(assets, _corridors(twin), Owner(**given, source=f"{twin.path / CORRECTIONS}: [line]"))


def control_of(twin: TwinFolder, assets: Assets) -> Control | None:
    """The control points' residuals as in the inspection, without the rest of its work."""
    path, content = _control_file(twin)
    return check_control(path, assets, lines_of(assets.tracks), content) if path else None


def named_by_register(
    twin: TwinFolder, assets: Assets, history: list[Record]
) -> tuple[Assets, list[Record], list[RegisterRow]]:
    """The assets and history with the register's names, and its rows. A name in corrections.toml goes first."""
    register = Register(twin, assets, history)
    surveyed = {(state.id, state.name) for record in twin.records for state in record.states}
    names = {asset: name for asset, name in register.names.items() if (asset, register.called[asset]) in surveyed}
    return with_names(assets, names), [renamed(record, names) for record in history], register.rows


def unknown_kinds(twin: TwinFolder, kinds: Collection[str]) -> dict[str, str]:
    """Those of a register's `kinds` that no asset could be matched by, each with a hint."""
    terms = Definitions.read([read_source(path) for path in twin.rules])
    classes = [iri for iri in terms.classes if ASSET in terms.lineage(iri) and terms.place(iri)[0] != "wires"]
    known = {name.lower().replace(" ", "_") for iri in classes for name in (terms.label(iri), terms.kind(iri))}
    return {kind: suggestion(kind, sorted(known)) for kind in kinds if kind and SYNONYMS.get(kind, kind) not in known}


def _control_file(twin: TwinFolder) -> tuple[Path | None, bytes | None]:
    """The file that the corrections name, or else the latest that an epoch kept, with its content."""
    named = twin.corrections.line.files(twin.path).get("control")
    return (named, None) if named else next(twin.kept(CONTROL), (None, None))


def _corridors(twin: TwinFolder) -> Iterator[Corridor]:
    for path, content in twin.kept(CORRIDOR):
        try:
            yield Corridor.from_bytes(content)
        except RailtwinError as error:
            raise RailtwinError(f"{path}: {error}") from error
