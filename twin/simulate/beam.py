"""What a pulse strikes: the nearest face along its axis, or the mix of all that its footprint covers."""

from typing import NamedTuple, Self

import numpy as np

from ontology.alignment import Floats
from twin.runtime.compiled import kernel
from twin.simulate.mesh import Ints, Mesh
from twin.simulate.raycast import DOWN, NORMAL, ORIGIN, SIDE, cast
from twin.simulate.runs import Sweep

SUB_RAYS = 14  # to a footprint: a rail's mound then comes in steps of 14 mm, less than an airborne scanner's noise
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))  # rad between the points of Vogel's spiral, which favours no direction


class Surfaces(NamedTuple):
    """A tile's meshes as one: vertices (v, 3), faces (f, 3), and the values of each face (f,)."""

    vertices: Floats
    faces: Ints
    radii: Floats
    roughness: Floats
    labels: np.ndarray
    materials: np.ndarray

    @classmethod
    def of(cls, meshes: list[Mesh]) -> Self:
        starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes])
        vertices = np.vstack([mesh.vertices for mesh in meshes])
        faces = np.vstack([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)])
        rows = [(mesh.radius, mesh.roughness, np.uint8(mesh.label), np.uint8(mesh.surface)) for mesh in meshes]
        counts = [len(mesh.faces) for mesh in meshes]
        return cls(vertices, faces, *(np.repeat(column, counts) for column in zip(*rows, strict=True)))


class Pulses(NamedTuple):
    """The pulses that found something, each (n,): its profile and its ray in that, and what its axis struck."""

    profile: Ints
    ray: Ints
    angle: Floats  # rad from the profile's down axis
    face: Ints
    distance: Floats  # m

    def where(self, which: np.ndarray) -> "Pulses":
        return Pulses(*(column[which] for column in self))

    def added_to(self, xyz: Floats, sweep: Sweep) -> Floats:
        """Add the pulses' positions to `xyz` (n, 3), in place."""
        counts = np.bincount(self.profile, minlength=len(sweep.profiles))
        down, side = self.distance * np.cos(self.angle), self.distance * np.sin(self.angle)
        for axis, share in ((ORIGIN, np.ones(1)), (DOWN, down), (SIDE, side)):
            xyz += sweep.profiles[:, axis].repeat(counts, axis=0) * share[:, None]
        return xyz


class Mixed(NamedTuple):
    """Echoes of a beam with a footprint."""

    distance: Floats  # (n,) m
    strength: Floats  # (n,) the mean weight over the whole footprint, so less where part of it goes past
    touched: np.ndarray  # (f,) whether a face had a part in any echo


def fire(surfaces: Surfaces, sweep: Sweep, first: Floats, spot: float) -> Pulses:
    """Cast each pulse's axis. A profile's first ray leaves at its angle in `first`."""
    ranges, struck = _cast(surfaces, sweep, first, spot)
    found = struck >= 0
    profile, ray = found.nonzero()
    return Pulses(profile, ray, first[profile] + ray * sweep.step, struck[found], ranges[found])


def mix(
    surfaces: Surfaces, sweep: Sweep, first: Floats, pulses: Pulses, weights: Floats, footprint: float, depth: float
) -> Mixed:
    """The mean range over a Gaussian spot `footprint` m across, by the faces' `weights` (f,), from sub-rays.

    Surfaces more than `depth` m before or behind what the axis struck would be echoes of their own, and are left out.
    """
    sums, touched = np.zeros((len(pulses.face), 2)), np.zeros(len(weights), bool)
    for offset in footprint / 4 * _unit_spot():
        profiles = sweep.profiles.copy()
        profiles[:, ORIGIN] += offset.real * profiles[:, NORMAL]
        ranges, struck = _cast(surfaces, sweep._replace(profiles=profiles), first + offset.imag / sweep.distance, 0.0)
        _gather(ranges, struck, pulses.profile, pulses.ray, pulses.distance, weights, depth, sums, touched)
    weight = np.where(sums[:, 0] > 0, sums[:, 0], weights[pulses.face])  # a wire that only the axis found
    return Mixed(pulses.distance + sums[:, 1] / weight, weight / SUB_RAYS, touched)


def _unit_spot() -> np.ndarray:
    """Complex offsets that each stand for an equal share of a standard Gaussian, in pairs so that none is biased."""
    rank = np.arange(SUB_RAYS // 2)
    half = np.sqrt(-2 * np.log((rank + 0.5) / len(rank))) * np.exp(1j * GOLDEN_ANGLE * rank)
    spot = np.column_stack([np.r_[half, -half].real, np.r_[half, -half].imag])
    round_spot = np.linalg.solve(np.linalg.cholesky(spot.T @ spot / SUB_RAYS), spot.T)
    return round_spot[0] + 1j * round_spot[1]


def _cast(surfaces: Surfaces, sweep: Sweep, first: Floats, spot: float) -> tuple[Floats, Ints]:
    shape = len(first), int((sweep.fan[1] - sweep.fan[0]) / sweep.step)
    ranges, struck = np.full(shape, np.inf), np.full(shape, -1)
    cast(surfaces.vertices, surfaces.faces, surfaces.radii, sweep.profiles, first, sweep.step, spot, ranges, struck)
    return ranges, struck


@kernel
def _gather(
    ranges: Floats,
    struck: Ints,
    profile: Ints,
    ray: Ints,
    distance: Floats,
    weights: Floats,
    depth: float,
    sums: Floats,
    touched: np.ndarray,
) -> None:
    """Add one sub-ray of each pulse to its `sums` (n, 2): the weight, and that times the range beyond the axis's."""
    for i in range(len(distance)):
        beyond, face = ranges[profile[i], ray[i]] - distance[i], struck[profile[i], ray[i]]
        if abs(beyond) < depth:
            sums[i, 0] += weights[face]
            sums[i, 1] += weights[face] * beyond
            touched[face] = True
