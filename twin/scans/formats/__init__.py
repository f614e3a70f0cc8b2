"""Opens a scan file with the reader that its first bytes call for. Only that reader's libraries are imported."""

import re
from pathlib import Path

from ontology.errors import RailtwinError
from twin.scans.las import LasFile
from twin.scans.reader import DamageError, ScanFile, opened

FORMATS = "LAS, LAZ, E57, PLY, PCD or XYZ text"
ENDINGS = {".las": "LAS or LAZ", ".laz": "LAS or LAZ", ".e57": "E57", ".ply": "PLY", ".pcd": "PCD"}
NOT_READ = (".ptx", ".zlas", ".rcp", ".rcs", ".fls", ".rxp", ".zfs", ".pod", ".xlsx", ".zip", ".gz", ".7z")
START = 4096  # bytes; a PCD file may begin with comments
PLY = re.compile(rb"(?:\xef\xbb\xbf)?ply\s*[\r\n]", re.IGNORECASE)
PCD = re.compile(rb"(?:\xef\xbb\xbf)?(?:#[^\n]*\n|\s)*+(?:VERSION [^\n]*\n\s*)?FIELDS ")


def open_scan(path: Path, crs: str | None = None) -> ScanFile:
    """The reader of a file. `crs` is the system that the user names: degrees need finer steps than lengths do."""
    if not path.is_file():
        raise RailtwinError(f"{path}: not a regular file; name a scan file on disk")
    with opened(path) as file:
        if not (start := file.read(START)):
            raise DamageError("the file is empty")
    if start.startswith(b"LASF"):
        return LasFile(path)
    if start.startswith(b"ASTM-E57"):
        from twin.scans.formats.e57 import E57File

        return E57File(path, crs)
    if PLY.match(start):
        from twin.scans.formats.ply import PlyFile

        return PlyFile(path, crs)
    if PCD.match(start):
        from twin.scans.formats.pcd import PcdFile

        return PcdFile(path, crs)
    ending = path.suffix.lower()
    if ending in ENDINGS:
        article = "an" if ending == ".e57" else "a"
        raise RailtwinError(f"{path}: not {article} {ENDINGS[ending]} file; copy or export the scan again")
    if ending in NOT_READ:
        raise RailtwinError(f"{path}: {ending[1:].upper()} files are not read; give the scan as {FORMATS}")
    from twin.scans.formats.text import TextFile

    text = TextFile(path, crs)
    if crs is None:  # else the system's area tells
        text.check_axes()
    return text
