"""The owner's edits, made on a copy of the assets and of each epoch's record."""

from collections import Counter
from typing import TypeVar

from ontology.changes import Change
from ontology.history import Record, State
from ontology.model import ASSET_LISTS, Asset, Assets, Topology, Track
from ontology.naming import describe_class, describe_property, make_asset
from twin.corrections.adding import locate, owners_reason
from twin.corrections.names import renamed
from twin.corrections.register import Register
from twin.corrections.resolving import Edits, resolve
from twin.corrections.schema import Corrections, Surveyed
from twin.geometry.track_frame import PLACE_FACTS

Thing = TypeVar("Thing", Asset, Track)


def edits_of(twin: Surveyed, corrections: Corrections) -> Edits | None:
    """What the owner would have otherwise of the twin's assets, if anything. What is stored stays as surveyed."""
    if not (corrections.rename or corrections.reclassify or corrections.delete or corrections.add):
        return None
    edits = resolve(twin, corrections)
    if edits.needs_register:  # which is matched to the assets as the other entries leave them
        edits = resolve(twin, corrections, Register(twin, corrected_assets(twin.surveyed, edits), twin.records))
    return edits


def corrected_assets(surveyed: Assets, edits: Edits) -> Assets:
    """A copy of the assets with the edits made."""
    gone = edits.deleted
    assets = Assets(
        tracks=[_edited(track, edits, gone) for track in surveyed.tracks if track.id not in gone],
        transients=[_edited(each, edits, gone) for each in surveyed.transients],
        topology=_topology(surveyed.topology, edits, gone),
        classes=dict(surveyed.classes),
        properties=dict(surveyed.properties),
        contradictions=[
            each.model_copy(update={"asset": edits.ids.get(each.asset or "", each.asset)})
            for each in surveyed.contradictions
            if each.asset not in gone and each.asset not in edits.classes
        ],
    )
    adrift = list(edits.added)
    for asset_list in ASSET_LISTS:
        for original in getattr(surveyed, asset_list):
            if original.id in gone:
                continue
            asset, iri = _edited(original, edits, gone), edits.classes.get(original.id)
            asset = _reclassified(asset, iri, edits) if iri else asset
            getattr(assets, edits.terms.place(iri)[0] if iri else asset_list).append(asset)
            if gone.intersection(original.relations.get("nearestTrack", ())):
                asset.facts = {name: value for name, value in asset.facts.items() if name not in PLACE_FACTS}
                adrift.append(asset)
    for asset in edits.added:
        getattr(assets, edits.terms.place(asset.type)[0]).append(asset)
    locate(adrift, assets.tracks)
    for iri in sorted({*edits.classes.values(), *(asset.type for asset in edits.added)} - assets.classes.keys()):
        assets.classes[iri] = describe_class(iri, edits.terms)
    for name in sorted({name for a in adrift for name in (*a.facts, *a.relations)} - assets.properties.keys()):
        assets.properties[name] = describe_property(name, edits.terms)
    return assets


def corrected_record(record: Record, edits: Edits) -> Record:
    """A record with the edits made: silent on deleted assets, and on a survey's finding one that the owner added."""
    record = renamed(record, edits.names)
    changes = [
        _change(change, edits)
        for change in record.changes
        if change.asset not in edits.deleted and not (change.change == "added" and change.asset in edits.ids)
    ]
    states = [_state(state, edits) for state in record.states if state.id not in edits.deleted]
    return record.model_copy(update={"changes": changes, "states": states})


def _edited(thing: Thing, edits: Edits, gone: set[str]) -> Thing:
    kept = {name: [edits.ids.get(i, i) for i in ids if i not in gone] for name, ids in thing.relations.items()}
    update = {"id": edits.ids.get(thing.id, thing.id), "relations": {name: ids for name, ids in kept.items() if ids}}
    if name := edits.names.get(thing.id):
        reason = owners_reason(f"the name {name}", f"the owner renamed {thing.name}")
        return thing.model_copy(update=update | {"name": name, "reasons": [*thing.reasons, reason]})
    return thing.model_copy(update=update)


def _reclassified(asset: Asset, iri: str, edits: Edits) -> Asset:
    terms = edits.terms
    reason = owners_reason(
        f"a {terms.shown(iri)}", f"the owner said so, where the rules gave {terms.shown(asset.type)}"
    )
    fields = {name: getattr(asset, name) for name in Asset.model_fields}
    fields |= {"type": iri, "also": [], "reasons": [*asset.reasons, reason]}
    return make_asset(*terms.place(iri), terms.label(iri), fields)


def _topology(topology: Topology, edits: Edits, gone: set[str]) -> Topology:
    edges = [edge for edge in topology.edges if edge.track not in gone]
    kept, ends = {edge.id for edge in edges}, Counter(node for edge in edges for node in (edge.start, edge.end))
    nodes = [
        node.model_copy(update={"asset": None if node.asset in gone else edits.ids.get(node.asset or "", node.asset)})
        for node in topology.nodes
        if node.id in ends
    ]
    return Topology(nodes=nodes, edges=edges, links=[link for link in topology.links if kept.issuperset(link.edges)])


def _change(change: Change, edits: Edits) -> Change:
    change, asset = change.model_copy(), change.asset or ""
    change.asset = edits.ids.get(asset, change.asset)
    change.parts = [edits.ids.get(part, part) for part in change.parts if part not in edits.deleted]
    if change.track in edits.deleted:
        change.track = change.stations = None
    if iri := edits.classes.get(asset):
        change.kind = edits.terms.kind(iri)
    return change


def _state(state: State, edits: Edits) -> State:
    if state.id not in edits.names and state.id not in edits.classes:
        return state
    iri = edits.classes.get(state.id, state.type)
    return state.model_copy(update={"id": edits.ids.get(state.id, state.id), "type": iri})
