"""Structures in the outside surveys and real scans."""

import numpy as np
import pytest
from test_structures import counts, structures, truths

ROAD = {"level_crossing": 1, "overbridge": 1, "fence": 1}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mainline-later", ROAD | {"vehicle": 1}),
        ("mainline-aircraft", ROAD),
        ("station", {"platform": 1, "vehicle": 1, "fence": 2}),  # the platform hides the fence's middle
    ],
)
@pytest.mark.slow
def test_surveys(shared, name, expected):
    scan = shared / "surveys" / name
    kinds, _ = structures(scan, workers=2)
    assert counts(kinds) == expected
    for kind in {"platform", "level_crossing"} & set(kinds):
        assert np.linalg.norm(kinds[kind][0].position - truths(scan, kind)[0]) < 0.3


@pytest.mark.parametrize("move", [None, np.array([[0.6, 0.8, 0], [0.8, -0.6, 0], [0, 0, 1]])])
def test_real_scans_as_they_are_and_mirrored(shared, move):
    kinds, _ = structures(shared / "real/rail/jesenice-frame.laz", move=move)
    kinds.pop("level_crossing", None)  # there is one, just where the rails fade from sight
    assert counts(kinds) == {"platform": 1}
    assert kinds["platform"][0].facts["edgeOffset"] == pytest.approx(1.69, abs=0.04)
    kinds, _ = structures(shared / "real/rail/sweden-junction.laz", move=move)
    assert set(kinds) == {"ballast_bed"}  # its three portals are no bridges
