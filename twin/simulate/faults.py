"""Faults of a known size, planted where an inspection should find them."""

from dataclasses import replace

import numpy as np

from ontology.alignment import Floats
from twin.simulate.later import Later
from twin.simulate.mesh import UP, Label, boxes, foliage, tube
from twin.simulate.track import SLEEPER_OVERHANG, Track, bump


class Faulty(Later):
    """A scene with laid tracks, in which to plant faults. Stations are the scene's, and offsets positive left."""

    def twist(self, track: Track, station: float, length: float, by: float) -> None:
        """Add a smooth bump of `by` m to the cant."""
        track.cant += by * bump(track.station - station, length)

    def misplaced(self, track: Track, stations: Floats, left: float = 0.0, up: float = 0.0) -> Track:
        """A copy of the track, off at the middle of three `stations`, to build misplaced wires or platforms by."""
        across = np.c_[-left * np.sin(track.heading), left * np.cos(track.heading), np.full(len(track.heading), up)]
        return replace(track, centre=track.centre + across * np.interp(track.station, stations, [0, 1, 0])[:, None])

    def obstruct(self, track: Track, station: float, left: float, up: float) -> None:
        """Add a bracket 0.3 m square that ends `left` of the track's centre, `up` over the plane of its rails."""
        across = sorted([left, left + np.sign(left) * 1.5])
        frames = track.frames(track.abreast(station))
        self.place(station, station, boxes(frames, (-0.15, 0.15), (across[0], across[1]), (up, up + 0.3), Label.OTHER))

    def shape_ballast(self, track: Track, station: float, length: float, by: float) -> None:
        """Raise the whole bed in a smooth bump, or lower it. The sleepers stay."""
        self._warp({Label.BALLAST}, lambda points: by * self._bed_bump(track, station, length, points)[:, None] * UP)

    def plant_tree(self, station: float, offset: float, height: float, radius: float) -> None:
        foot = self.frames(station, offset, grounded=True).at[0]
        crown = foot + np.array(UP) * (height - radius)
        leaves = foliage(self.rng, crown, (radius,) * 3, int(600 * radius**2), 0.12)
        self.place(station, station, tube(foot, crown, 0.1, Label.VEGETATION), leaves)

    def hang_bough(self, beside: Floats, gap: float, radius: float = 1.0) -> None:
        """Add leaves that come within `gap` m of a point, from the side away from the line."""
        station, crown = self.station_of(beside), beside + (gap + radius) * self._outwards(beside)
        self.place(station, station, foliage(self.rng, crown, (radius,) * 3, int(600 * radius**2), 0.12))

    def squeeze_tunnel(self, station: float, length: float, by: float) -> None:
        """Push the left wall of a lining towards the axis."""
        left = self.frames(station).left

        def push(points: Floats) -> Floats:
            stations, offsets = self._line.locate(points)
            return -by * (bump(stations - station, length) * (offsets / 2).clip(0, 1))[:, None] * left

        self._warp({Label.STRUCTURE}, push)

    def _bed_bump(self, track: Track, station: float, length: float, points: Floats) -> Floats:
        stations, offsets = self._line.locate(points)
        left = offsets - np.interp(stations, track.station, track.offset)
        return bump(stations - station, length) * (abs(left) < self.gauge / 2 + SLEEPER_OVERHANG + 0.5)
