"""Compares `railtwin train` and `classify` with pgeof's features at three scales and a scikit-learn forest.

uv run --group bench python benchmarks/learn.py quality TRAIN TEST [--label FIELD] [--skip CLASS ...] [--boosting]
uv run --group bench python benchmarks/learn.py halves SCAN [--label FIELD] [--boosting]
uv run --group bench python benchmarks/learn.py speed TRAIN SCAN [--label FIELD]

TRAIN, TEST and SCAN are files, folders or patterns. `halves` trains on the west of a scan and tests on its east.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import joblib
import laspy
import numpy as np
import pgeof
from build import RAILTWIN, run
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import twin
from twin.scans.files import find_scans

SCALES = [10, 25, 50]  # nearest neighbours
PLAIN = 11 * len(SCALES)  # pgeof's own features; a stronger baseline takes the point's fields too
PER_CLASS = 5000  # points that the baseline learns from
FEWEST = 100  # points of a class, on both sides, for it to count


def baseline_features(scan: laspy.LasData) -> np.ndarray:
    """Eleven features at each scale. Then the height over the scan's low points, the intensity and the echoes."""
    xyz = (scan.xyz - scan.xyz.min(axis=0)).astype(np.float32)
    found, _ = pgeof.knn_search(xyz, xyz, SCALES[-1])
    starts = np.arange(len(xyz) + 1, dtype=np.uint32) * SCALES[-1]
    shape = pgeof.compute_features_multiscale(xyz, found.ravel(), starts, SCALES).reshape(len(xyz), -1)
    own = xyz[:, 2] - np.quantile(xyz[:, 2], 0.05), scan.intensity, scan.return_number, scan.number_of_returns
    return np.nan_to_num(np.column_stack([shape, *map(np.asarray, own)]).astype(np.float32))


def all_features(scans: str) -> np.ndarray:
    return np.vstack([baseline_features(laspy.read(path)) for path in find_scans(scans)])


def baseline_train(scans: str, label: str) -> RandomForestClassifier:
    return baseline_forest(all_features(scans)[:, :PLAIN], field(scans, label))


def baseline_forest(features: np.ndarray, labels: np.ndarray) -> RandomForestClassifier:
    some = np.random.default_rng(0).random(len(labels)) * np.bincount(labels)[labels] < PER_CLASS
    return RandomForestClassifier(n_jobs=-1, random_state=0).fit(features[some], labels[some])


def baseline_classify(forest: RandomForestClassifier, scans: str, folder: Path) -> None:
    for number, path in enumerate(find_scans(scans)):
        scan = laspy.read(path)
        scan.classification = forest.predict(baseline_features(scan)[:, :PLAIN])
        scan.write(folder / f"{number:04}.laz")


def field(scans: str | Path, name: str) -> np.ndarray:
    return np.concatenate([np.asarray(laspy.read(path)[name], np.intp) for path in find_scans(scans)])


def quality(train: str, test: str, options: argparse.Namespace, scratch: Path) -> None:
    true = field(test, options.label)
    counts = np.minimum(*(np.bincount(each, minlength=256) for each in (true, field(train, options.label))))
    counted = [code for code in np.flatnonzero(counts >= FEWEST) if code not in options.skip]
    print(f"{'':28}  mean" + "".join(f"{code:5}" for code in counted))

    def show(name: str, predicted: np.ndarray) -> None:
        ious = [((true == c) & (predicted == c)).sum() / ((true == c) | (predicted == c)).sum() for c in counted]
        print(f"{name:28}{np.mean(ious):6.3f}" + "".join(f"{iou:5.2f}" for iou in ious), flush=True)

    for settings in ("", "select = false"):
        (scratch / "settings.toml").write_text(settings)
        start = time.process_time()
        model = twin.train(train, scratch / "model", label=options.label, config=scratch / "settings.toml")
        took = time.process_time() - start
        twin.classify(model, test, scratch / "ours.laz")
        show(f"{len(model.features)} features, {took:.0f} s of CPU", field(scratch / "ours.laz", "classification"))
        if options.boosting and not settings:
            show("boosting on those", boosted(model, train, test, options.label, scratch))
    known, unknown = all_features(train), all_features(test)
    for name, count in (("baseline", PLAIN), ("baseline with fields", None)):
        show(name, baseline_forest(known[:, :count], field(train, options.label)).predict(unknown[:, :count]))


def boosted(model: object, train: str, test: str, label: str, scratch: Path) -> np.ndarray:
    """The test's classes by gradient boosting, from the model's features and points chosen as for its trees."""
    from twin.learn.classifying import read_for
    from twin.learn.features import Features
    from twin.learn.growing import teaching_points
    from twin.learn.sample import draw
    from twin.learn.workspace import DRAFT, workspace

    with workspace(scratch / "nothing", "train", b"", None, None) as bench:
        (bench.folder / DRAFT).touch()
        clouds = read_for(model, bench, *bench.open(train, None, None, None))
        clouds.first = bench.read(clouds.first.scans, model.recipe.fields, label)
        sample = draw(clouds, model.recipe, model.classes, bench)[0]
        sample = sample.keeping([model.recipe.names().index(name) for name in model.features])
        sample = sample.points(teaching_points(sample, np.random.default_rng(0)))
        booster = HistGradientBoostingClassifier(l2_regularization=1.0, early_stopping=False, random_state=0)
        booster.fit(sample.features.T, np.array(model.classes)[sample.labels])
        clouds = read_for(model, bench, *bench.open(test, None, None, None))
        predicted = np.zeros(clouds.first.scans.total, np.intp)
        for block in clouds.blocks():
            if len((features := Features(clouds, block, model.recipe, model.features)).index):
                predicted[features.index] = booster.predict(features.measure()(slice(None)).T)
    return predicted


def halves(scans: str, options: argparse.Namespace, scratch: Path) -> None:
    scan = laspy.read(scans)
    west = np.asarray(scan.x) < np.median(scan.x)
    for name, which in (("west", west), ("east", ~west)):
        laspy.LasData(scan.header, scan.points[which]).write(scratch / f"{name}.laz")
    quality(str(scratch / "west.laz"), str(scratch / "east.laz"), options, scratch)


def speed(train: str, scans: str, options: argparse.Namespace, scratch: Path) -> None:
    """Every step is a process of its own, since a child's peak memory starts from its parent's."""
    ours = RAILTWIN, "classify", scratch / "model"
    run(RAILTWIN, "train", train, "--label", options.label, "-o", scratch / "model")
    run(*ours, find_scans(train)[0], "-o", scratch / "warm.laz")
    run(sys.executable, __file__, "baseline-train", train, scratch / "forest", "--label", options.label)
    mine = run(*ours, scans, "-o", scratch / "ours.laz")
    theirs = run(sys.executable, __file__, "baseline-classify", scratch / "forest", scans)
    for name, (clock, cpu, memory) in (("classify", mine), ("baseline", theirs)):
        print(f"{name:10}{clock:7.1f} s {cpu:7.1f} s of CPU {memory:6.0f} MB")
    print(f"{theirs[0] / mine[0]:.1f} times as fast by the clock, and {theirs[1] / mine[1]:.1f} times by CPU time")


def main() -> None:
    tasks = {
        "quality": quality,
        "halves": halves,
        "speed": speed,
        "baseline-train": lambda scans, out, options, _: joblib.dump(baseline_train(scans, options.label), out),
        "baseline-classify": lambda forest, scans, _, scratch: baseline_classify(joblib.load(forest), scans, scratch),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("scans", nargs="+")
    parser.add_argument("--label", default="classification")
    parser.add_argument("--skip", type=int, nargs="*", default=[], help="classes that do not count")
    parser.add_argument("--boosting", action="store_true", help="also try gradient boosting")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tasks[options.task](*options.scans, options, Path(scratch))


if __name__ == "__main__":
    main()
