"""Alignments fitted to outside data: the true tracks of surveys, and real designs."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from test_fit import assert_well_formed, design, fitted, kinds, meets_targets

from ontology.alignment import Alignment, HorizontalElement


@pytest.mark.parametrize(
    ("survey", "sensor", "seeds", "share"),
    [
        ("mainline", "mobile", 20, 1),
        ("station", "mobile", 20, 1),
        ("branch-drone", "drone", 40, 1),
        ("mainline-aircraft", "aircraft", 50, 0.95),
    ],
)
def test_surveyed_tracks_meet_the_targets(shared, survey, sensor, seeds, share):
    met = []
    for number, track in enumerate(json.loads((shared / "surveys" / survey / "truth.json").read_text())["tracks"]):
        if "horizontal" in track:
            plan = [HorizontalElement(**element) for element in track["horizontal"]]
            points, cant = np.array(track["centreline"]), np.array(track["cant"])
            met += [meets_targets(plan, points, cant, number * seeds + seed, sensor, 12) for seed in range(seeds)]
    assert np.mean(met) >= share


@pytest.mark.parametrize("sensor", ["mobile", "aircraft"])
def test_a_real_main_line_comes_back_element_by_element(shared, sensor):
    truth = Alignment.model_validate_json((shared / "alignments" / "rfi_UT_AWC_4.json").read_text())
    found = fitted(truth, sensor=sensor)
    assert kinds(found.horizontal) == kinds(truth.horizontal)
    assert (len(found.vertical), len(found.cant)) == (len(truth.vertical), len(truth.cant))
    assert min(min(element.start_left, element.start_right) for element in found.cant) == 0  # on the low rail


def landxml_plan(element):
    side = 1 if element.get("rot") == "ccw" else -1
    radii = [float(element.get("radius") or element.get(end) or "inf") for end in ("radiusStart", "radiusEnd")]
    return float(element.get("length")), *(side * radius if 0 < radius < np.inf else None for radius in radii)


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("BC001_Alignment.xml", "A50034A"),
        ("BC001_Alignment.xml", "A50068A"),
        ("BC003_AL01_alignments.xml", "SAN1_XD-B02"),
        ("BC003_AL01_alignments.xml", "SAN1_XG-B02"),
    ],
)
def test_intricate_real_plans_are_followed_with_no_more_elements(shared, file, name):
    geometry = ElementTree.parse(shared / "alignments" / file).find(f".//{{*}}Alignment[@name='{name}']/{{*}}CoordGeom")
    truth = design([landxml_plan(element) for element in geometry if element.get("length")])
    found = fitted(truth)
    assert len(found.horizontal) <= len(truth.horizontal)
    assert found.residuals.lateral.rms < 0.002
    assert found.residuals.lateral.max < 0.015
    assert_well_formed(found)
