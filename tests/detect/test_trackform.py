"""Sleepers are measured where a scan shows them; a slab, a pavement, scan lines and noise show none."""

import numpy as np
import pytest

from scans import tiles_of
from twin.detect.site import Site
from twin.detect.trackform import find_trackforms
from twin.detect.tracks.measured import MeasuredTrack

LENGTH, BED = 40.0, -0.2
SPACINGS = 0.48, 0.85


def forms_of(along, left, up, intensity=None, heading=0.0, noise=0.004, gauge=1.435):
    """What is found in points given along, left of and over a canted track that climbs through a curve."""

    def placed(along, left, up):
        plan = (200j - (200 - left) * 1j * np.exp(1j * along / 200)) * np.exp(1j * heading)
        return np.column_stack([plan.real, plan.imag, up + 0.02 * along + 0.05 * left])

    stations = np.linspace(0, LENGTH, 81)
    each = np.ones(len(stations))
    arrays = placed(stations, 0, 0), gauge * each, 0.05 * (gauge + 0.07) * each, 0 * each, np.zeros((len(each), 4))
    points = placed(along, left, up)
    with tiles_of(points if intensity is None else np.column_stack([points, intensity]), workers=1) as (tiles, pool):
        return find_trackforms(Site(tiles, [MeasuredTrack(*arrays, gauge, 0.07, True, noise)], pool))[0]


def scattered(seed, density):
    rng = np.random.default_rng(seed)
    return rng, *rng.uniform([0, -1], [LENGTH, 1], (round(2 * LENGTH * density), 2)).T


def on_row(along, spacing, width=0.26):
    return (along + width / 2) % spacing < width


def metres(forms, kind):
    return sum(form.end - form.start for form in forms if form.kind == kind)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("how", "gauge"), [("raised", 0.6), ("raised", 1.676), ("flush", 1.435), ("covered", 1.435)])
def test_each_sleeper_is_found_once_at_its_place(seed, how, gauge):
    rng, along, left = scattered(seed, 200)
    spacing, heading = rng.uniform(*SPACINGS), rng.uniform(0, 2 * np.pi)
    stones, top = rng.normal(BED, 0.02, len(along)), rng.normal(BED + 0.03 * (how == "raised"), 0.004, len(along))
    up = stones if how == "covered" else np.where(on_row(along, spacing), top, stones)
    up += 0.05 * (on_row(along, spacing, 0.2) & (abs(left) > gauge / 2 - 0.13))
    forms = forms_of(along, left, up, heading=heading, gauge=gauge)
    faint = how == "covered" or gauge < 1  # few points show them, so a window may tell nothing
    assert metres(forms, "sleepers") > (0.4 if faint else 0.95) * LENGTH
    numbers = np.array([station for form in forms for station in form.stations]) / spacing
    steps = np.diff(numbers.round())
    assert ((steps == 1) | (faint & (steps > 10))).all()
    assert abs(numbers - numbers.round()).max() * spacing < 4 * max(form.uncertainty for form in forms) < 0.2
    assert all(abs(form.spacing - spacing) < 4 * form.spacing_uncertainty for form in forms)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("density", [5, 30, 200])
def test_stones_and_noise_show_nothing(seed, density):
    rng, along, left = scattered(seed, density)
    rough = rng.uniform(0.015, 0.05)
    lumps = np.interp(along, np.linspace(0, LENGTH, 150), rng.normal(0, rough / 2, 150))
    assert forms_of(along, left, rng.normal(BED, rough, len(along)) + lumps, rng.integers(50, 200, len(along))) == []


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("crossed", "slower"), [(1, 1), (1, 1.03), (-1, 1)])
def test_the_scan_lines_of_two_passes_that_disagree_are_no_sleepers(seed, crossed, slower):
    rng, along, left = scattered(seed, 80)
    spacing, skew, lag = rng.uniform(*SPACINGS), rng.uniform(-1, 1) ** 3, rng.random()
    second = rng.random(len(along)) < 0.5
    step = spacing * np.where(second, slower, 1)
    along = ((along / step).round() + lag * second) * step + left * skew * np.where(second, crossed, 1)
    up = rng.normal(BED, 0.01, len(along)) + 0.04 * second
    assert metres(forms_of(along, left, up, 100 + 30 * second, noise=0.01), "sleepers") == 0


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("noise", [0.003, 0.011, 0.03])
def test_a_slabs_blocks_are_no_sleepers_and_a_noisy_scan_cannot_tell(seed, noise):
    rng, along, left = scattered(seed, 200)
    spacing = rng.uniform(*SPACINGS)
    up = rng.normal(BED, noise, len(along)) + 0.05 * (on_row(along, spacing) & (abs(left) > 0.45))
    forms = forms_of(along, left, up, noise=noise)
    assert [(form.kind, round(form.end - form.start)) for form in forms] == [("slab", LENGTH)] * (noise < 0.02)


def test_a_deck_is_a_pavement_and_hidden_track_is_nothing():
    rng, along, left = scattered(1, 200)
    up = np.where(on_row(along, 0.6), BED + 0.03, rng.normal(BED, 0.02, len(along)))
    up = np.select([abs(along - 14) < 3, along > 30], [-0.005, 3.0], up) + rng.normal(0, 0.003, len(along))
    forms = forms_of(along, left, up)
    assert [form.kind for form in forms] == ["sleepers", "pavement", "sleepers"]
    assert [(form.start, form.end) for form in forms] == pytest.approx(np.array([(0, 11), (11, 17), (17, 30)]), abs=0.9)


@pytest.mark.parametrize(
    ("scene", "sensor", "kind"),
    [("plain", "mobile", "sleepers"), ("plain", "drone", "sleepers"), ("slab", "mobile", "slab")],
)
@pytest.mark.slow
def test_a_build_agrees_with_the_simulator(simulated, built, scene, sensor, kind):
    for track in built(simulated(scene, sensor, length=50)).assets.tracks:
        assert {form.kind for form in track.trackform} == {kind}
        assert metres(track.trackform, kind) > 0.9 * track.alignment.length
        assert all(abs(form.spacing - 0.6) < 0.01 and form.date for form in track.trackform if form.count)


@pytest.mark.parametrize(("name", "kind"), [("slab", "slab"), ("branch-drone", "sleepers")])
@pytest.mark.slow
def test_outside_surveys(shared, built, name, kind):
    for track in built(shared / "surveys" / name).assets.tracks:
        assert metres(track.trackform, kind) > 0.95 * track.alignment.length
