"""The forward pass of a trained perceptron, for the few samples that one scan gives."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple, no_type_check

import numpy as np
from numpy.typing import NDArray

from .._jit import kernel
from ..landmarks.lanes import WIDTH, add, compact, floats_at, larger, load, multiply, spread, store
from .network import Layers, depth

_DEEPEST = 4
# Samples that share one reading of the weights.
_GROUP = 4
# A row of the table starts with the number of patches, of features in one, and a layer's room.
PATCHES, INPUTS, WIDEST, _LAYERS = range(4)
# Layers of room: two for each sample of a group, and one to find the inputs that are zero.
ROOMS = 2 * _GROUP + 1
_OVERRUN = np.zeros(WIDTH, np.float32)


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
        row = [patches, inputs, (max(inputs, *sizes) // WIDTH + 2) * WIDTH]
        for k in range(len(sizes)):
            row.append(width := layers[f"w{k}"].shape[-1])
            for name in (f"w{k}", f"b{k}"):
                array = np.ascontiguousarray(layers[name], np.float32)
                # The last load of a row may run over its end.
                arrays.append(np.concatenate([array.ravel(), _OVERRUN]) if width % WIDTH else array)
                row.append(arrays[-1].ctypes.data)
        rows.append(row + [0] * 3 * (_DEEPEST - len(sizes)))
    return Perceptrons(np.array(rows, np.intp).reshape(-1, _LAYERS + 3 * _DEEPEST), arrays)


@kernel
@no_type_check
def answer(net: Any, features: Any, work: Any, live: Any, out: Any) -> None:
    """Fill ``(n, outputs)`` from features in order, after which WIDTH more can be read.

    ``net`` is a row of :class:`Perceptrons`. ``live`` has its room, and ``work`` ROOMS times that.
    Reading the weights is what takes the time, so those of inputs that are zero are passed over.
    """
    compact()
    zero, widest, y = np.float32(0), net[WIDEST], floats_at(work.ctypes.data)
    power = 2 * _GROUP * widest
    for first in range(0, len(out), _GROUP):
        n, parts, d = (
            _GROUP if first + _GROUP < len(out) else len(out) - first,
            net[PATCHES],
            net[INPUTS],
        )
        x, source, gap = floats_at(features.ctypes.data), first * parts * d, parts * d
        least = spread(-np.inf)
        for k in range(_LAYERS, len(net), 3):
            width, w, b = net[k], floats_at(net[k + 1]), floats_at(net[k + 2])
            if width == 0:
                break
            target = k % 2 * _GROUP * widest
            for p in range(parts):
                for r in range(0, d, WIDTH):
                    squares = spread(0)
                    for i in range(n):
                        value = larger(least, load(x, source + i * gap + p * d + r))
                        store(x, source + i * gap + p * d + r, value)
                        squares = add(squares, multiply(value, value))
                    store(y, power + r, squares)
                count = 0
                for r in range(d):
                    live[np.uintp(count)] = r
                    count += y[power + r] != zero
                for i in range(n):
                    for j in range(p * width, (p + 1) * width, WIDTH):
                        store(y, target + i * widest + j, load(b, j))
                for q in range(0, count, 4):
                    left = count - q
                    r0, r1 = live[np.uintp(q)], live[np.uintp(q + (left > 1))]
                    r2, r3 = live[np.uintp(q + 2 * (left > 2))], live[np.uintp(q + 3 * (left > 3))]
                    for i in range(n):
                        row, to = source + i * gap + p * d, target + i * widest + p * width
                        a0, a1 = spread(x[row + r0]), spread(x[row + r1] if left > 1 else zero)
                        a2 = spread(x[row + r2] if left > 2 else zero)
                        a3 = spread(x[row + r3] if left > 3 else zero)
                        j = 0
                        while j < width:
                            column = p * d * width + j
                            s = multiply(a0, load(w, column + r0 * width))
                            s = add(s, multiply(a1, load(w, column + r1 * width)))
                            s = add(s, multiply(a2, load(w, column + r2 * width)))
                            s = add(s, multiply(a3, load(w, column + r3 * width)))
                            store(y, to + j, add(load(y, to + j), s))
                            j += WIDTH
            x, source, gap, parts, d, least = y, target, widest, 1, parts * width, spread(0)
        for i in range(n):
            for j in range(d):
                out[first + i, j] = y[source + i * widest + j]
