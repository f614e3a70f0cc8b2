"""The last survey's changes: a mark at the place of each, a property set on what it befell, and a group of them all."""

from collections import defaultdict
from collections.abc import Sequence

from exporters.ifc import properties
from exporters.ifc.placements import add_local
from exporters.ifc.project import Frame, Project
from exporters.ifc.properties import Values, label, length, measure
from exporters.ifc.step import Rooted, enum, typed
from ontology.changes import Change

MEASURES = {"m": "IfcLengthMeasure", "rad": "IfcPlaneAngleMeasure", "m3": "IfcVolumeMeasure", None: "IfcReal"}


def add_changes(project: Project, epoch: int, changes: Sequence[Change], products: list[Rooted]) -> None:
    """A removed asset has only its mark. A track may have several changes, so an asset's own set sums them up."""
    if not changes:
        return
    step, by_id = project.step, {product.asset: product for product in products if not product.part}
    number: Values = {"Epoch": typed("IfcInteger", epoch)}
    marks, befallen = [], defaultdict[Rooted, list[str]](list)
    for change in changes:
        placement = add_local(project, Frame(change.position), project.railway_placement, project.frame)
        name = f"{change.name} {change.change}"
        mark = step.root("IfcAnnotation", (change.id, ""), name, "Change", placement, None, enum("USERDEFINED"))
        properties.add_set(step, mark, "Railtwin_Change", number | _values(change))
        marks.append(mark)
        if change.asset in by_id:
            step.root("IfcRelAssignsToProduct", mark.child("asset"), None, [mark], None, by_id[change.asset])
        for asset in change.asset, *change.parts:
            if asset in by_id:
                befallen[by_id[asset]].append(change.change)
    for product, words in befallen.items():
        properties.add_set(step, product, "Railtwin_Change", number | {"Change": label("; ".join(sorted(set(words))))})
    project.contents[project.railway] += marks
    group = step.root("IfcGroup", project.root.child(f"changes {epoch}"), f"Changes of survey {epoch}", "Changes")
    step.root("IfcRelAssignsToGroup", group.child("members"), None, [*marks, *befallen], None, group)


def _values(change: Change) -> Values:
    values: Values = {"Change": label(change.change), "Kind": label(change.kind)}
    if change.asset:
        values["AssetId"] = typed("IfcIdentifier", change.asset)
    for name, size in ("Size", change.size), ("LevelOfDetection", change.level_of_detection):
        if size is not None:
            values[name] = measure(MEASURES[change.unit], size)
    if change.stations:
        values |= {"FromStation": length(change.stations[0]), "ToStation": length(change.stations[1])}
    if change.chainage:
        values |= {"FromChainage": length(change.chainage[0]), "ToChainage": length(change.chainage[1])}
    return values
