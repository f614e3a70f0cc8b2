"""Whatever is written comes back: designs through our own readers, assets.json, and a twin's epochs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import twin
from designs import alignments
from exporters.ifc import write_ifc
from exporters.landxml import write_landxml
from histories import contents, next_survey, small_twin
from ontology.model import Assets
from twin.app.twin import Twin
from twin.inputs.designs import read_designs
from twin.store.layout import DERIVED
from twins import add_asset, make_alignment, make_assets, make_manifest

quick = settings(derandomize=True, deadline=None, database=None, max_examples=20)
numbers = st.floats(allow_nan=False, allow_infinity=False)


@pytest.mark.parametrize(("write", "name"), [(write_landxml, "design.xml"), (write_ifc, "design.ifc")])
@quick
@given(design=alignments(1.435))
def test_any_exported_design_is_read_back(tmp_path_factory, write, name, design):
    path = tmp_path_factory.mktemp("design") / name
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("exporters.ifc.sleeper_layout.SPACING", 60.0)  # or they are most of the test's time
        write(make_manifest(), make_assets(design, step=10), path)
    (read,) = read_designs(path)
    middles = np.array([each.at(np.array([each.length / 2]))[0][0] for each in read.plan])
    lengths = np.array([each.length for each in read.plan])
    stations = lengths.cumsum() - lengths / 2
    points, cant = design.centreline(stations)
    assert lengths.sum() == pytest.approx(design.length, abs=1e-3)
    assert abs(middles - points[:, 0] - 1j * points[:, 1]).max() < 1e-3
    assert read.low_rail(stations) == pytest.approx(points[:, 2] - abs(cant) / 2, abs=1e-3)


@quick
@given(
    st.text(),
    st.dictionaries(st.text(), numbers | st.booleans() | st.integers(-(2**63), 2**63) | st.text(), max_size=5),
    st.sampled_from(["Mast", "Signal", "Cabinet"]),
    numbers,
)
def test_assets_json_keeps_any_name_and_any_fact_with_its_type(name, facts, of_class, gauge):
    assets = make_assets(make_alignment([(2, None, None), (2, None, 300)]))
    add_asset(assets, of_class, (1, 3, 0), [([(1, 3, 0), (1, 3, 2)], 0.3)], facts=facts).name = name
    assets.tracks[0].gauge[0] = gauge
    read = Assets.model_validate_json(assets.model_dump_json())
    assert read == assets
    assert repr(sorted(read.named()[0].facts.items())) == repr(sorted(assets.named()[0].facts.items()))


@settings(quick, max_examples=8)
@given(st.lists(st.none() | st.tuples(st.floats(0, 0.03), st.integers(2020, 2030)), min_size=2, max_size=6))
@pytest.mark.slow
def test_any_run_of_syncs_and_undos_keeps_every_epoch(tmp_path_factory, steps):
    """A step is a survey's wider gauge and its year, or None for an undo."""
    folder = twin.refresh(small_twin(tmp_path_factory.mktemp("store") / "twin")).path

    def state():
        return Twin(folder).assets, {name: (folder / name).read_bytes() for name in ("twin.json", *DERIVED)}

    states = [state()]
    for step in steps:
        stored = contents(folder / "epochs")
        if step:
            dates = [epoch.date for epoch in next_survey(folder, f"{step[1]}-06-01", step[0]).manifest.epochs]
            states.append(state())
            assert dates == sorted(dates) and len(dates) == len(states)
        elif len(states) > 1:
            twin.undo(folder)
            states.pop()
            assert state() == states[-1]
        assert stored.items() <= contents(folder / "epochs").items()
