"""Times `railtwin build` against a process that only reads the same files with laspy.

python benchmarks/build.py [SURVEY] [--length METRES] [--seed N] [--runs N]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RAILTWIN = str(Path(sys.executable).with_name("railtwin"))
READ = "import sys, laspy\nfor path in sys.argv[1:]: laspy.read(path)"
BUILD = "import sys, twin\ntwin.build(sys.argv[1], sys.argv[2])"


def run(*command: object) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU, and peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("survey", nargs="?", type=Path, help="a folder of LAZ files; by default a simulated main line")
    parser.add_argument("--length", type=float, default=2000)
    parser.add_argument("--seed", type=int, default=time.time_ns() % 10_000)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        survey = options.survey or Path(scratch, "survey")
        if not options.survey:
            print(f"simulating {options.length:g} m with seed {options.seed}")
            run(RAILTWIN, "simulate", survey, "--length", options.length, "--seed", options.seed, "--no-labels")
        run(RAILTWIN, "build", survey, "-o", Path(scratch, "warm"))
        rounds = [
            {
                "laspy.read": run(sys.executable, "-c", READ, *sorted(survey.glob("*.laz"))),
                "command": run(RAILTWIN, "build", survey, "-o", Path(scratch, f"command-{i}")),
                "Python": run(sys.executable, "-c", BUILD, survey, Path(scratch, f"python-{i}")),
            }
            for i in range(options.runs)
        ]
    for name in rounds[0]:
        clock, cpu, memory = map(statistics.median, zip(*(each[name] for each in rounds), strict=True))
        ratio = statistics.median(each[name][0] / each["laspy.read"][0] for each in rounds)
        print(f"{name:12}{clock:7.2f} s {ratio:6.2f} x the read {cpu:7.2f} s of CPU {memory:6.0f} MB")


if __name__ == "__main__":
    main()
