"""A track's fitted alignment after a survey: kept while it explains the track, and fitted anew once it does not."""

import numpy as np

from ontology.alignment import Alignment, Residuals
from twin.change.courses import CANT, CANT_SIGMA, HEIGHT, LATERAL, Course
from twin.fit.alignment import fit_alignment, offsets_from, residuals_of
from twin.geometry.pairing import Mask

WORSE, SLACK = 1.25, 0.0003  # times a fresh fit's rms residual, and m more, up to which an old design is as good
SAME_LENGTH = 0.2  # m by which a design may be longer or shorter than its track


def fitted(course: Course) -> Alignment:
    """The alignment fitted to a course."""
    rows = course.rows
    return fit_alignment(rows[:, :3], rows[:, CANT], rows[:, [LATERAL, HEIGHT, CANT_SIGMA]])


def explaining(design: Alignment, course: Course, renewed: Mask, fresh: list[Residuals]) -> Alignment:
    """`design` with its true residuals, if on the `renewed` vertices it does as well as the survey's `fresh` fits."""
    if abs(design.length - course.frame.length) > SAME_LENGTH:
        return fitted(course)
    near = course.frame.stations * design.length / course.frame.length
    offsets = offsets_from(design, course.rows[:, :3], course.rows[:, CANT], near)
    best = np.max(
        [[each.rms for _, each in residuals] for residuals in fresh or filter(None, [design.residuals])], 0, initial=0
    )
    if (np.sqrt(np.mean(offsets[:, renewed] ** 2, axis=1)) > WORSE * best + SLACK).any():
        return fitted(course)
    return design.model_copy(update={"residuals": residuals_of(offsets)})
