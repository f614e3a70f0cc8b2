"""The project: units, representation contexts, georeferencing, and the spatial structure of site and railway."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from exporters.ifc.model import Entity, Key, Model
from ontology.alignment import Floats
from ontology.findings import Point
from ontology.manifest import Crs, Manifest

PRECISION = 1e-4  # m: points closer than this are one; mesh coordinates are rounded to it
UNITS = {"LENGTHUNIT": "METRE", "AREAUNIT": "SQUARE_METRE", "VOLUMEUNIT": "CUBIC_METRE", "PLANEANGLEUNIT": "RADIAN"}
ORIGIN, UP = (0.0, 0.0, 0.0), (0.0, 0.0, 1.0)


class Frame(NamedTuple):
    """An upright coordinate frame in the twin's CRS, with its x axis `heading` radians from the grid's."""

    origin: Point
    heading: float = 0.0

    def to_local(self, points: Floats) -> Floats:
        """Points (..., 3) of the twin's CRS in this frame."""
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return (points - self.origin) @ np.array(((cos, -sin, 0.0), (sin, cos, 0.0), UP))


@dataclass(frozen=True)
class Project:
    """The entities that all others refer to. Geometry is relative to `origin`, an easting and a northing."""

    model: Model
    origin: tuple[float, float]
    root: Entity
    site: Entity
    railway: Entity
    railway_placement: Entity
    body_context: Entity
    axis_context: Entity
    # Collected until the end, since some readers follow only an entity's first relationship of each kind.
    parts: defaultdict[Entity, list[Entity]] = field(default_factory=lambda: defaultdict(list))
    contents: defaultdict[Entity, list[Entity]] = field(default_factory=lambda: defaultdict(list))

    @property
    def frame(self) -> Frame:
        return Frame((*self.origin, 0.0))

    def add_relationships(self) -> None:
        """Aggregate the collected `parts`, and contain the collected `contents`."""
        model = self.model
        for whole, parts in self.parts.items():
            model.rooted("IfcRelAggregates", model.key(whole, "parts"), RelatingObject=whole, RelatedObjects=parts)
        for space, elements in self.contents.items():
            key = model.key(space, "contents")
            model.rooted("IfcRelContainedInSpatialStructure", key, RelatedElements=elements, RelatingStructure=space)


def add_project(model: Model, manifest: Manifest, origin: tuple[float, float]) -> Project:
    """IfcProject, IfcSite and IfcRailway. `origin` goes into the map conversion, or a local twin's site placement."""
    units = {kind: model.add("IfcSIUnit", UnitType=kind, Name=name) for kind, name in UNITS.items()}
    context = model.add(
        "IfcGeometricRepresentationContext",
        ContextType="Model",
        CoordinateSpaceDimension=3,
        Precision=PRECISION,
        WorldCoordinateSystem=add_axes(model),
    )
    view = {"ContextType": "Model", "ParentContext": context, "TargetView": "MODEL_VIEW"}
    body = model.add("IfcGeometricRepresentationSubContext", ContextIdentifier="Body", **view)
    axis = model.add("IfcGeometricRepresentationSubContext", ContextIdentifier="Axis", **view)
    if manifest.crs:
        crs = _add_crs(model, manifest.crs, units["LENGTHUNIT"])
        shift = {"Eastings": origin[0], "Northings": origin[1], "OrthogonalHeight": 0.0}
        model.add(
            "IfcMapConversion",
            SourceCRS=context,
            TargetCRS=crs,
            **shift,
            XAxisAbscissa=1.0,
            XAxisOrdinate=0.0,
            Scale=1.0,
        )
    key, assignment = Key(manifest.id), model.add("IfcUnitAssignment", Units=list(units.values()))
    root = model.rooted("IfcProject", key, "Railway twin", RepresentationContexts=[context], UnitsInContext=assignment)

    on_site = add_placement(model, None, ORIGIN if manifest.crs else (*origin, 0.0))
    on_railway = add_placement(model, on_site)
    site = model.rooted("IfcSite", model.key(root, "site"), "Site", ObjectPlacement=on_site, CompositionType="ELEMENT")
    key = model.key(root, "railway")
    railway = model.rooted("IfcRailway", key, "Railway", ObjectPlacement=on_railway, CompositionType="ELEMENT")
    project = Project(model, origin, root, site, railway, on_railway, body, axis)
    project.parts[root].append(site)
    project.parts[site].append(railway)
    return project


def add_axes(
    model: Model,
    location: tuple[float, ...] = ORIGIN,
    x: tuple[float, ...] | None = None,
    z: tuple[float, ...] | None = None,
) -> Entity:
    """An IfcAxis2Placement2D or 3D, as `location` is. An axis that is not given is the parent's."""
    return model.add(
        f"IfcAxis2Placement{len(location)}D",
        Location=model.add("IfcCartesianPoint", Coordinates=location),
        Axis=z and model.shared("IfcDirection", DirectionRatios=z),
        RefDirection=x and model.shared("IfcDirection", DirectionRatios=x),
    )


def add_placement(model: Model, parent: Entity | None, location: Point = ORIGIN) -> Entity:
    """An IfcLocalPlacement with the parent's directions."""
    return model.add("IfcLocalPlacement", PlacementRelTo=parent, RelativePlacement=model.once(add_axes, location))


def add_railway_part(project: Project, key: Key, name: str, usage: str, predefined_type: str) -> Entity:
    """An IfcRailwayPart, aggregated to the railway and placed as it is."""
    placement = add_placement(project.model, project.railway_placement)
    types = {"CompositionType": "ELEMENT", "UsageType": usage, "PredefinedType": predefined_type}
    part = project.model.rooted("IfcRailwayPart", key, name, ObjectPlacement=placement, **types)
    project.parts[project.railway].append(part)
    return part


def _add_crs(model: Model, crs: Crs, metre: Entity) -> Entity:
    """An IfcProjectedCRS by EPSG codes if they define it fully, or else by WKT: IFC does not allow both."""
    uncoded_heights = crs.vertical_epsg is None and crs.wkt.startswith(("COMPOUNDCRS", "COMPD_CS"))
    coded = crs.epsg is not None and not uncoded_heights
    name, datum = f"EPSG:{crs.epsg}" if coded else "WKT", f"EPSG:{crs.vertical_epsg}" if crs.vertical_epsg else None
    projected = model.add("IfcProjectedCRS", Name=name, Description=crs.name, VerticalDatum=datum, MapUnit=metre)
    if not coded:
        model.add("IfcWellKnownText", WellKnownText=crs.wkt, CoordinateReferenceSystem=projected)
    return projected
