"""The plane that fits each tangent in a window, which is its tilt and overall curvature."""

from typing import Any

from numpy.typing import NDArray

from .._jit import inline
from .._lanes import LANES, load, singles, steps, store, total
from .intrinsics import add_to

N_MOMENTS = 12


@inline
def add_moments(tally: NDArray, weight: Any, x: Any, y: float, u: Any, v: Any) -> None:
    """Add pixels at (x, y) to the first `N_MOMENTS` sums; ``u`` and ``v`` come weighted."""
    across, down = weight * x, weight * y
    add_to(tally, 0, (weight, across, down, across * x, across * y, down * y))
    add_to(tally, 6, (u, u * x, u * y, v, v * x, v * y))


@inline
def flush(tally: NDArray, first: Any, stop: int, sums: NDArray, window: int) -> None:
    """Move some rows of a tally into a window's sums, before single precision loses digits."""
    for k in steps(first, stop):
        sums[window, k] += total(load(tally, k * LANES))
        store(tally, k * LANES, singles(0))


@inline
def fit_planes(sums: NDArray, window: int) -> None:
    """Put in place of each tangent's three moments its level at (0, 0) and its two slopes."""
    count = sums[window, 0] + 1e-30
    x, y = sums[window, 1] / count, sums[window, 2] / count
    xx, yy = sums[window, 3] - count * x * x + 2.0**-10, sums[window, 5] - count * y * y + 2.0**-10
    xy = sums[window, 4] - count * x * y
    spread = xx * yy - xy * xy
    spread = spread if spread > 0.5 else 0.5
    for k in steps(6, N_MOMENTS, 3):
        level = sums[window, k]
        with_x, with_y = sums[window, k + 1] - level * x, sums[window, k + 2] - level * y
        a, b = (with_x * yy - with_y * xy) / spread, (with_y * xx - with_x * xy) / spread
        sums[window, k] = level / count - a * x - b * y
        sums[window, k + 1], sums[window, k + 2] = a, b
