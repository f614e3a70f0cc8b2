"""Where assets are: moving them, and pairing them by place."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ontology.alignment import Floats
from ontology.detections import Point
from ontology.model import ASSET_LISTS, Asset, Assets
from twin.geometry.plan_index import close_pairs

DECIMALS = 4  # lengths are stored to a tenth of a millimetre
NAMED_PLACES = ("position", "base", "toe", "frog")

Thing = TypeVar("Thing", bound=Asset)


def point(values: ArrayLike) -> Point:
    return points([values])[0]


def points(rows: Any) -> list[Point]:
    """Rows of x, y and z, rounded as they are stored."""
    return [(x, y, z) for x, y, z in (np.round(rows, DECIMALS) + 0.0).tolist()]


def moved(assets: Assets, move: Callable[[Floats], Floats]) -> Assets:
    """The assets with all their points moved. The tracks' alignments stay behind: they are fitted anew where needed."""
    tracks = [
        track.model_copy(update={"centreline": points(move(np.array(track.centreline)))}) for track in assets.tracks
    ]
    lists = {name: carried(getattr(assets, name), move) for name in (*ASSET_LISTS, "transients")}
    return assets.model_copy(update={"tracks": tracks, **lists})


def carried(assets: Sequence[Thing], move: Callable[[Floats], Floats]) -> list[Thing]:
    """Copies of assets with every point of theirs moved."""
    every: list[Point] = []
    for asset in assets:
        every += [getattr(asset, name) for name in NAMED_PLACES if name in vars(asset)]
        every += [*asset.path, *asset.points.values(), *(vertex for bar in asset.body for vertex in bar.axis)]
    there, copies = iter(points(move(np.array(every).reshape(-1, 3)))), []
    for asset in assets:
        fields: dict[str, Any] = {name: next(there) for name in NAMED_PLACES if name in vars(asset)}
        fields["path"] = list(islice(there, len(asset.path)))
        fields["points"] = {name: next(there) for name in asset.points}
        fields["body"] = [bar.model_copy(update={"axis": list(islice(there, len(bar.axis)))}) for bar in asset.body]
        copies.append(asset.model_copy(update=fields))
    return copies


def match(
    ours: Sequence[Asset],
    theirs: Sequence[Asset],
    reach: float,
    alike: Callable[[Asset, Asset], bool] = lambda old, new: True,
) -> list[tuple[Asset, Asset]]:
    """Pairs within `reach` m, one to one: those of one type first, then the nearest. A switch goes by its frog."""
    old, new = (np.array([a.points.get("frog", a.position) for a in side]).reshape(-1, 3) for side in (ours, theirs))
    i, j = close_pairs(old, new, reach)
    gaps = np.linalg.norm(old[i] - new[j], axis=1).tolist()
    ranked = sorted((ours[a].type != theirs[b].type, gap, a, b) for gap, a, b in zip(gaps, i, j, strict=True))
    pairs: dict[int, int] = {}
    taken = set()
    for _, gap, a, b in ranked:
        if a not in pairs and b not in taken and gap < reach + 2 and alike(ours[a], theirs[b]):
            pairs[a] = b
            taken.add(b)
    return [(ours[a], theirs[b]) for a, b in sorted(pairs.items())]
