"""The height whose slopes fit best, on a rectangle of any size.

Cosines along the rows leave one tridiagonal system down each column of the spectrum. A row whose
length has a large prime factor would be five times as slow to transform, so it is lengthened, and
the edges to the added pixels are cut again by sources that cancel what flows through them.
"""

import warnings
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from sklearn.exceptions import ConvergenceWarning

from .._jit import inline, kernel, kernel_input
from .._lanes import (
    LANES,
    doubles,
    load,
    load_row,
    padded,
    split,
    steps,
    store,
    store_row,
    total,
    where,
)
from .holes import Holes, label_pieces

_MOST_STEPS = 500
_TOLERANCE = 1e-5


@inline
def _rise(before: Any, first: Any, second: Any, after: Any, fourth: float) -> Any:
    """Give the rise from one pixel to the next: to fourth order, if the neighbours allow."""
    better = fourth * (first + second - before - after)
    rise = 0.5 * (first + second) + where(better == better, better, 0)
    return doubles(where(rise == rise, rise, 0))


@kernel
def _balance(planes: NDArray, fourth: float, above: NDArray, out: NDArray) -> None:
    count, rows, columns = planes.shape[1:]
    width, nan = out.shape[2], np.nan
    for line in steps(count * rows):
        row, across, down = split(line, rows)[1], line * columns, (line + count * rows) * columns
        for x in steps(0, width, LANES):
            a = load_row(planes, across, x - 2, columns, nan)
            b = load_row(planes, across, x - 1, columns, nan)
            c = load_row(planes, across, x, columns, nan)
            d = load_row(planes, across, x + 1, columns, nan)
            e = load_row(planes, across, x + 2, columns, nan)
            flow = _rise(b, c, d, e, fourth) - _rise(a, b, c, d, fourth)
            # A row that is off the image has no columns.
            a = load_row(planes, down - columns, x, columns * (row > 0), nan)
            b = load_row(planes, down, x, columns, nan)
            c = load_row(planes, down + columns, x, columns * (row + 1 < rows), nan)
            d = load_row(planes, down + 2 * columns, x, columns * (row + 2 < rows), nan)
            below = _rise(a, b, c, d, fourth)
            store_row(out, line * width, x, width, flow + load(above, x) - below)
            store(above, x, below)


def fast_length(size: int) -> int:
    """Give the least length, from ``size`` up, whose cosine transform is fast."""
    return fft.next_fast_len(size, real=True)


def balance(planes: NDArray[np.float32], fourth_order: bool) -> NDArray[np.float64]:
    """Give what flows into each pixel along its edges, less what flows out.

    ``planes`` (2, n, H, W) holds how the height falls along x and y; an edge to a NaN carries
    nothing. The rows of the result are filled with zeros to their `fast_length`.
    """
    out = np.empty((*planes.shape[1:3], fast_length(planes.shape[3])))
    _balance(planes, fourth_order / 24, np.zeros(padded(out.shape[2])), out)
    return out


@kernel
def _eliminate(
    spectrum: NDArray, modes: NDArray, sources: NDArray, work: NDArray, flows: NDArray
) -> None:
    """Solve down the columns, in place; or if there is room in ``flows``, write only those."""
    count, rows, width = spectrum.shape
    for image in steps(count):
        for x in steps(0, width, LANES):
            gain, edge = load(modes, x), load(modes, modes.shape[1] + x)
            value = passed = doubles(0)
            for row in steps(rows):
                # Pivots are kept less 1, as the broadest cosines have gains far below that.
                excess = gain + passed
                inverse = 1 / (excess + (1.0 if row < rows - 1 else 0.0))
                inverse = where(inverse < np.inf, inverse, 0)
                value += load_row(spectrum, (image * rows + row) * width, x, width, 0)
                value = (value + sources[image, row] * edge) * inverse
                passed = excess * inverse
                store(work, 2 * LANES * row, value)
                store(work, 2 * LANES * row + LANES, inverse)
            value = doubles(0)
            for row in range(rows - 1, -1, -1):
                value = load(work, 2 * LANES * row) + value * load(work, 2 * LANES * row + LANES)
                if len(flows):
                    flows[image, row] += total(value * edge)
                else:
                    store_row(spectrum, (image * rows + row) * width, x, width, value)


def _gains(size: int) -> NDArray[np.float64]:
    """Give by how much the Laplacian of a line multiplies each cosine."""
    return np.square(2 * np.sin(np.arange(size) * (np.pi / 2 / size)))


@lru_cache(maxsize=64)
def _modes(columns: int, width: int) -> NDArray[np.float64]:
    """Give each cosine's gain, and its fall from the last true column to the first added one."""
    modes, edge = np.zeros((2, padded(width))), np.zeros(width + 1)
    edge[columns - 1 : columns + 1] = 1, -1
    modes[:, :width] = _gains(width), fft.dct(edge[:width], norm="ortho")
    return kernel_input(modes, np.float64)


@lru_cache(maxsize=64)
def _cancelling(rows: int, columns: int, width: int) -> NDArray[np.float64]:
    """Give the source that cancels a unit of flow through the cut, for each cosine along it."""
    decay = 2 * np.arcsinh(np.sqrt(_gains(rows)[1:]) / 2)
    sides = np.array([[columns], [width - columns]])
    # The height that a unit source raises at the end of a line of pixels, on either side.
    raised = (1 + np.exp((1 - 2 * sides) * decay)) / -np.expm1(-2 * sides * decay) / np.expm1(decay)
    return kernel_input(np.append(0, 1 + raised.sum(axis=0)), np.float64)


def solve_balance(target: NDArray[np.float64], columns: int) -> NDArray[np.float64]:
    """Overwrite a `balance` with the heights, at any level, in its first ``columns`` columns."""
    count, rows, width = target.shape
    spectrum = fft.dct(target, norm="ortho", overwrite_x=True)
    modes, work = _modes(columns, width), np.empty((rows, 2, LANES))
    sources, flows = np.zeros((2, count, rows))
    if width > columns:
        _eliminate(spectrum, modes, sources, work, flows)
        sources = fft.idct(fft.dct(flows) * _cancelling(rows, columns, width))
    _eliminate(spectrum, modes, sources, work, flows[:0])
    return fft.idct(spectrum, norm="ortho", overwrite_x=True)


@kernel
def _laplacian(stack: NDArray, known: NDArray, out: NDArray) -> None:
    """Give the `balance` of heights, along the edges between pixels that are known: 1, not 0."""
    count, rows, columns = stack.shape
    for line in steps(count * rows):
        start, row = line * columns, split(line, rows)[1]
        for x in steps(0, columns, LANES):
            middle, flow = load_row(stack, start, x, columns, 0), doubles(0)
            for side in steps(4):
                down, right = (side == 0) - (side == 1), (side == 2) - (side == 3)
                at, width = start + down * columns, columns * (0 <= row + down < rows)
                rise = middle - load_row(stack, at, x + right, width, 0)
                flow += rise * load_row(known, at, x + right, width, 0)
            store_row(out, start, x, columns, flow * load_row(known, start, x, columns, 0))


def _dots(first: NDArray, second: NDArray) -> NDArray[np.float64]:
    return np.vecdot(first.reshape(len(first), -1), second.reshape(len(first), -1))[:, None, None]


def _descend(residual: NDArray, known: NDArray) -> NDArray[np.float64]:
    """Solve under masks by conjugate gradients, which the whole rectangle preconditions."""
    heights, step, spare = np.zeros((3, *residual.shape))
    active: NDArray = np.arange(len(residual))
    limit: NDArray = _TOLERANCE**2 * _dots(residual, residual)
    out, last = heights, np.ones_like(limit)
    for _ in range(_MOST_STEPS):
        going = (_dots(residual, residual) > limit).ravel()
        if not going.all():
            if heights is not out:
                out[active] = heights
            if not going.any():
                return out
            active, heights, step, spare, residual, known, limit, last = (
                part[going] for part in (active, heights, step, spare, residual, known, limit, last)
            )
        spare[:] = residual
        spare = solve_balance(spare, spare.shape[2])
        size = _dots(residual, spare)
        step *= size / last
        step += spare
        _laplacian(step, known, spare)
        length, last = size / _dots(step, spare), size
        residual -= np.multiply(spare, length, out=spare)
        heights += np.multiply(step, length, out=spare)
    message = "The mask is so ragged that the broad shape of the height is uncertain."
    warnings.warn(message, ConvergenceWarning, stacklevel=4)
    out[active] = heights
    return out


def solve_heights(falls: NDArray[np.float32], holes: Holes) -> NDArray[np.float64]:
    """Integrate how height falls along x and y, (2, n, H, W), by least squares; in pixels.

    Without holes the level is arbitrary. With them each piece has mean 0, and holes are NaN.
    """
    target, (rows, columns) = balance(falls, fourth_order=True), falls.shape[2:]
    if not holes:
        return solve_balance(target, columns)[..., :columns]
    target = np.pad(target, ((0, 0), (0, fast_length(rows) - rows), (0, 0)))
    known = np.zeros(target.shape, np.float32)
    known[:, :rows, :columns] = ~holes.missing
    heights = _descend(target, known)[:, :rows, :columns]
    pieces = label_pieces(~holes.missing, corners=False).astype(np.intp)
    means = np.bincount(pieces.ravel(), heights.ravel()) / np.bincount(pieces.ravel()).clip(1)
    means[0] = np.nan
    return heights - means[pieces]
