"""The twin against surveyed points, which is the only way to know its place on the map."""

from pathlib import Path

import numpy as np

from ontology.alignment import Floats
from ontology.errors import RailtwinError
from ontology.inspection import Control, ControlResidual
from ontology.model import Assets
from twin.geometry.track_frame import canted
from twin.inputs.places import Place, read_places
from twin.measure.lines import Line, in_plan
from twin.measure.register import nowhere_near

ON_RAIL, AT_MAST = 0.5, 1.0  # m in plan; farther off, a point could be of the other rail or of something else
OTHER_LEVEL = 3.0  # m up or down at which a track on a bridge is told from the one below
KINDS = {"rail": "rail", "rail_top": "rail", "mast": "mast", "mast_foot": "mast", "": ""}


def check_control(path: Path, assets: Assets, lines: list[Line], content: bytes | None = None) -> Control:
    """The residual of each control point, from the rail top or mast foot that it is nearest."""
    places = read_control(path, content)
    points = np.array([place[3:] for place in places])
    flat = np.nan_to_num(points)
    # For each point and kind: along, across, height, the asset, and what the nearest is chosen by.
    found: list[dict[str, tuple]] = [{} for _ in places]
    heading = headings_at(flat, lines)
    for line in lines:
        along, left, up = line.frame.locate_smoothly(flat)
        half = (line.frame.sample(line.gauge, along) + line.track.head_width) / 2
        rail, top = canted(np.copysign(half, left), 0 * half, -line.frame.sample(line.frame.roll, along))
        across, height = left - rail, top - up + 0 * points[:, 2]
        for i in np.flatnonzero((abs(across) < ON_RAIL) & (line.frame.sample(line.basis == "bridged", along) == 0)):
            cost = abs(across[i]) + (abs(height[i]) > OTHER_LEVEL)
            if "rail" not in found[i] or cost < found[i]["rail"][-1]:
                found[i]["rail"] = np.nan, across[i], height[i], line.track.id, cost
    feet = np.array([mast.base for mast in assets.masts]).reshape(-1, 3)
    for i in np.flatnonzero(np.isfinite(heading)) if len(feet) else ():
        away = in_plan(feet - flat[i]) * np.exp(-1j * heading[i])
        if abs(away[j := abs(away).argmin()]) < AT_MAST:
            found[i]["mast"] = away[j].real, -away[j].imag, feet[j, 2] - points[i, 2], assets.masts[j].id, abs(away[j])
    if lines and not np.isfinite(heading).any():
        raise RailtwinError(nowhere_near(path, places[0], lines[0]))
    rows = []
    for place, position, options in zip(places, flat.tolist(), found, strict=True):
        kind = KINDS[place.kind] or min(options, key=lambda kind: options[kind][-1], default="rail")
        row = ControlResidual(name=place.name or f"line {place.line}", kind=kind, position=position)
        if kind in options:
            row.along, row.across, row.height = (None if np.isnan(v) else round(float(v), 4) for v in options[kind][:3])
            row.asset = options[kind][3]
        rows.append(row)
    plan, height = accuracy(rows)
    return Control(residuals=rows, plan=plan, height=height)


def headings_at(points: Floats, lines: list[Line]) -> Floats:
    """The heading of the line that is nearest in plan to each of `points` (n, 3); NaN where none is in reach."""
    heading, aside = np.full(len(points), np.nan), np.full(len(points), np.inf)
    for line in lines:
        along, left, _ = line.frame.locate(points)
        nearer = abs(left) < aside
        heading[nearer], aside[nearer] = line.frame.sample(line.frame.headings, along[nearer]), abs(left[nearer])
    return heading


def accuracy(rows: list[ControlResidual]) -> tuple[float | None, float | None]:
    """The rms residual in plan and in height, without blunders."""
    sound = [row for row in rows if not row.blunder]
    plan = [np.hypot(row.along or 0, row.across) for row in sound if row.across is not None]
    return _rms(plan), _rms([row.height for row in sound if row.height is not None])


def read_control(path: Path, content: bytes | None = None) -> list[Place]:
    """The points of a control file, each of a known kind."""
    places = read_places(path, content)
    if not places:
        raise RailtwinError(f"{path}: has no points; add a row of name,kind,x,y,z for each")
    for place in places:
        if place.kind not in KINDS:
            raise RailtwinError(f"{path}: line {place.line}: the kind is {place.kind!r}; write rail or mast")
    return places


def _rms(values: list[float]) -> float | None:
    return round(float(np.sqrt(np.mean(np.square(values)))), 4) if values else None


def facing(control: Control, own: list[Line], lines: list[Line]) -> Control:
    """Residuals that were taken along a survey's `own` lines, as those of the twin run. Rail tops get their tracks."""
    spots = np.array([row.position for row in control.residuals])
    turned = np.cos(headings_at(spots, own) - headings_at(spots, lines)) < 0
    aside = np.array([np.nan_to_num(abs(line.frame.locate(spots)[1]), nan=np.inf) for line in lines])
    rows = [row.model_copy() for row in control.residuals]
    for i, row in enumerate(rows):
        if turned[i]:
            row.along, row.across = (each and -each for each in (row.along, row.across))
        if row.asset and row.kind == "rail" and lines:
            row.asset = lines[aside[:, i].argmin()].track.id
    return control.model_copy(update={"residuals": rows})
