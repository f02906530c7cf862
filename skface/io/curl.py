"""The curl test: the two mixed derivatives of a height are equal, unless green is flipped.

Its input is ``(5, n, C)``: sampled pixels, and those above, below, left and right of them. Pixels
that follow each other are from one region of the map.
"""

import numpy as np
from numpy.typing import NDArray

# The correlation from which the test counts, and from which it does where there is cause to doubt.
LEAST, CERTAIN = 0.15, 0.7
REGIONS_A_SIDE = 5
_LEAST_ERRORS = 4.0
# The share of the derivatives that lies in their regions' means, and the agreement needed above it.
_SMOOTH, _EQUAL = 0.3, 0.97


def curl_test(normals: NDArray[np.float32], step: float, level: bool) -> float:
    """Give a correlation, positive for green up, of normals that were rounded to ``step``."""
    # Only slopes are free of curl: the normals of a saddle pass for those of a flipped bowl.
    z = np.maximum(normals[..., 2], np.float32(0.05))
    noise = 1.25 * step / z.min(axis=0) ** 3
    return mixed_correlation(normals[..., :2] / z[..., None], noise, level)


def mixed_correlation(
    slopes: NDArray[np.floating], noise: NDArray[np.floating] | int = 0, level: bool = True
) -> float:
    """Correlate the mixed derivatives that exceed ``noise``; give 0 if that could be chance."""
    mixed = np.array([slopes[1, :, 0] - slopes[2, :, 0], slopes[4, :, 1] - slopes[3, :, 1]])
    # Rounding draws a regular pattern on a smooth map, which is no evidence.
    sizes = abs(mixed).max(axis=0)
    known, stark = np.count_nonzero(np.isfinite(sizes)), np.count_nonzero(sizes > 2 * noise)
    mixed = mixed.compress(np.isfinite(sizes) & (sizes > noise), 1)
    count, regions = mixed.shape[1], REGIONS_A_SIDE**2
    if count < regions:
        return 0.0
    # The square root stops a few sharp edges from outvoting the rest.
    a, b = roots = np.sign(mixed) * np.sqrt(np.abs(mixed), dtype=float)
    # Neighbouring pixels are not independent witnesses, so the standard error is among regions.
    starts = np.arange(regions) * count // regions
    votes = np.add.reduceat(a * b, starts)
    if abs(votes.mean()) <= _LEAST_ERRORS * votes.std(ddof=1) / REGIONS_A_SIDE:
        return 0.0
    # Nor are regions, if the derivatives keep their sign across them. Then only equality counts.
    counts = np.diff(starts, append=count)
    smooth = np.sum(np.add.reduceat(roots, starts, axis=1) ** 2 / counts) / np.sum(roots**2)
    if smooth > _SMOOTH + regions / count:
        means = np.add.reduceat(mixed, starts, axis=1, dtype=float) / counts
        # A piece of a ball in object space, turned a quarter, has equal and constant ones.
        p, q = means if level else means - means.mean(axis=1, keepdims=True)
        if 2 * np.sign(votes.mean()) * (p @ q) <= _EQUAL * (p @ p + q @ q):
            return 0.0
    correlation = float(a @ b / np.sqrt((a @ a) * (b @ b)))
    # JPEG's ripples on a smooth map are a little above rounding, and loosely correlated.
    return correlation if abs(correlation) >= CERTAIN or stark > 0.01 * known else 0.0
