"""Gives assets and changes the chainage that findings have, from their stations along their own tracks."""

import numpy as np

from ontology.changes import Change
from ontology.model import Asset, Assets, Property
from ontology.vocabulary import PREFIXES
from twin.measure.lines import Line

HOMES = ("switches", "crossings", "masts", "wires", "objects", "transients")
CHAINAGE = Property(comment="Where it is along the line, by the owner's chainage.", unit=PREFIXES["unit"] + "M")


def with_chainage(assets: Assets, lines: list[Line]) -> Assets:
    """A copy in which each asset that has a station has the fact `chainage` too."""
    by_id = {line.track.id: line for line in lines}

    def placed(asset: Asset) -> Asset:
        line, station = by_id.get(next(iter(asset.relations.get("nearestTrack", ())), "")), asset.facts.get("station")
        if line is None or not isinstance(station, int | float):
            return asset
        return asset.model_copy(update={"facts": asset.facts | {"chainage": _at(line, line.along(station))}})

    homes = {home: [*map(placed, getattr(assets, home))] for home in HOMES}
    used = any("chainage" in asset.facts for home in homes.values() for asset in home)
    return assets.model_copy(
        update=homes | {"properties": assets.properties | ({"chainage": CHAINAGE} if used else {})}
    )


def change_with_chainage(change: Change, lines: list[Line]) -> Change:
    """One whose track has gone takes the chainage of the nearest that is left, if any is in reach."""
    if line := next((line for line in lines if line.track.id == change.track and change.stations), None):
        ends = [line.along(station) for station in change.stations or ()]
    else:
        places = [(np.ravel(line.place(change.position)), line) for line in lines]
        if not (beside := [each for each in places if np.isfinite(each[0][0])]):
            return change
        (along, _, _), line = min(beside, key=lambda each: abs(each[0][1]))
        half = float(np.ptp(change.stations or 0)) / 2
        ends = [along - half, along + half]
    return change.model_copy(update={"chainage": tuple(sorted(_at(line, along) for along in ends))})


def _at(line: Line, along: float) -> float:
    """Past an end, as where track was lifted, it counts on."""
    beyond = along - min(max(along, 0.0), line.path.length)
    return round(float(line.at(line.chainage, along) + beyond), 2) + 0.0
