"""A build and a sync, from scan files to a twin folder."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from exporters.graph import resolve_base_iri
from ontology.changes import Change
from ontology.errors import RailtwinError
from ontology.manifest import Epoch, Manifest
from ontology.model import Assets
from ontology.rules import check_rules
from twin.app.admission import check_base_iri, check_date, note_future, note_old_scans, repeated_epoch
from twin.app.surveying import surveying
from twin.app.twin import Twin
from twin.app.writing import republish, updating, write_twin
from twin.change.merge import update
from twin.change.names import highest_numbers, with_numbers_of
from twin.inputs.options import Options
from twin.inputs.places import read_bytes
from twin.measure.control import check_control, read_control
from twin.measure.corridor import Corridor
from twin.measure.lines import lines_of
from twin.runtime.jobs import job_of
from twin.runtime.progress import Progress, one_step, quiet
from twin.runtime.unfinished import InterruptedJobError, discard, unfinished
from twin.scans.files import Names
from twin.scans.survey import Survey, open_survey
from twin.store.epochs import CONTROL, CORRIDOR
from twin.store.layout import EPOCHS
from twin.store.writing import new_twin, rules_in_force

if TYPE_CHECKING:
    from twin.learn.in_twin import Learner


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
        return [] if self.repeats else self.twin.changes


def build(
    scans: Names,
    out: str | Path,
    *,
    date: datetime.date | None = None,
    crs: str | None = None,
    base_iri: str | None = None,
    rules: Sequence[str | Path] = (),
    control: str | Path | None = None,
    model: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    config: str | Path | None = None,
    progress: Progress | None = None,
) -> Twin:
    """Make a new twin at `out` from scan files, folders or globs.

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
        occupancy = seen.occupancy.result()
        occupancy.numbers = highest_numbers(seen.assets)
        packing = seen.site.pool.submit(occupancy.to_bytes)
        files = _for_inspection(inputs, seen.corridor.result(), seen.assets) | seen.files
        base = resolve_base_iri(options.base_iri, seen.twin_id)
        manifest = Manifest(id=seen.twin_id, crs=survey.crs, base_iri=base, epochs=[seen.epoch])
        with one_step("Writing the twin", progress):
            built = write_twin(
                staging,
                manifest,
                seen.assets,
                rules=options.rules,
                occupancy=packing.result(),
                kept=files,
                each=seen.site.pool.priority_map,
            )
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
    model: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    config: str | Path | None = None,
    progress: Progress | None = None,
) -> Synced:
    """Add a later survey to a twin as its next epoch. The options are those of `build`; `rules` join the twin's own.

    Whatever goes wrong, the twin is left at its last epoch or at the new one, whole.
    """
    given = Options.of(
        config,
        rules,
        date=date,
        crs=crs,
        base_iri=base_iri,
        control=control,
        model=model,
        workers=workers,
        scheduler=scheduler,
    )
    with updating(twin) as old:
        check_base_iri(old, given.base_iri)
        options = replace(given, rules=rules_in_force(old.rules, given.rules))
        inputs = _opened(scans, options)
        survey = inputs.survey
        if repeated := repeated_epoch(old, survey, has_options=given.affect_epoch):
            discard(old.path / EPOCHS, _job(inputs, old.manifest.crs))
            return Synced(old if old.is_fresh() else republish(old), repeated)
        epoch = _epoch(len(old.manifest.epochs) + 1, survey, options)
        survey.join(old.manifest.crs)
        if survey.crs and survey.crs != old.manifest.crs:
            epoch.crs_name = survey.crs.converted_from or survey.crs.name
        check_date(old, survey, epoch)
        with unfinished(old.path / EPOCHS, _job(inputs, old.manifest.crs)) as scratch:
            return Synced(_with_epoch(old, inputs, epoch, scratch, progress or quiet))


def _with_epoch(old: Twin, inputs: Inputs, epoch: Epoch, scratch: Path, progress: Progress) -> Twin:
    options, survey, learner, _ = inputs
    before, occupancy, _ = old.surveyed, old.occupancy(), old.present  # faulty corrections should not wait either
    owners = [each.name for each in old.corrections.rename] + [each.name for each in old.corrections.add]
    occupancy.numbers = with_numbers_of(owners, occupancy.numbers)  # so that none of the owner's names is given out
    if old.corrections.line.model_fields_set:
        old.present.inspect()  # nor should a fault in a file that they name
    with surveying(survey, epoch, options, learner, scratch, progress) as seen:
        with one_step("Comparing", progress):
            try:
                new = update(old.manifest.id, epoch.number, before, occupancy, seen.assets, seen.site)
            except InterruptedJobError:
                raise
            except RailtwinError as error:
                raise RailtwinError(f"{survey.files[0].path}: {error}") from error
            corridor = seen.corridor.result()
            moved = corridor.moved(new.registration.move) if new.registration else corridor
            files = _for_inspection(inputs, moved, new.assets) | seen.files
        note_old_scans(old, seen.epoch.sources)
        manifest = old.manifest.model_copy(update={"epochs": [*old.manifest.epochs, seen.epoch]})
        with one_step("Writing the twin", progress):
            return write_twin(
                old.path,
                manifest,
                new.assets,
                rules=options.rules,
                occupancy=new.occupancy.to_bytes(),
                changes=new.changes,
                registration=new.registration,
                kept=files,
                each=seen.site.pool.priority_map,
            )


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
    return job_of([*(file.path for file in survey.files), *filter(None, [options.model])], options.crs, *more)


def _for_inspection(inputs: Inputs, corridor: Corridor, assets: Assets) -> dict[str, bytes]:
    """The files that an epoch keeps for the inspection, by name."""
    files = {CORRIDOR: corridor.to_bytes()}
    if inputs.options.control:
        files[CONTROL] = inputs.control
        check_control(inputs.options.control, assets, lines_of(assets.tracks), inputs.control)
    return files


def _epoch(number: int, survey: Survey, options: Options) -> Epoch:
    """The epoch's number and date, as far as the options and the headers tell."""
    if options.date:
        note_future(options.date)
    day, date_from = (options.date, "option") if options.date else survey.date()
    return Epoch(number=number, date=day, date_from=date_from, sources=[], crs_option=options.crs)
