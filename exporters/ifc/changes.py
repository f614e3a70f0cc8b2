"""The last survey's changes: an IfcAnnotation for each, a property set on each changed asset, and an IfcGroup."""

from collections import defaultdict
from collections.abc import Sequence

from exporters.ifc.model import Entity, Key
from exporters.ifc.placements import add_local_placement
from exporters.ifc.project import Frame, Project
from exporters.ifc.properties import Value, Values, add_pset, label, length, measure
from ontology.changes import Change

MEASURES = {"m": "IfcLengthMeasure", "rad": "IfcPlaneAngleMeasure", "m3": "IfcVolumeMeasure", None: "IfcReal"}


def add_changes(project: Project, epoch: int, changes: Sequence[Change], products: list[Entity]) -> None:
    """Mark the changes. A removed asset has only its annotation; another's own set lists all its changes."""
    if not changes:
        return
    model, of_epoch = project.model, {"Epoch": Value("IfcInteger", epoch)}
    by_id = {key.asset: product for product in products if not (key := model.keys[product]).part}
    marks, changed = [], defaultdict[Entity, set[str]](set)
    for change in changes:
        placement = add_local_placement(project, Frame(change.position), project.railway_placement, project.frame)
        attributes = {"ObjectType": "Change", "ObjectPlacement": placement, "PredefinedType": "USERDEFINED"}
        mark = model.rooted("IfcAnnotation", Key(change.id), f"{change.name} {change.change}", **attributes)
        add_pset(model, mark, "Railtwin_Change", of_epoch | _values(change))
        marks.append(mark)
        if change.asset in by_id:
            key = model.key(mark, "asset")
            model.rooted("IfcRelAssignsToProduct", key, RelatedObjects=[mark], RelatingProduct=by_id[change.asset])
        for asset in change.asset, *change.parts:
            if asset in by_id:
                changed[by_id[asset]].add(change.change)
    for product, kinds in changed.items():
        add_pset(model, product, "Railtwin_Change", of_epoch | {"Change": label("; ".join(sorted(kinds)))})
    project.contents[project.railway] += marks
    key = model.key(project.root, f"changes {epoch}")
    group = model.rooted("IfcGroup", key, f"Changes of survey {epoch}", ObjectType="Changes")
    model.rooted(
        "IfcRelAssignsToGroup", model.key(key, "members"), RelatedObjects=[*marks, *changed], RelatingGroup=group
    )


def _values(change: Change) -> Values:
    values: Values = {"Change": label(change.change), "Kind": label(change.kind)}
    if change.asset:
        values["AssetId"] = Value("IfcIdentifier", change.asset)
    for name, size in ("Size", change.size), ("LevelOfDetection", change.level_of_detection):
        if size is not None:
            values[name] = measure(MEASURES[change.unit], size)
    if change.stations:
        values |= {"FromStation": length(change.stations[0]), "ToStation": length(change.stations[1])}
    if change.chainage:
        values |= {"FromChainage": length(change.chainage[0]), "ToChainage": length(change.chainage[1])}
    return values
