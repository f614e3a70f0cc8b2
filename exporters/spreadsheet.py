"""The asset list as CSV: a row per asset."""

import csv
import datetime
from collections.abc import Iterable, Sequence
from pathlib import Path

from exporters.features import Cell, columns, features, stamp
from exporters.formulas import as_text
from ontology.detections import Fact
from ontology.manifest import Manifest
from ontology.model import Assets


def write_csv(manifest: Manifest, assets: Assets, path: Path) -> None:
    layer = features(assets)
    names = columns(layer)
    rows: list[list[Cell]] = [[*names, "twin"]]
    rows += [[*(feature.row.get(name, "") for name in names), stamp(manifest)] for feature in layer]
    write_rows(rows, path)


def write_rows(rows: Iterable[Sequence[Cell]], path: Path) -> None:
    """Write CSV. All text is quoted, so that a spreadsheet that splits at semicolons finds no formula in a name."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: Cell) -> Fact:
    if value is None or isinstance(value, datetime.date):
        return str(value or "")
    if isinstance(value, bool):
        return str(value).lower()
    return as_text(value) if isinstance(value, str) else value
