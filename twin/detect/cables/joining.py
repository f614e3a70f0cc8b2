"""Joins pieces of wire end to end, over supports and hidden stretches."""

import numpy as np

from twin.detect.cables.arcs import fit_arcs, meeting, plan
from twin.detect.cables.places import Places
from twin.detect.cables.tracing import MEMORY, MEMORY_BEADS
from twin.detect.path import Floats

LONGEST_HIDDEN = 45.0  # m; a motorway bridge hides this much from the air, and little more fits in a span
OVERSHOOT = 12.0  # m that a piece may have run on past a slight kink
SHARPEST = 0.35  # rad in plan at a support; a wire turns off to its anchor by up to 0.25
SURE_FOR = 12.0  # m past its last bead at which the doubt in an arc has doubled
USUAL_KINK = 0.1  # rad; of two ways on, one that turns by this much more is as bad as one a gate farther off
PULL = 0.003  # m per m; arcs that part more slowly than this show no place where they meet


def join(pieces: list[Floats], gate: float) -> list[Floats]:
    """The beads of each whole wire, in order. End 2i is piece i's start, and end 2i + 1 its finish."""
    if not pieces:
        return []
    tips = [_tip(beads) for piece in pieces for beads in (piece[::-1], piece)]
    points, firsts = np.vstack(tips), np.cumsum([0] + [len(tip) for tip in tips[:-1]])
    arcs, ends = fit_arcs(points, np.ones(len(points)), firsts, gate / 3), plan(np.array([tip[-1] for tip in tips]))
    index = Places((tip[-1:] for tip in tips), LONGEST_HIDDEN)
    a, b = np.array([(i, j) for i, tip in enumerate(tips) for j in index.around(tip[-1:]) if i <= j]).T
    turn = abs(np.angle(-arcs.direction[b] / arcs.direction[a]))
    gap = ((ends[b] - ends[a]) / arcs.direction[a]).real
    facing = (turn < SHARPEST) & (gap > -OVERSHOOT) & (gap < LONGEST_HIDDEN) & (a // 2 != b // 2)
    a, b, turn, gap = a[facing], b[facing], turn[facing], gap[facing]
    one, other = arcs.take(a), arcs.take(b)
    tip = one.along(ends[a])
    start, end = tip + gap.clip(max=0) - OVERSHOOT / 2, tip + gap.clip(min=0) + OVERSHOOT / 2
    along, miss = meeting(one, other, start, end, PULL)
    places = one.at(along)[0]
    # Each piece must lie on its own side of the meeting: else they are two wires that touch or cross.
    fits = (miss < gate * (1.5 + (gap.clip(min=0) / SURE_FOR) ** 2)) & (along > 0) & (other.along(places) > 0)
    cost = miss / gate + abs(gap) / SURE_FOR + turn / USUAL_KINK
    partner: dict[int, int] = {}
    kept = [np.ones(len(piece), bool) for piece in pieces]
    for k in np.flatnonzero(fits)[np.argsort(cost[fits], kind="stable")]:
        if a[k] not in partner and b[k] not in partner:
            partner[a[k]], partner[b[k]] = b[k], a[k]
            for side in a[k], b[k]:
                beyond = ((plan(pieces[side // 2]) - places[k]) / arcs.direction[side]).real > 0
                outwards = 1 if side % 2 else -1
                kept[side // 2] &= ~np.logical_and.accumulate(beyond[::-outwards])[::-outwards]
    return _chains([piece[keep] for piece, keep in zip(pieces, kept, strict=True)], partner)


def _tip(beads: Floats) -> Floats:
    far = np.flatnonzero(abs(plan(beads[:-MEMORY_BEADS]) - plan(beads[-1])) > MEMORY)
    return beads[far[-1] if len(far) else 0 :]


def _chains(pieces: list[Floats], partner: dict[int, int]) -> list[Floats]:
    """From the free ends first; what is then left are rings, which are opened anywhere."""
    chains, used = [], set()
    for first in sorted(range(2 * len(pieces)), key=partner.__contains__):
        chain, end = [], first
        while end >= 0 and end // 2 not in used:
            used.add(end // 2)
            chain.append(pieces[end // 2][:: -1 if end % 2 else 1])
            end = partner.get(end ^ 1, -1)
        if chain:
            chains.append(np.vstack(chain))
    return chains
