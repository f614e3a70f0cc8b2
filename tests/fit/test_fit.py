"""Alignments fitted to known designs, with track irregularity and a sensor's error on top."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import cKDTree

from ontology.alignment import Alignment, CantElement, HorizontalElement, VerticalElement
from ontology.errors import RailtwinError
from twin.fit import fit_alignment

STEP = 0.5
ERRORS = {"mobile": (0.0005, 4), "drone": (0.003, 8), "aircraft": (0.007, 20)}  # size and correlation length
# radius as a share, clothoid length, position rms, cant rms
TARGETS = {"mobile": (0.01, 4, 0.004, 0.003), "drone": (0.02, 6, 0.008, 0.005), "aircraft": (0.03, 10, 0.016, 0.012)}


def design(plan, grades=((1e6, 0.004),), cant_factor=0.0, low_rail=False):
    """`plan` has (length, start radius, end radius), `grades` (length, end gradient). Cant goes with curvature."""
    horizontal, vertical, cant = [], [], []
    station = 0
    for length, first, last in plan:
        kind = "clothoid" if first != last else "arc" if first else "line"
        horizontal.append(HorizontalElement(type=kind, length=length, start_radius=first, end_radius=last))
        half = -cant_factor * np.array(horizontal[-1].curvatures) / 2
        (a, b), (c, d) = low_rail * abs(half) + half, low_rail * abs(half) - half
        cant.append(CantElement(start=station, length=length, start_left=a, end_left=b, start_right=c, end_right=d))
        station += length
    station, height, gradient = 0, 300, grades[0][1]
    for length, last in grades:
        vertical.append(
            VerticalElement(
                start=station, length=length, start_height=height, start_gradient=gradient, end_gradient=last
            )
        )
        station, height, gradient = station + length, height + length * (gradient + last) / 2, last
    return Alignment(start=(512_000, 5_403_000), direction=2.9, horizontal=horizontal, vertical=vertical, cant=cant)


def curve(radius, transition, arc):
    return [(transition, None, radius), (arc, radius, radius), (transition, radius, None)]


def line(length):
    return [(length, None, None)]


def random_design(rng, curves, radii=(600, 1500), transitions=(50, 85), cant_factor=80):
    plan, grades = line(rng.uniform(45, 90)), []
    for _ in range(curves):
        plan += curve(rng.uniform(*radii) * rng.choice([-1, 1]), rng.uniform(*transitions), rng.uniform(50, 110))
        plan += line(rng.uniform(45, 90))
    for gradient in rng.uniform(-0.012, 0.012, 3 * curves + 2):
        grades += [(rng.uniform(40, 90), gradient), (rng.uniform(100, 200), gradient)]
    return design(plan, grades[1:], cant_factor, rng.random() < 0.5)


def displaced(points, cant, errors):
    ahead = np.gradient(points[:, :2], axis=0)
    left = ahead[:, ::-1] * [-1, 1] / np.hypot(*ahead.T)[:, None]
    return points + np.c_[left * errors[0][:, None], errors[1]], cant + errors[2]


def built(alignment, rng):
    """The track as laid: 1.2 mm of irregularity at wavelengths of 3 to 70 m."""
    stations = np.linspace(0, alignment.length, round(alignment.length / STEP) + 1)
    wavelengths, phases = np.exp(rng.uniform(np.log(3), np.log(70), (3, 6, 1))), rng.uniform(0, 7, (3, 6, 1))
    return displaced(
        *alignment.centreline(stations), 0.0007 * np.sin(2 * np.pi * stations / wavelengths + phases).sum(1)
    )


def scanned(points, cant, rng, sensor="mobile"):
    """With a smoother's correlated error, and a sigma that misstates it."""
    size, correlation = ERRORS[sensor]
    width = correlation / STEP / (2 * np.sqrt(np.pi))
    errors = gaussian_filter1d(rng.normal(size=(3, len(cant))), width, mode="wrap") * np.sqrt(correlation / STEP)
    return *displaced(points, cant, size * errors), np.full((len(cant), 3), size * rng.uniform(0.3, 2))


def fitted(alignment, seed=0, sensor="mobile"):
    rng = np.random.default_rng(seed)
    return fit_alignment(*scanned(*built(alignment, rng), rng, sensor))


def kinds(elements):
    return "".join(element.type[0] for element in elements)


def rms_errors(alignment, points, cant):
    """Rms distance of points from an alignment that runs the same way, and rms difference in cant."""
    ours, our_cant = alignment.centreline(np.arange(0, alignment.length, 0.25))
    nearest = cKDTree(ours).query(points)[1]
    ahead = np.gradient(ours, axis=0)[nearest]
    square = np.linalg.norm(np.cross(points - ours[nearest], ahead), axis=1) / np.linalg.norm(ahead, axis=1)
    return np.sqrt(np.mean(square**2)), np.sqrt(np.mean((cant - our_cant[nearest]) ** 2))


def meets_targets(plan, points, cant, seed, sensor, outer=0.0):
    """Scan a track with its ends cut up to 12 m inside `outer`, backwards for odd seeds, and judge the fit."""
    rng = np.random.default_rng(seed)
    if seed % 2:
        plan, points, cant = plan[::-1], points[::-1], -cant[::-1]
    first, last = ((outer + rng.uniform(0, 12, 2)) / STEP).astype(int) + 1
    points, cant = points[first:-last], cant[first:-last]
    found = fit_alignment(*scanned(points, cant, rng, sensor))
    if kinds(found.horizontal) != kinds(plan):
        return False
    pairs = list(zip(plan, found.horizontal, strict=True))
    radius = max((abs(abs(b.start_radius / a.start_radius) - 1) for a, b in pairs if a.type == "arc"), default=0)
    length = max((abs(b.length - a.length) for a, b in pairs if a.type == "clothoid"), default=0)
    return all(np.less_equal((radius, length, *rms_errors(found, points, cant)), TARGETS[sensor]))


def assert_well_formed(alignment):
    assert Alignment.model_validate_json(alignment.model_dump_json()) == alignment  # NaN would not survive
    for elements in (alignment.horizontal, alignment.vertical, alignment.cant):
        assert min(element.length for element in elements) > (0.4 if len(elements) > 1 else 0)
        assert sum(element.length for element in elements) == pytest.approx(alignment.length, abs=1e-6)
    for element in alignment.horizontal:
        first, last = element.curvatures
        assert (element.type == "clothoid") == (abs(last - first) > 0.02 * max(abs(first), abs(last)))
    for a, b in pairwise(alignment.vertical):
        end = a.start + a.length, a.start_height + a.length * (a.start_gradient + a.end_gradient) / 2, a.end_gradient
        assert end == pytest.approx((b.start, b.start_height, b.start_gradient), abs=1e-6)
    for a, b in pairwise(alignment.cant):
        assert (a.start + a.length, a.end_left, a.end_right) == pytest.approx((b.start, b.start_left, b.start_right))


@pytest.mark.parametrize(
    ("sensor", "shape", "share"),
    [("mobile", (1,), 1), ("drone", (2, (180, 400), (25, 45), 12), 1), ("aircraft", (1,), 0.95)],
)
@pytest.mark.slow
def test_random_lines_meet_the_targets(sensor, shape, share):
    met = []
    for seed in range(100):
        rng = np.random.default_rng([1, seed])
        truth = random_design(rng, *shape)
        met.append(meets_targets(truth.horizontal, *built(truth, rng), seed, sensor))
    assert np.mean(met) >= share


@pytest.mark.parametrize("sensor", ERRORS)
def test_a_straight_is_one_line_on_one_gradient_with_no_cant(sensor):
    for seed in range(20):
        found = fitted(design(line(350)), seed, sensor)
        assert (kinds(found.horizontal), len(found.vertical)) == ("l", 1)
        assert [(e.start_left, e.end_left, e.start_right, e.end_right) for e in found.cant] == [(0, 0, 0, 0)]


SHAPES = {
    "crossover": [(33, 300, 300), *line(9), (33, -300, -300)],
    "siding": [(21, -190, -190), *line(21), (21, 190, 190), *line(150)],
    "fast turnout": [*line(60), (60, 1200, 1200), *line(40), (60, -1200, -1200), *line(60)],
    "compound": [(120, 500, 500), (50, 500, 900), (120, 900, 900)],
    "arc on arc": [(120, 400, 400), (120, 700, 700)],
    "reverse": [(90, -670, -670), (30, -670, None), (60, None, 284), (90, 284, 284)],
    "ends in clothoids": [(50, 1500, 500), (100, 500, 500), (50, 500, 1500)],
    "tram": [*line(40), *curve(25, 12, 27), *line(60), *curve(-45, 12, 30), *line(40)],
    "loop": [*line(80), *curve(60, 30, 400), *line(80)],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_special_shapes_keep_their_elements(shape):
    truth = design(SHAPES[shape])
    for seed in range(5):
        found = fitted(truth, seed)
        assert kinds(found.horizontal) == kinds(truth.horizontal)
        assert [e.length for e in found.horizontal] == pytest.approx([e.length for e in truth.horizontal], abs=3)
        assert found.residuals.lateral.rms < 0.002
        assert_well_formed(found)


def test_an_exact_design_comes_back():
    truth = design([*line(70), *curve(-800, 60, 90), *line(80)], [(150, 0.01), (60, -0.004), (150, -0.004)], 80)
    points, cant = truth.centreline(np.arange(0, 360.1, STEP))
    found = fit_alignment(points, cant, np.zeros((len(cant), 3)))
    assert [e.length for e in found.horizontal] == pytest.approx([70, 60, 90, 60, 80], abs=0.02)
    assert [e.length for e in found.vertical] == pytest.approx([150, 60, 150], abs=0.05)
    assert max(found.residuals.lateral.max, found.residuals.vertical.max, found.residuals.cant.max) < 1e-4


@pytest.mark.parametrize("low_rail", [False, True])
def test_cant_has_its_pivot_and_ramps_on_the_transitions(low_rail):
    found = fitted(design([*line(70), *curve(800, 60, 90), *line(80)], cant_factor=80, low_rail=low_rail))
    assert len(found.vertical) == 1
    assert [e.length for e in found.cant] == pytest.approx([e.length for e in found.horizontal], abs=1e-6)
    assert np.ravel(found.rails(170)) == pytest.approx([0, 0.1] if low_rail else [-0.05, 0.05], abs=0.001)


def test_a_ramp_off_its_transition_stays_where_it_is():
    truth = design([*line(100), *curve(800, 60, 90), *line(100)])
    truth.cant = design([*line(80), *curve(800, 80, 90), *line(80)], cant_factor=80).cant
    found = fitted(truth)
    for ours, theirs in ((found.horizontal, truth.horizontal), (found.cant, truth.cant)):
        assert [e.length for e in ours] == pytest.approx([e.length for e in theirs], abs=2)


def test_faint_cant_is_found_from_the_plan():
    truth = design([*line(100), *curve(1000, 60, 120), *line(100)], cant_factor=20)
    cants = [fitted(truth, seed, "aircraft").centreline(220)[1][0] for seed in range(20)]
    assert np.median(cants) == pytest.approx(-0.02, abs=0.003)


def test_a_hidden_stretch_does_not_bend_the_line():
    rng = np.random.default_rng(0)
    points, cant, sigma = scanned(*built(design(line(400)), rng), rng)
    bulge = 0.05 * np.exp(-(((np.arange(len(cant)) - 400) / 40) ** 2))
    found = fit_alignment(*displaced(points, cant, [bulge] * 3), sigma + bulge[:, None])
    assert (len(found.horizontal), len(found.vertical), len(found.cant)) == (1, 1, 1)
    assert found.residuals.lateral.max == pytest.approx(0.05, abs=0.005)


def test_a_long_line_does_not_drift_and_its_residuals_are_true():
    rng = np.random.default_rng(2)
    truth = random_design(rng, 60)
    points, cant, sigma = scanned(*built(truth, rng), rng)
    found = fit_alignment(points, cant, sigma)
    assert kinds(found.horizontal) == kinds(truth.horizontal)
    lateral, vertical, twist = found.residuals.lateral, found.residuals.vertical, found.residuals.cant
    assert max(lateral.max, vertical.max) < 0.008
    assert rms_errors(found, points, cant) == pytest.approx((np.hypot(lateral.rms, vertical.rms), twist.rms), rel=0.02)
    assert_well_formed(found)


def test_threads_give_the_same_bytes():
    truth = random_design(np.random.default_rng(3), 3)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: fitted(truth).model_dump_json(), range(4))) == {fitted(truth).model_dump_json()}


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.integers(2, 200),
    st.sampled_from([0, 1e-4, 0.02, 0.5, 3, 200]),
    st.sampled_from([0, 0.001, 0.05, 3]),
    st.sampled_from([0, 0.002, 1]),
    st.integers(0, 1000),
)
def test_any_finite_track_gives_a_well_formed_alignment(count, step, wiggle, roughness, seed):
    rng = np.random.default_rng(seed)
    plan = np.cumsum(step * rng.integers(0, 3, count) * np.exp(1j * np.cumsum(rng.normal(wiggle / 2, wiggle, count))))
    heights, cant, sigma = rng.normal(0, roughness, (3, count))
    assert_well_formed(fit_alignment(np.c_[plan.real + 5e5, plan.imag, heights], cant, np.tile(abs(sigma), (3, 1)).T))


@pytest.mark.parametrize("points", [[[0, 0, 0]], [[0, 0, 0], [1, np.nan, 0]]])
def test_what_is_no_track_is_refused(points):
    with pytest.raises(RailtwinError, match="two or more vertices"):
        fit_alignment(np.array(points), np.zeros(len(points)), np.zeros((len(points), 3)))
