"""Whether a survey that did not name a thing would have: it may have seen it, seen through its place, or neither."""

from collections.abc import Container
from dataclasses import dataclass, field
from itertools import product
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from ontology.model import Asset, Assets
from twin.change.layers import column_values, layers_between
from twin.change.occupancy import HEIGHT_STEP, LAYER, OccupancyGrid
from twin.cloud.packed import CELL
from twin.geometry.pairing import subdivided

Visibility = Literal["there", "absent", "unseen"]

CRISP = 0.003  # m; a survey that measures rails better than this is a laser's from close by, which misses no pole
KNEE = 0.9  # m over the ground, below which a layer may hold the ground itself
SLACK = 0.25  # m beside a thing in which points count for it, besides twice its uncertainty
GROUND_SEEN = 0.7  # of the columns under a thing
DENSE = 3  # a column's crowd of 4 points or more, 15 to the m²
SHOWN = 0.5  # of its places that a thing fills, if a survey shows it
WHOLE = 0.6  # of its places that a thing fills at the least, if a survey has dropped no great part of it
TRACE = 0.3  # of that, what wires, arms and boughs may fill once it is gone
ALIKE_WITHIN, MOST_ALIKE = 300.0, 12  # m within which like things are looked at, and how many
FLUSH = 0.08  # m under a road's surface that the bed lies at the least, once the road is gone
THIN = ("Pole", "Cable", "Screen")  # shapes that a survey may drop although it sees the ground under them
AROUND = np.array(list(product((-1, 0, 1), (-1, 0, 1), (0,))), float)


@dataclass(eq=False)
class VisibilityTest:
    """Tells from one side's occupancy grid whether a thing was there, absent or unseen. `crisp`: see CRISP."""

    occupancy: OccupancyGrid
    crisp: bool
    known: list[Asset]  # things that stand, on either side's word: they show what the survey is able to
    beyond: Container[str] = ()  # the ids of things that lie well outside the grid
    _looks: dict[int, tuple[float, float]] = field(default_factory=dict)

    def visibility(self, asset: Asset, places: Floats | None = None) -> Visibility:
        """The verdict on a whole asset, or on some `places` (n, 3) along it, held against how like things show."""
        if asset.id in self.beyond:
            return "unseen"
        if asset.shape == "Panel":
            return self._paved(asset)
        share, crowd = self._look(asset, places)
        if share >= SHOWN:
            return "there"
        if not crowd or (asset.shape == "Pole" and asset.body and self._ends_at(asset)):
            return "unseen"
        if asset.shape not in THIN or (self.crisp and crowd >= DENSE and asset.shape == "Pole"):
            return "absent" if share < (TRACE if asset.shape == "Pole" else TRACE * SHOWN) else "there"
        looks = np.array([look for other in self._alike(asset) if (look := self._look(other))[1]]).reshape(-1, 2)
        if not len(looks):
            return "absent" if self.crisp and crowd >= DENSE and share < TRACE * SHOWN else "unseen"
        usual = float(np.quantile(looks[:, 0], 0.25))
        if share >= TRACE * usual > 0:
            return "there"
        if not self.crisp and ((looks[:, 0] > TRACE * SHOWN) & (looks[:, 0] < WHOLE)).any():
            return "unseen"  # a survey that drops half of one may drop all of another
        return "absent" if usual >= SHOWN and crowd >= np.median(looks[:, 1]) - 2 else "unseen"

    def ground_seen(self, places: Floats, under: float) -> NDArray[np.uint8]:
        """The crowd of each place's column, or 0 if it holds no point as low as `under` over the place."""
        columns, layers = self.occupancy.voxels(places + np.array([0, 0, under]))
        low = column_values(self.occupancy.occupied, columns) & layers_between(np.zeros_like(layers), layers)
        return np.where(low > 0, column_values(self.occupancy.crowd, columns), 0).astype(np.uint8)

    def open_over(self, rails: Floats) -> NDArray[np.bool_]:
        """Whether nothing stood in a train's way over these places on a track."""
        columns, layers = self.occupancy.voxels(rails)
        return column_values(self.occupancy.occupied, columns) & layers_between(layers + 2, layers + 8) == 0

    def _look(self, asset: Asset, places: Floats | None = None) -> tuple[float, float]:
        """The share of its places that hold points, and the crowd on the ground there: 0 if that was not seen."""
        if places is None and id(asset) in self._looks:
            return self._looks[id(asset)]
        spots, share = outline(asset) if places is None else places, 0.0
        if len(spots):
            wide = (spots[:, None] + AROUND * (SLACK + 2 * min(asset.uncertainty, SLACK))).reshape(-1, 3)
            columns, layers = self.occupancy.voxels(wide)
            thick = asset.shape in ("Cable", "Cover")  # a wire sags with the heat, and a deck's depth is a guess
            filled = column_values(self.occupancy.occupied, columns) & layers_between(layers - thick, layers + thick)
            share = float(filled.reshape(len(spots), -1).any(1).mean())
            feet, under = (np.array([asset.position]), LAYER) if not asset.path else (spots, -LAYER)
            crowds = self.ground_seen((feet[:, None] + AROUND * CELL).reshape(-1, 3), under - 2 * thick)
        crowd = float(np.median(crowds)) if len(spots) and (crowds > 0).mean() >= GROUND_SEEN else 0.0
        if places is None:
            self._looks[id(asset)] = share, crowd
        return share, crowd

    def _ends_at(self, asset: Asset) -> bool:
        """Whether the survey ends within a pole's height of it along the track, so that tilted scans cut it short."""
        probes = np.add.outer(float(asset.facts.get("height", 0)) * np.array([-1, 1]), 1j * CELL * np.arange(-4, 5))
        ways = probes.ravel() * np.exp(1j * asset.body[0].heading)
        columns, _ = self.occupancy.voxels(asset.position + np.c_[ways.real, ways.imag, np.zeros(len(ways))])
        return not column_values(self.occupancy.occupied, columns).reshape(probes.shape).any(1).all()

    def _alike(self, asset: Asset) -> list[Asset]:
        """The nearest things of its type, or of its shape and no stouter, that stand somewhere else."""
        others = [
            other
            for other in self.known
            if other.shape == asset.shape and (other.type == asset.type or _girth(other) <= 1.2 * _girth(asset))
        ]
        away = np.linalg.norm(np.array([other.position for other in others]).reshape(-1, 3) - asset.position, axis=1)
        reach = ALIKE_WITHIN + float(asset.facts.get("length", 0))
        return [others[i] for i in np.argsort(away, kind="stable") if 0.5 < away[i] < reach][:MOST_ALIKE]

    def _paved(self, asset: Asset) -> Visibility:
        """A road over the track is too flat for the layers, but shows in the height of the bed."""
        places = subdivided(np.array(asset.path or [asset.position]), CELL)
        columns, _ = self.occupancy.voxels(places)
        heights = column_values(self.occupancy.height, columns)
        if (heights > 0).mean() < SHOWN:
            return "unseen"
        seen = heights > 0
        depths = places[seen, 2] - self.occupancy.middles(columns[seen])[:, 2] - heights[seen] * HEIGHT_STEP
        return "absent" if (depths > FLUSH).mean() > GROUND_SEEN else "there"


def usual_sigma(assets: Assets) -> float:
    """The median sigma in m of the rails' height; infinite without track."""
    sigmas = [track.uncertainty.vertical[::10] for track in assets.tracks]
    return float(np.median(np.concatenate(sigmas))) if sigmas else np.inf


def outline(asset: Asset) -> Floats:
    """Places that a thing fills, clear of the ground: along its line, or up its middle."""
    if asset.path:
        line = subdivided(np.array(asset.body[0].axis if asset.shape in ("Cover", "Framework") else asset.path), 2.0)
        return line[:: len(line) // 200 + 1]
    foot = np.array(asset.position)
    if asset.shape == "Head":  # it hangs, and its upper part shares layers with its beam
        return np.array([foot + np.array([0, 0, SLACK / 2])])
    top = np.array(asset.points.get("top", foot + np.array([0, 0, float(asset.facts.get("height", 0))])))
    line = subdivided(np.array([foot, top]), LAYER)
    return line[line[:, 2] >= foot[2] + KNEE]


def _girth(asset: Asset) -> float:
    return asset.body[0].width if asset.body else 0.0
