"""The file's curves and design parameters give back our own alignment."""

import json
from itertools import pairwise

import ifcopenshell
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ifcopenshell.util.element import get_psets

from designs import alignments
from exporters.ifc import write_ifc
from ifc_checks import curve_deviation, layouts, parameters, validation_errors
from ifc_rules import broken_rules
from ontology.alignment import Alignment, CantElement, HorizontalElement, VerticalElement
from twins import BEND, make_alignment, make_assets, make_manifest

MILLIMETRE = 0.001

PLANS = {
    "left": BEND,
    "right": [(length, first and -first, last and -last) for length, first, last in BEND],
    "inflection": [(30, 400, 400), (120, 400, -500), (30, -500, -500), (100, -500, 700)],
    "between arcs": [(30, 1200, 1200), (60, 1200, 500), (30, 500, 500), (60, 500, 900), (30, 900, 900)],
    "no transitions": [(20, None, None), (40, -500, -500), (40, 800, 800), (20, None, None)],
    "ramp to a step": [(40, None, 600), (30, -900, -900), (40, 700, None), (30, 500, 500)],
    "one short line": [(8, None, None)],
    "one arc": [(8, -190, -190)],
    "one clothoid": [(40, 900, 500)],
    "tram loop": [(12, None, 25), (170, 25, 25), (0.2, 25, 26), (12, 26, None)],
}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    path = tmp_path_factory.mktemp("ifc") / "model.ifc"

    def run(alignment, **options):
        assets = make_assets(alignment, step=alignment.length / 8, **options)
        write_ifc(make_manifest(), assets, path)
        return path, assets

    return run


def design_in(path):
    """An alignment from the file's design parameters alone, as a reader without a geometry kernel sees it."""
    model = ifcopenshell.open(path)
    plan, profile, cant = (parameters(layout)[:-1] for layout in layouts(model.by_type("IfcAlignment")[0]))
    (conversion,) = model.by_type("IfcMapConversion")
    kinds = {"LINE": "line", "CIRCULARARC": "arc", "CLOTHOID": "clothoid"}

    def elements(kind, rows):
        return [kind(**dict(zip(kind.model_fields, row, strict=True))) for row in rows]

    return Alignment(
        start=np.add(plan[0].StartPoint.Coordinates, (conversion.Eastings, conversion.Northings)).tolist(),
        direction=plan[0].StartDirection,
        horizontal=elements(
            HorizontalElement,
            [
                (kinds[p.PredefinedType], p.SegmentLength, p.StartRadiusOfCurvature, p.EndRadiusOfCurvature)
                for p in plan
            ],
        ),
        vertical=elements(VerticalElement, [list(p)[2:7] for p in profile]),
        cant=elements(CantElement, [list(p)[2:8] for p in cant]),
    )


def assert_round_trip(path, assets, step=1.0):
    assert curve_deviation(path, assets, step=step) < MILLIMETRE
    design = assets.tracks[0].alignment
    stations = np.arange(step / np.pi, design.length, step)
    found, expected = (np.column_stack(a.centreline(stations)) for a in (design_in(path), design))
    assert np.abs(found - expected).max() < MILLIMETRE


@pytest.mark.parametrize("pivot", ["centre", "low rail", None])
@pytest.mark.parametrize("plan", PLANS)
def test_gives_back_the_alignment(export, plan, pivot):
    path, assets = export(make_alignment(PLANS[plan], pivot=pivot, direction=np.pi))
    assert_round_trip(path, assets)
    assert [e.type for e in design_in(path).horizontal] == [e.type for e in assets.tracks[0].alignment.horizontal]
    assert validation_errors(path, express_rules=False) == broken_rules(path) == []


@pytest.mark.parametrize(("length", "first", "last"), [(60, 1000, 1001), (100, -1000.5, -1000), (300, 300, 310)])
@pytest.mark.slow
def test_clothoid_between_nearly_equal_radii(export, length, first, last):
    path, assets = export(make_alignment([(length, first, last), (2000, None, None)]))
    assert_round_trip(path, assets)
    assert broken_rules(path) == []


def test_elements_without_length_or_that_overrun_the_plan(export):
    design = make_alignment([*BEND[:2], (0, 600, 600), *BEND[2:]])
    design.vertical[-1].length += 5
    design.cant[1].length -= 0.001  # published designs round their stations
    path, assets = export(design)
    assert_round_trip(path, assets)
    assert broken_rules(path) == []


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(data=st.data(), gauge=st.sampled_from([0.76, 1.0, 1.435, 1.668]))
@pytest.mark.slow
def test_random_alignments(export, data, gauge):
    design = data.draw(alignments(gauge))
    assert_round_trip(*export(design, gauge=gauge), step=design.length / 200)


@pytest.mark.slow
def test_a_hundred_kilometres(export, monkeypatch):
    monkeypatch.setattr("exporters.ifc.sleeper_layout.SPACING", 60.0)  # or they are most of the test's time
    plan = [(length * 2.5, *radii) for length, *radii in PLANS["left"] + PLANS["right"]] * 67
    design = make_alignment(plan, pivot="low rail", gradients=[0.025, 0.025, -0.025, -0.025] * 40)
    assert design.length > 100_000
    assert_round_trip(*export(design), step=50)


@pytest.mark.parametrize("name", ["rfi_UT_AWC_4", "tram_SAN1_XD"])
@pytest.mark.slow
def test_real_designs(export, shared, name):
    design = Alignment.model_validate(json.loads((shared / "alignments" / f"{name}.json").read_text()))
    level = dict.fromkeys(CantElement.model_fields, 0.0) | {"length": design.length}
    design.cant = design.cant or [CantElement(**level)]
    # Published circular vertical curves become parabolas here, which end a tenth of a millimetre off: rejoin them.
    for last, element in pairwise(design.vertical):
        element.start_height = last.start_height + last.length * (last.start_gradient + last.end_gradient) / 2
    path, assets = export(design)
    assert_round_trip(path, assets)
    assert broken_rules(path) == []


def test_a_referent_marks_each_kilometre(tmp_path):
    write_ifc(make_manifest(), make_assets(make_alignment([(2100, 3000, 3000)]), step=5), path := tmp_path / "a.ifc")
    model = ifcopenshell.open(path)
    stations = {
        referent.Name: get_psets(referent)["Pset_Stationing"]["Station"] for referent in model.by_type("IfcReferent")
    }
    assert stations == {"0+000": 0, "1+000": 1000, "2+000": 2000}


def test_the_check_sees_cant_that_leans_the_wrong_way(export):
    path, assets = export(make_alignment())
    for element in assets.tracks[0].alignment.cant:
        element.start_left, element.start_right = element.start_right, element.start_left
        element.end_left, element.end_right = element.end_right, element.end_left
    assert curve_deviation(path, assets) == pytest.approx(0.24, abs=MILLIMETRE)


def test_stationing_follows_a_track_s_start_chainage(tmp_path):
    assets = make_assets(make_alignment())
    assets.tracks[0].start_station = -52.5
    write_ifc(make_manifest(), assets, tmp_path / "model.ifc")
    model = ifcopenshell.open(tmp_path / "model.ifc")
    stations = [p.NominalValue.wrappedValue for p in model.by_type("IfcPropertySingleValue") if p.Name == "Station"]
    places = [p.DistanceAlong.wrappedValue for p in model.by_type("IfcPointByDistanceExpression")]
    assert (stations, places) == ([-52.5, 0], pytest.approx([0, 52.5]))
