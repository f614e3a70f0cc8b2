"""The text form of an IFC file (ISO 10303-21).

ifcopenshell needs several times as long to import and to print the rail meshes as this module needs for the whole file.
"""

import math
import re
from typing import Any, NamedTuple, TextIO

from numpy.typing import NDArray

from exporters.ids import global_id

SCHEMA = "IFC4X3_ADD2"
VIEW = "ViewDefinition [Alignment-basedView]"


class Token(str):
    """Text that is written as it stands. Any other string is quoted."""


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
        header = [
            typed("FILE_DESCRIPTION", [VIEW], "2;1"),
            typed("FILE_NAME", name, time, [""], [""], system, system, ""),
            typed("FILE_SCHEMA", [SCHEMA]),
        ]
        stream.write(";\n".join(["ISO-10303-21", "HEADER", *header, "ENDSEC", "DATA;\n"]))

    def add(self, entity: str, *attributes: Any) -> Token:
        self._count += 1
        self._stream.write(f"#{self._count}={typed(entity, *attributes)};\n")
        return Token(f"#{self._count}")

    def root(self, entity: str, key: tuple[str, str], name: str | None, *attributes: Any) -> Rooted:
        """Add a subtype of IfcRoot. `key` is (asset id, part); `attributes` are those after Description."""
        return Rooted(self.add(entity, global_id(*key), None, name, None, *attributes), *key)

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


def _encode(value: Any) -> str:
    match value:
        case None:
            return "$"
        case Token():
            return value
        case Rooted():
            return value.ref
        case str():
            text = value.replace("\\", "\\\\").replace("'", "''")
            return f"'{re.sub('[^ -~]', _escape, text)}'"
        case bool():
            return ".T." if value else ".F."
        case int():
            return str(value)
        case float() if math.isfinite(value):
            digits, mark, exponent = repr(float(value) + 0.0).upper().partition("E")  # the sum turns -0 into 0
            return digits + ("" if "." in digits else ".") + mark + exponent
        case list() | tuple():
            return f"({','.join(map(_encode, value))})"
    raise ValueError(f"IFC cannot hold {value!r}")


def _escape(character: re.Match[str]) -> str:
    code = ord(character[0])
    return f"\\X2\\{code:04X}\\X0\\" if code <= 0xFFFF else f"\\X4\\{code:08X}\\X0\\"
