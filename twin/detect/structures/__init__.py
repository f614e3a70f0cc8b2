"""Finds what is built beside, across and over the tracks, and what stands on them, as plain shapes."""

from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from ontology.alignment import Floats
from ontology.detections import Detection
from ontology.model import Trackform
from twin.detect.site import Site
from twin.detect.structures.beds import find_beds, sections
from twin.detect.structures.bulks import coupled, find_bulks
from twin.detect.structures.covers import Cover, cover_detections, find_covers
from twin.detect.structures.decks import Brink, deck_detections, find_brinks
from twin.detect.structures.faces import with_face
from twin.detect.structures.frameworks import Framework, find_frameworks, framework_detections
from twin.detect.structures.ledges import find_ledges
from twin.detect.structures.measures import distinct
from twin.detect.structures.panels import Panel, find_panels, panel_detections
from twin.detect.structures.ridges import find_ridges
from twin.detect.structures.roofs import find_roofs
from twin.detect.structures.screens import crests, find_screens, screen_detections
from twin.detect.structures.strip import BOX, STEP, Strip, stretches_of, strips_of
from twin.detect.structures.zone_counts import HIGHEST, Counts, ZoneCounts, count_zones
from twin.detect.trackform import find_trackforms

STRETCH = 16 * BOX  # slices swept at a time
REACH, LEAST_REACH = 16.0, 3.25  # m from a track that are swept, where it has no neighbour and where it has one
OVERLAP = 1.0  # m past the middle between two tracks that both sweep
LOWEST = -8.0  # m, the foot of an embankment
DENSITY = 60.0  # points/m²
SAME_EDGE, SAME_BULK = 0.5, 1.5  # m within which two tracks' detections are one


class Sweep(NamedTuple):
    """All that is kept of a stretch's points."""

    counts: Counts
    crests: Floats
    sections: Floats


class TrackShapes(NamedTuple):
    """The structures found from one track."""

    ledges: list[Detection]
    panels: list[Panel]
    screens: list[Floats]
    covers: list[Cover]
    frameworks: list[Framework]
    brinks: list[Brink]
    ridges: list[Detection]
    bulks: list[Detection]
    beds: list[Detection]


def find_structures(site: Site) -> list[Detection]:
    """The detections of the shapes in TrackShapes, and of roofs. The rules classify them."""
    if not site.tracks:
        return []
    strips = strips_of(site)
    jobs = stretches_of((len(strip.frame.roll) - 1 for strip in strips), STRETCH)
    sweeps: list[list[Sweep]] = [[] for _ in strips]
    for job, sweep in zip(jobs, site.pool.checkpointed_map("structures", partial(_sweep, strips), jobs), strict=True):
        sweeps[job[0]].append(sweep)
    shapes = list(site.pool.map(partial(_shapes, strips, find_trackforms(site)), range(len(strips)), sweeps))
    every = TrackShapes._make(list(chain(*field)) for field in zip(*shapes, strict=True))
    ledges, by_key = _numbered(distinct(every.ledges, SAME_EDGE)), {strip.key: strip for strip in strips}
    roofs = site.pool.map(find_roofs, [by_key[ledge.links["liesAlong"][0]] for ledge in ledges], ledges)
    others = (
        distinct(chain(*roofs), SAME_BULK),
        panel_detections(every.panels),
        list(site.pool.map(partial(with_face, site), distinct(screen_detections(every.screens), SAME_EDGE))),
        cover_detections(every.covers),
        framework_detections(every.frameworks),
        deck_detections(every.brinks, strips),
        distinct(every.ridges, SAME_EDGE / 2),
        coupled(distinct(every.bulks, SAME_BULK)),
        every.beds,
    )
    return [*ledges, *chain(*map(_numbered, others))]


def _numbered(detections: list[Detection]) -> list[Detection]:
    for number, detection in enumerate(detections, 1):
        detection.key = f"{detection.shape.lower()} {number}"
    return detections


def _sweep(strips: list[Strip], job: tuple[int, int, int]) -> Sweep:
    strip, first, last = strips[job[0]], *job[1:]
    right, left = np.clip(strip.apart[:, first:last].max(1) / 2 + OVERLAP, LEAST_REACH, REACH)
    points = strip.points((first * STEP, last * STEP), (-right, left), (LOWEST, HIGHEST), DENSITY)
    marks = crests(points, first, last, max(right, left))
    apart = strip.apart[(marks[:, 1] > 0).astype(int), (marks[:, 0] / STEP).astype(int)]
    marks = marks[abs(marks[:, 1]) < apart / 2 + OVERLAP / 4]
    return Sweep(count_zones(strip, points, first, last), marks, sections(strip, points, first, last))


def _shapes(strips: list[Strip], forms: list[list[Trackform]], number: int, sweeps: list[Sweep]) -> TrackShapes:
    strip, zones = strips[number], ZoneCounts.of(np.hstack([sweep.counts for sweep in sweeps]))
    panels = find_panels(strip, zones)
    return TrackShapes(
        find_ledges(strip, zones),
        panels,
        find_screens(strip, np.vstack([sweep.crests for sweep in sweeps])),
        find_covers(strip, zones),
        find_frameworks(strip, zones),
        find_brinks(strip, zones),
        find_ridges(strip, zones),
        find_bulks(strip, zones),
        find_beds(strip, zones, np.vstack([sweep.sections for sweep in sweeps]), panels, forms),
    )
