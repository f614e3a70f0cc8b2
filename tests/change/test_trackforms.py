"""What a track lies on keeps its place through a sync, and the newer survey stands where it saw anything."""

import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import twin
from ontology.model import Trackform
from twin.change.trackforms import with_trackforms
from twins import make_alignment, make_track

NEW = datetime.date(2026, 9, 14)


def track(start, end, *forms, y=0.0, start_station=0.0):
    """A straight track from one x to another."""
    design = make_alignment(
        [(abs(end - start), None, None)], start=(start, y), direction=np.pi * (end < start), gradients=(0.0, 0.0)
    )
    return make_track(design).model_copy(update={"trackform": list(forms), "start_station": start_station})


def row(start, count, date=None):
    return Trackform(kind="sleepers", start=start, end=start + 0.6 * count, count=count, date=date)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 80), st.integers(5, 60), st.booleans(), st.floats(-20, 0), st.floats(-0.03, 0.03))
def test_no_sleeper_is_lost_or_doubled(first, count, turned, extended, error):
    ends = 0.6 * first + error, 0.6 * (first + count) + error
    seen = track(*ends[:: -1 if turned else 1], row(0, count, NEW))
    beside = track(0, 90, Trackform(kind="slab", start=0, end=90), y=4.0)
    merged = track(extended, 90, start_station=extended)
    [after] = with_trackforms([merged], [track(0, 90, row(0, 100), row(60, 50))], [beside, seen])
    assert [at for form in after.trackform for at in form.stations] == pytest.approx(np.arange(0.3, 90, 0.6), abs=0.04)
    assert sum(form.count for form in after.trackform if form.date == NEW) == count


def test_a_new_deck_cuts_a_row_and_a_cut_track_keeps_its_own_part():
    seen = track(0, 60, Trackform(kind="pavement", start=12, end=18))
    pieces = [track(0, 30), track(42, 60, start_station=42)]
    first, second = with_trackforms(pieces, [track(0, 60, row(0, 100))], [seen])
    assert [(form.kind, form.count) for form in first.trackform] == [
        ("sleepers", 20),
        ("pavement", 0),
        ("sleepers", 20),
    ]
    assert [(form.start, form.end, form.count) for form in second.trackform] == [(42, 60, 30)]


def test_a_sync_measures_them_anew(plain_twin, surveys):
    [before] = twin.Twin(plain_twin).assets.tracks
    [after] = twin.sync(plain_twin, surveys[1], date=NEW).twin.assets.tracks
    old, new = (np.array([at for form in each.trackform for at in form.stations]) for each in (before, after))
    assert abs(old[:, None] - new).min(1).max() < 0.04
    assert np.diff(new) == pytest.approx(0.6, abs=0.05)
    assert sum(form.count for form in after.trackform if form.date == NEW) > 0.9 * len(new)
