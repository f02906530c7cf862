"""The compiled loop of local binary patterns.

A strip of an image is treated as one long row, so that small images fill the vector lanes too;
the codes that this gives to border pixels are never counted. Arithmetic is kept as written: a
fused multiply-add would break the ties that opposite differences make. ``probe`` sums a pixel's
differences, and so is finite only if the pixel and all of its neighbours are.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._jit import exact_inline, exact_kernel
from .._lanes import count_bits, prefetch_near, upto

Codes = NDArray[np.uint32]
u32: Any = np.uint32
u64: Any = np.uint64

# What is counted: the codes themselves, or their labels where the codes would be too many.
AS_IS, UNIFORM, NRI_UNIFORM = range(3)


@exact_inline
def _square_code(pixels: NDArray[Any], at: Any, width: Any, side: Any, corner: Any) -> Any:
    """Give code and probe for 8 points at radius 1, whose diagonals reuse the axes' differences."""
    above, below, one = at - width, at + width, u64(1)
    z = pixels[at]
    east, north = pixels[at + one] - z, pixels[above] - z
    west, south = pixels[at - one] - z, pixels[below] - z
    north_east = corner * (pixels[above + one] - z) + (side * east + side * north)
    north_west = corner * (pixels[above - one] - z) + (side * west + side * north)
    south_west = corner * (pixels[below - one] - z) + (side * west + side * south)
    south_east = corner * (pixels[below + one] - z) + (side * east + side * south)
    code = (east >= 0) | (north_east >= 0) << 1 | (north >= 0) << 2 | (north_west >= 0) << 3
    code |= (west >= 0) << 4 | (south_west >= 0) << 5 | (south >= 0) << 6 | (south_east >= 0) << 7
    return u32(code), (north_east + north_west) + (south_west + south_east)


@exact_inline
def _uniform_bin(code: Any, n_points: Any, n_bins: Any, invariant: bool) -> Any:
    """Give scikit-image's label by the length, and unless ``invariant`` the place, of a run."""
    ones = count_bits(code)
    # One set bit for each run of ones, where the run begins.
    begins = u32(code & ~u32(u32(code << u32(1)) | (code >> u32(n_points - u32(1)))))
    turn = u32(n_points - count_bits(u32(begins - u32(1)))) if begins > 1 else u32(0)
    label = u32(u32(1) + u32(ones - u32(1)) * n_points + turn)
    label = u32(n_bins - u32(2)) if ones == n_points else label
    label = ones if invariant | (code == 0) else label
    return u32(n_bins - u32(1)) if count_bits(begins) > 1 else label


@exact_kernel
def count_patterns(
    pixels: NDArray[Any],
    shapes: NDArray[np.int64],
    margin: int,
    corners: NDArray[np.int64],
    weights: NDArray[Any],
    rule: int,
    table: Codes,
    normalize: bool,
    codes: Codes,
    probe: NDArray[Any],
    counts: Codes,
    out: NDArray[np.float64],
    level: int,
) -> tuple[int, bool]:
    """Write each image's histogram to ``out[image, level]``.

    Neighbour p lies between the rows ``corners[p, :2]`` and the columns ``corners[p, 2:]``.
    ``table``, unless empty, gives the bin that each code's count is then added to.
    ``codes`` and ``probe`` are scratch for a strip of at least one row; ``counts`` is four
    tallies of zeros, so that a run of one code does not wait on one counter, each with a last bin
    for the pixels left out. Returns the last image that has no other pixel, or -1, and whether
    any pixel was left out.
    """
    n_points, n_bins = u32(len(corners)), u32(len(counts) // 4 - 1)
    tally = u64(len(counts) // 4)
    square = n_points == 8 and margin == 1 and corners[0, 2] == 1
    first, empty, gaps = 0, -1, False
    for image in upto(len(shapes)):
        height, width = shapes[image, 0], shapes[image, 1]
        strip, inner = len(codes) // width, u64(width - 2 * margin)
        quarter = inner // u64(4)
        for top in upto(margin, height - margin, strip):
            n_rows = u64(min(strip, height - margin - top))
            start = first + top * width + margin
            centre = u64(start)
            length = n_rows * u64(width) - u64(2 * margin)
            if square:
                side, corner = weights[1, 1], weights[1, 3]
                for i in upto(length):
                    code, total = _square_code(pixels, centre + i, u64(width), side, corner)
                    codes[i] = code if abs(total) < math.inf else u32(256)
            else:
                for i in upto(length):
                    codes[i] = 0
                    probe[i] = 0
                for p in upto(len(corners)):
                    bit = u32(1 << p)
                    a = u64(start + corners[p, 0] * width + corners[p, 2])
                    b = u64(start + corners[p, 0] * width + corners[p, 3])
                    c = u64(start + corners[p, 1] * width + corners[p, 2])
                    d = u64(start + corners[p, 1] * width + corners[p, 3])
                    wa, wb, wc, wd = weights[p, 0], weights[p, 1], weights[p, 2], weights[p, 3]
                    if a == d:
                        for i in upto(length):
                            rise = pixels[a + i] - pixels[centre + i]
                            codes[i] |= bit if rise >= 0 else u32(0)
                            probe[i] += rise
                    else:
                        for i in upto(length):
                            z = pixels[centre + i]
                            rise = wa * (pixels[a + i] - z) + wd * (pixels[d + i] - z)
                            rise += wb * (pixels[b + i] - z) + wc * (pixels[c + i] - z)
                            codes[i] |= bit if rise >= 0 else u32(0)
                            probe[i] += rise
                if rule != AS_IS:
                    for i in upto(length):
                        codes[i] = _uniform_bin(codes[i], n_points, n_bins, rule == UNIFORM)
                for i in upto(length):
                    codes[i] = codes[i] if abs(probe[i]) < math.inf else n_bins
            for row in upto(n_rows):
                left = row * u64(width)
                # Counting reads no pixels, so the next strip can come from memory meanwhile.
                ahead = centre + (n_rows + u64(margin)) * u64(width) - u64(3) * left
                for i in upto(left, left + quarter):
                    prefetch_near(pixels, ahead + u64(4) * i)
                    counts[codes[i]] += u32(1)
                    counts[tally + codes[i + quarter]] += u32(1)
                    counts[u64(2) * tally + codes[i + u64(2) * quarter]] += u32(1)
                    counts[u64(3) * tally + codes[i + u64(3) * quarter]] += u32(1)
                for i in upto(left + u64(4) * quarter, left + inner):
                    counts[codes[i]] += u32(1)
        for k in upto(tally):
            counts[k] += counts[tally + k] + counts[u64(2) * tally + k] + counts[u64(3) * tally + k]
        n_valid = (height - 2 * margin) * (width - 2 * margin) - counts[n_bins]
        gaps |= counts[n_bins] > 0
        empty = empty if n_valid else image
        divisor = float(max(n_valid, 1) if normalize else 1)
        if len(table):
            for k in upto(u64(out.shape[2])):
                out[image, level, k] = 0
            for k in upto(u64(n_bins)):
                out[image, level, table[k]] += counts[k]
            for k in upto(u64(out.shape[2])):
                out[image, level, k] /= divisor
        else:
            for k in upto(u64(n_bins)):
                out[image, level, k] = counts[k] / divisor
        for k in upto(u64(len(counts))):
            counts[k] = 0
        first += height * width
    return empty, gaps


@exact_kernel
def label_codes(n_points: int, n_bins: int, invariant: bool, table: Codes) -> None:
    """Write the uniform label of each code."""
    for code in upto(len(table)):
        table[code] = _uniform_bin(u32(code), u32(n_points), u32(n_bins), invariant)
