"""Brings together what an inspection needs: the epochs' slices and control points, and the owner's files."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ontology.errors import RailtwinError
from ontology.inspection import Inspection
from ontology.model import Assets
from twin.measure import Corridor, Owner, inspect
from twin.measure.lines import lines_of
from twin.measure.register import match_register, with_names
from twin.store.epochs import CONTROL, CORRIDOR

if TYPE_CHECKING:
    from twin.store.folder import Twin


def inspect_twin(twin: "Twin", assets: Assets) -> Inspection:
    line = twin.corrections.line
    given: dict[str, Any] = line.model_dump(exclude={"register_"}) | line.files(twin.path)
    if not given["control"]:
        given["control"], given["control_content"] = next(twin.kept(CONTROL), (None, None))
    return inspect(assets, _corridors(twin), Owner(**given))


def named_by_register(twin: "Twin", assets: Assets) -> Assets:
    """A name in corrections.toml goes before the register's."""
    rows = match_register(twin.corrections.line.files(twin.path)["register"], assets, lines_of(assets.tracks))
    surveyed = {(each.id, each.name) for each in twin.surveyed.named()}
    return with_names(assets, rows, {each.id for each in assets.named() if (each.id, each.name) not in surveyed})


def _corridors(twin: "Twin") -> Iterator[Corridor]:
    for path, content in twin.kept(CORRIDOR):
        try:
            yield Corridor.from_bytes(content)
        except RailtwinError as error:
            raise RailtwinError(f"{path}: {error}") from error
