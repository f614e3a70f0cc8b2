"""What every detector after the tracks starts from: the points, the tracks, and where things are from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ontology.findings import Finding, track_key
from twin.cloud.tiles import Tiles
from twin.detect.tracks.measured import MeasuredTrack
from twin.geometry.track_frame import Floats, Path
from twin.runtime.pool import Pool

CORRIDOR = 20.0  # m from a track within which things may belong to the railway
EVERY = 4  # vertices; a chord of 2 m strays 3 mm from a 190 m curve


@dataclass(eq=False)
class Site:
    tiles: Tiles
    tracks: list[MeasuredTrack]
    pool: Pool

    def __getstate__(self) -> dict[str, Any]:
        """For a worker: no pool, and nothing that another thread may be adding to a cache."""
        return {"tiles": self.tiles, "tracks": [replace(track) for track in self.tracks]}

    @cached_property
    def _paths(self) -> list[Path]:
        return [rough_path(track.centreline) for track in self.tracks]

    def nearest_track(self, points: Floats) -> tuple[NDArray[np.int_], Floats]:
        return nearest_of(self._paths, points)

    def locate(self, findings: list[Finding]) -> None:
        """State where each finding's position is from its nearest track, unless its detector has."""
        tracks, placed = self.nearest_track(np.array([finding.position for finding in findings]).reshape(-1, 3))
        for finding, track, place in zip(findings, tracks, placed.T, strict=True):
            if track >= 0 and "nearestTrack" not in finding.links:
                finding.links["nearestTrack"] = [track_key(track)]
                finding.facts |= place_facts(place)


def rough_path(centreline: Floats) -> Path:
    return Path(centreline[np.unique(np.r_[: len(centreline) : EVERY, len(centreline) - 1])], CORRIDOR, np.inf)


def nearest_of(paths: list[Path], points: Floats) -> tuple[NDArray[np.int_], Floats]:
    """Each point's nearest track (-1 for none), and (3, n): station, offset to the left, height over the rails."""
    tracks, placed = np.full(len(points), -1), np.full((3, len(points)), np.nan)
    for i, path in enumerate(paths):
        here = np.array(path.place(points))
        nearer = np.hypot(here[1], here[2]) < np.nan_to_num(np.hypot(placed[1], placed[2]), nan=np.inf)
        tracks[nearer], placed[:, nearer] = i, here[:, nearer]
    return tracks, placed


def place_facts(place: Floats) -> dict[str, float]:
    station, left, up = place.round(4).tolist()
    return {"station": station, "offset": -left, "trackDistance": abs(left), "aboveRails": up}
