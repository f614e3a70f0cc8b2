"""The points of assets, as they are stored and moved."""

from collections.abc import Callable, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ontology.alignment import Floats
from ontology.columns import column, stacked
from ontology.detections import Point
from ontology.model import Asset

DECIMALS = 4  # lengths are stored to a tenth of a millimetre
NAMED_PLACES = ("position", "base", "toe", "frog")

Thing = TypeVar("Thing", bound=Asset)


def point(values: ArrayLike) -> Point:
    return points([values])[0]


def points(rows: Any) -> Sequence[Point]:
    """Rows of x, y and z, rounded as they are stored."""
    return column(np.round(rows, DECIMALS) + 0.0)


def places_of(assets: Sequence[Asset]) -> tuple[Floats, NDArray[np.intp]]:
    """The points (n, 3) of each asset's foot, path and body, one asset after another, and where each one's start."""
    lines = [[[each.position], each.path, *(bar.axis for bar in each.body)] for each in assets]
    return stacked(chain(*lines)), np.cumsum([0, *(sum(map(len, own)) for own in lines[:-1])])


def carried(assets: Sequence[Thing], move: Callable[[Floats], Floats]) -> list[Thing]:
    """Copies of assets with every point of theirs moved."""
    lines: list[Sequence[Point]] = []
    for asset in assets:
        lines.append([getattr(asset, name) for name in NAMED_PLACES if name in vars(asset)])
        lines += [asset.path, [*asset.points.values()], *(bar.axis for bar in asset.body)]
    moved = np.round(move(stacked(lines)), DECIMALS) + 0.0
    there, copies = (column(moved[a:b]) for a, b in pairwise(accumulate(map(len, lines), initial=0))), []
    for asset in assets:
        fields: dict[str, Any] = dict(zip((n for n in NAMED_PLACES if n in vars(asset)), next(there), strict=True))
        fields |= {"path": next(there), "points": dict(zip(asset.points, next(there), strict=True))}
        fields["body"] = [bar.model_copy(update={"axis": next(there)}) for bar in asset.body]
        copies.append(asset.model_copy(update=fields))
    return copies
