"""Which types a saved model may hold, beyond those that skops trusts, and under what names."""

import inspect
from functools import cache
from importlib import import_module
from typing import Any

# skops calls whatever it trusts in the way that the file asks. So trust goes to a name together
# with the kinds of node that may bear it: no function is ever called while loading.
_CLASS = frozenset({"ObjectNode", "TypeNode"})
_FUNCTION = frozenset({"FunctionNode"})

_PUBLIC_MODULES = (
    "skface",
    "skface.geometry",
    "skface.landmarker",
    "skface.landmarks",
    "skface.metrics",
    "skface.relief",
    "skface.selection",
    "skface.texture",
)
# A loaded model may call the functions that it holds, so none of these may write or run anything.
_HARMLESS_FUNCTIONS = ("skface.metrics", "skface.texture")
_NUMPY_FUNCTIONS = {"max", "mean", "median", "min", "std", "sum"}

# What scikit-learn keeps inside fitted estimators and searches, as the file spells it. Nothing is
# imported by these names unless a file holds them; a type that has moved is merely refused.
_PARTS = {
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
    "sklearn.metrics._dist_metrics": "ChebyshevDistance64 EuclideanDistance64 "
    "ManhattanDistance64 MinkowskiDistance64",
    "sklearn.metrics._scorer": "_CurveScorer _MultimetricScorer _PassthroughScorer _Scorer",
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
}


def _members(module: str) -> list[Any]:
    return [value for name, value in vars(import_module(module)).items() if name[0] != "_"]


@cache
def _scikit_learn() -> dict[str, frozenset[str]]:
    splitters = [c for c in _members("sklearn.model_selection") if hasattr(c, "get_n_splits")]
    kernels = [c for c in _members("sklearn.gaussian_process.kernels") if hasattr(c, "theta")]
    selector = import_module("sklearn.compose").make_column_selector
    scores = _members("sklearn.metrics") + _members("sklearn.feature_selection")
    known = {f"{c.__module__}.{c.__name__}": _CLASS for c in (*splitters, *kernels, selector)}
    known |= {f"{f.__module__}.{f.__name__}": _FUNCTION for f in filter(inspect.isfunction, scores)}
    known |= {f"{module}.{name}": _CLASS for module in _PARTS for name in _PARTS[module].split()}
    known["sklearn.tree._tree.Tree"] = frozenset({"TreeNode"})
    return known


@cache
def _imbalanced_learn() -> set[str]:
    parts = ("", ".combine", ".ensemble", ".over_sampling", ".pipeline", ".under_sampling")
    found = [c for part in parts for c in _members(f"imblearn{part}") if inspect.isclass(c)]
    names = {f"{c.__module__}.{c.__name__}" for c in found if hasattr(c, "get_params")}
    return {name for name in names if name.startswith("imblearn.")}


def _exported(module: str, name: str) -> Any:
    """Give the class or function of ours that a public module offers by this name, or None."""
    if module not in _PUBLIC_MODULES or name.startswith("_"):
        return None
    found = getattr(import_module(module), name, None)
    return found if getattr(found, "__module__", "").startswith("skface.") else None


def public_module(module: str, name: str) -> str:
    """Give the shortest public module that offers a type of ours; any other keeps its own."""
    if module.startswith("skface."):
        for public in ("skface", ".".join(module.split(".")[:2])):
            if getattr(_exported(public, name), "__module__", None) == module:
                return public
    return module


def parameters_of(module: str, name: str) -> set[str]:
    """Give the parameters of an estimator of ours; none for any other name."""
    found = _exported(module, name)
    names = inspect.signature(found).parameters if hasattr(found, "get_params") else ()
    # One that the class itself holds has a value without the file.
    return {name for name in names if not hasattr(found, name)}


def allowed_nodes(module: str, name: str) -> frozenset[str]:
    """Give the kinds of skops node that may bear a name; none where skops is left to judge it."""
    package = module.partition(".")[0]
    if package == "sklearn":
        return _scikit_learn().get(f"{module}.{name}", frozenset())
    if package == "imblearn" and f"{module}.{name}" in _imbalanced_learn():
        return _CLASS
    if (module, name) == ("numpy", "dtype"):
        return frozenset({"DTypeNode"})
    if module == "numpy" and name in _NUMPY_FUNCTIONS:
        return _FUNCTION
    found = _exported(module, name)
    if inspect.isclass(found):
        return _CLASS
    if inspect.isfunction(found) and found.__module__.startswith(_HARMLESS_FUNCTIONS):
        return _FUNCTION
    return frozenset()
