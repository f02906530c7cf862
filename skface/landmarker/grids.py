"""A scan at the two spacings that the landmarker reads: 4 mm to search, 1 mm to refine."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._jit import exact_kernel, kernel_input
from .._lanes import LANES, floats_at, upto
from ..geometry import RangeScan
from ..landmarks import fill_holes, resample_scan
from ..landmarks.cleaning import bridge, bridge_room, cleaned

COARSE, FINE = 4.0, 1.0
# Millimetres about the landmarks that the patches reach.
MARGIN = 42.0
# Millimetres that a spike stands out among pixels of 1 mm.
SPIKE, KEEP_SPIKES = 5.0, -1.0
_FAR = np.float32(-1e30)
_MAX_GAP = 4
WHOLE = np.s_[0:, 0:]
_UNUSED = np.empty(0, np.float32)
# Arguments with which :func:`halve` does nothing.
NO_HALVING = kernel_input(_UNUSED[None]), 0, 0.0, 0, bridge_room(0), _UNUSED, _UNUSED


def _grid(height: NDArray[np.float32], spacing: float, origin: tuple[float, float]) -> RangeScan:
    """Wrap what comes from a checked scan. Checking it again would hand over the GIL twice."""
    scan = object.__new__(RangeScan)
    vars(scan).update(height=height, color=None, spacing=spacing, origin=origin)
    return scan


@exact_kernel
def halve(z: Any, times: int, jump: float, max_gap: int, room: Any, between: Any, out: Any) -> None:
    """Halve some times into a flat ``out``, by way of ``between``, then bridge gaps."""
    (n_rows, stride), start, free = z.shape, np.intp(z.ctypes.data), np.intp(between.ctypes.data)
    for time in upto(times):
        source, limit = start, np.float32(jump * (1 << time))
        start = free if time + 1 < times else np.intp(out.ctypes.data)
        n_rows, n_columns = n_rows // 2, stride // 2
        for row in upto(n_rows):
            one = floats_at(source + 4 * 2 * row * stride)
            two = floats_at(source + 4 * (2 * row + 1) * stride)
            target = floats_at(start + 4 * row * n_columns)
            for x in upto(n_columns):
                a, b, c, d = one[2 * x], one[2 * x + 1], two[2 * x], two[2 * x + 1]
                a, b = a if a > _FAR else _FAR, b if b > _FAR else _FAR
                c, d = c if c > _FAR else _FAR, d if d > _FAR else _FAR
                upper, lower = a if a > b else b, c if c > d else d
                first, p = upper if upper > lower else lower, lower if upper > lower else upper
                upper, lower = b if a > b else a, d if c > d else c
                q = upper if upper > lower else lower
                second, third = p if p > q else q, q if p > q else p
                value = np.float32(0.5) * (p + q) if second - third < limit else second
                value = value if second > _FAR else first
                target[x] = value if first > _FAR else np.float32(np.nan)
        stride, free = n_columns, free + 4 * n_rows * n_columns
    if max_gap:
        bridge(out, stride, max_gap, room)


def _halving(scan: RangeScan, spacing: float, max_gap: int) -> tuple[RangeScan, tuple[Any, ...]]:
    """Give the scan halved while that is not too coarse, once :func:`halve` has the arguments too.

    Halving takes the median of each 2 x 2 pixels or, across an edge, of its nearer side. Gaps are
    bridged only if it ends at ``spacing``.
    """
    step, (x, y), (n_rows, n_columns), times = scan.spacing, scan.origin, scan.height.shape, 0
    while step <= 0.6 * spacing and n_rows > 1 and n_columns > 1:
        n_rows, n_columns, times = n_rows // 2, n_columns // 2, times + 1
        step, x, y = 2 * step, x + step / 2, y - step / 2
    if not times:
        return _grid(scan.height, step, (x, y)), NO_HALVING
    z, out = kernel_input(scan.height), np.empty(n_rows * n_columns + LANES, np.float32)
    height = out[:-LANES].reshape(n_rows, n_columns)
    room = bridge_room(height.size), np.empty(z.size // 3, np.float32)
    work = z, times, 6 * scan.spacing, max_gap * (step == spacing), *room, out
    return _grid(height, step, (x, y)), work


def _resampled(scan: RangeScan, spacing: float) -> RangeScan:
    halved, work = _halving(scan, spacing, 0)
    halve(*work)
    return resample_scan(halved, spacing)


def box_about(scan: RangeScan, points: NDArray[Any], margin: float = MARGIN) -> tuple[slice, slice]:
    """Give the rows and columns, at least one of each, within ``margin`` mm of ``points``."""
    (x, y), (xs, ys, _) = scan.origin, points.reshape(-1, 3).T.tolist()
    n_rows, n_columns = scan.height.shape
    top, left = (y - max(ys) - margin) / scan.spacing, (min(xs) - x - margin) / scan.spacing
    bottom, right = (y - min(ys) + margin) / scan.spacing, (max(xs) - x + margin) / scan.spacing
    top, left = min(max(int(top), 0), n_rows - 1), min(max(int(left), 0), n_columns - 1)
    return slice(top, max(int(bottom), top) + 1), slice(left, max(int(right), left) + 1)


def crop(scan: RangeScan, box: tuple[slice, slice]) -> RangeScan:
    """Give a view of some rows and columns, without colour."""
    (x, y), step = scan.origin, scan.spacing
    return _grid(scan.height[box], step, (x + box[1].start * step, y - box[0].start * step))


def window(scan: RangeScan, points: NDArray[Any], margin: float = MARGIN) -> RangeScan:
    """Give the part of a scan within ``margin`` mm of the box about ``points``, without colour."""
    return crop(scan, box_about(scan, points, margin))


def fine_grid(scan: RangeScan, box: tuple[slice, slice] = WHOLE) -> RangeScan:
    """Give a part of the scan at 1 mm without spikes. Holes stay: patches say what is unseen."""
    if scan.spacing < FINE:
        scan, box = _resampled(crop(scan, box), FINE), WHOLE
    # A nose stands out like a spike among large pixels.
    height = cleaned(scan.height[box[0]], SPIKE * scan.spacing**2, columns=box[1])
    return resample_scan(_grid(height, scan.spacing, crop(scan, box).origin), FINE)


def fine_to_be(
    scan: RangeScan, box: tuple[slice, slice] | None
) -> tuple[tuple[Any, ...], NDArray[np.float32], tuple[float, float]]:
    """Give what :func:`fill_patches` needs to make a :func:`fine_grid`, its heights and origin.

    Without a ``box``, the scan is one already.
    """
    if box is not None and scan.spacing == FINE:
        # Only the spikes stand between this and a fine grid, and the kernel removes them.
        (rows, columns), (x, y) = box, scan.origin
        z = np.empty(scan.height[box].shape, np.float32)
        raw = kernel_input(scan.height[rows]), columns.start, SPIKE, z.ravel()
        z.flags.writeable = False
        return raw, z, (x + columns.start, y - rows.start)
    fine = scan if box is None else fine_grid(scan, box)
    z = kernel_input(fine.height)
    return (z, 0, KEEP_SPIKES, _UNUSED), z, fine.origin


def coarse_to_be(scan: RangeScan) -> tuple[RangeScan, tuple[Any, ...]]:
    """Give :func:`coarse_grid`, and the arguments with which :func:`halve` is still to fill it.

    That lets the search do so in its own call without the GIL.
    """
    halved, work = _halving(scan, COARSE, _MAX_GAP)
    if halved.spacing == COARSE and work is not NO_HALVING:
        return halved, work
    halve(*work)
    height = fill_holes(resample_scan(halved, COARSE).height, _MAX_GAP)
    return _grid(height, COARSE, halved.origin), NO_HALVING


def coarse_grid(scan: RangeScan) -> RangeScan:
    """Give the scan at 4 mm with small holes closed, where they would look like deep pits."""
    coarse, work = coarse_to_be(scan)
    halve(*work)
    return coarse
