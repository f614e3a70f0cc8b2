import datetime
import shutil
import warnings
from contextlib import closing
from functools import partial

import pytest

import twin
from clusters import cluster
from histories import contents
from twin.runtime import cluster as dask_side
from twin.scans import las


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("dask")) as started:
        yield started


@pytest.fixture
def station(simulated, built):
    scans = simulated("station")
    return scans, contents(built(scans).path)


def test_workers_read_the_files_and_give_the_same_twin(dask, station, tmp_path, monkeypatch):
    scans, alone = station
    monkeypatch.chdir(scans.parent)
    monkeypatch.setattr(las.LasFile, "points", None)  # in this process only
    twin.build(scans.name, tmp_path / "twin", scheduler=dask.address)
    assert contents(tmp_path / "twin") == alone
    assert [path.name for path in tmp_path.iterdir()] == ["twin"]


def test_a_sync_gives_the_same_twin(dask, plain_twin, surveys, tmp_path):
    alone, day = shutil.copytree(plain_twin, tmp_path / "alone"), datetime.date.today()
    twin.sync(alone, surveys[1], date=day)
    twin.sync(plain_twin, surveys[1], date=day, scheduler=dask.address)
    assert contents(plain_twin) == contents(alone)


def test_a_worker_of_another_version_is_refused(dask, surveys, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_side, "code_digest", lambda: "older")
    with pytest.raises(twin.RailtwinError, match="another version of railtwin"):
        twin.build(surveys[0], tmp_path / "twin", scheduler=dask.address)


def test_a_worker_that_cannot_see_the_folder_says_so(dask, tmp_path):
    workers = dask_side.Cluster(dask.address, tmp_path / "elsewhere")
    with pytest.raises(twin.RailtwinError, match=r"cannot write in .*elsewhere"), closing(workers):
        list(workers.map(abs, [1]))


def test_a_large_stage_is_sent_without_a_warning(dask, tmp_path):
    with closing(dask_side.Cluster(dask.address, tmp_path)) as workers, warnings.catch_warnings():
        warnings.filterwarnings("error", "Sending large graph")
        assert list(workers.map(partial(max, bytes(12_000_000), key=len), [b"a"])) == [bytes(12_000_000)]


@pytest.mark.slow
def test_killed_workers_cost_no_work(dask, station, tmp_path, monkeypatch, caplog):
    """One dies while the points are read, and the last while the rails are fitted. A new one finishes."""
    (scans, alone), stages = station, []
    doomed = dict(zip(("Reading points", "Fitting rails"), dask.workers, strict=True))

    def kill(stage, done, total):
        stages.append(stage)
        if done and stage in doomed:
            doomed.pop(stage).kill()

    monkeypatch.setattr(dask_side, "PATIENCE", 0.5)
    with pytest.raises(twin.RailtwinError, match="has no worker"):
        twin.build(scans, tmp_path / "twin", scheduler=dask.address, progress=kill)
    assert not doomed
    dask.add_workers(1)
    stages.clear()
    twin.build(scans, tmp_path / "twin", scheduler=dask.address, progress=kill)
    assert "Reading points" not in stages
    assert contents(tmp_path / "twin") == alone


def test_a_lost_scheduler_is_named(dask, surveys, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_side, "CONNECTING", 0.5)
    with pytest.raises(twin.RailtwinError, match="the scheduler was lost"):
        twin.build(surveys[0], tmp_path / "twin", scheduler=dask.address, progress=lambda *_: dask.scheduler.kill())
    with pytest.raises(twin.RailtwinError, match="no Dask scheduler answers"):
        twin.build(surveys[0], tmp_path / "twin", scheduler=dask.address)
