"""The twin's epochs: each survey with its scans as documents, and the last survey's changes."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from exporters.dates import EpochsByDate, dates_of
from exporters.features import numbered
from exporters.ifc.model import MAX_LABEL, Entity, Frame, Model
from exporters.ifc.placements import add_local_placement
from exporters.ifc.properties import Value, Values, add_pset, dated, label, length, measure
from ontology.changes import Change
from ontology.detections import Point
from ontology.manifest import Epoch, Manifest
from ontology.model import Assets

MEASURES = {"m": "IfcLengthMeasure", "rad": "IfcPlaneAngleMeasure", "m3": "IfcVolumeMeasure", None: "IfcReal"}


def add_surveys(model: Model, manifest: Manifest, assets: Assets, products: list[Entity]) -> None:
    """Every survey. Each of `products` refers to those that its asset's measurements are from."""
    epochs = EpochsByDate(manifest)
    measured_in = {asset.id: {epochs[day] for day in dates_of(asset)} for _, asset in numbered(assets)}
    for epoch in manifest.epochs:
        _add_survey(model, epoch, [each for each in products if epoch.number in measured_in[model.paths[each][0]]])


def _add_survey(model: Model, epoch: Epoch, products: list[Entity]) -> None:
    """An IfcAnnotation and the document that `products` refer to. Scans have no folder, since the model is shared."""
    name = f"Survey {epoch.number}"
    survey = model.rooted("IfcAnnotation", (model.project, f"survey {epoch.number}"), name, PredefinedType="SURVEY")
    model.contents[model.site].append(survey)
    values = {
        "Epoch": Value("IfcInteger", epoch.number),
        "ScanCount": Value("IfcInteger", len(epoch.sources)),
        "PointCount": Value("IfcReal", float(sum(source.points for source in epoch.sources))),  # may pass 32 bits
    }
    if epoch.date:
        values |= dated(Date=epoch.date) | {"DateFrom": label(epoch.date_from or "")}
    add_pset(model, survey, "Railtwin_Survey", values)
    title = f"{name}, {epoch.date}" if epoch.date else name
    for i, source in enumerate(epoch.sources):
        file, digest = PurePath(source.path).name[:MAX_LABEL], f"sha256:{source.sha256}"
        scan = model.add("IfcDocumentReference", Identification=digest, Name=file, Description=f"Scan of {title}")
        model.rooted("IfcRelAssociatesDocument", (survey, f"scan {i}"), RelatedObjects=[survey], RelatingDocument=scan)
    identification, objects = f"survey-{epoch.number}", [survey, *products]
    document = model.add("IfcDocumentInformation", Identification=identification, Name=title, Description="Laser scans")
    model.rooted("IfcRelAssociatesDocument", (survey, "assets"), RelatedObjects=objects, RelatingDocument=document)


def add_annotation(model: Model, key: str, name: str, kind: str, position: Point, product: Entity | None) -> Entity:
    """A mark at a place in the twin's coordinates, assigned to the product that it is about."""
    placement = add_local_placement(model, Frame(position), model.railway_placement, model.frame)
    mark = model.rooted(
        "IfcAnnotation", key, name, ObjectType=kind, ObjectPlacement=placement, PredefinedType="USERDEFINED"
    )
    if product is not None:
        model.rooted("IfcRelAssignsToProduct", (mark, "asset"), RelatedObjects=[mark], RelatingProduct=product)
    return mark


def add_changes(model: Model, epoch: int, changes: Sequence[Change], by_id: dict[str, Entity]) -> None:
    """An IfcAnnotation at each change, a property set on each changed asset, and an IfcGroup of them all."""
    if not changes:
        return
    of_epoch = {"Epoch": Value("IfcInteger", epoch)}
    marks, changed = [], defaultdict[Entity, set[str]](set)
    for change in changes:
        name, product = f"{change.name} {change.change}", by_id.get(change.asset or "")
        marks.append(add_annotation(model, change.id, name, "Change", change.position, product))
        add_pset(model, marks[-1], "Railtwin_Change", of_epoch | _change_values(change))
        for asset in change.asset, *change.parts:
            if asset in by_id:
                changed[by_id[asset]].add(change.change)
    for product, kinds in changed.items():
        add_pset(model, product, "Railtwin_Change", of_epoch | {"Change": label("; ".join(sorted(kinds)))})
    model.contents[model.railway] += marks
    key = model.project, f"changes {epoch}"
    group = model.rooted("IfcGroup", key, f"Changes of survey {epoch}", ObjectType="Changes")
    model.rooted("IfcRelAssignsToGroup", (group, "members"), RelatedObjects=[*marks, *changed], RelatingGroup=group)


def _change_values(change: Change) -> Values:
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
