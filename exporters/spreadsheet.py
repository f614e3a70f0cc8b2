"""The asset register as CSV: a row per asset."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from exporters.features import columns, features, stamp
from exporters.formulas import as_text
from ontology.findings import Fact
from ontology.manifest import Manifest
from ontology.model import Assets


def write_csv(manifest: Manifest, assets: Assets, path: Path) -> None:
    found = features(assets)
    names = columns(found)
    rows: list[list[Fact]] = [[*names, "twin"]]
    rows += [[*(feature.row.get(name, "") for name in names), stamp(manifest)] for feature in found]
    write_rows(rows, path)


def write_rows(rows: Iterable[Sequence[Fact]], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        # Text is quoted, so that a spreadsheet that splits at semicolons finds no cell to run inside a name.
        writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: Fact) -> Fact:
    if isinstance(value, bool):
        return str(value).lower()
    return as_text(value) if isinstance(value, str) else value
