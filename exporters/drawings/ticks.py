"""The chainage's marks along a track, and where its labels go in plan."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ontology.alignment import stations_of
from ontology.chainage import CHAIN, FOOT, Notation, written
from ontology.model import Track

# m between ticks, and between those that are labelled.
STEPS: dict[Notation, tuple[float, float]] = {
    "km": (10.0, 20.0),
    "stations": (50 * FOOT, 100 * FOOT),
    "miles": (CHAIN / 2, CHAIN),
}
APART = 45.0  # m between tracks beyond which a chainage is marked on each


class Tick(NamedTuple):
    running: float
    along: float  # m from the track's start
    at: complex  # in plan
    heading: float
    label: str  # empty for a small tick
    is_equation: bool = False


class Course:
    """A track's centreline, by the distance from its start."""

    def __init__(self, track: Track) -> None:
        self.track, self.points = track, np.array(track.centreline)
        self.along, self.plan = stations_of(self.points), self.points[:, :2] @ [1, 1j]
        self.headings = np.unwrap(np.angle(np.gradient(self.plan)))

    def at(self, along: float) -> tuple[complex, float]:
        """The place in plan, and the heading."""
        return complex(np.interp(along, self.along, self.plan)), float(np.interp(along, self.along, self.headings))

    def ticks(self) -> Iterator[Tick]:
        """Its equations and posts, and then its even chainages."""
        ruler, start = self.track.ruler, self.track.start_station
        first, last = ruler.running_at(start + self.along[[0, -1]]) + np.array([-0.005, 0.005])
        small, large = (ruler.even(step, first, last).round(3) for step in STEPS[ruler.notation])

        def tick(running: float, label: str, is_equation: bool = False) -> Tick:
            along = float(ruler.station_at(running)) - start
            return Tick(running, along, *self.at(along), label, is_equation)

        equations = [each for each in ruler.equations if first < each.running < last]
        for each in equations:
            sides = ruler.text(each.running - 1e-4), written(each.ahead, ruler.notation)
            yield tick(each.running, " = ".join(dict.fromkeys(sides)) if each.back != each.ahead else sides[1], True)
        for running in small.tolist():
            if all(abs(running - each.running) > 0.01 for each in equations):
                yield tick(running, ruler.text(running + 1e-3, 0) if running in large else "")


def line_ticks(courses: Sequence[Course]) -> Iterator[tuple[Course, Tick]]:
    """The ticks of each line, each chainage once: on the first track that has it."""
    seen: dict[tuple[str, float], list[complex]] = {}
    for course in courses:
        for tick in course.ticks():
            others = seen.setdefault((course.track.ruler.line, round(tick.running, 2)), [])
            if all(abs(tick.at - other) > APART for other in others):
                others.append(tick.at)
                yield course, tick
