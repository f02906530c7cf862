"""Filling the pits of a surface while its furrows stay."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .._jit import kernel, kernel_input
from .._lanes import (
    LANES,
    aligned,
    greater,
    lesser,
    load,
    load_row,
    padded,
    singles,
    steps,
    store,
    store_row,
)
from .poisson import balance, solve_balance
from .scale_space import gradient

# Half the length of the chords of each pass, as a share of the longest.
_PASSES = (1.0, 0.75, 0.5) * 3
_DIRECTIONS = 8
# A furrow between two directions lifts the lowest chord by up to this share of the highest.
_SLACK = 0.12


@lru_cache(maxsize=64)
def _chords(reach: float, pitch: int) -> tuple[int, NDArray[np.int64]]:
    """Give the margin, and each pass's offsets in a padded image that is read as one row."""
    angles = np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS
    radii = np.maximum(reach * np.array(_PASSES), 1)[:, None]
    down, right = np.rint(radii * np.sin(angles)), np.rint(radii * np.cos(angles))
    return int(right.max()), kernel_input(down * pitch + right, np.int64)


@kernel
def _fill(heights: NDArray, chords: NDArray, work: NDArray, out: NDArray) -> None:
    """Raise each pixel to the middle of the lowest chord across it; give the slopes.

    ``work`` is two images, written in turns, whose edges are held in a margin all round.
    """
    (_, count, rows, columns), (_, tall, pitch) = out.shape, work.shape
    margin, span, width = (tall - rows) >> 1, tall * pitch, heights.shape[2]
    for window in steps(count):
        for step in steps(len(chords) + 1):
            side = step & 1
            for row in steps(margin, margin + rows):
                for x in steps(0, columns, LANES):
                    at = (1 - side) * span + row * pitch + LANES + x
                    if step:
                        lowest, highest = singles(np.inf), singles(-np.inf)
                        for k in steps(_DIRECTIONS):
                            chord = chords[step - 1, k]
                            ends = load(work, at + chord) + load(work, at - chord)
                            lowest, highest = lesser(ends, lowest), greater(ends, highest)
                        value = 0.5 * (lowest - _SLACK * (highest - lowest))
                        value = greater(value, load(work, at))
                    else:
                        start = (window * rows + row - margin) * width
                        value = singles(load_row(heights, start, x, columns, 0))
                    store(work, at + (2 * side - 1) * span, value)
                at = side * span + row * pitch
                store(work, at, singles(work[side, row, LANES]))
                store(work, at + LANES + columns, singles(work[side, row, LANES + columns - 1]))
            for k in steps(margin):
                top, bottom = (
                    side * span + margin * pitch,
                    side * span + (tall - margin - 1) * pitch,
                )
                for x in steps(0, pitch, LANES):
                    store(work, top - (k + 1) * pitch + x, load(work, top + x))
                    store(work, bottom + (k + 1) * pitch + x, load(work, bottom + x))
        for row in steps(rows):
            at, start = (
                (len(chords) & 1) * span + (margin + row) * pitch,
                (window * rows + row) * columns,
            )
            for x in steps(0, columns, LANES):
                across, down = gradient(work, at + LANES, pitch, row, x, rows, columns)
                # Tangents lean down the slope, and rows run against y.
                store_row(out, start, x, columns, 0 - across)
                store_row(out, start + count * rows * columns, x, columns, down)


def fill_pits(level: NDArray[np.float32], reach: float) -> NDArray[np.float32]:
    """Overwrite a level by the surface without its pits, up to about ``reach`` pixels in radius.

    Every chord across a pit lies above it, while the one along a furrow lies on its floor. So
    pores go, also those on a wrinkle, and the faintest wrinkles show among dense pores.
    """
    rows, columns = level.shape[2:]
    heights = solve_balance(balance(level[:2], fourth_order=False), columns)
    # The level is chosen so that a chord reaches under 8 pixels: one vector is margin enough.
    pitch = padded(columns) + 2 * LANES
    margin, chords = _chords(reach, pitch)
    _fill(heights, chords, aligned(2, rows + 2 * margin, pitch), level)
    return level
