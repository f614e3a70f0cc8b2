"""The fits of shafts and tubes on known geometry, and the rules on stated facts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from naming import named
from ontology.detections import Detection
from ontology.vocabulary import RT
from twin.detect.uprights.section import fit_section
from twin.detect.uprights.shaft import fit_shaft
from twin.detect.uprights.tubes import fit_tubes, fixed_to

NOISE = 0.003


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.floats(0.08, 0.22), st.floats(0, 0.05), st.floats(0, 2 * np.pi), st.floats(0, 0.005))
def test_a_round_shaft_seen_from_one_side_is_found_at_its_axis(radius, lean, towards, taper):
    rng = np.random.default_rng(0)
    up, angle = rng.uniform(0.4, 8, 800), rng.uniform(0.2, np.pi - 0.2, 800)
    slope = lean * np.array([np.cos(towards), np.sin(towards)])
    plan = radius * (1 - taper * up) * np.array([np.cos(angle), np.sin(angle)]) + slope[:, None] * (up - 4)
    shaft = fit_shaft(np.vstack([plan, up]) + rng.normal(0, NOISE, (3, 800)), NOISE, -1)
    assert shaft.build == "round" or (shaft.build == "unknown" and radius < 0.11)
    assert shaft.centre == pytest.approx(-4 * slope, abs=0.01)
    assert shaft.slope == pytest.approx(slope, abs=0.002)


@pytest.mark.parametrize(
    "spots",
    [
        [(-0.11, 0.12), (-0.04, 0.12), (-0.1, -0.104), (0, -0.05)],
        [(-0.11, 0.12), (0.03, 0.12), (0, 0.02), (0, -0.06)],
    ],
    ids=["both flanges", "far flange hidden"],
)
def test_four_scan_lines_place_an_h_beam(spots):
    plan = np.repeat(spots, 50, axis=0).T + np.random.default_rng(0).normal(0, NOISE, (2, 200))
    section = fit_section(plan, NOISE, -1)
    assert section.build == "H-beam"
    assert section.middle == pytest.approx([0, 0], abs=section.sigma)
    assert section.sigma < 0.03


def test_too_few_points_are_no_shaft():
    assert fit_shaft(np.array([[0, 0, 0], [0, 0, 0], [1.0, 2, 3]]), NOISE, 1) is None


def test_tubes_follow_a_cantilever():
    true = np.array([[(0, 0, 7), (0, 3.3, 7)], [(0, 0, 5.5), (0, 3.3, 6.9)]])
    points = np.vstack([np.linspace(*ends, 80) for ends in true]).T
    tubes = sorted(fit_tubes(points, 4), key=lambda ends: -ends[0, 2])
    assert np.array(tubes) == pytest.approx(true, abs=0.6)
    assert np.array(tubes)[:, 0] == pytest.approx(true[:, 0], abs=0.1)


def pole(key="pole 1", links=None, **facts):
    plain = {"height": 9.0, "topAboveRails": 8.3, "width": 0.25, "lean": 0.0, "trackDistance": 3.2, "shaftSeen": 1.0}
    plain |= {"foliage": 0.0, "bareShare": 1.0, "poleHeadHeight": 0.0, "poleHeadWidth": 0.0, "poleHeadDepth": 0.0}
    return Detection(
        key=key, shape="Pole", position=(0, 0, 0), facts=plain | facts, links=links or {}, confidence=1, uncertainty=0
    )


def arm(**facts):
    return pole("arm 1", {"fixedTo": ["pole 1"], "reachesOver": ["track 1"]}).model_copy(
        update={"shape": "Arm", "facts": {"length": 3.4, "tipOffset": -0.2, "thicket": 0.2} | facts}
    )


def classes(*detections):
    return {key: asset.type.removeprefix(RT) for key, asset in named(list(detections)).items()}


def test_a_mast_in_a_crown_needs_an_arm_that_reaches_the_wire():
    assert classes(pole(foliage=0.8), arm()) == {"pole 1": "Mast", "arm 1": "Cantilever"}
    assert classes(pole(foliage=0.8), arm(tipOffset=1.2)) == {}
    assert classes(pole(), arm(thicket=2.0)) == {}


@pytest.mark.parametrize(
    ("facts", "name"),
    [
        ({}, "Mast"),
        ({"trackDistance": 7.0}, "UtilityPole"),
        ({"topAboveRails": 6.3}, "UtilityPole"),
        ({"width": 0.1, "poleHeadHeight": 0.15, "poleHeadWidth": 0.9}, "LampPost"),
        ({"foliage": 0.6}, None),
    ],
)
def test_a_bare_pole_in_the_row_of_masts(facts, name):
    assert classes(pole(), arm(), pole("pole 2", {"withinSpanOf": ["pole 1"]}, **facts)).get("pole 2") == name


@pytest.mark.parametrize(("facts", "name"), [({}, "Mast"), ({"poleHeadHeight": 0.2, "poleHeadWidth": 1.0}, "LampPost")])
def test_poles_that_face_each_other_across_the_line(facts, name):
    pair = pole("pole 1", {"faces": ["pole 2"]}, **facts), pole("pole 2", {"faces": ["pole 1"]}, **facts)
    assert classes(*pair) == {"pole 1": name, "pole 2": name}


@pytest.mark.parametrize("side", [-1, 1])
def test_tubes_are_drawn_on_to_their_pole_but_not_through_each_other(side):
    top, strut, steady = [(0.4, 8.0), (3.0, 8.0)], [(0.4, 6.2), (3.0, 7.5)], [(1.1, 6.5), (3.0, 6.5)]
    tubes = [np.array([(0, side * left, up) for left, up in ends[::side]]) for ends in (top, strut, steady)]
    roots = [tube[::side][0] for tube in fixed_to(tubes, np.zeros(3), np.array([0, 0, 9.0]))]
    assert np.array(roots) == pytest.approx(np.array([(0, 0, 8), (0, 0, 6), (0, side * 1.1, 6.5)]))
