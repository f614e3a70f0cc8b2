"""What each epoch changed, and each asset as each epoch left it.

Past states have properties of their own, so that no query about the present finds them.
"""

from collections.abc import Iterator, Sequence

from exporters.graph.geometry import Geometries
from exporters.graph.turtle import Resource, Term, Value, own, term
from ontology.changes import Change
from ontology.history import Record, State
from ontology.vocabulary import RT

UNITS = {"m": Term("unit:M"), "rad": Term("unit:RAD"), "m3": Term("unit:M3")}
UNFOLLOWED = RT + "Dropper"  # they are most of a line's assets, and their changes are told of their wire


def history_resources(twin_id: str, history: Sequence[Record], geometries: Geometries) -> Iterator[Resource]:
    """`history` has a record for each epoch."""
    last: dict[str, tuple[int, State]] = {}
    classes: dict[str | None, Term] = {None: Term("rt:Track")}
    for number, record in enumerate(history, 1):
        when: dict[str, Value] = {
            "rt:inSurvey": own(twin_id, "survey", number),
            "prov:wasGeneratedBy": own(twin_id, "reconstruction", number),
        }
        if fit := record.registration:
            facts: dict[str, Value] = {"rt:registrationBasis": fit.basis, "rt:anchorCount": fit.anchors}
            facts |= {
                "rt:largestShift": fit.largest_shift,
                "rt:registrationResidual": fit.residual if fit.anchors else None,
            }
            yield Resource(own(twin_id, "survey", number), (), facts)
        for change in record.changes:
            details = [
                Resource(own(change.id, "detail", n), (), {"rt:detailName": name, "rt:detailValue": value})
                for n, (name, value) in enumerate(change.facts.items(), 1)
            ]
            facts = when | _change(change, geometries) | {"rt:hasDetail": [detail.name for detail in details]}
            yield from (Resource(own(change.id), ("rt:Change",), facts), *details)
        for state in record.states:
            if state.type != UNFOLLOWED:
                earlier = own(state.id, "state", last[state.id][0]) if state.id in last else None
                kind = classes.get(state.type) or classes.setdefault(state.type, term(str(state.type)))
                facts = when | _state(state) | {"rt:thenClass": kind, "prov:wasRevisionOf": earlier}
                yield Resource(own(state.id, "state", number), ("rt:AssetState",), facts)
            last[state.id] = number, state
    for number, state in last.values():
        if number < len(history):
            facts = {"rt:id": state.id, "rt:lastName": state.name}
            facts["prov:wasInvalidatedBy"] = own(twin_id, "reconstruction", number + 1)
            yield Resource(own(state.id), ("rt:FormerAsset",), facts)


def _change(change: Change, geometries: Geometries) -> dict[str, Value]:
    start, end = change.stations or (None, None)
    first, last = change.chainage or (None, None)
    return {
        "rdfs:label": f"{change.name} {change.change}",
        "rt:change": change.change,
        "rt:changedKind": change.kind,
        "rt:changedName": change.name,
        "rt:changedAsset": own(change.asset) if change.asset else None,
        "rt:changedPart": [*map(own, change.parts)],
        "rt:size": change.size,
        "rt:levelOfDetection": change.level_of_detection,
        "rt:sizeUnit": UNITS[change.unit] if change.unit else None,
        "rt:alongTrack": own(change.track) if change.track else None,
        "rt:fromStation": start,
        "rt:toStation": end,
        "rt:startChainage": first,
        "rt:endChainage": last,
        **dict(zip(("rt:x", "rt:y", "rt:z"), change.position, strict=True)),
        **geometries.add(change.id, [change.position]),
    }


def _state(state: State) -> dict[str, Value]:
    x, y, z = state.position
    facts: dict[str, Value] = {"prov:specializationOf": Term(f":{state.id}"), "rt:thenName": state.name}
    facts |= {"rt:thenX": x, "rt:thenY": y, "rt:thenZ": z}
    return facts | {f"rt:then{name[0].upper()}{name[1:]}": value for name, value in state.measures.items()}
