"""Adjusts a survey to its control points: a smooth shift through them, which a blunder does not pull."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ontology.changes import UNKNOWN, Registration
from ontology.inspection import Control, ControlResidual
from ontology.model import Assets
from twin.change.drift import POLE
from twin.change.places import moved
from twin.change.registration import Reading, fit_shift, places_along, unregistered, with_shifts
from twin.measure.control import accuracy, check_control, headings_at
from twin.measure.lines import lines_of

ON_RAIL = 0.003  # m, the sigma of a surveyed rail top against a scan's: a total station's, and where the pole was put
AT_MAST = 0.015  # m; a mast's axis is found from its faces, and its foot's height is no use for the grass
PAIRED = 0.1  # m of shift under which all points were paired rightly
ROUNDS = 2  # of pairing the points and fitting, as a large offset leaves some unpaired at first


def adjust(seen: Assets, path: Path, content: bytes) -> Registration | None:
    """The shift onto the points of a control file, with their residuals. None if none lies on a rail or at a mast."""
    if not seen.tracks:
        return None
    places, normals = places_along(seen)
    shifts, there = np.zeros(places.shape), seen
    for _ in range(ROUNDS):
        rows = check_control(path, there, lines_of(there.tracks), content).residuals
        if not (readings := list(_readings(rows, there))):
            return None
        fit = fit_shift([reading for _, reading in readings], places, normals)
        shifts += fit.shifts
        there = moved(seen, with_shifts(unregistered(), places, shifts).move)
        if abs(fit.shifts).max() < PAIRED:
            break
    rows = check_control(path, there, lines_of(there.tracks), content).residuals
    for (number, _), rejected in zip(readings, fit.rejected, strict=True):
        rows[number].blunder |= bool(rejected)
    used = sum(row.asset is not None and not row.blunder for row in rows)
    held = np.where(fit.sigma < UNKNOWN, fit.sigma, np.nan)
    own = [float(np.sqrt(np.mean(each[np.isfinite(each)] ** 2))) if np.isfinite(each).any() else 0.0 for each in held.T]
    plan, height = (
        None if rms is None else round(float(np.hypot(rms, more)), 4)
        for rms, more in zip(accuracy(rows), own, strict=True)
    )
    fields = {
        "basis": f"{used} control point{'s' * (used != 1)}",
        "anchors": used,
        "residual": round(fit.residual, 4),
        "sigma": [*map(tuple, fit.sigma.round(4).tolist())],
        "control": Control(residuals=rows, plan=plan, height=height, adjusted=True),
        "warnings": [
            f"control point {row.name} disagrees with the others, and is left out" for row in rows if row.blunder
        ],
    }
    return with_shifts(unregistered().model_copy(update=fields), places, shifts)


def _readings(rows: list[ControlResidual], assets: Assets) -> Iterator[tuple[int, Reading]]:
    """Each with the number of its row. A residual is the survey less the point, along the line and to the right."""
    spots = np.array([row.position for row in rows])
    for number, (row, heading) in enumerate(zip(rows, headings_at(spots, lines_of(assets.tracks)), strict=True)):
        if row.across is not None:
            ahead, left = np.array([np.cos(heading), np.sin(heading)]), np.array([-np.sin(heading), np.cos(heading)])
            sigma = ON_RAIL if row.kind == "rail" else AT_MAST
            rise = -row.height if row.kind == "rail" and row.height is not None else np.nan
            yield number, (spots[number], left, row.across, sigma, rise, sigma, POLE)
            if row.along is not None:
                yield number, (spots[number], ahead, -row.along, sigma, np.nan, sigma, POLE)
