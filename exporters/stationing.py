"""The marks along a track's alignment from which a reader of IFC or LandXML works out the chainage."""

from typing import NamedTuple

import numpy as np

from ontology.chainage import CHAIN, FOOT, MILE, Notation
from ontology.model import Track

# m between the places where the chainage is stated again if it has drifted, and between those where it is anyway.
STEPS: dict[Notation, tuple[float, float]] = {
    "km": (20.0, 1000.0),
    "stations": (100 * FOOT, 5000 * FOOT),
    "miles": (CHAIN, MILE),
}
DRIFT = 0.1  # m. A track beside the line's axis is longer or shorter than that in a curve
END = 0.01  # m from an alignment's end within which no mark is set
DECIMALS = 4


class Mark(NamedTuple):
    """A reader who counts on from the mark before comes to `back`, and goes on from `ahead`."""

    distance: float  # along the alignment, from its start
    back: float
    ahead: float
    name: str
    post: bool = False


def marks_along(track: Track) -> list[Mark]:
    """A mark at the start, at each equation, post and whole kilometre, and wherever a reader's count has drifted."""
    ruler, design, points = track.ruler, track.alignment, np.array(track.centreline)
    along = track.along
    first, last = ruler.running_at(track.start_station + along[[0, -1]]).tolist()
    usual, stated = (ruler.even(step, first + END, last - END).round(DECIMALS) for step in STEPS[ruler.notation])
    equations = {
        round(each.running, DECIMALS): each for each in ruler.equations if first + END < each.running < last - END
    }
    places = np.unique([*usual, *stated, *equations])
    own = ruler.station_at(places) - track.start_station
    distances = design.stations_abreast(np.column_stack([np.interp(own, along, axis) for axis in points.T]), own)

    def name(running: float) -> str:
        return ruler.text(running, 0) if running in usual else ruler.text(running)

    start = round(float(ruler.label(first)), DECIMALS)
    marks = [Mark(0.0, start, start, ruler.text(first, None if start % 1 else 0))]
    for running, distance, ahead in zip(
        places.tolist(), distances.tolist(), ruler.label(places + END / 100) - END / 100, strict=True
    ):
        ahead, back = round(float(ahead), DECIMALS), round(marks[-1].ahead + distance - marks[-1].distance, DECIMALS)
        equation, drifted = equations.get(running), abs(back - ahead) > DRIFT
        if equation and abs(back - equation.back) < END:
            distance, back = distance + equation.back - back, equation.back
        elif not drifted and not equation:  # it stands where the count has it, and is no jump
            distance, back = distance + ahead - back, ahead
        if (equation or drifted or running in stated) and marks[-1].distance < distance < design.length:
            marks.append(Mark(distance, back, ahead, name(running), bool(equation and equation.post)))
    return marks
