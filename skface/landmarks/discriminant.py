"""Two-class discriminants of points, as log odds and without scikit-learn's cost a call."""

from typing import Any, NamedTuple, no_type_check

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from .._jit import brief_kernel, kernel_input
from .._lanes import LANES, greater, load, singles, steps, store

# Towards a sphere, on standardised features: enough to fit collinear radii and very few faces.
SHRINKAGE = 0.01
# Each class also gets a row this far either way along each axis, so that even one point has a
# covariance. Among the rows of many faces, these count for nothing.
_SPREAD = 0.3
# A Gaussian makes too little of rare shapes, such as a nose above pursed lips. So this share of the
# landmark's rows, the least typical, is added this many times more.
_RARE_SHARE, _RARE_REPEATS = 0.1, 3


class _Moments(NamedTuple):
    """All that a Gaussian needs of its rows; ``scatter`` sums their products about the centre."""

    n_rows: int
    centre: NDArray[np.float64]
    scatter: NDArray[np.float64]


def _moments(rows: NDArray[Any]) -> _Moments:
    centred = rows.astype(float, order="F")
    centre = centred.mean(axis=0)
    centred -= centre
    return _Moments(len(rows), centre, centred.T @ centred)


def fit_discriminant(
    positive: NDArray[Any], negative: NDArray[Any], classifier: Any = None, lift_rare: bool = True
) -> dict[str, Any]:
    """Fit QDA, or a clone of ``classifier``, on standardised rows; the result is plain data."""
    if not len(positive) or not len(negative):
        raise ValueError("The scans show little but the landmarks; pass scans of whole faces.")
    mean, (n_rows, centre, scatter) = positive.mean(axis=0, dtype=float), _moments(negative)
    scale = np.sqrt(scatter.diagonal() / n_rows)
    scale = np.where(scale <= 1e-5 * np.abs(mean), 1 + np.abs(mean), scale)
    rows = (positive - mean) / scale
    if classifier is None:
        others = _Moments(n_rows, (centre - mean) / scale, scatter / scale / scale[:, None])
        if lift_rare:
            rows = np.concatenate([rows, *[_rare(rows)] * _RARE_REPEATS])
        model = _fit_qda(others, _moments(rows))
    else:
        model, labels = clone(classifier), np.repeat([1, 0], [len(rows), n_rows])
        model.fit(np.concatenate([rows, (negative - mean) / scale]), labels)
    fitted = {"classifier": model, "mean": mean.astype(np.float32)}
    is_quadratic = type(model) is QuadraticDiscriminantAnalysis
    fitted |= _quadratic_form(model, scale) if is_quadratic else {"scale": scale}
    some = positive[:: len(positive) // 1000 + 1]
    return {**fitted, "typical": float(np.median(log_odds(fitted, some.T)))}


def _shrunk(covariance: NDArray[Any]) -> NDArray[np.float64]:
    size = len(covariance)
    return (1 - SHRINKAGE) * covariance + SHRINKAGE * covariance.trace() / size * np.eye(size)


def _rare(centred: NDArray[Any]) -> NDArray[Any]:
    covariance = _shrunk(centred.T @ centred / len(centred))
    if not covariance.any():
        return centred[:0]
    squares = np.einsum("ij,ij->j", np.linalg.inv(covariance) @ centred.T, centred.T)
    rank = int((1 - _RARE_SHARE) * (len(squares) - 1))
    return centred[squares > np.partition(squares, rank)[rank]]


def _fit_qda(*classes: _Moments) -> QuadraticDiscriminantAnalysis:
    """Give the model that ``fit`` would, which takes ten times as long and holds the GIL."""
    size = len(classes[0].centre)
    spread = 2 * _SPREAD**2 * np.eye(size)
    scalings, rotations = np.linalg.eigh(
        [_shrunk((scatter + spread) / (n_rows + 2 * size)) for n_rows, _, scatter in classes]
    )
    model = QuadraticDiscriminantAnalysis(
        solver="eigen", shrinkage=SHRINKAGE, priors=[0.5, 0.5], tol=0.0
    )
    model.n_features_in_, model.classes_, model.priors_ = size, np.arange(2), np.array(model.priors)
    model.means_ = np.array([moments.centre for moments in classes])
    model.scalings_ = [values[::-1].copy() for values in scalings]
    model.rotations_ = [vectors[:, ::-1].copy() for vectors in rotations]
    return model


def _quadratic_form(model: Any, scale: NDArray[Any]) -> dict[str, Any]:
    """Write the decision function of QDA as u'Au + b'u + c, in u = x - mean, in one triangle."""
    a, b, c = np.zeros((len(scale),) * 2), np.zeros(len(scale)), 0.0
    for k, sign in enumerate((-1, 1)):
        whiten = model.rotations_[k] / np.sqrt(model.scalings_[k])
        centre, whiten = model.means_[k] @ whiten, whiten / scale[:, None]
        a -= sign * whiten @ whiten.T / 2
        b += sign * whiten @ centre
        log_volume = np.log(model.scalings_[k]).sum()
        c += sign * (np.log(model.priors_[k]) - (centre @ centre + log_volume) / 2)
    form = np.zeros((len(scale) + 1,) * 2, np.float32)
    form[:-1, :-1], form[-1] = np.tril(a) + np.tril(a, -1), [*b, c]
    return {"form": form}


def log_odds(
    discriminant: dict[str, Any], features: NDArray[Any], least: float = -np.inf
) -> NDArray[np.float32]:
    """Score ``(K, ...)`` features, one plane each, from ``least`` up; NaN gets minus infinity."""
    planes = _padded(features) if "form" in discriminant else features.reshape(len(features), -1)
    mean = discriminant["mean"]
    odds = np.empty(planes.shape[1], np.float32)
    if "form" in discriminant:
        quadratic(planes, kernel_input(mean), kernel_input(discriminant["form"]), least, odds)
        odds = odds[:-LANES]
    else:
        odds[:] = -np.inf
        if (present := np.isfinite(planes[0])).any():
            rows = (planes.T[present].astype(np.float32) - mean) / discriminant["scale"]
            odds[present] = np.maximum(_decision(discriminant["classifier"], rows), least)
    return odds.reshape(features.shape[1:])


def _padded(features: NDArray[Any]) -> NDArray[np.float32]:
    planes = np.empty((len(features), features[0].size + LANES), np.float32)
    planes[:, :-LANES] = features.reshape(len(features), -1)
    return planes


@brief_kernel
@no_type_check
def quadratic(planes: Any, mean: Any, form: Any, least: float, out: Any) -> None:
    """Write the :func:`log_odds` under a quadratic form; all planes are LANES too long."""
    n_features, size = planes.shape
    for n in steps(0, size - LANES, LANES):
        odds = singles(form[n_features, n_features])
        for i in steps(n_features):
            slope = singles(form[n_features, i])
            for j in steps(i + 1):
                centred = load(planes, j * size + n) - mean[j]
                slope += form[i, j] * centred
            odds += slope * centred
        # The first comparison keeps NaN, and the second does not.
        store(out, n, greater(greater(singles(least), odds), -np.inf))


def _decision(classifier: Any, rows: NDArray[Any]) -> NDArray[Any]:
    if hasattr(classifier, "decision_function"):
        return classifier.decision_function(rows)
    logarithms = np.log(np.maximum(classifier.predict_proba(rows), 1e-5))
    return logarithms[:, 1] - logarithms[:, 0]
