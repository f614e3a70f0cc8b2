"""The routes that tell of time, on an inspection with known contents."""

from types import SimpleNamespace

import pytest

from pages import CREEP, CREEPING, START, WIDE, make_dated_inspection
from twin.web import api
from twins import DAYS, make_dated_railway


@pytest.fixture(scope="module")
def view():
    """As much of a View as these routes read."""
    _, assets = make_dated_railway()
    present = SimpleNamespace(inspection=make_dated_inspection(assets))
    things = {each.name: each for each in (*assets.tracks, *assets.named())}
    return SimpleNamespace(twin=SimpleNamespace(present=present), find=things.get)


def items(route, view, **filters):
    return route(view, api.Window(), **filters)["items"]


def test_findings_are_the_open_ones_unless_the_closed_are_asked_for(view):
    assert [each.id for each in items(api.findings, view)] == ["finding-0"]
    assert [each.id for each in items(api.findings, view, state="closed", track="Track 1")] == ["closed-0"]
    assert items(api.findings, view, state="closed", quantity="cant") == []


def test_trends_are_filtered(view):
    assert [each.id for each in items(api.trends, view)] == ["trend-0", "trend-1"]
    assert [each.id for each in items(api.trends, view, level="alert")] == ["trend-0"]
    assert [each.id for each in items(api.trends, view, quantity="mast_lean", track="Track 1")] == ["trend-1"]
    assert items(api.trends, view, track="Track 2") == []


def test_a_history_is_of_the_nearest_measured_place(view):
    (gauge,) = items(api.history, view, track="Track 1", chainage=START + CREEP + 0.2, quantity="gauge")
    assert gauge.chainage == START + CREEP
    assert [(each.date, each.value) for each in gauge.observed] == list(zip(DAYS, [WIDE, *CREEPING], strict=True))
    gauge, cant, lean = items(api.history, view, track="Track 1", chainage=START + 112)
    assert [len(each.observed) for each in (gauge, cant, lean)] == [3, 4, 4]  # the last survey saw no gauge here
    assert (lean.asset, lean.chainage) == (view.find("Mast 2").id, START + 110)
    assert [each.chainage for each in items(api.history, view, track="Track 1", chainage=START)] == [START + 1] * 2
    assert items(api.history, view, track="Track 1", chainage=START - 50) == []
    assert items(api.history, view, track="Track 2", chainage=START + 20) == []
