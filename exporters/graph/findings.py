"""An inspection's findings and trends, and the criteria that they were judged by."""

from collections.abc import Iterator

from pyoxigraph import Literal, NamedNode

from exporters.graph.context import Context
from exporters.graph.terms import PROV, RDFS, RT, UNIT, Properties, Resource
from ontology.inspection import QUANTITIES, Defect, Inspection, Trend

UNITS = {"mm": UNIT.M, "m": UNIT.M, "m³": UNIT.M3}  # of the stored value; a slope has none


def finding_resources(graph: Context, inspection: Inspection, epoch: int) -> Iterator[Resource]:
    """The inspection after an epoch, its open and closed findings, and its trends."""
    subject, criteria, control = graph.of_twin("inspection"), inspection.criteria, inspection.control
    properties: Properties = {
        RT.lineSpeed: criteria.speed,
        RT.speedAssumed: criteria.speed_assumed,
        RT.limitSet: criteria.limits,
        RT.outline: criteria.outline,
        RT.outlineAssumed: criteria.outline_assumed,
        RT.planAccuracy: control.plan if control else None,
        RT.heightAccuracy: control.height if control else None,
        PROV.wasInformedBy: graph.of_twin("reconstruction", epoch),
    }
    yield Resource(subject, (RT.Inspection,), properties)
    for kind, findings in (RT.Finding, inspection.findings), (RT.ClosedFinding, inspection.closed):
        for rank, finding in enumerate(findings, 1):
            properties = _assessment(graph, finding, subject) | _finding(graph, finding) | {RT.rank: rank}
            yield Resource(graph.node(finding.id), (kind,), properties)
    for trend in inspection.trends:
        values = {graph.node(trend.id, "value", each.epoch): each for each in trend.observed}
        properties = {
            RT.yearlyRate: trend.rate,
            RT.rateUncertainty: trend.sigma,
            RT.limitLevel: trend.level,
            RT.reachesLimitOn: trend.reaches,
            RT.fittedTo: list(values),
        }
        yield Resource(graph.node(trend.id), (RT.Trend,), _assessment(graph, trend, subject) | properties)
        for node, each in values.items():
            properties = {RT.inSurvey: graph.of_twin("survey", each.epoch), RT.surveyDate: each.date}
            properties |= {RT.measuredValue: each.value, RT.valueUncertainty: each.sigma}
            yield Resource(node, (RT.TrendValue,), properties)


def _assessment(graph: Context, item: Defect | Trend, inspection: NamedNode) -> Properties:
    """What findings and trends share: the quantity, the place and the limit."""
    return {
        RDFS.label: item.text,
        RT.quantity: item.quantity,
        RT.foundOn: graph.node(item.track),
        RT.concerns: graph.node(item.asset) if item.asset else None,
        RT.chainage: item.chainage,
        RT.startChainage: item.start,
        RT.endChainage: item.end,
        RT.limit: item.limit,
        RT.valueUnit: UNITS.get(QUANTITIES[item.quantity].unit),
        PROV.wasGeneratedBy: inspection,
        **graph.geometry(item.id, [item.position]),
    }


def _finding(graph: Context, finding: Defect) -> Properties:
    """A finding's verdict, value and life."""
    epochs = {
        RT.firstSeenIn: finding.first_epoch,
        RT.openedIn: finding.opened_epoch,
        RT.lastConfirmedIn: finding.last_epoch,
        RT.closedIn: finding.closed_epoch,
    }
    return {
        RT.verdict: finding.verdict,
        RT.judgedAtSpeed: finding.speed,
        RT.alsoShows: [Literal(other.text) for other in finding.also],
        RT.couldBe: finding.could_be,
        RT.measuredValue: finding.value,
        RT.valueUncertainty: finding.sigma,
        RT.firstSeenOn: finding.first_seen,
        RT.lastConfirmedOn: finding.last_confirmed,
        RT.closedOn: finding.closed,
        **{predicate: graph.of_twin("survey", number) for predicate, number in epochs.items() if number},
    }
