"""LandXML, read as a design program would: each element from its own points, and integrated anew."""

from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pyproj
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from export_files import AWKWARD, outline
from exporters.landxml import write_landxml
from twins import make_alignment, make_assets, make_manifest, make_railway

TOLERANCE = 0.0001  # m
REVERSE = [(40, None, 300), (30, 300, 300), (90, 300, -500), (25, -500, -900), (20, -900, -900), (30, None, None)]
LOOP = [(20, None, None), (200, -25, -25), (170, -25, None)]


def written(assets, folder, crs="EPSG:25832"):
    write_landxml(make_manifest(crs), assets, folder / "a.xml")
    return ElementTree.parse(folder / "a.xml").getroot()


def point(element, tag):
    north, east = map(float, element.find("{*}" + tag).text.split()[:2])
    return complex(east, north)


def trace(element):
    """Points at even steps along a Line, Curve or Spiral, as x + iy."""
    kind, start, length = element.tag.split("}")[1], point(element, "Start"), float(element.get("length"))
    side = 1 if element.get("rot") == "ccw" else -1
    if kind == "Line":
        ahead, first, last = point(element, "End") - start, 0, 0
    elif kind == "Curve":
        ahead, first = (point(element, "Center") - start) / 1j * side, side / float(element.get("radius"))
        last = first
        assert abs(ahead) == pytest.approx(abs(1 / first), abs=TOLERANCE)
    else:
        ahead = point(element, "PI") - start
        first, last = (side / float(element.get(name)) for name in ("radiusStart", "radiusEnd"))
    along = (np.arange(4000) + 0.5) * length / 4000
    headings = np.angle(ahead) + first * along + (last - first) * along**2 / (2 * length)
    if kind == "Spiral":
        leaving = (point(element, "End") - point(element, "PI")) / ahead
        assert abs(np.angle(leaving / np.exp(0.5j * (first + last) * length))) * length < TOLERANCE
    return start + np.r_[0, np.cumsum(np.exp(1j * headings))] * length / 4000


def heights(alignment, stations):
    vertices = list(alignment.find("{*}Profile/{*}ProfAlign"))
    at, level = np.array([vertex.text.split() for vertex in vertices], float).T
    lengths = np.array([float(vertex.get("length", 0)) for vertex in vertices])
    assert (np.diff(at) >= (lengths[1:] + lengths[:-1]) / 2 - 1e-9).all(), "curves overlap"
    result = np.interp(stations, at, level)
    for middle, length, bend in zip(at[1:], lengths[1:], np.diff(np.diff(level) / np.diff(at)), strict=False):
        if length:
            result += bend / (2 * length) * (length / 2 - np.abs(stations - middle)).clip(0) ** 2
    return result


def rails(alignment, stations):
    """The left and the right rail over the profile."""
    cant, rows = alignment.find("{*}Cant"), []
    for each in cant:
        height = float(each.get("appliedCant")) / 1000
        assert height >= 0
        outer = -height if each.get("adverse") == "true" else height
        inner, outer = (-outer / 2, outer / 2) if cant.get("rotationPoint") == "center" else (0, outer)
        rows.append(
            (float(each.get("station")), *((outer, inner) if each.get("curvature") == "cw" else (inner, outer)))
        )
    at, left, right = np.array(rows).T
    assert (np.diff(at) > 0).all()
    return np.array([np.interp(stations, at, left), np.interp(stations, at, right)])


def check(alignment, design):
    elements, station = list(alignment.find("{*}CoordGeom")), 0.0
    for element in elements:
        points, length = trace(element), float(element.get("length"))
        assert abs(points[-1] - point(element, "End")) < TOLERANCE
        assert float(element.get("staStart")) == pytest.approx(station, abs=TOLERANCE)
        expected = design.plan(np.linspace(station, station + length, 11))[0] @ (1, 1j)
        assert np.abs(points[::400] - expected).max() < TOLERANCE
        station += length
    assert all(point(one, "End") == point(other, "Start") for one, other in pairwise(elements))
    assert station == pytest.approx(design.length) == float(alignment.get("length"))
    stations = (np.arange(211) + 0.37) / 211 * design.length
    tops = design.profile(stations)[0] + design.rails(stations)
    assert np.abs(heights(alignment, stations) + rails(alignment, stations) - tops).max() < TOLERANCE


@pytest.mark.parametrize(
    "options",
    [{}, {"pivot": "low rail"}, {"pivot": None}, {"plan": REVERSE, "direction": -2.9}, {"plan": LOOP}],
    ids=["centre", "low rail", "no cant", "reverse curve", "loop"],
)
def test_plan_profile_and_cant_give_back_the_design(tmp_path, options):
    design = make_alignment(**options)
    alignment = written(make_assets(design), tmp_path).find("{*}Alignments/{*}Alignment")
    check(alignment, design)
    stations = np.linspace(0, design.length, 50)
    assert np.abs(heights(alignment, stations) - design.profile(stations)[0]).max() < TOLERANCE


def test_a_ramp_from_left_to_right_cant_keeps_both_rails_heights(tmp_path):
    design = make_alignment(REVERSE, pivot="low rail")
    assert min(design.rails(115))[0] > 0.03
    check(written(make_assets(design), tmp_path).find(".//{*}Alignment"), design)


@pytest.mark.parametrize("joint", range(1, len(REVERSE)))
def test_a_design_that_changes_its_pivot_keeps_both_rails_heights(tmp_path, joint):
    """As one may that a sync has extended."""
    design = make_alignment(REVERSE)
    design.cant[joint:] = make_alignment(REVERSE, pivot="low rail").cant[joint:]
    check(written(make_assets(design), tmp_path).find(".//{*}Alignment"), design)


@pytest.mark.parametrize("pivot", ["centre", "low rail"])
def test_adverse_cant_and_a_break_of_gradient(tmp_path, pivot):
    design = make_alignment(pivot=pivot)
    for each in design.cant:
        each.start_left, each.start_right = each.start_right, each.start_left
        each.end_left, each.end_right = each.end_right, each.end_left
    design.vertical[-1].start_gradient = design.vertical[-1].end_gradient = 0.01
    alignment = written(make_assets(design), tmp_path).find("{*}Alignments/{*}Alignment")
    check(alignment, design)
    assert (alignment.find("{*}Cant/*[@adverse='true']") is not None) == (pivot == "centre")


radii = st.sampled_from([None, 25, -25, 190, -300, 2000, -40_000])


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(
    st.lists(st.tuples(st.floats(1, 150), radii, radii), min_size=1, max_size=5),
    st.floats(-4, 4),
    st.lists(st.sampled_from([0, 0.004, -0.025]), min_size=2, max_size=6),
    st.sampled_from(["centre", "low rail"]),
)
@example([(1.0, None, None), (1.0, 25, None)], 0.0, [0, 0], "low rail")  # a step of cant, then a steep ramp
def test_any_design_comes_back(tmp_path_factory, plan, direction, gradients, pivot):
    design = make_alignment(plan, direction=direction, gradients=gradients, pivot=pivot)
    check(written(make_assets(design), tmp_path_factory.mktemp("any")).find(".//{*}Alignment"), design)


def test_our_reading_agrees_with_files_from_design_programs(shared):
    for path in shared.glob("alignments/*.xml"):
        for element in ElementTree.parse(path).findall(".//{*}CoordGeom/*")[:30]:
            if float(element.get("length", 0)) > 10:
                assert abs(trace(element)[-1] - point(element, "End")) < 0.001


def test_units_crs_and_the_other_assets(tmp_path):
    assets = make_railway()
    assets.masts[0].name = assets.masts[1].name = assets.tracks[0].name = AWKWARD
    root = written(assets, tmp_path, "EPSG:25832+7837")
    assert root.tag == "{http://www.landxml.org/schema/LandXML-1.2}LandXML"
    assert root.find("{*}Units/{*}Metric").get("linearUnit") == "meter"
    system = root.find("{*}CoordinateSystem")
    assert (system.get("epsgCode"), pyproj.CRS(system.get("ogcWktCode")).sub_crs_list[1].to_epsg()) == ("25832", 7837)
    assert root.find(".//{*}Cant").get("gauge") == "1.435"
    for asset in assets.named():
        element = root.find(f".//*[@oID='{asset.id}']")
        places = np.array(element.findtext("{*}PntList3D", element.text).split(), float).reshape(-1, 3)
        assert places[:, [1, 0, 2]] == pytest.approx(outline(asset), abs=1e-6)
    assert root.find(".//{*}Alignment").get("name") == AWKWARD.replace("\n", " ").replace("\x01", " ")
    assert len({each.get("name") for each in root.find("{*}CgPoints")}) == len(root.find("{*}CgPoints"))
    assert written(assets, tmp_path, None).find("{*}CoordinateSystem") is None


def test_a_track_that_was_extended_backwards_keeps_its_chainage(tmp_path):
    assets = make_assets(make_alignment())
    assets.tracks[0].start_station = -52.5
    root = written(assets, tmp_path)
    assert float(root.find(".//{*}Alignment").get("staStart")) == -52.5
    assert float(root.find(".//{*}CoordGeom")[0].get("staStart")) == -52.5
    assert float(root.find(".//{*}PVI").text.split()[0]) == -52.5
    assert float(root.find(".//{*}CantStation").get("station")) == -52.5
