"""Where points are from the tracks, in terms that hold on any line: either side alike, and from the canted rails."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from twin.geometry.track_frame import Floats, Path

if TYPE_CHECKING:
    from twin.detect.tracks.measured import MeasuredTrack

FAR = 20.0  # m; all that lies farther from a track is alike
EVERY = 4  # vertices; a chord of 2 m strays 3 mm from a 190 m curve
RUN_ON = np.arange(2.0, FAR + 1, 2.0)[:, None]  # m past each end, since a scan ends less squarely than its track
BED = 2.0  # m from the centre to which sleepers and ballast follow the cant


class TrackSpace:
    def __init__(self, tracks: Sequence["MeasuredTrack"]) -> None:
        self._lines = []
        for track in tracks:
            some = np.unique(np.r_[: len(track.cant) : EVERY, len(track.cant) - 1])
            line, base = track.centreline[some], track.nominal_gauge + track.head_width
            before, after = (
                line[end] + RUN_ON * (step := line[end] - line[inner]) / np.hypot(*step[:2])
                for end, inner in ((0, min(2, len(line) - 1)), (-1, -min(3, len(line))))
            )
            path = Path(np.vstack([before[::-1], line, after]), FAR, np.inf)
            self._lines.append((path, np.pad(track.cant[some], len(RUN_ON), "edge") / base, base / 2))

    def __bool__(self) -> bool:
        return bool(self._lines)

    def frames(self, points: Floats) -> NDArray[np.float32]:
        """(7, n) by the nearest track: offset, height, leftward x and y, roll, half the base, next offset."""
        found = np.zeros((7, len(points)), np.float32)
        found[0] = found[1] = found[6] = FAR
        low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
        for path, roll, half in self._lines:
            if (high < path.bounds[0]).any() or (low > path.bounds[1]).any():
                continue
            stations, left, up = path.place(points)
            found[6] = np.fmin(found[6], np.maximum(abs(left), abs(found[0])))
            nearer = np.flatnonzero(abs(left) < abs(found[0]))
            heading, rolled = (path.sample(values, stations[nearer]) for values in (path.headings, roll))
            found[:5, nearer] = left[nearer], up[nearer], -np.sin(heading), np.cos(heading), rolled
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
