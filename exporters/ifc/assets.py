"""Every asset but the tracks as an IFC product, with its placement, body, property sets and spatial container."""

import math
from collections import Counter, defaultdict
from functools import cache
from itertools import chain
from typing import NamedTuple

import ifcopenshell

from exporters.bodies import THIN_DIAMETER, UPRIGHT, Mesh, body_mesh
from exporters.ifc import placements, shapes
from exporters.ifc.alignment import nest
from exporters.ifc.facts import AssetPsets, add_uncertainties, linear_length
from exporters.ifc.model import MAX_LABEL, SCHEMA, Entity, Key, Model
from exporters.ifc.owners import add_tag, owners_sets
from exporters.ifc.pieces import add_pieces
from exporters.ifc.placements import LinearPosition
from exporters.ifc.properties import add_length_quantity, add_pset
from exporters.ifc.tracks import TrackEntities
from exporters.pieces import Workshop, by_stretch
from ontology.detections import Bar
from ontology.ifc_entities import entities
from ontology.model import Asset, AssetClass, Assets

# Entities and predefined types, by where in the railway they belong. All others are lineside.
PANELS = {"TURNOUTPANEL", "TRACKPANEL", "DILATATIONPANEL"}
IN_TRACK = PANELS | {"IfcRail", "IfcTrackElement", "IfcCourse", "BUMPER"}
CONTACT_LINE = {"CONTACTWIRESEGMENT", "CATENARYWIRE", "DROPPER"}
ABOVE_TRACK = CONTACT_LINE | {"CONDUCTORSEGMENT", "MAST", "RIGID_FRAME", "SUPPORTINGASSEMBLY", "SUSPENSIONASSEMBLY"}
RAILWAY_PARTS = {"ABOVETRACK": ("Overhead line", "VERTICAL"), "LINESIDE": ("Lineside", "LATERAL")}
ASSEMBLY = "IfcElementAssembly"


class Part(NamedTuple):
    """An element that holds geometry for an assembly or a spatial element, which has no body of its own."""

    name: str
    ifc_class: str
    predefined_type: str | None
    bars: list[Bar]


class Draft(NamedTuple):
    """All that an asset's own entities are made from."""

    asset: Asset
    asset_class: AssetClass
    position: LinearPosition | None
    switches: list["Draft"]  # those of a crossover

    @property
    def ifc_class(self) -> str:
        return self.asset_class.ifc_entity or ""

    def is_any(self, ifc_types: set[str]) -> bool:
        return self.ifc_class in ifc_types or self.asset_class.ifc_type in ifc_types


def add_assets(
    model: Model, workshop: Workshop, assets: Assets, tracks: dict[str, TrackEntities], psets: AssetPsets
) -> list[Entity]:
    """The product of each asset whose class has an IFC entity. Those along a stretch of one track are a piece."""
    named = {asset.id: asset for asset in assets.named() if assets.classes[asset.type].ifc_entity}
    positions = placements.linear_positions([*named.values()], assets.tracks)
    drafts = {key: Draft(each, assets.classes[each.type], positions.get(key), []) for key, each in named.items()}
    wholes = _assemble_crossovers(drafts)
    jobs = [
        (
            (some, psets.for_some(each.asset for each in _with_switches(some))),
            [tracks[each].gradient_curve for each in _tracks_of(some)],
        )
        for some in by_stretch(wholes, lambda draft: draft.asset)
    ]
    made = {model.paths[each[0]][0]: each for each in add_pieces(model, workshop, _add_drafts, jobs)}
    referents = defaultdict[str, list[Entity]](list)
    for key in sorted(positions, key=lambda key: positions[key].station):
        referents[positions[key].track].append(made[key].pop())
    for track, own in referents.items():
        nest(model, tracks[track].alignment, "positions", own)
    for draft in wholes:
        _assign_container(model, draft, made[draft.asset.id][0], draft.position and tracks[draft.position.track])
    add_uncertainties(model, ((asset, made[key]) for key, asset in named.items()))
    if wires := [made[key][0] for key, draft in drafts.items() if draft.is_any(CONTACT_LINE)]:
        kind = "OVERHEAD_CONTACTLINE_SYSTEM"
        system = model.rooted(
            "IfcDistributionSystem", (model.railway, "contact line"), "Contact line", PredefinedType=kind
        )
        model.rooted("IfcRelAssignsToGroup", (system, "members"), RelatedObjects=wires, RelatingGroup=system)
        model.reference((system, "railway"), system, model.railway)
    return [made[key][0] for key in named]


def _with_switches(drafts: list[Draft]) -> list[Draft]:
    return [each for draft in drafts for each in (draft, *draft.switches)]


def _tracks_of(drafts: list[Draft]) -> list[str]:
    return list(dict.fromkeys(each.position.track for each in _with_switches(drafts) if each.position))


def _add_drafts(model: Model, content: tuple[list[Draft], AssetPsets], *curves: Entity) -> list[list[Entity]]:
    """For each asset, its product, its parts, and its referent if it has one. `curves` are of `_tracks_of` them."""
    drafts, psets = content
    frames = {each.asset.id: placements.frame_of(each.asset, each.position) for each in _with_switches(drafts)}
    shares = {each.asset.id: _share_out(each) for each in _with_switches(drafts)}

    def styled(draft: Draft) -> list[shapes.StyledMesh]:
        (own, parts), frame, kind = shares[draft.asset.id], frames[draft.asset.id], draft.asset_class
        found = (body_mesh(bars) for bars in (own, *(part.bars for part in parts)) if bars)
        return [shapes.styled_mesh(model, Mesh(frame.to_local(p), t), kind.label, kind.colour) for p, t in found]

    meshes = {each.asset.id: styled(each) for each in _with_switches(drafts)}
    bodies, made = shapes.add_bodies(model, [*chain(*meshes.values())]), []

    def add(draft: Draft, placement: Entity) -> Entity:
        asset, kind, position, _ = draft
        (bars, planned), own = shares[asset.id], [bodies[each] for each in meshes[asset.id]]
        body = own.pop(0) if bars else None
        product = _add_product(model, draft.ifc_class, kind.ifc_type, asset.id, asset.name, placement, body)
        product.ObjectType = kind.label[:MAX_LABEL]
        model.of_type(product, kind.label)
        parts, counts = [], Counter[str]()
        for (name, ifc_class, subtype, _), body in zip(planned, own, strict=True):
            counts[name] += 1
            key, within = (product, f"{name} {counts[name]}"), model.placement(placement)
            parts.append(_add_product(model, ifc_class, subtype, key, f"{asset.name}, {key[1]}", within, body))
            model.of_type(parts[-1], f"{kind.label} {name}")
        if parts:
            (model.parts if draft.ifc_class == ASSEMBLY else model.contents)[product] += parts
        _describe(model, product, draft, psets)
        made.append([product, *parts])
        if position:
            made[-1].append(placements.add_referent(model, product, asset.position, position, curve_of[position.track]))
        return product

    curve_of = dict(zip(_tracks_of(drafts), curves, strict=True))
    for draft in drafts:
        frame = frames[draft.asset.id]
        product = add(
            draft, placement := placements.add_local_placement(model, frame, model.railway_placement, model.frame)
        )
        for switch in draft.switches:
            relative = placements.add_local_placement(model, frames[switch.asset.id], placement, frame)
            model.parts[product].append(add(switch, relative))
    return made


def _describe(model: Model, product: Entity, draft: Draft, psets: AssetPsets) -> None:
    """Its property sets, its length and its tag."""
    asset, sets = draft.asset, psets.of(draft.asset, draft.asset_class, draft.position)
    sets |= {name: sets.get(name, {}) | values for name, values in owners_sets(asset).items()}  # the owner's win
    for name, values in sets.items():
        add_pset(model, product, name, values)
    if (length := linear_length(asset, draft.asset_class)) is not None:
        add_length_quantity(model, product, length)
    add_tag(model, product, asset.data.tag if asset.data else None)


def _share_out(draft: Draft) -> tuple[list[Bar], list[Part]]:
    """The bars that an asset's product holds itself, and the parts that hold the others."""
    asset, ifc_type = draft.asset, draft.asset_class.ifc_type
    if draft.ifc_class == ASSEMBLY:
        return [], [Part(*_classify_bar(asset, ifc_type, bar), [bar]) for bar in asset.body]
    if entities()[draft.ifc_class].role == "element" or not asset.body:
        return asset.body, []
    if ifc_type == "LEVELCROSSING":
        return [], [Part("surface", "IfcPavement", "NOTDEFINED", asset.body)]
    return [], [Part("structure", "IfcBuiltElement", None, asset.body)]


def _classify_bar(asset: Asset, assembly: str | None, bar: Bar) -> tuple[str, str, str]:
    """Name, IFC class and predefined type of a bar, from the kind of assembly and how the bar lies in it."""
    start, end = bar.axis[0], bar.axis[-1]
    upright = math.dist(start[:2], end[:2]) <= UPRIGHT * math.dist(start, end)
    if assembly in PANELS:
        if "frog" not in asset.points:
            return "rail", "IfcRail", "RAIL"
        frog = min(asset.body, key=lambda other: min(math.dist(point, asset.points["frog"]) for point in other.axis))
        return ("frog", "IfcTrackElement", "FROG") if bar is frog else ("blade", "IfcRail", "BLADE")
    if assembly == "SIGNALASSEMBLY" and bar is not min(asset.body, key=lambda other: min(p[2] for p in other.axis)):
        return "head", "IfcSignal", "VISUAL"
    if assembly == "SUSPENSIONASSEMBLY":
        return "tube", "IfcMember", "MEMBER"
    if bar.round and max(bar.width, bar.depth) < THIN_DIAMETER:
        return "cable", "IfcMember", "STRUCTURALCABLE"
    if upright:
        return "post", "IfcMember", "POST"
    return ("beam", "IfcBeam", "BEAM") if assembly == "RIGID_FRAME" else ("member", "IfcMember", "MEMBER")


def _assemble_crossovers(drafts: dict[str, Draft]) -> list[Draft]:
    """Give each assembly the switches that it is made of, and return the drafts that belong to none."""
    free = dict(drafts)
    for draft in drafts.values():
        if draft.ifc_class == ASSEMBLY and draft.asset.id in free:
            for i in draft.asset.relations.get("hasSwitch", []):
                if i in free and free[i].ifc_class == ASSEMBLY and "hasSwitch" not in free[i].asset.relations:
                    draft.switches.append(free.pop(i))
    return list(free.values())


def _assign_container(model: Model, draft: Draft, product: Entity, track: TrackEntities | None) -> None:
    """Aggregate a spatial element to the site or the railway, or contain an element in an IfcRailwayPart."""
    if (role := entities()[draft.ifc_class].role) != "element":
        model.parts[model.site if role == "facility" else model.railway].append(product)
    elif track and any(each.is_any(IN_TRACK) for each in (draft, *draft.switches)):
        model.contents[track.part].append(product)
    else:
        kind = "ABOVETRACK" if draft.is_any(ABOVE_TRACK) else "LINESIDE"
        part = model.once(Model.railway_part, (model.railway, kind), *RAILWAY_PARTS[kind], kind)  # made on first use
        model.contents[part].append(product)


def _add_product(
    model: Model, ifc_class: str, predefined: str | None, key: Key, name: str, placement: Entity, body: Entity | None
) -> Entity:
    types = _type_attributes(ifc_class, predefined or "USERDEFINED")
    return model.rooted(ifc_class, key, name, ObjectPlacement=placement, Representation=body, **types)


@cache
def _type_attributes(ifc_class: str, predefined_type: str) -> dict[str, str]:
    """PredefinedType, CompositionType and UsageType, as far as the schema gives them to this class."""
    values = {"PredefinedType": predefined_type, "CompositionType": "ELEMENT", "UsageType": "REGION"}
    declared = ifcopenshell.schema_by_name(SCHEMA).declaration_by_name(ifc_class).all_attributes()
    return {each.name(): values[each.name()] for each in declared if each.name() in values}
