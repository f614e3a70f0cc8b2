"""`--config FILE.toml`: the options of a build or a sync, kept in a file."""

import datetime
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, TypeAdapter

from ontology.texts import read_bytes
from twin.inputs.options import LEAST_DRIFT, MAX_WORKERS, MOST_DRIFT, as_code, as_day, as_gauge, as_list
from twin.inputs.toml_files import LARGEST_SETTINGS, File, Table, Text, parse_toml

FilePath = Annotated[Path, BeforeValidator(lambda given: Path(TypeAdapter(File).validate_python(given)))]


class Config(Table):
    """The keys of the file. One that it leaves out is None, or for `rules` empty."""

    date: Annotated[datetime.date, BeforeValidator(as_day)] | None = None
    crs: Annotated[Text, BeforeValidator(as_code)] | None = None
    base_iri: Text | None = None
    rules: Annotated[list[FilePath], BeforeValidator(as_list)] = Field([])
    control: FilePath | None = None
    gauge: Annotated[float, BeforeValidator(as_gauge)] | None = None
    drift: Annotated[float, Field(ge=LEAST_DRIFT, le=MOST_DRIFT)] | None = None
    apart: Annotated[bool, Field(strict=True)] = False
    model: FilePath | None = None
    workers: Annotated[int, Field(strict=True, ge=1, le=MAX_WORKERS)] | None = None
    scheduler: Text | None = None


def read_config(path: str | Path) -> Config:
    """The file's options, with the paths in it taken as relative to its own folder."""
    config, folder = parse_toml(read_bytes(path, LARGEST_SETTINGS), path, Config), Path(path).parent
    config.rules = [folder / each for each in config.rules]
    config.control, config.model = (each and folder / each for each in (config.control, config.model))
    return config
