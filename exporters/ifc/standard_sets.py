"""The standard property and quantity sets that an asset's facts fill. What a scan cannot tell is left out."""

import math
from collections.abc import Iterator
from itertools import pairwise

from exporters.ifc.properties import DECIMALS, Value, Values, enumerated, measure
from ontology.model import Asset, AssetClass
from ontology.vocabulary import RT

POSITIVE, NOT_NEGATIVE = "IfcPositiveLengthMeasure", "IfcNonNegativeLengthMeasure"
HEIGHT, LENGTH, WIDTH = ("height", POSITIVE), ("length", NOT_NEGATIVE), ("width", NOT_NEGATIVE)
SPANS = {"Span": ("length", POSITIVE)}
TURNOUT = "Pset_ElementAssemblyTypeTurnoutPanel"

# By entity, or entity and predefined type: a set, and for each of its properties the fact and the measure.
PSETS: dict[str, tuple[str, dict[str, tuple[str, str]]]] = {
    "IfcElementAssembly/TURNOUTPANEL": (TURNOUT, {"TurnoutCurvedRadius": ("branchRadius", "IfcLengthMeasure")}),
    "IfcElementAssembly/RIGID_FRAME": ("Pset_ElementAssemblyTypeRigidFrame", SPANS),
    "IfcElementAssembly/SUPPORTINGASSEMBLY": ("Pset_ElementAssemblyTypeHeadSpan", SPANS),
    "IfcMember/POST": ("Pset_MemberTypePost", {"NominalHeight": ("height", NOT_NEGATIVE)}),
    "IfcCourse": ("Pset_CourseCommon", {"NominalLength": LENGTH, "NominalWidth": WIDTH}),
    "IfcRailing": ("Pset_RailingCommon", {"Height": HEIGHT}),
    "IfcFurniture": (
        "Pset_FurnitureTypeCommon",
        {"NominalHeight": HEIGHT, "NominalLength": LENGTH, "NominalDepth": WIDTH},
    ),
}
HANDS = {"left": "LEFTDEVIATION", "right": "RIGHTDEVIATION"}
CROSSINGS = {"Diamond": "DIAMOND_CROSSING", "SingleSlip": "SINGLE_SLIP_CROSSING", "DoubleSlip": "DOUBLE_SLIP_CROSSING"}
LINEAR_ENTITIES = {
    "IfcCableSegment",
    "IfcCableCarrierSegment",
    "IfcRailing",
    "IfcCourse",
}  # their Length is their path's


def standard_psets(asset: Asset, asset_class: AssetClass) -> Iterator[tuple[str, Values]]:
    for term in (asset_class.ifc_entity, f"{asset_class.ifc_entity}/{asset_class.ifc_type}"):
        if term in PSETS:
            name, members = PSETS[term]
            values: Values = {
                member: measure(kind, value)
                for member, (fact, kind) in members.items()
                if isinstance(value := asset.facts.get(fact), int | float) and 10**-DECIMALS < value < math.inf
            }
            if members is SPANS and (crossed := asset.relations.get("reachesOver")):
                values["NumberOfTracksCrossed"] = Value("IfcCountMeasure", len(crossed))
            yield name, values | (_turnout(asset, asset_class) if name == TURNOUT else {})


def length_qto(asset: Asset, asset_class: AssetClass) -> tuple[str, float] | None:
    """The name of a linear asset's quantity set, and the length of its path in metres."""
    if asset_class.ifc_entity in LINEAR_ENTITIES and len(asset.path) > 1:
        run = sum(math.dist(a, b) for a, b in pairwise(asset.path))
        return f"Qto_{asset_class.ifc_entity.removeprefix('Ifc')}BaseQuantities", run
    return None


def _turnout(asset: Asset, asset_class: AssetClass) -> Values:
    choices = {
        "TypeOfTurnout": next((kind for name, kind in CROSSINGS.items() if RT + name in asset_class.lineage), None),
        "BranchLineDirection": HANDS.get(str(asset.facts.get("hand"))),
    }
    return {name: enumerated(choice) for name, choice in choices.items() if choice}
