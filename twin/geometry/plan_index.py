"""A look-up of things by place in plan, so that pairing them takes time in step with the line's length."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product

import numpy as np

from twin.geometry.track_frame import Floats


class Places:
    """Finds the things that have a point within `reach` of a place, and some a little farther."""

    def __init__(self, things: Iterable[Floats], reach: float) -> None:
        self._reach = reach
        self._things: dict[complex, list[int]] = defaultdict(list)
        for i, points in enumerate(things):
            self.add(i, points)

    def add(self, number: int, points: Floats) -> None:
        for square in self._squares(points):
            self._things[square].append(number)

    def around(self, points: Floats) -> list[int]:
        steps = product(self._squares(points), (-1, 0, 1), (-1j, 0, 1j))
        return sorted({i for square, dx, dy in steps for i in self._things.get(square + dx + dy, ())})

    def _squares(self, points: Floats) -> set[complex]:
        return set((np.floor(points[:, :2] / self._reach) @ [1, 1j]).tolist())
