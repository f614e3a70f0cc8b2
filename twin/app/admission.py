"""Whether a survey may become an epoch of a twin: it is new, lies by the twin, and fits it in one way."""

import datetime
import logging
from collections.abc import Sequence

import numpy as np

from exporters.graph import resolve_base_iri
from ontology.alignment import Floats
from ontology.errors import RailtwinError
from ontology.manifest import Epoch, Source
from ontology.model import Assets
from twin.app.twin import Twin
from twin.change.offset import AmbiguousError, coarse_offset
from twin.change.placing import shares_ground
from twin.cloud.packed import TILE, tile_corner
from twin.detect.site import Site
from twin.geometry.pairing import distance
from twin.inputs.options import Options
from twin.scans.survey import Survey

TIME_ZONES = datetime.timedelta(days=1)  # by which a survey's date may be ahead of this computer's
FARTHEST = 1000.0  # m between a survey and the twin; the next stretch of a line begins nearer, even after a tunnel
STRETCH = 100  # vertices of the twin's tracks that are near a survey or not
OWN = 3.0  # m from one of the survey's tracks, within which its occupancy grid serves for a track of the twin

log = logging.getLogger(__name__)


def repeated_epoch(twin: Twin, survey: Survey, has_options: bool) -> Epoch | None:
    """The last epoch with any of these scans, if the twin has them all. They are hashed only if their sizes match."""
    epochs = twin.manifest.epochs
    if not {file.size for file in survey.files} <= {source.size for epoch in epochs for source in epoch.sources}:
        return None
    epoch_of = _epochs_by_hash(epochs)
    hashes = {source.sha256 for source in survey.sources()}
    if not hashes <= epoch_of.keys():
        return None
    if has_options:
        log.warning(
            "%s: an epoch keeps the options that it was made with; for others, `railtwin undo` first", twin.path
        )
    return epochs[max(epoch_of[each] for each in hashes) - 1]


def check_base_iri(twin: Twin, base_iri: str | None) -> None:
    """Refuse a --base-iri that is not the twin's."""
    own = twin.manifest.base_iri
    if base_iri is not None and resolve_base_iri(base_iri, twin.manifest.id) != own:
        raise RailtwinError(f"{twin.path}: its assets keep their IRIs, under {own}; leave out --base-iri")


def note_future(date: datetime.date) -> None:
    if date > datetime.date.today() + TIME_ZONES:
        log.warning("--date %s: is in the future; if that is a slip, take the survey back and give its day", date)


def note_order(twin: Twin, new: Epoch) -> None:
    """Warn if a survey goes before an epoch on the word of a file's header, which often has the day of export."""
    for epoch in twin.manifest.epochs:
        if new.date and epoch.date and epoch.date > new.date and "file header" in (epoch.date_from, new.date_from):
            log.warning(
                "the survey of %s goes before epoch %d of %s, but a header often has the day of export; "
                "if that order is wrong, take this back with `railtwin undo`, and give each survey its --date",
                *(new.date, epoch.number, epoch.date),
            )
            return


def lines_to_check(twin: Assets, seen: Assets, site: Site, options: Options) -> list[Floats]:
    """The stretches (n, 3) of the twin's tracks that lie in a survey without a track of its own, in its frame.

    Refuses a survey that lies far from the twin, unless it is said to, and one without control that fits in two ways.
    """
    tiles = (
        np.array([tile_corner(site.tiles.origin, key) for key in site.tiles.keys.tolist()]).reshape(-1, 2) + TILE / 2
    )
    lines = (np.array(track.centreline) for track in twin.tracks)
    stretches = [line[first : first + STRETCH] for line in lines for first in range(0, len(line), STRETCH)]
    away = [np.hypot(*(tiles - each[len(each) // 2, :2]).T).min(initial=np.inf) for each in stretches]
    if stretches and min(away) > FARTHEST and not options.apart:
        raise RailtwinError(
            f"the survey lies {min(away) / 1000:.1f} km from the twin's nearest track; "
            "name its CRS with --crs if that is wrong, or give --apart if it is another part of the network"
        )
    try:
        offset = coarse_offset(twin, seen) if shares_ground(twin, seen) else np.zeros(3)
    except AmbiguousError:
        if not options.control:
            raise
        offset = np.zeros(3)
    near = [each - offset for each, gap in zip(stretches, away, strict=True) if gap < 3 * TILE]
    own = [track.frame for track in site.tracks]
    return [each[lone] for each in near if (lone := distance(each, own) > OWN).any()]


def note_old_scans(twin: Twin, sources: Sequence[Source]) -> None:
    """Warn of scans that an earlier epoch had too."""
    epoch_of = _epochs_by_hash(twin.manifest.epochs)
    if old := [source for source in sources if source.sha256 in epoch_of]:
        others = f", as were {len(old) - 1} more" if len(old) > 1 else ""
        message = "%s: was in epoch %d already%s, and is now taken as part of the new survey"
        log.warning(message, old[0].path, epoch_of[old[0].sha256], others)


def _epochs_by_hash(epochs: list[Epoch]) -> dict[str, int]:
    return {source.sha256: epoch.number for epoch in epochs for source in epoch.sources}
