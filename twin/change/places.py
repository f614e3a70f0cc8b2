"""Where assets are: moving them, and pairing them by place."""

from collections.abc import Callable, Sequence

import numpy as np

from ontology.alignment import Floats
from ontology.model import ASSET_LISTS, Asset, Assets
from twin.geometry.places import carried, points
from twin.geometry.plan_index import close_pairs


def moved(assets: Assets, move: Callable[[Floats], Floats]) -> Assets:
    """The assets with all their points moved. The tracks' alignments stay behind: they are fitted anew where needed."""
    tracks = [
        track.model_copy(update={"centreline": points(move(np.array(track.centreline))), "kept_along": []})
        for track in assets.tracks
    ]
    lists = {name: carried(getattr(assets, name), move) for name in (*ASSET_LISTS, "transients")}
    return assets.model_copy(update={"tracks": tracks, **lists})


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
