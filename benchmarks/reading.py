"""Reading, the graph and queries, as ratios within one run: `python benchmarks/reading.py SCAN...`."""

import resource
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

import laspy

import twin
from exporters.graph import write_graph
from twin.queries import shipped_queries
from twin.scans.files import find_scans
from twin.scans.survey import open_survey

REPEATS = 3


def cpu_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def cost(work: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        start = cpu_time()
        work()
        times.append(cpu_time() - start)
    return min(times)


def main(scans: list[str]) -> None:
    paths = find_scans(scans)
    bare = cost(lambda: deque(map(laspy.read, paths), maxlen=0))
    print(f"{'laspy.read':24}{bare:6.3f} s of CPU")
    with tempfile.TemporaryDirectory() as folder:
        built = twin.build(paths, Path(folder, "twin"))
        command = partial(subprocess.run, check=True, capture_output=True)
        railtwin = [sys.executable, "-m", "twin"]
        jobs = {
            "check and decode": lambda: deque(open_survey(paths).chunks(), maxlen=0),
            "hash": open_survey(paths).sources,
            "write the graph": partial(write_graph, built.manifest, built.assets, Path(folder, "graph.ttl")),
            "railtwin --help": partial(command, [*railtwin, "--help"]),
            **{f"query {name}": partial(command, [*railtwin, "query", built.path, name]) for name in shipped_queries()},
        }
        for name, job in jobs.items():
            seconds = cost(job)
            print(f"{name:24}{seconds:6.3f} s  {seconds / bare:5.2f} of the read")


if __name__ == "__main__":
    main(sys.argv[1:])
