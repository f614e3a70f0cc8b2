"""An inspection as CSV tables, in the units that engineers read. `u95` is the half width of the 95 % interval."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from exporters.features import Cell, numbered
from exporters.spreadsheet import MAX_DECIMALS, in_units, with_u95, write_noted
from ontology.chainage import Chainage
from ontology.detections import Fact
from ontology.inspection import QUANTITIES, Inspection, Quantity, Series
from ontology.manifest import Manifest
from ontology.model import Assets, Day

Rows = Iterator[list[Cell]]
Measures = dict[str, tuple[str | None, list[Fact]]]  # by quantity: the asset, and the value with its u95


class Names(defaultdict[str | None, str]):
    """The assets' names by id: empty for no asset, and for one that is gone. It writes chainages too."""

    def __init__(self, assets: Assets) -> None:
        super().__init__(str, {asset.id: asset.name for _, asset in numbered(assets)})
        self._rulers = {track.id: track.ruler for track in assets.tracks}

    def chainage(self, track: str, chainage: float, station: float) -> str:
        """As it is written. The station tells on which side of an equation it is."""
        ruler = self._rulers.get(track) or Chainage()
        running = float(ruler.running_at(station))
        return ruler.text(min(ruler.running_of(chainage), key=lambda each: abs(each - running), default=running))


def write_table(table: str, manifest: Manifest, assets: Assets, inspection: Inspection, path: Path) -> None:
    """Write one of TABLES, with the notes on assumptions and signs."""
    rows = TABLES[table](inspection, Names(assets))
    write_noted(in_units(rows, assets.project), inspection.notes, manifest, path)


def _findings(inspection: Inspection, names: Names, closed: bool = False) -> Rows:
    """The open findings, or else the closed ones, as they were last confirmed."""
    by, quantities = inspection.criteria, inspection.criteria.quantities()
    life = ("first_seen", "last_confirmed", "closed") if closed else ("first_seen", "last_confirmed")
    yield [
        *("verdict", "could_be", "quantity", "track", "chainage", "chainage_m", "start_m", "end_m", "value", "u95"),
        *("limit", "unit", "asset", "x", "y", "z", "speed_kmh", "speed_assumed", "text", "id", *life),
        *("also", "signoff"),
    ]
    for each in inspection.closed if closed else inspection.findings:
        _, unit, scale = quantities[each.quantity]
        yield [
            *(
                each.verdict,
                each.could_be,
                each.quantity,
                names[each.track],
                names.chainage(each.track, each.chainage, each.station),
            ),
            *(each.chainage, each.start, each.end, *with_u95(each.value, each.sigma, scale)),
            *(round(each.limit * scale, MAX_DECIMALS), unit, names[each.asset], *each.position),
            *(each.speed or by.speed, by.speed_assumed and each.speed in (None, by.speed), each.text, each.id),
            *(getattr(each, name) for name in life),
            " ".join(other.text for other in each.also),
            each.signoff,
        ]


def _trends(inspection: Inspection, names: Names) -> Rows:
    """`value` is that of the last survey that the trend is fitted to."""
    yield [
        *("quantity", "track", "chainage", "chainage_m", "start_m", "end_m", "rate_per_year", "rate_u95", "value"),
        *("u95", "limit", "unit", "level", "reaches", "surveys", "first_date", "last_date", "asset", "x", "y", "z"),
        *("text", "id"),
    ]
    quantities = inspection.criteria.quantities()
    for each in inspection.trends:
        (_, unit, scale), first, last = quantities[each.quantity], each.observed[0], each.observed[-1]
        yield [
            *(
                each.quantity,
                names[each.track],
                names.chainage(each.track, each.chainage, each.station),
                each.chainage,
                each.start,
                each.end,
            ),
            *(*with_u95(each.rate, each.sigma, scale), *with_u95(last.value, last.sigma, scale)),
            *(None if each.limit is None else round(each.limit * scale, MAX_DECIMALS), unit, each.level, each.reaches),
            *(len(each.observed), first.date, last.date, names[each.asset], *each.position, each.text, each.id),
        ]


def _geometry(inspection: Inspection, names: Names) -> Rows:
    """A row for each vertex of each track, with the values nearest to it that are of one date, the gauge's first.

    The values of another date get a further row, and so does a second wire.
    """
    measured = [name for name in QUANTITIES if any(series.quantity == name for series in inspection.series)]
    quantities = inspection.criteria.quantities()
    units = [quantities[name].unit.replace("³", "3").replace("1/", "per_").replace("/", "_per_") for name in measured]
    titles = [f"{name}{kind}_{unit}" for name, unit in zip(measured, units, strict=True) for kind in ("", "_u95")]
    yield ["track", "chainage", "chainage_m", "station_m", "date", "gauge_estimated", "assets", *titles]
    for track in dict.fromkeys(series.track for series in inspection.series):
        of_track = [series for series in inspection.series if series.track == track]
        longest = max(of_track, key=lambda series: len(series.chainage))
        estimated = {at for s in of_track if s.quantity == "gauge" for a, b in s.estimated for at in s.stations[a:b]}
        places = _by_place(of_track, longest.stations, quantities)
        for chainage, station, here in zip(longest.chainage, longest.stations, places, strict=True):
            for day, row in [(day, row) for day, rows in here.items() for row in rows] or [(None, {})]:
                assets = ", ".join(dict.fromkeys(names[asset] for asset, _ in row.values() if asset))
                cells = [cell for name in measured for cell in (row[name][1] if name in row else ("", ""))]
                flag = station in estimated if "gauge" in row else ""
                yield [
                    names[track],
                    names.chainage(track, chainage, station),
                    chainage,
                    station,
                    day,
                    flag,
                    assets,
                    *cells,
                ]


def _by_place(
    of_track: list[Series], stations: Sequence[float], quantities: dict[str, Quantity]
) -> list[dict[Day, list[Measures]]]:
    """For each of `stations`, the rows of each date. A row has at most one value of a quantity."""
    places: list[dict[Day, list[Measures]]] = [{} for _ in stations]
    order = np.argsort(stations)
    for series in sorted(of_track, key=lambda series: series.quantity != "gauge"):
        nearest = np.interp(series.stations, np.take(stations, order), order).round().astype(int).tolist()
        dates = series.dates or [None] * len(nearest)
        for i, (at, day, value, sigma) in enumerate(zip(nearest, dates, series.values, series.sigma, strict=True)):
            if value is not None:
                rows = places[at].setdefault(day, [{}])
                if series.quantity in rows[-1]:
                    rows.append({})
                asset = series.assets[i] or None if series.assets else series.asset
                rows[-1][series.quantity] = asset, with_u95(value, sigma, quantities[series.quantity].scale)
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
