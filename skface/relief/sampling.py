"""Looking at a stack of images around chosen pixels."""

import numpy as np
from numpy.typing import NDArray

from .._jit import inline, kernel
from .loops import clamp, split, steps


@inline
def interpolate(stack: NDArray, image: int, y: float, x: float) -> float:
    """Interpolate an image in straight lines, with its edges held."""
    _, rows, columns = stack.shape
    y = 0.0 if y < 0 else rows - 1.0 if y > rows - 1 else y
    x = 0.0 if x < 0 else columns - 1.0 if x > columns - 1 else x
    row, column = clamp(np.intp(y), rows - 1), clamp(np.intp(x), columns - 1)
    a, b = stack[image, row, column], stack[image, row + 1, column]
    top = a + (x - column) * (stack[image, row, column + 1] - a)
    low = b + (x - column) * (stack[image, row + 1, column + 1] - b)
    return top + (y - row) * (low - top)


@inline
def peak_offset(before: float, at: float, after: float) -> float:
    """Give where the parabola through three samples peaks, within half a step of the middle."""
    bend = 2 * at - before - after
    shift = (after - before) / (2 * bend if bend > 1e-20 else 2e-20)
    return -0.5 if shift < -0.5 else 0.5 if shift > 0.5 else shift


@kernel
def _near(
    marks: NDArray, at: NDArray, reach: int, rows: int, latest: NDArray, out: NDArray
) -> None:
    """Walk down the stack, and keep in ``latest`` the last row with a mark in each column."""
    columns, seen = len(latest), 0
    for n in steps(len(at)):
        line, column = split(at[n], columns)
        row = split(line, rows)[1]
        stop = (line - row + clamp(row + reach, rows) + 1) * columns
        while seen < len(marks) and marks[seen] < stop:
            marked, place = split(marks[seen], columns)
            latest[place] = marked
            seen += 1
        top = line - row + clamp(row - reach, rows)
        for k in steps(clamp(column - reach, columns), clamp(column + reach, columns) + 1):
            if latest[k] >= top:
                out[n] = True
                break


def near(marks: NDArray, at: NDArray, reach: int, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Tell the pixels with a mark within ``reach`` rows and columns; both are sorted and flat."""
    out = np.zeros(len(at), bool)
    _near(marks, at, reach, shape[1], np.full(shape[2], -1), out)
    return out
