"""The searches against brute force, and the way from files to patches and back."""

import laspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scan_files import ORIGIN, cloud, write_scan
from twin.cloud.neighbours import store
from twin.cloud.neighbours.columns import Column
from twin.cloud.neighbours.reading import stored
from twin.cloud.neighbours.results import Results
from twin.cloud.neighbours.scans import opened
from twin.cloud.neighbours.search import SPARE, cylinder, nearest, within
from twin.cloud.neighbours.shape import eigenvalues, eigenvector, moments
from twin.cloud.neighbours.store import blocks
from twin.cloud.neighbours.tree import patch_of
from twin.runtime.pool import threads
from twin.runtime.progress import quiet
from twin.runtime.shared_files import PAGE, holds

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
    (scans,) = opened([tmp_path / "in"], written=0)
    with threads(2) as pool:
        tiled = stored(scans, tmp_path / "cloud", pool, quiet)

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
        scans.write(tmp_path / "out.laz", scans.layout("test", [("place", "f4", "")]), results, fill, pool)
    out = laspy.read(tmp_path / "out.laz")
    assert abs(out.xyz - points).max() < 1e-6
    assert np.array_equal(out.place, ~withheld * np.arange(1, len(points) + 1))
    assert (out.intensity == 7).all()
    assert list(out.point_format.extra_dimension_names) == ["place"]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(1, 5000), min_size=1, max_size=5), st.sampled_from(["u1", "f4", "f8"]), st.integers(1, 4))
def test_a_columns_parts_share_no_page_and_are_taken_as_one(tmp_path_factory, parts, dtype, runs):
    rng, column = np.random.default_rng(0), Column(tmp_path_factory.mktemp("column") / "file", dtype, parts)
    values, pages = rng.integers(1, 250, sum(parts)).astype(dtype), []
    for part, some in reversed(list(enumerate(np.split(values, np.cumsum(parts)[:-1])))):
        filling = column.filling(part)
        for run in np.array_split(some, runs):
            filling.add(run)
        written = filling.end()
        assert holds(column.path, written)
        pages += {word // PAGE for start, length, _ in written for word in range(start, start + length)}
    assert len(pages) == len(set(pages))
    numbers = rng.permutation(len(values)).astype(np.uint32)
    assert np.array_equal(column.take(numbers), values[numbers])
    column.mark(numbers[:7])
    assert np.array_equal(column.take(numbers), np.arange(len(numbers)) < 7)


def test_results_are_taken_across_spans(tmp_path):
    numbers = {0.0: [2**32 - 2, 3 << 20, 5], 32.0: [], 64.0: [(3 << 20) - 1, 4]}
    work, results = [store.Block((x, 0, 0), 32) for x in numbers], Results(tmp_path, "own", np.full(1, -1.0))

    def own(block):
        return np.array(numbers[block.origin[0]], np.uint32), np.array(numbers[block.origin[0]], float), None

    with threads(1) as pool:
        list(results.find(own, work, pool))
    assert results.take(slice(3, 7)).tolist() == [-1, 4, 5, -1]
    assert results.take(slice((3 << 20) - 1, (3 << 20) + 2)).tolist() == [(3 << 20) - 1, 3 << 20, -1]
    assert results.take(slice(2**32 - 3, 2**32 - 1)).tolist() == [-1, 2**32 - 2]
