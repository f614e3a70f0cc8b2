"""What the steps of a sync share: both sides, which assets are the same, and the changes so far."""

import re
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from ontology.changes import Change
from ontology.model import ASSET_LISTS, Asset, Assets, Mast, Object, Switch, Wire
from twin.change.names import Namer
from twin.change.places import DECIMALS, NAMED_PLACES, point
from twin.change.registration import Registered
from twin.change.visibility import VisibilityTest

SURE = 4.0  # deviations; a survey makes thousands of comparisons, and noise must pass this in none of them
MEASURED = ("confidence", "uncertainty", "position", "path", "points", "body", "fact_uncertainty")


@dataclass(eq=False)
class Sync:
    """One sync under way. `before` is the twin, `seen` the survey, and `assets` the twin as updated so far."""

    before: Assets
    seen: Assets  # in the twin's frame
    registered: Registered
    earlier: VisibilityTest
    later: VisibilityTest
    namer: Namer
    ids: dict[str, str] = field(default_factory=dict)  # from the survey's to the twin's
    entered: set[str] = field(default_factory=set)  # the twin's ids of what is new to it
    offspring: dict[str, list[str]] = field(default_factory=dict)  # those ids, by the survey's
    renewed: set[str] = field(default_factory=set)  # the ids of what took this survey's measurements
    changes: list[Change] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.assets = {asset.id: asset for asset in self.before.named()}  # the state after, so far
        self.lists = {a.id: asset_list for asset_list in ASSET_LISTS for a in getattr(self.before, asset_list)}
        self._own_lists = {
            a.id: asset_list for asset_list in (*ASSET_LISTS, "transients") for a in getattr(self.seen, asset_list)
        }

    def enter(self, new: Asset) -> Asset:
        """Take one of the survey's assets into the twin."""
        identity = {"id": self.namer.id(new.id, new.position), "name": self.namer.name(label_of(new))}
        asset = self.assets[identity["id"]] = new.model_copy(update=identity | {"relations": {}})
        self.ids.setdefault(new.id, asset.id)
        self.lists[asset.id] = self._own_lists[new.id]
        self.entered.add(asset.id)
        self.offspring.setdefault(new.id, []).append(asset.id)
        return asset

    def renew(self, old: Asset, new: Asset) -> None:
        """Give an asset the survey's measurements. It stays what it was called."""
        fields = {name: getattr(new, name) for name in MEASURED} | {"facts": old.facts | new.facts}
        fields |= {name: getattr(new, name, new.position) for name in NAMED_PLACES if name in vars(old)}
        self.assets[old.id] = old.model_copy(update=fields)
        self.renewed.add(old.id)

    def note(self, change: str, kind: str, position: ArrayLike, name: str, **fields: Any) -> Change:
        """Add a change, with its lengths rounded as they are stored."""
        fields = {key: round(float(v), DECIMALS) if isinstance(v, float) else v for key, v in fields.items()}
        place = point(position)
        identity = self.namer.id(f"{change} {kind} {fields.get('asset')}", place)
        entry = Change.model_validate(dict(id=identity, change=change, kind=kind, position=place, name=name, **fields))
        self.changes.append(entry)
        return entry

    def tell(self, change: str, asset: Asset, position: ArrayLike | None = None, **fields: Any) -> Change:
        """Note a change of an asset."""
        place = asset.position if position is None else position
        return self.note(change, kind_of(asset), place, asset.name, asset=asset.id, **fields)

    def entry_of(self, ids: list[str], *changes: str) -> Change | None:
        """The first change of these kinds to one of these assets, or that one is a part of."""
        wanted = set(ids)
        entries = (c for c in self.changes if c.change in changes)
        return next((c for c in entries if c.asset in wanted or not wanted.isdisjoint(c.parts)), None)


def kind_of(asset: Asset) -> str:
    """What changes.json calls an asset's kind."""
    return asset.kind if isinstance(asset, Object) else {Mast: "mast", Wire: "wire", Switch: "switch"}[type(asset)]


def label_of(asset: Asset) -> str:
    """An asset's name without its number."""
    return re.sub(r" \d+$", "", asset.name)
