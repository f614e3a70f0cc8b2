"""What stands beside the track or reaches over it: poles, arms, beams and blocks. The rules say what each is."""

from functools import partial

from ontology.detections import Detection
from twin.detect.site import Site
from twin.detect.uprights.boxes import find_boxes
from twin.detect.uprights.cover import Stretch, stretches
from twin.detect.uprights.gather import Sighting, gather
from twin.detect.uprights.members import find_members
from twin.detect.uprights.poles import find_poles, found_under_platform
from twin.detect.uprights.standing import Standing, standing_in

BATCH = 6  # stretches to a task, which share a mapping of the points


def find_uprights(site: Site) -> list[Detection]:
    every = stretches(site.tracks)
    batches = [every[i : i + BATCH] for i in range(0, len(every), BATCH)]
    return gather(
        site,
        [seen for batch in site.pool.checkpointed_map("uprights", partial(_look, site), batches) for seen in batch],
    )


def _look(site: Site, batch: list[Stretch]) -> list[Sighting]:
    cloud = site.tiles.cloud()
    return [seen for stretch in batch for seen in _sightings(standing_in(stretch, cloud))]


def _sightings(standing: Standing) -> list[Sighting]:
    poles = find_poles(standing)
    blocks = find_boxes(standing, poles)
    members = find_members(standing, poles)
    for leg in (leg for member in members for leg in member.legs):
        found_under_platform(standing, leg)
    seen = [Sighting.of(standing.stretch, pole.foot, pole.detection) for pole in poles]
    seen += [Sighting.of(standing.stretch, foot, detection) for foot, detection in blocks]
    for member in members:
        seen.append(
            Sighting.of(standing.stretch, member.middle, member.detection, [leg.detection for leg in member.legs])
        )
        seen += [Sighting.of(standing.stretch, member.middle, arm, [member.detection]) for arm in member.hung]
    return seen
