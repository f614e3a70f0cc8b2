"""What the steps of a sync share: both sides, which assets are the same, and the changes so far."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike

from ontology.changes import Change, Registration
from ontology.columns import Points
from ontology.model import ASSET_LISTS, Asset, Assets, Mast, Object, Switch, Wire
from twin.change.names import Namer
from twin.change.visibility import VisibilityTest, usual_sigma
from twin.geometry.places import DECIMALS, NAMED_PLACES, point
from twin.geometry.statistics import AS_GOOD

MEASURED = ("date", "confidence", "uncertainty", "position", "path", "points", "body", "fact_uncertainty")

References = dict[str, Points]  # by id: the line, or the foot and the top, as last reported


@dataclass(eq=False)
class Sync:
    """One sync under way. `before` is the twin, `seen` the survey, and `assets` the twin as updated so far."""

    before: Assets
    seen: Assets  # in the twin's frame
    registration: Registration
    earlier: VisibilityTest
    later: VisibilityTest
    namer: Namer
    references: References  # of assets that have crept since, by too little to be reported
    absorbed: dict[str, str] = field(default_factory=dict)  # ids of pieces that were joined, to that of the whole
    ids: dict[str, str] = field(default_factory=dict)  # from the survey's to the twin's
    entered: set[str] = field(default_factory=set)  # the twin's ids of what is new to it
    offspring: dict[str, list[str]] = field(default_factory=dict)  # those ids, by the survey's
    renewed: set[str] = field(default_factory=set)  # the ids of what took this survey's measurements
    restated: set[str] = field(default_factory=set)  # and of those that took its reasons too
    changes: list[Change] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.assets = {asset.id: asset for asset in self.before.named()}  # the state after, so far
        self.lists = {a.id: asset_list for asset_list in ASSET_LISTS for a in getattr(self.before, asset_list)}
        self._own_lists = {
            a.id: asset_list for asset_list in (*ASSET_LISTS, "transients") for a in getattr(self.seen, asset_list)
        }

    @cached_property
    def rail_sigmas(self) -> tuple[float, float]:
        """How well the twin and the survey usually have the rails, in m, which tells how sharp their scans are."""
        return usual_sigma(self.before), usual_sigma(self.seen)

    @property
    def as_good(self) -> bool:
        """Whether the survey measures rails about as well as the twin has them, or better."""
        return self.rail_sigmas[1] < AS_GOOD * self.rail_sigmas[0]

    @property
    def held_along(self) -> bool:
        """Whether anything but rails and wires holds the survey, which on a straight may slide along those."""
        return not self.registration.anchors or self.registration.pole_count > 0

    def enter(self, new: Asset) -> Asset:
        """Take one of the survey's assets into the twin."""
        identity = {"id": (given := self.namer.asset_id(new.id)), "name": self.namer.name(given, new)}
        asset = self.assets[identity["id"]] = new.model_copy(update=identity | {"relations": {}})
        self.ids.setdefault(new.id, asset.id)
        self.lists[asset.id] = self._own_lists[new.id]
        self.entered.add(asset.id)
        self.offspring.setdefault(new.id, []).append(asset.id)
        return asset

    def renew(self, old: Asset, new: Asset, keep_class: bool = False) -> None:
        """Give an asset the survey's measurements, and its class too unless `keep_class`."""
        if keep_class and old.type != new.type:
            fields = {name: getattr(new, name) for name in MEASURED} | {"facts": old.facts | new.facts}
            fields |= {name: getattr(new, name, new.position) for name in NAMED_PLACES if name in vars(old)}
            self.assets[old.id] = old.model_copy(update=fields)
        else:
            name = old.name if old.type == new.type else self.namer.name(old.id, new)
            self.assets[old.id] = new.model_copy(update={"id": old.id, "name": name, "relations": old.relations})
            self.lists[old.id] = self._own_lists[new.id]
            self.restated.add(old.id)
        self.renewed.add(old.id)

    def absorb(self, part: str, whole: str) -> None:
        """Make all that stands for the asset `part` stand for `whole`."""
        self.absorbed[part] = whole
        for table in (self.absorbed, self.ids):
            table.update({key: whole for key, value in table.items() if value == part})

    def note(self, change: str, kind: str, position: ArrayLike, name: str, **fields: Any) -> Change:
        """Add a change, with its lengths rounded as they are stored."""
        fields = {key: round(float(v), DECIMALS) if isinstance(v, float) else v for key, v in fields.items()}
        place = point(position)
        identity = self.namer.id(f"{change} {kind} {fields.get('asset')} at {place[0]:.1f} {place[1]:.1f}")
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
