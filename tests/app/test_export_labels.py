"""The classes and asset numbers of a LAZ export, against points whose origin is known."""

import json

import laspy
import numpy as np
import pytest

from export_files import everything, read_laz, save_with_scans
from exporters.bodies import body_mesh
from ontology.model import Assets
from scan_files import ORIGIN, write_scan
from twin import build
from twin.app.export import export
from twins import beside, make_railway

# For each `true_class`: the kind of asset that its points should get, and the least share that must.
TRUTH = {
    4: ("track", 0.95),
    5: ("mast", 0.9),
    6: ("cantilever", 0.8),
    7: ("contact", 0.98),
    8: ("messenger", 0.98),
    10: ("feeder", 0.98),
    15: ("fence", 0.9),
}


def labelled(folder, assets, points, **fields):
    scan = write_scan(folder / "scan.laz", points, **fields)
    return read_laz(export(save_with_scans(folder / "twin", assets, scan), folder / "out.laz"))


def legend(las):
    (record,) = (each for each in las.evlrs if (each.user_id, each.record_id) == ("railtwin", 2))
    return json.loads(record.record_data)


def on_faces(body, random, count=400):
    """Evenly over the surface."""
    points, triangles = body_mesh(body)
    areas = np.linalg.norm(np.cross(*np.diff(points[triangles], axis=1).swapaxes(0, 1)), axis=1)
    corners = points[triangles[random.choice(len(triangles), count, p=areas / areas.sum())]]
    return np.einsum("nc,ncx->nx", random.dirichlet([1, 1, 1], count), corners)


@pytest.mark.parametrize("direction", [0.6, -2.0])
def test_points_go_to_the_body_that_they_lie_on(tmp_path, direction):
    assets, random = make_railway(direction=direction, start=(-100.0, 30.0)), np.random.default_rng(0)
    assets.objects = [each for each in assets.objects if each.kind != "ballast_bed"]  # it runs through the others
    things = [each for each in (*assets.named(), *assets.transients) if each.body]
    track, stations = assets.tracks[0], np.linspace(100, 140, 100)
    rails = [beside(track, at, side * 0.751, side * 0.06) for at in stations[25:] for side in (-1, 1)]
    air = [beside(track, at, 1.5, 3) for at in stations]
    groups = [*(on_faces(each.body, random) for each in things), rails, air]
    out = labelled(tmp_path, assets, np.vstack(groups))
    ids = {row["number"]: row["id"] for row in legend(out)["assets"]}
    assert list(ids.values()) == [each.id for each in everything(assets)]
    ends = np.cumsum([len(group) for group in groups])
    *on_things, on_rails, in_air = (out[end - len(group) : end] for group, end in zip(groups, ends, strict=True))
    for thing, points in zip(things, on_things, strict=True):
        own = np.array([ids.get(number) for number in points.asset]) == (thing.id if thing.id in ids.values() else None)
        right = own & (points.classification == assets.classes[thing.type].las_class)
        on_track = np.isin(points.asset, (1, 2)) & (thing in assets.switches)  # the rails run through a frog
        assert (right | on_track)[points.classification != 2].mean() > 0.9, thing.name  # bodies overlap at joints
        assert right.mean() > 0.75, thing.name  # the underside of a box is on the ground
    assert (set(on_rails.classification), set(on_rails.asset)) == ({10}, {1})
    assert set(in_air.asset) == {0}
    assert legend(out)["classes"]["Sand bin"] == 72


@pytest.mark.parametrize("density", [12, 150])
def test_ground_follows_a_bank_but_no_roof_in_any_order(tmp_path, density):
    random = np.random.default_rng(0)
    x, y = random.uniform(0, (70, 40), (70 * 40 * density, 2)).T
    bank = (3 - (np.abs(y - 10) - 3).clip(0) / 1.5).clip(0)
    roof = (np.abs(x - 33) < 9) & (np.abs(y - 29) < 5)
    crown = (np.hypot(x - 55, y - 30) < 3) & (random.random(len(x)) < 0.8)
    z = 0.02 * x + bank + 4 * roof + crown * random.uniform(2, 7, len(x)) + random.normal(0, 0.02, len(x))
    points = np.column_stack([x, y, z]) + ORIGIN
    ground = labelled(tmp_path, Assets(), points).classification == 2
    assert ground[~roof & ~crown].mean() > 0.98
    assert ground[bank == 3].mean() > 0.98
    assert ground[roof | crown].mean() < 0.005
    order, again = random.permutation(len(points)), tmp_path / "again"
    assert np.array_equal(labelled(again, Assets(), points[order]).classification == 2, ground[order])


def test_withheld_and_noise_points_on_a_mast_are_not_the_mast(tmp_path):
    assets = make_railway()
    points = np.tile(np.mean(assets.masts[0].body[0].axis, axis=0), (40, 1))
    out = labelled(tmp_path, assets, points, classification=[0, 7, 18, 10] * 10, withheld=[0, 0, 0, 1] * 10)
    assert list(out.classification[:4]) == [64, 7, 18, 1]
    assert list(out.asset[:4] > 0) == [True, False, False, False]


@pytest.mark.slow
def test_a_built_twin_s_classes_agree_with_the_truth(shared, tmp_path):
    twin = build(shared / "surveys/mainline", tmp_path / "twin")
    out = laspy.read(export(twin, tmp_path / "out.laz"))
    kinds = ["", *["track"] * len(twin.assets.tracks)]
    kinds += [getattr(each, "kind", None) or getattr(each, "role", "mast") for each in twin.assets.named()]
    for true_class, (kind, least) in TRUTH.items():
        true, given = out.true_class == true_class, (np.array(kinds) == kind)[out.asset]
        assert (true & given).sum() / true.sum() > least, kind
        assert (true & given).sum() / given.sum() > 0.85, kind
    assert (out.classification[out.true_class <= 3] == 2).mean() > 0.97
    plant = np.isin(out.classification, (3, 4, 5))
    assert plant[out.true_class == 11].mean() > 0.8 and (out.true_class[plant] == 11).mean() > 0.95
