"""An asset's property sets: its identity, its facts and their uncertainty, and the standard sets that they fill."""

import math
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

from exporters.ifc import properties
from exporters.ifc.model import MAX_LABEL, Entity, Model
from exporters.ifc.placements import LinearPosition
from exporters.ifc.properties import DECIMALS, Value, Values, add_pset, enumerated, label, length, measure, uncertainty
from ontology.detections import STATED, Fact
from ontology.model import Asset, AssetClass, Assets, Property, Track
from ontology.vocabulary import PREFIXES, RT, short_name

# By QUDT unit. A number in any other unit is an IfcReal, with the unit in the property's name.
MEASURES = {
    None: "IfcReal",
    "M": "IfcLengthMeasure",
    "M2": "IfcAreaMeasure",
    "M3": "IfcVolumeMeasure",
    "RAD": "IfcPlaneAngleMeasure",
    "UNITLESS": "IfcRatioMeasure",
}
MAX_INTEGER = 2**31  # readers keep an IfcInteger in 32 bits
MEASURED = (
    "Position and the values in Railtwin_Facts are from the scan, unless their name or a Basis says assumed. "
    "Standard deviations are in Railtwin_Uncertainty. "
    "The body is simplified: any dimension that is not among those values is assumed. "
    "The scan's own accuracy on the map is not known."
)
STATED_BY_OWNER = "Position and size are as the owner stated them. No scan has shown this asset."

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
LINEAR_ELEMENTS = {"IfcCableSegment", "IfcCableCarrierSegment", "IfcRailing", "IfcCourse"}  # Length is along the path


@dataclass(frozen=True)
class AssetPsets:
    """The values of the property sets of a twin's assets."""

    names: dict[str, str]  # of tracks and assets, by id
    properties: dict[str, tuple[str, str]]  # by fact: its property's name and measure type

    @classmethod
    def of_twin(cls, assets: Assets) -> "AssetPsets":
        named: dict[str, tuple[str, str]] = {}
        for key in sorted({*assets.properties}.union(*(each.facts for each in assets.everything()))):
            named[key] = _property(key, assets.properties.get(key), dict(named.values()))
        return cls({t.id: t.name for t in assets.tracks} | {a.id: a.name for a in assets.named()}, named)

    def for_some(self, assets: Iterable[Asset]) -> "AssetPsets":
        """With no more names than these assets need."""
        related = (i for asset in assets for ids in asset.relations.values() for i in ids)
        return replace(self, names={i: self.names[i] for i in related if i in self.names})

    def of(self, asset: Asset, asset_class: AssetClass, position: LinearPosition | None) -> dict[str, Values]:
        """By name, the sets of an asset other than a track, but for the Pset_Uncertainty that its parts share."""
        identity: Values = {
            "AssetId": Value("IfcIdentifier", asset.id),
            "Class": label(asset.type),
            "Confidence": measure("IfcNormalisedRatioMeasure", asset.confidence),
            "BodyBasis": label("simplified" if asset.body else "none"),
            **properties.dated(SurveyDate=asset.date),
        }
        if asset.also:
            identity["FurtherClasses"] = label("; ".join(asset.also))
        if asset.reasons:
            identity["Rules"] = label("; ".join(dict.fromkeys(short_name(reason.rule) for reason in asset.reasons)))
        if position:
            identity |= {"Alignment": label(self.names[position.track]), "AlignmentStation": length(position.station)}
        sigmas = {"Position": length(asset.uncertainty)} | self._values(asset.fact_uncertainty)
        sets = {"Railtwin_Asset": identity, "Railtwin_Facts": self.facts(asset), "Railtwin_Uncertainty": sigmas}
        return sets | _standard_sets(asset, asset_class)

    def facts(self, asset: Asset | Track) -> Values:
        """Railtwin_Facts. A relation's value is the names of the related assets, less transients."""
        links = {key: [self.names[i] for i in ids if i in self.names] for key, ids in asset.relations.items()}
        return self._values(asset.facts | {key: "; ".join(names) for key, names in links.items() if names})

    def _values(self, facts: Mapping[str, Fact]) -> Values:
        values: Values = {}
        for key, value in facts.items():
            name, kind = self.properties.get(key) or _property(key, None, ())
            if isinstance(value, str):
                values[name] = label(value)
            elif isinstance(value, bool):
                values[name] = Value("IfcBoolean", value)
            elif isinstance(value, int) and kind == "IfcReal" and abs(value) < MAX_INTEGER:
                values[name] = Value("IfcInteger", value)
            elif math.isfinite(value):
                values[name] = measure(kind, value)
        return values


def _property(key: str, definition: Property | None, taken: Container[str]) -> tuple[str, str]:
    """A fact's property name and measure type. Ours are capitalised; a user's keeps its local name or its IRI."""
    unit = definition.unit.removeprefix(PREFIXES["unit"]) if definition and definition.unit else None
    name = _local_name(key) if ":" in key else key[:1].upper() + key[1:]
    if ":" in key and (not name[:1].islower() or name in taken):
        name = key
    if unit not in MEASURES:
        name = f"{name} ({_local_name(unit or '')})"
    return name[-MAX_LABEL:], MEASURES.get(unit, "IfcReal")


def add_uncertainties(model: Model, products: Iterable[tuple[Asset, list[Entity]]]) -> None:
    """Pset_Uncertainty, on each asset's product and its parts. The measured assets of a class share one."""
    measured = defaultdict[str, list[Entity]](list)
    for asset, objects in products:
        if asset.shape == STATED:
            add_pset(model, objects[0], "Pset_Uncertainty", uncertainty("ASSESSMENT", STATED_BY_OWNER), objects)
        else:
            measured[asset.type] += objects
    for iri, objects in measured.items():
        add_pset(model, (model.project, iri), "Pset_Uncertainty", uncertainty("MEASUREMENT", MEASURED), objects)


def linear_length(asset: Asset, asset_class: AssetClass) -> float | None:
    """The Length of its standard quantities, if it has those."""
    is_linear = asset_class.ifc_entity in LINEAR_ELEMENTS and len(asset.path) > 1
    return sum(math.dist(a, b) for a, b in pairwise(asset.path)) if is_linear else None


def _standard_sets(asset: Asset, asset_class: AssetClass) -> dict[str, Values]:
    """The Pset_ set that an asset's facts fill, if any. What a scan cannot tell is left out."""
    entity = asset_class.ifc_entity or ""
    if pset := PSETS.get(entity) or PSETS.get(f"{entity}/{asset_class.ifc_type}"):
        name, members = pset
        values = {
            member: measure(kind, value)
            for member, (fact, kind) in members.items()
            if isinstance(value := asset.facts.get(fact), int | float) and 10**-DECIMALS < value < math.inf
        }
        if members is SPANS and (crossed := asset.relations.get("reachesOver")):
            values["NumberOfTracksCrossed"] = Value("IfcCountMeasure", len(crossed))
        if name == TURNOUT:
            crossing = next((kind for term, kind in CROSSINGS.items() if RT + term in asset_class.lineage), None)
            choices = {"TypeOfTurnout": crossing, "BranchLineDirection": HANDS.get(str(asset.facts.get("hand")))}
            values |= {member: enumerated(choice) for member, choice in choices.items() if choice}
        return {name: values}
    return {}


def _local_name(iri: str) -> str:
    return re.split("[#/:]", iri)[-1]
