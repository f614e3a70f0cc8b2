"""Turns lengths across a track from the grid's metres, in which they are detected, into those on the ground."""

from dataclasses import replace

import numpy as np

from ontology.manifest import Crs
from ontology.model import ASSET_LISTS, Asset, Assets
from twin.detect.tracks.measured import MeasuredTrack
from twin.geometry.track_frame import frame_of
from twin.scans.grid_scale import scale_across, scale_sigma

ACROSS = "offset", "trackDistance", "edgeOffset", "leastEdgeOffset", "tipOffset", "stagger", "greatestStagger"  # facts


def with_true_gauge(track: MeasuredTrack, origin: tuple[float, float, float], crs: Crs | None) -> MeasuredTrack:
    """A track whose places count from `origin`. Its cant is a height, and so is true already."""
    scale, roll = scale_across(crs, track.centreline + origin, track.frame.headings), track.frame.roll
    width = track.head_width * (float(scale.mean()) if track.head_width_measured else 1)
    wider, sigma = np.hypot(scale * np.cos(roll), np.sin(roll)), track.sigma.copy()
    sigma[:, 2] = np.hypot(sigma[:, 2], track.gauge * scale_sigma(wider))
    return replace(track, gauge=track.gauge * wider, sigma=sigma, head_width=width)


def with_true_offsets(assets: Assets, crs: Crs | None) -> Assets:
    """A copy in which the facts that are measured across a track are lengths on the ground."""
    if crs is None:
        return assets
    frames = {track.id: frame_of(track) for track in assets.tracks}
    scales = {track: scale_across(crs, frame.points, frame.headings) for track, frame in frames.items()}

    def scaled(asset: Asset) -> Asset:
        track, station = next(iter(asset.relations.get("nearestTrack", ())), ""), asset.facts.get("station")
        if track not in frames or not isinstance(station, int | float):
            return asset
        scale = float(frames[track].sample(scales[track], station))
        facts = {name: round(value * scale, 4) for name in ACROSS if isinstance(value := asset.facts.get(name), float)}
        return asset.model_copy(update={"facts": asset.facts | facts})

    return assets.model_copy(update={name: [*map(scaled, getattr(assets, name))] for name in ASSET_LISTS})
