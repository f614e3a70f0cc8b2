"""Makes whole tracks of traces: across hidden stretches, and straight through turnouts."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from twin.detect import ridge
from twin.detect.path import Floats, Path
from twin.detect.seeds import section
from twin.detect.traces import SAME_PLACE, Trace
from twin.detect.tracker import CANT_AT, DENSITY, HEADING_AT, LENGTH, STEP_ROW
from twin.scans.tiles import Tiles

LONGEST_GAP = 200.0  # m: a standing passenger train
LONGEST_UNCHECKED = 15.0  # m; a longer gap is bridged only if the scan does not show that the rails are missing
LONGEST_OVERLAP = 8.0  # m by which two pieces may pass each other
FRAYED = 2.0  # m at a trace's end, where the tracker was losing it
MISS = 0.2, 0.005  # m, and m for each metre of gap, by which two ends may miss each other: far less than a track
LEG = 28.0  # m on each side of a toe that tell the through route from the branch
BLADES = 8.0  # m from where two centrelines meet, over which a trace may follow either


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
    gaps = sorted(
        (abs(tips[i] - tips[j]), i, int(j))
        for i in range(len(ways))
        for j in np.flatnonzero(abs(tips - tips[i]) < LONGEST_GAP)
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
                joined[-1] = _join(joined[-1], ways[following])
    return joined


def straighten_routes(traces: list[Trace]) -> list[Trace]:
    """Where a trace took a turnout's branch and another came up the through route, swap their legs."""
    traces = list(traces)
    for _ in range(4 * len(traces)):  # each swap settles a turnout, of which a trace has two at most
        swaps = (
            (i, j, swapped)
            for i, trace in enumerate(traces)
            for j, other in enumerate(traces)
            if i != j and trace.path.near(other.path)
            for way in (trace, trace.reversed())
            if (swapped := _swap(way, other))
        )
        if (swap := next(swaps, None)) is None:
            break
        i, j, (traces[i], traces[j]) = swap
    return traces


def end_of(path: Path, reach: float) -> End:
    """From a parabola through the last `reach` metres."""
    last = path.points[min(np.searchsorted(path.stations, path.length - reach), max(len(path.points) - 4, 0)) :]
    plan = last[:, 0] - last[-1, 0] + 1j * (last[:, 1] - last[-1, 1])
    turn = -plan[0] / abs(plan[0])
    plan /= turn
    offset, slope, bend = np.r_[np.polynomial.polynomial.polyfit(plan.real, plan.imag, min(2, len(last) // 2)), 0][:3]
    z, gradient = np.polynomial.polynomial.polyfit(plan.real, last[:, 2], 1)
    place = complex(*last[-1, :2]) + 1j * offset * turn
    return End(place, z, cmath.phase(turn) + math.atan(slope), 2 * bend / (1 + slope**2) ** 1.5, gradient)


def _chain(way: int, partner: dict[int, int]) -> list[int]:
    chain = [way]
    while chain[-1] in partner:
        chain.append(partner[chain[-1]] ^ 1)
    return chain


def _facing(first: Trace, second: Trace) -> tuple[Trace, Trace, End, End]:
    """Both without their frayed or overlapping ends, and those ends."""
    step = complex(*(second.rows[0, :2] - first.rows[-1, :2]))
    overlap = max(-(step * cmath.exp(-1j * first.rows[-1, HEADING_AT])).real, 0)
    first, second = (_cut(way, FRAYED + min(overlap, LONGEST_OVERLAP) / 2) for way in (first, second.reversed()))
    reach = min(10 + abs(step) / 2, 40)
    return first, second.reversed(), end_of(first.path, reach), end_of(second.path, reach)


def _cut(trace: Trace, length: float) -> Trace:
    return Trace(trace.rows[: max(np.searchsorted(trace.path.stations, trace.path.length - length, "right"), 2)])


def _continues(tiles: Tiles, first: Trace, second: Trace, traces: list[Trace]) -> bool:
    if math.cos(first.rows[-1, HEADING_AT] - second.rows[0, HEADING_AT]) < 0:
        return False
    first, second, one, other = _facing(first, second)
    chord = other.place - one.place
    gap, leaving = abs(chord), cmath.phase(cmath.exp(1j * one.heading) / chord)
    arriving = cmath.phase(-cmath.exp(1j * other.heading) / chord)
    if max(abs(leaving), abs(arriving)) > math.pi / 4:
        return False
    # An arc leaves and meets its chord at equal angles; a change of curvature explains a known difference.
    miss, change = MISS[0] + MISS[1] * gap, abs(one.curvature + other.curvature)
    askew = abs(leaving + arriving) * gap / 2 - change * gap**2 / 8
    kink = abs(arriving - leaving - (one.curvature - other.curvature) * gap / 2) - change * gap / 2
    step = abs(other.z - one.z - (one.gradient - other.gradient) * gap / 2)
    if max(askew, kink * max(gap, LONGEST_UNCHECKED) / 4, step) > miss:
        return False
    rows = _bridge(first, second, one, other)
    # The branches of two turnouts may point at each other along the track that both leave.
    if (
        sum(trace.holds(rows, rows[:, HEADING_AT], first.spacing).sum() for trace in traces if _beside(trace, rows))
        > gap / 2 + 2 * FRAYED
    ):
        return False
    return gap < LONGEST_UNCHECKED or _bare_share(tiles, rows, first.spacing) < 0.5


def _beside(trace: Trace, rows: Floats) -> bool:
    return trace.path.near(Path(rows[[0, -1], :3]))


def _bridge(first: Trace, second: Trace, one: End, other: End) -> Floats:
    """Rows along the cubic from one end to the other, with no rail seen."""
    gap = abs(other.place - one.place)
    t = np.linspace(0, 1, max(math.ceil(gap), 2) + 1)[1:-1]
    basis = np.array([1 - t * t * (3 - 2 * t), t * (1 - t) ** 2 * gap, t * t * (3 - 2 * t), t * t * (1 - t) * gap])
    plan = np.array([0, cmath.exp(1j * one.heading), other.place - one.place, cmath.exp(1j * other.heading)]) @ basis
    rows = np.zeros((len(t), len(STEP_ROW)))
    rows[:, 0], rows[:, 1] = plan.real + one.place.real, plan.imag + one.place.imag
    rows[:, 2] = np.array([one.z, one.gradient, other.z, other.gradient]) @ basis
    rows[:, HEADING_AT] = np.angle(np.r_[plan[1:], other.place - one.place] - np.r_[0, plan[:-1]])
    rows[:, CANT_AT] = first.rows[-1, CANT_AT] * (1 - t) + second.rows[0, CANT_AT] * t
    rows[:, LENGTH] = gap / (len(t) + 1)
    return rows


def _join(first: Trace, second: Trace) -> Trace:
    first, second, one, other = _facing(first, second)
    rows = np.vstack([first.rows, _bridge(first, second, one, other), second.rows])
    rows[:, HEADING_AT] = np.unwrap(rows[:, HEADING_AT])
    return Trace(rows)


def _bare_share(tiles: Tiles, rows: Floats, spacing: float) -> float:
    """On how much of a gap the scan saw the bed, and no rail, where the rails should be."""
    cloud, points, bare = tiles.cloud(), np.empty((3, 1 << 14), np.float32), []
    for row in rows[::4]:
        count = section(cloud, np.array([*row[:3], row[HEADING_AT], 0, 0]), (2.0, spacing, 0.6), DENSITY, points)
        _, across, up = points[:, :count]
        up = up - across * row[CANT_AT] / spacing
        near = abs(abs(across) - spacing / 2) < 0.3
        low = (near & (up < -1.5 * ridge.HEAD_DEPTH)).sum()
        bare.append(low > 10 and near.sum() - low < low / 30)  # heads are a ninth of this strip
    return float(np.mean(bare))


def _swap(trace: Trace, other: Trace) -> tuple[Trace, Trace] | None:
    """If `trace` ends on `other` and carries on along it better than `other`'s own leg: the new branch and track."""
    stations, offsets, _ = other.path.place(trace.rows[-1:])
    if not abs(offsets[0]) < 5 * SAME_PLACE or trace.gauge != other.gauge:
        return None
    station = stations[0]
    along = math.cos(trace.rows[-1, HEADING_AT] - other.path.sample(other.rows[:, HEADING_AT], stations)[0])
    if along < 0:
        other, station = other.reversed(), other.path.length - station
    reach = min(LEG, station, trace.path.length)
    leg, stem = other.rows[other.path.stations <= station], other.rows[other.path.stations > station + BLADES]
    if abs(along) < 0.99 or reach < BLADES or len(leg) < 2 or len(stem) < 2:
        return None
    ahead = stem[Path(stem[:, :3]).stations < LEG]
    bends = [_bend(way.rows[way.path.stations > way.path.length - reach], ahead) for way in (trace, Trace(leg))]
    return (Trace(leg), _join(trace, Trace(stem))) if bends[0] < 0.8 * bends[1] else None


def _bend(leg: Floats, stem: Floats) -> float:
    """How far a route lies from one even curve; of two that are even, the straighter counts as less."""
    plan = np.vstack([leg, stem])[:, :2] @ [1, 1j]
    plan = (plan - plan[0]) * abs(plan[-1] - plan[0]) / (plan[-1] - plan[0])
    fitted = np.polynomial.Polynomial.fit(plan.real, plan.imag, 2)
    return float(np.std(plan.imag - fitted(plan.real)) + 0.02 * np.std(plan.imag))
