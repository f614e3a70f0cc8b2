"""A twin as the objects of other libraries: pandas, GeoPandas and Open3D. `Twin` has a method for each."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import shapely

from exporters.bodies import Mesh, body_mesh
from exporters.features import COMMON, TRACK, columns, features, numbered
from exporters.inspection_tables import TABLES, Names
from exporters.rails import rail_meshes, running_plane
from exporters.spreadsheet import in_units
from ontology.alignment import Floats
from ontology.errors import RailtwinError
from ontology.model import Asset, Assets, Track
from twin.inputs.lookup import Directory
from twin.inputs.texts import suggestion
from twin.runtime.optional import require
from twin.runtime.pool import threads
from twin.scans.files import Names as Scans
from twin.scans.sources import find_sources, placements

if TYPE_CHECKING:
    from twin.app.twin import Twin


class Scene(NamedTuple):
    """Open3D's geometries, in the twin's coordinates."""

    meshes: dict[str, Any]  # a TriangleMesh for each asset that has a body, by name; a track's are its rails
    points: Any  # a PointCloud; empty unless an asset was named

    def __repr__(self) -> str:
        return f"<Scene: {len(self.meshes)} meshes, {len(self.points.points)} points>"


def table_frame(twin: "Twin", table: str) -> Any:
    """One of the inspection's tables as a DataFrame, with the columns and units of its CSV."""
    if table not in TABLES:
        raise RailtwinError(f"{twin.path}: has no table {table!r}; {suggestion(table, TABLES)}")
    titles, *rows = in_units(
        TABLES[table](twin.present.inspection, Names(twin.present.assets)), twin.present.assets.project
    )
    cells = [[None if cell == "" else cell for cell in row] for row in rows]
    return require("pandas", "`to_pandas`").DataFrame(cells, columns=titles)


def asset_frame(twin: "Twin") -> Any:
    """A GeoDataFrame with a row for each asset, and the columns of the GIS exports."""
    found, crs = features(twin.present.assets), twin.manifest.crs
    return require("geopandas", "`to_geopandas`").GeoDataFrame(
        [each.row for each in found],
        columns=columns(found) if found else COMMON,
        geometry=[each.asset.geometry for each in found],
        crs=crs.wkt if crs else None,
    )


def scene(twin: "Twin", around: str | None, radius: float, scans: Scans | None) -> Scene:
    """All meshes; or the points within `radius` m in plan of the asset `around`, and the meshes that reach there."""
    open3d, things = require("open3d", "`to_open3d`"), [each for _, each in numbered(twin.present.assets)]
    points, meshes = np.empty((0, 3)), {}
    if around is not None:
        area = area_around(twin, around, radius)
        things, points = [each for each in things if area.intersects(each.geometry)], points_in(twin, area, scans)
    for name, mesh, colour in meshes_of(twin.present.assets, things):
        triangles = open3d.utility.Vector3iVector(mesh.triangles.astype(np.int32))
        meshes[name] = open3d.geometry.TriangleMesh(open3d.utility.Vector3dVector(mesh.points), triangles)
        meshes[name].compute_vertex_normals().paint_uniform_color(colour)
    return Scene(meshes, open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points)))


def meshes_of(assets: Assets, things: list[Track | Asset]) -> Iterator[tuple[str, Mesh, tuple[float, ...]]]:
    """The name, the mesh and the colour of each that has a body."""
    for each in things:
        if isinstance(each, Track):
            left, right = rail_meshes(running_plane(each, (0.0, 0.0)), each.section, each.head_width)
            triangles = np.vstack([left.triangles, right.triangles + len(left.points)])
            colour = assets.classes[TRACK].colour if TRACK in assets.classes else (0.0, 0.0, 0.0)
            yield each.name, Mesh(np.vstack([left.points, right.points]), triangles), colour
        elif each.body:
            yield each.name, body_mesh(each.body), assets.classes[each.type].colour


def area_around(twin: "Twin", name: str, radius: float) -> shapely.Polygon:
    """What lies within `radius` m in plan of an asset's geometry."""
    if not 0 < radius < np.inf:
        raise RailtwinError(f"radius {radius:g}: give a number of metres above 0")
    things = {each.id: each for _, each in numbered(twin.present.assets)}
    directory = Directory(((key, each.name) for key, each in things.items()), twin.manifest.base_iri)
    return things[directory.find(name, twin.path)].geometry.buffer(radius)


def points_in(twin: "Twin", area: shapely.Polygon, scans: Scans | None) -> Floats:
    """(n, 3): the last epoch's points over an area, as they were registered. Its scans are read whole."""

    def of_part(part: tuple[int, int]) -> list[Floats]:
        chunks = map(placed[part[0]], files[part[0]].points(part[1], False))
        places = (chunk.xyz * chunk.scale + chunk.offset for chunk in chunks)
        return [each[((each[:, :2] >= low) & (each[:, :2] <= high)).all(axis=1)] for each in places]

    low, high = np.reshape(area.bounds, (2, 2))
    with threads(None) as pool:
        files = find_sources(twin.manifest.epochs[-1], scans, pool)
        placed = placements(files, twin.manifest, twin.records[-1].registration)
        parts = [(i, number) for i, file in enumerate(files) for number in range(len(file.parts))]
        points = np.vstack([np.empty((0, 3)), *(each for found in pool.map(of_part, parts) for each in found)])
    if not len(points := points[shapely.contains_xy(area, *points.T[:2])]):
        raise RailtwinError(f"{twin.path}: its last survey has no point there; use `.at(epoch)` for an earlier one")
    return points
