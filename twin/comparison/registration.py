"""ICP, point to plane: the rigid motion that brings the second cloud onto the parts of the first that did not move."""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ontology.errors import RailtwinError
from twin.cloud.neighbours.search import point
from twin.cloud.neighbours.store import Block
from twin.cloud.neighbours.tree import Coordinates, Patch
from twin.comparison.clouds import ComparedCloud, Motion, own
from twin.comparison.m3c2 import FEWEST, along
from twin.comparison.normals import normals
from twin.comparison.settings import Settings
from twin.geometry.statistics import robust_sigma
from twin.runtime.compiled import kernel

MOST_BLOCKS, MOST_POINTS = 48, 6_000_000  # of the second cloud that are held in memory, spread over the overlap
TRIED, KEPT = 100_000, 30_000  # points whose normal is found, and of those the anchors
CAPTURE = 0.5  # m; the clouds must already lie this close
ROUNDS, NARROWING = 20, 0.6  # the tolerated misfit shrinks by this factor a round, down to the anchors' own scatter
CUTOFF = 3.0  # deviations at which an anchor is taken to have moved, and has no say
FEWEST_ANCHORS = 30
HELD = 0.004  # the least share of a motion that must show along the normals; noise in a flat field's gives less
UP = 0.9  # a normal's z above which it is level ground, which is most of any scan and fixes only the height


class Registration(NamedTuple):
    motion: Motion
    error: float  # m: what is left of the misfit, beyond the anchors' noise
    stable: float  # the share of anchors that had a say
    free: int  # of the six ways to move, those that the scene does not fix, and that were left alone


class _Anchors(NamedTuple):
    origin: NDArray[np.float64]
    points: NDArray[np.float64]  # on the map
    ways: NDArray[np.float64]
    variance: NDArray[np.float64]
    second: Patch


def register_clouds(
    first: ComparedCloud, second: ComparedCloud, blocks: list[Block], settings: Settings, pool: Executor
) -> Registration:
    share = second.store.count / len(second.store.runs)
    wanted = min(len(blocks), MOST_BLOCKS, max(int(MOST_POINTS / share), 4))
    chosen = [blocks[i] for i in ((np.arange(wanted) + 0.5) * len(blocks) / wanted).astype(int)]
    parts = list(pool.map(lambda block: _anchors(first, second, block, settings, wanted), chosen))
    points, ways = np.vstack([part.points for part in parts]), np.vstack([part.ways for part in parts])
    motion = Motion(np.eye(3), np.zeros(3), points.mean(axis=0) if len(points) else np.zeros(3))
    for turn in range(ROUNDS):
        slack = CAPTURE * NARROWING**turn
        depth = max(2 * slack, settings.radius)
        misfits = pool.map(_misfits, parts, *([each] * wanted for each in (motion, settings.radius, depth)))
        misfit, variance = np.hstack(list(misfits))
        if (seen := ~np.isnan(variance)).sum() < FEWEST_ANCHORS:
            raise RailtwinError(
                f"{second.name}: shares too little surface with {first.name} within {CAPTURE} m to be registered; "
                "bring it closer first, or leave out --register"
            )
        misfit, variance = misfit[seen], variance[seen]
        scale = variance + max(slack, robust_sigma(misfit), 1e-4) ** 2
        trust = np.maximum(1 - misfit**2 / (CUTOFF**2 * scale), 0) ** 2  # Tukey's biweight
        step, free = _step(points[seen] - motion.centre, ways[seen], misfit, trust / scale)
        rotation = _rotation(step[3:])
        motion = Motion(rotation @ motion.rotation, rotation @ motion.shift + step[:3], motion.centre)
    kept = trust > 0
    left = robust_sigma(misfit[kept]) ** 2 - np.median(variance[kept])
    return Registration(motion, float(np.sqrt(max(left, 0))), float(kept.mean()), free)


def _anchors(first: ComparedCloud, second: ComparedCloud, block: Block, settings: Settings, blocks: int) -> _Anchors:
    """Spots of the first cloud's surface, with the few that face sideways taken first."""
    patch, rng = first.patch(block, settings.normal_radii[-1]), np.random.default_rng(0)
    cores = patch.xyz.take(np.sort(rng.permutation(own(patch.xyz, block))[: TRIED // blocks]), axis=1)
    ways = normals(patch, cores, settings.normal_radii[-1:])
    offset, variance = _offsets(patch, cores, ways, settings.radius, settings.radius)
    good = rng.permutation(np.flatnonzero(~np.isnan(variance)))
    level, half = ways[good, 2] > UP, KEPT // blocks // 2
    kept = np.sort(np.r_[good[level][:half], good[~level][:half]])
    points = cores.T[kept] + ways[kept] * offset[kept, None] + block.origin
    return _Anchors(np.array(block.origin), points, ways[kept], variance[kept], second.patch(block, 2 * CAPTURE))


def _misfits(part: _Anchors, motion: Motion, radius: float, depth: float) -> NDArray[np.float64]:
    """How far the moved second cloud lies along each anchor's normal, and the variance of that."""
    back = (part.points - motion.centre - motion.shift) @ motion.rotation + motion.centre - part.origin
    misfit, variance = _offsets(part.second, back.T.astype("f4", "C"), part.ways @ motion.rotation, radius, depth)
    return np.array([misfit, variance + part.variance])


def _step(points: NDArray, ways: NDArray, misfit: NDArray, weights: NDArray) -> tuple[NDArray[np.float64], int]:
    """A shift and a small turn, by least squares, in those ways of moving that the anchors can tell."""
    rows, weights = np.c_[ways, np.cross(points, ways)], weights / weights.sum()
    moves = np.concatenate([np.broadcast_to(np.eye(3), (len(points), 3, 3)), np.cross(points[:, None], np.eye(3))], 2)
    sizes, axes = np.linalg.eigh(np.einsum("n,nki,nkj->ij", weights, moves, moves))
    unit = axes / np.sqrt(np.maximum(sizes, 1e-9))  # motions that each move the anchors by a metre
    rows = rows @ unit
    shown, modes = np.linalg.eigh(rows.T * weights @ rows)
    modes, held = modes[:, shown > HELD], shown[shown > HELD]
    return -unit @ modes @ (modes.T @ (rows.T @ (weights * misfit)) / held), 6 - len(held)


def _rotation(turn: NDArray) -> NDArray:
    """Cayley's form, which is a true rotation at any size."""
    half = np.cross(np.eye(3), turn) / 2
    return np.linalg.solve(np.eye(3) - half, np.eye(3) + half)


def _offsets(patch: Patch, cores: Coordinates, ways: NDArray, radius: float, depth: float) -> NDArray[np.float64]:
    out = np.full((2, len(ways)), np.nan)
    _means(patch, cores, ways, radius, depth, out, np.empty(len(patch.index) + 1, np.uint32))
    return out


@kernel
def _means(
    patch: Patch, cores: Coordinates, ways: NDArray, radius: float, depth: float, out: NDArray, found: NDArray
) -> None:
    for i in range(len(ways)):
        if not np.isnan(ways[i, 0]):
            axis = ways[i, 0], ways[i, 1], ways[i, 2]
            count, mean, variance, _ = along(patch, point(cores, i), axis, radius, depth, found)
            if count >= FEWEST:
                out[0, i], out[1, i] = mean, variance / count
