"""Scans in every format, by the ending of the file's name."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry import Mesh, RangeScan, mesh_from_grid
from .arrays import ARRAY_SUFFIXES
from .atomic import atomic_path
from .clouds import cloud_from_rows, read_text_cloud
from .colors import Color
from .databases import read_abs, read_bnt
from .depth_images import Intrinsics, scan_from_image
from .gltf import read_gltf
from .images import is_color_picture, is_grey, load_pixels
from .limits import (
    MAX_VERTICES,
    MOST_COLUMNS,
    PathLike,
    check_count,
    check_positive,
    damaged,
    reading,
)
from .obj import read_obj
from .ply import read_ply, write_ply
from .stl import read_stl
from .surfaces import Surface, vertex_colors
from .units import infer_unit, parse_units
from .vrml import read_vrml

_GRIDS = {".abs": read_abs, ".abs.gz": read_abs, ".bnt": read_bnt}
_SURFACES: dict[str, Callable[[Path], Surface]] = {
    ".obj": read_obj,
    ".ply": read_ply,
    ".stl": read_stl,
    ".glb": read_gltf,
    ".gltf": read_gltf,
    ".wrl": read_vrml,
    ".vrml": read_vrml,
    **dict.fromkeys((".xyz", ".xyzn", ".xyzrgb", ".asc", ".pts", ".csv", ".txt"), read_text_cloud),
}
_IMAGES = (".png", ".tif", ".tiff", ".exr", ".pfm", *ARRAY_SUFFIXES)
# These are read when named, but in a folder they are more often tables or landmarks.
_UNLISTED = (".pts", ".csv", ".txt")

SCAN_SUFFIXES = tuple(s for s in (*_GRIDS, *_SURFACES, *_IMAGES) if s not in _UNLISTED)

_PICTURE_WORDS = re.compile(r"(?<![a-z])(colou?r|portrait|rgb|texture|mask)(?![a-z])")
_DEPTH_WORDS = re.compile("depth|height|range")


def is_scan_file(path: PathLike) -> bool:
    """Tell a scan from the pictures, textures and tables that share its folder.

    The name decides, except that the header of a PNG or TIFF is read to see if it is in colour.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    bool

    Examples
    --------
    >>> from skface.io import is_scan_file
    >>> [is_scan_file(name) for name in ("HEAD.PLY", "01_depth.png", "01_color.png", "notes.txt")]
    [True, True, False, False]
    """
    file = Path(path)
    name = file.name.lower()
    # macOS leaves a "._" twin of each file on other systems' disks.
    if not name.endswith(SCAN_SUFFIXES) or name.startswith("."):
        return False
    if not name.endswith(_IMAGES) or _DEPTH_WORDS.search(_PICTURE_WORDS.split(name)[-1]):
        return True
    return not _PICTURE_WORDS.search(name) and not is_color_picture(file)


def read_scan(
    path: PathLike,
    *,
    units: str | float | None = None,
    intrinsics: Intrinsics | None = None,
    depth_scale: float | None = None,
    pixel_size: float | None = None,
    color: Color = None,
) -> RangeScan | Mesh:
    """Read a range scan, mesh, point cloud, depth frame or height image.

    No option is needed where the file and those beside it settle the matter; otherwise the error
    says which to pass. An option that a format has no use for is ignored, so that one set serves
    a mixed folder.

    Parameters
    ----------
    path : str or path-like
        FRGC ``.abs`` or ``.abs.gz``; Bosphorus ``.bnt``; VRML, OBJ, PLY, STL, GLB or glTF;
        points in ``.xyz``, ``.pts``, ``.csv``, ``.npy`` or ``.mat``; or a depth or height image
        in PNG, TIFF, EXR, PFM, ``.npy`` or ``.mat``.
    units : {"mm", "cm", "m", "in"} or float, optional
        The unit of the file's numbers, or the millimetres in one. By default, the one of mm, cm
        and m that gives a head or bust of human size.
    intrinsics : sequence, mapping, array-like of shape (3, 3) or path, optional
        A depth camera's ``fx``, ``fy``, ``cx`` and ``cy`` in pixels, or a JSON file of them. By
        default, ``intrinsics.json`` beside the image.
    depth_scale : float, optional
        Millimetres in a stored level of a depth or height image.
    pixel_size : float, optional
        Millimetres in a pixel of a height image, in which larger is nearer and 0 is no data.
    color : path, array-like or False, optional
        A picture aligned with a grid, a mesh's texture, or ``(n, 3)`` vertex colours. By default,
        the file's own colour or companion picture. False reads none.

    Returns
    -------
    RangeScan or Mesh
        A height image gives a ``RangeScan`` in millimetres. The rest give a ``Mesh`` in the file's
        own frame and units; a depth frame's is the camera's (x right, y down, z away), in
        millimetres if it has a ``depth_scale``.

    Examples
    --------
    >>> import numpy as np, tempfile
    >>> from skface.io import read_scan, write_image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_image(f"{folder}/7_height.png", np.full((4, 6), 1250, np.uint16))
    ...     scan = read_scan(f"{folder}/7_height.png", depth_scale=0.1, pixel_size=0.5)
    >>> scan, float(scan.height[0, 0])
    (<RangeScan 4 x 6, 0.5 mm a pixel, no colour>, 125.0)
    """
    unit = parse_units(units)
    check_positive("depth_scale", depth_scale, "millimetres a stored level")
    check_positive("pixel_size", pixel_size, "millimetres a pixel")
    color = None if color is True else color
    # A damaged file holds any number at all; Mesh drops the points that are not finite.
    with reading(path) as file, np.errstate(all="ignore"):
        suffix = ".abs.gz" if file.name.lower().endswith(".abs.gz") else file.suffix.lower()
        if suffix in _GRIDS:
            return _GRIDS[suffix](file, color)
        if suffix in _SURFACES:
            surface = _SURFACES[suffix](file)
        elif suffix in (*_IMAGES, ".jpg", ".jpeg", ".bmp"):
            pixels = load_pixels(file, MAX_VERTICES)
            rows = _as_points(pixels, suffix)
            if rows is None:
                return scan_from_image(
                    file, pixels, unit, depth_scale, intrinsics, pixel_size, color
                )
            surface = cloud_from_rows(rows)
        else:
            raise ValueError(f"This is no known kind of scan; pass {', '.join(SCAN_SUFFIXES)}.")
        rgb = vertex_colors(file, surface, color)
        mesh = Mesh(surface.vertices, surface.faces, rgb, surface.unit or unit or 1, surface.view)
        if surface.grid is not None:
            return _as_range_scan(mesh, surface.grid)
        if surface.unit or unit:
            return mesh
        unit = infer_unit(mesh.vertices)
        return mesh if unit == 1 else replace(mesh, unit=unit)


def _as_points(array: NDArray[Any], suffix: str) -> NDArray[Any] | None:
    """Give rows of points if the array is a list or a grid of them, and None for an image."""
    if array.ndim == 2:
        rows = array if array.shape[0] >= array.shape[1] else array.T
        is_list = 3 <= rows.shape[1] <= MOST_COLUMNS and len(rows) > 4 * rows.shape[1]
        return rows if is_list and suffix in ARRAY_SUFFIXES else None
    if array.dtype.kind != "f" or array.shape[2] not in (3, 6) or is_grey(array):
        return None
    rows = array.reshape(-1, array.shape[2])
    lengths = np.linalg.norm(rows[:: len(rows) // 1000 + 1, :3], axis=1)
    if np.allclose(lengths[lengths > 0], 1, atol=0.01):
        raise ValueError("These are unit vectors, not points; read them with read_normal_map.")
    return rows


def _as_range_scan(mesh: Mesh, grid: NDArray[np.float64]) -> RangeScan | Mesh:
    """Put the vertices that :func:`write_scan` made of a range scan back on their pixels."""
    n_rows, n_columns, spacing, x0, y0 = grid
    if not (1 <= n_rows <= MAX_VERTICES and 1 <= n_columns <= MAX_VERTICES):
        raise damaged("its grid has no size")
    shape = int(n_rows), int(n_columns)
    check_count(shape[0] * shape[1], MAX_VERTICES, "points")
    x, y, z = mesh.vertices.T
    places = np.array([y0 - y, x - x0]) / spacing
    whole = np.rint(places)
    whole.clip(0, np.array(shape, float)[:, None] - 1, out=whole)
    places -= whole
    if not (np.abs(places, out=places) <= 1e-3 + 1e-5 * whole).all():
        return mesh  # another program has moved the vertices and kept the comment
    at = (np.array([shape[1], 1.0]) @ whole).astype(np.intp)
    height, rgb = np.full(shape, np.nan, np.float32), None
    height.reshape(-1)[at] = z.astype(np.float32)
    if mesh.color is not None:
        rgb = np.zeros((*shape, 3), np.uint8)
        # As one item, a colour is copied several times as fast.
        rgb.view("V3").reshape(-1)[at] = mesh.color.view("V3")[:, 0]
    return RangeScan(height, rgb, spacing, (x0, y0))


def write_scan(path: PathLike, scan: RangeScan | Mesh) -> None:
    """Write a scan as binary PLY, which MeshLab and 3D Slicer open.

    Comments in the header keep the unit, the view and a range scan's grid, so that
    :func:`read_scan` gives the same scan back with no options. The write is atomic.

    Parameters
    ----------
    path : str or path-like
        Ends with ``.ply``.
    scan : RangeScan or Mesh

    Examples
    --------
    >>> import numpy as np, tempfile
    >>> from skface import RangeScan
    >>> from skface.io import read_scan, write_scan
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_scan(f"{folder}/flat.ply", RangeScan(np.zeros((3, 4)), spacing=2))
    ...     read_scan(f"{folder}/flat.ply")
    <RangeScan 3 x 4, 2 mm a pixel, no colour>
    """
    if Path(path).suffix.lower() != ".ply":
        raise ValueError(f"Scans are written as PLY; pass a name that ends with .ply, not {path}.")
    grid = None
    if isinstance(scan, RangeScan):
        grid = [*scan.height.shape, scan.spacing, *scan.origin]
        scan = mesh_from_grid(scan.to_points(*np.indices(scan.height.shape)), scan.color)
    elif not isinstance(scan, Mesh):
        raise ValueError(f"scan is a {type(scan).__name__}; pass a RangeScan or a Mesh.")
    with atomic_path(path) as temporary:
        write_ply(temporary, scan, grid)
