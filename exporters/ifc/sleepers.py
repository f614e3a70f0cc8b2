"""Sleepers as IfcTrackElements that share one mesh, marked as assumed."""

import numpy as np

from exporters.bodies import bar_mesh
from exporters.ids import numbered_ids
from exporters.ifc import shapes
from exporters.ifc.model import Entity, Key, Model
from exporters.ifc.project import Project
from exporters.ifc.properties import add_pset, label, length, uncertainty
from exporters.ifc.sleeper_layout import SPACING, Sleepers
from ontology.alignment import Floats
from ontology.findings import Bar
from ontology.model import Track
from ontology.rails import nearest_section

WIDTH, HEIGHT = 0.26, 0.20  # m, between those of timber and of concrete
COLOUR = (0.62, 0.60, 0.56)
DIRECTION_DECIMALS = 4  # moves a sleeper's end by under 0.1 mm
ASSUMED = "Assumed, not measured: evenly spaced sleepers of a usual size under the measured rails. Do not count them."


def add_sleepers(project: Project, track: Track, parent: Entity, sleepers: Sleepers) -> list[Entity]:
    """A track's sleepers. Each has x along the track, y to the left and its origin in the middle of its top."""
    if not len(sleepers.numbers):
        return []
    model, rail_height, half = project.model, nearest_section(track.head_width).height, sleepers.length / 2
    bar = Bar(axis=[(0, -half, -HEIGHT / 2), (0, half, -HEIGHT / 2)], width=WIDTH, depth=HEIGHT)
    mesh = shapes.styled_mesh(model, bar_mesh(bar), "Sleeper", COLOUR)
    lengths = np.ptp(sleepers.ends, axis=1).round(2).tolist()
    bodies = {each: shapes.add_mapped_body(project, mesh, each / sleepers.length) for each in sorted(set(lengths))}
    origins = sleepers.centre + sleepers.left * sleepers.ends.mean(1, keepdims=True) - sleepers.up * rail_height
    key, numbers, count = Key(track.id, "sleepers"), (sleepers.numbers + 1).tolist(), len(lengths)
    axes = model.add_many(
        "IfcAxis2Placement3D",
        count,
        Location=model.add_many("IfcCartesianPoint", count, Coordinates=origins.round(shapes.MILLIMETRES).tolist()),
        Axis=_add_directions(model, sleepers.up),
        RefDirection=_add_directions(model, np.cross(sleepers.left, sleepers.up)),
    )
    placements = model.add_many("IfcLocalPlacement", count, PlacementRelTo=[parent] * count, RelativePlacement=axes)
    elements = model.add_many(
        "IfcTrackElement",
        count,
        GlobalId=numbered_ids(track.id, key.part, numbers),
        Name=[f"Sleeper {number} (assumed)" for number in numbers],
        ObjectPlacement=placements,
        Representation=[bodies[each] for each in lengths],
        PredefinedType=["SLEEPER"] * count,
    )
    add_pset(model, key, "Pset_Uncertainty", uncertainty("INTERPRETATION", ASSUMED), elements)
    values = {"PositionBasis": label("assumed"), "SizeBasis": label("assumed"), "Spacing": length(SPACING)}
    add_pset(model, key, "Railtwin_Sleeper", values, elements)
    return elements


def _add_directions(model: Model, vectors: Floats) -> list[Entity]:
    """An IfcDirection for each unit vector (n, 3). Those that round alike share one."""
    distinct, rows = np.unique(vectors.round(DIRECTION_DECIMALS) + 0.0, axis=0, return_inverse=True)
    directions = model.add_many("IfcDirection", len(distinct), DirectionRatios=distinct.tolist())
    return [directions[row] for row in rows.ravel().tolist()]
