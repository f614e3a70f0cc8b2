"""How well classes are learnt, against pgeof's features at three scales and a scikit-learn forest."""

import sys
from pathlib import Path

import laspy
import numpy as np

import twin
from benchmarks import peers
from benchmarks.bench import Bench
from benchmarks.clouds import NO_PGEOF
from benchmarks.surveys import line
from benchmarks.timing import Lines, Row, installed

LENGTH = 300.0  # m of each simulated line
FEWEST = 100  # points of a class, on both sides, for it to count


def quality(bench: Bench) -> Lines:
    """Mean IoU and that of each class. It learns from the first of two scans, or from the west of one."""
    train, test = _sides(bench)
    true, taught, out = peers.field(test, bench.label), peers.field(train, bench.label), bench.folder()
    counts = np.minimum(*(np.bincount(each, minlength=256) for each in (true, taught)))
    counted = [code for code in np.flatnonzero(counts >= FEWEST) if code not in bench.skip]

    def row(name: str, predicted: np.ndarray) -> Row:
        ious = {
            str(c): ((true == c) & (predicted == c)).sum() / ((true == c) | (predicted == c)).sum() for c in counted
        }
        return {"model": name, "mean": f"{np.mean([*ious.values()]):.3f}"} | {
            c: f"{iou:.2f}" for c, iou in ious.items()
        }

    for settings in ("", "select = false"):
        (out / "settings.toml").write_text(settings)
        model = twin.train(train, out / "model", label=bench.label, config=out / "settings.toml")
        twin.classify(model, test, out / "ours.laz")
        yield row(f"railtwin, {len(model.features)} features", peers.field(out / "ours.laz", "classification"))
    if not installed(sys.executable, "pgeof"):
        yield NO_PGEOF
        return
    known, unknown = peers.all_features(train), peers.all_features(test)
    for name, count in (("baseline", peers.PLAIN), ("baseline with fields", None)):
        yield row(name, peers.forest(known[:, :count], taught).predict(unknown[:, :count]))


def _sides(bench: Bench) -> list[Path]:
    if not bench.scans:
        other = bench.made("other-line", lambda out, seed, scale: line(out, seed + 1, scale, LENGTH, labels=True))
        return [bench.line(LENGTH, labels=True), other]
    if len(bench.scans) > 1:
        return bench.scans
    scan, folder = peers.joined(bench.scans[0]), bench.folder()
    west = np.asarray(scan.x) < np.median(scan.x)
    for name, which in (("west", west), ("east", ~west)):
        laspy.LasData(scan.header, scan.points[which]).write(folder / f"{name}.laz")
    return [folder / "west.laz", folder / "east.laz"]
