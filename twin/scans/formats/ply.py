"""PLY: the vertices of a file in text, or in bytes of either order."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ontology.errors import RailtwinError
from twin.scans.formats.columns import HeadedFile
from twin.scans.formats.fields import column_names
from twin.scans.formats.lines import Dialect, Lines, after_lines
from twin.scans.formats.rows import Rows, check_names, header_lines
from twin.scans.reader import DamageError, check_count, opened

ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"float": "f4", "double": "f8", "int64": "i8", "uint64": "u8"}
TYPES |= {np.dtype(code).name: code for code in TYPES.values()}


class PlyElement(NamedTuple):
    """An element that a PLY header declares, such as the vertices or the faces."""

    name: str
    number: int
    properties: list[tuple[str, str]]  # name and type; for a list, the type of its length
    lists: list[str]

    @property
    def least_size(self) -> int:
        return self.number * sum(np.dtype(code).itemsize for _, code in self.properties)


class PlyFile(HeadedFile):
    """A PLY file's vertices. Text is read to its last digit, though writers call it `float`."""

    def __init__(self, path: Path, crs: str | None) -> None:
        super().__init__(path)
        with opened(self.path):
            order, elements, start = read_header(path)
            at = next((at for at, element in enumerate(elements) if element.name == "vertex"), None)
            if at is None:
                raise RailtwinError(f"{path}: has no vertices; export the scan again")
            before, vertices, after = elements[:at], elements[at], elements[at + 1 :]
            names = column_names(name for name, _ in vertices.properties)
            check_names(path, names, 0)
            lists_before = [name for each in before if each.number and order != "=" for name in each.lists]
            if lists := vertices.lists + lists_before:
                raise RailtwinError(f"{path}: has the list {lists[0]} in or before its vertices; export it without")
            followed_by = sum(element.least_size for element in after)
            if order == "=":
                start = after_lines(path, start, sum(element.number for element in before))
                lines = Lines(path, start, Dialect(names), vertices.number if followed_by else None)
                check_count(vertices.number, sum(lines.parts))
                self.read_from(lines, crs)
            else:
                row = np.dtype([*zip(names, (order + code for _, code in vertices.properties), strict=True)])
                start += sum(element.least_size for element in before)
                self.slow_to_read = False
                self.read_from(Rows(path, start, row, vertices.number, followed_by), crs)


def read_header(path: Path) -> tuple[str, list[PlyElement], int]:
    """The byte order, which is = for text, the elements, and the byte at which the first starts."""
    lines, start = header_lines(path, "end_header")
    order, elements = None, list[PlyElement]()
    for words in lines[1:-1]:
        match words:
            case ["format", form, _] if form in ORDERS:
                order = ORDERS[form]
            case ["element", name, number] if number.isdecimal() and len(number) < 20:
                elements.append(PlyElement(name.lower(), int(number), [], []))
            case ["property", "list", length, _, name] if elements and length in TYPES:
                elements[-1].properties.append((name, TYPES[length]))
                elements[-1].lists.append(name)
            case ["property", kind, first, *rest] if elements and kind in TYPES:
                elements[-1].properties.append((" ".join([first, *rest]), TYPES[kind]))
            case ["comment" | "obj_info", *_]:
                pass
            case _:
                raise DamageError(f"its header has a line that is not PLY, {' '.join(words)[:40]!r}")
    if order is None:
        raise DamageError("its header names no format")
    return order, elements, start
