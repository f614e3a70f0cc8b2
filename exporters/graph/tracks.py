"""A track as resources: itself, its measured sections and its alignment's elements."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
from pyoxigraph import Literal, NamedNode

from exporters import pieces
from exporters.dates import date_runs, oldest_date
from exporters.graph.assets import feature
from exporters.graph.context import Context
from exporters.graph.pieces import Part
from exporters.graph.terms import RT, UNIT, Properties, Resource
from ontology.alignment import Floats
from ontology.model import Assets, Day, Track, Trackform, Wear

SECTION_LENGTH = 10.0  # m: short enough to locate a defect on site
DECIMALS = 6  # of lengths worked out here; values that the model holds are written in full


class Sections(NamedTuple):
    """Some measured sections of a track, as a table with a row for each."""

    basis: list[str]
    dates: list[Day]
    values: dict[str, Floats]  # by `rt:` name


def track_resources(graph: Context, track: Track, terms: Assets) -> Iterator[Resource]:
    """A track and its alignment. `terms` has the twin's classes and properties."""
    elements, alignment, rails = list(_elements(graph, track)), graph.node(track.id, "alignment"), track.known_rails
    properties: Properties = {
        RT.length: round(track.along[-1], DECIMALS),
        RT.notation: track.ruler.notation,
        RT.nominalGauge: track.nominal_gauge,
        RT.alternativeGauge: [*map(Literal, track.possible_gauges[1:])],
        RT.headWidth: track.head_width,
        RT.headWidthBasis: track.head_width_basis,
        RT.railSection: rails.section,
        RT.railSectionBasis: rails.basis,
        RT.alternativeRailSection: [*map(Literal, rails.alternatives)],
        RT.oldestSurveyDate: oldest_date(track),
        RT.hasAlignment: alignment,
    }
    resource = feature(graph, terms, track, RT.Track.value, track.centreline)
    yield resource._replace(properties=resource.properties | properties)
    properties = {RT.length: round(float(track.alignment.length), DECIMALS)}
    for direction, residual in track.alignment.residuals or ():
        properties |= {RT(f"{direction}ResidualRms"): residual.rms, RT(f"{direction}ResidualMax"): residual.max}
    yield Resource(alignment, (RT.Alignment,), properties | {RT.hasElement: [element.subject for element in elements]})
    ends = [[each.properties[RT.startStation], each.properties[RT.endStation]] for each in elements]
    for element, chainages in zip(elements, _chainages(track, ends), strict=True):
        yield element._replace(properties=element.properties | _chainage_range(*chainages))


def track_parts(track: Track) -> Iterator[tuple[Part, list[Day]]]:
    """Its sections, trackforms and wear, stretch by stretch, each part with the days of its observations."""
    basis, dates, values = _section_table(track)
    for some in _by_stretch(values["startStation"]):
        sections = Sections(basis[some], dates[some], {name: each[some] for name, each in values.items()})
        yield partial(_sections, track=track.id, sections=sections), sections.dates
    lists: list[tuple[Callable, list]] = [(_trackforms, track.trackform), (_wear, track.known_rails.wear)]
    for resources, every in lists:
        chainages = _chainages(track, [(each.start, each.end) for each in every])
        for some in _by_stretch(np.array([each.start for each in every])):
            yield partial(resources, track=track.id, stretches=every[some], chainages=chainages[some]), []


def _by_stretch(stations: Floats) -> Iterator[slice]:
    firsts = np.flatnonzero(np.diff(stations // pieces.STRETCH, prepend=np.nan))
    return starmap(slice, pairwise([*firsts.tolist(), len(stations)]))


def _chainages(track: Track, ends: list) -> list[list[float]]:
    return track.ruler.at(np.array(ends, float).reshape(-1, 2)).round(2).tolist()


def _node(graph: Context, track: str, kind: str, start: float) -> NamedNode:
    """A stretch of a track is named by its station in mm, so that a survey of another place does not rename it."""
    return graph.node(track, kind, round(start * 1000))


def _sections(graph: Context, track: str, sections: Sections) -> Iterator[Resource]:
    nodes = [_node(graph, track, "section", start) for start in sections.values["startStation"].tolist()]
    yield Resource(graph.node(track), (), {RT.hasSection: nodes})
    predicates, rows = [*map(RT, sections.values)], np.column_stack([*sections.values.values()]).tolist()
    for node, basis, day, row in zip(nodes, sections.basis, sections.dates, rows, strict=True):
        values = dict(zip(predicates, row, strict=True))
        yield Resource(node, (RT.TrackSection,), {RT.basis: basis, RT.surveyDate: day, **values})
        if basis != "bridged":
            for observed, sigma in (RT.gauge, RT.gaugeUncertainty), (RT.cant, RT.cantUncertainty):
                yield from graph.observation(node, observed, values[observed], values[sigma], UNIT.M, day)


def _section_table(track: Track) -> Sections:
    """A section ends at each multiple of SECTION_LENGTH, and where the basis or the date changes."""
    points, stations = np.array(track.centreline), track.stations
    basis = np.array(track.basis)
    cuts = (np.diff(stations.round(2) // SECTION_LENGTH) > 0) | (basis[1:] != basis[:-1])
    cuts[np.cumsum([count for _, count in date_runs(track.dates)[:-1]], dtype=int) - 1] = True
    firsts = np.flatnonzero(np.r_[True, cuts[:-1]])  # the last vertex alone would be a section of no length
    counts = np.diff(np.r_[firsts, len(stations)])
    ends = np.r_[stations[firsts[1:]], stations[-1]]
    averaged = {"gauge": track.gauge, "cant": track.cant}
    averaged |= {f"{direction}Uncertainty": values for direction, values in track.uncertainty}
    columns = {
        "startStation": stations[firsts],
        "endStation": ends,
        "length": ends - stations[firsts],
        **dict(zip(("startX", "startY", "startHeight"), points[firsts].T, strict=True)),
        "minGauge": np.minimum.reduceat(track.gauge, firsts),
        "maxGauge": np.maximum.reduceat(track.gauge, firsts),
        **{name: np.add.reduceat(values, firsts) / counts for name, values in averaged.items()},
    }
    columns = {name: values.round(DECIMALS) for name, values in columns.items()}
    columns |= {f"{end}Chainage": track.ruler.at(columns[f"{end}Station"]).round(2) for end in ("start", "end")}
    dates = [track.dates[first] if track.dates else None for first in firsts.tolist()]
    return Sections(basis[firsts].tolist(), dates, columns)


def _wear(graph: Context, track: str, stretches: list[Wear], chainages: list[list[float]]) -> Iterator[Resource]:
    nodes = [_node(graph, track, f"wear-{wear.rail}", wear.start) for wear in stretches]
    yield Resource(graph.node(track), (), {RT.hasRailWear: nodes})
    for node, wear, ends in zip(nodes, stretches, chainages, strict=True):
        properties = _station_range(wear.start, round(wear.end - wear.start, DECIMALS)) | {
            RT.wornRail: wear.rail,
            RT.surveyDate: wear.date,
            RT.verticalWear: wear.vertical,
            RT.verticalWearUncertainty: wear.vertical_uncertainty,
            RT.sideWear: wear.side,
            RT.sideWearUncertainty: wear.side_uncertainty,
        }
        yield Resource(node, (RT.RailWear,), properties | _chainage_range(*ends))


def _trackforms(
    graph: Context, track: str, stretches: list[Trackform], chainages: list[list[float]]
) -> Iterator[Resource]:
    """The stretches on which a scan showed what the track lies on."""
    nodes = [_node(graph, track, "trackform", form.start) for form in stretches]
    yield Resource(graph.node(track), (), {RT.hasTrackform: nodes})
    for node, form, ends in zip(nodes, stretches, chainages, strict=True):
        properties = _station_range(form.start, round(form.end - form.start, DECIMALS))
        properties |= {RT.liesOn: form.kind, RT.surveyDate: form.date}
        if form.count:
            properties |= {
                RT.sleeperCount: form.count,
                RT.sleeperSpacing: round(form.spacing, DECIMALS),
                RT.sleeperSpacingUncertainty: form.spacing_uncertainty,
                RT.sleeperStationUncertainty: form.uncertainty,
            }
        yield Resource(node, (RT.Trackform,), properties | _chainage_range(*ends))


def _elements(graph: Context, track: Track) -> Iterator[Resource]:
    """The horizontal, vertical and cant elements of a track's alignment."""
    alignment = track.alignment
    starts = np.r_[0.0, np.cumsum([element.length for element in alignment.horizontal])]
    start_points, headings, _ = alignment.plan(starts)
    middle_cants = np.abs(np.subtract(*alignment.rails((starts[:-1] + starts[1:]) / 2))).round(DECIMALS)
    for i, element in enumerate(alignment.horizontal):
        properties = _station_range(track.start_station + starts[i], element.length) | {
            RT.startX: round(start_points[i, 0], DECIMALS),
            RT.startY: round(start_points[i, 1], DECIMALS),
            RT.startDirection: headings[i],
            RT.startRadius: element.start_radius,
            RT.endRadius: element.end_radius,
        }
        if element.type == "arc" and (radius := element.start_radius):
            hand = "left" if radius > 0 else "right"
            properties |= {RT.radius: abs(radius), RT.hand: hand, RT.appliedCant: middle_cants[i]}
        yield Resource(graph.node(track.id, "horizontal", i + 1), (RT(element.type.title()),), properties)
    for number, vertical in enumerate(alignment.vertical, 1):
        properties = _station_range(track.start_station + vertical.start, vertical.length) | {
            RT.startHeight: vertical.start_height,
            RT.startGradient: vertical.start_gradient,
            RT.endGradient: vertical.end_gradient,
        }
        kind = RT.ConstantGradient if vertical.start_gradient == vertical.end_gradient else RT.VerticalCurve
        yield Resource(graph.node(track.id, "vertical", number), (kind,), properties)
    for number, cant in enumerate(alignment.cant, 1):
        properties = _station_range(track.start_station + cant.start, cant.length) | {
            RT.startCant: round(cant.start_left - cant.start_right, DECIMALS),
            RT.endCant: round(cant.end_left - cant.end_right, DECIMALS),
        }
        yield Resource(graph.node(track.id, "cant", number), (RT.CantElement,), properties)


def _station_range(start: float, length: float) -> Properties:
    end = round(start + length, DECIMALS)
    return {RT.startStation: round(start, DECIMALS), RT.endStation: end, RT.length: length}


def _chainage_range(start: float, end: float) -> Properties:
    return {RT.startChainage: start, RT.endChainage: end}
