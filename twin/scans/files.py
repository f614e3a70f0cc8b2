"""From what the user named (files, folders, patterns) to a list of scan files."""

import glob
import logging
import re
from collections.abc import Sequence
from pathlib import Path

from ontology.errors import RailtwinError

ENDINGS = (".las", ".laz")
NAMES_SHOWN = 5  # of the skipped files: enough to recognise them, on one line

log = logging.getLogger(__name__)


def find_scans(scans: Sequence[str | Path] | str | Path) -> list[Path]:
    """Each file once, sorted. A file named outright is taken whatever its ending."""
    names = [scans] if isinstance(scans, str | Path) else list(scans)
    if not names or "" in names:
        raise RailtwinError("no scan was named; give LAS or LAZ files, or a folder of them")
    found: dict[Path, Path] = {}
    for name in names:
        try:
            for path in _expand(Path(name)):
                found.setdefault(path.resolve(), path)
        except (OSError, RuntimeError) as error:  # RuntimeError: links that form a loop
            raise RailtwinError(f"{name}: cannot be read ({error}); check the path and its permissions") from error
    return [found[key] for key in sorted(found)]


def _expand(path: Path) -> list[Path]:
    if path.is_dir():
        return _scans_among(path, list(path.iterdir()))
    if path.exists():
        return [path]
    if not re.search(r"[*?\[]", str(path)):
        raise RailtwinError(f"{path}: no such file or folder; check the path")
    any_case = re.sub(r"(?i)\.la([sz])$", lambda m: f".[lL][aA][{m[1]}{m[1].swapcase()}]", str(path.expanduser()))
    return _scans_among(path, [Path(match) for match in glob.glob(any_case, recursive=True)])  # noqa: PTH207


def _scans_among(named: Path, paths: list[Path]) -> list[Path]:
    visible = [path for path in paths if not path.name.startswith(".")]  # macOS leaves a ._NAME beside each file
    scans = [path for path in visible if path.suffix.lower() in ENDINGS and not path.is_dir()]
    skipped = sorted(path.name for path in set(visible) - set(scans))
    listing = ", ".join(skipped[:NAMES_SHOWN]) + (
        f" and {len(skipped) - NAMES_SHOWN} more" if len(skipped) > NAMES_SHOWN else ""
    )
    if not scans:
        others = f", only {listing}" if skipped else ""
        raise RailtwinError(f"{named}: no LAS or LAZ file there{others}; name the scans, or the folder that holds them")
    if skipped:
        log.warning("%s: skipped %s (not LAS or LAZ)", named, listing)
    return scans
