"""The surveys that are timed. Each maker fills a new folder from a seed, with some 20 million points at scale 1."""

import json
import shutil
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import laspy
import numpy as np

import twin
from benchmarks.countryside import aerial_tile
from twin.simulate import SCENES

LINE = 2000.0  # m of main line that hold 20 million points
STRIP_MISFIT = 0.008  # m in each axis that strip adjustment leaves between a drone's passes


def line(out: Path, seed: int, scale: float, length: float = LINE, scene: str = "mainline", **options: object) -> Path:
    """Tiles in scan order, as `railtwin simulate` writes them."""
    length = max(length * scale, SCENES[scene].shortest)
    return twin.simulate(out, scene=scene, length=length, seed=seed, **{"labels": False} | options)


def one_file(out: Path, seed: int, scale: float, length: float = LINE) -> None:
    with TemporaryDirectory(dir=out) as scratch:
        tiles = line(Path(scratch), seed, scale, length)
        header = _header(tiles)
        with laspy.open(out / "survey.laz", mode="w", header=header) as writer:
            for points in _points(tiles, header):
                writer.write_points(points)
        shutil.copy(tiles / "truth.json", out)


def shuffled(out: Path, seed: int, scale: float) -> None:
    """One file in no order at all, as hashing and some thinning tools leave it."""
    one_file(out, seed, scale)
    scan = laspy.read(out / "survey.laz")
    scan.points = scan.points[np.random.default_rng(seed).permutation(len(scan))]
    scan.write(out / "survey.laz")


def strips(out: Path, seed: int, scale: float) -> None:
    """Two drone flights, each out and back. A strip is a file as long as the line, and lies a little off the rest."""
    rng, number, total = np.random.default_rng(seed), 0, 0
    for density in (150, 145):
        with TemporaryDirectory(dir=out) as scratch:
            tiles = line(Path(scratch), seed, scale, sensor="drone", density=density)
            header, truth = _header(tiles), json.loads((tiles / "truth.json").read_text())
            records = np.concatenate([points.array for points in _points(tiles, header)])
        times = records["gps_time"]
        outward = times < (times.min() + times.max()) / 2
        for strip in (records[outward], records[~outward][::-1].copy()):
            number, total = number + 1, total + len(strip)
            strip["gps_time"] = times.min() + number * np.ptp(times) + abs(strip["gps_time"] - strip["gps_time"][0])
            strip["point_source_id"] = number
            for axis, steps in zip("XYZ", rng.normal(0, STRIP_MISFIT, 3) / header.scales, strict=True):
                strip[axis] += round(steps)
            points = laspy.PackedPointRecord(strip, header.point_format)
            laspy.LasData(deepcopy(header), points).write(out / f"strip-{number}.laz")
    (out / "truth.json").write_text(json.dumps(truth | {"points": total}))


def dense(out: Path, seed: int, scale: float) -> None:
    """60 m at 10,000 points/m². The scene can be no shorter, so a smaller scale thins it."""
    line(out, seed, max(scale, 1), 60, density=max(10_000 * min(scale, 1), 50))


def _header(tiles: Path) -> laspy.LasHeader:
    with laspy.open(min(tiles.glob("*.laz"))) as reader:
        return reader.header


def _points(tiles: Path, header: laspy.LasHeader) -> Iterator[laspy.ScaleAwarePointRecord]:
    for path in sorted(tiles.glob("*.laz")):
        points = laspy.read(path).points
        points.change_scaling(offsets=header.offsets)
        yield points


AWKWARD: dict[str, Callable[[Path, int, float], object]] = {
    "one-file": one_file,
    "shuffled": shuffled,
    "strips": strips,
    "dense": dense,
    "yard": partial(line, length=SCENES["yard"].length, scene="yard", density=315),
    "aerial": aerial_tile,
}
