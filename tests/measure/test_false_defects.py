"""What a survey's own faults and a road do to the rails' points is no defect of the track."""

import pytest

import twin
from syncing import rewritten

GEOMETRY = ("gauge", "twist", "level", "alignment")


def defects(built):
    found = [each for each in built.inspection.findings if each.quantity.startswith(GEOMETRY)]
    return [(each.quantity, each.verdict) for each in found if each.verdict != "cannot tell"]


@pytest.mark.parametrize("shift", [(0.02, 0, 0), (0, 0.02, 0), (0, 0, 0.02)])
def test_two_passes_20_mm_apart_in_one_survey_give_no_defect(surveys, tmp_path, shift):
    passes = [surveys[0], rewritten(surveys[1], tmp_path / "second", shift=shift)]
    built = twin.build(passes, tmp_path / "twin")
    assert (len(built.assets.tracks), defects(built)) == (1, [])


def test_a_level_crossing_gives_no_defect(simulated, built):
    crossed = built(simulated("level-crossing", length=60))
    assert "bridged" in crossed.assets.tracks[0].basis
    assert defects(crossed) == []
