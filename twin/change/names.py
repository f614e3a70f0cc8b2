"""Ids and names for what enters a twin, from its ledger. Neither is ever given out twice."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, count

from ontology.detections import asset_id
from ontology.history import Given, Ledger
from ontology.model import Asset, Track

DIGITS = 9  # of a name's number, beyond which no count of assets will ever reach it


def with_numbers_of(names: Iterable[str], numbers: dict[str, int]) -> dict[str, int]:
    """`numbers`, raised to those in `names`: "Mast 14" gives 14 for "Mast"."""
    numbers = dict(numbers)
    for name in names:
        label, _, number = " ".join(name.split()).rpartition(" ")
        if number.isdecimal() and len(number) <= DIGITS:
            numbers[label] = max(numbers.get(label, 0), int(number))
    return numbers


def label_of(name: str) -> str:
    """A name without its number."""
    return re.sub(r" \d+$", "", name)


class Namer:
    """Looks ids and names up in a ledger, and adds those that it lacks, while the epochs are merged in order of date.

    New numbers pass over the `reserved` names, which the owner has given. `used` are the ids of the epochs so far.
    """

    def __init__(self, twin_id: str, ledger: Ledger, reserved: Iterable[str] = (), used: Iterable[str] = ()) -> None:
        self.twin_id, self.ledger, self.used = twin_id, ledger, set(used)
        self.survey_id = twin_id  # of the epoch in hand
        self.fresh: dict[str, str] = {}  # for each id that the ledger did not have, that of its first observation
        self.aliases: dict[str, list[str]] = defaultdict(list)  # for each of those, the ledger's ids of later ones
        self._names = {(each.id, label_of(each.name)): each.name for each in ledger.given}
        self._first = {each.id: (rank, each) for rank, each in reversed(list(enumerate(ledger.given)))}
        self._numbers = with_numbers_of([*self._names.values(), *reserved], ledger.numbers)

    def id(self, key: str) -> str:
        """The id of what this epoch derives under `key`, such as a change or a node."""
        return asset_id(self.twin_id, f"{self.survey_id} {key}")

    def asset_id(self, observation: str) -> str:
        """The id of an asset that enters with this observation: the ledger's, unless another asset has that now."""
        own = observation if self.survey_id == self.twin_id else asset_id(self.twin_id, observation)
        if observation not in self.ledger.same:
            self.fresh.setdefault(own, observation)
        options = chain([self.ledger.same.get(observation, own), own], (self.id(f"{observation} {n}") for n in count()))
        self.used.add(chosen := next(each for each in options if each not in self.used))
        return chosen

    def name(self, identity: str, thing: Asset | Track, own: bool = False) -> str:
        """The name of an asset in the class of `thing`. A new one is the thing's `own`, or else has the next number."""
        label = label_of(thing.name)
        if (identity, label) not in self._names:
            taken = (number for other, number in self._numbers.items() if other.casefold() == label.casefold())
            name = self._names[identity, label] = thing.name if own else f"{label} {max(taken, default=0) + 1}"
            self._numbers = with_numbers_of([name], self._numbers)
            self.ledger.given.append(given := given_to(identity, name, thing))
            self._first.setdefault(identity, (len(self.ledger.given), given))
        return self._names[identity, label]

    def first(self, identity: str) -> Given | None:
        """An asset as the ledger first had it."""
        return self._first[identity][1] if identity in self._first else None

    def rank(self, identity: str) -> int:
        """Lower for an asset that was named sooner."""
        return self._first[identity][0] if identity in self._first else len(self.ledger.given)

    def record(self, ids: dict[str, str]) -> None:
        """Enter which asset each observation is of. What the ledger has of one already stands."""
        for observation, identity in ids.items():
            if (known := self.ledger.same.setdefault(observation, identity)) != identity and identity in self.fresh:
                self.aliases[identity].append(known)

    def older_ids(self) -> dict[str, str]:
        """By observation, the ids that assets had before a survey of an earlier date showed them first."""
        found: dict[str, str] = {}
        taken = set(self.used)
        for identity, known in self.aliases.items():
            if free := set(known) - taken:
                taken.add(found.setdefault(self.fresh[identity], min(sorted(free), key=self.rank)))
        return found


def given_to(identity: str, name: str, thing: Asset | Track) -> Given:
    """The ledger's entry for a thing."""
    if isinstance(thing, Asset):
        return Given(id=identity, name=name, type=thing.type, position=thing.position)
    (x, y, z), heading = thing.centreline[0], thing.alignment.direction
    back = thing.start_station * math.cos(heading), thing.start_station * math.sin(heading)
    return Given(id=identity, name=name, position=(x - back[0], y - back[1], z), heading=heading)
