"""The searches against brute force, and the way from files to patches and back."""

import laspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scan_files import ORIGIN, cloud, write_scan

from twin.neighbours import store
from twin.neighbours.results import Results
from twin.neighbours.scans import opened
from twin.neighbours.search import SPARE, cylinder, nearest, within
from twin.neighbours.shape import eigenvalues, eigenvector, moments
from twin.neighbours.store import blocks, stored
from twin.neighbours.tree import patch_of
from twin.work import threads

ROUNDING = 1e-4  # m either side of a boundary, where float32 may decide either way


def agree(found, margins):
    """`margins` are positive inside."""
    return set(np.flatnonzero(margins > ROUNDING)) <= set(found) <= set(np.flatnonzero(margins > -ROUNDING))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    seed=st.integers(0, 999),
    count=st.sampled_from([0, 1, 33, 3000]),
    size=st.sampled_from([(0, 0, 0), (5, 5, 0.01), (0, 5, 5), (0.004, 0.004, 0.004), (2, 2, 300), (400, 9, 9)]),
    radius=st.floats(0.01, 6),
    k=st.integers(1, 70),
)
def test_searches_find_what_brute_force_finds(seed, count, size, radius, k):
    rng = np.random.default_rng(seed)
    points = (rng.uniform(-1, 1, (count, 3)) * size).astype(np.float32)
    patch, centre = patch_of(points.T), tuple(rng.normal(size=3).astype(np.float32))
    found, squares = np.empty(count + k + SPARE, np.uint32), np.empty(k + SPARE, np.float32)
    offsets = points.astype(float) - centre
    away = np.linalg.norm(offsets, axis=1)
    assert np.array_equal(points[patch.index], patch.xyz.T)
    assert agree(patch.index[found[: within(patch, centre, radius, found)]], radius - away)

    axis = rng.normal(size=3)
    axis /= np.linalg.norm(axis)
    margins = np.minimum(3 - abs(offsets @ axis), radius - np.linalg.norm(np.cross(offsets, axis), axis=1))
    assert agree(patch.index[found[: cylinder(patch, centre, tuple(axis), radius, 3.0, found)]], margins)

    number = nearest(patch, centre, k, radius, found, squares)
    assert np.sqrt(squares[:number]) == pytest.approx(np.sort(away[away < radius])[:k], abs=ROUNDING)
    assert away[patch.index[found[:number]]] == pytest.approx(np.sqrt(squares[:number]), abs=ROUNDING)


@pytest.mark.parametrize("size", [(1, 0.5, 0.01), (1, 1, 0), (1, 0.02, 0.01), (1, 1, 1)])
def test_shape_agrees_with_numpy(size):
    rng = np.random.default_rng(0)
    points = (rng.normal(size=(300, 3)) * size @ np.linalg.qr(rng.normal(size=(3, 3)))[0]).astype(np.float32)
    near = points[np.linalg.norm(points, axis=1) <= 1.5].astype(float)
    count, mean, matrix = moments(points.T.copy(), np.arange(300, dtype=np.uint32), 300, (np.float32(0),) * 3, 1.5)
    values, vectors = np.linalg.eigh(np.cov(near.T, bias=True))
    assert (count, mean) == (len(near), pytest.approx(near.mean(axis=0)))
    assert eigenvalues(matrix) == pytest.approx(values[::-1], abs=1e-9)
    assert eigenvector(matrix, eigenvalues(matrix)[2]) == pytest.approx(vectors[:, 0] * np.sign(vectors[2, 0]))


@pytest.mark.parametrize("block_points", [10**6, 1500])
def test_results_return_in_the_files_order(tmp_path, monkeypatch, block_points):
    monkeypatch.setattr(store, "BLOCK_POINTS", block_points)
    points = cloud(20_000, ORIGIN * (-1, 1, 1))
    points[5] += (0, 90_000, 0)
    withheld = np.arange(len(points)) % 50 == 0
    write_scan(tmp_path / "in/a.laz", points[:9000], withheld=withheld[:9000], intensity=7)
    write_scan(tmp_path / "in/b.las", points[9000:], withheld=withheld[9000:], intensity=7, point_format=3)
    with (
        threads(2) as pool,
        opened([tmp_path / "in"], tmp_path, keep=0) as (scans,),
        stored(scans.numbered(to_write=True), tmp_path, pool) as tiled,
    ):

        def visit(block):
            cores, around = tiled.patch(block), tiled.patch(block, 2.0)
            assert cores.xyz.T + block.origin == pytest.approx(points[cores.index], abs=1e-5)
            assert len(cores.index) < 2 * block_points
            margins = block.side / 2 + 2 - abs(points - block.origin)[:, :2].max(axis=1)
            assert agree(around.index, np.where(withheld, -1, margins))
            return cores.index, cores.index.astype("f4") + 1, len(cores.index)

        def fill(records, rows):
            records["place"] = rows

        results = Results(tmp_path, "places", np.zeros(1, "f4"))
        assert sum(results.find(visit, blocks(tiled), pool)) == (~withheld).sum()
        scans.write(tmp_path / "out.laz", "test", [laspy.ExtraBytesParams("place", "f4")], results, fill, pool)
    out = laspy.read(tmp_path / "out.laz")
    assert abs(out.xyz - points).max() < 1e-6
    assert np.array_equal(out.place, ~withheld * np.arange(1, len(points) + 1))
    assert (out.intensity == 7).all()
    assert list(out.point_format.extra_dimension_names) == ["place"]
