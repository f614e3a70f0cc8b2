"""`train --method network` with tiny networks. All but the Siamese one have one shape, and so one compilation."""

import base64
import json
import subprocess
import sys
from functools import partial

import jax
import laspy
import numpy as np
import pytest
from scipy.spatial import KDTree

import twin
from twin import RailtwinError
from twin.learn.network import fitting
from twin.learn.network.graph import GROWTH, NEIGHBOURS, Points, linked
from twin.learn.network.layers import greatest
from yards import BUSH, ROOF, least_iou, settings, write, yard

TINY = """
features = ["shape", "height", "second"]
radii = [1.2]
neighbours = []
[network]
width = 8
"""
train = partial(twin.train, method="network")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, (xyz, labels) = tmp_path_factory.mktemp("network"), yard(1)
    scan = write(folder / "yard.laz", xyz, classification=labels)
    return folder, train(scan, folder / "model", config=settings(folder, TINY + "levels = 2\nmembers = 2\nsteps = 50"))


def classified(model, folder, xyz, **options):
    twin.classify(model, write(folder / "in.laz", xyz), folder / "out.laz", **options)
    return laspy.read(folder / "out.laz").classification


def test_another_yard_is_classified_and_the_report_is_of_held_out_points(trained, tmp_path):
    xyz, true = yard(2)
    assert least_iou(true, classified(trained[0] / "model", tmp_path, xyz)) > 0.9
    report = trained[1].report
    assert report.mean_iou > 0.8 and 1000 < report.sampled < len(true) / 2
    assert "held-out squares" in report.text() and "SHAP" not in report.text()
    assert len(classified(trained[1], tmp_path, xyz[:1])) == 1


def test_an_interrupted_training_goes_on_and_gives_the_same_bytes(trained, tmp_path):
    folder, steps = trained[0], []

    def progress(stage, done, total):
        if stage == "Training the network":
            steps.append(done)
            if len(steps) == 15:
                raise KeyboardInterrupt

    again = partial(train, folder / "yard.laz", tmp_path / "model", config=folder / "settings.toml", progress=progress)
    with pytest.raises(KeyboardInterrupt):
        again()
    again(workers=1)
    assert steps[14:] == [75, 75, 80, 85, 90, 95, 100]
    assert (tmp_path / "model").read_bytes() == (folder / "model").read_bytes()
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_start_keeps_what_it_knew_and_learns_a_new_class_from_few_labels(trained, tmp_path):
    xyz, true = yard(2)
    true[true == BUSH] = 9
    scan = write(tmp_path / "few.laz", xyz, classification=true * (np.arange(len(true)) % 20 == 0))
    tuned = partial(train, scan, tmp_path / "model", start=trained[0] / "model")
    barely = classified(tuned(config=settings(tmp_path, "network.steps = 1")), tmp_path, xyz)
    assert (barely == true)[true != 9].mean() > 0.95
    assert least_iou(true, classified(tuned(config=settings(tmp_path, "network.steps = 40")), tmp_path, xyz)) > 0.85


@pytest.mark.slow
def test_a_siamese_network_learns_what_is_new(tmp_path):
    def pair(seed):
        xyz, labels = yard(seed)
        new = (labels == ROOF) & ((xyz[:, :2] // 10).sum(axis=1) % 2 == 0)
        earlier = xyz + np.random.default_rng(seed).normal(0, 0.01, xyz.shape)
        return xyz, new.astype("u1"), write(tmp_path / "before.laz", earlier[~new & (xyz[:, 0] < 39)])

    xyz, new, before = pair(1)
    scan = write(tmp_path / "after.laz", xyz, change=new)
    config = settings(tmp_path, TINY + "levels = 1\nmembers = 1\nsteps = 80")
    model = train(scan, tmp_path / "model", label="change", config=config, second=before)
    xyz, new, before = pair(2)
    assert model.network.shape.siamese and least_iou(new, classified(model, tmp_path, xyz, second=before)) > 0.9
    assert len(classified(model, tmp_path, np.r_[xyz[:99], xyz[:9] + 200], second=before)) == 108  # some see no second
    with pytest.raises(RailtwinError, match="needs a second cloud"):
        classified(model, tmp_path, xyz)


def test_the_links_are_the_nearest_cores_and_both_poolings_agree():
    xyz = np.random.default_rng(0).uniform(0, 9, (300, 3)).astype("f4")
    (fine, coarse) = linked([Points(xyz, xyz)], [200, None])[0][0].levels
    assert (fine.around == KDTree(xyz[:200]).query(xyz[:200], NEIGHBOURS)[1]).all()
    assert (np.sort(coarse.finer) == np.sort(KDTree(fine.xyz).query(coarse.xyz * GROWTH, NEIGHBOURS)[1])).mean() > 0.99
    assert (fine.coarser == KDTree(coarse.xyz * GROWTH).query(fine.xyz)[1]).mean() > 0.99
    for pool in (greatest, jax.jit(fitting.greatest)):
        assert (pool(xyz, fine.around) == xyz[fine.around].max(axis=1)).all()


@pytest.mark.slow
def test_classifying_needs_no_jax_and_training_says_that_it_does(trained, tmp_path):
    script = f"""
import sys, twin
print(twin.classify("model", "yard.laz", {str(tmp_path / "out.laz")!r}).text(), "JAX:", "jax" in sys.modules)
sys.modules["jax"] = None
twin.train("yard.laz", {str(tmp_path / "model")!r}, method="network")"""
    done = subprocess.run([sys.executable, "-c", script], cwd=trained[0], capture_output=True, text=True)
    assert "8,900 points classified" in done.stdout and "JAX: False" in done.stdout
    assert done.stderr.endswith("needs the Python package jax, which is not installed; run `pip install jax optax`\n")


def filled(value):
    return lambda text: base64.b64encode(np.full(len(base64.b64decode(text)) // 4, value, "<f4")).decode()


@pytest.mark.parametrize(
    ("keys", "change", "message"),
    [
        ("format_version", lambda _: 3, "has format 3"),
        ("numbers weights", lambda text: text[16:], "damaged"),
        ("numbers weights", lambda text: "?" + text[1:], "damaged"),
        ("numbers weights", filled(np.nan), "damaged"),
        ("numbers weights", filled(1e30), "damaged"),
        ("numbers knots", filled(np.inf), "damaged"),
        ("numbers knots", lambda _: "", "damaged"),
        ("classes", lambda codes: codes[1:], "damaged"),
        ("features", lambda names: names[::-1], "damaged"),
        ("recipe network", lambda _: None, "damaged"),
        ("recipe network width", lambda _: 10**9, "damaged"),
        ("recipe network cell", lambda _: None, "damaged"),
    ],
)
def test_a_bad_model_is_refused(trained, tmp_path, keys, change, message):
    table = whole = json.loads((trained[0] / "model").read_bytes())
    *path, last = keys.split()
    for key in path:
        table = table[key]
    table[last] = change(table[last])
    (tmp_path / "model").write_text(json.dumps(whole))
    with pytest.raises(RailtwinError, match=message):
        twin.classify(tmp_path / "model", trained[0] / "yard.laz", tmp_path / "out.laz")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {"method": "tree"}, "choose forest or network"),
        ("", {"method": "forest"}, "only a network starts from another"),
        ("radii = [0.5]", {}, r"has radii = \[1.2\]; leave the key out"),
        ("network.width = 16", {}, "has width = 8"),
        ("network.steps = 0", {}, "steps"),
        ("", {"second": "yard.laz"}, "--second: the model to start from uses no such cloud"),
    ],
)
def test_a_start_that_cannot_work_is_refused(trained, tmp_path, monkeypatch, text, options, message):
    monkeypatch.chdir(trained[0])
    with pytest.raises(RailtwinError, match=message):
        train("yard.laz", tmp_path / "model", start="model", config=settings(tmp_path, text), **options)
    assert [path.name for path in tmp_path.iterdir()] == ["settings.toml"]
