"""Each track as a part of the railway, with its rails and its alignment."""

from exporters.ifc import properties
from exporters.ifc.alignment import add_alignment
from exporters.ifc.mesh import rail_meshes
from exporters.ifc.project import Project, add_placement, add_shape, aggregate
from exporters.ifc.step import Rooted, Token, enum, table
from ontology.model import Track

RAIL_COLOUR = (0.45, 0.33, 0.27)  # red, green and blue of weathered steel


def add_tracks(project: Project, tracks: list[Track]) -> None:
    if not tracks:
        return
    step = project.step
    shading = step.add("IfcSurfaceStyleShading", step.add("IfcColourRgb", None, *RAIL_COLOUR), 0.0)
    style = step.add("IfcSurfaceStyle", "Rail", enum("BOTH"), [shading])
    parts, alignments, all_rails = [], [], []
    for track in tracks:
        placement = add_placement(step, project.railway_placement)
        kinds = [enum(kind) for kind in ("ELEMENT", "LONGITUDINAL", "TRACK")]
        part = step.root("IfcRailwayPart", (track.id, ""), track.name, None, placement, None, None, *kinds)
        properties.describe_track(step, part, track)
        alignment = add_alignment(project, track)
        rails = _add_rails(project, track, part, placement, style)
        step.root("IfcRelReferencedInSpatialStructure", part.child("references"), None, [alignment], part)
        step.root("IfcRelContainedInSpatialStructure", part.child("contents"), None, rails, part)
        parts.append(part)
        alignments.append(alignment)
        all_rails += rails
    aggregate(step, project.railway, "tracks", parts)
    aggregate(step, project.root, "alignments", alignments)
    steel = step.add("IfcMaterial", "Rail steel", None, "steel")
    step.root("IfcRelAssociatesMaterial", project.root.child("rail steel"), None, all_rails, steel)


def _add_rails(project: Project, track: Track, part: Rooted, parent: Token, style: Token) -> list[Rooted]:
    step, rails = project.step, []
    meshes, triangles = rail_meshes(track, project.origin)
    faces = table(triangles + 1, "%d")
    for side, mesh in meshes.items():
        points = step.add("IfcCartesianPointList3D", table(mesh.points, "%.4f"), None)
        body = step.add("IfcTriangulatedFaceSet", points, None, True, faces, None)
        step.add("IfcStyledItem", body, [style], None)
        shape = add_shape(step, (project.body_context, "Body", "Tessellation", body))
        name, placement = f"{track.name}, {side} rail", add_placement(step, parent)
        rail = step.root("IfcRail", part.child(f"{side} rail"), name, None, placement, shape, None, enum("RAIL"))
        properties.describe_rail(step, rail, track, side, mesh.length)
        rails.append(rail)
    return rails
