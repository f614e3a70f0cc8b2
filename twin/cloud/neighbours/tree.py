"""A bounding volume hierarchy over points in Z-order. It has no cell size, so one patch serves every radius."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twin.runtime.compiled import kernel

LEAF = 32  # points; below this, looking at them all is quicker than choosing among them
AXIS_BITS = 13  # of a point's place on the Z-order curve: 16 mm in the smallest cube
ORDER_BITS = 25  # what is left of 64 bits for its position in the patch
SMALLEST_CUBE = 128.0  # m; points beyond the cube's top or bottom are still found, but ordered by plan alone
FIRST, LAST, AFTER = 0, 1, 2  # the columns of `links`
DEEPEST = 3 * AXIS_BITS + ORDER_BITS + 1

Coordinates = NDArray[np.float32]


class Patch(NamedTuple):
    """Points and their tree, depth-first: a node's first child follows it, and a leaf's AFTER is the next node."""

    xyz: Coordinates  # (3, n), from a local origin; neighbours in space are mostly neighbours here
    index: NDArray[np.uint32]  # type: ignore[assignment]  # each point's number in what it came from
    boxes: NDArray[np.float32]  # (nodes, 6): the least x, y and z, then the greatest
    links: NDArray[np.uint32]  # (nodes, 3): a node's range of points, and the first node that is not under it


def patch_of(xyz: NDArray, index: NDArray[np.uint32] | None = None) -> Patch:
    """A patch of finite points (3, n), at most 33 million, near the origin: float32 keeps 0.1 mm within a kilometre."""
    xyz = np.ascontiguousarray(xyz, np.float32)
    count = xyz.shape[1]
    if count >= 1 << ORDER_BITS:
        raise ValueError(f"a patch holds fewer than {1 << ORDER_BITS:,} points, not {count:,}")
    side = max(SMALLEST_CUBE, 2 * float(max(xyz[:2].max(initial=0), -xyz[:2].min(initial=0))))
    codes = np.empty(count, np.uint64)
    _morton_codes(xyz, side, codes)
    codes.sort()
    index = np.arange(count, dtype=np.uint32) if index is None else index
    # Only the nodes in use are ever touched, so the room for the worst tree costs no memory.
    boxes, links = np.empty((2 * count, 6), np.float32), np.empty((2 * count, 3), np.uint32)
    room = Patch(np.empty_like(xyz), np.empty_like(index), boxes, links)
    nodes = _build(xyz, index, codes, room, np.empty((DEEPEST, 2), np.int64))
    return room._replace(boxes=boxes[:nodes], links=links[:nodes])


@kernel
def _morton_codes(xyz: Coordinates, side: float, codes: NDArray[np.uint64]) -> None:
    steps, middle, top = np.float32((1 << AXIS_BITS) / side), np.float32(1 << AXIS_BITS - 1), (1 << AXIS_BITS) - 1
    for i in range(len(codes)):
        code = 0
        for axis in range(3):
            bits = int(min(max(xyz[axis, i] * steps + middle, np.float32(0)), np.float32(top)))
            bits = (bits | bits << 16) & 0x0000FF0000FF  # each step doubles the gaps, until two lie between all bits
            bits = (bits | bits << 8) & 0x00F00F00F00F
            bits = (bits | bits << 4) & 0x0C30C30C30C3
            code |= ((bits | bits << 2) & 0x249249249249) << axis
        codes[i] = code << ORDER_BITS | i


@kernel
def _build(xyz: Coordinates, index: NDArray, codes: NDArray[np.uint64], patch: Patch, stack: NDArray[np.int64]) -> int:
    """Fill `patch`, and return its count of nodes. A range is split where its codes' highest unequal bit turns."""
    out, numbers, boxes, links = patch
    for i in range(len(codes)):
        source = codes[i] & np.uint64((1 << ORDER_BITS) - 1)
        out[0, i], out[1, i], out[2, i], numbers[i] = xyz[0, source], xyz[1, source], xyz[2, source], index[source]
    stack[0, 0], stack[0, 1] = 0, len(codes)
    nodes, waiting = 0, min(len(codes), 1)
    while waiting:
        waiting -= 1
        first, last = stack[waiting, 0], stack[waiting, 1]
        links[nodes, FIRST], links[nodes, LAST] = first, last
        nodes += 1
        if last - first > LEAF:
            start, low, high = codes[first], first, last - 1
            unequal = start ^ codes[high]
            while high - low > 1:
                middle = (low + high) >> 1
                if (codes[middle] ^ start) & unequal > (codes[middle] ^ start) ^ unequal:
                    high = middle
                else:
                    low = middle
            stack[waiting, 0], stack[waiting + 1, 0], stack[waiting + 1, 1] = high, first, high
            waiting += 2
    for node in range(nodes - 1, -1, -1):
        if links[node, LAST] - links[node, FIRST] > LEAF:
            other = links[node + 1, AFTER]
            links[node, AFTER] = links[other, AFTER]
            for axis in range(3):
                boxes[node, axis] = min(boxes[node + 1, axis], boxes[other, axis])
                boxes[node, axis + 3] = max(boxes[node + 1, axis + 3], boxes[other, axis + 3])
        else:
            links[node, AFTER] = node + 1
            for axis in range(3):
                least = most = out[axis, links[node, FIRST]]
                for point in range(np.uint64(links[node, FIRST]), np.uint64(links[node, LAST])):
                    least, most = min(least, out[axis, point]), max(most, out[axis, point])
                boxes[node, axis], boxes[node, axis + 3] = least, most
    return nodes
