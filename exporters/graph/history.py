"""Each epoch's changes, and each asset's state after each epoch.

Past states have properties of their own, so that no query about the present finds them.
"""

from collections.abc import Iterator, Sequence

from pyoxigraph import NamedNode

from exporters.graph.geometry import Geometries
from exporters.graph.terms import PROV, RDFS, RT, UNIT, Namespace, Properties, Resource, coordinates
from ontology.changes import Change
from ontology.history import Record, State

UNITS = {"m": UNIT.M, "rad": UNIT.RAD, "m3": UNIT.M3}
WITHOUT_STATES = RT.Dropper  # droppers are most of a line's assets, and their changes are reported on their wire


def history_resources(
    base: Namespace, twin_id: str, history: Sequence[Record], geometries: Geometries
) -> Iterator[Resource]:
    """Registrations, changes, asset states and removed assets. `history` has a record for each epoch."""
    last: dict[str, tuple[int, State]] = {}
    for number, record in enumerate(history, 1):
        provenance: Properties = {
            RT.inSurvey: base(twin_id, "survey", number),
            PROV.wasGeneratedBy: base(twin_id, "reconstruction", number),
        }
        if fit := record.registration:
            properties: Properties = {RT.registrationBasis: fit.basis, RT.anchorCount: fit.anchors}
            properties |= {
                RT.largestShift: fit.largest_shift,
                RT.registrationResidual: fit.residual if fit.anchors else None,
            }
            yield Resource(base(twin_id, "survey", number), (), properties)
        for change in record.changes:
            details = {base(change.id, "detail", n): fact for n, fact in enumerate(change.facts.items(), 1)}
            properties = provenance | _change(base, change, geometries) | {RT.hasDetail: list(details)}
            yield Resource(base(change.id), (RT.Change,), properties)
            for detail, (name, value) in details.items():
                yield Resource(detail, (), {RT.detailName: name, RT.detailValue: value})
        for state in record.states:
            main_class = NamedNode(state.type) if state.type else RT.Track
            if main_class != WITHOUT_STATES:
                earlier = base(state.id, "state", last[state.id][0]) if state.id in last else None
                properties = provenance | _state(base, state) | {RT.thenClass: main_class, PROV.wasRevisionOf: earlier}
                yield Resource(base(state.id, "state", number), (RT.AssetState,), properties)
            last[state.id] = number, state
    for number, state in last.values():
        if number < len(history):
            properties = {RT.id: state.id, RT.lastName: state.name}
            properties[PROV.wasInvalidatedBy] = base(twin_id, "reconstruction", number + 1)
            yield Resource(base(state.id), (RT.FormerAsset,), properties)


def _change(base: Namespace, change: Change, geometries: Geometries) -> Properties:
    start, end = change.stations or (None, None)
    first, last = change.chainage or (None, None)
    return {
        RDFS.label: f"{change.name} {change.change}",
        RT.change: change.change,
        RT.changedKind: change.kind,
        RT.changedName: change.name,
        RT.changedAsset: base(change.asset) if change.asset else None,
        RT.changedPart: [*map(base, change.parts)],
        RT.size: change.size,
        RT.levelOfDetection: change.level_of_detection,
        RT.sizeUnit: UNITS[change.unit] if change.unit else None,
        RT.alongTrack: base(change.track) if change.track else None,
        RT.fromStation: start,
        RT.toStation: end,
        RT.startChainage: first,
        RT.endChainage: last,
        **coordinates(change.position),
        **geometries.add(change.id, [change.position]),
    }


def _state(base: Namespace, state: State) -> Properties:
    x, y, z = state.position
    properties: Properties = {PROV.specializationOf: base(state.id), RT.thenName: state.name}
    properties |= {RT.thenX: x, RT.thenY: y, RT.thenZ: z}
    return properties | {RT(f"then{name[0].upper()}{name[1:]}"): value for name, value in state.measures.items()}
