"""Prints the cost of one command: `python meter.py "PID ..." COMMAND...`. The PIDs work for it, as a cluster does.

This is a small process of its own, since a child's peak memory starts from its parent's.
"""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

LOOK_EVERY = 0.1  # s at first; a look takes some milliseconds, and the system knows a single process's peak exactly
SLOWEST = 0.5  # s between looks later on, as they take a core from the job


def resident(roots: list[psutil.Process]) -> int:
    """Bytes, with all that they started."""
    total = 0
    for root in roots:
        with suppress(psutil.Error):
            for process in (root, *root.children(recursive=True)):
                total += process.memory_info().rss
    return total


def peak_resident(root: psutil.Process) -> int:
    """Bytes: the sum of the peaks so far of a process and of those that it has running. 0 but on Linux."""
    paths = (Path(f"/proc/{each.pid}/status") for each in (root, *root.children(recursive=True)))
    texts = (path.read_text() for path in paths if path.exists())
    return sum(1024 * int(size) for text in texts for size in re.findall(r"VmHWM:\s*(\d+)", text))


def cpu_time(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def main(helpers: list[psutil.Process], command: list[str]) -> int:
    totals, ended, before, start = [0], threading.Event(), cpu_time(helpers), time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    watched = [psutil.Process(child.pid), *helpers]

    def watch() -> None:
        while not ended.wait(min(LOOK_EVERY + (time.perf_counter() - start) / 10, SLOWEST)):
            totals.append(resident(watched))

    threading.Thread(target=watch, daemon=True).start()
    _, status, usage = os.wait4(child.pid, 0)
    clock = time.perf_counter() - start
    ended.set()
    peak = max(*totals, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    own = usage.ru_utime + usage.ru_stime
    print(clock, own + cpu_time(helpers) - before, peak / 1e6, own)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main([psutil.Process(int(pid)) for pid in sys.argv[1].split()], sys.argv[2:]))
