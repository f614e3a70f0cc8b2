"""Assets and the track topology as resources."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from pyoxigraph import Literal, NamedNode

from exporters.graph import era
from exporters.graph.context import Context
from exporters.graph.terms import FOG, PROV, RDFS, RT, Properties, Resource, coordinates
from exporters.ids import global_id
from ontology.detections import Point
from ontology.model import Asset, Assets, Topology, Track
from ontology.vocabulary import property_iri


def feature(graph: Context, terms: Assets, asset: Track | Asset, class_iri: str, points: Sequence[Point]) -> Resource:
    """The resource of a track or other asset, with its ids, date, geometry, facts and relations."""
    main_class = NamedNode(class_iri)
    properties: Properties = {RDFS.label: asset.name, RT.id: asset.id, RT.mainClass: main_class}
    if class_iri not in terms.classes or terms.classes[class_iri].ifc_entity:
        properties[FOG("hasIfcId-guid")] = global_id(asset.id)
    day = asset.date
    properties |= {RT.confidence: asset.confidence, RT.surveyDate: day, PROV.wasGeneratedBy: graph.reconstruction(day)}
    properties |= graph.geometry(asset.id, points)
    for name, value in asset.facts.items():
        predicate = NamedNode(property_iri(name))
        properties[predicate] = value
        if name in terms.properties and terms.properties[name].holds_iris:
            with suppress(ValueError):  # a user's property may hold an IRI on one asset and text on another
                properties[predicate] = NamedNode(str(value))
    for name, ids in asset.relations.items():
        properties[NamedNode(property_iri(name))] = [*map(graph.node, ids)]
    properties[RT.concludedBy] = [Literal(rule) for rule in sorted({reason.rule for reason in asset.reasons})]
    return Resource(graph.node(asset.id), (main_class, *map(NamedNode, asset.also)), properties)


def asset_resources(graph: Context, assets: list[Asset], terms: Assets) -> Iterator[Resource]:
    """Assets other than tracks. `terms` has their classes and properties."""
    for asset in assets:
        yield from _asset(graph, terms, asset)


def _asset(graph: Context, terms: Assets, asset: Asset) -> Iterator[Resource]:
    """An asset, its named points, and an observation of each fact that has an uncertainty."""
    resource = feature(graph, terms, asset, asset.type, asset.path if len(asset.path) > 1 else [asset.position])
    points = {graph.node(asset.id, "point", n): named for n, named in enumerate(asset.points.items(), 1)}
    resource.properties.update(coordinates(asset.position))
    resource.properties.update({RT.uncertainty: asset.uncertainty, RT.hasPoint: list(points)})
    yield resource
    for node, (label, point) in points.items():
        yield Resource(node, (RT.NamedPoint,), {RDFS.label: label, **coordinates(point)})
    for name, sigma in asset.fact_uncertainty.items():
        if isinstance(value := asset.facts.get(name), float):
            definition = terms.properties.get(name)
            unit = NamedNode(definition.unit) if definition and definition.unit else None
            observed = NamedNode(property_iri(name))
            yield from graph.observation(graph.node(asset.id), observed, value, sigma, unit, asset.date)


def topology_resources(graph: Context, topology: Topology) -> Iterator[Resource]:
    for node in topology.nodes:
        properties = coordinates(node.position) | graph.geometry(node.id, [node.position])
        properties[RT.atAsset] = graph.node(node.asset) if node.asset else None
        yield Resource(graph.node(node.id), (RT.Node,), properties)
    for edge in topology.edges:
        length = round(float(edge.end_station - edge.start_station), 3)
        properties = {
            RT.onTrack: graph.node(edge.track),
            RT.startNode: graph.node(edge.start),
            RT.endNode: graph.node(edge.end),
            RT.startStation: edge.start_station,
            RT.endStation: edge.end_station,
            RT.length: length,
            era.EDGE_LENGTH: length,
        }
        yield Resource(graph.node(edge.id), (RT.Edge,), properties)
    for number, link in enumerate(topology.links, 1):
        properties = {RT.atNode: graph.node(link.node), RT.linksEdge: [*map(graph.node, link.edges)]}
        properties |= {RT.navigable: link.navigable, **era.link_properties(graph, link)}
        yield Resource(graph.node(link.node, "link", number), (RT.Link,), properties)
