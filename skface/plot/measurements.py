"""The wrinkles and pores that a measurement counted, on the lit skin."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from ._axes import OUTLINED
from .maps import plot_relief

_MARGIN = 40  # pixels shown around the regions


def plot_measurements(
    normals: NDArray[Any],
    rows: Sequence[Mapping[str, Any]],
    *,
    regions: Mapping[str, Sequence[int]] | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Mark the wrinkles that were counted in orange, and the pores in blue.

    Parameters
    ----------
    normals : ndarray of shape (H, W, 3)
    rows : sequence of dict
        From :func:`skface.relief.measure_regions` with ``marks=True``.
    regions : mapping of name to (x0, y0, x1, y1), optional
        Boxes to outline, in pixels. Only the part of the map that holds them is shown.
    title : str, optional
    ax : matplotlib.axes.Axes, optional
        By default, the current axes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> from matplotlib.figure import Figure
    >>> from skface.plot import plot_measurements
    >>> flat = np.full((64, 64, 3), [0.0, 0.0, 1.0])
    >>> rows = [{"wrinkle_pixels": np.array([[9, 9]]), "pore_centers": np.array([[30, 20]])}]
    >>> ax = plot_measurements(flat, rows, ax=Figure().subplots())
    """
    regions = regions or {}
    boxes = np.array(list(regions.values()) or [(0, 0, normals.shape[1], len(normals))])
    left, top = np.maximum(boxes[:, :2].min(axis=0) - _MARGIN, 0)
    right, bottom = boxes[:, 2:].max(axis=0) + _MARGIN
    shown = normals[top:bottom, left:right]
    ax = plot_relief(shown, title=title, ax=ax)
    ax.autoscale(False)
    # Markers keep about the same size on the skin, down to what can still be seen.
    scale = np.clip(800 / max(shown.shape), 0.5, 2.5)
    for row in rows:
        y, x = (row["wrinkle_pixels"] - (top, left)).T
        ax.scatter(x, y, s=0.6 * scale**2, color="orangered", linewidths=0)
        y, x = (row["pore_centers"] - (top, left)).T
        ax.scatter(x, y, s=16 * scale**2, fc="none", ec="deepskyblue", linewidths=0.5 * scale)
    for name, (x0, y0, x1, y1) in regions.items():
        corner = (x0 - left - 0.5, y0 - top - 0.5)
        ax.add_patch(Rectangle(corner, x1 - x0, y1 - y0, fill=False, color="navy"))
        ax.text(*corner, str(name), va="bottom", **{**OUTLINED, "fontsize": "medium"})
    return ax
