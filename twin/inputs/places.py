"""The owner's tables: a register and control points."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from ontology import texts
from twin.inputs.delimited import AXES
from twin.inputs.tables import Sheet
from twin.inputs.texts import LONGEST_NAME

LARGEST = 200 * texts.MB  # a national register or a design of 1000 km is a tenth of this
COLUMNS = {
    "name": ("name", "id", "asset", "asset id", "asset name", "point", "point id", "point name", "label"),
    "kind": ("kind", "type", "class", "asset type", "code"),
    **AXES,
}


class Place(NamedTuple):
    """A row of a register or of a list of control points, in metres."""

    line: int
    name: str
    kind: str  # in lower case, with underscores; empty if not given
    x: float
    y: float
    z: float  # NaN if not given


def read_bytes(path: Path) -> bytes:
    return texts.read_bytes(path, LARGEST)


def read_places(path: Path, content: bytes | None = None) -> list[Place]:
    """The rows of a CSV file with the columns x and y, and perhaps name, kind and z."""
    sheet = Sheet(path, read_bytes(path) if content is None else content, COLUMNS)
    return [_place(sheet, row) for row in sheet]


def _place(sheet: Sheet, row: list[str]) -> Place:
    if len(name := sheet.text(row, "name")) > LONGEST_NAME:
        raise sheet.fault(f"the name is over {LONGEST_NAME} characters; shorten it")
    kind = re.sub(r"[ _-]+", "_", sheet.text(row, "kind").lower())
    x, y = sheet.number(row, "x"), sheet.number(row, "y")
    return Place(sheet.line, name, kind, x, y, sheet.number(row, "z") if sheet.cell(row, "z") else math.nan)
