"""Cross-sections to look at, and how good the survey was."""

from functools import cache
from typing import get_args

import numpy as np

from ontology.alignment import Floats
from ontology.inspection import QUANTITIES, CrossSection, Defect, Gap, Outline, SurveyQuality, kilometres
from ontology.model import Basis
from twin.geometry.series import runs
from twin.geometry.track_frame import canted
from twin.measure.ballast import Bed, bed_of
from twin.measure.clearance import beyond
from twin.measure.corridor import DENSITY, LANE_MIDDLES, MM, SLICE, UNSEEN
from twin.measure.judge import Judge, with_interval
from twin.measure.lines import Line
from twin.measure.movement import Movement
from twin.measure.readings import NEXT, SAME_FAULT, Readings, nearest
from twin.measure.views import LineSlices

EVERY, IN_TUNNELS, MOST_REGULAR = 250.0, 25.0, 20  # m between the others, until there would be more of them than this
DENSITY_EVERY = 8  # slices


def cross_sections(
    views: dict[int, LineSlices],
    movement: Movement,
    lines: list[Line],
    obstacles: Readings | None,
    findings: list[Defect],
    judge: Judge,
) -> list[CrossSection]:
    """Sections of a line at its findings, at its tightest spot, in its tunnels, and at even steps.

    `views` are its slices by epoch. A finding's section is of the survey that last showed it; any other, of the newest.
    """
    line, outline = movement.line, judge.limits.outline

    def evenly(start: float, end: float, step: float) -> Floats:
        count = min(int((end - start) / step) + 1, MOST_REGULAR)
        return start + (np.arange(count) + 0.5) * (end - start) / count

    @cache
    def bed(epoch: int) -> Bed:
        return bed_of(views[epoch], judge.limits.profile, lines, movement.near)

    drawn = [each for each in findings if each.track == line.track.id]
    places: list[tuple[float, str, Defect | None, list[int]]] = [
        (line.along(each.station), QUANTITIES[each.quantity].label, each, [each.last_epoch]) for each in drawn
    ]
    newest, tunnels = sorted(views, reverse=True), [each for each in movement.extents[:, 0] if each[1] > each[0]]
    places += [(at, "Track", None, newest) for at in evenly(0, line.frame.length, EVERY)]
    places += [(at, "Tunnel", None, newest) for start, end in tunnels for at in evenly(start, end, IN_TUNNELS)]
    if obstacles and obstacles.epochs is not None and np.isfinite(obstacles.values).any():
        least = np.nanargmin(obstacles.values)
        places.append((obstacles.along[least], "Nearest obstacle", None, [obstacles.epochs[least]]))
    ring, half = np.vstack([outline, outline[::-1] * (-1, 1), outline[:1]]), line.track.rail_head_distance / 2
    sections = []
    for along, title, finding, epochs in sorted(places, key=lambda each: each[0]):
        spot = np.array([along])
        reach = SAME_FAULT if finding else NEXT * SLICE  # a finding may lie where no slice was kept
        if not (epoch := next((each for each in epochs if nearest(views[each].along, spot, reach)[0] >= 0), 0)):
            continue
        view, earlier = views[epoch], movement.lining
        i = nearest(view.along, spot, reach)[0]
        chainage, roll = float(line.frame.sample(line.chainage, view.along[i])), view.roll[i]
        leaves = view.corridor.foliage[abs(view.corridor.foliage[:, 0] - i) <= 1, 1:3].T * MM
        before = (earlier.corridor.marks[:, 0] == earlier.nearest(spot)[0]) & (epoch > min(views))
        at = nearest(obstacles.along, view.along[i : i + 1], NEXT * SLICE) if obstacles else np.array([-1])
        obstacle = _listed(*obstacles.spots[:, at[at >= 0]]) if obstacles and obstacles.spots is not None else []
        sections.append(
            CrossSection(
                track=line.track.id,
                station=round(float(line.station(view.along[i])), 2),
                chainage=round(chainage, 2),
                title=f"{title}: {line.track.name} at {kilometres(chainage)}",
                date=judge.surveys[epoch][1],
                defect=finding and finding.id,
                rails=_listed(*canted(np.array([half, -half]), np.zeros(2), -roll)),
                outline=_listed(*canted(-ring[:, 0], ring[:, 1], -roll)),
                points=_listed(*np.hstack([view.marks[:, view.corridor.marks[:, 0] == i], leaves])),
                bed=_listed(LANE_MIDDLES, np.where(view.corridor.bed[i] == UNSEEN, np.nan, view.corridor.bed[i] * MM)),
                profile=_listed(LANE_MIDDLES, bed(epoch).profile[i]) if np.isfinite(bed(epoch).height[i]).any() else [],
                earlier=_listed(*earlier.marks[:, before]),
                nearest=obstacle[0] if obstacle else None,
                measured=_measured(finding, view, i, outline, lines) if finding else [],
                value=with_interval(finding.quantity, finding.value, finding.sigma) if finding else "",
            )
        )
    return sections


def _measured(finding: Defect, view: LineSlices, i: int, outline: Floats, lines: list[Line]) -> Outline:
    """The ends of the length that a finding measured in slice `i`, or else its one spot."""
    quantity, track, turn = finding.quantity, view.line.track, np.exp(1j * view.roll[i])
    spot, rails = complex(-finding.spot[0], finding.spot[1]), np.array([0.5, -0.5]) * track.rail_head_distance * turn
    own, ends = spot / turn, [spot]  # in the plane of the rails, as left + i up
    if quantity in ("gauge", "cant", "twist") or quantity.endswith("d2"):
        ends = list(rails * (finding.value / track.rail_head_distance if quantity == "gauge" else 1))
    elif quantity.endswith(("left", "right")):
        ends = [rails[int(quantity.endswith("right"))]]
    elif quantity in ("clearance", "vegetation_track"):
        ends.append((own + beyond(outline, np.array([own.real]), np.array([own.imag]))[1][0]) * turn)
    elif quantity.endswith("height"):
        ends.append(own.real * turn)
    elif quantity.endswith(("stagger", "offset")):
        ends.append(1j * (spot.imag if quantity == "mast_offset" else own.imag * turn))
    elif quantity == "tree_fall":
        trees = view.corridor.trees[view.corridor.trees[:, 0] == i, 1:3] * MM
        ends += [complex(left, top) for left, top in trees if abs(left - spot.real) < SLICE][:1]
    elif quantity == "spacing":
        other = next(each.frame for each in lines if each.track.id == finding.asset)
        abreast = other.position(other.locate_smoothly(np.array([finding.position]))[0])
        ends.append(complex(*view.line.frame.locate_smoothly(abreast)[1:, 0]))
    return _listed(np.real(ends), np.imag(ends))


def _listed(left: Floats, up: Floats) -> Outline:
    """As a drawing has them: to the right and up."""
    return [(x, y) for x, y in np.column_stack([0.0 - left, up])[np.isfinite(up)].round(3).tolist()]


def survey_quality(view: LineSlices) -> SurveyQuality:
    """A track's density, noise and gaps, from the newest slices of each place."""
    line, some = view.line, slice(None, None, DENSITY_EVERY)
    day = line.track.date
    newest = line.dates == np.array(day)
    shares = {basis: round(float(np.mean((line.basis == basis) & newest)), 3) for basis in get_args(Basis)}
    gaps = line.chainage[runs(line.basis == "bridged") - (0, 1)].round(1).tolist()
    return SurveyQuality(
        track=line.track.id,
        chainage=line.frame.sample(line.chainage, view.along[some]).round(1).tolist(),
        density=view.corridor.slices[some, DENSITY].tolist(),
        noise=float(np.median(view.noise)) if len(view.along) else None,
        gaps=[Gap(start=start, end=end) for start, end in gaps],
        date=day,
        earlier=round(1 - float(newest.mean()), 3),
        **shares,
    )
