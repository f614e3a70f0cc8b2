"""Holds measurements against their limits, which gives the series and the findings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from ontology.chainage import MILE
from ontology.columns import Values, column
from ontology.detections import asset_id
from ontology.inspection import COVERAGE, QUANTITIES, Defect, Limit, Quantity, Series, Verdict
from ontology.model import Day
from twin.geometry.series import runs
from twin.measure.clearance import unnamed
from twin.measure.limit_files import LEVELS
from twin.measure.limits import Limits
from twin.measure.readings import SAME_FAULT, Readings, nearest

SAME_UNDECIDED = 100.0  # m between values of which the scan cannot tell, that are reported as one stretch
# Where an interval is wider than all that the mildest limit allows, the scan hardly shows the thing and its errors have
# long tails. A value must then be this many intervals beyond a limit.
COARSE = 2.0
VERDICTS: tuple[Verdict, ...] = ("immediate", "intervention", "alert", "cannot tell")


class Found(NamedTuple):
    """A finding, with the places along its line of the values that make it."""

    defect: Defect
    along: Floats


class Ranks(NamedTuple):
    """Values (n) against limits. A rank is 0 within them all, and else counts the LEVELS from the mildest."""

    ends: Floats  # (2, levels, n): the least and the most that is allowed, or infinity
    past: Floats  # (levels, n): how far beyond each
    sure: NDArray[np.int_]  # the rank that the whole interval has
    maybe: NDArray[np.int_]  # that which any of it has


@dataclass
class Judge:
    """Gives the series of a set of readings, and a finding for each stretch or thing that is beyond a limit."""

    limits: Limits
    names: dict[str, str]  # of the assets, by id
    surveys: dict[int, tuple[str, Day]]  # each epoch's id and date
    speeds: dict[str, Floats]  # by track, in km/h at each vertex of its line
    _known_places: dict = field(default_factory=dict)

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        """As they are shown."""
        return self.limits.criteria.quantities()

    def findings(self, readings: Readings) -> list[Found]:
        ranks = self._ranks(readings)
        groups = _groups(readings, ranks.sure, ranks.maybe)
        return [Found(_finding(self, readings, *ranks, some), readings.along[some]) for some in groups]

    def series(self, readings: Readings) -> Series:
        line, values, sigma, known = readings.line, readings.values, readings.sigma, np.isfinite(readings.values)
        _, _, sure, maybe = self._ranks(readings)
        speeds, counts = np.unique(self.speeds_at(readings), return_counts=True)
        limits = self.limits_at(readings, speeds[counts.argmax()])
        undecided = (maybe > 0) & (sure == 0) | (False if readings.estimated is None else readings.estimated)
        undecided |= readings.doubted & known
        passed: Verdict | Literal["within limits"] = "cannot tell" if undecided.any() else "within limits"
        digits = digits_of(readings.quantity)
        assert readings.epochs is not None
        stations, chainage = self._places(readings)
        days = np.array([None, *(day for _, day in self.surveys.values())], object)
        return Series.model_construct(
            quantity=readings.quantity,
            track=line.track.id,
            asset=readings.asset,
            discrete=readings.discrete,
            assets=[each or "" for each in readings.things or []] if readings.discrete else [],
            stations=stations,
            chainage=chainage,
            values=listed(values.round(digits) + 0.0, known),
            sigma=listed(np.ceil(sigma * 10**digits) / 10**digits, known),
            dates=days[readings.epochs].tolist(),
            limits=limits,
            verdict=(LEVELS[sure.max() - 1] if sure.any() else passed) if limits or maybe.any() else None,
            undecided=round(float(undecided.mean()), 3),
            estimated=[] if readings.estimated is None else [*map(tuple, runs(readings.estimated).tolist())],
            note=readings.note,
        )

    def place(self, readings: Readings, chainage: float, asset: str | None) -> str:
        """Where something is, in words."""
        return f"{readings.line.track.name} at {readings.line.track.ruler.text(chainage)}" + (
            f" ({self.names[asset]})" if asset in self.names else ""
        )

    def speeds_at(self, readings: Readings, some: list[int] | slice = slice(None)) -> Floats:
        """The speed in km/h that each value is judged at, or `some` of them."""
        line = readings.line
        return self.speeds[line.track.id][nearest(line.frame.stations, readings.along[some], np.inf)]

    def limits_at(self, readings: Readings, speed: float) -> list[Limit]:
        return self.limits.of(readings.quantity, *readings.line.possible_gauges, speed=speed)

    def _places(self, readings: Readings) -> tuple[Sequence[float], Sequence[float]]:
        """The stations and the chainage of its values. Most of a track's series share theirs."""
        line, along = readings.line, readings.along
        if (key := (line, along.tobytes())) not in self._known_places:
            both = line.station(along), line.frame.sample(line.chainage, along)
            self._known_places[key] = column(both[0].round(2)), column(both[1].round(2))
        return self._known_places[key]

    def _ranks(self, readings: Readings) -> Ranks:
        """A value is beyond a limit only if its whole 95 % interval is."""
        values, half, speeds = readings.values, COVERAGE * readings.sigma, self.speeds_at(readings)
        low, high = ends = np.full((2, len(LEVELS), len(values)), [[[-np.inf]], [[np.inf]]])
        for speed in np.unique(speeds).tolist():
            for limit in self.limits_at(readings, speed):
                for row, end in (low, limit.low), (high, limit.high):
                    if end is not None:
                        row[LEVELS.index(limit.level), speeds == speed] = end
        if readings.designed is not None and readings.quantity not in self.limits.own:
            ends[:, :-1] += readings.designed.round(digits_of(readings.quantity) - 1)
        judged = np.isfinite(values) if readings.judged is None else np.isfinite(values) & readings.judged
        past, ranks = np.maximum(low - values, values - high), np.arange(len(LEVELS))[:, None] + 1
        margins = np.where(half > np.minimum((high - low).min(0), readings.coarse), COARSE * half, half), -half
        sure, maybe = (((past > margin) * ranks).max(0) * judged for margin in margins)
        return Ranks(ends, past, sure * ~readings.doubted, maybe)


def digits_of(quantity: str) -> int:
    """The decimals that a series of it is stored to."""
    return round(math.log10(QUANTITIES[quantity].scale)) + (4 if quantity == "curvature" else 2)


def with_interval(quantity: Quantity, value: float, sigma: float) -> str:
    """A value with its 95 % interval and unit, to no more digits than the scan can give."""
    _, unit, scale = quantity
    half = COVERAGE * sigma * scale
    digits = 0 if half >= 3 else 1 if half >= 0.3 else 2
    return f"{value * scale:.{digits}f} ± {math.ceil(half * 10**digits) / 10**digits:.{digits}f} {unit}"


def listed(values: Floats, known: NDArray[np.bool_]) -> Values:
    """The values, with None for those that are not known."""
    return column(np.where(known, values, np.nan))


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
    judge: Judge, readings: Readings, ends: Floats, past: Floats, sure: NDArray, maybe: NDArray, some: NDArray
) -> Defect:
    line, rank = readings.line, sure[some].max()
    which = rank - 1 if rank else int(np.isfinite(past[:, some]).any(1).argmax())
    candidates = some[sure[some] == rank]
    worst = candidates[past[which, candidates].argmax()]
    along, value, sigma = (float(each[worst]) for each in (readings.along, readings.values, readings.sigma))
    value, sigma = round(value, 5), round(sigma, 5)
    if readings.spots is None and not readings.discrete:
        along = _middle_of_peak(readings.along, past[which], worst, 2 * COVERAGE * sigma, some)
    limit = round(float(min(ends[:, which, worst], key=lambda end: abs(end - value))), 7)
    speed = float(judge.speeds_at(readings, [worst])[0])
    span = readings.along[some[[0, -1]]] if readings.spans is None else readings.spans[[0, 1], some[[0, -1]]]
    chainage, start, end = line.frame.sample(line.chainage, [along, *span]).round(2).tolist()
    asset = readings.things[worst] if readings.things else readings.asset
    label, unit, scale = shown = judge.quantities[readings.quantity]
    size = with_interval(shown, value, sigma)
    bound = f"the {LEVELS[which]} limit of {round(limit * scale, 4):g} {unit}"
    if (
        readings.designed is not None
        and ends[:, which, worst].sum().round(7)
        and readings.quantity not in judge.limits.own
    ):
        bound += " in this cant ramp"
    if judge.limits_at(readings, speed) != judge.limits_at(readings, judge.limits.criteria.speed):
        bound += f" at {speed * 1000 / MILE:.3g} mph" if judge.limits.criteria.feet else f" at {speed:.4g} km/h"
    doubt = "" if readings.doubts is None else readings.doubts[worst]
    if doubt := doubt if past[which, worst] > 0 else "":
        bound += f", but {doubt}"
    relation = (
        "beyond" if rank or doubt else "too coarse for" if past[which, worst] > COVERAGE * sigma else "which spans"
    )
    estimate = " (an estimate)" if readings.estimated is not None and readings.estimated[worst] else ""
    where = judge.place(readings, chainage, asset)
    assert readings.epochs is not None and readings.origin is not None
    epoch = int(readings.epochs[worst])
    survey, day = judge.surveys[epoch]
    spot = [0.0, 0.0] if readings.spots is None else readings.spots[:, worst].tolist()
    if readings.quantity == "clearance" and not asset:
        where += f" ({unnamed(*spot)})"
    return Defect(
        id=asset_id(line.track.id, f"{readings.quantity} {asset} {survey} {readings.origin[worst]:.1f}"),
        quantity=readings.quantity,
        verdict=LEVELS[which] if rank else "cannot tell",
        could_be=LEVELS[maybe[some].max() - 1],
        track=line.track.id,
        asset=asset,
        station=round(float(line.station(np.array(along))), 2),
        chainage=chainage,
        start=start,
        end=end,
        position=line.frame.position(along, *spot)[0].round(3).tolist(),
        value=value,
        sigma=sigma,
        limit=limit,
        speed=speed,
        spot=(round(0.0 - spot[0], 3), round(spot[1], 3)),
        text=f"{label}: {size}{estimate} on {where}, " + f"{relation} {bound}.",
        first_seen=day,
        last_confirmed=day,
        first_epoch=epoch,
        last_epoch=epoch,
        opened_epoch=epoch if rank else None,
    )
