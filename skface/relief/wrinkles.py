"""Finding wrinkles in a height image."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from sklearn.utils import Bunch

from .._jit import kernel
from .._lanes import clamp, split, steps
from .holes import Holes, label_pieces
from .inputs import as_height, millimetres, positive
from .sampling import near, sample
from .scale_space import climb, ladder, peak_offset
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
_SHOULDERS = np.array([(side * far, 0) for side in (1, -1) for far in (2.0, 2.5, 3.0, 3.5)])
# The floor and the two sides of a furrow, at seven strides along it.
_COURSE = np.array([(side, stride) for side in (0, 2, -2) for stride in range(-3, 4)], float)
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


@kernel
def _floors(stack: NDArray, at: NDArray, steep: NDArray, shifts: NDArray, out: NDArray) -> None:
    """Interpolate by cubic splines, with the edges held, a little along a row or down a column."""
    _, rows, columns = stack.shape
    for n in steps(len(at)):
        (line, column), t = split(at[n], columns), abs(shifts[n])
        (image, row), sign = split(line, rows), -1 if shifts[n] < 0 else 1
        down, right = sign * (1 - steep[n]), sign * steep[n]
        # The B-spline's weights on the coefficients at -1, 0, 1 and 2.
        a, d = (1 - t) * (1 - t) * (1 - t) / 6, t * t * t / 6
        b = 2 / 3 - t * t + 3 * d
        c = 1 - a - b - d
        value = 0.0
        for k in steps(2 * _SPLINE_REACH + 1):
            far = k - _SPLINE_REACH
            weight = a * _SPLINE[k + 3] + b * _SPLINE[k + 2] + c * _SPLINE[k + 1] + d * _SPLINE[k]
            value += (
                weight
                * stack[image, clamp(row + far * down, rows), clamp(column + far * right, columns)]
            )
        out[n] = value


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
    strength, sigmas, plus, cross = best.reshape(4, -1).take(at, axis=1)
    steep, angle = plus > 0, 0.5 * np.arctan2(cross, plus).astype(np.float64)
    step = np.where(steep, 1, holes.shape[2])
    shifts = peak_offset(best.take(at - step), strength, best.take(at + step)).astype(np.float64)
    (images, rows, columns), down, right = (
        np.unravel_index(at, holes.shape),
        np.sin(angle),
        np.cos(angle),
    )
    stride = np.maximum(2 * sigmas, _STRIDE / pixel_size)
    places = rows + shifts * ~steep, columns + shifts * steep
    frames = np.array([*places, down * sigmas, right * sigmas, -right * stride, down * stride])
    images = images.copy()

    # Depth runs from the line between the shoulders down to the floor; NaN if one is off the map.
    shoulders = sample(gaps.marked(filled), images, frames, _SHOULDERS, held=False)
    # Interpolating in a straight line would lift the floor of a narrow furrow.
    floors = np.empty(len(at), np.float32)
    _floors(filled, at, steep, shifts, floors)
    depths = np.fmax.reduce(shoulders[:4] + shoulders[4:]) / 2 - floors
    lengths = pixel_size / np.maximum(np.abs(down), right)
    if holes:
        lengths[holes.missing.take(at)] = 0

    # A seed is where a furrow keeps its direction and depth for some way, to either side.
    floor, left, right = sample(filled, images, frames, _COURSE).reshape(3, 7, len(at))
    course = (left + right) / 2 - floor
    seeds = np.maximum(course[:3].min(axis=0), course[4:].min(axis=0)) > 0.65 * course[3]
    seeds &= depths >= np.maximum(min_depth, _GENTLEST * sigmas * pixel_size)
    # The grain of real skin joins into a net of short lines, which only this test cuts away.
    keep, piece = (
        near(at[seeds], at, round(_NEAR / pixel_size), holes.shape),
        _pieces(at, holes.shape),
    )
    keep &= (np.bincount(piece, lengths * seeds) >= _SHORTEST)[piece]

    lengths *= keep
    measured = depths == depths
    weights = lengths * measured
    amounts = weights * np.where(measured, depths, 0)
    parts = lengths, weights, amounts, amounts * np.cos(2 * angle), amounts * np.sin(2 * angle)
    length, weight, amount, cos, sin = (np.bincount(images, part, count) for part in parts)
    # Rows run against y, and a wrinkle runs square to the angle across it.
    directions = (90 - np.degrees(np.arctan2(sin, cos)) / 2) % 180 * (length > 0)
    return Wrinkles(at[keep], length, amount / np.maximum(weight, 1e-300), directions)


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
