"""A track as resources: itself, its measured sections and its alignment's elements."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from exporters.graph.assets import Describer
from exporters.graph.observations import METRE
from exporters.graph.turtle import Resource, Term, Value, own
from ontology.alignment import Alignment, Floats
from ontology.model import Track
from ontology.vocabulary import RT

SECTION_LENGTH = 10.0  # metres: close enough to send someone to a fault
DECIMALS = 6  # of lengths worked out here; values that the model holds are written in full


def track_resources(track: Track, describer: Describer) -> Iterator[Resource]:
    points = np.array(track.centreline)
    stations = np.r_[0, np.cumsum(np.hypot(*np.diff(points[:, :2], axis=0).T))]
    sections = _sections(track, points, stations + track.start_station)
    elements = list(_elements(track.id, track.alignment, track.start_station))
    alignment = own(track.id, "alignment")
    facts: dict[str, Value] = {
        "rt:length": round(stations[-1], DECIMALS),
        "rt:nominalGauge": track.nominal_gauge,
        "rt:headWidth": track.head_width,
        "rt:headWidthBasis": track.head_width_basis,
        "rt:hasAlignment": alignment,
        "rt:hasSection": [section.name for section in sections],
    }
    resource = describer.common(track, RT + "Track", track.centreline)
    yield resource._replace(facts=resource.facts | facts)
    facts = {"rt:length": round(float(track.alignment.length), DECIMALS)}
    for direction, residual in track.alignment.residuals or ():
        facts |= {f"rt:{direction}ResidualRms": residual.rms, f"rt:{direction}ResidualMax": residual.max}
    yield Resource(alignment, ("rt:Alignment",), facts | {"rt:hasElement": [element.name for element in elements]})
    yield from elements
    for section in sections:
        yield section
        for name in ("rt:gauge", "rt:cant") if section.facts["rt:basis"] != "bridged" else ():
            value, sigma = cast(float, section.facts[name]), cast(float, section.facts[f"{name}Uncertainty"])
            yield from describer.observer.observe(section.name, Term(name), value, sigma, METRE)


def _sections(track: Track, points: Floats, stations: Floats) -> list[Resource]:
    """Cut at each multiple of the section length, and wherever the basis changes."""
    basis = np.array(track.basis)
    cuts = (np.diff(stations.round(2) // SECTION_LENGTH) > 0) | (basis[1:] != basis[:-1])
    firsts = np.flatnonzero(np.r_[True, cuts[:-1]])  # the last vertex alone would be a section of no length
    counts = np.diff(np.r_[firsts, len(stations)])
    ends = np.r_[stations[firsts[1:]], stations[-1]]
    averaged = {"rt:gauge": track.gauge, "rt:cant": track.cant}
    averaged |= {f"rt:{direction}Uncertainty": values for direction, values in track.uncertainty}
    columns = {
        "rt:startStation": stations[firsts],
        "rt:endStation": ends,
        "rt:length": ends - stations[firsts],
        **dict(zip(("rt:startX", "rt:startY", "rt:startHeight"), points[firsts].T, strict=True)),
        "rt:minGauge": np.minimum.reduceat(track.gauge, firsts),
        "rt:maxGauge": np.maximum.reduceat(track.gauge, firsts),
        **{predicate: np.add.reduceat(values, firsts) / counts for predicate, values in averaged.items()},
    }
    rows = np.column_stack(list(columns.values())).round(DECIMALS).tolist()
    return [
        Resource(
            own(track.id, "section", number),
            ("rt:TrackSection",),
            {"rt:basis": track.basis[first], **dict(zip(columns, row, strict=True))},
        )
        for number, (first, row) in enumerate(zip(firsts, rows, strict=True), 1)
    ]


def _elements(track_id: str, alignment: Alignment, origin: float) -> Iterator[Resource]:
    starts = np.r_[0.0, np.cumsum([element.length for element in alignment.horizontal])]
    corners, headings, _ = alignment.plan(starts)
    middle_cants = np.abs(np.subtract(*alignment.rails((starts[:-1] + starts[1:]) / 2))).round(DECIMALS)
    for i, element in enumerate(alignment.horizontal):
        facts = _stretch(origin + starts[i], element.length) | {
            "rt:startX": round(corners[i, 0], DECIMALS),
            "rt:startY": round(corners[i, 1], DECIMALS),
            "rt:startDirection": headings[i],
            "rt:startRadius": element.start_radius,
            "rt:endRadius": element.end_radius,
        }
        if element.type == "arc" and (radius := element.start_radius):
            hand = "left" if radius > 0 else "right"
            facts |= {"rt:radius": abs(radius), "rt:hand": hand, "rt:appliedCant": middle_cants[i]}
        yield Resource(own(track_id, "horizontal", i + 1), (f"rt:{element.type.title()}",), facts)
    for number, slope in enumerate(alignment.vertical, 1):
        facts = _stretch(origin + slope.start, slope.length) | {
            "rt:startHeight": slope.start_height,
            "rt:startGradient": slope.start_gradient,
            "rt:endGradient": slope.end_gradient,
        }
        kind = "rt:ConstantGradient" if slope.start_gradient == slope.end_gradient else "rt:VerticalCurve"
        yield Resource(own(track_id, "vertical", number), (kind,), facts)
    for number, cant in enumerate(alignment.cant, 1):
        facts = _stretch(origin + cant.start, cant.length) | {
            "rt:startCant": round(cant.start_left - cant.start_right, DECIMALS),
            "rt:endCant": round(cant.end_left - cant.end_right, DECIMALS),
        }
        yield Resource(own(track_id, "cant", number), ("rt:CantElement",), facts)


def _stretch(start: float, length: float) -> dict[str, Value]:
    return {
        "rt:startStation": round(start, DECIMALS),
        "rt:endStation": round(start + length, DECIMALS),
        "rt:length": length,
    }
