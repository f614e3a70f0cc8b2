"""Mast shafts (H-beam, round and lattice), and signs."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from ontology.alignment import Floats
from twin.simulate.mesh import Frames, Label, Mesh, boxes, tube
from twin.simulate.scene import Scene

Build = Literal["H-beam", "round", "lattice"]

LATTICE_HALF_WIDTHS = 0.3, 0.18  # m, at the foot and at the top
LATTICE_BAY = 0.55  # m of height to a brace
CORNERS = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)])


def shaft(foot: Frames, height: float, build: Build) -> Iterator[Mesh]:
    """A mast's shaft, `height` m along the frame's own `up`, so that a rolled frame makes it lean."""
    if build == "round":
        yield tube(foot.at[0], foot.point(up=height)[0], 0.15, Label.MAST)
    elif build == "H-beam":
        yield boxes(foot, (-0.006, 0.006), (-0.11, 0.11), (0.0, height), Label.MAST)
        for flange in (-0.11, 0.11):
            yield boxes(foot, (-0.11, 0.11), (flange - 0.008, flange + 0.008), (0.0, height), Label.MAST)
    else:
        yield from _lattice(foot, height)


def _lattice(foot: Frames, height: float) -> Iterator[Mesh]:
    def corner(number: int, up: float) -> Floats:
        ahead, left = CORNERS[number % 4] * np.interp(up, (0, height), LATTICE_HALF_WIDTHS)
        return foot.point(left, up, ahead)[0]

    levels = np.linspace(0, height, round(height / LATTICE_BAY) + 1)
    for side in range(4):
        yield tube(corner(side, 0), corner(side, height), 0.035, Label.MAST)
        for bay in range(len(levels) - 1):
            ends = corner(side + bay % 2, levels[bay]), corner(side + 1 - bay % 2, levels[bay + 1])
            yield tube(*ends, 0.015, Label.MAST)


def add_sign(scene: Scene, station: float, offset: float, height: float = 3.2) -> None:
    """A square plate that faces along the line."""
    foot = scene.frames(station, offset, grounded=True)
    tally = scene.record("objects", kind="sign", position=foot.at[0])
    post = tube(foot.at[0], foot.point(up=height)[0], 0.04, Label.OTHER)
    plate = boxes(foot, (-0.05, -0.04), (-0.35, 0.35), (height - 0.7, height), Label.OTHER)
    scene.place(station, station, post.counted(tally), plate.counted(tally))
