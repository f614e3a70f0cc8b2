"""An inspection's findings, and the criteria that they were judged by."""

from collections.abc import Iterator

from exporters.graph.context import Context
from exporters.graph.terms import PROV, RDFS, RT, UNIT, Properties, Resource
from ontology.inspection import QUANTITIES, Inspection

UNITS = {"mm": UNIT.M, "m": UNIT.M, "m³": UNIT.M3}  # of the stored value; a slope has none


def finding_resources(graph: Context, inspection: Inspection) -> Iterator[Resource]:
    """The inspection and each of its findings."""
    subject, criteria, control = graph.of_twin("inspection"), inspection.criteria, inspection.control
    properties: Properties = {
        RT.lineSpeed: criteria.speed,
        RT.speedAssumed: criteria.speed_assumed,
        RT.limitSet: criteria.limits,
        RT.outline: criteria.outline,
        RT.outlineAssumed: criteria.outline_assumed,
        RT.planAccuracy: control.plan if control else None,
        RT.heightAccuracy: control.height if control else None,
        PROV.wasInformedBy: graph.activity,
    }
    yield Resource(subject, (RT.Inspection,), properties)
    for finding in inspection.findings:
        properties = {
            RDFS.label: finding.text,
            RT.quantity: finding.quantity,
            RT.verdict: finding.verdict,
            RT.couldBe: finding.could_be,
            RT.foundOn: graph.node(finding.track),
            RT.concerns: graph.node(finding.asset) if finding.asset else None,
            RT.chainage: finding.chainage,
            RT.startChainage: finding.start,
            RT.endChainage: finding.end,
            RT.measuredValue: finding.value,
            RT.valueUncertainty: finding.sigma,
            RT.limit: finding.limit,
            RT.valueUnit: UNITS.get(QUANTITIES[finding.quantity].unit),
            PROV.wasGeneratedBy: subject,
            **graph.geometry(finding.id, [finding.position]),
        }
        yield Resource(graph.node(finding.id), (RT.Finding,), properties)
