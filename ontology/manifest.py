"""What a twin is made from, as written to twin.json."""

import datetime
from typing import Any, Literal

from pydantic import BaseModel

FORMAT_VERSION = 1


class Crs(BaseModel):
    """The twin's coordinate reference system, always in metres."""

    name: str
    wkt: str  # the whole system, compound where the heights' datum is known
    epsg: int | None = None  # of the horizontal part
    vertical_epsg: int | None = None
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
    settings: dict[str, Any] = {}  # as resolved from the data


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    id: str  # a UUID from the first epoch's hashes
    crs: Crs | None  # None: local coordinates
    base_iri: str  # an asset's IRI is this followed by its id
    epochs: list[Epoch]
