"""Ids and names for what enters a twin after its first epoch. Neither is ever used twice."""

from collections.abc import Iterable
from dataclasses import dataclass

from ontology.detections import Point, asset_id
from ontology.model import Assets

DIGITS = 9  # of a name's number, beyond which no count of assets will ever reach it


def highest_numbers(assets: Assets) -> dict[str, int]:
    """The highest number in the assets' names, by label."""
    names = [each.name for each in assets.tracks] + [each.name for each in assets.named() + assets.transients]
    return with_numbers_of(names, {})


def with_numbers_of(names: Iterable[str], numbers: dict[str, int]) -> dict[str, int]:
    """`numbers`, raised to those in `names`: "Mast 14" gives 14 for "Mast"."""
    numbers = dict(numbers)
    for name in names:
        label, _, number = " ".join(name.split()).rpartition(" ")
        if number.isdecimal() and len(number) <= DIGITS:
            numbers[label] = max(numbers.get(label, 0), int(number))
    return numbers


@dataclass
class Namer:
    """Gives out the ids and names of one epoch. `numbers` holds the highest that each label has had."""

    twin_id: str
    epoch: int
    numbers: dict[str, int]

    def id(self, key: str, position: Point) -> str:
        """A UUID from the epoch, a key and a place. An epoch's number alone comes round again after an undo."""
        return asset_id(self.twin_id, f"epoch {self.epoch}: {key} at {position[0]:.3f} {position[1]:.3f}")

    def name(self, label: str) -> str:
        """The label with its next number."""
        taken = (number for other, number in self.numbers.items() if other.casefold() == label.casefold())
        self.numbers[label] = max(taken, default=0) + 1
        return f"{label} {self.numbers[label]}"
