"""Copies of a scan that are turned, mirrored and moved, and how their twins differ from the scan's own."""

import json
from collections import defaultdict
from typing import NamedTuple

import laspy
import numpy as np
from scipy.optimize import linear_sum_assignment
from shapely import LineString, Point

MAP = np.array([512_345.678, 6_543_210.987, 321.0])
REACH = {"track": 6.0, "switch": 3.0, "point": 1.0, "long": 10.0}  # m by which one asset's two places may differ


class Motion(NamedTuple):
    turn: np.ndarray  # (3, 3), about `pivot`
    pivot: np.ndarray
    to: np.ndarray

    @classmethod
    def seeded(cls, seed, pivot):
        """Seeds 0 to 2 turn by 0, 90 and 180 degrees. Odd ones mirror from 3 on, and each third goes to the map."""
        random = np.random.default_rng(seed)
        angle = seed * np.pi / 2 if seed < 3 else random.uniform(0, 2 * np.pi)
        cos, sin, hand = np.cos(angle), np.sin(angle), -1 if seed >= 3 and seed % 2 else 1
        turn = np.array([[cos, -sin * hand, 0], [sin, cos * hand, 0], [0, 0, 1]])
        return cls(turn, pivot, (MAP * (seed % 3 == 0) + random.uniform(-50, 50, 3)).round(3))

    @property
    def mirrors(self):
        return np.linalg.det(self.turn) < 0

    def there(self, points):
        return (points - self.pivot) @ self.turn.T + self.to

    def back(self, points):
        return (np.asarray(points, float) - self.to) @ self.turn + self.pivot


def points_of(files):
    return np.vstack([laspy.read(file).xyz for file in files])


def write_copy(points, seed, path):
    motion = Motion.seeded(seed, np.median(points[::100], axis=0).round())
    header = laspy.LasHeader(point_format=0)
    header.scales, header.offsets = [0.001] * 3, motion.to.round()
    copy = laspy.LasData(header)
    copy.xyz = motion.there(points)
    copy.write(path)
    return motion


def assets_of(folder, motion=None):
    """A twin's assets.json, with its places taken back to where the scan was."""
    assets = json.loads((folder / "assets.json").read_text(encoding="utf-8"))
    for group in ("tracks", "switches", "crossings", "masts", "wires", "objects", "transients") if motion else ():
        for asset in assets[group]:
            for field in ("centreline", "position", "path", "base", "toe", "frog"):
                if asset.get(field):
                    asset[field] = motion.back(asset[field]).tolist()
            if motion.mirrors and "hand" in asset:
                asset["hand"] = {"left": "right", "right": "left"}[asset["hand"]]
    return assets


def by_kind(assets):
    kinds = defaultdict(list, track=assets["tracks"], switch=assets["switches"], mast=assets["masts"])
    for group in ("crossings", "wires", "objects", "transients"):
        for asset in assets[group]:
            kinds[asset.get("role") or asset.get("kind") or group].append(asset)
    return kinds


def _apart(kind, one, other):
    """As a share of what is allowed. Lines must lie on each other, and may differ in where they end."""
    if kind == "switch":
        gap = max(np.linalg.norm(np.subtract(one[end], other[end])) for end in ("toe", "frog"))
        return gap / REACH["switch"] + (one["hand"] != other["hand"])
    paths = [asset.get("centreline") or asset["path"] for asset in (one, other)]
    if min(map(len, paths)) < 2:
        return np.linalg.norm(np.subtract(one["position"], other["position"])[:2]) / REACH["point"]
    short, long = sorted(map(LineString, paths), key=lambda line: line.length)
    middle = short.interpolate(0.5, normalized=True)
    beside = long.interpolate(long.project(Point(middle)))
    aside = np.linalg.norm(np.subtract(middle.coords[0], beside.coords[0]))
    reach = REACH["track" if kind == "track" else "point" if kind == "dropper" else "long"]
    return max(aside / REACH["point"], short.hausdorff_distance(long) / reach)


def pairs(kind, ones, others):
    """The indices of those that are one asset."""
    costs = np.array([[_apart(kind, one, other) for other in others] for one in ones]).reshape(len(ones), len(others))
    return [(i, j) for i, j in zip(*linear_sum_assignment(np.minimum(costs, 2)), strict=True) if costs[i, j] < 1]


def differences(plain, copy):
    """For each kind that differs, the assets that only the first has, and those that only the second has."""
    ones, others, found = by_kind(plain), by_kind(copy), {}
    for kind in sorted({*ones, *others}):
        same = pairs(kind, ones[kind], others[kind])
        alone = [
            [asset for i, asset in enumerate(side[kind]) if i not in {pair[k] for pair in same}]
            for k, side in enumerate((ones, others))
        ]
        if any(alone):
            found[kind] = alone
    return found
