"""A survey that shares nothing with the twin to register on."""

import datetime
import shutil
from pathlib import Path

import laspy
import numpy as np
import pytest

import twin
from twin.cli import summaries

SAMPLE = Path(__file__).parents[2] / "samples" / "survey"


@pytest.mark.parametrize("under_rails", [0.7, 0.2])
def test_a_flat_field_claims_no_residual_and_removes_nothing(built, tmp_path, under_rails):
    before = built(SAMPLE)
    folder = shutil.copytree(before.path, tmp_path / "twin")
    line, random = np.array(before.assets.tracks[0].centreline), np.random.default_rng(0)
    points = line[random.integers(len(line), size=250_000)] + random.uniform(-1, 1, (250_000, 3)) * (9, 9, 0.005)
    with laspy.open(SAMPLE / "tile-00.laz") as source:
        field = laspy.LasData(source.header, laspy.ScaleAwarePointRecord.zeros(len(points), header=source.header))
    field.xyz = points - (0, 0, under_rails)
    field.write(tmp_path / "field.las")

    result = twin.sync(folder, tmp_path / "field.las", date=datetime.date.today())
    assert {change.change for change in result.changes} == {"unobserved"}
    assert [track.centreline for track in result.twin.assets.tracks] == [t.centreline for t in before.assets.tracks]
    text = summaries.synced(result)
    assert "residual" not in text and "Warning: the survey could not be registered" in text
    assert not twin.query(folder, "ASK { ?survey rt:registrationResidual ?residual }").boolean
