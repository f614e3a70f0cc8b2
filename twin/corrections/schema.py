"""What corrections.toml may say."""

import re
from pathlib import Path
from typing import Annotated, Any, Protocol

from pydantic import BeforeValidator, Field, StringConstraints

from ontology.history import Ledger, Record
from ontology.manifest import Manifest
from ontology.model import Assets
from twin.inputs.texts import FARTHEST, LONGEST_NAME
from twin.inputs.toml_files import File, Number, Table, Text, parse_toml

LARGEST_SIZE = 1000.0  # m of a body; more is a size in millimetres

Name = Annotated[Text, StringConstraints(max_length=LONGEST_NAME)]
AsTyped = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_NAME)]
Size = Annotated[Number, Field(gt=0, le=LARGEST_SIZE)]
Metres = Annotated[Number, Field(gt=-FARTHEST, lt=FARTHEST)]
Place = Annotated[list[Metres], Field(min_length=3, max_length=3)]


class Rename(Table):
    asset: Text
    name: Name


class Reclassify(Table):
    asset: Text
    class_: Text = Field(alias="class")


class Delete(Table):
    asset: Text


class Add(Table):
    name: AsTyped  # its id comes from it, so its accents are not recomposed
    class_: Text = Field(alias="class")
    position: Place | None = None
    path: Annotated[list[Place], Field(min_length=2)] | None = None
    height: Size | None = None
    width: Size | None = None
    depth: Size | None = None


def _metres(chainage: Any) -> Any:
    """A chainage in m, from kilometres and metres as in "12+345.6"."""
    if not isinstance(chainage, str):
        return chainage
    if not (parts := re.fullmatch(r"\s*(-?)(\d+) ?\+ ?(\d{3}([.,]\d+)?)\s*", chainage)):
        raise ValueError('write metres, or "12+345.6"')
    return float(parts[1] + parts[2] + parts[3].replace(",", "."))


Chainage = Annotated[Metres, BeforeValidator(_metres)]


class StretchSpeed(Table):
    """The speed of one track, of a stretch of all of them, or of a stretch of one."""

    speed: Annotated[Number, Field(gt=0)]
    track: Text | None = None
    start: Chainage = -FARTHEST
    end: Chainage = FARTHEST


class LineSettings(Table):
    """What an inspection takes from the owner. Files are named from the twin's folder."""

    speed: Annotated[Number, Field(gt=0)] | None = None
    speeds: list[StretchSpeed] = Field([])
    chainage: Chainage = 0.0
    chainage_at: tuple[Metres, Metres] | None = None
    chainage_falls: Annotated[bool, Field(strict=True)] = False
    outline: Text | None = None
    limits: File | None = None
    register_: File | None = Field(None, alias="register")
    design: File | None = None
    control: File | None = None

    def files(self, folder: Path) -> dict[str, Path]:
        named = {"limits": self.limits, "register": self.register_, "design": self.design, "control": self.control}
        return {key: folder / name for key, name in named.items() if name}


class Corrections(Table):
    line: LineSettings = LineSettings()
    rename: list[Rename] = Field([])
    reclassify: list[Reclassify] = Field([])
    delete: list[Delete] = Field([])
    add: list[Add] = Field([])


def read_corrections(path: Path, content: bytes) -> Corrections:
    return parse_toml(content, path, Corrections)


class Surveyed(Protocol):
    """A twin as its surveys left it, which the corrections are laid over."""

    path: Path
    manifest: Manifest

    @property
    def surveyed(self) -> Assets: ...
    @property
    def records(self) -> list[Record]: ...
    @property
    def rules(self) -> list[Path]: ...
    @property
    def corrections(self) -> Corrections: ...
    @property
    def ledger(self) -> Ledger: ...
