"""Triangles between the points of a cloud."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from .._jit import kernel, kernel_input
from .mesh import Mesh
from .scan import is_length

_MOST_FACES_A_POINT = 8
# Below 1, near ties keep both triangles: an overlap is harmless, a crack is not.
_EMPTY_SHARE = 0.9
# No edge is longer than this many times the distance from any corner to its sixth neighbour, which
# keeps stray points from joining the surface.
_LONGEST = 4.0


@kernel
def _join(points: Any, neighbours: Any, reach: Any, d: Any, balls: Any, faces: Any) -> int:
    """Keep triangles whose smallest sphere holds no other point, each from its widest corner.

    ``d`` has a row for each neighbour: its offset, and the squares of that and of its longest edge.
    ``balls`` has one for each pair: the centre, how far a point may intrude, and the pair's number.
    They are filtered without a branch, since no test here can be predicted.
    """
    k, count, one = np.uintp(neighbours.shape[1]), 0, np.uintp(1)
    for i in range(len(points)):
        for a in range(k):
            other = np.uintp(neighbours[i, a])
            x, y = points[other, 0] - points[i, 0], points[other, 1] - points[i, 1]
            z, longest = points[other, 2] - points[i, 2], reach[other]
            longest = longest if longest < reach[i] else reach[i]
            d[a, 0], d[a, 1], d[a, 2] = x, y, z
            d[a, 3], d[a, 4] = x * x + y * y + z * z, longest * longest
        n, farthest = np.uintp(0), d[k - one, 3]
        for b in range(k):
            for a in range(b):
                aa, bb = d[a, 3], d[b, 3]
                ab = d[a, 0] * d[b, 0] + d[a, 1] * d[b, 1] + d[a, 2] * d[b, 2]
                gram, edge = aa * bb - ab * ab, aa + bb - 2 * ab
                s, t = 0.5 * bb * (aa - ab) / gram, 0.5 * aa * (bb - ab) / gram
                radius2 = 0.5 * (s * aa + t * bb)
                balls[n, 0], balls[n, 1] = s * d[a, 0] + t * d[b, 0], s * d[a, 1] + t * d[b, 1]
                balls[n, 2], balls[n, 3] = s * d[a, 2] + t * d[b, 2], (1 - _EMPTY_SHARE) * radius2
                balls[n, 4] = a * k + b
                shapely = (2 * ab <= 1.001 * aa) & (gram >= 0.02 * aa * bb)
                n += np.uintp(
                    shapely & (edge <= d[a, 4]) & (edge <= d[b, 4]) & (radius2 <= farthest)
                )
        for c in range(k):
            left, x, y, z, cc = np.uintp(0), 2 * d[c, 0], 2 * d[c, 1], 2 * d[c, 2], d[c, 3]
            for j in range(n):
                u, v, w, slack = balls[j, 0], balls[j, 1], balls[j, 2], balls[j, 3]
                balls[left, 0], balls[left, 1], balls[left, 2] = u, v, w
                balls[left, 3], balls[left, 4] = slack, balls[j, 4]
                left += np.uintp(slack + cc >= u * x + v * y + w * z)
            n = left
        for j in range(n if n < _MOST_FACES_A_POINT else np.uintp(_MOST_FACES_A_POINT)):
            pair = np.uintp(balls[j, 4])
            faces[count, 0], faces[count, 1] = i, neighbours[i, pair // k]
            faces[count, 2] = neighbours[i, pair % k]
            count += 1
    return count


def _merge(cloud: Mesh, size: float) -> Mesh:
    """Average the points of each cube, which bounds the work and removes repeated points."""
    cubes = np.floor(cloud.vertices / size)
    cubes -= np.median(cubes[:: len(cubes) // 1000 + 1], axis=0).round()
    keys = np.clip(cubes, -(2**19), 2**19).astype(np.int64) @ [2**42, 2**21, 1]
    _, cube, counts = np.unique(keys, return_inverse=True, return_counts=True)

    def mean(values: NDArray[Any]) -> NDArray[np.float64]:
        return np.column_stack([np.bincount(cube, column) / counts for column in values.T])

    color = None if cloud.color is None else mean(cloud.color).round().astype(np.uint8)
    return replace(cloud, vertices=mean(cloud.vertices), color=color)


def triangulate(cloud: Mesh, *, resolution: float = 1.0) -> Mesh:
    """Join neighbouring points of a cloud into triangles, for rendering from any side.

    The triangles follow the cloud's local density and may overlap; stray points get none.

    Parameters
    ----------
    cloud : Mesh
        One that has faces already is returned as it is.
    resolution : float, default=1.0
        Points in one cube of this side, in millimetres, are averaged first.

    Returns
    -------
    Mesh
        In the cloud's frame and units.

    Examples
    --------
    >>> from skface import Mesh
    >>> from skface.geometry import triangulate
    >>> triangulate(Mesh([[0, 0, 0], [4, 0, 0], [0, 3, 0]]))
    <Mesh of 3 points, 1 faces, 1 mm a unit>
    """
    if cloud.faces is not None:
        return cloud
    if not is_length(resolution):
        raise ValueError(f"resolution is {resolution!r}; pass millimetres, above 0.")
    cloud = _merge(cloud, resolution / cloud.unit)
    points = kernel_input(cloud.vertices, np.float64)
    faces = np.empty((_MOST_FACES_A_POINT * len(points), 3), np.int32)
    count = 0
    if len(points) >= 3:
        tree = KDTree(points, leafsize=24, balanced_tree=False, compact_nodes=False)
        # A sparse cloud is uneven and needs many neighbours; a dense one was evened out above.
        n_neighbours = int(np.clip(1e6 / len(points), 14, 40))
        distances, nearest = tree.query(points, min(n_neighbours + 1, len(points)))
        reach = _LONGEST * distances[:, :7].max(axis=1)
        room = np.empty((n_neighbours, 5)), np.empty((n_neighbours**2, 5))
        count = _join(points, kernel_input(nearest[:, 1:], np.int32), reach, *room, faces)
    if count == 0:
        raise ValueError("The points form no surface; check their units, or pass a denser cloud.")
    return replace(cloud, faces=faces[:count].copy())
