"""Times each of a row of syncs against a build of the same scans, and sizes their epochs.

python benchmarks/sync.py [--length METRES] [--epochs N] [--runs N]
"""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from build import RAILTWIN, run

from twin.simulate import SCENES
from twin.simulate.later import Later
from twin.simulate.scenes import Site
from twin.store import Twin

ORIGIN = 500_000.0, 5_400_000.0, 120.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--length", type=float, default=2000)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--runs", type=int, default=3, help="of the second and the last sync")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        twin, other, scans = (Path(scratch, name) for name in ("twin", "other", "scans"))
        for number in range(1, options.epochs + 1):
            shutil.rmtree(scans, ignore_errors=True)
            scene = SCENES["mainline"].make(Site(options.length, 1, 1.435, ORIGIN, None))
            later = Later(scene, offset=(0.01 * (number % 3), 0.01 * (number % 2), 0), drift=0.003, visit=number)
            later.survey(scans, crs="EPSG:25832", labels=False)
            date = "--date", f"{2020 + number}-06-01"
            if number in (2, options.epochs):
                rounds = []
                for _ in range(options.runs):
                    built = run(RAILTWIN, "build", scans, "-o", other)
                    shutil.rmtree(other)
                    rounds.append((built, run(RAILTWIN, "sync", shutil.copytree(twin, other), scans, *date)))
                    shutil.rmtree(other)
                clock, cpu = (statistics.median(sync[i] / build[i] for build, sync in rounds) for i in (0, 1))
                print(f"epoch {number}: {clock:.2f} x a build on the clock, {cpu:.2f} x in CPU time", flush=True)
            run(RAILTWIN, *(("build", scans, "-o", twin) if number == 1 else ("sync", twin, scans)), *date)
        opened = Twin(twin)
        size = sum(path.stat().st_size for path in opened.folders[-1].iterdir())
        share = size / sum(source.size for source in opened.manifest.epochs[-1].sources)
        print(f"the last epoch takes {size / 1e6:.2f} MB, {share:.1%} of its scans")


if __name__ == "__main__":
    main()
