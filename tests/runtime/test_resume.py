import datetime
import errno
import io
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import twin
from histories import contents
from twin.cloud import tiling
from twin.runtime import unfinished
from twin.runtime.files import BusyError
from twin.runtime.journal import record, replay

KILLED = """
import os, sys, twin
twin.build(*sys.argv[1:], progress=lambda stage, *_: stage == "Finding poles" and os.kill(os.getpid(), 9))
"""


@pytest.fixture
def line(simulated, built):
    scans = simulated("mainline")
    return scans, contents(built(scans).path)


@pytest.fixture
def reads(monkeypatch):
    """The parts of files that are read from now on."""
    parts, read = [], tiling._read
    monkeypatch.setattr(tiling, "_read", lambda *given: parts.append(given[-1]) or read(*given))
    return parts


def stop_at(wanted):
    def progress(stage, done, total):
        if stage == wanted and (done or total == 1):
            raise KeyboardInterrupt

    return progress


def interrupt(stage, command, *arguments, **options):
    with pytest.raises(KeyboardInterrupt):
        command(*arguments, **options, progress=stop_at(stage))


def test_a_build_that_is_stopped_at_every_stage_gives_the_same_twin(line, reads, tmp_path, caplog):
    scans, whole = line
    interrupt("Reading points", twin.build, scans, tmp_path / "twin", workers=1)
    assert "the same command goes on from there" in caplog.text
    first = reads[0]
    interrupt("Finding rails", twin.build, scans, tmp_path / "twin")
    assert reads.count(first) == 1 < len(set(reads))
    reads.clear()
    for stage in ("Fitting rails", "Finding cables", "Writing the twin"):
        interrupt(stage, twin.build, scans, tmp_path / "twin")
    twin.build(scans, tmp_path / "twin")
    assert not reads
    assert contents(tmp_path / "twin") == whole
    assert os.listdir(tmp_path) == ["twin"]  # noqa: PTH208


@pytest.mark.slow
def test_a_killed_build_goes_on(line, reads, tmp_path):
    scans, whole = line
    assert subprocess.run([sys.executable, "-c", KILLED, scans, tmp_path / "twin"]).returncode == -9
    twin.build(scans, tmp_path / "twin")
    assert not reads
    assert contents(tmp_path / "twin") == whole
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(("stage", "name"), [("Reading points", "spill"), ("Finding rails", "tiles")])
def test_what_a_power_cut_left_unwritten_is_done_again(surveys, built, tmp_path, stage, name):
    interrupt(stage, twin.build, surveys[0], tmp_path / "twin")
    with next(tmp_path.glob(f".*/*/{name}")).open("r+b") as file:
        file.seek(8192)
        file.write(bytes(200_000))
    twin.build(surveys[0], tmp_path / "twin")
    assert contents(tmp_path / "twin") == contents(built(surveys[0]).path)


def test_scans_that_have_changed_since_are_read_afresh(surveys, built, tmp_path):
    scan = tmp_path / "scan.laz"
    shutil.copy(next(surveys[0].glob("*.laz")), scan)
    interrupt("Finding poles", twin.build, scan, tmp_path / "twin")
    shutil.copy(next(surveys[1].glob("*.laz")), scan)
    assert twin.build(scan, tmp_path / "twin").assets == built(surveys[1]).assets


def test_work_that_came_in_a_copy_is_not_trusted(surveys, plain_twin, reads, tmp_path):
    day = datetime.date.today()
    interrupt("Finding poles", twin.sync, plain_twin, surveys[1], date=day)
    assert len(twin.log(plain_twin).epochs) == 1
    copy = shutil.copytree(plain_twin, tmp_path / "copy")
    reads.clear()
    twin.sync(plain_twin, surveys[1], date=day)
    assert not reads
    twin.sync(copy, surveys[1], date=day)
    assert reads
    assert contents(copy) == contents(plain_twin)


def test_two_builds_of_one_twin_do_not_share_their_work(surveys, tmp_path):
    def second(*_):
        with pytest.raises(twin.RailtwinError, match="another railtwin command is making it"):
            twin.build(surveys[1], tmp_path / "twin")

    assert twin.build(surveys[0], tmp_path / "twin", progress=second).assets.tracks


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.binary(max_size=20), max_size=5), st.integers(0, 250), st.binary(max_size=30))
def test_a_damaged_journal_gives_its_first_entries_and_takes_more(entries, at, damage):
    file, ends = io.BytesIO(), []
    for entry in entries:
        record(file, entry)
        ends.append(file.tell())
    file = io.BytesIO(file.getvalue()[:at] + damage)
    kept = list(replay(file, lambda _: True))
    assert kept == entries[: len(kept)]
    assert len(kept) >= sum(end <= at for end in ends)
    record(file, b"next")
    assert list(replay(file, lambda _: True)) == [*kept, b"next"]


def fail_at(wanted, error):
    def progress(stage, done, total):
        if stage == wanted:
            raise error

    return progress


def test_a_stale_network_handle_costs_no_work_and_is_no_failure_to_write(surveys, plain_twin, reads):
    day, stale = datetime.date.today(), OSError(errno.ESTALE, "Stale file handle", "/mnt/scans/a.laz")
    with pytest.raises(twin.RailtwinError, match=r"Stale file handle at /mnt/scans/a\.laz.*holds the finished") as told:
        twin.sync(plain_twin, surveys[1], date=day, progress=fail_at("Finding poles", stale))
    assert "cannot be written" not in str(told.value)
    reads.clear()
    assert len(twin.sync(plain_twin, surveys[1], date=day).twin.manifest.epochs) == 2
    assert not reads


def test_a_full_disk_gets_its_room_back(surveys, tmp_path):
    full = OSError(errno.ENOSPC, "No space left on device")
    with pytest.raises(twin.RailtwinError, match="free some space"):
        twin.build(surveys[0], tmp_path / "twin", progress=fail_at("Finding poles", full))
    assert not list(tmp_path.iterdir())


def test_the_work_is_removed_while_it_is_still_locked(tmp_path, monkeypatch):
    def remove(folder, **options):
        with pytest.raises(BusyError), unfinished.unfinished(tmp_path / "result", "job"):
            pass
        removed.append(rmtree(folder, **options))

    removed, rmtree = [], shutil.rmtree
    monkeypatch.setattr(shutil, "rmtree", remove)
    with unfinished.unfinished(tmp_path / "result", "job"):
        pass
    assert removed and not list(tmp_path.iterdir())


def test_what_a_kill_at_the_very_end_left_goes_with_the_next_try(surveys, tmp_path, monkeypatch):
    folder, day = tmp_path / "twin", datetime.date.today()
    with monkeypatch.context() as killed:
        killed.setattr(unfinished, "_remove", lambda folder: None)
        twin.build(surveys[0], folder)
        twin.sync(folder, surveys[1], date=day)
    assert len(list(tmp_path.rglob("*.partial"))) == 2
    with pytest.raises(twin.RailtwinError, match="is a twin already"):
        twin.build(surveys[0], folder)
    assert len(list(tmp_path.rglob("*.partial"))) == 1
    assert twin.sync(folder, surveys[1], date=day).repeats
    assert not list(tmp_path.rglob("*.partial"))
