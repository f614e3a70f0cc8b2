"""A model that is spliced from pieces is one valid file, however they were made."""

import re

import ifcopenshell
import pytest

import twin
from histories import corrected, first_epoch
from ifc_checks import broken_promises

NAME = "it's #12, 5 %d"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr("exporters.ifc.tracks.VERTICES", 200)
    monkeypatch.setattr("exporters.pieces.STRETCH", 100.0)
    return first_epoch(tmp_path / "twin").path


def test_numbers_run_on_and_names_stay_as_they_are(folder):
    corrected(folder, f'[[rename]]\nasset = "Mast 1"\nname = "{NAME}"')
    numbers = [int(each) for each in re.findall(r"(?m)^#(\d+)=", (folder / "model.ifc").read_text())]
    assert numbers == list(range(1, len(numbers) + 1)) and broken_promises(folder / "model.ifc") == []
    assert NAME in [each.Name for each in ifcopenshell.open(folder / "model.ifc").by_type("IfcElement")]


def test_other_processes_and_the_cache_give_the_same_bytes_and_an_edit_remakes_little(folder, monkeypatch):
    def pieces():
        return {path: path.stat().st_mtime_ns for path in (folder / ".cache").glob("piece-*")}

    plain = (twin.refresh(folder).path / "model.ifc").read_bytes()
    monkeypatch.setattr("twin.app.derived_files.LONG", 0)
    assert (twin.refresh(folder).path / "model.ifc").read_bytes() == plain
    min(pieces()).write_bytes(b"damaged")
    assert (twin.refresh(folder).path / "model.ifc").read_bytes() == plain
    before = pieces()
    corrected(folder, '[[properties]]\nasset = "Mast 1"\ntag = "M1"')
    assert len(pieces()) == len(before) > 10 and len(pieces().items() - before.items()) == 2  # one is the graph's
