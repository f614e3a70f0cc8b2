"""The present readings: of each place the newest, unless that survey could not see it or only blurs a finer value."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from ontology.inspection import COVERAGE
from twin.geometry.statistics import AS_GOOD, SURE
from twin.measure.readings import Key, Readings
from twin.measure.visits import Measured, acuity_at


def stitched(
    present: dict[Key, Readings], new: Measured, seen: Collection[str], gone: Collection[str]
) -> dict[Key, Readings]:
    """The readings after one more survey, which found the assets `seen`, and after which those `gone` are no more."""
    after = {}
    read = {
        (each.quantity, thing): key
        for key, each in new.readings.items()
        if each.of_things
        for thing in each.things or ()
    }
    for key in [*present, *(key for key in new.readings if key not in present)]:
        if key[2] in gone:
            continue
        old, fresh = present.get(key), new.readings.get(key)
        if old and old.things:  # a mast may since be nearest to another track
            kept = np.array([each not in gone and read.get((key[1], each), key) == key for each in old.things])
            old = old if kept.all() else old.take(kept)
        if old and fresh:
            stands, yields = (
                _measured(old, fresh) if old.sought is None else _sought(old, fresh, new.sight.get(key[0]), seen)
            )
            old = fresh.take(~yields).joined([old.take(stands)])
        if either := old or fresh:
            after[key] = either
    return after


def _measured(old: Readings, new: Readings) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which old values stand, and which new ones give way to them."""
    before, sigma = old.at(new)
    coarser = new.sigma > AS_GOOD * sigma
    if old.estimated is not None and new.estimated is not None:
        coarser |= new.estimated & ~np.r_[old.estimated, True][old.abreast(new)]
    agrees = abs(new.values - before) < SURE * np.hypot(new.sigma, sigma)
    yields = np.isfinite(before) & (np.isnan(new.values) | coarser & agrees)
    return np.r_[yields, True][new.abreast(old)], yields


def _sought(
    old: Readings, new: Readings, sight: Readings | None, seen: Collection[str]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """As `_measured`, for what a survey may have overlooked. One that shows it worse needs no acuity to count."""
    assert old.acuity is not None and old.sought is not None
    could_see = acuity_at(sight, old.along) < np.maximum(AS_GOOD * old.acuity, old.sought)
    if old.things:  # an asset that stays in the twin, though this survey missed it, was hidden
        could_see &= np.array([each is None or each in seen for each in old.things])
    now, sigma = new.at(old)
    towards = 1 if old.discrete else -1  # a volume or a reach is the worse for being larger, and a distance smaller
    worse = towards * now - COVERAGE * sigma > np.nan_to_num(towards * old.values - COVERAGE * old.sigma, nan=-np.inf)
    stands = ~could_see & ~worse & (np.isfinite(old.values) | (new.abreast(old) < 0))
    return stands, np.r_[stands, False][old.abreast(new)]
