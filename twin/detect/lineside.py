"""Runs the detectors of everything that stands by, over or across the tracks."""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np

from ontology.detections import Detection
from twin.detect.cables import find_cables, link_supports
from twin.detect.site import Site
from twin.detect.structures import find_structures
from twin.detect.structures.within import link_within
from twin.detect.uprights import find_uprights
from twin.geometry.plan_index import PlanIndex
from twin.runtime.progress import Progress

HALF_SPAN = 40.0  # m, of the longest: the overhead line of a portal shows within that, however thin the scan
DETECTORS: dict[str, Callable[[Site], list[Detection]]] = {
    "Finding poles": find_uprights,
    "Finding cables": find_cables,
    "Finding structures": find_structures,
}


def find_lineside(site: Site, drivers: Executor, progress: Progress) -> list[Detection]:
    """The detections of all DETECTORS, run at once so that one's Python overlaps another's kernels."""
    running = {stage: drivers.submit(detect, site) for stage, detect in DETECTORS.items() if site.tracks}
    detections: list[Detection] = []
    for stage, found in running.items():
        progress(stage, 0, 1)
        detections += found.result()
        progress(stage, 1, 1)
    link_supports(detections)
    link_within(detections)
    _count_cables(detections)
    return detections


def _count_cables(detections: list[Detection]) -> None:
    """Give each beam the number of cables that come near it."""
    cables = PlanIndex.of(np.array(each.path) for each in detections if each.shape == "Cable")
    for beam in (each for each in detections if each.shape == "Beam"):
        beam.facts["cablesNear"] = len(cables.near(np.array([beam.position]), HALF_SPAN))
