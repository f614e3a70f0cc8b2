"""Each epoch's changes, and each asset's state after each epoch.

Past states have properties of their own, so that no query about the present finds them.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from pyoxigraph import NamedNode

from exporters.graph.context import Context
from exporters.graph.pieces import Part
from exporters.graph.terms import PROV, RDFS, RT, UNIT, Properties, Resource, coordinates
from ontology.changes import Change
from ontology.history import Record, State

UNITS = {"m": UNIT.M, "rad": UNIT.RAD, "m3": UNIT.M3}
WITHOUT_STATES = RT.Dropper  # droppers are most of a line's assets, and their changes are reported on their wire


def history_resources(graph: Context, history: Sequence[Record]) -> Iterator[Resource]:
    """Registrations, changes and removed assets. `history` has a record for each epoch."""
    last: dict[str, tuple[int, State]] = {}
    for number, record in enumerate(history, 1):
        if fit := record.registration:
            properties: Properties = {RT.registrationBasis: fit.basis, RT.largestShift: fit.largest_shift}
            properties |= {RT.anchorCount: fit.anchors, RT.registrationResidual: fit.residual if fit.anchors else None}
            yield Resource(graph.of_twin("survey", number), (), properties)
        for change in record.changes:
            details = {graph.node(change.id, "detail", n): fact for n, fact in enumerate(change.facts.items(), 1)}
            properties = _provenance(graph, number) | _change(graph, change) | {RT.hasDetail: list(details)}
            yield Resource(graph.node(change.id), (RT.Change,), properties)
            for detail, (name, value) in details.items():
                yield Resource(detail, (), {RT.detailName: name, RT.detailValue: value})
        last |= {state.id: (number, state) for state in record.states}
    for number, state in last.values():
        if number < len(history):
            properties = {RT.id: state.id, RT.lastName: state.name}
            properties[PROV.wasInvalidatedBy] = graph.of_twin("reconstruction", number + 1)
            yield Resource(graph.node(state.id), (RT.FormerAsset,), properties)


def state_parts(history: Sequence[Record]) -> Iterator[Part]:
    """For each epoch, the assets' states after it."""
    last: dict[str, int] = {}
    for number, record in enumerate(history, 1):
        states = [state for state in record.states if state.type != WITHOUT_STATES.value]
        yield partial(_states, number=number, states=states, earlier=[last.get(state.id) for state in states])
        last |= {state.id: number for state in states}


def _states(graph: Context, number: int, states: list[State], earlier: list[int | None]) -> Iterator[Resource]:
    """`earlier` has the number of the epoch that each one's last state is of."""
    provenance = _provenance(graph, number)
    for state, before in zip(states, earlier, strict=True):
        revised = graph.node(state.id, "state", before) if before else None
        properties = provenance | {PROV.specializationOf: graph.node(state.id), PROV.wasRevisionOf: revised}
        properties |= {RT.thenName: state.name, RT.thenClass: NamedNode(state.type) if state.type else RT.Track}
        for name, value in (dict(zip("xyz", state.position, strict=True)) | state.measures).items():
            properties[getattr(RT, f"then{name[0].upper()}{name[1:]}")] = value
        yield Resource(graph.node(state.id, "state", number), (RT.AssetState,), properties)


def _provenance(graph: Context, number: int) -> Properties:
    return {RT.inSurvey: graph.of_twin("survey", number), PROV.wasGeneratedBy: graph.of_twin("reconstruction", number)}


def _change(graph: Context, change: Change) -> Properties:
    start, end = change.stations or (None, None)
    first, last = change.chainage or (None, None)
    return {
        RDFS.label: f"{change.name} {change.change}",
        RT.change: change.change,
        RT.changedKind: change.kind,
        RT.changedName: change.name,
        RT.changedAsset: graph.node(change.asset) if change.asset else None,
        RT.changedPart: [*map(graph.node, change.parts)],
        RT.size: change.size,
        RT.levelOfDetection: change.level_of_detection,
        RT.sizeUnit: UNITS[change.unit] if change.unit else None,
        RT.alongTrack: graph.node(change.track) if change.track else None,
        RT.fromStation: start,
        RT.toStation: end,
        RT.startChainage: first,
        RT.endChainage: last,
        **coordinates(change.position),
        **graph.geometry(change.id, [change.position]),
    }
