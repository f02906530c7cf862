"""From a clean scan to one nose tip, in one call that is free of the GIL.

:func:`choose` runs compiled on quadratic forms, which come as tuples of arrays. Other classifiers
come in a ``Search``, and it then runs as plain Python; numba drops the branches that call on one.
"""

from typing import Any

import numpy as np

from .._jit import exact_kernel
from .._lanes import LANES, compact, steps
from .discriminant import quadratic
from .framing import FIRST_COLUMN, frame
from .invariants import VOID, dense_volumes, fill_volumes
from .peaks import find_peaks, settle, windows
from .sampling import fill_distances

# No cue may veto a point outright, and a canthus can be wrong: the least log odds from the
# distances, and for a pair of canthi.
_LEAST_CANTHI, _LEAST_PAIR = -5.0, -10.0
# These are NumPy integers, since a kernel would compile again for each of Python's.
_SHAPE, _CANTHUS = np.arange(2)
# Candidates for the nose tip and for the canthi.
_N_TIPS, _N_CORNERS = np.array([4, 10])
# Millimetres: between candidates; the reach of the window about each, and about the winner.
_SEPARATION, ROUGH, _FINE = np.array([15, 4, 8])
_NEVER = np.float32(-np.inf)


@exact_kernel
def _exact(fine: Any, padded: Any, width: int, which: Any, at: Any) -> Any:
    compact()
    tables, (mean, form) = fine[0], fine[1][which]
    volumes = np.empty((len(mean), at.shape[1] + LANES), np.float32)
    odds = np.empty(volumes.shape[1], np.float32)
    fill_volumes(padded, width, tables, at, volumes)
    quadratic(volumes, mean, form, -np.inf, odds)
    return odds[: at.shape[1]]


@exact_kernel
def choose(
    search: Any,
    coarse: Any,
    fine: Any,
    height: Any,
    cells: Any,
    stride: int,
    step: int,
    use_shape: bool,
    skin: Any,
    use_canthi: bool,
    canthi: Any,
    pairing: Any,
) -> tuple[Any, Any, Any, float]:
    """Give the ``(3, 1)`` tip, the ``(3, 2)`` corners, and the log odds of each.

    ``cells`` is the ``(3, n)`` lattice. Maps are flat, and empty if their cue is not used; points
    that are not found are empty too.
    """
    n_columns, apart = (height.shape[1] - 1) // stride + 1, _SEPARATION // stride
    width, size = height.shape[1], cells.shape[1]
    if search is None:
        lattice, tables, nose, eye = coarse
        # No rows, where no cue reads them.
        planes = dense_volumes(lattice[: len(lattice) * (use_shape or use_canthi)], tables)
        shape, canthus = np.empty(size + LANES, np.float32), np.empty(size + LANES, np.float32)
        if use_shape:
            quadratic(planes, nose[0], nose[1], -np.inf, shape)
        if use_canthi:
            quadratic(planes, eye[0], eye[1], -np.inf, canthus)
        shape, canthus = shape[: size * use_shape], canthus[: size * use_canthi]
        padded = frame(height, FIRST_COLUMN, width, fine[0][0], VOID)
    else:
        shape = search.lattice_map("shape").ravel() if use_shape else skin[:0]
        canthus = search.lattice_map("canthus").ravel() if use_canthi else skin[:0]
    prior = _prior(cells, shape, skin)
    corners, pair = np.empty((3, 0), np.float32), 0.0
    if len(canthus):
        ranked = canthus if search is None else search.ranked(canthus)
        pixels, odds = find_peaks(ranked, n_columns, stride, _N_CORNERS, apart)
        pair = _LEAST_PAIR
        if len(odds) > 1:
            at = windows(height, pixels, ROUGH, step)
            if search is None:
                exact = _exact(fine, padded, width, _CANTHUS, at)
            else:
                exact = search.exact("canthus", at)
            settle(height, at, exact, pixels, odds)
            count = _N_TIPS if len(shape) else 0
            ranked = prior if search is None else search.ranked(prior)
            tips, tip_odds = find_peaks(ranked, n_columns, stride, count, apart)
            corners, pair = _best_pair(
                _points(height, pixels), odds, _points(height, tips), tip_odds, canthi, pairing
            )
    _add_fit(cells, corners, pair, canthi, prior)
    ranked = prior if search is None else search.ranked(prior)
    pixels, odds = find_peaks(ranked, n_columns, stride, _N_TIPS, apart)
    # Rivals are settled roughly, then the winner finely.
    for stage in steps(0 if len(odds) > 1 else 1, 2 if len(odds) else 0):
        at = windows(height, pixels, _FINE if stage else ROUGH, step)
        points = _points(height, at)
        if search is None:
            exact = _exact(fine, padded, width, _SHAPE, at) if use_shape else shape
        else:
            exact = search.exact("shape", at) if use_shape else shape
        colors = np.empty(at.shape[1] if len(skin) else 0, np.float32)
        for n in steps(len(colors)):
            colors[n] = skin[at[0, n] // stride * n_columns + at[1, n] // stride]
        total = _prior(points, exact, colors)
        _add_fit(points, corners, pair, canthi, total)
        settle(height, at, total, pixels, odds)
        best, winner = 0, np.empty((2, 1), np.intp)
        for n in steps(len(odds)):
            best = n if odds[n] > odds[best] else best
        winner[0, 0], winner[1, 0] = pixels[0, best], pixels[1, best]
        pixels, odds = winner, odds[best : best + 1]
    return _points(height, pixels), corners, odds[0] if len(odds) else _NEVER, pair


@exact_kernel
def least_fit(pair: float) -> float:
    """Give the least log odds of distances: the surer the corners, the worse not to fit them."""
    return -0.75 * pair if -0.75 * pair < _LEAST_CANTHI else _LEAST_CANTHI


@exact_kernel
def _points(height: Any, pixels: Any) -> Any:
    points = np.empty((3, pixels.shape[1]), np.float32)
    for n in steps(pixels.shape[1]):
        row, column = pixels[0, n], pixels[1, n]
        points[0, n], points[1, n], points[2, n] = column, -row, height[row, column]
    return points


@exact_kernel
def _prior(points: Any, shape: Any, skin: Any) -> Any:
    total = np.empty(points.shape[1], np.float32)
    for n in steps(len(total)):
        odds = (shape[n] if len(shape) else np.float32(0)) + (
            skin[n] if len(skin) else np.float32(0)
        )
        total[n] = odds if points[2, n] == points[2, n] else _NEVER
    return total


@exact_kernel
def _add_fit(points: Any, corners: Any, pair: float, canthi: Any, total: Any) -> None:
    if corners.shape[1]:
        size = len(total) + LANES
        distances, fit = np.empty((2, size), np.float32), np.empty(size, np.float32)
        fill_distances(points, corners, distances)
        quadratic(distances, canthi[0], canthi[1], least_fit(pair), fit)
        for n in steps(len(total)):
            total[n] += fit[n]


@exact_kernel
def _best_pair(
    points: Any, odds: Any, tips: Any, tip_odds: Any, canthi: Any, pairing: Any
) -> tuple[Any, float]:
    """Pick the two candidates that look most like canthi, as a pair and beside a likely tip."""
    (mean, deviation, trusted), n_points, n_tips = pairing, len(odds), len(tip_odds)
    widths = np.empty((n_points, n_points), np.float32)
    reach = np.empty((n_points, n_tips), np.float32)
    fill_distances(points, points, widths)
    fill_distances(tips, points, reach)
    both, fit = np.empty((2, n_tips + LANES), np.float32), np.empty(n_tips + LANES, np.float32)
    best, pair, first, second = -np.inf, _LEAST_PAIR, 0, 0
    for a in steps(n_points):
        for b in steps(n_points):
            for n in steps(n_tips):
                both[0, n], both[1, n] = reach[a, n], reach[b, n]
            quadratic(both, canthi[0], canthi[1], _LEAST_CANTHI, fit)
            beside = _NEVER if n_tips else np.float32(0)
            for n in steps(n_tips):
                beside = fit[n] + tip_odds[n] if fit[n] + tip_odds[n] > beside else beside
            error = (widths[a, b] - mean) / deviation
            own = odds[a] + odds[b] - error * error / 2
            if a != b and own + beside > best:
                best, first, second = own + beside, a, b
                pair = own if own > _LEAST_PAIR else _LEAST_PAIR
    # A poor pair is more likely hair than eyes, and would vote for the wrong point.
    corners = np.empty((3, 2 if pair > trusted else 0), np.float32)
    for axis in steps(3 if pair > trusted else 0):
        corners[axis, 0], corners[axis, 1] = points[axis, first], points[axis, second]
    return corners, pair
