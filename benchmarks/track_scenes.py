"""Settings for `twin.simulate`, drawn at random: railways under every sensor, and land with no railway."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from twin.simulate import GRADIENTS, SCENES, SENSORS
from twin.simulate.scenes import LAND

Settings = dict[str, Any]


class Flaws(NamedTuple):
    """The range of a sensor's flaws in practice, in m."""

    footprints: tuple[float, float]
    misfit: tuple[float, float]  # the most, in plan and in height


FLAWS = {
    "mobile": Flaws((0.003, 0.01), (0.03, 0.03)),
    "drone": Flaws((0.03, 0.12), (0.05, 0.04)),
    "aircraft": Flaws((0.08, 0.25), (0.1, 0.06)),
    "national": Flaws((0.25, 0.55), (0.15, 0.08)),
    "photogrammetry": Flaws((0.2, 0.35), (0.0, 0.0)),
}
SPARSE = 5.0, 10.0  # points/m², the thinnest scans in which track is to be found

# These three are taken in turn. Their lengths have no common factor, so that each value meets all of the others.
GAUGES = 600, 610, 750, 760, 762, 800, 891, 900, 914, 950, 1000, 1067, 1372, 1435, 1520, 1524, 1600, 1668, 1676  # mm
RAILWAYS = "plain", "double", "turnout", "level-crossing", "branch", "mainline", "slab", "tramway"
OVER_RAILWAYS = (  # with their points/m²
    ("mobile", (100, 600)),
    ("drone", (40, 300)),
    ("aircraft", SPARSE),
    ("aircraft", (15, 80)),
    ("national", SPARSE),
    ("national", (11, 30)),
    ("photogrammetry", (30, 450)),
)
OVER_LAND = (*[("national", (5, 25))] * 4, ("aircraft", (5, 25)), ("drone", (40, 160)), ("photogrammetry", (14, 200)))

LENGTHS = 100, 150  # m of a railway
RACK_SCENES, RACK_SHARE = ("plain", "branch"), 0.25  # single lines, and how many of them climb steeply
LINE_RATIOS, LATE_ECHOES = (1.0, 4.0), (0.01, 0.1)  # up to an oscillating mirror's, and to wet rails'
ALONG_SHARE, ALONG_ANGLE = 0.2, 5.0  # of scans whose lines lie within so many degrees of the track: the hardest case
SEEDS = 100_000  # few enough digits to type
GROOVE_DENSITY, GROOVE_FOOTPRINT = 150, 0.04  # points/m² and m: six points in a metre of groove, and none wider than it
PIECE_POINTS = 3e6  # in a piece of land, so that there are many, each under other settings
LAND_WIDTH = LAND[1] - LAND[0]  # m


def railway(seed: int, number: int) -> Settings:
    """One of a seed's railways, which does not depend on how many there are."""
    rng, turns = np.random.default_rng([seed, 0, number]), np.random.default_rng(seed)
    scene, gauge, sensor = (in_turn(turns, values, number) for values in (RAILWAYS, GAUGES, OVER_RAILWAYS))
    survey = survey_settings(rng, *sensor)
    if scene == "tramway" and survey["sensor"] == "photogrammetry":  # which has neither grooves nor intensity
        scene = "slab"
    if scene == "tramway" and (survey["density"] < GROOVE_DENSITY or survey.get("footprint", 0) > GROOVE_FOOTPRINT):
        survey["materials"] = True
    length = int(rng.integers(max(LENGTHS[0], SCENES[scene].shortest), LENGTHS[1], endpoint=True))
    place = {"scene": scene, "length": length, "gauge": gauge / 1000}
    if scene in RACK_SCENES and rng.random() < RACK_SHARE:
        place["gradient"] = round(rng.uniform(*GRADIENTS), 2)
    return place | survey


def lands(seed: int, area: float) -> Iterator[Settings]:
    """Town and farmland in turn, until they cover `area` km². Neither takes more than half of it at once."""
    whole = left = round(area * 1e6 / LAND_WIDTH)
    for number in count():
        if left <= 0:
            return
        rng, scene = np.random.default_rng([seed, 1, number]), ("town", "farmland")[number % 2]
        survey = survey_settings(rng, *in_turn(np.random.default_rng(seed), OVER_LAND, number))
        length = min(left, whole / 2, PIECE_POINTS / survey["density"] / LAND_WIDTH)
        length = int(max(np.ceil(length), SCENES[scene].shortest))
        left -= length
        yield {"scene": scene, "length": length} | survey


def in_turn(rng: np.random.Generator, values: Sequence[Any], number: int) -> Any:
    return values[rng.permutation(len(values))[number % len(values)]]


def survey_settings(rng: np.random.Generator, sensor: str, densities: tuple[float, float]) -> Settings:
    """A sensor with the flaws that it can have. One that is sharp by default gets each of them half of the time."""
    flaws, density = FLAWS[sensor], round(float(np.exp(rng.uniform(*np.log(densities)))), 1)
    drawn: Settings = {"footprint": round(rng.uniform(*flaws.footprints), 3)}
    drawn["late_echoes"] = round(rng.uniform(*LATE_ECHOES), 2)
    if sensor != "photogrammetry":
        drawn |= {"misfit": tuple(rng.uniform(0, flaws.misfit).round(3).tolist()), "materials": True}
    if sensor not in ("photogrammetry", "mobile"):
        along = rng.random() < ALONG_SHARE
        angle = round(rng.uniform(-ALONG_ANGLE, ALONG_ANGLE) % 180 if along else rng.uniform(0, 180))
        drawn |= {"scan_angle": angle, "line_ratio": round(rng.uniform(*LINE_RATIOS), 1)}
    if not SENSORS[sensor].footprint:
        drawn = {name: value for name, value in drawn.items() if rng.integers(2)}
    return {"sensor": sensor, "density": density} | drawn | {"seed": int(rng.integers(SEEDS))}
