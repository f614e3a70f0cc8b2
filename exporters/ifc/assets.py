"""Every asset but the tracks, as the entity that its class names: placed, drawn, described and given a home."""

from collections import Counter
from dataclasses import dataclass

from exporters.bodies import body_mesh
from exporters.ifc import shapes
from exporters.ifc.facts import Describer
from exporters.ifc.parts import ASSEMBLY, Part, parts_of
from exporters.ifc.placements import Place, add_linear, add_local, find_places, is_compact
from exporters.ifc.project import Frame, Project, add_part
from exporters.ifc.step import LONGEST_LABEL, Rooted, Token, enum, table
from exporters.ifc.tracks import WrittenTrack
from ontology.findings import Bar
from ontology.ifc_entities import entities
from ontology.model import Asset, AssetClass, Assets

# Entities and predefined types, by where in the railway they belong. All others are lineside.
IN_TRACK = {"IfcRail", "IfcTrackElement", "IfcCourse", "TURNOUTPANEL", "TRACKPANEL", "DILATATIONPANEL", "BUMPER"}
CONTACT_LINE = {"CONTACTWIRESEGMENT", "CATENARYWIRE", "DROPPER"}
ABOVE_TRACK = CONTACT_LINE | {"CONDUCTORSEGMENT", "MAST", "RIGID_FRAME", "SUPPORTINGASSEMBLY", "SUSPENSIONASSEMBLY"}
SPACES = {"ABOVETRACK": ("Overhead line", "VERTICAL"), "LINESIDE": ("Lineside", "LATERAL")}
MEMBERSHIP = "hasSwitch"  # the relation by which one assembly is made of others


@dataclass
class Item:
    """An asset on its way into the file."""

    asset: Asset
    described: AssetClass
    place: Place | None
    frame: Frame
    linear: bool
    parts: list[Part] | None
    drawings: list[shapes.Drawing]  # one for each part, or at most one for the asset itself
    members: list["Item"]

    @property
    def entity(self) -> str:
        return self.described.ifc_entity or ""

    @property
    def terms(self) -> set[str | None]:
        return {self.described.ifc_entity, self.described.ifc_type}


def add_assets(project: Project, assets: Assets, tracks: dict[str, WrittenTrack], describer: Describer) -> list[Rooted]:
    named = [asset for asset in assets.named() if assets.classes[asset.type].ifc_entity]
    places = find_places(named, assets.tracks)
    items = [_prepare(project, asset, assets.classes[asset.type], places.get(asset.id)) for asset in named]
    writer = _Writer(project, tracks, describer, items)
    for item in _nest(items):
        writer.settle(item, writer.add(item, project.railway_placement, project.frame))
    describer.finish()
    _add_contact_line(project, [writer.products[item.asset.id] for item in items if item.terms & CONTACT_LINE])
    return list(writer.products.values())


def _prepare(project: Project, asset: Asset, described: AssetClass, place: Place | None) -> Item:
    linear = place is not None and is_compact(asset)
    frame, parts = Frame(asset.position, place.heading if place and linear else 0.0), parts_of(asset, described)

    def draw(bars: list[Bar]) -> shapes.Drawing:
        mesh, style = body_mesh(bars), shapes.add_style(project.step, described.label, described.colour)
        points = frame.own(mesh.points).round(3) + 0.0  # the sum turns -0 into 0, so that equal shapes read alike
        return shapes.Drawing(table(points, "%.3f"), shapes.faces(mesh.triangles), style)

    bodies = [asset.body] if parts is None else [part.bars for part in parts]
    return Item(asset, described, place, frame, linear, parts, [draw(bars) for bars in bodies if bars], [])


def _nest(items: list[Item]) -> list[Item]:
    """Give each assembly the switches that it is made of, and return the items that belong to none."""
    free = {item.asset.id: item for item in items}
    for item in items:
        if item.described.ifc_entity == ASSEMBLY and item.asset.id in free:
            wanted = [free[i] for i in dict.fromkeys(item.asset.relations.get(MEMBERSHIP, [])) if i in free]
            simple = [m for m in wanted if m.described.ifc_entity == ASSEMBLY and MEMBERSHIP not in m.asset.relations]
            item.members = [free.pop(member.asset.id) for member in simple]
    return list(free.values())


class _Writer:
    def __init__(
        self, project: Project, tracks: dict[str, WrittenTrack], describer: Describer, items: list[Item]
    ) -> None:
        self._project, self._tracks, self._describer = project, tracks, describer
        self._bodies = shapes.add_bodies(project, [drawing for item in items for drawing in item.drawings])
        self._spaces: dict[str, Rooted] = {}
        self.products: dict[str, Rooted] = {}

    def add(self, item: Item, parent: Token, parent_frame: Frame) -> Rooted:
        project, asset, described = self._project, item.asset, item.described
        if item.place and item.linear and parent == project.railway_placement:
            placement = add_linear(project, self._tracks[item.place.track.id].curve, item.place, item.frame)
        else:
            placement = add_local(project, item.frame, parent, parent_frame)
        body = self._bodies[item.drawings[0]] if item.drawings and item.parts is None else None
        values = [described.label[:LONGEST_LABEL], placement, body, *_attributes(item.entity, described.ifc_type)]
        product = self.products[asset.id] = project.step.root(item.entity, (asset.id, ""), asset.name, *values)
        parts = self._add_parts(product, placement, item, item.parts) if item.parts else []
        self._describer.add(product, parts, asset, item.place)
        parts += [self.add(member, placement, item.frame) for member in item.members]
        if parts and item.entity == ASSEMBLY:
            project.parts[product] += parts
        elif parts:
            project.contents[product] += parts
        return product

    def settle(self, item: Item, product: Rooted) -> None:
        """Make a spatial asset a part of the site or the railway, and put an element into a part of the railway."""
        project, role = self._project, entities()[item.entity].role
        if role != "element":
            project.parts[project.site if role == "facility" else project.railway].append(product)
        elif item.place and any(each.terms & IN_TRACK for each in (item, *item.members)):
            project.contents[self._tracks[item.place.track.id].part].append(product)
        else:
            kind = "ABOVETRACK" if item.terms & ABOVE_TRACK else "LINESIDE"
            if kind not in self._spaces:
                self._spaces[kind], _ = add_part(project, project.railway.child(kind), *SPACES[kind], kind)
            project.contents[self._spaces[kind]].append(product)

    def _add_parts(self, whole: Rooted, parent: Token, item: Item, parts: list[Part]) -> list[Rooted]:
        step, written, counts = self._project.step, [], Counter[str]()
        for part, drawing in zip(parts, item.drawings, strict=True):
            counts[part.name] += 1
            name = f"{part.name} {counts[part.name]}"
            placement = step.line(f"IFCLOCALPLACEMENT({parent},{shapes.same_frame(step)})")
            values = [None, placement, self._bodies[drawing], *_attributes(part.entity, part.type)]
            written.append(step.root(part.entity, whole.child(name), f"{item.asset.name}, {name}", *values))
        return written


def _attributes(entity: str, predefined: str | None) -> list[Token | None]:
    """Those that follow IfcProduct's."""
    known = {"PredefinedType": predefined or "USERDEFINED", "CompositionType": "ELEMENT", "UsageType": "REGION"}
    return [enum(known[name]) if name in known else None for name in entities()[entity].attributes]


def _add_contact_line(project: Project, wires: list[Rooted]) -> None:
    if wires:
        step, key = project.step, project.railway.child("contact line")
        system = step.root(
            "IfcDistributionSystem", key, "Contact line", None, None, enum("OVERHEAD_CONTACTLINE_SYSTEM")
        )
        step.root("IfcRelAssignsToGroup", system.child("members"), None, wires, None, system)
        step.root("IfcRelReferencedInSpatialStructure", system.child("railway"), None, [system], project.railway)
