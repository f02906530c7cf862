"""The volume under a surface that lies in spherical shells about each of its points."""

from functools import lru_cache
from typing import Any, no_type_check

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._jit import exact_kernel, kernel_input
from .._lanes import LANES, aligned_copy, line_start, load, singles, steps, store, total, upto
from ..geometry import RangeScan
from .framing import FIRST_COLUMN, frame
from .intrinsics import clipped, reverse

# The height of a missing pixel: below every ball, so that its column adds no volume.
VOID = np.float32(-1e30)
_MAX_REACH = 1024
_MAX_RADII = 256


def check_radii(radii: ArrayLike) -> tuple[float, ...]:
    """Give increasing radii in millimetres as a tuple, or say what is wrong with them."""
    try:
        values = np.asarray(radii, dtype=float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if not (
        values.ndim == 1
        and 0 < len(values) <= _MAX_RADII
        and np.isfinite(values).all()
        and (np.diff(values, prepend=0) > 0).all()
    ):
        raise ValueError(
            f"radii is {radii!r}; pass 1 to {_MAX_RADII} increasing radii in millimetres, above 0, "
            "such as [10, 20, 30]."
        )
    return tuple(values.tolist())


def integral_invariants(
    height: ArrayLike, radii: ArrayLike, *, spacing: float = 1.0
) -> NDArray[np.float32]:
    """Give the volume under the surface in each spherical shell about each pixel.

    A plane fills half of each shell, a peak less and a hollow more. A missing pixel, or one outside
    the image, has no volume under it.

    Parameters
    ----------
    height : array-like of shape (H, W)
        Millimetres, larger is nearer; NaN where there is no surface.
    radii : array-like of shape (K,)
        The outer radii of the shells in millimetres, increasing; the first shell is a full ball.
        At most 256 radii, of at most 1,024 pixels.
    spacing : float, default=1.0
        Millimetres a pixel.

    Returns
    -------
    ndarray of shape (H, W, K)
        Cubic millimetres, float32; NaN where there is no surface.

    Examples
    --------
    >>> import numpy as np
    >>> from skface import integral_invariants
    >>> volumes = integral_invariants(np.zeros((41, 41)), [10, 20])
    >>> (volumes[20, 20] / (4 / 3 * np.pi * np.array([10**3, 20**3 - 10**3]))).round(2)
    array([0.5, 0.5])
    """
    scan = RangeScan(height, spacing=spacing)  # type: ignore[arg-type]
    if np.isnan(scan.height).all():
        raise ValueError("height is all NaN; pass a surface, with NaN only where there is none.")
    volumes = BallVolumes(scan.height, check_radii(radii), scan.spacing).dense()
    return np.moveaxis(volumes, 0, -1)


class BallVolumes:
    """The integral invariants of one height image, at all its pixels or at chosen ones.

    Parameters
    ----------
    height : ndarray of shape (H, W)
        Millimetres; NaN where there is no surface.
    radii : tuple of float
        Increasing, in millimetres.
    spacing : float, default=1.0
        Millimetres a pixel.

    Attributes
    ----------
    capacity : ndarray of shape (K,)
        The volume of each whole shell on this grid, in cubic millimetres.

    Examples
    --------
    >>> import numpy as np
    >>> from skface.landmarks import BallVolumes
    >>> volumes = BallVolumes(np.zeros((41, 41)), (10, 20))
    >>> (volumes.at([20], [20]) / volumes.capacity).round(3)
    array([[0.5, 0.5]], dtype=float32)
    """

    def __init__(self, height: NDArray[Any], radii: ArrayLike, spacing: float = 1.0) -> None:
        self._grid = (tuple(np.ravel(radii).tolist()), float(spacing))
        self.capacity = _orbits(*self._grid)[2]
        self._height = kernel_input(height)
        self._padded: NDArray[np.float32] | None = None

    def dense(self) -> NDArray[np.float32]:
        """Give shell volumes of shape ``(K, H, W)``, NaN where there is no surface."""
        planes = dense_volumes(self._height, tiles(*self._grid, self._height.shape[1]))
        return planes[:, :-LANES].reshape(-1, *self._height.shape)

    def at(self, rows: ArrayLike, columns: ArrayLike) -> NDArray[np.float32]:
        """Give shell volumes of shape ``(n, K)`` at ``n`` pixels, NaN where there is no surface."""
        try:
            np.ravel_multi_index((rows, columns), self._height.shape)  # type: ignore[arg-type]
        except (TypeError, ValueError) as error:
            raise ValueError("Pass whole rows and columns that lie inside the image.") from error
        pixels = np.empty((2, np.broadcast(rows, columns).size), np.intp)
        pixels[0], pixels[1] = rows, columns
        tables, width = runs(*self._grid), self._height.shape[1]
        if self._padded is None:
            self._padded = frame(self._height, FIRST_COLUMN, width, tables[0], VOID)
        out = np.empty((len(self.capacity), pixels.shape[1]), np.float32)
        fill_volumes(self._padded, width, tables, pixels, out)
        return out.T


@lru_cache(maxsize=16)
def _orbits(radii: tuple[float, ...], spacing: float) -> tuple[Any, ...]:
    """Tabulate one offset (a, b) of each four that quarter turns exchange, in pairs, by ring.

    The tables follow the margin of the frame, the area of a pixel and the capacity of the shells.
    """
    reach = int(check_radii(radii)[-1] / spacing)
    if reach > _MAX_REACH:
        raise ValueError(
            f"A radius of {radii[-1]:g} mm is {reach} pixels at {spacing:g} mm a pixel; pass radii "
            f"and spacing in millimetres, for at most {_MAX_REACH} pixels."
        )
    a, b = np.mgrid[1 : reach + 1, : reach + 1].reshape(2, -1)
    squares, limits = (a**2 + b**2) * spacing**2, np.square(radii)
    first = np.searchsorted(limits, squares, side="right")
    # An offset without a chord completes the last pair of a ring.
    odd = np.flatnonzero(np.bincount(first)[: len(radii)] % 2)
    a, b = (np.append(index, 0 * odd) for index in (a, b))
    squares, first = np.append(squares, limits[-1] + 0 * odd), np.append(first, odd)
    order = np.argsort(first, kind="stable")[: np.count_nonzero(first < len(radii))]
    chords = np.sqrt(np.maximum(limits - squares[order, None], 0))
    balls = 2 * spacing**2 * (4 * chords.sum(axis=0) + radii)
    first, rings = first[order][::2], np.arange(len(radii) + 1)
    return (
        # The kernels check no index: this holds every ball, and a load of LANES pixels more.
        max(reach + 1, LANES),
        spacing**2,
        kernel_input(np.diff(balls, prepend=0)),
        kernel_input(np.column_stack([a, b])[order], np.intp),
        kernel_input(np.searchsorted(first, rings), np.uintp),
        kernel_input(chords.reshape(-1, 2, len(radii)).mT[rings[:-1] >= first[:, None]].ravel()),
    )


@lru_cache(maxsize=16)
def tiles(radii: tuple[float, ...], spacing: float, n_columns: int) -> tuple[Any, ...]:
    """Give the orbits for a flat frame: four offsets a pair, the others being their negatives."""
    margin, area, capacity, offsets, starts, chords = _orbits(radii, spacing)
    stride = n_columns + 2 * margin
    jumps = (offsets @ np.array([[stride, 1], [1, -stride]])).ravel()
    return margin, area, capacity, kernel_input(jumps, np.intp), starts, chords


@lru_cache(maxsize=16)
def runs(radii: tuple[float, ...], spacing: float) -> tuple[Any, ...]:
    """Tabulate a quarter of the largest disc as runs of LANES pixels, with their half chords."""
    reach, shared = int(radii[-1] / spacing), _orbits(radii, spacing)[:3]
    dy, dx = np.mgrid[: reach + 1, : reach + 1 : LANES].reshape(2, -1)
    limits = np.square(radii)
    first = np.searchsorted(limits, (dy**2 + dx**2) * spacing**2, side="right")
    order = np.argsort(first, kind="stable")[: np.count_nonzero(first < len(radii))]
    dy, dx, first = dy[order, None], dx[order, None] + np.arange(LANES), first[order]
    run, k = np.nonzero(np.arange(len(radii)) >= first[:, None])
    squares = (dy**2 + dx**2) * spacing**2
    chords = aligned_copy(np.sqrt(np.maximum(limits[k, None] - squares[run], 0)).ravel())
    weights = np.where(dy == 0, 0.5, 1) * np.where(dx == 0, 0.5, 1)
    steps = np.column_stack([dy, dx[:, 0], first])
    return *shared, kernel_input(steps, np.int32), aligned_copy(weights.ravel()), chords


# A column at height d above the centre fills s + clip(d, -s, s) of a ball whose half chord is s.
# The sum of s is half the capacity, so both kernels add up only the clipped part.


@exact_kernel
@no_type_check
def dense_volumes(height: Any, tables: Any) -> Any:
    """Visit the neighbourhood of LANES pixels at a time, once for all radii of :func:`tiles`.

    The result has a flat plane for each radius, LANES too long.
    """
    margin, area, capacity, jumps, starts, chords = tables
    n_radii, n_pixels, n_columns = len(capacity), height.size, height.shape[1]
    padded, stride = frame(height, FIRST_COLUMN, n_columns, margin, VOID), n_columns + 2 * margin
    out = np.empty((n_radii, n_pixels + LANES), np.float32)
    sums = np.empty((n_radii + 1) * LANES, np.float32)
    pixel, start, one, index = 0, line_start(sums), singles(1), np.uintp
    while pixel < n_pixels:
        column = pixel % n_columns
        at = (pixel // n_columns + margin) * stride + margin + column
        z = load(padded, at)
        # A tile that is summed starts on the surface, so that few lanes go to waste.
        n_void = 0
        while n_void < LANES and padded[at + n_void] == VOID:
            n_void += 1
        for k in steps(n_radii):
            store(sums, start + k * LANES, singles(0))
        chord = index(0)
        for first in steps(0 if n_void else n_radii):
            # The offsets of this ring lie in every ball from the first on.
            for pair in upto(starts[first], starts[first + 1]):
                j = index(4) * pair
                a, b, c, d = jumps[j], jumps[j + index(1)], jumps[j + index(2)], jumps[j + index(3)]
                d0, d1 = load(padded, at - a) - z, load(padded, at + a) - z
                d2, d3 = load(padded, at - b) - z, load(padded, at + b) - z
                d4, d5 = load(padded, at - c) - z, load(padded, at + c) - z
                d6, d7 = load(padded, at - d) - z, load(padded, at + d) - z
                for k in steps(first, n_radii):
                    s, t = singles(chords[chord]), singles(chords[chord + index(1)])
                    chord, to = chord + index(2), start + k * LANES
                    # Two short chains of additions overlap better than a long one.
                    both = clipped(s, one, d0, d1, d2, d3) + clipped(t, one, d4, d5, d6, d7)
                    store(sums, to, load(sums, to) + both)
        # Scaled, the void overflows; infinity times 0 is NaN, and any height times 0 is 0.
        inner = missing = z * 1e10 * 0.0
        for k in steps(n_radii):
            ball = load(sums, start + k * LANES)
            shell = (ball - inner) * area + capacity[k] / 2
            store(out, k * (n_pixels + LANES) + pixel, shell)
            inner = ball + missing
        # The lanes that overran are overwritten by the next tile.
        step = n_void or LANES
        pixel += step if column + step < n_columns else n_columns - column
    return out


@exact_kernel
@no_type_check
def fill_volumes(padded: Any, n_columns: int, tables: Any, pixels: Any, out: Any) -> None:
    """Visit the neighbourhood of each centre once, one of :func:`runs` and its mirrors a step."""
    margin, area, capacity, moves, weights, chords = tables
    sums, stride = np.empty((len(capacity) + 1) * LANES, np.float32), n_columns + 2 * margin
    start = line_start(sums)
    for point in steps(pixels.shape[1]):
        at, chord = (pixels[0, point] + margin) * stride + margin + pixels[1, point], 0
        z = singles(padded[at])
        for k in steps(len(capacity)):
            store(sums, start + k * LANES, singles(0))
        for run in steps(len(moves)):
            dy, dx, weight = moves[run, 0], moves[run, 1], load(weights, run * LANES)
            up, down, back = at - dy * stride, at + dy * stride, dx + LANES - 1
            d0, d1 = load(padded, up + dx) - z, load(padded, down + dx) - z
            d2 = reverse(load(padded, up - back)) - z
            d3 = reverse(load(padded, down - back)) - z
            for k in steps(moves[run, 2], len(capacity)):
                part, to = clipped(load(chords, chord), weight, d0, d1, d2, d3), start + k * LANES
                store(sums, to, load(sums, to) + part)
                chord += LANES
        inner, missing = 0.0, 0.0 if padded[at] > VOID else np.nan
        for k in steps(len(capacity)):
            ball = total(load(sums, start + k * LANES))
            out[k, point] = (ball - inner) * area + capacity[k] / 2 + missing
            inner = ball
