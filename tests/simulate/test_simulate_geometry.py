"""The simulator's ray caster and its layouts, against plain geometry."""

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from twin.simulate.layout import design, parallel, undulating, winding
from twin.simulate.raycast import cast

seeds = st.integers(0, 2**32)
quick = settings(derandomize=True, deadline=None, max_examples=20)


@quick
@given(seeds)
def test_the_caster_finds_the_nearest_triangle_all_round(seed):
    rng = np.random.default_rng(seed)
    triangles = rng.uniform(-4, 4, (25, 3, 3))
    axes = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    profiles = np.array([[along * axes[0], *axes] for along in (-1.0, 0.2, 1.5)])
    step, first = 2 * np.pi / 60, -np.pi + rng.uniform(0, 0.1, 3)
    ranges, struck = np.full((3, 60), np.inf), np.full((3, 60), -1)
    cast(
        triangles.reshape(-1, 3), np.arange(75).reshape(-1, 3), np.zeros(25), profiles, first, step, 0.0, ranges, struck
    )
    a, b, c = triangles.transpose(1, 0, 2)
    for k, j in np.ndindex(ranges.shape):
        angle = first[k] + j * step
        ray = np.tile(np.cos(angle) * axes[1] + np.sin(angle) * axes[2], (25, 1))
        u, v, t = np.linalg.solve(np.stack([b - a, c - a, -ray], axis=2), (profiles[k, 0] - a)[..., None])[..., 0].T
        t[(u < 0) | (v < 0) | (u + v > 1) | (t < 0)] = np.inf
        assert ranges[k, j] == pytest.approx(t.min())
        assert struck[k, j] == (t.argmin() if np.isfinite(t.min()) else -1)


@quick
@given(seeds, st.floats(20, 20_000))
def test_a_random_line_has_its_length_and_no_kink(seed, length):
    rng = np.random.default_rng(seed)
    line = undulating(rng, design(winding(rng, length, (180, 350), 36), cant_radius=15), 0.02)
    assert line.length == pytest.approx(length)
    assert line.horizontal[-1].type != "clothoid"
    stations = np.arange(0, length, 1.0)
    points, cant = line.centreline(stations)
    _, heading, curvature = line.plan(stations)
    assert abs(heading).max() < np.pi / 2
    assert abs(np.diff(curvature)).max() < 5e-4
    assert abs(np.diff(points[:, 2], 2)).max() < 3e-3
    assert cant == pytest.approx(-15 * curvature, abs=1e-9)


@quick
@given(seeds, st.sampled_from([-4.5, 3.0, 4.5]))
def test_a_parallel_track_keeps_its_distance(seed, offset):
    line = design(winding(np.random.default_rng(seed), 2000, (700, 1500), 62), heading=1.0)
    other = parallel(line, offset)
    path = shapely.LineString(line.plan(np.arange(-5, 2005.0))[0])
    gaps = shapely.distance(path, shapely.points(other.plan(np.linspace(0, other.length, 100))[0]))
    assert gaps == pytest.approx(abs(offset), abs=0.01)
