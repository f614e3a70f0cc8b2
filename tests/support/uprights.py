"""Finding and naming what stands beside the tracks in some points."""

import numpy as np

from naming import named, plain_tracks
from ontology.vocabulary import RT
from scans import tiles_of
from twin.detect.site import Site
from twin.detect.tracks.finder import find_tracks
from twin.detect.uprights import find_uprights


def detections_in(points, workers=2):
    with tiles_of(points, workers=workers) as (tiles, pool):
        site = Site(tiles, find_tracks(tiles, pool, lambda *_: None), pool)
        detections = find_uprights(site)
        site.locate(detections)
    return detections, len(site.tracks)


def assets_in(points):
    detections, tracks = detections_in(points)
    return list(named(detections, tracks=plain_tracks(tracks)).values())


def of_class(assets, name):
    return [asset for asset in assets if asset.type == RT + name]


def nearest(assets, place):
    """The asset nearest in plan, and its distance."""
    distances = [np.hypot(*np.subtract(asset.position[:2], place[:2])) for asset in assets]
    return assets[np.argmin(distances)], min(distances)


def assert_matches(assets, true, key, reach):
    """Every seen entry of the truth has an asset, and no asset lacks an entry. Returns the seen pairs."""
    places = np.array([entry[key] for entry in true]).reshape(-1, 3)
    owners = [np.hypot(*(places - asset.position).T[:2]) < reach for asset in assets]
    assert all(owner.any() for owner in owners), "one is false"
    assert len({owner.argmax() for owner in owners}) == len(assets), "one is there twice"
    pairs = [(entry, *nearest(assets, entry[key])) for entry in true if entry["seen"]]
    for entry, asset, distance in pairs:
        assert distance < reach
        assert abs(asset.position[2] - entry[key][2]) < 1
    return pairs


def turned(points, angle, mirror=False):
    plan = points[:, 0] + (-1j if mirror else 1j) * points[:, 1]
    plan = plan * np.exp(1j * angle)
    return np.column_stack([plan.real, plan.imag, points[:, 2:]])
