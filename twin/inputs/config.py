"""`--config FILE.toml`: the options of a build or a sync, kept in a file."""

import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter

from ontology.texts import read_bytes
from twin.inputs.options import MAX_WORKERS, as_code, as_day, as_list
from twin.inputs.toml_files import LARGEST_SETTINGS, File, Table, Text, parse_toml


def _path(given: Any) -> Path:
    return Path(TypeAdapter(File).validate_python(given))


Named = Annotated[Path, BeforeValidator(_path)]


class Config(Table):
    """What the file leaves out is None, or for `rules` empty."""

    date: Annotated[datetime.date, BeforeValidator(as_day)] | None = None
    crs: Annotated[Text, BeforeValidator(as_code)] | None = None
    base_iri: Text | None = None
    rules: Annotated[list[Named], BeforeValidator(as_list)] = Field([])
    control: Named | None = None
    model: Named | None = None
    workers: Annotated[int, Field(strict=True, ge=1, le=MAX_WORKERS)] | None = None
    scheduler: Text | None = None


def read_config(path: str | Path) -> Config:
    """The files that it names are taken from its own folder."""
    config, folder = parse_toml(read_bytes(path, LARGEST_SETTINGS), path, Config), Path(path).parent
    config.rules = [folder / each for each in config.rules]
    config.control, config.model = (each and folder / each for each in (config.control, config.model))
    return config
