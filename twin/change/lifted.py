"""Looks at the points where the twin has track and the survey found none: bare bed, or just no view?"""

import numpy as np

from twin.change.courses import CANT, GAUGE, Course
from twin.change.lines import Mask, runs
from twin.change.state import Sync
from twin.cloud.packed import box
from twin.detect.site import Site

PIECE = 3.0  # m of track judged at a time
BAND = 0.35  # m to either side of a rail's place, so that one which is a little off still shows
FEWEST = 20  # points in a rail's band, of which its head would have a tenth
UNDER = 0.1  # m under the rail tops that the bed lies at the least
FLAT = 0.1  # m that bare bed rises over its median at the most; the lowest rails stand 0.13 m over their sleepers
DENSITY = 400.0  # points/m²


def bare(sync: Sync, site: Site, course: Course, unseen: Mask) -> Mask:
    """The vertices among `unseen` at which both rails' places show the bed, with nothing standing on it."""
    frame, found = course.frame, np.zeros(len(unseen), bool)
    if not sync.registered.shows_twin:
        return found
    cloud = site.tiles.cloud()
    for stretch in runs(unseen & (sync.later.ground_seen(frame.points, 0.0) > 0), frame.stations, PIECE, PIECE):
        pieces = np.array_split(
            np.arange(stretch.start, stretch.stop), max(int(np.ptp(frame.stations[stretch]) / PIECE), 1)
        )
        pieces = [piece for piece in pieces if len(piece) > 1]
        middles = np.array([frame.points[piece[[0, -1]]].mean(0) for piece in pieces]).reshape(-1, 3)
        registration = sync.registered.registration
        for piece, (x, y, z) in zip(pieces, middles - registration.shift_at(middles), strict=True):
            gauge, cant = course.rows[piece][:, [GAUGE, CANT]].mean(0)
            half, length = gauge / 2 + 0.035, float(np.ptp(frame.stations[piece]))
            size = length / 2, half + BAND, 1.5
            along, left, up = box(cloud, (x, y, z), frame.headings[piece].mean(), size, DENSITY)
            up = up - left * cant / (2 * half) - along * np.diff(frame.points[piece[[0, -1]], 2]) / length
            found[piece] = all(
                _is_bed(up[abs(left - side * half) < BAND], registration.anchors > 0) for side in (-1, 1)
            )
    return found & unseen


def _is_bed(heights: np.ndarray, registered: bool) -> bool:
    """Heights tell nothing by themselves in a survey that could not be registered, but flatness does."""
    if len(heights) < FEWEST:
        return False
    middle, high = np.quantile(heights, [0.5, 0.97])
    return bool((middle < -UNDER and high - middle < FLAT) or (registered and high < -UNDER))
