"""A railway is the same on the ground in every projected system, or the system is refused by name."""

import os
from pathlib import Path

import numpy as np
import pytest
from pyproj import CRS, Geod, Transformer
from pyproj.exceptions import ProjError

import twin
from grids import drawn_systems, placed
from ontology.errors import RailtwinError
from ontology.systems import to_crs84
from scan_files import read, refusal, write_scan
from scans import load
from twin.scans.grid_scale import scale_across

SYSTEMS = 200
BUILT = int(os.environ.get("RAILTWIN_TEST_SYSTEMS", "0"))  # of those, that are built as well as the ones below
HARD = [5513, 2046, 3035]  # left-handed; west and south; north first and of equal area


def written(folder, points, code):
    """The scan of `points` in a system, and their longitudes and latitudes. None if PROJ lacks its method."""
    try:
        grid, globe = placed(points, code)
    except ProjError:
        assert CRS.from_epsg(code).name in refusal(write_scan(folder / "a.las", crs=f"EPSG:{code}"))
        return None
    step = 2e-4 / CRS.from_epsg(code).axis_info[0].unit_conversion_factor
    return write_scan(folder / "a.las", grid, crs=f"EPSG:{code}", scales=(step,) * 3), globe


@pytest.mark.slow
def test_lengths_hands_and_the_place_are_kept_in_any_system(tmp_path):
    """Three points stand for a track: one on it, one 10 m ahead, and one a gauge to the left."""
    ahead, refused = np.exp(0.7j), []
    points = np.array([(each.real, each.imag, 100) for each in (0, 10 * ahead, 1.435j * ahead)])
    for code in drawn_systems(SYSTEMS):
        if not (scan := written(tmp_path, points, code)):
            continue
        try:
            survey, found = read(scan[0])
        except RailtwinError as error:
            assert "on a sphere" in str(error), code
            refused.append(code)
            continue
        along, left = (found[1:, :2] - found[0, :2]) @ [1, 1j]
        scale = scale_across(survey.crs, found[:1], np.angle([along]))[0]
        assert (left / along).imag * abs(along) * scale == pytest.approx(1.435, abs=0.0005), code
        assert found[:, 2] == pytest.approx(100, abs=0.001), code
        back = Transformer.from_crs(survey.crs.wkt, CRS.from_epsg(code).geodetic_crs, always_xy=True)
        apart = np.subtract(back.transform(*found[0, :2]), scan[1][0])
        assert (apart + 180) % 360 - 180 == pytest.approx([0, 0], abs=1e-6), code  # 180° east is 180° west
    assert len(refused) < SYSTEMS / 20


@pytest.fixture(scope="module")
def railway(tmp_path_factory):
    """The sample's right-hand switch and canted curve, near the origin, and its twin in local coordinates."""
    points, _ = load(Path(__file__).parents[2] / "samples" / "survey")
    points -= (*np.median(points[:, :2], axis=0).round(), 0)
    folder = tmp_path_factory.mktemp("railway")
    return points, twin.build(write_scan(folder / "a.las", points, scales=(2e-4,) * 3), folder / "twin").assets


def figures(assets):
    """The through track's median gauge, and its greatest cant and curvature as seen from the switch's toe."""
    track, (switch,) = assets.tracks[0], assets.switches
    line = np.array(track.centreline)[::20, :2] @ [1, 1j]
    way = np.sign(((line[-1] - line[0]) / complex(*np.subtract(switch.frog, switch.toe)[:2])).real)
    turn = np.angle((line[-1] - line[-2]) / (line[1] - line[0]))
    return np.median(track.gauge), way * max(track.cant, key=abs), np.sign(way * turn), switch.hand


@pytest.mark.parametrize("code", HARD + (drawn_systems(BUILT) if BUILT else []))
@pytest.mark.slow
def test_a_twin_has_the_same_gauge_hands_and_place_in_any_system(tmp_path, railway, code):
    points, local = railway
    if not (scan := written(tmp_path, np.vstack([local.switches[0].frog, points]), code)):
        return
    if CRS.from_epsg(code).get_geod().sphere:
        assert "on a sphere" in refusal(scan[0])
        return
    built = twin.build(scan[0], tmp_path / "twin")
    (gauge, cant, *hands), (true_gauge, true_cant, *true_hands) = figures(built.assets), figures(local)
    assert (gauge, cant) == (pytest.approx(true_gauge, abs=0.0005), pytest.approx(true_cant, abs=0.003))
    assert hands == true_hands and hands[1] == "right"
    true = Transformer.from_crs(CRS.from_epsg(code).geodetic_crs, "OGC:CRS84", always_xy=True).transform(*scan[1][0])
    found = to_crs84(built.manifest.crs).transform(*built.assets.switches[0].frog[:2])
    assert Geod(ellps="WGS84").inv(*found, *true)[2] < 1
