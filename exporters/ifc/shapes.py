"""Meshes as coloured Body representations. A mesh that repeats is written once, as an IfcRepresentationMap."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exporters.bodies import Mesh
from exporters.ifc.model import MAX_LABEL, ORIGIN, Entity, Model

MILLIMETRES = 3  # decimals of a body's coordinates


class StyledMesh(NamedTuple):
    """A mesh in its product's frame, with its IfcSurfaceStyle. The arrays are bytes, so that it can be hashed."""

    points: bytes
    triangles: bytes
    style: Entity


def styled_mesh(
    model: Model, mesh: Mesh, name: str, colour: tuple[float, float, float], decimals: int = MILLIMETRES
) -> StyledMesh:
    """The mesh with rounded coordinates, and a style of this name and RGB colour."""
    red, green, blue = (round(float(share), 4) for share in colour)
    rgb = model.shared("IfcColourRgb", Red=red, Green=green, Blue=blue)
    shading = model.shared("IfcSurfaceStyleShading", SurfaceColour=rgb, Transparency=0.0)
    style = model.shared("IfcSurfaceStyle", Name=name[:MAX_LABEL], Side="BOTH", Styles=(shading,))
    points = mesh.points.round(decimals) + 0.0  # the sum turns -0 into 0, so that equal meshes have equal bytes
    return StyledMesh(points.tobytes(), mesh.triangles.tobytes(), style)


def add_bodies(model: Model, meshes: Sequence[StyledMesh]) -> dict[StyledMesh, Entity]:
    """The IfcProductDefinitionShape of each distinct mesh. One that repeats is mapped, so viewers can instance it."""
    counts = Counter(meshes)
    return {mesh: (add_mapped_body if count > 1 else add_body)(model, mesh) for mesh, count in counts.items()}


def add_body(model: Model, mesh: StyledMesh) -> Entity:
    """An IfcProductDefinitionShape that holds the mesh itself."""
    return body_of(model, [add_face_set(model, mesh)])


def body_of(model: Model, items: list[Entity]) -> Entity:
    """An IfcProductDefinitionShape that holds these face sets."""
    return add_shape(model, _tessellation(model, *items))


def add_mapped_body(model: Model, mesh: StyledMesh, y_scale: float = 1.0) -> Entity:
    """An IfcProductDefinitionShape that shows the mesh by an IfcMappedItem, stretched along its y axis."""
    origin = model.shared("IfcCartesianPoint", Coordinates=ORIGIN)
    if y_scale == 1:
        target = model.shared("IfcCartesianTransformationOperator3D", LocalOrigin=origin)
    else:
        scales = {"Scale": 1.0, "Scale2": round(y_scale, 4), "Scale3": 1.0}
        target = model.shared("IfcCartesianTransformationOperator3DnonUniform", LocalOrigin=origin, **scales)
    item = model.add("IfcMappedItem", MappingSource=model.once(_add_map, mesh), MappingTarget=target)
    return add_shape(model, add_representation(model, model.body_context, "Body", "MappedRepresentation", item))


def add_shape(model: Model, *representations: Entity) -> Entity:
    return model.add("IfcProductDefinitionShape", Representations=representations)


def add_representation(model: Model, context: Entity, identifier: str, kind: str, *items: Entity) -> Entity:
    labels = {"RepresentationIdentifier": identifier, "RepresentationType": kind}
    return model.add("IfcShapeRepresentation", ContextOfItems=context, **labels, Items=items)


def _add_map(model: Model, mesh: StyledMesh) -> Entity:
    mapped = _tessellation(model, add_face_set(model, mesh))
    return model.add("IfcRepresentationMap", MappingOrigin=model.once(Model.axes, ORIGIN), MappedRepresentation=mapped)


def _tessellation(model: Model, *items: Entity) -> Entity:
    return add_representation(model, model.body_context, "Body", "Tessellation", *items)


def add_face_set(model: Model, mesh: StyledMesh, closed: bool = True) -> Entity:
    triangles = np.frombuffer(mesh.triangles, np.intp).reshape(-1, 3) + 1
    points = model.add("IfcCartesianPointList3D", CoordList=np.frombuffer(mesh.points).reshape(-1, 3).tolist())
    item = model.add("IfcTriangulatedFaceSet", Coordinates=points, Closed=closed, CoordIndex=triangles.tolist())
    model.add("IfcStyledItem", Item=item, Styles=[mesh.style])
    return item
