"""Each window's own small pyramid, on which the coarse scales are filtered.

A level is an array (3, m, h, w): the two tangents of m windows, and how much of each pixel is
known.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .._jit import kernel, kernel_input
from .._lanes import (
    LANES,
    greater,
    lane_numbers,
    load_row,
    load_wide_row,
    steps,
    store_row,
    where,
    wide,
)
from .holes import nearest_known
from .intrinsics import add_neighbours
from .planes import N_MOMENTS, add_moments, fit_planes, flush


@lru_cache(maxsize=64)
def whole_images(count: int) -> NDArray[np.int64]:
    """Give the corners (image, row, column) of windows that are each an image."""
    return kernel_input(np.arange(count)[:, None] * np.array([1, 0, 0]), np.int64)


@kernel
def _halve(planes: NDArray, corners: NDArray, odd_rows: int, odd: int, out: NDArray) -> None:
    """Average pairs of rows and columns; triples in an odd window, so that no edge is favoured.

    NaN counts as 0. Given the tangents alone, it tells from them how much is known.
    """
    (given, count, height, width), (_, windows, rows, columns) = planes.shape, out.shape
    span, size = count * height * width, windows * rows * columns
    for window in steps(windows):
        top = corners[window, 0] * height + corners[window, 1]
        for row in steps(rows):
            for x in steps(0, columns, LANES):
                u = v = cover = wide(0)
                for tap in steps((2 + odd_rows) << odd):
                    at = (top + 2 * row + (tap >> odd)) * width + corners[window, 2] + (tap & odd)
                    a = load_wide_row(planes, at, 2 * x, 2 * columns, 0)
                    b = load_wide_row(planes, at + span, 2 * x, 2 * columns, 0)
                    c = (
                        load_wide_row(planes, at + 2 * span, 2 * x, 2 * columns, 0)
                        if given > 2
                        else a * 0 + 1
                    )
                    weight = (0.125 if odd_rows and tap >> odd != 1 else 0.25) * (
                        0.5 if odd else 1.0
                    )
                    u, v = u + weight * where(a == a, a, 0), v + weight * where(a == a, b, 0)
                    cover += weight * where(a == a, c, 0)
                start = (window * rows + row) * columns
                store_row(out, start, x, columns, add_neighbours(u))
                store_row(out, start + size, x, columns, add_neighbours(v))
                store_row(out, start + 2 * size, x, columns, add_neighbours(cover))


def _halved(planes: NDArray, corners: NDArray, shape: tuple[int, ...]) -> NDArray[np.float32]:
    out = np.empty((3, len(corners), shape[0] // 2, shape[1] // 2), np.float32)
    _halve(planes, corners, shape[0] % 2, shape[1] % 2, out)
    return out


def next_level(level: NDArray) -> NDArray[np.float32]:
    """Halve a level."""
    return _halved(level, whole_images(level.shape[1]), level.shape[2:])


@kernel
def _take_planes_off(level: NDArray, tally: NDArray, sums: NDArray) -> None:
    _, count, rows, columns = level.shape
    span = count * rows * columns
    for window in steps(count):
        for fitted in steps(2):
            for row in steps(rows):
                start, y = (window * rows + row) * columns, row - 0.5 * rows
                for column in steps(0, columns, LANES):
                    x = lane_numbers() + (column - 0.5 * columns)
                    u = load_row(level, start, column, columns, 0)
                    v = load_row(level, start + span, column, columns, 0)
                    cover = load_row(level, start + 2 * span, column, columns, 0)
                    if not fitted:
                        add_moments(tally, cover, x, y, u, v)
                        continue
                    gain = 1 / greater(cover, 1 / 16)
                    u = u * gain - x * sums[window, 7] - (sums[window, 6] + y * sums[window, 8])
                    v = v * gain - x * sums[window, 10] - (sums[window, 9] + y * sums[window, 11])
                    store_row(level, start, column, columns, u)
                    store_row(level, start + span, column, columns, v)
                if not fitted and (row & 15 == 15 or row == rows - 1):
                    flush(tally, np.intp(0), len(tally), sums, window)
            fit_planes(sums, window)


def first_level(tangents: NDArray, corners: NDArray, shape: tuple[int, int]) -> NDArray[np.float32]:
    """Cut windows from tangents (2, n, H, W) at half size, and take off the plane of each.

    Holes are filled from their rims; else each would blank a whole coarse filter.
    """
    level, sums = _halved(tangents, corners, shape), np.zeros((len(corners), N_MOMENTS))
    _take_planes_off(level, np.zeros((N_MOMENTS, LANES), np.float32), sums)
    for index in np.flatnonzero(sums[:, 0] < level[0, 0].size):
        rows, columns = nearest_known(level[2, index] == 0)
        level[:2, index] = level[:2, index, rows, columns]
    return level
