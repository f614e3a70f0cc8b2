"""Tells what each track lies on (sleepers, a slab or a pavement), and measures the sleepers' spacing and places."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ontology.model import Trackform
from twin.cloud.tiles import Tiles
from twin.detect.site import Site
from twin.detect.trackform.period import find_periods
from twin.detect.trackform.tally import BIN, FLUSH, HEIGHT, SLICE, Tally, tally
from twin.detect.tracks.measured import MeasuredTrack
from twin.geometry.series import runs

STEP = BIN * SLICE  # m
TASK = 400.0  # m of track at most
WINDOWS = 10.0, 20.0, 40.0  # m over which sleepers keep their spacing; each is tried where the last shows too little
SHORTEST = 2.0  # m, a footpath's crossing
CONCRETE, COBBLES = 0.007, 0.015  # m that heights scatter beyond the noise, at most, on a slab and on a pavement
STONES = 0.013  # m that they scatter at least on ballast, whose stones are 30 to 60 mm
TWO_LEVELS = 0.86  # mean size over root mean square: 0.8 for normal heights, and 1 for two levels
SHARP = 0.016  # m of noise or blur, beyond which a scan cannot tell stones from concrete
FEWEST = 50  # points, which give a scatter to a tenth
LAYING = 0.01  # m by which a sleeper lies off its place in an even row, as one deviation
DECIMALS = 4


def find_trackforms(site: Site) -> list[list[Trackform]]:
    """For each track, the stretches on which the scan shows what it lies on, by rising station. Found once."""
    with site.lock:
        if site.trackforms is None:
            site.trackforms = _trackforms(site)
        return site.trackforms


def _trackforms(site: Site) -> list[list[Trackform]]:
    tasks = []
    for number, track in enumerate(site.tracks):
        length = track.frame.length
        ends = np.linspace(0, length // STEP, math.ceil(length / TASK) + 1).astype(int).tolist()
        tasks += [(number, first * STEP, last - first) for first, last in pairwise(ends) if last > first]
    found: list[list[Trackform]] = [[] for _ in site.tracks]
    for task, forms in zip(tasks, site.pool.map(partial(_stretches, site.tiles, site.tracks), tasks), strict=True):
        for form in sorted(forms, key=lambda form: form.start):
            _append(found[task[0]], form)
    return found


def _stretches(tiles: Tiles, tracks: list[MeasuredTrack], task: tuple[int, float, int]) -> list[Trackform]:
    """The forms of a track's so many slices from a station."""
    number, start, slices = task
    track, forms = tracks[number], []
    counted = tally(tiles.cloud(), track, start, slices)
    for first, last in _windows(abs(counted.level) <= FLUSH, TASK):
        is_level = abs(np.median(counted.level[first:last])) < FLUSH / 2  # ballast that rises to the rails is not
        if is_level and _scatter(counted, first + 1, last - 1)[0] < math.hypot(COBBLES, track.noise):
            forms.append(Trackform(kind="pavement", start=start + first * STEP, end=start + last * STEP))
    untold = counted.level < -FLUSH
    for length in WINDOWS:
        if not (windows := [*_windows(untold, length)]):
            break
        periods = find_periods(counted, SLICE * np.array(windows))
        for (first, last), spacing, station, sigma, anywhere, in_middle in zip(windows, *periods, strict=True):
            low, high = start + first * STEP, start + last * STEP
            sharp = track.noise < SHARP and counted.counts[first * SLICE : last * SLICE].sum() >= FEWEST
            scatter, is_normal = _scatter(counted, first, last)
            stony = sharp and is_normal and scatter > math.hypot(STONES, track.noise)
            if sharp and scatter < min(STONES, math.hypot(CONCRETE, track.noise)):  # whatever is cast into it
                forms.append(Trackform(kind="slab", start=low, end=high))
            elif in_middle or (anywhere and stony):  # ballast may cover all of a sleeper but its fastenings
                forms.append(_sleepers(low, high, start + station, spacing, sigma))
            else:
                continue
            untold[first:last] = False
    return forms


def _windows(where: NDArray[np.bool_], length: float) -> Iterator[tuple[int, int]]:
    """The runs of slices, cut evenly into pieces of about this length in m: each one's first, and one past its last."""
    for first, last in runs(where).tolist():
        if (last - first) * STEP >= SHORTEST:
            count = max(round((last - first) * STEP / length), 1)
            yield from pairwise(first + (last - first) * i // count for i in range(count + 1))


def _scatter(counted: Tally, first: int, last: int) -> tuple[float, bool]:
    """The deviation in m of the heights in the middle of these slices, from their mean size.

    And whether they are spread normally, as those of stones are, and not on the two levels of passes that disagree.
    """
    bins = slice(first * SLICE, last * SLICE)
    count = max(counted.counts[bins].sum(), 1)
    size, square = counted.sizes[bins].sum() / count, counted.squares[HEIGHT, bins].sum() / count
    return math.sqrt(math.pi / 2) * size, size < TWO_LEVELS * math.sqrt(square)


def _sleepers(low: float, high: float, station: float, spacing: float, sigma: float) -> Trackform:
    """The sleepers between two stations, of a row that has one at `station` give or take `sigma`."""
    first, last = (math.ceil((end - station) / spacing) for end in (low, high))
    return Trackform(
        kind="sleepers",
        start=round(station + (first - 0.5) * spacing, DECIMALS),
        end=round(station + (last - 0.5) * spacing, DECIMALS),
        count=last - first,
        spacing_uncertainty=round(math.hypot(sigma * math.sqrt(12), LAYING) / (last - first), DECIMALS + 1),
        uncertainty=round(math.hypot(2 * sigma, LAYING), DECIMALS),  # at the row's ends, where it is greatest
    )


def _append(forms: list[Trackform], new: Trackform) -> None:
    """Add the next stretch. One slab or pavement goes on, and two rows neither share a sleeper nor skip one."""
    last = forms[-1] if forms and forms[-1].kind == new.kind else None
    if last and not new.count and new.start == last.end:
        last.end = new.end
        return
    if last and new.count and abs(bays := round((new.start - last.end) / new.spacing)) == 1:
        new.start, new.count = round(new.start - bays * new.spacing, DECIMALS), new.count + bays
    forms.append(new)
