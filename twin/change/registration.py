"""Brings a survey onto the twin, by its poles, its wires' supports and the rails that agree with them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ontology.alignment import Floats
from ontology.changes import BLEND, Registration, blend
from ontology.model import Asset, Assets
from twin.change.courses import BASIS, HEIGHT, LATERAL, course_of, partners_rows
from twin.change.drift import POLE, RAIL, WIRE, Anchors, fit_drift
from twin.change.lines import pair
from twin.change.places import match, moved, point
from twin.detect.tracks.measured import BRIDGED
from twin.geometry.plan_index import close_pairs
from twin.geometry.track_frame import TrackFrame

TRACK_REACH, WIRE_REACH, POLE_REACH = 1.7, 0.3, 1.0  # m; each under half the way to the next of its kind
FAR_OFF = 5.0  # m, the most that poles are searched for a survey that was placed without corrections
AGREE = 0.3  # m within which poles agree on such an offset
AGAIN = 0.1  # m of shift after which things are paired anew
RAIL_STEP = 10.0  # m between readings of a track: its errors are alike over less
RESTLESS = 0.003  # m that rails and wires move with heat and traffic
NOTABLE = 0.02  # m of shift that gets a warning: more than a controlled survey is off
UNREGISTERED = "the survey could not be registered, and stays where it lies: how far off the twin that is, is unknown"

Reading = tuple[
    Floats, Floats, float, float, float, float, int
]  # spot, direction, level value, sigma, rise, sigma, kind


class Registered(NamedTuple):
    """A survey's registration, with its uncertainty."""

    registration: Registration
    sigma: Floats  # at its places: across the track, and in height
    shows_twin: bool = True  # False if neither anchors nor the ground show that the survey is of the twin's place

    def sigma_at(self, points: Floats) -> Floats:
        """(n, 2): the deviations of the registration, across the track and in height."""
        if not self.registration.places:
            return np.zeros((len(points), 2))
        return blend(np.array(self.registration.places), self.sigma, points)


def register_survey(before: Assets, seen: Assets) -> Registered:
    """Pair anchors and fit a smooth shift to them, by turns. With nothing in common, a survey stays where it lies."""
    nothing = Registration(basis="nothing in common", anchors=0, mean_shift=(0, 0, 0), largest_shift=0, residual=0)
    nothing.warnings = [UNREGISTERED]
    result = Registered(nothing, np.empty((0, 2)))
    if not (before.tracks and seen.tracks):
        return result
    places, normals = _places(seen)
    shifts = np.tile(_coarse(before, seen), (len(places), 1))
    for _ in range(3):
        so_far = nothing.model_copy(update={"places": places.tolist(), "shifts": shifts.tolist()})
        there = moved(seen, so_far)
        readings = [*_poles(before, there), *_wires(before, there), *_rails(before, there)]
        if not readings:
            return result
        spot, direction, value, sigma, rise, rise_sigma, kind = (np.array(each) for each in zip(*readings, strict=True))
        spots, at = spot[:, 0] + 1j * spot[:, 1], places[:, 0] + 1j * places[:, 1]
        upright = Anchors(spots, np.ones((len(spots), 1)), rise, rise_sigma, kind).take(np.isfinite(rise))
        level = fit_drift(Anchors(spots, direction, value, sigma, kind), at, normals)
        height = fit_drift(upright, at, np.ones((len(at), 1)))
        step = np.hstack([level.shift, height.shift])
        shifts = shifts + step
        if abs(step).max() < AGAIN:
            break
    used = np.bincount(kind[np.isfinite(level.residuals)], minlength=3)
    residuals = np.r_[level.residuals, height.residuals]
    weights = np.isfinite(residuals) / np.r_[sigma, upright.sigma] ** 2
    residual = math.sqrt(np.nansum(weights * residuals**2) / max(weights.sum(), 1e-9))
    return Registered(_described(places, shifts, used, residual), np.c_[level.sigma, height.sigma])


def _described(places: Floats, shifts: Floats, used: np.ndarray, residual: float) -> Registration:
    poles, supports, rails = int(used[POLE] + 1) // 2, int(used[WIRE]), int(used[RAIL])
    parts = ((poles, "poles"), (supports, "wire supports"), (round(rails * RAIL_STEP), "m of track"))
    largest, warnings = float(np.linalg.norm(shifts, axis=1).max()), []
    if largest > NOTABLE:
        warnings.append(f"the survey lay up to {largest * 1000:.0f} mm off the twin, and was moved onto it")
    if not poles + supports + rails:
        warnings.append("the survey could not be registered: how far off the twin it lies is unknown")
    elif poles + supports < 4:
        warnings.append("too little stands still in both surveys: track that moved evenly over 150 m or more is missed")
    return Registration(
        basis=", ".join(f"{count} {what}" for count, what in parts if count) or "nothing that agrees",
        anchors=poles + supports + rails,
        mean_shift=point(shifts.mean(0)),
        largest_shift=round(largest, 4),
        residual=round(residual, 4),
        places=[point(place) for place in places],
        shifts=[point(shift) for shift in shifts],
        warnings=warnings,
    )


def _places(seen: Assets) -> tuple[Floats, Floats]:
    """Where the shift is held (n, 3), along the tracks and one to a square; and the tracks' normals (n, 2) there."""
    frames = [TrackFrame(np.array(track.centreline)) for track in seen.tracks]
    points, headings = (
        np.vstack([frame.points for frame in frames]),
        np.concatenate([frame.headings for frame in frames]),
    )
    column, row = np.floor(points[:, :2] / BLEND).astype(np.int64).T
    some = np.unique((column << 32) + row, return_index=True)[1]
    return points[some], np.c_[-np.sin(headings[some]), np.cos(headings[some])]


def _coarse(before: Assets, seen: Assets) -> Floats:
    """An offset too large for things to be paired by place: in plan if most poles agree on one, and in height."""
    ours, theirs = (np.array([each.position for each in _poles_of(assets)]).reshape(-1, 3) for assets in (before, seen))
    i, j = close_pairs(ours, theirs, FAR_OFF)
    offset = np.zeros(3)
    if len(i):
        steps = (ours[i] - theirs[j]) * (1, 1, 0)
        tried = steps[:: len(steps) // 200 + 1]
        agree = np.linalg.norm(tried[:, None] - steps, axis=2) < AGREE
        if agree.sum(1).max() >= max(3, 0.6 * len(set(j.tolist()))):
            offset = np.median(steps[agree[agree.sum(1).argmax()]], axis=0)
        offset *= np.linalg.norm(offset) > AGREE
    points, rises = np.vstack([track.centreline[::20] for track in seen.tracks]) + offset, []
    for track in before.tracks:
        _, left, up = TrackFrame(np.array(track.centreline), levels_apart=np.inf).locate(points)
        rises += up[abs(left) < TRACK_REACH].tolist()
    offset[2] = -np.median(rises) if rises and abs(np.median(rises)) > AGAIN else 0.0
    return offset


def _poles_of(assets: Assets) -> list[Asset]:
    return [asset for asset in assets.named() if asset.shape == "Pole"]


def _poles(before: Assets, seen: Assets) -> Iterator[Reading]:
    """Anchors at the poles' feet. A foot's height depends on the grass, so heights are read at the top."""
    for old, new in match(_poles_of(before), _poles_of(seen), POLE_REACH):
        spot, sigma = np.array(new.position), float(np.hypot(RESTLESS, np.hypot(old.uncertainty, new.uncertainty)))
        rise = old.points["top"][2] - new.points["top"][2] if "top" in old.points and "top" in new.points else np.nan
        rise_sigma = math.hypot(*(each.fact_uncertainty.get("height", 1.0) for each in (old, new)))
        for axis, up in ((0, rise), (1, np.nan)):
            yield spot, np.eye(2)[axis], old.position[axis] - new.position[axis], sigma, up, rise_sigma, POLE


def _wires(before: Assets, seen: Assets) -> Iterator[Reading]:
    """Anchors at the wires' supports. In between, wires sag with the heat and swing with the wind."""
    old, new = ([wire for wire in assets.wires if wire.shape == "Cable"] for assets in (before, seen))
    theirs, ours = ([TrackFrame(np.array(wire.path)) for wire in wires] for wires in (new, old))
    for wire, frame, pairing in zip(new, theirs, pair(theirs, ours, WIRE_REACH), strict=True):
        stations = frame.locate(np.array(list(wire.points.values())).reshape(-1, 3))[0]
        for i in frame.stations.searchsorted(stations[np.isfinite(stations)]).clip(0, len(frame.points) - 1).tolist():
            if (j := pairing.partner[i]) >= 0:
                sigma = float(np.hypot(RESTLESS, np.hypot(wire.uncertainty, old[j].uncertainty)))
                yield frame.points[i], _across(frame, i), pairing.left[i], sigma, pairing.shift[i, 2], sigma, WIRE


def _rails(before: Assets, seen: Assets) -> Iterator[Reading]:
    """Anchors across and up, each the mean over RAIL_STEP of track that both surveys saw."""
    old, new = ([course_of(track) for track in assets.tracks] for assets in (before, seen))
    for course, pairing in zip(new, pair([c.frame for c in new], [c.frame for c in old], TRACK_REACH), strict=True):
        other, frame = partners_rows(pairing, old), course.frame
        shown = np.flatnonzero((course.rows[:, BASIS] < BRIDGED) & (other[:, BASIS] < BRIDGED))
        sigma = np.hypot(RESTLESS, np.hypot(course.rows, other)[:, [LATERAL, HEIGHT]])
        for some in np.split(shown, np.flatnonzero(np.diff(frame.stations[shown] // RAIL_STEP)) + 1):
            if len(some) > 3:
                i = some[len(some) // 2]
                left, rise = pairing.left[some].mean(), pairing.shift[some, 2].mean()
                yield frame.points[i], _across(frame, i), left, sigma[i, 0], rise, sigma[i, 1], RAIL


def _across(frame: TrackFrame, vertex: int) -> Floats:
    return np.array([-np.sin(frame.headings[vertex]), np.cos(frame.headings[vertex])])
