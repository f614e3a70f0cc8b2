"""The surveys that the model came from, each as an IfcAnnotation with its scans as documents."""

from pathlib import PurePath

from exporters.ifc.model import MAX_LABEL, Entity
from exporters.ifc.project import Project
from exporters.ifc.properties import Value, Values, add_pset, label
from ontology.manifest import Epoch


def add_surveys(project: Project, epochs: list[Epoch], products: list[Entity]) -> None:
    """An annotation for each epoch. `products` are the state after the last survey, so they refer to that one."""
    for epoch in epochs:
        project.contents[project.site].append(_add_survey(project, epoch, products if epoch is epochs[-1] else []))


def _add_survey(project: Project, epoch: Epoch, products: list[Entity]) -> Entity:
    """The survey's annotation. Scans go by file name and hash, with no folder, since the model is shared."""
    model, name = project.model, f"Survey {epoch.number}"
    key = model.key(project.root, f"survey {epoch.number}")
    survey = model.rooted("IfcAnnotation", key, name, PredefinedType="SURVEY")
    values: Values = {
        "Epoch": Value("IfcInteger", epoch.number),
        "ScanCount": Value("IfcInteger", len(epoch.sources)),
        "PointCount": Value("IfcReal", float(sum(source.points for source in epoch.sources))),  # may pass 32 bits
    }
    if epoch.date:
        values |= {"Date": Value("IfcDate", str(epoch.date)), "DateFrom": label(epoch.date_from or "")}
    add_pset(model, survey, "Railtwin_Survey", values)

    def associate(part: str, document: Entity, *objects: Entity) -> None:
        model.rooted(
            "IfcRelAssociatesDocument", model.key(key, part), RelatedObjects=objects, RelatingDocument=document
        )

    title = f"{name}, {epoch.date}" if epoch.date else name
    for i, source in enumerate(epoch.sources):
        file, digest = PurePath(source.path).name[:MAX_LABEL], f"sha256:{source.sha256}"
        scan = model.add("IfcDocumentReference", Identification=digest, Name=file, Description=f"Scan of {title}")
        associate(f"scan {i}", scan, survey)
    identification = f"survey-{epoch.number}"
    document = model.add("IfcDocumentInformation", Identification=identification, Name=title, Description="Laser scans")
    associate("assets", document, survey, *products)
    return survey
