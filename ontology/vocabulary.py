"""The RDF vocabulary: its prefixes, and the class hierarchy that railtwin.ttl defines."""

from collections import defaultdict
from pathlib import Path

import pyoxigraph

VOCABULARY = Path(__file__).with_name("railtwin.ttl")

PREFIXES = {
    "fog": "https://w3id.org/fog#",
    "geo": "http://www.opengis.net/ont/geosparql#",
    "geof": "http://www.opengis.net/def/function/geosparql/",
    "owl": "http://www.w3.org/2002/07/owl#",
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "rt": "https://w3id.org/railtwin#",
    "sf": "http://www.opengis.net/ont/sf#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}


def short_name(iri: str) -> str:
    """`rt:Track` for that class's IRI. An IRI outside the known namespaces stays as it is."""
    return next((f"{name}:{iri[len(space) :]}" for name, space in PREFIXES.items() if iri.startswith(space)), iri)


def lineages() -> dict[str, list[str]]:
    """For each class that has superclasses: itself and all of them, nearest first, by short name."""
    parents = defaultdict(list)
    for triple in pyoxigraph.parse(path=VOCABULARY):
        if triple.predicate.value == PREFIXES["rdfs"] + "subClassOf":
            parents[short_name(str(triple.subject)[1:-1])].append(short_name(str(triple.object)[1:-1]))
    found = {name: [name] for name in parents}
    for lineage in found.values():
        for name in lineage:  # grows as it is walked
            lineage += [parent for parent in parents.get(name, []) if parent not in lineage]
    return found
