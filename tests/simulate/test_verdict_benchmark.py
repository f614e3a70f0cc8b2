"""The scenes that the benchmark of verdicts draws, and the rain in them."""

import sys
from pathlib import Path

import laspy
import numpy as np
import pytest

import twin
from twin.simulate import SENSORS, Label, survey

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the benchmarks are for Linux and macOS")


@pytest.fixture(autouse=True)
def checkout(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])


def test_sound_scenes_have_every_sensor_rain_and_misfit_and_no_widening():
    from benchmarks.verdict_scenes import SOUND, drawn

    scenes, faults, names, surveys = zip(*(drawn(1, "sound", number) for number in range(20)), strict=True)
    assert (set(names), {each["sensor"] for each in surveys}, any(faults)) == (set(SOUND), set(SENSORS), False)
    assert any(each.get("rain") for each in surveys)
    assert any(each["sensor"] == "mobile" and max(each["misfit"]) > 0.03 for each in surveys)
    assert max(abs(track.gauge - 1.435).max() for scene in scenes for track in scene.tracks) < 0.0031


def test_planted_faults_are_half_as_large_again_as_their_alert_limits():
    from benchmarks.verdict_scenes import drawn

    scene, faults, _, settings = drawn(1, "faulty", 0)
    assert sorted(each.quantity for each in faults) == ["alignment_d1", "gauge", "gauge", "level_d1", "twist"]
    gauge = scene.tracks[0].gauge - 1.435
    assert (settings["sensor"], gauge.min(), gauge.max()) == (
        "mobile",
        *(pytest.approx(x, abs=0.001) for x in (-0.006, 0.018)),
    )


def test_rain_has_its_density(simulated):
    scan = laspy.read(simulated("plain", length=30, density=50, rain=8, crs=None, heading=0.0) / "tile-00.laz")
    x, y, z = scan.xyz[scan.true_class == Label.NOISE].T
    assert np.sum((abs(x - 15) < 10) & (abs(y) < 3) & (abs(z - 4) < 2)) / (20 * 6 * 4) == pytest.approx(8, rel=0.06)


@pytest.mark.slow
def test_a_scan_too_thin_to_show_the_contact_wire_gives_no_verdict_on_its_messenger(tmp_path):
    from benchmarks.verdict_scenes import drawn

    scene, _, _, settings = drawn(77, "sound", 125)
    built = twin.build(survey(scene, tmp_path / "scans", labels=False, **settings), tmp_path / "twin")
    assert {each.verdict for each in built.inspection.findings if each.quantity.startswith("wire")} <= {"cannot tell"}
