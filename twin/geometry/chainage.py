"""The owner's chainage, carried by the line's axes: one for findings, assets and changes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ontology.alignment import Floats
from ontology.changes import Change
from ontology.errors import RailtwinError
from ontology.history import Axis
from ontology.model import ASSET_LISTS, Asset, Assets, Property, Track
from ontology.vocabulary import PREFIXES
from twin.geometry.axes import REACH, axis_frame, grown
from twin.geometry.track_frame import TrackFrame, frame_of

MOSTLY = 0.9  # of the farthest that a track runs along any axis, at which an earlier axis is preferred
SPARSE = 8  # vertices for each at which a track takes its chainage from another
CHAINAGE = Property(comment="Where it is along the line, by the owner's chainage.", unit=PREFIXES["unit"] + "M")


class Ruler(NamedTuple):
    """The chainage at each vertex of a track or an axis, in its own order."""

    id: str  # the track's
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
    tracks: list[Track],
    chainage: float = 0.0,
    at: tuple[float, float] | None = None,
    falls: bool = False,
    axes: Sequence[Axis] = (),
) -> list[Ruler]:
    """A ruler for each track, from the axis that it runs along farthest. Without `axes`, the tracks make them.

    The first axis has `chainage` at station 0, or abreast of `at`.
    """
    carriers: list[Ruler] = []
    for axis in axes or grown([], tracks):
        frame, sign = axis_frame(axis), -1 if falls and not carriers else 1
        ruler = Ruler("", frame, chainage + sign * frame.stations, sign)
        if at and not carriers:
            (station,), _ = ruler.abreast([at])
            if np.isnan(station):
                raise RailtwinError(
                    f"the chainage's point {at[0]:.1f}, {at[1]:.1f} is not beside the line's first track; "
                    f"give one within {REACH:g} m of it, in the twin's coordinates"
                )
            ruler = ruler._replace(chainage=ruler.chainage - sign * station)
        carriers.append(ruler if axis.own else _taken_from(carriers, ruler, 0.0))
    frames = (frame_of(track, REACH, np.inf) for track in tracks)
    own = (Ruler(track.id, frame, chainage + frame.stations, 1) for track, frame in zip(tracks, frames, strict=True))
    return [_taken_from(carriers, ruler, MOSTLY) for ruler in own]


def with_chainage(assets: Assets, rulers: list[Ruler]) -> Assets:
    """A copy in which each asset that has a station has the fact `chainage` too."""
    by_id = {ruler.id: ruler for ruler in rulers}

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
    ruler, ends = next((ruler for ruler in rulers if ruler.id == change.track), None), change.stations
    if ruler is None or ends is None:
        places = [(np.ravel(ruler.abreast([change.position])), ruler) for ruler in rulers]
        if not (beside := [each for each in places if np.isfinite(each[0][0])]):
            return change
        (station, _), ruler = min(beside, key=lambda each: each[0][1])
        half = float(np.ptp(ends or 0)) / 2
        ends = station - half, station + half
    return change.model_copy(update={"chainage": tuple(sorted((ruler.at(ends).round(2) + 0.0).tolist()))})


def _taken_from(others: list[Ruler], ruler: Ruler, share: float) -> Ruler:
    """The ruler with the chainage of the first other that is beside it for `share` of the farthest that any is."""
    own = ruler.frame.stations
    some = np.r_[: len(own) - 1 : SPARSE, -1]
    near = [other.at(other.abreast(ruler.frame.points[some])[0]) for other in others if other.frame.near(ruler.frame)]
    counts = [int(np.isfinite(taken).sum()) for taken in near]
    for taken, count in zip(near, counts, strict=True):
        if count < max(2, share * max(counts)):
            continue
        known, taken = own[some][np.isfinite(taken)], taken[np.isfinite(taken)]
        sign = 1 if taken[-1] >= taken[0] else -1
        rates = sign * np.diff(taken) / np.diff(known)
        if rates.min() > 0.7 and rates.max() < 1.3:  # it runs alongside
            values = np.interp(own, known, taken) + sign * (own - own.clip(known[0], known[-1]))
        else:
            values = taken[0] + sign * (own - known[0])
        return ruler._replace(chainage=values, sign=sign)
    return ruler
