"""A classifier for many collinear features, few patches and uneven classes."""

from functools import partial
from operator import call
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg, special
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._parallel import map_each
from .._params import one_of, whole_number
from .inputs import positive

State = dict[str, Any]

# The least share of a class's covariance that comes from all classes together.
_POOLED = 0.3
# The kernel's ridge, and its reach in a metric where two samples are about 2 ** 0.5 apart.
_RIDGE, _GAMMA = 0.008, 0.3
# Rows of a batch. They do not depend on the number of threads, so that the answers cannot.
_FEWEST, _MOST = 128, 1024
_LEAST = 1e-10


def _fit_discriminants(table: NDArray, members: list[NDArray], shrinkage: float) -> State:
    """Find the axes that part the classes, and each class's mean and scatter along them."""
    means = np.stack([table[rows].mean(axis=0) for rows in members])
    offset, residuals = means.mean(axis=0), table.copy()
    for rows, mean in zip(members, means, strict=True):
        residuals[rows] -= mean

    # One sample's worth of the total variance keeps the unit above 0 for lone samples.
    freedom = len(table) - len(members) + 1
    unit = np.sqrt((np.square(residuals).sum(axis=0) + table.var(axis=0)) / freedom)
    unit[np.ptp(table, axis=0) <= 1e-9 * np.abs(offset)] = np.inf
    residuals, means = residuals / unit, (means - offset) / unit
    ridge = max(shrinkage * (1 + 5 * (table.shape[1] / freedom) ** 2), _LEAST)
    covariance = residuals.T @ residuals / freedom
    covariance[np.diag_indices_from(covariance)] += ridge
    whiten = linalg.lapack.dtrtri(np.linalg.cholesky(covariance).T)[0]
    _, strengths, directions = np.linalg.svd(means @ whiten, full_matrices=False)
    n_axes = int(np.clip(np.sum(strengths > 1e-6), 1, len(members) - 1))
    axes = whiten @ directions[:n_axes].T

    # New samples scatter more than those that the axes were fitted to.
    fitted = (len(whiten) - ridge * np.square(whiten).sum()) / freedom
    scatters = []
    for rows in members:
        points = residuals[rows] @ axes
        own = (1 - _POOLED) / (len(rows) + (n_axes + 1) ** 2 / 2)
        scatters.append(own * points.T @ points + (1 - own * len(rows)) * np.eye(n_axes))
    return {
        "offset": offset,
        "axes": axes / unit[:, None],
        "means": means @ axes,
        "whiteners": np.linalg.inv(np.linalg.cholesky(scatters)) * (1 - min(fitted, 0.9)),
        # Few blocks are fewer patches still, and say little about a class's tails.
        "tails": float(np.clip(freedom / 120, 1, 8)),
    }


def _posterior(state: State, table: NDArray, priors: NDArray) -> NDArray[np.float64]:
    """Weigh one Student distribution a class."""
    points, tails = (table - state["offset"]) @ state["axes"], state["tails"]
    scores = np.empty((len(points), len(priors)))
    for k, (mean, whitener) in enumerate(zip(state["means"], state["whiteners"], strict=True)):
        distance = np.square((points - mean) @ whitener.T).sum(axis=1)
        scores[:, k] = np.log(np.diag(whitener)).sum()
        scores[:, k] -= (tails + len(mean)) / 2 * np.log1p(distance / tails)
    return special.softmax(scores + np.log(priors), axis=1)


def _likeness(state: State, table: NDArray) -> NDArray[np.float64]:
    # scikit-learn's rbf_kernel would check its input for longer than this takes on a few blocks.
    points, anchors = (table - state["center"]) * state["metric"], state["anchors"]
    powers = (2 * _GAMMA * points) @ anchors.T
    powers -= _GAMMA * np.vecdot(points, points)[:, None]
    powers -= _GAMMA * np.vecdot(anchors, anchors)
    return np.exp(powers, out=powers)


def _middles(size: int, count: int) -> NDArray[np.intp]:
    """Give the middle index of each part that ``np.array_split`` would make."""
    sizes = size // count + (np.arange(count) < size % count)
    return sizes.cumsum() - sizes + sizes // 2


def _fit_kernel(table: NDArray, members: list[NDArray], n_anchors: int) -> State:
    """Regress the classes on likeness to some samples, and find discriminants in the result."""
    weights, targets = np.empty(len(table)), np.full((len(table), len(members)), -1 / len(members))
    for k, rows in enumerate(members):
        weights[rows] = 1 / (len(members) * len(rows))
        targets[rows, k] += 1
    center = weights @ table
    total = weights @ np.square(table - center)
    total[np.ptp(table, axis=0) <= 1e-9 * np.abs(center)] = np.inf
    # A feature counts by the cube of the share of its variance that lies between the classes.
    relevance = (np.var([table[rows].mean(axis=0) for rows in members], axis=0) / total) ** 3
    metric = relevance / (np.linalg.norm(relevance) or 1) / np.sqrt(total)

    # Each class's anchors are spread along the most relevant feature, whatever the rows' order.
    each, chosen = max(1, n_anchors // len(members)), []
    for rows in members:
        ranked = rows[np.argsort(table[rows, relevance.argmax()], kind="stable")]
        chosen += ranked[_middles(len(rows), min(each, len(rows)))].tolist()
    state = {"center": center, "metric": metric, "anchors": (table[chosen] - center) * metric}

    likeness = _likeness(state, table)
    penalty = _RIDGE * likeness[chosen] + 1e-6 * np.eye(len(chosen))
    root = np.sqrt(weights * len(table))[:, None]
    design = (likeness - weights @ likeness) * root
    # SciPy's factorisation holds the GIL.
    factor = np.linalg.cholesky(design.T @ design + penalty).T, False
    state["coef"] = linalg.cho_solve(factor, design.T @ (targets * root), check_finite=False)
    return state | _fit_discriminants(likeness @ state["coef"], members, 1e-4)


def _kernel_posterior(state: State, table: NDArray, priors: NDArray) -> NDArray[np.float64]:
    return _posterior(state, _likeness(state, table) @ state["coef"], priors)


def _fit_linear_and_pairs(
    table: NDArray, members: list[NDArray], shrinkage: float, n_anchors: int
) -> tuple[State, list[State]]:
    """Fit a kernel of their own to the classes that the linear discriminant finds neighbours."""
    linear, pairs = _fit_discriminants(table, members, shrinkage), []
    if n_anchors and len(members) > 2:
        tree = minimum_spanning_tree(cdist(linear["means"], linear["means"]))
        for pair in np.transpose(tree.nonzero()):
            rows = np.sort(np.concatenate([members[k] for k in pair]))
            own = [rows.searchsorted(members[k]) for k in pair]
            pairs.append(_fit_kernel(table[rows], own, n_anchors // 2) | {"pair": pair})
    return linear, pairs


def _couple(proba: NDArray, pairs: list[State], table: NDArray, priors: NDArray) -> NDArray:
    """Give each pair's own kernel half the say in the odds between its two classes."""
    proba = np.maximum(proba, _LEAST)
    # The inverse of a probability is the sum of the odds of all classes against that one.
    inverse = 1 / proba
    for state in pairs:
        pair = state["pair"]
        old = proba[:, pair] / proba[:, pair].sum(axis=1, keepdims=True)
        new = (old + _kernel_posterior(state, table, priors[pair])) / 2
        inverse[:, pair] += 1 / new - 1 / old
    return 1 / inverse / (1 / inverse).sum(axis=1, keepdims=True)


class DiscriminantClassifier(ClassifierMixin, BaseEstimator):
    """The mean of a linear and a kernel discriminant, each with heavy-tailed classes.

    The linear one is shrunk, and combines collinear features well. The kernel one bends, in a
    metric that favours the features that tell the classes apart. Neighbouring classes also get a
    kernel for the two alone: what parts smooth skin from faint wrinkles is not what parts deep
    ones from deeper. Features are held to the range seen in training, and need no scaling. The
    fit is in closed form. It holds no samples out, so overlapping blocks cannot leak across an
    inner split, and it works down to one sample a class.

    Parameters
    ----------
    shrinkage : float, default=0.02
        The share of each feature's variance within the classes that is added to it. More is
        added when there are few samples for the number of features.
    priors : {"equal", "observed"}, default="equal"
        "equal" lets a rare class count as much as a common one. With "observed", probabilities
        assume that classes are as frequent as in training.
    n_anchors : int, default=400
        About how many training samples the kernel compares with. 0 leaves all kernels out.
    n_jobs : int, optional
        Number of threads; None is one. ``fit`` uses two at most.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    priors_ : ndarray of shape (n_classes,)
    range_ : ndarray of shape (2, n_features)
        Each feature's least and greatest value in training.
    linear_, kernel_ : dict of arrays
        The two discriminants. ``linear_["axes"]`` (n_features, n_axes) holds the weights.
    pairs_ : list of dict
        The kernels of neighbouring classes; ``"pair"`` holds their indices.
    n_features_in_ : int

    Examples
    --------
    >>> from skface.relief import DiscriminantClassifier
    >>> model = DiscriminantClassifier().fit([[0.0], [0.2], [0.1], [3.0]], [*"aaab"])
    >>> model.predict([[0.3], [2.5]])
    array(['a', 'b'], dtype='<U1')
    """

    # Stands in for the parameter in models that were saved without it.
    n_jobs: int | None = None

    def __init__(
        self,
        shrinkage: float = 0.02,
        priors: str = "equal",
        n_anchors: int = 400,
        n_jobs: int | None = None,
    ) -> None:
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_anchors = n_anchors
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find the discriminants and each class's spread along them.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Labels of any kind.

        Returns
        -------
        self
        """
        shrinkage = positive("shrinkage", self.shrinkage)
        one_of("priors", self.priors, ("equal", "observed"))
        n_anchors = whole_number("n_anchors", self.n_anchors, 0, 10_000)
        table, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        classes, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
        if len(classes) < 2:
            raise ValueError(f"y holds one class, {classes[0]}; pass samples of two or more.")
        members = [np.flatnonzero(index == k) for k in range(len(classes))]
        shares = counts if self.priors == "observed" else np.ones(len(classes))
        self.classes_, self.priors_ = classes, shares / shares.sum()
        self.range_ = np.stack([table.min(axis=0), table.max(axis=0)])
        # The two take about as long.
        fits = [
            partial(_fit_linear_and_pairs, table, members, shrinkage, n_anchors),
            partial(_fit_kernel, table, members, n_anchors) if n_anchors else dict,
        ]
        (self.linear_, self.pairs_), self.kernel_ = map_each(call, fits, self.n_jobs)
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Give each class's probability.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        check_is_fitted(self)
        table = validate_data(self, X, dtype=np.float64, reset=False)
        count = 2 * -(-len(table) // (2 * _MOST)) if len(table) >= 2 * _FEWEST else 1
        return np.concatenate(map_each(self._proba, np.array_split(table, count), self.n_jobs))

    def _proba(self, table: NDArray) -> NDArray[np.float64]:
        # Skin smoother or rougher than any in training is graded as the extremes were.
        table = np.clip(table, *self.range_)
        proba = _posterior(self.linear_, table, self.priors_)
        if not self.kernel_:
            return proba
        mean = (proba + _kernel_posterior(self.kernel_, table, self.priors_)) / 2
        return _couple(mean, self.pairs_, table, self.priors_)

    def predict(self, X: ArrayLike) -> NDArray:
        """Give the most probable class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
