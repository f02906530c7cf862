"""Compiled loops over normals.

Arithmetic is kept as written, so that equal normals give equal bits wherever they lie in an
image: LBP would turn any rounding difference into a pattern. Indices are unsigned, which spares
numba's test for negative ones and lets the loops vectorise. Normals come flat: x, y, z, x, ...
"""

import math
from typing import Any

import numpy as np
from numba import float32 as f32
from numba import float64 as f64
from numba import uint64 as u64
from numpy.typing import NDArray

from .._jit import exact_inline, exact_kernel, inline
from .._lanes import upto

Floats = NDArray[np.float32]
Sums = NDArray[np.float64]

# A shorter vector is padding: grey decodes to nearly 0.
_SHORTEST = np.float32(0.05**2)
# Squared lengths this close to 1 are left as they are.
UNIT_TOLERANCE = np.float32(2e-6)
# Black decodes to (-1, -1, -1).
_BLACK = np.float32(-2.9)
# Within 0.01 rad of (0, 0, -1), which takes in the 8-bit colour (128, 128, 0).
_POLE = np.float32(0.01**2)
_TINY = np.float32(1e-30)
_PI = np.float32(math.pi)

# The library's trigonometry does not vectorise. These are least-squares fits on Chebyshev nodes,
# as good as float32, whose multiplications and additions may be fused.


@inline
def _arc_over_sine(w: Any) -> Any:
    """Give c / sin(c) from w = 1 - cos(c), for w in [0, 1]."""
    p = ((f32(0.0173636458) * w - f32(0.0420280453)) * w + f32(0.0596032105)) * w
    p = (((p - f32(0.0241243263)) * w + f32(0.0385611243)) * w + f32(0.0545105792)) * w
    return ((p + f32(0.133584878)) * w + f32(0.333325152)) * w + f32(1)


@inline
def _arctan_over_tan(s: Any) -> Any:
    """Give arctan(t) / t from s = t^2, for s in [0, 1]."""
    p = ((f32(0.00289480986) * s - f32(0.0162631992)) * s + f32(0.0430394026)) * s
    p = (((p - f32(0.0753739785)) * s + f32(0.106589405)) * s - f32(0.142092264)) * s
    return ((p + f32(0.199935425)) * s - f32(0.333331424)) * s + f32(1)


@inline
def _sinc_and_cos(s: Any) -> Any:
    """Give sin(c) / c and cos(c) from s = c^2, for c up to pi."""
    p = ((f32(1.36384255e-10) * s - f32(2.47369355e-08)) * s + f32(2.75368522e-06)) * s
    p = (((p - f32(0.000198405934)) * s + f32(0.008333323)) * s - f32(0.166666661)) * s
    q = ((f32(1.72823888e-09) * s - f32(2.70909943e-07)) * s + f32(2.47713595e-05)) * s
    q = (((q - f32(0.0013887891)) * s + f32(0.0416665144)) * s - f32(0.499999922)) * s
    return p + f32(1), q + f32(1)


@exact_inline
def _log(normals: Floats, j: Any) -> Any:
    """Give Log_z of the unit normal that starts at ``j``."""
    x, y, z = normals[j], normals[j + u64(1)], normals[j + u64(2)]
    gain = _arc_over_sine(f32(1) - abs(z))
    gain = _PI / math.sqrt(x * x + y * y) - gain if z < f32(0) else gain
    return gain * x, gain * y


@exact_inline
def _exp(u: Any, v: Any, normals: Floats, j: Any) -> None:
    """Write Exp_z of a tangent no longer than pi, starting at ``j``."""
    sinc, cos = _sinc_and_cos(u * u + v * v)
    normals[j], normals[j + u64(1)], normals[j + u64(2)] = sinc * u, sinc * v, cos


@exact_kernel
def log_planes(normals: Floats, u: Floats, v: Floats) -> None:
    """Write the two components of Log_z of unit normals."""
    for i in upto(u64(len(u))):
        u[i], v[i] = _log(normals, u64(3) * i)


@exact_kernel
def exp_planes(u: Floats, v: Floats, normals: Floats) -> None:
    """Write Exp_z of tangents no longer than pi."""
    for i in upto(u64(len(u))):
        _exp(u[i], v[i], normals, u64(3) * i)


@exact_kernel
def project(normals: Floats, arc: bool, image: Floats) -> None:
    """Write the APDI of unit normals: the polar angle, times the azimuth if ``arc``."""
    for i in upto(u64(len(image))):
        j = u64(3) * i
        x, y, z = normals[j], normals[j + u64(1)], normals[j + u64(2)]
        polar = math.sqrt(x * x + y * y) * _arc_over_sine(f32(1) - abs(z))
        polar = _PI - polar if z < f32(0) else polar
        steep = abs(x) > abs(y)
        t = (abs(y) if steep else abs(x)) / ((abs(x) if steep else abs(y)) + _TINY)
        azimuth = t * _arctan_over_tan(t * t)
        azimuth = _PI / f32(2) - azimuth if steep else azimuth
        azimuth = math.copysign(_PI - azimuth if y < f32(0) else azimuth, x)
        image[i] = polar * azimuth if arc else polar


@inline
def _tally(
    normals: Floats, start: Any, count: Any, tolerance: Any, sums: Sums, u: Any, v: Any, at: Any
) -> None:
    """Add a run of pixels to the five sums of ``survey``; write Log_z from ``at`` if ``u``."""
    sum_x = sum_y = sum_z = n_unit = n_other = f32(0)
    for i in upto(count):
        j = u64(3) * (start + i)
        x, y, z = normals[j], normals[j + u64(1)], normals[j + u64(2)]
        level = x * x + y * y
        unit = abs(level + z * z - f32(1)) <= tolerance
        unit &= (level > _POLE) | (z > f32(0))
        sum_x += x if unit else f32(0)
        sum_y += y if unit else f32(0)
        sum_z += z if unit else f32(0)
        n_unit += f32(1) if unit else f32(0)
        n_other += f32(0) if unit | ((x != x) & (y != y) & (z != z)) else f32(1)
        if u is not None:
            u[at + i], v[at + i] = _log(normals, j)
    sums[0] += sum_x
    sums[1] += sum_y
    sums[2] += sum_z
    sums[3] += n_unit
    sums[4] += n_other


@exact_kernel
def survey(normals: Floats, shapes: NDArray[np.int64], tolerance: np.float32, sums: Sums) -> None:
    """Add up for each image x, y, z and 1 over its unit normals, and count its other pixels.

    The other pixels are all but the unit normals clear of the pole and the NaN triples.
    """
    start = u64(0)
    for image in upto(len(shapes)):
        count = u64(shapes[image, 0] * shapes[image, 1])
        _tally(normals, start, count, tolerance, sums[image], None, None, start)
        start += count


@exact_kernel
def normalise(normals: Floats, out: Floats) -> None:
    """Write unit normals, and NaN for padding. Infinities stay, for ``survey`` to count."""
    for i in upto(u64(len(out) // 3)):
        j = u64(3) * i
        x, y, z = normals[j], normals[j + u64(1)], normals[j + u64(2)]
        square = x * x + y * y + z * z
        # Unit normals keep their bits, so that an image does not depend on its batch.
        keep = (abs(square - f32(1)) < UNIT_TOLERANCE) | (square == f32(math.inf))
        length = f32(1) if keep else math.sqrt(square)
        padding = (square < _SHORTEST) | ((x + y + z < _BLACK) & (square < f32(3.01)))
        length = f32(math.nan) if padding else length
        out[j] = x / length
        out[j + u64(1)] = y / length
        out[j + u64(2)] = z / length


@exact_kernel
def shrink(
    planes: Floats,
    shapes: NDArray[np.int64],
    scale: int,
    down: NDArray[np.float64],
    across: NDArray[np.float64],
    line: NDArray[np.float64],
    out: Floats,
) -> None:
    """Write weighted means of scalar images over windows centred on cells of ``scale`` pixels.

    Missing pixels get no weight. Sums are in double precision, so that the mean of equal values
    is that value. ``line`` is scratch of shape (3, widest image).
    """
    first = 0
    k = 0
    for image in upto(len(shapes)):
        height, width = shapes[image, 0], shapes[image, 1]
        for row in upto(height // scale):
            for x in upto(u64(width)):
                line[0, x] = line[1, x] = line[2, x] = 0.0
            top = row * scale + (scale - len(down)) // 2
            for y in upto(max(top, 0), min(top + len(down), height)):
                weight = down[u64(y - top)]
                own = 1.0 if 0 <= y - row * scale < scale else 0.0
                start = u64(first + y * width)
                for x in upto(u64(width)):
                    value = planes[start + x]
                    line[0, x] += weight * value if value == value else 0.0
                    line[1, x] += weight if value == value else 0.0
                    line[2, x] += own if value == value else 0.0
            for col in upto(width // scale):
                left = col * scale + (scale - len(across)) // 2
                total = mass = inside = 0.0
                for at in upto(max(left, 0), min(left + len(across), width)):
                    weight = across[u64(at - left)]
                    total += weight * line[0, u64(at)]
                    mass += weight * line[1, u64(at)]
                    inside += line[2, u64(at)] if 0 <= at - col * scale < scale else 0.0
                # A wide window must not carry the surface out into the padding.
                out[u64(k)] = total / mass if inside > 0 else math.nan
                k += 1
        first += height * width


@exact_inline
def _mean_of_four(plane: Floats, at: Any, width: Any) -> Any:
    a, b, c, d = plane[at], plane[at + u64(1)], plane[at + width], plane[at + width + u64(1)]
    left = f64(a if a == a else f32(0)) + f64(c if c == c else f32(0))
    right = f64(b if b == b else f32(0)) + f64(d if d == d else f32(0))
    return (left + right) / (f32(a == a) + f32(b == b) + f32(c == c) + f32(d == d))


@exact_kernel
def halve(
    normals: Floats,
    shapes: NDArray[np.int64],
    tolerance: np.float32,
    sums: Sums,
    u: Floats,
    v: Floats,
    means: Floats,
    places: NDArray[np.uint64],
    out: Floats,
    written: Floats,
) -> None:
    """Do ``survey``, and Log, ``shrink`` and Exp for the paper's 2 x 2 window, in one reading.

    Level l + 1 starts at pixel ``places[l]`` of ``out``, of which ``written`` is a read-only view.
    ``means`` is scratch as long as a tile, which is whole rows or a part of two; ``u`` and ``v``
    hold a tile and at least two rows. ``sums`` has a spare last row. After a pixel that needs
    mending, only the survey goes on.
    """
    half, one, two = u64(len(means) // 2), u64(1), u64(2)
    origin, clean = u64(0), True
    for image in upto(len(shapes)):
        height, width = u64(shapes[image, 0]), u64(shapes[image, 1])
        source, first, found = normals, origin, sums[image]
        origin += height * width
        for level in upto(len(places)):
            span = width if width < half else half
            step = two * (half // span)
            for top in upto(u64(0), height, step):
                lines, done = step if top + step < height else height - top, u64(0)
                for left in upto(u64(0), width, span):
                    # Pixels are read in their order, which the processor foresees.
                    cols = span if left + span < width else width - left
                    start, stop = first + top * width + done, (lines - one) * width + left + cols
                    _tally(source, start, stop - done, tolerance, found, u, v, done)
                    done, clean = stop, clean & (sums[image, 4] == 0)
                    n_rows, n_cols = lines >> one if clean else u64(0), cols >> one
                    for row in upto(n_rows):
                        at, k = two * row * width + left, row * n_cols
                        for col in upto(n_cols):
                            means[k + col] = _mean_of_four(u, at + two * col, width)
                        for col in upto(n_cols):
                            means[half + k + col] = _mean_of_four(v, at + two * col, width)
                    k = places[level] + (top >> one) * (width >> one) + (left >> one)
                    for i in upto(n_rows * n_cols):
                        _exp(means[i], means[half + i], out, u64(3) * (k + i))
            if not clean:
                break
            source, first, found = written, places[level], sums[len(shapes)]
            height, width = height >> one, width >> one
            places[level] += height * width


@exact_kernel
def gather(images: Floats, out: Floats) -> None:
    """Copy a stack of normal maps with any strides, where NumPy would start a loop a pixel."""
    j = u64(0)
    for image in upto(images.shape[0]):
        for row in upto(images.shape[1]):
            for col in upto(images.shape[2]):
                out[j] = images[image, row, col, 0]
                out[j + u64(1)] = images[image, row, col, 1]
                out[j + u64(2)] = images[image, row, col, 2]
                j += u64(3)
