"""Scans in the formats other than LAS, written by other libraries than the readers use, where there is one."""

import numpy as np
import plyfile
import pye57
import pypcd4
from pye57 import libe57

from scan_files import write_scan

CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
E57_NAMES = {"red": "colorRed", "green": "colorGreen", "blue": "colorBlue"}


def table(points, **fields):
    return np.rec.fromarrays([*points.T, *fields.values()], names=["x", "y", "z", *fields])


def write_ply(path, points, order="<", faces=0, **fields):
    """`order` is = for text."""
    elements = [plyfile.PlyElement.describe(table(points, **fields), "vertex")]
    if faces:
        corners = np.array([([0, 1, 2],)] * faces, [("vertex_indices", "i4", (3,))])
        elements.append(plyfile.PlyElement.describe(corners, "face"))
    plyfile.PlyData(elements, text=order == "=", byte_order=order, comments=["end_header comes later"]).write(path)
    return path


def write_pcd(path, points, form="binary", **fields):
    rows = table(points, **fields)
    names = rows.dtype.names
    cloud = pypcd4.PointCloud.from_points([rows[name] for name in names], names, [rows.dtype[name] for name in names])
    cloud.save(path, pypcd4.Encoding(form))
    return path


def write_text(path, points, separator=" ", header=None, decimals=3, **fields):
    header = separator.join(["x", "y", "z", *fields]) if header is None and fields else header or ""
    formats = [f"%.{decimals}f"] * 3 + ["%.12g"] * len(fields)
    np.savetxt(path, np.column_stack([points, *fields.values()]), formats, separator, header=header, comments="")
    return path


def cartesian(points, **fields):
    return dict(zip(CARTESIAN, points.T, strict=True)) | fields


def spherical(points, **fields):
    """With azimuths from 0 to 2π, as some scanners give them."""
    x, y, z = points.T
    angles = {"sphericalAzimuth": np.arctan2(y, x) % (2 * np.pi), "sphericalElevation": np.arctan2(z, np.hypot(x, y))}
    return {"sphericalRange": np.linalg.norm(points, axis=1), **angles, **fields}


def write_e57(path, *scans, crs="", step=None):
    """A scan is its fields' arrays, and perhaps dictionaries of its other nodes. `step` makes scaled integers."""
    image = libe57.ImageFile(str(path), "w")
    image.extensionsAdd("", libe57.E57_V1_0_URI)
    image.root().set("coordinateMetadata", libe57.StringNode(image, crs))
    image.root().set("data3D", nodes := libe57.VectorNode(image, True))

    def structure(values):
        node = libe57.StructureNode(image)
        for name, value in values.items():
            node.set(name, structure(value) if isinstance(value, dict) else libe57.FloatNode(image, float(value)))
        return node

    def field(name, values):
        if values.dtype.kind != "f":
            return libe57.IntegerNode(image, 0, 0, int(np.iinfo(values.dtype).max))
        if step and name in CARTESIAN:
            return libe57.ScaledIntegerNode(image, 0, -(2**40), 2**40, step, 0.0)
        return libe57.FloatNode(image, 0.0, libe57.E57_SINGLE if values.dtype == "f4" else libe57.E57_DOUBLE)

    for scan in scans:
        arrays = {E57_NAMES.get(name, name): each for name, each in scan.items() if not isinstance(each, dict)}
        node = structure({name: each for name, each in scan.items() if isinstance(each, dict)})
        prototype, buffers = libe57.StructureNode(image), libe57.VectorSourceDestBuffer()
        doubles = {name: np.array(values, "f8") for name, values in arrays.items()}
        for name, values in arrays.items():
            prototype.set(name, field(name, values))
            buffers.append(libe57.SourceDestBuffer(image, name, doubles[name], len(values), True, True))
        node.set("points", points := libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True)))
        nodes.append(node)
        writer = points.writer(buffers)
        writer.write(len(values))
        writer.close()
    image.close()
    return path


def seal_e57(data):
    """With each page's checksum made right, which is CRC-32C."""
    table = np.arange(256, dtype="u4")
    for _ in range(8):
        table = table >> 1 ^ (table & 1) * 0x82F63B78
    whole = len(data) // 1024 * 1024
    pages = np.frombuffer(data[:whole], "u1").reshape(-1, 1024).copy()
    sums = np.full(len(pages), 0xFFFFFFFF, "u4")
    for column in pages.T[:1020]:
        sums = table[(sums ^ column) & 0xFF] ^ sums >> 8
    pages[:, 1020:] = (~sums).astype(">u4")[:, None].view("u1")
    return pages.tobytes() + data[whole:]


def pose(shift=None, turn=None):
    """`turn` is in degrees about the vertical, to the left."""
    half = np.radians(turn or 0) / 2
    parts = {"rotation": {"z": np.sin(half), "y": 0, "x": 0, "w": np.cos(half)}} if turn else {}
    return parts | ({} if shift is None else {"translation": dict(zip("xyz", shift, strict=True))})


def seen_from(points, shift, turn):
    """What a scanner with that pose records."""
    x, y, z = (points - shift).T
    level = (x + 1j * y) * np.exp(-1j * np.radians(turn))
    return np.column_stack([level.real, level.imag, z])


def read_e57(path):
    with pye57.E57(str(path)) as file:
        scans = [file.read_scan(index, ignore_missing_fields=True) for index in range(file.scan_count)]
    return np.vstack([np.column_stack([scan[name] for name in CARTESIAN]) for scan in scans])


WRITERS = {
    "a.las": write_scan,
    "a.laz": write_scan,
    "a.e57": lambda path, points, **fields: write_e57(path, cartesian(points, **fields)),
    "little.ply": write_ply,
    "big.ply": lambda path, points, **fields: write_ply(path, points, ">", **fields),
    "text.ply": lambda path, points, **fields: write_ply(path, points, "=", **fields),
    "binary.pcd": write_pcd,
    "text.pcd": lambda path, points, **fields: write_pcd(path, points, "ascii", **fields),
    "compressed.pcd": lambda path, points, **fields: write_pcd(path, points, "binary_compressed", **fields),
    "a.xyz": write_text,
    "a.csv": lambda path, points, **fields: write_text(path, points, ",", **fields),
}
OTHERS = [name for name in WRITERS if not name.endswith(("las", "laz"))]


def write(folder, name, points, **fields):
    folder.mkdir(parents=True, exist_ok=True)
    return WRITERS[name](folder / name, points, **fields)
