"""The three kinds of scanner: where they go, how they sweep, and what their points are like."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from ontology.alignment import Floats
from twin.simulate.mesh import Label, Mesh
from twin.simulate.raycast import DOWN, ORIGIN, SIDE, cast
from twin.simulate.scene import Scene
from twin.simulate.track import Track

REACH = 25.0  # m along the line from a scanner to the farthest point of its sweep
OUTLIER_SHARE, OUTLIER_SIGMA = 2e-4, 2.0  # of the points, and m along the ray: dust, insects and double reflections
MOBILE_STEP = 0.005  # rad between rays at the default density, which is 15 mm on the track below
MOBILE_SWEEP = 2.87  # rad of a turn that find something in open country
REFLECTANCE = {Label.GROUND: 55, Label.BALLAST: 73, Label.SLEEPER: 94, Label.RAIL: 27, Label.VEGETATION: 49}
WIRE_REFLECTANCE, OTHER_REFLECTANCE = 22, 75  # all of 255


class Sensor(NamedTuple):
    """A kind of scanner, and how it travels."""

    code: str  # its name in the truth
    density: float  # points/m², the mean over the corridor
    noise: float  # m, the standard deviation of each coordinate
    spot: float  # m, how far beside a wire a ray still finds it
    height: float  # m above the rails
    speed: float  # m/s


SENSORS = {
    "mobile": Sensor("mls", 295.0, 0.003, 0.003, 2.9, 12.0),
    "drone": Sensor("uav", 160.0, 0.012, 0.015, 45.0, 8.0),
    "aircraft": Sensor("als", 60.0, 0.025, 0.04, 250.0, 35.0),
}


@dataclass(frozen=True)
class Run:
    """One scanner's trip along the line."""

    sensor: Sensor
    track: Track | None
    offset: float
    yaw: float
    pitch: float
    spacing: float  # m between profiles
    step: float  # rad between rays
    fan: tuple[float, float]  # rad from straight down, positive to the left

    def profiles(self, scene: Scene, stations: Floats) -> Floats:
        """(n, 4, 3): the scanner's position and its scan plane's axes at each station, as `cast` takes them."""
        offset, height, at = np.full(len(stations), self.offset), np.zeros(len(stations)), scene.frames(stations)
        if self.track:
            along = self.track.abreast(stations)
            offset += self.track.value(self.track.offset, along)
            height += self.track.value(self.track.centre[:, 2], along) - at.at[:, 2]
        facing = np.cos(self.yaw) * at.ahead + np.sin(self.yaw) * at.left
        normal = np.cos(self.pitch) * facing + np.sin(self.pitch) * at.up
        side = np.cross(at.up, facing)
        origin = at.point(offset, height + self.sensor.height, -self.sensor.height * np.tan(self.pitch))
        return np.stack([origin, normal, np.cross(side, normal), side], axis=1)


class Points(NamedTuple):
    """What one run recorded: coordinates (n, 3), and each point's label, intensity and time."""

    xyz: Floats
    labels: np.ndarray
    intensity: np.ndarray
    seconds: Floats


def plan_runs(scene: Scene, sensor: Sensor, density: float) -> list[Run]:
    """Two crossed scanners on each ridden track; or two strips from the air, looking a little ahead and behind."""
    right, left = scene.corridor
    if sensor.code == "mls":
        rides: list[Track | None] = [*scene.rides] or [scene.tracks[0] if scene.tracks else None]
        step = MOBILE_STEP * np.sqrt(sensor.density / density)
        spacing = 2 * len(rides) * MOBILE_SWEEP / step / (density * (left - right))
        fan, pairs = (-np.pi, np.pi), product(rides, (1, -1))
        return [Run(sensor, track, 0.3 * hand, 0.6 * hand, 0.35, spacing, step, fan) for track, hand in pairs]
    spacing, runs = np.sqrt(2 / density), []
    for hand in (1, -1):
        offset = (left + right) / 2 + hand * 0.15 * sensor.height
        low, high = np.arctan((np.array([right, left]) - offset) / sensor.height)
        step = (high - low) * spacing / (left - right)
        runs.append(Run(sensor, None, offset, 0.0, 0.12 * hand, spacing, step, (low, high)))
    return runs


def scan(scene: Scene, runs: list[Run], low: float, high: float, rng: np.random.Generator) -> Iterator[Points]:
    """What each run records between two stations, in the order of its rays. Adds to the meshes' tallies."""
    reach = max(REACH, *np.abs(scene.corridor) * 1.2)
    meshes = [mesh for mesh in scene.meshes(low - reach, high + reach) if len(mesh.faces)]
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes])
    vertices = np.vstack([mesh.vertices for mesh in meshes])
    faces = np.vstack([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)])
    counts = [len(mesh.faces) for mesh in meshes]
    materials = [(mesh.radius, mesh.roughness, np.uint8(mesh.label), _reflectance(mesh)) for mesh in meshes]
    radii, roughness, labels, reflectance = (np.repeat(column, counts) for column in zip(*materials, strict=True))
    hits = np.zeros(len(faces), np.int64)
    for number, run in enumerate(runs):
        phase = number / len(runs)
        stations = run.spacing * (np.arange(np.ceil(low / run.spacing - phase), high / run.spacing - phase) + phase)
        if run.track:
            ends = run.track.station[[0, -1]]
            stations = stations[(stations >= ends.min()) & (stations <= ends.max())]
        profiles = run.profiles(scene, stations)
        first = run.fan[0] + run.step * rng.random(len(stations))
        shape = len(stations), int((run.fan[1] - run.fan[0]) / run.step)
        ranges, struck = np.full(shape, np.inf), np.full(shape, -1)
        cast(vertices, faces, radii, profiles, first, run.step, run.sensor.spot, ranges, struck)
        found = struck >= 0
        (k, j), face, distance = found.nonzero(), struck[found], ranges[found]
        outlier = rng.random(len(face)) < OUTLIER_SHARE
        distance[outlier] += rng.normal(0, OUTLIER_SIGMA, outlier.sum())
        angle = first[k] + j * run.step
        xyz = run.sensor.noise * rng.standard_normal((len(face), 3))
        xyz[:, 2] += roughness[face] * rng.uniform(-np.sqrt(3), np.sqrt(3), len(face))
        for axis, share in ((ORIGIN, np.ones(1)), (DOWN, distance * np.cos(angle)), (SIDE, distance * np.sin(angle))):
            xyz += profiles[:, axis].repeat(found.sum(1), axis=0) * share[:, None]
        keep = _within_ends(scene, xyz, low - reach, high + reach)
        hits += np.bincount(face[keep & ~outlier], minlength=len(faces))
        shade = reflectance[face] * np.exp(0.3 * rng.standard_normal(len(face), np.float32))
        seconds = (number * (scene.length + 4 * reach) + reach + stations[k]) / run.sensor.speed
        label = np.where(outlier, np.uint8(Label.NOISE), labels[face])
        yield Points(xyz[keep], label[keep], 256 * shade[keep].clip(1, 255).astype(np.uint16), seconds[keep])
    for mesh, share in zip(meshes, np.split(hits, np.cumsum(counts)[:-1]), strict=True):
        if mesh.tally is not None:
            np.add.at(mesh.tally, np.broadcast_to(mesh.slots, share.shape), share)


def _reflectance(mesh: Mesh) -> int:
    return WIRE_REFLECTANCE if mesh.radius else REFLECTANCE.get(mesh.label, OTHER_REFLECTANCE)


def _within_ends(scene: Scene, xyz: Floats, low: float, high: float) -> np.ndarray:
    keep = np.ones(len(xyz), bool)
    for station, inwards in ((0.0, 1), (scene.length, -1)):
        if low <= station <= high:
            end = scene.frames(station)
            keep &= inwards * ((xyz - end.at) * end.ahead).sum(1) >= 0
    return keep
