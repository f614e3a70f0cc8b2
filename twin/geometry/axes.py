"""The lines that carry the chainage. They are taken from the tracks, and from then on only grow, so chainage stays."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from ontology.alignment import Floats, stations_of
from ontology.columns import column
from ontology.history import Axis
from ontology.model import Track
from twin.geometry.track_frame import TrackFrame, frame_of, hermite

REACH = 40.0  # m from an axis or a track within which things take its chainage
BESIDE = 10.0  # m from an axis within which a track needs none of its own: two tracks' spacing
LONGEST_GAP = 1000.0  # m without track that an axis crosses, as through a tunnel that was not scanned
SHARPEST = 0.6  # rad between the chord of a gap and the line at either end of it
PARALLEL = 0.3  # rad between an axis and a track that carries it on
SHORTEST = 4.0  # m of track that are worth an extension or an axis
STEP = 2.0  # m between the vertices across a gap


def axis_frame(axis: Axis) -> TrackFrame:
    """An axis's frame, with its own stations."""
    points = np.array(axis.points)
    return TrackFrame(points, REACH, np.inf, stations=axis.start + stations_of(points))


def grown(axes: Sequence[Axis], tracks: Sequence[Track]) -> list[Axis]:
    """The axes, extended along these tracks and across gaps to them, and a new one for each track that is left."""
    frames = [frame_of(track, REACH, np.inf) for track in tracks]
    found, lines = list(axes), [*map(axis_frame, axes)]

    def detached(frame: TrackFrame) -> bool:
        return not (_distance(frame, lines) < REACH).any()

    def extend(number: int) -> None:
        for end in (-1, 0):
            while len(more := _onwards(lines[number], end, frames if found[number].own else [])) or len(
                more := _across_gap(lines[number], end, frames, detached)
            ):
                axis, added = found[number], more.round(4)
                start = axis.start - (0 if end else stations_of(np.vstack([axis.points[0], added]))[-1])
                points = column(np.vstack([axis.points, added] if end else [added[::-1], axis.points]))
                found[number] = Axis.model_construct(points=points, start=float(start), own=axis.own)
                lines[number] = axis_frame(found[number])

    for number in range(len(found)):
        extend(number)
    for track, frame in zip(tracks, frames, strict=True):
        away = _distance(frame, lines)
        if not found or (away > BESIDE).mean() * frame.length > SHORTEST:
            found.append(
                Axis.model_construct(
                    points=track.centreline,
                    start=track.start_station,
                    own=bool((away < REACH).mean() * frame.length < 2 * SHORTEST),
                )
            )
            lines.append(frame)
            extend(len(found) - 1)
    return found


def _distance(frame: TrackFrame, lines: list[TrackFrame]) -> Floats:
    """In plan, from each vertex of `frame` square to the nearest of the lines; infinite out of reach."""
    away = np.full(len(frame.points), np.inf)
    for line in filter(frame.near, lines):
        away = np.fmin(away, abs(line.locate(frame.points)[1]))
    return away


def _outwards(line: TrackFrame, end: int) -> complex:
    return complex(np.exp(1j * line.headings[end])) * (1 if end else -1)


def _onwards(line: TrackFrame, end: int, frames: list[TrackFrame]) -> Floats:
    """Points (n, 3) that carry one `end` (0 or -1) of a line on, parallel to the nearest track that passes it."""
    options = []
    for frame in filter(line.near, frames):
        station, left, up = frame.locate(line.points[[end]])[:, 0]
        way = np.exp(1j * frame.sample(frame.headings, station)) / _outwards(line, end)
        if np.isfinite(station) and abs(way.imag) < PARALLEL:
            sign = 1 if way.real > 0 else -1
            points = frame.position(frame.stations[sign * (frame.stations - station) > STEP / 2][::sign], left, up)
            again = np.flatnonzero(abs(line.locate(points)[1]) < BESIDE)  # a loop comes round to where it has been
            points = points[: again[0]] if len(again) else points
            if len(points) > 1 and stations_of(points)[-1] > SHORTEST:
                options.append((abs(left), points))
    return min(options, key=lambda option: option[0])[1] if options else np.empty((0, 3))


def _across_gap(line: TrackFrame, end: int, frames: list[TrackFrame], detached: Callable[[TrackFrame], bool]) -> Floats:
    """Points (n, 3) from one `end` of a line, by a cubic Hermite curve to the detached track that faces it, and on."""
    start, leaving, options = line.points[end], _outwards(line, end), []
    for frame, near_end in product(frames, (0, -1)):
        chord, arriving = complex(*(frame.points[near_end] - start)[:2]), -_outwards(frame, near_end)
        if STEP / 2 < abs(chord) < LONGEST_GAP:
            before, after = np.angle([chord / leaving, arriving / chord])
            aside = abs(chord * (before - after)) / 2  # on a straight or an arc, the two angles are the same
            if max(abs(before), abs(after)) < SHARPEST and aside < REACH and detached(frame):
                options.append((abs(chord) + aside, abs(chord), arriving, frame.points[:: -1 if near_end else 1]))
    if not options:
        return np.empty((0, 3))
    _, length, arriving, points = min(options, key=lambda option: option[0])
    share = np.linspace(0, 1, int(length / STEP) + 2)[1:-1, None]
    tangents = length * np.array(
        [(way.real, way.imag, (points[0, 2] - start[2]) / length) for way in (leaving, arriving)]
    )
    return np.vstack([hermite(start, points[0], tangents, share), points])
