"""How many points each slice of a strip has in each zone of the track's cross-section."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_opening

from ontology.alignment import Floats
from twin.cloud.packed import Points
from twin.detect.structures.strip import STEP, Range, Strip
from twin.geometry.series import moving_sum
from twin.runtime.compiled import kernel

CLEAR_OF_RAILS = 0.15  # m inside the gauge faces, past flangeways and fastenings
FLUSH = 0.06  # m from the rail tops; sleepers lie at least 0.13 m lower
BED_DEPTH = 0.6  # m below the rail tops
LEDGE_TOP = 1.25, 2.25  # m out from the gauge face: past any platform's edge, and within the narrowest platform
LEDGE_HEIGHTS = 0.1, 1.5  # m; tram stops start at 0.15 m, and the highest platforms reach 1.3 m
VEHICLE_SIDE, BELOW_PLATFORMS = 1.0, 0.75  # m out from the gauge face that a vehicle reaches, high up and low down
FLOOR, WAIST, ROOF = 0.45, 2.7, 4.9  # m: above weeds, below any tunnel's crown, and above any vehicle in Europe
BANDS, BAND = 6, 0.5  # that divide the space over a track, and their width in m
HIGHEST = 20.0  # m above the rails that is searched
ENOUGH = 12  # points on the bed that tell one surface from another
SOMETHING = 3  # points that are more than outliers
# Points on the bed's emptier half, per point on a vehicle's sides and on its roof. A scanner sees under a side, and
# not through a roof.
HIDDEN = 0.2, 0.01
INSIDE = 0.25  # m out from the gauge face that are inside any vehicle
BEYOND = 1.75  # m out from the gauge face; a lining that comes as close as a vehicle's side hides the ground there
HOLLOW = 0.1  # points inside a vehicle, or beside its roof, for each on its shell
RIDGE_OFFSETS = 0.2, 1.0  # m out from the gauge face: conductor rails lie at 0.3 to 0.9 m
RIDGE_HEIGHTS = 0.03, 0.5  # m: their tops are 0.04 m over the rails or more, and their covers up to 0.4 m
VERGE = 5.5, 7.5  # m from the track's centre: past a bridge's deck, and on an embankment's slope
VERGE_HEIGHTS = -3.3, 2.0  # m: the steepest slope is higher there, and the lowest subway's floor lower
SHELL = 3.0  # m; a shell that is shorter is a post or a bough

Counts = NDArray[np.int32]


@dataclass(eq=False)
class ZoneCounts:
    """Counts of points, each (zones, slices). Pairs are right, then left. Zones lie in the canted frame."""

    flush: Counts  # between the rails and level with them
    sunken: Counts  # between the rails and lower
    raised: Counts  # where a platform's top would be
    open: Counts  # under that
    body: Counts  # where a vehicle's sides would be: low down, then high up
    roof: Counts  # where its roof would be, by band
    overhead: Counts  # above that
    shell: Counts  # inside a vehicle's upper half, and in its whole outline above that
    eaves: Counts  # beside its roof
    beyond: Counts  # on the ground or a platform farther out
    ridge: Counts  # where a conductor rail would be
    verge: Counts  # on the land beside the formation; plumb

    @classmethod
    def of(cls, counts: Counts) -> "ZoneCounts":
        return cls(*np.split(counts, np.cumsum([2, 2, 2, 2, 2, BANDS, BANDS, 2, 2, 2, 2])))

    @cached_property
    def bed(self) -> Counts:
        return self.flush + self.sunken

    @cached_property
    def blur(self) -> int:
        """The slices on either side that must be pooled for a thin scan to show anything."""
        counts = self.bed.sum(0)
        return int(ENOUGH / np.median(counts[counts > 0]) / 2 + 0.5) if counts.any() else 0

    @cached_property
    def shown(self) -> tuple[float, float]:
        """The first and the last station at which the bed has points."""
        seen = self.bed.sum(0) > 0
        return float(STEP * seen.argmax()), float(STEP * (len(seen) - seen[::-1].argmax()))

    @cached_property
    def paved(self) -> NDArray[np.bool_]:
        """The slices in which the track is filled to the level of its rails."""
        return self.pooled(self.flush.sum(0)) > self.pooled(self.sunken.sum(0))

    @cached_property
    def taken(self) -> NDArray[np.bool_]:
        """The slices in which something hides the bed, or has a vehicle's shell over it. A lining does neither."""
        sides, roof = self.pooled(self.body.sum(0)), self.pooled(self.roof.sum(0))
        hidden = self.pooled(self.bed).min(0) < HIDDEN[0] * sides + HIDDEN[1] * roof
        return (sides + roof >= SOMETHING) & hidden | self._shelled()

    @cached_property
    def above(self) -> Counts:
        """By band, the points over the track that are no vehicle's."""
        return self.overhead + self.roof * ~self.taken

    def _shelled(self) -> NDArray[np.bool_]:
        """The slices with a hollow side or roof in a vehicle's outline, and with open ground to both sides of that.

        A train that moved, or that stood for only some of the passes or images, leaves this and hides nothing.
        """
        sides, roof, (core, upper), eaves, beyond = (
            self.pooled(counts, least=2) for counts in (self.body[1], self.roof, self.shell, self.eaves, self.beyond)
        )
        sided = (sides >= 2 * SOMETHING) & (upper >= SOMETHING)
        roofed = ((roof > 0).sum(0) >= BANDS - 2) & (upper >= ENOUGH) & (eaves.min(0) < HOLLOW * upper / 2)
        found = (sided | roofed) & (core < HOLLOW * (sides + upper)) & beyond.all(0)
        long = binary_opening(found, np.ones(int(SHELL / STEP), bool))
        return (self.pooled(long, least=2) > 0) & (upper > 0)  # its end walls are not hollow

    def pooled(self, counts: NDArray, least: int = 0) -> Floats:
        """The counts summed over `blur` slices either way, or over `least` if that is more."""
        return moving_sum(counts, max(self.blur, least))


def count_zones(strip: Strip, points: Points, first: int, last: int) -> Counts:
    """The counts (zones, slices) of the `points` (3, n) of the slices from `first` to before `last`."""
    half = strip.half_gauge
    inner, (near, far) = half - CLEAR_OF_RAILS, np.add(half, LEDGE_TOP)
    halves, ledges = _both(0, inner), _both(near, far)
    low, high = half + BELOW_PLATFORMS, half + VEHICLE_SIDE
    bands = BAND * (np.arange(BANDS) - BANDS / 2)
    zones = [
        *((*side, -FLUSH, FLUSH) for side in halves),
        *((*side, -BED_DEPTH, -FLUSH) for side in halves),
        *((*side, *LEDGE_HEIGHTS) for side in ledges),
        *((*side, -LEDGE_HEIGHTS[1], LEDGE_HEIGHTS[0]) for side in ledges),
        (-low, low, FLOOR, LEDGE_HEIGHTS[1]),
        (-high, high, LEDGE_HEIGHTS[1], WAIST),
        *((edge, edge + BAND, WAIST, ROOF) for edge in bands),
        *((edge, edge + BAND, ROOF, HIGHEST) for edge in bands),
        (-half - INSIDE, half + INSIDE, LEDGE_HEIGHTS[1], WAIST),
        (-high, high, WAIST, ROOF),
        *((*side, WAIST, ROOF) for side in _both(near, half + BEYOND)),
        *((*side, -LEDGE_HEIGHTS[1], LEDGE_HEIGHTS[1]) for side in _both(half + BEYOND, far)),
        *((*side, *RIDGE_HEIGHTS) for side in _both(half + RIDGE_OFFSETS[0], half + RIDGE_OFFSETS[1])),
    ]
    counts = np.zeros((last - first, len(zones) + 2), np.int32)
    _count(points, strip.frame.roll[first:last], np.array(zones, np.float32).T.copy(), far, counts)
    return counts.T


def _both(near: float, far: float) -> list[Range]:
    return [(-far, -near), (near, far)]


@kernel
def _count(points: Points, roll: Floats, zones: NDArray[np.float32], reach: float, counts: Counts) -> None:
    for i in range(points.shape[1]):
        row = min(math.floor(points[0, i] / STEP), len(counts) - 1)
        left = np.float32(points[1, i] + points[2, i] * roll[row])
        if abs(left) < reach:
            up = np.float32(points[2, i] - points[1, i] * roll[row])
            for k in range(zones.shape[1]):
                within = (zones[0, k] <= left) & (left < zones[1, k])
                counts[row, k] += within & (zones[2, k] <= up) & (up < zones[3, k])
        elif VERGE[0] < abs(points[1, i]) < VERGE[1] and VERGE_HEIGHTS[0] < points[2, i] < VERGE_HEIGHTS[1]:
            counts[row, zones.shape[1] + (left > 0)] += 1
