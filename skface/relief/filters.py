"""Gaussian derivatives of tangent images, at any scale, from pixels inside a window alone.

The fine scales, which are most of the work, never reach past a window's edge. A window cut from
a filtered face therefore equals the filtered window. Coarse scales would lose too much of a
window that way, so they run on its own small pyramid, with the edges held.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from .._jit import inline, kernel_input
from .._lanes import LANES, clamp, load, load_row, prefetch, singles, steps, store

# A level of the pyramid serves a scale that leaves at least this much blur to do, in its pixels.
_LEAST_BLUR = 0.85
_LEAST_SIDE = 4
BUFFER_PLANES = 10


class Plan(NamedTuple):
    """How one scale is computed for windows of one shape."""

    level: int
    taps: NDArray[np.float32]  # (4, n): smoothing and derivative, for rows and then for columns
    margin: int  # of held edges
    shape: tuple[int, int]  # of the part of a window that has a response
    sigma: float  # in pixels of the level


def _taps(variance: float, radius: int) -> tuple[NDArray, NDArray]:
    """Give Gaussian taps that blur by just ``variance``, although they are few."""
    x = np.arange(-radius, radius + 1.0)

    def bell(width: float) -> NDArray:
        return np.exp(-0.5 * (x / width) ** 2)

    def fitted(power: int, ratio: float) -> NDArray:
        def excess(width: float) -> float:
            return float(bell(width) @ x ** (power + 2) / (bell(width) @ x**power) - ratio)

        if excess(0.2) >= 0 or excess(50.0) <= 0:
            return bell(0.2 if excess(0.2) >= 0 else 50.0)
        return bell(brentq(excess, 0.2, 50.0))

    smooth, slope = fitted(0, variance), x * fitted(2, 3 * variance)
    return smooth / smooth.sum(), slope / (slope @ x)


@lru_cache(maxsize=1024)
def plan_scale(sigma: float, shape: tuple[int, int], filled: bool = False) -> Plan | None:
    """Plan a total blur of ``sigma`` pixels; None if windows of this shape are too small."""
    # A pixel is a box itself. Filled windows were also integrated and differenced again.
    level, sides, done = 0, np.array(shape), np.full(2, 1 / 12 + filled / 4)
    while sigma**2 - (4**level / 3) >= (_LEAST_BLUR * 2 ** (level + 1)) ** 2:
        done += 4**level * np.where(sides % 2, 0.5, 0.25)
        level, sides = level + 1, sides // 2
    left = np.maximum(sigma**2 - done, 0) / 4**level
    radius = max(1, int(np.ceil(2.2 * np.sqrt(left.max()) - 0.3)))
    margin = radius if level or filled else 0
    rows, columns = (sides + 2 * (margin - radius)).tolist()
    if min(rows, columns) < _LEAST_SIDE:
        return None
    taps = kernel_input(np.vstack([_taps(variance, radius) for variance in left]))
    return Plan(level, taps, margin, (rows, columns), sigma / 2**level)


@inline
def filter_rows(
    planes: NDArray, image: int, top: int, stop: int, taps: NDArray, margin: int, buffer: NDArray
) -> None:
    """Filter a strip of both tangents; the response at a pixel is of the taps that start there.

    ``buffer`` is (`BUFFER_PLANES`, rows, a padded row and two more vectors). Its first planes get
    u and v, then their derivatives by column, then those by row.
    """
    _, count, rows, columns = planes.shape
    pitch, span = buffer.shape[2], buffer.shape[1] * buffer.shape[2]
    for row in steps(top, stop):
        for x in steps(0, columns, LANES):
            u = v = uy = vy = singles(0)
            for k in steps(taps.shape[1]):
                start = (image * rows + clamp(row + k - margin, rows)) * columns
                first = load_row(planes, start, x, columns, 0)
                second = load_row(planes, start + count * rows * columns, x, columns, 0)
                u, v = u + taps[0, k] * first, v + taps[0, k] * second
                uy, vy = uy + taps[1, k] * first, vy + taps[1, k] * second
            at = 6 * span + (row - top) * pitch + LANES + x
            store(buffer, at, u)
            store(buffer, at + span, v)
            store(buffer, at + 2 * span, uy)
            store(buffer, at + 3 * span, vy)
    for k in steps(6, BUFFER_PLANES if margin else 0):
        for row in steps(stop - top):
            at = k * span + row * pitch
            store(buffer, at, singles(buffer[k, row, LANES]))
            store(buffer, at + LANES + columns, singles(buffer[k, row, LANES + columns - 1]))
    for row in steps(stop - top):
        ahead = (image * rows + stop + row + taps.shape[1] - 1 - margin) * columns - row * pitch
        for x in steps(row * pitch, row * pitch + columns, LANES):
            # The next strip comes from memory in the meantime.
            prefetch(planes, ahead + x)
            prefetch(planes, ahead + x + count * rows * columns)
            u = v = ux = vx = uy = vy = singles(0)
            for k in steps(taps.shape[1]):
                at, smooth, slope = 6 * span + x + LANES - margin + k, taps[2, k], taps[3, k]
                first, second = load(buffer, at), load(buffer, at + span)
                u, v = u + smooth * first, v + smooth * second
                ux, vx = ux + slope * first, vx + slope * second
                uy += smooth * load(buffer, at + 2 * span)
                vy += smooth * load(buffer, at + 3 * span)
            store(buffer, x, u)
            store(buffer, x + span, v)
            store(buffer, x + 2 * span, ux)
            store(buffer, x + 3 * span, vx)
            store(buffer, x + 4 * span, uy)
            store(buffer, x + 5 * span, vy)
