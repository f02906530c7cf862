"""The forward pass of a trained perceptron, for the few samples that one scan gives."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple, no_type_check

import numpy as np
from numpy.typing import NDArray

from .._jit import exact_kernel
from .._lanes import LANES, floats_at, greater, load, singles, steps, store
from .network import Layers, depth

_DEEPEST = 4
# Samples that share one reading of the weights.
_GROUP = 4
# A row of the table starts with the number of patches, of features in one, and a layer's room.
PATCHES, INPUTS, WIDEST, _LAYERS = range(4)
# Layers of room: two for each sample of a group, and one to find the inputs that are zero.
ROOMS = 2 * _GROUP + 1
_OVERRUN = np.zeros(LANES, np.float32)


class Perceptrons(NamedTuple):
    """A row for each perceptron, with each layer's width and the addresses of its two arrays.

    Passed one by one, the arrays would be slow to compile for and to call with. ``arrays`` keeps
    them alive, so hold on to the whole while a kernel reads the table, and never copy it.
    """

    table: NDArray[np.intp]
    arrays: list[NDArray[np.float32]]


def perceptrons(steps: Iterable[tuple[Layers, int, int, int]]) -> Perceptrons:
    """Tabulate each step's layers, given its number of patches, features in one, and answers."""
    rows, arrays = [], []
    for layers, patches, inputs, outputs in steps:
        # The kernel checks no index.
        sizes = [layers[f"b{k}"].size for k in range(depth(layers))]
        shapes = [(patches, inputs, sizes[0] / patches), *pairwise(sizes)]
        fits = all(layers[f"w{k}"].shape == shape for k, shape in enumerate(shapes))
        if not fits or sizes[-1] != outputs or not 1 < len(sizes) <= _DEEPEST:
            raise ValueError(
                "the network's layers do not fit together; pass one from train_network."
            )
        row = [patches, inputs, (max(inputs, *sizes) // LANES + 2) * LANES]
        for k in range(len(sizes)):
            row.append(width := layers[f"w{k}"].shape[-1])
            for name in (f"w{k}", f"b{k}"):
                array = np.ascontiguousarray(layers[name], np.float32)
                # The last load of a row may run over its end.
                arrays.append(np.concatenate([array.ravel(), _OVERRUN]) if width % LANES else array)
                row.append(arrays[-1].ctypes.data)
        rows.append(row + [0] * 3 * (_DEEPEST - len(sizes)))
    return Perceptrons(np.array(rows, np.intp).reshape(-1, _LAYERS + 3 * _DEEPEST), arrays)


@exact_kernel
@no_type_check
def answer(net: Any, features: Any, work: Any, live: Any, out: Any) -> None:
    """Fill ``(n, outputs)`` from features in order, after which LANES more can be read.

    ``net`` is a row of :class:`Perceptrons`. ``live`` has its room, and ``work`` ROOMS times that.
    Reading the weights is what takes the time, so those of inputs that are zero are passed over.
    """
    zero, widest, y = np.float32(0), net[WIDEST], floats_at(work.ctypes.data)
    power = 2 * _GROUP * widest
    for first in steps(0, len(out), _GROUP):
        n, parts, d = (
            _GROUP if first + _GROUP < len(out) else len(out) - first,
            net[PATCHES],
            net[INPUTS],
        )
        x, source, gap = floats_at(features.ctypes.data), first * parts * d, parts * d
        least = singles(-np.inf)
        for k in steps(_LAYERS, len(net), 3):
            width, w, b = net[k], floats_at(net[k + 1]), floats_at(net[k + 2])
            if width == 0:
                break
            target = k % 2 * _GROUP * widest
            for p in steps(parts):
                for r in steps(0, d, LANES):
                    squares = singles(0)
                    for i in steps(n):
                        value = greater(least, load(x, source + i * gap + p * d + r))
                        store(x, source + i * gap + p * d + r, value)
                        squares += value * value
                    store(y, power + r, squares)
                count = 0
                for r in steps(d):
                    live[np.uintp(count)] = r
                    count += y[power + r] != zero
                for i in steps(n):
                    for j in steps(p * width, (p + 1) * width, LANES):
                        store(y, target + i * widest + j, load(b, j))
                for q in steps(0, count, 4):
                    left = count - q
                    r0, r1 = live[np.uintp(q)], live[np.uintp(q + (left > 1))]
                    r2, r3 = live[np.uintp(q + 2 * (left > 2))], live[np.uintp(q + 3 * (left > 3))]
                    for i in steps(n):
                        row, to = source + i * gap + p * d, target + i * widest + p * width
                        a0, a1 = singles(x[row + r0]), singles(x[row + r1] if left > 1 else zero)
                        a2 = singles(x[row + r2] if left > 2 else zero)
                        a3 = singles(x[row + r3] if left > 3 else zero)
                        j = 0
                        while j < width:
                            column = p * d * width + j
                            s = a0 * load(w, column + r0 * width)
                            s += a1 * load(w, column + r1 * width)
                            s += a2 * load(w, column + r2 * width)
                            s += a3 * load(w, column + r3 * width)
                            store(y, to + j, load(y, to + j) + s)
                            j += LANES
            x, source, gap, parts, d, least = y, target, widest, 1, parts * width, singles(0)
        for i in steps(n):
            for j in steps(d):
                out[first + i, j] = y[source + i * widest + j]
