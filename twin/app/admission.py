"""Whether a survey may become a twin's next epoch: it is new, and not older than the last."""

import datetime
import logging
from collections.abc import Sequence

from exporters.graph import resolve_base_iri
from ontology.errors import RailtwinError
from ontology.manifest import Epoch, Source
from twin.app.twin import Twin
from twin.scans.survey import Survey

TIME_ZONES = datetime.timedelta(days=1)  # by which a survey's date may be ahead of this computer's
DATED_BY = {"option": "--date", "gps time": "its GPS time", "file header": "its files' headers", None: "nothing"}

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


def check_date(twin: Twin, survey: Survey, new: Epoch) -> None:
    """Refuse a survey that is dated before the twin's last dated epoch."""
    last = next((epoch for epoch in reversed(twin.manifest.epochs) if epoch.date), None)
    if last and last.date and new.date and new.date < last.date:
        back = "take that epoch back with `railtwin undo`" if last.number > 1 else "build a new twin from this survey"
        hint = f"give the right --date, or {back} and sync in the order of the dates"
        if last.date_from == "file header" and new.date_from != "file header":
            again = "`railtwin undo` that epoch and sync it again" if last.number > 1 else "build the twin again"
            hint = f"a header often has the day of export, so {again} with the --date of its survey, then repeat this"
        raise RailtwinError(
            f"{survey.files[0].path}: dated {new.date} by {DATED_BY[new.date_from]}, which is before the twin's epoch "
            f"{last.number}, dated {last.date} by {DATED_BY[last.date_from]}; {hint}"
        )


def note_old_scans(twin: Twin, sources: Sequence[Source]) -> None:
    """Warn of scans that an earlier epoch had too."""
    epoch_of = _epochs_by_hash(twin.manifest.epochs)
    if old := [source for source in sources if source.sha256 in epoch_of]:
        others = f", as were {len(old) - 1} more" if len(old) > 1 else ""
        message = "%s: was in epoch %d already%s, and is now taken as part of the new survey"
        log.warning(message, old[0].path, epoch_of[old[0].sha256], others)


def _epochs_by_hash(epochs: list[Epoch]) -> dict[str, int]:
    return {source.sha256: epoch.number for epoch in epochs for source in epoch.sources}
