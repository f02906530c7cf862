"""How well the invariants set points apart: by radius, and over the face."""

from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import solve_triangular
from sklearn.utils import Bunch, Tags
from sklearn.utils.validation import check_is_fitted

from .._base import SampleTransformer
from .._parallel import map_samples
from ..geometry import Mesh, RangeScan
from .cleaning import resample_scan
from .detector import check_most_show
from .features import ScanInvariants, summarized, with_radii
from .inputs import as_samples, check_landmarks, load_surface
from .invariants import BallVolumes, check_radii
from .sampling import MANY_OTHERS, NOSE, STRIDE, draw_points, evenly, lattice_points, marked_scan
from .views import front_view

SURVEY_RADII = tuple(float(radius) for radius in range(4, 101, 2))
# A variance of shell fill, added so that collinear shells and few faces still give a covariance.
_RIDGE = 1e-7


def radius_separability(
    X: Any, y: ArrayLike, radii: ArrayLike | None = None, *, n_jobs: int | None = None
) -> Bunch:
    """Measure how far nose tips lie from other points, using all shells up to each radius.

    The measure is ``J = (m1 - m2)' inv(S) (m1 - m2)``, with the means of nose tips and of other
    points, and the covariance of the other points.

    Parameters
    ----------
    X : sequence of scans
    y : array-like of shape (n, 3) or (n, L, 3)
        The nose tip first, in each scan's own frame and units; NaN where unmarked.
    radii : array-like of shape (K,), optional
        Increasing, in millimetres. None means 4 to 100 in steps of 2.
    n_jobs : int, optional
        Threads over scans; None is one.

    Returns
    -------
    Bunch
        ``radii`` and ``separability``, both of shape (K,). The latter never falls.

    Examples
    --------
    >>> from skface.datasets import make_face_scans
    >>> from skface.landmarks import radius_separability
    >>> faces = make_face_scans(4, random_state=0)
    >>> radius_separability(faces.scans, faces.landmarks, [10, 20, 30]).separability.shape
    (3,)
    """
    radii = check_radii(SURVEY_RADII if radii is None else radii)
    samples = as_samples(X)
    marks = check_landmarks(y, len(samples))[:, :3]
    summarize = partial(summarized, _survey, (radii,))
    scans = check_most_show(map_samples(summarize, samples, marks, n_jobs=n_jobs), marks)
    tips, others = (np.concatenate(rows, dtype=float) for rows in zip(*scans, strict=True))
    # The leading block of a Cholesky factor is the factor of the leading block.
    steps = _whitened(tips.mean(axis=0, keepdims=True), others)[0] ** 2
    return Bunch(radii=np.array(radii), separability=np.cumsum(steps))


def uniqueness_map(sample: Any, radii: ArrayLike | None = None, *, spacing: float = 2.0) -> Bunch:
    """Give the Mahalanobis distance of each point's invariants from the mean of its own scan.

    Parameters
    ----------
    sample : RangeScan, Mesh, path, lazy scan or array of heights
    radii : array-like of shape (K,), optional
        Increasing, in millimetres. None means 4 to 100 in steps of 2.
    spacing : float, default=2.0
        Millimetres a pixel. Halving it takes sixteen times as long.

    Returns
    -------
    Bunch
        ``scan``, the clean RangeScan at that spacing, and ``uniqueness`` of shape (H, W) on its
        grid, NaN off the surface.

    Examples
    --------
    >>> from skface.datasets import make_face_scans
    >>> from skface.landmarks import uniqueness_map
    >>> result = uniqueness_map(make_face_scans(1, random_state=0).scans[0], spacing=4)
    >>> result.uniqueness.shape == result.scan.height.shape
    True
    """
    radii = check_radii(SURVEY_RADII if radii is None else radii)
    scan = resample_scan(front_view(load_surface(sample)).scan, spacing)
    volumes, present = BallVolumes(scan.height, radii, spacing), np.isfinite(scan.height)
    fill = volumes.dense()[:, present].T / volumes.capacity
    uniqueness = np.full(present.shape, np.nan, np.float32)
    uniqueness[present] = np.linalg.norm(_whitened(fill, fill), axis=1)
    return Bunch(scan=scan, uniqueness=uniqueness)


class RadiusSelector(SampleTransformer):
    """Choose the radii from marked scans, then act as :class:`IntegralInvariantFeatures`.

    The largest radius is the first at which :func:`radius_separability` reaches a share of its
    final value; the radii are spread evenly up to it.

    Parameters
    ----------
    radii : array-like of shape (K,), optional
        The candidates, increasing, in millimetres. None means 4 to 100 in steps of 2.
    share : float, default=0.95
        Above 0, and at most 1.
    n_radii : int, default=10
        How many radii to use, at most.
    n_jobs : int, optional
        Threads over scans; None is one.

    Attributes
    ----------
    radii_ : ndarray of shape (n_radii,) or shorter
    candidate_radii_, separability_ : ndarray of shape (K,)

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skface import NoseTipFusionClassifier, RadiusSelector
    >>> from skface.datasets import make_face_scans
    >>> faces = make_face_scans(6, random_state=0)
    >>> model = make_pipeline(RadiusSelector(n_radii=5), NoseTipFusionClassifier())
    >>> model.fit(faces.scans, faces.landmarks)[-1].radii_.shape
    (5,)
    """

    radii_: NDArray[np.float64]

    def __init__(
        self,
        radii: ArrayLike | None = None,
        share: float = 0.95,
        n_radii: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self.radii = radii
        self.share = share
        self.n_radii = n_radii
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Measure separability and choose the radii.

        Parameters
        ----------
        X : sequence of scans
        y : array-like of shape (n, 3) or (n, L, 3)
            The nose tip first, in each scan's own frame and units; NaN where unmarked.

        Returns
        -------
        self
        """
        if not (isinstance(self.share, Real) and 0 < float(self.share) <= 1):
            raise ValueError(f"share is {self.share!r}; pass a number above 0 and at most 1.")
        if not (isinstance(self.n_radii, Integral) and self.n_radii >= 1):
            raise ValueError(f"n_radii is {self.n_radii!r}; pass a whole number, at least 1.")
        curve = radius_separability(X, y, self.radii, n_jobs=self.n_jobs)
        self.candidate_radii_, self.separability_ = curve.radii, curve.separability
        last = int(np.argmax(curve.separability >= self.share * curve.separability[-1]))
        count = min(self.n_radii, last + 1)
        self.radii_ = np.linspace(curve.radii[last], curve.radii[0], count)[::-1].copy()
        return self

    def transform(self, X: Any) -> list[ScanInvariants]:
        """Pair each scan with the chosen radii.

        Parameters
        ----------
        X : sequence of scans

        Returns
        -------
        list of ScanInvariants
        """
        check_is_fitted(self)
        return with_radii(X, self.radii_, self.n_jobs)


def _survey(surface: RangeScan | Mesh, marks: NDArray[np.float64], radii: tuple[float, ...]) -> Any:
    scan, marks = marked_scan(surface, marks)
    pixels, _ = draw_points(scan, lattice_points(scan, STRIDE), marks)
    if not (tip := pixels[NOSE]).size:
        return False
    volumes = BallVolumes(scan.height, radii)
    chosen = tip[:, evenly(np.arange(tip.shape[1]), 7)], pixels[MANY_OTHERS]
    return tuple(volumes.at(*some) / volumes.capacity for some in chosen)


def _whitened(rows: NDArray[Any], population: NDArray[Any]) -> NDArray[np.float64]:
    """Express rows as uncorrelated steps of unit variance from the population's mean."""
    mean = population.mean(axis=0, dtype=float)
    centred = population - mean
    covariance = centred.T @ centred / max(len(centred) - 1, 1) + _RIDGE * np.eye(len(mean))
    return solve_triangular(np.linalg.cholesky(covariance), (rows - mean).T, lower=True).T
