"""Each track as an IfcRailwayPart, with its rails, its sleepers and its alignment."""

from typing import NamedTuple

from exporters.ifc import properties, shapes
from exporters.ifc.alignment import add_alignment
from exporters.ifc.facts import AssetPsets
from exporters.ifc.mesh import RunningPlane, rail_meshes, running_plane
from exporters.ifc.model import Entity, Key
from exporters.ifc.project import Project, add_placement, add_railway_part
from exporters.ifc.sleeper_layout import lay_sleepers
from exporters.ifc.sleepers import add_sleepers
from ontology.model import Track

RAIL_COLOUR = (0.45, 0.33, 0.27)  # red, green and blue of weathered steel
RAIL_DECIMALS = 4  # of a metre: the context's precision


class TrackEntities(NamedTuple):
    part: Entity
    alignment: Entity
    gradient_curve: Entity
    rails: list[Entity]


def add_tracks(project: Project, tracks: list[Track], psets: AssetPsets) -> dict[str, TrackEntities]:
    """The entities of each track, by its id."""
    if not tracks:
        return {}
    model, entities = project.model, {}
    planes = [running_plane(track, project.origin) for track in tracks]
    layouts = lay_sleepers(planes, [track.nominal_gauge for track in tracks])
    for track, plane, sleepers in zip(tracks, planes, layouts, strict=True):
        part = add_railway_part(project, Key(track.id), track.name, "LONGITUDINAL", "TRACK")
        properties.add_track_psets(model, part, track)
        psets.add_facts(part, track)
        alignment, curve = add_alignment(project, track)
        rails = _add_rails(project, track, plane, part)
        key = model.key(part, "references")
        model.rooted("IfcRelReferencedInSpatialStructure", key, RelatedElements=[alignment], RelatingStructure=part)
        project.contents[part] += [*rails, *add_sleepers(project, track, part.ObjectPlacement, sleepers)]
        project.parts[project.root].append(alignment)
        entities[track.id] = TrackEntities(part, alignment, curve, rails)
    rails = [rail for each in entities.values() for rail in each.rails]
    key, steel = model.key(project.root, "rail steel"), model.add("IfcMaterial", Name="Rail steel", Category="steel")
    model.rooted("IfcRelAssociatesMaterial", key, RelatedObjects=rails, RelatingMaterial=steel)
    return entities


def _add_rails(project: Project, track: Track, plane: RunningPlane, part: Entity) -> list[Entity]:
    model, rails = project.model, []
    for side, (mesh, length) in rail_meshes(track, plane).items():
        styled = shapes.styled_mesh(model, mesh, "Rail", RAIL_COLOUR, RAIL_DECIMALS)
        rail = model.rooted(
            "IfcRail",
            model.key(part, f"{side} rail"),
            f"{track.name}, {side} rail",
            ObjectPlacement=add_placement(model, part.ObjectPlacement),
            Representation=shapes.add_body(project, styled),
            PredefinedType="RAIL",
        )
        properties.add_rail_psets(model, rail, track, side, length)
        rails.append(rail)
    return rails
