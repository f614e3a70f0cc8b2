"""The mapping to the vocabulary of the EU Agency for Railways (ERA), whose terms change between versions."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from pyoxigraph import BlankNode, Literal, NamedNode

from exporters.graph.context import Context
from exporters.graph.terms import ERA, RDF, RT, XSD, Node, Properties, Resource
from ontology.model import Asset, Assets, Edge, Link, Track
from ontology.vocabulary import PREFIXES

VERSION = "3.1.0"

CLASSES = {
    RT.Track: ERA.Track,  # a scan cannot tell a running track from a siding
    RT.Switch: ERA.Switch,
    RT.Signal: ERA.Signal,
    RT.LevelCrossing: ERA.LevelCrossing,
    RT.Platform: ERA.PlatformEdge,
    RT.Tunnel: ERA.Tunnel,
    RT.Edge: ERA.LinearElement,
    RT.Link: ERA.NetRelation,
}
EDGE_LENGTH = ERA.lengthOfNetLinearElement
CONCEPTS = PREFIXES["era"] + "concepts/"
GAUGES = {0.750: 10, 1.000: 20, 1.435: 30, 1.520: 40, 1.524: 50, 1.600: 60, 1.668: 70}  # in m: the concept's number


def link_properties(graph: Context, link: Link) -> Properties:
    """A link's properties as an era:NetRelation."""
    properties: Properties = {}
    for letter, edge, at_start in zip("AB", link.edges, link.at_start, strict=True):
        properties |= {ERA(f"element{letter}"): graph.node(edge), ERA(f"isOnOriginOfElement{letter}"): at_start}
    navigability = NamedNode(f"{CONCEPTS}navigabilities/rinf/{'Both' if link.navigable else 'None'}")
    return properties | {ERA.navigability: navigability}


def net_references(graph: Context, assets: Assets) -> Iterator[Resource]:
    """The location on the topology of each track, and of each asset that ERA has a class for."""
    mapped = {iri for iri, each in assets.classes.items() if CLASSES.keys() & set(map(NamedNode, each.lineage))}
    edges: dict[str, list[Edge]] = defaultdict(list)
    for edge in sorted(assets.topology.edges, key=lambda edge: edge.start_station):
        edges[edge.track].append(edge)
    for track in assets.tracks:
        yield from _linear_reference(graph, track, edges[track.id])
    for asset in assets.named():
        if not mapped.isdisjoint([asset.type, *asset.also]) and "station" in asset.facts:
            for track_id in asset.relations.get("nearestTrack", [])[:1]:
                yield from _point_reference(graph, asset, edges[track_id])


def _linear_reference(graph: Context, track: Track, edges: list[Edge]) -> Iterator[Resource]:
    """A track's nominal gauge unless that is in doubt, and its edges in order as an rdf:List."""
    reference = graph.node(track.id, "net")
    gauge = GAUGES.get(track.nominal_gauge) if len(track.possible_gauges) == 1 else None
    concept = NamedNode(f"{CONCEPTS}nominal-track-gauges/rinf/{gauge}") if gauge else None
    properties: Properties = {ERA.wheelSetGauge: concept, ERA.netReference: reference if edges else None}
    yield Resource(graph.node(track.id), (), properties)
    if edges:
        cells: list[Node] = [BlankNode(f"from-{edge.id}") for edge in edges]  # unlabelled ones would be random
        yield Resource(reference, (ERA.NetLinearReference,), {ERA.hasSequence: cells[0]})
        for cell, edge, rest in zip(cells, edges, [*cells[1:], RDF.nil], strict=True):
            yield Resource(cell, (), {RDF.first: graph.node(edge.id), RDF.rest: rest})


def _point_reference(graph: Context, asset: Asset, edges: list[Edge]) -> Iterator[Resource]:
    """An asset's edge, and its distance along it. `edges` are its track's, by station."""
    if edges:
        station = float(asset.facts["station"])
        edge = edges[max(bisect_right(edges, station, key=lambda edge: edge.start_station) - 1, 0)]
        metres = max(round(station - edge.start_station), 1)  # this version allows whole metres only, and not 0
        reference, coordinate = graph.node(asset.id, "net"), graph.node(asset.id, "coordinate")
        yield Resource(graph.node(asset.id), (), {ERA.netReference: reference})
        yield Resource(reference, (ERA.NetPointReference,), {ERA.hasTopoCoordinate: coordinate})
        offset = Literal(str(metres), datatype=XSD.positiveInteger)
        properties: Properties = {ERA.onLinearElement: graph.node(edge.id), ERA.offsetFromOrigin: offset}
        yield Resource(coordinate, (ERA.TopologicalCoordinate,), properties)
