"""An active-set solver for the dual of a linear SVM that loses features one by one.

With signed coefficients ``beta``, labels ``y`` of +-1 and Gram matrix ``K``, the dual is

    minimise  beta' K beta / 2 - y' beta   with   sum(beta) = 0,   low <= beta <= high.

Dropping a feature changes few of the samples that lie on the margin, the *free* ones. So the solver
keeps their rows of ``K`` and a Cholesky factor of their block, corrects both by rank one, and
reaches the new optimum in a Newton step or a few, however badly ``K`` is conditioned.

The factor is of ``K + scale + ridge * I``. The constant is invisible where ``sum(beta) = 0``. The
ridge keeps a step finite when free samples are collinear. It does not bias the solution, as steps
are repeated until the gradient of ``K`` itself passes the test of optimality.

Inner loops count with unsigned integers, as numba's check for negative indices stops vectorising.
"""

import math
from typing import Any

from numba import uint64
from numpy.typing import NDArray

from .._jit import inline, kernel
from .._lanes import upto

Array = NDArray[Any]

SOLVED, FULL, STALLED = 0, 1, 2

# Both relative to the largest entry of K.
_RIDGE = 1e-12
_ROUNDING = 4e-15
# How many samples may become free between two Newton steps.
_AT_ONCE = 8


@inline
def _combine(out: Array, width: int, matrix: Array, which: Array, by: Array, count: int) -> None:
    """Set ``out`` to the sum of ``by[k] * matrix[which[k]]``, four rows a pass."""
    for j in upto(width):
        out[j] = 0.0
    last = count - 1
    for k in upto(0, count, 4):
        a, b = uint64(which[k]), uint64(which[min(k + 1, last)])
        c, d = uint64(which[min(k + 2, last)]), uint64(which[min(k + 3, last)])
        p = by[k]
        q = by[k + 1] if k + 1 < count else 0.0
        r = by[k + 2] if k + 2 < count else 0.0
        s = by[k + 3] if k + 3 < count else 0.0
        for j in upto(uint64(width)):
            out[j] += p * matrix[a, j] + q * matrix[b, j] + r * matrix[c, j] + s * matrix[d, j]


@inline
def _rank_one(factor: Array, x: Array, start: int, m: int, sign: float, ridge: float) -> None:
    """Add ``sign * x x'`` to the matrix of which ``factor[start:m, start:m]`` is the root."""
    for k in upto(start, m):
        pivot = factor[k, k]
        root = math.sqrt(max(pivot * pivot + sign * x[k] * x[k], ridge))
        c, s, inverse = root / pivot, x[k] / pivot, pivot / root
        factor[k, k] = root
        for j in upto(uint64(k + 1), uint64(m)):
            value = (factor[k, j] + sign * s * x[j]) * inverse
            factor[k, j] = value
            x[j] = c * x[j] - s * value


@inline
def _forward(factor: Array, x: Array, m: int) -> None:
    """Solve ``factor' z = x`` in place."""
    for k in upto(m):
        z = x[k] / factor[k, k]
        x[k] = z
        for j in upto(uint64(k + 1), uint64(m)):
            x[j] -= z * factor[k, j]


@inline
def _newton(factor: Array, gradient: Array, step: Array, ones: Array, m: int) -> None:
    """Set ``step`` to the Newton direction that sums to zero."""
    for k in upto(m):
        step[k], ones[k] = gradient[k], 1.0
    along, norm, total = 0.0, 0.0, 0.0
    for k in upto(m):
        z, q = step[k] / factor[k, k], ones[k] / factor[k, k]
        step[k], ones[k] = z, q
        along, norm = along + q * z, norm + q * q
        for j in upto(uint64(k + 1), uint64(m)):
            entry = factor[k, j]
            step[j] -= z * entry
            ones[j] -= q * entry
    for k in range(m - 1, -1, -1):
        value = along / norm * ones[k] - step[k]
        for j in upto(uint64(k + 1), uint64(m)):
            value -= factor[k, j] * step[j]
        step[k] = value / factor[k, k]
        total += step[k]
    for k in upto(m):
        step[k] -= total / m


@kernel
def refit(
    X: Array,
    live: int,
    before: int,
    importance: Array,
    indices: Array,
    state: Array,
    rows: Array,
    factor: Array,
    work: Array,
    m: int,
    scale: float,
    tol: float,
) -> tuple[int, int]:
    """Forget columns ``live:before`` of X, solve again, and add squared weights to ``importance``.

    The arrays are those of ``PairSVM``. Returns the status and the number of free samples.
    """
    samples, free, slots, owners = indices[0], indices[1], indices[2], indices[3]
    beta, gradient, low, high = state[0], state[1], state[2], state[3]
    step, change, residual, moves = work[0], work[1], work[2], work[3]
    n, ridge = len(samples), _RIDGE * scale

    for feature in upto(live, before):
        weight = 0.0
        for i in upto(n):
            change[i] = X[samples[i], feature]
            weight += beta[i] * change[i]
        for i in upto(n):
            gradient[i] -= weight * change[i]
        for slot in upto(len(rows)):
            if owners[slot] >= 0:
                value = change[owners[slot]]
                for i in upto(n):
                    rows[slot, i] -= value * change[i]
        for k in upto(m):
            step[k] = change[free[k]]
        _rank_one(factor, step, 0, m, -1.0, ridge)

    status, moved = STALLED, True
    for turn in upto(1000 + 20 * n):
        level, spread, size = 0.0, 0.0, 0.0
        for k in upto(m):
            level += gradient[free[k]]
        level /= max(m, 1)
        for k in upto(m):
            residual[k], moves[k] = gradient[free[k]] - level, 0.0
            spread = max(spread, abs(residual[k]))
        for i in upto(n):
            size += abs(beta[i])
        slack = max(tol, _ROUNDING * (1.0 + scale * size))

        if m > 1 and spread > (0.0 if moved else slack):
            # Move the free coefficients to their optimum, fixing each that meets a bound on the
            # way. Their own gradient merely shrinks, so that of the others can wait till the end.
            touched = m
            while m > 1:
                _newton(factor, residual, step, change, m)
                length, leaving, bound = 1.0, -1, 0.0
                for k in upto(m):
                    i = free[k]
                    limit = high[i] if step[k] > 0.0 else low[i]
                    if abs(limit - beta[i]) < length * abs(step[k]):
                        length, leaving, bound = abs((limit - beta[i]) / step[k]), k, limit
                for k in upto(m):
                    beta[free[k]] += length * step[k]
                    moves[k] += length * step[k]
                    residual[k] *= 1.0 - length
                if leaving < 0:
                    break
                beta[free[leaving]] = bound
                for k in upto(m):
                    step[k] = factor[leaving, k]
                _rank_one(factor, step, leaving + 1, m, 1.0, ridge)
                m -= 1
                for k in upto(m):
                    source = uint64(k + (k >= leaving))
                    for j in upto(uint64(max(k, leaving)), uint64(m)):
                        factor[k, j] = factor[source, j + uint64(1)]
                for k in upto(leaving, m):
                    free[k], residual[k] = free[k + 1], residual[k + 1]
                    slots[k], slots[k + 1] = slots[k + 1], slots[k]
                    moves[k], moves[k + 1] = moves[k + 1], moves[k]
            _combine(change, n, rows, slots, moves, touched)
            for i in upto(n):
                gradient[i] += change[i]
            moved = False
            continue

        # Free the samples that most want to move; those that are free already are within slack.
        # One at a time is slower, but sure to gain something.
        for i in upto(n):
            pull = level - gradient[i]
            change[i] = (
                abs(pull) if (beta[i] < high[i] if pull > 0.0 else beta[i] > low[i]) else 0.0
            )
        moved = False
        for _ in upto(_AT_ONCE if m > _AT_ONCE and turn < n else 1):
            entering, worst = -1, slack
            for i in upto(n):
                if change[i] > worst:
                    entering, worst = i, change[i]
            if entering < 0:
                break
            change[entering] = 0.0
            if len(rows) < n and m + m // 8 + 8 >= len(rows):
                return FULL, m
            # Samples come and go, so the spare slots keep the rows of those that left last.
            place = m
            while place < len(rows) - 1 and owners[slots[place]] != entering:
                place += 1
            slot = slots[place]
            for k in range(place, m, -1):
                slots[k] = slots[k - 1]
            slots[m] = slot
            if owners[slot] != entering:
                owners[slot], new = entering, uint64(samples[entering])
                for i in upto(n):
                    rows[slot, i] = math.nan
                for k in upto(len(rows)):
                    if owners[k] >= 0 and k != slot:
                        rows[slot, owners[k]] = rows[k, entering]
                for i in upto(n):
                    if math.isnan(rows[slot, i]):
                        other, value = uint64(samples[i]), 0.0
                        for j in upto(uint64(live)):
                            value += X[new, j] * X[other, j]
                        rows[slot, i] = value
            for k in upto(m):
                step[k] = rows[slot, free[k]] + scale
            _forward(factor, step, m)
            value = rows[slot, entering] + scale + ridge
            for k in upto(m):
                factor[k, m] = step[k]
                value -= step[k] * step[k]
            factor[m, m] = math.sqrt(max(value, ridge))
            free[m] = entering
            m, moved = m + 1, True
        if not moved:
            status = SOLVED
            break

    support, count = indices[4], 0
    for i in upto(n):
        if beta[i] != 0.0:
            support[count], step[count] = samples[i], beta[i]
            count += 1
    _combine(change, live, X, support, step, count)
    for j in upto(uint64(live)):
        importance[j] += change[j] * change[j]
    return status, m
