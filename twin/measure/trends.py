"""Steady changes that three or more surveys show, by a weighted line through each place's values over time."""

import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from ontology.columns import column
from ontology.detections import asset_id
from ontology.inspection import COVERAGE, Level, Observed, PastSeries, Trend
from twin.geometry.statistics import AS_GOOD
from twin.measure.judge import Judge, digits_of, listed, with_interval
from twin.measure.readings import Readings

# The quantities that have trends, each with the sigma by which it varies from day to day: with the heat, the load and
# the way that a scanner passes.
RESTLESS = {
    "gauge": 0.0005,
    "cant": 0.0005,
    **{f"{name}_{band}": 0.0003 for name in ("level", "alignment") for band in ("d1_left", "d1_right", "d2")},
    "settlement": 0.0005,
    "wire_height": 0.01,
    "mast_lean": 0.0005,
    "clearance": 0.002,
    "tunnel_deformation": 0.0,
}
SHORT_WAVES = ("gauge", "cant", "level_d1", "alignment_d1")  # whose peaks a coarser survey rounds off
FEWEST = 3  # dates
CLEAR = 5.0  # deviations of a rate by the stated sigmas: a line has some 10,000 independent places to a kilometre
STEADY = 3.0  # deviations of a rate by the scatter about its line
REPAIR = 3.0  # deviations of a step against the trend, which starts it anew
YEAR, HORIZON = 365.25, 50  # days; and years past which no date is given
SAME_SPOT = 0.2  # m in a cross-section within which two surveys show one part of one thing
CHART_STEP = 2.0  # m between the places of a history


class Past(NamedTuple):
    """What each survey measured at the places of `now`. The arrays are (surveys, places), with NaN for no value."""

    now: Readings
    epochs: list[int]
    days: Floats  # ordinals; NaN for a survey without a date
    values: Floats
    sigma: Floats


class Fit(NamedTuple):
    """For each place, a line through the values from survey `start` on. `score` is 0 where it is no trend."""

    score: Floats
    start: NDArray[np.int_]
    rate: Floats  # a year
    sigma: Floats


def past_of(now: Readings, surveys: dict[int, Readings], judge: Judge) -> Past:
    """The surveys' readings, by epoch, at the present places."""
    table = np.array([each.at(now) if now.sought is None else _same_thing(each, now) for each in surveys.values()])
    days = np.array([day.toordinal() if (day := judge.surveys[epoch][1]) else np.nan for epoch in surveys])
    return Past(now, list(surveys), days, table[:, 0], np.hypot(table[:, 1], RESTLESS[now.quantity]))


def _same_thing(then: Readings, now: Readings) -> tuple[Floats, Floats]:
    """The least value, and its sigma, that a survey has for each present obstacle: at its spot, within a slice."""
    assert then.spots is not None and now.spots is not None
    at = then.abreast(now)
    beside = (at + np.array([[-1], [0], [1]])).clip(0, len(then.along) - 1)
    is_same = (at >= 0) & (np.hypot(*(then.spots[:, beside] - now.spots[:, None])) < SAME_SPOT)
    least = np.take_along_axis(beside, np.where(is_same, then.values[beside], np.inf).argmin(0)[None], 0)[0]
    return np.where(is_same.any(0), then.values[least], np.nan), then.sigma[least]


def history_of(past: Past, judge: Judge) -> PastSeries:
    """For a chart of any place over time."""
    now, digits = past.now, digits_of(past.now.quantity)
    some = np.arange(len(now.along)) if now.discrete else np.unique(now.along // CHART_STEP, return_index=True)[1]
    known = np.isfinite(past.values[:, some])
    return PastSeries.model_construct(
        quantity=now.quantity,
        track=now.line.track.id,
        asset=now.asset,
        assets=[each or "" for each in now.things or []] if now.discrete else [],
        chainage=column(now.line.frame.sample(now.line.chainage, now.along[some]).round(2)),
        epochs=past.epochs,
        dates=[judge.surveys[epoch][1] for epoch in past.epochs],
        values=[*map(listed, past.values[:, some].round(digits) + 0.0, known)],
        sigma=[*map(listed, np.ceil(past.sigma[:, some] * 10**digits) / 10**digits, known)],
    )


def trends_of(past: Past, judge: Judge) -> list[Trend]:
    """A trend for each stretch or thing that changes steadily."""
    if past.now.quantity.startswith(SHORT_WAVES):
        past = _of_one_sharpness(past)
    now, fit = past.now, fitted(past)
    found = np.flatnonzero((fit.score > 0) & (True if now.judged is None else now.judged))
    apart = now.discrete | (np.diff(now.along[found]) > now.same_fault)
    return [_trend(past, fit, some, judge) for some in np.split(found, np.flatnonzero(apart) + 1) if len(some)]


def _of_one_sharpness(past: Past) -> Past:
    """With only the finer surveys of each place, if those are enough, and else only the coarser."""
    sigma = np.where(np.isfinite(past.values), past.sigma, np.inf)
    fine = np.isfinite(sigma) & (sigma <= AS_GOOD * sigma.min(0))
    return past._replace(values=np.where(fine == (fine.sum(0) >= FEWEST), past.values, np.nan))


def fitted(past: Past) -> Fit:
    """For each place, the best of the lines that end at its last survey."""
    years, values, sigma = np.nan_to_num(past.days) / YEAR, past.values + 0 * past.days[:, None], past.sigma
    count = values.shape[1]
    best = Fit(np.zeros(count), np.zeros(count, int), np.zeros(count), np.zeros(count))
    spread = np.fmax.reduce(values) - np.fmin.reduce(values)
    some = np.flatnonzero(spread > CLEAR * np.fmin.reduce(sigma))
    for start in range(len(years) - FEWEST + 1) if len(some) else ():
        score, rate, error = _line(years[start:], values[start:, some], sigma[start:, some])
        better = score > best.score[some]
        for table, found in zip(best, (score, np.full(len(some), start), rate, error), strict=True):
            table[some[better]] = found[better]
    return best


@np.errstate(divide="ignore", invalid="ignore")
def _line(years: Floats, values: Floats, sigma: Floats) -> tuple[Floats, Floats, Floats]:
    """The score, the rate and its sigma. No trend is what one step explains better, or what has a step against it."""
    known = np.isfinite(values)
    weights, values = np.where(known, sigma**-2.0, 0), np.nan_to_num(values)
    time, value = (each - (weights * each).sum(0) / weights.sum(0) for each in (years[:, None], values))
    spread, total = (weights * time**2).sum(0), (weights * value**2).sum(0)
    rate = (weights * time * value).sum(0) / spread
    misfit = total - rate**2 * spread
    error = np.sqrt(np.maximum(misfit / (known.sum(0) - 2), 1) / spread)
    before, moment = weights.cumsum(0)[:-1], (weights * value).cumsum(0)[:-1]
    after = weights[::-1].cumsum(0)[::-1][1:]
    by_step = total - np.where(before * after > 0, moment**2 * (1 / before + 1 / after), 0).max(0)
    last = np.maximum.accumulate(np.where(known, np.arange(len(years))[:, None], -1))[:-1]
    follows = known[1:] & (last >= 0)
    steps = values[1:] - np.take_along_axis(values, last, 0)
    against = follows & (-np.sign(rate) * steps > REPAIR * np.hypot(sigma[1:], np.take_along_axis(sigma, last, 0)))
    dates = 1 + (follows & (years[1:, None] > years[last])).sum(0)
    is_trend = (dates >= FEWEST) & (abs(rate) * np.sqrt(spread) > CLEAR) & (abs(rate) > STEADY * error)
    return np.where(is_trend & (misfit < by_step) & ~against.any(0), abs(rate) / error, 0), rate, error


def _trend(past: Past, fit: Fit, some: NDArray[np.intp], judge: Judge) -> Trend:
    now, line, days = past.now, past.now.line, past.days
    at = some[(abs(fit.rate[some]) - COVERAGE * fit.sigma[some]).argmax()]
    rows = np.flatnonzero(np.isfinite(past.values[:, at] + days) & (np.arange(len(days)) >= fit.start[at]))
    values, sigma, rate = past.values[rows, at], past.sigma[rows, at], float(fit.rate[at])
    day, value = (float(np.average(each, weights=sigma**-2.0)) for each in (days[rows], values))
    limit, level = _next_limit(judge, now.take(np.array([at])), value + rate * (days[rows[-1]] - day) / YEAR, rate)
    when = np.inf if limit is None else day + (limit - value) / rate * YEAR
    reaches = datetime.date.fromordinal(round(when)) if when < days[rows[-1]] + HORIZON * YEAR else None
    chainage, start, end = line.frame.sample(line.chainage, now.along[[at, some[0], some[-1]]]).round(2).tolist()
    asset, (label, unit, scale) = now.things[at] if now.things else now.asset, judge.quantities[now.quantity]
    speed, first = (
        with_interval(judge.quantities[now.quantity], rate, fit.sigma[at]),
        judge.surveys[past.epochs[rows[0]]],
    )
    text = f"{label}: {speed} a year on {judge.place(now, chainage, asset)}, over {len(rows)} surveys since {first[1]}"
    if reaches and limit is not None:
        text += f"; it reaches the {level} limit of {round(limit * scale, 4):g} {unit} about {reaches}"
    spot = () if now.spots is None else np.nan_to_num(now.spots[:, at])
    return Trend(
        id=asset_id(line.track.id, f"trend {now.quantity} {now.asset} {asset} {now.along[at]:.2f}"),
        quantity=now.quantity,
        track=line.track.id,
        asset=asset,
        station=round(float(line.station(now.along[at])), 2),
        chainage=chainage,
        start=start,
        end=end,
        position=line.frame.position(now.along[at], *spot)[0].round(3).tolist(),
        rate=round(rate, 6),
        sigma=round(float(fit.sigma[at]), 6),
        observed=[
            Observed(epoch=(epoch := past.epochs[row]), date=judge.surveys[epoch][1], value=v, sigma=s)
            for row, v, s in zip(rows, values.round(5).tolist(), sigma.round(5).tolist(), strict=True)
        ],
        limit=limit,
        level=level,
        reaches=reaches,
        text=f"{text}.",
    )


def _next_limit(judge: Judge, now: Readings, value: float, rate: float) -> tuple[float | None, Level | None]:
    limits = judge.limits_at(now, judge.speeds_at(now)[0])
    ends = [(each.high if rate > 0 else each.low, each.level) for each in limits]
    ahead = [(abs(end - value), end, level) for end, level in ends if end is not None and (end - value) * rate > 0]
    return min(ahead)[1:] if ahead else (None, None)
