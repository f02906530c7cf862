"""Gaussian blurs of stacks of images, mirrored at their edges, at a cost that sigma cannot raise.

A wide Gaussian is two narrower ones in a row. Between them the image is so smooth that two rows a
sigma hold all of it, to 1e-8, and only those rows are blurred across.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._jit import kernel, kernel_input
from .._lanes import (
    LANES,
    WIDE,
    load_wide,
    load_wide_row,
    padded,
    prefetch,
    steps,
    store,
    store_row,
)
from .holes import Holes

# Up to this sigma, taps end at four sigmas as SciPy's do. Wider Gaussians are whole, to 1e-8.
_NARROW = 5
_TAIL = 6
# Rows that are blurred together, so that each load serves as many sums.
_BLOCK = 4


class _Pass(NamedTuple):
    """A blur down the columns onto a new set of rows, and then along those."""

    sources: NDArray[np.int64]  # mirrored rows
    firsts: NDArray[np.int64]  # where in those each block of new rows begins
    weights: NDArray  # (blocks or 1, taps, _BLOCK)
    taps: NDArray  # along a row, from the middle out
    edges: NDArray[np.int64]  # (2, len(taps)): the columns that lie past either end


@kernel
def _convolve(
    stack: NDArray,
    sources: NDArray,
    firsts: NDArray,
    weights: NDArray,
    taps: NDArray,
    edges: NDArray,
    lines: NDArray,
    out: NDArray,
) -> None:
    """Run a `_Pass`; ``lines`` is scratch for a block of rows, each with a margin on both sides."""
    (count, height, columns), rows, pitch = stack.shape, out.shape[1], lines.shape[1]
    left, shrink = (len(taps) + LANES - 1) // LANES * LANES, (height + rows // 2) // rows
    for image in steps(count):
        for block in steps(len(firsts)):
            own, first = block if len(weights) > 1 else 0, firsts[block]
            for x in steps(0, columns, WIDE):
                a = b = c = d = load_wide_row(stack, 0, 0, 0, 0)
                for k in steps(weights.shape[1]):
                    start = (image * height + sources[first + k]) * columns
                    value = load_wide_row(stack, start, x, columns, 0)
                    a, b = a + value * weights[own, k, 0], b + value * weights[own, k, 1]
                    c, d = c + value * weights[own, k, 2], d + value * weights[own, k, 3]
                store(lines, left + x, a)
                store(lines, left + x + pitch, b)
                store(lines, left + x + 2 * pitch, c)
                store(lines, left + x + 3 * pitch, d)
            for row in steps(_BLOCK):
                for k in steps(1, len(taps)):
                    lines[row, np.uint64(left - k)] = lines[row, np.uint64(left + edges[0, k])]
                    after = np.uint64(left + columns - 1 + k)
                    lines[row, after] = lines[row, np.uint64(left + edges[1, k])]
            for row in steps(_BLOCK if (block + 1) * _BLOCK < rows else rows - block * _BLOCK):
                start = (image * rows + block * _BLOCK + row) * columns
                ahead = image * height + sources[first + weights.shape[1] - 1] + 1 + row * shrink
                for x in steps(0, columns, WIDE):
                    # What the next block reads and writes comes from memory in the meantime.
                    for k in steps(2 * shrink):
                        prefetch(stack, (ahead + (k >> 1)) * columns + x + (k & 1) * LANES)
                    prefetch(out, start + _BLOCK * columns + x)
                    prefetch(out, start + _BLOCK * columns + x + LANES)
                    at = row * pitch + left + x
                    value = load_wide(lines, at) * taps[0]
                    for k in steps(1, len(taps)):
                        value += (load_wide(lines, at - k) + load_wide(lines, at + k)) * taps[k]
                    store_row(out, start, x, columns, value)


def _mirrored(at: NDArray, size: int) -> NDArray[np.int64]:
    at = at % (2 * size)
    return kernel_input(np.minimum(at, 2 * size - 1 - at), np.int64)


def _bell(offsets: NDArray, sigma: float, reach: float) -> NDArray[np.float64]:
    """Give Gaussian weights that end at ``reach``, and add up to 1 along the second axis."""
    weights = np.exp(-0.5 * np.square(offsets / sigma)) * (np.abs(offsets) <= reach)
    return weights / weights.sum(axis=1, keepdims=True)


def _plan(
    shape: tuple[int, int],
    rows: int,
    down: tuple[float, float],
    across: tuple[float, int],
    dtype: DTypeLike,
) -> _Pass:
    """Plan a pass onto ``rows`` even rows, given the sigma and the reach in each direction."""
    step, count = shape[0] / rows, -(-rows // _BLOCK)
    centres = (np.arange(count * _BLOCK).reshape(count, 1, _BLOCK) + 0.5) * step - 0.5
    firsts = np.ceil(centres[:, 0, 0] - down[1]).astype(np.int64)
    places = firsts[:, None] + np.arange(int(2 * down[1] + (_BLOCK - 1) * step) + 1)
    alike = slice(1 if rows == shape[0] else None)
    outwards = np.arange(across[1] + 1)
    taps = _bell(np.arange(-across[1], across[1] + 1)[None], *across)[0, across[1] :]
    return _Pass(
        _mirrored(np.arange(firsts[0], places[-1, -1] + 1), shape[0]),
        kernel_input(firsts - firsts[0], np.int64),
        kernel_input(_bell(places[alike, :, None] - centres[alike], *down), dtype),
        kernel_input(taps, dtype),
        _mirrored(np.stack([-outwards, shape[1] - 1 + outwards]), shape[1]),
    )


@lru_cache(maxsize=256)
def _passes(sigma: float, rows: int, columns: int, dtype: DTypeLike) -> list[tuple[int, _Pass]]:
    """Give the passes of a blur, each with the number of rows that it makes."""
    if sigma <= _NARROW:
        bell = sigma, int(4 * sigma + 0.5)
        return [(rows, _plan((rows, columns), rows, bell, bell, dtype))]
    # At twice an image's side, a Gaussian leaves nothing but the mean.
    down, across = min(sigma, 2 * rows), min(sigma, 2 * columns)
    few, half = int(np.ceil(2 * rows / down)), down / 2**0.5
    there, back = (half, _TAIL * half), (half * few / rows, _TAIL * half * few / rows)
    return [
        (few, _plan((rows, columns), few, there, (across, int(_TAIL * across)), dtype)),
        (rows, _plan((few, columns), rows, back, (1.0, 0), dtype)),
    ]


def gaussian(stack: NDArray, sigma: float, out: NDArray | None = None) -> NDArray:
    """Blur a C-ordered stack (n, H, W) without NaN; ``out`` must be another array."""
    (count, height, columns), dtype = stack.shape, stack.dtype
    passes = _passes(sigma, height, columns, dtype)
    for rows, plan in passes:
        last = plan is passes[-1][1]
        result = out if last and out is not None else np.empty((count, rows, columns), dtype)
        pitch = 2 * padded(len(plan.taps)) + padded(columns) + LANES
        _convolve(stack, *plan, np.empty((_BLOCK, pitch), dtype), result)
        stack = result
    return stack


def blur(stack: NDArray, holes: Holes, sigma: float) -> NDArray:
    """Give the Gaussian mean of the known pixels about each known pixel; NaN in the holes."""
    blurred = gaussian(holes.marked(stack, 0), sigma)
    if holes:
        blurred /= holes.marked(gaussian((~holes.missing).astype(stack.dtype), sigma))
    return blurred
