"""Passes that disagree are brought to their mean, and the twin says how far apart they lay."""

import json

import numpy as np
import pytest

import twin
from commands import python
from histories import contents
from ontology.inspection import Bases
from scans import errors, load, rms, tiles_of
from twin.cli.terminal import summary
from twin.detect.tracks import passes
from twin.detect.tracks.finder import search_tracks
from twin.geometry.track_frame import TrackFrame
from twin.measure.geometry import band_pass
from twin.simulate import Scene, design, survey

MISFIT, WIDER = 0.05, 0.018  # m


def line(length):
    scene = Scene(design([(length, 900, 900)]), corridor=(-3, 3), seed=2)
    return scene, scene.add_track(scene.axis, ridden=True, irregularity=0.0004)


@pytest.fixture(scope="module")
def drifting(tmp_path_factory):
    scene, track = line(120)
    track.widen(60, WIDER, 12)
    return survey(scene, tmp_path_factory.mktemp("drifting"), misfit=(MISFIT, MISFIT), misfit_wave=150, rain=5)


@pytest.fixture(scope="module")
def agreeing(tmp_path_factory):
    """Points (n, 5) of two passes along x that have source ids and no misfit to speak of, and the true track."""
    scene = Scene(design([(240, None, None)]), corridor=(-2, 2))
    scene.add_track(scene.axis, ridden=True, irregularity=0.0004)
    points, truth = load(survey(scene, tmp_path_factory.mktemp("agreeing"), misfit=(1e-6, 0)), marks=True)
    return points, truth["tracks"][0]


def verdicts(made):
    return [each for each in made.inspection.findings if each.verdict != "cannot tell"]


def searched(points, across=0.0, up=0.0):
    """The tracks and the misfit once the two passes are moved apart by so much, which may differ by point."""
    moved, side = points.copy(), points[:, 4] - 1.5
    moved[:, 1:3] += np.column_stack([side * across, side * up])
    with tiles_of(moved) as (tiles, pool):
        tracks, _, misfit = search_tracks(tiles, pool, lambda *_: None, None)
    return [misfit.widened(track) for track in tracks], misfit.stored("source id", (0, 0, 0))


def test_a_drifting_misfit_in_rain_gives_the_true_track_and_its_one_fault(drifting, built):
    made, (true,) = built(drifting), json.loads((drifting / "truth.json").read_text())["tracks"]
    (track,), (finding,) = made.assets.tracks, verdicts(made)
    assert (finding.quantity, finding.value) == ("gauge", pytest.approx(1.435 + WIDER, abs=0.003))
    _, left, up = TrackFrame(true["centreline"]).locate(np.array(track.centreline[4:-4]))
    assert max(rms(left), rms(up)) < 0.001
    found = twin.Twin(made.path).manifest.epochs[0].passes
    assert (found.told_by, found.count, found.length) == ("source id", 2, pytest.approx(120, abs=8))
    assert [found.across.largest, found.up.largest] == pytest.approx([MISFIT] * 2, abs=0.003)
    assert max(found.across.left, found.up.left) < 0.001
    assert "Passes: 2, told by source id, lay up to 5" in summary(made)


def test_one_worker_and_an_interruption_give_the_same_bytes(drifting, built, tmp_path):
    def stop(stage, *_):
        if stage == "Fitting rails":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        twin.build(drifting, tmp_path / "twin", workers=1, progress=stop)
    assert contents(twin.build(drifting, tmp_path / "twin", workers=1).path) == contents(built(drifting).path)


def test_a_drones_strips_are_adjusted(tmp_path):
    points, truth = load(survey(line(100)[0], tmp_path, sensor="drone", misfit=(MISFIT, MISFIT)), marks=True)
    tracks, found = searched(points)
    assert [found.across.rms, found.up.rms] == pytest.approx([MISFIT] * 2, abs=0.005)
    assert rms(errors(truth["tracks"][0], tracks)[1]).max() < 0.003


@pytest.mark.parametrize(("across", "drift"), [(0.2, 0.0), (0.3, 0.0), (0.8, 0.0), (0.0, 0.003)])
def test_passes_that_show_four_rails_give_the_true_track(agreeing, across, drift):
    points = agreeing[0][agreeing[0][:, 0] < 80]
    apart = across + drift * points[:, 0]
    (track,), found = searched(points, apart)
    assert found.across.largest == pytest.approx(apart.max(), abs=0.02)
    assert np.median(track.gauge) == pytest.approx(1.435, abs=0.001)
    assert rms(track.centreline[:, 1]) < 0.002


def test_a_drones_strips_that_lie_far_apart_are_brought_near(tmp_path):
    points, _ = load(survey(line(60)[0], tmp_path, sensor="drone", misfit=(0.2, 0)), marks=True)
    (track,), found = searched(points)
    assert (np.median(track.gauge), found.across.rms) == pytest.approx((1.435, 0.2), abs=0.005)


def test_passes_that_agree_are_only_probed_and_a_local_misfit_is_still_found(agreeing, monkeypatch):
    monkeypatch.setattr(passes, "STRETCH", 12)
    monkeypatch.setattr(passes, "PROBES", (1, 0.0))
    points, true = agreeing
    _, found = searched(points)
    assert (found.across.adjusted, found.up.adjusted, found.length <= 40) == (False, False, True)
    tracks, found = searched(points, up=0.12 * np.exp(-(((points[:, 0] - 160) / 50) ** 2)))
    assert (found.across.adjusted, found.up.adjusted, found.length > 200) == (False, True, True)
    assert (found.up.largest, found.up.largest_at[0]) == (pytest.approx(0.12, abs=0.005), pytest.approx(160, abs=16))
    assert rms(errors(true, tracks)[1]).max() < 0.001


def test_a_pass_that_shows_no_rail_is_not_counted(agreeing):
    points, true = agreeing
    beside = points[(abs(points[:, 1]) > 1.2) & (points[:, 4] == 1)] + (0, 0, 0.08, 0, 2)
    with tiles_of(points, beside) as (tiles, pool):
        tracks, _, misfit = search_tracks(tiles, pool, lambda *_: None, None)
        assert tiles.overlapping([0]) == [1, 2, 3]
    assert (set(misfit.ties.strips.ravel()), misfit.adjusted.any()) == ({1, 2}, False)
    assert rms(errors(true, tracks)[1]).max() < 0.001


def test_where_a_pass_ends_the_track_has_no_step(agreeing):
    points, true = agreeing
    tracks, found = searched(points[(points[:, 4] == 1) | (points[:, 0] < 110)], MISFIT, MISFIT)
    assert found.length == pytest.approx(110, abs=8)
    track, misses, _ = errors(true, tracks)
    assert (
        abs(band_pass(np.linspace(0, track.frame.length, len(misses)), misses[:, :2].T, Bases().d1)[:, 30:-30]).max()
        < 0.002
    )


def test_a_misfit_too_quick_for_the_shifts_widens_the_interval_there(agreeing):
    points, true = agreeing
    tracks, _ = searched(points, up=0.012 * np.sin(points[:, 0] * 2 * np.pi / 16) * (points[:, 0] > 120))
    sigmas = errors(true, tracks)[2][:, 1]
    assert np.median(sigmas[: len(sigmas) // 3]) < 0.001 < 0.003 < np.median(sigmas[-len(sigmas) // 3 :])


def test_the_shared_survey_of_two_passes_meets_its_targets_and_has_one_fault_of_the_track(shared, built):
    scans = shared / "surveys" / "two-passes"
    made = built(scans)
    assert "all targets met" in python(shared / "score.py", scans / "truth.json", made.path / "assets.json").stdout
    (fault,) = (each for each in verdicts(made) if not each.quantity.startswith(("vegetation", "tree")))
    assert (fault.quantity, fault.value) == ("gauge", pytest.approx(1.435 + WIDER, abs=0.004))
