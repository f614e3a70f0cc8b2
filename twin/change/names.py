"""Ids and names for what enters a twin after its first epoch. Neither is ever used twice."""

from dataclasses import dataclass

from ontology.findings import Point, asset_id
from ontology.model import Assets


def highest_numbers(assets: Assets) -> dict[str, int]:
    """By label: "Mast 14" gives 14 for "Mast"."""
    numbers: dict[str, int] = {}
    for name in [each.name for each in assets.tracks] + [each.name for each in assets.named() + assets.transients]:
        label, _, number = name.rpartition(" ")
        if number.isdecimal():
            numbers[label] = max(numbers.get(label, 0), int(number))
    return numbers


@dataclass
class Namer:
    twin_id: str
    epoch: int
    numbers: dict[str, int]

    def id(self, key: str, position: Point) -> str:
        """The place is part of it, as an epoch's number comes round again after an undo."""
        return asset_id(self.twin_id, f"epoch {self.epoch}: {key} at {position[0]:.3f} {position[1]:.3f}")

    def name(self, label: str) -> str:
        self.numbers[label] = self.numbers.get(label, 0) + 1
        return f"{label} {self.numbers[label]}"
