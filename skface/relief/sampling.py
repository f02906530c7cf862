"""Looking at a stack of images around chosen pixels."""

import numpy as np
from numpy.typing import NDArray

from .._jit import kernel, kernel_input
from .._lanes import clamp, split, steps


@kernel
def _sample(
    stack: NDArray, images: NDArray, frames: NDArray, pattern: NDArray, held: bool, out: NDArray
) -> None:
    _, rows, columns = stack.shape
    one = np.uint64(1)
    for n in steps(len(images)):
        image = np.uint64(images[n])
        for k in steps(len(pattern)):
            y = frames[0, n] + pattern[k, 0] * frames[2, n] + pattern[k, 1] * frames[4, n]
            x = frames[1, n] + pattern[k, 0] * frames[3, n] + pattern[k, 1] * frames[5, n]
            down = 0.0 if y < 0 else rows - 1.0 if y > rows - 1 else y
            right = 0.0 if x < 0 else columns - 1.0 if x > columns - 1 else x
            row, column = clamp(np.intp(down), rows - 1), clamp(np.intp(right), columns - 1)
            i, j, share = np.uint64(row), np.uint64(column), right - column
            a, b = stack[image, i, j], stack[image, i + one, j]
            top = a + share * (stack[image, i, j + one] - a)
            low = b + share * (stack[image, i + one, j + one] - b)
            inside = held | (down == y) & (right == x)
            out[k, n] = top + (down - row) * (low - top) if inside else np.nan


def sample(
    stack: NDArray, images: NDArray, frames: NDArray, pattern: NDArray, held: bool = True
) -> NDArray[np.float32]:
    """Interpolate in straight lines at a pattern (k, 2) of places about m points; gives (k, m).

    ``frames`` (6, m) holds the row and column of each point, and of the two steps that the pattern
    counts in. Off the image the edge is ``held``, or else the result is NaN.
    """
    out = np.empty((len(pattern), len(images)), np.float32)
    _sample(stack, images, frames, kernel_input(pattern, np.float64), held, out)
    return out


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
