"""How well track is found in fresh simulated scenes, and whether any is invented where there is no railway."""

import json
import shutil
import sys
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

import twin
from benchmarks.bench import Bench
from benchmarks.scaling import ON_TRACK
from benchmarks.timing import Lines, Row
from benchmarks.track_scenes import LAND_WIDTH, SPARSE, Settings, lands, railway
from ontology.alignment import stations_of
from ontology.rails import ALIKE
from twin.geometry.track_frame import Network, TrackFrame
from twin.simulate import SENSORS
from twin.simulate.scene import OVERRUN

ON_BLURRED_TRACK = 0.2  # m in plan, in place of `ON_TRACK` for a sparse or blurred scan; under half a rail's mound
INVENTED = 0.5  # m from any true centreline; a track that takes one true rail for the other is 0.67 m off or more
END_MARGIN = 2.0  # m at each end of a survey that need not be found, as in the truth's `seen`
INTERVAL = 1.96  # standard deviations that hold 95 %

Track = dict[str, Any]  # as in truth.json or assets.json


@dataclass(frozen=True)
class Score:
    """Sums over one scene or several. Lengths are in m."""

    true: float = 0.0
    found: float = 0.0  # of the true track
    false: float = 0.0
    matched: float = 0.0  # of the twin's track, on a true one
    within: float = 0.0  # of that, with the true height in its 95 % interval
    too_high: float = 0.0  # m², the error in height summed along that
    named: int = 0  # tracks of the twin that are mostly on a true one
    exact: int = 0  # of those, with the true nominal gauge
    close: int = 0  # of those, with one within `ALIKE`

    def __add__(self, other: "Score") -> "Score":
        return Score(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def row(self) -> Row:
        return {
            "found": _share(self.found, self.true),
            "false m": f"{self.false:.1f}",
            "heights within": _share(self.within, self.matched),
            "too high mm": f"{1000 * self.too_high / self.matched:.0f}" if self.matched else "",
            "gauge right": f"{self.close} of {self.named}" if self.named else "",
        }


def tracks(bench: Bench) -> Lines:
    """No time, but the track found in fresh scenes of every sensor, kind and gauge, and that invented on land."""
    dense = sparse = land = Score()
    for number in range(int(np.ceil(bench.scenes * bench.scale))):
        settings = railway(bench.seed, number)
        score, row = _tried(bench, f"railway-{number}", settings)
        dense, sparse = (dense, sparse + score) if settings["density"] <= SPARSE[1] else (dense + score, sparse)
        yield row
    pieces = list(lands(bench.seed, bench.area * bench.scale))
    for number, settings in enumerate(pieces):
        score, row = _tried(bench, f"land-{number}-{settings['length']}m", settings)
        land += score
        yield row
    both, area = dense + sparse, sum(piece["length"] for piece in pieces) * LAND_WIDTH / 1e6
    for name, score in ((f"over {SPARSE[1]:g}", dense), ("{:g} to {:g}".format(*SPARSE), sparse)):
        if score.true:
            yield f"Track found at {name} points/m²: {_share(score.found, score.true)} of {score.true:.0f} m."
    if both.true:
        yield f"False track beside railways: {both.false:.1f} m."
    if both.matched:
        yield f"Heights within their 95 % interval: {_share(both.within, both.matched)}."
        yield f"Gauges named right: {both.close} of {both.named} tracks, and {both.exact} to the millimetre."
    if pieces:
        yield f"False track on {area:.3g} km² of town and farmland: {land.false:.1f} m."


def scored(true: list[Track], found: list[Track], settings: Settings) -> Score:
    """Compare in plan, so that a wrong height counts against the interval alone. The first true track is the axis."""
    if not true:
        return Score(false=sum(_lengths(track).sum() for track in found))
    blurred = settings["density"] <= SPARSE[1] or SENSORS[settings["sensor"]].footprint
    tolerance, truth, built = ON_BLURRED_TRACK if blurred else ON_TRACK, _network(true), _network(found)
    score = Score()
    for track in true:  # all of it counts, as a track runs on through what the scan missed
        line = np.array(track["centreline"])
        stations = truth.locate(0, line)[0] - OVERRUN
        lengths = _lengths(track) * (stations >= END_MARGIN) * (stations <= settings["length"] - END_MARGIN)
        score += Score(true=lengths.sum(), found=lengths[_offsets(built, line)[0] < tolerance].sum())
    for track in found:
        (aside, above), lengths = _offsets(truth, np.array(track["centreline"])), _lengths(track)
        on, error = aside < tolerance, abs(track["nominal_gauge"] - settings["gauge"])
        within = abs(above) <= INTERVAL * np.array(track["uncertainty"]["vertical"])
        score += Score(false=lengths[aside > INVENTED].sum(), matched=lengths[on].sum())
        score += Score(within=lengths[on & within].sum(), too_high=lengths[on] @ above[on])
        if np.median(aside) <= INVENTED:
            score += Score(named=1, exact=int(round(error, 3) == 0), close=int(error < ALIKE))
    return score


def _tried(bench: Bench, name: str, settings: Settings) -> tuple[Score, Row]:
    """Simulate, build and score one scene."""
    scans = bench.made(name, lambda out, *_: twin.simulate(out, **settings))
    out = twin.build(scans, bench.folder() / "twin").path
    true, found = _tracks_in(scans / "truth.json"), _tracks_in(out / "assets.json")
    shutil.rmtree(out)
    score = scored(true, found, settings)
    keywords = ", ".join(f"{key}={value!r}" for key, value in settings.items())
    row = {"scene": name, "tracks": f"{len(found)} for {len(true)}"} | score.row() | {"twin.simulate": keywords}
    print(*row.values(), sep="  ", file=sys.stderr)  # the table comes only at the end
    return score, row


def _tracks_in(path: Path) -> list[Track]:
    return json.loads(path.read_bytes())["tracks"]


def _network(tracks: list[Track]) -> Network:
    return Network([TrackFrame(track["centreline"]) for track in tracks], run_on=ON_TRACK)


def _offsets(network: Network, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far points (n, 3) lie beside the track that is nearest in plan, or infinity, and how far above it."""
    aside, above = np.full(len(points), np.inf), np.zeros(len(points))
    for number in range(len(network.frames)):
        _, left, up = network.locate(number, points)
        nearer = abs(left) < aside
        aside[nearer], above[nearer] = abs(left[nearer]), up[nearer]
    return aside, above


def _lengths(track: Track) -> np.ndarray:
    """The length in plan that each vertex stands for."""
    steps = np.diff(stations_of(np.array(track["centreline"])))
    return (np.r_[steps, 0] + np.r_[0, steps]) / 2


def _share(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else ""
