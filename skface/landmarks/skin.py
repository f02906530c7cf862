"""Skin colour by a Bayesian look-up table over chrominance."""

import math
from functools import lru_cache
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import gaussian_filter1d
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._jit import exact_kernel, kernel_input
from .._lanes import steps

# A colour that no class has shown goes to the class with colours nearest it: a faint, wide halo.
_HALO_WIDTH, _HALO_WEIGHT, _FLOOR = 10.0, 1e-3, 1e-12


def chroma_cells(image: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Give ``256 * Cb + Cr`` for each pixel of an ``(H, W, 3)`` image."""
    return _looked_up(image, 1, np.empty((0, 2)), 0.0)[0]


def log_shares(
    image: NDArray[np.uint8], stride: int, table: NDArray[Any], least: float
) -> NDArray[np.float32]:
    """Give the log of class 1's share, from ``least`` up, for every ``stride``-th pixel."""
    return _looked_up(image, stride, table.reshape(256**2, -1), least)[1]


def _looked_up(image: Any, stride: int, table: Any, least: float) -> tuple[NDArray[Any], ...]:
    shape = image[::stride, ::stride].shape[:2]
    out = np.empty(shape, np.intp), np.empty(shape, np.float32)
    _chroma(kernel_input(image, np.uint8), stride, kernel_input(table, float), least, *out)
    return out


@exact_kernel
def _chroma(image: Any, stride: int, table: Any, least: float, cells: Any, logs: Any) -> None:
    for row in steps(cells.shape[0]):
        for column in steps(cells.shape[1]):
            y, x = row * stride, column * stride
            r, g, b = image[y, x, 0], image[y, x, 1], image[y, x, 2]
            # ITU-R BT.601 at full range, as in JPEG. Adding under a half keeps 255.5 in range.
            cb = np.intp(128.499 - 0.168736 * r - 0.331264 * g + 0.5 * b)
            cr = np.intp(128.499 + 0.5 * r - 0.418688 * g - 0.081312 * b)
            cells[row, column] = 256 * cb + cr
            if len(table):
                share = table[256 * cb + cr, 1]
                logs[row, column] = math.log(np.float32(share if share > least else least))


class SkinColorClassifier(ClassifierMixin, BaseEstimator):
    """Tell skin from other colours by Bayes' rule on smoothed histograms of Cb and Cr.

    Parameters
    ----------
    smoothing : float, default=1.0
        The standard deviation of the Gaussian that smooths each histogram, in levels of 0..255.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    table_ : ndarray of shape (256, 256, n_classes)
        The probability of each class at each Cb and Cr.
    n_features_in_ : int

    Examples
    --------
    >>> from skface import SkinColorClassifier
    >>> model = SkinColorClassifier().fit([[200, 150, 120], [40, 90, 200]], ["skin", "other"])
    >>> model.predict([[190, 142, 115]]).tolist()
    ['skin']
    """

    classes_: NDArray[Any]
    n_features_in_: int
    table_: NDArray[np.float64]

    def __init__(self, smoothing: float = 1.0) -> None:
        self.smoothing = smoothing

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Count the colours of each class.

        Parameters
        ----------
        X : array-like of shape (n, 3)
            R, G, B in 0..255.
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        self
        """
        if not (isinstance(self.smoothing, Real) and 0 <= float(self.smoothing) <= 64):
            raise ValueError(f"smoothing is {self.smoothing!r}; pass a number from 0 to 64.")
        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        cells = _checked_cells(X)
        if sample_weight is not None:
            sample_weight = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
            check_consistent_length(cells, sample_weight)
            if sample_weight.ndim != 1 or sample_weight.min() < 0 or not sample_weight.any():
                raise ValueError("Pass one sample_weight a row, none negative and not all zero.")
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.table_ = _table(cells, labels, sample_weight, self.smoothing)
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Look up the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n, 3)
            R, G, B in 0..255.

        Returns
        -------
        ndarray of shape (n, n_classes)
        """
        check_is_fitted(self)
        cells = _checked_cells(validate_data(self, X, reset=False))
        return self.table_.reshape(256**2, -1)[cells]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Give the most probable class.

        Parameters
        ----------
        X : array-like of shape (n, 3)
            R, G, B in 0..255.

        Returns
        -------
        ndarray of shape (n,)
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def fit_skin(
    skin: NDArray[np.uint8], others: NDArray[np.uint8], smoothing: float
) -> SkinColorClassifier:
    """Fit on ``(n, 3)`` colours of classes 1 and 0 without the checks, which hold the GIL."""
    model, labels = SkinColorClassifier(smoothing), np.repeat([1, 0], [len(skin), len(others)])
    cells = chroma_cells(np.concatenate([skin, others])[None])[0]
    model.n_features_in_, model.classes_ = 3, np.arange(2)
    model.table_ = _table(cells, labels, None, smoothing)
    return model


@lru_cache(maxsize=8)
def _blur(width: float) -> NDArray[np.float64]:
    """Give the ``(256, 256)`` shares that a Gaussian hands from each level to each."""
    point = np.eye(1, 511, 255)[0]
    bell = gaussian_filter1d(point, width, truncate=6) if width else point
    return sliding_window_view(bell, 256)[::-1]


def _table(
    cells: NDArray[np.intp], labels: NDArray[np.intp], weights: Any, smoothing: float
) -> NDArray[np.float64]:
    """Count only in the few rows and columns that hold a colour, and blur by matrix products."""
    cb, cr = cells >> 8, cells & 255
    rows, columns = (np.bincount(levels, minlength=256) > 0 for levels in (cb, cr))
    shape = labels.max() + 1, rows.sum(), columns.sum()
    places = np.ravel_multi_index((labels, rows.cumsum()[cb] - 1, columns.cumsum()[cr] - 1), shape)
    # Likelihood times prior is, but for one factor, the count itself.
    counts = np.bincount(places, weights, math.prod(shape)).reshape(shape)
    shares = counts / counts.sum()
    near, halo = _blur(float(smoothing)), _blur(_HALO_WIDTH)
    across = np.hstack([shares @ near[columns], _HALO_WEIGHT * shares @ halo[columns]])
    joint = np.vstack([near[rows], halo[rows]]).T @ across
    joint += _FLOOR * shares.sum(axis=(1, 2), keepdims=True)
    joint /= joint.sum(axis=0)
    return np.stack(list(joint), axis=-1)


def _checked_cells(X: NDArray[Any]) -> NDArray[np.intp]:
    if X.shape[1] != 3:
        raise ValueError(f"X has {X.shape[1]} feature(s); pass rows of R, G, B in 0..255.")
    low, high = X.min(), X.max()
    if low < 0 or high > 255 or (high <= 1 and (X % 1).any()):
        raise ValueError(f"X runs from {low:g} to {high:g}; pass rows of R, G, B in 0..255.")
    return chroma_cells((np.rint(X) if X.dtype.kind == "f" else X)[None])[0]
