"""What the nose tip detectors share."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._base import SampleEstimator
from .._parallel import map_samples
from ..geometry import Mesh, RangeScan
from ..geometry.scan import is_length
from .inputs import as_samples, check_landmarks, load_surface
from .views import unit_of


def check_positive(name: str, value: Any, what: str = "a length in millimetres") -> None:
    """Refuse a parameter that is not a finite number above 0."""
    if not is_length(value):
        raise ValueError(f"{name} is {value!r}; pass {what}, above 0.")


def check_most_show(summaries: list[Any], marks: NDArray[np.float64]) -> list[Any]:
    """Give the summaries of scans whose nose tip shows. A few may be hidden; most cannot be."""
    shown = [summary for summary in summaries if summary]
    marked = np.flatnonzero(np.isfinite(marks[:, 0, 0]))
    if not len(marked):
        raise ValueError("y marks no nose tip; pass at least one that is not NaN.")
    if 2 * len(shown) < len(marked):
        first = next(index for index in marked if not summaries[index])
        raise ValueError(
            f"Sample {first}: the nose tip is far from the surface, behind it, as in most of the "
            "scans; pass landmarks in each scan's own frame and units."
        )
    return shown


class NoseTipDetector(SampleEstimator, ABC):
    """Finds one point a scan. Not a ``ClassifierMixin``, whose scorers would ask for classes."""

    tolerance: float
    n_jobs: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    @abstractmethod
    def _locate(self, surface: RangeScan | Mesh) -> NDArray[np.float64]:
        """Give the nose tip in the surface's own frame and units."""

    def _samples(self, X: Any) -> list[Any]:
        check_is_fitted(self)
        return as_samples(X)

    def _tip_and_unit(self, sample: Any) -> list[float]:
        surface = load_surface(sample)
        return [*self._locate(surface), unit_of(surface)]

    def _tips_and_units(self, samples: list[Any]) -> NDArray[np.float64]:
        return np.array(map_samples(self._tip_and_unit, samples, n_jobs=self.n_jobs))

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Find the nose tip of each scan.

        Parameters
        ----------
        X : sequence of scans
            Each a RangeScan, Mesh, path, lazy scan or array of heights.

        Returns
        -------
        ndarray of shape (n, 3)
            In each scan's own frame and units; NaN where nothing could be a nose tip. One face is
            assumed: a surface without any still gets its most nose-like point.
        """
        return self._tips_and_units(self._samples(X))[:, :3].copy()

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the share of marked nose tips that are found within ``tolerance`` millimetres.

        Parameters
        ----------
        X : sequence of scans
        y : array-like of shape (n, 3) or (n, L, 3)
            The nose tip first; scans where it is NaN do not count.
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        float
        """
        check_positive("tolerance", self.tolerance)
        samples = self._samples(X)
        truth = check_landmarks(y, len(samples))[:, 0]
        weights = np.ones(len(truth)) if sample_weight is None else np.asarray(sample_weight, float)
        if weights.shape != (len(truth),) or not (weights >= 0).all():
            raise ValueError(f"Pass a sample_weight of {len(truth)} numbers, none negative.")
        weights = weights * np.isfinite(truth[:, 0])
        if not weights.any():
            raise ValueError("y marks no nose tip that has weight; pass at least one.")
        found = self._tips_and_units(samples)
        errors = np.linalg.norm(found[:, :3] - truth, axis=1) * found[:, 3]
        return float(np.average(errors <= self.tolerance, weights=weights))
