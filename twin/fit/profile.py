"""The vertical alignment: gradients and parabolic curves."""

import numpy as np

from ontology.alignment import Floats, VerticalElement
from twin.fit.chain import FINE, Chain, Fit, Grammar, Series
from twin.fit.finish import fit_in_windows, pieces
from twin.fit.search import PENALTY, select_chain

PROFILE = Grammar(
    order=2,
    shortest={"Z": 4.0, "C": 4.0},
    rewrites={
        "Z": ("", "C", "ZCZ", "ZCZCZ"),
        "C": ("", "Z", "CC", "CZC", "ZC", "CZ"),
        "CC": ("+Z", "C"),
        "CZC": ("C", "Z"),
        "^Z": ("CZ",),
        "Z$": ("ZC",),
    },
    least_noise=3e-5,  # 1.2 mm, correlated over 20 m
)


def fit_profile(
    stations: Floats, heights: Floats, weights: Floats, variance: float, cant: Floats
) -> tuple[list[VerticalElement], bool]:
    """The profile, and whether it follows the low rail: that pivot is taken where it explains the heights better."""
    options = [heights, heights - np.abs(cant) / 2] if cant.any() else [heights]
    choices = [select_chain(Series(PROFILE, stations, option, weights), variance) for option in options]
    noise = min(choice.noise for choice in choices)
    best = int(np.argmin([choice.cost(noise) for choice in choices]))
    elements: list[VerticalElement] = []
    height, gradient, tolerance = 0.0, 0.0, FINE * PENALTY * noise

    def fit_from(part: Chain, offset: int, held: float) -> Fit:
        first, stop = stations.searchsorted([part.knots[0], part.knots[-1]])
        near = slice(max(first - 1, 0), stop + 1)
        above = options[best][near] - height - gradient * (stations[near] - part.knots[0])
        return Series(PROFILE, stations[near], above, weights[near]).fit(part, tolerance, pinned=offset > 0)

    for fit in fit_in_windows(choices[best].chain, fit_from):
        height, gradient = height + fit.start[0], gradient + fit.start[1]
        for start, end, curvature, _ in pieces(fit, 0.0):
            length = end - start
            last = gradient + curvature * length
            gradients = {"start_gradient": gradient, "end_gradient": last}
            elements.append(VerticalElement(start=start, length=length, start_height=height, **gradients))
            height, gradient = height + (gradient + last) / 2 * length, last
    return elements, best == 1
