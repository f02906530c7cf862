"""The nearest points to each point of a cloud, in about a quarter of the time SciPy takes."""

from typing import Any, no_type_check

import numpy as np
from numpy.typing import NDArray

from .._jit import kernel
from .._lanes import (
    LANES,
    count_bits,
    doubles,
    greater,
    lane_bits,
    lane_numbers,
    load,
    lowest_bit,
    steps,
    store,
)

# Points that are gathered before the farthest are dropped; and the room for those, or for a stack.
_MOST, _ROOM = 8 * LANES, 16 * LANES
# Each of ten bits, moved to three times its place.
_SPREAD = (np.arange(1024)[:, None] >> np.arange(10) & 1) @ 8 ** np.arange(10)


def _along_a_curve(planes: NDArray[np.float64]) -> NDArray[np.intp]:
    """Give Morton's order of ``(3, n)`` points, in which most follow a near one."""
    cubes = np.floor(planes).astype(np.int64)
    x, y, z = _SPREAD[cubes & 1023] | _SPREAD[cubes >> 10 & 1023] << 30
    return np.argsort(4 * x + 2 * y + z)


def _tree(planes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give ``(m, 6, LANES)`` boxes: their least x, y and z, and the greatest negated.

    Box j of node i holds those of node ``LANES * i + j + 1``. The last nodes hold the points.
    """
    boxes = np.vstack([planes, -planes])
    levels: list[NDArray[np.float64]] = []
    while not levels or boxes.shape[1] > 1:
        level = np.pad(boxes, ((0, 0), (0, -boxes.shape[1] % LANES)), constant_values=np.inf)
        levels.append(level.reshape(6, -1, LANES).swapaxes(0, 1))
        boxes = np.minimum.reduceat(boxes, np.arange(0, boxes.shape[1], LANES), axis=1)
    firsts = (LANES ** np.arange(len(levels)) - 1) // (LANES - 1)
    tree = np.empty((firsts[-1] + len(levels[0]), 6, LANES))
    for first, level in zip(firsts, reversed(levels), strict=True):
        tree[first : first + len(level)] = level
    return tree


@kernel
@no_type_check
def _search(tree: Any, order: Any, nodes: Any, names: Any, squares: Any, out: Any) -> None:
    """Gather the points within a bound, which is guessed from the last point's, and rank them.

    ``nodes`` is a stack. ``names`` and ``squares`` have a row for what is gathered, and a spare.
    """
    leaves, count, index = len(tree) - (len(order) + LANES - 1) // LANES, out.shape[1], np.uintp
    guess = 1.0
    for i in steps(len(order)):
        node, lane = leaves + i // LANES, i % LANES
        x, y, z = tree[node, 0, lane], tree[node, 1, lane], tree[node, 2, lane]
        bound, top, found, nodes[0] = guess, 1, 0, 0
        while top:
            top -= 1
            parent = nodes[index(top)]
            at = 6 * LANES * parent
            dx = greater(greater(load(tree, at) - x, load(tree, at + 3 * LANES) + x), 0)
            dy = greater(greater(load(tree, at + LANES) - y, load(tree, at + 4 * LANES) + y), 0)
            dz = greater(greater(load(tree, at + 2 * LANES) - z, load(tree, at + 5 * LANES) + z), 0)
            gaps = dx * dx + dy * dy + dz * dz
            store(squares, _ROOM, gaps)
            near = lane_bits(gaps < bound)
            while near:
                box, near = lowest_bit(near), near & near - 1
                if parent < leaves:
                    nodes[index(top)], top = LANES * parent + box + 1, top + 1
                else:
                    names[0, index(found)] = LANES * (parent - leaves) + box
                    squares[0, index(found)], found = squares[1, index(box)], found + 1
            if top == 0 and found < count:
                bound, top, found, nodes[0] = 2 * bound + 0.1, 1, 0, 0
            elif top == 0 or found > _MOST:
                store(squares, found, doubles(np.inf))
                # Counting needs no branch, where a sort would mispredict most of its own.
                for j in steps(found):
                    own, rank = squares[0, index(j)], 0
                    for at in steps(0, found, LANES):
                        others = load(squares, at)
                        tied = lane_bits((others == own) & (lane_numbers() < j - at))
                        rank += count_bits(lane_bits(others < own) | tied)
                    names[1, index(rank)], squares[1, index(rank)] = names[0, index(j)], own
                for j in steps(count):
                    names[0, index(j)] = names[1, index(j)]
                    squares[0, index(j)] = squares[1, index(j)]
                found, bound = count, squares[0, index(count - 1)]
        for j in steps(count):
            out[index(order[index(i)]), index(j)] = order[index(names[0, index(j)])]
        # One stray point must not send the next on a long search.
        guess = 1.4 * (bound if bound < 2 * guess + 0.1 else 2 * guess + 0.1)


def nearest_points(points: NDArray[np.float64], count: int, size: float) -> NDArray[np.int32]:
    """Give the indices of the ``count`` points nearest each of ``(n, 3)``, itself first.

    ``count`` is at most n, and at most 128. Few points should lie in one cube of side ``size``.
    """
    # No square may overflow, or the search would never end.
    planes = np.clip(points.T / size, -1e15, 1e15, order="C")
    order, out = _along_a_curve(planes), np.empty((len(points), count), np.int32)
    room = np.empty(_ROOM, np.intp), np.empty((2, _ROOM), np.intp), np.empty((2, _ROOM))
    _search(_tree(planes.take(order, axis=1)), order, *room, out)
    return out
