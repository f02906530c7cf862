"""Taking furrows out of a height image, by a median along the skin's grain."""

import numpy as np
from numpy.typing import NDArray

from .._jit import kernel
from .._lanes import (
    LANES,
    WIDE,
    floor,
    greater,
    lesser,
    load_row,
    load_wide,
    load_wide_row,
    magnitude,
    root,
    split,
    steps,
    store,
    store_row,
    where,
    wide,
    wide_numbers,
)
from .blurring import gaussian
from .holes import Holes
from .intrinsics import gather_pairs, store_channels
from .scale_space import gradient

# In mm: the blur before slopes are taken, the scale of the grain, and the stride along the grain.
_SMOOTH, _GRAIN, _STRIDE = 0.06, 0.35, 0.13
_SKIPPED, _SAMPLED = 2, 5
_TURN = 0.08  # radians a stride


@kernel
def _square_slopes(stack: NDArray, plus: NDArray, cross: NDArray) -> None:
    """Square each slope as a complex number, so that opposite ones agree."""
    count, rows, columns = stack.shape
    for line in steps(count * rows):
        for x in steps(0, columns, LANES):
            dx, dy = gradient(
                stack, line * columns, columns, split(line, rows)[1], x, rows, columns
            )
            store_row(plus, line * columns, x, columns, dx * dx - dy * dy)
            store_row(cross, line * columns, x, columns, 2 * dx * dy)


@kernel
def _flow(plus: NDArray, cross: NDArray, out: NDArray) -> None:
    """Write unit steps, right and down, that run square to the roots of the squared slopes."""
    for at in steps(0, plus.size, LANES):
        a, b = load_row(plus, 0, at, plus.size, 0), load_row(cross, 0, at, plus.size, 0)
        long = root(a * a + b * b) + magnitude(a) + 1e-18
        gain = 1 / root(long * long + b * b)
        right, down = where(a < 0, long, b) * gain, where(a < 0, b, long) * gain
        store_channels(out, 0, at, plus.size, (0 - right, down))


@kernel
def _follow(stack: NDArray, flow: NDArray, stride: float, work: NDArray, out: NDArray) -> None:
    """Take off each pixel the median height some way along the flow, in both directions."""
    count, rows, columns = stack.shape
    for line in steps(count * rows):
        image, row = split(line, rows)
        start = image * rows * columns
        for first in steps(0, columns, WIDE):
            column, found = wide_numbers() + first, wide(0)
            own = gather_pairs(
                flow, 2 * start, found + row, 2 * columns, 2 * lesser(column, columns - 1)
            )
            for side in steps(2):
                # Places count from the pixel, where single precision is enough on any map.
                x = y = wide(0)
                dx, dy, on = own[0] * (2 * side - 1), own[1] * (2 * side - 1), column < columns
                for step in steps(_SKIPPED + _SAMPLED):
                    i = floor(y + 0.5 * stride * dy + 0.5) + row
                    j = floor(x + 0.5 * stride * dx + 0.5) + column
                    on = on & (i >= -1) & (i < rows) & (j >= -1) & (j < columns)
                    i, j = where(on, greater(i, 0), 0), where(on, greater(j, 0), 0)
                    right, down = gather_pairs(flow, 2 * start, i, 2 * columns, 2 * j)
                    # The flow circles a lone pore; a path that turns slowly leaves it instead.
                    turn = (dx * down - dy * right) * (dx * right + dy * down)
                    turn = greater(lesser(turn, _TURN), -_TURN)
                    ahead = 1 - 0.5 * turn * turn
                    dx, dy = ahead * dx - turn * dy, ahead * dy + turn * dx
                    x, y = x + stride * dx, y + stride * dy
                    i, j = floor(y) + row, floor(x) + column
                    on = on & (i >= 0) & (i < rows - 1) & (j >= 0) & (j < columns - 1)
                    if step < _SKIPPED:
                        continue
                    i, j = where(on, i, 0), where(on, j, 0)
                    a, b = gather_pairs(stack, start, i, columns, j)
                    c, d = gather_pairs(stack, start + columns, i, columns, j)
                    top, low = a + (x - floor(x)) * (b - a), c + (x - floor(x)) * (d - c)
                    value = top + (y - floor(y)) * (low - top)
                    value = where(on & (value == value), value, np.inf)
                    found += where(value < np.inf, 1, 0)
                    # One pass of a sorting network.
                    taken = (side * _SAMPLED + step - _SKIPPED) * WIDE
                    for k in steps(0, taken, WIDE):
                        held = load_wide(work, k)
                        store(work, k, lesser(held, value))
                        value = greater(held, value)
                    store(work, taken, value)
            lower = upper = height = load_wide_row(stack, line * columns, first, columns, 0)
            for k in steps(_SAMPLED + 1):
                lower = where(found > 2 * k, load_wide(work, k * WIDE), lower)
                upper = where(found >= (2 * k if k else 1), load_wide(work, k * WIDE), upper)
            pit = where(height == height, height - 0.5 * (lower + upper), 0)
            store_row(out, line * columns, first, columns, pit)


def remove_furrows(filled: NDArray, holes: Holes, pixel_size: float, work: NDArray) -> None:
    """Leave the pits of a stack in the first of four stacks of ``work``, with 0 in the holes."""
    first, second, third = work[:3]
    _square_slopes(gaussian(filled, _SMOOTH / pixel_size, first), second, third)
    plus = gaussian(second, _GRAIN / pixel_size, first)
    _flow(plus, gaussian(third, _GRAIN / pixel_size, second), work[2:4])
    ranks = np.empty((2 * _SAMPLED, WIDE), np.float32)
    _follow(holes.marked(filled), work[2:4], max(_STRIDE / pixel_size, 1.0), ranks, first)
