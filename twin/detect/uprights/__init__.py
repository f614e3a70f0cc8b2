"""What stands beside the track or reaches over it: poles, arms, beams and blocks. The rules say what each is."""

from functools import partial

from ontology.detections import Detection
from twin.detect.site import Site
from twin.detect.uprights.boxes import find_boxes
from twin.detect.uprights.members import find_members
from twin.detect.uprights.merging import Observation, merge
from twin.detect.uprights.poles import find_poles, lower_to_formation
from twin.detect.uprights.raised import RaisedPoints, raised_points
from twin.detect.uprights.stretches import Stretch, stretches

BATCH = 6  # stretches to a task, which share a mapping of the points


def find_uprights(site: Site) -> list[Detection]:
    """The detections of poles, arms, beams and blocks, found stretch by stretch and merged."""
    every = stretches(site.tracks)
    batches = [every[i : i + BATCH] for i in range(0, len(every), BATCH)]
    found = site.pool.checkpointed_map("uprights", partial(_batch, site), batches)
    return merge(site, [seen for batch in found for seen in batch])


def _batch(site: Site, batch: list[Stretch]) -> list[Observation]:
    cloud = site.tiles.cloud()
    return [seen for stretch in batch for seen in _observations(raised_points(stretch, cloud))]


def _observations(raised: RaisedPoints) -> list[Observation]:
    poles = find_poles(raised)
    blocks = find_boxes(raised, poles)
    members = find_members(raised, poles)
    for leg in (leg for member in members for leg in member.legs):
        lower_to_formation(raised, leg)
    seen = [Observation.of(raised.stretch, pole.foot, pole.detection) for pole in poles]
    seen += [Observation.of(raised.stretch, foot, detection) for foot, detection in blocks]
    for member in members:
        legs = [leg.detection for leg in member.legs]
        seen.append(Observation.of(raised.stretch, member.middle, member.detection, legs))
        seen += [Observation.of(raised.stretch, member.middle, arm, [member.detection]) for arm in member.hung]
    return seen
