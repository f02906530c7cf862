"""Slope, and curvature over a ladder of scales, in stacks of images."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._jit import inline, kernel, kernel_input
from .._lanes import (
    LANES,
    greater,
    lane_bits,
    lane_numbers,
    load_row,
    magnitude,
    padded,
    prefetch,
    root,
    singles,
    split,
    steps,
    store,
    store_row,
    where,
)
from .blurring import gaussian

FULL_WIDTH = 2 * np.sqrt(2 * np.log(2))  # of a Gaussian at half its depth, in sigmas
_AHEAD = 1024  # pixels, by which reads from memory run ahead
_NOWHERE, _NO_BEST = np.empty(0, np.intp), np.empty((0, 0, 0, 0), np.float32)


@inline
def _three(image: NDArray, start: int, x: int, columns: int) -> Any:
    """Give pixels of a row with their left and right neighbours, the ends held."""
    middle = load_row(image, start, x, columns, 0)
    left = load_row(image, start, x - 1, columns, middle)
    return left, middle, load_row(image, start, x + 1, columns, middle)


@inline
def gradient(
    image: NDArray, start: int, pitch: int, row: int, x: int, rows: int, columns: int
) -> Any:
    """Give the slopes across and down, as ``np.gradient``, in the row that begins at ``start``."""
    left, _, right = _three(image, start, x, columns)
    place, up, down = lane_numbers() + x, row > 0, row < rows - 1
    above = load_row(image, start - up * pitch, x, columns, 0)
    below = load_row(image, start + down * pitch, x, columns, 0)
    share = where((place > 0) & (place < columns - 1), 0.5, 1)
    return (right - left) * share, (below - above) * (0.5 if up & down else 1.0)


@lru_cache(maxsize=16)
def ladder(low: float, high: float, pixel_size: float) -> NDArray[np.float64]:
    """Give scales in pixels, half an octave apart, that span lengths in mm as pixels allow."""
    first = max(low / pixel_size, 0.7)
    count = max(3, int(np.ceil(2 * np.log2(high / pixel_size / first))) + 1)
    return kernel_input(first * np.sqrt(2) ** np.arange(count), np.float64)


@kernel
def _differentiate(
    stack: NDArray,
    sigma: float,
    gain: float,
    least: float,
    best: NDArray,
    at: NDArray,
    lines: NDArray,
    out: NDArray,
) -> None:
    """Do one scale of `climb`; ``lines`` is scratch for two padded rows."""
    count, rows, columns = stack.shape
    span, done = count * rows * columns, 0
    for line in steps(count * rows):
        start, row = line * columns, split(line, rows)[1]
        if len(best) == 0 and (done == len(at) or at[done] >= start + columns):
            continue
        for x in steps(0, columns, LANES):
            a, above, b = _three(stack, start - (row > 0) * columns, x, columns)
            left, middle, right = _three(stack, start, x, columns)
            c, below, d = _three(stack, start + (row < rows - 1) * columns, x, columns)
            across, down = left + right, above + below
            mean = gain * (0.5 * (across + down) - 2 * middle)
            plus, cross = 0.5 * (across - down), 0.25 * (a + d - b - c)
            spread = gain * root(plus * plus + cross * cross)
            store(lines, x, mean)
            store(lines, x + lines.shape[1], spread)
            prefetch(stack, start + x + _AHEAD + columns)
            if len(best) == 0:
                continue
            # k1 - |k2| is 0 in a round pit.
            furrow = mean + spread - magnitude(mean - spread)
            value = furrow if len(best) > 1 else mean - 0.5 * spread
            prefetch(best, start + x + _AHEAD)
            old = load_row(best, start, x, columns, np.inf)
            store_row(best, start, x, columns, greater(value, old))
            # Few pixels get this far, which spares most of the traffic to memory.
            better = value > greater(old, least)
            for k in steps(1, len(best) if lane_bits(better) else 0):
                new = singles(sigma) if k == 1 else plus if k == 2 else cross
                old = load_row(best, start + k * span, x, columns, 0)
                store_row(best, start + k * span, x, columns, where(better, new, old))
                prefetch(best, start + k * span + x + 2 * columns)
        while done < len(at) and at[done] < start + columns:
            column = np.uint64(at[done] - start)
            out[0, np.uint64(done)] = lines[0, column]
            if len(out) > 1:
                out[1, np.uint64(done)] = lines[1, column]
            done += 1


def climb(
    stack: NDArray[np.float32],
    sigmas: NDArray,
    gains: NDArray,
    work: NDArray[np.float32],
    at: NDArray[np.intp] = _NOWHERE,
    parts: int = 2,
    best: NDArray[np.float32] = _NO_BEST,
    depth: float = 0.0,
) -> NDArray[np.float32]:
    """Take the Hessian at each scale, whose eigenvalues times the gain are ``mean +- spread``.

    Gives the mean, and with two ``parts`` the spread, at the sorted flat indices ``at``, as
    (n_scales, parts, m). ``work`` is scratch for two stacks.

    ``best`` gets each pixel's strongest response over the scales, or 0. As one stack, it is for
    pits: ``mean - spread / 2``. As four, it is for furrows. Where one is over ``depth`` deep, the
    others get its sigma, which is else 0, and the parts plus and cross, half of whose angle is the
    direction across it.
    """
    out = np.empty((len(sigmas), parts, len(at)), np.float32)
    done, lines = 0.0, np.empty((2, padded(stack.shape[2])), np.float32)
    best[:2].fill(0)
    for k, (sigma, gain) in enumerate(zip(sigmas.tolist(), gains.tolist(), strict=True)):
        # Second differences blur too, by a variance of about 1/8.
        step = (sigma**2 - 1 / 8 - done) ** 0.5
        stack, done = gaussian(stack, step, work[k % 2]), done + step**2
        # A Gaussian furrow of this depth and sigma has this response.
        least = depth / (8 * sigma) ** 0.5
        _differentiate(stack, sigma, gain, least, best, at, lines, out[k])
    return out


def peak_offset(before: NDArray, at: NDArray, after: NDArray) -> NDArray:
    """Give where the parabola through three samples peaks, within half a step of the middle."""
    bend = np.maximum(2 * at - before - after, 1e-20)
    return np.minimum(np.maximum((after - before) / (2 * bend), -0.5), 0.5)
