"""A build gives a sound IFC file. `python tests/exporters/test_ifc_scans.py TWIN...` checks any twins."""

import sys
from pathlib import Path

import ifcopenshell
import numpy as np
import pytest
import shapely

from exporters.ids import global_id
from ifc_checks import bodies, body_deviation, broken_promises, curve_deviation, rails_of, validation_errors
from ifc_rules import broken_rules
from twin.app.twin import Twin
from twin.store.layout import MODEL

CENTIMETRE = 0.01


def faults(twin):
    path, assets = twin.path / MODEL, twin.assets
    model = ifcopenshell.open(path)
    found = validation_errors(path) + broken_promises(path)
    found += [code for code in broken_rules(path) if twin.manifest.crs or code != "GRF003"]
    found += [
        f"{asset.name} is another entity"
        for asset in assets.named()
        if model.by_guid(global_id(asset.id)).is_a() != assets.classes[asset.type].ifc_entity
    ]
    drawn = [element for element in model.by_type("IfcElement") if element.Representation]
    meshes = bodies(model, drawn) if drawn else {}
    found += [f"{element.Name} has no mesh" for element in drawn if element.GlobalId not in meshes]
    misses = {"a body": body_deviation(path, assets), "an alignment": curve_deviation(path, assets, step=5)}
    misses |= {
        track.name: rail_miss(track, [meshes[r.GlobalId][0] for r in rails_of(model, track)]) for track in assets.tracks
    }
    return found + [f"{name} is {miss:.3f} m off" for name, miss in misses.items() if not miss < CENTIMETRE]


def rail_miss(track, rails):
    """How far the nearest corners of the rails' heads are, in plan or height, from the measured gauge faces."""
    centre, line = np.array(track.centreline), shapely.LineString(track.centreline)
    along, worst = shapely.line_locate_point(line, shapely.points(centre)), 0.0
    for side, corners in zip((1, -1), rails, strict=True):
        stations, across = (f(line, shapely.points(corners)) for f in (shapely.line_locate_point, shapely.distance))
        gauge, cant, height = (np.interp(stations, along, x) for x in (track.gauge, track.cant, centre[:, 2]))
        rise = side * cant / 2 * gauge / (gauge + track.head_width)
        misses = np.hypot(across - np.sqrt(gauge**2 / 4 - rise**2), corners[:, 2] - height - rise)
        worst = max(worst, np.sort(misses)[len(corners) // 10 - 1])  # one corner in ten is on the gauge face
    return worst


@pytest.mark.slow
def test_the_sample_survey(built):
    assert faults(built(Path(__file__).parents[2] / "samples" / "survey")) == []


@pytest.mark.parametrize("scans", ["surveys/station", "real/rail/sweden-junction.laz"])
@pytest.mark.slow
def test_outside_scans(built, shared, scans):
    twin = built(shared / scans)
    assert twin.assets.switches and twin.assets.masts and twin.assets.wires
    assert faults(twin) == []


if __name__ == "__main__":
    results = {folder: faults(Twin(folder)) for folder in sys.argv[1:]}
    sys.stdout.writelines(f"{folder}: {found or 'sound'}\n" for folder, found in results.items())
    sys.exit(any(results.values()))
