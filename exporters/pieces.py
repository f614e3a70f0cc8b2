"""A long line's files are put together from pieces, each of which follows from its order alone.

An order is a `partial` whose arguments are plain values, arrays, models and further orders. So its piece can be made
in another process, or kept from an earlier run.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Protocol, TypeVar

from pydantic import BaseModel

from ontology.model import Asset

Piece = TypeVar("Piece", bound=BaseModel)
Item = TypeVar("Item")

STRETCH = 1000.0  # m of a track that go into one piece
LONG = 1000  # vertices of a path, from which its asset is a piece by itself: any survey along it changes it


class Workshop(Protocol):
    def __call__(self, kind: type[Piece], orders: Sequence[partial[Piece]]) -> Iterator[Piece]:
        """The piece of each order, in turn."""


def one_by_one(kind: type[Piece], orders: Sequence[partial[Piece]]) -> Iterator[Piece]:
    return (order() for order in orders)


def by_stretch(items: Iterable[Item], asset_of: Callable[[Item], Asset]) -> list[list[Item]]:
    """The items in groups, by the stretch of its nearest track that the asset of each lies along."""
    groups = defaultdict[tuple, list[Item]](list)
    for item in items:
        asset = asset_of(item)
        track, station = asset.relations.get("nearestTrack", [])[:1], asset.facts.get("station")
        stretch = station // STRETCH if isinstance(station, int | float) else None
        groups[(asset.id,) if len(asset.path) > LONG else (*track, stretch)].append(item)
    return list(groups.values())
