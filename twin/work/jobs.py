"""What makes two runs the same job: the code, the files and the settings."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import exporters
import ontology
import twin


def job_of(files: Iterable[Path], *settings: object) -> str:
    """Files are known by their place, size and times, which takes no reading. `settings` count by their `repr`."""
    stats = [(path.resolve(), path.stat()) for path in files]
    known = [(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in stats]
    return hashlib.sha256(ascii([code_digest(), known, settings]).encode()).hexdigest()


@cache
def code_digest() -> str:
    """Of the code that a worker may run. A version number would miss an install from a later commit."""
    folders = (Path(package.__path__[0]) for package in (twin, exporters, ontology))
    sources = (path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()
