"""From a measured track to its design: cant, plan, profile, and what they leave unexplained."""

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Alignment, Floats, Residual, Residuals
from ontology.errors import RailtwinError
from twin.fit.cant import CANT, cant_elements, cant_prior, find_ramps, finish_cant
from twin.fit.chain import Chain, Series
from twin.fit.plan import ComplexPoints, fit_plan, unroll
from twin.fit.profile import fit_profile
from twin.fit.search import select_chain

SPACING = 2.5  # m between the vertices fitted: irregularity and a smoother's error change little in between
FEWEST = 40  # vertices fitted on a short track, if it has them
IRREGULARITY = 1.5e-3  # m: even a perfect scan finds the track this far off its design
LEAST_WEIGHT = 1e-3  # of a hidden stretch, so that it still holds the elements inside it
SAME_PLACE = 1e-3  # m


def fit_alignment(centreline: Floats, cant: Floats, sigma: Floats) -> Alignment:
    """The design with the fewest elements that explains a track, with its residuals.

    `centreline` is (n, 3), `cant` is left rail minus right, and `sigma` (n, 3) holds the lateral, vertical and cant
    standard deviations. They weigh the vertices; the size of the noise comes from the data, as far as the track's
    length allows.
    """
    centreline, cant, sigma = (np.asarray(values, float) for values in (centreline, cant, sigma))
    if len(centreline) < 2 or not (np.isfinite(centreline).all() and np.isfinite(cant).all()):
        raise RailtwinError("a track needs two or more vertices, all finite, to fit an alignment to")
    origin = complex(*centreline[0, :2])
    points = centreline[:, 0] + 1j * centreline[:, 1] - origin
    along = np.r_[0, np.cumsum(np.abs(np.diff(points)))]
    used = _thinned(points, along)
    fitted = points[used] if len(used) > 1 else np.array([0, SAME_PLACE], complex)
    used = np.resize(used, len(fitted))
    variances = IRREGULARITY**2 + np.nan_to_num(sigma[used], nan=1.0).clip(0, 1) ** 2
    usual = np.sort(variances, axis=0)[len(used) // 2]
    lateral_weights, height_weights, cant_weights = (usual / variances).clip(LEAST_WEIGHT, 1).T

    measured = unroll(fitted)[0]
    cant_series = Series(CANT, measured, cant[used], cant_weights)
    choice = select_chain(cant_series, usual[2], cant_prior)
    plan = fit_plan(fitted, lateral_weights, usual[0], find_ramps(cant_series, choice))

    start = origin + plan.start
    alignment = Alignment(
        start=(start.real, start.imag),
        direction=float(np.angle(np.exp(1j * plan.direction))),
        horizontal=plan.elements,
        vertical=[],
        cant=[],
    )
    ends = np.r_[0, np.cumsum([element.length for element in plan.elements])]
    stations = np.interp(measured, [*plan.knots[:-1], measured[-1]], ends)
    knots = [*np.interp(choice.chain.knots[:-1], measured, stations).tolist(), float(np.nextafter(ends[-1], np.inf))]
    choice = choice._replace(chain=Chain(choice.chain.kinds, knots))
    pieces = finish_cant(Series(CANT, stations, cant[used], cant_weights), choice, plan.elements)
    design_cant = np.interp(stations, np.ravel([p[:2] for p in pieces]), np.ravel([p[2:] for p in pieces]))
    alignment.vertical, low_rail = fit_profile(stations, centreline[used, 2], height_weights, usual[1], design_cant)
    alignment.cant = cant_elements(pieces, low_rail)
    alignment.residuals = residuals_of(
        offsets_from(alignment, centreline, cant, np.asarray(np.interp(along, along[used], stations)))
    )
    return alignment


def _thinned(points: ComplexPoints, along: Floats) -> NDArray[np.intp]:
    """Indices of vertices about `SPACING` apart, from the first to the last, with no two in a row at the same place."""
    count = max(FEWEST, round(along[-1] / SPACING))
    nearest = np.interp(np.linspace(0, along[-1], count + 1), along, np.arange(len(along))).round().astype(np.intp)
    used = nearest[np.r_[True, np.diff(nearest) > 0]]
    while (same := np.abs(np.diff(points[used])) < SAME_PLACE).any():
        used = used[np.r_[True, ~same]]
    return used


def offsets_from(alignment: Alignment, centreline: Floats, cant: Floats, near: Floats) -> Floats:
    """(3, n): how far vertices lie from an alignment: aside, above and in cant. `near` has a station close to each."""
    position, heading, _ = alignment.plan(near)
    east, north = (centreline[:, :2] - position).T
    offset = (east + 1j * north) * np.exp(-1j * heading)
    stations = (near + offset.real).clip(0, alignment.length)
    left, right = alignment.rails(stations)
    above = centreline[:, 2] - alignment.profile(stations)[0] - (left + right) / 2
    return np.array([offset.imag, above, cant - (left - right)])


def residuals_of(offsets: Floats) -> Residuals:
    """The rms and the largest of each row of `offsets_from`."""
    sizes = [Residual(rms=float(np.sqrt(np.mean(each**2))), max=float(np.abs(each).max())) for each in offsets]
    return Residuals(lateral=sizes[0], vertical=sizes[1], cant=sizes[2])
