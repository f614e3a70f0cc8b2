"""The file of --config."""

import datetime
import re
from pathlib import Path

import pytest

from ontology.errors import RailtwinError
from twin.inputs.config import Config, read_config


def config(folder, text, **options):
    (path := folder / "survey.toml").write_text(text, **{"encoding": "utf-8"} | options)
    return read_config(path)


def test_every_option_is_read_and_files_are_named_from_the_configs_folder(tmp_path):
    text = """
    date = 2026-03-14
    crs = "EPSG:25832+7837"
    base_iri = "https://example.org/line/"
    rules = ["ours.ttl", "/rules/Süd.ttl"]
    control = "../control.csv"
    model = 'models\\new.model'
    gauge = 1524
    drift = 0.05
    apart = true
    workers = 4
    scheduler = "tcp://cluster.example:8786"
    """
    assert dict(config(tmp_path, text)) == {
        "date": datetime.date(2026, 3, 14),
        "crs": "EPSG:25832+7837",
        "base_iri": "https://example.org/line/",
        "rules": [tmp_path / "ours.ttl", Path("/rules/Süd.ttl")],
        "control": tmp_path / "../control.csv",
        "model": tmp_path / "models" / "new.model",
        "gauge": 1.524,
        "drift": 0.05,
        "apart": True,
        "workers": 4,
        "scheduler": "tcp://cluster.example:8786",
    }
    assert dict(config(tmp_path, "# nothing yet")) == dict(Config())


def test_it_may_be_typed_as_the_options_are_and_saved_on_windows(tmp_path):
    text = 'Date = "2026-03-14"\n\nCRS = 25832\nbase-iri = "urn:line:"\nrules = "ours.ttl"\n'
    read = config(tmp_path, text, encoding="utf-8-sig", newline="\r\n")
    assert (read.date, read.crs, read.base_iri) == (datetime.date(2026, 3, 14), "EPSG:25832", "urn:line:")
    assert read.rules == [tmp_path / "ours.ttl"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wokers = 2", "unknown key 'wokers'; did you mean 'workers'?"),
        ("[build]\nworkers = 2", "unknown key 'build'; use one of date, crs"),
        ('base_iri = "a:"\nbase-iri = "b:"', "base_iri is there twice"),
        ("workers = 2\nworkers = 3", "keep one of the two"),
        ("workers = 0", "greater than or equal to 1"),
        ("workers = true", "write a whole number"),
        ("workers = 2,5", "write a decimal point"),
        ('date = "01/02/2026"', "year-month-day"),
        ("date = 86400", "year-month-day"),
        ("crs = EPSG:25832", "put text in quotes"),
        ("crs = “EPSG:25832”", "straight quotes"),
        ('control = "C:\\survey\\control.csv"', "in 'single quotes'"),
        ('control = "points\\new.csv"', "in 'single quotes'"),
        ("control = 7", "put it in quotes"),
        ("Survey of March\nworkers = 2", "start a title or a note with #"),
    ],
)
def test_a_mistake_is_named_with_its_mend(tmp_path, text, message):
    with pytest.raises(RailtwinError, match=rf"survey\.toml: .*{re.escape(message)}"):
        config(tmp_path, text)
