"""Passes too far apart for the rail fit to tie: their cross-sections are matched by normalised cross-correlation."""

from functools import partial
from itertools import combinations

import numpy as np
from scipy.ndimage import median_filter

from ontology.alignment import Floats
from twin.cloud.shifts import Ties, levelled
from twin.cloud.tiles import Tiles
from twin.detect.tracks.passes import FEWEST, TIE, Misfit, Stretch, overlaps, solved_by, tie_places
from twin.detect.tracks.profiles import BAND, Profile, profile_of
from twin.detect.tracks.reference_line import BLOCK, ReferenceLine
from twin.detect.tracks.section import FLANK_WIDTH, HEAD_WIDTH, RISE
from twin.detect.tracks.traces import Trace
from twin.geometry.series import moving_sum
from twin.geometry.statistics import median
from twin.runtime.pool import Pool

FARTHEST = 1.0  # m between passes that is tried; farther out, a pass's left rail comes to lie on the other's right
WINDOW = 2  # ties along a rail that share a cross-section: 8 m, over which a drift smears a head by under its width
MATCH = 0.75  # the correlation from which two sections are the same; one rail of two gives at most 1 / √2
AGREED = 0.7  # of the best correlation, from which one within a head's width is taken instead: ribs match at any step


def bring_near(tiles: Tiles, traces: list[Trace], pool: Pool) -> Misfit | None:
    """Shifts good to about a BAND, or None if the passes' rail heads touch all along the `traces`.

    Those only say where to look, so each may run on the rails of two different passes.
    """
    if not (found := overlaps(tiles, traces, pool)):
        return None
    tiles = levelled(tiles)
    tie = partial(_ties, found.references, [reference.crowns() for reference in found.references], tiles)
    ties = [each for some in pool.map(tie, found.stretches) for each in some]
    far = sum(np.count_nonzero(abs(each.apart[:, 0]) > HEAD_WIDTH) for each in ties)
    return solved_by(tiles, found.corridor, ties) if far >= FEWEST else None


def _ties(references: list[ReferenceLine], crowns: list[Floats], tiles: Tiles, stretch: Stretch) -> list[Ties]:
    """The ties of each two passes, where their sections match."""
    track, stations, strips = stretch
    reference, found = references[track], []
    rows, half = reference.rows[stations][::BLOCK], reference.spacing / 2 + FARTHEST
    windows = np.array_split(rows, max(len(rows) * BLOCK // (WINDOW * TIE), 1))
    places, normals = tie_places(reference, crowns[track], stations)
    window_of = np.tile(np.arange(len(windows)).repeat([*map(len, windows)])[:: TIE // BLOCK], 2)
    clouds = {strip: tiles.cloud(strip) for strip in strips}
    profiles = {strip: [profile_of(clouds[strip], each.copy(), half) for each in windows] for strip in strips}
    reliefs = {strip: [*map(_relief, profiles[strip])] for strip in strips}
    for pair in combinations(strips, 2):
        apart = np.array([*map(_apart, *(profiles[strip] for strip in pair), *(reliefs[strip] for strip in pair))])
        if (matched := np.isfinite(apart[:, 0])).any():
            apart[matched] = median_filter(apart[matched], (3, 1), mode="nearest")  # one may match by chance
            sigmas = np.full(places.shape, BAND / 12**0.5)  # of rounding to a band
            ties = Ties(places, normals, np.tile(pair, (len(places), 1)), apart[window_of], sigmas**2, sigmas)
            found.append(Ties._make(each[matched[window_of]] for each in ties))
    return found


def _apart(first: Profile, second: Profile, one: Floats, other: Floats) -> tuple[float, float]:
    """How far the second lies left of the first and above it, in m, by their reliefs; NaN if those do not match."""
    lags = np.arange(1 - len(one), len(one))
    scores = np.correlate(other, one, "full") * (abs(lags) * BAND <= FARTHEST)
    near = scores * (abs(lags) * BAND <= HEAD_WIDTH)
    best = near.argmax() if near.max() > AGREED * scores.max() else scores.argmax()
    if scores[best] <= MATCH * np.linalg.norm(one) * np.linalg.norm(other):
        return np.nan, np.nan
    both = np.roll(second.counts, -lags[best]) * first.counts > 0
    return lags[best] * BAND, median((np.roll(second.heights, -lags[best]) - first.heights)[both])


def _relief(profile: Profile) -> Floats:
    """By band, the heights less their running median, which leaves rails and grooves but no slope or step."""
    relief, seen = np.zeros(len(profile.counts)), profile.counts > 0
    heights = profile.heights[seen]
    relief[seen] = heights - median_filter(heights, 2 * int(FLANK_WIDTH / BAND) + 1, mode="nearest")
    return moving_sum(relief.clip(-RISE, RISE), 1)  # as two passes may light different parts of a head
