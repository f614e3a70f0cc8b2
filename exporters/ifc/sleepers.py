"""Sleepers as instances of one shape, marked as assumed."""

import numpy as np

from exporters.bodies import bar_mesh
from exporters.ids import numbered_ids
from exporters.ifc import properties, shapes
from exporters.ifc.project import Project
from exporters.ifc.sleeper_layout import SPACING, Sleepers
from exporters.ifc.step import Rooted, Token, table
from ontology.findings import Bar
from ontology.model import Track
from ontology.rails import nearest_section

WIDTH, HEIGHT = 0.26, 0.20  # m, between those of timber and of concrete
COLOUR = (0.62, 0.60, 0.56)
ASSUMED = "Assumed, not measured: evenly spaced sleepers of a usual size under the measured rails. Do not count them."
TEMPLATE = (
    "IFCCARTESIANPOINT((%.3f,%.3f,%.3f))",
    "IFCDIRECTION((%.4f,%.4f,%.4f))",
    "IFCDIRECTION((%.4f,%.4f,%.4f))",
    "IFCAXIS2PLACEMENT3D(#(0),#(1),#(2))",
    "IFCLOCALPLACEMENT(%s,#(3))",
    "IFCTRACKELEMENT('%s',$,'Sleeper %d (assumed)',$,$,#(4),%s,$,.SLEEPER.)",
)


def add_sleepers(project: Project, track: Track, part: Rooted, parent: Token, sleepers: Sleepers) -> list[Token]:
    """Each has x along the track, y to the left and its origin in the middle of its top."""
    if not len(sleepers.numbers):
        return []
    step, drop = project.step, nearest_section(track.head_width).height
    origins = sleepers.centre + sleepers.left * sleepers.ends.mean(1, keepdims=True) - sleepers.up * drop
    lengths = np.ptp(sleepers.ends, axis=1).round(2).tolist()
    source = _add_shape(project, sleepers.length)
    bodies = {
        length: shapes.add_body(step, shapes.add_instance(project, source, length / sleepers.length))
        for length in sorted(set(lengths))
    }
    frames = np.column_stack([origins, sleepers.up, np.cross(sleepers.left, sleepers.up)]).T.tolist()
    numbers = (sleepers.numbers + 1).tolist()
    ids, shown = numbered_ids(track.id, "sleepers", numbers), [bodies[length] for length in lengths]
    elements = step.repeat(TEMPLATE, zip(*frames, [parent] * len(ids), ids, numbers, shown, strict=True))
    owner = part._replace(part="sleepers")
    properties.add_set(step, owner, "Pset_Uncertainty", properties.uncertainty("INTERPRETATION", ASSUMED), elements)
    assumed = properties.label("assumed")
    values: properties.Values = {"PositionBasis": assumed, "SizeBasis": assumed, "Spacing": properties.length(SPACING)}
    properties.add_set(step, owner, "Railtwin_Sleeper", values, elements)
    return elements


def _add_shape(project: Project, length: float) -> Token:
    """Tracks of one gauge share it."""
    mesh = bar_mesh(Bar(axis=[(0, -length / 2, -HEIGHT / 2), (0, length / 2, -HEIGHT / 2)], width=WIDTH, depth=HEIGHT))
    style = shapes.add_style(project.step, "Sleeper", COLOUR)
    return shapes.add_map(project, shapes.Drawing(table(mesh.points, "%.3f"), shapes.faces(mesh.triangles), style))
