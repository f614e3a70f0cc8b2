"""Makes one finding of those that have one cause, and ranks them by the harm that they can do."""

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from ontology.chainage import Chainage
from ontology.inspection import Defect, Quantity
from twin.measure.judge import SAME_UNDECIDED, VERDICTS
from twin.measure.limit_files import LEVELS, family

ALIGNMENT = "alignment_d1", "alignment_short_chord", "alignment_curve_chord", "alignment_chord", "alignment_d2"
LEVEL = "level_d1", "level_chord", "level_d2"
# What derails a train or strikes it, what shakes it, what tears the wire down, what hurts passengers, and then upkeep.
HARM = (
    *("clearance", "gauge", "twist", "warp", "cant", "crosslevel", *ALIGNMENT[:-1], *LEVEL[:-1]),
    *("alignment_d2", "level_d2", "spacing"),
    *("tunnel_deformation", "settlement", "wire_stagger", "wire_height", "wire_gradient", "mast_lean", "mast_offset"),
    *("platform_offset", "platform_height", "ballast_missing", "ballast_excess"),
    *("vegetation_track", "vegetation_wire", "tree_fall"),
)
PLANTS = {"vegetation_track", "vegetation_wire", "tree_fall"}
# Quantities that one fault of a track shows in. One that derails is never listed under another.
OF_TRACK = {"gauge", *ALIGNMENT}, {"twist", "warp", "crosslevel", *LEVEL, "settlement"}
DERAILS = {"gauge", "twist", "warp"}
OF_ASSET = {"wire_height", "wire_gradient"}, {"platform_offset", "platform_height"}
SAME_PLACE = 4.0  # m between the findings of one thing: a crown's radius, or a bogie's length
ROW = 50.0  # m between plants, or places on a platform's edge, that one gang deals with at one go
REPEATED = PLANTS | {"platform_offset", "platform_height"}  # which come in rows


def by_cause(
    findings: Iterable[Defect], rulers: Mapping[str, Chainage], quantities: Mapping[str, Quantity]
) -> list[Defect]:
    """A finding for each cause, the worst first. Each is its cause's worst, with the others as its `also`.

    Its text is written by the `rulers` of the tracks, which are by id, and the `quantities` as they are shown.
    """
    ranked = sorted(findings, key=_rank)
    groups = _gathered([[each] for each in ranked], _one_cause, SAME_PLACE)
    groups = _gathered(_gathered(groups, _in_row, ROW), _both_hardly_seen, SAME_UNDECIDED)
    return [_as_one(group, rulers[group[0].track], quantities) for group in groups]


def _rank(each: Defect) -> tuple[float, ...]:
    """By verdict, then by HARM, then by how far it is beyond its limit. Quantities of no known harm come last."""
    kind, verdict = family(each.quantity), VERDICTS.index(each.verdict)
    could_be = LEVELS.index(each.could_be) if each.verdict == "cannot tell" else 0
    harm = HARM.index(kind) if kind in HARM else len(HARM)
    return verdict, -could_be, harm, -round(abs(each.value - each.limit), 4), each.chainage


def _gathered(
    groups: list[list[Defect]], joins: Callable[[list[Defect], Defect], bool], gap: float
) -> list[list[Defect]]:
    """Each of the ranked groups takes in the later ones within `gap` m along the line that it `joins`."""
    spans = np.array([_span(group) for group in groups]).reshape(-1, 2)
    free, gathered = np.ones(len(groups), bool), []
    for i, group in enumerate(groups):
        if not free[i]:
            continue
        free[i], group, size = False, list(group), 0
        while size < (size := len(group)):
            start, end = _span(group)
            for j in np.flatnonzero(free & (spans[:, 0] < end + gap) & (spans[:, 1] > start - gap)).tolist():
                if joins(group, groups[j][0]):
                    free[j], group = False, group + groups[j]
        gathered.append(group)
    return gathered


def _span(group: list[Defect]) -> tuple[float, float]:
    return min(each.start for each in group), max(each.end for each in group)


def _one_cause(group: list[Defect], other: Defect) -> bool:
    lead = group[0]
    kinds, same_track = {family(lead.quantity), family(other.quantity)}, lead.track == other.track
    if other.start > lead.end + SAME_PLACE or other.end < lead.start - SAME_PLACE:
        return False
    if (
        other.verdict == "cannot tell" != lead.verdict
        and not lead.start - ROW < other.start <= other.end < lead.end + ROW
    ):
        return False  # a long stretch that the scan hardly shows has causes of its own
    if kinds <= PLANTS | {"clearance"}:
        reach = SAME_PLACE if kinds <= PLANTS else SAME_PLACE / 2
        abreast = same_track and abs(lead.spot[0] - other.spot[0]) < reach and lead.spot[0] * other.spot[0] > 0
        return abreast or math.dist(lead.position[:2], other.position[:2]) < SAME_PLACE / 2
    if lead.asset and lead.asset == other.asset:
        return "clearance" in kinds or any(kinds <= each for each in OF_ASSET) or kinds <= {"mast_offset", "mast_lean"}
    return same_track and family(other.quantity) not in DERAILS and any(kinds <= each for each in OF_TRACK)


def _in_row(group: list[Defect], other: Defect) -> bool:
    lead = group[0]
    alike = (lead.quantity, lead.track, lead.asset) == (other.quantity, other.track, other.asset)
    same_side = lead.spot[0] * other.spot[0] > 0
    return alike and lead.quantity in REPEATED and same_side and other.verdict in (lead.verdict, "cannot tell")


def _both_hardly_seen(group: list[Defect], other: Defect) -> bool:
    lead = group[0]
    alike = (lead.quantity, lead.track, lead.verdict) == (other.quantity, other.track, "cannot tell")
    return alike and lead.quantity.startswith("mast")


def _as_one(group: list[Defect], ruler: Chainage, quantities: Mapping[str, Quantity]) -> Defect:
    """It has the id and the first dates of its oldest part, so that those stay when another becomes the worst."""
    lead, *others = group
    if not others:
        return lead
    sure = [each for each in group if each.verdict != "cannot tell"] or group
    # A doubtful neighbour is only listed with it, and lends it no past.
    own = sure + [each for each in group if each.start - SAME_PLACE < lead.chainage < each.end + SAME_PLACE]
    oldest = min(own, key=lambda each: (each.opened_epoch or math.inf, each.first_epoch, each.id))
    start, end = _span(sure)
    alike = sum((each.quantity, each.verdict) == (lead.quantity, lead.verdict) for each in group)
    more = dict.fromkeys(quantities[each.quantity].label for each in sure if each.quantity != lead.quantity)
    text = lead.text + f" It is the worst of {alike} from {ruler.text(start)} to {ruler.text(end)}." * (alike > 1)
    fields = {name: getattr(oldest, name) for name in ("id", "first_seen", "first_epoch", "opened_epoch")}
    fields |= {"start": start, "end": end}
    fields["text"] = text + f" It also shows in: {'; '.join(more)}." * bool(more)
    fields["also"] = [each.model_copy(update={"id": lead.id}) if each is oldest else each for each in others]
    return lead.model_copy(update=fields)
