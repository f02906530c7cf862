"""Signs, in a mesh itself, that its list of triangles stops early.

A cut leaves an open border that follows the order of the file. Cropping leaves one that follows a
shape in space, and that triangles from all over the file run into.
"""

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
Faces = NDArray[np.int32]

# A vertex continues a triangle if it lies within this many of that triangle's longest sides.
_REACH = 1.5
# Share of the vertices at which triangles only touch. Dropping a seventh of a grid's pixels at
# random gives half of this.
_PINCHED = 0.15
# Share of the vertices along a border that lie on the wrong side of the best quadric.
_RAGGED = 0.25
_MOST_RIM = 4000


def has_short_index(vertices: Points, faces: Faces, base: int) -> bool:
    """Say whether the last corner, counted from ``base``, would be far nearer with more digits."""
    if len(faces) < 10:
        return False
    reach = _REACH * _longest_sides(vertices[faces[-50:-1]]).max()
    *_, before, last = faces[-1].tolist()
    written = last + base
    longer = [vertices[written * 10**k - base : (written + 1) * 10**k - base] for k in range(8)]
    gaps = np.linalg.norm(np.concatenate(longer) - vertices[before], axis=1)
    return bool(written and gaps[0] > 2 * reach and (gaps < reach).any())


def sign_of_missing_faces(vertices: Points, faces: Faces, unused: NDArray[np.intp]) -> str | None:
    """Give the evidence, if there is any, that more triangles were to follow."""
    count = len(vertices) - len(unused)
    last = vertices[faces[-4:]]
    reach = _REACH * _longest_sides(last).max()
    # A whole surface has nearly two triangles for each vertex.
    is_sparse = 100 < len(faces) < 1.85 * count
    gaps = np.abs(vertices[unused] - last[-1, 0]).max(axis=1)
    if not (is_sparse or (len(unused) > 2 and (gaps < 3 * reach).any())):
        return None
    edges = _open_edges(faces, len(vertices))
    if is_sparse and np.count_nonzero(edges > 2) > _PINCHED * count:
        return "many faces touch only at their corners, as those between them are missing"
    loose = unused[gaps < 1e100]
    if len(loose) < 3 or not edges[faces[-4:]].any():
        return None
    rim, beyond = _border(
        vertices, faces, np.flatnonzero((edges > 0)[faces].sum(axis=1) > 1), loose
    )
    if len(rim) < 3 or rim[-1] < len(faces) - 12:
        return None
    sign = f"its faces stop in the middle of the surface, and {len(loose):,} vertices have none"
    # Vertices that come in the order of their faces: the next was due beside the last face.
    top = faces.max()
    is_next = np.linalg.norm(last - vertices.take(top + 1, 0, mode="clip"), axis=2).min() < reach
    if is_next and np.mean(beyond > top) > 0.9:
        return sign
    if len(rim) < 30 or _is_run_into(faces, rim):
        return None
    within = np.unique(faces[rim])
    inside, outside = vertices[within[edges[within] > 0]], vertices[beyond]
    # Cropping by a box leaves the border on the sides of the box.
    margin, kept = np.median(_longest_sides(vertices[faces[rim]])), np.delete(vertices, unused, 0)
    low, high = np.array([(axis.min() + margin, axis.max() - margin) for axis in kept.T]).T
    boxed = ((outside < low) | (outside > high)).any(axis=1).mean() > 0.8
    return None if boxed or _misfit(inside, outside) < _RAGGED else sign


def _is_run_into(faces: Faces, rim: NDArray[np.intp]) -> bool:
    """Say whether the order of the file shows that triangles beyond ``rim`` were taken out."""
    # The file leaps from the border more often than from elsewhere. Shuffled, it shows nothing.
    usual = _leaps(faces, np.arange(0, len(faces), len(faces) // 9973 * 2 + 1))
    if _leaps(faces, rim) > min(usual + 0.05, 0.9):
        return True
    # Or the border has stood open for longer than any other part waited for its triangles.
    return bool(len(faces) - np.quantile(rim, 0.1) > 1.4 * _longest_wait(faces))


def _longest_sides(triangles: Points) -> Points:
    return np.linalg.norm(triangles - triangles[:, [1, 2, 0]], axis=2).max(axis=1)


def _open_edges(faces: Faces, count: int) -> NDArray[np.intp]:
    """Count, at each vertex, the edges that belong to one triangle only."""
    keys = np.empty((3, len(faces)), np.int64)
    for key, a, b in zip(keys, faces.T, np.roll(faces, 1, axis=1).T, strict=True):
        key[:] = np.minimum(a, b) * np.int64(count) + np.maximum(a, b)
    (edges := keys.reshape(-1)).sort()
    differs = np.concatenate([[True], edges[1:] != edges[:-1], [True]])
    ends = np.divmod(edges[differs[1:] & differs[:-1]], count)
    return np.bincount(ends[0], minlength=count) + np.bincount(ends[1], minlength=count)


def _border(
    vertices: Points, faces: Faces, rim: NDArray[np.intp], loose: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Give those triangles of ``rim`` that a loose vertex continues, and those vertices."""
    from scipy.spatial import KDTree

    rim = np.union1d(rim[:: len(rim) // _MOST_RIM + 1], rim[-4:])
    rim = rim[np.abs(vertices[faces[rim]]).max(axis=(1, 2)) < 1e100]
    triangles = vertices[faces[rim]]
    reach = _REACH * _longest_sides(triangles)
    tree = KDTree(vertices[loose], leafsize=256, balanced_tree=False, compact_nodes=False)
    gaps, nearest = tree.query(triangles.mean(axis=1), distance_upper_bound=reach.max(initial=0))
    return rim[gaps < reach], loose[np.unique(nearest[gaps < reach])]


def _longest_wait(faces: Faces) -> float:
    """Give how many triangles pass, at nearly the most, between a vertex's first and last use."""
    corners, times = faces.ravel(), np.arange(len(faces), dtype=np.int32).repeat(3)
    first = np.full(corners.max() + 1, len(faces), np.int32)
    last = np.zeros_like(first)
    np.minimum.at(first, corners, times)
    np.maximum.at(last, corners, times)
    return float(np.quantile((last - first)[last >= first], 0.999))


def _leaps(faces: Faces, chosen: NDArray[np.intp]) -> float:
    """Give the share of the chosen triangles that have no vertex in common with the next."""
    following = faces.take(chosen + 1, axis=0, mode="clip")
    return float(np.mean((faces[chosen, :, None] != following[:, None]).all(axis=(1, 2))))


def _misfit(inside: Points, outside: Points) -> float:
    """Give the share of the points that no plane, ball or other quadric puts on their own side."""
    points = np.concatenate([inside, outside])
    points = (points - points.mean(axis=0)) / (np.ptp(points, axis=0).max() or 1)
    points = np.column_stack([points, np.ones(len(points))])
    terms = np.multiply(*points.T[np.array(np.triu_indices(4))]).T
    counts = len(inside), len(outside)
    sides, weights = np.repeat([1, -1], counts), np.repeat(counts, counts) ** -0.5
    fit = terms @ np.linalg.lstsq(terms * weights[:, None], sides * weights)[0]
    return float(weights**2 @ (fit * sides <= 0)) / 2
