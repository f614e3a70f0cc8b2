"""What a twin is made from, as written to twin.json."""

import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

FORMAT_VERSION = 1

FileName = Annotated[str, Field(pattern=r"^([^./\\][^/\\]*)?$")]  # of something in the twin's own folders


class Crs(BaseModel):
    """The twin's coordinate reference system, always in metres."""

    name: str
    wkt: str  # the whole system, compound where the heights' datum is known
    epsg: int | None = None  # of the horizontal part
    vertical_epsg: int | None = None
    ellipsoidal_heights: bool = False  # as the scans declared
    converted_from: str | None = None  # the scans' own system, where that was in feet or degrees


class Source(BaseModel):
    path: str
    size: int
    sha256: str
    points: int


class Epoch(BaseModel):
    number: int
    date: datetime.date | None
    date_from: Literal["option", "gps time", "file header"] | None
    sources: list[Source]
    folder: FileName = ""  # in epochs/; set when it is stored
    follows: FileName = ""  # the folder of the epoch before
    rules: list[FileName] = []  # the files in rules/ that were in force
    crs_option: str | None = None  # as given, so that the scans can be read the same way again
    crs_name: str | None = None  # of the scans, where that is not the twin's
    registration: dict[str, Any] | None = None  # its figures; the epoch's record has the shifts
    settings: dict[str, Any] = {}  # as resolved from the data


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    id: str  # a UUID from the first epoch's hashes
    crs: Crs | None  # None: local coordinates
    base_iri: str  # an asset's IRI is this followed by its id
    epochs: Annotated[list[Epoch], Field(min_length=1)]
