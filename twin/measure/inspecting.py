"""An inspection, from the twin's assets, its surveys' slices and the owner's data."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from ontology.inspection import SIGNS, Inspection
from ontology.model import Assets
from twin.measure.ballast import ballast, bed_of
from twin.measure.clearance import clearance
from twin.measure.control import check_control
from twin.measure.corridor import Corridor
from twin.measure.design import UNKNOWN, lift_and_slew
from twin.measure.equipment import contact_wires, masts, platforms
from twin.measure.geometry import track_geometry, track_spacing
from twin.measure.judge import VERDICTS, Judge
from twin.measure.limits import STANDARD, load_limits
from twin.measure.lines import lines_of, surroundings
from twin.measure.register import match_register
from twin.measure.sections import cross_sections, survey_quality
from twin.measure.tunnels import deformation, tunnels_over
from twin.measure.vegetation import vegetation
from twin.measure.views import views_of


@dataclass(frozen=True)
class Owner:
    """What the owner says of the line. All of it may be left out."""

    speed: float | None = None  # km/h
    chainage: float = 0.0  # at station 0 of the first track
    chainage_at: tuple[float, float] | None = None  # or abreast of this point
    chainage_falls: bool = False  # along the first track
    outline: str | None = None
    limits: Path | None = None
    register: Path | None = None
    design: Path | None = None
    control: Path | None = None
    control_content: bytes | None = None  # of that file, if it has been read
    source: str | None = None  # where all this is written, for a message


def inspect(assets: Assets, corridors: Iterable[Corridor] = (), owner: Owner | None = None) -> Inspection:
    """Measure and judge. `corridors` are in the twin's frame, the latest first. A bad file raises RailtwinError."""
    owner = owner or Owner()
    limits = load_limits(owner.limits, owner.speed, owner.outline, owner.source)
    lines = lines_of(assets.tracks, owner.chainage, owner.chainage_at, owner.chainage_falls)
    result = Inspection(criteria=limits.criteria)
    result.register_match = match_register(owner.register, assets, lines) if owner.register else None
    result.control = check_control(owner.control, assets, lines, owner.control_content) if owner.control else None
    judge = Judge(limits, {a.id: a.name for a in assets.tracks} | {a.id: a.name for a in assets.named()})

    by_id, around = {line.track.id: line for line in lines}, list(surroundings(lines, assets))
    wires = list(contact_wires(by_id, assets))
    readings = [*chain(*map(track_geometry, lines, around)), *track_spacing(lines)]
    readings += [*wires, *platforms(by_id, assets), *masts(by_id, assets)]
    if owner.design:
        moves, result.design = lift_and_slew(owner.design, lines, result.control)
        readings += moves
    tunnels = list(map(tunnels_over, lines, around))
    extents = [line.extents(own) for line, own in zip(lines, tunnels, strict=True)]
    drawings = []
    for views, near, own, where in zip(views_of(lines, corridors, extents), around, tunnels, extents, strict=True):
        view = views[0]
        heights = [each for each in wires if each.line is view.line and each.quantity == "wire_height"]
        obstacles, bed = clearance(view, limits.outline, near, heights), bed_of(view, limits.profile, lines, near)
        readings += [obstacles, *ballast(view, bed, limits.profile), *vegetation(view, limits.outline, near)]
        readings += filter(None, (deformation(*views, at, each.id) for each, at in zip(own, where, strict=True)))
        drawings.append((views, bed, limits.outline, obstacles, where))
        result.quality.append(survey_quality(view))
    for each in readings:
        judge.add(each)
    result.series = judge.series
    result.findings = sorted(judge.findings, key=lambda each: (VERDICTS.index(each.verdict), each.chainage))
    result.sections = [section for drawing in drawings for section in cross_sections(*drawing, result.findings)]
    result.notes = _notes(result, assets)
    return result


def _notes(result: Inspection, assets: Assets) -> list[str]:
    criteria, control = result.criteria, result.control
    narrow = any(track.nominal_gauge < STANDARD for track in assets.tracks)
    other = any(abs(track.nominal_gauge - 1.435) > 0.01 for track in assets.tracks)
    said = {
        f"No line speed was given, so {criteria.speed:g} km/h is assumed.": criteria.speed_assumed,
        f"Limits: {criteria.limits}.": True,
        "The shipped limits are for loaded track. Unloaded track understates faults.": criteria.limits_assumed,
        "They are for 1435 mm, and are applied here from each track's own gauge.": other and criteria.limits_assumed,
        f"No clearance outline was given, so {criteria.outline} is assumed.": criteria.outline_assumed,
        "On narrow gauge, clearance is judged only against an outline that you give.": narrow
        and criteria.outline_assumed,
        "All uncertainties are relative to the scan; ± is the 95 % interval.": True,
        "Without control points, the absolute accuracy is unknown.": control is None,
        f"Lift and slew: {UNKNOWN[0].lower()}{UNKNOWN[1:]}": result.design is not None and control is None,
        "No control point lies on a rail or at a mast: the absolute accuracy is unknown.": control
        and control.plan is None,
        SIGNS: True,
    }
    return [note for note, applies in said.items() if applies]
