"""Finds what is built beside, across and over the tracks, and what stands on them, as plain shapes."""

from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from ontology.alignment import Floats
from ontology.findings import Finding
from twin.detect.site import Site
from twin.detect.structures.beds import find_beds, sections
from twin.detect.structures.bulks import coupled, find_bulks, link_within
from twin.detect.structures.covers import Cover, cover_findings, find_covers
from twin.detect.structures.ledges import find_ledges
from twin.detect.structures.measures import distinct
from twin.detect.structures.panels import Panel, find_panels, panel_findings
from twin.detect.structures.screens import crests, find_screens, screen_findings
from twin.detect.structures.strip import BOX, STEP, Strip, stretches_of, strips_of
from twin.detect.structures.zone_counts import HIGHEST, Census, Counts, count_zones

STRETCH = 16 * BOX  # slices swept at a time
REACH, LEAST_REACH = 16.0, 3.25  # m from a track that are swept, where it has no neighbour and where it has one
OVERLAP = 1.0  # m past the middle between two tracks that both sweep
LOWEST = -8.0  # m, the foot of an embankment
DENSITY = 60.0  # points/m²
SAME_EDGE, SAME_BULK = 0.5, 1.5  # m within which two tracks' findings are one


class Sweep(NamedTuple):
    """All that is kept of a stretch's points."""

    counts: Counts
    crests: Floats
    sections: Floats


class Shapes(NamedTuple):
    """What one track shows."""

    ledges: list[Finding]
    panels: list[Panel]
    screens: list[Floats]
    covers: list[Cover]
    bulks: list[Finding]
    beds: list[Finding]


def find_structures(site: Site) -> list[Finding]:
    """Ledges, panels, screens, covers, bulks and beds. The rules say which are platforms, roads and so on."""
    if not site.tracks:
        return []
    strips = strips_of(site)
    jobs = stretches_of((len(strip.frame.roll) - 1 for strip in strips), STRETCH)
    sweeps: list[list[Sweep]] = [[] for _ in strips]
    for job, sweep in zip(jobs, site.pool.kept("structures", partial(_sweep, strips), jobs), strict=True):
        sweeps[job[0]].append(sweep)
    shapes = list(site.pool.map(partial(_shapes, strips), range(len(strips)), sweeps))
    every = Shapes._make(list(chain(*field)) for field in zip(*shapes, strict=True))
    ledges, screens = distinct(every.ledges, SAME_EDGE), distinct(screen_findings(every.screens), SAME_EDGE)
    bulks, findings = coupled(distinct(every.bulks, SAME_BULK)), []
    for found in (ledges, panel_findings(every.panels), screens, cover_findings(every.covers), bulks, every.beds):
        for number, finding in enumerate(found, 1):
            finding.key = f"{finding.shape.lower()} {number}"
        findings += found
    link_within(ledges + screens, bulks)
    return findings


def _sweep(strips: list[Strip], job: tuple[int, int, int]) -> Sweep:
    strip, first, last = strips[job[0]], *job[1:]
    right, left = np.clip(strip.apart[:, first:last].max(1) / 2 + OVERLAP, LEAST_REACH, REACH)
    points = strip.points((first * STEP, last * STEP), (-right, left), (LOWEST, HIGHEST), DENSITY)
    marks = crests(points, first, last, max(right, left))
    apart = strip.apart[(marks[:, 1] > 0).astype(int), (marks[:, 0] / STEP).astype(int)]
    marks = marks[abs(marks[:, 1]) < apart / 2 + OVERLAP / 4]
    return Sweep(count_zones(strip, points, first, last), marks, sections(strip, points, first, last))


def _shapes(strips: list[Strip], number: int, sweeps: list[Sweep]) -> Shapes:
    strip, census = strips[number], Census.of(np.hstack([sweep.counts for sweep in sweeps]))
    panels = find_panels(strip, census)
    return Shapes(
        find_ledges(strip, census),
        panels,
        find_screens(strip, np.vstack([sweep.crests for sweep in sweeps])),
        find_covers(strip, census),
        find_bulks(strip, census),
        find_beds(strip, census, np.vstack([sweep.sections for sweep in sweeps]), panels),
    )
