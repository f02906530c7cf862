"""Changing the resolution of normal maps, along geodesics or channel by channel."""

from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._params import one_of, whole_number
from ._enlarge_kernels import enlarge, scratch, subtract
from ._sphere_kernels import Sums, exp_planes, halve, shrink
from .checks import checked_normals
from .inputs import as_image, load_normals
from .packs import ImageError, Pack, empty_packs, require_side
from .sphere import from_planes, to_planes

Window = int | tuple[int, int] | None
Taps = tuple[NDArray[np.float64], NDArray[np.float64]]

MAX_SCALE = 1024
# Pixels halved at a time: so few that reading the next ones overlaps the arithmetic.
_TILE = 1024
_METHODS = ("geodesic", "channels")


@lru_cache(maxsize=32)
def _taps(side: int, scale: int) -> NDArray[np.float64]:
    if (side - scale) % 2:
        # The window's ends then fall in the middle of two pixels.
        return np.array([0.5, *[1.0] * (side - 1), 0.5])
    return np.ones(side)


def window_taps(scale: int, window: Window) -> Taps:
    """Check a scale and window; give the weights down and across, centred on the cell."""
    scale = whole_number("scale", scale, 1, MAX_SCALE)
    size = scale if window is None else window
    sides = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
    down, across = (_taps(whole_number("window", side, 1, MAX_SCALE), scale) for side in sides)
    return down, across


def _shrink_planes(planes: NDArray[Any], shapes: NDArray[Any], scale: int, taps: Taps) -> Any:
    out = np.empty((len(planes), (shapes // scale).prod(axis=1).sum()), np.float32)
    line = np.empty((3, shapes[:, 1].max()))
    for plane, small in zip(planes, out, strict=True):
        shrink(plane, shapes, scale, *taps, line, small)
    return out


def _survey_and_halve(levels: list[Pack], pack: Pack, tolerance: np.float32) -> Sums:
    """Fill levels from ``empty_packs`` during the check, so that large input is read only once."""
    sums = np.zeros((len(pack.shapes) + 1, 5))
    u, v, means = np.empty((3, max(_TILE, 2 * pack.widest)), np.float32)
    places = np.array([0, *accumulate(len(level.data) for level in levels[:-1])], np.uint64)
    whole = Pack(levels[0].data.base, pack.shapes)  # type: ignore[arg-type]
    out = whole.data.reshape(-1)
    halve(pack.flat, pack.shapes, tolerance, sums, u, v, means[:_TILE], places, out, whole.flat)
    return sums[:-1]


def pyramid_packs(pack: Pack, n_levels: int, scale: int, taps: Taps) -> list[Pack]:
    """Check normal maps and give their levels, the first being the maps at unit length."""
    side = scale ** (n_levels - 1)
    require_side(
        pack,
        side,
        f"for {n_levels} levels at scale {scale}; pass images of at least {side} x {side}, or a "
        "lower n_levels or scale.",
    )
    smaller = empty_packs([pack.shapes // scale**k for k in range(1, n_levels)], 3)
    if smaller and scale == len(taps[0]) == len(taps[1]) == 2:
        return [checked_normals(pack, look=partial(_survey_and_halve, smaller)), *smaller]
    levels = [checked_normals(pack), *smaller]
    for large, small in pairwise(levels):
        planes = _shrink_planes(to_planes(large.data), large.shapes, scale, taps)
        exp_planes(planes[0], planes[1], small.data.reshape(-1))
    return levels


def _renormalised(planes: NDArray[np.float32]) -> NDArray[np.float32]:
    with np.errstate(invalid="ignore"):
        return np.ascontiguousarray((planes / np.sqrt(np.einsum("ij,ij->j", planes, planes))).T)


def downsample_normals(
    normals: Any, scale: int = 2, window: Window = None, *, method: str = "geodesic"
) -> NDArray[np.float32]:
    """Shrink a normal map by averaging over windows (algorithm 1 of the skin paper).

    Output pixel i is centred on ``scale * i + (scale - 1) / 2``. Missing pixels, and the part of a
    window beyond the border, get no weight. A pixel is missing if all of its own cell is.

    Parameters
    ----------
    normals : array-like of shape (H, W, 3), or path
        NaN where there is no surface.
    scale : int, default=2
        Input pixels to an output pixel, along each side.
    window : int or (int, int), optional
        Height and width of the window in input pixels; ``scale`` by default.
    method : {"geodesic", "channels"}, default="geodesic"
        Average in the tangent plane; or average x, y and z and renormalise, the method that the
        paper compares with.

    Returns
    -------
    ndarray of shape (H // scale, W // scale, 3)
        Unit normals.

    Examples
    --------
    >>> from skface.texture import downsample_normals
    >>> downsample_normals([[[0.6, 0, 0.8], [-0.6, 0, 0.8]]] * 2)
    array([[[0., 0., 1.]]], dtype=float32)
    """
    taps = window_taps(scale, window)
    one_of("method", method, _METHODS)
    pack = Pack.of(as_image(normals)[None])
    require_side(pack, scale, f"for scale {scale}; pass a larger image or a lower scale.")
    if method == "geodesic":
        return pyramid_packs(pack, 2, int(scale), taps)[1].images()[0]
    planes = _shrink_planes(checked_normals(pack).data.T.copy(), pack.shapes, int(scale), taps)
    return Pack(_renormalised(planes), pack.shapes // scale).images()[0]


def detail_packs(levels: list[Pack], scale: int) -> list[Pack]:
    """Give each level but the last in the frame of the next, enlarged."""
    details = empty_packs([level.shapes for level in levels[:-1]], 3)
    work = *scratch(levels[0].widest), np.empty((3, levels[0].sizes.max()), np.float32)
    for (fine, coarse), detail in zip(pairwise(levels), details, strict=True):
        wrong = (fine.shapes // scale != coarse.shapes).any(axis=1)
        if wrong.any():
            raise ImageError(
                f"The levels do not shrink by {scale}; pass the scale of the pyramid.",
                int(wrong.argmax()),
            )
        subtract(fine.flat, coarse.flat, fine.shapes, scale, *work, detail.data.reshape(-1))
    return details


def upsample_normals(
    normals: Any, scale: int = 2, *, shape: tuple[int, ...] | None = None, method: str = "geodesic"
) -> NDArray[np.float32]:
    """Enlarge a normal map bilinearly, with the pixel centres of :func:`downsample_normals`.

    Parameters
    ----------
    normals : array-like of shape (H, W, 3), or path
        NaN where there is no surface. Missing pixels get no weight, and their cells stay missing.
    scale : int, default=2
        Output pixels to an input pixel, along each side.
    shape : tuple of int, optional
        The shape of the map before it was shrunk, to restore the rows and columns left over.
    method : {"geodesic", "channels"}, default="geodesic"
        Interpolate in the tangent plane; or interpolate x, y and z and renormalise.

    Returns
    -------
    ndarray of shape (H * scale, W * scale, 3), or as high and wide as ``shape``
        Unit normals.

    Examples
    --------
    >>> import numpy as np
    >>> from skface.texture import angular_error, downsample_normals, exp_map, upsample_normals
    >>> dome = exp_map(np.dstack(np.mgrid[-0.5:0.5:33j, -0.5:0.5:33j]))
    >>> back = upsample_normals(downsample_normals(dome), shape=dome.shape)
    >>> bool(angular_error(dome, back)[1:-2, 1:-2].max() < 1e-6)
    True
    """
    scale = whole_number("scale", scale, 1, MAX_SCALE)
    one_of("method", method, _METHODS)
    small = load_normals(normals)
    rows, cols = small.shape[:2]
    size = (rows * scale, cols * scale) if shape is None else np.ravel(shape)[:2].tolist()
    if np.asarray(size).dtype.kind != "i" or [side // scale for side in size] != [rows, cols]:
        raise ValueError(
            f"shape is {shape}; pass one that shrinks to {rows} x {cols} at scale {scale}."
        )
    flat = small.reshape(-1, 3)
    planes = to_planes(flat) if method == "geodesic" else flat.T.copy()
    large = np.empty((len(planes), size[0] * size[1]), np.float32)
    for plane, out in zip(planes, large, strict=True):
        enlarge(plane, size[0], size[1], scale, *scratch(size[1]), out)
    return (from_planes(large) if method == "geodesic" else _renormalised(large)).reshape(*size, 3)
