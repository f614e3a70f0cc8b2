"""Gives each track its nominal gauge: the one that the owner states, or else the most probable."""

import logging
from dataclasses import replace

from ontology.model import Assets
from ontology.rails import alike_gauges, could_have, median_gauge, nominal_gauge
from twin.detect.tracks.measured import BRIDGED, MeasuredTrack

log = logging.getLogger(__name__)


def with_nominal_gauges(tracks: list[MeasuredTrack], stated: float | None) -> list[MeasuredTrack]:
    """A survey's tracks, which come longest first, with their gauges. Warns if none can have the `stated` one.

    Of gauges that the scan cannot tell apart, a track takes that of a longer one, as a railway seldom has both.
    """
    measures = [median_gauge(t.gauge.tolist(), t.sigma[:, 2].tolist(), (t.basis != BRIDGED).tolist()) for t in tracks]
    gauges: list[float] = []
    for measure in measures:
        own = nominal_gauge(*measure)
        shared = (gauge for gauge in gauges if gauge in alike_gauges(own, *measure))
        gauges.append(stated if stated and could_have(stated, *measure) else next(shared, own))
    if stated and tracks and not any(could_have(stated, *measure) for measure in measures):
        log.warning(
            "--gauge: no track of this survey can have the stated %g mm, so each keeps its own; the longest measures "
            "%.0f mm",
            *(stated * 1000, measures[0][0] * 1000),
        )
    return [replace(track, nominal_gauge=gauge) for track, gauge in zip(tracks, gauges, strict=True)]


def with_stated_gauge(assets: Assets, stated: float | None) -> Assets:
    """An epoch's assets with the twin's `stated` gauge on each track that can have it, whenever that was stated."""
    if not stated:
        return assets
    given = {"nominal_gauge": stated, "nominal_gauge_stated": True}
    tracks = [t.model_copy(update=given) if could_have(stated, *t.median_gauge) else t for t in assets.tracks]
    return assets.model_copy(update={"tracks": tracks})
