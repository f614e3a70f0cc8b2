"""The standard property and quantity sets that an asset's facts fill. What a scan cannot tell is left out."""

import math
from collections.abc import Iterator
from itertools import pairwise

from exporters.ifc.properties import DECIMALS, Values, label, measure
from exporters.ifc.step import typed
from ontology.model import Asset, AssetClass
from ontology.vocabulary import RT

POSITIVE, NOT_NEGATIVE = "IfcPositiveLengthMeasure", "IfcNonNegativeLengthMeasure"
HEIGHT, LENGTH, WIDTH = ("height", POSITIVE), ("length", NOT_NEGATIVE), ("width", NOT_NEGATIVE)
SPANS = {"Span": ("length", POSITIVE)}
TURNOUT = "Pset_ElementAssemblyTypeTurnoutPanel"

# By entity, or entity and predefined type: a set, and for each of its properties the fact and the measure.
SETS: dict[str, tuple[str, dict[str, tuple[str, str]]]] = {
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
ALONG_PATH = {"IfcCableSegment", "IfcCableCarrierSegment", "IfcRailing", "IfcCourse"}  # their Length is their path's


def standard_sets(asset: Asset, described: AssetClass) -> Iterator[tuple[str, Values]]:
    for term in (described.ifc_entity, f"{described.ifc_entity}/{described.ifc_type}"):
        if term in SETS:
            name, members = SETS[term]
            values: Values = {
                member: measure(kind, value)
                for member, (fact, kind) in members.items()
                if isinstance(value := asset.facts.get(fact), int | float) and 10**-DECIMALS < value < math.inf
            }
            if members is SPANS and (crossed := asset.relations.get("reachesOver")):
                values["NumberOfTracksCrossed"] = typed("IfcCountMeasure", len(crossed))
            yield name, values | (_turnout(asset, described) if name == TURNOUT else {})


def standard_lengths(asset: Asset, described: AssetClass) -> Iterator[tuple[str, dict[str, float]]]:
    if described.ifc_entity in ALONG_PATH and len(asset.path) > 1:
        run = sum(math.dist(a, b) for a, b in pairwise(asset.path))
        yield f"Qto_{described.ifc_entity.removeprefix('Ifc')}BaseQuantities", {"Length": run}


def _turnout(asset: Asset, described: AssetClass) -> Values:
    choices = {
        "TypeOfTurnout": next((kind for name, kind in CROSSINGS.items() if RT + name in described.lineage), None),
        "BranchLineDirection": HANDS.get(str(asset.facts.get("hand"))),
    }
    return {name: [label(choice)] for name, choice in choices.items() if choice}
