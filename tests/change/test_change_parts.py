"""The occupancy grid's file, and the refitting of alignments."""

import uuid
from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ontology.history import Ledger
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
    assert np.array_equal(back.height, occupancy.height) and back.height.any()


@QUICK
@given(st.integers(0, 99), st.sampled_from([0.0, 0.04]))
def test_an_alignment_stays_until_it_no_longer_explains_the_track(seed, slew):
    stations = np.linspace(0, 500, 1001)
    points, cant = winding_line(seed).centreline(stations)

    def course(points):
        return Course(np.c_[points, np.full(1001, 1.435), cant, np.zeros(1001), np.full((1001, 4), 0.001), 0 * cant])

    known, later = designs.fitted(course(points)), course(np.add(points, (0, 0, slew)))
    after = designs.explaining(known, later, np.ones(1001, bool), [designs.fitted(later).residuals])
    assert (after.vertical == known.vertical) == (slew == 0)
    assert after.residuals.vertical.max < 0.003


def test_close_pairs_are_those_that_a_full_search_finds():
    ours, theirs = np.random.default_rng(0).uniform(-20, 20, (2, 200, 3))
    wanted = np.argwhere(np.linalg.norm((ours[:, None] - theirs)[..., :2], axis=2) < 2.5)
    assert sorted(np.column_stack(close_pairs(ours, theirs, 2.5)).tolist()) == wanted.tolist()


def test_two_twins_or_surveys_never_share_a_new_id():
    ids = set()
    for twin, survey in product([str(uuid.UUID(int=number)) for number in (1, 2)], "aba"):
        namer = Namer(twin, Ledger())
        namer.survey_id = survey
        ids.add(namer.id("mast"))
    assert len(ids) == 4
