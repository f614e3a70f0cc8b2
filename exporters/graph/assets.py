"""The named assets and the topology as resources."""

from collections.abc import Iterator

from exporters.graph import era
from exporters.graph.geometry import Geometries
from exporters.graph.observations import Observer
from exporters.graph.turtle import Resource, Term, Value, own, term
from exporters.ids import global_id
from ontology.findings import Point
from ontology.model import Asset, Assets, Topology, Track
from ontology.vocabulary import literal, property_iri


class Describer:
    """`origin` is the activity that found the assets."""

    def __init__(self, assets: Assets, geometries: Geometries, origin: Term) -> None:
        self._assets, self._origin = assets, origin
        self.geometries, self.observer = geometries, Observer(origin)
        things: list[Track | Asset] = [*assets.tracks, *assets.named(), *assets.transients]
        names = {name for thing in things for name in (*thing.facts, *thing.relations)}
        self._predicates = {name: term(property_iri(name)) for name in names}
        self._iris = {name for name, described in assets.properties.items() if described.holds_iris}
        self._classes = {iri: term(iri) for iri in assets.classes}
        self._causes: dict[str | None, list[Term]] = {}
        for each in assets.contradictions:
            self._causes.setdefault(each.asset, []).append(Term(literal(each.cause)))

    def common(self, thing: Track | Asset, main: str, points: list[Point]) -> Resource:
        """What tracks and other assets have alike. `main` is the IRI of its class."""
        name = self._classes.get(main) or term(main)
        facts: dict[str, Value] = {"rdfs:label": thing.name, "rt:id": thing.id, "rt:mainClass": name}
        if main not in self._assets.classes or self._assets.classes[main].ifc_entity:
            facts["fog:hasIfcId-guid"] = global_id(thing.id)
        facts |= {"rt:confidence": thing.confidence, "prov:wasGeneratedBy": self._origin}
        facts |= self.geometries.add(thing.id, points)
        for key, value in thing.facts.items():
            facts[self._predicates[key]] = term(str(value)) if key in self._iris else value
        for key, ids in thing.relations.items():
            facts[self._predicates[key]] = [Term(f":{other}") for other in ids]
        facts["rt:concludedBy"] = [Term(literal(rule)) for rule in sorted({reason.rule for reason in thing.reasons})]
        facts["rt:contradiction"] = self._causes.get(thing.id)
        return Resource(Term(f":{thing.id}"), (name, *(self._classes[iri] for iri in thing.also)), facts)

    def asset(self, asset: Asset) -> Iterator[Resource]:
        resource = self.common(asset, asset.type, asset.path if len(asset.path) > 1 else [asset.position])
        points = [
            Resource(own(asset.id, "point", number), ("rt:NamedPoint",), {"rdfs:label": label, **_at(point)})
            for number, (label, point) in enumerate(asset.points.items(), 1)
        ]
        resource.facts.update(_at(asset.position))
        resource.facts.update({"rt:uncertainty": asset.uncertainty, "rt:hasPoint": [each.name for each in points]})
        yield resource
        yield from points
        for key, sigma in asset.fact_uncertainty.items():
            if isinstance(value := asset.facts.get(key), float):
                described = self._assets.properties.get(key)
                unit = term(described.unit) if described and described.unit else None
                yield from self.observer.observe(resource.name, self._predicates[key], value, sigma, unit)

    def classes(self) -> Iterator[Resource]:
        """The classes in use, so that a user's own need no second file."""
        for iri, described in self._assets.classes.items():
            above = [term(each) for each in described.lineage[1:]]
            yield Resource(term(iri), ("owl:Class",), {"rdfs:label": described.label, "rdfs:subClassOf": above})


def topology_resources(topology: Topology, geometries: Geometries) -> Iterator[Resource]:
    for node in topology.nodes:
        facts = _at(node.position) | geometries.add(node.id, [node.position])
        yield Resource(own(node.id), ("rt:Node",), facts | {"rt:atAsset": own(node.asset) if node.asset else None})
    for edge in topology.edges:
        facts = {
            "rt:onTrack": own(edge.track),
            "rt:startNode": own(edge.start),
            "rt:endNode": own(edge.end),
            "rt:startStation": edge.start_station,
            "rt:endStation": edge.end_station,
            "rt:length": round(float(edge.end_station - edge.start_station), 3),
        }
        yield Resource(own(edge.id), ("rt:Edge",), facts | era.edge_facts(edge))
    for number, link in enumerate(topology.links, 1):
        facts = {"rt:atNode": own(link.node), "rt:linksEdge": [*map(own, link.edges)], "rt:navigable": link.navigable}
        yield Resource(own(link.node, "link", number), ("rt:Link",), facts | era.link_facts(link))


def _at(point: Point) -> dict[str, Value]:
    return {"rt:x": point[0], "rt:y": point[1], "rt:z": point[2]}
