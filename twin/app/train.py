"""The `train` command: from labelled scans or a twin to a model file."""

from pathlib import Path

import numpy as np

from ontology.errors import RailtwinError
from twin.app.classified import write_classified
from twin.app.twin import Twin
from twin.app.workspace import DRAFT, workspace
from twin.learn.clouds import FeatureCloud, FeatureClouds, Inputs, Workspace, offered, open_clouds, require
from twin.learn.growing import Grown, grow, scores
from twin.learn.model import FORMAT, Model, encoded
from twin.learn.recipe import USUAL_FIELDS, Recipe, radii_for, read_recipe
from twin.learn.report import ClassReport, Report
from twin.learn.sample import Sample, draw, spacing
from twin.learn.selection import select
from twin.learn.shapley import by_class
from twin.runtime.progress import Progress
from twin.scans.files import Names
from twin.scans.formats.fields import standard_name
from twin.store.layout import MANIFEST

STANDARD = "classification"
NEVER_CLASSIFIED = 0  # in the standard's field
MOST_CLASSES = 64  # more are likely the numbers of objects
CONTEXT_CLASSES = 8  # the commonest are taken, unless the recipe names some
DECIMALS = 4


def train(
    source: Names | Twin,
    out: str | Path,
    *,
    label: str = STANDARD,
    config: str | Path | None = None,
    second: Names | None = None,
    context: Names | None = None,
    scans: Names | None = None,
    crs: str | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Model:
    """Learn the classes in the field `label` of scans, or those of a twin's fitted assets, and write the model.

    `second` is another wavelength or epoch of the place, and `context` a classified cloud of it. `scans` says where a
    twin's scans are now. Bad input raises RailtwinError, and leaves nothing behind.
    """
    recipe, twin = read_recipe(config), _twin(source)
    if twin and (label != STANDARD or crs):
        raise RailtwinError(f"{twin.path}: a twin has its own labels and system; leave out --label and --crs")
    if scans and not twin:
        raise RailtwinError("--scans: only says where a twin's scans are; name the scans to learn from first")
    with workspace(Path(out), "train", FORMAT.encode(), workers, progress) as space:
        if twin:
            source = space.folder / "fitted.laz"
            write_classified(twin, source, scans, space.progress, fitted_only=True)
        assert not isinstance(source, Twin)
        opened = open_clouds(source, second, context, crs)
        if label not in offered(opened[0].files[0]):  # a column such as scalar_Classification has become a LAS field
            label = standard_name(label) or label
        clouds, recipe, classes = _read(space, opened, recipe, label, twin)
        gap = spacing(clouds.first)
        recipe = recipe.model_copy(update={"radii": radii_for(gap) if recipe.radii is None else recipe.radii})
        if not (names := recipe.names()):
            raise RailtwinError(f"{config}: leaves no feature that these scans have; add to `features`")
        sample, side = draw(clouds, recipe, classes, space)

        trials: list[tuple[int, float]] = []
        if recipe.select:
            total = len(names)
            kept, trials = select(
                sample, recipe.seed, space.pool, lambda left: space.progress("Selecting features", total - left, total)
            )
            sample, names = sample.keeping(kept), [names[i] for i in kept]
            space.progress("Selecting features", total, total)
        space.progress("Growing the forest", 0, 1)
        grown = grow(sample, recipe.trees, recipe.seed, space.pool)
        report = Report(
            label="the fitted assets" if twin else label,
            sampled=len(sample.labels),
            square=side,
            measured=len(recipe.names()),
            trials=[(count, round(score, DECIMALS)) for count, score in trials],
            mean_iou=scores(grown.confusion)[2].mean().round(DECIMALS),
            classes=_by_class(grown, sample, classes, clouds.first, names, recipe.seed),
            importances=_named(names, grown.importances),
        )
        trees = encoded(grown.forest)
        model = Model(classes=classes, features=names, spacing=round(gap, 6), recipe=recipe, report=report, trees=trees)
        (space.folder / DRAFT).write_bytes(f"{model.model_dump_json(indent=1)}\n".encode())
        space.progress("Growing the forest", 1, 1)
    return model


def _twin(source: Names | Twin) -> Twin | None:
    if isinstance(source, Twin):
        return source
    names = [source] if isinstance(source, str | Path) else source
    twins = [name for name in names if Path(name, MANIFEST).is_file()]
    if twins and len(names) > 1:
        raise RailtwinError(f"{twins[0]}: a twin is learned from alone; leave out the other names")
    return Twin(twins[0]) if twins else None


def _read(
    space: Workspace, opened: Inputs, recipe: Recipe, label: str, twin: Twin | None
) -> tuple[FeatureClouds, Recipe, list[int]]:
    """The clouds, the recipe as far as they can serve it, and the classes."""
    scans, second, context = opened
    require(scans, [label], "name the field of the classes with --label")
    if label in (recipe.fields or ()):
        raise RailtwinError(f"{scans.files[0].path}: {label} is the label, and so no feature; take it out of `fields`")
    for family, given in (("second", second), ("context", context)):
        if given and family not in recipe.features:
            raise RailtwinError(f'--{family}: the settings use no such cloud; add "{family}" to `features`')
    files = [*scans.files, *(second.files if second else ())]
    usual = [name for name in USUAL_FIELDS if name != label and all(name in offered(file) for file in files)]
    fields = list(dict.fromkeys(usual if recipe.fields is None else recipe.fields))
    for each in filter(None, (scans, second)):
        require(each, fields, "take it out of `fields` in the settings")
    first = space.read(scans, fields, label)
    ignored = [NEVER_CLASSIFIED] * (label == STANDARD) if recipe.ignore is None else recipe.ignore
    classes = [code for code in np.flatnonzero(first.counts).tolist() if code not in ignored]
    if not 2 <= len(classes) <= MOST_CLASSES:
        found = f"only class {classes[0]}" if len(classes) == 1 else f"{len(classes) or 'no'} classes"
        hint = "label a scan and train on that" if twin else "name another field with --label, or label more"
        source = twin.path if twin else first.name
        raise RailtwinError(f"{source}: {label} holds {found} to learn, and 2 to {MOST_CLASSES} are needed; {hint}")
    fields = [name for name in fields if recipe.fields or name in first.varying]
    clouds = space.beside(first, second, fields, context, recipe.context_field)
    if "track" in recipe.features:
        clouds.tracks = space.tracks(first)
    available = {"second": second, "context": context, "track": clouds.tracks}
    derived = {"fields": fields, "features": [family for family in recipe.features if available.get(family, True)]}
    if clouds.context and recipe.context_classes is None:
        commonest = np.argsort(-clouds.context.counts, kind="stable")[:CONTEXT_CLASSES]
        derived["context_classes"] = sorted(commonest[clouds.context.counts[commonest] > 0].tolist())
    return clouds, recipe.model_copy(update=derived), classes


def _by_class(
    grown: Grown, sample: Sample, classes: list[int], cloud: FeatureCloud, names: list[str], seed: int
) -> list[ClassReport]:
    precision, recall, iou = scores(grown.confusion).round(DECIMALS)
    shap = by_class(grown.forest, sample, seed)
    return [
        ClassReport(
            code=code,
            points=int(cloud.counts[code]),
            precision=precision[i],
            recall=recall[i],
            iou=iou[i],
            folds=len(np.unique(sample.folds[sample.labels == i])),
            predicted=grown.confusion[i].round().astype(int).tolist(),
            shap=_named(names, shap[i]),
        )
        for i, code in enumerate(classes)
    ]


def _named(names: list[str], values: np.ndarray) -> dict[str, float]:
    return dict(zip(names, (values.round(DECIMALS) + 0.0).tolist(), strict=True))
