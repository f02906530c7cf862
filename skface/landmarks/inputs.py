"""The one gate for scans and their landmarks."""

import math
import os
from collections.abc import Iterable, Mapping, Set
from operator import sub
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import io
from .._samples import LazySample
from ..geometry import Mesh, RangeScan

_WHAT_TO_PASS = (
    "a RangeScan, a Mesh, a file path, or (H, W) heights or (n, 3) points in millimetres"
)
# An (n, k, 3) array with k up to this is more likely one picture or grid than n clouds.
_WIDEST_GRID = 2048
# Millimetres: a mark this near the surface is on it, and a hand or hair hides it from this far.
_ON_SURFACE = 12.0
_HIDDEN = 160.0


def as_samples(X: Any) -> list[Any]:
    """Give the samples of ``X`` as a list, without loading any.

    Parameters
    ----------
    X : sequence of scans, or array of shape (n, H, W)
        A list, tuple, Series, object array or table of one column.

    Returns
    -------
    list

    Examples
    --------
    >>> import numpy as np
    >>> from skface.landmarks import as_samples
    >>> len(as_samples(np.zeros((2, 8, 8))))
    2
    """
    if isinstance(X, RangeScan | Mesh | LazySample | str | os.PathLike):
        raise ValueError("X is one scan; pass a list of scans, such as [scan].")
    if isinstance(X, Mapping | Set) or not isinstance(X, Iterable):
        raise ValueError(f"X is of type {type(X).__name__}; pass a list of scans.")
    if hasattr(X, "columns"):
        X = np.asarray(X)
    if isinstance(X, np.ndarray):
        if X.dtype.kind in "OU" and X.ndim == 2 and X.shape[1] == 1:
            X = X[:, 0]
        elif X.ndim != (1 if X.dtype.kind in "OU" else 3):
            raise ValueError(f"X has shape {X.shape}; pass a list of scans, each {_WHAT_TO_PASS}.")
        elif X.ndim == 3 and X.shape[2] == 3 and X.shape[1] <= _WIDEST_GRID:
            raise ValueError(
                f"X has shape {X.shape}; pass [mesh_from_grid(X)] for one grid of x, y and z, "
                "or list(X) for several point clouds."
            )
    samples = list(X)
    if not samples:
        raise ValueError("X is empty; pass at least one scan.")
    return samples


def load_surface(sample: Any) -> RangeScan | Mesh:
    """Give the surface that one sample stands for.

    Parameters
    ----------
    sample : RangeScan, Mesh, path, lazy scan or array
        An ``(H, W)`` array holds heights at 1 mm a pixel; an ``(n, 3)`` array is a point cloud.
        An object with ``vertices``, such as one of trimesh, gives its shape, in millimetres.

    Returns
    -------
    RangeScan or Mesh

    Examples
    --------
    >>> import numpy as np
    >>> from skface.landmarks import load_surface
    >>> load_surface(np.zeros((8, 6)))
    <RangeScan 8 x 6, 1 mm a pixel, no colour>
    """
    if isinstance(sample, LazySample):
        sample = sample.load()
    if isinstance(sample, str | os.PathLike):
        sample = io.read_scan(sample)
    if isinstance(sample, RangeScan | Mesh):
        return sample
    if hasattr(sample, "vertices"):
        return Mesh(sample.vertices, getattr(sample, "faces", None))
    array = np.asanyarray(sample)
    if array.dtype.kind not in "fiu":
        raise ValueError(f"it is of type {type(sample).__name__}; pass {_WHAT_TO_PASS}.")
    if array.ndim != 2:
        raise ValueError(f"it has shape {array.shape}; pass {_WHAT_TO_PASS}.")
    if array.shape[1] == 3:
        return Mesh(array)
    if array.dtype.kind == "u":
        raise ValueError(
            f"it is a {array.dtype} picture, whose scale is unknown; pass RangeScan(height) with "
            "heights in millimetres, larger nearer, and NaN where there is no surface."
        )
    return RangeScan(array)


def check_landmarks(y: ArrayLike | None, n_samples: int) -> NDArray[np.float64]:
    """Give the landmarks of ``n_samples`` scans as one array.

    Parameters
    ----------
    y : array-like of shape (n, 3) or (n, L, 3)
        The nose tip first, then the right and left inner eye corners; NaN where unmarked.
    n_samples : int

    Returns
    -------
    ndarray of shape (n, L, 3)
        A copy; a point with any NaN is all NaN.

    Examples
    --------
    >>> from skface.landmarks import check_landmarks
    >>> check_landmarks([[0, 0, 5]], 1).shape
    (1, 1, 3)
    """
    advice = f"pass nose tips of shape ({n_samples}, 3) or landmarks of shape ({n_samples}, L, 3)"
    if y is None:
        raise ValueError(f"This requires y to be passed, but the target y is None; {advice}.")
    try:
        # A Series or object array of points only becomes numbers by way of a list.
        points = np.array(list(y) if np.ndim(y) == 1 else y, dtype=float)  # type: ignore[arg-type]
    except (TypeError, ValueError) as error:
        raise ValueError(f"y is not an array of numbers; {advice}.") from error
    shape = points.shape
    if len(shape) not in (2, 3) or shape[0] != n_samples or shape[-1] != 3 or 0 in shape:
        raise ValueError(f"y has shape {shape}; {advice}.")
    if np.isinf(points).any():
        raise ValueError("y holds an infinite value; pass NaN for a landmark that is not marked.")
    points = points.reshape(n_samples, -1, 3)
    points[np.isnan(points).any(axis=-1)] = np.nan
    return points


def visible_landmarks(
    scan: RangeScan, points: ArrayLike, *, ordered: bool = True
) -> NDArray[np.bool_]:
    """Tell which training landmarks lie on the surface, and refuse those that cannot be right.

    Parameters
    ----------
    scan : RangeScan
    points : array-like of shape (L, 3)
        In the scan's frame: the nose tip, then the right and left inner eye corners, then others.
    ordered : bool, default=True
        False if the landmarks are others than these, so that their handedness says nothing.

    Returns
    -------
    ndarray of shape (L,)
        False where a landmark is unmarked, hidden behind something, or in a hole.

    Raises
    ------
    ValueError
        If the landmarks are mirrored, float in front of the surface or are far from it.

    Examples
    --------
    >>> import numpy as np
    >>> from skface import RangeScan
    >>> from skface.landmarks import visible_landmarks
    >>> visible_landmarks(RangeScan(np.zeros((9, 9))), [[4, -4, 0], [4, -4, -40]])
    array([ True, False])
    """
    # In plain Python: on so few points, NumPy would hold the GIL three times as long.
    rows = np.asarray(points, dtype=float).tolist()
    marked = [index for index, row in enumerate(rows) if all(map(math.isfinite, row))]
    offsets = {index: _offset_from_surface(scan, *rows[index]) for index in marked}
    shown = {index for index, (gap, _) in offsets.items() if gap <= _ON_SURFACE}
    for index, (_, above) in offsets.items():
        hidden = -_HIDDEN < above < 0 and (shown or len(marked) <= 2)
        if not (index in shown or hidden or (math.isnan(above) and shown)):
            raise ValueError(
                f"landmark {index} is far from the surface (over {_ON_SURFACE:g} mm), perhaps "
                "mirrored or in other units; pass landmarks in the scan's own frame and units, "
                "or NaN."
            )
    if ordered and marked[:3] == [0, 1, 2] and _mirrored(*rows[:3]):
        raise ValueError(
            "the landmarks are mirrored; pass the nose tip, then the subject's right inner eye "
            "corner (on the viewer's left), then the left one."
        )
    return np.array([index in shown for index in range(len(rows))], bool)


def _mirrored(tip: list[float], right: list[float], left: list[float]) -> bool:
    """Seen from the front, at any roll, right eye, nose tip and left eye run anticlockwise."""
    (ax, ay, _), (bx, by, bz) = map(sub, tip, right), map(sub, left, right)
    down, across = math.dist(tip, right), math.dist(left, right)
    # Towards profile, a raised chin reverses that, and the marks cannot tell.
    return 3 * bz * bz < across * across and ax * by - ay * bx < -0.25 * down * across


def _offset_from_surface(scan: RangeScan, x: float, y: float, z: float) -> tuple[float, float]:
    """Give a bound on the distance to the surface nearby, and the height above the pixel below."""
    row, column = (scan.origin[1] - y) / scan.spacing, (x - scan.origin[0]) / scan.spacing
    reach = _ON_SURFACE / scan.spacing + 1
    n_rows, n_columns = scan.height.shape
    if not (-reach < row < n_rows + reach and -reach < column < n_columns + reach):
        return np.inf, np.nan
    inside = 0 <= round(row) < n_rows and 0 <= round(column) < n_columns
    above = z - scan.height.item(round(row), round(column)) if inside else np.nan
    # That pixel is under a spacing away across the view, and is mostly near enough.
    if (gap := math.hypot(above, scan.spacing)) <= _ON_SURFACE:
        return gap, above
    top, left = max(int(row - reach), 0), max(int(column - reach), 0)
    window = scan.height[top : int(row + reach) + 1, left : int(column + reach) + 1]
    dy = (np.arange(top, top + window.shape[0]) - row) * scan.spacing
    dx = (np.arange(left, left + window.shape[1]) - column) * scan.spacing
    squares = (window - np.float64(z)) ** 2 + dx**2 + dy[:, None] ** 2
    return np.sqrt(np.fmin.reduce(squares, axis=None, initial=np.inf)), above
