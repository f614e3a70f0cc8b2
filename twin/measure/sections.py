"""Cross-sections to look at, and how good the survey was."""

import numpy as np

from ontology.alignment import Floats
from ontology.inspection import QUANTITIES, CrossSection, Defect, Gap, Outline, SurveyQuality, kilometres
from twin.geometry.series import runs
from twin.geometry.track_frame import canted
from twin.measure.ballast import Bed
from twin.measure.corridor import DENSITY, LANE_MIDDLES, MM, UNSEEN
from twin.measure.judge import Readings
from twin.measure.views import LineSlices

DRAWN = ("clearance", "ballast", "vegetation", "tree", "tunnel", "platform", "mast_offset")  # findings that have one
MOST = 20  # of a track's findings, the worst first
EVERY, IN_TUNNELS, MOST_REGULAR = 250.0, 25.0, 20  # m between the others, until there would be more of them than this
DENSITY_EVERY = 8  # slices


def cross_sections(
    views: tuple[LineSlices, LineSlices],
    bed: Bed,
    outline: Floats,
    obstacles: Readings,
    tunnels: Floats,
    findings: list[Defect],
) -> list[CrossSection]:
    """Sections at the findings beside the track, at its tightest spot, in its tunnels, and at even steps."""
    (view, earlier), line = views, views[0].line
    if not len(view.along):
        return []

    def evenly(start: float, end: float, step: float) -> Floats:
        count = min(int((end - start) / step) + 1, MOST_REGULAR)
        return start + (np.arange(count) + 0.5) * (end - start) / count

    drawn = [each for each in findings if each.track == line.track.id and each.quantity.startswith(DRAWN)][:MOST]
    places = [(line.along(each.station), QUANTITIES[each.quantity].label, each.id) for each in drawn]
    others = [(at, "Track") for at in evenly(0, line.frame.length, EVERY)]
    others += [(at, "Tunnel") for start, end in tunnels[:, 0] if end > start for at in evenly(start, end, IN_TUNNELS)]
    if np.isfinite(obstacles.values).any():
        others.append((view.along[np.nanargmin(obstacles.values)], "Nearest obstacle"))
    ring, half = np.vstack([outline, outline[::-1] * (-1, 1), outline[:1]]), line.track.rail_head_distance / 2
    sections = []
    for along, title, finding in sorted([*places, *((*each, None) for each in others)], key=lambda each: each[0]):
        if (i := view.nearest(np.array([along]))[0]) < 0:
            continue
        chainage, roll = float(line.frame.sample(line.chainage, view.along[i])), view.roll[i]
        leaves = view.corridor.foliage[abs(view.corridor.foliage[:, 0] - i) <= 1, 1:3].T * MM
        before = earlier.corridor.marks[:, 0] == earlier.nearest(view.along[i : i + 1])[0]
        nearest = [] if obstacles.spots is None else _listed(*obstacles.spots[:, i : i + 1])
        sections.append(
            CrossSection(
                track=line.track.id,
                station=round(float(line.station(view.along[i])), 2),
                chainage=round(chainage, 2),
                title=f"{title}: {line.track.name} at {kilometres(chainage)}",
                defect=finding,
                rails=_listed(*canted(np.array([half, -half]), np.zeros(2), -roll)),
                outline=_listed(*canted(-ring[:, 0], ring[:, 1], -roll)),
                points=_listed(*np.hstack([view.marks[:, view.corridor.marks[:, 0] == i], leaves])),
                bed=_listed(LANE_MIDDLES, np.where(view.corridor.bed[i] == UNSEEN, np.nan, view.corridor.bed[i] * MM)),
                profile=_listed(LANE_MIDDLES, bed.profile[i]) if np.isfinite(bed.height[i]).any() else [],
                earlier=_listed(*earlier.marks[:, before]),
                nearest=nearest[0] if nearest else None,
            )
        )
    return sections


def _listed(left: Floats, up: Floats) -> Outline:
    """As a drawing has them: to the right and up."""
    return [(x, y) for x, y in np.column_stack([0.0 - left, up])[np.isfinite(up)].round(3).tolist()]


def survey_quality(view: LineSlices) -> SurveyQuality:
    """A track's density, noise and gaps."""
    line, some = view.line, slice(None, None, DENSITY_EVERY)
    shares = {basis: round(float(np.mean(line.basis == basis)), 3) for basis in ("measured", "estimated", "bridged")}
    gaps = line.chainage[runs(line.basis == "bridged") - (0, 1)].round(1).tolist()
    return SurveyQuality(
        track=line.track.id,
        chainage=line.frame.sample(line.chainage, view.along[some]).round(1).tolist(),
        density=view.corridor.slices[some, DENSITY].tolist(),
        noise=float(np.median(view.noise)) if len(view.along) else None,
        gaps=[Gap(start=start, end=end) for start, end in gaps],
        **shares,
    )
