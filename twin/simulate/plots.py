"""A plot of land that is filled band by band, each a cross-section drawn along it: a street, a field, a roof."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import ArrayLike

from ontology.alignment import Floats
from twin.simulate.materials import Material
from twin.simulate.mesh import UP, Frames, Label, Mesh, boxes, foliage, loft
from twin.simulate.scene import OVERRUN, Scene

# A cross-section, as steps of (m across, m up, material), each from where the last one ended.
Section = list[tuple[float, float, Material]]

PIECE = 10  # steps along a band that are made at once, so that a tile makes little beyond its ends
BLOCK_LENGTHS = 90.0, 320.0  # m, of a town's blocks and a farm's fields
BEND = 0.02  # of a plot's length, the most that its bands bow by: radii from 250 m up, like a railway's
ROUGHNESS = {Material.GRASS: 0.02, Material.SOIL: 0.015, Material.GRAVEL: 0.008, Material.LEAVES: 0.08}  # m


def width_of(section: Section) -> float:
    return sum(step[0] for step in section)


def mirrored(section: Section) -> Section:
    """The section from its other end."""
    return [(across, -up, material) for across, up, material in reversed(section)]


@dataclass(frozen=True)
class Plot:
    """A rectangle of a scene with no terrain. In it `u` runs along the bands and `v` across them, in m from a corner.

    Heights are above the axis's profile.
    """

    scene: Scene
    stations: tuple[float, float]
    offsets: tuple[float, float]  # bands start from the first, which may be the greater
    crosswise: bool = False  # whether the bands run across the axis
    bow: float = 0.0  # m by which the middle band bows
    step: float = 5.0  # m between vertices along a band; the chord is 1 cm off the tightest bow

    @property
    def length(self) -> float:
        return float(np.ptp(self.offsets if self.crosswise else self.stations))

    @property
    def width(self) -> float:
        return float(np.ptp(self.stations if self.crosswise else self.offsets))

    def points(self, u: ArrayLike, v: ArrayLike, height: ArrayLike = 0.0) -> Floats:
        """Points (..., 3) on the map, from arguments that broadcast."""
        station, offset, height = np.broadcast_arrays(*self._place(u, v), height)
        feet = self.scene.frames(station.ravel(), offset.ravel()).at.reshape(*station.shape, 3)
        return feet + height[..., None] * UP

    def lay(
        self,
        v: float,
        section: Section,
        label: Label = Label.GROUND,
        *,
        height: float = 0.0,
        span: tuple[float, float] | None = None,
    ) -> float:
        """Draw a section from `v` and `height` on, along the plot or a `span` of it. Returns the `v` it ends at."""
        start, end = span or (0.0, self.length)
        along = np.linspace(start, end, int(np.ceil((end - start) / self.step)) + 1)
        outline = np.cumsum([(v, height), *(step[:2] for step in section)], axis=0)
        for first in range(0, len(along) - 1, PIECE):
            piece = along[first : first + PIECE + 1]
            self._add(piece, outline[:, 0], partial(self._surface, piece, outline, section, label))
        return float(outline[-1, 0])

    def stand(
        self, u: Floats, v: float, size: tuple[float, float, float], label: Label, material: Material | None = None
    ) -> None:
        """A box of `size` (along, across, up) m, centred on each of `u`."""
        length, width, height = size

        def make(some: Floats) -> list[Mesh]:
            at, ahead = self.points(some, v), self.points(some + 1, v)
            frames = Frames.of(at, np.arctan2(*(ahead - at).T[1::-1]))
            made = boxes(frames, (-length / 2, length / 2), (-width / 2, width / 2), (-1.0, height), label)
            return [made.made_of(material)]

        for first in range(0, len(u), PIECE):
            some = u[first : first + PIECE]
            self._add(np.r_[some - length / 2, some + length / 2], [v - width / 2, v + width / 2], partial(make, some))

    def plant(self, u: float, v: float, radius: float, rng: np.random.Generator) -> None:
        """A tree's crown, of leaves that are few and large enough to be cheap."""
        seed = int(rng.integers(2**32))

        def make() -> list[Mesh]:
            centre = self.points(u, v, 2 * radius)
            return [foliage(np.random.default_rng(seed), centre, (radius,) * 3, int(30 * radius**2), 0.55)]

        self._add([u - radius, u + radius], [v - radius, v + radius], make)

    def _place(self, u: ArrayLike, v: ArrayLike) -> tuple[Floats, Floats]:
        """Stations and offsets. The bow dies away towards the plot's edges, which so fit the next plot's."""
        u, v = np.asarray(u, float), np.asarray(v, float)
        bowed = v + self.bow * np.sin(np.pi * u / self.length) * np.sin(np.pi * v / self.width)
        along, aside = (bowed, u) if self.crosswise else (u, bowed)
        return self.stations[0] + along, self.offsets[0] + np.sign(self.offsets[1] - self.offsets[0]) * aside

    def _add(self, u: ArrayLike, v: ArrayLike, make: Callable[[], Iterator[Mesh] | list[Mesh]]) -> None:
        stations = self._place(np.reshape(u, (-1, 1)), [np.min(v), np.max(v)])[0]
        self.scene.add(stations.min(), stations.max(), make)

    def _surface(self, along: Floats, outline: Floats, section: Section, label: Label) -> Iterator[Mesh]:
        grid, first = self.points(along[:, None], *outline.T), 0
        for material, steps in groupby(step[2] for step in section):
            last = first + len(list(steps))
            yield loft(grid[:, first : last + 1], label, ROUGHNESS.get(material, 0.0)).made_of(material)
            first = last


# Fills a plot from `v` on, for no more than its room in m, and returns the `v` it ends at.
Band = Callable[[Plot, np.random.Generator, float, float], float]


def along_axis(scene: Scene, step: float = 5.0) -> Plot:
    """The whole scene as one plot, in which `v` is the offset from the axis."""
    return Plot(scene, (-OVERRUN, scene.length + OVERRUN), (0.0, scene.corridor[1]), step=step)


def fill_beside(scene: Scene, clear: float, bands: Sequence[Band], room: float) -> None:
    """Cover both sides of the axis from `clear` m out with plots, and each with bands that are drawn at random.

    No band needs more than `room` m, and the rest of a plot is grass.
    """
    rng, span = scene.rng, scene.length + 2 * OVERRUN
    for edge in scene.corridor:
        lengths = rng.uniform(*BLOCK_LENGTHS, int(np.ceil(span / np.mean(BLOCK_LENGTHS))))
        for stations in pairwise(np.r_[0, np.cumsum(lengths)] * span / lengths.sum() - OVERRUN):
            offsets = np.sign(edge) * clear, edge
            bow = BEND * min(np.ptp(stations), np.ptp(offsets)) * rng.uniform(-1, 1) * rng.integers(2)
            plot, v = Plot(scene, stations, offsets, bool(rng.integers(2)), bow), 0.0
            while plot.width - v >= room:
                v = bands[int(rng.integers(len(bands)))](plot, rng, v, plot.width - v)
            plot.lay(v, [(plot.width - v, 0, Material.GRASS)])
