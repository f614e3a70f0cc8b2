"""The IFC file under construction: how entities are created, and those that every model starts with."""

import io
import math
import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

import ifcopenshell
import numpy as np

from exporters.ids import global_id
from ontology.alignment import Floats
from ontology.detections import Point
from ontology.manifest import Crs
from ontology.model import Project

SCHEMA = "IFC4X3_ADD2"
MAX_LABEL = 255  # characters in an IfcLabel or IfcIdentifier
PRECISION = 1e-4  # m: points closer than this are one; rail coordinates are rounded to it
UNITS = {"LENGTHUNIT": "METRE", "AREAUNIT": "SQUARE_METRE", "VOLUMEUNIT": "CUBIC_METRE", "PLANEANGLEUNIT": "RADIAN"}
REQUIRED = {  # what a type object must state besides its predefined type
    "IfcFurnitureType": {"AssemblyPlace": "NOTDEFINED"},
    "IfcDoorType": {"OperationType": "NOTDEFINED"},
    "IfcWindowType": {"PartitioningType": "NOTDEFINED"},
}
RELATIONSHIP = re.compile(
    rb"=IFCREL(?:CONTAINEDIN|DEFINESBYTYPE).*"
)  # those that may list a bundle; they have no names
ORIGIN, UP = (0.0, 0.0, 0.0), (0.0, 0.0, 1.0)

Entity: TypeAlias = ifcopenshell.entity_instance
# What a GlobalId is derived from: an asset's id, a rooted entity, or either one with the name of a part of it.
Key: TypeAlias = "str | Entity | tuple[Key, str]"
Vector = tuple[float, ...]


class Frame(NamedTuple):
    """An upright coordinate frame in the twin's CRS, with its x axis `heading` radians from the grid's."""

    origin: Point
    heading: float = 0.0

    def to_local(self, points: Floats) -> Floats:
        """Points (..., 3) of the twin's CRS in this frame."""
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return (points - self.origin) @ np.array(((cos, -sin, 0.0), (sin, cos, 0.0), UP))


class IfcFile:
    """An ifcopenshell file with reproducible bytes. Its entities are valid only while it is alive.

    Text that is spliced in waits in `spool`, an empty file.
    """

    def __init__(self, time_stamp: str, project: Project, spool: IO[bytes]) -> None:
        self._file = ifcopenshell.file(schema=SCHEMA)
        self._made: dict[tuple, Entity] = {}
        self._spool, self._spliced = spool, list[tuple[int, int, int]]()  # first and last number, and size in bytes
        self._bundles: dict[bytes, np.ndarray] = {}  # by the reference to a stand-in, the numbers that it stands for
        self.paths: dict[Entity, tuple[str, str]] = {}  # each rooted entity's asset id, and its part within that asset
        self._file.header.file_description.description = ("ViewDefinition [Alignment-basedView]",)
        header = self._file.header.file_name
        header.name, header.time_stamp = "model.ifc", time_stamp
        header.author, header.organization = (project.author,), (project.organisation,)
        header.preprocessor_version = header.originating_system = f"railtwin - railtwin - {version('railtwin')}"

    def add(self, ifc_class: str, /, **attributes: Any) -> Entity:
        """A new entity, as from `file.create_entity`, whose checks and undo history triple the time."""
        entity = self._file.create(ifc_class)
        for name, value in attributes.items():
            if value is not None:
                entity.set_attribute_value_py(entity.get_argument_index(name), value)
        return entity

    def rooted(self, ifc_class: str, key: Key, name: str | None = None, /, **attributes: Any) -> Entity:
        """A new entity of a subtype of IfcRoot, with the GlobalId of `key`."""
        path = self._path(key)
        entity = self.add(ifc_class, GlobalId=global_id(*path), Name=name[:MAX_LABEL] if name else None, **attributes)
        self.paths[entity] = path
        return entity

    def by_id(self, products: list[Entity]) -> dict[str, Entity]:
        """Those of the `products` that stand for a whole track or asset, by its id."""
        return {self.paths[product][0]: product for product in products if not self.paths[product][1]}

    def typed(self, ifc_type: str, value: str | float) -> Entity:
        """A value of a defined type, such as IfcLengthMeasure, for an attribute that allows several types."""
        entity = self._file.create(ifc_type)
        entity.set_attribute_value_py(0, value)
        return entity

    def once(self, make: Callable[..., Entity], /, *arguments: Hashable, **keywords: Hashable) -> Entity:
        """`make(self, ...)`, memoised: equal arguments share one entity."""
        signature = (make, *arguments, *keywords.items())
        if (entity := self._made.get(signature)) is None:
            entity = self._made[signature] = make(self, *arguments, **keywords)
        return entity

    def shared(self, ifc_class: str, /, **attributes: Hashable) -> Entity:
        return self.once(IfcFile.add, ifc_class, **attributes)

    @property
    def last_number(self) -> int:
        return self._file.get_max_id()

    def splice(
        self, text: bytes, count: int, shown: Mapping[int, tuple[str, tuple[str, str] | None]]
    ) -> dict[int, Entity]:
        """Take the lines of the next `count` entities as they are.

        Returns an empty stand-in for each that is `shown` by its place among them, with its class and its path.
        """
        first, own = self.last_number + 1, dict[int, Entity]()
        if not count:
            return own
        ends = dict.fromkeys((0, count - 1), ("IfcDirection", None))  # by which `write` finds the place
        for place, (ifc_class, path) in sorted((ends | dict(shown)).items()):
            own[place] = self._file.create(ifc_class, first + place)
            if path:
                self.paths[own[place]] = path
        self._spliced.append((first, first + count - 1, self._spool.write(text)))
        return own

    def bundle(self, first: Entity, places: Sequence[int]) -> Entity:
        """Make the stand-in at the first of these places in a piece stand for them all, in relationships."""
        self._bundles[b"#%d" % first.id()] = np.add(places, first.id() - places[0])
        return first

    def to_string(self) -> str:
        """The STEP text, without what was spliced in."""
        return self._file.to_string()

    def write(self, path: Path) -> None:
        """Write the STEP text. On a full disk `file.write` would raise a bare RuntimeError and leave a partial file."""
        text, done = RELATIONSHIP.sub(self._unbundled, self.to_string().encode("ascii")), 0
        self._spool.seek(0)
        with path.open("wb") as file:
            for first, last, size in self._spliced:
                start = text.index(b"\n#%d=" % first, max(done - 1, 0)) + 1
                file.writelines((text[done:start], self._spool.read(size)))
                done = text.index(b"\n", text.index(b"\n#%d=" % last, start - 1) + 1) + 1
            file.write(text[done:])

    def _unbundled(self, relationship: re.Match[bytes]) -> bytes:
        def members(reference: re.Match[bytes]) -> bytes:
            if (numbers := self._bundles.get(reference[0])) is None:
                return reference[0]
            return b",".join([b"#%d"] * len(numbers)) % tuple(numbers.tolist())

        return re.sub(rb"#\d+", members, relationship[0])

    def _path(self, key: Key) -> tuple[str, str]:
        if not isinstance(key, tuple):
            return (key, "") if isinstance(key, str) else self.paths[key]
        asset, part = self._path(key[0])
        return asset, f"{part}/{key[1]}" if part else key[1]


class Model(IfcFile):
    """A georeferenced IfcProject with a site and a railway. Geometry is relative to `origin` (easting, northing)."""

    def __init__(
        self, twin: str, day: str, crs: Crs | None, origin: tuple[float, float], project: Project, spool: IO[bytes]
    ) -> None:
        super().__init__(f"{day}T00:00:00", project, spool)
        self.origin, self.frame = origin, Frame((*origin, 0.0))
        units = {kind: self.add("IfcSIUnit", UnitType=kind, Name=name) for kind, name in UNITS.items()}
        space = {"CoordinateSpaceDimension": 3, "Precision": PRECISION, "WorldCoordinateSystem": self.axes(ORIGIN)}
        context = self.add("IfcGeometricRepresentationContext", ContextType="Model", **space)
        view = {"ContextType": "Model", "ParentContext": context, "TargetView": "MODEL_VIEW"}
        self.body_context = self.add("IfcGeometricRepresentationSubContext", ContextIdentifier="Body", **view)
        self.axis_context = self.add("IfcGeometricRepresentationSubContext", ContextIdentifier="Axis", **view)
        if crs:
            self._georeference(context, crs, units["LENGTHUNIT"])
        self.project = self.rooted("IfcProject", twin, project.name, RepresentationContexts=[context])
        self.project.UnitsInContext = self.add("IfcUnitAssignment", Units=list(units.values()))
        on_site = self.placement(None, ORIGIN if crs else self.frame.origin)  # a local twin has no map
        self.railway_placement = self.placement(on_site)
        self.site = self._spatial("IfcSite", (self.project, "site"), project.site, on_site)
        self.railway = self._spatial("IfcRailway", (self.project, "railway"), "Railway", self.railway_placement)
        # Collected until the end, since some readers follow only an entity's first relationship of each kind.
        self.parts = defaultdict(list, {self.project: [self.site], self.site: [self.railway]})
        self.contents = defaultdict[Entity, list[Entity]](list)
        self.types = defaultdict[tuple[str, str], list[Entity]](list)  # the elements of each entity and type's name

    @classmethod
    def for_a_piece(cls, origin: tuple[float, float]) -> "Model":
        """A model of which further entities will refer to none that it has yet, but for its `anchors`."""
        model = cls(str(uuid.UUID(int=0)), "1970-01-01", None, origin, Project(), io.BytesIO())
        model._made.clear()
        model.parts.clear()
        return model

    @property
    def anchors(self) -> list[Entity]:
        return [self.body_context, self.axis_context, self.railway_placement]

    def axes(self, location: Sequence[float], x: Vector | None = None, z: Vector | None = None) -> Entity:
        """An IfcAxis2Placement2D or 3D, as `location` is. An axis that is not given is the parent's."""
        return self.add(
            f"IfcAxis2Placement{len(location)}D",
            Location=self.add("IfcCartesianPoint", Coordinates=location),
            Axis=z and self.shared("IfcDirection", DirectionRatios=z),
            RefDirection=x and self.add("IfcDirection", DirectionRatios=x),
        )

    def placement(self, parent: Entity | None, location: Point = ORIGIN) -> Entity:
        """An IfcLocalPlacement with the parent's directions."""
        return self.add("IfcLocalPlacement", PlacementRelTo=parent, RelativePlacement=self.once(Model.axes, location))

    def railway_part(self, key: Key, name: str, usage: str, predefined_type: str) -> Entity:
        """A new IfcRailwayPart, aggregated to the railway and placed as it is."""
        part = self._spatial("IfcRailwayPart", key, name, self.placement(self.railway_placement))
        part.UsageType, part.PredefinedType = usage, predefined_type
        self.parts[self.railway].append(part)
        return part

    def reference(self, key: Key, item: Entity, space: Entity) -> None:
        """Relate an alignment or a system to a spatial element that does not contain it."""
        self.rooted("IfcRelReferencedInSpatialStructure", key, RelatedElements=[item], RelatingStructure=space)

    def of_type(self, product: Entity, name: str) -> None:
        """Give an element the type object of this name."""
        self.types[product.is_a(), name].append(product)

    def add_relationships(self) -> None:
        """Define the collected `types`, and add the containment.

        A type leaves the predefined type to its elements, as only one of the two may state it.
        """
        for (ifc_class, name), elements in self.types.items():
            if type_class := _type_class(ifc_class):
                key = self.project, f"{type_class} {name}"
                kind = self.rooted(type_class, key, name, ElementType=name[:MAX_LABEL])
                if hasattr(kind, "PredefinedType"):
                    kind.PredefinedType = "NOTDEFINED"
                for attribute, value in REQUIRED.get(type_class, {}).items():
                    setattr(kind, attribute, value)
                self.rooted("IfcRelDefinesByType", (kind, "elements"), RelatedObjects=elements, RelatingType=kind)
        self.add_containment()

    def add_containment(self) -> None:
        """Aggregate the collected `parts`, and contain the collected `contents`."""
        for whole, parts in self.parts.items():
            self.rooted("IfcRelAggregates", (whole, "parts"), RelatingObject=whole, RelatedObjects=parts)
        for space, elements in self.contents.items():
            key = space, "contents"
            self.rooted("IfcRelContainedInSpatialStructure", key, RelatedElements=elements, RelatingStructure=space)

    def _spatial(self, ifc_class: str, key: Key, name: str, placement: Entity) -> Entity:
        return self.rooted(ifc_class, key, name, ObjectPlacement=placement, CompositionType="ELEMENT")

    def _georeference(self, context: Entity, crs: Crs, metre: Entity) -> None:
        """An IfcMapConversion to a CRS by EPSG codes if they define it fully, or else by WKT: IFC forbids both."""
        uncoded_heights = crs.vertical_epsg is None and crs.wkt.startswith(("COMPOUNDCRS", "COMPD_CS"))
        name = "WKT" if crs.epsg is None or uncoded_heights else f"EPSG:{crs.epsg}"
        datum = f"EPSG:{crs.vertical_epsg}" if crs.vertical_epsg else None
        target = self.add("IfcProjectedCRS", Name=name, Description=crs.name, VerticalDatum=datum, MapUnit=metre)
        if name == "WKT":
            self.add("IfcWellKnownText", WellKnownText=crs.wkt, CoordinateReferenceSystem=target)
        shift = {"Eastings": self.origin[0], "Northings": self.origin[1], "OrthogonalHeight": 0.0}
        unrotated = {"XAxisAbscissa": 1.0, "XAxisOrdinate": 0.0, "Scale": 1.0}
        self.add("IfcMapConversion", SourceCRS=context, TargetCRS=target, **shift, **unrotated)


def _type_class(ifc_class: str) -> str | None:
    """The entity of an element's type objects. A spatial element has none."""
    with suppress(RuntimeError):
        declaration = ifcopenshell.schema_by_name(SCHEMA).declaration_by_name(f"{ifc_class}Type")
        return None if declaration.is_abstract() else declaration.name()
    return None
