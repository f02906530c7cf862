"""The few points of a marked scan that training needs. They depend on no other scan."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._jit import brief_kernel, exact_kernel, kernel_input
from .._lanes import steps, upto
from ..geometry import Mesh, RangeScan
from .framing import FIRST_COLUMN, frame
from .inputs import visible_landmarks
from .invariants import VOID, fill_volumes, runs
from .views import face_view

# Millimetres between the points of the cascade's first stage.
STRIDE = 5
# Millimetres: points this near a mark stand for it, and points further than APART do not.
NEAR, APART = 4.0, 10.0
N_OTHERS = 64
_SKIN_WITHIN, _NO_SKIN_BEYOND = 50.0, 120.0
# The lists of :func:`draw_points`. The pixels near each of the three marks come first, then the
# points of the lattice that are nearest each, then those at some distance from the nose tip.
NOSE, _RIGHT, _LEFT, _NEAREST = range(4)
_OTHERS, MANY_OTHERS, _SKIN, _NO_SKIN, _LISTS = range(6, 11)
_LONGEST = 2 * N_OTHERS
# For each list from the lattice: its mark, a distance to be beyond and one to be within, a length.
_BANDS = np.array(
    [
        *((mark, -1, NEAR, _LONGEST) for mark in range(3)),
        (0, APART, np.inf, N_OTHERS),
        (0, APART, np.inf, _LONGEST),
        (0, -1, np.nextafter(_SKIN_WITHIN, 0), N_OTHERS),
        (0, _NO_SKIN_BEYOND, np.inf, N_OTHERS),
    ]
)
# For the exact stage and the coarse one, what stands for the nose, each eye corner and other
# points: a list, its first entry that is taken, and the step to the next.
_TAKEN = np.array(
    [
        [(NOSE, 0, 2), (_RIGHT, 0, 4), (_LEFT, 2, 4), (_OTHERS, 0, 1)],
        [(k, 0, 1) for k in (*range(_NEAREST, _OTHERS), MANY_OTHERS)],
    ]
)
_SIDE = 2 * int(NEAR) + 1
_NO_COLOR = np.empty((0, 0, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class Summary:
    """Rows of invariants, by class ("nose", "canthus", "other"), and what the other cues need."""

    exact: dict[str, NDArray[Any]]
    coarse: dict[str, NDArray[Any]]
    distances: dict[str, NDArray[Any]]
    colors: dict[str, NDArray[Any]]
    width: float


def marked_scan(
    surface: RangeScan | Mesh, marks: NDArray[np.float64]
) -> tuple[RangeScan, NDArray[np.float64]]:
    """Give the clean scan and the three marks in its frame, NaN for those that do not show."""
    view = face_view(surface, marks[0])
    points = np.full((3, 3), np.nan)
    points[: len(marks)] = view.to_scan(marks[:3])
    points[~visible_landmarks(view.scan, points)] = np.nan
    return view.scan, points


def lattice_points(scan: RangeScan, stride: int) -> NDArray[np.float32]:
    """Give x, y and z planes, of shape ``(3, h, w)``, of every ``stride``-th pixel."""
    points = np.empty((3, *scan.height[::stride, ::stride].shape), np.float32)
    _lattice(kernel_input(scan.height), stride, points)
    return points


@brief_kernel
def _lattice(height: Any, stride: int, points: Any) -> None:
    for row in steps(points.shape[1]):
        for column in steps(points.shape[2]):
            points[0, row, column], points[1, row, column] = column * stride, -row * stride
            points[2, row, column] = height[row * stride, column * stride]


@lru_cache(maxsize=16)
def coarse_radii(radii: tuple[float, ...]) -> tuple[float, ...]:
    """Give the radii of the invariants that are taken from the lattice's heights alone."""
    # A ball that reaches no other point of the lattice says nothing.
    return tuple(radius for radius in radii if radius > 1.5 * STRIDE) or (2.0 * STRIDE,)


def evenly(indices: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """Take up to ``count`` entries at even steps."""
    count = min(count, len(indices))
    return indices[(2 * np.arange(count) + 1) * len(indices) // max(2 * count, 1)]


def distances_to(planes: NDArray[Any], points: NDArray[Any]) -> NDArray[np.float32]:
    """Give the ``(m, ...)`` distances from ``(3, ...)`` points to each of ``(m, 3)`` others."""
    out = np.empty((len(points), planes[0].size), np.float32)
    ours = np.require(planes, np.float32, ["C", "W"]).reshape(3, -1)
    fill_distances(ours, np.array(points.T, np.float32, order="C"), out)
    return out.reshape(len(points), *planes.shape[1:])


@brief_kernel
def fill_distances(planes: Any, points: Any, out: Any) -> None:
    """Write the ``(m, n)`` distances from ``(3, n)`` points to ``(3, m)`` others."""
    for m in upto(points.shape[1]):
        x, y, z = points[0, m], points[1, m], points[2, m]
        for n in upto(planes.shape[1]):
            dx, dy, dz = planes[0, n] - x, planes[1, n] - y, planes[2, n] - z
            out[m, n] = math.sqrt(dx * dx + dy * dy + dz * dz)


def draw_points(
    scan: RangeScan, lattice: NDArray[np.float32], marks: NDArray[np.float64]
) -> tuple[list[NDArray[np.intp]], list[NDArray[np.float32]]]:
    """Give the ``(2, n)`` rows and columns in each list, for a scan at 1 mm and its three marks.

    Beside each are ``(n, 5)`` values: R, G, B, and the distances to the two eye corners.
    """
    *_, counts, pixels, values = drawing = _drawing(scan, lattice, marks)
    _draw(*drawing)
    sizes = list(enumerate(counts.tolist()))
    return [pixels[k, :, :n] for k, n in sizes], [values[k, :n] for k, n in sizes]


def _drawing(
    scan: RangeScan, lattice: NDArray[np.float32], marks: NDArray[np.float64]
) -> tuple[NDArray[Any], ...]:
    """Give the arguments of :func:`_draw`, which fills the last three."""
    marks = marks - (*scan.origin, 0)
    apart = distances_to(lattice.reshape(3, -1), marks)
    counts, pixels = np.empty(_LISTS, np.intp), np.empty((_LISTS, 2, _LONGEST), np.intp)
    values, cells = np.empty((_LISTS, _LONGEST, 5), np.float32), np.empty(apart.shape[1], np.intp)
    color = kernel_input(_NO_COLOR if scan.color is None else scan.color, np.uint8)
    return kernel_input(scan.height), color, marks.ravel(), apart, cells, counts, pixels, values


@exact_kernel
def _draw(
    height: Any,
    color: Any,
    marks: Any,
    apart: Any,
    cells: Any,
    counts: Any,
    pixels: Any,
    values: Any,
) -> None:
    """NumPy would hand over the GIL a hundred times to pick these few points."""
    n_rows, n_columns = height.shape
    for k in steps(_NEAREST):
        x, y, n = marks[3 * k], -marks[3 * k + 1], 0
        for cell in steps(_SIDE**2 if x == x else 0):
            row = np.intp(np.rint(y)) + cell // _SIDE - _SIDE // 2
            column = np.intp(np.rint(x)) + cell % _SIDE - _SIDE // 2
            if (0 <= row < n_rows) & (0 <= column < n_columns):
                # Across the view, since the mark may lie a little above or below the surface.
                near = (row - y) * (row - y) + (column - x) * (column - x) <= NEAR * NEAR
                pixels[k, 0, n], pixels[k, 1, n] = row, column
                n += near & (abs(height[row, column] - marks[3 * k + 2]) <= APART)
        counts[k] = n
    across = (n_columns - 1) // STRIDE + 1
    for k in steps(_NEAREST, _LISTS):
        band = k - _NEAREST
        mark, low, high, n = np.intp(_BANDS[band, 0]), _BANDS[band, 1], _BANDS[band, 2], 0
        least = np.float32(np.inf)
        for cell in steps(len(cells) if k < _OTHERS else 0):
            least = apart[mark, cell] if apart[mark, cell] < least else least
        high = least if high < least < np.inf else high
        for cell in steps(len(cells)):
            cells[np.uintp(n)] = cell
            n += (low < apart[mark, cell]) & (apart[mark, cell] <= high)
        counts[k] = n if n < _BANDS[band, 3] else np.intp(_BANDS[band, 3])
        for j in steps(counts[k]):
            cell = cells[(2 * j + 1) * n // (2 * counts[k])]
            pixels[k, 0, j], pixels[k, 1, j] = cell // across * STRIDE, cell % across * STRIDE
    for k in steps(_LISTS):
        for j in steps(counts[k]):
            row, column = pixels[k, 0, j], pixels[k, 1, j]
            for channel in steps(3 if len(color) else 0):
                values[k, j, channel] = color[row, column, channel]
            for eye in steps(_RIGHT, _LEFT + 1 if counts[_RIGHT] * counts[_LEFT] else _RIGHT):
                # Points about each corner stand in for the error with which it will be found.
                # Training takes every other point of the nose.
                at = (11 if eye == _RIGHT else 17) * (j // 2 if k == NOSE else j) % counts[eye]
                dy, dx = pixels[eye, 0, at] - row, pixels[eye, 1, at] - column
                dz = height[row + dy, column + dx] - np.float64(height[row, column])
                values[k, j, 2 + eye] = math.sqrt(dx * dx + dy * dy + dz * dz)


@exact_kernel
def _draw_volumes(drawing: Any, heights: Any, tables: Any, ends: Any, out: Any) -> None:
    """Draw the points, and give each stage the volumes of those that it takes, in one call."""
    _draw(*drawing)
    counts, pixels = drawing[5], drawing[6]
    for stage in steps(len(_TAKEN)):
        n, stride, width = 0, STRIDE if stage else 1, heights[stage].shape[1]
        for part in steps(ends.shape[1]):
            k, first, step = _TAKEN[stage, part, 0], _TAKEN[stage, part, 1], _TAKEN[stage, part, 2]
            ends[stage, part] = n = n + (counts[k] - first + step - 1) // step
        at, n = np.empty((2, n), np.intp), 0
        for part in steps(ends.shape[1]):
            k = _TAKEN[stage, part, 0]
            for j in steps(_TAKEN[stage, part, 1], counts[k], _TAKEN[stage, part, 2]):
                at[0, n], at[1, n], n = pixels[k, 0, j] // stride, pixels[k, 1, j] // stride, n + 1
        padded = frame(heights[stage], FIRST_COLUMN, width, tables[stage][0], VOID)
        fill_volumes(padded, width, tables[stage], at, out[stage])


def _by_class(volumes: NDArray[np.float32], ends: list[int]) -> dict[str, NDArray[np.float32]]:
    rows = volumes[:, : ends[3]].copy().T
    return {"nose": rows[: ends[0]], "canthus": rows[ends[0] : ends[2]], "other": rows[ends[2] :]}


def summarize_scan(
    surface: RangeScan | Mesh, marks: NDArray[np.float64], radii: tuple[float, ...]
) -> Summary | bool:
    """Draw the training rows of one scan, or give False if its nose tip does not show."""
    scan, marks = marked_scan(surface, marks)
    lattice = lattice_points(scan, STRIDE)
    height, *_, counts, _, values = drawing = _drawing(scan, lattice, marks)
    tables = runs(radii, 1.0), runs(coarse_radii(radii), float(STRIDE))
    volumes = tuple(np.empty((len(table[2]), 4 * _LONGEST), np.float32) for table in tables)
    ends = np.empty((len(tables), 4), np.intp)
    _draw_volumes(drawing, (height, kernel_input(lattice[2])), tables, ends, volumes)
    if not counts[NOSE]:
        return False
    exact, coarse = map(_by_class, volumes, ends.tolist())
    distances, colors = {}, {}
    if counts[_RIGHT] and counts[_LEFT]:
        for name, k, step in (("nose", NOSE, 2), ("other", _OTHERS, 1)):
            distances[name] = values[k, : counts[k] : step, 3:].copy()
    if scan.color is not None:
        for name, k in (("skin", _SKIN), ("other", _NO_SKIN)):
            colors[name] = values[k, : counts[k], :3].astype(np.uint8)
    return Summary(exact, coarse, distances, colors, math.dist(marks[1], marks[2]))
