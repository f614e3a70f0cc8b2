"""An asset's property sets: its identity, its facts and their uncertainty, and the standard sets that they fill."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping

from exporters.ifc.model import MAX_LABEL, Entity
from exporters.ifc.placements import LinearPosition
from exporters.ifc.project import Project
from exporters.ifc.properties import Value, Values, add_length_qto, add_pset, label, length, measure, uncertainty
from exporters.ifc.standard_sets import length_qto, standard_psets
from ontology.findings import STATED, Fact
from ontology.model import Asset, Assets, Track
from ontology.vocabulary import PREFIXES, short_name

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


class AssetPsets:
    """Writes the property sets of a twin's assets."""

    def __init__(self, project: Project, assets: Assets) -> None:
        self._model, self._root, self._assets = project.model, project.root, assets
        self._names = {t.id: t.name for t in assets.tracks} | {a.id: a.name for a in assets.named()}
        self._terms: dict[str, tuple[str, str]] = {}  # each fact's property name and measure type
        self._measured: dict[str, list[Entity]] = defaultdict(
            list
        )  # by class, the products that share a Pset_Uncertainty

    def add(self, product: Entity, parts: list[Entity], asset: Asset, position: LinearPosition | None) -> None:
        model, asset_class = self._model, self._assets.classes[asset.type]
        identity: Values = {
            "AssetId": Value("IfcIdentifier", asset.id),
            "Class": label(asset.type),
            "Confidence": measure("IfcNormalisedRatioMeasure", asset.confidence),
            "BodyBasis": label("simplified" if asset.body else "none"),
        }
        if asset.also:
            identity["FurtherClasses"] = label("; ".join(asset.also))
        if asset.reasons:
            identity["Rules"] = label("; ".join(dict.fromkeys(short_name(reason.rule) for reason in asset.reasons)))
        if position:
            identity |= {"Alignment": label(position.track.name), "AlignmentStation": length(position.station)}
        add_pset(model, product, "Railtwin_Asset", identity)
        self.add_facts(product, asset)
        sigmas = {"Position": length(asset.uncertainty)} | self._values(asset.fact_uncertainty)
        add_pset(model, product, "Railtwin_Uncertainty", sigmas)
        for name, values in standard_psets(asset, asset_class):
            add_pset(model, product, name, values)
        if qto := length_qto(asset, asset_class):
            add_length_qto(model, product, *qto)
        objects = [product, *parts]
        if asset.shape == STATED:
            add_pset(model, product, "Pset_Uncertainty", uncertainty("ASSESSMENT", STATED_BY_OWNER), objects)
        else:
            self._measured[asset.type] += objects

    def add_facts(self, product: Entity, asset: Asset | Track) -> None:
        """Railtwin_Facts. A relation's value is the names of the related assets, less transients."""
        links = {
            key: "; ".join(self._names[i] for i in ids if i in self._names) for key, ids in asset.relations.items()
        }
        values = self._values(asset.facts | {key: names for key, names in links.items() if names})
        add_pset(self._model, product, "Railtwin_Facts", values)

    def add_class_psets(self) -> None:
        """The Pset_Uncertainty that the measured assets of a class share."""
        for iri, products in self._measured.items():
            owner, values = self._model.key(self._root, iri), uncertainty("MEASUREMENT", MEASURED)
            add_pset(self._model, owner, "Pset_Uncertainty", values, products)

    def _values(self, facts: Mapping[str, Fact]) -> Values:
        values: Values = {}
        for key, value in facts.items():
            name, kind = self._terms.get(key) or self._new_term(key)
            if isinstance(value, str):
                values[name] = label(value)
            elif isinstance(value, bool):
                values[name] = Value("IfcBoolean", value)
            elif isinstance(value, int) and kind == "IfcReal" and abs(value) < MAX_INTEGER:
                values[name] = Value("IfcInteger", value)
            elif math.isfinite(value):
                values[name] = measure(kind, value)
        return values

    def _new_term(self, key: str) -> tuple[str, str]:
        """A fact's property name and measure type. Ours are capitalised; a user's keeps its local name or its IRI."""
        definition = self._assets.properties.get(key)
        unit = definition.unit.removeprefix(PREFIXES["unit"]) if definition and definition.unit else None
        name = _local_name(key) if ":" in key else key[:1].upper() + key[1:]
        if ":" in key and (not name[:1].islower() or any(name == taken for taken, _ in self._terms.values())):
            name = key
        if unit not in MEASURES:
            name = f"{name} ({_local_name(unit or '')})"
        self._terms[key] = name[-MAX_LABEL:], MEASURES.get(unit, "IfcReal")
        return self._terms[key]


def _local_name(iri: str) -> str:
    return re.split("[#/:]", iri)[-1]
