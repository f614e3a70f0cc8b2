"""An asset's property sets: who it is, its facts and their uncertainty, and the standard sets that they fill."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping

from exporters.ifc import properties
from exporters.ifc.placements import Place
from exporters.ifc.project import Project
from exporters.ifc.properties import Values, label, length, measure
from exporters.ifc.standard_sets import standard_lengths, standard_sets
from exporters.ifc.step import LONGEST_LABEL, Rooted, Token, quoted
from ontology.findings import STATED, Fact
from ontology.model import Asset, Assets, Track
from ontology.vocabulary import PREFIXES, short_name

# By QUDT unit: those that are the file's own. A number in any other is a plain real, with the unit in its name.
MEASURES = {
    None: "IfcReal",
    "M": "IfcLengthMeasure",
    "M2": "IfcAreaMeasure",
    "M3": "IfcVolumeMeasure",
    "RAD": "IfcPlaneAngleMeasure",
    "UNITLESS": "IfcRatioMeasure",
}
WIDEST_INTEGER = 2**31  # readers keep an IfcInteger in 32 bits
MEASURED = (
    "Position and the values in Railtwin_Facts are from the scan, unless their name or a Basis says assumed. "
    "Standard deviations are in Railtwin_Uncertainty. "
    "The body is simplified: any dimension that is not among those values is assumed. "
    "The scan's own accuracy on the map is not known."
)
OWNERS = "Position and size are as the owner stated them. No scan has shown this asset."


class Describer:
    def __init__(self, project: Project, assets: Assets) -> None:
        self._project, self._assets = project, assets
        self._titles = {t.id: t.name for t in assets.tracks} | {a.id: a.name for a in assets.named()}
        self._terms: dict[str, tuple[str, str]] = {}
        self._described: dict[str, list[Token]] = defaultdict(list)

    def add(self, product: Rooted, parts: list[Rooted], asset: Asset, place: Place | None) -> None:
        step, described = self._project.step, self._assets.classes[asset.type]
        identity: Values = {
            "AssetId": Token(f"IFCIDENTIFIER({quoted(asset.id)})"),
            "Class": label(asset.type),
            "Confidence": measure("IfcNormalisedRatioMeasure", asset.confidence),
            "BodyBasis": label("simplified" if asset.body else "none"),
        }
        if asset.also:
            identity["FurtherClasses"] = label("; ".join(asset.also))
        if asset.reasons:
            identity["Rules"] = label("; ".join(dict.fromkeys(short_name(reason.rule) for reason in asset.reasons)))
        if place:
            identity |= {"Alignment": label(place.track.name), "AlignmentStation": length(place.station)}
        properties.add_set(step, product, "Railtwin_Asset", identity)
        self.add_facts(product, asset)
        deviations = {"Position": length(asset.uncertainty)} | self._values(asset.fact_uncertainty)
        properties.add_set(step, product, "Railtwin_Uncertainty", deviations)
        for name, values in standard_sets(asset, described):
            properties.add_set(step, product, name, values)
        for name, lengths in standard_lengths(asset, described):
            properties.add_lengths(step, product, name, lengths)
        holders = [each.ref for each in (product, *parts)]
        if asset.shape == STATED:
            properties.add_set(step, product, "Pset_Uncertainty", properties.uncertainty("ASSESSMENT", OWNERS), holders)
        else:
            self._described[asset.type] += holders

    def add_facts(self, product: Rooted, asset: Asset | Track) -> None:
        """A relation is the names of what it leads to. Transients have none, as they are not in the file."""
        links = {
            key: "; ".join(self._titles[i] for i in ids if i in self._titles) for key, ids in asset.relations.items()
        }
        values = self._values(asset.facts | {key: names for key, names in links.items() if names})
        properties.add_set(self._project.step, product, "Railtwin_Facts", values)

    def finish(self) -> None:
        """Write the sets that the assets of a class share."""
        for iri, products in self._described.items():
            owner, values = self._project.root._replace(part=iri), properties.uncertainty("MEASUREMENT", MEASURED)
            properties.add_set(self._project.step, owner, "Pset_Uncertainty", values, products)

    def _values(self, facts: Mapping[str, Fact]) -> Values:
        values: Values = {}
        for key, value in facts.items():
            name, kind = self._terms.get(key) or self._new_term(key)
            if isinstance(value, str):
                values[name] = label(value)
            elif isinstance(value, bool):
                values[name] = Token("IFCBOOLEAN(.T.)" if value else "IFCBOOLEAN(.F.)")
            elif isinstance(value, int) and kind == "IfcReal" and abs(value) < WIDEST_INTEGER:
                values[name] = Token(f"IFCINTEGER({value})")
            elif math.isfinite(value):
                values[name] = measure(kind, value)
        return values

    def _new_term(self, key: str) -> tuple[str, str]:
        """The property's name and measure. Ours are capitalised; a user's keeps its local name, or else its IRI."""
        known = self._assets.properties.get(key)
        unit = known.unit.removeprefix(PREFIXES["unit"]) if known and known.unit else None
        name = _local(key) if ":" in key else key[:1].upper() + key[1:]
        if ":" in key and (not name[:1].islower() or any(name == taken for taken, _ in self._terms.values())):
            name = key
        if unit not in MEASURES:
            name = f"{name} ({_local(unit or '')})"
        self._terms[key] = name[-LONGEST_LABEL:], MEASURES.get(unit, "IfcReal")
        return self._terms[key]


def _local(iri: str) -> str:
    return re.split("[#/:]", iri)[-1]
