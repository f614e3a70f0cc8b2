"""The one mapping to the vocabulary of the EU Agency for Railways, whose terms change between versions."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from exporters.graph.turtle import Resource, Term, Value, own
from ontology.model import Asset, Assets, Edge, Link, Track
from ontology.vocabulary import PREFIXES, short_name

VERSION = "3.1.0"

CLASSES = {
    "rt:Track": "era:Track",  # a scan cannot tell a running track from a siding
    "rt:Switch": "era:Switch",
    "rt:Signal": "era:Signal",
    "rt:LevelCrossing": "era:LevelCrossing",
    "rt:Platform": "era:PlatformEdge",
    "rt:Tunnel": "era:Tunnel",
    "rt:Edge": "era:LinearElement",
    "rt:Link": "era:NetRelation",
}
CONCEPTS = PREFIXES["era"] + "concepts/"
GAUGES = {1.000: 20, 1.435: 30, 1.520: 40, 1.600: 60, 1.668: 70}  # nominal gauge in metres: the concept's number


def edge_facts(edge: Edge) -> dict[str, Value]:
    return {"era:lengthOfNetLinearElement": round(float(edge.end_station - edge.start_station), 3)}


def link_facts(link: Link) -> dict[str, Value]:
    facts: dict[str, Value] = {}
    for letter, edge, at_start in zip("AB", link.edges, link.at_start, strict=True):
        facts |= {f"era:element{letter}": own(edge), f"era:isOnOriginOfElement{letter}": at_start}
    return facts | {"era:navigability": Term(f"<{CONCEPTS}navigabilities/rinf/{'Both' if link.navigable else 'None'}>")}


def net_references(assets: Assets) -> Iterator[Resource]:
    """Where on the topology the tracks are, and the assets that ERA has a class for."""
    mapped = {iri for iri, each in assets.classes.items() if CLASSES.keys() & set(map(short_name, each.lineage))}
    edges: dict[str, list[Edge]] = defaultdict(list)
    for edge in sorted(assets.topology.edges, key=lambda edge: edge.start_station):
        edges[edge.track].append(edge)
    for track in assets.tracks:
        yield from _along(track, edges[track.id])
    for asset in assets.named():
        if not mapped.isdisjoint([asset.type, *asset.also]) and "station" in asset.facts:
            for track_id in asset.relations.get("nearestTrack", [])[:1]:
                yield from _at(asset, edges[track_id])


def _along(track: Track, edges: list[Edge]) -> Iterator[Resource]:
    reference, gauge = own(track.id, "net"), GAUGES.get(track.nominal_gauge)
    concept = Term(f"<{CONCEPTS}nominal-track-gauges/rinf/{gauge}>") if gauge else None
    yield Resource(own(track.id), (), {"era:wheelSetGauge": concept, "era:netReference": reference if edges else None})
    if edges:
        sequence = Term(f"({' '.join(own(edge.id) for edge in edges)})")
        yield Resource(reference, ("era:NetLinearReference",), {"era:hasSequence": sequence})


def _at(asset: Asset, edges: list[Edge]) -> Iterator[Resource]:
    if edges:
        station = float(asset.facts["station"])
        edge = edges[max(bisect_right(edges, station, key=lambda edge: edge.start_station) - 1, 0)]
        metres = max(round(station - edge.start_station), 1)  # this version allows whole metres only, and not 0
        reference, coordinate = own(asset.id, "net"), own(asset.id, "coordinate")
        yield Resource(own(asset.id), (), {"era:netReference": reference})
        yield Resource(reference, ("era:NetPointReference",), {"era:hasTopoCoordinate": coordinate})
        offset = Term(f'"{metres}"^^xsd:positiveInteger')
        facts: dict[str, Value] = {"era:onLinearElement": own(edge.id), "era:offsetFromOrigin": offset}
        yield Resource(coordinate, ("era:TopologicalCoordinate",), facts)
