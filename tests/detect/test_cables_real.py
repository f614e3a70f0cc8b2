"""Cables in real scans, as they come and turned, mirrored and thinned."""

import json

import laspy
import numpy as np
import pytest
import shapely

from wired import cables_in, wires


@pytest.mark.parametrize(("turn", "mirror", "share"), [(0, 1, 1), (2.1, -1, 1), (4.0, 1, 0.7)])
def test_a_junction_seen_from_the_air_has_catenary_over_every_track(shared, turn, mirror, share):
    name, cos, sin = "rail/sweden-junction.laz", np.cos(turn), np.sin(turn)
    moved = np.array([[cos, sin, 0], [-mirror * sin, mirror * cos, 0], [0, 0, 1]])
    points = laspy.read(shared / "real" / name).xyz
    detections = cables_in(points[np.random.default_rng(0).random(len(points)) < share] @ moved)
    tracks = np.array([spots[1:3] for spots in json.loads((shared / "real/expected.json").read_text())[name]["tracks"]])
    for role, low, high in ("contact", 5, 6), ("messenger", 6, 8.2):
        lines = [shapely.LineString(wire.path) for wire in wires(detections, role)]
        assert len(lines) == 3
        for spot in shapely.points(tracks.reshape(-1, 3) @ moved):
            line = min(lines, key=spot.distance)
            assert line.distance(spot) < 0.8
            assert low < line.interpolate(line.project(spot)).z - spot.z < high
    shares = sorted(wire.facts["overTrackShare"] for wire in wires(detections, "contact"))
    assert shares[0] < 0.7 < 0.95 < shares[1], "one wire runs out to its anchor"


@pytest.mark.slow
def test_trees_in_photogrammetry_are_no_catenary(shared):
    detections = cables_in(laspy.read(shared / "real/rail/norway-march.laz").xyz)
    assert not wires(detections, "contact") + wires(detections, "messenger") + wires(detections, "dropper")
