"""Measures the face of a tall screen, which tells a barrier from a fence, a hedge and the wall of something larger."""

import numpy as np
from numpy.typing import NDArray

from ontology.detections import Bar, Detection
from twin.cloud.packed import PackedPoints, box
from twin.detect.site import Site
from twin.detect.structures.measures import as_facts
from twin.detect.structures.screens import TALLEST
from twin.geometry.statistics import median
from twin.geometry.track_frame import TrackFrame

LOWEST, HIGHEST = 1.8, 12.0  # m: a screen that is lower stops no noise, and none is built higher
SHORTEST = 15.0  # m
SAMPLES, HALF = 9, 2.5  # places that are looked at, and m along it to either side of each
AROUND = 2.5  # m to either side of it
SKIN = 0.15  # m from its plane, with posts and ribs
LAYER, GAP = 0.2, 1.0  # m of height in which a face is filled or not, and without a point at which it has ended
FLAT = 0.7  # of a wall's points that lie in its plane, and of the width looked at that they span; foliage has a third
DENSITY = 300.0  # points/m²
FEWEST = 8  # points


def with_face(site: Site, screen: Detection) -> Detection:
    """The screen with the facts of its face, as medians over a few places, and with its full height if it is tall."""
    length, height = float(screen.facts["length"]), float(screen.facts["height"])
    if length < SHORTEST or height < LOWEST:
        return screen
    frame, cloud, faces = TrackFrame(np.array(screen.path)), site.tiles.cloud(), []
    skin = SKIN + 2 * float(np.median([track.noise for track in site.tracks]))
    for station in np.linspace(2 * HALF, frame.length - 2 * HALF, SAMPLES):
        (x, y, z), heading = frame.position(station)[0], float(frame.sample(frame.headings, station))
        _, left, up = box(cloud, (x, y, z), heading, (HALF, AROUND, HIGHEST), DENSITY)
        faces += _face(left, up, skin)
    if 2 * len(faces) < SAMPLES:
        return screen
    top, closed, plane, backed, hiding = np.median(faces, axis=0)
    screen.facts |= as_facts(closedShare=closed, planeShare=plane, backedShare=backed, shadowShare=hiding)
    screen.facts |= as_facts(endWalls=sum(_turns_back(cloud, frame, end, top, skin) for end in (0.0, frame.length)))
    if height > TALLEST - GAP / 2 and top > height:  # crests are not looked for any higher
        axis = [(x, y, round(z + top / 2, 3)) for x, y, z in screen.path]
        screen.body = [Bar(axis=axis, width=screen.body[0].width, depth=round(top, 3))]
        screen.facts |= as_facts(height=top)
    return screen


def _turns_back(cloud: PackedPoints, frame: TrackFrame, station: float, top: float, skin: float) -> bool:
    """Whether a flat wall as high as the screen runs off square from it near this station, as a building's does."""
    (x, y, z), heading = frame.position(station)[0], float(frame.sample(frame.headings, station))
    along, left, _ = box(cloud, (x, y, z + 0.75 * top), heading, (HALF, AROUND, 0.25 * top), DENSITY)
    for side in (left > GAP / 2, left < -GAP / 2):
        if side.sum() >= FEWEST:
            flat = side & (abs(along - median(along[side])) < skin)
            if flat.sum() > FLAT * side.sum() and np.ptp(left[flat]) > (AROUND - GAP / 2) * FLAT:
                return True
    return False


def _face(left: NDArray, up: NDArray, skin: float) -> list[tuple[float, ...]]:
    """The height and the four shares at one place, from points that count from the foot; or nothing."""
    raised = up > GAP / 2
    near = raised & (up < TALLEST) & (abs(left) < 3 * SKIN)
    if near.sum() < FEWEST:
        return []
    aside = left - median(left[near])
    on = raised & (abs(aside) < skin)
    heights = np.sort(up[on])
    top = float(heights[((np.diff(heights, append=np.inf) > GAP) & (heights >= up[near].max() - GAP)).argmax()])
    layers = np.bincount(((heights[heights <= top] - GAP / 2) / LAYER).astype(int))
    closed = float(np.mean(layers > np.quantile(layers, 0.75) / 4))
    plane = layers.sum() / (raised & (up <= top) & (abs(aside) < GAP)).sum()
    # Of the lanes 0.5 to 2.5 m to either side: those with a roof or ground at its top, and those with no point at all.
    lanes = np.minimum(abs(aside) / (GAP / 2), 4).astype(int) + 5 * (aside > 0)
    level, every = (
        np.bincount(each, minlength=10).reshape(2, 5)[:, 1:] for each in (lanes[abs(up - top) < GAP], lanes)
    )
    return [(top, closed, plane, (level >= FEWEST / 2).mean(1).max(), (every < FEWEST / 2).mean(1).max())]
