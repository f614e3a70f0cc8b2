"""Reading, writing and locking files, so that a failure is a message and loses nothing."""

import errno
import lzma
import os
import signal
import sys
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ontology.errors import RailtwinError

LOCK = ".lock"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
BAD_PATH = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EEXIST, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP)
RETRY = 0.05  # seconds between tries for the lock


class BusyError(RailtwinError):
    """Another command is changing the twin."""


def failure(path: str | Path, error: OSError, outcome: str = "") -> RailtwinError:
    """The user's error for an OSError while `path` was being written. `outcome` says what became of it."""
    cause, named = error.strerror or error, Path(os.path.realpath(error.filename or path))
    folder = Path(os.path.realpath(path)).parent
    if error.errno in NO_ROOM:
        return RailtwinError(f"{path}: cannot be written ({cause}){outcome}; free some space, and try again")
    if error.errno in BAD_PATH and (named.is_relative_to(folder) or folder.is_relative_to(named)):
        return RailtwinError(f"{path}: cannot be written ({cause}){outcome}; check the place and its permissions")
    where = f" at {error.filename}" if error.filename else ""
    return RailtwinError(f"{path}: was stopped by the system ({cause}{where}){outcome}; mend that, and try again")


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Turn a failure to read or parse a twin's file into a RailtwinError."""
    try:
        yield path
    except (ValueError, SyntaxError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise RailtwinError(f"{path}: damaged; restore it from a backup, or build the twin again") from error
    except OSError as error:
        raise RailtwinError(f"{path}: cannot be read ({error.strerror}); restore it or build again") from error


def write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file)


def flush_folder(folder: Path) -> None:
    """Sync a folder's entries to the disk, so that they outlast a power cut. Windows has no call for that."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def locked(folder: Path, patience: float = 0.0) -> Iterator[None]:
    """Hold a folder's exclusive lock, waiting up to `patience` s for it. The system frees it if its holder dies."""
    deadline = time.monotonic() + patience
    while True:
        with (folder / LOCK).open("ab") as file:
            if _try_lock(file) and os.fstat(file.fileno()).st_nlink:  # or else its last holder has removed it
                yield
                return
        if time.monotonic() >= deadline:
            raise BusyError(f"{folder}: another railtwin command is updating it; try again when that has ended")
        time.sleep(RETRY)


def _try_lock(file: IO[bytes]) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


@contextmanager
def exit_on_termination() -> Iterator[None]:
    """Let SIGTERM and SIGHUP unwind the stack as Ctrl-C does, unless the program has handlers for them."""

    def exit_now(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    fatal = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    handled = [number for number in fatal if in_main_thread and signal.getsignal(number) == signal.SIG_DFL]
    for number in handled:
        signal.signal(number, exit_now)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
