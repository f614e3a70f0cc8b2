"""Extends branches to their toes: first the traces, so that the fit knows where rails run together, then the tracks."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ontology.alignment import Floats
from twin.detect.tracks.measured import BRIDGED, MeasuredTrack
from twin.detect.tracks.seeds import HEAD_WIDTH
from twin.detect.tracks.smoother import STEP
from twin.detect.tracks.toes import Toe, find_toe
from twin.detect.tracks.traces import Trace
from twin.detect.tracks.tracker import CANT_AT, LENGTH, RAILS, STEP_ROW
from twin.geometry.track_frame import TrackFrame

TOE_SIGMA = 0.002  # m; how far real blades depart from one even curve

Line = TypeVar("Line", Trace, MeasuredTrack)


def to_toes(lines: list[Line], extend: Callable[[Line, list[Line]], Line]) -> list[Line]:
    """The lines with `extend` applied to both ends of each, longest first, as a branch is laid against its parent."""
    lines = list(lines)
    for i in sorted(range(len(lines)), key=lambda i: -lines[i].frame.length):
        others = [line for j, line in enumerate(lines) if j != i and line.frame.near(lines[i].frame)]
        for _ in range(2):
            lines[i] = extend(lines[i], others).reversed()
    return lines


def trace_to_toe(trace: Trace, others: list[Trace]) -> Trace:
    """The trace with its last end extended to its toe, if it runs into one of `others`."""
    toe = find_toe(trace.frame, trace.rows[:, RAILS] > 0, [other.frame for other in others], 1.0)
    if toe is None:
        return trace
    parent, rows = others[toe.parent], np.zeros((len(toe.stations) - 1, len(STEP_ROW)))
    points, cant = _against(parent.frame, parent.rows[:, CANT_AT], parent.spacing, toe)
    rows[:, :3], rows[:, CANT_AT], rows[:, LENGTH], rows[:, RAILS] = points[1:], cant[1:], 1, 1
    return Trace.headed(np.vstack([trace.rows[: toe.keep], rows]))


def track_to_toe(track: MeasuredTrack, others: list[MeasuredTrack]) -> MeasuredTrack:
    """The track with its last end extended to its toe by BRIDGED vertices, if it runs into one of `others`."""
    toe = find_toe(track.frame, track.basis != BRIDGED, [other.frame for other in others], STEP)
    if toe is None:
        return track
    parent, last = others[toe.parent], toe.keep - 1
    points, cant = _against(parent.frame, parent.cant, parent.nominal_gauge + HEAD_WIDTH, toe)
    fade = np.linspace(1, 0, len(points)) ** 2  # of any step between the last measured vertex and the curve
    track = track.take(np.r_[:last, [last] * len(points)])
    track.centreline[last:] = points + fade[:, None] * (track.centreline[last] - points[0])
    track.cant[last:] = cant + fade * (track.cant[last] - cant[0])
    track.gauge[last:] = fade * track.gauge[last] + (1 - fade) * parent.frame.sample(parent.gauge, toe.stations)
    track.basis[last + 1 :] = BRIDGED
    track.sigma[last + 1 :] = np.hypot(parent.frame.sample(parent.sigma, toe.stations[1:]), TOE_SIGMA)
    return track


def _against(parent: TrackFrame, cant: Floats, spacing: float, toe: Toe) -> tuple[Floats, Floats]:
    """Points in the plane of the parent's rails, and their cant as the branch runs."""
    points, cant = parent.position(toe.stations, toe.offsets), parent.sample(cant, toe.stations)
    points[:, 2] += toe.offsets * cant / spacing
    return points, cant * np.sign(toe.stations[-1] - toe.stations[0])
