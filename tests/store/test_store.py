"""The twin folder is made whole or not at all."""

import errno
import json
import signal
import subprocess
import sys
import uuid

import pytest

from histories import contents, write_twin
from ontology.errors import RailtwinError
from ontology.manifest import Source
from twin.app.twin import Twin
from twin.store.layout import DERIVED
from twin.store.writing import new_twin, twin_id
from twins import make_alignment, make_assets, make_manifest


def build(out):
    with new_twin(out) as staging:
        write_twin(staging, make_manifest(), make_assets(make_alignment()))
        assert not (out / "twin.json").exists()
    return out


def test_a_twin_reads_back_and_has_the_same_bytes_anywhere(tmp_path):
    (tmp_path / "empty").mkdir()
    one, other = build(tmp_path / "new/Gleis Süd/線路"), build(tmp_path / "empty")
    stored = ("epoch.json", "assets.json.gz", "record.json.gz", "evidence.zlib", "corridor.zlib")
    epoch = {f"epochs/001-2024-05-14/{name}" for name in stored}
    assert set(contents(one)) == {"twin.json", "corrections.toml", ".lock", ".derived.json", *DERIVED, *epoch}
    assert contents(one) == contents(other)
    manifest = make_manifest()
    manifest.format_version, manifest.epochs[0].folder = 1, "001-2024-05-14"
    assert (Twin(one).manifest, Twin(one).assets.tracks[0].alignment) == (manifest, make_alignment())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty", "new"]


@pytest.mark.parametrize(("name", "cause"), [("out", "a file"), ("out/a", "not empty"), ("out/twin.json", "a twin")])
@pytest.mark.parametrize("when", ["before", "meanwhile"])
def test_nothing_is_overwritten(tmp_path, name, cause, when):
    def take():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")

    if when == "before":
        take()
    with pytest.raises(RailtwinError, match=cause), new_twin(tmp_path / "out") as staging:
        assert when == "meanwhile"
        (staging / "twin.json").write_text("theirs")
        take()
    assert contents(tmp_path) == {name: b"mine"}


@pytest.mark.parametrize(
    ("raised", "caught", "message"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt, None),
        (RailtwinError("bad scan"), RailtwinError, "bad scan"),
        (OSError(errno.ENOSPC, "No space left on device"), RailtwinError, "out: .*No space.*free some space"),
    ],
)
def test_a_failure_leaves_nothing(tmp_path, raised, caught, message):
    with pytest.raises(caught, match=message), new_twin(tmp_path / "new/out") as staging:
        (staging / "points").write_text("half")
        raise raised
    assert not list(tmp_path.iterdir())
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_termination_leaves_nothing(tmp_path):
    script = (
        "import sys, time, twin.store.writing as w\nwith w.new_twin(sys.argv[1]): print(flush=True); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "out"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert list(tmp_path.iterdir())
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_a_place_that_cannot_be_written_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RailtwinError, match="current folder"), new_twin("."):
        pass
    (tmp_path / "file").touch()
    with pytest.raises(RailtwinError, match="cannot be written"), new_twin("file/out"):
        pass


def test_the_id_follows_the_scans_contents_alone():
    def identity(**hashes):
        return twin_id([Source(path=path, size=1, sha256=digest, points=1) for path, digest in hashes.items()])

    assert identity(a="1", b="2") == identity(x="2", y="1") != identity(a="1", b="3")
    assert uuid.UUID(identity(a="1")).version == 5


@pytest.mark.parametrize(
    ("text", "cause"),
    [(None, "not a twin"), ("{", "damaged"), ("[]", "damaged"), (json.dumps({"format_version": 99}), "upgrade")],
)
def test_what_is_no_readable_twin_is_refused(tmp_path, text, cause):
    if text:
        (tmp_path / "twin.json").write_text(text)
    with pytest.raises(RailtwinError, match=cause):
        Twin(tmp_path)


def test_derived_files_of_another_version_are_written_anew(plain_twin, monkeypatch):
    assert Twin(plain_twin).is_fresh()
    monkeypatch.setattr("twin.app.twin.code_digest", lambda: "newer")
    assert not Twin(plain_twin).is_fresh()
    assert Twin(plain_twin).repair() and Twin(plain_twin).is_fresh()
    assert not list(plain_twin.glob("*.edited-*"))
