"""Statistics of slope and curvature inside windows, at one scale."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._jit import inline, kernel
from .._lanes import (
    LANES,
    aligned,
    clamp,
    greater,
    lane_numbers,
    load,
    load_row,
    magnitude,
    padded,
    prefetch,
    root,
    steps,
    store_row,
    where,
)
from .filters import BUFFER_PLANES, Plan, filter_rows
from .intrinsics import add_to
from .planes import N_MOMENTS, add_moments, fit_planes, flush

# With k1 >= k2 the principal curvatures, positive in hollows; negative values count as 0.
CHANNELS = (
    "hollow",  # k1
    "pit",  # k2
    "ridge",  # -k2
    "bump",  # -k1
    "furrow",  # k1 - |k2|
    "along",  # the curvature along the window's main direction, which wrinkles leave alone
    "slope_across",
    "slope_along",
)
POWERS = (1, 2, 4, 8)
STATISTICS = (
    *(f"{channel}_p{power}" for channel in CHANNELS for power in POWERS),
    "along_rms",
    "curl_rms",
    "alignment",
    "coherence",
)
# After the moments of the planes come five sums for the main direction, eight products of the
# Hessian's parts, and the powers.
_LEAN, _PRODUCTS, _POWERS = N_MOMENTS, N_MOMENTS + 5, N_MOMENTS + 13
N_SUMS = _POWERS + len(POWERS) * len(CHANNELS)
_ROOTS = np.tile(1 / np.array(POWERS), len(CHANNELS))
# Pixels filtered at a time for each window across the image: the strip stays in the first caches.
_STRIP = 1024
# Slopes below this are rounding error, which ratios must not blow up.
_FLOOR = 1e-4


@inline
def _powers(value: Any) -> Any:
    first = greater(value, 0)
    second = first * first
    fourth = second * second
    return first, second, fourth, fourth * fourth


@inline
def _find_direction(sums: NDArray, window: int) -> None:
    """Replace the sums for the main direction by the cosine and sine of it, and of twice it."""
    ux, uy, vx, vy = sums[window, 7], sums[window, 8], sums[window, 10], sums[window, 11]
    # The plane's own curvature is taken out of the sums.
    mean = 0.5 * (vy - ux)
    rest = sums[window, _LEAN] - sums[window, 0] * mean
    cos = sums[window, _LEAN + 3] - mean * sums[window, _LEAN + 1] + 0.5 * (vy + ux) * rest
    sin = sums[window, _LEAN + 4] - mean * sums[window, _LEAN + 2] - 0.5 * (uy - vx) * rest
    norm = math.sqrt(cos * cos + sin * sin) + 1e-20
    sums[window, _LEAN] = math.sqrt(0.5 * abs(1 + cos / norm))
    sums[window, _LEAN + 1] = math.sqrt(0.5 * abs(1 - cos / norm)) * (1.0 if sin > 0 else -1.0)
    sums[window, _LEAN + 2], sums[window, _LEAN + 3] = cos / norm, sin / norm


@inline
def _pool_rows(
    planes: NDArray,
    corners: NDArray,
    window: int,
    top: int,
    stop: int,
    held: bool,
    fitted: bool,
    buffer: NDArray,
    tally: NDArray,
    curvature: NDArray,
    sums: NDArray,
) -> None:
    """Add the part of a window that lies in a filtered strip to its sums."""
    (kept, rows, columns), (_, depth, pitch) = curvature.shape, buffer.shape
    cover = (2 * planes.shape[1] + corners[window, 0]) * rows
    above, left, span = corners[window, 1], corners[window, 2], depth * pitch
    u0, ux0, uy0 = sums[window, 6], sums[window, 7], sums[window, 8]
    v0, vx0, vy0 = sums[window, 9], sums[window, 10], sums[window, 11]
    right, up = sums[window, _LEAN], sums[window, _LEAN + 1]
    cos, sin = sums[window, _LEAN + 2], sums[window, _LEAN + 3]
    for row in steps(clamp(top - above, rows + 1), clamp(stop - above, rows + 1)):
        y = row - 0.5 * rows
        for column in steps(0, columns, LANES):
            at, x = (row + above - top) * pitch + left + column, lane_numbers() + column
            u, v = load(buffer, at), load(buffer, at + span)
            ux, vx = load(buffer, at + 2 * span), load(buffer, at + 3 * span)
            uy, vy = load(buffer, at + 4 * span), load(buffer, at + 5 * span)
            known = (u == u) & (x < columns)
            if held:
                known = load_row(planes, (cover + row) * columns, column, columns, 0) >= 0.5
            x -= 0.5 * columns
            if fitted:
                u, v = u - (x * ux0 + (u0 + y * uy0)), v - (x * vx0 + (v0 + y * vy0))
                ux, vx, uy, vy = ux - ux0, vx - vx0, uy - uy0, vy - vy0
            u, v = where(known, u, 0), where(known, v, 0)
            # The Hessian is mean * I + [[plus, cross], [cross, -plus]]; rows run against y.
            mean, plus = where(known, 0.5 * (vy - ux), 0), where(known, -0.5 * (vy + ux), 0)
            cross, curl = where(known, 0.5 * (uy - vx), 0), where(known, 0.5 * (uy + vx), 0)
            if not fitted:
                add_moments(tally, where(known, 1, 0), x, y, u, v)
                add_to(tally, _LEAN, (mean, plus, cross, mean * plus, mean * cross))
                continue
            if kept:
                start = (window * rows + row) * columns
                prefetch(curvature, start + depth * columns + column)
                store_row(curvature, start, column, columns, where(known, mean, np.nan))
            add_to(tally, _PRODUCTS, (mean * mean, mean * plus, mean * cross, mean * curl))
            add_to(tally, _PRODUCTS + 4, (plus * plus, plus * cross, cross * cross, curl * curl))
            spread = root(plus * plus + cross * cross)
            add_to(tally, _POWERS, _powers(mean + spread))
            add_to(tally, _POWERS + 4, _powers(mean - spread))
            add_to(tally, _POWERS + 8, _powers(spread - mean))
            add_to(tally, _POWERS + 12, _powers(0 - mean - spread))
            add_to(tally, _POWERS + 16, _powers(mean + spread - magnitude(mean - spread)))
            add_to(tally, _POWERS + 20, _powers(mean - cos * plus - sin * cross))
            add_to(tally, _POWERS + 24, _powers(magnitude(right * u + up * v)))
            add_to(tally, _POWERS + 28, _powers(magnitude(right * v - up * u)))
    if top < above + rows and stop > above:
        flush(tally, _PRODUCTS * fitted, N_SUMS if fitted else _PRODUCTS, sums, window)


@kernel
def _pool(
    planes: NDArray,
    corners: NDArray,
    taps: NDArray,
    margin: int,
    buffer: NDArray,
    tally: NDArray,
    curvature: NDArray,
    sums: NDArray,
) -> None:
    """Pass over each image twice: to fit each window's plane and direction, and to sum."""
    rows, depth = planes.shape[2] + 2 * margin - taps.shape[1] + 1, buffer.shape[1]
    first = 0
    for last in steps(1, len(corners) + 1):
        image = corners[first, 0]
        if last < len(corners) and corners[last, 0] == image:
            continue
        for fitted in steps(2):
            for top in steps(0, rows, depth):
                stop = clamp(top + depth, rows + 1)
                # Filtering again is quicker than reading whole filtered images back from memory.
                filter_rows(planes, image, top, stop, taps, margin, buffer)
                for window in steps(first, last):
                    _pool_rows(
                        planes,
                        corners,
                        window,
                        top,
                        stop,
                        margin > 0,
                        fitted > 0,
                        buffer,
                        tally,
                        curvature,
                        sums,
                    )
            for window in steps(last if fitted else first, last):
                fit_planes(sums, window)
                _find_direction(sums, window)
        first = last


def pool_windows(
    planes: NDArray, corners: NDArray, plan: Plan, sums: NDArray, keep: bool = False
) -> NDArray[np.float32]:
    """Filter images (k, n, H, W), and add up each window's `N_SUMS` sums; the first counts pixels.

    Windows that follow each other on one image share its filtering. With ``keep``, give their
    mean curvature, (m, h, w).
    """
    pitch = padded(planes.shape[3]) + 2 * LANES
    depth = min(plan.shape[0], max(1, _STRIP // plan.shape[1]))
    buffer, tally = aligned(BUFFER_PLANES, depth, pitch), aligned(N_SUMS, LANES)
    tally.fill(0)
    curvature = np.empty((len(corners) * keep, *plan.shape), np.float32)
    _pool(planes, corners, plan.taps, plan.margin, buffer, tally, curvature, sums)
    return curvature


def summarize_sums(sums: NDArray, sigmas: NDArray) -> NDArray[np.float64]:
    """Turn sums (m, n_scales, `N_SUMS`) into `STATISTICS`, given scales in their own pixels."""
    means = sums[..., _PRODUCTS:] / np.maximum(sums[..., :1], 1)
    # Curvature times scale is a slope, so all amplitudes are in radians whatever the pixel size.
    products = np.moveaxis(means[..., :8] * sigmas[:, None] ** 2, -1, 0)
    mean2, mean_plus, mean_cross, mean_curl, plus2, plus_cross, cross2, curl2 = products
    amplitudes = means[..., 8:] ** _ROOTS
    amplitudes[..., : -2 * len(POWERS)] *= sigmas[:, None]

    lean = np.hypot(mean_plus, mean_cross)
    turned2 = (
        mean_plus**2 * plus2 + 2 * mean_plus * mean_cross * plus_cross + mean_cross**2 * cross2
    ) / (lean**2 + 1e-60)
    spread2 = plus2 + cross2 + _FLOOR**2
    # A frame twisted about z mixes mean curvature into the curl; take that share out.
    curl2 = curl2 - mean_curl**2 / (mean2 + _FLOOR**2)
    out = np.empty((*lean.shape, len(STATISTICS)))
    out[..., :-4] = amplitudes
    out[..., -4] = np.sqrt(np.maximum(mean2 + turned2 - 2 * lean, 0))
    out[..., -3] = np.sqrt(np.maximum(curl2, 0))
    # Under a cube root, classes of shallow and of deep relief are about equally wide.
    out[..., :-2] = np.cbrt(out[..., :-2] + _FLOOR)
    out[..., -2] = 2 * lean / (mean2 + spread2)
    out[..., -1] = np.hypot(plus2 - cross2, 2 * plus_cross) / spread2
    return out
