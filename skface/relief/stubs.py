"""Telling pores from the stubs that a median along the grain leaves of wrinkles."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._jit import inline, kernel, kernel_input
from .holes import Holes
from .loops import clamp, split, steps
from .sampling import interpolate

_PLACES = 24
_HALF = _PLACES // 2
_ANGLES = np.linspace(0, 2 * np.pi, _PLACES, endpoint=False)
_CIRCLE = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)])
# In sigmas of a pit: three rings in the height itself, and one among the pits.
_RADII = np.array([2.0, 3.0, 4.5, 2.5])


@inline
def _inner(pits: NDArray, missing: NDArray, image: int, row: int, column: int, margin: Any) -> bool:
    """Tell if no hole or border is within ``margin``; without holes, ``missing`` is empty."""
    _, rows, columns = pits.shape
    inner = (
        (row >= margin) & (row < rows - margin) & (column >= margin) & (column < columns - margin)
    )
    side = 2 * margin + 1
    for k in steps(side * side * (inner & (len(missing) > 0))):
        down, right = split(k, side)
        if missing[image, row - margin + down, column - margin + right]:
            return False
    return inner


@kernel
def _judge(
    height: NDArray,
    pits: NDArray,
    missing: NDArray,
    at: NDArray,
    depths: NDArray,
    widths: NDArray,
    misfits: NDArray,
    margin: int,
    rings: NDArray,
    out: NDArray,
) -> None:
    _, rows, columns = height.shape
    for n in steps(len(at)):
        line, column = split(at[n], columns)
        image, row = split(line, rows)
        # The rise from the pit to each ring, in the pit's depths.
        mean = square = 0.0
        for ring in steps(len(_RADII)):
            stack, radius = height if ring < 3 else pits, _RADII[ring] * widths[n]
            mean = square = 0.0
            for k in steps(_PLACES):
                y, x = row + radius * _CIRCLE[0, k], column + radius * _CIRCLE[1, k]
                rise = (interpolate(stack, image, y, x) - stack[image, row, column]) / depths[n]
                rings[ring, k] = rise
                mean, square = mean + rise / _PLACES, square + rise * rise / _PLACES
        # A pore is what the height itself confirms, with an even rim among the pits.
        stub = misfits[n] + 2 * math.sqrt(abs(square - mean * mean)) > 1

        wall, across, deepest, way = -np.inf, 0, -np.inf, 0
        for k in steps(_HALF):
            lower = rings[0, k] if rings[0, k] < rings[0, k + _HALF] else rings[0, k + _HALF]
            if lower > wall:
                wall, across = lower, k
            # How deep a furrow runs through both outer rings, on both sides.
            through = np.inf
            for case in steps(8):
                ring, place = 1 + (case & 1), k + (case >> 1 & 1) * _HALF
                dip = (
                    rings[ring, split(place + (case & 4) - 2 + _PLACES, _PLACES)[1]]
                    - rings[ring, place]
                )
                through = dip if dip < through else through
            rings[3, k] = through
            if through > deepest:
                deepest, way = through, k
        # A furrow is walled on two sides, and open along it.
        along = split(across + _PLACES // 4, _HALF)[1]
        ahead, behind = rings[0, along] < 0.3, rings[0, along + _HALF] < 0.3
        stub |= (wall > 0.5) & ahead & behind | (wall > 1.5) & (ahead | behind)
        # At a crossing, a second furrow runs at least 45 degrees from the deepest.
        for k in steps(3, _HALF - 2):
            stub |= rings[3, split(way + k, _HALF)[1]] > 0.12

        # A pit at an edge may only reach into the map. A Gaussian centred on the very border
        # falls by a known share from one pixel to the next.
        within = edge = 0.0
        for k in steps(9):
            down, right = split(k, 3)
            i, j = clamp(row + down - 1, rows), clamp(column + right - 1, columns)
            value = pits[image, i, j]
            if _inner(pits, missing, image, i, j, np.intp(1)):
                within = -np.inf if k == 4 else value if value < within else within
            elif value < edge:
                edge = value
        out[0, n] = stub | (within >= math.exp(-1 / (widths[n] * widths[n])) * edge)
        out[1, n] = _inner(pits, missing, image, row, column, margin)


def find_stubs(
    height: NDArray,
    pits: NDArray,
    holes: Holes,
    at: NDArray,
    depths: NDArray,
    widths: NDArray,
    misfits: NDArray,
    margin: int,
) -> NDArray[np.bool_]:
    """Judge pits at flat indices of a stack, and give two rows.

    The first tells those that are a furrow, its end or a crossing, or are centred off the map. The
    second tells those with no hole or border within ``margin``.
    """
    out, rings = np.empty((2, len(at)), bool), np.empty((len(_RADII), _PLACES))
    missing = kernel_input(holes.missing if holes else holes.missing[:0], bool)
    _judge(height, pits, missing, at, depths, widths, misfits, margin, rings, out)
    return out
