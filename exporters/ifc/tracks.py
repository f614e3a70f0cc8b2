"""Each track as a part of the railway, with its rails, its sleepers and its alignment."""

from typing import NamedTuple

from exporters.ifc import properties, shapes
from exporters.ifc.alignment import add_alignment
from exporters.ifc.facts import Describer
from exporters.ifc.mesh import Bed, rail_meshes, track_bed
from exporters.ifc.project import Project, add_part, add_placement
from exporters.ifc.sleeper_layout import lay_sleepers
from exporters.ifc.sleepers import add_sleepers
from exporters.ifc.step import Rooted, Token, enum, table
from ontology.model import Track

RAIL_COLOUR = (0.45, 0.33, 0.27)  # red, green and blue of weathered steel


class WrittenTrack(NamedTuple):
    part: Rooted
    alignment: Rooted
    curve: Token  # the gradient curve
    rails: list[Rooted]


def add_tracks(project: Project, tracks: list[Track], describer: Describer) -> dict[str, WrittenTrack]:
    """By track id."""
    if not tracks:
        return {}
    step, written = project.step, {}
    beds = [track_bed(track, project.origin) for track in tracks]
    laid = lay_sleepers(beds, [track.nominal_gauge for track in tracks])
    for track, bed, sleepers in zip(tracks, beds, laid, strict=True):
        part, placement = add_part(project, (track.id, ""), track.name, "LONGITUDINAL", "TRACK")
        properties.describe_track(step, part, track)
        describer.add_facts(part, track)
        alignment, curve = add_alignment(project, track)
        rails = _add_rails(project, track, bed, part, placement)
        step.root("IfcRelReferencedInSpatialStructure", part.child("references"), None, [alignment], part)
        project.contents[part] += [*rails, *add_sleepers(project, track, part, placement, sleepers)]
        project.parts[project.root].append(alignment)
        written[track.id] = WrittenTrack(part, alignment, curve, rails)
    steel, rails = step.add("IfcMaterial", "Rail steel", None, "steel"), [r for t in written.values() for r in t.rails]
    step.root("IfcRelAssociatesMaterial", project.root.child("rail steel"), None, rails, steel)
    return written


def _add_rails(project: Project, track: Track, bed: Bed, part: Rooted, parent: Token) -> list[Rooted]:
    step, rails = project.step, []
    meshes, triangles = rail_meshes(track, bed)
    faces, style = shapes.faces(triangles), shapes.add_style(step, "Rail", RAIL_COLOUR)
    for side, mesh in meshes.items():
        shape = shapes.add_body(
            step, shapes.add_mesh(project, shapes.Drawing(table(mesh.points, "%.4f"), faces, style))
        )
        name, placement = f"{track.name}, {side} rail", add_placement(step, parent)
        rail = step.root("IfcRail", part.child(f"{side} rail"), name, None, placement, shape, None, enum("RAIL"))
        properties.describe_rail(step, rail, track, side, mesh.length)
        rails.append(rail)
    return rails
