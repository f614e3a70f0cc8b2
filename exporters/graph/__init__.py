"""The twin as an RDF graph, in the terms of ontology/railtwin.ttl."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path, PurePath

from pyoxigraph import NamedNode

from exporters.features import numbered
from exporters.graph import era
from exporters.graph.assets import asset_resources, topology_resources
from exporters.graph.context import Context, Naming
from exporters.graph.findings import finding_resources
from exporters.graph.history import history_resources, state_parts
from exporters.graph.owners import owners_resources
from exporters.graph.pieces import Part, Turtle, piece, turtle, without_prefixes
from exporters.graph.signoffs import signoff_resources
from exporters.graph.terms import EPSG, OWL, PROV, RDFS, RT, Properties, Resource
from exporters.graph.tracks import track_parts, track_resources
from exporters.pieces import Workshop, by_stretch, one_by_one
from ontology.errors import RailtwinError
from ontology.history import Record
from ontology.inspection import Inspection
from ontology.manifest import Epoch, Manifest
from ontology.model import Assets, Day
from ontology.signoffs import Signoff


def resolve_base_iri(base_iri: str | None, twin_id: str) -> str:
    """The IRI that each asset's id is appended to. A slash is added if it does not end in a separator."""
    if base_iri is None:
        return f"https://w3id.org/railtwin/twins/{twin_id}/"
    resolved = base_iri if base_iri.endswith(("/", "#", ":", "=")) else f"{base_iri}/"
    try:
        NamedNode(resolved + twin_id)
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
    signoffs: Sequence[Signoff] = (),
    workshop: Workshop = one_by_one,
) -> None:
    """Write the twin as Turtle. `history` has a record per epoch. The same twin gives the same bytes."""
    lineages = {iri: each.lineage for iri, each in assets.classes.items()}
    orders = [partial(piece, Naming.of(manifest, days), lineages, part) for part, days in _parts(assets, history)]
    naming = Naming.of(manifest, [None, *(epoch.date for epoch in manifest.epochs)])
    graph, days, observed = Context(naming), set[Day](), set[str]()
    with Path(path).open("wb") as file:
        rest = chain(_rest(graph, manifest, assets, history, inspection), signoff_resources(graph, assets, signoffs))
        file.write(turtle(graph, lineages, rest))
        for each in workshop(Turtle, orders):
            file.write(each.text)
            days.update(each.days)
            observed.update(each.observed)
        file.write(without_prefixes(turtle(Context(naming), {}, graph.referred_to(days, observed))))


def _parts(assets: Assets, history: Sequence[Record]) -> Iterator[tuple[Part, Iterable[Day]]]:
    """The bulk of the graph, each part with the days of its measurements."""
    terms = Assets(classes=assets.classes, properties=assets.properties)
    for track in assets.tracks:
        yield partial(track_resources, track=track, terms=terms), [track.date]
        yield from track_parts(track)
    for some in by_stretch([*assets.named(), *assets.transients], lambda asset: asset):
        yield partial(asset_resources, assets=some, terms=terms), [each.date for each in some]
    yield from ((part, []) for part in state_parts(history))


def _rest(
    graph: Context, manifest: Manifest, assets: Assets, history: Sequence[Record], inspection: Inspection | None
) -> Iterator[Resource]:
    activity = graph.of_twin("reconstruction", last := manifest.epochs[-1].number)
    properties: Properties = {RT.id: manifest.id, RT.eraVersion: era.VERSION, PROV.wasGeneratedBy: activity}
    if crs := manifest.crs:
        properties[RT.crsName] = crs.name
        for predicate, code in (RT.horizontalCrs, crs.epsg), (RT.verticalCrs, crs.vertical_epsg):
            properties[predicate] = EPSG(code) if code else None
    properties[RT.hasAsset] = [graph.node(asset.id) for _, asset in numbered(assets)]
    yield Resource(graph.twin, (RT.Twin,), properties)
    yield Resource(graph.of_twin("software"), (PROV.SoftwareAgent,), {RDFS.label: "railtwin"})
    for epoch in manifest.epochs:
        yield from _provenance(graph, epoch)
    for iri, asset_class in assets.classes.items():  # so that a user's own classes need no second file
        superclasses = [*map(NamedNode, asset_class.lineage[1:])]
        yield Resource(NamedNode(iri), (OWL.Class,), {RDFS.label: asset_class.label, RDFS.subClassOf: superclasses})
    present = {each.id for each in assets.everything()}
    for each in assets.contradictions:
        if each.asset in present:
            yield Resource(graph.node(each.asset), (), {RT.contradiction: each.cause})
    yield from topology_resources(graph, assets.topology)
    yield from era.era_resources(graph, assets)
    yield from history_resources(graph, history)
    if inspection:
        yield from finding_resources(graph, inspection, last)
    yield from owners_resources(graph, assets, (inspection and inspection.register_match) or [])


def _provenance(graph: Context, epoch: Epoch) -> Iterator[Resource]:
    """An epoch in PROV-O: the survey, the scans that it made, and the reconstruction that used them."""
    survey = graph.of_twin("survey", epoch.number)
    yield Resource(survey, (RT.Survey,), {RT.epoch: epoch.number, RT.date: epoch.date, RT.dateFrom: epoch.date_from})
    scans = [graph.of_twin("scan", epoch.number, number + 1) for number in range(len(epoch.sources))]
    for scan, source in zip(scans, epoch.sources, strict=True):
        properties: Properties = {
            RDFS.label: PurePath(source.path).name,  # no folder, since the graph is shared with others
            RT.sha256: source.sha256,
            RT.byteSize: source.size,
            RT.pointCount: source.points,
            PROV.wasGeneratedBy: survey,
        }
        yield Resource(scan, (RT.Scan,), properties)
    earlier = [graph.of_twin("reconstruction", epoch.number - 1)] if epoch.number > 1 else []
    software = graph.of_twin("software")
    properties = {PROV.used: scans, PROV.wasInformedBy: [survey, *earlier], PROV.wasAssociatedWith: software}
    yield Resource(graph.of_twin("reconstruction", epoch.number), (RT.Reconstruction,), properties)
