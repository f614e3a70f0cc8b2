"""What was laid on purpose is no defect, and each place is judged at its own speed."""

import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import twin
from ontology.errors import RailtwinError
from ontology.model import Assets
from twin.fit import fit_alignment
from twin.measure.inspecting import Owner, inspect
from twin.measure.limits import load_limits
from twin.measure.speeds import StatedSpeed
from twin.simulate import design
from twin.simulate.track import bump
from twins import make_track


def laid(elements, cant_radius=0.0, slew=lambda along: 0 * along, twist=lambda along: 0 * along):
    """A track that lies on these elements but for its faults, with the design that a build would fit to it."""
    axis = design(elements, origin=(0, 0, 0), heading=0.0, cant_radius=cant_radius)
    along = np.arange(0, axis.length, 0.5)
    (points, cant), heading = axis.centreline(along), axis.plan(along)[1]
    points[:, :2] += slew(along)[:, None] * np.c_[np.sin(heading), -np.cos(heading)]
    cant, track, sigma = cant + twist(along), make_track(), [0.0004] * len(along)
    fields = {"centreline": points.tolist(), "cant": cant.tolist(), "gauge": [1.435] * len(along), "dates": []}
    fields |= {"basis": ["measured"] * len(along), "alignment": fit_alignment(points, cant, np.c_[sigma, sigma, sigma])}
    fields["uncertainty"] = track.uncertainty.model_copy(update=dict.fromkeys(dict(track.uncertainty), sigma))
    return Assets(tracks=[track.model_copy(update=fields)])


def largest(inspection, quantity):
    found = (np.array(each.values, float) for each in inspection.series if each.quantity.startswith(quantity))
    return max(np.nanmax(abs(values), initial=0) for values in found)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.sampled_from([(190, 9), (300, 9), (500, 12), (760, 14)]), st.floats(6, 30), st.sampled_from([-1, 1]))
def test_two_turnouts_curves_in_a_row_are_in_neither_band(turnout, between, hand):
    radius, ratio = turnout
    arcs = [(radius / ratio, side * radius, side * radius) for side in (1, hand)]
    elements = [(90, None, None), arcs[0], (between, None, None), arcs[1], (90, None, None)]
    inspection = inspect(laid(elements), owner=Owner(speed=200))
    assert largest(inspection, "alignment_d1") < 0.002
    assert largest(inspection, "alignment_d2") < 0.004


@pytest.mark.parametrize(("size", "length"), [(0.04, 12), (0.1, 20), (0.15, 30), (0.3, 20)])
def test_a_buckle_is_not_taken_for_design(size, length):
    assets = laid([(240, None, None)], slew=lambda along: size * bump(along - 120, length))
    worst = inspect(assets).findings[0]
    assert (worst.quantity[:12], worst.verdict) == ("alignment_d1", "immediate")
    assert worst.chainage == pytest.approx(120, abs=2)


def test_a_cant_ramp_counts_only_towards_the_immediate_limit_of_twist():
    elements = [(60, None, None), (40, None, 400), (60, 400, 400)]

    def verdicts(cant, fault):
        inspection = inspect(laid(elements, cant * 400 / 1.5, twist=lambda along: fault * bump(along - 80, 6)))
        return largest(inspection, "twist"), [each.verdict for each in inspection.findings if each.quantity == "twist"]

    ramp, found = verdicts(0.18, 0)
    assert (0.008 < ramp < 0.011, found) == (True, [])
    assert verdicts(0.18, 0.005)[1] == ["immediate"]
    assert verdicts(0.0, 0.005)[1] == []


def test_unloaded_track_is_immediate_from_the_rules_second_maintenance_level():
    limits = load_limits()
    widest = [limits.of("gauge", 1.435, speed=speed)[-1].high for speed in (40, 80, 120, 160, 200, 250)]
    assert widest == [1.465, 1.465, 1.46, 1.455, 1.455, 1.45]


@pytest.mark.parametrize(("name", "speeds"), [("junction", {40, 70}), ("station", {40, 50})])
def test_a_turnouts_own_curve_is_no_fault_at_any_line_speed(shared, built, name, speeds):
    inspection = inspect(built(shared / "surveys" / name).assets, owner=Owner(speed=200))
    assert [each.text for each in inspection.findings if each.verdict != "cannot tell"] == []
    assert largest(inspection, "alignment_d1") < 0.005
    assert largest(inspection, "alignment_d2") < 0.008
    assert all(min(abs(each.speed - speed) for speed in speeds) <= 5 for each in inspection.criteria.speeds)
    assert len(inspection.criteria.speeds) >= 2


def test_a_stretch_is_judged_at_its_own_speed():
    assets = laid([(240, None, None)])
    track = assets.tracks[0]
    track.gauge = (1.435 + 0.014 * sum(bump(np.arange(480) / 2 - at, 10) for at in (40, 120, 200))).tolist()
    owner = Owner(speeds=[StatedSpeed(200, track.name.upper(), 100), StatedSpeed(60, None, 240, 180)])
    found = [each for each in inspect(assets, owner=owner).findings if each.quantity == "gauge"]
    assert [(round(each.chainage), each.verdict, each.speed) for each in found[:2]] == [
        (120, "intervention", 200),
        (40, "alert", 120),
    ]
    assert "1447 mm at 200 km/h." in found[0].text
    assert len(found) == 2


def test_speeds_are_given_in_the_corrections(plain_twin, tmp_path):
    def refreshed(lines):
        (plain_twin / "corrections.toml").write_text(f"[[line.speeds]]\n{lines}\n")
        return twin.refresh(plain_twin)

    (stretch,) = refreshed('track = "Track 1"\nstart = "0+010"\nend = 30\nspeed = 60').inspection.criteria.speeds
    assert (stretch.start, stretch.end, stretch.speed) == pytest.approx((10, 30, 60), abs=0.5)
    assert "speed_kmh" in next(csv.reader(twin.export(plain_twin, tmp_path / "findings.csv").open(encoding="utf-8")))
    for lines, cause in ('track = "Trak 1"\nspeed = 60', "did you mean 'Track 1'"), ("speed = 400", "up to 250 km/h"):
        with pytest.raises(RailtwinError, match=f"corrections.toml.*{cause}"):
            refreshed(lines)
