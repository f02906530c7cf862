"""Compiled loops that enlarge images, under the rules of ``_sphere_kernels``."""

from typing import Any

import numpy as np
from numba import float32 as f32
from numba import uint64 as u64
from numpy.typing import NDArray

from .._jit import exact_inline, exact_kernel
from .._lanes import upto
from ._sphere_kernels import Floats, exp_planes, log_planes

_LEAST = np.float32(1e-6)


def scratch(width: int) -> tuple[NDArray[np.uint32], Floats]:
    """Give the ``taps`` and ``lines`` that ``enlarge`` needs for images up to this wide."""
    return np.empty((3, width), np.uint32), np.empty((7, width), np.float32)


@exact_inline
def _sources(at: int, scale: int, size: int) -> Any:
    """Give the small pixels either side of a large one, its own, and the second one's share."""
    place = (at - (scale - 1) / 2) / scale
    place = 0.0 if place < 0 else size - 1.0 if place > size - 1 else place
    low = int(place)
    return low, low + (low < size - 1), int(place + 0.5), f32(place - low)


@exact_inline
def _mix(a: Any, b: Any, share: Any) -> Any:
    return (b - a) * share + a


@exact_kernel
def enlarge(
    plane: Floats, height: int, width: int, scale: int, taps: NDArray, lines: Floats, out: Floats
) -> None:
    """Interpolate a scalar image up to the size it shrank from, holding the outermost values.

    Missing pixels get no weight, and their cells stay missing. ``lines`` holds the sum, weight and
    own cell of the last two stretched rows, and each column's share.
    """
    rows, cols, ready = height // scale, width // scale, 0
    for x in upto(width):
        taps[0, x], taps[1, x], taps[2, x], lines[6, x] = _sources(x, scale, cols)
    for y in upto(height):
        low, high, own, share = _sources(y, scale, rows)
        while ready <= high:
            start, slot = u64(ready * cols), ready % 2 * 3
            for i in upto(u64(width)):
                a, b, part = plane[start + taps[0, i]], plane[start + taps[1, i]], lines[6, i]
                lines[slot, i] = _mix(a if a == a else f32(0), b if b == b else f32(0), part)
                lines[slot + 1, i] = _mix(f32(a == a), f32(b == b), part)
                lines[slot + 2, i] = plane[start + taps[2, i]]
            ready += 1
        above, below, cell = low % 2 * 3, high % 2 * 3, own % 2 * 3 + 2
        for i in upto(u64(width)):
            total, held = _mix(lines[above, i], lines[below, i], share), lines[cell, i]
            mean = total / _mix(lines[above + 1, i], lines[below + 1, i], share)
            out[u64(y * width) + i] = mean if held == held else held


@exact_kernel
def subtract(
    fine: Floats,
    coarse: Floats,
    shapes: NDArray[np.int64],
    scale: int,
    taps: NDArray,
    lines: Floats,
    planes: Floats,
    out: Floats,
) -> None:
    """Turn each fine normal as the enlarged coarse one under it turns to z, by the shortest way.

    ``planes`` is scratch of shape (3, largest image).
    """
    first = read = 0
    for image in upto(len(shapes)):
        height, width = shapes[image, 0], shapes[image, 1]
        size, small = height * width, (height // scale) * (width // scale)
        log_planes(coarse[3 * read :], planes[1, :small], planes[2, :small])
        for axis in upto(2):
            enlarge(planes[axis + 1], height, width, scale, taps, lines, planes[axis])
        normals, under = fine[3 * first :], out[3 * first :]
        exp_planes(planes[0, :size], planes[1, :size], under)
        for pixel in upto(u64(size)):
            i = u64(3) * pixel
            j, k = i + u64(1), i + u64(2)
            x, y, z = normals[i], normals[j], normals[k]
            a, b, c = under[i], under[j], under[k] + f32(1)
            along = (a * x + b * y + c * z) / (c if c > _LEAST else _LEAST)
            under[i], under[j], under[k] = x - a * along, y - b * along, c * along - z
        first, read = first + size, read + small
