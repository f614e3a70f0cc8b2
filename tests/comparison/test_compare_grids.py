"""Terrain models, their difference and its regions."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import twin
from epochs import cone
from scan_files import write_scan
from twin.cloud.terrain import terrain_model
from twin.comparison.regions import Cells, group
from twin.comparison.states import CHANGED, UNKNOWN
from twin.comparison.volumes import cut_and_fill, difference

CORNER, SHAPE, CELL = (500_000.0, 5_400_000.0), (40, 60), 0.5


def ground(seed, relief=lambda x, y: 0):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, (30, 20), (60_000, 2)).T
    z = 100 + 0.3 * y + relief(x, y) + rng.normal(0, 0.01, len(x))
    z[::200] -= rng.uniform(0.3, 3, 300)  # outliers under the ground
    z[1::20] += rng.uniform(1, 6, 3000)  # leaves
    return np.array([x + CORNER[0], y + CORNER[1], z])


def model(points):
    return terrain_model(points, CORNER, SHAPE, CELL)


@pytest.fixture
def regions_of(tmp_path):
    def compared(relief):
        clouds = ground(0), ground(1, relief)
        files = [write_scan(tmp_path / name, points.T) for name, points in zip(("a.las", "b.las"), clouds, strict=True)]
        result = twin.compare(*files, tmp_path / "out.laz", method="dod", cell=CELL, registration_error=0)
        return difference(*map(model, clouds)), result.regions

    return compared


def test_the_model_lies_on_the_ground_within_its_stated_error():
    height, error = model(ground(0))
    misses = height - (100 + 0.3 * (np.arange(SHAPE[0])[:, None] + 0.5) * CELL)
    assert np.isfinite(height).mean() > 0.99
    assert 0.93 < (abs(misses) < 1.96 * error).mean() < 0.98


def test_unchanged_ground_has_no_region(regions_of):
    change, regions = regions_of(lambda x, y: 0)
    assert (change.state() == CHANGED).mean() <= 0.05
    assert regions == []


def test_a_heap_and_a_far_pit_have_their_volumes(regions_of):
    change, (heap, pit) = regions_of(lambda x, y: cone(x, y, (5, 10)) - cone(x, y, (25, 10), 2, 0.8))
    assert (heap.kind, heap.volume) == ("added", pytest.approx(math.pi * 9 * 1.5 / 3, rel=0.01))
    assert (pit.kind, pit.volume) == ("removed", pytest.approx(math.pi * 4 * 0.8 / 3, rel=0.02))
    assert heap.area == pytest.approx(math.pi * 9, rel=0.2)
    assert np.subtract(heap.position[:2], CORNER) == pytest.approx((5, 10), abs=0.05)
    assert cut_and_fill(change, CELL)[:2] == pytest.approx((pit.volume, heap.volume), rel=0.05)


def test_a_slip_is_one_region_that_moved(regions_of):
    _, (slip,) = regions_of(lambda x, y: cone(x, y, (15, 6), height=0.7) - cone(x, y, (15, 13), height=0.7))
    assert (slip.kind, slip.volume) == ("moved", pytest.approx(math.pi * 9 * 0.7 / 3, rel=0.02))
    assert slip.shift[:2] == pytest.approx((0, -7), abs=0.1)


def test_a_wagon_hides_the_ground_and_is_no_fill(regions_of):
    change, regions = regions_of(lambda x, y: 4.0 * (abs(x - 15) < 1.5))
    assert (change.state()[:, 27:33] == UNKNOWN).all()
    assert regions == []


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 999), st.floats(0.02, 0.4))
def test_groups_are_the_connected_cells_of_one_sign(seed, share):
    signs = np.random.default_rng(seed).choice([0, 1, -1], (9, 8, 7), p=[1 - share, share / 2, share / 2])
    index = np.argwhere(signs)
    cells = Cells(index - 4, index * 1.0, signs[signs != 0] * 1.0, np.full(len(index), 0.1))
    expected = set()
    for sign in (1, -1):
        labels, count = ndimage.label(signs == sign, np.ones((3, 3, 3)))
        expected |= {tuple(np.flatnonzero(labels[signs != 0] == label + 1)) for label in range(count)}
    assert {tuple(region.members) for region in group(cells, 1.0, fewest=0)} == expected
