"""Holds measurements against their limits, and collects the series and the findings."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from ontology.detections import asset_id
from ontology.inspection import COVERAGE, QUANTITIES, Defect, Limit, Series, Values, Verdict, kilometres
from twin.geometry.series import runs
from twin.measure.limits import LEVELS, Limits
from twin.measure.lines import Line

SAME_FAULT = 8.0  # m between values that are beyond a limit; a filter gives one dip a lobe on either side
SAME_UNDECIDED = 100.0  # m between values of which the scan cannot tell, that are reported as one stretch
# Where an interval is wider than all that the mildest limit allows, the scan hardly shows the thing and its errors have
# long tails. A value must then be this many intervals beyond a limit.
COARSE = 2.0
VERDICTS: tuple[Verdict, ...] = ("immediate", "intervention", "alert", "cannot tell")


@dataclass(eq=False)
class Readings:
    """One quantity along a line, by rising `along`. A value is NaN where the scan gives none."""

    quantity: str
    line: Line
    along: Floats
    values: Floats
    sigma: Floats
    asset: str | None = None
    things: list[str | None] | None = None  # the asset that each value is of or nearest to
    spots: Floats | None = None  # (2, n): where each is, to the left and up
    spans: Floats | None = None  # (2, n): where each starts and ends
    discrete: bool = False
    judged: NDArray[np.bool_] | None = None  # where the limits apply; by default everywhere
    estimated: NDArray[np.bool_] | None = None  # where it must never pass as within limits
    same_fault: float = SAME_FAULT
    coarse: float = np.inf  # the half width of an interval from which the thing is hardly seen
    note: str = ""


@dataclass
class Judge:
    """Collects a series for each set of readings, and a finding for each stretch or thing that is beyond a limit."""

    limits: Limits
    names: dict[str, str]  # of the assets, by id
    series: list[Series] = field(default_factory=list)
    findings: list[Defect] = field(default_factory=list)

    def add(self, readings: Readings) -> None:
        """A value is beyond a limit only if its whole 95 % interval is."""
        line, values, sigma = readings.line, readings.values, readings.sigma
        known = np.isfinite(values)
        if not known.any():
            return
        limits = self.limits.of(readings.quantity, line.track.nominal_gauge)
        judged = known if readings.judged is None else known & readings.judged
        past = np.array([_past(values, limit) for limit in limits]).reshape(len(limits), len(values))
        ranks = np.array([LEVELS.index(limit.level) + 1 for limit in limits], int)[:, None]
        half = COVERAGE * sigma
        margins = np.where(half > min(_width(limits), readings.coarse), COARSE * half, half), -half
        sure, maybe = (((past > margin) * ranks).max(0, initial=0) * judged for margin in margins)
        found = [_finding(self, readings, limits, past, sure, maybe, some) for some in _groups(readings, sure, maybe)]
        self.findings += found
        undecided = (maybe > 0) & (sure == 0) | (False if readings.estimated is None else readings.estimated)
        verdicts = {finding.verdict for finding in found} | ({"cannot tell"} if undecided.any() else set())
        digits = round(math.log10(QUANTITIES[readings.quantity].scale)) + (4 if readings.quantity == "curvature" else 2)
        self.series.append(
            Series.model_construct(
                quantity=readings.quantity,
                track=line.track.id,
                asset=readings.asset,
                discrete=readings.discrete,
                assets=[each or "" for each in readings.things or []] if readings.discrete else [],
                stations=line.station(readings.along).round(2).tolist(),
                chainage=line.frame.sample(line.chainage, readings.along).round(2).tolist(),
                values=_listed(values.round(digits) + 0.0, known),
                sigma=_listed(np.ceil(sigma * 10**digits) / 10**digits, known),
                limits=limits,
                verdict=next((v for v in VERDICTS if v in verdicts), "within limits") if limits else None,
                undecided=round(float(undecided.mean()), 3),
                estimated=[] if readings.estimated is None else [*map(tuple, runs(readings.estimated).tolist())],
                note=readings.note,
            )
        )


def _listed(values: Floats, known: NDArray[np.bool_]) -> Values:
    listed = values.tolist()
    for i in np.flatnonzero(~known).tolist():
        listed[i] = None
    return listed


def _past(values: Floats, limit: Limit) -> Floats:
    """How far beyond the limit each value is; negative within it."""
    low, high = -np.inf if limit.low is None else limit.low, np.inf if limit.high is None else limit.high
    return np.maximum(low - values, values - high)


def _width(limits: list[Limit]) -> float:
    return min(
        (each.high - each.low for each in limits if each.low is not None and each.high is not None), default=np.inf
    )


def _groups(readings: Readings, sure: NDArray, maybe: NDArray) -> list[NDArray[np.intp]]:
    """The values of each finding. The doubtful flanks of a fault belong to it."""
    if readings.discrete:
        return list(np.flatnonzero(maybe)[:, None])

    def split(some: NDArray[np.intp], gap: float) -> list[NDArray[np.intp]]:
        return np.split(some, np.flatnonzero(np.diff(readings.along[some]) > gap) + 1) if len(some) else []

    faults, doubtful = split(np.flatnonzero(sure), readings.same_fault), maybe > 0
    for fault in faults:
        first, last = readings.along.searchsorted(
            readings.along[fault[[0, -1]]] + readings.same_fault * np.array([-1, 1]), "right"
        )
        doubtful[first:last] = False
    return faults + split(np.flatnonzero(doubtful), SAME_UNDECIDED)


def _middle_of_peak(along: Floats, past: Floats, worst: int, depth: float, some: NDArray[np.intp]) -> float:
    """The centroid of a peak's top: noise moves the very top of a broad one by metres, and that hardly at all."""
    first, last = along.searchsorted(along[worst] + np.array([-SAME_FAULT, SAME_FAULT]))
    weights = past[first:last] - past[worst] + depth + 1e-9
    start, end = next(run for run in runs(weights > 0) if run[1] > worst - first)
    middle = np.average(along[first:last][start:end], weights=weights[start:end])
    return float(np.clip(middle, along[some[0]], along[some[-1]]))


def _finding(
    judge: Judge, readings: Readings, limits: list[Limit], past: Floats, sure: NDArray, maybe: NDArray, some: NDArray
) -> Defect:
    line, rank = readings.line, sure[some].max()
    which = [LEVELS.index(limit.level) + 1 for limit in limits].index(rank) if rank else 0
    candidates = some[sure[some] == rank]
    worst = candidates[past[which, candidates].argmax()]
    along, value, sigma = (float(each[worst]) for each in (readings.along, readings.values, readings.sigma))
    if readings.spots is None and not readings.discrete:
        along = _middle_of_peak(readings.along, past[which], worst, 2 * COVERAGE * sigma, some)
    ends = [end for end in (limits[which].low, limits[which].high) if end is not None]
    limit = min(ends, key=lambda end: abs(end - value))
    span = readings.along[some[[0, -1]]] if readings.spans is None else readings.spans[[0, 1], some[[0, -1]]]
    chainage, start, end = line.frame.sample(line.chainage, [along, *span]).round(2).tolist()
    asset = readings.things[worst] if readings.things else readings.asset
    label, unit, scale = QUANTITIES[readings.quantity]
    half = COVERAGE * sigma * scale
    digits = 0 if half >= 3 else 1 if half >= 0.3 else 2  # no more than the scan can give
    size = f"{value * scale:.{digits}f} ± {math.ceil(half * 10**digits) / 10**digits:.{digits}f} {unit}"
    bound = f"the {limits[which].level} limit of {round(limit * scale, 4):g} {unit}"
    relation = "beyond" if rank else "too coarse for" if past[which, worst] > COVERAGE * sigma else "which spans"
    estimate = " (an estimate)" if readings.estimated is not None and readings.estimated[worst] else ""
    where = f"{line.track.name} at {kilometres(chainage)}" + (f" ({judge.names[asset]})" if asset else "")
    spot = () if readings.spots is None else readings.spots[:, worst]
    return Defect(
        id=asset_id(line.track.id, f"{readings.quantity} {readings.asset} {asset} {worst} {along:.1f}"),
        quantity=readings.quantity,
        verdict=limits[which].level if rank else "cannot tell",
        could_be=LEVELS[maybe[some].max() - 1],
        track=line.track.id,
        asset=asset,
        station=round(float(line.station(np.array(along))), 2),
        chainage=chainage,
        start=start,
        end=end,
        position=line.frame.position(along, *spot)[0].round(3).tolist(),
        value=round(value, 5),
        sigma=round(sigma, 5),
        limit=limit,
        text=f"{label}: {size}{estimate} on {where}, " + f"{relation} {bound}.",
    )
