"""Looks at the points where the twin has track and the survey found none: bare bed, or just no view?"""

import numpy as np

from twin.change.courses import CANT, GAUGE, Course
from twin.change.ledger import Ledger
from twin.change.lines import Mask, runs
from twin.cloud.packed import box
from twin.detect.site import Site

PIECE = 3.0  # m of track judged at a time
BAND = 0.35  # m to either side of a rail's place, so that one which is a little off still shows
FEWEST = 20  # points in a rail's band, of which its head would have a tenth
UNDER = 0.1  # m under the rail tops that the bed lies at the least
FLAT = 0.1  # m that bare bed rises over its median at the most; the lowest rails stand 0.13 m over their sleepers
DENSITY = 400.0  # points/m²


def bare(ledger: Ledger, site: Site, course: Course, unseen: Mask) -> Mask:
    """The vertices among `unseen` at which both rails' places show the bed, with nothing standing on it."""
    path, found = course.frame, np.zeros(len(unseen), bool)
    if not ledger.registered.shows_twin:
        return found
    cloud = site.tiles.cloud()
    for stretch in runs(unseen & (ledger.later.ground_seen(path.points, 0.0) > 0), path.stations, PIECE, PIECE):
        pieces = np.array_split(
            np.arange(stretch.start, stretch.stop), max(int(np.ptp(path.stations[stretch]) / PIECE), 1)
        )
        pieces = [piece for piece in pieces if len(piece) > 1]
        middles = np.array([path.points[piece[[0, -1]]].mean(0) for piece in pieces]).reshape(-1, 3)
        registration = ledger.registered.registration
        for piece, (x, y, z) in zip(pieces, middles - registration.shift_at(middles), strict=True):
            gauge, cant = course.rows[piece][:, [GAUGE, CANT]].mean(0)
            half, length = gauge / 2 + 0.035, float(np.ptp(path.stations[piece]))
            size = length / 2, half + BAND, 1.5
            along, left, up = box(cloud, (x, y, z), path.headings[piece].mean(), size, DENSITY)
            up = up - left * cant / (2 * half) - along * np.diff(path.points[piece[[0, -1]], 2]) / length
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
