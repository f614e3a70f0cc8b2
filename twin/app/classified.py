"""A twin's scans as one LAZ file in which each point has its class and its asset's number.

The points pass twice, a run at a time: once to find the ground, and once to be labelled and written.
"""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import laspy
import numpy as np
from numpy.typing import NDArray

from exporters.features import features
from ontology.model import Assets
from twin.app.twin import Twin
from twin.cloud.ground_bands import GroundBands, ground_bands
from twin.cloud.neighbours.scans import FirstPass, Part, Scans
from twin.cloud.solids import GROUND, UNCLASSIFIED, Solids, label, solids
from twin.cloud.tiling import tile_parts
from twin.learn.clouds import Workspace
from twin.learn.in_twin import learned_classes
from twin.measure.plant_classes import LOW, Plants, find_plants
from twin.runtime.pool import threads
from twin.runtime.progress import Progress
from twin.scans.chunk import Chunk
from twin.scans.files import Names
from twin.scans.laz_writer import SOURCE_CLASS, Layout
from twin.scans.reader import integers, is_noise
from twin.scans.sources import find_sources, placements
from twin.store.epochs import CLASSIFIER

NUMBER = "asset"  # the field that holds each point's asset
LEGEND_COLUMNS = ("number", "id", "name", "class")


def write_classified(
    twin: Twin, path: Path, scans: Names | None, progress: Progress, *, fitted_only: bool = False
) -> None:
    """Write the last epoch's points, in its files' order. The folder of `path` takes the temporary files.

    If the epoch has a model, it classifies the points that are neither an asset's nor ground, and plants are told among
    the rest. With `fitted_only` neither is done, and no point is left out for lying outside the boundary.
    """
    epoch, assets = twin.manifest.epochs[-1], twin.present.whole if fitted_only else twin.present.assets
    noise, boundary = epoch.settings.get("noise_on_rails") or 0.0, None if fitted_only else twin.present.boundary
    with threads(None) as pool, tempfile.TemporaryDirectory(".partial", ".railtwin-", path.parent) as name:
        files, folder, learned = find_sources(epoch, scans, pool), Path(name), None
        placed = placements(files, twin.manifest, twin.records[-1].registration)
        if not fitted_only and (model := twin.folders[-1] / CLASSIFIER).exists():
            learned = learned_classes(model, files, placed, Workspace(folder, pool, progress))
        cloud = Scans(files, placed, twin.manifest.crs, to_write=True)
        cloud.make_spool(folder / "records", pool)
        counts, report = [part.points for part in cloud.parts], partial(progress, "Finding the ground")
        tiles = tile_parts(partial(_wanted, cloud), cloud.parts, counts, folder, pool, report, on_the_map=True).tiles
        ground = ground_bands(tiles, folder / "ground", pool)
        plants = None if fitted_only else find_plants(tiles, noise, pool)
        tiles.path.unlink()
        number_type = np.promote_types(np.uint16, np.min_scalar_type(len(assets.tracks) + len(assets.named())))
        layout = Layout(files, twin.manifest, [SOURCE_CLASS, (NUMBER, number_type, "The asset's number, or 0")])
        fill = partial(_classify, layout.header, ground, plants, solids(assets, noise))
        legend = laspy.VLR("railtwin", 2, "Assets and classes, as JSON", _legend(assets))
        cloud.write(path, layout, learned, fill, pool, progress, [legend], boundary.holds if boundary else None)


def _wanted(cloud: Scans, part: Part) -> Iterator[Chunk]:
    """The points that the twin was built from."""
    for run, chunk in cloud.first_pass(part, noted := FirstPass()):
        unwanted = cloud.files[part.file].unwanted(run)
        yield chunk._replace(xyz=chunk.xyz.compress(~unwanted, axis=0)) if unwanted.any() else chunk
    cloud.corners.extend(noted.corners)


def _classify(
    header: laspy.LasHeader,
    ground: GroundBands,
    plants: Plants | None,
    known: Solids,
    points: laspy.PackedPointRecord,
    learned: NDArray,
) -> None:
    """Set classes and asset numbers. Noise keeps its class, withheld points are unclassified; neither has an asset."""
    fields, classes, numbers = points.array, np.empty(len(points), np.uint8), np.empty(len(points), np.uint32)
    label(integers(fields), header.scales, header.offsets, ground.keys, ground.bands(), known, classes, numbers)
    noise = is_noise(np.ascontiguousarray(points["classification"]))
    unwanted = noise | (np.asarray(points["withheld"]) != 0)
    classes[unwanted], numbers[unwanted] = UNCLASSIFIED, 0
    classes[noise] = fields["classification"][noise]
    if len(learned):
        free = (classes == UNCLASSIFIED) & (numbers == 0) & (learned["confidence"] > 0)
        classes[free] = learned["class"][free]
    if plants:
        free = np.flatnonzero((classes == UNCLASSIFIED) & (numbers == 0) & ~unwanted)
        found = plants.classes(integers(fields)[free] * header.scales + header.offsets)
        classes[free[found > 0]] = found[found > 0]
    fields["source_class"] = fields["classification"]
    fields["classification"], fields[NUMBER] = classes, numbers


def _legend(assets: Assets) -> bytes:
    rows = [{name: feature.row[name] for name in LEGEND_COLUMNS} for feature in features(assets)]
    classes = {"Ground": GROUND} | {f"{size} vegetation": LOW + i for i, size in enumerate(("Low", "Medium", "High"))}
    classes |= {kind.label: kind.las_class for kind in assets.classes.values()}
    return json.dumps({"assets": rows, "classes": classes}, ensure_ascii=False).encode()
