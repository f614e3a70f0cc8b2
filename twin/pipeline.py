"""A build and a sync, from scan files to a twin folder."""

import datetime
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from exporters.graph import resolve_base_iri
from ontology.changes import Change
from ontology.errors import RailtwinError
from ontology.manifest import Epoch, Manifest
from ontology.model import Assets
from ontology.rules import check_rules
from twin.admission import check_base_iri, check_date, note_old_scans, repeated_epoch
from twin.change import gather_evidence, update
from twin.detect.tracks import Progress
from twin.measure import Corridor
from twin.measure.control import check_control, read_control
from twin.measure.files import read_bytes
from twin.measure.lines import lines_of
from twin.scans.survey import Survey, open_survey
from twin.store import Twin, is_fresh, new_twin, republish, rules_in_force, updating, write_twin
from twin.store.epochs import CONTROL, CORRIDOR
from twin.surveying import surveying

if TYPE_CHECKING:
    from twin.learn.in_twin import Learner


Scans = Sequence[str | Path] | str | Path


class Synced(NamedTuple):
    twin: Twin
    repeats: Epoch | None = None  # the epoch that had these scans already, in which case nothing was added

    @property
    def changes(self) -> list[Change]:
        return [] if self.repeats else self.twin.changes


def build(
    scans: Scans,
    out: str | Path,
    *,
    date: datetime.date | None = None,
    crs: str | None = None,
    base_iri: str | None = None,
    rules: Sequence[str | Path] = (),
    control: str | Path | None = None,
    model: str | Path | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Twin:
    """Make a new twin at `out` from LAS or LAZ files, folders or globs.

    `progress` is called with a stage's name, the work done and the work in all. Bad input raises RailtwinError, and
    leaves nothing behind.
    """
    progress = progress or _quiet
    resolve_base_iri(base_iri, "")  # a mistake should not wait for the end
    rule_files = [Path(path) for path in rules]
    check_rules(rule_files)
    if control:
        read_control(Path(control))
    survey = open_survey(scans, crs)
    learner = _learner(model, survey)
    with new_twin(out) as staging:
        with surveying(survey, _epoch(1, survey, date, crs), rule_files, learner, staging, workers, progress) as seen:
            evidence = gather_evidence(seen.site, seen.assets)
            files = _for_inspection(seen.corridor.result(), control, seen.assets) | seen.files
        base = resolve_base_iri(base_iri, seen.twin_id)
        manifest = Manifest(id=seen.twin_id, crs=survey.crs, base_iri=base, epochs=[seen.epoch])
        with _stage("Writing the twin", progress):
            built = write_twin(staging, manifest, seen.assets, rule_files, evidence.to_bytes(), kept=files)
    built.path = Path(out)
    return built


def sync(
    twin: Twin | str | Path,
    scans: Scans,
    *,
    date: datetime.date | None = None,
    crs: str | None = None,
    base_iri: str | None = None,
    rules: Sequence[str | Path] = (),
    control: str | Path | None = None,
    model: str | Path | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Synced:
    """Add a later survey to a twin as its next epoch. The options are those of `build`; `rules` join the twin's own.

    Whatever goes wrong, the twin is left at its last epoch or at the new one, whole.
    """
    progress = progress or _quiet
    with updating(twin) as old:
        check_base_iri(old, base_iri)
        rule_files = rules_in_force(old.rules, [Path(path) for path in rules])
        check_rules(rule_files)
        if control:
            read_control(Path(control))
        survey = open_survey(scans, crs)
        learner = _learner(model, survey)
        if repeated := repeated_epoch(old, survey, has_options=bool(date or crs or rules or control or model)):
            return Synced(old if is_fresh(old) else republish(old), repeated)
        epoch = _epoch(len(old.manifest.epochs) + 1, survey, date, crs)
        survey.join(old.manifest.crs)
        if survey.crs and survey.crs != old.manifest.crs:
            epoch.crs_name = survey.crs.converted_from or survey.crs.name
        check_date(old, survey, epoch)
        before, evidence, _ = old.surveyed, old.evidence(), old.present  # faulty corrections should not wait either
        if old.corrections.line.model_fields_set:
            old.present.inspect()  # nor should a fault in a file that they name
        with (
            surveying(survey, epoch, rule_files, learner, old.path, workers, progress) as seen,
            _stage("Comparing", progress),
        ):
            try:
                new = update(old.manifest.id, epoch.number, before, evidence, seen.assets, seen.site)
            except RailtwinError as error:
                raise RailtwinError(f"{survey.files[0].path}: {error}") from error
            corridor = seen.corridor.result()
            moved = corridor.moved(new.registration.move) if new.registration else corridor
            files = _for_inspection(moved, control, new.assets) | seen.files
        note_old_scans(old, seen.epoch.sources)
        manifest = old.manifest.model_copy(update={"epochs": [*old.manifest.epochs, seen.epoch]})
        with _stage("Writing the twin", progress):
            kept = new.evidence.to_bytes()
            return Synced(
                write_twin(old.path, manifest, new.assets, rule_files, kept, new.changes, new.registration, files)
            )


def _learner(model: str | Path | None, survey: Survey) -> "Learner | None":
    if model is None:
        return None
    from twin.learn.in_twin import Learner

    return Learner(model, survey)


def _for_inspection(corridor: Corridor, control: str | Path | None, assets: Assets) -> dict[str, bytes]:
    """The files that the epoch keeps for it."""
    files = {CORRIDOR: corridor.to_bytes()}
    if control:
        files[CONTROL] = read_bytes(Path(control))
        check_control(Path(control), assets, lines_of(assets.tracks), files[CONTROL])
    return files


def _epoch(number: int, survey: Survey, date: datetime.date | None, crs: str | None) -> Epoch:
    """As far as the headers tell."""
    day, date_from = (date, "option") if date else survey.date()
    return Epoch(number=number, date=day, date_from=date_from, sources=[], crs_option=crs)


def _quiet(stage: str, done: int, total: int) -> None:
    """Progress that no one watches."""


@contextmanager
def _stage(name: str, progress: Progress) -> Iterator[None]:
    progress(name, 0, 1)
    yield
    progress(name, 1, 1)
