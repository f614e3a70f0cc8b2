"""A survey's offset from the twin, where that is too large for things to be paired by place."""

import numpy as np
from scipy.spatial import KDTree

from ontology.alignment import Floats
from ontology.errors import RailtwinError
from ontology.model import Asset, Assets
from twin.geometry.pairing import TRACK_REACH
from twin.geometry.plan_index import close_pairs
from twin.geometry.track_frame import TrackFrame

FAR_OFF = 5.0  # m, the most that is searched: a survey that was placed without corrections
AGREE = 0.3  # m within which poles or rails agree on such an offset
FEWEST_POLES, MOST_POLES = 3, 0.6  # that must agree: a number, and a share of those that have any partner
GRID = 0.25  # m between the offsets that are tried on rails
PROBES = 200  # places on the survey's tracks that are tried
CLEARLY = 0.8  # of the best offset's score, which no other may reach
TRACK_SPACING = 3.3  # m; a single track that lies farther off may well be the next one
DRIFT = 0.02  # m, the sigma of a rail about a rigid shift of the whole survey
ROUNDS = 6


class AmbiguousError(RailtwinError):
    """A survey fits the twin in more than one way."""


def poles_of(assets: Assets) -> list[Asset]:
    """Masts, signals and the like."""
    return [asset for asset in assets.named() if asset.shape == "Pole"]


def coarse_offset(reference: Assets, seen: Assets) -> Floats:
    """What to add (3,) to a survey: in plan by a vote of the poles, or else of the rails, and then in height."""
    if not (reference.tracks and seen.tracks):
        return np.zeros(3)
    plan = _by_poles(reference, seen)
    plan = _by_rails(reference, seen) if plan is None else plan
    offset = np.r_[plan * (np.linalg.norm(plan) > AGREE), 0.0]
    points, rises = np.vstack([track.centreline[::20] for track in seen.tracks]) + offset, []
    for track in reference.tracks:
        _, left, up = TrackFrame(track.centreline, levels_apart=np.inf).locate(points)
        rises += up[abs(left) < TRACK_REACH].tolist()
    offset[2] = -np.median(rises) if rises and abs(np.median(rises)) > AGREE / 3 else 0.0
    return offset


def _by_poles(reference: Assets, seen: Assets) -> Floats | None:
    ours, theirs = (np.array([each.position for each in poles_of(side)]).reshape(-1, 3) for side in (reference, seen))
    i, j = close_pairs(ours, theirs, FAR_OFF)
    steps = (ours[i] - theirs[j])[:, :2]
    agree = np.linalg.norm(steps[:: len(steps) // PROBES + 1, None] - steps, axis=2) < AGREE
    if agree.sum(1).max(initial=0) < max(FEWEST_POLES, MOST_POLES * len(set(j.tolist()))):
        return None
    return np.median(steps[agree[agree.sum(1).argmax()]], axis=0)


def _by_rails(reference: Assets, seen: Assets) -> Floats:
    """By a search over a grid of offsets, then point-to-line ICP, which on a curve tells the offset along it too."""
    frames = [TrackFrame(track.centreline) for track in reference.tracks]
    vertices = np.vstack([frame.points[:, :2] for frame in frames])
    normals = np.vstack([np.c_[-np.sin(frame.headings), np.cos(frame.headings)] for frame in frames])
    tree, probes = KDTree(vertices), np.vstack([track.centreline for track in seen.tracks])[:, :2]
    probes = probes[tree.query(probes, distance_upper_bound=FAR_OFF)[0] < FAR_OFF]
    probes = probes[:: len(probes) // PROBES + 1]

    def aside(offsets: Floats) -> tuple[Floats, Floats]:
        """For offsets (k, 2), how far each probe then lies from its nearest rail (k, n), and that rail's normal."""
        gap, nearest = tree.query(there := probes + offsets[:, None])
        across = ((there - vertices[nearest]) * normals[nearest]).sum(-1)
        return np.where(gap < abs(across) + AGREE, across, FAR_OFF), normals[nearest]  # past an end is far

    offset = np.zeros(2)
    if not len(probes):
        return offset
    if np.mean(abs(aside(offset[None])[0]) < AGREE) < CLEARLY:
        offsets = np.mgrid[-FAR_OFF : FAR_OFF + GRID : GRID, -FAR_OFF : FAR_OFF + GRID : GRID].reshape(2, -1).T
        across, normal = aside(offsets)
        scores = (abs(across) < AGREE).mean(1)
        best = int((scores - np.linalg.norm(offsets, axis=1) / FAR_OFF / 20).argmax())  # of equals, the least
        sideways = np.median(abs((offsets - offsets[best]) @ normal[best].T), axis=1)
        if scores[best] < CLEARLY or (len(seen.tracks) == 1 and np.linalg.norm(offsets[best]) > TRACK_SPACING):
            return offset
        rivals = (scores > CLEARLY * scores[best]) & (sideways > TRACK_REACH)
        if np.linalg.norm(offsets[rivals], axis=1).min(initial=np.inf) < np.linalg.norm(offsets[best]) + TRACK_REACH:
            raise AmbiguousError(
                f"the survey lies about {np.linalg.norm(offsets[best]):.1f} m off the twin, and fits more than one "
                "of its tracks; correct its georeferencing, or give --control"
            )
        offset = offsets[best]
    for _ in range(ROUNDS):
        (across,), (normal,) = aside(offset[None])
        scale = max(DRIFT, 2 * float(np.median(abs(across))))
        weights = (abs(across) < TRACK_REACH) / (1 + (across / scale) ** 2) ** 2 / len(probes) / DRIFT**2
        prior = np.eye(2) / FAR_OFF**2  # along a straight, the rails say nothing
        offset = offset - np.linalg.solve(
            (normal.T * weights) @ normal + prior, normal.T @ (weights * across) + prior @ offset
        )
    # A track that was slewed in part can mimic a small offset along a curve, but does not then fit throughout.
    fits = np.mean(abs(aside(offset[None])[0]) < 3 * DRIFT) > CLEARLY
    return offset if fits or np.mean(abs(aside(np.zeros((1, 2)))[0]) < AGREE) < 1 - CLEARLY else np.zeros(2)
