"""Times the second and the last of a row of syncs against a build of the same scans, and sizes the last epoch.

python benchmarks/sync.py FIRST [LATER] [--epochs N] [--runs N]

Each is a folder of LAZ files. LATER is synced again and again, with a byte of its headers changed to make it new.
"""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from build import RAILTWIN, run

from twin.store import Twin

SOFTWARE_END = 89  # the last byte of a LAS header's generating software


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=Path)
    parser.add_argument("later", type=Path, nargs="?", help="by default, the first")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        twin, other, scans = (Path(scratch, name) for name in ("twin", "other", "scans"))
        run(RAILTWIN, "build", options.first, "-o", twin)
        shutil.copytree(options.later or options.first, scans, copy_function=shutil.copyfile)
        for number in range(2, options.epochs + 1):
            for path in scans.glob("*.laz"):
                with path.open("r+b") as file:
                    file.seek(SOFTWARE_END)
                    file.write(bytes([ord("A") + number % 60]))
            if number in (2, options.epochs):
                rounds = []
                for _ in range(options.runs):
                    built = run(RAILTWIN, "build", scans, "-o", other)
                    shutil.rmtree(other)
                    rounds.append((built, run(RAILTWIN, "sync", shutil.copytree(twin, other), scans)))
                    shutil.rmtree(other)
                clock, cpu = (statistics.median(sync[i] / build[i] for build, sync in rounds) for i in (0, 1))
                print(f"epoch {number}: {clock:.2f} x a build on the clock, {cpu:.2f} x in CPU time", flush=True)
            run(RAILTWIN, "sync", twin, scans)
        opened = Twin(twin)
        size = sum(path.stat().st_size for path in opened.folders[-1].iterdir())
        share = size / sum(source.size for source in opened.manifest.epochs[-1].sources)
        print(f"epoch {len(opened.folders)} takes {size / 1e6:.2f} MB, {share:.1%} of its scans")


if __name__ == "__main__":
    main()
