"""A triangle mesh or point cloud in its source's own frame and units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._jit import exact_kernel, kernel_input
from .._lanes import upto
from .color import as_rgb8
from .scan import is_length

# Camera axes are x right, y down, z away.
_CAMERA_VIEW = np.diag([1.0, -1.0, -1.0])
# A step between neighbours this many times their distance across the view is an occlusion edge.
_STEEPEST = 8.0


@dataclass(frozen=True, eq=False, repr=False)
class Mesh:
    """A triangle mesh or, without faces, a point cloud.

    Landmarks found on it come back in the frame and units of ``vertices``.

    Parameters
    ----------
    vertices : array-like of shape (n, 3)
        Points that are not finite are dropped, with their triangles.
    faces : array-like of shape (m, 3), optional
        Indices into ``vertices``.
    color : array-like of shape (n, 3), optional
        R, G, B of each vertex: 0..255, or floats in 0..1.
    unit : float, default=1.0
        Millimetres in one unit of ``vertices``.
    view : array-like of shape (3, 3), optional
        For a capture from one side, the rotation that takes ``vertices`` to x right, y up and z
        towards the scanner. None means that the orientation is unknown.

    Examples
    --------
    >>> from skface import Mesh
    >>> mesh = Mesh([[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0]], [[0, 1, 2]], unit=1000)
    >>> mesh.to_view([0.1, 0, 0])
    array([100.,   0.,   0.])
    """

    vertices: NDArray[np.float64]
    faces: NDArray[np.int32] | None = None
    color: NDArray[np.uint8] | None = None
    unit: float = 1.0
    view: NDArray[np.float64] | None = None

    def __post_init__(self) -> None:
        vertices = np.ascontiguousarray(self.vertices, dtype=np.float64)
        if vertices.ndim != 2 or vertices.shape[1] != 3:
            raise ValueError(f"vertices has shape {vertices.shape}; pass (n, 3) points.")
        faces = _checked_faces(self.faces, len(vertices))
        color = None if self.color is None else as_rgb8(self.color, (len(vertices),))
        if not np.isfinite(vertices).all():
            kept = np.asarray(np.isfinite(vertices).all(axis=1))
            vertices, color = vertices[kept], None if color is None else color[kept]
            if faces is not None:
                renumbered = np.cumsum(kept) - 1
                faces = _checked_faces(renumbered[faces[kept[faces].all(axis=1)]], len(vertices))
        if len(vertices) == 0:
            raise ValueError("The surface has no finite point; pass (n, 3) points.")
        if not is_length(self.unit):
            raise ValueError(f"unit is {self.unit!r}; pass millimetres a unit, above 0.")
        view = None if self.view is None else np.asarray(self.view, dtype=float)
        if view is not None and not _is_rotation(view):
            raise ValueError("view is not a rotation; pass an orthonormal (3, 3) matrix.")
        for name, value in {"vertices": vertices, "faces": faces, "color": color}.items():
            object.__setattr__(self, name, value)
        object.__setattr__(self, "unit", float(self.unit))
        object.__setattr__(self, "view", view)

    def __repr__(self) -> str:
        faces = 0 if self.faces is None else len(self.faces)
        return f"<Mesh of {len(self.vertices)} points, {faces} faces, {self.unit:g} mm a unit>"

    def to_view(self, points: ArrayLike) -> NDArray[np.float64]:
        """Take ``(..., 3)`` points from the mesh's frame and units to the view, in millimetres."""
        scaled = np.asarray(points, dtype=float) * self.unit
        return scaled if self.view is None else scaled @ self.view.T

    def from_view(self, points: ArrayLike) -> NDArray[np.float64]:
        """Take ``(..., 3)`` points in millimetres from the view to the mesh's frame and units."""
        scaled = np.asarray(points, dtype=float) / self.unit
        return scaled if self.view is None else scaled @ self.view


def _is_rotation(matrix: NDArray[np.float64]) -> bool:
    return (
        matrix.shape == (3, 3)
        and np.allclose(matrix @ matrix.T, np.eye(3), atol=1e-4)
        and bool(np.linalg.det(matrix) > 0)
    )


def _checked_faces(faces: ArrayLike | None, n_vertices: int) -> NDArray[np.int32] | None:
    if faces is None or np.size(faces) == 0:
        return None
    indices = np.asarray(faces)
    if indices.ndim != 2 or indices.shape[1] != 3 or indices.dtype.kind not in "iu":
        raise ValueError(f"faces is {indices.dtype} {indices.shape}; pass (m, 3) vertex indices.")
    if indices.min() < 0 or indices.max() >= n_vertices:
        raise ValueError(f"faces refer to vertices outside 0..{n_vertices - 1}.")
    return np.ascontiguousarray(indices, dtype=np.int32)


def mesh_from_grid(
    points: ArrayLike,
    color: ArrayLike | None = None,
    *,
    unit: float = 1.0,
    view: ArrayLike | None = None,
) -> Mesh:
    """Join a scanner's grid of points into triangles, leaving occlusion edges open.

    Parameters
    ----------
    points : array-like of shape (H, W, 3)
        NaN where there is no surface. The scanner looks along the z axis.
    color : array-like of shape (H, W, 3), optional
    unit : float, default=1.0
        Millimetres in one unit of ``points``.
    view : array-like of shape (3, 3), optional
        As in :class:`Mesh`. By default, larger z is nearer and y is up.

    Returns
    -------
    Mesh

    Examples
    --------
    >>> import numpy as np
    >>> from skface.geometry import mesh_from_grid
    >>> y, x = np.mgrid[:3, :3]
    >>> mesh_from_grid(np.dstack([x, -y, 0 * x]))
    <Mesh of 9 points, 8 faces, 1 mm a unit>
    """
    grid = np.asarray(points, dtype=np.float64)
    if grid.ndim != 3 or grid.shape[2] != 3:
        raise ValueError(f"points has shape {grid.shape}; pass an (H, W, 3) grid.")
    return _join_grid(grid, 0.0, color, unit, np.eye(3) if view is None else view)


def _join_grid(
    grid: NDArray[np.float64], focal: float, color: ArrayLike | None, unit: float, view: ArrayLike
) -> Mesh:
    """``focal`` is a camera's focal length in pixels, or 0 for a view without perspective."""
    points, size = kernel_input(grid, float).reshape(-1, 3), grid.size // 3
    kept, faces = np.empty(size, np.intp), np.empty((2 * size, 3), np.int32)
    room = np.empty(size, np.int32), np.empty(size, np.uint8)
    n_points, n_faces = _link(points, max(grid.shape[1], 1), float(focal), *room, kept, faces)
    kept = kept[:n_points]
    rgb = None if color is None else as_rgb8(color, grid.shape[:2]).reshape(-1, 3).take(kept, 0)
    return Mesh(points.take(kept, 0), faces[:n_faces].copy(), rgb, unit, np.asarray(view))


@exact_kernel
def _link(
    points: Any, width: int, focal: float, index: Any, links: Any, kept: Any, faces: Any
) -> tuple[int, int]:
    """List the finite points, then the upper triangle of each square, then the lower one."""
    n_points = n_faces = 0
    for at in upto(len(points)):
        finite = abs(points[at, 0] + points[at, 1] + points[at, 2]) < np.inf
        index[at], kept[n_points], links[at] = n_points if finite else -1, at, 0
        n_points += finite
        # Bit 0 of a point's links is for the point to its right, and bit 1 for the one below.
        for bit in upto(2 if finite else 0):
            other = at - (width if bit else 1)
            if other >= 0 and index[other] >= 0:
                dx, dy = points[other, 0] - points[at, 0], points[other, 1] - points[at, 1]
                dz, pixel = points[other, 2] - points[at, 2], points[other, 2] / focal
                # In perspective a jump in depth moves x and y too, so a pixel's size is the gauge.
                across = pixel * pixel if focal else dx * dx + dy * dy
                links[other] |= (dz * dz <= _STEEPEST**2 * across) << bit
    for lower in upto(2):
        for start in upto(0, len(points) - width, width):
            for at in upto(start, start + width - 1):
                if (links[at + lower * width] & 1) and (links[at + lower] & 2):
                    faces[n_faces, 0], faces[n_faces, 1] = index[at + lower], index[at + width]
                    faces[n_faces, 2] = index[at + 1 + lower * width]
                    n_faces += 1
    return n_points, n_faces


def mesh_from_depth(
    depth: ArrayLike,
    intrinsics: Mapping[str, float] | Sequence[float] | ArrayLike,
    color: ArrayLike | None = None,
) -> Mesh:
    """Unproject a depth-camera frame into the camera's frame: x right, y down, z away.

    Parameters
    ----------
    depth : array-like of shape (H, W)
        Distance along the camera's axis in millimetres; 0 or NaN where there is no data.
    intrinsics : mapping, sequence of 4 or array-like of shape (3, 3)
        ``fx``, ``fy``, ``cx`` and ``cy`` in pixels: by name, in that order, or as a camera matrix
        or its transpose.
    color : array-like of shape (H, W, 3), optional

    Returns
    -------
    Mesh

    Examples
    --------
    >>> import numpy as np
    >>> from skface.geometry import mesh_from_depth
    >>> mesh_from_depth(np.full((2, 2), 500.0), (500, 500, 0, 0)).vertices[-1]
    array([  1.,   1., 500.])
    """
    if isinstance(intrinsics, Mapping):
        intrinsics = [intrinsics.get(name, np.nan) for name in ("fx", "fy", "cx", "cy")]
    values = np.asarray(intrinsics, dtype=float)
    if values.shape == (3, 3):
        # Apple's devices and MATLAB save the matrix transposed.
        values = (values.T if values[2, :2].any() else values)[[0, 1, 0, 1], [0, 1, 2, 2]]
    if values.shape != (4,) or not np.isfinite(values).all() or values[:2].min() <= 0:
        raise ValueError("intrinsics must give fx, fy, cx and cy in pixels, fx and fy above 0.")
    z = np.ma.filled(np.asanyarray(depth, dtype=float), np.nan)
    if z.ndim != 2:
        raise ValueError(f"depth has shape {z.shape}; pass an (H, W) array in millimetres.")
    z = np.where((z > 0) & (z < np.inf), z, np.nan)
    fx, fy, cx, cy = values
    v, u = np.ogrid[: z.shape[0], : z.shape[1]]
    x, y = (u - cx) / fx * z, (v - cy) / fy * z
    return _join_grid(np.stack([x, y, z], axis=-1), min(fx, fy), color, 1.0, _CAMERA_VIEW)
