"""An inspection claims what the scan can give, and no more."""

import json

import laspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from shapely import Polygon, contains_xy, distance, points

from ontology.inspection import COVERAGE, Bases, Inspection
from ontology.model import Assets, Wire
from twin.geometry.track_frame import TrackFrame
from twin.measure.corridor import Corridor
from twin.measure.geometry import band_pass
from twin.measure.inspecting import inspect
from twin.measure.limits import load_limits
from twins import make_alignment, make_railway, make_track

TRACK = ("gauge", "cant", "twist", "curvature", "gradient", "level", "alignment")


def of(inspection, *quantities):
    return [each for each in inspection.series if each.quantity.startswith(quantities)]


def true_twin(assets, truth):
    """The same assets with the simulator's tracks and wires, at the same vertices."""

    def nearest(found, candidates, key):
        paths = [TrackFrame(np.array(each[key]), levels_apart=0.5) for each in candidates]
        i = min(range(len(paths)), key=lambda i: np.median(np.nan_to_num(abs(paths[i].locate(found)[1]), nan=9)))
        stations = paths[i].locate(found)[0]
        known = np.flatnonzero(np.isfinite(stations))
        return candidates[i], paths[i], np.interp(np.arange(len(found)), known, stations[known])

    true = assets.model_copy(deep=True)
    for track in true.tracks:
        own, path, stations = nearest(np.array(track.centreline), truth["tracks"], "centreline")
        track.centreline = path.sample(path.points, stations).tolist()
        track.gauge = path.sample(np.array(own["gauge"]), stations).tolist()
        track.cant = (np.sign(stations[-1] - stations[0]) * path.sample(np.array(own["cant"]), stations)).tolist()
    for wire in (each for each in true.wires if each.role == "contact"):
        _, path, stations = nearest(np.array(wire.path), [w for w in truth["wires"] if w["role"] == "contact"], "path")
        wire.path = path.sample(path.points, stations).tolist()
    return true


def covered(built_twin, scans):
    """By quantity, each value's error as a share of its stated 95 % interval."""
    true = inspect(true_twin(built_twin.assets, json.loads((scans / "truth.json").read_text())))
    shares = {}
    for found in of(built_twin.inspection, *TRACK, "spacing", "wire_height", "wire_stagger"):
        real = next(
            s for s in true.series if (s.quantity, s.track, s.asset) == (found.quantity, found.track, found.asset)
        )
        errors = np.array(found.values, float) - np.interp(found.chainage, real.chainage, np.array(real.values, float))
        share = abs(errors) / (COVERAGE * np.array(found.sigma, float))
        shares.setdefault(found.quantity, []).extend(share[np.isfinite(share)])
    return {quantity: np.array(each) for quantity, each in shares.items()}


@pytest.mark.parametrize("sensor", ["mobile", "drone", "aircraft"])
@pytest.mark.slow
def test_about_95_percent_of_true_values_lie_within_their_intervals(simulated, built, sensor):
    scans = simulated("mainline", sensor, 1, length=170)
    shares = covered(built(scans), scans)
    assert {quantity for quantity, each in shares.items() if np.mean(each < 1) < 0.85} == set()
    assert len(shares) == 14
    assert 0.93 < np.mean([np.mean(each < 1) for each in shares.values()]) < 0.998


def test_coordinates_in_centimetres_raise_the_uncertainty(simulated, built, tmp_path):
    fine = simulated("plain", length=60, heading=0.0)
    for path in fine.glob("*.laz"):
        scan = laspy.read(path)
        scan.change_scaling(scales=[0.01] * 3)
        scan.write(tmp_path / path.name)
    sigmas = [np.nanmedian(np.array(of(built(each).inspection, "gauge")[0].sigma, float)) for each in (fine, tmp_path)]
    assert sigmas[0] < 0.0015
    assert sigmas[1] > 0.004
    assert np.mean(covered(built(tmp_path), fine)["cant"] < 1) > 0.9


def test_a_thin_scan_from_the_air_gives_a_centreline_and_never_passes_the_gauge(simulated, built):
    inspection = built(simulated("plain", "aircraft", density=20)).inspection
    (gauge,) = of(inspection, "gauge")
    assert (gauge.verdict, gauge.estimated) == ("cannot tell", [(0, len(gauge.values))])
    assert gauge.chainage[-1] > 130
    assert "within limits" not in {each.verdict for each in of(inspection, "level_d1", "alignment_d1", "twist")}
    assert {each.verdict for each in inspection.findings} == {"cannot tell"}


def test_one_gauge_face_alone_gives_an_estimate_that_never_passes():
    track = make_track()
    count = len(track.gauge)
    track.gauge, track.basis, track.uncertainty.gauge = [1.437] * count, ["estimated"] * count, [0.001] * count
    (gauge,) = of(inspect(Assets(tracks=[track])), "gauge")
    assert (gauge.verdict, gauge.undecided) == ("cannot tell", 1)
    assert "estimate" in gauge.note


def test_a_frog_is_no_wide_gauge(simulated, built):
    built_twin = built(simulated("junction"))
    (switch,) = built_twin.assets.switches
    for track, gauge in zip(built_twin.assets.tracks, of(built_twin.inspection, "gauge"), strict=True):
        assert gauge.values[np.linalg.norm(np.subtract(track.centreline, switch.frog), axis=1).argmin()] is None
        assert gauge.verdict == "cannot tell"
    assert {each.verdict for each in built_twin.inspection.findings if each.quantity.startswith(TRACK[:1])} <= {
        "cannot tell"
    }


def test_wires_are_measured_in_the_canted_frame_and_those_of_an_overlap_kept_apart():
    design = make_alignment([(200, 500, 500)])
    track = make_track(design)
    count = len(track.cant)
    track.cant = [-0.15] * count
    stations = np.linspace(0, 200, count)
    heading, roll = design.plan(stations)[1], np.arcsin(-0.15 / track.rail_head_distance)
    right = np.c_[np.sin(heading) * np.cos(roll), -np.cos(heading) * np.cos(roll), np.full(count, -np.sin(roll))]
    up = np.c_[np.sin(heading) * np.sin(roll), -np.cos(heading) * np.sin(roll), np.full(count, np.cos(roll))]
    model = make_railway().wires[0].model_dump()

    def wire(name, role, start, end, stagger, height):
        path = track.centreline + np.c_[stagger + 0 * stations] * right + np.c_[height + 0.0065 + 0 * stations] * up
        own = {"id": name, "role": role, "path": path[(stations > start) & (stations < end)][::2].tolist()}
        return Wire(**model | own | {"points": {}, "uncertainty": 0.002, "relations": {"runsOver": [track.id]}})

    rising = np.clip((stations - 100) / 40, 0, 1)
    wires = [
        wire("old", "contact", 0, 140, 0.2 + 0.28 * rising, 5.3 + 0.4 * rising),
        wire("new", "contact", 60, 200, -0.15, 5.3 + 0.4 * np.clip((100 - stations) / 40, 0, 1)),
        wire("messenger", "messenger", 0, 200, 0.2, 6.5),
        wire("feeder", "feeder", 0, 200, 0.9, 7.5),
    ]
    inspection = inspect(Assets(tracks=[track], wires=wires))
    staggers, heights = ({s.asset: s.values for s in of(inspection, name)} for name in ("wire_stagger", "wire_height"))
    assert staggers.keys() == heights.keys() == {"old", "new"}
    assert (staggers["old"][20], staggers["old"][-1], staggers["new"][20]) == pytest.approx(
        (0.2, 0.475, -0.15), abs=0.006
    )
    assert (heights["old"][20], heights["new"][-5]) == pytest.approx((5.3, 5.3), abs=0.001)
    assert not [each for each in inspection.findings if each.quantity.startswith("wire")]  # it is out of running


@pytest.mark.parametrize("name", ["norway-march", "norway-may", "sweden-junction"])
@pytest.mark.slow
def test_real_scans_from_the_air_claim_no_millimetres(shared, built, name):
    inspection = built(shared / "real" / "rail" / f"{name}.laz").inspection
    for series in of(inspection, "gauge"):
        assert series.estimated == [(0, len(series.values))]
        assert COVERAGE * np.nanmin(np.array(series.sigma, float)) > 0.005
    assert {each.verdict for each in of(inspection, "gauge", "twist", "level_d1", "alignment_d1")} == {"cannot tell"}
    assert {each.verdict for each in inspection.findings if each.quantity.startswith(TRACK)} == {"cannot tell"}
    assert Inspection.model_validate_json(inspection.model_dump_json()) == inspection
    assert {each.verdict for each in inspection.findings if each.quantity == "clearance"} <= {"cannot tell"}


def test_rails_smeared_from_the_roadside_give_no_verdict_on_gauge(shared, built):
    inspection = built(shared / "real" / "rail" / "tram-roadside.laz").inspection
    assert {each.verdict for each in of(inspection, "gauge", "alignment_d1")} == {"cannot tell"}


@pytest.mark.parametrize(("wave", "gain"), [(0.51, 0.07), (1, 0.707), (3, 1), (9, 1), (25, 0.707), (90, 0)])
def test_the_band_passes_its_own_waves_in_place(wave, gain):
    along = np.arange(0, 600, 0.25)
    (passed,) = band_pass(along, np.sin(2 * np.pi * along / wave)[None] + 0.01 * along, Bases().d1)
    assert passed[400:-400] == pytest.approx(gain * np.sin(2 * np.pi * along / wave)[400:-400], abs=0.03)


@pytest.mark.parametrize("name", ["G1", "G2", "GA", "GB", "GC"])
def test_the_distance_from_an_outline_is_shapelys(name):
    outline = load_limits(outline=name).outline
    right, up = np.random.default_rng(0).uniform((-3, 2.2), (3, 6), (500, 2)).T
    polygon = Polygon(outline.ring())
    expected = distance(polygon.exterior, points(right, up)) * np.where(contains_xy(polygon, right, up), -1, 1)
    assert outline.beyond(right, up)[0] == pytest.approx(expected)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.data(), st.integers(0, 5))
def test_slices_come_back_from_their_bytes(data, count):
    tables = [
        data.draw(arrays(np.int32, (count, width), elements=st.integers(-50_000, 50_000))) for width in (7, 24, 8, 5, 4)
    ]
    corridor = Corridor(tables[0] * 123.5, *tables[1:])
    assert all(map(np.array_equal, vars(Corridor.from_bytes(corridor.to_bytes())).values(), vars(corridor).values()))
