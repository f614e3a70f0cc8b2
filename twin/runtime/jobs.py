"""What makes two runs the same job: the code, the files and the settings."""

import hashlib
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from twin.runtime import PACKAGES, ROOT


def job_of(files: Iterable[Path], *settings: object) -> str:
    """A job's id: a hash of the code, each file's path, size and times (no reading), and the settings' `repr`."""
    stats = [(path.resolve(), path.stat()) for path in files]
    known = [(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in stats]
    return hashlib.sha256(ascii([code_digest(), known, settings]).encode()).hexdigest()


@cache
def code_digest() -> str:
    """The SHA-256 of our code, rules and page scripts. A version number would miss an install from a later commit."""
    digest = hashlib.sha256()
    for package in PACKAGES:
        for folder, folders, names in os.walk(ROOT / package):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for name in sorted(name for name in names if not name.startswith(".")):
                digest.update(Path(folder, name).read_bytes())
    return digest.hexdigest()
