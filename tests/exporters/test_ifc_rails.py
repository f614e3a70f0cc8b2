"""The rails' meshes are closed, light, and lie on the track as measured."""

import ifcopenshell
import numpy as np
import pytest

from exporters.ifc import write_ifc
from ifc_checks import bodies, curve_deviation, rail_tops, rails_of, to_map
from ontology.model import Assets
from twins import make_alignment, make_manifest, make_track

CORNERS = 10


def export(track, folder, crs="EPSG:25832"):
    write_ifc(make_manifest(crs), Assets(tracks=[track]), folder / "model.ifc")
    model = ifcopenshell.open(folder / "model.ifc")
    return model, rails_of(model, track)


def body(rail):
    return rail.Representation.Representations[0].Items[0]


def sections(model, rail):
    return to_map(model, rail, np.array(body(rail).Coordinates.CoordList)).reshape(-1, CORNERS, 3)


def distances(points, line):
    """From each point to the polyline."""
    offsets, steps = points[:, None] - line[:-1], np.diff(line, axis=0)
    shares = ((offsets * steps).sum(-1) / (steps**2).sum(-1)).clip(0, 1)
    return np.linalg.norm(offsets - shares[..., None] * steps, axis=-1).min(axis=1)


def measured_edges(track, across):
    """The lines at rail-top level that lie `across` more than the gauge apart."""
    centre, cant, gauge = np.array(track.centreline), np.array(track.cant), np.array(track.gauge)
    ahead = np.gradient(centre, axis=0, edge_order=2)
    share = (gauge + across) / (gauge + track.head_width)
    return rail_tops(centre, np.arctan2(ahead[:, 1], ahead[:, 0]), cant * share, gauge + across)


@pytest.mark.parametrize(("radius", "gauge", "pivot"), [(500, 1.435, "centre"), (-90, 1.0, "low rail")])
def test_heads_follow_the_measured_track_and_not_the_design(tmp_path, radius, gauge, pivot):
    design = make_alignment([(30, None, None), (40, None, radius), (30, radius, radius)], pivot=pivot, direction=4)
    track = make_track(design, gauge=gauge, roughness=0.008)
    model, rails = export(track, tmp_path)
    left, right = (sections(model, rail) for rail in rails)
    gauge_faces, outer_faces = measured_edges(track, 0), measured_edges(track, 2 * track.head_width)
    for expected, found in zip(
        [*gauge_faces, *outer_faces], [left[:, 0], right[:, -1], left[:, -1], right[:, 0]], strict=True
    ):
        assert distances(expected, found).max() < 0.0012  # thinning, and rounding to 0.1 mm


@pytest.mark.parametrize("pivot", ["centre", "low rail"])
@pytest.mark.parametrize("radius", [400, -400])
def test_full_cant_shifts_neither_the_rails_nor_the_curve(tmp_path, radius, pivot):
    track = make_track(make_alignment([(20, radius, radius)], pivot=pivot, gradients=(0.0, 0.0)))
    model, rails = export(track, tmp_path)
    outer, inner = (sections(model, rail)[:, [0, -1], 2].mean() for rail in rails[:: -1 if radius > 0 else 1])
    assert (inner, outer) == pytest.approx((119.925, 120.075) if pivot == "centre" else (120, 120.15), abs=0.001)
    assert curve_deviation(tmp_path / "model.ifc", Assets(tracks=[track])) < 0.001


@pytest.mark.parametrize("crs", ["EPSG:25832", None])
def test_the_kernel_draws_closed_coloured_rails_in_place(tmp_path, crs):
    track = make_track(make_alignment([(20, 600, 600)]), roughness=0.003)
    model, rails = export(track, tmp_path, crs)
    for rail, top in zip(rails, measured_edges(track, track.head_width), strict=True):
        vertices, triangles, _ = bodies(model, [rail])[rail.GlobalId]
        reach = distances(vertices, top)
        assert reach.min() == pytest.approx(0.036, abs=0.001)  # half a head
        assert reach.max() == pytest.approx(np.hypot(0.172, 0.075), abs=0.001)  # the toe of a 60E1
        assert np.linalg.det((vertices - top[0])[triangles]).sum() / 6 / 20 == pytest.approx(76.7e-4, rel=0.1)
        assert body(rail).StyledByItem[0].Styles[0].Styles[0].SurfaceColour.Red > 0


def test_the_mesh_as_written_is_watertight_and_faces_outwards(tmp_path):
    _, rails = export(make_track(), tmp_path)
    for rail in rails:
        points, triangles = np.array(body(rail).Coordinates.CoordList), np.array(body(rail).CoordIndex) - 1
        edges = [tuple(edge) for edge in triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)]
        assert len(set(edges)) == len(edges)
        assert set(edges) == {(b, a) for a, b in edges}
        assert np.linalg.det((points - points[0])[triangles]).sum() > 0


def test_a_straight_needs_few_sections_yet_keeps_a_dip(tmp_path):
    track = make_track(make_alignment([(500, None, None)], gradients=(0.0, 0.0)))
    x, y, z = track.centreline[333]
    track.centreline[333] = (x, y, z - 0.004)
    model, rails = export(track, tmp_path)
    found = sections(model, rails[0])
    assert len(found) < 30
    assert found[:, 0, 2].min() == pytest.approx(z - 0.004, abs=1e-4)


@pytest.mark.parametrize("vertices", [[0, 16], [0, 0, 5, 5, 5, 16, 16]], ids=["two", "repeated"])
def test_the_fewest_and_repeated_vertices(tmp_path, vertices):
    track = make_track(make_alignment([(8, None, None)], gradients=(0.0, 0.0)))
    for name in ("centreline", "gauge", "cant", "basis"):
        setattr(track, name, [getattr(track, name)[i] for i in vertices])
    model, rails = export(track, tmp_path)
    first, last = sections(model, rails[0])
    assert np.linalg.norm(last - first, axis=1) == pytest.approx(8, abs=0.001)
