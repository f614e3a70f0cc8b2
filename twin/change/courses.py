"""A track as one table, a row a vertex, so that it can be cut, turned, blended and joined."""

import datetime
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from ontology.columns import column
from ontology.model import Basis, Day, Track, TrackUncertainty
from twin.geometry.pairing import Pairing
from twin.geometry.places import DECIMALS, points
from twin.geometry.track_frame import TrackFrame

# The columns, after x, y and z. DATE is the day's ordinal, or 0 for none.
GAUGE, CANT, BASIS, DATE, LATERAL, HEIGHT, GAUGE_SIGMA, CANT_SIGMA = range(3, 11)
COLUMNS = 11
BASES = get_args(Basis)


@dataclass(eq=False)
class Course:
    """A track's measurements as one table (n, COLUMNS), a row for each vertex."""

    rows: Floats

    @cached_property
    def frame(self) -> TrackFrame:
        return TrackFrame(self.rows[:, :3])

    def take(self, vertices: NDArray[np.intp]) -> Floats:
        """Rows in this order. Cant changes its sign where that is backwards."""
        rows = self.rows[vertices]
        rows[:, CANT] *= np.sign(vertices[-1] - vertices[0])
        return rows

    def reversed(self) -> "Course":
        """The same track, run from its end."""
        return Course(self.take(np.arange(len(self.rows))[::-1]))

    def fields(self) -> dict[str, Any]:
        """The table as the fields of a Track."""
        gauge, cant, _, days, *sigmas = map(column, self.rows[:, GAUGE:].T.round(DECIMALS) + 0.0)
        return {
            "centreline": points(self.rows[:, :3]),
            "kept_along": [],
            "gauge": gauge,
            "cant": cant,
            "basis": [BASES[code] for code in self.rows[:, BASIS].round().astype(int).tolist()],
            "dates": [*map(_day, days)],
            "uncertainty": TrackUncertainty(**dict(zip(TrackUncertainty.model_fields, sigmas, strict=True))),
        }


def course_of(track: Track) -> Course:
    basis, days = [*map(BASES.index, track.basis)], [*map(_ordinal, track.dates)] or [0] * len(track.basis)
    return Course(
        np.column_stack([track.centreline, track.gauge, track.cant, basis, days, *vars(track.uncertainty).values()])
    )


def partners_rows(pairing: Pairing, courses: list[Course]) -> Floats:
    """What the other side has at each vertex of a line, seen the way that line runs. NaN where it has nothing."""
    rows = np.full((len(pairing.partner), COLUMNS), np.nan)
    for j in np.unique(pairing.partner[pairing.partner >= 0]):
        here = pairing.partner == j
        rows[here] = courses[j].frame.sample(courses[j].rows, pairing.station[here])
        rows[here, DATE] = courses[j].rows[courses[j].frame.stations[:-1].searchsorted(pairing.station[here]), DATE]
    rows[:, CANT] *= pairing.facing
    rows[:, BASIS] = np.ceil(rows[:, BASIS] - 1e-6)
    return rows


@cache
def _day(ordinal: float) -> Day:
    return datetime.date.fromordinal(round(ordinal)) if ordinal >= 1 else None


@cache
def _ordinal(day: Day) -> int:
    return day.toordinal() if day else 0
