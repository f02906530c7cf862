"""A mesh or cloud seen from one side, as a range scan."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._jit import inline, kernel, kernel_input
from .._lanes import upto
from .cloud import triangulate
from .mesh import Mesh
from .scan import RangeScan, is_length

# A room of 8 x 8 m at 1 mm a pixel.
MAX_PIXELS = 8192 * 8192
# More pixels than a head needs.
_ROOMY = 1024 * 1024
# Pixel centres this near an edge, in barycentric terms, belong to both triangles: no cracks.
_EDGE = 1e-4


@inline
def _span(a: float, b: float, c: float, last: float) -> tuple[float, float]:
    """Give the first and last pixel, from 0 to ``last``, between three places."""
    low, high = a if a < b else b, b if a < b else a
    low = np.ceil((c if c < low else low) - _EDGE)
    high = np.floor((c if c > high else high) + _EDGE)
    return low if low > 0 else 0.0, high if high < last else last


@kernel
def _draw(
    points: NDArray[Any], faces: NDArray[Any], height: NDArray[Any], nearest: NDArray[Any]
) -> None:
    """Keep at each pixel the greatest height, and its triangle with two barycentric weights."""
    last_row, last_column = height.shape[0] - 1.0, height.shape[1] - 1.0
    for f in upto(faces.shape[0]):
        a, b, c = np.uint32(faces[f, 0]), np.uint32(faces[f, 1]), np.uint32(faces[f, 2])
        xa, xb, xc = points[0, a], points[0, b], points[0, c]
        ya, yb, yc = points[1, a], points[1, b], points[1, c]
        left, right = _span(xa, xb, xc, last_column)
        top, bottom = _span(ya, yb, yc, last_row)
        area = (xb - xa) * (yc - ya) - (xc - xa) * (yb - ya)
        if (left > right) | (top > bottom) | (abs(area) < 1e-9):
            continue
        ux, uy = (yc - ya) / area, (xa - xc) / area
        vx, vy = (ya - yb) / area, (xb - xa) / area
        za, zb, zc = points[2, a], points[2, b], points[2, c]
        for row in upto(np.uintp(top), np.uintp(bottom + 1)):
            for column in upto(np.uintp(left), np.uintp(right + 1)):
                u = ux * (column - xa) + uy * (row - ya)
                v = vx * (column - xa) + vy * (row - ya)
                z = za + u * (zb - za) + v * (zc - za)
                least = u if u < v else v
                least = least if least < 1.0 - u - v else 1.0 - u - v
                # The last test is false for NaN, so an empty pixel is always taken.
                if (least < -_EDGE) | (height[row, column] >= z):
                    continue
                height[row, column] = z
                weights = np.intp(u * 255 + 0.5) << 8 | np.intp(v * 255 + 0.5)
                nearest[row, column] = f << 16 | weights


@kernel
def _blend(
    nearest: NDArray[Any], faces: NDArray[Any], values: NDArray[Any], image: NDArray[Any]
) -> None:
    for i in upto(nearest.size):
        if nearest[i] >= 0:
            f, u, v = nearest[i] >> 16, nearest[i] >> 8 & 255, nearest[i] & 255
            a, b, c, w = faces[f, 0], faces[f, 1], faces[f, 2], 255 - u - v if u + v < 255 else 0
            for k in upto(values.shape[1]):
                mixed = w * values[a, k] + u * values[b, k] + v * values[c, k]
                image[i, k] = (mixed + 127) // 255 if mixed < 255 * 255 else 255


def rasterize(
    points: NDArray[Any], faces: NDArray[Any], values: NDArray[Any] | None, shape: tuple[int, int]
) -> tuple[NDArray[np.float32], NDArray[np.uint8] | None]:
    """Draw triangles over ``(3, n)`` columns, rows and heights, with ``(n, k)`` uint8 values."""
    faces = kernel_input(faces, np.int32)
    height, nearest = np.full(shape, np.nan, np.float32), np.full(shape, -1, np.int64)
    _draw(kernel_input(points), faces, height, nearest)
    if values is None:
        return height, None
    image = np.zeros((height.size, values.shape[1]), np.uint8)
    _blend(nearest.ravel(), faces, kernel_input(values, np.uint8), image)
    return height, image.reshape(*shape, -1)


def _window(pixels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Give corners on whole pixels, so that the grid does not shift with the outermost points."""
    return np.floor(pixels.min(axis=1)), np.ceil(pixels.max(axis=1))


def render_scan(
    mesh: Mesh,
    *,
    spacing: float = 1.0,
    rotation: ArrayLike | None = None,
    bounds: tuple[float, float, float, float] | None = None,
) -> RangeScan:
    """Give the nearest surface of a mesh or cloud on a square grid, seen along z.

    Parameters
    ----------
    mesh : Mesh
        A cloud is first joined into triangles; to render one many times, pass it through
        :func:`triangulate` once.
    spacing : float, default=1.0
        Millimetres a pixel.
    rotation : array-like of shape (3, 3), optional
        Turns the surface: a point ``p`` of the mesh is drawn at ``rotation @ mesh.to_view(p)``.
    bounds : (x_min, x_max, y_min, y_max), optional
        The window after turning, in millimetres. By default, the whole surface.

    Returns
    -------
    RangeScan
        In millimetres, with colour if the mesh has it.

    Examples
    --------
    >>> from skface import Mesh
    >>> from skface.geometry import render_scan
    >>> render_scan(Mesh([[0, 0, 0], [2, 0, 4], [0, -2, 0]], [[0, 1, 2]])).height
    array([[ 0.,  2.,  4.],
           [ 0.,  2., nan],
           [ 0., nan, nan]], dtype=float32)
    """
    if not isinstance(mesh, Mesh):
        raise ValueError(f"Got a {type(mesh).__name__}; pass a Mesh, such as Mesh(points).")
    if not is_length(spacing):
        raise ValueError(f"spacing is {spacing!r}; pass millimetres a pixel, above 0.")
    mesh = triangulate(mesh, resolution=min(spacing, 1.0))
    assert mesh.faces is not None
    turn = mesh.to_view(np.eye(3)).T
    if rotation is not None:
        if np.shape(rotation) != (3, 3) or not np.isfinite(rotation).all():
            raise ValueError("rotation must be a finite (3, 3) matrix.")
        turn = np.asarray(rotation, dtype=float) @ turn
    # Columns, rows and heights, each as a row of its own.
    points = (turn * [[1 / spacing], [-1 / spacing], [1]]) @ mesh.vertices.T
    if bounds is None:
        first, last = _window(points[:2])
        if np.prod(last - first) > _ROOMY:
            # Perhaps only for stray points, which have no triangle and are not drawn.
            first, last = _window(points[:2, np.flatnonzero(np.bincount(mesh.faces.ravel()))])
    else:
        x_min, x_max, y_min, y_max = np.asarray(bounds, dtype=float) / spacing
        if not (x_min <= x_max and y_min <= y_max):
            raise ValueError(f"bounds is {bounds!r}; pass (x_min, x_max, y_min, y_max).")
        first, last = np.array([x_min, -y_max]), np.array([x_max, -y_min])
    columns, rows = np.floor(last - first + 1e-9) + 1
    if not rows * columns <= MAX_PIXELS:
        raise ValueError(
            f"The surface spans {columns * spacing:,.0f} x {rows * spacing:,.0f} mm, over the "
            f"limit of {math.isqrt(MAX_PIXELS)} pixels squared; check its units, or pass bounds."
        )
    points[:2] -= first[:, None]
    height, color = rasterize(points, mesh.faces, mesh.color, (int(rows), int(columns)))
    origin = (first[0] * spacing, 0.0 - first[1] * spacing)
    return RangeScan(height, color, spacing, origin)
