"""Radius, cylinder and k-nearest searches for kernels. Each fills `found` with patch indices, and returns how many.

A centre is a tuple of float32, as `point` gives it. Counters are unsigned, which spares a test at every access.
"""

import math

import numpy as np
from numpy.typing import NDArray

from twin.cloud.neighbours.tree import AFTER, DEEPEST, FIRST, LAST, Coordinates, Patch
from twin.runtime.compiled import kernel

Point = tuple[np.float32, np.float32, np.float32]
Vector = tuple[float, float, float]
Found = NDArray[np.uint32]

ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.uint64(1)
SPARE = DEEPEST  # entries past the k-th that `nearest` needs in its two arrays, for the nodes that wait their turn


@kernel
def point(xyz: Coordinates, i: int | np.int64) -> Point:
    return xyz[0, i], xyz[1, i], xyz[2, i]


@kernel
def squared_gap(boxes: NDArray[np.float32], node: np.uint64, centre: Point) -> np.float32:
    """The squared distance from `centre` to a node's bounding box."""
    x = max(max(boxes[node, 0] - centre[0], centre[0] - boxes[node, 3]), ZERO)
    y = max(max(boxes[node, 1] - centre[1], centre[1] - boxes[node, 4]), ZERO)
    z = max(max(boxes[node, 2] - centre[2], centre[2] - boxes[node, 5]), ZERO)
    return x * x + y * y + z * z


@kernel
def within(patch: Patch, centre: Point, radius: float, found: Found) -> int:
    """Radius search: the points in a sphere, in the patch's order. `found` must have room for the whole patch."""
    xyz, _, boxes, links = patch
    limit, count, node = np.float32(radius * radius), np.uint64(0), np.uint64(0)
    while node < np.uint64(len(links)):
        if squared_gap(boxes, node, centre) > limit:
            node = np.uint64(links[node, AFTER])
            continue
        if links[node, AFTER] == node + ONE:
            for i in range(np.uint64(links[node, FIRST]), np.uint64(links[node, LAST])):
                x, y, z = xyz[0, i] - centre[0], xyz[1, i] - centre[1], xyz[2, i] - centre[2]
                found[count] = i
                count += np.uint64(x * x + y * y + z * z <= limit)
        node += ONE
    return np.int64(count)  # type: ignore[return-value]


@kernel
def cylinder(patch: Patch, centre: Point, axis: Vector, radius: float, depth: float, found: Found) -> int:
    """The points within `radius` of a unit axis and `depth` either way along it. `found` is as for `within`."""
    xyz, _, boxes, links = patch
    u, v, w = np.float32(axis[0]), np.float32(axis[1]), np.float32(axis[2])
    wide, limit, deep = np.float32(radius), np.float32(radius * radius), np.float32(depth)
    reach_x = np.float32(depth * abs(axis[0]) + radius * math.sqrt(max(1 - axis[0] * axis[0], 0.0)))
    reach_y = np.float32(depth * abs(axis[1]) + radius * math.sqrt(max(1 - axis[1] * axis[1], 0.0)))
    reach_z = np.float32(depth * abs(axis[2]) + radius * math.sqrt(max(1 - axis[2] * axis[2], 0.0)))
    count, node = np.uint64(0), np.uint64(0)
    while node < np.uint64(len(links)):
        a = (boxes[node, 3] - boxes[node, 0]) * HALF
        b = (boxes[node, 4] - boxes[node, 1]) * HALF
        c = (boxes[node, 5] - boxes[node, 2]) * HALF
        x, y, z = boxes[node, 0] + a - centre[0], boxes[node, 1] + b - centre[1], boxes[node, 2] + c - centre[2]
        # The box lies apart if a gap shows along a coordinate axis, or square to both that and the cylinder's.
        apart = (abs(x) > a + reach_x) | (abs(y) > b + reach_y) | (abs(z) > c + reach_z)
        apart |= abs(y * w - z * v) > b * abs(w) + c * abs(v) + wide
        apart |= abs(z * u - x * w) > c * abs(u) + a * abs(w) + wide
        if apart | (abs(x * v - y * u) > a * abs(v) + b * abs(u) + wide):
            node = np.uint64(links[node, AFTER])
            continue
        if links[node, AFTER] == node + ONE:
            for i in range(np.uint64(links[node, FIRST]), np.uint64(links[node, LAST])):
                x, y, z = xyz[0, i] - centre[0], xyz[1, i] - centre[1], xyz[2, i] - centre[2]
                along = x * u + y * v + z * w
                x, y, z = x - along * u, y - along * v, z - along * w
                found[count] = i
                count += np.uint64((abs(along) <= deep) & (x * x + y * y + z * z <= limit))
        node += ONE
    return np.int64(count)  # type: ignore[return-value]


@kernel
def nearest(patch: Patch, centre: Point, k: int, reach: float, found: Found, squares: NDArray[np.float32]) -> int:
    """Up to `k` points closer than `reach`, nearest first, with their squared distances. Both arrays hold k + SPARE.

    The patch is complete only as far as its margin, so `reach` should be no more than that.
    """
    xyz, _, boxes, links = patch
    most = np.uint64(k)
    limit, count, top = np.float32(reach * reach), np.uint64(0), most + np.uint64(len(links) > 0)
    found[most], squares[most] = 0, 0
    while top > most:
        top -= ONE
        node, away = np.uint64(found[top]), squares[top]
        while away < limit and links[node, AFTER] != node + ONE:
            near = node + ONE
            far = np.uint64(links[near, AFTER])
            one, other = squared_gap(boxes, near, centre), squared_gap(boxes, far, centre)
            node, away = near if one <= other else far, min(one, other)
            found[top], squares[top] = near + far - node, max(one, other)
            top += np.uint64(max(one, other) < limit)
        if away >= limit:
            continue
        for i in range(np.uint64(links[node, FIRST]), np.uint64(links[node, LAST])):
            x, y, z = xyz[0, i] - centre[0], xyz[1, i] - centre[1], xyz[2, i] - centre[2]
            square = x * x + y * y + z * z
            if square < limit:
                count = min(count + ONE, most)
                slot = count - ONE
                while slot and squares[slot - ONE] > square:
                    found[slot], squares[slot] = found[slot - ONE], squares[slot - ONE]
                    slot -= ONE
                found[slot], squares[slot] = i, square
                if count == most:
                    limit = squares[most - ONE]
    return np.int64(count)  # type: ignore[return-value]
