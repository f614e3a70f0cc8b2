"""A square of a national airborne survey: fields, woods, villages and roads, with one railway through it.

The railway's corridor is ray-cast. The land around it is a height field, sampled along the lines of three strips.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import laspy
import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from ontology.alignment import Floats
from twin.simulate import SCENES, SENSORS, Scene, survey
from twin.simulate.scene import Line
from twin.simulate.scenes import Site

SIDE = 1000.0  # m, at scale 1
CORNER = np.array([500_000.0, 5_600_000.0])  # in EPSG:25832
STRIPS, SWATH = 3, 0.48  # flown along x; the width of each as a share of the side, which gives 30 % of overlap
PULSES = 13.0  # per m² in one strip
CORRIDOR_DENSITY = 18.0  # points/m², the tile's mean
RASTER = 2.0  # m, of the terrain
PARCEL = 150.0, 100.0  # m
PASTURE, PLOUGHED, CROP, WOOD, VILLAGE = range(5)
SHARES = 0.27, 0.18, 0.2, 0.2, 0.15
REFLECTANCE = np.array([110, 70, 95, 45, 85])  # of 255
PLOT, STAND = 25.0, 7.0  # m of a house and of a tree


class Land:
    """Places are in metres from the tile's corner."""

    def __init__(self, scene: Scene, side: float, rng: np.random.Generator) -> None:
        self.rng, self.corridor = rng, scene.corridor
        self.turn = np.exp(1j * rng.uniform(0, np.pi))
        self.chance = rng.random((4, 256, 256), np.float32)
        self.uses = rng.choice(len(SHARES), (256, 256), p=SHARES)
        stations, count = np.arange(scene.length), int(side / RASTER) + 2
        places = CORNER + RASTER * np.indices((count, count)).reshape(2, -1).T
        station, offset = Line(stations, *scene.axis.plan(stations)[:2]).locate(places)
        edge = offset.clip(*scene.corridor)
        beside = scene.frames(station, edge, grounded=True).at[:, 2].reshape(count, count)
        hills = gaussian_filter(rng.normal(size=beside.shape), 70 / RASTER)
        away = (abs(offset - edge) / 80).clip(0, 1).reshape(count, count)
        far = gaussian_filter(beside, 40 / RASTER) + 4 * hills / hills.std()
        self.ground, self.offset = beside + away * (far - beside), offset.reshape(count, count)

    def beyond(self, x: Floats, y: Floats) -> Floats:
        """Metres outside the railway's corridor."""
        offset = map_coordinates(self.offset, [x / RASTER, y / RASTER], order=1)
        return np.maximum(self.corridor[0] - offset, offset - self.corridor[1])

    def echoes(self, x: Floats, y: Floats) -> tuple[Floats, np.ndarray]:
        """The heights of each pulse's three echoes, first to last and NaN for none; and the land's use."""
        turned = (x + 1j * y) * self.turn
        (i, u), (j, v) = np.divmod(turned.real, PARCEL[0]), np.divmod(turned.imag, PARCEL[1])
        use, noise = self.uses[i.astype(int), j.astype(int)], self.rng.random((4, len(x)), np.float32)
        relief = np.select(
            [use == PLOUGHED, use == CROP],
            [
                0.09 * np.sin(2 * np.pi * v / 0.75),  # potato ridges
                0.5 * noise[0] * (abs(abs(v % 18 - 9) - 0.9) > 0.2),  # with a tractor's wheel tracks, 1.8 m apart
            ],
            0.06 * noise[0],
        )
        road = np.minimum(np.where(j % 2, np.inf, abs(v - 6)), np.where(i % 3, np.inf, abs(u - 6)))
        verge = np.where(use == VILLAGE, 0.2, -0.4 * np.exp(-(((road - 4.7) / 0.6) ** 2)))  # a pavement or a ditch
        relief = np.select([road < 3, road < 6], [0.15 - 0.025 * road, verge], relief)
        free = (road > 6) & (self.beyond(x, y) > 2)
        a, b, size, chance = self._nearest(turned, PLOT, 4.0)
        house = free & (use == VILLAGE) & (chance < 0.75) & (abs(a) < 5 + 4 * size) & (abs(b) < 4.5)
        relief = np.where(house, 3 + 4 * size + 0.8 * (4.5 - abs(b)), relief)
        a, b, size, chance = self._nearest(turned, STAND, 1.5)
        planted = np.select([use == WOOD, v > PARCEL[1] - STAND, use == VILLAGE], [0.95, 0.6, 0.15], 0.003)
        inside = 1 - (a * a + b * b) / (2.5 + 1.5 * size) ** 2
        crown = (6 + 16 * size) * (0.6 + 0.4 * np.sqrt(inside.clip(0))) - 1.5 * noise[1] ** 2
        tree = free & ~house & (chance < planted) & (inside > 0)
        heights = [
            np.where(tree, crown, np.nan),
            np.where(tree & (noise[2] < 0.45), crown * (0.3 + noise[2]), np.nan),
            np.where(tree & (noise[3] < 0.5), np.nan, relief),
        ]
        return np.column_stack(heights) + map_coordinates(self.ground, [x / RASTER, y / RASTER], order=1)[:, None], use

    def _nearest(self, turned: np.ndarray, step: float, jitter: float) -> tuple[Floats, Floats, Floats, Floats]:
        """For things on a jittered grid: both offsets from the cell's own, and two random numbers of that cell."""
        (i, a), (j, b) = np.divmod(turned.real, step), np.divmod(turned.imag, step)
        da, db, size, chance = self.chance[:, i.astype(int) % 256, j.astype(int) % 256]
        return a - step / 2 + jitter * (da - 0.5), b - step / 2 + jitter * (db - 0.5), size, chance


def aerial_tile(out: Path, seed: int, scale: float) -> None:
    """One file, strip after strip in the order of the pulses, with several echoes in trees."""
    rng, side = np.random.default_rng(seed), max(SIDE * np.sqrt(scale), 100.0)
    start = CORNER + side * np.array([-0.1, 0.3])
    scene = SCENES["mainline"].make(Site(1.4 * side, seed, 1.435, (*start, 120.0), 0.3))
    with TemporaryDirectory(dir=out) as scratch:
        survey(scene, scratch, sensor="aircraft", density=CORRIDOR_DENSITY, crs="EPSG:25832", labels=False)
        tiles = [laspy.read(path) for path in sorted(Path(scratch).glob("*.laz"))]
        truth = json.loads(Path(scratch, "truth.json").read_text())
    railway = np.vstack([np.column_stack([tile.xyz - (*CORNER, 0), tile.intensity]) for tile in tiles])
    railway = railway[_inside(railway[:, :2] + CORNER, side)]
    land, header, spacing = Land(scene, side, rng), tiles[0].header, PULSES**-0.5
    header.offsets = np.array([*CORNER, 0.0])
    middles = side * np.linspace(0.5 / STRIPS, 1 - 0.5 / STRIPS, STRIPS)
    reach = abs(railway[:, 1:2] - middles) <= SWATH * side / 2
    seen_from = (reach * rng.random(reach.shape)).argmax(axis=1)
    with laspy.open(out / "tile.laz", mode="w", header=header) as writer:
        for strip, middle in enumerate(middles):
            across = np.arange(max(0, middle - SWATH * side / 2), min(side, middle + SWATH * side / 2), spacing)
            blocks = np.array_split(np.arange(0, side, spacing), 20)
            for lines in blocks[:: (-1) ** strip]:
                x = lines.repeat(len(across)) + rng.uniform(0, spacing / 4, len(lines) * len(across))
                y = (across + rng.uniform(0, spacing, (len(lines), 1))).ravel().clip(0, side)
                rows = (seen_from == strip) & (railway[:, 0] >= lines[0]) & (railway[:, 0] < lines[-1] + spacing)
                points = _records(land, x, y, railway[rows], header)
                line = ((np.asarray(points.x) - CORNER[0]) // spacing).clip(*(lines[[0, -1]] / spacing).round())
                flown = (-1) ** strip * line + (np.asarray(points.y) - CORNER[1]) / side
                points.gps_time = tiles[0].gps_time[0] + 300 * (strip + 1) + flown * spacing / SENSORS["aircraft"].speed
                points.point_source_id[:] = strip + 1
                writer.write_points(points[np.argsort(points.gps_time, kind="stable")])
        total = writer.header.point_count
    (out / "truth.json").write_text(json.dumps(_cropped(truth, side) | {"points": int(total)}))


def _records(land: Land, x: Floats, y: Floats, railway: Floats, header: laspy.LasHeader) -> laspy.ScaleAwarePointRecord:
    outside = land.beyond(x, y) > 0
    heights, use = land.echoes(x[outside], y[outside])
    found = np.isfinite(heights)
    pulse, single = found.nonzero()[0], np.ones(len(railway), np.uint8)
    z = heights[found] + land.rng.normal(0, SENSORS["aircraft"].noise, len(pulse))
    shade = (REFLECTANCE[use[pulse]] * np.exp(0.3 * land.rng.standard_normal(len(pulse)))).clip(1, 255).round() * 256
    rows = np.vstack([np.column_stack([x[outside][pulse], y[outside][pulse], z, shade]), railway])
    points = laspy.ScaleAwarePointRecord.zeros(len(rows), header=header)
    points.X, points.Y, points.Z = np.rint(rows[:, :3] / header.scales).astype(np.int32).T
    points.intensity = rows[:, 3].astype(np.uint16)
    points.return_number = np.r_[found.cumsum(axis=1)[found], single]
    points.number_of_returns = np.r_[found.sum(axis=1)[pulse], single]
    return points


def _inside(places: Floats, side: float) -> np.ndarray:
    return (abs(np.asarray(places)[..., :2] - CORNER - side / 2) < side / 2).all(axis=-1)


def _cropped(truth: dict[str, Any], side: float) -> dict[str, Any]:
    """What lies off the tile was not seen."""
    for group, place in ("tracks", "centreline"), ("wires", "path"), ("masts", "base"), ("objects", "position"):
        for entry in truth[group]:
            entry["seen"] = (np.array(entry["seen"]) & _inside(entry[place], side)).tolist()
    return truth
