"""A canted double track with one fault of each kind, or with none, and what an inspection should find on it."""

from typing import NamedTuple

import numpy as np
from scipy.signal import butter, freqs

from twin.simulate import RIGHT, Scene, design, lineside, overhead, parallel
from twin.simulate.faults import Faulty
from twin.simulate.overhead import CONTACT_HEIGHT, MAST_OFFSET, STAGGER

ELEMENTS = [(110.0, None, None), (80.0, None, 900.0), (140.0, 900.0, 900.0)]  # 100 mm of cant in the curve
AXIS = design(ELEMENTS, origin=(1000, 2000, 50), heading=0.4, gradient=0.004, cant_radius=90.0)
SPACING = 4.2


class Fault(NamedTuple):
    quantity: str
    abreast: np.ndarray  # the place on its track
    value: float
    tolerance: float


def laid():
    scene = Faulty(Scene(AXIS, seed=3, corridor=(-12.0, 12.0), relief=0.0))
    tracks = [scene.add_track(each, ridden=True, irregularity=0.0004) for each in (AXIS, parallel(AXIS, SPACING))]
    return scene, *tracks


def sound():
    scene, first, second = laid()
    scene.supports = overhead.add_catenary(scene, [first, second])
    lineside.add_platform(scene, first, 5, 35, RIGHT)
    scene.plant_tree(120, -10.0, 5.0, 1.5)
    return scene


def in_band(size, length, band=(1, 25)):
    """The peak that a bump keeps in a band of wavelengths, by SciPy's Butterworth filters."""
    along = np.arange(-200, 200, 0.25)
    waves = np.fft.rfftfreq(len(along), 0.25)
    gains = [
        abs(freqs(*butter(4, 1 / at, kind, analog=True), waves)[1])
        for at, kind in zip(band, ("low", "high"), strict=True)
    ]
    bump = size * np.cos(np.pi * np.clip(along / length, -0.5, 0.5)) ** 2
    return np.fft.irfft(np.fft.rfft(bump) * gains[0] * gains[1])[len(along) // 2]


def faulty():
    """The scene, and its faults."""
    scene, first, second = laid()
    at = sound().supports
    first.widen(60, 0.020, 30)
    second.widen(second.abreast(250)[0], -0.008)
    scene.move_track(first, 125, 10, up=-0.025)
    scene.move_track(first, 220, 10, left=0.016)
    scene.twist(second, 30, 6, 0.012)
    scene.twist(second, 33, 6, -0.004)
    strung = [scene.misplaced(first, at[3:6], up=-0.6), scene.misplaced(second, at[4:7], left=-0.22)]
    overhead.add_catenary(scene, strung, leans=[0, 0, 0, 0.03, 0, 0, 0, 0])
    scene.replace_mast(scene.things("masts")[2], -0.9)
    lineside.add_platform(scene, scene.misplaced(first, [-1e4, 20, 1e4], left=0.045, up=0.24), 5, 35, RIGHT)
    scene.obstruct(first, 300, -1.5, 2.5)
    scene.shape_ballast(first, 165, 10, -0.25)
    scene.shape_ballast(second, 70, 16, 0.16)
    scene.plant_tree(110, -10.0, 14.0, 2.0)
    scene.plant_tree(270, -2.8, 2.6, 1.0)
    feeder = scene.things("wires", role="feeder")[1].fields["path"]
    scene.hang_bough(min(feeder, key=lambda point: abs(scene.station_of(point) - 210)), 1.7)
    level, alignment, mast = (
        in_band(-0.025, 10),
        in_band(-0.016, 10),
        scene.station_of(scene.things("masts")[2].fields["base"]),
    )
    wire = CONTACT_HEIGHT - 0.0066
    planted = [
        ("gauge", first, 60, 1.455, 0.002),
        ("gauge", second, 250, 1.427, 0.002),
        ("level_d1_left", first, 125, level, 0.0015),
        ("level_d1_right", first, 125, level, 0.0015),
        ("alignment_d1_left", first, 220, alignment, 0.0015),
        ("alignment_d1_right", first, 220, alignment, 0.0015),
        ("twist", second, 31.5, -0.016, 0.002),
        ("wire_height", first, at[4], wire - 0.6, 0.01),
        ("wire_gradient", first, at[3:5].mean(), -0.6 / (at[4] - at[3]), 0.0005),
        ("wire_gradient", first, at[4:6].mean(), 0.6 / (at[5] - at[4]), 0.0005),
        ("wire_stagger", second, at[5], STAGGER + 0.22, 0.01),
        ("mast_offset", first, mast, MAST_OFFSET - 0.9, 0.03),
        ("mast_lean", first, at[3], 0.03, 0.005),
        ("mast_lean", second, at[3], 0.03, 0.005),
        ("platform_height", first, 20, lineside.PLATFORM_HEIGHT + 0.24, 0.005),
        ("platform_offset", first, 20, 1.435 / 2 + lineside.PLATFORM_EDGE - 0.045, 0.005),
        ("clearance", first, 300, 1.5 - 1.645, 0.01),
        ("ballast_missing", first, 165, 0.25 * 10 / 2 * 3.4, 0.9),  # the profile's top is 3.2 m wide
        ("ballast_excess", second, 70, (0.16 * 16 / 2 - 0.02 * 12) * 2.5, 0.5),  # between the sleepers' ends
        ("tree_fall", first, 110, 14.0 - (10.0 - 0.75), 0.7),
        ("vegetation_track", first, 270, 2.8 - 1.0 - 1.645 + 0.1, 0.3),  # the cant tilts the outline away
        ("tree_fall", second, 210, 9.3 - 5.75, 0.7),  # the bough's height, less its distance from the rail
        ("vegetation_wire", second, 210, 1.7, 0.4),
    ]
    return scene, [Fault(name, track.frames(track.abreast(at)).at[0], *rest) for name, track, at, *rest in planted]
