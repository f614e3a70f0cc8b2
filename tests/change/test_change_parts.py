"""The occupancy grid's file, and the cutting and extending of alignments."""

import uuid
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ontology.errors import RailtwinError
from syncing import first
from twin.change import designs
from twin.change.courses import Course
from twin.change.names import Namer
from twin.change.occupancy import OccupancyGrid
from twin.geometry.plan_index import close_pairs
from twin.simulate.layout import design, undulating, winding

QUICK = settings(max_examples=12, deadline=None, derandomize=True)


def winding_line(seed):
    rng = np.random.default_rng(seed)
    plan = design(
        winding(rng, 500, (400, 900), 50), origin=(5e5, 54e5, 100), heading=rng.uniform(-3, 3), cant_radius=60
    )
    return undulating(rng, plan, 0.01)


def test_evidence_is_small_and_reads_back_the_same(simulated):
    scans = simulated("plain", "aircraft")
    occupancy = first(scans).occupancy
    data = occupancy.to_bytes()
    back = OccupancyGrid.from_bytes(data)
    assert len(data) < sum(path.stat().st_size for path in scans.glob("*.laz")) / 20
    assert back.to_bytes() == data == first(scans).occupancy.to_bytes()
    assert np.array_equal(back.height, occupancy.height) and back.height.any() and back.numbers["Track"] == 1


def test_damaged_or_newer_evidence_is_refused():
    data = OccupancyGrid.blank(np.zeros(0, np.int64), np.zeros(0, np.int64)).to_bytes()
    assert len(OccupancyGrid.from_bytes(data).keys) == 0
    with pytest.raises(RailtwinError, match="damaged"):
        OccupancyGrid.from_bytes(data[:-9])
    with pytest.raises(RailtwinError, match="version 9"):
        OccupancyGrid.from_bytes(zlib.compress(zlib.decompress(data).replace(b"\n\x01", b"\n\x09", 1)))


@QUICK
@given(st.integers(0, 99), st.floats(0, 240), st.floats(250, 499))
def test_a_cut_or_turned_alignment_lies_on_the_whole(seed, start, end):
    whole, stations = winding_line(seed), np.linspace(start, end, 40)
    points, cant = whole.centreline(stations)
    part = designs.cut(whole, start, end)
    assert part.length == pytest.approx(end - start, abs=1e-5)
    for line, along, sign in ((part, stations - start, 1), (designs.backwards(part), end - stations, -1)):
        assert abs(line.centreline(along)[0] - points).max() < 1e-4
        assert abs(sign * line.centreline(along)[1] - cant).max() < 1e-6


@QUICK
@given(st.integers(0, 99), st.floats(100, 495), st.floats(-2e-4, 2e-4))
def test_an_extension_leaves_the_known_part_be_and_follows_the_track(seed, end, turn):
    whole, stations = winding_line(seed), np.linspace(0, 500, 1001)
    points, cant = whole.centreline(stations)
    course = Course(np.c_[points, np.full(1001, 1.435), cant, np.zeros(1001), np.full((1001, 4), 0.001)])
    known = designs.cut(whole, 0, end)
    known.direction += turn * 100 / end  # a design is never quite the track
    longer = designs.extended(known, course, 500 - end)
    old = stations[stations < end]
    assert abs(longer.centreline(old)[0] - known.centreline(old)[0]).max() < 1e-6
    assert longer.length == pytest.approx(500, abs=0.02)
    assert np.linalg.norm(longer.centreline(stations)[0] - points, axis=1).max() < 0.03
    assert sum(element.length for element in longer.vertical) == pytest.approx(longer.length)


def test_close_pairs_are_those_that_a_full_search_finds():
    ours, theirs = np.random.default_rng(0).uniform(-20, 20, (2, 200, 3))
    wanted = np.argwhere(np.linalg.norm((ours[:, None] - theirs)[..., :2], axis=2) < 2.5)
    assert sorted(np.column_stack(close_pairs(ours, theirs, 2.5)).tolist()) == wanted.tolist()


def test_two_twins_or_epochs_never_share_a_new_id():
    twins = [str(uuid.UUID(int=number)) for number in (1, 2)]
    ids = [Namer(twin, epoch, {}).id("mast", (1, 2, 3)) for twin in twins for epoch in (2, 3, 2)]
    assert len(set(ids)) == 4
