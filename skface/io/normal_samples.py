"""The sample of a normal map by which it is judged, and the counts that are taken over it."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._jit import exact_kernel
from .curl import REGIONS_A_SIDE, Floats, Stars

# The bounds that ``_tally`` counts against, in the precision of the pixels.
_BLEND, _DISC, _GREY, _NEAR, _EXACT, _DARK, _AWAY, _ONE = np.array(
    [0.4, 1.1, 0.03, 0.06, 0.015, -0.7, -0.1, 1], np.float32
)


class Sample(NamedTuple):
    """``(m, C)`` stored values, and the ``(5, n)`` rows of them that make each star."""

    values: Floats
    stars: Stars

    def centres(self) -> Floats:
        """Give the ``(n, C)`` values in the middle of the stars."""
        return self.values.take(self.stars[0], axis=0)


# The maps in a folder are mostly of one size.
@lru_cache(maxsize=4)
def _spread(
    height: int, width: int, size: int, reach: int
) -> tuple[NDArray[np.intp], NDArray[np.uint16]]:
    """Give ``(5, n)``: pixels, and those above, below, left and right; and the pixels' columns."""
    if height * width <= size:
        places = np.arange(height * width)
    else:
        # One pixel from each stretch, at an irrational step, so that no pattern is aliased.
        k = np.arange(size)
        places = ((k + k * 0.6180339887 % 1) * (height * width / size)).astype(np.intp)
    row, column = np.divmod(places, width)
    inner = (row >= reach) & (row < height - reach) & (column >= reach) & (column < width - reach)
    around = places + reach * np.array([[0], [-width], [width], [-1], [1]]) * inner
    # NumPy's stable sort of short integers takes linear time.
    return around, column.astype(np.uint16)


def _places(
    height: int, width: int, size: int, reach: int, mask: NDArray[np.bool_] | None = None
) -> tuple[NDArray[np.intp] | None, Stars]:
    """Give the pixels to read, or None for all, and the stars among them, region by region."""
    around, columns = _spread(height, width, size, reach)
    kept = np.arange(len(columns)) if mask is None else np.flatnonzero(mask.take(around[0]))
    bands = np.array_split(kept, REGIONS_A_SIDE)
    order = np.concatenate([band[columns[band].argsort(kind="stable")] for band in bands])
    around = around.take(order, axis=1)
    # In a small map the stars overlap, and each pixel is decoded once for them all.
    if height * width <= around.size:
        return None, around.astype(np.uint32)
    return around.reshape(-1), np.arange(around.size, dtype=np.uint32).reshape(5, -1)


_usual_places = lru_cache(maxsize=4)(_places)


def take_sample(
    stored: NDArray[Any], mask: NDArray[np.bool_] | None, size: int, reach: int = 1
) -> Sample:
    """Take up to ``size`` stars with arms ``reach`` long, whose centres are known and unmasked."""
    height, width = stored.shape[:2]
    wanted = height, width, size, reach
    read, stars = _usual_places(*wanted) if mask is None else _places(*wanted, mask)
    pixels = stored.reshape(height * width, -1)
    with np.errstate(over="ignore", invalid="ignore"):
        values = (pixels if read is None else pixels.take(read, axis=0)).astype(np.float32)
    if mask is not None:
        values[np.flatnonzero(~(mask if read is None else mask.take(read)))] = np.nan
    if stored.dtype in (np.uint8, np.uint16):
        return Sample(values, stars)
    if not (values.min(initial=0) > -1e9 and values.max(initial=0) < 1e9):
        values[~(np.abs(values) < 1e9)] = np.nan
        known = np.isfinite(values @ np.ones(values.shape[1], np.float32))
        stars = stars.compress(known.take(stars[0]), axis=1)
    return Sample(values, stars)


class Shares(NamedTuple):
    """The parts of a sample's surface that pass each test of ``_tally``, and its mean x."""

    in_disc: float
    grey: float
    near_unit: float
    exact_unit: float
    dark_blue: float
    same_blue: float
    away: float
    mean_x: float


@exact_kernel
def _tally(
    values: Floats,
    normals: Floats,
    stars: Stars,
    scale: np.float32,
    offset: np.float32,
    inner: bool,
    kept: NDArray[np.intp],
    planes: Floats,
) -> tuple[int, tuple[float, ...]]:
    """Fill ``kept`` and ``planes``; give how far, and the sums for ``Shares``."""
    n = in_disc = grey = near = exact = dark = same = away = 0
    sum_x = 0.0
    for i in range(len(kept)):
        at = stars[0, i]
        x, y = values[at, 0] * scale + offset, values[at, 1] * scale + offset
        z, across = values[at, -1] * scale + offset, x * x + y * y
        length, right = math.sqrt(across + z * z), normals[at, 0]
        known = (length > _BLEND) | (not inner)
        for k in range(5 if inner else 1):
            known &= not math.isnan(normals[stars[k, i], 0])
        if known:
            kept[n], planes[0, n], planes[1, n], planes[2, n] = i, x, y, z
            planes[3, n], planes[4, n], error = across, length, abs(length - _ONE)
            in_disc += across < _DISC
            grey += (abs(x - y) < _GREY) & (abs(x - z) < _GREY)
            near += error < _NEAR
            exact += error < _EXACT
            dark += z < _DARK
            same += z == planes[2, 0]
            away += normals[at, 2] < _AWAY
            sum_x += right
            n += 1
    return n, (in_disc, grey, near, exact, dark, same, away, sum_x)


def find_surface(
    sample: Sample, normals: Floats, scale: float, offset: float, inner: bool = False
) -> tuple[NDArray[np.intp], Floats, Shares]:
    """Give the stars whose centres have ``normals``, five planes of those centres, and shares.

    The planes are x, y and z before normalising, x^2 + y^2, and the length. ``inner`` leaves out
    short vectors, and stars with an arm on the background.
    """
    values, stars = sample
    kept, planes = np.empty(stars.shape[1], np.intp), np.empty(stars.shape, np.float32)
    n, sums = _tally(
        values, normals, stars, np.float32(scale), np.float32(offset), inner, kept, planes
    )
    return kept[:n], planes[:, :n], Shares(*(total / (n or 1) for total in sums))
