"""A real Dask scheduler and workers on loopback, started as the manual says."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

DASK = Path(sys.executable).with_name("dask")
ALONE = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        self.address = until(lambda: json.loads((folder / "scheduler.json").read_text())["address"])

    def add_workers(self, count):
        """With no nanny, so that a killed one stays dead. They have another working folder than the tests."""
        import distributed

        with distributed.Client(self.address, set_as_default=False) as client:
            wanted = len(client.nthreads()) + count
            added = [self._start("worker", self.address, "--nthreads", "1", "--no-nanny") for _ in range(count)]
            client.wait_for_workers(wanted, 60)
        return added

    def _start(self, *arguments):
        with (self.folder / f"{len(self.processes)}.log").open("w") as log:
            self.processes.append(subprocess.Popen([DASK, *arguments, *ALONE], cwd=self.folder, stderr=log))
        return self.processes[-1]


@contextmanager
def cluster(folder, workers=2):
    started = Cluster(folder)
    try:
        started.workers = started.add_workers(workers)
        yield started
    finally:
        for process in started.processes:
            process.kill()
            process.wait()


def until(get, seconds=60):
    deadline = time.monotonic() + seconds
    while True:
        try:
            return get()
        except (OSError, ValueError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
