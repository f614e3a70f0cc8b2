"""A bar's mesh is closed, faces outwards, and has the bar's size and bearing."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exporters.bodies import bar_mesh, body_mesh
from ontology.detections import Bar


def volume(mesh):
    return np.linalg.det((mesh.points - mesh.points[0])[mesh.triangles]).sum() / 6


def extent(mesh):
    return np.ptp(mesh.points, axis=0)


@pytest.mark.parametrize(
    ("end", "heading", "size"),
    [
        ((5, 0, 0), 1.0, (5, 2, 1)),
        ((0, -5, 0), 0, (2, 5, 1)),
        ((0, 0, 5), 0, (1, 2, 5)),
        ((0, 0, -5), math.pi / 2, (2, 1, 5)),
    ],
)
def test_width_is_level_and_depth_upright_or_towards_the_heading(end, heading, size):
    mesh = bar_mesh(Bar(axis=[(0, 0, 0), end], width=2, depth=1, heading=heading))
    assert extent(mesh) == pytest.approx(size)
    assert volume(mesh) == pytest.approx(10)


@pytest.mark.parametrize("axis", [[(0, 0, 0), (4, 0, 0), (4, 6, 0)], [(0, 0, 0), (0, 0, 3), (0, 4, 3), (0, 4, 0)]])
def test_corners_are_mitred(axis):
    assert volume(bar_mesh(Bar(axis=axis, width=2, depth=1))) == pytest.approx(20)


def test_a_horseshoe_arch_does_not_twist():
    angles = np.radians(np.arange(-45, 226, 15))
    axis = np.column_stack([0 * angles, np.cos(angles), np.sin(angles)]) * 5
    mesh = bar_mesh(Bar(axis=axis.tolist(), width=30, depth=0.4))
    assert volume(mesh) == pytest.approx(30 * 0.4 * 5 * math.radians(270), rel=0.01)


def test_a_wire_keeps_its_sag_with_few_sections():
    along = np.arange(0, 60.1, 0.25)
    axis = np.column_stack([along, 0 * along, (along / 30 - 1) ** 2])
    centres = bar_mesh(Bar(axis=axis.tolist(), width=0.012, depth=0.012, round=True)).points.reshape(-1, 4, 3).mean(1)
    assert len(centres) < 40
    assert np.abs(np.interp(along, centres[:, 0], centres[:, 2]) - axis[:, 2]).max() < 0.0051


POINTS = st.tuples(*[st.integers(-3, 3).map(float)] * 3)
SIZES = st.sampled_from([0.0, 0.01, 0.3])
BARS = st.builds(Bar, axis=st.lists(POINTS, min_size=1, max_size=5), width=SIZES, depth=SIZES, round=st.booleans())


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.lists(BARS, max_size=3))
def test_any_body_is_watertight_and_near_its_axes(body):
    mesh = body_mesh(body)
    edges = [tuple(edge) for edge in mesh.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)]
    assert sorted(set(edges)) == sorted((b, a) for a, b in edges)
    assert set(mesh.triangles.ravel()) == set(range(len(mesh.points)))
    vertices = [point for bar in body for point in bar.axis]
    assert all(min(math.dist(point, vertex) for vertex in vertices) < 0.7 for point in mesh.points)
