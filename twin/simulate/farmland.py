"""Farmland with no railway, but with ridges and ruts a gauge apart. Sizes are in m, and the usual ones."""

import numpy as np

from twin.simulate.materials import Material
from twin.simulate.mesh import Label
from twin.simulate.plots import Plot, Section, along_axis, fill_beside, mirrored, width_of
from twin.simulate.scene import Scene
from twin.simulate.town import hedge

ROOM, WIDEST_FIELD = 15.0, 60.0  # the narrowest field, which is more than any other band needs, and the widest
WHEEL_TRACKS, TYRE_WIDTHS = (1.4, 2.1), (0.3, 0.6)  # of tractors
BOOMS = 12.0, 15.0, 18.0, 24.0  # of sprayers, which set how far apart tramlines are
FURROW_PITCHES, FURROW_DEPTHS = (0.35, 0.55), (0.05, 0.18)
RIDGE_PITCHES, RIDGE_HEIGHTS = (0.75, 0.9), (0.15, 0.28)  # of potatoes: two ridges on is a standard gauge
VINE_PITCHES, VINE_HEIGHTS, VINE_WIDTH = (1.1, 2.6), (0.9, 1.9), 0.35
UNEVENNESS = 0.2  # by which a ridge may be higher or lower than the next


def add_farmland(scene: Scene) -> None:
    """A farm track along the axis, and fields to either side."""
    track = _track_section(scene.rng)
    along_axis(scene).lay(-width_of(track) / 2, track)
    bands = _ploughed, _potatoes, _tramlines, _tramlines, _vines, _ditch, _farm_track, hedge
    fill_beside(scene, width_of(track) / 2, bands, ROOM)


def _ploughed(plot: Plot, rng: np.random.Generator, v: float, room: float) -> float:
    return plot.lay(v, _ridges(rng, room, rng.uniform(*FURROW_PITCHES), rng.uniform(*FURROW_DEPTHS), crest=0.3))


def _potatoes(plot: Plot, rng: np.random.Generator, v: float, room: float) -> float:
    return plot.lay(v, _ridges(rng, room, rng.uniform(*RIDGE_PITCHES), rng.uniform(*RIDGE_HEIGHTS), crest=0.5))


def _tramlines(plot: Plot, rng: np.random.Generator, v: float, room: float) -> float:
    """A young crop or bare soil, with a pair of ruts for each pass of the sprayer."""
    cover = Material.GRASS if rng.integers(2) else Material.SOIL
    width, ruts = _field_width(rng, room), _ruts(rng, cover, Material.WET_SOIL, rng.uniform(0.03, 0.2))
    boom = min(rng.choice(BOOMS), width)
    between: Section = [((boom - width_of(ruts)) / 2, 0, cover)]
    return plot.lay(v, int(width / boom) * (between + ruts + between))


def _vines(plot: Plot, rng: np.random.Generator, v: float, room: float) -> float:
    width, height = _field_width(rng, room), rng.uniform(*VINE_HEIGHTS)
    side: Section = [(0.1, height / 2, Material.LEAVES), (VINE_WIDTH / 2 - 0.1, 0, Material.LEAVES)]
    for row in np.arange(v + 1, v + width - 1, rng.uniform(*VINE_PITCHES)):
        plot.lay(row, side + mirrored(side), Label.VEGETATION, height=height / 2, span=(3.0, plot.length - 3))
    return plot.lay(v, [(width, 0, Material.SOIL)])


def _ditch(plot: Plot, rng: np.random.Generator, v: float, room: float) -> float:
    """A drain between two low banks of spoil."""
    spoil, depth = rng.uniform(0.05, 0.25), rng.uniform(0.3, 1.2)
    half: Section = [(1.0, 0, Material.GRASS), (0.4, spoil, Material.GRASS), (depth, -depth - spoil, Material.GRASS)]
    half.append((rng.uniform(0.1, 0.4), 0, Material.WATER))
    return plot.lay(v, half + mirrored(half))


def _farm_track(plot: Plot, rng: np.random.Generator, v: float, room: float) -> float:
    return plot.lay(v, _track_section(rng))


def _track_section(rng: np.random.Generator) -> Section:
    """Two gravel ruts with grass between, on a low bank like a railway's."""
    bank: Section = [(1.0, rng.uniform(0, 0.4), Material.GRASS), (0.4, 0, Material.GRASS)]
    return bank + _ruts(rng, Material.GRASS, Material.GRAVEL, rng.uniform(0.02, 0.1)) + mirrored(bank)


def _ruts(rng: np.random.Generator, cover: Material, floor: Material, depth: float) -> Section:
    """A pair of ruts, each between the lips of soil that its tyre has pressed up."""
    track, tyre, lip, lip_width = rng.uniform(*WHEEL_TRACKS), rng.uniform(*TYRE_WIDTHS), depth / 3, 0.15
    half: Section = [(lip_width, lip, cover), (tyre / 4, -lip - depth, floor), (tyre / 4, 0, floor)]
    rut = half + mirrored(half)
    return [*rut, (track - width_of(rut), 0, cover), *rut]


def _ridges(rng: np.random.Generator, room: float, pitch: float, height: float, crest: float) -> Section:
    """A field of ridges, each with its top `crest` of the way across it."""
    heights = height * (1 + UNEVENNESS * rng.uniform(-1, 1, int(_field_width(rng, room) / pitch)))
    flanks = (crest, 1), (1 - crest, -1)
    return [(share * pitch, sign * rise, Material.SOIL) for rise in heights for share, sign in flanks]


def _field_width(rng: np.random.Generator, room: float) -> float:
    return rng.uniform(ROOM, min(WIDEST_FIELD, room))
