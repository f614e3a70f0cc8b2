"""Pairs of clouds with known differences, for the tests and the benchmark of `compare`."""

import numpy as np

from scan_files import ORIGIN
from twin.simulate import SCENES, SENSORS, survey
from twin.simulate.scenes import Site


def scanned_twice(folder, scene="mainline", sensor="mobile", length=None, seed=1, **options):
    """One scene with noise of its own each time, and the second time with rays that fall elsewhere."""
    made = SCENES[scene].make(Site(length or SCENES[scene].shortest, seed, 1.435, tuple(ORIGIN), None))
    first = survey(made, folder / "first", sensor=sensor, labels=False, **options)
    made.seed += 1000
    density = 0.83 * options.pop("density", SENSORS[sensor].density)
    return first, survey(made, folder / "second", sensor=sensor, labels=False, density=density, **options)


def cone(x, y, at, radius=3.0, height=1.5):
    return height * np.maximum(1 - np.hypot(x - at[0], y - at[1]) / radius, 0)


def field(seed, relief=lambda x, y: 0, size=(40, 16), density=150, noise=0.003):
    """Gently rolling ground, from the origin."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, size, (size[0] * size[1] * density, 2)).T
    return np.c_[x, y, 0.05 * y + 0.1 * np.sin(x / 4) + relief(x, y) + rng.normal(0, noise, len(x))]


def face(seed, corner, one, other, density=400, noise=0.002):
    """A parallelogram."""
    rng = np.random.default_rng(seed)
    count = int(np.linalg.norm(np.cross(one, other)) * density)
    return corner + rng.random((count, 2)) @ np.array([one, other], float) + rng.normal(0, noise, (count, 3))
