"""The same jobs with other tools: `python peers.py JOB ARGUMENT...`. It runs without railtwin, and imports late."""

import sys
from pathlib import Path
from typing import Any

NEIGHBOURS = [10, 25, 50]  # the scales of the baseline classifier
PLAIN = 11 * len(NEIGHBOURS)  # pgeof's own features; a stronger baseline takes the point's fields too
PER_CLASS = 5000  # points that the baseline learns from


def files(*scans: str | Path) -> list[Path]:
    return [path for each in map(Path, scans) for path in (sorted(each.glob("*.la[sz]")) if each.is_dir() else [each])]


def read(*scans: str) -> None:
    import laspy

    for path in files(*scans):
        laspy.read(path)


def copy(scans: str) -> None:
    import laspy

    for path in files(scans):
        laspy.read(path).write("copy.laz")


def query(graph: str, text: str) -> None:
    import pyoxigraph

    (store := pyoxigraph.Store()).load(path=graph)
    store.query(text).serialize(format=pyoxigraph.QueryResultsFormat.CSV)


def joined(scans: str | Path, every: int = 1) -> Any:
    """One LasData of one point in `every`."""
    import laspy
    import numpy as np

    parts = [laspy.read(path) for path in files(scans)]
    records = np.concatenate([part.points.array[::every] for part in parts])
    whole = laspy.LasData(parts[0].header, laspy.PackedPointRecord(records, parts[0].header.point_format))
    if any((part.header.offsets != whole.header.offsets).any() for part in parts):
        whole.xyz = np.vstack([part.xyz[::every] for part in parts])
    return whole


def places(scans: str) -> Any:
    import laspy
    import numpy as np

    return np.vstack([laspy.read(path).xyz for path in files(scans)])


def m3c2(a: str, b: str, core: str, normal_radius: str, radius: str, depth: str) -> None:
    import py4dgeo

    cores, epochs = joined(core), tuple(py4dgeo.Epoch(places(each)) for each in (a, b))
    sizes = {"normal_radii": [float(normal_radius)], "cyl_radius": float(radius), "max_distance": float(depth)}
    distance, more = py4dgeo.M3C2(epochs=epochs, corepoints=cores.xyz, **sizes).run()
    _write_change(cores, distance, more["lodetection"])


def c2c(a: str, b: str) -> None:
    import numpy as np
    import open3d

    cores = joined(a)
    clouds = cores.xyz, places(b)
    one, other = (open3d.geometry.PointCloud(open3d.utility.Vector3dVector(each - clouds[0][0])) for each in clouds)
    _write_change(cores, np.asarray(one.compute_point_cloud_distance(other)), np.full(len(cores), 0.1))


def _write_change(out: Any, distance: Any, lod: Any) -> None:
    import laspy
    import numpy as np

    out.add_extra_dims([laspy.ExtraBytesParams(*each) for each in (("distance", "f4"), ("lod", "f4"), ("state", "u1"))])
    out.distance, out.lod, out.state = distance, lod, np.where(np.isnan(lod), 2, abs(distance) > lod)
    out.write("out.laz")


def field(scans: str | Path, name: str) -> Any:
    import laspy
    import numpy as np

    return np.concatenate([np.asarray(laspy.read(path)[name], np.intp) for path in files(scans)])


def features(scan: Any) -> Any:
    """Eleven features at each scale. Then the height over the scan's low points, the intensity and the echoes."""
    import numpy as np
    import pgeof

    xyz = (scan.xyz - scan.xyz.min(axis=0)).astype(np.float32)
    found, _ = pgeof.knn_search(xyz, xyz, NEIGHBOURS[-1])
    starts = np.arange(len(xyz) + 1, dtype=np.uint32) * NEIGHBOURS[-1]
    shape = pgeof.compute_features_multiscale(xyz, found.ravel(), starts, NEIGHBOURS).reshape(len(xyz), -1)
    own = xyz[:, 2] - np.quantile(xyz[:, 2], 0.05), scan.intensity, scan.return_number, scan.number_of_returns
    return np.nan_to_num(np.column_stack([shape, *map(np.asarray, own)]).astype(np.float32))


def all_features(scans: str | Path) -> Any:
    import laspy
    import numpy as np

    return np.vstack([features(laspy.read(path)) for path in files(scans)])


def forest(known: Any, labels: Any) -> Any:
    import numpy as np
    from sklearn.ensemble import RandomForestClassifier

    some = np.random.default_rng(0).random(len(labels)) * np.bincount(labels)[labels] < PER_CLASS
    return RandomForestClassifier(n_jobs=-1, random_state=0).fit(known[some], labels[some])


def train(scans: str, label: str) -> None:
    import joblib

    joblib.dump(forest(all_features(scans)[:, :PLAIN], field(scans, label)), "model")


def classify(model: str, scans: str) -> None:
    import joblib
    import laspy

    trees = joblib.load(model)
    for path in files(scans):
        scan = laspy.read(path)
        scan.classification = trees.predict(features(scan)[:, :PLAIN])
        scan.write(path.name)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
