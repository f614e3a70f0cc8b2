"""Learning from a twin's fitted assets, and building with a model."""

import laspy
import numpy as np
import pytest

import twin

SETTINGS = "radii = [0.15, 0.6]\nneighbours = []\ntrees = 12\nselect = false\n"
RAIL, MAST, VEGETATION = 4, 5, 11  # the simulator's classes
LAS_UNCLASSIFIED, LAS_RAIL = 1, 10
RULE = """
@prefix rt: <https://w3id.org/railtwin#> .
@prefix ex: <https://example.org/> .
ex:Confirmed a <http://www.w3.org/2002/07/owl#Class> ; <http://www.w3.org/2000/01/rdf-schema#subClassOf> rt:Mast .
ex:Rule a rt:Rule ; <http://www.w3.org/ns/shacl#construct>
    "CONSTRUCT { ?mast a ex:Confirmed } WHERE { ?mast a rt:Mast ; rt:learnedClass 5 }" .
"""


@pytest.fixture(scope="module")
def made(simulated, tmp_path_factory):
    folder, scans = tmp_path_factory.mktemp("learned"), simulated("mainline", length=60, density=120)
    (folder / "settings.toml").write_text(SETTINGS)
    (folder / "rules.ttl").write_text(RULE)
    twin.train(scans, folder / "model", label="true_class", config=folder / "settings.toml")
    return folder, scans, twin.build(scans, folder / "twin", model=folder / "model", rules=[folder / "rules.ttl"])


def test_the_learned_class_is_a_fact_that_rules_read_and_explain_shows(made):
    built = made[2]
    assert built.assets.masts
    for mast in built.assets.masts:
        assert mast.facts["learnedClass"] == MAST and mast.facts["learnedShare"] > 0.5
        assert mast.type == "https://example.org/Confirmed"
    assert "rt:learnedClass" in twin.explain(built.path, mast.id).text()


def test_the_model_fills_the_export_where_no_asset_claims_a_point(made):
    folder, _, built = made
    points = laspy.read(twin.export(built.path, folder / "classified.laz"))
    assert np.mean(points.classification[points.true_class == VEGETATION] == VEGETATION) > 0.8
    assert np.median(points.classification[points.true_class == RAIL]) == LAS_RAIL


@pytest.mark.slow
def test_a_twin_teaches_its_fitted_classes_and_not_its_models(made):
    folder, scans, built = made
    model = twin.train(built.path, folder / "fitted", config=folder / "settings.toml")
    twin.classify(model, scans, folder / "out.laz")
    points = laspy.read(folder / "out.laz")
    assert model.uses("track")
    assert np.mean(points.classification[points.true_class == RAIL] == LAS_RAIL) > 0.8
    assert np.mean(points.classification[points.true_class == VEGETATION] == LAS_UNCLASSIFIED) > 0.8


def test_a_bad_model_stops_a_build_before_it_starts(made, tmp_path):
    with pytest.raises(twin.RailtwinError, match="not a model"):
        twin.build(made[1], tmp_path / "twin", model=made[0] / "rules.ttl")
    assert not list(tmp_path.iterdir())
