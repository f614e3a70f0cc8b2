"""What takes two surveys to tell: a track's settlement and a tunnel's deformation, each against its first survey."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ontology.alignment import Floats
from ontology.model import Assets
from twin.geometry.statistics import NORMAL_MEDIAN
from twin.measure.geometry import SPARSE
from twin.measure.lines import Line
from twin.measure.readings import Readings
from twin.measure.trends import RESTLESS, Past, fitted
from twin.measure.tunnels import FLOOR, deformation, tunnels_over
from twin.measure.views import LineSlices

HIDDEN_DRIFT = 2.0  # times a survey's usual drift that it may have at one place, as its offset and tilt hide some
FEWEST = 4  # surveys that tell sinking ground from their own drift


@dataclass(eq=False)
class Movement:
    """Follows one line through the surveys, in order of date."""

    line: Line
    near: Assets  # what may be beside it
    drifts: dict[int, Floats] = field(default_factory=dict)  # by epoch: the rise that its registration took for drift

    def __post_init__(self) -> None:
        along = self.line.frame.stations[::SPARSE]
        self.tunnels = tunnels_over(self.line, self.near)
        self.extents = self.line.extents(self.tunnels)
        self._first = Readings("settlement", self.line, along, np.nan * along, np.nan * along, origin=along)
        self.lining = LineSlices.joined(self.line, [])  # the first survey's slices of each place in a tunnel

    def settlement(self, heights: Readings, epoch: int) -> tuple[Readings, Readings]:
        """How far a survey's track lies under the first one's: with the sigma of both, and with its own alone.

        The former has no value where the survey is the first.
        """
        first, (height, sigma) = self._first, heights.at(self._first)
        assert heights.spots is not None
        self.drifts[epoch] = replace(heights, values=heights.spots[1]).at(first)[0]
        epochs, unknown = np.full(len(height), epoch), np.isnan(first.values)
        since = replace(first, values=first.values - height, sigma=np.hypot(sigma, first.sigma), epochs=epochs)
        first.values, first.sigma = np.where(unknown, (height, sigma), (first.values, first.sigma))
        return since, replace(first, values=first.values - height, sigma=sigma)

    def with_sinking_ground(self, past: Past) -> Past:
        """The settlements with the drift put back where it adds up from survey to survey, as only the ground does."""
        drifts = np.array([replace(self._first, values=self.drifts[epoch]).at(past.now)[0] for epoch in past.epochs])
        usual = [np.median(abs(known)) / NORMAL_MEDIAN for each in drifts if len(known := each[np.isfinite(each)])]
        steady = fitted(past._replace(values=drifts, sigma=np.full(drifts.shape, RESTLESS["settlement"])))
        sinks = (steady.score > 0) & (np.isfinite(drifts).sum(0) - steady.start >= FEWEST)
        sigma = np.hypot(past.sigma, HIDDEN_DRIFT * np.mean(usual or [0]) * sinks)
        return past._replace(values=past.values + np.where(sinks, drifts, 0), sigma=sigma)

    def linings(self, view: LineSlices, epoch: int) -> Iterator[tuple[Readings | None, Readings]]:
        """Each tunnel's deformation, if an earlier survey has it; and the same with zeros where this is the first."""
        for tunnel, extent in zip(self.tunnels, self.extents, strict=True):
            along = view.along[view.between(extent[None])]
            moved = deformation(view, self.lining, extent, tunnel.id)
            whole = moved or Readings("tunnel_deformation", self.line, along, np.nan * along, 0 * along, tunnel.id)
            whole.epochs, whole.origin, is_first = np.full(len(along), epoch), along, self.lining.nearest(along) < 0
            values, sigma = np.where(is_first, 0, whole.values), np.where(is_first, FLOOR, whole.sigma)
            yield moved, replace(whole, values=values, sigma=sigma)
        if self.tunnels:
            self.lining = self.lining.filled_by(view.take(np.flatnonzero(view.between(self.extents))))
