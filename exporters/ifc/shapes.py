"""Meshes as coloured IFC bodies. One that is used more than once is written once."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from exporters.bodies import Indices
from exporters.ifc.project import Project
from exporters.ifc.step import LONGEST_LABEL, Step, Token, quoted, table

Colour = tuple[float, float, float]


class Drawing(NamedTuple):
    """A mesh in its product's frame, as text, so that equal ones compare equal."""

    points: Token
    triangles: Token
    style: Token


def add_style(step: Step, name: str, colour: Colour) -> Token:
    rgb = step.shared("IFCCOLOURRGB($,{:.4f},{:.4f},{:.4f})".format(*colour))
    shading = step.shared(f"IFCSURFACESTYLESHADING({rgb},0.)")
    return step.shared(f"IFCSURFACESTYLE({quoted(name[:LONGEST_LABEL])},.BOTH.,({shading}))")


def faces(triangles: Indices) -> Token:
    return _faces(triangles.tobytes())


@lru_cache(maxsize=16)
def _faces(triangles: bytes) -> Token:
    """Most meshes have one of a few lists of triangles."""
    return table(np.frombuffer(triangles, np.intp).reshape(-1, 3) + 1, "%d")


def add_mesh(project: Project, drawing: Drawing) -> Token:
    """The shape representation of a closed mesh."""
    step = project.step
    corners = step.line(f"IFCCARTESIANPOINTLIST3D({drawing.points},$)")
    item = step.line(f"IFCTRIANGULATEDFACESET({corners},$,.T.,{drawing.triangles},$)")
    step.line(f"IFCSTYLEDITEM({item},({drawing.style}),$)")
    return step.line(f"IFCSHAPEREPRESENTATION({project.body_context},'Body','Tessellation',({item}))")


def add_map(project: Project, drawing: Drawing) -> Token:
    """Equal drawings give the same map."""
    if drawing not in project.maps:
        origin, mesh = same_frame(project.step), add_mesh(project, drawing)
        project.maps[drawing] = project.step.line(f"IFCREPRESENTATIONMAP({origin},{mesh})")
    return project.maps[drawing]


def add_instance(project: Project, source: Token, stretch: float = 1.0) -> Token:
    """A shape representation that shows a map, stretched along its y axis."""
    step, origin = project.step, _origin(project.step)
    operator = step.shared(
        f"IFCCARTESIANTRANSFORMATIONOPERATOR3D($,$,{origin},$,$)"
        if stretch == 1
        else f"IFCCARTESIANTRANSFORMATIONOPERATOR3DNONUNIFORM($,$,{origin},1.,$,{stretch:.4f},1.)"
    )
    item = step.line(f"IFCMAPPEDITEM({source},{operator})")
    return step.line(f"IFCSHAPEREPRESENTATION({project.body_context},'Body','MappedRepresentation',({item}))")


def add_body(step: Step, representation: Token) -> Token:
    """What a product refers to as its shape."""
    return step.line(f"IFCPRODUCTDEFINITIONSHAPE($,$,({representation}))")


def same_frame(step: Step) -> Token:
    return step.shared(f"IFCAXIS2PLACEMENT3D({_origin(step)},$,$)")


def _origin(step: Step) -> Token:
    return step.shared("IFCCARTESIANPOINT((0.,0.,0.))")


def add_bodies(project: Project, drawings: Sequence[Drawing]) -> dict[Drawing, Token]:
    """The product shape of each drawing. One that comes more than once is a map, which viewers draw as instances."""
    step, bodies = project.step, {}
    for drawing, count in Counter(drawings).items():
        shown = add_instance(project, add_map(project, drawing)) if count > 1 else add_mesh(project, drawing)
        bodies[drawing] = add_body(step, shown)
    return bodies
