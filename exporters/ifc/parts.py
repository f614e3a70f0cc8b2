"""The elements that hold the geometry of an assembly or a spatial element, which has no body of its own."""

import math
from typing import NamedTuple

from exporters.bodies import THIN, UPRIGHT
from ontology.findings import Bar
from ontology.ifc_entities import entities
from ontology.model import Asset, AssetClass

ASSEMBLY = "IfcElementAssembly"


class Part(NamedTuple):
    name: str
    entity: str
    type: str | None
    bars: list[Bar]


def parts_of(asset: Asset, asset_class: AssetClass) -> list[Part] | None:
    """The asset's elements; None if it is an element itself and has its own body."""
    if asset_class.ifc_entity == ASSEMBLY:
        return [Part(*_classify_bar(asset, asset_class.ifc_type, bar), [bar]) for bar in asset.body]
    if entities()[asset_class.ifc_entity or ""].role == "element":
        return None
    if asset_class.ifc_type == "LEVELCROSSING":
        return [Part("surface", "IfcPavement", "NOTDEFINED", asset.body)] if asset.body else []
    return [Part("structure", "IfcBuiltElement", None, asset.body)] if asset.body else []


def _classify_bar(asset: Asset, assembly: str | None, bar: Bar) -> tuple[str, str, str]:
    """Name, entity and predefined type of a bar, from the kind of assembly and how the bar lies in it."""
    start, end = bar.axis[0], bar.axis[-1]
    upright = math.dist(start[:2], end[:2]) <= UPRIGHT * math.dist(start, end)
    if assembly in ("TURNOUTPANEL", "TRACKPANEL", "DILATATIONPANEL"):
        if "frog" not in asset.points:
            return "rail", "IfcRail", "RAIL"
        frog = min(asset.body, key=lambda other: min(math.dist(point, asset.points["frog"]) for point in other.axis))
        return ("frog", "IfcTrackElement", "FROG") if bar is frog else ("blade", "IfcRail", "BLADE")
    if assembly == "SIGNALASSEMBLY" and bar is not min(asset.body, key=lambda other: min(p[2] for p in other.axis)):
        return "head", "IfcSignal", "VISUAL"
    if assembly == "SUSPENSIONASSEMBLY":
        return "tube", "IfcMember", "MEMBER"
    if bar.round and max(bar.width, bar.depth) < THIN:
        return "cable", "IfcMember", "STRUCTURALCABLE"
    if upright:
        return "post", "IfcMember", "POST"
    return ("beam", "IfcBeam", "BEAM") if assembly == "RIGID_FRAME" else ("member", "IfcMember", "MEMBER")
