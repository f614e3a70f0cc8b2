"""What everything in the file stands in: units, contexts, the place on the map, the site and the railway."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from exporters.ifc.step import DERIVED, Rooted, Step, Token, enum
from ontology.alignment import Floats
from ontology.findings import Point
from ontology.manifest import Crs, Manifest

PRECISION = 1e-4  # m: points closer than this are one; mesh coordinates are rounded to it
UNITS = {"LENGTHUNIT": "METRE", "AREAUNIT": "SQUARE_METRE", "VOLUMEUNIT": "CUBIC_METRE", "PLANEANGLEUNIT": "RADIAN"}


class Frame(NamedTuple):
    """Upright, with its x axis towards `heading`."""

    at: Point
    heading: float = 0.0

    def own(self, points: Floats) -> Floats:
        """The twin's points in this frame."""
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return (points - self.at) @ np.array(((cos, -sin, 0.0), (sin, cos, 0.0), (0.0, 0.0, 1.0)))


@dataclass(frozen=True)
class Project:
    """All geometry is written less `origin`. The railway and its own parts are placed as the site is."""

    step: Step
    origin: tuple[float, float]
    root: Rooted
    site: Rooted
    railway: Rooted
    railway_placement: Token
    body_context: Token
    axis_context: Token
    maps: dict[tuple, Token] = field(default_factory=dict)  # the shared shapes written so far
    # Gathered until the end, since some readers follow only a whole's first relation of each kind.
    parts: defaultdict[Rooted, list[Rooted]] = field(default_factory=lambda: defaultdict(list))
    contents: defaultdict[Rooted, list[Rooted | Token]] = field(default_factory=lambda: defaultdict(list))

    @property
    def frame(self) -> Frame:
        return Frame((*self.origin, 0.0))

    def finish(self) -> None:
        for whole, parts in self.parts.items():
            self.step.root("IfcRelAggregates", whole.child("parts"), None, whole, parts)
        for space, elements in self.contents.items():
            self.step.root("IfcRelContainedInSpatialStructure", space.child("contents"), None, elements, space)
        self.step.finish()


def add_project(step: Step, manifest: Manifest, origin: tuple[float, float]) -> Project:
    """The origin goes into the map conversion or, where there is no map, into the site's placement."""
    units = {kind: step.add("IfcSIUnit", DERIVED, enum(kind), None, enum(name)) for kind, name in UNITS.items()}
    model = step.add("IfcGeometricRepresentationContext", None, "Model", 3, PRECISION, add_frame(step), None)
    inherited = [DERIVED] * 4
    body, axis = (
        step.add(
            "IfcGeometricRepresentationSubContext", name, "Model", *inherited, model, None, enum("MODEL_VIEW"), None
        )
        for name in ("Body", "Axis")
    )
    if manifest.crs:
        crs = _add_crs(step, manifest.crs, units["LENGTHUNIT"])
        step.add("IfcMapConversion", model, crs, *origin, 0.0, 1.0, 0.0, 1.0)
    assignment = step.add("IfcUnitAssignment", list(units.values()))
    root = step.root("IfcProject", (manifest.id, ""), "Railway twin", None, None, None, [model], assignment)

    on_site = add_placement(step, None, (0.0, 0.0, 0.0) if manifest.crs else (*origin, 0.0))
    on_railway = add_placement(step, on_site)
    site = step.root("IfcSite", root.child("site"), "Site", None, on_site, None, None, enum("ELEMENT"), *[None] * 5)
    railway = step.root(
        "IfcRailway", root.child("railway"), "Railway", None, on_railway, None, None, enum("ELEMENT"), None
    )
    project = Project(step, origin, root, site, railway, on_railway, body, axis)
    project.parts[root].append(site)
    project.parts[site].append(railway)
    return project


def add_frame(step: Step, at: tuple[float, ...] = (0.0, 0.0, 0.0), *directions: tuple[float, ...]) -> Token:
    """A frame in 2D with its x direction, or in 3D with its z and x directions; by default, those of the axes."""
    axes = [step.add("IfcDirection", direction) for direction in directions]
    unset = [None] * (len(at) - 1 - len(axes))
    return step.add(f"IfcAxis2Placement{len(at)}D", step.add("IfcCartesianPoint", at), *axes, *unset)


def add_placement(step: Step, parent: Token | None, at: tuple[float, float, float] = (0.0, 0.0, 0.0)) -> Token:
    return step.add("IfcLocalPlacement", parent, add_frame(step, at))


def add_shape(step: Step, *views: tuple[Token, str, str, Token]) -> Token:
    """A product's shape from views of (context, identifier, type, item)."""
    shapes = [step.add("IfcShapeRepresentation", *view, [item]) for *view, item in views]
    return step.add("IfcProductDefinitionShape", None, None, shapes)


def add_part(project: Project, key: tuple[str, str], name: str, usage: str, kind: str) -> tuple[Rooted, Token]:
    """An IfcRailwayPart of the railway, and its placement."""
    placement, kinds = add_placement(project.step, project.railway_placement), map(enum, ("ELEMENT", usage, kind))
    part = project.step.root("IfcRailwayPart", key, name, None, placement, None, None, *kinds)
    project.parts[project.railway].append(part)
    return part, placement


def _add_crs(step: Step, crs: Crs, metre: Token) -> Token:
    """By EPSG codes where they say it all. IFC allows well-known text only in place of a code, not beside it."""
    uncoded_heights = crs.vertical_epsg is None and crs.wkt.startswith(("COMPOUNDCRS", "COMPD_CS"))
    coded = crs.epsg is not None and not uncoded_heights
    heights = f"EPSG:{crs.vertical_epsg}" if crs.vertical_epsg else None
    system = step.add(
        "IfcProjectedCRS", f"EPSG:{crs.epsg}" if coded else "WKT", crs.name, None, heights, None, None, metre
    )
    if not coded:
        step.add("IfcWellKnownText", crs.wkt, system)
    return system
