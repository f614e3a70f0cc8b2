"""An inspection's findings, and what they were judged by."""

from collections.abc import Iterator

from exporters.graph.geometry import Geometries
from exporters.graph.turtle import Resource, Term, Value, own
from ontology.inspection import QUANTITIES, Inspection

UNITS = {"mm": Term("unit:M"), "m": Term("unit:M"), "m³": Term("unit:M3")}  # of the stored value; a slope has none


def finding_resources(twin_id: str, inspection: Inspection, origin: Term, geometries: Geometries) -> Iterator[Resource]:
    """`origin` is the activity that measured."""
    name, criteria, control = own(twin_id, "inspection"), inspection.criteria, inspection.control
    facts: dict[str, Value] = {
        "rt:lineSpeed": criteria.speed,
        "rt:speedAssumed": criteria.speed_assumed,
        "rt:limitSet": criteria.limits,
        "rt:outline": criteria.outline,
        "rt:outlineAssumed": criteria.outline_assumed,
        "rt:planAccuracy": control.plan if control else None,
        "rt:heightAccuracy": control.height if control else None,
        "prov:wasInformedBy": origin,
    }
    yield Resource(name, ("rt:Inspection",), facts)
    for each in inspection.findings:
        facts = {
            "rdfs:label": each.text,
            "rt:quantity": each.quantity,
            "rt:verdict": each.verdict,
            "rt:couldBe": each.could_be,
            "rt:foundOn": own(each.track),
            "rt:concerns": own(each.asset) if each.asset else None,
            "rt:chainage": each.chainage,
            "rt:startChainage": each.start,
            "rt:endChainage": each.end,
            "rt:measuredValue": each.value,
            "rt:valueUncertainty": each.sigma,
            "rt:limit": each.limit,
            "rt:valueUnit": UNITS.get(QUANTITIES[each.quantity].unit),
            "prov:wasGeneratedBy": name,
        }
        yield Resource(own(each.id), ("rt:Finding",), facts | geometries.add(each.id, [each.position]))
