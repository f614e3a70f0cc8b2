"""A town with no railway, but with much that is long, straight and parallel. Sizes are in m, and the usual ones."""

from collections.abc import Iterator

import numpy as np

from twin.simulate.materials import Material
from twin.simulate.mesh import Label
from twin.simulate.plots import Plot, Section, along_axis, fill_beside, mirrored, width_of
from twin.simulate.scene import Scene
from twin.simulate.streets import LINE_WIDTH, PAINT_DEPTH, half_street, lay_street

ROOM = 18.0  # the widest street, which is more than any other band needs
MARGIN = 2.0  # between a building and the edge of its band
WIDEST_HALL = 45.0
BAY_WIDTH, BAY_DEPTH, AISLE = 2.5, 5.0, 6.0  # of a car park
CAR = 1.8, 4.3, 1.45  # its width, length and height
PANEL_TILT = 0.3  # rad
HEDGE_WIDTHS, HEDGE_HEIGHTS = (0.5, 1.5), (0.8, 2.2)


def add_town(scene: Scene) -> None:
    """A street along the axis, and blocks to either side."""
    half = half_street(scene.rng)
    lay_street(along_axis(scene), -width_of(half), half)
    bands = _street, _street, _houses, _houses, _halls, _halls, _car_park, _solar_field, _wall, hedge, _pipes
    fill_beside(scene, width_of(half), bands, ROOM)


def hedge(plot: Plot, rng: np.random.Generator, v: float, room: float) -> float:
    """A clipped hedge on grass, with some trees."""
    width, height = rng.uniform(*HEDGE_WIDTHS), rng.uniform(*HEDGE_HEIGHTS)
    plot.lay(v + MARGIN, _block(width, height, Material.LEAVES), Label.VEGETATION)
    for u in rng.uniform(0, plot.length, rng.poisson(plot.length / 30)):
        plot.plant(u, v + MARGIN, rng.uniform(1.5, 4), rng)
    return plot.lay(v, [(width + 2 * MARGIN, 0, Material.GRASS)])


def _street(plot: Plot, rng: np.random.Generator, v: float, room: float) -> float:
    return lay_street(plot, v, half_street(rng))


def _houses(plot: Plot, rng: np.random.Generator, v: float, room: float) -> float:
    """Pitched roofs with a gutter at each eave, from single houses to terraces."""
    depth = rng.uniform(7, 12)
    for span in _spans(plot, rng, (9, 50)):
        slope: Section = [(0.15, 0, Material.STEEL), (0, -0.08, Material.STEEL)]
        slope.append((depth / 2 - 0.15, depth / 2 * np.tan(rng.uniform(0.3, 0.8)), Material.ROOF_TILE))
        _building(plot, v + MARGIN, span, rng.uniform(3, 9), slope + mirrored(slope))
    return plot.lay(v, [(depth + 2 * MARGIN, 0, Material.GRASS)])


def _halls(plot: Plot, rng: np.random.Generator, v: float, room: float) -> float:
    """Large roofs: flat with a parapet, perhaps under solar panels, or of sheets with ribs as high as rails."""
    depth = rng.uniform(12, min(WIDEST_HALL, room - 2 * MARGIN))
    for span in _spans(plot, rng, (25, 140)):
        eaves, kind = rng.uniform(4, 12), rng.choice(["flat", "solar", "ribbed"])
        if kind == "ribbed":
            count = round(depth / 2 / rng.uniform(0.5, 2.0))
            rib, fall = _block(0.08, rng.uniform(0.04, 0.16), Material.SHEET_METAL), rng.uniform(0.02, 0.15)
            sheet = depth / 2 / count - width_of(rib)
            half = count * [*rib, (sheet, fall * sheet, Material.SHEET_METAL)]
        else:
            half = _block(0.3, rng.uniform(0.1, 0.5), Material.CONCRETE)
            half.append((depth / 2 - width_of(half), 0, Material.ROOFING_FELT))
        _building(plot, v + MARGIN, span, eaves, half + mirrored(half))
        if kind == "solar":
            _panels(plot, rng, (v + MARGIN + 1, v + MARGIN + depth - 1), (span[0] + 1, span[1] - 1), eaves + 0.05, 1.0)
    return plot.lay(v, [(depth + 2 * MARGIN, 0, Material.ASPHALT)])


def _car_park(plot: Plot, rng: np.random.Generator, v: float, room: float) -> float:
    """An aisle between two rows of painted bays, some with cars."""
    lines, taken = np.arange(MARGIN, plot.length - MARGIN, BAY_WIDTH), rng.uniform(0.1, 0.8)
    for row in (v, v + BAY_DEPTH + AISLE):
        for u in lines:
            plot.lay(row, [(BAY_DEPTH, 0, Material.PAINT)], height=PAINT_DEPTH, span=(u, u + LINE_WIDTH))
        cars = lines[:-1][rng.random(len(lines) - 1) < taken] + BAY_WIDTH / 2
        plot.stand(cars, row + BAY_DEPTH / 2, CAR, Label.VEHICLE)
    return plot.lay(v, [(2 * BAY_DEPTH + AISLE, 0, Material.ASPHALT)])


def _solar_field(plot: Plot, rng: np.random.Generator, v: float, room: float) -> float:
    width = rng.uniform(ROOM, min(2 * ROOM, room))
    _panels(plot, rng, (v + 1, v + width - 1), (MARGIN, plot.length - MARGIN), 0.6, rng.uniform(1.0, 3.3))
    return plot.lay(v, [(width, 0, Material.GRASS)])


def _wall(plot: Plot, rng: np.random.Generator, v: float, room: float) -> float:
    """A gravel path between two walls, from mere edging stones to head height."""
    path = rng.uniform(0.6, 2.0)
    for left in (v + MARGIN, v + MARGIN + path):
        plot.lay(left, _block(0.2, np.exp(rng.uniform(np.log(0.06), np.log(2))), Material.CONCRETE), Label.STRUCTURE)
    return plot.lay(v, [(MARGIN, 0, Material.GRASS), (path, 0, Material.GRAVEL), (MARGIN, 0, Material.GRASS)])


def _pipes(plot: Plot, rng: np.random.Generator, v: float, room: float) -> float:
    """Two to five pipes side by side, on low supports."""
    count, pitch, radius = int(rng.integers(2, 6)), rng.uniform(0.6, 1.7), rng.uniform(0.06, 0.25)
    rest, width = rng.uniform(0.1, 0.8), count * pitch
    ring = radius * np.exp(1j * np.linspace(-np.pi / 2, 3 * np.pi / 2, 9))
    section: Section = [(step.real, step.imag, Material.STEEL) for step in np.diff(ring)]
    span = rng.uniform(0, 0.3) * plot.length, rng.uniform(0.7, 1) * plot.length
    for number in range(count):
        plot.lay(v + MARGIN + (number + 0.5) * pitch, section, Label.OTHER, height=rest, span=span)
    plot.stand(np.arange(*span, 6.0), v + MARGIN + width / 2, (0.3, width, rest), Label.STRUCTURE)
    return plot.lay(v, [(width + 2 * MARGIN, 0, Material.GRAVEL)])


def _panels(
    plot: Plot,
    rng: np.random.Generator,
    across: tuple[float, float],
    span: tuple[float, float],
    height: float,
    slant: float,
) -> None:
    """Rows of tilted panels, each `slant` m from its lower edge at `height` to its upper."""
    panel: Section = [(slant * np.cos(PANEL_TILT), slant * np.sin(PANEL_TILT), Material.SOLAR_PANEL)]
    for v in np.arange(across[0], across[1] - slant, slant * rng.uniform(1.3, 1.9)):
        plot.lay(v, panel, Label.OTHER, height=height, span=span)


def _building(plot: Plot, v: float, span: tuple[float, float], eaves: float, roof: Section) -> None:
    """A roof on two long walls, with an end wall up to the eaves at each end."""
    walls: Section = [(0, eaves, Material.CONCRETE), *roof, (0, -eaves, Material.CONCRETE)]
    plot.lay(v, walls, Label.STRUCTURE, span=span)
    plot.stand(np.array(span), v + width_of(roof) / 2, (0.1, width_of(roof), eaves - 0.1), Label.STRUCTURE)


def _block(width: float, height: float, material: Material) -> Section:
    return [(0, height, material), (width, 0, material), (0, -height, material)]


def _spans(plot: Plot, rng: np.random.Generator, lengths: tuple[float, float]) -> Iterator[tuple[float, float]]:
    """Where the buildings of a row start and end."""
    end = 0.0
    while (start := end + rng.uniform(3, 10)) + lengths[0] + MARGIN < plot.length:
        end = min(start + rng.uniform(*lengths), plot.length - MARGIN)
        yield start, end
