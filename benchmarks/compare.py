"""Times `railtwin compare` against the same jobs with laspy and py4dgeo or Open3D, and checks that they agree.

python benchmarks/compare.py [A B] [--every N] [--length METRES] [--python PATH] [--runs N] [--method m3c2|c2c]
"""

import argparse
import contextlib
import os
import statistics
import sys
import tempfile
from pathlib import Path

import laspy
import numpy as np
from build import RAILTWIN, run

from twin.scans.files import find_scans

NORMAL_RADIUS, RADIUS, DEPTH = 0.3, 0.15, 1.0
AGREEMENT = 0.001  # m

READ = """
import glob, os, sys, laspy, numpy as np
def read(name):
    parts = [laspy.read(each) for each in (sorted(glob.glob(name + "/*.laz")) if os.path.isdir(name) else [name])]
    return parts, np.vstack([part.xyz for part in parts])
(parts, a), b = read(sys.argv[1]), read(sys.argv[2])[1]
parts, cores = read(sys.argv[4]) if sys.argv[4:] else (parts, a)
"""
JOBS = {
    "m3c2": f"""
import py4dgeo
distance, more = py4dgeo.M3C2(
    epochs=(py4dgeo.Epoch(a), py4dgeo.Epoch(b)), corepoints=cores,
    normal_radii=[{NORMAL_RADIUS}], cyl_radius={RADIUS}, max_distance={DEPTH},
).run()
lod = more["lodetection"]
""",
    "c2c": """
import open3d
one, other = (open3d.geometry.PointCloud(open3d.utility.Vector3dVector(each - a[0])) for each in (cores, b))
distance = np.asarray(one.compute_point_cloud_distance(other))
lod = np.full(len(distance), 0.1)
""",
}
WRITE = """
header, records = parts[0].header, np.concatenate([part.points.array for part in parts])
out = laspy.LasData(header, laspy.PackedPointRecord(records, header.point_format))
out.xyz = cores
out.add_extra_dims([laspy.ExtraBytesParams(*each) for each in (("distance", "f4"), ("lod", "f4"), ("state", "u1"))])
out.distance, out.lod, out.state = distance, lod, np.where(np.isnan(lod), 2, abs(distance) > lod)
out.write(sys.argv[3])
"""


def thinned(scans: Path, every: int, path: Path) -> Path:
    parts = [laspy.read(each) for each in find_scans(scans)]
    records = np.concatenate([part.points.array[::every] for part in parts])
    out = laspy.LasData(parts[0].header, laspy.PackedPointRecord(records, parts[0].header.point_format))
    out.xyz = np.vstack([part.xyz[::every] for part in parts])
    out.write(path)
    return path


def agreement(ours: Path, theirs: Path) -> str:
    one, other = (np.asarray(laspy.read(path).distance) for path in (ours, theirs))
    both = np.isfinite(one) & np.isfinite(other)
    signed, sizes = (np.mean(abs(each)[both] <= AGREEMENT) for each in (one - other, abs(one) - abs(other)))
    return f"both give a distance at {both.mean():.1%} of {len(one):,}; {signed:.2%} agree to 1 mm, {sizes:.2%} in size"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clouds", nargs="*", type=Path, help="LAZ files or folders; by default two simulated scans")
    parser.add_argument("--every", type=int, default=20, help="take one point of A in so many as a core point")
    parser.add_argument("--length", type=float, default=350)
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has py4dgeo and open3d")
    parser.add_argument("--method", choices=JOBS, default="m3c2")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    clouds, python = [each.resolve() for each in options.clouds], Path(options.python).absolute()
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(scratch := Path(name)):  # py4dgeo leaves a log
        a, b = clouds or (scratch / "a", scratch / "b")
        for path, density in () if clouds else ((a, 350), (b, 290)):
            run(RAILTWIN, "simulate", path, "--length", options.length, "--density", density, "--no-labels")
        core = [thinned(a, options.every, scratch / "core.laz")] if options.every > 1 else []
        ours = [RAILTWIN, "compare", a, b, "-o", "ours.laz", "--method", options.method, *(core and ["--core", *core])]
        if options.method == "m3c2":
            ours += ["--normal-radius", NORMAL_RADIUS, "--radius", RADIUS, "--depth", DEPTH]
        theirs = [python, "-c", READ + JOBS[options.method] + WRITE, a, b, "theirs.laz", *core]
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or it is the compiling of imports that is timed
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(scratch / "bytecode"))
        run(*ours), run(*theirs)
        rounds = [{"railtwin": run(*ours), "the other": run(*theirs)} for _ in range(options.runs)]
        print(agreement(scratch / "ours.laz", scratch / "theirs.laz"))
    for name in rounds[0]:
        clock, cpu, memory = map(statistics.median, zip(*(each[name] for each in rounds), strict=True))
        print(f"{name:12}{clock:7.2f} s {cpu:7.2f} s of CPU {memory:6.0f} MB")
    clock, cpu = (statistics.median(each["the other"][i] / each["railtwin"][i] for each in rounds) for i in (0, 1))
    print(f"railtwin is {clock:.2f} x as fast by the clock, and {cpu:.2f} x by CPU time")


if __name__ == "__main__":
    main()
