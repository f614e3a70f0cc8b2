"""What every detector after the tracks starts from: the points, the tracks, and where things are from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ontology.findings import Finding, track_key
from twin.cloud.tiles import Tiles
from twin.detect.tracks.measured import MeasuredTrack
from twin.geometry.track_frame import Network, place_facts
from twin.runtime.pool import Pool


@dataclass(eq=False)
class Site:
    tiles: Tiles
    tracks: list[MeasuredTrack]
    pool: Pool

    def __getstate__(self) -> dict[str, Any]:
        """For a worker: no pool, and nothing that another thread may be adding to a cache."""
        return {"tiles": self.tiles, "tracks": [replace(track) for track in self.tracks]}

    @cached_property
    def network(self) -> Network:
        return Network([track.frame for track in self.tracks])

    def locate(self, findings: list[Finding]) -> None:
        """State where each finding's position is from its nearest track, unless its detector has."""
        tracks, placed = self.network.nearest(np.array([finding.position for finding in findings]).reshape(-1, 3))
        for finding, track, place in zip(findings, tracks, placed.T, strict=True):
            if track >= 0 and "nearestTrack" not in finding.links:
                finding.links["nearestTrack"] = [track_key(track)]
                finding.facts |= place_facts(*place)
