"""Track coordinates, against a circle's own formulae and against Shapely."""

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from twin.geometry.track_frame import Network, TrackFrame, canted, place_facts, roll_of

QUICK = settings(derandomize=True, max_examples=30, deadline=None)


def straight(length, y=0.0, z=0.0):
    x = np.arange(0, length + 0.1, 0.5)
    return np.c_[x, x * 0 + y, x * 0 + z]


def test_the_signs():
    line = straight(20)
    frame = TrackFrame(line, roll=roll_of(np.full(len(line), 0.15), 1.5))
    assert frame.locate(np.array([[7.0, 2.0, 1.0]])).ravel() == pytest.approx([7, 2, 1])
    left_rail = np.array([[7.0, np.sqrt(0.75**2 - 0.075**2), 0.075]])
    assert np.ravel(frame.canted(*frame.locate(left_rail))) == pytest.approx([0.75, 0])
    assert place_facts(7, 2, 1) == {"station": 7, "offset": -2, "trackDistance": 2, "aboveRails": 1}


@QUICK
@given(st.integers(0, 1000), st.floats(150, 3000), st.sampled_from([-1, 1]), st.sampled_from([5.0, 20.0, 40.0]))
def test_station_and_offset_are_shapely_s(seed, radius, hand, reach):
    rng = np.random.default_rng(seed)
    turn = np.arange(0, 200, 0.5) / radius
    plan = radius * (np.sin(turn) + 1j * hand * (1 - np.cos(turn))) * np.exp(1j * rng.uniform(0, 7)) + 5e5 + 6e6j
    frame = TrackFrame(np.c_[plan.real, plan.imag, turn], reach)
    wanted = rng.uniform((1, -0.95 * reach, -1), (198, 0.95 * reach, 1), (200, 3)).T
    points = frame.position(*wanted)
    station, left, up = frame.locate(points)
    line, places = shapely.LineString(frame.points[:, :2]), shapely.points(points[:, :2])
    slack = 1e-4 + 0.5 * reach / radius  # abreast of a vertex, two segments are as near
    assert station == pytest.approx(shapely.line_locate_point(line, places), abs=slack)
    assert abs(left) == pytest.approx(shapely.distance(line, places), abs=1e-3)
    assert (abs(frame.locate_smoothly(points) - wanted).max(1) < (slack, 2e-3, 2e-3)).all()
    assert np.array([left, up]) == pytest.approx(wanted[1:], abs=2e-3)


def test_what_is_out_of_reach_past_an_end_or_on_another_level_is_not_located():
    points = np.array([(10, 5.1, 0), (-0.1, 0, 0), (20.1, 0, 0), (10, 0, 2.1), (np.nan, 0, 0)])
    frame = TrackFrame(straight(20))
    assert np.isnan(frame.locate(points)).all()
    assert frame.widened(6, (3, 3)).locate(points[:4])[0] == pytest.approx([10, -0.1, 20.1, 10])


@QUICK
@given(st.integers(0, 1000))
def test_sampling_is_numpy_s_and_turning_by_the_cant_can_be_undone(seed):
    rng = np.random.default_rng(seed)
    frame, values = TrackFrame(rng.uniform(0.1, 1, (30, 3)).cumsum(0)), rng.normal(size=(30, 2))
    at = np.r_[rng.uniform(-5, 35, 50), frame.stations, np.nan]
    wanted = np.column_stack([np.interp(at, frame.stations, column) for column in values.T])
    assert frame.sample(values, at) == pytest.approx(wanted, nan_ok=True)
    roll = rng.uniform(-0.12, 0.12, 30)
    assert np.array(canted(*canted(*values.T, roll), -roll)) == pytest.approx(values.T)


def test_the_nearest_track_is_the_nearest_in_space():
    network = Network([TrackFrame(straight(50)), TrackFrame(straight(30, 4)), TrackFrame(straight(50, 1, 8))], 15)
    tracks, located = network.nearest(np.array([(10, 2.5, 0), (10, 2.5, 7), (40, 3, 0), (55, -1, 0), (10, 30, 0)]))
    assert tracks.tolist() == [1, 2, 0, 0, -1]
    assert np.allclose(located[:, :4].T, [(10, -1.5, 0), (10, 1.5, -1), (40, 3, 0), (50, -1, 0)])
