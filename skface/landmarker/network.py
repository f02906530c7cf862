"""The small perceptron behind every step, and its file."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._lanes import aligned_copy

# Arrays "w0", "b0", "w1", ... and whatever else the step needs.
Layers = dict[str, NDArray[Any]]
Network = dict[str, Layers]


def depth(layers: Layers) -> int:
    """Count the layers."""
    return sum(name[0] == "w" for name in layers)


def activations(layers: Layers, features: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """Give each layer's output for ``(n, patches, d)`` features; the last one is linear.

    The first layer has weights of its own for each patch, and sees that patch alone.
    """
    n, patches, _ = features.shape
    values: NDArray[Any] = np.empty((n, patches, layers["w0"].shape[2]), np.float32)
    np.matmul(features.transpose(1, 0, 2), layers["w0"], out=values.transpose(1, 0, 2))
    values = values.reshape(n, layers["b0"].size)
    values += layers["b0"]
    outputs = [values]
    for k in range(1, depth(layers)):
        values = np.maximum(values, 0, out=values) @ layers[f"w{k}"]
        values += layers[f"b{k}"]
        outputs.append(values)
    return outputs


def with_aligned_weights(network: Network) -> Network:
    """Copy the weights to where they are quickest to read."""
    return {
        step: {
            name: aligned_copy(array) if name[0] == "w" else array for name, array in layers.items()
        }
        for step, layers in network.items()
    }


def _to_bytes(weights: NDArray[Any]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    step = np.maximum(np.abs(weights).max(axis=-2, keepdims=True), 1e-12) / np.float32(127)
    return np.rint(weights / step).astype(np.int8), step


def rounded(layers: Layers) -> Layers:
    """Round the weights as :func:`save_network` will."""
    return {
        name: np.multiply(*_to_bytes(array)) if name[0] == "w" else array
        for name, array in layers.items()
    }


def save_network(path: str | os.PathLike[str], network: Network) -> None:
    """Write a network as plain arrays, one byte a weight.

    Parameters
    ----------
    path : path-like
        An ``.npz`` file.
    network : dict
        From :func:`train_network` or :func:`load_network`.

    Examples
    --------
    >>> import tempfile
    >>> from skface.landmarker import load_network, save_network
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_network(f"{folder}/copy.npz", load_network())
    ...     load_network(f"{folder}/copy.npz").keys() == load_network().keys()
    True
    """
    arrays: dict[str, Any] = {}
    for step, layers in network.items():
        for name, array in layers.items():
            key = f"{step}.{name}"
            if name[0] == "w":
                arrays[key], arrays[f"{key}.step"] = _to_bytes(array)
            else:
                arrays[key] = array
    np.savez_compressed(path, **arrays)


def load_network(path: str | os.PathLike[str] | None = None) -> Network:
    """Read a network.

    Parameters
    ----------
    path : path-like, optional
        A file from :func:`save_network`. By default, the one that ships with skface.

    Returns
    -------
    dict
        For each step, a dict of arrays.

    Examples
    --------
    >>> from skface.landmarker import load_network
    >>> load_network()["face"]["shape"].shape
    (10, 3)
    """
    network: Network = {}
    with np.load(Path(__file__).with_name("pretrained.npz") if path is None else path) as file:
        for key in file:
            step, name, *extra = key.split(".")
            if not extra:
                array = file[key] * file[f"{key}.step"] if name[0] == "w" else file[key]
                network.setdefault(step, {})[name] = array
    return with_aligned_weights(network)
