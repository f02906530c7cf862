"""Spikes, small holes, noise and the grid of a range scan."""

from copy import copy
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._jit import brief_kernel, exact_inline, exact_kernel, kernel_input
from .._lanes import LANES, greater, lane_bits, lesser, load, lowest_bit, steps, store, upto
from ..geometry import RangeScan
from .framing import FIRST_COLUMN, frame
from .intrinsics import in_order, load_pair

# Pixels from a point to the ring that it is compared with: spikes up to this wide are found.
RING = np.intp(3)
# The margins of the other frames.
_NO_MARGIN, _NEIGHBOURS = np.arange(2)
_MAX_PIXELS = 2**25
_EVERY_LANE = 2**LANES - 1
_NAN = np.float32(np.nan)


def clean_scan(
    scan: RangeScan, *, spacing: float = 1.0, spike: float = 5.0, max_gap: float = 20.0
) -> RangeScan:
    """Remove spikes, fill small holes, take a 3 x 3 median and resample.

    Parameters
    ----------
    scan : RangeScan
    spacing : float, default=1.0
        Millimetres a pixel of the result, which may have up to 33 million pixels.
    spike : float, default=5.0
        Millimetres that a spike stands out; scaled up for pixels larger than 1 mm.
    max_gap : float, default=20.0
        The widest hole that is filled, in millimetres.

    Returns
    -------
    RangeScan
        In the same frame.

    Examples
    --------
    >>> import numpy as np
    >>> from skface import RangeScan
    >>> from skface.landmarks import clean_scan
    >>> height = np.zeros((20, 20))
    >>> height[5, 5], height[12, 12] = 80, np.nan
    >>> float(np.abs(clean_scan(RangeScan(height)).height).max())
    0.0
    """
    if not isinstance(scan, RangeScan):
        raise ValueError(
            f"scan is of type {type(scan).__name__}; pass a RangeScan (see render_scan for meshes)."
        )
    _check_length("spike", spike)
    _check_length("max_gap", max_gap, zero=True)
    height = cleaned(scan.height, spike * max(scan.spacing, 1), int(max_gap / scan.spacing), True)
    if np.isnan(depth_up_to(height, 0.0)):
        raise ValueError(
            "the scan has no surface, only NaN or stray points; pass heights in millimetres, with "
            "NaN only where there is no surface."
        )
    # A new RangeScan would check every pixel again.
    clean = copy(scan)
    object.__setattr__(clean, "height", height)
    return resample_scan(clean, spacing)


def depth_up_to(height: NDArray[np.float32], enough: float) -> float:
    """Give the range of the heights, NaN if there are none; stop looking once it is ``enough``."""
    return _depth(kernel_input(height).ravel(), enough)


def remove_spikes(height: ArrayLike, threshold: float = 5.0) -> NDArray[np.float32]:
    """Blank the pixels that stand above, or below, nearly all of a ring of 8 around them.

    The ring is 3 pixels away. Slopes and steps of any size are kept; lone specks are not.

    Parameters
    ----------
    height : array-like of shape (H, W)
    threshold : float, default=5.0
        How far a spike stands out, in the unit of ``height``.

    Returns
    -------
    ndarray of shape (H, W)
        NaN at the spikes.

    Examples
    --------
    >>> import numpy as np
    >>> from skface.landmarks import remove_spikes
    >>> height = np.zeros((9, 9))
    >>> height[4, 4] = 30
    >>> np.argwhere(np.isnan(remove_spikes(height)))
    array([[4, 4]])
    """
    _check_length("threshold", threshold)
    return cleaned(_heights(height), threshold=threshold)


def fill_holes(height: ArrayLike, max_gap: int = 10) -> NDArray[np.float32]:
    """Bridge short gaps linearly along rows and columns, averaging where both apply.

    Parameters
    ----------
    height : array-like of shape (H, W)
    max_gap : int, default=10
        The longest gap that is bridged, in pixels.

    Returns
    -------
    ndarray of shape (H, W)

    Examples
    --------
    >>> import numpy as np
    >>> from skface.landmarks import fill_holes
    >>> fill_holes([[0, np.nan, np.nan, 3, np.nan]])
    array([[ 0.,  1.,  2.,  3., nan]], dtype=float32)
    """
    _check_length("max_gap", max_gap, zero=True)
    return cleaned(_heights(height), max_gap=int(max_gap))


def median_filter(height: ArrayLike) -> NDArray[np.float32]:
    """Take the median of each 3 x 3 window, leaving missing pixels missing.

    A missing neighbour and the one opposite it are both left out, so that a slope keeps its height
    beside a hole.

    Parameters
    ----------
    height : array-like of shape (H, W)

    Returns
    -------
    ndarray of shape (H, W)

    Examples
    --------
    >>> from skface.landmarks import median_filter
    >>> float(median_filter([[1, 2, 3], [4, 50, 6], [7, 8, 9]])[1, 1])
    6.0
    """
    return cleaned(_heights(height), median=True)


def resample_scan(scan: RangeScan, spacing: float = 1.0) -> RangeScan:
    """Put a scan on a grid of another spacing: heights bilinearly, colour by the nearest pixel.

    Parameters
    ----------
    scan : RangeScan
    spacing : float, default=1.0
        Millimetres a pixel.

    Returns
    -------
    RangeScan
        With the same origin; ``scan`` itself if it has that spacing already.

    Examples
    --------
    >>> from skface import RangeScan
    >>> from skface.landmarks import resample_scan
    >>> resample_scan(RangeScan([[0, 4]], spacing=2)).height
    array([[0., 2., 4.]], dtype=float32)
    """
    _check_length("spacing", spacing)
    if spacing == scan.spacing:
        return scan
    step = spacing / scan.spacing
    n_rows, n_columns = (int((size - 1 + 1e-6) / step) + 1 for size in scan.height.shape)
    if n_rows * n_columns > _MAX_PIXELS:
        raise ValueError(
            f"at {spacing:g} mm a pixel the scan would be {n_rows} x {n_columns}, which is too "
            "large; pass its spacing in millimetres, or crop it."
        )
    height = np.empty((n_rows, n_columns), np.float32)
    _bilinear(kernel_input(scan.height), step, height)
    color = scan.color
    if color is not None:
        rows, columns = ((np.arange(size) * step + 0.5).astype(np.intp) for size in height.shape)
        color = color.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
    return RangeScan(height, color, spacing, scan.origin)


def _check_length(name: str, value: Any, zero: bool = False) -> None:
    if not (isinstance(value, Real) and (0 < float(value) < 1e9 or (zero and value == 0))):
        raise ValueError(f"{name} is {value!r}; pass a length {'from' if zero else 'above'} 0.")


def _heights(height: Any) -> NDArray[np.float32]:
    return RangeScan(height).height


def cleaned(
    height: NDArray[np.float32],
    threshold: float = -1,
    max_gap: int = 0,
    median: bool = False,
    columns: slice = slice(None),
) -> NDArray[np.float32]:
    """Take the steps that are asked for in one call, which leaves the GIL to other threads."""
    left, right, _ = columns.indices(height.shape[1])
    out = np.empty(len(height) * (right - left) + LANES, np.float32)
    result = out[:-LANES].reshape(len(height), -1)
    images, room = (kernel_input(height), left, kernel_input(result)), bridge_room(result.size)
    _clean(*images, np.float32(threshold), max_gap, median, room, out)
    return result


def bridge_room(size: int) -> NDArray[np.intp]:
    """Give the room that :func:`bridge` works in."""
    return np.empty(size // LANES + 2, np.intp)


@exact_kernel
def _clean(
    height: Any,
    left: int,
    result: Any,
    threshold: Any,
    max_gap: int,
    median: bool,
    room: Any,
    out: Any,
) -> None:
    """Write into ``out``, of which ``result`` is a view as an image."""
    n_rows, n_columns = result.shape
    if threshold >= 0:
        flat = frame(height, left, n_columns, RING, _NAN)
        despike(flat, threshold, n_rows, n_columns, out)
    else:
        flat = frame(height, left, n_columns, _NO_MARGIN, _NAN)
        for at in steps(0, result.size, LANES):
            store(out, at, load(flat, at))
    if max_gap:
        bridge(out, n_columns, max_gap, room)
    if median:
        flat = frame(result, FIRST_COLUMN, n_columns, _NEIGHBOURS, _NAN)
        _median_of_nine(flat, n_rows, n_columns, out)


@brief_kernel
def _depth(heights: Any, enough: float) -> float:
    low, high = np.inf, -np.inf
    # From the middle, where a face is; negative indices are the second half.
    for index in steps(-(len(heights) // 2), len(heights) - len(heights) // 2):
        z = heights[index]
        low, high = z if z < low else low, z if z > high else high
        if high - low >= enough:
            break
    return high - low if high >= low else np.nan


@exact_inline
def despike(flat: Any, threshold: Any, n_rows: int, n_columns: int, out: Any) -> None:
    """Do the work of :func:`remove_spikes`, on an image in a frame of RING missing pixels."""
    stride = n_columns + 2 * RING
    for row in upto(n_rows):
        for column in upto(n_columns):
            at = row * stride + column
            z = flat[np.uintp(at + RING * stride + RING)]
            present = as_high = as_low = np.float32(0)
            for cell in (0, 1, 2, 3, 5, 6, 7, 8):
                near = flat[np.uintp(at + RING * (cell // 3 * stride + cell % 3))]
                present += np.float32(near == near)
                as_high += np.float32(near >= z - threshold)
                as_low += np.float32(near <= z + threshold)
            kept = (np.float32(5) * as_high > present) & (np.float32(5) * as_low > present)
            out[np.uintp(row * n_columns + column)] = z if kept else _NAN


@exact_inline
def _median_of_nine(flat: Any, n_rows: int, n_columns: int, out: Any) -> None:
    stride = n_columns + 2
    for row in steps(n_rows):
        for column in steps(0, n_columns, LANES):
            at = (row + 1) * stride + column + 1
            z = load(flat, at)
            # A broken pair counts as the centre twice over.
            a, i = load_pair(flat, at, stride + 1, z)
            b, h = load_pair(flat, at, stride, z)
            c, g = load_pair(flat, at, stride - 1, z)
            d, f = load_pair(flat, at, 1, z)
            # Of three triples, take the largest low, the middle middle and the smallest high.
            first, second, third = in_order(a, b, c), in_order(d, z, f), in_order(g, h, i)
            low = greater(greater(first[0], second[0]), third[0])
            centre = in_order(first[1], second[1], third[1])[1]
            high = lesser(lesser(first[2], second[2]), third[2])
            # z - z hands on a missing centre. What overruns a row, the next row overwrites.
            store(out, row * n_columns + column, in_order(low, centre, high)[1] + (z - z))


@exact_inline
def bridge(height: Any, n_columns: int, max_gap: int, missing: Any) -> None:
    """Fill a flat image that is LANES too long, in place. Each gap is found by its far end."""
    size, n_words = len(height) - LANES, len(missing) - 1
    # A word has a bit for each of LANES pixels.
    for word in steps(n_words):
        z = load(height, word * LANES)
        missing[word] = lane_bits(z == z) ^ _EVERY_LANE
    for step in (1, n_columns):
        skip, shift = step // LANES, step % LANES
        for word in steps(n_words - skip):
            beyond = missing[np.uintp(word + skip)] | missing[np.uintp(word + skip + 1)] << LANES
            ends = missing[word] & ~(beyond >> shift)
            while ends:
                stop, ends = word * LANES + lowest_bit(ends) + step, ends & ends - 1
                # Pixels before the far end, in its column or its row.
                room = stop // n_columns if step == n_columns else stop % n_columns
                span, limit = 2, 0 if stop >= size else room if room <= max_gap else max_gap + 1
                while span <= limit:
                    at = stop - span * step
                    if not missing[at // LANES] >> at % LANES & 1:
                        slope = (height[at] - height[stop]) / span
                        for back in steps(1, span):
                            old, new = height[stop - back * step], height[stop] + back * slope
                            height[stop - back * step] = (old + new) / 2 if old == old else new
                        break
                    span += 1


@exact_kernel
def _bilinear(height: Any, step: float, out: Any) -> None:
    """Where one of the four corners is missing, the nearest corner stands alone."""
    last_row, last_column = height.shape[0] - 1, height.shape[1] - 1
    for row in steps(out.shape[0]):
        top = np.intp(row * step)
        down, bottom = row * step - top, top + (top < last_row)
        for column in steps(out.shape[1]):
            left = np.intp(column * step)
            across, right = column * step - left, left + (left < last_column)
            upper = height[top, left] + across * (height[top, right] - height[top, left])
            lower = height[bottom, left] + across * (height[bottom, right] - height[bottom, left])
            z = upper + down * (lower - upper)
            nearest = height[bottom if down >= 0.5 else top, right if across >= 0.5 else left]
            out[row, column] = z if z == z else nearest
