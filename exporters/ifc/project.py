"""What everything in the file stands in: units, contexts, the place on the map, the site and the railway."""

from dataclasses import dataclass
from pathlib import PurePath

from exporters.ifc.step import DERIVED, Rooted, Step, Token, enum
from ontology.manifest import Crs, Manifest

PRECISION = 1e-4  # m: points closer than this are one; mesh coordinates are rounded to it
UNITS = {"LENGTHUNIT": "METRE", "AREAUNIT": "SQUARE_METRE", "VOLUMEUNIT": "CUBIC_METRE", "PLANEANGLEUNIT": "RADIAN"}


@dataclass(frozen=True)
class Project:
    """All geometry is written less `origin`, and all placements coincide with the site's."""

    step: Step
    origin: tuple[float, float]
    root: Rooted
    railway: Rooted
    railway_placement: Token
    body_context: Token
    axis_context: Token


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
    aggregate(step, root, "sites", [site])
    aggregate(step, site, "facilities", [railway])
    _add_scans(step, manifest, root)
    return Project(step, origin, root, railway, on_railway, body, axis)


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


def aggregate(step: Step, whole: Rooted, name: str, parts: list[Rooted]) -> None:
    step.root("IfcRelAggregates", whole.child(name), None, whole, parts)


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


def _add_scans(step: Step, manifest: Manifest, project: Rooted) -> None:
    """Name each scan and its hash, but not its folder: the file is made to be passed on."""
    for epoch in manifest.epochs:
        survey = f"Scan of epoch {epoch.number}" + (f", {epoch.date}" if epoch.date else "")
        for i, source in enumerate(epoch.sources):
            name = PurePath(source.path).name
            scan = step.add("IfcDocumentReference", None, f"sha256:{source.sha256}", name, survey, None)
            step.root("IfcRelAssociatesDocument", project.child(f"scan/{epoch.number}/{i}"), None, [project], scan)
