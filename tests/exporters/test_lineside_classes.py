"""A twin carries bridges, barriers, canopies, gantries and low equipment into its files, and through a sync."""

import base64
import re
import shutil
import zlib

import pytest
from test_ifc_scans import faults

import twin
from ontology.vocabulary import RT
from twin.app.twin import Twin
from twin.simulate import LEFT, RIGHT, Scene, design, lineside, structures, survey

CLASSES = {"TrussBridge", "Underbridge", "NoiseBarrier", "Canopy", "ConductorRail"}
CLASSES |= {"SignalGantry", "GantryLeg", "Signal", "DwarfSignal", "WireSupport"}


def surveyed(folder, signals=(-1.2,), **options):
    scene = Scene(design([(260, None, None)], heading=0.3), seed=4, corridor=(-16.0, 16.0), terrain=False)
    track = scene.add_track(scene.axis, ridden=True)
    structures.add_embankment(scene, (-4.2, 4.2), 4.0, bridge=(60, 72))
    structures.add_barrier(scene, 5, 40, 3.8)
    structures.add_conductor_rail(scene, track, (5, 50), RIGHT)
    structures.add_dwarf_signal(scene, 52, 2.6, 0.1)
    structures.add_gantry(scene, 85, (-3.2, 3.2), [1.2, *signals])
    lineside.add_platform(scene, track, 100, 140, LEFT, width=2.5)
    structures.add_canopy(scene, 110, 130, (1.8, 4.2))
    structures.add_truss(scene, 170, 10, (-2.8, 2.8))
    structures.add_hung_wire(scene, track, range(155, 260, 18), roof=7.5)
    return survey(scene, folder, **options)


@pytest.fixture(scope="module")
def first(built, tmp_path_factory):
    return built(surveyed(tmp_path_factory.mktemp("lineside") / "scan", density=200))


@pytest.mark.slow
def test_every_class_is_in_the_model_the_graph_and_the_report(first):
    assert {asset.type.removeprefix(RT) for asset in first.assets.named()} >= CLASSES
    assert faults(first) == []
    graph, page = ((first.path / name).read_text() for name in ("graph.ttl", "report.html"))
    report = b"".join(zlib.decompress(base64.b64decode(text)) for text in re.findall(r">([A-Za-z0-9+/=]{200,})<", page))
    assert [name for name in CLASSES if f"rt:{name}" not in graph] == []
    assert [name for name in CLASSES if first.assets.classes[RT + name].label.encode() not in report] == []


def test_a_sync_keeps_them_and_tells_of_a_signal_that_left_its_gantry(first, tmp_path):
    folder = shutil.copytree(first.path, tmp_path / "twin")
    synced = twin.sync(folder, surveyed(tmp_path / "scan", signals=(), density=170), date="2026-09-14")
    (change,) = synced.changes
    assert (change.change, change.kind) == ("removed", "signal")
    before, after = ({(asset.id, asset.type) for asset in each.assets.named()} for each in (first, Twin(folder)))
    assert after == before - {(change.asset, RT + "Signal")}
