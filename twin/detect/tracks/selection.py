"""Chooses among traces that overlap, as a maximum-weight independent set."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from twin.detect.tracks.traces import SAME_PLACE, Trace
from twin.detect.tracks.tracker import COUNT, HEADING_AT, LENGTH
from twin.geometry.regions import components, members
from twin.geometry.series import moving_sum

SHORTEST_TRACK = 12.0  # m with both rails; anything shorter holds no wagon
FEWEST_POINTS = 30  # on each rail; rough ground lines up fewer by chance
FULL_RELIEF = 0.15  # m; a ridge that is lower than a rail counts for less
OTHER_GAUGE = 0.3  # weight of a trace whose gauge lost the vote, so that two of them never outweigh one that won
PARALLEL = 0.015  # rad; less than any turnout's branch makes once it has left the stock rails
WANDER = 5  # steps either way over which a false trace's zigzag evens out
SLEEPER_END = 0.5  # m beyond a rail
OVERLAP = 0.35  # share of a trace that lies along another's sleepers, beyond which only one of them is a track
LARGEST_SEARCH = 18  # traces in conflict for which every choice is tried


def choose(traces: list[Trace]) -> list[Trace]:
    """The traces that together explain the most rail, where some overlap, as one on two tracks' inner rails does."""
    traces = [t for t in traces if t.support >= SHORTEST_TRACK and t.paired[:, COUNT].sum() >= FEWEST_POINTS]
    weights = [t.support * (1 - t.clutter) * min(t.relief, FULL_RELIEF) for t in traces]
    rivals: dict[int, set[int]] = {i: set() for i in range(len(traces))}
    for i, j in combinations(rivals, 2):
        if _overlap(traces[i], traces[j]):
            rivals[i].add(j)
            rivals[j].add(i)
    gauges: dict[float, set[int]] = defaultdict(set)
    for i, trace in enumerate(traces):
        gauges[trace.gauge].add(i)
    # A gauge counts for what it could explain at once: false traces come in heaps that lie over each other.
    votes = {gauge: sum(weights[i] for i in _best(own, rivals, weights)) for gauge, own in gauges.items()}
    for i, trace in enumerate(traces):
        if votes[trace.gauge] < max(votes.values()):
            weights[i] *= OTHER_GAUGE if trace.support > 3 * SHORTEST_TRACK else 0
    return [traces[i] for i in sorted(_best({i for i in rivals if weights[i]}, rivals, weights))]


def _best(among: set[int], rivals: dict[int, set[int]], weights: list[float]) -> set[int]:
    """The heaviest choice from each connected group of rivals."""
    labels = components(len(weights), [(i, j) for i in among for j in rivals[i] & among])
    return set().union(*(_heaviest(among & set(group.tolist()), rivals, weights) for group in members(labels)))


def _heaviest(group: set[int], rivals: dict[int, set[int]], weights: list[float]) -> set[int]:
    """The heaviest subset without two rivals."""
    taken: set[int] = set()
    while group:
        # A trace that outweighs all its rivals is always in; in a large tangle, the nearest to that is taken too.
        best = max(sorted(group), key=lambda i: weights[i] / sum(weights[j] for j in {i} | rivals[i] & group))
        against = rivals[best] & group
        if weights[best] < sum(weights[j] for j in against) and len(group) <= LARGEST_SEARCH:
            with_best = {best} | _heaviest(group - against - {best}, rivals, weights)
            without = _heaviest(group - {best}, rivals, weights)
            return taken | max(with_best, without, key=lambda option: sum(weights[i] for i in option))
        taken.add(best)
        group = group - against - {best}
    return taken


def _overlap(one: Trace, other: Trace) -> bool:
    short, long = sorted((one, other), key=lambda trace: trace.frame.length)
    if not short.frame.near(long.frame):
        return False
    stations, offsets, _ = long.frame.locate(short.rows)
    turn = np.sin(short.rows[:, HEADING_AT] - long.frame.sample(long.rows[:, HEADING_AT], stations))
    parallel = abs(moving_sum(np.nan_to_num(turn), WANDER)) < PARALLEL * (2 * WANDER + 1)
    along = abs(offsets) < np.where(parallel, (one.spacing + other.spacing) / 2 + SLEEPER_END, 2 * SAME_PLACE)
    return bool(short.rows[along, LENGTH].sum() > OVERLAP * short.frame.length)
