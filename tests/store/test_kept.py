"""Twins that earlier releases wrote still open, answer and take a sync."""

import datetime
import json
import shutil
from pathlib import Path

import pytest

import twin
from histories import contents
from ontology.errors import RailtwinError
from ontology.manifest import FORMAT_VERSION

KEPT, LATER = Path(__file__).parents[1] / "kept", Path(__file__).parents[2] / "samples" / "later"


def copy(version, tmp_path):
    return Path(shutil.copytree(KEPT / f"format-{version}", tmp_path / "twin"))


def holds(now, then):
    """A later release may add fields, and change none."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_kept_twin_opens_as_it_was_and_goes_on(version, tmp_path):
    folder = copy(version, tmp_path)
    assets, changes = (json.loads((folder / name).read_bytes()) for name in ("assets.json", "changes.json"))
    assert len(twin.query(folder, "changes").rows) == len(changes) > 3
    now = json.loads((folder / "assets.json").read_bytes())
    assert all(holds(now[name], assets[name]) for name in ("tracks", "switches", "objects", "topology"))
    assert holds(json.loads((folder / "changes.json").read_bytes()), changes)
    assert [len(twin.query(folder, "SELECT * { ?a a rt:Signal }", epoch=n).rows) for n in (1, 2)] == [1, 0]

    twin.undo(folder)
    result = twin.sync(folder, LATER, date=datetime.date(2026, 9, 14))
    assert {("removed", "signal"), ("added", "cabinet"), ("moved", "track")} <= {
        (c.change, c.kind) for c in result.changes
    }
    assert [(t.id, t.name) for t in result.twin.assets.tracks] == [(t["id"], t["name"]) for t in assets["tracks"]]


@pytest.mark.parametrize("command", [twin.log, twin.undo, twin.refresh, lambda folder: twin.sync(folder, LATER)])
def test_a_twin_of_a_newer_format_is_refused_and_left_alone(command, tmp_path):
    folder = copy(FORMAT_VERSION, tmp_path)
    (folder / "twin.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1, "epochs": "otherwise"}))
    before = contents(folder)
    with pytest.raises(RailtwinError, match=f"has format {FORMAT_VERSION + 1}, .* up to {FORMAT_VERSION}; upgrade"):
        command(folder)
    assert contents(folder) == before
