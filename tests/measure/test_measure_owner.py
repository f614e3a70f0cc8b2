"""The owner's data: limits, chainage, register, control points and designs."""

import csv
import json
import math
import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import twin
from export_files import save
from exporters.ifc import write_ifc
from exporters.landxml import write_landxml
from ontology.chainage import written
from ontology.errors import RailtwinError
from ontology.model import Assets
from twin.inputs.designs import read_designs
from twin.inputs.places import read_places
from twin.measure.inspecting import Owner, inspect
from twin.measure.limits import load_limits
from twins import make_alignment, make_manifest, make_railway, make_track, with_line


def series(inspection, quantity):
    found = next(each for each in inspection.series if each.quantity == quantity)
    return found, np.array(found.values, float)


def with_gauge(gauge, sigma):
    track = make_track()
    track.gauge = [1.435] * len(track.gauge)
    track.basis = ["measured"] * len(track.gauge)
    track.gauge[200], track.uncertainty.gauge = gauge, [0.0005] * len(track.gauge)
    track.uncertainty.gauge[200] = sigma
    return Assets(tracks=[track])


@pytest.mark.parametrize(
    ("gauge", "sigma", "speed", "verdict", "could_be"),
    [
        (1.444, 0.001, None, "within limits", None),
        (1.446, 0.001, None, "cannot tell", "alert"),
        (1.448, 0.001, None, "cannot tell", "alert"),
        (1.4495, 0.001, None, "alert", "alert"),
        (1.452, 0.001, None, "alert", "intervention"),
        (1.456, 0.001, None, "intervention", "intervention"),
        (1.466, 0.001, 200, "immediate", "immediate"),
        (1.447, 0.001, 80, "within limits", None),
        (1.423, 0.001, None, "immediate", "immediate"),
        (1.497, 0.018, None, "cannot tell", "immediate"),
    ],
)
def test_the_verdict_is_the_worst_limit_that_the_whole_interval_is_beyond(gauge, sigma, speed, verdict, could_be):
    inspection = inspect(with_gauge(gauge, sigma), owner=Owner(speed=speed))
    assert series(inspection, "gauge")[0].verdict == verdict
    found = [(each.verdict, each.could_be) for each in inspection.findings if each.quantity == "gauge"]
    assert found == ([(verdict, could_be)] if could_be else [])
    assert any("No line speed" in note for note in inspection.notes) == (speed is None)


def test_a_limits_file_needs_only_what_differs(tmp_path):
    (path := tmp_path / "ours.toml").write_text("[limits]\ngauge = { alert = [-2, 5] }\n[ballast]\nshoulder = 450\n")
    limits = load_limits(path, 160)
    assert [(each.low, each.high) for each in limits.of("gauge", 1.0)] == [(0.998, 1.005)]
    assert [each.high for each in limits.of("level_d1_left", 1.435)] == [0.006, 0.008, 0.012]
    assert (limits.profile.shoulder, limits.profile.slope) == (450, 1.5)
    assert not limits.of("clearance", 1.0)
    assert load_limits(outline="G2").of("clearance", 1.0)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("[limits]\nguage = { alert = 5 }", {}, "unknown key 'guage'; did you mean 'gauge'"),
        ("[limits]\ngauge = { alarm = 5 }", {}, "[limits.gauge]: unknown key 'alarm'"),
        ("[limits]\ngauge = { alert = [5, -5] }", {}, "not under its high one"),
        ("[limits]\ngauge = { alert = [nan, 5] }", {}, "not under its high one"),
        ("[limits", {}, "not valid TOML"),
        ("[outlines]\nOurs = [[1.6, 0.4], [1.6, 4.0]]", {}, "in mm"),
        ("", {"speed": 300}, "up to 250 km/h"),
        ("", {"outline": "W6"}, "choose one of G1, G2, GA, GB, GC"),
    ],
)
def test_bad_limits_are_refused(tmp_path, text, options, cause):
    (path := tmp_path / "ours.toml").write_text(text)
    with pytest.raises(RailtwinError, match=f"ours.toml: .*{re.escape(cause)}"):
        load_limits(path, **options)


def test_chainage_is_shared_by_tracks_and_may_be_pinned_to_a_place():
    assets = make_railway()
    place = tuple(np.add(assets.tracks[0].alignment.plan(40)[0][0], (0.001, 0)))
    inspection = inspect(with_line(assets, chainage=7000, chainage_at=place))
    main, branch = (each for each in inspection.series if each.quantity == "gauge")
    assert (main.chainage[0], branch.chainage[0]) == pytest.approx((6960, 6970), abs=0.02)
    with pytest.raises(RailtwinError, match="not beside"):
        with_line(assets, chainage_at=(0, 0))
    assert [written(each) for each in (12345.64, 999.96, -3.0)] == ["12+345.6", "1+000.0", "-0+003.0"]


def test_a_register_gives_names_and_lists_what_is_missing_or_extra(tmp_path):
    assets = make_railway()
    (x, y, _), (u, v, _) = assets.masts[0].base, assets.switches[0].toe
    beside = assets.tracks[0].centreline[500]
    folder = tmp_path / "twin"
    save(folder, assets)
    (folder / "r.csv").write_text(
        f"Masts of line 4\n\nID;Type;Easting (m);Northing (m)\nM 1;Mast;{x + 2};{y}\nM 1b;Mast;{x + 3};{y}\n"
        f"W 7;Turnout;{u};{v}\nS 9;signal;{beside[0]};{beside[1]}\nM 99;mast;{x + 5000};{y}\n".replace(".", ",")
    )
    (folder / "corrections.toml").write_text('[line]\nregister = "r.csv"\n')
    refreshed = twin.refresh(folder)
    assert (refreshed.assets.masts[0].name, refreshed.assets.switches[0].name) == ("M 1", "W 7")
    rows = list(csv.DictReader(twin.export(folder, tmp_path / "matches.csv").open(encoding="utf-8")))
    assert [row["status"] for row in rows[:5]] == ["matched", "missing", "matched", "missing", "outside"]
    signals = [each for each in assets.objects if each.kind == "signal"]
    assert {row["id"] for row in rows[5:]} == {each.id for each in assets.masts[1:] + signals}
    (folder / "r.csv").write_text(f"name,x,y\nM 1,{y},{x}\n")
    with pytest.raises(RailtwinError, match="x as easting"):
        twin.refresh(folder)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2", "no header row"),
        ("x,y\n1,nan", "line 2: y is 'nan'"),
        ("x,y\n1,5,2,5", "more cells"),
        ("x,y,x\n", "two"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, cause):
    (path := tmp_path / "points.csv").write_text(text)
    with pytest.raises(RailtwinError, match=cause):
        read_places(path)


def test_a_table_may_come_as_a_spreadsheet_saves_it(tmp_path):
    text = 'Name;X;Y\n-;m;m\nM\xa01;512.230,925;"5,402,671.789"\nTotal;512.230,925;0\n'
    (path := tmp_path / "points.csv").write_text(text, encoding="utf-8")
    assert [each[1:5] for each in read_places(path)] == [("M 1", "", 512230.925, 5402671.789)]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.text(st.characters(categories=["L", "P", "S", "N"]), min_size=1, max_size=20),
    st.sampled_from(",;\t"),
    st.floats(-9e7, 9e7),
)
def test_any_name_and_number_survive_any_separator(tmp_path_factory, name, separator, x):
    path = tmp_path_factory.mktemp("table") / "points.csv"
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        csv.writer(stream, delimiter=separator).writerows([["Y", "Name", "X"], [2.5, name, x], []])
    ((_, read, _, east, north, height, _),) = read_places(path)
    assert (read, east, north, math.isnan(height)) == (unicodedata.normalize("NFC", name), x, 2.5, True)


@pytest.mark.slow
def test_the_owners_check_points_show_how_far_the_scan_is_off(simulated, tmp_path):
    scans = simulated("mainline", "mobile", 1, length=170)
    truth = json.loads((scans / "truth.json").read_text())
    true, error = truth["tracks"][0], np.array([0.03, -0.04, 0.02])
    line, rows, across = np.array(true["centreline"]), ["name,kind,x,y,z"], []
    for i in (140, 160, 300):
        ahead = line[i + 1] - line[i - 1]
        left = np.array([-ahead[1], ahead[0], 0]) / np.hypot(*ahead[:2])
        half = math.sqrt((true["gauge"][i] + 0.071) ** 2 - true["cant"][i] ** 2) / 2
        rows.append(f"R{i},," + ",".join(map(str, line[i] + left * half + (0, 0, true["cant"][i] / 2) - error)))
        across.append(-left @ error)
    rows += ["M,mast," + ",".join(map(str, mast["base"] - error)) for mast in truth["masts"] if mast["seen"]][:1]
    rows.append(f"Far,rail,{line[100, 0] + 500},{line[100, 1]},0")
    (tmp_path / "control.csv").write_text("\n".join(rows))
    (twin.build(scans, tmp_path / "twin").path / "corrections.toml").write_text('[line]\ncontrol = "../control.csv"')
    control = twin.Twin(tmp_path / "twin").inspection.control
    *rails, mast, far = control.residuals
    assert [each.across for each in rails] == pytest.approx(across, abs=0.004)
    assert [each.height for each in rails] == pytest.approx([0.02] * 3, abs=0.002)
    assert (math.hypot(mast.along, mast.across), far.asset) == (pytest.approx(0.05, abs=0.03), None)
    assert 0.015 < control.height < 0.05
    assert twin.export(tmp_path / "twin", tmp_path / "residuals.csv").read_text().count("\n") == 6


@pytest.mark.parametrize("pivot", ["centre", "low rail"])
@pytest.mark.parametrize(("write", "name"), [(write_landxml, "design.xml"), (write_ifc, "design.ifc")])
def test_lift_and_slew_lead_from_the_track_to_the_design(tmp_path, write, name, pivot):
    design = make_alignment(pivot=pivot)
    write(make_manifest(), Assets(tracks=[make_track(design)]), tmp_path / name)
    track = make_track(design)
    stations = np.linspace(0, design.length, len(track.cant))
    points, cant = design.centreline(stations)
    heading, share = design.plan(stations)[1], np.exp(-(((stations - 150) / 20) ** 2))
    points += share[:, None] * np.c_[-0.03 * np.sin(heading), 0.03 * np.cos(heading), np.full(len(share), -0.02)]
    track.centreline, track.cant, track.basis = points.tolist(), cant.tolist(), ["measured"] * len(cant)
    for falls, right in (False, 1), (True, -1):
        inspection = inspect(
            with_line(Assets(tracks=[track]), chainage_falls=falls), owner=Owner(design=tmp_path / name)
        )
        (found, slew), (_, lift) = series(inspection, "slew"), series(inspection, "lift")
        assert slew[1:-1] == pytest.approx(right * 0.03 * share[::right][1:-1], abs=0.0005)
        assert lift[1:-1] == pytest.approx(0.02 * share[::right][1:-1], abs=0.0005)
        assert "not known" in found.note
        assert (inspection.design[0].largest_lift, inspection.design[0].lowering) == (pytest.approx(0.02, abs=5e-4), 0)
    with pytest.raises(RailtwinError, match="no alignment runs within"):
        inspect(Assets(tracks=[make_track(make_alignment(start=(0, 0)))]), owner=Owner(design=tmp_path / name))


def landxml(direction="0", spiral="clothoid", before=""):
    """A line due east, a spiral to the right and an arc, with ends from the clothoid's series."""
    length, radius = 60.0, 400.0
    turn = length / (2 * radius)
    east, south = length * (1 - turn**2 / 10 + turn**4 / 216), length * (turn / 3 - turn**3 / 42)
    joint = complex(100 + east, -south)
    centre = joint - 1j * radius * np.exp(-1j * turn)
    end = centre + (joint - centre) * np.exp(-50j / radius)
    a, b, c = (f"{point.imag} {point.real}" for point in (joint, centre, end))
    text = f"""{before}<LandXML><Units><Metric linearUnit="meter"/></Units><Alignment name="A"><CoordGeom>
    <Line dir="{direction}"><Start>0 0</Start><End>0 100</End></Line>
    <Spiral spiType="{spiral}" dirStart="{direction}" length="60" rot="cw" radiusStart="INF" radiusEnd="400">
    <Start>0 100</Start><End>{a}</End></Spiral>
    <Curve rot="cw"><Start>{a}</Start><Center>{b}</Center><End>{c}</End></Curve></CoordGeom></Alignment></LandXML>"""
    return text, [100, joint, end]


@pytest.mark.parametrize("direction", ["4.712389", "0", "90", "1.570796", "100"])
def test_landxml_gives_the_same_ends_in_any_convention_of_direction(tmp_path, direction):
    text, ends = landxml(direction)
    (path := tmp_path / "a.xml").write_text(text)
    (design,) = read_designs(path)
    assert [each.at(np.array([each.length]))[0][0] for each in design.plan] == pytest.approx(ends, abs=0.001)
    assert design.plan[1].direction == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", landxml(spiral="radioid")[0], "spiType 'radioid'"),
        ("a.xml", landxml()[0].replace('length="60"', 'length="61"'), "misses its own End"),
        ("a.xml", landxml(before='<!DOCTYPE a [<!ENTITY e "x">]>')[0], "DOCTYPE"),
        ("a.xml", landxml(before='<!DOCTYPE a SYSTEM "beside.dtd">')[0], "DOCTYPE"),
        ("a.xml", landxml()[0][:-30], "not valid XML"),
        ("a.ifc", "ISO-10303-21;HEADER;FILE_SCHEMA(('IFC2X3'));", "not IFC 4.3"),
        ("a.ifc", "ISO-10303-21;HEADER;FILE_SCHEMA(('IFC4X3'));", "cut short"),
        ("a.dwg", "", "ending"),
    ],
    ids=range(8),
)
def test_a_design_that_cannot_be_trusted_is_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(RailtwinError, match=cause):
        read_designs(tmp_path / name)


def test_real_designs_import_and_two_formats_of_one_agree(shared):
    read = {
        path.name: read_designs(path) for path in (shared / "alignments").iterdir() if path.suffix in (".xml", ".ifc")
    }
    lengths = {name: round(sum(e.length for each in designs for e in each.plan), -2) for name, designs in read.items()}
    assert [lengths[name] for name in sorted(lengths)] == [33900, 3500, 1000, 1000, 1100, 3700]
    for design in (design for name in read if "AWC_2" not in name for design in read[name]):
        ends = [each.at(np.array([each.length]))[0][0] for each in design.plan[:-1]]
        assert ends == pytest.approx([each.start for each in design.plan[1:]], abs=0.001)
    (xml,), (ifc,) = read["STN01_Alignment_exchange.xml"], read["STN01_SierraSoft.ifc"]
    assert [each.start for each in xml.plan] == pytest.approx([each.start for each in ifc.plan], abs=0.001)
    (tram,) = (each for each in read["BC003_AL01_alignments.xml"] if each.name == "SAN1_XD-B02")
    for each in json.loads((shared / "alignments" / "tram_SAN1_XD.json").read_text())["vertical"][1:]:
        assert tram.low_rail(np.array([each["start"]])) == pytest.approx(each["start_height"], abs=0.001)
