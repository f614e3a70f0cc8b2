"""The owner's data in the model: who made it for whom, and each asset's tag, codes and property sets."""

import re
from collections import defaultdict

from exporters.features import numbered
from exporters.ifc.facts import MAX_INTEGER
from exporters.ifc.model import MAX_LABEL, Entity, Model
from exporters.ifc.properties import Value, Values, add_pset, label
from ontology.detections import Fact
from ontology.model import Asset, Assets, Project, Track

DATE = re.compile(r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])")


def owners_sets(asset: Asset | Track) -> dict[str, Values]:
    """By name, the property sets that the owner gave an asset."""
    sets = asset.data.sets if asset.data else {}
    return {name: {key[:MAX_LABEL]: _value(value) for key, value in values.items()} for name, values in sets.items()}


def add_tag(model: Model, product: Entity, tag: str | None) -> None:
    if tag and hasattr(product, "Tag"):
        product.Tag = tag
    elif tag:  # a spatial element, such as a track or a bridge
        add_pset(model, product, "Railtwin_Tag", {"Tag": label(tag)})


def add_owners_data(model: Model, assets: Assets, by_id: dict[str, Entity]) -> None:
    """The classification codes, the actors and the line's name."""
    coded = defaultdict[tuple[str, str], list[Entity]](list)
    for _, asset in numbered(assets):
        for pair in asset.data.classification.items() if asset.data and asset.id in by_id else ():
            coded[pair].append(by_id[asset.id])
    for (system, code), members in coded.items():
        source = model.once(_add_classification, system)
        reference = model.add("IfcClassificationReference", Identification=code, Name=code, ReferencedSource=source)
        key = model.project, f"code {system!r} {code}"
        model.rooted("IfcRelAssociatesClassification", key, RelatedObjects=members, RelatingClassification=reference)
    if assets.project:
        _add_actors(model, assets.project)
    if len(lines := {track.ruler.line for track in assets.tracks}) == 1 and (line := lines.pop()):
        model.railway.Name = line


def _value(value: Fact) -> Value:
    if isinstance(value, str):
        return Value("IfcDate", value) if DATE.fullmatch(value) else label(value)
    if isinstance(value, bool):
        return Value("IfcBoolean", value)
    if isinstance(value, int):
        return Value("IfcInteger", value) if abs(value) < MAX_INTEGER else label(str(value))
    return Value("IfcReal", value)


def _add_classification(model: Model, name: str) -> Entity:
    system = model.add("IfcClassification", Name=name)
    key = model.project, f"classification {name}"
    model.rooted("IfcRelAssociatesClassification", key, RelatedObjects=[model.project], RelatingClassification=system)
    return system


def _add_actors(model: Model, project: Project) -> None:
    """An IfcActor for the client and one for the author, each assigned to the site."""
    firm = model.add("IfcOrganization", Name=project.organisation) if project.organisation else None
    person = model.add("IfcPerson", FamilyName=project.author) if project.author else None
    both = model.add("IfcPersonAndOrganization", ThePerson=person, TheOrganization=firm) if person and firm else None
    client = model.add("IfcOrganization", Name=project.client) if project.client else None
    for role, name, party in (
        ("Author", project.author or project.organisation, both or person or firm),
        ("Client", project.client, client),
    ):
        if party:
            actor = model.rooted("IfcActor", (model.project, role), name, ObjectType=role, TheActor=party)
            model.rooted("IfcRelAssignsToActor", (actor, "site"), RelatedObjects=[model.site], RelatingActor=actor)
