"""Changes that are a patch of ground or plants, and belong to no asset."""

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from ontology.changes import patch_name
from twin.change.relations import MergedNetwork
from twin.change.state import Sync
from twin.comparison.regions import Region
from twin.geometry.plan_index import close_pairs
from twin.geometry.regions import components, members


def joined(regions: list[Region], places: Floats, gap: float, sides: NDArray) -> list[NDArray[np.intp]]:
    """The members of regions that lie within `gap` of each other in plan, on one side of a track."""
    labels = np.full(len(places), -1)
    for number, region in enumerate(regions):
        labels[region.members] = number
    inside = np.flatnonzero(labels >= 0)
    some = inside[np.unique(np.c_[labels[inside], places[inside, :2]], axis=0, return_index=True)[1]]
    i, j = (some[each] for each in close_pairs(places[some], places[some], gap))
    links = (labels[i] < labels[j]) & (sides[i] == sides[j])
    groups = components(len(regions), np.c_[labels[i], labels[j]][links])
    return [inside[some] for some in members(groups[labels[inside]])]


def tell(
    sync: Sync,
    network: MergedNetwork,
    change: str,
    kind: str,
    places: Floats,
    volumes: Floats,
    lod: float,
    **facts: float,
) -> None:
    """Note a patch at its middle, with the volume at each of its places."""
    tracks, (stations, _, _) = network.nearest(places)
    number = np.bincount(tracks).argmax()
    track, stations = network.tracks[number], stations[tracks == number]
    sync.note(
        change,
        kind,
        np.average(places, axis=0, weights=volumes),
        patch_name(kind, track.name),
        size=volumes.sum(),
        level_of_detection=lod,
        unit="m3",
        track=track.id,
        stations=(round(stations.min(), 1), round(stations.max(), 1)),
        facts={name: round(float(value), 3) for name, value in facts.items()},
    )
