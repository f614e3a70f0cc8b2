"""Small twins built straight from an alignment, for the tests of the exporters."""

import datetime
import uuid

import numpy as np
import pyproj

from ontology.alignment import Alignment, CantElement, HorizontalElement, VerticalElement
from ontology.manifest import Crs, Epoch, Manifest, Source
from ontology.model import Assets, Track, TrackUncertainty

TWIN_ID = "5d0c1f5e-7b0a-5c55-9d43-0e6a3c1b2f10"

# Line, clothoid, left arc, clothoid, line; as (length, start radius, end radius).
BEND = [(50, None, None), (60, None, 600), (80, 600, 600), (60, 600, None), (50, None, None)]


def make_alignment(plan=BEND, *, start=(500_000.0, 5_400_000.0), direction=0.6, pivot="centre", gradients=None):
    """Cant follows curvature, about the "centre" or the "low rail", or is zero (None).

    `gradients` are the gradients at the ends of equally long vertical elements.
    """
    horizontal, cant, station = [], [], 0.0
    for length, first, last in plan:
        kind = "clothoid" if first != last else "arc" if first else "line"
        horizontal.append(HorizontalElement(type=kind, length=length, start_radius=first, end_radius=last))
        cants = np.clip(np.multiply(horizontal[-1].curvatures, -72.0 if pivot else 0.0), -0.15, 0.15)
        left, right = (cants / 2, -cants / 2) if pivot == "centre" else (cants.clip(0), (-cants).clip(0))
        heights = {"start_left": left[0], "end_left": left[1], "start_right": right[0], "end_right": right[1]}
        cant.append(CantElement(start=station, length=length, **heights))
        station += length
    gradients = gradients or (0.008, 0.008, -0.004, -0.004)
    vertical, height, length = [], 120.0, station / (len(gradients) - 1)
    for i in range(len(gradients) - 1):
        slopes = {"start_gradient": gradients[i], "end_gradient": gradients[i + 1]}
        vertical.append(VerticalElement(start=i * length, length=length, start_height=height, **slopes))
        height += (gradients[i] + gradients[i + 1]) / 2 * length
    return Alignment(start=start, direction=direction, horizontal=horizontal, vertical=vertical, cant=cant)


def make_track(alignment=None, *, name="Track 1", step=0.5, gauge=1.435, head_width=0.072, roughness=0.0):
    """A track on its alignment, or off it by waves of amplitude `roughness` in line, level, gauge and cant."""
    alignment = alignment or make_alignment()
    stations = np.linspace(0, alignment.length, int(np.ceil(alignment.length / step)) + 1)
    centreline, cant = alignment.centreline(stations)
    heading = alignment.plan(stations)[1]
    line, level, width, twist = roughness * np.sin(2 * np.pi * stations / np.array([[31], [23], [17], [13]]))
    centreline += np.column_stack([-line * np.sin(heading), line * np.cos(heading), level])
    count = len(stations)
    return Track(
        id=str(uuid.uuid5(uuid.UUID(TWIN_ID), name)),
        name=name,
        confidence=0.98,
        nominal_gauge=gauge,
        head_width=head_width,
        head_width_basis="measured",
        centreline=centreline.tolist(),
        gauge=(gauge + width).tolist(),
        cant=(cant + twist).tolist(),
        basis=["measured"] * count,
        uncertainty=TrackUncertainty(
            lateral=[0.0005] * count, vertical=[0.0004] * count, gauge=[0.0007] * count, cant=[0.0006] * count
        ),
        alignment=alignment,
    )


def make_assets(*alignments, **options):
    """A track per alignment."""
    return Assets(tracks=[make_track(a, name=f"Track {i}", **options) for i, a in enumerate(alignments, 1)])


def make_manifest(crs="EPSG:25832", *, twin_id=TWIN_ID):
    """`crs` is anything pyproj reads, or None for a local twin."""
    system = None
    if crs:
        whole = pyproj.CRS(crs)
        plan, *height = [part.to_epsg() for part in whole.sub_crs_list or [whole]]
        system = Crs(name=whole.name, wkt=whole.to_wkt(), epsg=plan, vertical_epsg=height[0] if height else None)
    source = Source(path="scans/line.laz", size=1_000_000, sha256="ab" * 32, points=200_000)
    epoch = Epoch(number=1, date=datetime.date(2024, 5, 14), date_from="option", sources=[source])
    return Manifest(id=twin_id, crs=system, base_iri=f"urn:railtwin:{twin_id}:", epochs=[epoch])
