"""The twin as an RDF graph, in the terms of ontology/railtwin.ttl."""

from collections.abc import Iterator
from pathlib import Path, PurePath

import pyoxigraph

from exporters.graph.geometry import WktWriter
from exporters.graph.tracks import track_resources
from exporters.graph.turtle import Resource, Term, TurtleWriter, Value, own
from ontology.errors import RailtwinError
from ontology.manifest import Epoch, Manifest
from ontology.model import Assets


def resolve_base_iri(base_iri: str | None, twin_id: str) -> str:
    """What each asset's id is appended to. A slash is added to an IRI that does not end in a separator."""
    if base_iri is None:
        return f"https://w3id.org/railtwin/twins/{twin_id}/"
    resolved = base_iri if base_iri.endswith(("/", "#", ":", "=")) else f"{base_iri}/"
    try:
        pyoxigraph.NamedNode(resolved + twin_id)
    except ValueError as error:
        raise RailtwinError(
            f"--base-iri {base_iri!r}: not a valid absolute IRI; give one such as https://example.org/assets/"
        ) from error
    return resolved


def write_graph(manifest: Manifest, assets: Assets, path: str | Path) -> None:
    """Write Turtle. The same twin gives the same bytes."""
    with Path(path).open("w", encoding="utf-8", newline="\n") as stream:
        turtle = TurtleWriter(stream, manifest.base_iri)
        for resource in _resources(manifest, assets):
            turtle.write(resource)


def _resources(manifest: Manifest, assets: Assets) -> Iterator[Resource]:
    software = own(manifest.id, "software")
    latest = own(manifest.id, "reconstruction", manifest.epochs[-1].number)
    facts: dict[str, Value] = {"rt:id": manifest.id, "prov:wasGeneratedBy": latest}
    if crs := manifest.crs:
        facts["rt:crsName"] = crs.name
        for predicate, code in ("rt:horizontalCrs", crs.epsg), ("rt:verticalCrs", crs.vertical_epsg):
            facts[predicate] = Term(f"<http://www.opengis.net/def/crs/EPSG/0/{code}>") if code else None
    yield Resource(own(manifest.id), "rt:Twin", facts | {"rt:hasAsset": [own(track.id) for track in assets.tracks]})
    yield Resource(software, "prov:SoftwareAgent", {"rdfs:label": "railtwin"})
    for epoch in manifest.epochs:
        yield from _provenance(manifest.id, epoch, software)
    wkt = WktWriter(manifest)
    for track in assets.tracks:
        yield from track_resources(track, wkt, latest)


def _provenance(twin_id: str, epoch: Epoch, software: Term) -> Iterator[Resource]:
    """The survey made the scans, and the reconstruction used them."""
    survey = own(twin_id, "survey", epoch.number)
    yield Resource(
        survey, "rt:Survey", {"rt:epoch": epoch.number, "rt:date": epoch.date, "rt:dateFrom": epoch.date_from}
    )
    scans = [own(twin_id, "scan", epoch.number, number + 1) for number in range(len(epoch.sources))]
    for scan, source in zip(scans, epoch.sources, strict=True):
        facts: dict[str, Value] = {
            "rdfs:label": PurePath(source.path).name,  # the folder is the owner's business, and a graph is passed on
            "rt:sha256": source.sha256,
            "rt:byteSize": source.size,
            "rt:pointCount": source.points,
            "prov:wasGeneratedBy": survey,
        }
        yield Resource(scan, "rt:Scan", facts)
    facts = {"prov:used": scans, "prov:wasInformedBy": survey, "prov:wasAssociatedWith": software}
    yield Resource(own(twin_id, "reconstruction", epoch.number), "rt:Reconstruction", facts)
