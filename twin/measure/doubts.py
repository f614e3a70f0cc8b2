"""Where a scan's own flaws may pass for faults: at a seam, where its points run out, and in rain."""

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d
from scipy.spatial import KDTree

from ontology.alignment import Floats
from ontology.detections import STATED
from ontology.model import Assets
from twin.geometry.series import moving_sum
from twin.measure.clearance import BUFFER_STOP
from twin.measure.corridor import DENSITY, HAZE, SLICE
from twin.measure.readings import Readings, nearest
from twin.measure.strays import MATCHED, SHOWER
from twin.measure.views import LineSlices

OF_RAILS = "gauge", "cant", "twist", "level", "alignment", "warp", "crosslevel"
OF_PLANTS = "vegetation", "tree_fall"
THIN_THINGS = "wire", "platform", "mast"  # whose detection drops of rain lead astray
BLURRED = {  # what a cloud matched from photographs cannot confirm, and why
    "platform_offset": "photogrammetry widens a platform by its blur",
    "vegetation_wire": "in photogrammetry a railing passes for a wire, and a wire's own blur for foliage",
}
SEAM_BASES = np.array([1.5, 2.5, 3.5, 4.5, 6.0, 8.0, 12.0])  # m to either side over which a step must last
SUDDEN = 0.75, 0.75  # m to either side, and the share of a step that lies within them: a rail is too stiff for that
LEAST_SEAM = 0.007, 2.5  # m, and deviations, of a step that matters: in one rail, the usual alert limit of twist
SEAM_FIT = 0.15, 0.75  # of a step, or deviations, by which it may differ over those; a dip's flank differs by more
LONGEST_HOLLOW = 50.0  # m; ballast that seems to be missing for longer may never have been laid
SWEEP = 81  # slices that one sweep of a scanner reaches over
STANDING = 25  # slices, within which the density peaks about a scanner that stands; its errors go with the range
THINNED = 0.1, 100.0  # of the densest of those, and points/m², under both of which a rail is hit only here and there
SPARSE = 14.0  # points/m², under which a rail's head is hit less than once a metre, and a wire more seldom still


def seams(along: Floats, middle: Floats, apart: Floats, sigma: Floats) -> Floats:
    """The places where a rail steps up or down, or where both step to one side, which a wider gauge does not.

    The rows (2, n) are across and up: the centreline, the left rail's distance from the right, and a rail's sigma.
    """
    (left, left_up), (right, right_up) = (
        [steps(along, *each) for each in zip(middle + side * apart / 2, sigma, strict=True)] for side in (1, -1)
    )
    found = (left_up != 0) | (right_up != 0)
    for sign in 1, -1:
        found |= (left == sign) & (nearest(along[right == sign], along, SEAM_BASES[-2]) >= 0)
    return along[found]


def steps(along: Floats, rail: Floats, sigma: Floats) -> Floats:
    """(n,): the sign of the step where a rail's offset or height changes at once and stays so, and else 0.

    The differences over each base are fitted by a step and a slope. A curve drops out of them.
    """
    bases, fit = np.r_[SUDDEN[0], SEAM_BASES][:, None], np.c_[np.ones(len(SEAM_BASES)), SEAM_BASES]
    ahead, back = (np.interp(along + side * bases, along, rail, np.nan, np.nan) for side in (1, -1))
    step, slope = np.linalg.pinv(fit) @ (ahead - back)[1:]
    shares = (ahead - back - bases * slope) * np.sign(step)
    found = abs(step) > np.maximum(LEAST_SEAM[0], LEAST_SEAM[1] * sigma)
    found &= abs(shares[1:] - abs(step)).max(0) < np.maximum(SEAM_FIT[0] * abs(step), SEAM_FIT[1] * sigma)
    return np.where(found & (shares[0] > SUDDEN[1] * abs(step) - sigma), np.sign(step), 0)


def _run_out(density: Floats) -> np.ndarray:
    """The slices where the points run out, and all those of a single sweep that runs out to either side."""
    densest = maximum_filter1d(density, SWEEP)
    thin = density < np.minimum(THINNED[0] * densest, THINNED[1])
    swept = maximum_filter1d(minimum_filter1d(density, STANDING), SWEEP) < densest / 2
    return thin | maximum_filter1d(thin & swept, 2 * STANDING + 1)


def cast_doubts(view: LineSlices, readings: list[Readings], assets: Assets, showers: KDTree) -> None:
    """Mark the values in one survey's `readings` of a line that its slices leave in doubt, or that are not its own.

    `showers` has the places in plan of all its slices in which rain was told.
    """
    stated = {each.id for each in assets.named() if each.shape == STATED}
    for each in readings if stated else ():
        if each.quantity.startswith(THIN_THINGS):
            own = np.array([thing in stated for thing in each.things or [each.asset]])
            each.doubt(own, "the owner added it, and no survey measured it")
        elif each.quantity == "vegetation_wire" and any(wire.id in stated for wire in assets.wires):
            each.estimated = np.isfinite(each.values)
    if not len(view.along):
        return
    density, rain = view.corridor.slices[:, DENSITY], view.along[view.corridor.slices[:, HAZE] > 0]
    thin = view.along[_run_out(density)]
    sleepers = any(form.kind == "sleepers" for form in view.line.track.trackform)
    sparse = view.along[moving_sum(density, STANDING) < SPARSE * moving_sum(np.ones(len(density)), STANDING)]
    is_near = showers.query(view.corridor.slices[:, :2], distance_upper_bound=SHOWER * SLICE / 2)[0] < np.inf
    drizzle = view.along[is_near & (view.corridor.slices[:, HAZE] == 0)]
    carried = {each for wire in assets.wires for each in wire.relations.get("carries", ())}
    lone = {wire.id for wire in assets.wires if not wire.points} - carried
    flaws = (  # the quantities that each affects, its places, its reach in slices, and what it is
        (OF_PLANTS, drizzle, 2, "rain or dust was in the air close by"),
        ((*OF_RAILS, "wire", "ballast"), sparse, STANDING, "the scan hits a rail or a wire less than once a metre"),
        (THIN_THINGS, rain, 2, "the air was full of rain or dust"),
        (OF_RAILS, thin, 2, "the scan's points run out near there"),
    )
    for each in readings:
        if each.quantity.startswith("wire") and each.asset in lone:
            each.doubt(True, "a piece of wire with no support and none over it may be a messenger wire")
        for quantities, places, reach, why in flaws:
            if each.quantity.startswith(quantities) and len(places):
                each.doubt(nearest(places, each.along, reach * SLICE) >= 0, why)
        if each.quantity in BLURRED and np.median(view.noise) > MATCHED:
            each.doubt(True, BLURRED[each.quantity])
        if each.quantity == "clearance" and len(rain):
            line, wet = view.line, nearest(rain, each.along, 2 * SLICE) >= 0
            at_end = np.minimum(each.along, line.frame.length - each.along) < BUFFER_STOP[0]
            hidden = line.frame.sample(line.basis == "bridged", each.along) > 0
            each.doubt((at_end | hidden) & wet, "in rain a buffer stop or a wagon is not told from it")
        if each.quantity == "ballast_missing" and each.spans is not None and not sleepers:
            each.doubt(np.ptp(each.spans, axis=0) > LONGEST_HOLLOW, "no sleepers were seen, so it may be slab track")
