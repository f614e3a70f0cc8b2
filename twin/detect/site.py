"""The input of every detector that runs after the tracks are found."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np

from ontology.detections import Detection, track_key
from ontology.model import Trackform
from twin.cloud.tiles import Tiles
from twin.detect.tracks.measured import MeasuredTrack
from twin.geometry.track_frame import Network, place_facts
from twin.runtime.pool import Pool


@dataclass(eq=False)
class Site:
    """A survey's tiled points and measured tracks, with the pool that runs the work on them."""

    tiles: Tiles
    tracks: list[MeasuredTrack]
    pool: Pool
    trackforms: list[list[Trackform]] | None = field(default=None, init=False)  # once found, under the `lock`
    lock: Lock = field(default_factory=Lock, init=False)

    def __getstate__(self) -> dict[str, Any]:
        """For a worker: no pool, and nothing that another thread may be adding to a cache."""
        return {"tiles": self.tiles, "tracks": [replace(track) for track in self.tracks]}

    @cached_property
    def network(self) -> Network:
        return Network([track.frame for track in self.tracks])

    def locate(self, detections: list[Detection]) -> None:
        """Give each detection its nearest track and its station and offset from that, unless its detector has."""
        tracks, placed = self.network.nearest(np.array([detection.position for detection in detections]).reshape(-1, 3))
        for detection, track, place in zip(detections, tracks, placed.T, strict=True):
            if track >= 0 and "nearestTrack" not in detection.links:
                detection.links["nearestTrack"] = [track_key(track)]
                detection.facts |= place_facts(*place)
