"""One cause is one finding, the most harmful comes first, and the summary says what it rests on."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import faults
import twin
from ontology.chainage import Chainage
from ontology.inspection import QUANTITIES, Defect
from twin.measure.causes import HARM, by_cause
from twin.measure.judge import VERDICTS
from twin.measure.limit_files import SETS
from twin.measure.limits import load_limits
from twin.simulate import Scene, design, survey
from twin.simulate.faults import Faulty


def finding(number, quantity, verdict, at, value=1.0, side=5.0, **more):
    place = {
        "station": at,
        "chainage": at,
        "start": at - 1,
        "end": at + 1,
        "position": (at, -side, 0),
        "spot": (side, 0),
    }
    said = {"quantity": quantity, "verdict": verdict, "could_be": "immediate", "value": value, "sigma": 0.1, "limit": 0}
    return Defect(id=f"{number:03}", track="one", text="Text.", **place | said | more)


def causes_of(findings):
    return by_cause(findings, {"one": Chainage()}, QUANTITIES)


def test_track_comes_before_trees_and_the_larger_before_the_smaller():
    found = [finding(0, "tree_fall", "alert", 0, 2), finding(1, "tree_fall", "alert", 200, 9)]
    found += [finding(2, "gauge", "alert", 400, 0.01), finding(3, "vegetation_track", "intervention", 600)]
    assert [each.chainage for each in causes_of(found)] == [600, 400, 200, 0]


def test_a_row_of_trees_is_one_stretch_on_each_side():
    trees = [finding(i, "tree_fall", "alert", 20 * i, 1 + (i == 4), 9 * (-1) ** i) for i in range(10)]
    worst, other = causes_of(trees)
    assert (worst.chainage, worst.start, worst.end, len(worst.also), len(other.also)) == (80, -1, 161, 4, 4)
    assert "worst of 5" in worst.text


def test_a_finding_keeps_its_id_when_its_other_rail_becomes_the_worse():
    def merged(left):
        return causes_of([finding(0, "level_d1_left", "alert", 9, left), finding(1, "level_d1_right", "alert", 9)])

    (before,), (after,) = merged(2), merged(0.5)
    assert (before.id, before.quantity, after.quantity) == (after.id, "level_d1_left", "level_d1_right")


def test_a_new_tree_takes_no_past_from_a_doubtful_neighbour():
    new = finding(0, "tree_fall", "alert", 83, first_epoch=3, opened_epoch=3)
    (row,) = causes_of([new, finding(1, "tree_fall", "cannot tell", 127, first_epoch=1, opened_epoch=1)])
    assert (row.id, row.first_epoch, row.opened_epoch, len(row.also)) == (new.id, 3, 3, 1)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["gauge", "twist", "level_d1_left", "alignment_d2", "clearance", *HARM[-3:]]),
            st.sampled_from(VERDICTS),
            st.integers(0, 60),
        ),
        max_size=25,
    )
)
def test_no_finding_is_lost_or_listed_under_a_milder_one(drawn):
    found = [finding(i, *each) for i, each in enumerate(drawn)]
    causes = causes_of(found)
    assert sorted(part.id for each in causes for part in (each, *each.also)) == [each.id for each in found]
    assert all(VERDICTS.index(each.verdict) <= VERDICTS.index(part.verdict) for each in causes for part in each.also)
    assert all(part.quantity not in ("gauge", "twist") for each in causes for part in each.also)
    assert [each.verdict for each in causes] == sorted((each.verdict for each in causes), key=VERDICTS.index)


def test_one_bush_is_one_finding(tmp_path, built):
    axis = design([(60, None, None)], origin=(0, 0, 50), heading=0.0)
    scene = Faulty(Scene(axis, corridor=(-7.0, 7.0), relief=0.0))
    scene.add_track(axis, ridden=True, irregularity=0.0004)
    scene.plant_tree(30, 2.6, 5.0, 2.0)
    (bush,) = built(survey(scene, tmp_path)).inspection.findings
    assert (bush.quantity, bush.verdict) == ("vegetation_track", "intervention")
    assert "tree_fall" in {each.quantity for each in bush.also}


@pytest.mark.slow
def test_each_finding_has_a_section_that_marks_what_was_measured(tmp_path, built):
    built_twin = built(survey(faults.faulty()[0], tmp_path))
    findings, sections = built_twin.inspection.findings, {each.defect: each for each in built_twin.inspection.sections}
    lengths = {"gauge", "clearance", "wire_height", "wire_stagger", "mast_offset", "platform_offset"}
    assert lengths <= {each.quantity for each in findings}
    for each in findings:
        section = sections[each.id]
        assert (section.chainage, section.value in each.text) == (pytest.approx(each.chainage, abs=1), True)
        assert section.measured
        if each.quantity in lengths:
            assert np.hypot(*np.subtract(*section.measured)) == pytest.approx(abs(each.value), abs=0.07), each.text
    assert [row["finding"] for row in twin.query(built_twin.path, "findings").rows] == [each.text for each in findings]


def test_a_limits_file_is_credited_only_with_what_it_sets(tmp_path):
    (path := tmp_path / "uk.toml").write_text('name = "UK"\n[limits]\ngauge = { alert = 9 }\nmast_lean = { alert = 9 }')
    criteria = load_limits(path).criteria
    assert criteria.limits.startswith("UK for gauge, mast_lean; else Swedish TRVINFRA-00013")
    assert (criteria.sources["gauge"], criteria.sources["twist"]) == ("UK", "TRVINFRA-00013")
    assert {name for each in SETS.values() for name in load_limits(each).criteria.sources} == set(HARM) - {"settlement"}


def test_a_wire_that_the_owner_added_is_not_measured_and_never_passes(plain_twin):
    path = (np.array(twin.Twin(plain_twin).assets.tracks[0].centreline)[[4, -5]] + (0, 0, 4.63)).tolist()
    (plain_twin / "corrections.toml").write_text(f'[[add]]\nname = "W 1"\nclass = "Contact wire"\npath = {path}\n')
    inspection = twin.refresh(plain_twin).inspection
    (height,) = (each for each in inspection.findings if each.quantity == "wire_height")
    assert (height.verdict, height.value) == ("cannot tell", pytest.approx(4.62, abs=0.05))
    assert "within limits" not in {each.verdict for each in inspection.series if "wire" in each.quantity}
    assert inspection.unmeasured == [
        "No contact wire was measured, though the line seems to be electrified.",
        "Added by the owner, and not measured: W 1.",
    ]
