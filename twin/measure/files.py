"""Reads the owner's files: bounded in size, and tables as people and spreadsheets save them."""

import csv
import io
import math
import re
from pathlib import Path
from typing import NamedTuple

from ontology.errors import RailtwinError

LARGEST = 200 << 20  # bytes; a national register or a design of 1000 km is a tenth of this
HEADER_WITHIN = 30  # rows of titles and notes
FARTHEST = 1e8  # m; no map grid goes so far
LONGEST_NAME = 255  # characters, as in an IFC label
COLUMNS = {
    "name": ("name", "id", "asset", "asset id", "asset name", "point", "point id", "point name", "label"),
    "kind": ("kind", "type", "class", "asset type", "code"),
    "x": ("x", "easting", "east", "e"),
    "y": ("y", "northing", "north", "n"),
    "z": ("z", "height", "elevation", "h", "level"),
}


class Place(NamedTuple):
    line: int
    name: str
    kind: str  # in lower case, with underscores; empty if not given
    x: float
    y: float
    z: float  # NaN if not given


def read_bytes(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise RailtwinError(f"{path}: is a folder or a device; name a file")
        if path.stat().st_size > LARGEST:
            raise RailtwinError(f"{path}: is over {LARGEST >> 20} MB; cut it down to this line")
        return path.read_bytes()
    except OSError as error:
        raise RailtwinError(f"{path}: cannot be read ({error.strerror}); check the path") from error


def read_text(path: Path, content: bytes | None = None) -> str:
    try:
        return (read_bytes(path) if content is None else content).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RailtwinError(f"{path}: is not UTF-8 text; save it as UTF-8") from error


def read_places(path: Path, content: bytes | None = None) -> list[Place]:
    """The rows of a CSV file with the columns x and y, and perhaps name, kind and z."""
    text = read_text(path, content)
    try:
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
            for _, header in zip(range(HEADER_WITHIN), reader, strict=False):
                if {"x", "y"} <= (columns := _columns(path, header)).keys():
                    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
                    width = len(header)
                    return [_place(path, n, row, columns, width) for n, row in rows if _is_data(path, row, columns)]
    except csv.Error as error:
        raise RailtwinError(f"{path}: not a valid table ({error}); save it as CSV") from error
    raise RailtwinError(f"{path}: has no header row with x and y; start it with name,kind,x,y,z")


def _columns(path: Path, header: list[str]) -> dict[str, int]:
    titles = [re.sub(r"[\s_-]+", " ", title.lower()).strip() for title in header]
    titles = [re.sub(r" ?[(\[]m[)\]]$| m$", "", title) for title in titles]
    found = {}
    for column, names in COLUMNS.items():
        if title := next((name for name in names if name in titles), None):
            if titles.count(title) > 1:
                raise RailtwinError(f"{path}: has two columns called {title!r}; remove or rename one")
            found[column] = titles.index(title)
    return found


def _is_data(path: Path, row: list[str], columns: dict[str, int]) -> bool:
    """Not blank, a comment, units, a total, or the header again."""
    if not any(row) or (row[0].startswith("#") and not any(row[1:])):
        return False
    if row[0].lower().rstrip(":") in ("total", "sum") or all(cell.strip("[]()") in ("m", "-", "") for cell in row):
        return False
    return len(row) <= columns["x"] or not row[columns["x"]][:1].isalpha() or _columns(path, row) != columns


def _place(path: Path, line: int, row: list[str], columns: dict[str, int], width: int) -> Place:
    if any(row[width:]):
        raise RailtwinError(f"{path}: line {line} has more cells than the header; quote cells that hold a separator")
    cells = {column: row[at] if at < len(row) else "" for column, at in columns.items()}

    def number(column: str) -> float:
        text = re.sub(r"[\s']", "", cells.get(column, "")).replace("−", "-")
        if grouped := re.fullmatch(r"[-+]?\d{1,3}([.,])\d{3}(\1\d{3})*(?!\1)[.,]\d+", text):
            text = text.replace(grouped[1], "")
        if column == "z" and not text:
            return math.nan
        if re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", text):
            value = float(text.replace(",", "."))
            if abs(value) < FARTHEST:
                return value
        raise RailtwinError(f"{path}: line {line}: {column} is {cells[column]!r}; give metres, such as 512230.925")

    name = re.sub(r"[\s\x00-\x1f]+", " ", cells.get("name", "")).strip()
    if len(name) > LONGEST_NAME:
        raise RailtwinError(f"{path}: line {line}: the name is over {LONGEST_NAME} characters; shorten it")
    kind = re.sub(r"[\s_-]+", "_", cells.get("kind", "").lower())
    return Place(line, name, kind, number("x"), number("y"), number("z"))
