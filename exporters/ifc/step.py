"""The text form of an IFC file (ISO 10303-21).

ifcopenshell needs several times as long to import and to print the rail meshes as this module needs for the whole file.
"""

import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple, TextIO

from numpy.typing import NDArray

from exporters.ids import global_id

SCHEMA = "IFC4X3_ADD2"
VIEW = "ViewDefinition [Alignment-basedView]"
LONGEST_LABEL = 255  # characters in an IfcLabel or IfcIdentifier


class Token(str):
    """Text that is written as it stands. Any other string is quoted."""

    __slots__ = ()


DERIVED = Token("*")


class Rooted(NamedTuple):
    """An entity with a GlobalId, and the asset and part that its id comes from."""

    ref: Token
    asset: str
    part: str

    def child(self, name: str) -> tuple[str, str]:
        """The key of something that belongs to this entity."""
        return self.asset, f"{self.part}/{name}" if self.part else name


class Step:
    """Writes entities as they are added. Attributes are positional, in the order of the schema."""

    def __init__(self, stream: TextIO, name: str, time: str, system: str) -> None:
        self._stream, self._count = stream, 0
        self._shared: dict[str, Token] = {}
        header = [
            typed("FILE_DESCRIPTION", [VIEW], "2;1"),
            typed("FILE_NAME", name, time, [""], [""], system, system, ""),
            typed("FILE_SCHEMA", [SCHEMA]),
        ]
        stream.write(";\n".join(["ISO-10303-21", "HEADER", *header, "ENDSEC", "DATA;\n"]))

    def add(self, entity: str, *attributes: Any) -> Token:
        return self.line(entity.upper() + _encode(attributes))

    def line(self, text: str) -> Token:
        """Add an entity that is already in its text form, which is quicker where there are thousands."""
        self._count += 1
        ref = f"#{self._count}"
        self._stream.write(f"{ref}={text};\n")
        return Token(ref)

    def repeat(self, template: Sequence[str], rows: Iterable[tuple]) -> list[Token]:
        """Add the entities of `template` once for each row, and refer to the last of each round.

        The template has printf formats for a row's values, and refers to its own entities as `#(0)`, `#(1)` and so on.
        """
        text = "".join(f"#({i})={entity};\n" for i, entity in enumerate(template))
        slots = re.findall(r"#\((\d+)\)|%", text)
        cells, size = iter(range(len(template), len(template) + len(slots))), len(template)
        pick = itemgetter(*[int(slot) if slot else next(cells) for slot in slots])
        text, lasts = re.sub(r"#\(\d+\)", "#%s", text), []
        for row in rows:
            numbers = (*map(str, range(self._count + 1, self._count + 1 + size)),)
            self._stream.write(text % pick(numbers + row))
            self._count += size
            lasts.append(Token(f"#{numbers[-1]}"))
        return lasts

    def shared(self, text: str) -> Token:
        """As `line`, but the same text is the same entity."""
        if text not in self._shared:
            self._shared[text] = self.line(text)
        return self._shared[text]

    def root(self, entity: str, key: tuple[str, str], name: str | None, *attributes: Any) -> Rooted:
        """Add a subtype of IfcRoot. `key` is (asset id, part); `attributes` are those after Description."""
        title, rest = quoted(name[:LONGEST_LABEL]) if name else "$", ",".join(map(_encode, attributes))
        return Rooted(self.line(f"{entity.upper()}('{global_id(*key)}',$,{title},$,{rest})"), *key)

    def finish(self) -> None:
        self._stream.write("ENDSEC;\nEND-ISO-10303-21;\n")


def enum(name: str) -> Token:
    return Token(f".{name}.")


def typed(name: str, *values: Any) -> Token:
    return Token(name.upper() + _encode(values))


def table(rows: NDArray, cell: str) -> Token:
    """A long list of lists of numbers, each in the printf format `cell`."""
    row = f"({','.join([cell] * rows.shape[1])})"
    return Token(f"({','.join([row] * len(rows))})" % tuple(rows.ravel().tolist()))


@lru_cache(maxsize=1024)  # the names of properties come again and again
def quoted(text: str) -> str:
    text = text.replace("\\", "\\\\").replace("'", "''")
    return f"'{text if text.isascii() and text.isprintable() else re.sub('[^ -~]', _escape, text)}'"


def _real(value: float) -> str:
    text = repr(float(value) + 0.0)  # the sum turns -0 into 0
    return text.replace("e", "E" if "." in text else ".E")


def _encode(value: Any) -> str:
    if value is None:
        return "$"
    if isinstance(value, str):
        return value if isinstance(value, Token) else quoted(value)
    if isinstance(value, Rooted):
        return value.ref
    if isinstance(value, (list, tuple)):
        return f"({','.join(map(_encode, value))})"
    if isinstance(value, bool):
        return ".T." if value else ".F."
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float) and math.isfinite(value):
        return _real(value)
    raise ValueError(f"IFC cannot hold {value!r}")


def _escape(character: re.Match[str]) -> str:
    code = ord(character[0])
    return f"\\X2\\{code:04X}\\X0\\" if code <= 0xFFFF else f"\\X4\\{code:08X}\\X0\\"
