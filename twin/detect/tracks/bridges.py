"""The curve from one trace's end to another's start, and how well the ends and the points bear it out."""

import cmath
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ontology.alignment import Floats, stations_of
from twin.cloud.packed import PackedPoints
from twin.detect.tracks import tracker
from twin.detect.tracks.rows import CANT, CURVATURE, GRADIENT, HEADING, LEFT, LENGTH, RAILS, RIGHT, SPACING
from twin.detect.tracks.section import FLUSH_DEPTH, HEAD_WIDTH, RISE, section
from twin.detect.tracks.traces import SHARED, Trace
from twin.geometry.track_frame import TrackFrame, hermite

END_REACH = 10.0, 40.0  # m of a trace that give its end's direction: for no gap, and for the longest
ASIDE = 0.07, 0.0015  # m, and m for each metre of gap: the standard deviation by which two ends are out of line
STEEPEST_RAMP = 1 / 250  # m of cant a metre
VEHICLE = 1.7, 4.0  # m: half its width, and its height


class End(NamedTuple):
    """A trace's last point, looking outwards."""

    place: complex
    z: float
    heading: float
    curvature: float
    gradient: float


class Bridge(NamedTuple):
    """The `rows` between two traces, and the squares of their ends' misfits, in standard deviations and summed."""

    first: Trace
    rows: Floats
    second: Trace
    misfit: float

    def joined(self) -> Trace:
        rows = np.vstack([self.first.rows, self.rows, self.second.rows])
        rows[:, HEADING] = np.unwrap(rows[:, HEADING])
        return replace(self.first, rows=rows)


def end_of(frame: TrackFrame, reach: float) -> End:
    """A line's last end, from a parabola through its last `reach` metres, or fewer if it turns much in those."""
    turned = np.flatnonzero(abs(frame.headings - frame.headings[-1]) > 1 / 3).max(initial=0)
    last = frame.points[
        min(max(np.searchsorted(frame.stations, frame.length - reach), turned), max(len(frame.points) - 5, 0)) :
    ]
    plan = last[:, 0] - last[-1, 0] + 1j * (last[:, 1] - last[-1, 1])
    turn = -plan[0] / abs(plan[0])
    plan /= turn
    degree = 2 if len(last) > 3 and plan[0].real < -2 * SHARED else 1
    offset, slope, bend = np.r_[np.polynomial.polynomial.polyfit(plan.real, plan.imag, degree), 0][:3]
    z, gradient = np.polynomial.polynomial.polyfit(plan.real, last[:, 2], 1)
    place = complex(*last[-1, :2]) + 1j * offset * turn
    return End(place, z, cmath.phase(turn) + math.atan(slope), 2 * bend / (1 + slope**2) ** 1.5, gradient)


def shortened(trace: Trace, length: float) -> Trace:
    """The trace without its last `length` metres, but with two rows at least."""
    count = max(np.searchsorted(trace.frame.stations, trace.frame.length - length, "right"), 2)
    return replace(trace, rows=trace.rows[:count])


def bridge(first: Trace, second: Trace, frayed: float = SHARED / 2) -> Bridge | None:
    """The cubic Hermite curve from the first's last end to the second's start. None unless they face each other.

    Each loses `frayed` m, where the tracker was losing it, and half of any overlap. The rows show no rails.
    """
    step = complex(*(second.rows[0, :2] - first.rows[-1, :2]))
    overlap = min(max(-(step * cmath.exp(-1j * first.rows[-1, HEADING])).real, 0), END_REACH[1])
    first, back = (shortened(way, frayed + overlap / 2) for way in (first, second.reversed()))
    reach = min(END_REACH[0] * first.rows[-1, LENGTH] ** 0.5 + abs(step) / 2, END_REACH[1])
    one, other, second = end_of(first.frame, reach), end_of(back.frame, reach), back.reversed()
    chord = other.place - one.place
    if (gap := abs(chord)) < HEAD_WIDTH:
        return None
    leaving, arriving = (
        cmath.phase(cmath.exp(1j * one.heading) / chord),
        cmath.phase(-cmath.exp(1j * other.heading) / chord),
    )
    if max(abs(leaving), abs(arriving)) > math.pi / 3:
        return None
    # An arc leaves and meets its chord at equal angles; a change of curvature explains a known difference.
    change = abs(one.curvature + other.curvature)
    askew = abs(leaving + arriving) * gap / 2 - change * gap**2 / 8
    kink = abs(arriving - leaving - (one.curvature - other.curvature) * gap / 2) - change * gap / 2
    step_up = abs(other.z - one.z - (one.gradient - other.gradient) * gap / 2)
    twist = abs(first.rows[-1, CANT] - second.rows[0, CANT]) - STEEPEST_RAMP * gap - FLUSH_DEPTH / 2
    misses = np.array([askew, kink * max(gap, END_REACH[0]) / 4, step_up, 4 * twist]).clip(0)
    sigma = ASIDE[0] + ASIDE[1] * gap + first.blur / 2 + first.rows[-1, LENGTH] * tracker.IRREGULARITY
    misfit = float(misses @ misses) / sigma**2
    return Bridge(first, _rows(first.rows[-1], second.rows[0], one, other, abs(arriving - leaving)), second, misfit)


def _rows(start: Floats, end: Floats, one: End, other: End, turn: float) -> Floats:
    chord = other.place - one.place
    share = np.linspace(0, 1, max(math.ceil(abs(chord) / start[LENGTH]), 2) + 1)[:, None]
    rows = np.where(share < 0.5, start, end)
    ends = np.array([(0, 0, one.z), (chord.real, chord.imag, other.z)])
    tangents = np.array([(math.cos(each.heading), math.sin(each.heading), each.gradient) for each in (one, other)])
    tangents *= (
        abs(chord) / math.cos(turn / 4) ** 2 * np.array([[1], [-1]])
    )  # as long as a circle's; each faces the gap
    rows[:, :3] = hermite(ends[0], ends[1], tangents, share) + np.array([one.place.real, one.place.imag, 0])
    rows[:, HEADING], stations = TrackFrame(rows[:, :3]).headings, stations_of(rows[:, :3])
    rows[:, CURVATURE], rows[:, GRADIENT] = (np.gradient(rows[:, column], stations) for column in (HEADING, 2))
    rows[:, CANT], rows[:, LENGTH] = np.interp(share[:, 0], (0, 1), (start[CANT], end[CANT])), np.gradient(stations)
    rows[:, [LEFT, RIGHT, RAILS]] = 0
    return rows[1:-1]


def bare_length(cloud: PackedPoints, rows: Floats) -> float:
    """The metres of a bridge on which the scan shows ground, and neither rail nor vehicle. Fills in what it shows."""
    tracker.weigh_rows(cloud, rows, ASIDE[0] / 2 + ASIDE[1] * rows[:, LENGTH].sum() / 2)
    evidence = rows[:, [LEFT, RIGHT]]
    shares = (evidence.mean(1) / math.log(tracker.MISSED)).clip(0, 1)
    for i in np.flatnonzero((shares > 0) | (rows[:, RAILS] == 0)):
        _, across, up, _ = section(cloud, rows[i], (SHARED / 2, *VEHICLE), 1 / HEAD_WIDTH)
        under = up[abs(across) < rows[i, SPACING] / 2]
        in_the_air = len(under) > 3 and (under < -2 * RISE).mean() > 0.5
        shares[i] = max(shares[i], in_the_air) * (4 * (up > 2 * RISE).sum() < len(up))
    rows[:, [LEFT, RIGHT]] = evidence.clip(0) * (rows[:, [RAILS]] == 2)
    return float(shares @ rows[:, LENGTH])
