"""Assets, their classes and the track topology as resources."""

from collections import defaultdict
from collections.abc import Iterator

from pyoxigraph import Literal, NamedNode

from exporters.graph import era
from exporters.graph.geometry import Geometries
from exporters.graph.observations import Observations
from exporters.graph.terms import FOG, OWL, PROV, RDFS, RT, Namespace, Properties, Resource, coordinates
from exporters.ids import global_id
from ontology.findings import Fact, Point
from ontology.model import Asset, Assets, Topology, Track
from ontology.vocabulary import property_iri


class AssetResources:
    """Makes the resources of a twin's assets. `activity` is the reconstruction that found them."""

    def __init__(self, base: Namespace, assets: Assets, geometries: Geometries, activity: NamedNode) -> None:
        self._base, self._assets, self._geometries, self._activity = base, assets, geometries, activity
        self.observations = Observations(activity)
        self._iri_valued = {name for name, definition in assets.properties.items() if definition.holds_iris}
        self._contradictions = defaultdict[str | None, list[Literal]](list)
        for each in assets.contradictions:
            self._contradictions[each.asset].append(Literal(each.cause))

    def feature(self, asset: Track | Asset, class_iri: str, points: list[Point]) -> Resource:
        """The resource of a track or other asset, with its ids, geometry, facts and relations."""
        main_class = NamedNode(class_iri)
        properties: Properties = {RDFS.label: asset.name, RT.id: asset.id, RT.mainClass: main_class}
        if class_iri not in self._assets.classes or self._assets.classes[class_iri].ifc_entity:
            properties[FOG("hasIfcId-guid")] = global_id(asset.id)
        properties |= {RT.confidence: asset.confidence, PROV.wasGeneratedBy: self._activity}
        properties |= self._geometries.add(asset.id, points)
        for name, value in asset.facts.items():
            properties[NamedNode(property_iri(name))] = _iri_if_valid(value) if name in self._iri_valued else value
        for name, ids in asset.relations.items():
            properties[NamedNode(property_iri(name))] = [*map(self._base, ids)]
        properties[RT.concludedBy] = [Literal(rule) for rule in sorted({reason.rule for reason in asset.reasons})]
        properties[RT.contradiction] = self._contradictions.get(asset.id)
        return Resource(self._base(asset.id), (main_class, *map(NamedNode, asset.also)), properties)

    def asset(self, asset: Asset) -> Iterator[Resource]:
        """An asset other than a track, its named points, and an observation of each fact that has an uncertainty."""
        resource = self.feature(asset, asset.type, asset.path if len(asset.path) > 1 else [asset.position])
        points = {self._base(asset.id, "point", n): named for n, named in enumerate(asset.points.items(), 1)}
        resource.properties.update(coordinates(asset.position))
        resource.properties.update({RT.uncertainty: asset.uncertainty, RT.hasPoint: list(points)})
        yield resource
        for node, (label, point) in points.items():
            yield Resource(node, (RT.NamedPoint,), {RDFS.label: label, **coordinates(point)})
        for name, sigma in asset.fact_uncertainty.items():
            if isinstance(value := asset.facts.get(name), float):
                definition = self._assets.properties.get(name)
                unit = NamedNode(definition.unit) if definition and definition.unit else None
                yield from self.observations.of(self._base(asset.id), NamedNode(property_iri(name)), value, sigma, unit)

    def classes(self) -> Iterator[Resource]:
        """The classes in use, so that a user's own need no second file."""
        for iri, asset_class in self._assets.classes.items():
            superclasses = [*map(NamedNode, asset_class.lineage[1:])]
            yield Resource(NamedNode(iri), (OWL.Class,), {RDFS.label: asset_class.label, RDFS.subClassOf: superclasses})


def topology_resources(base: Namespace, topology: Topology, geometries: Geometries) -> Iterator[Resource]:
    for node in topology.nodes:
        properties = coordinates(node.position) | geometries.add(node.id, [node.position])
        yield Resource(base(node.id), (RT.Node,), properties | {RT.atAsset: base(node.asset) if node.asset else None})
    for edge in topology.edges:
        length = round(float(edge.end_station - edge.start_station), 3)
        properties = {
            RT.onTrack: base(edge.track),
            RT.startNode: base(edge.start),
            RT.endNode: base(edge.end),
            RT.startStation: edge.start_station,
            RT.endStation: edge.end_station,
            RT.length: length,
            era.EDGE_LENGTH: length,
        }
        yield Resource(base(edge.id), (RT.Edge,), properties)
    for number, link in enumerate(topology.links, 1):
        properties = {RT.atNode: base(link.node), RT.linksEdge: [*map(base, link.edges)], RT.navigable: link.navigable}
        yield Resource(base(link.node, "link", number), (RT.Link,), properties | era.link_properties(base, link))


def _iri_if_valid(value: Fact) -> NamedNode | Fact:
    """A user's property may hold an IRI on one asset and text or a number on another."""
    try:
        return NamedNode(str(value))
    except ValueError:
        return value
