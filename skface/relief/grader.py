"""The recommended grader, and grades of patches from those of their blocks."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from .._parallel import map_samples
from ..texture import extract_blocks
from .discriminant import DiscriminantClassifier
from .features import ReliefFeatures
from .inputs import one_column


def make_skin_grader(
    random_state: Any = None, *, pixel_size: float | None = None, n_jobs: int | None = None
) -> Pipeline:
    """Make the recommended classifier of normal maps, for labels of any kind.

    Train it on blocks, and split them by patch or by subject.

    Parameters
    ----------
    random_state : int, RandomState or None, default=None
        Taken so that this can stand in for :func:`~skface.make_mapdi_pipeline`. No step is
        random: every seed gives the same model.
    pixel_size : float, optional
        The side of a pixel in mm, for a model that is to carry over to other scanners.
    n_jobs : int, optional
        Number of threads; None is one.

    Returns
    -------
    Pipeline
        ``relief``, a :class:`ReliefFeatures`, and ``classify``, a
        :class:`~skface.relief.DiscriminantClassifier` that counts all classes alike.

    Examples
    --------
    >>> from skface import make_skin_grader
    >>> from skface.datasets import make_skin_patches
    >>> train = make_skin_patches(128, size=64, random_state=0)
    >>> grader = make_skin_grader().fit(train.normals, train.wrinkle)
    >>> grader.predict(make_skin_patches(4, size=64, random_state=1).normals)
    array([1, 2, 3, 4])
    """
    relief = ReliefFeatures(pixel_size=pixel_size, n_jobs=n_jobs)
    return Pipeline([("relief", relief), ("classify", DiscriminantClassifier(n_jobs=n_jobs))])


def block_scores(estimator: Any, blocks: Any) -> NDArray[np.float64]:
    """Give (n, n_classes) probabilities, or votes if there are none; (n, 1) from a regressor."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(blocks), np.float64)
    predicted = np.asarray(estimator.predict(blocks)).reshape(len(blocks), 1)
    classes = getattr(estimator, "classes_", None)
    return (predicted if classes is None else predicted == classes).astype(np.float64)


def combine_blocks(proba: ArrayLike, groups: ArrayLike) -> tuple[NDArray, NDArray[np.float64]]:
    """Average the class probabilities of each patch's blocks.

    Blocks of a patch are not independent, so multiplying would overstate the certainty.

    Parameters
    ----------
    proba : array-like of shape (n_blocks, n_classes)
    groups : array-like of shape (n_blocks,)
        The patch of each block.

    Returns
    -------
    patches : ndarray of shape (n_patches,)
        The distinct groups, sorted.
    proba : ndarray of shape (n_patches, n_classes)

    Examples
    --------
    >>> from skface.relief import combine_blocks
    >>> combine_blocks([[1.0, 0.0], [0.5, 0.5], [0.0, 1.0]], [7, 7, 9])
    (array([7, 9]), array([[0.75, 0.25], [0.  , 1.  ]]))
    """
    table, groups = np.asarray(proba, np.float64), np.asarray(groups)
    if table.ndim != 2 or groups.shape != (len(table),):
        raise ValueError(
            f"proba has shape {table.shape} and groups {groups.shape}; pass (n_blocks, n_classes) "
            "and (n_blocks,)."
        )
    patches, index, counts = np.unique(groups, return_inverse=True, return_counts=True)
    totals = np.zeros((len(patches), table.shape[1]))
    np.add.at(totals, index, table)
    return patches, totals / counts[:, None]


def _patch_scores(estimator: Any, size: int, overlap: float, patch: Any) -> NDArray[np.float64]:
    try:
        blocks = extract_blocks([patch], size, overlap)[0]
    except ValueError as error:
        # The caller names the sample by its true place.
        raise ValueError(str(error.__cause__ or error)) from error
    return block_scores(estimator, blocks).mean(axis=0)


def grade_patches(
    estimator: Any,
    patches: Any,
    *,
    block_size: int = 64,
    overlap: float = 0.3,
    n_jobs: int | None = None,
) -> Bunch:
    """Grade each patch by the mean of its blocks' probabilities.

    Parameters
    ----------
    estimator : estimator
        Any that was fitted on blocks. Without ``predict_proba``, blocks vote.
    patches : array-like
        An (n, H, W, 3) array, or a list of normal maps of any sizes, paths or lazy samples.
    block_size : int, default=64
        The side of the blocks that the estimator was fitted on, in pixels.
    overlap : float, default=0.3
        As for :func:`~skface.extract_blocks`.
    n_jobs : int, optional
        Number of threads; None is one.

    Returns
    -------
    Bunch
        ``grades`` (n,), ``proba`` (n, n_classes) and ``classes``. For a regressor the grades are
        means, and the other two are None.

    Examples
    --------
    >>> from skface import extract_blocks, make_skin_grader
    >>> from skface.datasets import make_skin_patches
    >>> from skface.relief import grade_patches
    >>> train = make_skin_patches(48, random_state=0)
    >>> blocks, patch = extract_blocks(train.normals)
    >>> grader = make_skin_grader().fit(blocks, train.pore[patch])
    >>> grade_patches(grader, make_skin_patches(4, random_state=1).normals).grades
    array([1, 2, 3, 4])
    """
    check_is_fitted(estimator)
    score = partial(_patch_scores, estimator, block_size, overlap)
    scores = np.stack(map_samples(score, one_column(patches), n_jobs=n_jobs))
    classes = getattr(estimator, "classes_", None)
    if classes is None:
        return Bunch(grades=scores[:, 0], proba=None, classes=None)
    return Bunch(grades=classes[scores.argmax(axis=1)], proba=scores, classes=classes)
