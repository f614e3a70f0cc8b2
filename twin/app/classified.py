"""A twin's scans as one LAZ file in which each point has its class and its asset's number.

The points pass twice, a run at a time: once to find the ground, and once to be labelled and written.
"""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path

import laspy
import numpy as np
from laspy.vlrs.vlrlist import VLRList

from exporters.features import features
from ontology.alignment import Floats
from ontology.model import Assets
from twin.app.twin import Twin
from twin.cloud.ground_bands import Terrain, terrain
from twin.cloud.solids import GROUND, UNCLASSIFIED, Solids, label, solids
from twin.cloud.tiles import tiled
from twin.runtime.pool import threads
from twin.runtime.progress import Progress
from twin.scans.chunk import Chunk
from twin.scans.files import Names
from twin.scans.frame import Placement
from twin.scans.lattice import lattice, metres, requantise
from twin.scans.laz_writer import NUMBER, Layout, laz_writer
from twin.scans.reader import ScanFile, integers, is_noise
from twin.scans.sources import Reader, find_sources, placements
from twin.store.epochs import CLASSIFIER

SHARE = 1 << 17  # points that one thread labels at a time
LEGEND_COLUMNS = ("number", "id", "name", "class")


def write_classified(
    twin: Twin,
    path: Path,
    scans: Names | None,
    progress: Progress,
    *,
    fitted_only: bool = False,
) -> None:
    """The points of the last epoch, in the order of its files. The folder of `path` takes the temporary files.

    If the epoch has a model, that classes the points which are neither an asset's nor ground, unless `fitted_only`.
    """
    epoch, assets = twin.manifest.epochs[-1], twin.assets
    with threads(None) as pool, ExitStack() as stack:
        files = find_sources(epoch, scans, pool)
        ways, total = (
            placements(files, twin.manifest, twin.records[-1].registration),
            sum(file.point_count for file in files),
        )
        layout = Layout(files, twin.manifest, len(assets.tracks) + len(assets.named()))
        learned = None
        if not fitted_only and (model := twin.folders[-1] / CLASSIFIER).exists():
            from twin.learn.clouds import Bench
            from twin.learn.in_twin import learned_classes

            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=path.parent)))
            learned = learned_classes(model, files, ways, Bench(folder, pool, progress))
        spool = stack.enter_context(tempfile.TemporaryFile(dir=path.parent))
        reader, corners = Reader(files, spool, shutil.disk_usage(path.parent).free), list[Floats]()

        places = _places(reader, files, ways, corners, lambda done: progress("Finding the ground", done, total))
        with tiled(places, path.parent, pool, on_the_map=True) as tiles:
            ground = stack.enter_context(terrain(tiles, path.parent, pool))
        known = solids(assets, epoch.settings.get("noise_on_rails") or 0.0)
        header = layout.header
        header.scales, header.offsets = lattice(ways, np.min(corners, axis=0), np.max(corners, axis=0))

        with laz_writer(path, layout) as out:
            for file, way in zip(files, ways, strict=True):
                for run in reader.again(file):
                    points = layout.convert(file, run)
                    _classify(points, way, header, ground, known, pool)
                    if learned:
                        first, fields = out.header.point_count, points.array
                        rows = learned.take(slice(first, first + len(run)))
                        free = (
                            (fields["classification"] == UNCLASSIFIED)
                            & (fields[NUMBER] == 0)
                            & (rows["confidence"] > 0)
                        )
                        fields["classification"][free] = rows["class"][free]
                    out.write_points(points)
                    progress("Writing points", out.header.point_count, total)
            out.write_evlrs(VLRList([laspy.VLR("railtwin", 2, "Assets and classes, as JSON", _legend(assets))]))


def _places(
    reader: Reader, files: list[ScanFile], ways: list[Placement], corners: list[Floats], tell: Callable[[int], None]
) -> Iterator[Chunk]:
    """The points that the twin was built from. `corners` gains the bounds of all, since headers may be wrong."""
    done = 0
    for file, way in zip(files, ways, strict=True):
        for run in reader.first(file):
            xyz = integers(run)
            outermost = xyz if way.projection else np.array([(axis.min(), axis.max()) for axis in xyz.T]).T
            places = metres(outermost, way)
            if len(places := places[np.isfinite(places).all(axis=1)]):
                corners += [places.min(axis=0), places.max(axis=0)]
            unwanted = file.unwanted(run)
            yield way(integers(run.compress(~unwanted, axis=0)) if unwanted.any() else xyz)
            tell(done := done + len(run))


def _classify(
    points: laspy.PackedPointRecord,
    way: Placement,
    header: laspy.LasHeader,
    ground: Terrain,
    known: Solids,
    pool: Executor,
) -> None:
    """Noise keeps its class, a withheld point is unclassified, and neither belongs to an asset."""
    xyz, bands = integers(points.array), ground.bands()
    if len(lost := requantise(xyz, way, header.scales, header.offsets)):
        points["withheld"][lost] = 1
    classes, numbers = np.empty(len(xyz), np.uint8), np.empty(len(xyz), np.uint32)

    def share(first: int) -> None:
        some = slice(first, first + SHARE)
        label(xyz[some], header.scales, header.offsets, ground.keys, bands, known, classes[some], numbers[some])

    list(pool.map(share, range(0, len(xyz), SHARE)))
    noise = is_noise(np.ascontiguousarray(points["classification"]))
    unwanted = noise | (np.asarray(points["withheld"]) != 0)
    classes[unwanted], numbers[unwanted] = UNCLASSIFIED, 0
    classes[noise] = points.array["classification"][noise]
    points.array["classification"], points.array[NUMBER] = classes, numbers


def _legend(assets: Assets) -> bytes:
    rows = [{name: feature.row[name] for name in LEGEND_COLUMNS} for feature in features(assets)]
    classes = {"Ground": GROUND} | {kind.label: kind.las_class for kind in assets.classes.values()}
    return json.dumps({"assets": rows, "classes": classes}, ensure_ascii=False).encode()
