"""Finding wrinkles in a height image."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from sklearn.utils import Bunch

from .._jit import inline, kernel
from .holes import Holes, label_pieces
from .inputs import as_height, millimetres, positive
from .loops import clamp, split, steps
from .sampling import interpolate, near, peak_offset
from .scale_space import climb, ladder
from .stacks import single_stack

MIN_WRINKLE_DEPTH = 0.015
# In mm: the sigmas searched, and the shortest line that is a wrinkle.
_SIGMAS = (0.07, 1.1)
_SHORTEST = 1.5
# In mm: the least stride of the test along a line, and how far a point that passes it vouches.
_STRIDE, _NEAR = 0.3, 0.5
# A furrow shallower than this share of its sigma has sides under 2.5 degrees, and is a swell.
_GENTLEST = 0.07
# How far from the centre line the shoulders are looked for, in sigmas of the profile.
_SHOULDERS = np.array([2.0, 2.5, 3.0, 3.5])
# A cubic spline's coefficient is a weighted sum of pixels, with weights under 1e-7 past this reach.
_SPLINE_REACH = 14
_SPLINE = 3**0.5 * (3**0.5 - 2) ** np.abs(np.arange(-_SPLINE_REACH - 2, _SPLINE_REACH + 2))


class Wrinkles(NamedTuple):
    """The centre lines of a stack of images, and each image's figures."""

    at: NDArray[np.intp]  # flat indices
    lengths: NDArray
    depths: NDArray
    directions: NDArray


@kernel
def _crests(best: NDArray, largest: np.float32, out: NDArray) -> int:
    """List the strong peaks across each furrow, one a row or column, and give their number."""
    _, count, rows, columns = best.shape
    found = 0
    for line in steps(count * rows):
        image, row = split(line, rows)
        for column in steps(columns):
            strength, sigma = best[0, image, row, column], best[1, image, row, column]
            # What peaks past the largest scale is a hollow of the face.
            if 0 < sigma < largest:
                right = 1 if best[2, image, row, column] > 0 else 0
                down = 1 - right
                if down <= row < rows - down and right <= column < columns - right:
                    before = best[0, image, row - down, column - right]
                    if before < strength >= best[0, image, row + down, column + right]:
                        out[found] = line * columns + column
                        found += 1
    return found


@inline
def _floor(stack: NDArray, image: int, row: int, column: int, right: int, shift: float) -> float:
    """Interpolate by a cubic spline, with the edges held, along a row or else down a column."""
    _, rows, columns = stack.shape
    t, sign = abs(shift), -1 if shift < 0 else 1
    # The B-spline's weights on the coefficients at -1, 0, 1 and 2.
    a, d = (1 - t) * (1 - t) * (1 - t) / 6, t * t * t / 6
    b = 2 / 3 - t * t + 3 * d
    c, value = 1 - a - b - d, 0.0
    for k in steps(2 * _SPLINE_REACH + 1):
        far = sign * (k - _SPLINE_REACH)
        i, j = clamp(row + far * (1 - right), rows), clamp(column + far * right, columns)
        weight = a * _SPLINE[k + 3] + b * _SPLINE[k + 2] + c * _SPLINE[k + 1] + d * _SPLINE[k]
        value += weight * stack[image, i, j]
    return value


@kernel
def _profile(
    filled: NDArray,
    marked: NDArray,
    best: NDArray,
    at: NDArray,
    pixel_size: float,
    min_depth: float,
    dips: NDArray,
    out: NDArray,
) -> None:
    """Write six rows for the points of the centre lines; ``dips`` is scratch for 11 numbers.

    They are a point's length; that again if it is a seed, and if it has a depth; the product of
    that and the depth; and this times the cosine and sine of twice the angle across the furrow.
    """
    _, rows, columns = filled.shape
    for n in steps(len(at)):
        line, column = split(at[n], columns)
        image, row = split(line, rows)
        sigma, plus = best[1, image, row, column], np.float64(best[2, image, row, column])
        cross, steep = np.float64(best[3, image, row, column]), 1 if plus > 0 else 0
        before = best[0, image, row - 1 + steep, column - steep]
        after = best[0, image, row + 1 - steep, column + steep]
        shift = peak_offset(before, best[0, image, row, column], after)
        y, x = row + shift * (1 - steep), column + shift * steep
        norm = math.sqrt(plus * plus + cross * cross) + 1e-300
        right = math.sqrt(0.5 * abs(1 + plus / norm))
        down = math.sqrt(0.5 * abs(1 - plus / norm)) * (-1.0 if cross < 0 else 1.0)
        stride = 2 * sigma if 2 * sigma * pixel_size > _STRIDE else _STRIDE / pixel_size

        # Seven dips along the furrow, and then the line between each pair of shoulders.
        shoulders = -np.inf
        for k in steps(len(dips)):
            along, far = ((k - 3) * stride, 2.0) if k < 7 else (0.0, _SHOULDERS[k - 7])
            dips[k] = 0
            for side in steps(-1, 2, 1 if k < 7 else 2):
                i = y + side * far * sigma * down - along * right
                j = x + side * far * sigma * right + along * down
                inside = (i >= 0) & (i <= rows - 1) & (j >= 0) & (j <= columns - 1)
                value = interpolate(filled if k < 7 else marked, image, i, j)
                dips[k] += (0.5 if side else -1.0) * value if inside | (k < 7) else np.nan
            shoulders = dips[k] if (k >= 7) & (dips[k] > shoulders) else shoulders
        # Interpolating in a straight line would lift the floor of a narrow furrow.
        depth = shoulders - _floor(filled, image, row, column, steep, shift)
        # A seed is where a furrow keeps its direction and depth for some way, to either side.
        least = 0.65 * dips[3]
        seed = (dips[0] > least) & (dips[1] > least) & (dips[2] > least)
        seed |= (dips[4] > least) & (dips[5] > least) & (dips[6] > least)
        seed &= (depth >= min_depth) & (depth >= _GENTLEST * sigma * pixel_size)
        length, measured = pixel_size / (right if steep else abs(down)), shoulders > -np.inf
        amount = length * depth if measured else 0.0
        out[0, n], out[1, n], out[2, n] = length, length * seed, length * measured
        out[3, n], out[4, n], out[5, n] = amount, amount * plus / norm, amount * cross / norm


def _pieces(at: NDArray, shape: tuple[int, ...]) -> NDArray[np.int32]:
    """Label the lines; a gap of one pixel, where a fine line crosses, does not end a wrinkle."""
    count, rows, columns = shape
    # Each pixel grows to a square of four, on images with a spare row and column.
    lines = at // columns
    places = at + lines + lines // rows * (columns + 1)
    bridged = np.zeros((count, rows + 1, columns + 1), bool)
    bridged.put(places + np.array([[0], [1], [columns + 1], [columns + 2]]), True)
    return label_pieces(bridged, corners=True).take(places)


def stack_wrinkles(
    filled: NDArray[np.float32], holes: Holes, pixel_size: float, min_depth: float, work: NDArray
) -> Wrinkles:
    """Do `find_wrinkles` on a stack whose holes are filled; ``work`` is scratch for six more."""
    scales, best, count = ladder(*_SIGMAS, pixel_size), work[2:], len(filled)
    # With the power 3/2, a Gaussian furrow peaks at its sigma.
    climb(filled, scales, scales**1.5, work, best=best, depth=0.6 * min_depth)
    at = np.empty(filled.size, np.intp)
    at = at[: _crests(best, np.float32(scales[-1]), at)].copy()
    gaps = holes
    if holes:
        # Lines run on through pinholes, but gain no length there.
        gaps = Holes(holes.shape, ndimage.grey_opening(holes.missing, (1, 3, 3)))
        at = at[~gaps.missing.take(at)]
    points, dips = np.empty((6, len(at))), np.empty(7 + len(_SHOULDERS))
    _profile(filled, gaps.marked(filled), best, at, pixel_size, float(min_depth), dips, points)
    seeds = at[points[1] > 0]
    if holes:
        points[:, holes.missing.take(at)] = 0

    # The grain of real skin joins into a net of short lines, which only this test cuts away.
    keep, piece = near(seeds, at, round(_NEAR / pixel_size), holes.shape), _pieces(at, holes.shape)
    keep &= (np.bincount(piece, points[1]) >= _SHORTEST)[piece]
    at, points = at[keep], points[:, keep]
    images = at // holes.size
    length, _, weight, amount, cos, sin = (np.bincount(images, part, count) for part in points)
    # Rows run against y, and a wrinkle runs square to the angle across it.
    directions = (90 - np.degrees(np.arctan2(sin, cos)) / 2) % 180 * (length > 0)
    return Wrinkles(at, length, amount / np.maximum(weight, 1e-300), directions)


def find_wrinkles(
    height: ArrayLike, pixel_size: float, *, min_depth: float = MIN_WRINKLE_DEPTH
) -> Bunch:
    """Find furrows at least 1.5 mm long, and up to about 2 mm wide at half their depth.

    Centre lines are the crests of the larger principal curvature, at the scale where it is
    strongest. Depth is read off the height, from the two shoulders down to the floor. A line counts
    where it keeps its direction and depth, which the net of the skin's grain does not.

    Parameters
    ----------
    height : array-like of shape (H, W)
        In mm, with the form removed; NaN where there is no surface.
    pixel_size : float
        The side of a pixel in mm.
    min_depth : float, default=0.015
        A wrinkle is at least this deep, in mm, for 1.5 mm of its length.

    Returns
    -------
    Bunch
        ``lines`` (H, W), True on the centre lines; their ``length`` in mm; ``depth``, the mean
        along them in mm; and ``direction``, in degrees anticlockwise from x, 0 to 180. Without
        wrinkles, all are 0.

    Examples
    --------
    >>> import numpy as np
    >>> from skface.relief import find_wrinkles
    >>> y, x = np.indices((80, 80)) * 0.05
    >>> found = find_wrinkles(-0.1 * np.exp(-((x - 2) ** 2) / (2 * 0.2**2)), 0.05)
    >>> round(found.depth, 2), round(found.length, 1), round(found.direction)
    (0.1, 4.0, 90)
    """
    image, pixel_size = as_height(height), millimetres(pixel_size)
    positive("min_depth", min_depth)
    filled, holes = single_stack(image)
    work, lines = np.empty((6, *filled.shape), np.float32), np.zeros(image.shape, bool)
    at, *figures = stack_wrinkles(filled, holes, pixel_size, min_depth, work)
    lines.put(at, True)
    length, depth, direction = (float(figure[0]) for figure in figures)
    return Bunch(lines=lines, length=length, depth=depth, direction=direction)
