"""From what the user named (files, folders, patterns) to a list of scan files."""

import glob
import logging
import re
from collections.abc import Sequence
from pathlib import Path

from ontology.errors import RailtwinError
from twin.inputs.lookup import some
from twin.inputs.options import as_list
from twin.scans.formats import ENDINGS, FORMATS

Names = Sequence[str | Path] | str | Path  # of files, folders and patterns

POINT_TEXT = (".xyz", ".pts", ".asc", ".xyzi", ".xyzn", ".xyzrgb")
ANY_TEXT = (".csv", ".txt", ".tsv")  # beside other scans, these are notes and tables
TRUTH = "truth.json"  # lies beside every simulated survey, and is not worth a note
NAMES_SHOWN = 5  # of the skipped files: enough to recognise them, on one line

log = logging.getLogger(__name__)


def find_scans(scans: Names, *, every_file: bool = False) -> list[Path]:
    """The scans' paths, each once, sorted. A file named outright is always taken, as all are with `every_file`."""
    names = list(as_list(scans))
    if not names or "" in names:
        raise RailtwinError("no scan was named; give scan files, or a folder of them")
    found: dict[Path, Path] = {}
    for name in names:
        try:
            for path in _expand(Path(name), every_file):
                found.setdefault(path.resolve(), path)
        except (OSError, RuntimeError) as error:  # RuntimeError: links that form a loop
            raise RailtwinError(f"{name}: cannot be read ({error}); check the path and its permissions") from error
    return [found[key] for key in sorted(found)]


def note_skipped(folder: Path, names: list[str]) -> None:
    shown = some(names, NAMES_SHOWN)
    log.warning("%s: skipped %s, which railtwin does not take for scans; to read one, give its own path", folder, shown)


def _expand(named: Path, every_file: bool) -> list[Path]:
    if named.is_dir():
        paths = list(named.iterdir())
    elif named.exists():
        return [named]
    elif re.search(r"[*?\[]", str(named)):
        pattern = re.sub(r"\.\w+$", _in_any_case, str(named.expanduser()))
        paths = [Path(match) for match in glob.glob(pattern, recursive=True)]  # noqa: PTH207
    else:
        raise RailtwinError(f"{named}: no such file or folder; check the path")
    visible = [path for path in paths if not path.name.startswith(".")]  # macOS leaves a ._NAME beside each file
    files = [path for path in visible if not path.is_dir()]
    scans = files if every_file else _scans_among(files)
    rest = set(files if "**" in named.parts else visible) - set(scans)  # ** has gone into the folders
    skipped = sorted(path.name for path in rest if not every_file)
    if not scans:
        if named.is_dir() and (folders := sorted(path.name for path in visible if path.is_dir())):
            raise RailtwinError(
                f"{named}: no scan there, and subfolders are not searched; name one ({some(folders, NAMES_SHOWN)}), "
                f'or all of them as "{named / "**"}", in quotes'
            )
        others = f", only {some(skipped, NAMES_SHOWN)}" if skipped else ""
        raise RailtwinError(f"{named}: no scan there{others}; name files of {FORMATS}, or their folder")
    if noted := [name for name in skipped if name != TRUTH]:
        note_skipped(named, noted)
    return scans


def _in_any_case(ending: re.Match[str]) -> str:
    return "".join(f"[{letter}{letter.swapcase()}]" for letter in ending[0])


def _scans_among(files: list[Path]) -> list[Path]:
    """The files of a folder that are scans. A mesh counts only where there is nothing else."""
    meshes = [path for path in files if path.suffix.lower() == ".ply"]
    if meshes:
        from twin.scans.formats.companions import is_mesh

        meshes = list(filter(is_mesh, meshes))
    scans = [path for path in files if path.suffix.lower() in ENDINGS and path not in meshes]
    endings = POINT_TEXT if scans else POINT_TEXT + ANY_TEXT
    if texts := [path for path in files if path.suffix.lower() in endings]:
        from twin.scans.formats.companions import scans_among_text

        scans += scans_among_text(texts, beside_others=bool(scans))
    return scans or meshes
