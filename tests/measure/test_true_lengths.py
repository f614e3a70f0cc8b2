"""Gauge, clearance and offsets are lengths on the ground, whatever the grid's scale."""

import laspy
import numpy as np
import pyproj
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import twin
from ontology.manifest import Crs
from twin.scans.grid_scale import scale_across
from twin.simulate import Scene, design, overhead, parallel, survey
from twin.simulate.faults import Faulty

PLACES = {"EPSG:25833": (5.33, 60.39), "EPSG:5070": (-96.0, 37.5), "EPSG:2154": (2.5, 46.5), "EPSG:5972": (9.0, 60.0)}


def onto(code):
    """From metres east and north of the grid's place, on the ground, into that grid."""
    longitude, latitude = PLACES[code]
    ground = f"+proj=aeqd +lon_0={longitude} +lat_0={latitude} +ellps=GRS80"
    return pyproj.Transformer.from_crs(ground, pyproj.CRS(code).to_2d(), always_xy=True).transform


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.sampled_from(list(PLACES)), st.floats(-3.1, 3.1))
def test_two_lines_that_lie_a_metre_apart_on_the_ground_measure_so_in_any_grid(code, heading):
    places = np.array([0, 1, 1j]) * np.exp(1j * heading)
    start, ahead, beside = np.array(onto(code)(places.real, places.imag)).T @ [1, 1j]
    turn = np.angle(ahead - start)
    crs = Crs(name=code, wkt=pyproj.CRS(code).to_wkt())
    (scale,) = scale_across(crs, np.array([[start.real, start.imag]]), np.array([turn]))
    assert scale * ((beside - start) * np.exp(-1j * turn)).imag == pytest.approx(1, abs=1e-5)


def test_a_twin_measures_the_same_in_grids_of_any_scale(tmp_path):
    axis = design([(70, None, None)], origin=(0, 0, 50), heading=0.1)
    scene = Faulty(Scene(axis, corridor=(-6.0, 10.0), relief=0.0))
    tracks = [scene.add_track(each, ridden=True, irregularity=0.0004) for each in (axis, parallel(axis, 4.5))]
    overhead.add_catenary(scene, tracks)
    scene.obstruct(tracks[0], 35, -1.5, 2.5)
    local = survey(scene, tmp_path / "local")

    def measured(scans, **options):
        built = twin.build(scans, tmp_path / f"twin-{scans.stem}", **options)
        assert {track.nominal_gauge for track in built.assets.tracks} == {1.435}
        values = {}
        for each in built.inspection.series:
            values.setdefault(each.quantity, []).extend(value for value in each.values if value is not None)
        medians = [np.median(values[name]) for name in ("gauge", "spacing", "mast_offset")]
        return [
            *medians,
            np.median([mast.facts["trackDistance"] for mast in built.assets.masts]),
            min(values["clearance"]),
        ]

    true, scan = measured(local), laspy.read(local / "tile-00.laz")
    for code in "EPSG:25833", "EPSG:5070":
        x, y = onto(code)(np.array(scan.x), np.array(scan.y))
        moved = laspy.create(point_format=6)
        moved.header.scales, moved.header.offsets = [0.001] * 3, [round(x[0]), round(y[0]), 0]
        moved.x, moved.y, moved.z, moved.intensity = x, y, scan.z, scan.intensity
        moved.write(path := tmp_path / f"{code[5:]}.las")
        assert np.all(abs(np.subtract(measured(path, crs=code), true)) < [0.001, 0.001, 0.012, 0.012, 0.004])


@pytest.mark.parametrize("name", ["utm33-bergen", "conus-albers"])
def test_a_delivery_in_a_stretched_grid_has_its_true_gauge(shared, built, name):
    track = built(shared / "inputs" / name / "scan.laz").assets.tracks[0]
    assert track.median_gauge[0] == pytest.approx(1.4348, abs=0.001)
