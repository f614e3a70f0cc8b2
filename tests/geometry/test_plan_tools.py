"""The plan indexes, regions and robust statistics, against plain searches and other libraries."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, stats

from twin.geometry import statistics
from twin.geometry.plan_grid import cell_keys, in_column
from twin.geometry.plan_index import PlanIndex
from twin.geometry.regions import cell_components, components, members

QUICK = settings(derandomize=True, max_examples=30, deadline=None)


@QUICK
@given(st.integers(0, 1000), st.integers(0, 20))
def test_an_index_finds_what_a_full_search_does(seed, count):
    rng = np.random.default_rng(seed)
    things, probes = [rng.uniform(-20, 20, (rng.integers(1, 5), 3)) for _ in range(count)], rng.uniform(-20, 20, (3, 3))
    gaps = [np.linalg.norm(points[:, None, :2] - probes[:, :2], axis=2).min() for points in things]
    assert PlanIndex.of(things).near(probes, 6) == [i for i, gap in enumerate(gaps) if gap <= 6]


@QUICK
@given(st.integers(0, 1000), st.integers(-4, 4), st.integers(-4, 4))
def test_a_grid_s_column_holds_its_own_points_on_either_side_of_the_origin(seed, column, row):
    points = np.random.default_rng(seed).uniform(-10, 10, (300, 2))
    points = points[np.argsort(cell_keys(points, 2.0))]
    first, last = in_column(cell_keys(points, 2.0), column, row - 1, row + 1)
    east, north = (points // 2).T
    assert np.flatnonzero((east == column) & (abs(north - row) <= 1)).tolist() == list(range(first, last))


@QUICK
@given(st.integers(0, 1000), st.floats(0.0, 0.3))
def test_components_of_cells_are_those_of_the_image(seed, share):
    rng = np.random.default_rng(seed)
    image = rng.random((8, 9, 10)) < share
    cells = rng.permutation(np.argwhere(image).repeat(2, axis=0))
    wanted = ndimage.label(image, np.ones((3, 3, 3)))[0][tuple(cells.T)]
    found = cell_components(cells - 5)
    assert sorted(map(tuple, members(found))) == sorted(map(tuple, members(wanted)))


def test_things_without_a_link_are_alone():
    assert components(4, [(3, 1)]).tolist() == [0, 1, 2, 1]
    assert components(2, []).tolist() == [0, 1]


@QUICK
@given(st.integers(0, 1000), st.integers(1, 50))
def test_medians_are_numpy_s(seed, count):
    rng = np.random.default_rng(seed)
    values, groups = rng.normal(size=count), rng.integers(-2, 3, count)
    assert statistics.median(values) == pytest.approx(np.median(values))
    filled, medians, _ = statistics.group_medians(groups, values)
    assert medians == pytest.approx([np.median(values[groups == group]) for group in filled])
    about_zero = stats.median_abs_deviation(np.r_[values, -values], scale="normal")
    assert statistics.robust_sigma(values) == pytest.approx(about_zero, rel=1e-4)


def test_a_few_outliers_do_not_move_a_range():
    values = np.r_[np.linspace(2, 6, 1000), -50, 90]
    assert statistics.uniform_range(values) == pytest.approx((2, 6), abs=0.01)
    assert statistics.trimmed_range(values, 0.005) == pytest.approx((2, 6), abs=0.02)
