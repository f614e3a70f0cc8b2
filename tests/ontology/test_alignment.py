"""The evaluation of an alignment, against Fresnel integrals and a general ODE solver."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.special import fresnel

from ontology.alignment import Alignment, CantElement, HorizontalElement, VerticalElement

radii = st.one_of(st.none(), st.floats(25, 10_000), st.floats(-10_000, -25))


def in_plan(elements, direction=0.0, start=(0.0, 0.0)):
    horizontal = [
        HorizontalElement(
            type="clothoid" if first != last else "arc" if first else "line",
            length=length,
            start_radius=first,
            end_radius=last,
        )
        for length, first, last in elements
    ]
    return Alignment(start=start, direction=direction, horizontal=horizontal, vertical=[], cant=[])


@pytest.mark.parametrize(("length", "radius"), [(72, 1080), (12, 25), (4 * np.pi * 30, 30)])
def test_a_clothoid_follows_the_fresnel_integrals(length, radius):
    stations, scale = np.linspace(0, length, 50), np.sqrt(np.pi * radius * length)
    sine, cosine = fresnel(stations / scale)
    assert in_plan([(length, None, radius)]).plan(stations)[0] == pytest.approx(scale * np.c_[cosine, sine], abs=1e-6)


def test_a_negative_radius_turns_right_and_a_circle_closes():
    length = 2 * np.pi * 300
    points, heading, _ = in_plan([(length, -300, -300)], start=(10, 20)).plan([length / 4, length])
    assert points == pytest.approx(np.array([[310, -280], [10, 20]]), abs=1e-6)
    assert heading == pytest.approx([-np.pi / 2, -2 * np.pi])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.floats(1, 150), radii, radii), min_size=1, max_size=5), st.floats(-3, 3))
def test_a_chain_of_elements_agrees_with_an_ode_solver(elements, direction):
    alignment = in_plan(elements, direction, (5e5, 6e6))
    state, station = [0, 0, direction], 0
    for length, first, last in elements:
        ends = [1 / radius if radius else 0 for radius in (first, last)]

        def slope(along, pose, length=length, ends=ends):
            return np.cos(pose[2]), np.sin(pose[2]), np.interp(along, [0, length], ends)

        along = np.linspace(0, length, 4)
        path = solve_ivp(slope, (0, length), state, "DOP853", along, rtol=1e-11, atol=1e-11).y
        points, heading, _ = alignment.plan(station + along)
        assert np.c_[points - alignment.start, heading] == pytest.approx(path.T, abs=1e-6)
        state, station = path[:, -1], station + length


def test_a_crest_and_a_cant_ramp_give_the_centreline():
    alignment = in_plan([(200, None, None)])
    alignment.vertical = [
        VerticalElement(start=0, length=100, start_height=10, start_gradient=0.01, end_gradient=0.01),
        VerticalElement(start=100, length=100, start_height=11, start_gradient=0.01, end_gradient=-0.01),
    ]
    alignment.cant = [CantElement(start=0, length=200, start_left=0, end_left=0.08, start_right=0, end_right=0)]
    assert np.array(alignment.profile([50, 150, 200])) == pytest.approx(np.array([[10.5, 11.25, 11], [0.01, 0, -0.01]]))
    points, cant = alignment.centreline([150])
    assert points[0] == pytest.approx([150, 0, 11.28])
    assert cant == pytest.approx([0.06])
