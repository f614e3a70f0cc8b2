"""Killed, short of disk or not alone: a twin is at its old epoch or its new one, whole. All with real processes.

A twin without scans is of format 1, so each update of one is its migration too.
"""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import twin
from histories import contents, next_epoch, next_survey, small_twin, works
from ontology.errors import RailtwinError
from twin.app import writing
from twin.app.twin import Twin
from twin.app.writing import updating
from twin.store.layout import DERIVED

resource = pytest.importorskip("resource", reason="needs fork, signals and limits")

CHANGES = "SELECT (COUNT(?a) AS ?n) { ?a a rt:Change }"
# Runs an update on copies of a twin, and kills each a step later: before a file is made, renamed or removed.
KILLER = """
import itertools, os, shutil, signal, sys
import histories, twin
source, what = sys.argv[1:]
act = {"sync": histories.next_survey, "undo": twin.undo}[what]
act(shutil.copytree(source, f"{source}-whole"))
for last in itertools.count():
    folder, steps = shutil.copytree(source, f"{source}-{last}"), itertools.count()
    if not os.fork():
        def watch(event, args):
            writes = event in ("os.rename", "os.remove", "os.mkdir") or (event == "open" and args[2] & os.O_CREAT)
            if writes and next(steps) == last:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(watch)
        act(folder)
        os._exit(0)
    if os.wait()[1] != signal.SIGKILL:
        sys.exit(print(last))
"""
# An update that waits, with twin.json replaced and the other files not yet, until its input ends.
SLOW = """
import os, sys, histories
def watch(event, args):
    if event == "os.rename" and str(args[1]) == os.path.join(sys.argv[1], "changes.json"):
        print(flush=True)
        sys.stdin.read()
sys.addaudithook(watch)
histories.next_survey(sys.argv[1])
"""
OPTIONS = {
    "env": os.environ | {"PYTHONPATH": str(Path(__file__).parents[1] / "support"), "OPENBLAS_NUM_THREADS": "1"},
    "text": True,
}


def shown(folder):
    return {name: (folder / name).read_bytes() for name in ("twin.json", *DERIVED)}


@pytest.mark.parametrize("what", ["sync", "undo"])
@pytest.mark.slow
def test_a_kill_at_any_step_leaves_the_old_epoch_or_the_new(tmp_path, what):
    source = small_twin(tmp_path / "twin").path
    if what == "undo":
        next_epoch(source, works)
    steps = int(subprocess.check_output([sys.executable, "-c", KILLER, source, what], **OPTIONS))
    old, new, ends = shown(source), shown(tmp_path / "twin-whole"), []
    for folder in (tmp_path / f"twin-{step}" for step in range(steps)):
        assert all(content in (old[name], new[name]) for name, content in shown(folder).items())
        twin.log(folder)
        assert shown(folder) in (old, new)
        ends.append(shown(folder) == new)
        if not ends[-1]:
            next_survey(folder) if what == "sync" else twin.undo(folder)
        assert contents(folder) == contents(tmp_path / "twin-whole")
    assert ends == sorted(ends)
    assert min(ends.count(False), ends.count(True)) > len(DERIVED)


@pytest.mark.slow
def test_during_an_update_readers_see_a_whole_epoch_and_writers_are_told(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "PATIENCE", 0)
    folder = small_twin(tmp_path / "twin").path
    early, pipes = Twin(folder), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SLOW, folder], **pipes, **OPTIONS) as writer:
        writer.stdout.readline()
        assert json.loads((folder / "changes.json").read_text()) == []
        assert twin.query(folder, CHANGES).rows == [{"n": len(changes := Twin(folder).changes)}]
        assert early.changes == [] != changes
        exported = twin.export(folder, tmp_path / "a.ifc").read_bytes()
        for command in twin.undo, twin.refresh, lambda path: twin.sync(path, "any.laz"):
            with pytest.raises(RailtwinError, match="another railtwin command is updating it"):
                command(folder)
        writer.send_signal(signal.SIGKILL)
    assert twin.refresh(folder).changes == changes
    assert (folder / "model.ifc").read_bytes() == exported


def test_two_threads_do_not_update_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "PATIENCE", 0)
    folder = small_twin(tmp_path / "twin").path
    with updating(folder), pytest.raises(RailtwinError, match="another railtwin command"):
        twin.refresh(folder)


def syncing(folder, scans, **options):
    command = [sys.executable, "-m", "twin", "sync", folder, scans]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def test_two_syncs_at_once_add_one_epoch(plain_twin, surveys):
    both = [syncing(plain_twin, surveys[1]) for _ in range(2)]
    said = sorted((process.communicate(), process.returncode) for process in both)
    (winner,) = (each for each in said if "epoch 2 added" in each[0][0])
    (((out, errors), code),) = (each for each in said if each is not winner)
    assert (code, "unchanged" in out or "another railtwin command" in errors) in ((0, True), (2, True))
    assert (len(Twin(plain_twin).manifest.epochs), len(list(plain_twin.glob("epochs/*")))) == (2, 2)


def test_a_sync_that_cannot_write_changes_nothing(plain_twin, surveys):
    before = contents(plain_twin)
    process = syncing(
        plain_twin, surveys[1], preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000,) * 2)
    )
    errors = process.communicate()[1]
    assert process.returncode == 2
    assert errors.splitlines()[-1].endswith("stays as it was; free some space, and try again")
    assert contents(plain_twin) == before


@pytest.mark.parametrize("limit", [100, 5_000, 100_000])
def test_an_update_that_runs_out_of_room_while_writing_changes_nothing(tmp_path, limit):
    folder, limits = small_twin(tmp_path / "twin").path, resource.getrlimit(resource.RLIMIT_FSIZE)
    before = contents(folder)
    with pytest.raises(RailtwinError, match="free some space"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
        try:
            next_survey(folder)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(folder) == before
