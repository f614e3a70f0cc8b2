"""An inspection as CSV tables, in the units that engineers read. `u95` is the half width of the 95 % interval."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from exporters.features import Cell, numbered, stamp
from exporters.spreadsheet import write_rows
from ontology.detections import Fact
from ontology.inspection import COVERAGE, QUANTITIES, Inspection, Series, kilometres
from ontology.manifest import Manifest
from ontology.model import Assets, Day

MAX_DECIMALS = 4

Rows = Iterator[list[Cell]]
Names = defaultdict[str | None, str]  # by id; empty for no asset, and for one that is gone
Measures = dict[str, tuple[str | None, list[Fact]]]  # by quantity: the asset, and the value with its u95


def table_named(file: Path) -> str | None:
    """The table that a file's name asks for, such as findings.csv, line-4-findings.csv or closed-findings.csv."""
    words = re.split(r"[^a-z]+", file.stem.lower()) if file.suffix.lower() == ".csv" else []
    return "closed" if "closed" in words else next((word for word in reversed(words) if word in TABLES), None)


def write_table(table: str, manifest: Manifest, assets: Assets, inspection: Inspection, path: Path) -> None:
    """Write one of TABLES. The first row's last cell notes the assumptions and sign conventions."""
    names: Names = defaultdict(str, {asset.id: asset.name for _, asset in numbered(assets)})
    rows, notes = TABLES[table](inspection, names), " ".join(inspection.notes)
    write_rows(([*row, (f"notes ({stamp(manifest)})", notes, "")[min(i, 2)]] for i, row in enumerate(rows)), path)


def _rounded(value: float | None, sigma: float | None, scale: float) -> list[Fact]:
    """A value and its u95, times `scale`, rounded to a step of at most a third of the u95."""
    if value is None or sigma is None:
        return ["", ""]
    half = COVERAGE * sigma * scale
    digits = min(max(math.ceil(math.log10(3 / half)), 0), MAX_DECIMALS) if half > 0 else MAX_DECIMALS
    return [round(value * scale, digits) + 0.0, math.ceil(half * 10**digits) / 10**digits]


def _findings(inspection: Inspection, names: Names, closed: bool = False) -> Rows:
    """The open findings, or else the closed ones, as they were last confirmed."""
    by = inspection.criteria
    life = ("first_seen", "last_confirmed", "closed") if closed else ("first_seen", "last_confirmed")
    yield [
        *("verdict", "could_be", "quantity", "track", "chainage", "chainage_m", "start_m", "end_m", "value", "u95"),
        *("limit", "unit", "asset", "x", "y", "z", "speed_kmh", "speed_assumed", "text", "id", *life),
        "also",
    ]
    for each in inspection.closed if closed else inspection.findings:
        _, unit, scale = QUANTITIES[each.quantity]
        yield [
            *(each.verdict, each.could_be, each.quantity, names[each.track], kilometres(each.chainage)),
            *(each.chainage, each.start, each.end, *_rounded(each.value, each.sigma, scale)),
            *(round(each.limit * scale, MAX_DECIMALS), unit, names[each.asset], *each.position),
            *(each.speed or by.speed, by.speed_assumed and each.speed in (None, by.speed), each.text, each.id),
            *(getattr(each, name) for name in life),
            " ".join(other.text for other in each.also),
        ]


def _trends(inspection: Inspection, names: Names) -> Rows:
    """`value` is that of the last survey that the trend is fitted to."""
    yield [
        *("quantity", "track", "chainage", "chainage_m", "start_m", "end_m", "rate_per_year", "rate_u95", "value"),
        *("u95", "limit", "unit", "level", "reaches", "surveys", "first_date", "last_date", "asset", "x", "y", "z"),
        *("text", "id"),
    ]
    for each in inspection.trends:
        (_, unit, scale), first, last = QUANTITIES[each.quantity], each.observed[0], each.observed[-1]
        yield [
            *(each.quantity, names[each.track], kilometres(each.chainage), each.chainage, each.start, each.end),
            *(*_rounded(each.rate, each.sigma, scale), *_rounded(last.value, last.sigma, scale)),
            *(None if each.limit is None else round(each.limit * scale, MAX_DECIMALS), unit, each.level, each.reaches),
            *(len(each.observed), first.date, last.date, names[each.asset], *each.position, each.text, each.id),
        ]


def _geometry(inspection: Inspection, names: Names) -> Rows:
    """A row for each vertex of each track, with the values nearest to it that are of one date, the gauge's first.

    The values of another date get a further row, and so does a second wire.
    """
    measured = [name for name in QUANTITIES if any(series.quantity == name for series in inspection.series)]
    units = [QUANTITIES[name].unit.replace("³", "3").replace("1/", "per_").replace("/", "_per_") for name in measured]
    titles = [f"{name}{kind}_{unit}" for name, unit in zip(measured, units, strict=True) for kind in ("", "_u95")]
    yield ["track", "chainage", "chainage_m", "station_m", "date", "gauge_estimated", "assets", *titles]
    for track in dict.fromkeys(series.track for series in inspection.series):
        of_track = [series for series in inspection.series if series.track == track]
        longest = max(of_track, key=lambda series: len(series.chainage))
        estimated = {at for s in of_track if s.quantity == "gauge" for a, b in s.estimated for at in s.stations[a:b]}
        places = _by_place(of_track, longest.chainage)
        for chainage, station, here in zip(longest.chainage, longest.stations, places, strict=True):
            for day, row in [(day, row) for day, rows in here.items() for row in rows] or [(None, {})]:
                assets = ", ".join(dict.fromkeys(names[asset] for asset, _ in row.values() if asset))
                cells = [cell for name in measured for cell in (row[name][1] if name in row else ("", ""))]
                flag = station in estimated if "gauge" in row else ""
                yield [names[track], kilometres(chainage), chainage, station, day, flag, assets, *cells]


def _by_place(of_track: list[Series], chainages: list[float]) -> list[dict[Day, list[Measures]]]:
    """For each of `chainages`, the rows of each date. A row has at most one value of a quantity."""
    places: list[dict[Day, list[Measures]]] = [{} for _ in chainages]
    for series in sorted(of_track, key=lambda series: series.quantity != "gauge"):
        nearest = np.interp(series.chainage, chainages, np.arange(len(places))).round().astype(int).tolist()
        dates = series.dates or [None] * len(nearest)
        for i, (at, day, value, sigma) in enumerate(zip(nearest, dates, series.values, series.sigma, strict=True)):
            if value is not None:
                rows = places[at].setdefault(day, [{}])
                if series.quantity in rows[-1]:
                    rows.append({})
                asset = series.assets[i] or None if series.assets else series.asset
                rows[-1][series.quantity] = asset, _rounded(value, sigma, QUANTITIES[series.quantity].scale)
    return places


def _residuals(inspection: Inspection, names: Names) -> Rows:
    yield ["name", "kind", "asset", "x", "y", "z", "along_mm", "across_mm", "height_mm", "blunder"]
    for each in inspection.control.residuals if inspection.control else []:
        residuals = (each.along, each.across, each.height)
        millimetres: list[Fact] = ["" if value is None else round(value * 1e3, 1) for value in residuals]
        yield [each.name, each.kind, names[each.asset], *each.position, *millimetres, each.blunder]


def _matches(inspection: Inspection, names: Names) -> Rows:
    yield ["status", "name", "kind", "x", "y", "distance_m", "id"]
    for each in inspection.register_match or []:
        distance = "" if each.distance is None else each.distance
        yield [each.status, each.name, each.kind, *each.position[:2], distance, each.asset or ""]


TABLES: dict[str, Callable[[Inspection, Names], Rows]] = {
    "findings": _findings,
    "closed": partial(_findings, closed=True),
    "trends": _trends,
    "geometry": _geometry,
    "residuals": _residuals,
    "matches": _matches,
}
