"""The hidden folder that a command works in. It outlasts an interruption, so that the same job can go on from there."""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ontology.errors import RailtwinError
from twin.runtime.files import BusyError, locked

JOB, JOURNAL = "job-", "journal"

log = logging.getLogger(__name__)


class InterruptedJobError(RailtwinError):
    """The job is sound, but could not be finished for now."""


@contextmanager
def unfinished(result: Path, job: str, above: Path | None = None) -> Iterator[Path]:
    """A folder beside `result` or in one `above` it, with a JOURNAL folder, as an interrupted run of `job` left it.

    It is removed when the block ends well or through a mistake, and stays if anything else stops a job with a journal.
    """
    above = above or result.parent
    home = above / f".railtwin-{_short(os.fsencode(result.relative_to(above)))}.partial"
    home.mkdir(exist_ok=True)
    stays = False
    try:
        with locked(home):
            folder = _job_folder(home, job)
            try:
                yield folder
            except BaseException as error:
                mistake = isinstance(error, RailtwinError | OSError) and not isinstance(error, InterruptedJobError)
                if stays := not mistake and any((folder / JOURNAL).iterdir()):
                    log.warning("%s: holds the finished work; the same command goes on from there, or delete it", home)
                raise
    except BusyError as error:
        stays = True
        raise BusyError(f"{result}: another railtwin command is making it; wait for that, or name another") from error
    finally:
        if not stays:
            shutil.rmtree(home, ignore_errors=True)


def _job_folder(home: Path, job: str) -> Path:
    # A journal is read as a pickle, so it must be this user's own, and not have come in a copy from elsewhere.
    folder = home / (JOB + _short(f"{job} {home.stat().st_ino}".encode()))
    journal = folder / JOURNAL
    if journal.is_dir() and (not hasattr(os, "geteuid") or journal.lstat().st_uid == os.geteuid()):
        log.warning("%s: going on from the work that an interrupted run left there", home)
        return folder
    for stale in home.glob(f"{JOB}*"):
        shutil.rmtree(stale)
    folder.mkdir()
    journal.mkdir(0o700)
    return folder


def _short(name: bytes) -> str:
    return hashlib.sha256(name).hexdigest()[:12]
