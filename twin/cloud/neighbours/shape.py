"""Principal component analysis of a neighbourhood: its mean, its covariance, and the eigenvalues and eigenvectors."""

import math

import numpy as np

from twin.cloud.neighbours.search import Found, Point, Vector
from twin.cloud.neighbours.tree import Coordinates
from twin.runtime.compiled import kernel

Covariance = tuple[float, float, float, float, float, float]  # xx, yy, zz, xy, xz, yz

THIRD_TURN = 2 * math.pi / 3


@kernel
def moments(xyz: Coordinates, found: Found, count: int, centre: Point, radius: float) -> tuple[int, Vector, Covariance]:
    """The moments of those of the first `count` found points within `radius`, so one search serves several scales.

    Returns their number, their mean less the centre, and their covariance (divided by the number). Zeros for none.
    """
    limit = np.float32(radius * radius)
    n = sx = sy = sz = xx = yy = zz = xy = xz = yz = 0.0
    for j in range(count):
        i = found[j]
        a, b, c = xyz[0, i] - centre[0], xyz[1, i] - centre[1], xyz[2, i] - centre[2]
        inside = np.float64(a * a + b * b + c * c <= limit)
        x, y, z = a * inside, b * inside, c * inside
        n, sx, sy, sz = n + inside, sx + x, sy + y, sz + z
        xx, yy, zz, xy, xz, yz = xx + x * x, yy + y * y, zz + z * z, xy + x * y, xz + x * z, yz + y * z
    share = 1 / max(n, 1.0)
    x, y, z = sx * share, sy * share, sz * share
    squares = xx * share - x * x, yy * share - y * y, zz * share - z * z
    return int(n), (x, y, z), (*squares, xy * share - x * y, xz * share - x * z, yz * share - y * z)


@kernel
def eigenvalues(matrix: Covariance) -> Vector:
    """The eigenvalues, falling and none below zero, by the trigonometric solution of the characteristic cubic."""
    xx, yy, zz, xy, xz, yz = matrix
    mean = (xx + yy + zz) / 3
    xx, yy, zz = xx - mean, yy - mean, zz - mean
    size = math.sqrt((xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)) / 6)
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    angle = math.acos(min(max(determinant / (2 * size * size * size), -1.0), 1.0)) / 3 if size > 0 else 0.0
    most, least = mean + 2 * size * math.cos(angle), mean + 2 * size * math.cos(angle + THIRD_TURN)
    return max(most, 0.0), max(3 * mean - most - least, 0.0), max(least, 0.0)


@kernel
def eigenvector(matrix: Covariance, value: float) -> Vector:
    """The unit eigenvector of `value`: never downwards, and straight up if degenerate. The least gives the normal."""
    xx, yy, zz, xy, xz, yz = matrix
    one, two, three = (xx - value, xy, xz), (xy, yy - value, yz), (xz, yz, zz - value)
    best, longest = (0.0, 0.0, 1.0), 0.0
    for each in (cross(one, two), cross(one, three), cross(two, three)):
        if dot(each, each) > longest:
            best, longest = each, dot(each, each)
    scale = (-1.0 if best[2] < 0 else 1.0) / math.sqrt(dot(best, best))
    return best[0] * scale, best[1] * scale, best[2] * scale


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
