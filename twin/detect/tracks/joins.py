"""Joins traces into whole tracks, across hidden stretches."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from ontology.alignment import Floats
from twin.cloud.tiles import Tiles
from twin.detect.tracks import ridge
from twin.detect.tracks.seeds import section
from twin.detect.tracks.traces import SAME_WAY, Trace
from twin.detect.tracks.tracker import CANT_AT, DENSITY, HEADING_AT, LENGTH, RAILS, STEP_ROW
from twin.geometry.track_frame import TrackFrame, hermite

LONGEST_GAP = 200.0  # m: a standing passenger train
LONGEST_UNCHECKED = 15.0  # m; a longer gap is bridged only if the scan does not show that the rails are missing
LONGEST_OVERLAP = 8.0  # m by which two pieces may pass each other
FRAYED = 2.0  # m at a trace's end, where the tracker was losing it
TOLERANCE = 0.2, 0.005  # m, and m for each metre of gap, by which two ends may be out of line: far less than a track
MEETS = 0.5  # m between centrelines within which a trace that ends has run into the other
STEEPEST_RAMP, CANT_ERROR = 1 / 250, 0.05  # m of cant a metre, and m by which a trace's cant may be wrong
VEHICLE = 1.7, 4.0  # m: half its width, and its height
SHORTEST_BEND = 7.0  # m of trace that show a curvature
MOST_BARE = 0.25  # share of a gap


class End(NamedTuple):
    """A trace's last point, looking outwards."""

    place: complex
    z: float
    heading: float
    curvature: float
    gradient: float


def bridge_gaps(tiles: Tiles, traces: list[Trace]) -> list[Trace]:
    """Join the traces that continue each other, shortest gap first."""
    ways = [way for trace in traces for way in (trace.reversed(), trace)]  # way ^ 1 is the same trace, turned
    tips = np.array([complex(*way.rows[-1, :2]) for way in ways])
    loose = np.array([not any(runs_into(way, other) for other in traces) for way in ways], bool)
    gaps = sorted(
        (abs(tips[i] - tips[j]), i, int(j))
        for i in np.flatnonzero(loose).tolist()
        for j in np.flatnonzero(loose & (abs(tips - tips[i]) < LONGEST_GAP))
        if i // 2 < j // 2 and ways[i].gauge == ways[j].gauge
    )
    partner: dict[int, int] = {}
    for _, i, j in gaps:
        free = i not in partner and j not in partner and _chain(i ^ 1, partner)[-1] != j
        if free and _continues(tiles, ways[i], ways[j ^ 1], traces):
            partner[i], partner[j] = j, i
    joined = []
    for way in range(len(ways)):
        if way ^ 1 not in partner and way ^ 1 < (chain := _chain(way, partner))[-1]:
            joined.append(ways[way])
            for following in chain[1:]:
                joined[-1] = join(joined[-1], ways[following])
    return joined


def end_of(frame: TrackFrame, reach: float) -> End:
    """A line's last end, from a parabola through its last `reach` metres."""
    last = frame.points[min(np.searchsorted(frame.stations, frame.length - reach), max(len(frame.points) - 4, 0)) :]
    plan = last[:, 0] - last[-1, 0] + 1j * (last[:, 1] - last[-1, 1])
    turn = -plan[0] / abs(plan[0])
    plan /= turn
    degree = 2 if len(last) > 3 and plan[0].real < -SHORTEST_BEND else 1
    offset, slope, bend = np.r_[np.polynomial.polynomial.polyfit(plan.real, plan.imag, degree), 0][:3]
    z, gradient = np.polynomial.polynomial.polyfit(plan.real, last[:, 2], 1)
    place = complex(*last[-1, :2]) + 1j * offset * turn
    return End(place, z, cmath.phase(turn) + math.atan(slope), 2 * bend / (1 + slope**2) ** 1.5, gradient)


def runs_into(way: Trace, other: Trace) -> bool:
    """Whether a trace's last end lies on another that goes on both ways: a turnout, not a gap."""
    if not way.frame.near(other.frame):
        return False
    stations, offsets, _ = other.frame.locate(way.rows[-1:])
    turn = math.sin(way.rows[-1, HEADING_AT] - other.frame.sample(other.rows[:, HEADING_AT], stations)[0])
    inside = LONGEST_OVERLAP < stations[0] < other.frame.length - LONGEST_OVERLAP
    return bool(inside and abs(offsets[0]) < MEETS and abs(turn) < 1.5 * SAME_WAY and way.gauge == other.gauge)


def _chain(way: int, partner: dict[int, int]) -> list[int]:
    chain = [way]
    while chain[-1] in partner:
        chain.append(partner[chain[-1]] ^ 1)
    return chain


def _facing(first: Trace, second: Trace, frayed: float = FRAYED) -> tuple[Trace, Trace, End, End]:
    """The two traces without their frayed or overlapping ends, and the ends that then face each other."""
    step = complex(*(second.rows[0, :2] - first.rows[-1, :2]))
    overlap = max(-(step * cmath.exp(-1j * first.rows[-1, HEADING_AT])).real, 0)
    first, second = (shortened(way, frayed + min(overlap, LONGEST_OVERLAP) / 2) for way in (first, second.reversed()))
    reach = min(10 + abs(step) / 2, 40)
    return first, second.reversed(), end_of(first.frame, reach), end_of(second.frame, reach)


def shortened(trace: Trace, length: float) -> Trace:
    """The trace without its last `length` metres, but with two rows at least."""
    return Trace(trace.rows[: max(np.searchsorted(trace.frame.stations, trace.frame.length - length, "right"), 2)])


def _continues(tiles: Tiles, first: Trace, second: Trace, traces: list[Trace]) -> bool:
    if math.cos(first.rows[-1, HEADING_AT] - second.rows[0, HEADING_AT]) < 0:
        return False
    first, second, one, other = _facing(first, second)
    chord = other.place - one.place
    if abs(chord) < MEETS:
        return False
    gap, leaving = abs(chord), cmath.phase(cmath.exp(1j * one.heading) / chord)
    arriving = cmath.phase(-cmath.exp(1j * other.heading) / chord)
    if max(abs(leaving), abs(arriving)) > math.pi / 4:
        return False
    # An arc leaves and meets its chord at equal angles; a change of curvature explains a known difference.
    tolerance, change = TOLERANCE[0] + TOLERANCE[1] * gap, abs(one.curvature + other.curvature)
    askew = abs(leaving + arriving) * gap / 2 - change * gap**2 / 8
    kink = abs(arriving - leaving - (one.curvature - other.curvature) * gap / 2) - change * gap / 2
    step = abs(other.z - one.z - (one.gradient - other.gradient) * gap / 2)
    twist = abs(first.rows[-1, CANT_AT] - second.rows[0, CANT_AT]) - STEEPEST_RAMP * gap
    if twist > CANT_ERROR or max(askew, kink * max(gap, LONGEST_UNCHECKED) / 4, step) > tolerance:
        return False
    rows = _bridge(first, second, one, other)
    # The branches of two turnouts may point at each other along the track that both leave.
    chord_frame = TrackFrame(rows[[0, -1], :3])
    near = (trace for trace in traces if trace.frame.near(chord_frame))
    if sum(trace.holds(rows, rows[:, HEADING_AT], first.spacing).sum() for trace in near) > gap / 2 + 2 * FRAYED:
        return False
    return gap < LONGEST_UNCHECKED or _bare_share(tiles, rows, first.spacing) < MOST_BARE


def _bridge(first: Trace, second: Trace, one: End, other: End) -> Floats:
    """Rows along the cubic Hermite curve from one end to the other, with no rail seen."""
    gap = abs(other.place - one.place)
    t = np.linspace(0, 1, max(math.ceil(gap), 2) + 1)[1:-1]
    ends = np.array([(0, 0, one.z), ((other.place - one.place).real, (other.place - one.place).imag, other.z)])
    tangents = gap * np.array([(math.cos(end.heading), math.sin(end.heading), end.gradient) for end in (one, other)])
    rows = np.zeros((len(t), len(STEP_ROW)))
    rows[:, :3] = hermite(ends[0], ends[1], tangents * [[1], [-1]], t[:, None])  # each end faces the gap
    plan = rows[:, :2] @ [1, 1j]
    rows[:, :2] += one.place.real, one.place.imag
    rows[:, HEADING_AT] = np.angle(np.r_[plan[1:], other.place - one.place] - np.r_[0, plan[:-1]])
    rows[:, CANT_AT] = first.rows[-1, CANT_AT] * (1 - t) + second.rows[0, CANT_AT] * t
    rows[:, LENGTH] = gap / (len(t) + 1)
    return rows


def join(first: Trace, second: Trace, frayed: float = FRAYED, rails: int = 0) -> Trace:
    """One trace from the first's last end to the second's start, over a gap in which `rails` are taken to show."""
    first, second, one, other = _facing(first, second, frayed)
    gap = _bridge(first, second, one, other)
    gap[:, RAILS] = rails
    gap[np.r_[: int(frayed / 2), -int(frayed / 2) : 0], RAILS] = 1  # both showed there, so the fit may use them
    rows = np.vstack([first.rows, gap, second.rows])
    rows[:, HEADING_AT] = np.unwrap(rows[:, HEADING_AT])
    return Trace(rows)


def _bare_share(tiles: Tiles, rows: Floats, spacing: float) -> float:
    """The share of a gap on which the scan saw the bed where both rails should be, and neither rail nor vehicle."""
    cloud, bare = tiles.cloud(), []
    for row in rows[::4]:
        at = np.array([*row[:3], row[HEADING_AT], 0, 0])
        _, across, up = section(cloud, at, (2.0, VEHICLE[0], VEHICLE[1]), DENSITY)
        up = up - across * row[CANT_AT] / spacing
        near, low = abs(abs(across) - spacing / 2) < ridge.BESIDE[1], up < -1.5 * ridge.HEAD_DEPTH
        bed = min((near & low & (across > 0)).sum(), (near & low & (across < 0)).sum())
        heads, covering = (near & ~low & (up < ridge.OVER[1])).sum(), (up > ridge.OVER[1]).sum()
        bare.append(bed > 5 and heads < bed / 15 and covering < bed)  # heads would be a ninth of these strips
    return float(np.mean(bare))
