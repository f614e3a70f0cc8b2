"""The ground as an IfcGeographicElement."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

from exporters.bodies import COARSE_GROUND, Mesh
from exporters.ifc import shapes
from exporters.ifc.model import Entity, Model
from exporters.ifc.pieces import add_pieces
from exporters.ifc.properties import add_pset, uncertainty
from exporters.pieces import Workshop

EARTH = 0.52, 0.56, 0.42  # red, green and blue
DECIMALS = 2  # of a metre
BASIS = (
    "The scan's lowest surface on a grid of 2 m. It is good to a few centimetres on the track's bed, and to 0.25 m "
    "beside it. It has holes where the scan did not reach the ground."
)


def add_ground(model: Model, workshop: Workshop, ground: Sequence[partial[Mesh]]) -> None:
    """A face set for each mesh that `ground` orders, in the twin's coordinates."""
    if not (items := [*chain(*add_pieces(model, workshop, _add_mesh, [(order, ()) for order in ground]))]):
        return
    element = model.rooted(
        "IfcGeographicElement",
        (model.site, "ground"),
        "Ground",
        ObjectPlacement=model.placement(model.site.ObjectPlacement),
        Representation=shapes.body_of(model, items),
        ObjectType=COARSE_GROUND,
        PredefinedType="TERRAIN",
    )
    add_pset(model, element, "Pset_Uncertainty", uncertainty("MEASUREMENT", BASIS))
    model.of_type(element, "Ground")
    model.contents[model.site].append(element)


def _add_mesh(model: Model, order: partial[Mesh]) -> list[list[Entity]]:
    points, triangles = order()
    if not len(triangles):
        return []
    mesh = shapes.styled_mesh(model, Mesh(model.frame.to_local(points), triangles), "Ground", EARTH, DECIMALS)
    return [[shapes.add_face_set(model, mesh, closed=False)]]
