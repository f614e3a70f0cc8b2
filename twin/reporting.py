"""The report of a twin's state."""

import numpy as np

from exporters.report import Backdrop, Report, render
from twin.change.evidence import HEIGHT_STEP, LAYER, Evidence, corner_of
from twin.scans.cloud import CELL
from twin.store.present import Present


def report_page(present: Present, served: bool = False) -> bytes:
    backdrop = _backdrop(present.evidence()) if present.assets.tracks and present.evidence else None
    registration = present.history[-1].registration
    report = Report(present.manifest, present.assets, present.inspection, present.changes, registration, backdrop)
    return render(report, served)


def _backdrop(evidence: Evidence) -> Backdrop:
    corners = np.c_[corner_of(evidence.keys), evidence.floors * LAYER]
    return Backdrop(corners, CELL, LAYER, evidence.occupied, evidence.height, HEIGHT_STEP)
