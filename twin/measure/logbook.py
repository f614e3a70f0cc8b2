"""Takes a twin's surveys in order of date: the present readings, the findings' lives and each survey's values."""

from collections.abc import Iterator

import numpy as np

from ontology.model import Assets
from twin.measure.judge import Judge
from twin.measure.lines import Line, surroundings
from twin.measure.lives import Lives
from twin.measure.movement import Movement
from twin.measure.readings import Key, Readings, nearest
from twin.measure.stitching import stitched
from twin.measure.trends import RESTLESS, Past, past_of
from twin.measure.views import LineSlices
from twin.measure.visits import Visit, measure


class Logbook:
    """What the surveys so far show of the `lines` of a twin's present `assets`."""

    def __init__(self, assets: Assets, lines: list[Line], judge: Judge) -> None:
        self._assets, self._lines, self._judge = assets, lines, judge
        self._surveys: dict[Key, dict[int, Readings]] = {}  # of what has trends, by epoch
        self.present: dict[Key, Readings] = {}
        self.lives = Lives(judge)
        self.movements = [*map(Movement, lines, surroundings(lines, assets))]
        self.views: list[dict[int, LineSlices]] = [{} for _ in lines]  # for each line, by epoch

    def add(self, visit: Visit) -> None:
        """Take the next survey."""
        self._judge.surveys[visit.epoch] = visit.id, visit.date
        for asset in visit.assets.named():  # one that has since gone is still named in a closed finding
            self._judge.names.setdefault(asset.id, asset.name)
        new = measure(visit, self._assets, self._lines, self._judge.limits)
        own = dict(new.readings)
        for movement, views, view in zip(self.movements, self.views, new.views, strict=True):
            views[visit.epoch], pairs = view, list(movement.linings(view, visit.epoch))
            if heights := new.readings.pop((view.line.track.id, "height", None), None):
                pairs.append(movement.settlement(heights, visit.epoch))
            own |= {alone.key: alone for _, alone in pairs}
            new.readings.update({since.key: since for since, _ in pairs if since and np.isfinite(since.values).any()})
        for key, readings in own.items():
            if readings.quantity in RESTLESS and np.isfinite(readings.values).any():
                self._surveys.setdefault(key, {})[visit.epoch] = readings
        self.present = stitched(self.present, new, {asset.id for asset in visit.assets.named()}, visit.gone)
        self.lives.step(self.present, visit.epoch)

    def add_of_present(self, readings: list[Readings]) -> None:
        """Take readings of the twin's own tracks, each value with the epoch of its vertex."""
        epochs, last = {day: epoch for epoch, (_, day) in self._judge.surveys.items()}, max(self._judge.surveys)
        for each in readings:
            line = each.line
            by_vertex = np.array([epochs.get(day, last) for day in line.dates])
            each.epochs, each.origin = by_vertex[nearest(line.frame.stations, each.along, np.inf)], each.along
        self.present = self.present | {each.key: each for each in readings}
        self.lives.step(self.present, last)

    def pasts(self) -> Iterator[Past]:
        """The past of each quantity of a line that two surveys have measured."""
        movements = {each.line.track.id: each for each in self.movements}
        for key, surveys in self._surveys.items():
            if len(surveys) > 1 and key in self.present and len(self.present[key].along):
                past = past_of(self.present[key], surveys, self._judge)
                yield movements[key[0]].with_sinking_ground(past) if key[1] == "settlement" else past
