"""Where a sensor goes and how it sweeps: along the line, or in straight strips at an angle to it."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from ontology.alignment import Floats
from twin.simulate.mesh import UP, Frames
from twin.simulate.scene import OVERRUN, Scene
from twin.simulate.sensors import Sensor
from twin.simulate.track import Track

REACH = 25.0  # m along the line from a scanner to the farthest point of its sweep
MOBILE_STEP = 0.005  # rad between rays at the default density, which is 15 mm on the track below
MOBILE_SWEEP = 2.87  # rad of a turn that find something in open country
SIDE_LOOK, PITCH = 0.15, 0.12  # m aside per m of height, and rad ahead: two strips see a thing from opposite sides
STRIP_RANGE = 1500.0  # m; from so far a strip's rays are all but parallel, and its density is even
BEAT = 1.02  # two strips are never flown at one speed, so their lines now fall together and now between each other
STRIP_MARGIN = 4.0  # m that a strip scans past a tile, for the tops of things that its slanting rays displace


class Sweep(NamedTuple):
    """The scan lines of one pass over one tile."""

    profiles: Floats  # (n, 4, 3): the scanner's position and its scan plane's axes, as `cast` takes them
    travelled: Floats  # (n,) m from the start of the pass
    fan: tuple[float, float]  # rad from the plane's down axis, positive to the left
    step: float  # rad between rays
    distance: float  # m from the scanner at which the beam has its stated footprint


@dataclass(frozen=True)
class Run:
    """One scanner's trip along the line. `hand` is 1 or -1: the side to which its misfit goes."""

    sensor: Sensor
    hand: int
    track: Track | None
    offset: float
    yaw: float
    pitch: float
    spacing: float  # m between profiles
    step: float  # rad between rays
    fan: tuple[float, float]  # rad from straight down, positive to the left

    def reach(self, scene: Scene) -> float:
        """How far past a tile, in m, its rays can strike."""
        return max(REACH, *np.abs(scene.corridor) * 1.2)

    def sweep(self, scene: Scene, low: float, high: float, phase: float) -> Sweep:
        """The profiles taken between two stations, which lie `phase` of their spacing on from its multiples."""
        stations = _lattice(low, high, self.spacing, phase)
        if self.track:
            ends = self.track.station[[0, -1]]
            stations = stations[(stations >= ends.min()) & (stations <= ends.max())]
        offset, height, at = np.full(len(stations), self.offset), np.zeros(len(stations)), scene.frames(stations)
        if self.track:
            along = self.track.abreast(stations)
            offset += self.track.value(self.track.offset, along)
            height += self.track.value(self.track.centre[:, 2], along) - at.at[:, 2]
        facing = np.cos(self.yaw) * at.ahead + np.sin(self.yaw) * at.left
        normal = np.cos(self.pitch) * facing + np.sin(self.pitch) * at.up
        side = np.cross(at.up, facing)
        origin = at.point(offset, height + self.sensor.height, -self.sensor.height * np.tan(self.pitch))
        profiles = np.stack([origin, normal, np.cross(side, normal), side], axis=1)
        return Sweep(profiles, stations, self.fan, self.step, self.sensor.height)


@dataclass(frozen=True)
class Strip:
    """A straight flight, whose scan lines lie in parallel planes. `hand` is the side it looks from, or 0 for above."""

    sensor: Sensor
    hand: int
    heading: float  # rad from +x, of the flight
    spacing: float  # m between scan lines
    gap: float  # m between the points of one

    def reach(self, scene: Scene) -> float:
        """How far past a tile, in m, a thing can stand and still hide part of it."""
        return OVERRUN

    def sweep(self, scene: Scene, low: float, high: float, phase: float) -> Sweep:
        """Scan lines that cover the corridor between two stations, and more. They run on from tile to tile."""
        flight, pitch = Frames.of(scene.frames(0.0).at, self.heading), PITCH * self.hand
        start, side = flight.at[0], flight.left[0]
        normal = np.cos(pitch) * flight.ahead[0] + np.sin(pitch) * np.array(UP)
        down = np.cross(side, normal)
        edges = scene.frames(np.linspace(low, high, 9)).section([(edge, 0) for edge in scene.corridor])
        ahead, below, aside = ((edges.reshape(-1, 3) - start) @ axis for axis in (normal, down, side))
        planes = _lattice(ahead.min() - STRIP_MARGIN, ahead.max() + STRIP_MARGIN, self.spacing, phase)
        offset = aside.mean() + self.hand * SIDE_LOOK * STRIP_RANGE
        origins = start + np.outer(planes, normal) + (below.mean() - STRIP_RANGE) * down + offset * side
        angles = np.arctan2(aside - offset, below - below.mean() + STRIP_RANGE)
        fan = angles.min() - STRIP_MARGIN / STRIP_RANGE, angles.max() + STRIP_MARGIN / STRIP_RANGE
        step = self.gap / STRIP_RANGE / (1 + (self.hand * SIDE_LOOK) ** 2)
        profiles = np.stack(np.broadcast_arrays(origins, normal, down, side), axis=1)
        extent = scene.length + np.ptp(scene.corridor)  # no plane is farther from the start, either way
        return Sweep(profiles, (planes + extent) / 2, fan, step, STRIP_RANGE)


def plan_runs(scene: Scene, sensor: Sensor, density: float) -> list[Run | Strip]:
    """Two crossed scanners on each ridden track; two passes from the air; or one look from above for a camera."""
    right, left = scene.corridor
    if sensor.is_mobile:
        rides: list[Track | None] = [*scene.rides] or [scene.tracks[0] if scene.tracks else None]
        step = MOBILE_STEP * np.sqrt(sensor.density / density)
        spacing = 2 * len(rides) * MOBILE_SWEEP / step / (density * (left - right))
        fan, pairs = (-np.pi, np.pi), product(rides, (1, -1))
        return [Run(sensor, hand, track, 0.3 * hand, 0.6 * hand, 0.35, spacing, step, fan) for track, hand in pairs]
    hands = (0,) if sensor.is_camera else (1, -1)
    spacing = np.sqrt(len(hands) * sensor.line_ratio / density)
    gap = spacing / sensor.line_ratio
    if sensor.scan_angle is not None:
        heading = scene.bearing + np.radians(sensor.scan_angle - 90)
        return [Strip(sensor, hand, heading, spacing * BEAT**hand, gap / BEAT**hand) for hand in hands]
    runs: list[Run | Strip] = []
    for hand in hands:
        offset = (left + right) / 2 + hand * SIDE_LOOK * sensor.height
        low, high = np.arctan((np.array([right, left]) - offset) / sensor.height)
        step = (high - low) * gap / (left - right)
        runs.append(Run(sensor, hand, None, offset, 0.0, PITCH * hand, spacing, step, (low, high)))
    return runs


def _lattice(low: float, high: float, spacing: float, phase: float) -> Floats:
    return spacing * (np.arange(np.ceil(low / spacing - phase), high / spacing - phase) + phase)
