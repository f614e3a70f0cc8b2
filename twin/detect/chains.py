"""Joins lines end to end. End 2i is line i's start, and end 2i + 1 its finish."""

import numpy as np

from ontology.alignment import Floats


def match(costs: dict[tuple[int, int], float], unmatched_cost: float = 0.0) -> dict[int, int]:
    """Each end's partner, by a greedy matching on the costs of pairs, which are given both ways round.

    The cheapest pairs first. Two pairs then change partners if that is cheaper in all, as where wires cross.
    Last, a pair parts if both then take up an end that was left over, at no more than `unmatched_cost` each.
    """
    partner: dict[int, int] = {}
    ranked = sorted(costs, key=costs.__getitem__)
    for a, b in ranked:
        if a not in partner and b not in partner:
            partner[a], partner[b] = b, a
    for a, d in ranked:
        b, c = partner.get(a, -1), partner.get(d, -1)
        if (c, b) in costs and costs[a, d] ** 2 + costs[c, b] ** 2 < costs[a, b] ** 2 + costs[c, d] ** 2:
            partner |= {a: d, d: a, c: b, b: c}
    spare: dict[int, int] = {}
    for a, c in ranked:
        if c not in partner:
            spare.setdefault(a, c)
    for a, c in spare.items():
        b = partner.get(a, -1)
        d = spare.get(b, c)
        if c != d and not {c, d} & partner.keys() and costs[a, c] + costs[b, d] < costs[a, b] + 2 * unmatched_cost:
            partner |= {a: c, c: a, b: d, d: b}
    return partner


def chains(pieces: dict[int, Floats], partner: dict[int, int]) -> list[Floats]:
    """The points of each chain of `pieces` that `partner` links. A ring is opened anywhere."""
    chains, used = [], set()
    for first in sorted((2 * i + side for i in pieces for side in (0, 1)), key=partner.__contains__):
        chain, end = [], first
        while end >= 0 and end // 2 not in used:
            used.add(end // 2)
            chain.append(pieces[end // 2][:: -1 if end % 2 else 1])
            end = partner.get(end ^ 1, -1)
        if chain:
            chains.append(np.vstack(chain))
    return chains
