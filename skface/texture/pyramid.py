"""Normal maps at falling resolutions."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._params import whole_number
from .batches import Step
from .inputs import as_image
from .packs import Pack
from .resampling import Taps, Window, pyramid_packs, window_taps
from .steps import ImageStep

_MAX_LEVELS = 32


def _build(n_levels: int, scale: int, taps: Taps, packs: list[Pack]) -> list[Pack]:
    return pyramid_packs(packs[0], n_levels, scale, taps)


def _builder(n_levels: int, scale: int, window: Window) -> Step:
    n_levels = whole_number("n_levels", n_levels, 1, _MAX_LEVELS)
    taps = window_taps(scale, window)
    return partial(_build, n_levels, int(scale), taps)


def geodesic_pyramid(
    normals: Any, n_levels: int = 4, scale: int = 2, window: Window = None
) -> list[NDArray[np.float32]]:
    """Shrink one normal map again and again, as :func:`downsample_normals` does.

    Parameters
    ----------
    normals : array-like of shape (H, W, 3), or path
        NaN where there is no surface.
    n_levels, scale, window
        As for :class:`GeodesicPyramid`.

    Returns
    -------
    list of ndarray
        Level l has shape (H // scale**l, W // scale**l, 3).

    Examples
    --------
    >>> import numpy as np
    >>> from skface.texture import geodesic_pyramid
    >>> [level.shape for level in geodesic_pyramid(np.tile([0, 0, 1.0], (9, 12, 1)), 3)]
    [(9, 12, 3), (4, 6, 3), (2, 3, 3)]
    """
    build = _builder(n_levels, scale, window)
    return [pack.images()[0] for pack in build([Pack.of(as_image(normals)[None])])]


class GeodesicPyramid(ImageStep, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn each normal map into a pyramid, averaging normals in the tangent plane.

    Missing pixels (NaN, or zero, grey or black padding) are left out at every level.

    Parameters
    ----------
    n_levels : int, default=4
        Level 0 is the input at unit length: a read-only view of it if it needed no change.
    scale : int, default=2
        Each level has ``1 / scale`` of the rows and columns of the one before, rounded down.
    window : int or (int, int), optional
        Height and width in pixels of the window that is averaged; ``scale`` by default.
    n_jobs : int, optional
        Number of threads; None is one.

    Attributes
    ----------
    n_levels_ : int
        Columns of the table that ``fit`` leads to. Only the feature names need it.

    See Also
    --------
    downsample_normals : One step of the pyramid.

    Examples
    --------
    >>> import numpy as np
    >>> from skface import GeodesicPyramid
    >>> table = GeodesicPyramid(n_levels=3).fit_transform(np.tile([0, 0, 1.0], (5, 64, 64, 1)))
    >>> table.shape, table[0, 2].shape
    ((5, 3), (16, 16, 3))
    """

    _checks_pixels = True

    def __init__(
        self, n_levels: int = 4, scale: int = 2, window: Window = None, n_jobs: int | None = None
    ) -> None:
        self.n_levels = n_levels
        self.scale = scale
        self.window = window
        self.n_jobs = n_jobs

    def _step(self, n_levels: int) -> tuple[Step, int]:
        build = _builder(self.n_levels, self.scale, self.window)
        if n_levels != 1:
            raise ValueError(f"X has {n_levels} columns; pass one normal map a sample.")
        return build, self.n_levels
