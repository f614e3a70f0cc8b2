"""The dates of a twin's measurements, as the formats need them. None is the date of an undated survey."""

from collections.abc import Iterable
from itertools import groupby

from ontology.manifest import Manifest
from ontology.model import Asset, Day, Track


def date_runs(dates: Iterable[Day]) -> list[tuple[Day, int]]:
    """Each run of equal dates, as the date and how often it repeats."""
    return [(day, len(list(run))) for day, run in groupby(dates)]


def oldest_date(track: Track) -> Day:
    """That of the track's oldest dated measurement. `Track.date` is that of its newest."""
    return min(filter(None, set(track.dates)), default=None)


def dates_of(asset: Track | Asset) -> set[Day]:
    """The dates of all the surveys that an asset's measurements are from."""
    return (set(asset.dates) or {None}) if isinstance(asset, Track) else {asset.date}


class EpochsByDate(dict[Day, int]):
    """The number of the last epoch of each date. What no survey measured, such as the owner's asset, gets the last."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__((epoch.date, epoch.number) for epoch in manifest.epochs)
        self._last = manifest.epochs[-1].number

    def __missing__(self, day: Day) -> int:
        return self._last
