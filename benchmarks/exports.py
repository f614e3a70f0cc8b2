"""Times each export against a process that only reads the twin's scans with laspy and writes them again.

python benchmarks/exports.py TWIN [--runs N] [--endings .laz .gpkg]
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from build import run

from twin.exporting import ENDINGS
from twin.store import Twin

COPY = "import sys, laspy\nfor path in sys.argv[2:]: laspy.read(path).write(sys.argv[1])"
EXPORT = "import sys\nfrom twin.exporting import export\nexport(sys.argv[1], sys.argv[2])"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("twin", type=Path, help="a twin whose scans are where it was built from")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--endings", nargs="+", default=ENDINGS)
    options = parser.parse_args()
    scans = [source.path for source in Twin(options.twin).manifest.epochs[-1].sources]
    rounds, sizes = [], {}
    for _ in range(options.runs):
        with tempfile.TemporaryDirectory() as scratch:
            rounds.append({"laspy": run(sys.executable, "-c", COPY, Path(scratch, "copy.laz"), *scans)})
            for ending in options.endings:
                file = Path(scratch, f"export{ending}")
                rounds[-1][ending] = run(sys.executable, "-c", EXPORT, options.twin, file)
                sizes[ending] = f"{file.stat().st_size / 1e6:7.1f} MB written"
    for name in rounds[0]:
        clock, cpu, memory = map(statistics.median, zip(*(each[name] for each in rounds), strict=True))
        ratio, load = (statistics.median(each[name][i] / each["laspy"][i] for each in rounds) for i in (0, 1))
        times = f"{clock:6.2f} s {ratio:5.2f} x {cpu:7.2f} s of CPU {load:5.2f} x"
        print(f"{name:9}{times} {memory:6.0f} MB of memory {sizes.get(name, '')}")


if __name__ == "__main__":
    main()
