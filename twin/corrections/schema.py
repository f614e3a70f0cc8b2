"""What corrections.toml may say, and a plain message for all else."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError

from ontology.errors import RailtwinError

LONGEST_NAME = 255  # characters, as in an IFC label
LARGEST_SIZE = 1000.0  # m of a body; more is a size in millimetres
MENDS = {"string_type": "put it in quotes", "float_type": "write it like 2.5, without quotes"}  # by pydantic's error

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Name = Annotated[Text, StringConstraints(max_length=LONGEST_NAME)]
File = Annotated[Text, StringConstraints(pattern=r"^[^\x00]*$")]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Size = Annotated[Number, Field(gt=0, le=LARGEST_SIZE)]
Place = Annotated[list[Number], Field(min_length=3, max_length=3)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Rename(Table):
    asset: Text
    name: Name


class Reclassify(Table):
    asset: Text
    class_: Text = Field(alias="class")


class Delete(Table):
    asset: Text


class Add(Table):
    name: Name
    class_: Text = Field(alias="class")
    position: Place | None = None
    path: Annotated[list[Place], Field(min_length=2)] | None = None
    height: Size | None = None
    width: Size | None = None
    depth: Size | None = None


def _metres(chainage: Any) -> Any:
    """From kilometres and metres, as in "12+345.6"."""
    if not isinstance(chainage, str):
        return chainage
    if not (parts := re.fullmatch(r"\s*(-?)(\d+)\+(\d{3}(\.\d+)?)\s*", chainage)):
        raise ValueError('write metres, or "12+345.6"')
    return float(parts[1] + parts[2] + parts[3])


class Line(Table):
    """What an inspection takes from the owner. Files are named from the twin's folder."""

    speed: Annotated[Number, Field(gt=0)] | None = None
    chainage: Annotated[Number, BeforeValidator(_metres)] = 0.0
    chainage_at: tuple[Number, Number] | None = None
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
    line: Line = Line()
    rename: list[Rename] = []
    reclassify: list[Reclassify] = []
    delete: list[Delete] = []
    add: list[Add] = []


def read_corrections(path: Path, content: bytes) -> Corrections:
    try:
        return Corrections.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError as error:
        raise RailtwinError(f"{path}: not UTF-8 text, at byte {error.start}; save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RailtwinError(f"{path}: not valid TOML: {error}{_quoted(content, str(error))}; correct it") from error
    except ValidationError as error:
        # A misspelt key is also a missing one, and the first is the better news.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise RailtwinError(f"{path}: {_explained(first)}") from error


def entry(table: str, index: int) -> str:
    """What a message calls one of an array of tables."""
    return f"[[{table}]] number {index + 1}"


def _quoted(content: bytes, message: str) -> str:
    line = re.search(r"line (\d+)", message)
    return f" in {content.splitlines()[int(line[1]) - 1].decode('utf-8-sig').strip()[:80]!r}" if line else ""


def _explained(error: Any) -> str:
    """Walks down the error's location, to the table that holds the key at fault."""
    model: Any = Corrections
    where, (key, *rest) = "", error["loc"]
    while rest and (inner := _table_in(_keys(model)[key])):
        where += f"{entry(key, rest.pop(0))}: " if isinstance(rest[0], int) else f"[{key}]: "
        if not rest:
            return f"{where}is no table; start it with a line [[{key}]]"
        model, key = inner, rest.pop(0)
    keys = _keys(model)
    if error["type"] == "extra_forbidden":
        near = difflib.get_close_matches(key.lower(), keys, 1)
        return f"{where}unknown key {key!r}; " + (f"did you mean {near[0]!r}?" if near else f"use {', '.join(keys)}")
    if error["type"] == "missing":
        return f"{where}has no {key!r}; add it"
    if error["type"] == "list_type" and _table_in(keys[key]):
        return f"{where}{key} is a list of tables; start each with a line [[{key}]], in double brackets"
    mend = MENDS.get(error["type"], "correct it")
    return f"{where}{key} has {error['input']!r:.60}: {error['msg'].lower().replace(' after validation', '')}; {mend}"


def _keys(model: type[Table]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _table_in(annotation: Any) -> type[Table] | None:
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Table)), None)
