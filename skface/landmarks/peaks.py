"""Where a map of log odds is high."""

import math
from typing import Any

import numpy as np

from .._jit import exact_kernel
from .._lanes import steps

# Log odds are divided by this before they weigh pixels: the cues are surer than they should be.
SOFTNESS = 3.0
# How far behind the best a peak may be, in log odds.
_MARGIN = np.float32(12)


@exact_kernel
def find_peaks(odds: Any, n_columns: int, stride: int, count: int, reach: int) -> tuple[Any, Any]:
    """Give the ``(2, n)`` pixels and values of the highest cells of a flat lattice, best first.

    Each is over ``reach`` cells from the others, and not far behind the best.
    """
    cells, found = np.empty(len(odds), np.intp), np.empty((2, count), np.intp)
    heights, n_found = np.empty(count, np.float32), 0
    # One pass keeps whatever is near the best so far.
    best, n_cells = np.float32(-np.inf), 0
    for cell in steps(len(odds)):
        if odds[cell] > best - _MARGIN:
            best = odds[cell] if odds[cell] > best else best
            cells[n_cells] = cell
            n_cells += 1
    for n in steps(len(heights)):
        heights[n] = best - _MARGIN
        for index in steps(n_cells):
            if odds[cells[index]] > heights[n]:
                row, column = cells[index] // n_columns, cells[index] % n_columns
                for other in steps(n):
                    if abs(row - found[0, other]) <= reach >= abs(column - found[1, other]):
                        break
                else:
                    found[0, n], found[1, n], heights[n] = row, column, odds[cells[index]]
        if heights[n] == best - _MARGIN:
            break
        n_found += 1
    pixels = np.empty((2, n_found), np.intp)
    for n in steps(n_found):
        pixels[0, n], pixels[1, n] = stride * found[0, n], stride * found[1, n]
    return pixels, heights[:n_found]


@exact_kernel
def windows(height: Any, pixels: Any, reach: int, step: int) -> Any:
    """Give every ``step``-th pixel within ``reach`` of each of ``(2, n)`` pixels."""
    (n_rows, n_columns), side = height.shape, 2 * reach // step + 1
    out = np.empty((2, pixels.shape[1] * side * side), np.intp)
    for index in steps(out.shape[1]):
        n, cell = index // (side * side), index % (side * side)
        row = pixels[0, n] + step * (cell // side - side // 2)
        column = pixels[1, n] + step * (cell % side - side // 2)
        out[0, index] = 0 if row < 0 else row if row < n_rows else n_rows - 1
        out[1, index] = 0 if column < 0 else column if column < n_columns else n_columns - 1
    return out


@exact_kernel
def settle(height: Any, around: Any, odds: Any, pixels: Any, means: Any) -> None:
    """Move pixels to the centre of the odds in their windows, and write the mean odds as a log.

    The odds form a plateau about a landmark, whose highest point is mostly noise.
    """
    size = len(odds) // len(means)
    for n in steps(len(means)):
        best, mass, down, across = -1e30, 0.0, 0.0, 0.0
        for index in steps(n * size, (n + 1) * size):
            best = odds[index] if odds[index] > best else best
        for index in steps(n * size, (n + 1) * size):
            weight = math.exp((odds[index] - best) / SOFTNESS)
            mass += weight
            down, across = down + weight * around[0, index], across + weight * around[1, index]
        means[n] = best + SOFTNESS * math.log(mass / size)
        if mass > 0:
            row, column = np.intp(down / mass + 0.5), np.intp(across / mass + 0.5)
            # The centre of a ring may be a hole.
            if height[row, column] == height[row, column]:
                pixels[0, n], pixels[1, n] = row, column
