"""A sync, from the twin's state and a survey's assets to the state after."""

from typing import NamedTuple

import numpy as np

from ontology.changes import Change, Registration
from ontology.errors import RailtwinError
from ontology.model import Assets
from twin.change.evidence import Evidence
from twin.change.names import Namer
from twin.detect.site import Site


class Update(NamedTuple):
    assets: Assets
    evidence: Evidence
    changes: list[Change]
    registration: Registration


def update(twin_id: str, epoch: int, before: Assets, evidence: Evidence, seen: Assets, site: Site) -> Update:
    """Needs the site's tiles open. So far it tells only of masts that came and went."""
    if before.tracks and (site.nearest_track(np.vstack([t.centreline for t in before.tracks]))[0] < 0).all():
        raise RailtwinError("the survey lies nowhere near the twin; check its CRS, or build a twin of its own")
    namer, after, changes = Namer(twin_id, epoch, dict(evidence.numbers)), before.model_copy(deep=True), []
    for ours, theirs, what in ((before.masts, seen.masts, "removed"), (seen.masts, before.masts, "added")):
        for mast in ours:
            if all(np.hypot(*np.subtract(mast.base, other.base)[:2]) > 1 for other in theirs):
                if what == "added":
                    mast = mast.model_copy(
                        update={"id": namer.id("mast", mast.base), "name": namer.name("Mast"), "relations": {}}
                    )
                after.masts = [m for m in after.masts if m.id != mast.id] + [mast] * (what == "added")
                fields = {"change": what, "kind": "mast", "position": mast.base, "asset": mast.id, "name": mast.name}
                changes.append(Change.model_validate(fields | {"id": namer.id(what, mast.base)}))
    registration = Registration(basis="none", anchors=0, mean_shift=(0, 0, 0), largest_shift=0, residual=0)
    return Update(after, evidence, changes, registration)
