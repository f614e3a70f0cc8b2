"""Track coordinates as features that hold on any line: the same on either side, and relative to the canted rails."""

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
    """A survey's tracks, to locate points against. It is false if there are none."""

    def __init__(self, tracks: Sequence["MeasuredTrack"]) -> None:
        # Each runs on past its ends, since a scan ends less squarely than its track.
        self._tracks = [(t.frame.widened(FAR, (FAR, FAR)), (t.nominal_gauge + t.head_width) / 2) for t in tracks]

    def __bool__(self) -> bool:
        return bool(self._tracks)

    def frames(self, points: Floats) -> NDArray[np.float32]:
        """(7, n) by the nearest track: left, up, the left axis's x and y, sin roll, half the base, next offset."""
        found = np.zeros((7, len(points)), np.float32)
        found[0] = found[1] = found[6] = FAR
        low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
        for frame, half in self._tracks:
            if (high < frame.bounds[0]).any() or (low > frame.bounds[1]).any():
                continue
            stations, left, up = frame.locate(points)
            found[6] = np.fmin(found[6], np.maximum(abs(left), abs(found[0])))
            nearer = np.flatnonzero(abs(left) < abs(found[0]))
            heading, rolled = (frame.sample(values, stations[nearer]) for values in (frame.headings, frame.roll))
            found[:5, nearer] = left[nearer], up[nearer], -np.sin(heading), np.cos(heading), np.sin(rolled)
            found[5, nearer] = half
        return found


def track_features(frames: NDArray[np.float32], steps: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
    """The track features, in m, of points that lie `steps` (3, n) from where `frames` were taken."""
    left, up, east, north, roll, half, other = frames
    left, up = left + steps[0] * east + steps[1] * north, np.where(half > 0, up + steps[2], up)
    return {
        "track_offset": abs(left),
        "track_height": up,
        "rail_offset": abs(abs(left + roll * up) - half),
        "rail_height": up - roll * left.clip(-BED, BED),
        "next_track_offset": other,
    }
