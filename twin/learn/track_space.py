"""Where points are from the tracks, in terms that hold on any line: either side alike, and from the canted rails."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats

if TYPE_CHECKING:
    from twin.detect.tracks.measured import MeasuredTrack

FAR = 20.0  # m; all that lies farther from a track is alike
BED = 2.0  # m from the centre to which sleepers and ballast follow the cant


class TrackSpace:
    def __init__(self, tracks: Sequence["MeasuredTrack"]) -> None:
        # Each runs on past its ends, since a scan ends less squarely than its track.
        self._lines = [(t.frame.widened(FAR, (FAR, FAR)), (t.nominal_gauge + t.head_width) / 2) for t in tracks]

    def __bool__(self) -> bool:
        return bool(self._lines)

    def frames(self, points: Floats) -> NDArray[np.float32]:
        """(7, n) by the nearest track: offset, height, leftward x and y, roll, half the base, next offset."""
        found = np.zeros((7, len(points)), np.float32)
        found[0] = found[1] = found[6] = FAR
        low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
        for path, half in self._lines:
            if (high < path.bounds[0]).any() or (low > path.bounds[1]).any():
                continue
            stations, left, up = path.locate(points)
            found[6] = np.fmin(found[6], np.maximum(abs(left), abs(found[0])))
            nearer = np.flatnonzero(abs(left) < abs(found[0]))
            heading, rolled = (path.sample(values, stations[nearer]) for values in (path.headings, path.roll))
            found[:5, nearer] = left[nearer], up[nearer], -np.sin(heading), np.cos(heading), np.sin(rolled)
            found[5, nearer] = half
        return found


def track_features(frames: NDArray[np.float32], steps: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
    """For points that lie `steps` (3, n) from where `frames` were taken."""
    left, up, east, north, roll, half, other = frames
    left, up = left + steps[0] * east + steps[1] * north, np.where(half > 0, up + steps[2], up)
    return {
        "track_offset": abs(left),
        "track_height": up,
        "rail_offset": abs(abs(left + roll * up) - half),
        "rail_height": up - roll * left.clip(-BED, BED),
        "next_track_offset": other,
    }
