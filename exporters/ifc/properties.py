"""Property sets: the standard ones, and Railtwin_ sets for what was measured and how well."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from exporters.ids import global_id
from exporters.ifc.step import LONGEST_LABEL, Rooted, Step, Token, quoted, typed
from ontology.alignment import Alignment
from ontology.model import Basis, Track
from ontology.rails import nearest_section

Values = dict[str, Token | list[Token]]

DECIMALS = 5  # of a metre: enough for the smallest uncertainty, a tenth of a millimetre or so

RELATIVE_ONLY = (
    "Shape is relative to the scan; its standard deviations are in the track's Railtwin_Uncertainty. "
    "The scan's own accuracy on the map is not known. The rail section is assumed."
)


def measure(kind: str, value: float) -> Token:
    return Token(f"{kind.upper()}({f'{value:.{DECIMALS}f}'.rstrip('0')})")


def length(value: float) -> Token:
    return measure("IfcLengthMeasure", value)


def label(text: str) -> Token:
    return Token(f"{'IFCLABEL' if len(text) <= LONGEST_LABEL else 'IFCTEXT'}({quoted(text)})")


def uncertainty(basis: str, description: str) -> Values:
    """The members of Pset_Uncertainty."""
    return {"UncertaintyBasis": [label(basis)], "UncertaintyDescription": typed("IfcText", description)}


def add_set(step: Step, owner: Rooted, name: str, values: Values, holders: Sequence[Token] = ()) -> None:
    """A value in a list is a choice from an enumeration. The set is the owner's, unless `holders` are given."""
    if values:
        members = [step.shared(_property(key, value)) for key, value in values.items()]
        _define(step, owner, name, "IFCPROPERTYSET", f"({','.join(members)})", holders)


def add_lengths(step: Step, owner: Rooted, name: str, lengths: dict[str, float]) -> None:
    """A standard set of quantities."""
    members = [step.line(f"IFCQUANTITYLENGTH('{key}',$,$,{value:.3f},$)") for key, value in lengths.items()]
    _define(step, owner, name, "IFCELEMENTQUANTITY", f"'BaseQuantities',({','.join(members)})", ())


def describe_track(step: Step, part: Rooted, track: Track) -> None:
    basis = np.array(track.basis)
    steps = np.linalg.norm(np.diff(np.array(track.centreline)[:, :2], axis=0), axis=1)
    shares = (np.r_[0, steps] + np.r_[steps, 0]) / 2  # the length of track that each vertex stands for
    # Gauge is summed up over the best basis there is, so that a guess never shows as a measured extreme.
    best = _best_basis(track)
    gauge, cant = np.array(track.gauge)[basis == best], np.array(track.cant)
    measures: Values = {
        "AssetId": typed("IfcIdentifier", track.id),
        "Confidence": typed("IfcNormalisedRatioMeasure", round(float(track.confidence), 3)),
        "Length": length(steps.sum()),
        **{f"{kind.title()}Length": length(shares[basis == kind].sum()) for kind in get_args(Basis)},
        "NominalGauge": length(track.nominal_gauge),
        "GaugeBasis": label(best),
        "MinimumGauge": length(gauge.min()),
        "MeanGauge": length(gauge.mean()),
        "MaximumGauge": length(gauge.max()),
        "MaximumCant": length(np.abs(cant).max()),
    }
    add_set(step, part, "Railtwin_Track", measures)
    deviations: Values = {}
    for name, values in track.uncertainty:
        deviations[f"Median{name.title()}"] = length(np.median(values))
        deviations[f"Maximum{name.title()}"] = length(max(values))
    add_set(step, part, "Railtwin_Uncertainty", deviations)


def describe_fit(step: Step, alignment: Rooted, design: Alignment) -> None:
    values: Values = {"Basis": label("fitted"), "Length": length(design.length)}
    for name, residual in design.residuals or ():
        values[f"Rms{name.title()}Residual"] = length(residual.rms)
        values[f"Maximum{name.title()}Residual"] = length(residual.max)
    add_set(step, alignment, "Railtwin_Alignment", values)


def describe_rail(step: Step, rail: Rooted, track: Track, side: str, rail_length: float) -> None:
    add_set(step, rail, "Pset_RailTypeRail", {"PositionInTrack": [label(side.upper())]})
    basis = "MEASUREMENT" if _best_basis(track) == "measured" else "ESTIMATE"
    add_set(step, rail, "Pset_Uncertainty", uncertainty(basis, RELATIVE_ONLY))
    section: Values = {
        "Section": label(nearest_section(track.head_width).name),
        "SectionBasis": label("assumed"),
        "HeadWidth": length(track.head_width),
        "HeadWidthBasis": label(track.head_width_basis),
    }
    add_set(step, rail, "Railtwin_Rail", section)
    add_lengths(step, rail, "Qto_RailBaseQuantities", {"Length": rail_length})


def _best_basis(track: Track) -> str:
    return next(kind for kind in get_args(Basis) if kind in track.basis)


def _property(key: str, value: Token | list[Token]) -> str:
    if isinstance(value, list):
        return f"IFCPROPERTYENUMERATEDVALUE({quoted(key)},$,({','.join(value)}),$)"
    return f"IFCPROPERTYSINGLEVALUE({quoted(key)},$,{value},$)"


def _define(step: Step, owner: Rooted, name: str, entity: str, attributes: str, holders: Sequence[Token]) -> None:
    asset, part = owner.child(name)
    found = step.line(f"{entity}('{global_id(asset, part)}',$,'{name}',$,{attributes})")
    related = ",".join(holders) or owner.ref
    step.line(f"IFCRELDEFINESBYPROPERTIES('{global_id(asset, f'{part}/owner')}',$,$,$,({related}),{found})")
