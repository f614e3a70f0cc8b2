"""The twin as an RDF graph, in the terms of ontology/railtwin.ttl."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

import pyoxigraph

from exporters.graph import era
from exporters.graph.assets import Describer, topology_resources
from exporters.graph.findings import finding_resources
from exporters.graph.geometry import EPSG, Geometries
from exporters.graph.history import history_resources
from exporters.graph.tracks import track_resources
from exporters.graph.turtle import Resource, Term, TurtleWriter, Value, own, term
from ontology.errors import RailtwinError
from ontology.history import Record
from ontology.inspection import Inspection
from ontology.manifest import Epoch, Manifest
from ontology.model import Assets
from ontology.rules.definitions import Definitions, Source
from ontology.vocabulary import VOCABULARY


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


def write_graph(
    manifest: Manifest,
    assets: Assets,
    path: str | Path,
    history: Sequence[Record] = (),
    inspection: Inspection | None = None,
) -> None:
    """Write Turtle. `history` has a record per epoch. The same twin gives the same bytes."""
    core = Definitions([Source(VOCABULARY.name, VOCABULARY.read_text("utf-8"))])
    by_iri = {iri: core.lineage(iri) for iri in core.classes} | {iri: c.lineage for iri, c in assets.classes.items()}
    lineages: dict[str, list[str]] = {term(iri): [*map(term, lineage)] for iri, lineage in by_iri.items()}

    def implied(classes: tuple[str, ...]) -> list[str]:
        ours = list(dict.fromkeys(each for name in classes for each in lineages.get(name, [name])))
        return ours + [era.CLASSES[name] for name in ours if name in era.CLASSES]

    with Path(path).open("w", encoding="utf-8", newline="\n") as stream:
        turtle = TurtleWriter(stream, manifest.base_iri, implied)
        for resource in _resources(manifest, assets, history, inspection):
            turtle.write(resource)


def _resources(
    manifest: Manifest, assets: Assets, history: Sequence[Record], inspection: Inspection | None
) -> Iterator[Resource]:
    software = own(manifest.id, "software")
    latest = own(manifest.id, "reconstruction", manifest.epochs[-1].number)
    facts: dict[str, Value] = {"rt:id": manifest.id, "rt:eraVersion": era.VERSION, "prov:wasGeneratedBy": latest}
    if crs := manifest.crs:
        facts["rt:crsName"] = crs.name
        for predicate, code in ("rt:horizontalCrs", crs.epsg), ("rt:verticalCrs", crs.vertical_epsg):
            facts[predicate] = Term(f"<{EPSG}{code}>") if code else None
    facts["rt:hasAsset"] = [own(each.id) for each in assets.tracks] + [own(each.id) for each in assets.named()]
    yield Resource(own(manifest.id), ("rt:Twin",), facts)
    yield Resource(software, ("prov:SoftwareAgent",), {"rdfs:label": "railtwin"})
    for epoch in manifest.epochs:
        yield from _provenance(manifest.id, epoch, software)
    describer = Describer(assets, Geometries(manifest), latest)
    yield from describer.classes()
    for track in assets.tracks:
        yield from track_resources(track, describer)
    for asset in [*assets.named(), *assets.transients]:
        yield from describer.asset(asset)
    yield from topology_resources(assets.topology, describer.geometries)
    yield from era.net_references(assets)
    yield from history_resources(manifest.id, history, describer.geometries)
    if inspection:
        yield from finding_resources(manifest.id, inspection, latest, describer.geometries)
    yield from describer.observer.properties()
    yield from describer.geometries.resources()


def _provenance(twin_id: str, epoch: Epoch, software: Term) -> Iterator[Resource]:
    """The survey made the scans, and the reconstruction used them."""
    survey = own(twin_id, "survey", epoch.number)
    yield Resource(
        survey, ("rt:Survey",), {"rt:epoch": epoch.number, "rt:date": epoch.date, "rt:dateFrom": epoch.date_from}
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
        yield Resource(scan, ("rt:Scan",), facts)
    earlier = [own(twin_id, "reconstruction", epoch.number - 1)] * (epoch.number > 1)
    facts = {"prov:used": scans, "prov:wasInformedBy": [survey, *earlier], "prov:wasAssociatedWith": software}
    yield Resource(own(twin_id, "reconstruction", epoch.number), ("rt:Reconstruction",), facts)
