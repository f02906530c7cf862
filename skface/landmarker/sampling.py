"""What the perceptrons see: depths around a point, and patches in the face's own frame."""

from typing import Any, no_type_check

import numpy as np
from numpy.typing import NDArray

from .._jit import exact_inline, inline, kernel, kernel_input
from .._lanes import LANES, line_start, load, singles, steps, store, upto
from ..geometry import RangeScan
from ..landmarks.cleaning import RING, despike
from ..landmarks.framing import frame
from .frames import AXES, INVERSE, Frames
from .grids import fine_to_be

SIDE = 12
CELLS = SIDE * SIDE
# A patch's row in a table: its three sizes, its template, and whatever else its user keeps there.
_TEMPLATE = 3
# Points are summed in the squares between the cells' centres, and in one more all round.
_SQUARES = SIDE + 1
_INSIDE = np.float32(_SQUARES / 2 - 1e-4)
# A square holds, for each of its corners, a sum of weights and one of weighted heights. In each of
# those lanes, a point adds the product of three terms: linear in u, in v and in its height.
_V, _U, _W = (np.arange(LANES) >> bit & 1 for bit in (2, 1, 0))
_TERMS = kernel_input(np.concatenate([1 - _U, 2 * _U - 1, 1 - _V, 2 * _V - 1, 1 - _W, _W]))
_NAN = np.float32(np.nan)
_CORNERS = (6, LANES + 4, _SQUARES * LANES + 2, (_SQUARES + 1) * LANES)


def rings(radii: tuple[float, ...], gap: float, growth: float) -> NDArray[np.float32]:
    """Give x, y and a depth scale for points on circles, ``gap + growth * radius`` mm apart."""
    points = [(0.0, 0.0, 6.0)]
    for ring, radius in enumerate(radii):
        count = 2 * round(np.pi * radius / (gap + growth * radius))
        angles = (np.arange(count) + ring % 2 / 2) * 2 * np.pi / count
        points += [(radius * np.sin(a), radius * np.cos(a), 6 + radius / 2) for a in angles]
    return kernel_input(np.transpose(points))


@kernel
def fill_probes(z: Any, grid: Any, places: Any, pattern: Any, out: Any) -> None:
    """Do the work of :func:`probe`.

    ``grid`` is the origin and spacing. A row of ``places`` holds a point, then its axes.
    """
    f, one, (x0, y0, spacing) = np.float32, np.float32(1), grid
    last_row, last_column = f(z.shape[0] - 1), f(z.shape[1] - 1)
    for i in steps(len(places)):
        column, row = f((places[i, 0] - x0) / spacing), f((y0 - places[i, 1]) / spacing)
        xx, xy = f(places[i, 3] / spacing), f(places[i, 4] / spacing)
        yx, yy = f(places[i, 5] / spacing), f(places[i, 6] / spacing)
        height = f(places[i, 2])
        for k in steps(pattern.shape[1]):
            x = column + xx * pattern[0, k] + xy * pattern[1, k]
            y = row - yx * pattern[0, k] - yy * pattern[1, k]
            value = -one
            if x >= 0 and y >= 0 and x < last_column and y < last_row:
                c, r = np.uint32(x), np.uint32(y)
                c1, r1 = c + np.uint32(1), r + np.uint32(1)
                u, v = x - np.float32(c), y - np.float32(r)
                upper = z[r, c] + u * (z[r, c1] - z[r, c])
                lower = z[r1, c] + u * (z[r1, c1] - z[r1, c])
                d = upper + v * (lower - upper) - height
                if d == d:
                    value = d / (abs(d) + pattern[2, k])
            out[i, k] = value


def probe(
    scan: RangeScan, points: NDArray[Any], axes: NDArray[Any], pattern: NDArray[Any]
) -> NDArray[np.float32]:
    """Give ``(n, 1, k)`` heights over each point, squashed to -1..1; no surface is -1, like far.

    The columns of ``axes``, ``(n, 2, 2)``, are the pattern's x and y in the scan.
    """
    out = np.empty((len(points), 1, pattern.shape[1]), np.float32)
    places = np.ascontiguousarray(np.hstack([points, axes.reshape(-1, 4)], dtype=float))
    grid = *scan.origin, scan.spacing
    fill_probes(kernel_input(scan.height), grid, places, pattern, out.reshape(-1, out.shape[-1]))
    return out


@exact_inline
def _with_point(square: Any, u: Any, v: Any, w: Any) -> Any:
    """Add a point to a square's sums, with the products taken in this order."""
    across = load(_TERMS, 0) + load(_TERMS, LANES) * u
    up = load(_TERMS, 2 * LANES) + load(_TERMS, 3 * LANES) * v
    return square + across * up * (load(_TERMS, 4 * LANES) + load(_TERMS, 5 * LANES) * w)


@inline
def _read_cells(sums: Any, cell: Any, step: int, patch: Any, out: Any) -> None:
    """Add up, for each cell, the corners that it has in the four squares about it."""
    f = np.float32
    # A cell counts as seen from a quarter of the points that face-on surface would give.
    enough, soft = f(0.25) * (cell / f(step)) ** 2, f(3) * cell
    for k in upto(CELLS):
        weight = total = f(0)
        for corner in _CORNERS:
            at = (k + k // SIDE) * LANES + corner
            weight += sums[np.uint64(at)]
            total += sums[np.uint64(at + 1)]
        seen = weight / enough if weight < enough else f(1)
        d = total / (weight + f(1e-9)) - patch[_TEMPLATE + k]
        out[k] = f(3) * seen * d / (abs(d) + soft)
        out[CELLS + k] = f(0.5) * (f(1) - seen)


@kernel
@no_type_check
def fill_patches(
    raw: Any, z: Any, origin: Any, centres: Any, frames: Any, patches: Any, out: Any
) -> None:
    """Do the work of :func:`splat`; ``centres`` and ``out`` have a row for each frame's patch.

    The first three arguments are from :func:`fine_to_be`.
    """
    (band, first, spike, pixels), (n_rows, n_columns), (x0, y0) = raw, z.shape, origin
    if spike >= 0:
        flat = frame(band, first, n_columns, RING, _NAN)
        despike(flat, np.float32(spike), n_rows, n_columns, pixels)
    f, index, middle = np.float32, np.uint64, np.float32(_SQUARES / 2)
    points, sums = np.empty(3 * z.shape[1] + 3, f), np.empty((_SQUARES**2 + 1) * LANES, f)
    sums = sums[line_start(sums) :]
    for i in steps(len(frames)):
        m, a = frames[i, INVERSE:], frames[i, AXES:]
        for p in steps(len(patches)):
            n = i * len(patches) + p
            cell, reach, step = patches[p, 0], patches[p, 1], np.intp(patches[p, 2])
            x, y, height = centres[n, 0] - x0, y0 - centres[n, 1], f(centres[n, 2])
            wide = middle * cell * (abs(a[0, 0]) + abs(a[0, 1])) + reach * abs(a[0, 2])
            high = middle * cell * (abs(a[1, 0]) + abs(a[1, 1])) + reach * abs(a[1, 2])
            # A patch that is far outside, or nowhere, reads no pixel.
            if not (abs(x) < z.shape[1] + wide and abs(y) < z.shape[0] + high):
                x = y = -1e9
            left, top = np.intp(x - wide) if x > wide else 0, np.intp(y - high) if y > high else 0
            right = np.intp(x + wide + 1) if x + wide + 1 < z.shape[1] else z.shape[1]
            bottom = np.intp(y + high + 1) if y + high + 1 < z.shape[0] else z.shape[0]
            ux, uy, uz = f(m[0, 0] / cell), f(m[0, 1] / cell), f(m[0, 2] / cell)
            vx, vy, vz = f(m[1, 0] / cell), f(m[1, 1] / cell), f(m[1, 2] / cell)
            wx, wy, wz = f(m[2, 0]), f(m[2, 1]), f(m[2, 2])
            for k in steps(_SQUARES**2):
                store(sums, k * LANES, singles(0))
            for line in steps((bottom - top + step - 1) // step):
                row, count = top + line * step, 0
                dy, dx = f(y - row), f(left - x)
                # Points are listed without a branch, since holes and edges defeat its prediction.
                for k in steps((right - left + step - 1) // step):
                    dz = z[index(row), index(left + k * step)] - height
                    u, v = uy * dy + ux * dx + uz * dz, vy * dy + vx * dx + vz * dz
                    w = wy * dy + wx * dx + wz * dz
                    points[index(count)], points[index(count + 1)] = u + middle, v + middle
                    points[index(count + 2)] = w
                    count += 3 * ((abs(w) < reach) & (abs(u) < _INSIDE) & (abs(v) < _INSIDE))
                    dx += f(step)
                for k in steps(0, count, 3):
                    u, v, w = points[index(k)], points[index(k + 1)], points[index(k + 2)]
                    across, up = np.floor(u), np.floor(v)
                    at = np.intp(up * f(_SQUARES) + across) * LANES
                    store(sums, at, _with_point(load(sums, at), u - across, v - up, w))
            _read_cells(sums, cell, step, patches[p], out[n])


def splat(
    scan: RangeScan,
    centres: NDArray[Any],
    frames: Frames,
    patches: NDArray[Any],
    out: NDArray[np.float32],
    box: tuple[slice, slice] | None = None,
) -> None:
    """Redraw the pixels of a 1 mm scan as small depth images that look straight at the face.

    Each of ``(n, p, 3)`` centres gets ``SIDE`` x ``SIDE`` cells along the axes of its frame.
    Each of the p rows of ``patches`` holds a cell's side, how far in front or behind a point still
    counts, the step between pixels, and a template. ``out[n, p]``, which is contiguous, receives
    each cell's squashed height over the template, then how much of it is unseen. With a ``box``,
    that part of any scan is first made a :func:`fine_grid`.
    """
    places = np.array(centres, float, order="C").reshape(-1, 3), frames.packed()
    patches, rows = kernel_input(patches), out.reshape(-1, out.shape[-1])
    fill_patches(*fine_to_be(scan, box), *places, patches, rows)


def unsquash(patches: NDArray[Any], sizes: NDArray[Any]) -> NDArray[Any]:
    """Give back the heights over the template from :func:`splat`; NaN where not fully seen."""
    squashed = np.where(patches[..., CELLS : 2 * CELLS] > 0, np.nan, patches[..., :CELLS] / 3)
    return 3 * sizes[:, :1] * squashed / (1 - np.abs(squashed))
