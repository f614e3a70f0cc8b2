"""`sync` on scans: what it admits, what it keeps, and the ways into the twin's coordinates."""

import datetime
import shutil
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
from typer.testing import CliRunner

import twin
from commands import railtwin
from histories import contents
from ontology.errors import RailtwinError
from scan_files import cloud, read, write_scan
from twin.cli import app

RULES = Path(__file__).parents[2] / "samples" / "rules.ttl"
LATER = datetime.date.today() + datetime.timedelta(1)  # the last that is taken, and after any header written now
OWN_CLASS = """
@prefix rt: <https://w3id.org/railtwin#> .
rt:Own a rt:Rule ; <http://www.w3.org/ns/shacl#construct> "CONSTRUCT { ?t <urn:x:mark> %d } WHERE { ?t a rt:Track }" .
"""


def test_the_commands_from_sync_to_undo(plain_twin, surveys):
    def said(command, *arguments):
        return CliRunner().invoke(app, [command, str(plain_twin), *arguments], catch_exceptions=False).stdout

    first = contents(plain_twin)
    synced = railtwin("sync", plain_twin, surveys[1], "--date", LATER, "--workers", 1)
    assert all(text in synced.stdout for text in ("epoch 2 added", f"{LATER} (from option)", "Changes: none"))
    assert str(LATER) in said("log")
    assert str(LATER) not in said("query", "scans", "--epoch", "1") != ""
    second = contents(plain_twin)
    assert "back at epoch 1" in said("undo")
    assert [name for name in first if first[name] != contents(plain_twin)[name]] == ["ledger.json"]
    twin.sync(plain_twin, surveys[1], date=LATER, workers=2)
    assert contents(plain_twin) == second
    assert "no corrections" in said("refresh")


def test_a_sync_needs_no_earlier_scan_and_its_epoch_is_small(surveys, tmp_path):
    gone = shutil.copytree(surveys[0], tmp_path / "gone")
    before = twin.build(gone, tmp_path / "twin")
    shutil.rmtree(gone)
    after = twin.sync(before, surveys[1]).twin
    assert after.manifest.epochs[0].date == after.manifest.epochs[1].date
    assert [track.id for track in after.assets.tracks] == [track.id for track in before.assets.tracks] != []
    assert (
        sum(map(len, contents(after.folders[1]).values())) < sum(s.size for s in after.manifest.epochs[1].sources) / 10
    )


def test_the_same_files_again_change_nothing_whatever_their_names(plain_twin, surveys, tmp_path, caplog):
    twin.sync(plain_twin, surveys[1], date=LATER)
    before = contents(plain_twin)
    renamed = [shutil.copy(scan, tmp_path / f"other {scan.name}") for scan in surveys[0].glob("*.laz")]
    results = [twin.sync(plain_twin, surveys[1]), twin.sync(plain_twin, renamed, date=LATER)]
    assert [(each.repeats.number, each.changes) for each in results] == [(2, []), (1, [])]
    assert "keeps the options that it was made with" in caplog.text
    assert contents(plain_twin) == before


def test_what_does_not_belong_is_refused_and_changes_nothing(plain_twin, surveys, tmp_path):
    before, crs = contents(plain_twin), "EPSG:25832"
    cases = [
        (surveys[1], {"base_iri": "https://example.org/"}, "keep their IRIs"),
        (surveys[1], {"rules": [tmp_path / "none.ttl"]}, r"none\.ttl: cannot be read"),
        (write_scan(tmp_path / "far.laz", crs=crs), {"date": LATER}, r"far\.laz: .* km from the twin"),
        (write_scan(tmp_path / "bare.laz"), {}, r"bare\.laz: has no coordinate system.*--crs EPSG:25832"),
    ]
    for scans, options, message in cases:
        with pytest.raises(RailtwinError, match=message):
            twin.sync(plain_twin, scans, **options)
    assert contents(plain_twin) == before
    with pytest.raises(RailtwinError, match="not a twin"):
        twin.sync(tmp_path, surveys[1])
    assert not (tmp_path / ".lock").exists()


@pytest.mark.slow
def test_rules_stay_with_the_twin_until_a_file_of_their_name_replaces_them(surveys, tmp_path):
    def marks(opened):
        return [track.facts["urn:x:mark"] for track in opened.assets.tracks], len(opened.rules)

    own = tmp_path / "own.ttl"
    own.write_text(OWN_CLASS % 1)
    folder = twin.build(write_scan(tmp_path / "field.laz", crs="EPSG:25832"), tmp_path / "twin", rules=[own]).path
    own.unlink()
    assert marks(twin.sync(folder, surveys[1], date=LATER).twin) == ([1], 1)
    twin.undo(folder)
    own.write_text(OWN_CLASS % 2)
    assert marks(twin.sync(folder, surveys[1], date=LATER, rules=[own, RULES]).twin) == ([2], 2)
    assert [path.read_text() for path in twin.undo(folder).rules] == [OWN_CLASS % 1]


@pytest.mark.parametrize("crs", ["EPSG:25833", "EPSG:32632"])
def test_a_survey_in_another_system_lands_on_the_twin(plain_twin, surveys, tmp_path, crs):
    _, points = read(surveys[1])
    moved = np.column_stack(pyproj.Transformer.from_crs(25832, crs, always_xy=True).transform(*points.T))
    result = twin.sync(plain_twin, write_scan(tmp_path / "other.laz", moved, crs=crs), date=LATER)
    assert (result.changes, result.twin.manifest.crs.epsg) == ([], 25832)
    assert result.twin.records[-1].registration.largest_shift < 0.005
    assert result.twin.manifest.epochs[-1].crs_name == pyproj.CRS(crs).name
    assert np.abs(laspy.read(twin.export(plain_twin, tmp_path / "out.laz")).xyz - points).max() < 0.006


def test_the_points_of_a_later_epoch_are_exported_with_their_registration(plain_twin, surveys, tmp_path):
    _, points = read(surveys[1])
    scan = write_scan(tmp_path / "high.laz", points + np.array([0, 0, 0.06]), crs="EPSG:25832")
    fit = twin.sync(plain_twin, scan, date=LATER).twin.records[-1].registration
    assert fit.mean_shift[2] == pytest.approx(-0.06, abs=0.003)
    assert np.abs(laspy.read(twin.export(plain_twin, tmp_path / "2.laz")).xyz - points).max() < 0.006
    assert (
        np.abs(laspy.read(twin.export(plain_twin, tmp_path / "1.laz", epoch=1)).xyz - read(surveys[0])[1]).max() < 1e-6
    )


def joined(tmp_path, twins, later, points=None, **options):
    survey = read(write_scan(tmp_path / "later.laz", points, crs=later, **options))[0]
    survey.join(read(write_scan(tmp_path / "first.laz", crs=twins))[0].crs)
    return np.vstack([chunk.xyz * chunk.scale + chunk.offset for chunk in survey.chunks()])


@pytest.mark.parametrize(
    ("twins", "later"),
    [
        ("EPSG:25832", pyproj.CRS(25832).to_wkt("WKT1_ESRI")),
        ("EPSG:25832+7837", "EPSG:25832"),
        ("EPSG:25832", "EPSG:25832+7837"),
        (None, "EPSG:25832"),
    ],
)
def test_systems_are_compared_by_meaning(tmp_path, twins, later):
    assert joined(tmp_path, twins, later) == pytest.approx(cloud(), abs=1e-6, rel=0)


def test_a_survey_in_degrees_reaches_a_twin_in_the_next_zone(tmp_path):
    degrees = np.column_stack(
        pyproj.Transformer.from_crs(25833, 4258, always_xy=True).transform(*(cloud() - (3e5, 0, 0)).T)
    )
    found = joined(tmp_path, "EPSG:25833", "EPSG:4258", degrees, scales=(1e-9, 1e-9, 0.001))
    assert found == pytest.approx(cloud() - (3e5, 0, 0), abs=0.001, rel=0)


@pytest.mark.parametrize(
    ("twins", "later", "message"),
    [
        ("EPSG:25832+7837", pyproj.CRS(25832).to_3d().to_wkt(), r"above the ellipsoid.*DHHN2016.*grid \S*(?i:gcg)"),
        (pyproj.CRS(25832).to_3d().to_wkt(), "EPSG:25832+7837", r"DHHN2016.*above the ellipsoid"),
        ("EPSG:25832+7837", "EPSG:25832+5783", "DHHN92.*DHHN2016"),
    ],
)
def test_heights_of_another_datum_are_refused(tmp_path, twins, later, message):
    with pytest.raises(RailtwinError, match=rf"later\.laz: .*{message}"):
        joined(tmp_path, twins, later)


def test_a_datum_that_needs_a_missing_grid_is_refused(tmp_path):
    with pytest.raises(RailtwinError, match=r"later\.laz: in DHDN.*needs the grid \S+\.tif"):
        joined(tmp_path, "EPSG:25832", "EPSG:31467", cloud() + np.array([3e6, 0, 0]))
