"""A survey of one stretch of a long line remakes that stretch alone, and gives what deriving all anew does."""

import json
import shutil

import laspy
import numpy as np
import pytest

import twin
from histories import contents
from ifc_checks import broken_promises

STRETCH = 40.0  # m, in place of a kilometre


@pytest.fixture(scope="module")
def synced(simulated, tmp_path_factory):
    """The twin's folder, and its pieces and the stations of its first track before the sync."""
    folder = tmp_path_factory.mktemp("long")
    whole = simulated("plain", length=400, density=100)
    part = laspy.read(sorted(simulated("plain", length=400, density=90).glob("*.laz"))[1])
    part.write(folder / "part.laz")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("twin.app.derived_files.LONG", 0)
        patch.setattr("twin.store.graph_store.LARGE", 0)
        patch.setattr("twin.runtime.pool.Pool.process_map", lambda pool, *given: map(*given))
        patch.setattr("exporters.pieces.STRETCH", STRETCH)
        patch.setattr("exporters.ifc.tracks.VERTICES", int(2 * STRETCH))
        (track,) = twin.build(whole, folder / "twin", date="2026-01-01").assets.tracks
        before = {path.name for path in (folder / "twin/.cache").glob("piece-*")}
        twin.sync(folder / "twin", folder / "part.laz", date="2026-06-01")
        yield folder / "twin", before, track


def test_a_track_keeps_its_stations_and_most_pieces_are_kept(synced):
    folder, before, old = synced
    (new,) = twin.Twin(folder).assets.tracks
    moved = np.flatnonzero(np.not_equal(new.centreline, old.centreline).any(1))
    assert 0 < len(moved) < len(new.centreline) / 3 and new.stations.tolist() == old.stations.tolist()
    assert new.geometry.length == pytest.approx(new.along[-1], abs=0.01)
    after = {path.name for path in (folder / ".cache").glob("piece-*")}
    assert len(after & before) > len(after) / 2 > 15
    assert broken_promises(folder / "model.ifc") == []


def test_the_files_are_those_that_are_derived_with_no_cache(synced, tmp_path, monkeypatch):
    anew = shutil.copytree(synced[0], tmp_path / "twin", ignore=shutil.ignore_patterns(".cache"))
    monkeypatch.setattr("twin.app.derived_files.LONG", np.inf)
    assert contents(twin.refresh(anew).path) == contents(synced[0])


def test_users_get_plain_lists(synced):
    opened = twin.Twin(synced[0])
    (track,), series = opened.assets.tracks, opened.inspection.series[0]
    stored = json.loads((synced[0] / "assets.json").read_text())["tracks"][0]
    assert json.loads(json.dumps([track.centreline, track.gauge])) == [stored["centreline"], stored["gauge"]]
    assert type(series.values) is type(series.chainage) is type(track.uncertainty.cant) is list


def test_the_sync_leaves_one_index_which_has_the_new_survey(synced):
    (index,) = (path for path in (synced[0] / ".cache").iterdir() if path.is_dir())
    assert twin.Twin(synced[0]).graph_index() == index
    assert {row["epoch"] for row in twin.query(synced[0], "epochs").rows} == {1, 2}
