"""Scans that are not LAS, written and read by the usual library of each format."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import plyfile
import pypcd4

from benchmarks import peers
from benchmarks.bench import Bench, size_of
from benchmarks.surveys import line
from benchmarks.timing import Job, Lines
from benchmarks.twins import building
from twin.runtime.optional import require

LENGTH = 500.0  # m, for 5 million points
OURS = "from twin.scans.survey import open_survey\nfor chunk in open_survey(path).chunks(): pass"
READERS = {
    "scan.e57": ("pye57", "pye57.E57(path).read_scan(0, ignore_missing_fields=True)"),
    "scan.ply": ("plyfile", "plyfile.PlyData.read(path)['vertex'].data.copy()"),
    "scan.pcd": ("pypcd4", "pypcd4.PointCloud.from_path(path).numpy()"),
    "compressed.pcd": ("pypcd4", "pypcd4.PointCloud.from_path(path).numpy()"),
    "scan.xyz": ("numpy", "numpy.loadtxt(path)"),
}


def formats(bench: Bench) -> Lines:
    """A build's read of E57, PLY, PCD and text against the library's own, and the whole build."""
    folder = bench.made("formats", _write)
    for name, (library, call) in READERS.items():
        theirs = Job(library, _reading(folder / name, f"import {library}; {call}"))
        ours = Job("check and decode", _reading(folder / name, OURS), theirs)
        yield from bench.timed(f"{name}, {size_of(folder / name)}", theirs, ours, building(folder / name, theirs))


def _reading(path: Path, code: str) -> list[object]:
    return [sys.executable, "-c", f"path = {str(path)!r}\n{code}"]


def _write(out: Path, seed: int, scale: float) -> None:
    """In local coordinates, which single precision holds."""
    with TemporaryDirectory(dir=out) as scratch:
        xyz = peers.places(line(Path(scratch), seed, scale, LENGTH, crs=None))
    with require("pye57", "writing E57").E57(str(out / "scan.e57"), mode="w") as file:
        file.write_scan_raw({f"cartesian{axis}": values.copy() for axis, values in zip("XYZ", xyz.T, strict=True)})
    vertices = xyz.astype("<f4", order="C").view([(axis, "<f4") for axis in "xyz"]).ravel()
    plyfile.PlyData([plyfile.PlyElement.describe(vertices, "vertex")]).write(out / "scan.ply")
    for name, encoding in (("scan", pypcd4.Encoding.BINARY), ("compressed", pypcd4.Encoding.BINARY_COMPRESSED)):
        pypcd4.PointCloud.from_xyz_points(xyz).save(out / f"{name}.pcd", encoding)
    np.savetxt(out / "scan.xyz", xyz, "%.3f")
