"""A trace smoothed and resampled: the line from which the rail fit measures its offsets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.cloud.packed import PackedPoints
from twin.detect.tracks import smoother
from twin.detect.tracks.seeds import section
from twin.detect.tracks.smoother import STEP, Smoother, unrolled
from twin.detect.tracks.traces import Trace
from twin.detect.tracks.tracker import CANT_AT, LENGTH, RAILS
from twin.geometry.series import moving_sum, runs
from twin.geometry.track_frame import TrackFrame
from twin.runtime.compiled import kernel

TRACE_ERROR = 0.015  # m at a station
BEYOND = 1.5  # of the tracker's steps past a trace's ends where the fit looks for more rail
HIDDEN = 3.0  # m without a ridge that mean a road or a cover, and not a thin scan's chance
BLOCK = 4  # stations gathered at a time
DENSITY = 1500.0  # points/m²: over 100 on a metre of head, which fix it to a third of a millimetre
ACROSS, DOWN, UP = 0.16, 0.12, 0.14  # m about a rail's expected crown that are gathered


@dataclass(eq=False)
class ReferenceLine:
    """A smooth centreline with a vertex every STEP, its cant, and the spacing of its rail heads, in m."""

    frame: TrackFrame
    cant: Floats
    spacing: float
    gauge: float  # nominal
    open: NDArray[np.bool_]  # where the tracker saw a rail stand free

    @classmethod
    def of(cls, trace: Trace) -> "ReferenceLine":
        """The trace smoothed, and run on a little past both ends."""
        rough = trace.frame
        stations = np.arange(-BEYOND * trace.rows[0, LENGTH], rough.length + BEYOND * trace.rows[-1, LENGTH], STEP)
        points, outside = rough.sample(rough.points, stations), stations - stations.clip(0, rough.length)
        headings = rough.sample(rough.headings, stations)
        points[:, :2] += outside[:, None] * np.column_stack([np.cos(headings), np.sin(headings)])
        unseen = np.zeros(len(trace.rows))
        for first, last in runs(trace.rows[:, RAILS] == 0):
            unseen[first:last] = trace.rows[first:last, LENGTH].sum() >= HIDDEN
        hidden = moving_sum(rough.sample(unseen, stations) > 0, 1) > 0
        weights, plan = np.where(hidden | (outside != 0), 0.01, 1) / TRACE_ERROR**2, unrolled(points)
        frame = TrackFrame(points)
        points = frame.position(frame.stations, Smoother(smoother.PLAN, len(plan))(plan, weights)[0] - plan)
        points[:, 2] = Smoother(smoother.HEIGHT, len(plan))(points[:, 2].copy(), weights)[0]
        cant = Smoother(smoother.CANT, len(plan))(rough.sample(trace.rows[:, CANT_AT], stations), weights / 4)[0]
        return cls(TrackFrame(points), cant, trace.spacing, trace.gauge, ~hidden)

    @property
    def tilt(self) -> Floats:
        """The roll in rad that the cant gives, per vertex."""
        return np.arcsin((self.cant / self.spacing).clip(-0.5, 0.5))

    @property
    def half_spacing(self) -> Floats:
        """Half the distance in plan between the rail heads, per vertex."""
        return self.spacing / 2 * np.cos(self.tilt)

    def rail(self, side: int) -> Floats:
        """The left (0) or right (1) rail's crown: x, y, z, heading, curvature and gradient at each station."""
        sign = 1 - 2 * side
        points = self.frame.position(self.frame.stations, sign * self.half_spacing)
        points[:, 2] += sign * self.cant / 2
        headings = TrackFrame(points).headings
        return np.column_stack([points, headings, np.gradient(headings) / STEP, np.gradient(points[:, 2]) / STEP])


@kernel
def gather(cloud: PackedPoints, rail: Floats) -> NDArray[np.float32]:
    """(n, 3): station, left and up of the points about a rail's crown."""
    middles, half = range(BLOCK // 2, len(rail), BLOCK), (BLOCK * STEP / 2, ACROSS, max(UP, DOWN))
    blocks, room = [section(cloud, rail[middle], half, DENSITY) for middle in middles], 0
    for block in blocks:
        room += block.shape[1]
    points, kept = np.empty((room, 3), np.float32), 0
    for number, block in enumerate(blocks):
        for i in range(block.shape[1]):
            station = (BLOCK // 2 + number * BLOCK) * STEP + block[0, i]
            points[kept, 0], points[kept, 1], points[kept, 2] = station, block[1, i], block[2, i]
            kept += (0 <= station <= (len(rail) - 1) * STEP) & (-DOWN < block[2, i] < UP)
    return points[:kept]
