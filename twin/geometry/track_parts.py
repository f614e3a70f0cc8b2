"""A track turned round, and a part of one."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import Any, TypeVar

import numpy as np

from ontology.alignment import Floats
from ontology.columns import column
from ontology.model import Track, Trackform, TrackUncertainty, Wear
from twin.geometry.track_frame import frame_of

DECIMALS = 4  # of a metre, as in the twin
CLOSEST = 0.1  # m from a cut within which a vertex gives way to it
SCRAP = 1.0  # m of slab or pavement that are not worth keeping
OTHER_RAIL = {"left": "right", "right": "left"}

Stretch = TypeVar("Stretch", Trackform, Wear)


def mirror_of(track: Track) -> float:
    """The sum of a place's stations on a track and on that track turned."""
    return float(track.stations[[0, -1]].sum())


def turned(track: Track) -> Track:
    """The same track, run from its end to its start. Its stations have the same range."""
    mirror = mirror_of(track)

    def span(each: Trackform | Wear) -> dict:
        return {"start": round(mirror - each.end, DECIMALS), "end": round(mirror - each.start, DECIMALS)}

    fields = {name: getattr(track, name)[::-1] for name in ("centreline", "gauge", "basis", "dates")}
    fields["cant"] = column(0.0 - np.array(track.cant)[::-1])
    fields["kept_along"] = column(track.along[-1] - track.along[::-1]) if track.kept_along else []
    fields["uncertainty"] = TrackUncertainty.model_construct(**{name: each[::-1] for name, each in track.uncertainty})
    fields["trackform"] = [each.model_copy(update=span(each)) for each in track.trackform[::-1]]
    if track.rails:
        wear = [each.model_copy(update=span(each) | {"rail": OTHER_RAIL[each.rail]}) for each in track.rails.wear]
        fields["rails"] = track.rails.model_copy(update={"wear": sorted(wear, key=lambda w: (w.start, w.rail))})
    return track.model_copy(update=fields | {"alignment": track.alignment.turned()})


def part_of(track: Track, first: float = -inf, last: float = inf) -> Track:
    """The track between two of its stations, which it keeps."""
    frame = frame_of(track)
    own = frame.stations
    if first <= own[0] and last >= own[-1]:
        return track
    first, last = max(first, float(own[0])), min(last, float(own[-1]))
    stations = np.r_[first, own[(own > first + CLOSEST) & (own < last - CLOSEST)], last]
    nearest = np.interp(stations, own, np.arange(len(own))).round().astype(int).tolist()

    def picked(values: Sequence) -> list:
        return [*map([*values].__getitem__, nearest)] if values else []

    points: Floats = frame.sample(frame.points, stations).round(DECIMALS)
    fields: dict[str, Any] = {name: picked(getattr(track, name)) for name in ("gauge", "cant", "basis", "dates")}
    fields |= {"centreline": column(points), "kept_along": column(stations - first) if track.kept_along else []}
    ends = track.alignment.stations_abreast(points[[0, -1]], stations[[0, -1]] - track.start_station)
    forms = (form for form in track.trackform if form.start < last and form.end > first)
    more = {
        "uncertainty": TrackUncertainty(**{name: picked(each) for name, each in track.uncertainty}),
        "trackform": [part for form in forms for part in trackform_between(form, first, last)],
        "alignment": track.alignment.between(*ends),
        "start_station": round(first, DECIMALS),
    }
    if track.rails:
        spans = ((each, max(each.start, first), min(each.end, last)) for each in track.rails.wear)
        wear = [each.model_copy(update={"start": start, "end": end}) for each, start, end in spans if start < end]
        more["rails"] = track.rails.model_copy(update={"wear": wear})
    return track.model_copy(update=fields | more)


def trackform_between(form: Trackform, low: float, high: float) -> Iterator[Trackform]:
    """What a stretch has between two stations, if anything. A sleeper keeps its whole bay."""
    if form.count and low <= form.start and form.end <= high:
        yield form
    elif inside := [station for station in form.stations if low <= station < high]:
        part = spanning(form, inside[0] - form.spacing / 2, inside[-1] + form.spacing / 2)
        yield part.model_copy(update={"count": len(inside)})
    elif not form.count and min(form.end, high) - max(form.start, low) >= SCRAP:
        yield spanning(form, max(form.start, low), min(form.end, high))


def spanning(form: Stretch, start: float, end: float) -> Stretch:
    start, end = round(float(start), DECIMALS), round(float(end), DECIMALS)
    return form if (start, end) == (form.start, form.end) else form.model_copy(update={"start": start, "end": end})
