"""Triangles between the points of a cloud."""

from dataclasses import replace
from typing import Any, no_type_check

import numpy as np
from numpy.typing import NDArray

from .._jit import kernel, kernel_input
from .._lanes import LANES, lane_bits, lane_numbers, lesser, load, lowest_bit, padded, steps
from .mesh import Mesh
from .neighbours import nearest_points
from .scan import is_length

_MOST_FACES_A_POINT = 8
# Below 1, near ties keep both triangles: an overlap is harmless, a crack is not.
_EMPTY_SHARE = 0.9
# No edge is longer than this many times the distance from any corner to its sixth neighbour, which
# keeps stray points from joining the surface.
_LONGEST = 4.0
# Cubes to either side of the middle that have keys of their own.
_MOST_CUBES = 2**19


@kernel
@no_type_check
def _join(points: Any, nearest: Any, reach: Any, d: Any, faces: Any) -> int:
    """Keep triangles whose smallest sphere holds no other point, each from its widest corner.

    ``d`` has a column for each neighbour: its offset, and the squares of that and of its longest
    edge. A neighbour b is paired with all nearer ones, a, at once.
    """
    k, pitch, count, index = nearest.shape[1] - 1, d.shape[1], 0, np.uintp
    for i in steps(len(points)):
        for b in steps(k):
            other = index(nearest[i, b + 1])
            x, y = points[other, 0] - points[i, 0], points[other, 1] - points[i, 1]
            z, longest = points[other, 2] - points[i, 2], reach[other]
            longest = longest if longest < reach[i] else reach[i]
            d[0, b], d[1, b], d[2, b] = x, y, z
            d[3, b], d[4, b] = x * x + y * y + z * z, longest * longest
        farthest, most = d[3, k - 1], count + _MOST_FACES_A_POINT
        for b in steps(1, k):
            x, y, z, bb = d[0, b], d[1, b], d[2, b], d[3, b]
            for a in steps(0, b, LANES):
                ax, ay, az = load(d, a), load(d, a + pitch), load(d, a + 2 * pitch)
                aa, ab = load(d, a + 3 * pitch), ax * x + ay * y + az * z
                gram, edge = aa * bb - ab * ab, aa + bb - 2 * ab
                s, t = bb * (aa - ab) / gram, aa * (bb - ab) / gram
                radius2 = 0.25 * (s * aa + t * bb)
                shapely = (1.001 * aa >= 2 * ab) & (gram >= 0.02 * bb * aa)
                short = (lesser(load(d, a + 4 * pitch), d[4, b]) >= edge) & (farthest >= radius2)
                kept = lane_bits(shapely & short & (lane_numbers() < b - a))
                # The sphere's diameter through this point, and how far another may intrude.
                u, v, w = s * ax + t * x, s * ay + t * y, s * az + t * z
                slack = (1 - _EMPTY_SHARE) * radius2
                for c in steps(k):
                    kept &= lane_bits(slack + d[3, c] >= u * d[0, c] + v * d[1, c] + w * d[2, c])
                    # Seldom asked, as the answer cannot be predicted.
                    if c & 7 == 5 and not kept:
                        break
                while kept and count < most:
                    faces[count, 0], faces[count, 1] = i, nearest[i, a + lowest_bit(kept) + 1]
                    faces[count, 2], kept, count = nearest[i, b + 1], kept & kept - 1, count + 1
    return count


def _finest(points: NDArray[np.float64]) -> float:
    """Give the side of the smallest cube for which :func:`_merge` tells the points apart."""
    some = points[:: len(points) // 1000 + 1]
    away = np.abs(some - np.sort(some, axis=0)[len(some) // 2]).max(axis=1)
    # Its keys then reach 32 times as far as the quarter of the points nearest the middle.
    return float(np.sort(away)[len(away) // 4]) * 32 / _MOST_CUBES


def _merge(cloud: Mesh, size: float) -> Mesh:
    """Average the points of each cube, which bounds the work and removes repeated points."""
    cubes = np.floor(cloud.vertices / size)
    cubes -= np.median(cubes[:: len(cubes) // 1000 + 1], axis=0).round()
    keys = np.clip(cubes, -_MOST_CUBES, _MOST_CUBES).astype(np.int64) @ [2**42, 2**21, 1]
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
        Points in one cube of this side, in millimetres, are averaged first. The side is at least
        about 1/100,000 of the cloud's width.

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
    size = max(resolution / cloud.unit, _finest(cloud.vertices))
    cloud = _merge(cloud, size)
    points = kernel_input(cloud.vertices, np.float64)
    faces = np.empty((_MOST_FACES_A_POINT * len(points), 3), np.int32)
    count = 0
    if len(points) >= 3:
        # A sparse cloud is uneven and needs many neighbours; a dense one was evened out above.
        n_neighbours = min(int(np.clip(1e6 / len(points), 14, 40)), len(points) - 1)
        nearest = nearest_points(points, n_neighbours + 1, size)
        sixth = points.take(nearest[:, min(n_neighbours, 6)], axis=0) - points
        reach = _LONGEST * np.sqrt(np.einsum("ij,ij->i", sixth, sixth))
        count = _join(points, nearest, reach, np.zeros((5, padded(n_neighbours))), faces)
    if count == 0:
        raise ValueError("The points form no surface; check their units, or pass a denser cloud.")
    return replace(cloud, faces=faces[:count].copy())
