"""Two simpler nose tip detectors to compare with."""

from functools import lru_cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import Tags

from .._jit import exact_kernel, kernel_input
from .._lanes import steps, upto
from .._parallel import map_samples
from ..geometry import Mesh, RangeScan
from .detector import NoseTipDetector, check_most_show, check_positive
from .features import summarized
from .framing import FIRST_COLUMN, frame
from .inputs import as_samples, check_landmarks
from .sampling import APART, evenly, marked_scan
from .views import face_view

# Pixels between the points that are tested, and rows of each class that the SVM learns from.
_XU_STRIDE, _XU_ROWS = 2, 300
_XU_NEAR = 5.0


class NearestPointDetector(NoseTipDetector):
    """Take the point nearest the viewer, after a 5 x 5 median, for the nose tip.

    Parameters
    ----------
    tolerance : float, default=10.0
        The error in millimetres that ``score`` counts as a hit.
    n_jobs : int, optional
        Threads over scans; None is one.

    Examples
    --------
    >>> import numpy as np
    >>> from skface import NearestPointDetector
    >>> y, x = np.mgrid[:41, :41]
    >>> hill = -np.hypot(x - 25, y - 15)
    >>> hill[30, 5] = 100
    >>> NearestPointDetector().predict([hill])[:, :2]
    array([[ 25., -15.]])
    """

    def __init__(self, tolerance: float = 10.0, n_jobs: int | None = None) -> None:
        self.tolerance = tolerance
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.target_tags.required = False
        return tags

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Check the input; there is nothing to learn.

        Parameters
        ----------
        X : sequence of scans
        y : array-like of shape (n, 3) or (n, L, 3), optional

        Returns
        -------
        self
        """
        check_positive("tolerance", self.tolerance)
        samples = as_samples(X)
        if y is not None:
            check_landmarks(y, len(samples))
        return self

    def _locate(self, surface: RangeScan | Mesh) -> NDArray[np.float64]:
        view = face_view(surface, clean=False)
        height = kernel_input(view.scan.height)
        room = np.empty(height.shape[1] + 4, np.int32), np.empty(25, np.float32)
        row, column, z = _highest_median(height, *room)
        if row < 0:
            raise ValueError("the scan has only stray points; pass a surface.")
        return view.from_scan([*view.scan.to_points(row, column)[:2], z])


@exact_kernel
def _highest_median(height: Any, counts: Any, above: Any) -> tuple[int, int, Any]:
    """Skip most windows: one can only beat the best median so far with 13 pixels that do."""
    stride, best, best_row, best_column = len(counts), np.float32(-np.inf), -1, -1
    flat = frame(height, FIRST_COLUMN, height.shape[1], np.intp(2), best)
    for row in upto(height.shape[0]):
        for column in upto(stride):
            count = 0
            for down in upto(5):
                count += flat[np.uintp((row + down) * stride + column)] > best
            counts[column] = count
        count = counts[0] + counts[1] + counts[2] + counts[3]
        for column in upto(height.shape[1]):
            count += counts[np.uintp(column + 4)]
            if count >= 13:
                # The best may have risen since the row was counted.
                n_above = 0
                for cell in upto(25):
                    z = flat[np.uintp((row + cell // 5) * stride + column + cell % 5)]
                    above[np.uintp(n_above)] = z
                    n_above += z > best
                for index in upto(n_above if n_above >= 13 else 0):
                    z, rank = above[index], 0
                    for other in upto(n_above):
                        rank += above[other] >= z
                    if rank >= 13 and z > best:
                        best, best_row, best_column = z, row, column
            count -= counts[column]
    return best_row, best_column, best


class XuNoseTipDetector(NoseTipDetector):
    """Find the nose tip from the angles between each point's normal and its neighbours.

    This is after Xu, Wang, Tan and Quan (2004), whose settings are not known. Points whose
    neighbours all lie below their tangent plane are kept; an SVM classifies the mean and variance
    of the cosines; the densest cluster of accepted points is the nose tip. The defaults were
    chosen by cross-validation.

    Parameters
    ----------
    radius : float, default=11.0
        The neighbours are 12 at this many millimetres across the view, and 12 at half of it.
    cluster_radius : float, default=5.0
        Millimetres within which accepted points are counted together.
    C : float, default=10.0
        The penalty of the SVM, whose kernel is Gaussian.
    tolerance : float, default=10.0
        The error in millimetres that ``score`` counts as a hit.
    n_jobs : int, optional
        Threads over scans; None is one.

    Attributes
    ----------
    classifier_ : Pipeline
        The scaler and SVM.

    Examples
    --------
    >>> from skface import XuNoseTipDetector
    >>> from skface.datasets import make_face_scans
    >>> faces = make_face_scans(6, random_state=0)
    >>> XuNoseTipDetector().fit(faces.scans, faces.landmarks).predict(faces.scans).shape
    (6, 3)
    """

    def __init__(
        self,
        radius: float = 11.0,
        cluster_radius: float = 5.0,
        C: float = 10.0,
        tolerance: float = 10.0,
        n_jobs: int | None = None,
    ) -> None:
        self.radius = radius
        self.cluster_radius = cluster_radius
        self.C = C
        self.tolerance = tolerance
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Train the SVM on the protruding points of marked scans.

        Parameters
        ----------
        X : sequence of scans
        y : array-like of shape (n, 3) or (n, L, 3)
            The nose tip first, in each scan's own frame and units; NaN where unmarked.

        Returns
        -------
        self
        """
        for name in ("radius", "cluster_radius", "tolerance"):
            check_positive(name, getattr(self, name))
        check_positive("C", self.C, "a number")
        if not 3 <= self.radius <= 100:
            raise ValueError(f"radius is {self.radius!r}; pass 3 to 100 millimetres.")
        samples = as_samples(X)
        marks = check_landmarks(y, len(samples))[:, :3]
        summarize = partial(summarized, _xu_rows, (float(self.radius),))
        scans = check_most_show(map_samples(summarize, samples, marks, n_jobs=self.n_jobs), marks)
        classes = [np.concatenate(rows) for rows in zip(*scans, strict=True)]
        classes = [rows[evenly(np.arange(len(rows)), _XU_ROWS)] for rows in classes]
        if not all(len(rows) for rows in classes):
            raise ValueError(
                "No point protrudes at the nose tips, or none elsewhere; pass more scans of whole "
                "faces, or another radius."
            )
        svm = make_pipeline(StandardScaler(), SVC(C=self.C, class_weight="balanced"))
        labels = np.repeat([1, 0], [len(rows) for rows in classes])
        self.classifier_ = svm.fit(np.concatenate(classes), labels)
        return self

    def _locate(self, surface: RangeScan | Mesh) -> NDArray[np.float64]:
        view = face_view(surface)
        points, moments = protruding_points(view.scan, self.radius)
        if not len(points):
            return np.full(3, np.nan)
        decision = self.classifier_.decision_function(moments)
        points = points[decision >= min(0, decision.max())]
        tree = KDTree(points)
        densest = tree.query_ball_point(points, self.cluster_radius, return_length=True).argmax()
        cluster = tree.query_ball_point(points[densest], self.cluster_radius)
        return view.from_scan(points[cluster].mean(axis=0))


def protruding_points(scan: RangeScan, radius: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Give the ``(n, 3)`` points above all neighbours, and their cosines' mean and variance."""
    (n_rows, n_columns), margin = scan.height.shape, int(radius) + 1
    flat = frame(kernel_input(scan.height), FIRST_COLUMN, n_columns, margin, np.float32(np.nan))
    shape = n_rows + 2 * margin, n_columns + 2 * margin
    padded = flat[: shape[0] * shape[1]].reshape(shape)
    found = np.empty((scan.height[::_XU_STRIDE, ::_XU_STRIDE].size, 5))
    arguments = (
        margin,
        max(round(radius / 4), 1),
        _neighbours(float(radius)),
        (*scan.origin, scan.spacing),
    )
    found = found[: _protruding(padded, *arguments, found)]
    return found[:, :3], found[:, 3:]


@lru_cache(maxsize=16)
def _neighbours(radius: float) -> NDArray[np.intp]:
    turns = np.exp(2j * np.pi * np.arange(12) / 12)
    ring = np.concatenate([radius * turns, radius / 2 * turns * np.exp(1j * np.pi / 12)])
    return kernel_input(np.rint([ring.imag, ring.real]).T, np.intp)


@exact_kernel
def _protruding(padded: Any, margin: int, arm: int, offsets: Any, grid: Any, found: Any) -> int:
    n_found, (x, y, spacing) = 0, grid
    for row in steps(margin, padded.shape[0] - margin, _XU_STRIDE):
        for column in steps(margin, padded.shape[1] - margin, _XU_STRIDE):
            down = (padded[row + arm, column] - padded[row - arm, column]) / (2 * arm)
            across = (padded[row, column + arm] - padded[row, column - arm]) / (2 * arm)
            count, first, second = 0, 0.0, 0.0
            for k in steps(len(offsets) if down + across < np.inf else 0):
                dy, dx = offsets[k, 0], offsets[k, 1]
                dz = padded[row + dy, column + dx] - padded[row, column]
                rise = dz - down * dy - across * dx
                if rise >= 0:
                    count = 0
                    break
                if rise < 0:  # Not so for a missing neighbour.
                    lengths = (1 + down * down + across * across) * (dx * dx + dy * dy + dz * dz)
                    cosine = rise / lengths**0.5
                    count, first, second = count + 1, first + cosine, second + cosine * cosine
            if 4 * count >= 3 * len(offsets):
                found[n_found, 0] = x + (column - margin) * spacing
                found[n_found, 1] = y - (row - margin) * spacing
                found[n_found, 2], found[n_found, 3] = padded[row, column], first / count
                found[n_found, 4] = second / count - (first / count) * (first / count)
                n_found += 1
    return n_found


def _xu_rows(surface: RangeScan | Mesh, marks: NDArray[np.float64], radius: float) -> Any:
    scan, marks = marked_scan(surface, marks)
    if np.isnan(marks[0, 0]):
        return False
    points, moments = protruding_points(scan, radius)
    distance = np.linalg.norm(points - marks[0], axis=1)
    return moments[distance <= _XU_NEAR], moments[evenly(np.flatnonzero(distance > APART), 64)]
