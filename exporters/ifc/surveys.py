"""The surveys that the model came from: a record of each, with its scans, tied to what it showed."""

from pathlib import PurePath

from exporters.ifc import properties
from exporters.ifc.project import Project
from exporters.ifc.step import LONGEST_LABEL, Rooted, enum, typed
from ontology.manifest import Epoch


def add_surveys(project: Project, epochs: list[Epoch], assets: list[Rooted]) -> None:
    """The assets are the state after the last survey, so they refer to that one."""
    for epoch in epochs:
        project.contents[project.site].append(_add_survey(project, epoch, assets if epoch is epochs[-1] else []))


def _add_survey(project: Project, epoch: Epoch, assets: list[Rooted]) -> Rooted:
    """Name each scan and its hash, but not its folder: the file is made to be passed on."""
    step, name = project.step, f"Survey {epoch.number}"
    key = project.root.child(f"survey {epoch.number}")
    record = step.root("IfcAnnotation", key, name, None, None, None, enum("SURVEY"))
    values: properties.Values = {
        "Epoch": typed("IfcInteger", epoch.number),
        "ScanCount": typed("IfcInteger", len(epoch.sources)),
        "PointCount": typed("IfcReal", float(sum(source.points for source in epoch.sources))),  # may pass 32 bits
    }
    if epoch.date:
        values |= {"Date": typed("IfcDate", str(epoch.date)), "DateFrom": properties.label(epoch.date_from or "")}
    properties.add_set(step, record, "Railtwin_Survey", values)
    title = f"{name}, {epoch.date}" if epoch.date else name
    for i, source in enumerate(epoch.sources):
        file = PurePath(source.path).name[:LONGEST_LABEL]
        scan = step.add("IfcDocumentReference", None, f"sha256:{source.sha256}", file, f"Scan of {title}", None)
        step.root("IfcRelAssociatesDocument", record.child(f"scan {i}"), None, [record], scan)
    document = step.add("IfcDocumentInformation", f"survey-{epoch.number}", title, "Laser scans", *[None] * 14)
    step.root("IfcRelAssociatesDocument", record.child("assets"), None, [record, *assets], document)
    return record
