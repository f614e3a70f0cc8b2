"""What the benchmarks measure with, and their inputs. No timing is judged here."""

import json
import subprocess
import sys
from pathlib import Path

import laspy
import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
HOLD = "import subprocess, sys, time; held = b'x' * 100_000_000"

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the benchmarks are for Linux and macOS")


@pytest.fixture(autouse=True)
def checkout(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


def test_peak_memory_counts_child_processes_and_not_the_benchmark_itself(tmp_path):
    from benchmarks.timing import Job

    child = f"{HOLD}; time.sleep(0.7)"
    both = Job("both", [sys.executable, "-c", f"{HOLD}; subprocess.run([sys.executable, '-c', {child!r}])"])
    assert 200 < both.run(tmp_path / "a").memory < 260
    assert Job("bare", [sys.executable, "-c", ""]).run(tmp_path / "b").memory < 40


def test_accuracy_is_the_distance_to_the_true_track_in_sight(tmp_path):
    from benchmarks.scaling import accuracy

    true = {"centreline": [[x, 0, 0] for x in range(20)], "seen": [x < 10 for x in range(20)]}
    (tmp_path / "truth.json").write_text(json.dumps({"tracks": [true]}))
    found = {"centreline": [[x - 0.5, 0.003, 0.004] for x in range(9)]}
    (tmp_path / "assets.json").write_text(json.dumps({"tracks": [found]}))
    assert accuracy(tmp_path, tmp_path) == {"tracks": "1 for 1", "found": "80.0%", "error mm": "5.00"}


def test_the_aerial_tile_is_a_square_of_strips_with_several_echoes(tmp_path):
    from benchmarks.countryside import aerial_tile

    aerial_tile(tmp_path, 3, 0.04)
    scan = laspy.read(tmp_path / "tile.laz")
    assert np.ptp(scan.xyz[:, :2], axis=0) == pytest.approx([200, 200], abs=0.5)
    assert 15 < len(scan) / 200**2 < 22
    assert (np.diff(scan.gps_time) >= 0).all()
    assert set(scan.point_source_id) == set(np.unique(scan.return_number)) == {1, 2, 3}


def test_the_manual_lists_every_case():
    shown = subprocess.run([sys.executable, "-m", "benchmarks", "-h"], cwd=ROOT, capture_output=True, text=True).stdout
    cases = [line.split()[0] for line in shown.partition("cases:\n")[2].splitlines()]
    manual = (ROOT / "docs/benchmarks.md").read_text(encoding="utf-8")
    assert "build" in cases and all(f"`{name}`" in manual for name in cases)
