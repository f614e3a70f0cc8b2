"""The evidence and the rules behind one asset."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from statistics import median
from textwrap import indent
from typing import get_args

from ontology.columns import with_lists
from ontology.detections import STATED, Fact
from ontology.model import Asset, Assets, Basis, Contradiction, Day, Reason, Track
from ontology.vocabulary import PREFIXES, property_iri, short_name
from twin.app.twin import Twin
from twin.inputs.lookup import Directory, some
from twin.runtime.text_table import one_line, table

UNITS = {PREFIXES["unit"] + name: symbol for name, symbol in {"M": "m", "RAD": "rad", "UNITLESS": ""}.items()}


@dataclass(frozen=True)
class Explanation:
    """An asset, with its facts and the rules that fired on them."""

    asset: Asset | Track
    assets: Assets

    @property
    def reasons(self) -> list[Reason]:
        return self.asset.reasons

    @property
    def contradictions(self) -> list[Contradiction]:
        return [each for each in self.assets.contradictions if each.asset == self.asset.id]

    def text(self) -> str:
        asset = self.asset
        lines = [f"{asset.name} ({asset.id})"]
        lines += _track(asset) if isinstance(asset, Track) else self._detection(asset)
        lines += [f"Also: {', '.join(map(short_name, asset.also))}"] * bool(asset.also)
        blocks = ["\n".join(map(one_line, lines))]
        if asset.facts:
            rows = [self._fact(name, value) for name, value in asset.facts.items()]
            blocks.append(table(["fact", "value", "uncertainty", "unit"], rows))
        if links := self._links():
            blocks.append("\n".join(map(one_line, links)))
        blocks += map(_reason, self.reasons)
        for each in self.contradictions:
            withdrawn = indent("\n".join(map(_reason, each.reasons)), "  ")
            blocks.append(f"Withdrawn, as {one_line(each.cause)}:\n{withdrawn}")
        return "\n\n".join(block.rstrip() for block in blocks) + "\n"

    def _detection(self, asset: Asset) -> list[str]:
        x, y, z = asset.position
        lineage = [short_name(iri) for iri in self.assets.classes[asset.type].lineage]
        return [
            "Class: " + ", ".join(name for name in lineage if not name.startswith(("geo:", "prov:"))),
            f"Found as an rt:{asset.shape} at {x:.3f} {y:.3f} {z:.3f}, to within {asset.uncertainty:.3g} m",
            f"Confidence: {asset.confidence:.2f}",
            "Measured: never, as the owner added it" if asset.shape == STATED else f"Measured: {_when(asset.date)}",
        ]

    def _fact(self, name: str, value: Fact) -> list[str]:
        sigma = self.asset.fact_uncertainty.get(name) if isinstance(self.asset, Asset) else None
        unit = self.assets.properties[name].unit if name in self.assets.properties else None
        shown = f"{value:.10g}" if isinstance(value, float) else str(value).lower() if type(value) is bool else value
        symbol = UNITS.get(unit, short_name(unit)) if unit else ""
        return [_term(name), str(shown), "" if sigma is None else f"{sigma:.2g}", symbol]

    def _links(self) -> list[str]:
        """Those from the asset, and then those to it."""
        things = _things(self.assets)
        names = {thing.id: thing.name for thing in things}
        lines = [f"{_term(name)} {some([names[i] for i in ids])}" for name, ids in self.asset.relations.items()]
        inward: dict[str, list[str]] = {}
        for thing in things:
            for name, ids in thing.relations.items():
                if self.asset.id in ids:
                    inward.setdefault(name, []).append(thing.name)
        return lines + [f"is {_term(name)} of {some(others)}" for name, others in inward.items()]


def explain(twin: Twin | str | Path, asset: str) -> Explanation:
    """Why an asset is what it is. `asset` is a name, in any case; an id, or its start; or an IRI or IFC GlobalId."""
    twin = twin if isinstance(twin, Twin) else Twin(twin)
    twin.repair()
    things = {thing.id: thing for thing in _things(twin.present.assets)}
    names = ((thing.id, thing.name) for thing in things.values())
    directory = Directory(names, twin.manifest.base_iri, twin.names_ever())
    return Explanation(with_lists(things[directory.find(asset, twin.path)]), twin.present.assets)


def _things(assets: Assets) -> list[Asset | Track]:
    return [*assets.tracks, *assets.named(), *assets.transients]


def _term(name: str) -> str:
    return short_name(property_iri(name))


def _reason(reason: Reason) -> str:
    lines = [f"Rule {reason.rule}", *(f"  concluded {each}" for each in reason.concluded)]
    return "\n".join(map(one_line, lines + [f"  because   {each}" for each in reason.because]))


def _when(day: Day) -> str:
    return f"on {day}" if day else "in an undated survey"


def _date_shares(track: Track) -> str:
    """The share of the track's vertices that is from each survey, the newest first."""
    counts = Counter(track.dates or [None])
    shares = {
        day: counts[day] / counts.total() for day in sorted(counts, key=lambda day: day or date.min, reverse=True)
    }
    return ", ".join(f"{share:.1%} {_when(day)}".replace(".0%", "%") for day, share in shares.items())


def _track(track: Track) -> list[str]:
    shares = ", ".join(f"{track.basis.count(basis) / len(track.basis):.0%} {basis}" for basis in get_args(Basis))
    sigmas = ", ".join(f"{name} {median(values) * 1000:.1f}" for name, values in track.uncertainty)
    nominal = " or ".join(f"{gauge * 1000:.0f}" for gauge in track.possible_gauges)
    lines = [
        f"Class: rt:Track, as two rails were followed a gauge apart for {track.alignment.length:.1f} m: {shares}",
        f"Confidence: {track.confidence:.2f}",
        f"Measured: {_date_shares(track)}",
        f"Gauge: {median(track.gauge) * 1000:.1f} mm in the median, {nominal} mm nominal"
        + ", as stated" * track.nominal_gauge_stated,
        f"Rail head: {track.head_width * 1000:.0f} mm wide, {track.head_width_basis}",
        f"Rail section: {track.known_rails.describe()}",
        f"Median uncertainty in mm: {sigmas}",
    ]
    if forms := track.trackform:
        metres = {kind: sum(f.end - f.start for f in forms if f.kind == kind) for kind in (f.kind for f in forms)}
        lines.append("Seen to lie on: " + ", ".join(f"{kind} for {each:.0f} m" for kind, each in metres.items()))
    if spacings := [form.spacing * 1000 for form in forms if form.count]:
        lines.append(
            f"Sleeper spacing: {median(spacings):.0f} mm in the median, {min(spacings):.0f} to {max(spacings):.0f}"
        )
    if residuals := track.alignment.residuals:
        rms = ", ".join(f"{name} {residual.rms * 1000:.1f}" for name, residual in residuals)
        lines.append(f"Off the fitted alignment, rms in mm: {rms}")
    return lines
