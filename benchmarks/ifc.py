"""Times the writing of a twin's IFC file against reading its scans with laspy, in CPU time.

python benchmarks/ifc.py TWIN
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import laspy

from exporters.ifc import write_ifc
from twin.store import MODEL, Twin

RUNS = 5


def main() -> None:
    twin = Twin(sys.argv[1])
    assets, times = twin.assets, []
    start = time.process_time()
    for source in twin.manifest.epochs[-1].sources:
        laspy.read(source.path)
    read = time.process_time() - start
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, MODEL)
        for _ in range(RUNS):
            start = time.process_time()
            write_ifc(twin.manifest, assets, path)
            times.append(time.process_time() - start)
        size = path.stat().st_size / 1e6
    write = statistics.median(times)
    print(f"{len(assets.named())} assets, {size:.1f} MB, {write:.3f} s of CPU, {write / read:.3f} x the read")


if __name__ == "__main__":
    main()
