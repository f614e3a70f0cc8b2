"""Point-to-plane ICP: the rigid motion that brings the second cloud onto the parts of the first that did not move."""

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
from twin.comparison.summary import Registration
from twin.geometry.statistics import robust_sigma
from twin.runtime.compiled import kernel

MOST_BLOCKS, MOST_POINTS = 48, 6_000_000  # of the second cloud that are held in memory, spread over the overlap
TRIED, KEPT = 100_000, 30_000  # points whose normal is found, and of those the anchors
CAPTURE = 0.5  # m; the clouds must already lie this close
ROUNDS, NARROWING = 20, 0.6  # the tolerated residual shrinks by this factor a round, down to the anchors' scatter
CUTOFF = 3.0  # sigmas at which an anchor is taken to have moved, and gets no weight
FEWEST_ANCHORS = 30
OBSERVABLE = 0.004  # the least share of a motion that must show along the normals; noise in a flat field's gives less
UP = 0.9  # a normal's z above which it is level ground, which is most of any scan and fixes only the height


class _Anchors(NamedTuple):
    origin: NDArray[np.float64]
    points: NDArray[np.float64]  # on the map
    axes: NDArray[np.float64]  # their normals, along which cylinders are measured
    variance: NDArray[np.float64]
    second: Patch


def icp(
    first: ComparedCloud, second: ComparedCloud, blocks: list[Block], settings: Settings, pool: Executor
) -> tuple[Motion, Registration]:
    """The second cloud's motion and its summary, by iteratively reweighted least squares on a few of the `blocks`."""
    share = second.store.count / len(second.store.runs)
    wanted = min(len(blocks), MOST_BLOCKS, max(int(MOST_POINTS / share), 4))
    chosen = [blocks[i] for i in ((np.arange(wanted) + 0.5) * len(blocks) / wanted).astype(int)]
    parts = list(pool.map(lambda block: _anchors(first, second, block, settings, wanted), chosen))
    points, axes = np.vstack([part.points for part in parts]), np.vstack([part.axes for part in parts])
    motion = Motion(np.eye(3), np.zeros(3), points.mean(axis=0) if len(points) else np.zeros(3))
    for iteration in range(ROUNDS):
        slack = CAPTURE * NARROWING**iteration
        depth = max(2 * slack, settings.radius)
        residuals = pool.map(_residuals, parts, *([each] * wanted for each in (motion, settings.radius, depth)))
        residual, variance = np.hstack(list(residuals))
        if (seen := ~np.isnan(variance)).sum() < FEWEST_ANCHORS:
            cause = f"shares too little surface with {first.name} within {CAPTURE} m to be registered"
            raise RailtwinError(f"{second.name}: {cause}; bring it closer first, or leave out --register")
        residual, variance = residual[seen], variance[seen]
        scale = variance + max(slack, robust_sigma(residual), 1e-4) ** 2
        weights = np.maximum(1 - residual**2 / (CUTOFF**2 * scale), 0) ** 2  # Tukey's biweight
        step, free = _step(points[seen] - motion.centre, axes[seen], residual, weights / scale)
        rotation = _rotation(step[3:])
        motion = Motion(rotation @ motion.rotation, rotation @ motion.shift + step[:3], motion.centre)
    kept = weights > 0
    unexplained = robust_sigma(residual[kept]) ** 2 - np.median(variance[kept])
    error, stable = round(float(np.sqrt(max(unexplained, 0))), 4), round(float(kept.mean()), 3)
    turn, shift, centre = (part.round(12).tolist() for part in motion)
    return motion, Registration(rotation=turn, shift=shift, centre=centre, error=error, stable=stable, free=free)


def _anchors(first: ComparedCloud, second: ComparedCloud, block: Block, settings: Settings, blocks: int) -> _Anchors:
    """Points on the first cloud's surface, with their normals. Up to half are of the few that face sideways."""
    patch, rng = first.patch(block, settings.normal_radii[-1]), np.random.default_rng(0)
    cores = patch.xyz.take(np.sort(rng.permutation(own(patch.xyz, block))[: TRIED // blocks]), axis=1)
    axes = normals(patch, cores, settings.normal_radii[-1:])
    offset, variance = _offsets(patch, cores, axes, settings.radius, settings.radius)
    good = rng.permutation(np.flatnonzero(~np.isnan(variance)))
    level, half = axes[good, 2] > UP, KEPT // blocks // 2
    kept = np.sort(np.r_[good[level][:half], good[~level][:half]])
    points = cores.T[kept] + axes[kept] * offset[kept, None] + block.origin
    return _Anchors(np.array(block.origin), points, axes[kept], variance[kept], second.patch(block, 2 * CAPTURE))


def _residuals(part: _Anchors, motion: Motion, radius: float, depth: float) -> NDArray[np.float64]:
    """(2, n): how far the moved second cloud lies along each anchor's normal, in m, and the variance of that."""
    back = (part.points - motion.centre - motion.shift) @ motion.rotation + motion.centre - part.origin
    offset, variance = _offsets(part.second, back.T.astype("f4", "C"), part.axes @ motion.rotation, radius, depth)
    return np.array([offset, variance + part.variance])


def _step(points: NDArray, axes: NDArray, residual: NDArray, weights: NDArray) -> tuple[NDArray[np.float64], int]:
    """A Gauss-Newton step (shift, small rotation) in the observable degrees of freedom, and the count of the others."""
    rows, weights = np.c_[axes, np.cross(points, axes)], weights / weights.sum()
    moves = np.concatenate([np.broadcast_to(np.eye(3), (len(points), 3, 3)), np.cross(points[:, None], np.eye(3))], 2)
    sizes, basis = np.linalg.eigh(np.einsum("n,nki,nkj->ij", weights, moves, moves))
    unit = basis / np.sqrt(np.maximum(sizes, 1e-9))  # motions that each move the anchors by a metre
    rows = rows @ unit
    shown, modes = np.linalg.eigh(rows.T * weights @ rows)
    modes, observed = modes[:, shown > OBSERVABLE], shown[shown > OBSERVABLE]
    return -unit @ modes @ (modes.T @ (rows.T @ (weights * residual)) / observed), 6 - len(observed)


def _rotation(turn: NDArray) -> NDArray:
    """The matrix of a small rotation vector, by Cayley's transform, which is orthogonal at any size."""
    half = np.cross(np.eye(3), turn) / 2
    return np.linalg.solve(np.eye(3) - half, np.eye(3) + half)


def _offsets(patch: Patch, cores: Coordinates, axes: NDArray, radius: float, depth: float) -> NDArray[np.float64]:
    out = np.full((2, len(axes)), np.nan)
    _means(patch, cores, axes, radius, depth, out, np.empty(len(patch.index) + 1, np.uint32))
    return out


@kernel
def _means(
    patch: Patch, cores: Coordinates, axes: NDArray, radius: float, depth: float, out: NDArray, found: NDArray
) -> None:
    for i in range(len(axes)):
        if not np.isnan(axes[i, 0]):
            axis = axes[i, 0], axes[i, 1], axes[i, 2]
            count, mean, variance, _ = along(patch, point(cores, i), axis, radius, depth, found)
            if count >= FEWEST:
                out[0, i], out[1, i] = mean, variance / count
