"""Every asset but the tracks as an IFC product, with its placement, body, property sets and spatial container."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import ifcopenshell

from exporters.bodies import Mesh, body_mesh
from exporters.ifc import shapes
from exporters.ifc.facts import AssetPsets
from exporters.ifc.model import MAX_LABEL, SCHEMA, Entity, Key
from exporters.ifc.parts import ASSEMBLY, Part, parts_of
from exporters.ifc.placements import (
    LinearPosition,
    add_linear_placement,
    add_local_placement,
    is_compact,
    linear_positions,
)
from exporters.ifc.project import Frame, Project, add_placement, add_railway_part
from exporters.ifc.tracks import TrackEntities
from ontology.ifc_entities import entities
from ontology.model import Asset, AssetClass, Assets

# Entities and predefined types, by where in the railway they belong. All others are lineside.
IN_TRACK = {"IfcRail", "IfcTrackElement", "IfcCourse", "TURNOUTPANEL", "TRACKPANEL", "DILATATIONPANEL", "BUMPER"}
CONTACT_LINE = {"CONTACTWIRESEGMENT", "CATENARYWIRE", "DROPPER"}
ABOVE_TRACK = CONTACT_LINE | {"CONDUCTORSEGMENT", "MAST", "RIGID_FRAME", "SUPPORTINGASSEMBLY", "SUSPENSIONASSEMBLY"}
RAILWAY_PARTS = {"ABOVETRACK": ("Overhead line", "VERTICAL"), "LINESIDE": ("Lineside", "LATERAL")}
MEMBERSHIP = "hasSwitch"  # the relation by which one assembly is made of others


@dataclass
class Item:
    """An asset with the frame and meshes of its product."""

    asset: Asset
    asset_class: AssetClass
    position: LinearPosition | None
    frame: Frame
    linear: bool  # whether it can have a linear placement
    parts: list[Part] | None
    meshes: list[shapes.StyledMesh]  # one for each part, or at most one for the asset itself
    members: list["Item"]

    @property
    def entity(self) -> str:
        return self.asset_class.ifc_entity or ""

    @property
    def ifc_types(self) -> set[str | None]:
        return {self.asset_class.ifc_entity, self.asset_class.ifc_type}


def add_assets(project: Project, assets: Assets, tracks: dict[str, TrackEntities], psets: AssetPsets) -> list[Entity]:
    """The product of each asset whose class has an IFC entity."""
    named = [asset for asset in assets.named() if assets.classes[asset.type].ifc_entity]
    positions = linear_positions(named, assets.tracks)
    items = [_prepare(project, asset, assets.classes[asset.type], positions.get(asset.id)) for asset in named]
    writer = _ProductWriter(project, tracks, psets, items)
    for item in _assemble(items):
        writer.assign_container(item, writer.add(item, project.railway_placement, project.frame))
    psets.add_class_psets()
    _add_contact_line(project, [writer.products[item.asset.id] for item in items if item.ifc_types & CONTACT_LINE])
    return list(writer.products.values())


def _prepare(project: Project, asset: Asset, asset_class: AssetClass, position: LinearPosition | None) -> Item:
    linear = position is not None and is_compact(asset)
    frame, parts = Frame(asset.position, position.heading if position and linear else 0.0), parts_of(asset, asset_class)

    bodies = [asset.body] if parts is None else [part.bars for part in parts]
    meshes = [Mesh(frame.to_local(points), triangles) for points, triangles in map(body_mesh, filter(None, bodies))]
    styled = [shapes.styled_mesh(project.model, mesh, asset_class.label, asset_class.colour) for mesh in meshes]
    return Item(asset, asset_class, position, frame, linear, parts, styled, [])


def _assemble(items: list[Item]) -> list[Item]:
    """Give each assembly the switches that it is made of, and return the items that belong to none."""
    free = {item.asset.id: item for item in items}
    for item in items:
        if item.asset_class.ifc_entity == ASSEMBLY and item.asset.id in free:
            wanted = [free[i] for i in dict.fromkeys(item.asset.relations.get(MEMBERSHIP, [])) if i in free]
            simple = [m for m in wanted if m.asset_class.ifc_entity == ASSEMBLY and MEMBERSHIP not in m.asset.relations]
            item.members = [free.pop(member.asset.id) for member in simple]
    return list(free.values())


class _ProductWriter:
    def __init__(
        self, project: Project, tracks: dict[str, TrackEntities], psets: AssetPsets, items: list[Item]
    ) -> None:
        self._project, self._tracks, self._psets = project, tracks, psets
        self._bodies = shapes.add_bodies(project, [mesh for item in items for mesh in item.meshes])
        self._railway_parts: dict[str, Entity] = {}
        self.products: dict[str, Entity] = {}

    def add(self, item: Item, parent: Entity, parent_frame: Frame) -> Entity:
        """The asset's product, with its parts and members, placed relative to `parent`."""
        project, asset, asset_class = self._project, item.asset, item.asset_class
        if item.position and item.linear and parent is project.railway_placement:
            placement = add_linear_placement(
                project, self._tracks[item.position.track.id].gradient_curve, item.position, item.frame
            )
        else:
            placement = add_local_placement(project, item.frame, parent, parent_frame)
        body = self._bodies[item.meshes[0]] if item.meshes and item.parts is None else None
        product = self.products[asset.id] = project.model.rooted(
            item.entity,
            Key(asset.id),
            asset.name,
            ObjectType=asset_class.label[:MAX_LABEL],
            ObjectPlacement=placement,
            Representation=body,
            **_type_attributes(item.entity, asset_class.ifc_type),
        )
        parts = self._add_parts(product, placement, item, item.parts) if item.parts else []
        self._psets.add(product, parts, asset, item.position)
        parts += [self.add(member, placement, item.frame) for member in item.members]
        if parts and item.entity == ASSEMBLY:
            project.parts[product] += parts
        elif parts:
            project.contents[product] += parts
        return product

    def assign_container(self, item: Item, product: Entity) -> None:
        """Aggregate a spatial asset to the site or the railway, or contain an element in an IfcRailwayPart."""
        project, role = self._project, entities()[item.entity].role
        if role != "element":
            project.parts[project.site if role == "facility" else project.railway].append(product)
        elif item.position and any(each.ifc_types & IN_TRACK for each in (item, *item.members)):
            project.contents[self._tracks[item.position.track.id].part].append(product)
        else:
            kind = "ABOVETRACK" if item.ifc_types & ABOVE_TRACK else "LINESIDE"
            if kind not in self._railway_parts:
                key = project.model.key(project.railway, kind)
                self._railway_parts[kind] = add_railway_part(project, key, *RAILWAY_PARTS[kind], kind)
            project.contents[self._railway_parts[kind]].append(product)

    def _add_parts(self, whole: Entity, parent: Entity, item: Item, parts: list[Part]) -> list[Entity]:
        model, products, counts = self._project.model, [], Counter[str]()
        for part, mesh in zip(parts, item.meshes, strict=True):
            counts[part.name] += 1
            name = f"{part.name} {counts[part.name]}"
            attributes = {"ObjectPlacement": add_placement(model, parent), "Representation": self._bodies[mesh]}
            attributes |= _type_attributes(part.entity, part.type)
            products.append(
                model.rooted(part.entity, model.key(whole, name), f"{item.asset.name}, {name}", **attributes)
            )
        return products


@cache
def _type_attributes(entity: str, predefined_type: str | None) -> dict[str, str]:
    """PredefinedType, CompositionType and UsageType, as far as the schema gives them to this entity."""
    values = {"PredefinedType": predefined_type or "USERDEFINED", "CompositionType": "ELEMENT", "UsageType": "REGION"}
    declared = ifcopenshell.schema_by_name(SCHEMA).declaration_by_name(entity).all_attributes()
    return {each.name(): values[each.name()] for each in declared if each.name() in values}


def _add_contact_line(project: Project, wires: list[Entity]) -> None:
    """An IfcDistributionSystem that groups the contact wires, messengers and droppers, if there are any."""
    if wires:
        model, railway = project.model, project.railway
        key = model.key(railway, "contact line")
        system = model.rooted(
            "IfcDistributionSystem", key, "Contact line", PredefinedType="OVERHEAD_CONTACTLINE_SYSTEM"
        )
        model.rooted("IfcRelAssignsToGroup", model.key(system, "members"), RelatedObjects=wires, RelatingGroup=system)
        key = model.key(system, "railway")
        model.rooted("IfcRelReferencedInSpatialStructure", key, RelatedElements=[system], RelatingStructure=railway)
