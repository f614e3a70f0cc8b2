"""A build and a sync, from scan files to a twin folder."""

import datetime
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from exporters.graph import resolve_base_iri
from ontology.changes import Change
from ontology.errors import RailtwinError
from ontology.manifest import Epoch, Manifest
from ontology.rules import check_rules
from twin.app.admission import check_base_iri, lines_to_check, note_future, note_old_scans, note_order, repeated_epoch
from twin.app.derive import check_owners_files
from twin.app.surveying import Seen, surveying
from twin.app.twin import Twin
from twin.app.writing import add_epoch, republish, updating
from twin.change.gather import gather_occupancy
from twin.inputs.options import Options
from twin.inputs.places import read_bytes
from twin.measure.control import check_control, read_control
from twin.measure.lines import lines_of
from twin.runtime.jobs import job_of
from twin.runtime.progress import Progress, one_step, quiet
from twin.runtime.unfinished import discard, unfinished
from twin.scans.files import Names
from twin.scans.survey import Survey, open_survey
from twin.store.epochs import CONTROL, CORRIDOR, OCCUPANCY
from twin.store.layout import EPOCHS
from twin.store.writing import new_twin, rules_in_force

if TYPE_CHECKING:
    from twin.learn.in_twin import Learner

log = logging.getLogger(__name__)


class Inputs(NamedTuple):
    """All that was named, opened and checked before the long work starts."""

    options: Options
    survey: Survey
    learner: "Learner | None"
    control: bytes  # the file's content, which the epoch keeps


class Synced(NamedTuple):
    """What `sync` gives: the twin, and what changed."""

    twin: Twin
    repeats: Epoch | None = None  # the epoch that had these scans already, in which case nothing was added

    @property
    def changes(self) -> list[Change]:
        """Those of the epoch that was added, against the surveys of earlier dates."""
        return [] if self.repeats else self.twin.present.history[self.twin.manifest.last_added.number - 1].changes


def build(
    scans: Names,
    out: str | Path,
    *,
    date: datetime.date | None = None,
    crs: str | None = None,
    base_iri: str | None = None,
    rules: Sequence[str | Path] = (),
    control: str | Path | None = None,
    gauge: float | None = None,
    model: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    config: str | Path | None = None,
    progress: Progress | None = None,
) -> Twin:
    """Make a new twin at `out` from scan files, folders or globs.

    `gauge` states the nominal gauge, in m or mm, of every track that can have it. The twin keeps it.
    `progress` is called with a stage's name, the work done and the work in all. Bad input raises RailtwinError, and
    leaves nothing behind. After an interruption, the same call goes on from the tiles that were finished.
    """
    progress = progress or quiet
    options = Options.of(
        config,
        rules,
        date=date,
        crs=crs,
        base_iri=base_iri,
        control=control,
        gauge=gauge,
        model=model,
        workers=workers,
        scheduler=scheduler,
    )
    resolve_base_iri(options.base_iri, "")  # a mistake should not wait for the end
    inputs = _opened(scans, options)
    survey = inputs.survey
    with (
        new_twin(out, _job(inputs)) as staging,
        surveying(survey, _epoch(1, survey, options), options, inputs.learner, staging.parent, progress) as seen,
    ):
        assert seen.occupancy
        files, epoch, assets, pool = (
            _files(inputs, seen, seen.occupancy.result()),
            seen.epoch,
            seen.assets,
            seen.site.pool,
        )
        base = resolve_base_iri(options.base_iri, seen.id)
        manifest = Manifest(id=seen.id, crs=survey.crs, base_iri=base, epochs=[epoch])
        del seen  # its measured tracks are as large as the twin
        with one_step("Writing the twin", progress):
            built = add_epoch(staging, manifest, epoch, assets, files, options.rules, pool=pool)
    built.path = Path(out)
    return built


def sync(
    twin: Twin | str | Path,
    scans: Names,
    *,
    date: datetime.date | None = None,
    crs: str | None = None,
    base_iri: str | None = None,
    rules: Sequence[str | Path] = (),
    control: str | Path | None = None,
    gauge: float | None = None,
    drift: float | None = None,
    apart: bool | None = None,
    model: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    config: str | Path | None = None,
    progress: Progress | None = None,
) -> Synced:
    """Add a survey to a twin, as the epoch that its date makes it. The options are those of `build`, and two more.

    `rules` join the twin's own. `drift` is how far in m the survey may drift, and `apart` takes one far from the twin.
    Whatever goes wrong, the twin is left at its last epoch or at the new one, whole.
    """
    given = Options.of(
        config,
        rules,
        date=date,
        crs=crs,
        base_iri=base_iri,
        control=control,
        gauge=gauge,
        drift=drift,
        apart=apart,
        model=model,
        workers=workers,
        scheduler=scheduler,
    )
    with updating(twin) as old:
        check_base_iri(old, given.base_iri)
        gauge = given.gauge or old.manifest.last_added.gauge
        options = replace(given, rules=rules_in_force(old.rules, given.rules), gauge=gauge)
        inputs = _opened(scans, options)
        survey = inputs.survey
        if repeated := repeated_epoch(old, survey, has_options=given.affect_epoch):
            discard(old.path / EPOCHS, _job(inputs, old.manifest.crs))
            return Synced(old if old.is_fresh() else republish(old), repeated)
        epoch = _epoch(len(old.manifest.epochs) + 1, survey, options)
        survey.join(old.manifest.crs)
        if survey.crs and survey.crs != old.manifest.crs:
            epoch.crs_name = survey.crs.converted_from or survey.crs.name
        note_order(old, epoch)
        with unfinished(old.path / EPOCHS, _job(inputs, old.manifest.crs)) as scratch:
            return Synced(_with_epoch(old, inputs, epoch, scratch, progress or quiet))


def _with_epoch(old: Twin, inputs: Inputs, epoch: Epoch, scratch: Path, progress: Progress) -> Twin:
    options, survey, learner, _ = inputs
    check_owners_files(old)  # a fault in them or in the corrections should not wait for the scans
    with surveying(survey, epoch, options, learner, scratch, progress) as seen:
        with one_step("Comparing", progress):
            try:
                lines = lines_to_check(old.surveyed, seen.assets, seen.site, options)
            except RailtwinError as error:
                raise RailtwinError(f"{survey.files[0].path}: {error}") from error
            files = _files(inputs, seen, gather_occupancy(seen.site, lines).to_bytes())
        note_old_scans(old, seen.epoch.sources)
        with one_step("Writing the twin", progress):
            return add_epoch(old.path, old.manifest, seen.epoch, seen.assets, files, options.rules, old, seen.site.pool)


def _opened(scans: Names, options: Options) -> Inputs:
    check_rules(options.rules)
    control = b""
    if options.control:
        read_control(options.control, control := read_bytes(options.control))
    survey = open_survey(scans, options.crs)
    if options.model is None:
        return Inputs(options, survey, None, control)
    from twin.learn.in_twin import Learner

    return Inputs(options, survey, Learner(options.model, survey), control)


def _job(inputs: Inputs, *more: object) -> str:
    """All that the work on tiles depends on. Rules, dates and the number of workers may differ when it goes on."""
    options, survey, *_ = inputs
    files = [*(file.found.kept_in for file in survey.files), *filter(None, [options.model])]
    return job_of(files, [file.metadata for file in survey.files], options.crs, options.gauge, *more)


def _files(inputs: Inputs, seen: Seen, occupancy: bytes) -> dict[str, bytes]:
    """All that the epoch keeps, by name."""
    files = seen.files | {OCCUPANCY: occupancy, CORRIDOR: seen.corridor.result()}
    if inputs.options.control:
        files[CONTROL] = inputs.control
        notes: list[str] = []
        check_control(inputs.options.control, seen.assets, lines_of(seen.assets.tracks), inputs.control, notes)
        for note in notes:
            log.warning("%s", note)
    return files


def _epoch(number: int, survey: Survey, options: Options) -> Epoch:
    """The epoch's number and date, as far as the options and the headers tell."""
    if options.date:
        note_future(options.date)
    day, date_from = (options.date, "option") if options.date else survey.date()
    given = {"crs_option": options.crs, "has_control": bool(options.control), "drift": options.drift}
    return Epoch(number=number, date=day, date_from=date_from, sources=[], gauge=options.gauge).model_copy(update=given)
