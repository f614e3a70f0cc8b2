"""The owner's chainage, with the first track as the line's axis: one for findings, assets and changes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ontology.alignment import Floats
from ontology.changes import Change
from ontology.errors import RailtwinError
from ontology.model import ASSET_LISTS, Asset, Assets, Property, Track
from ontology.vocabulary import PREFIXES
from twin.geometry.track_frame import TrackFrame, frame_of

REACH = 40.0  # m from a track within which things take its chainage
SPARSE = 8  # vertices for each at which a track takes its chainage from another
CHAINAGE = Property(comment="Where it is along the line, by the owner's chainage.", unit=PREFIXES["unit"] + "M")


class Ruler(NamedTuple):
    """A track's chainage at each vertex, in its own order."""

    track: Track
    frame: TrackFrame
    chainage: Floats
    sign: int  # -1 if the chainage falls as the stations rise

    def at(self, stations: ArrayLike) -> Floats:
        """The chainage at stations. Past an end, as where track was lifted, it counts on."""
        given = np.asarray(stations, float)
        beyond = given - given.clip(self.frame.stations[0], self.frame.stations[-1])
        return np.interp(given, self.frame.stations, self.chainage) + self.sign * beyond

    def abreast(self, points: ArrayLike) -> tuple[Floats, Floats]:
        """The station and the distance in plan of points (n, 2 or 3). NaN out of reach and past the ends."""
        plan = np.asarray(points, float)[:, :2]
        stations, left, _ = self.frame.locate_smoothly(np.c_[plan, np.zeros(len(plan))])
        return stations, abs(left)


def rulers_of(
    tracks: list[Track], chainage: float = 0.0, at: tuple[float, float] | None = None, falls: bool = False
) -> list[Ruler]:
    """A ruler for each track. The first has `chainage` at station 0, or abreast of `at`. One apart has its own."""
    rulers: list[Ruler] = []
    for track in tracks:
        frame = frame_of(track, REACH, np.inf)
        sign = -1 if falls and not rulers else 1
        ruler = Ruler(track, frame, chainage + sign * frame.stations, sign)
        if at and not rulers:
            (station,), _ = ruler.abreast([at])
            if np.isnan(station):
                raise RailtwinError(
                    f"the chainage's point {at[0]:.1f}, {at[1]:.1f} is not beside {track.name}; "
                    f"give one within {REACH:g} m of it, in the twin's coordinates"
                )
            ruler = ruler._replace(chainage=ruler.chainage - sign * station)
        rulers.append(_taken_from(rulers, ruler))
    return rulers


def with_chainage(assets: Assets, rulers: list[Ruler]) -> Assets:
    """A copy in which each asset that has a station has the fact `chainage` too."""
    by_id = {ruler.track.id: ruler for ruler in rulers}

    def placed(asset: Asset) -> Asset:
        ruler, station = by_id.get(next(iter(asset.relations.get("nearestTrack", ())), "")), asset.facts.get("station")
        if ruler is None or not isinstance(station, int | float):
            return asset
        return asset.model_copy(update={"facts": asset.facts | {"chainage": round(float(ruler.at(station)), 2) + 0.0}})

    lists = {asset_list: [*map(placed, getattr(assets, asset_list))] for asset_list in (*ASSET_LISTS, "transients")}
    used = any("chainage" in asset.facts for asset_list in lists.values() for asset in asset_list)
    properties = assets.properties | {"chainage": CHAINAGE} if used else assets.properties
    return assets.model_copy(update=lists | {"properties": properties})


def change_with_chainage(change: Change, rulers: list[Ruler]) -> Change:
    """A change with its chainage. One whose track has gone takes that of the nearest left, if any is in reach."""
    ruler, ends = next((ruler for ruler in rulers if ruler.track.id == change.track), None), change.stations
    if ruler is None or ends is None:
        places = [(np.ravel(ruler.abreast([change.position])), ruler) for ruler in rulers]
        if not (beside := [each for each in places if np.isfinite(each[0][0])]):
            return change
        (station, _), ruler = min(beside, key=lambda each: each[0][1])
        half = float(np.ptp(ends or 0)) / 2
        ends = station - half, station + half
    return change.model_copy(update={"chainage": tuple(sorted((ruler.at(ends).round(2) + 0.0).tolist()))})


def _taken_from(others: list[Ruler], ruler: Ruler) -> Ruler:
    """The ruler with the chainage of the first of the others that it comes near."""
    own = ruler.frame.stations
    some = np.r_[: len(own) - 1 : SPARSE, -1]
    for other in others:
        taken = other.at(other.abreast(ruler.frame.points[some])[0])
        known, taken = own[some][np.isfinite(taken)], taken[np.isfinite(taken)]
        if len(known) < 2:
            continue
        sign = 1 if taken[-1] >= taken[0] else -1
        rates = sign * np.diff(taken) / np.diff(known)
        if rates.min() > 0.7 and rates.max() < 1.3:  # it runs alongside
            values = np.interp(own, known, taken) + sign * (own - own.clip(known[0], known[-1]))
        else:
            values = taken[0] + sign * (own - known[0])
        return ruler._replace(chainage=values, sign=sign)
    return ruler
