"""The cant: constants and linear ramps."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ontology.alignment import CantElement, Floats, HorizontalElement
from twin.fit.chain import FINE, RAMPS, Chain, Constraint, Fit, Grammar, Series
from twin.fit.finish import RIGID, accept_ties, fit_in_windows, pieces
from twin.fit.search import PENALTY, Choice, normalised, parameter_count

CANT = Grammar(
    order=0,
    shortest={"Z": 4.0, "C": 4.0, "R": 6.0, "I": 6.0},
    rewrites={
        "Z": ("", "C", "ZRCRZ"),
        "C": ("", "Z", "CRC"),
        "R": ("Z", "C", "RCR", "RZR"),
        "RR": ("+C", "+Z", "R", "RI", "C", "Z"),
        "RCR": ("R", "Z"),
        "RZR": ("R",),
        "CRC": ("C", "Z"),
        "ZRC": ("Z",),
        "CRZ": ("Z",),
        "^Z": ("RZ",),
        "Z$": ("ZR",),
        "^C": ("RC",),
        "C$": ("CR",),
        "^R": ("", "Z", "ZR", "CR"),
        "R$": ("", "RZ", "RC"),
    },
    least_noise=4e-5,  # 1.4 mm, correlated over 20 m
)
NO_PLATEAU = 0.8  # parameters: the extra penalty on two ramps that meet off zero
SHORTEST_HALF = 0.5  # m: of a ramp cut where the low rail changes sides
MOST_PIECES = 16  # in a run of curves that is tried as a whole; the work grows with the square
SNAP = 0.1  # m: a tied knot this close to the end of its transition is put on it

Piece = tuple[float, float, float, float]  # its start and end stations, and the cant at both


class Ramp(NamedTuple):
    """A cant ramp: the stations of its ends, and the standard deviation of its middle's, in m."""

    start: float
    end: float
    sigma: float


def cant_prior(fit: Fit) -> float:
    """The extra penalty, in parameters, for ramps that meet without a constant cant between them."""
    return NO_PLATEAU * fit.chain.kinds.count("RR")


def find_ramps(series: Series, choice: Choice) -> list[Ramp]:
    """The ramps that have both ends inside the track."""
    chain, ramps = choice.chain, []
    for j in range(1, len(chain.kinds) - 1):
        if chain.kinds[j] in RAMPS:
            first, stop = chain.around(j, j + 1, 1)
            fit = series.fit(chain.part(first, stop), np.inf)
            start, end = chain.knots[j : j + 2]
            weight = float(np.sum(series.samples[2, slice(*series.span(start, end))] ** 2))
            information = weight * (float(np.ptp(fit.levels[j - first])) / (end - start)) ** 2 / choice.noise
            if information > 0:
                ramps.append(Ramp(start, end, information**-0.5))
    return ramps


def finish_cant(series: Series, choice: Choice, plan: list[HorizontalElement]) -> list[Piece]:
    """The final fit of the cant, with its ramps on the plan's transitions where the data agrees."""
    joints = np.r_[0, np.cumsum([element.length for element in plan])]
    choice = choice._replace(chain=_with_plan_pieces(series, choice, plan, joints))
    chain, constraints = accept_ties(series, choice, _ties(choice, plan, joints))

    def fit_from(part: Chain, offset: int, held: float) -> Fit:
        return series.fit(part, FINE * PENALTY * choice.noise, constraints=constraints, offset=offset, held=held)

    def snapped(station: float) -> float:
        near = joints[min(joints.searchsorted(station - SNAP), len(plan))]
        return float(near) if near > 0 and abs(near - station) < SNAP else station

    found = (piece for fit in fit_in_windows(chain, fit_from) for piece in pieces(fit, SHORTEST_HALF))
    return [(snapped(start), snapped(end), first, last) for start, end, first, last in found]


def cant_elements(cant: list[Piece], low_rail: bool) -> list[CantElement]:
    """Rail heights above a profile that follows the low rail, or else the track's centre."""

    def rails(value: float) -> tuple[float, float]:
        lift = abs(value) / 2 if low_rail else 0.0
        return lift + value / 2, lift - value / 2

    elements = []
    for start, end, first, last in cant:
        (left, right), (end_left, end_right) = rails(first), rails(last)
        heights = {"start_left": left, "end_left": end_left, "start_right": right, "end_right": end_right}
        elements.append(CantElement(start=start, length=end - start, **heights))
    return elements


def _ties(choice: Choice, plan: list[HorizontalElement], joints: Floats) -> Iterator[list[Constraint]]:
    """For each ramp, the constraints that put its ends on those of the transition at its middle."""
    kinds, knots = choice.chain
    for j, kind in enumerate(kinds):
        i = min(int(joints.searchsorted((knots[j] + knots[j + 1]) / 2)), len(plan)) - 1
        if kind in RAMPS and plan[i].type == "clothoid":
            ends = [(j + end, i + end) for end in (0, 1) if 0 < j + end < len(kinds) and 0 < i + end < len(plan)]
            if ends:
                yield [Constraint({knot: 1}, joints[joint], RIGID * choice.noise) for knot, joint in ends]


def _with_plan_pieces(series: Series, choice: Choice, plan: list[HorizontalElement], joints: Floats) -> Chain:
    """Give each run of curves the plan's own pieces where that is cheaper, as knots taken from the plan cost nothing.

    This also finds cant that is too faint to justify knots of its own.
    """
    letters = {"line": "Z", "arc": "C", "clothoid": "R"}
    kinds = "".join("I" if e.type == "clothoid" and not e.start_radius else letters[e.type] for e in plan)
    shape = Chain(kinds.replace("ZI", "ZR"), [*joints[:-1].tolist(), choice.chain.knots[-1]])
    cuts = {shape.knots[0], shape.knots[-1]}
    for i in (i for i, kind in enumerate(kinds[:-1]) if kind == "Z" and i > 0):
        middle = (joints[i] + joints[i + 1]) / 2
        if choice.chain.between(middle - CANT.shortest["R"], middle + CANT.shortest["R"]).kinds == "Z":
            cuts.add(float(middle))
    found: list[str] = []
    knots, penalty = [], PENALTY * choice.noise
    for start, end in pairwise(sorted(cuts)):
        best, planned = choice.chain.between(start, end), shape.between(start, end)
        fits = all(b - a >= CANT.shortest[k] for k, (a, b) in zip(planned.kinds, pairwise(planned.knots), strict=True))
        if fits and max(len(best.kinds), len(planned.kinds)) <= MOST_PIECES and normalised(planned, CANT) == planned:
            levels = parameter_count(planned.kinds) - (len(planned.kinds) - 1)
            own = series.fit(best, np.inf).misfit + penalty * parameter_count(best.kinds)
            if series.fit(planned, np.inf).misfit + penalty * levels < own:
                best = planned
        joined = bool(found)  # both sides of a cut are zero, and become one piece
        found.append(best.kinds[joined:])
        knots += best.knots[joined:-1]
    return Chain("".join(found), [*knots, shape.knots[-1]])
