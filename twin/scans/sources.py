"""The scans that a twin was made from, found again."""

from concurrent.futures import Executor
from pathlib import Path

from ontology.changes import Registration
from ontology.errors import RailtwinError
from ontology.manifest import Epoch, Manifest
from twin.scans.files import Names, find_scans
from twin.scans.formats import open_scan
from twin.scans.joining import into_twin, with_registration
from twin.scans.placement import Placement, common_crs
from twin.scans.reader import ScanFile, sha256_of


def find_sources(epoch: Epoch, scans: Names | None, pool: Executor) -> list[ScanFile]:
    """An epoch's scans, matched by SHA-256: from among `scans` if they are there, else from where they were."""
    sources = epoch.sources
    sizes = {source.size for source in sources}
    offered = find_scans(scans, every_file=True) if scans else []
    found = dict(zip(pool.map(lambda path: _digest(path, sizes), offered), offered, strict=True))
    sought = [Path(source.path) for source in sources if source.sha256 not in found]
    found |= dict(zip(pool.map(lambda path: _digest(path, sizes), sought), sought, strict=True))
    if lacking := [Path(source.path) for source in sources if source.sha256 not in found]:
        path = next((other for other in offered if other.name == lacking[0].name), lacking[0])
        absent = "is no longer there" + (", nor among --scans" if offered else "")
        cause = "has changed since the twin was built from it" if path.exists() else absent
        others = f" ({len(lacking)} of {len(sources)} scans are lacking)" if len(lacking) > 1 else ""
        raise RailtwinError(f"{path}: {cause}{others}; name the original scans with --scans")
    return [open_scan(found[source.sha256], epoch.crs_option) for source in sources]


def placements(files: list[ScanFile], manifest: Manifest, registration: Registration | None) -> list[Placement]:
    """The transformations that took the last epoch's points into the twin, registration included."""
    own_crs, own_placements = common_crs(files, manifest.epochs[-1].crs_option)
    return with_registration(into_twin(files, own_crs, own_placements, manifest.crs), registration)


def _digest(path: Path, sizes: set[int]) -> str | None:
    """A file's SHA-256, or None if it is missing or its size tells that it is none of the sources."""
    try:
        return sha256_of(path) if path.is_file() and path.stat().st_size in sizes else None
    except OSError as error:
        raise RailtwinError(f"{path}: cannot be read ({error.strerror}); check its permissions") from error
