"""Height from normals, and its roughness."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .blurring import blur
from .frames import LEAST_Z, project
from .holes import Holes
from .inputs import as_height, bounding_box, load_surface, positive
from .poisson import solve_heights

# The powers of row and of column in each term of a quadric.
_DOWN, _ACROSS = np.array([0, 0, 1, 0, 1, 2]), np.array([0, 1, 0, 2, 1, 0])


def integrate_normals(
    normals: Any, pixel_size: float = 1.0, *, mask: ArrayLike | None = None
) -> NDArray[np.float64]:
    """Find the height whose slopes fit a normal map best, by least squares.

    Edges are free, not periodic, and nothing is assumed across a hole.

    Parameters
    ----------
    normals : array-like of shape (H, W, 3), path or lazy sample
        Facing the viewer; pass a whole head through :func:`flatten_normals` first.
    pixel_size : float, default=1.0
        The side of a pixel, in the unit wanted for the height.
    mask : array-like of shape (H, W), optional
        True where the normals are to be used.

    Returns
    -------
    ndarray of shape (H, W)
        Larger is nearer, NaN where there is no surface. Each connected piece has mean 0.

    Examples
    --------
    >>> import numpy as np
    >>> from skface.relief import integrate_normals
    >>> integrate_normals(np.tile([-0.6, 0, 0.8], (2, 4, 1)), pixel_size=2.0)[0].round(3)
    array([-2.25, -0.75,  0.75,  2.25])
    """
    positive("pixel_size", pixel_size)
    surface = load_surface(normals, mask)
    if np.sum(surface[..., 2] < -LEAST_Z) > 0.1 * np.sum(surface[..., 2] > 0):
        raise ValueError("Many normals face away from the viewer; pass flatten_normals(normals).")
    missing = np.isnan(surface[..., 0])
    span = bounding_box(~missing)
    falls = project(surface[span][None], None, arc=False)
    holes = Holes(falls.shape[1:], missing[span][None])
    height, out = solve_heights(falls, holes)[0], np.full(missing.shape, np.nan)
    out[span] = (height if holes else height - height.mean()) * pixel_size
    return out


def between_blurs(stack: NDArray, holes: Holes, fine: float, coarse: float) -> NDArray:
    """Do `band_pass` on a stack, with sigmas in pixels."""
    broad = blur(stack, holes, coarse)
    return np.subtract(blur(stack, holes, fine) if fine else stack, broad, out=broad)


def band_pass(
    height: ArrayLike, fine: float, coarse: float, pixel_size: float = 1.0
) -> NDArray[np.float64]:
    """Keep the relief between two scales, as a difference of Gaussians.

    Parameters
    ----------
    height : array-like of shape (H, W)
        NaN where there is no surface; those pixels count for nothing.
    fine, coarse : float
        The two sigmas, in the unit of ``pixel_size``. ``fine`` may be 0.
    pixel_size : float, default=1.0

    Returns
    -------
    ndarray of shape (H, W)

    Examples
    --------
    >>> import numpy as np
    >>> from skface.relief import band_pass
    >>> waves = np.tile(np.cos(np.pi * (np.arange(64) + 0.5) / 8), (8, 1))
    >>> round(float(band_pass(waves + 5, 0, 16).max() / waves.max()), 3)
    1.0
    """
    positive("pixel_size", pixel_size)
    positive("coarse", coarse, 0.0 if fine == 0 else positive("fine", fine))
    stack = np.require(as_height(height)[None], requirements=["C", "W"])
    return between_blurs(stack, Holes.of(stack), fine / pixel_size, coarse / pixel_size)[0]


def _invert(moments: NDArray) -> NDArray[np.float64]:
    """Invert the normal equations of a quadric, whose sums are all moments (..., 5, 5)."""
    sums = moments[..., _DOWN[:, None] + _DOWN, _ACROSS[:, None] + _ACROSS]
    return np.linalg.pinv(sums, rtol=6 * np.finfo(float).eps)


@lru_cache(maxsize=16)
def _quadric(rows: int, columns: int) -> tuple[NDArray, NDArray, NDArray]:
    """Give the powers of each row and each column, and `_invert` for an image without holes."""
    y, x = (np.vander(np.linspace(-1, 1, n), 5, increasing=True) for n in (rows, columns))
    return y, x, _invert(np.outer(y.sum(axis=0), x.sum(axis=0)))


def fit_forms(stack: NDArray[np.float64], holes: Holes) -> NDArray[np.float64]:
    """Give the quadric that fits each image of a stack best."""
    y, x, inverse = _quadric(*stack.shape[1:])
    if holes:
        inverse = _invert(y.T @ ~holes.missing @ x)
    targets = (y.T @ holes.marked(stack, 0) @ x)[:, _DOWN, _ACROSS]
    terms = (inverse * targets[:, None]).sum(axis=-1)
    return (y[:, _DOWN] * terms[:, None]) @ x[:, _ACROSS].T


def remove_form(height: ArrayLike) -> NDArray[np.float64]:
    """Take off the quadric that fits a height image best: its level, tilt and curvature.

    Parameters
    ----------
    height : array-like of shape (H, W)
        NaN where there is no surface.

    Returns
    -------
    ndarray of shape (H, W)

    Examples
    --------
    >>> import numpy as np
    >>> from skface.relief import remove_form
    >>> y, x = np.indices((8, 8))
    >>> bool(np.allclose(remove_form(x * x - 3 * x * y + y), 0))
    True
    """
    image = as_height(height)
    return image - fit_forms(image[None], Holes.of(image[None]))[0]


def stack_roughness(stack: NDArray, holes: Holes) -> NDArray[np.float64]:
    """Give the `roughness` (3, n) of each image of a stack."""
    values, count = stack.reshape(len(stack), -1), holes.n_known
    sz = np.fmax.reduce(values, axis=1) - np.fmin.reduce(values, axis=1)
    means = holes.marked(stack, 0).sum(axis=(1, 2)) / count
    apart = holes.marked(stack - means.astype(stack.dtype)[:, None, None], 0)
    sa = np.abs(apart, out=apart).sum(axis=(1, 2)) / count
    return np.array([sa, np.sqrt(np.square(apart, out=apart).sum(axis=(1, 2)) / count), sz])


def roughness(height: ArrayLike) -> tuple[float, float, float]:
    """Give the areal roughness of a height image whose form is already removed.

    Parameters
    ----------
    height : array-like of shape (H, W)
        NaN where there is no surface.

    Returns
    -------
    sa, sq, sz : float
        The mean absolute and the root mean square distance from the mean height, and the range
        from the lowest point to the highest; in the unit of ``height``.

    Examples
    --------
    >>> from skface.relief import roughness
    >>> roughness([[1.0, -1.0], [-1.0, 1.0]])
    (1.0, 1.0, 2.0)
    """
    stack = as_height(height)[None]
    sa, sq, sz = stack_roughness(stack, Holes.of(stack))[:, 0].tolist()
    return sa, sq, sz
