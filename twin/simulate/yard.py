"""Fans of sidings, each served by a ladder of turnouts."""

import numpy as np

from twin.simulate import lineside, switches
from twin.simulate.layout import Element, design
from twin.simulate.scene import Scene
from twin.simulate.track import Track

RADIUS, RATIO = 190.0, 7.5  # m and 1:n, the usual turnout of a yard
FIRST, SPACING = 7.0, 4.5  # m from the through track to the first siding, which leaves room for masts, and to the next
ANGLE = np.arctan(1 / RATIO)
TANGENT = RADIUS * np.tan(ANGLE / 2)  # m from a toe to where the two centrelines' straights meet
SHORTEST_SIDING = 45.0  # m of straight, for two wagons
RIDDEN = 3  # a mobile scanner runs on one siding in so many, from the outermost inwards


def fan_width(sidings: int) -> float:
    """The offset in m of the outermost of so many sidings."""
    return FIRST + (sidings - 1) * SPACING


def sidings_within(length: float) -> int:
    """How many sidings fit in `length` m from a fan's first toe to its buffer stops."""
    return int(((length - 2 * TANGENT - SHORTEST_SIDING) / RATIO - FIRST) / SPACING) + 1


def add_fan(scene: Scene, main: Track, toe: float, hand: int, count: int, end: float) -> None:
    """Sidings beside straight `main`, up to buffer stops at its station `end`. The ladder becomes the outermost."""

    def reach(number: int) -> float:
        """Along the ladder to the curve into a siding."""
        return RADIUS * ANGLE + fan_width(number) / np.sin(ANGLE) - 2 * TANGENT

    def siding(number: int) -> list[Element]:
        straight = end - toe - 2 * TANGENT - fan_width(number) * RATIO
        return [(RADIUS * ANGLE, -hand * RADIUS, -hand * RADIUS), (straight, None, None)]

    lead: list[Element] = [(RADIUS * ANGLE, hand * RADIUS, hand * RADIUS), (reach(count) - RADIUS * ANGLE, None, None)]
    ladder = switches.add_branch(scene, main, toe, lead + siding(count))
    switches.add_switch(scene, main, ladder, ratio=RATIO, radius=RADIUS)
    sidings = [ladder]
    for number in range(count - 1, 0, -1):
        start, heading = ladder.alignment.centreline(reach(number))[0][0], ladder.alignment.plan(reach(number))[1][0]
        alignment = design(siding(number), origin=start.tolist(), heading=heading)
        sidings.append(switches.add_coplanar(scene, main, alignment))
        switches.add_switch(scene, ladder, sidings[-1], ratio=RATIO, radius=RADIUS)
    for number, track in enumerate(sidings):
        lineside.add_buffer_stop(scene, track)
        if number % RIDDEN == 0:
            scene.rides.append(track)
        elif scene.rng.random() < 0.5:
            room = (track.alignment.horizontal[-1].length - 10) / lineside.WAGON_LENGTH
            wagons = max(1, int(room * scene.rng.uniform(0.2, 0.7)))
            lineside.add_wagons(scene, track, track.alignment.length - 5 - wagons * lineside.WAGON_LENGTH, wagons)
