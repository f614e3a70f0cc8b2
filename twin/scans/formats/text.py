"""XYZ, CSV, TXT and PTS files: a point a line, laid out as the file's first lines show."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ontology.errors import RailtwinError
from twin import csv_files
from twin.scans.declared import Statement
from twin.scans.formats import FORMATS
from twin.scans.formats.columns import HeadedFile
from twin.scans.formats.fields import AXES, COLOURS, MOST_COLUMNS, named
from twin.scans.formats.lines import Dialect, Lines, cells, number
from twin.scans.reader import check_count, opened

HEAD = 1 << 16  # bytes that show the layout, titles and notes included
HEAD_LINES = 300
SEPARATORS = (";", "|", "\t", None, ",")  # the comma is last, as it may be a decimal mark beside any other
TITLES = (  # in the order of preference
    (*csv_files.AXES["x"], "rechtswert", "longitude", "lon", "long"),
    (*csv_files.AXES["y"], "hochwert", "latitude", "lat"),
    (*csv_files.AXES["z"], "elev", "altitude", "alt", "höhe", "hoehe"),
)
FOOT, US_FOOT = 0.3048, 1200 / 3937
UNITS = dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0) | {"cm": 0.01, "mm": 0.001, "km": 1000.0}
UNITS |= dict.fromkeys(("ft", "feet", "foot", "ift"), FOOT) | dict.fromkeys(("usft", "ftus", "sft"), US_FOOT)
ANGLES = ("deg", "degrees")
HIGHEST = 30_000  # m or ft; a greater number in the third column is a northing
ADD_HEADER = "add a first line that names the columns, with x, y and z among them"


class NoPointsError(RailtwinError):
    """The text is no table of points."""


class Layout(NamedTuple):
    start: int  # the byte at which the points, or their count, begin
    dialect: Dialect
    statement: Statement


class TextFile(HeadedFile):
    def __init__(self, path: Path, crs: str | None) -> None:
        super().__init__(path)
        start, dialect, self.statement = layout(path)
        with self.opened():
            lines = Lines(path, start, dialect)
            if dialect.counted:
                check_count(lines.promised, sum(lines.parts))
        self.read_from(lines, crs)


def layout(path: Path) -> Layout:
    with opened(path) as file:
        head = file.read(HEAD)
    if b"\0" in head:
        raise NoPointsError(f"{path}: neither a scan nor UTF-8 text; give {FORMATS}, and save text as UTF-8")
    raw = head.splitlines(True)[: -1 if len(head) == HEAD else None][:HEAD_LINES]
    lines = [line.decode("utf-8-sig", "replace").rstrip("\r\n") for line in raw]
    tables = ({at: row for at, line in enumerate(lines) if _is_point(row := cells(line, each))} for each in SEPARATORS)
    separator, rows = max(zip(SEPARATORS, tables, strict=True), key=lambda pair: len(pair[1]))
    if not rows:
        raise NoPointsError(f"{path}: its first lines hold no points of three numbers; give {FORMATS}")
    width = Counter(map(len, rows.values())).most_common(1)[0][0]
    if width > MOST_COLUMNS:
        raise RailtwinError(f"{path}: has {width:,} columns, of at most {MOST_COLUMNS}; export it with fewer")
    usual = {at: row for at, row in rows.items() if len(row) == width}
    columns = list(zip(*usual.values(), strict=True))
    header, titles = _header(path, lines[: min(usual)], separator, columns)
    first = min(at for at, row in rows.items() if at > header and (header >= 0 or at in usual or _is_number(row[0])))
    above = [at for at in range(header + 1, first) if re.search(r"\w", lines[at])]
    counted = bool(above and re.fullmatch(r"\W*?[0-9]+[\s,;]*", lines[above[-1]]) and lines[above[-1]][0] not in "#/")
    statement = Statement()
    if titles:
        below = cells(lines[above[0]], separator) if above else []
        places = _axes(titles)
        across, north, up = (_unit(path, titles[at]) or _unit(path, "".join(below[at : at + 1])) for at in places)
        if across != north:
            raise RailtwinError(f"{path}: its x and y are in different units; give both in one")
        statement = Statement(unit=across, height_unit=up)
    else:
        places, titles = _unnamed(path, columns, separator, counted)
    others = iter(
        named([*AXES, *(title or f"column_{at + 1}" for at, title in enumerate(titles) if at not in places)])[3:]
    )
    names = [AXES[places.index(at)] if at in places else next(others) for at in range(width)]
    numeric = [
        name if name in AXES or _holds_numbers(column) else None for name, column in zip(names, columns, strict=True)
    ]
    comma = _decimal_comma([cell for at in places for cell in columns[at]])
    begin = above[-1] if counted else first
    again = raw[header].removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n") if header >= 0 else b""
    start = sum(map(len, raw[:begin])) or (3 if head.startswith(b"\xef\xbb\xbf") else 0)
    return Layout(start, Dialect(numeric, separator, comma, again, counted), statement)


def _is_number(cell: str) -> bool:
    return bool(cell) and any(number(cell, comma) is not None for comma in (False, True))


def _is_point(row: list[str]) -> bool:
    return sum(map(_is_number, row)) >= len(AXES) and not row[0].startswith(("#", "//"))


def _holds_numbers(column: tuple[str, ...]) -> bool:
    return any(column) and all(_is_number(cell) for cell in column if cell)


def _decimal_comma(coordinates: list[str]) -> bool:
    """By the mark that more of them can be read with. Those that cannot are refused later, with their line."""
    point, comma = (sum(number(cell, comma) is not None for cell in coordinates) for comma in (False, True))
    return comma > point


def _header(
    path: Path, lines: list[str], separator: str | None, columns: list[tuple[str, ...]]
) -> tuple[int, list[str]]:
    """The last of the `lines` that names the coordinates, with a title for each column; or -1 and none."""
    width, used = len(columns), max(at for at, column in enumerate(columns) if any(column)) + 1
    for at, line in reversed(list(enumerate(lines))):
        bare = re.sub(r" +(?=[(\[])", "", re.sub(r"^[ #/]+", "", line))  # X (m) is one title
        for titles in (cells(bare, each) for each in (separator, *SEPARATORS)):
            if len(places := _axes(titles)) < len(AXES):
                continue
            if used <= len(titles) and max(places) < width and not (any(titles[width:]) and separator in (None, ",")):
                known = [_bare(title) for title in titles]
                if twice := [titles[place] for place in places if known.count(known[place]) > 1]:
                    raise RailtwinError(f"{path}: has two columns called {twice[0]!r}; remove or rename one")
                return at, (titles + [""] * width)[:width]
            if line.lstrip()[0] not in "#/" or at == len(lines) - 1:
                commas = ", and commas cannot both part the cells and mark decimals" * (
                    separator == "," and used > len(titles)
                )
                raise RailtwinError(
                    f"{path}: line {at + 1} names {len(titles)} columns, but the points have {used}{commas}; "
                    "give each column one title, and part the cells with semicolons or tabs"
                )
    if last := next((line for line in reversed(lines) if re.search(r"[^\W\d]", line)), None):
        titles = cells(last.lstrip(" #/"), separator)
        if len(titles) >= used and (_axes(titles) or (separator and all(titles[:used]) and len(titles) <= width)):
            raise RailtwinError(f"{path}: its header {last[:60]!r} lacks x, y or z; give the coordinates those titles")
    return -1, []


def _axes(titles: list[str]) -> list[int]:
    """The columns of those of x, y and z that are named."""
    bare = [_bare(title) for title in titles]
    found = (next((bare.index(name) for name in names if name in bare), None) for names in TITLES)
    return [place for place in found if place is not None]


def _bare(title: str) -> str:
    words = re.findall(r"[^\W_]+", re.sub(r"[(\[].*", "", title).lower())
    if len(words) > 1 and words[-1] in (*UNITS, *ANGLES):
        words.pop()
    return " ".join(word for word in words if word not in ("point", "pos", "position", "coord", "coordinate"))


def _unit(path: Path, title: str) -> float | None:
    """What a title such as `X (ft)` or `z_mm` states, in metres."""
    words = re.findall(r"[^\W_]+", title.lower())
    unit = next((UNITS[word] for word in words if word in UNITS), None)
    return US_FOOT if unit == FOOT and ("us" in words or "survey" in words) else unit


def _unnamed(
    path: Path, columns: list[tuple[str, ...]], separator: str | None, counted: bool
) -> tuple[list[int], list[str]]:
    """With no header, the first three columns are x, y and z, unless they look like something else."""
    used = [at for at, column in enumerate(columns) if any(column)]
    comma = _decimal_comma([cell for at in used[:3] for cell in columns[at]])
    first, _, third, *rest = ([number(cell, comma) or 0 for cell in columns[at]] for at in used)
    if separator == "," and len(used) >= 2 * len(AXES) and not any("." in cell for at in used for cell in columns[at]):
        raise RailtwinError(f"{path}: its commas may part cells or mark decimals; use semicolons, or {ADD_HEADER}")
    numbered = len(first) > 1 and all(value == first[0] + at and value % 1 == 0 for at, value in enumerate(first))
    if rest and (numbered or min(map(abs, third)) > HIGHEST or not any(map(_is_number, columns[used[0]]))):
        raise RailtwinError(f"{path}: its first three columns do not seem to be x, y and z; {ADD_HEADER}")
    coloured = len(rest) >= len(COLOURS) and all(value in range(256) for column in rest[-3:] for value in column)
    known = {1: ["intensity"], 3: COLOURS * coloured, 4: ["intensity", *COLOURS] * (coloured and counted)}
    titles = dict(zip(used[3:], known.get(len(rest), ()), strict=False))
    return used[:3], [titles.get(at, "") for at in range(len(columns))]
