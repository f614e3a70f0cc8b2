"""A twin as GIS features, each a point or a line with a row of attributes, and helpers that all formats share."""

import datetime
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyproj

from exporters.dates import oldest_date
from exporters.ids import distinct
from ontology.detections import Fact, Point
from ontology.manifest import Crs, Manifest
from ontology.model import Asset, Assets, Day, Track
from ontology.vocabulary import PREFIXES

TRACK = PREFIXES["rt"] + "Track"
LISTS = ("switches", "crossings", "masts", "wires", "objects")  # in the order of Assets.named
COMMON = ("number", "id", "name", "list", "class", "type", "kind", "confidence", "uncertainty", "x", "y", "z", "date")
LINEAR_REFERENCE = ("chainage", "writtenChainage", "lineName", "nearestTrack", "station", "offset")
RESERVED = ("fid", "geom", "twin")  # columns that the formats add
OWNERS = "\x00:"  # stands before the set and the name of an owner's property, until it has a column
DECIMALS = 4  # a tenth of a millimetre, as in the twin
UNDATED = datetime.date(1970, 1, 1)  # for headers that must give a date
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")

Cell = Fact | Day
Row = dict[str, Cell]


class Feature(NamedTuple):
    asset: Track | Asset
    line: Sequence[Point]  # empty for a point feature
    row: Row  # starts with the COMMON columns
    owners: list[str]  # those of its columns that hold the owner's data

    @property
    def position(self) -> Point:
        return self.asset.centreline[0] if isinstance(self.asset, Track) else self.asset.position


def numbered(assets: Assets) -> Iterator[tuple[int, Track | Asset]]:
    """Each asset with its feature number, which is the same in every format: from 1, tracks first."""
    return enumerate([*assets.tracks, *assets.named()], 1)


def features(assets: Assets) -> list[Feature]:
    """A feature for each asset. Columns have the local names of facts and relations, made unique."""
    names = {asset.id: asset.name for _, asset in numbered(assets)}
    lists = {asset.id: name for name in LISTS for asset in getattr(assets, name)}
    rows = []
    common: list[Cell]
    for number, asset in numbered(assets):
        if isinstance(asset, Track):
            line, values = asset.centreline, _track_values(asset) | _fact_values(asset, names)
            sigma = np.median(np.hypot(asset.uncertainty.lateral, asset.uncertainty.vertical))
            common = ["tracks", "Track", TRACK, "track", asset.confidence, round(float(sigma), DECIMALS), *line[0]]
        else:
            group, label, values = lists[asset.id], assets.classes[asset.type].label, _asset_values(asset)
            values = _fact_values(asset, names) | values
            line = asset.path if group in ("wires", "objects") and len(asset.path) > 1 else []
            kind = getattr(asset, "kind", None) or getattr(asset, "role", group.removesuffix("es").removesuffix("s"))
            common = [group, label, asset.type, kind, asset.confidence, asset.uncertainty, *asset.position]
        if line:
            values = _coordinates("start", line[0]) | _coordinates("end", line[-1]) | values
        values |= _owners_values(asset)
        common = [number, asset.id, asset.name, *common, asset.date]
        rows.append((asset, line, dict(zip(COMMON, common, strict=True)), values))
    keys = sorted({key for *_, values in rows for key in values}, key=lambda key: (":" in key, key))
    short = distinct(map(_column_name, keys), taken=COMMON + RESERVED)
    column = dict(zip(keys, short, strict=True))
    return [
        Feature(
            asset,
            line,
            row | {column[k]: v for k, v in values.items()},
            [column[k] for k in values if k.startswith(OWNERS)],
        )
        for asset, line, row, values in rows
    ]


def columns(layer: list[Feature]) -> list[str]:
    """The column names: the common ones, those of linear referencing, then all others in alphabetical order."""
    others = {name for feature in layer for name in feature.row}.difference(COMMON)
    return [*COMMON, *sorted(others, key=lambda name: (name not in LINEAR_REFERENCE, name))]


def printable(text: str) -> str:
    """The text with a space for each character that XML or a file of lines cannot hold."""
    return UNPRINTABLE.sub(" ", text)


def stamp(manifest: Manifest) -> str:
    """The text that marks a file as this twin's export, so that a later export may replace it."""
    return f"railtwin {manifest.id}"


def survey_day(manifest: Manifest) -> datetime.date:
    """The date of the latest dated survey, which file headers carry in place of the clock's."""
    return max((epoch.date for epoch in manifest.epochs if epoch.date), default=UNDATED)


def common_wkt(crs: Crs) -> str:
    """The CRS as WKT 1, which LAS 1.4 and LandXML prescribe, unless the system cannot be put in it."""
    try:
        return pyproj.CRS(crs.wkt).to_wkt("WKT1_GDAL")
    except pyproj.exceptions.CRSError:
        return crs.wkt


def _column_name(key: str) -> str:
    """An owner's property keeps its name, and an IRI its last part."""
    return printable(key.split(OWNERS, 2)[2]) if key.startswith(OWNERS) else re.split(r"[#/:](?=[^#/:]+$)", key)[-1]


def _owners_values(asset: Track | Asset) -> Row:
    if not (data := asset.data):
        return {}
    groups = {"": {"tag": data.tag} if data.tag else {}, "classification": data.classification} | data.sets
    return {OWNERS.join(["", group, name]): value for group, values in groups.items() for name, value in values.items()}


def _track_values(track: Track) -> Row:
    row: Row = {
        "length": round(track.alignment.length, DECIMALS),
        "nominalGauge": track.nominal_gauge,
        "maxCant": round(max(map(abs, track.cant)), DECIMALS),
        "measuredShare": round(track.basis.count("measured") / len(track.basis), 3),
        "oldestDate": oldest_date(track),
    }
    if curvature := max(abs(value) for element in track.alignment.horizontal for value in element.curvatures):
        row["minRadius"] = round(1 / curvature, 1)
    return row


def _asset_values(asset: Asset) -> Row:
    row: Row = {f"{name}_sd": sigma for name, sigma in asset.fact_uncertainty.items()}
    for name, value in [*asset.points.items(), *asset]:
        if isinstance(value, tuple) and name != "position":
            row |= _coordinates(name, value)
        elif name == "hand" and isinstance(value, str):
            row[name] = value
    return row


def _fact_values(asset: Track | Asset, names: dict[str, str]) -> Row:
    """An asset's facts, and each relation as the related assets' names and as their ids."""
    row: Row = dict(asset.facts)
    for name, ids in asset.relations.items():
        row |= {name: "; ".join(names.get(other, other) for other in ids), f"{name}_id": "; ".join(ids)}
    return row


def _coordinates(name: str, point: Point) -> Row:
    return {f"{name}_{axis}": value for axis, value in zip("xyz", point, strict=True)}


def is_part(asset: Asset | Track) -> bool:
    """Whether it is a dropper or a ballast bed, which plain lists leave out."""
    return getattr(asset, "kind", getattr(asset, "role", "")) in ("dropper", "ballast_bed", "track_bed")
