"""How far a survey's passes lie apart: the rails are fitted in each pass alone, and then tie the passes together."""

from dataclasses import replace
from functools import partial
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ontology.alignment import Floats
from ontology.manifest import Disagreement, Passes, ToldBy
from twin.cloud.packed import TILE, Xyz
from twin.cloud.shifts import Ties, levelled, solve_shifts
from twin.cloud.tiles import Tiles
from twin.detect.tracks.measured import MeasuredTrack, clearances
from twin.detect.tracks.rail_fit import CRISP, Rails
from twin.detect.tracks.reference_line import ReferenceLine
from twin.detect.tracks.smoother import STEP
from twin.detect.tracks.stretches import fit_stretch
from twin.detect.tracks.traces import Trace
from twin.geometry.plan_index import PlanIndex
from twin.geometry.statistics import NORMAL_MEDIAN, median
from twin.geometry.track_frame import CORRIDOR
from twin.runtime.pool import Pool

TIE = 8  # stations of one rail that make a tie: 4 m, so that several lie between two knots of the shifts
SHOWN = 3  # of those, at which a pass must have hit the head: a stray point or two is no rail
STRETCH = 75  # ties along a rail that are fitted at a time; 300 m, over which a pass has one noise and one view
FEWEST = 8  # ties that two passes need in a stretch, and that must stand out for an adjustment: 16 m of track
FINEST = 0.003  # m by which two views of a crisp head can seem to differ; those of a blurred one, by its noise
VIEW = 0.25  # of the noise: the standard deviation of a tie that comes from the views, and that no points average out
UNLIKE = 0.03  # m between blurred heads, with the ground levelled, from which one fit has taken them for mounds
CAPTURE = 0.04  # m between passes, beyond which a fit may have missed the head, and is repeated once they are closer
ROUNDS = 3
PROBE = 10  # ties along a rail, which span a tile
PROBES = 4, 0.25  # the fewest, and their share of the stretches. If none shows a misfit, the rest is not fitted
NEIGHBOURS = 16  # ties whose residuals give what is left at a place
BY_CHANCE = 4.7  # over √n: two deviations of a variance that is taken from the median size of n errors, as its share


class Misfit(NamedTuple):
    """The passes' adjustment. Arrays (ties, 2) are across and up, in m."""

    shifts: NDArray[np.float32]  # for `Tiles`
    ties: Ties  # whose `apart` is what no smooth shift explains
    before: Floats  # (ties, 2): how far the passes lay apart, smoothed
    adjusted: NDArray[np.bool_]  # (2,)
    change: float  # the most by which the last round brought two passes closer

    def applied(self) -> "Misfit":
        """With shifts only along the axes that are `adjusted`."""
        return self._replace(shifts=self.shifts * self.adjusted[[0, 0, 1]] if self.adjusted.any() else self.shifts[:0])

    def widened(self, track: MeasuredTrack) -> MeasuredTrack:
        """The track with the misfit that is left in its sigmas. Two passes' mean errs by half their difference."""
        count = min(NEIGHBOURS, len(self.before))
        distances, nearest = KDTree(self.ties.places).query(track.centreline[:, :2], count)
        one_rail = self._left(nearest) / 4 * (distances[:, :1] < CORRIDOR)
        return replace(track, sigma=np.sqrt(track.sigma**2 + np.hstack([one_rail, 2 * one_rail])))

    def stored(self, told_by: ToldBy, origin: Xyz) -> Passes:
        """The figures that an epoch keeps. `origin` is that of the ties' places."""
        places, pairs = np.unique(self.ties.places, axis=0, return_counts=True)
        figures = np.sqrt([(self.before**2).mean(0), (self.before**2).max(0), self._left(slice(None))]).round(4)
        worst = (self.ties.places[abs(self.before).argmax(0)] + origin[:2]).round(1)
        across, up = (
            Disagreement(rms=rms, largest=largest, largest_at=tuple(at), adjusted=bool(adjusted), left=left)
            for (rms, largest, left), at, adjusted in zip(figures.T, worst, self.adjusted, strict=True)
        )
        count = round((1 + (1 + 8 * pairs.max()) ** 0.5) / 2)  # n passes make n(n - 1)/2 pairs
        return Passes(told_by=told_by, count=count, length=len(places) * TIE * STEP / 2, across=across, up=up)

    def _left(self, some: NDArray[np.intp] | slice) -> Floats:
        """(..., 2): the robust variance of each group of ties' residuals, less what their noise may give."""
        residuals, noise = self.ties.apart[some], np.median(self.ties.variances[some], axis=-2)
        sigmas = np.median(abs(residuals), axis=-2) / NORMAL_MEDIAN
        return (sigmas**2 - noise * (1 + BY_CHANCE / residuals.shape[-2] ** 0.5)).clip(0)


class Stretch(NamedTuple):
    track: int
    stations: slice
    strips: list[int]  # that overlap others there


class Overlaps(NamedTuple):
    """Where passes can be compared on some tracks."""

    references: list[ReferenceLine]
    corridor: list[int]  # the tiles that are shifted
    stretches: list[Stretch]
    probes: list[Stretch]


def overlaps(tiles: Tiles, traces: list[Trace], pool: Pool) -> Overlaps | None:
    """None if there is no track, or the survey's passes overlap nowhere."""
    if not traces or not tiles.overlapping(list(range(len(tiles.keys)))):
        return None
    references, middles = list(pool.map(ReferenceLine.of, traces)), PlanIndex(tiles.middles())
    corridor = middles.near(np.vstack([each.frame.points[::TIE] for each in references]), CORRIDOR + TILE)
    return Overlaps(references, corridor, *_stretches(tiles, middles, references))


def adjust_passes(tiles: Tiles, traces: list[Trace], pool: Pool) -> Misfit | None:
    """The shifts that bring the passes together on these tracks, or None if no two overlap there. Checkpointed.

    It starts from the tiles' own shifts, if they have any.
    """
    if not (where := overlaps(tiles, traces, pool)):
        return None
    references, corridor, stretches, probes = where
    crowns = [reference.crowns() for reference in references]
    tie = partial(_ties, references, crowns, clearances(references, crowns))

    def solved(stage: str, tiles: Tiles, stretches: list[Stretch]) -> Misfit | None:
        found = [each for some in pool.checkpointed_map(stage, partial(tie, tiles), stretches) for each in some]
        return solved_by(tiles, corridor, found) if found else None

    tiles = tiles if len(tiles.shifts) else levelled(tiles)
    misfit = solved("probes", tiles, probes) if len(probes) < len(stretches) else None
    if misfit and not misfit.adjusted.any():
        return misfit.applied()
    for number in range(ROUNDS):
        misfit = solved(f"passes-{number}", tiles, stretches)
        if not misfit or misfit.change < CAPTURE:
            break
        tiles = tiles._replace(shifts=misfit.shifts)
    return misfit and misfit.applied()


def _stretches(tiles: Tiles, middles: PlanIndex, references: list[ReferenceLine]) -> tuple[list[Stretch], ...]:
    """The stretches where passes overlap, and a few short probes of them, where the ground's heights differ most."""
    stretches, probes, spreads = [], [], np.ptp(tiles.lifts(), axis=1)
    for track, reference in enumerate(references):
        under = middles.nearest(reference.frame.points[TIE // 2 :: TIE][: len(reference.cant) // TIE])
        for first, last in pairwise(np.linspace(0, len(under), len(under) // STRETCH + 2).astype(int)):
            if len(strips := tiles.overlapping(under[first:last].tolist())) > 1:
                worst = first + spreads[under[first:last]].argmax()
                start = max(min(worst, last - PROBE), first)
                stretches.append(Stretch(track, slice(TIE * first, TIE * last), strips))
                probe = Stretch(track, slice(TIE * start, TIE * min(start + PROBE, last)), strips)
                probes.append((spreads[under[worst]], probe))
    probes.sort(key=lambda each: -each[0])
    return stretches, [probe for _, probe in probes[: max(PROBES[0], round(PROBES[1] * len(probes)))]]


def solved_by(tiles: Tiles, corridor: list[int], found: list[Ties]) -> Misfit:
    """The shifts by these ties, and the axes along which the passes lie farther apart than the noise."""
    ties = Ties(*map(np.concatenate, zip(*found, strict=True)))
    shifts, before, residuals = solve_shifts(tiles, corridor, ties)
    adjusted = (abs(before) > ties.noise.clip(FINEST)).sum(0) >= FEWEST
    change = abs((ties.apart - residuals) * adjusted).max()
    return Misfit(shifts, ties._replace(apart=residuals), before, adjusted, change)


def tie_places(reference: ReferenceLine, crowns: Floats, stations: slice) -> tuple[Floats, Floats]:
    """The places and the normals (n, 2) of a stretch's ties, on the left and then the right rail."""
    places = crowns[:, stations, :2][:, TIE // 2 :: TIE].reshape(-1, 2)
    headings = np.tile(reference.frame.headings[stations][TIE // 2 :: TIE], 2)
    return places, np.column_stack([-np.sin(headings), np.cos(headings)])


def _ties(
    references: list[ReferenceLine], crowns: list[Floats], clear: list[Floats], tiles: Tiles, stretch: Stretch
) -> list[Ties]:
    """The ties of each two passes that both show the rails of a stretch."""
    track, stations, strips = stretch
    fits = (
        fit_stretch(tiles.cloud(strip), references[track], crowns[track], clear[track], stations) for strip in strips
    )
    rails = dict(zip(strips, fits, strict=True))
    (places, normals), found = tie_places(references[track], crowns[track], stations), []
    for pair in combinations(strips, 2):
        first, second = (rails[strip] for strip in pair)
        apart, variances, seen = _apart(first, second)
        noise = np.tile(np.maximum(first.noise, second.noise)[:, ::TIE].T, (2, 1))
        if seen.sum() >= FEWEST and (noise.max() < CRISP or abs(median(apart[seen, 1])) < UNLIKE):
            ties = Ties(places, normals, np.tile(pair, (len(seen), 1)), apart, variances + (VIEW * noise) ** 2, noise)
            found.append(Ties._make(each[seen] for each in ties))
    return found


def _apart(first: Rails, second: Rails) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """For the left and then the right rail's ties: `Ties.apart`, its variances, and whether both passes show them.

    Each side of a head is held against the same side, so that a pass which sees only one need not know the width.
    """

    def summed(values: NDArray) -> Floats:
        return values.reshape(*values.shape[:-1], -1, TIE).sum(-1)

    values = np.array([np.concatenate([each.edges, each.tops[:, None]], 1) for each in (first, second)])
    weights = np.array([np.concatenate([each.edge_weights, each.top_weights[:, None]], 1) for each in (first, second)])
    seen = (summed(weights[:, :, 2] > 0) >= SHOWN).all(0)
    totals = summed(weights) + 1e-9  # (pass, rail, left side | right side | top, ties)
    means, joint = summed(weights * values) / totals, 1 / (1 / totals).sum(0)
    sums, joint = (np.add.reduceat(each, [0, 2], 1) for each in (joint * (means[1] - means[0]), joint))
    return np.hstack([*sums / joint]).T, np.hstack([*1 / joint]).T, seen.ravel()
