"""The hidden folder that a command works in. It outlasts an interruption, so that the same job can go on from there."""

import hashlib
import logging
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ontology.errors import RailtwinError
from twin.runtime.files import LOCK, NO_ROOM, BusyError, failure, locked

JOB, JOURNAL = "job-", "journal"

log = logging.getLogger(__name__)


class InterruptedJobError(RailtwinError):
    """The job is sound, but could not be finished for now."""


@contextmanager
def unfinished(result: Path, job: str, above: Path | None = None) -> Iterator[Path]:
    """Lock and yield the job's folder, beside `result` or in `above`, with any JOURNAL that an interrupted run left.

    It is removed after success, a user's mistake or a full disk. After any other error, finished work stays.
    """
    (hidden := _hidden_folder(result, above)).mkdir(exist_ok=True)
    try:
        with locked(hidden):
            folder, stays = _open_job(hidden, job), False
            try:
                yield folder
            except BaseException as error:
                if stays := not _is_final(error) and _has_work(folder):
                    hint = f"{hidden}: holds the finished work; the same command goes on from there, or delete it"
                    if isinstance(error, OSError):
                        raise InterruptedJobError(f"{failure(result, error)}. {hint}") from error
                    log.warning("%s", hint)
                raise
            finally:
                if not stays:
                    _remove(hidden)
    except BusyError as error:
        raise BusyError(f"{result}: another railtwin command is making it; wait for that, or name another") from error
    finally:
        _remove_if_idle(hidden)


def discard(result: Path, job: str | None = None) -> None:
    """Remove the work folder of a run that was killed just after it had made `result`: of this `job`, or of any."""
    hidden = _hidden_folder(result)
    with suppress(OSError, BusyError), locked(hidden):
        if job is None or {*hidden.glob(f"{JOB}*")} <= {_job_folder(hidden, job)}:
            _remove(hidden)
    _remove_if_idle(hidden)


def _is_final(error: BaseException) -> bool:
    """Whether the same command would only fail again. A system's error, also behind a message of ours, may pass."""
    cause = error if isinstance(error, OSError) else error.__cause__
    if isinstance(cause, OSError):
        return cause.errno in NO_ROOM
    return isinstance(error, RailtwinError) and not isinstance(error, InterruptedJobError)


def _has_work(folder: Path) -> bool:
    try:
        return any((folder / JOURNAL).iterdir())
    except OSError:  # a disk that does not answer may well hold some
        return True


def _remove(hidden: Path) -> None:
    """Delete the jobs in a locked folder. The lock's file goes last, so that no other command has begun in it."""
    for folder in hidden.glob(f"{JOB}*"):
        shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        (hidden / LOCK).unlink()


def _remove_if_idle(hidden: Path) -> None:
    with suppress(OSError):
        if sys.platform == "win32":  # which removes no open file: not ours before, nor another command's now
            (hidden / LOCK).unlink()
        hidden.rmdir()


def _hidden_folder(result: Path, above: Path | None = None) -> Path:
    above = above or result.parent
    return above / f".railtwin-{_short_hash(os.fsencode(result.relative_to(above)))}.partial"


def _job_folder(hidden: Path, job: str) -> Path:
    return hidden / (JOB + _short_hash(f"{job} {hidden.stat().st_ino}".encode()))


def _open_job(hidden: Path, job: str) -> Path:
    # A journal is read as a pickle, so it must be this user's own, and not have come in a copy from elsewhere.
    folder = _job_folder(hidden, job)
    journal = folder / JOURNAL
    if journal.is_dir() and (not hasattr(os, "geteuid") or journal.lstat().st_uid == os.geteuid()):
        log.warning("%s: going on from the work that an interrupted run left there", hidden)
        return folder
    for stale in hidden.glob(f"{JOB}*"):
        shutil.rmtree(stale)
    folder.mkdir()
    journal.mkdir(0o700)
    return folder


def _short_hash(name: bytes) -> str:
    return hashlib.sha256(name).hexdigest()[:12]
