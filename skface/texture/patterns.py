"""Histograms of local binary patterns (LBP), as array functions."""

from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._params import one_of, whole_number
from . import _lbp_kernels as kernels
from .inputs import as_image_table, as_numbers, count_levels
from .mapping import map_batches
from .packs import ImageError, Pack, require_side

_METHODS = ("default", "ror", "uniform", "nri_uniform")
_MAX_POINTS = 32
_MAX_POINTS_FULL = 16
# Pixels coded at a time: the strip and its scratch stay in the first cache.
_STRIP = 2048


class PatternCounter(NamedTuple):
    """The circle of neighbours and the bins of one LBP setting."""

    margin: int
    corners: NDArray[np.int64]
    weights: NDArray[np.float64]
    rule: int
    table: NDArray[np.uint32]
    labels: NDArray[np.int64]
    normalize: bool

    def histograms(self, packs: list[Pack], out: Any = None) -> NDArray[np.float64]:
        """Give the histograms as (n_samples, n_levels, n_bins), in ``out`` if there is one."""
        if out is None:
            out = np.empty((len(packs[0].shapes), len(packs), len(self.labels)))
        for level, pack in enumerate(packs):
            self._count(pack, out, level)
        return out

    def _count(self, pack: Pack, out: NDArray[np.float64], level: int) -> None:
        side = 2 * self.margin + 1
        advice = f"for LBP, which needs {side} x {side}; pass larger images, or a lower radius"
        require_side(pack, side, advice + (" or n_levels." if level else "."))
        if pack.data.ndim == 2:
            pack = Pack(pack.data[:, 2].copy(), pack.shapes)
        pixels = pack.flat
        strip = max(_STRIP, pack.widest)
        empty, gaps = kernels.count_patterns(
            pixels,
            pack.shapes,
            self.margin,
            self.corners,
            self.weights.astype(pixels.dtype),
            self.rule,
            self.table,
            self.normalize,
            np.empty(strip, np.uint32),
            np.empty(strip, pixels.dtype),
            np.zeros(4 * ((len(self.table) or len(self.labels)) + 1), np.uint32),
            out,
            level,
        )
        if gaps and np.isinf(pixels).any():
            index = [np.isinf(image).any() for image in pack.images()].index(True)
            raise ImageError("Some values are infinite; pass NaN for missing pixels.", index)
        if empty >= 0 and level == 0:
            raise ImageError(
                "No pixel has all of its neighbours, as too many are NaN; pass an image with more "
                "surface, or a lower radius.",
                empty,
            )


def pattern_counter(n_points: int, radius: float, method: str, normalize: bool) -> PatternCounter:
    """Check the parameters of :func:`lbp_histogram`, and lay out their circle and bins."""
    n_points = whole_number("n_points", n_points, 2, _MAX_POINTS)
    if isinstance(radius, bool) or not isinstance(radius, Real) or not 1e-3 <= radius <= 1e6:
        raise ValueError(f"radius is {radius!r}; pass a positive number of pixels, such as 1.0.")
    one_of("method", method, _METHODS)
    one_of("normalize", normalize, (True, False))
    if method in ("default", "ror") and n_points > _MAX_POINTS_FULL:
        raise ValueError(
            f"method={method!r} with n_points={n_points} has too many bins; pass "
            f"method='uniform' or 'nri_uniform', or n_points of at most {_MAX_POINTS_FULL}."
        )
    return _lay_out(n_points, float(radius), method, bool(normalize))


@lru_cache(maxsize=32)
def _lay_out(n_points: int, radius: float, method: str, normalize: bool) -> PatternCounter:
    angles = 2 * np.pi * np.arange(n_points) / n_points
    # Rounded as scikit-image rounds them, which also puts points exactly on the axes.
    places = np.round(radius * np.stack([-np.sin(angles), np.cos(angles)]), 5)
    near = np.trunc(places)
    # Measured outwards from the centre, so that mirrored points get the very same weights.
    down, right = np.abs(places - near)
    far = near + np.sign(places - near)
    corners = np.stack([near[0], far[0], near[1], far[1]], axis=1).astype(np.int64)
    weights = np.stack(
        [(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right], axis=1
    )
    margin = int(abs(corners).max())
    return PatternCounter(margin, corners, weights, *_bins(n_points, method), normalize)


def _bins(n_points: int, method: str) -> tuple[int, NDArray[np.uint32], NDArray[np.int64]]:
    """Give what the kernel counts, the bin of each code if it is to fold them, and the labels."""
    no_table = np.zeros(0, np.uint32)
    if method == "default":
        return kernels.AS_IS, no_table, np.arange(2**n_points)
    if method == "ror":
        codes = np.arange(2**n_points)
        turns = [(codes >> k | codes << (n_points - k)) % len(codes) for k in range(n_points)]
        labels, bins = np.unique(np.min(turns, axis=0), return_inverse=True)
        return kernels.AS_IS, bins.astype(np.uint32), labels
    invariant = method == "uniform"
    labels = np.arange(n_points + 2 if invariant else n_points * (n_points - 1) + 3)
    if n_points > 8:
        return kernels.UNIFORM if invariant else kernels.NRI_UNIFORM, no_table, labels
    # So few codes are quicker to count first and label afterwards.
    table = np.empty(2**n_points, np.uint32)
    kernels.label_codes(n_points, len(labels), invariant, table)
    return kernels.AS_IS, table, labels


def count_all(
    counter: PatternCounter, batch: NDArray[Any], n_jobs: int | None
) -> NDArray[np.float64]:
    """Give one row of histograms for each sample of a stack or table."""
    out = np.empty((len(batch), count_levels(batch), len(counter.labels)))
    map_batches(counter.histograms, batch, n_jobs, scalar=True, out=out)
    return out.reshape(len(out), -1)


def lbp_histogram(
    images: ArrayLike,
    n_points: int = 8,
    radius: float = 1.0,
    method: str = "default",
    normalize: bool = True,
) -> NDArray[np.float64]:
    """Count the local binary patterns of one scalar image, or of each in a stack.

    Parameters
    ----------
    images : array-like of shape (H, W) or (n, H, W)
        NaN marks missing pixels.
    n_points, radius, method, normalize
        As for :class:`LBPHistogram`.

    Returns
    -------
    ndarray of shape (n_bins,) or (n, n_bins)

    Examples
    --------
    >>> import numpy as np
    >>> from skface.texture import lbp_histogram
    >>> ramp = np.tile(np.arange(6.0), (6, 1))
    >>> lbp_histogram(ramp, method="uniform", normalize=False)
    array([ 0.,  0.,  0.,  0.,  0., 16.,  0.,  0.,  0.,  0.])
    """
    counter = pattern_counter(n_points, radius, method, normalize)
    array = as_numbers(images)
    if array.ndim not in (2, 3) or not array.size:
        raise ValueError(f"images has shape {array.shape}; pass (H, W) or (n, H, W), not empty.")
    rows = count_all(counter, as_image_table([array]) if array.ndim == 2 else array, None)
    return rows[0] if array.ndim == 2 else rows
