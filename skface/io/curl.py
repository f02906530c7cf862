"""The curl test: the two mixed derivatives of a height are equal, unless green is flipped.

Its input is ``(m, 3)`` normals and ``(5, n)`` stars: the rows of sampled pixels, and of those
above, below, left and right of them. Stars that follow each other are from one region of the map.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .._jit import exact_kernel

Floats = NDArray[np.float32]
Stars = NDArray[np.uint32]

# The correlation from which the test counts, and from which it does where there is cause to doubt.
LEAST, CERTAIN = 0.15, 0.7
# A tangent-space map is level on the whole: its mean x and y are within this of 0.
LEVEL = 0.15
REGIONS_A_SIDE = 5
_REGIONS = REGIONS_A_SIDE**2
_LEAST_ERRORS = 4.0
# The share of the derivatives that lies in their regions' means, and the agreement needed above it.
_SMOOTH, _EQUAL = 0.3, 0.97
_LEAST_Z = np.float32(0.05)


@exact_kernel
def _survey(
    normals: Floats, stars: Stars, step: float, z: Floats, mixed: Floats, sums: NDArray[np.float64]
) -> tuple[int, bool, bool]:
    """Sum over each region the mixed derivatives that rounding to ``step`` cannot have caused.

    The rows of ``sums`` count them, and add up the two, their signed roots, the product of those,
    and their squares. With a ``step`` of 0, x and y are taken for slopes. Gives their number,
    whether many are well above rounding, and whether the map is level.
    """
    count = known = stark = seen = 0
    x = y = 0.0
    for i in range(stars.shape[1]):
        least = np.float32(1)
        for k in range(5):
            # Only slopes are free of curl: the normals of a saddle pass for a flipped bowl's.
            up = normals[stars[k, i], 2]
            z[k] = 1 if not step else _LEAST_Z if up < _LEAST_Z else up
            least = z[k] if z[k] < least or z[k] != z[k] else least
        p = normals[stars[1, i], 0] / z[1] - normals[stars[2, i], 0] / z[2]
        q = normals[stars[4, i], 1] / z[4] - normals[stars[3, i], 1] / z[3]
        right = normals[stars[0, i], 0]
        if right == right:
            x, y, seen = x + right, y + normals[stars[0, i], 1], seen + 1
        if abs(p) + abs(q) < math.inf:
            # Rounding draws a regular pattern on a smooth map, which is no evidence.
            size, noise = abs(p) if abs(p) > abs(q) else abs(q), 1.25 * step / least**3
            mixed[0, count], mixed[1, count] = p, q
            count, known, stark = count + (size > noise), known + 1, stark + (size > 2 * noise)
    for region in range(_REGIONS):
        for i in range(region * count // _REGIONS, (region + 1) * count // _REGIONS):
            p, q = mixed[0, i], mixed[1, i]
            # The square root stops a few sharp edges from outvoting the rest.
            a, b = math.copysign(math.sqrt(abs(p)), p), math.copysign(math.sqrt(abs(q)), q)
            terms = (np.float32(1), p, q, a, b, a * b, abs(p), abs(q))
            for k in range(8):
                sums[k, region] += terms[k]
    return count, stark > 0.01 * known, x * x + y * y < (LEVEL * seen) ** 2


def curl_test(normals: Floats, stars: Stars, step: float, least: float = LEAST) -> float:
    """Give a correlation, positive for green up, of normals that were rounded to ``step``.

    It is 0 if it is under ``least``, or could be chance. With a ``step`` of 0, z is ignored.
    """
    sums = np.full((8, _REGIONS), 0.0)  # np.zeros would hand over the GIL
    scratch = np.empty(5, np.float32), np.empty((2, stars.shape[1]), np.float32)
    count, stark, level = _survey(normals, stars, step, *scratch, sums)
    if count < _REGIONS:
        return 0.0
    counts, derivatives, roots, votes = sums[0], sums[1:3], sums[3:5], sums[5]
    agreement, squares_a, squares_b = sums[5:].sum(axis=1).tolist()
    # Neighbouring pixels are not independent witnesses, so the standard error is among regions.
    variance = (votes @ votes - agreement**2 / _REGIONS) / (_REGIONS - 1)
    if agreement**2 <= _LEAST_ERRORS**2 * max(variance, 0) * _REGIONS:
        return 0.0
    level |= not step
    # Nor are regions, if the derivatives keep their sign. Then only equality counts.
    if (roots**2 / counts).sum() / (squares_a + squares_b) > _SMOOTH + _REGIONS / count:
        means = derivatives / counts
        # A piece of a ball in object space, turned a quarter, has equal and constant ones.
        p, q = means if level else means - means.mean(axis=1, keepdims=True)
        if 2 * np.sign(agreement) * (p @ q) <= _EQUAL * (p @ p + q @ q):
            return 0.0
    correlation = agreement / math.sqrt(squares_a * squares_b)
    # A map that is not level may be part of an object-space map, whose rows follow no axis.
    # JPEG's ripples on a smooth map are a little above rounding, and loosely correlated.
    return correlation if abs(correlation) >= (least if level and stark else CERTAIN) else 0.0
