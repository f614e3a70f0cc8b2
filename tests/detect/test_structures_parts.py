"""The tools under the structures, and what their rules refuse."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from naming import named
from ontology.detections import Detection
from twin.detect.structures.across import outline
from twin.detect.structures.measures import roughness
from twin.detect.structures.strip import STEP, spans

quick = settings(derandomize=True, max_examples=40, deadline=None)
LEDGE = {"length": 18.0, "width": 2.8, "edgeHeight": 1.1, "edgeOffset": 1.7, "edgeDrop": 1.3}
LEDGE |= {"edgeWander": 0.0, "crossfall": 0.0, "roughness": 0.0}


def detection(key, facts, **links):
    shape, links = key.split()[0].title(), {"liesAlong": ["track 1"]} | links
    return Detection(key=key, shape=shape, position=(0, 0, 0), facts=facts, links=links, confidence=1, uncertainty=0.01)


@quick
@given(st.lists(st.sampled_from("yn?"), min_size=1, max_size=60))
def test_spans_hold_every_yes_and_are_the_same_backwards(slices):
    yes, no = (np.array(slices) == state for state in "yn")
    found = spans(yes, no, 1.0, 3.0, 0.0)
    assert all(any(start <= i * STEP < end for start, end in found) for i in np.flatnonzero(yes))
    assert np.array_equal(len(slices) * STEP - found[::-1, ::-1], spans(yes[::-1], no[::-1], 1.0, 3.0, 0.0))


@quick
@given(st.floats(2, 20), st.floats(-1.5, 1.5))
def test_the_outline_of_a_skew_band(length, skew):
    along, left = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 8000)) * [[length], [3]]
    assert outline(7 + along + skew * left, left) == pytest.approx((7, length, skew), abs=0.01 * length + 0.03)


@pytest.mark.parametrize("noise", [0.003, 0.025])
def test_roughness_leaves_out_the_noise(noise):
    rng = np.random.default_rng(1)
    plan, heights = rng.uniform(0, 10, (2, 20000)), rng.normal(0, np.hypot(noise, 0.02), 20000)
    assert roughness(*plan, heights, noise) == pytest.approx(0.02, abs=0.002)


def test_a_ledge_inside_a_vehicle_is_no_platform():
    wagon = detection("bulk 1", {"length": 18.0, "width": 2.9, "height": 1.2, "filledShare": 1.0, "roughness": 0.0})
    assets = named([wagon, detection("ledge 1", LEDGE, liesWithin=["bulk 1"]), detection("ledge 2", LEDGE)])
    assert {key: asset.kind for key, asset in assets.items()} == {"bulk 1": "vehicle", "ledge 2": "platform"}


@pytest.mark.parametrize("other", [{"width": 0.5}, {"crossfall": 0.6}, {"edgeOffset": 2.6}, {"edgeWander": 0.2}])
def test_a_trough_a_slope_a_far_terrace_and_a_bank_are_no_platforms(other):
    assert not named([detection("ledge 1", LEDGE | other)])


@pytest.mark.parametrize(
    ("rough", "noise", "ballast"), [(0.001, 0.003, False), (0.012, 0.003, True), (0.0, 0.03, True)]
)
def test_a_smooth_bed_is_ballast_only_if_the_scan_cannot_tell(rough, noise, ballast):
    assert bool(named([detection("bed 1", {"topBelowRails": 0.2, "roughness": rough, "scanNoise": noise})])) == ballast


@pytest.mark.parametrize(("top", "kinds"), [(3.9, []), (6.5, ["overbridge"])])
def test_a_roof_seen_from_above_is_no_overbridge(top, kinds):
    facts = {"width": 2.9, "length": 12.0, "coveredLength": 12.0, "cutEnds": 0, "filledShare": 1.0, "roughness": 0.0}
    cover = detection("cover 1", facts | {"deckHeight": top}, liesAcross=["track 1"])
    assert [asset.kind for asset in named([cover]).values()] == kinds
