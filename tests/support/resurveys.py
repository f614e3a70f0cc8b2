"""One line that is surveyed again and again, and its twin."""

import datetime
from itertools import count

import numpy as np

import twin
from syncing import ORIGIN, rewritten
from twin.simulate import Scene, design, overhead, parallel
from twin.simulate.faults import Faulty
from twin.simulate.track import bump

FIRST_DAY, APART = datetime.date(2020, 3, 2), datetime.timedelta(182)
PER_YEAR = 365.25 / APART.days  # surveys


def day(visit):
    return FIRST_DAY + (visit - 1) * APART


class Visit(Faulty):
    def move_ground(self, station, length, left=0.0, up=0.0):
        """The land with all that stands on it, in a smooth bump."""
        self._error = self._error + bump(self._stations - station, length)[:, None] * (0, left, up)

    def control(self, path, stations, blunder=0.0):
        """A file of true rail tops. The second is `blunder` m too high."""
        track, rows = self.tracks[0], ["name,kind,x,y,z"]
        for number, station in enumerate(stations):
            along = track.abreast(station)
            top = track.frames(along).point((track.value(track.gauge, along) + self.section.head_width) / 2)[0]
            rows.append(f"P{number + 1},rail," + ",".join(map(str, np.add(top, (0, 0, blunder * (number == 1))))))
        path.write_text("\n".join(rows))
        return path


class Line:
    """It starts at ORIGIN and heads east. `elements` are those of `design`, and `fit_out` adds to each new scene."""

    def __init__(self, folder, length=120, *, tracks=1, wired=False, elements=None, seed=1, fit_out=None, gauge=1.435):
        self.folder, self.path, self._numbers = folder, folder / "twin", count()
        self.axis = design(elements or [(length, None, None)], origin=ORIGIN, heading=0.0, cant_radius=60.0)
        self.tracks, self.wired, self.seed, self.fit_out, self.gauge = tracks, wired, seed, fit_out, gauge

    def scene(self, visit, **error):
        scene = Scene(self.axis, self.seed, self.gauge, corridor=(-6.0, 2.0 + 4.0 * self.tracks), relief=0.0)
        axes = [self.axis, parallel(self.axis, 4.0)][: self.tracks]
        tracks = [scene.add_track(axis, ridden=True, irregularity=0.0004) for axis in axes]
        if self.wired:
            overhead.add_catenary(scene, tracks)
        if self.fit_out:
            self.fit_out(scene)
        return Visit(scene, visit=visit, **error)

    def scan(self, visit, alter=None, *, sensor="mobile", piece=None, density=None, **error):
        """The folder of a survey. `piece` is from and to in m east of the start, or says which of those to keep."""
        scene, out = self.scene(visit, **error), self.folder / f"scans-{next(self._numbers)}"
        if alter:
            alter(scene)
        scans = scene.survey(out, sensor=sensor, density=density, labels=False, day=day(visit))
        if piece:
            keep = piece if callable(piece) else lambda east: (east > piece[0]) & (east < piece[1])
            return rewritten(scans, out.with_suffix(".piece"), keep)
        return scans

    def add(self, visit, scans, path=None, **options):
        """The twin after a build or a sync of these scans."""
        path = path or self.path
        if path.exists():
            return twin.sync(path, scans, date=day(visit), **options).twin
        return twin.build(scans, path, date=day(visit), **options)

    def survey(self, visit, alter=None, **how):
        return self.add(visit, self.scan(visit, alter, **how))


def sure(opened, *quantities):
    """The open findings that are beyond a limit for certain, of the quantities that start so."""
    findings = opened.inspection.findings
    return [each for each in findings if each.verdict != "cannot tell" and each.quantity.startswith(quantities or "")]


def told(opened, epoch=None):
    """An epoch's changes, without what was not observed."""
    changes = opened.present.history[(epoch or 0) - 1].changes
    return sorted((each.change, each.kind) for each in changes if each.change != "unobserved")


def series(opened, quantity, track=0):
    """The chainages, values and dates of a series."""
    wanted = quantity, opened.assets.tracks[track].id
    (found,) = (each for each in opened.inspection.series if (each.quantity, each.track) == wanted)
    return np.array(found.chainage), np.array(found.values, float), np.array(found.dates)
