"""Skin colour by a Bayesian look-up table over chrominance."""

import math
from numbers import Real
from typing import Any, Self

import numpy as np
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
            cb = int(128.499 - 0.168736 * r - 0.331264 * g + 0.5 * b)
            cr = int(128.499 + 0.5 * r - 0.418688 * g - 0.081312 * b)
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
        size = len(self.classes_) * 256**2
        counts = np.bincount(labels * 256**2 + cells, sample_weight, size).reshape(-1, 256, 256)
        # Likelihood times prior is, but for one factor, the count itself.
        shares = counts / counts.sum()
        joint = _blurred(shares, self.smoothing) + _HALO_WEIGHT * _blurred(shares, _HALO_WIDTH)
        joint += _FLOOR * shares.sum(axis=(1, 2), keepdims=True)
        self.table_ = np.ascontiguousarray(np.moveaxis(joint / joint.sum(axis=0), 0, -1))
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


def _blurred(images: NDArray[np.float64], width: float) -> NDArray[np.float64]:
    """Blur the few rows and columns that hold a colour, as two matrix products."""
    if width == 0:
        return images
    blur = gaussian_filter1d(np.eye(1, 511, 255)[0], width, truncate=6)
    rows, columns = (np.flatnonzero(images.any(axis=(0, axis))) for axis in (2, 1))
    down, across = (blur[255 + np.arange(256) - used[:, None]] for used in (rows, columns))
    return down.T @ images[:, rows[:, None], columns] @ across


def _checked_cells(X: NDArray[Any]) -> NDArray[np.intp]:
    if X.shape[1] != 3:
        raise ValueError(f"X has {X.shape[1]} feature(s); pass rows of R, G, B in 0..255.")
    low, high = X.min(), X.max()
    if low < 0 or high > 255 or (high <= 1 and (X % 1).any()):
        raise ValueError(f"X runs from {low:g} to {high:g}; pass rows of R, G, B in 0..255.")
    return chroma_cells((np.rint(X) if X.dtype.kind == "f" else X)[None])[0]
