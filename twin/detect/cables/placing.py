"""Where cables lie over the tracks and over each other."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ontology.alignment import Floats
from twin.detect.cables.arcs import Ints
from twin.detect.cables.candidates import HIGHEST, LOWEST
from twin.detect.tracks.measured import MeasuredTrack
from twin.geometry.plan_index import PlanIndex
from twin.geometry.track_frame import TrackFrame

OVER = 1.0  # m from the canted centre plane: half the widest pantograph
STRETCH = 10  # vertices, of about a metre, that a cable must keep over a track or a cable: fewer only cross it
ABOVE = 0.5  # m aside in plan that a messenger may be from its contact wire, as on a canted or curved span
HEADROOM = 0.12, 3.0  # m, the shortest and longest dropper
PLUMB = 0.1  # m aside that count as much as a metre down, in choosing the cable that another hangs above
NEAR = 15.0  # m within which two lines that touch have vertices, when one in a stretch is taken


@dataclass
class OverTrack:
    """Per vertex of a cable. Where it is over no track, `track` is -1 and the rest NaN."""

    track: Ints
    stagger: Floats  # to the right, in the plane of the rails
    height: Floats  # square to that plane, to the axis


def _stagger_and_height(frame: TrackFrame, points: Floats) -> tuple[Floats, Floats]:
    left, up = frame.canted(*frame.locate(points))
    return -left, up


def over_tracks(lines: list[Floats], tracks: list[MeasuredTrack]) -> Iterator[OverTrack]:
    """Where tracks merge, a cable is measured from the one that it follows farthest."""
    paths = [TrackFrame(track.centreline, 3 * OVER, HIGHEST, roll=track.frame.roll) for track in tracks]
    places = PlanIndex.of(path.points[::STRETCH] for path in paths)
    for line in lines:
        near = places.near(line[::STRETCH], NEAR)
        frames = np.array([_stagger_and_height(paths[i], line) for i in near]).reshape(-1, 2, len(line))
        over = (abs(frames[:, 0]) < OVER) & (frames[:, 1] > LOWEST)
        found = OverTrack(np.full(len(line), -1), *np.full((2, len(line)), np.nan))
        while over.size and over.sum(1).max() >= STRETCH:
            # Of tracks that it is over for the same stretch, the one that it is nearest the middle of.
            best = int(np.where(over, 2 * OVER - abs(frames[:, 0]), 0).sum(1).argmax())
            own = over[best].copy()
            found.track[own], (found.stagger[own], found.height[own]) = near[best], frames[best][:, own]
            over[:, own] = False
        yield found


def beneath(paths: list[TrackFrame]) -> Iterator[Ints]:
    """For each vertex of each cable, the cable that it hangs above, or -1."""
    lines = [path.points for path in paths]
    places = PlanIndex.of(line[::STRETCH] for line in lines)
    for line in lines:
        under, least = np.full(len(line), -1), np.full(len(line), np.inf)
        for i in places.near(line[::STRETCH], NEAR):
            if lines[i] is not line:
                _, left, up = paths[i].locate(line)
                cost = abs(left) + PLUMB * up
                better = (abs(left) < ABOVE) & (up > HEADROOM[0]) & (up < HEADROOM[1]) & (cost < least)
                under[better], least[better] = i, cost[better]
        yield under


def followed(which: Ints) -> list[int]:
    """The tracks or cables that come up for a stretch or more, the longest first."""
    counts = np.bincount(which + 1)[1:]
    return [int(i) for i in np.argsort(-counts, kind="stable") if counts[i] >= STRETCH]
