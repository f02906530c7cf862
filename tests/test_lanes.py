"""The operations that kernels share, against NumPy."""

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

from skface import _lanes as lanes
from skface._lanes import LANES, load, store

# Without the cache, which would not notice a change to the operations.
compiled = njit(error_model="numpy")


def test_arithmetic_and_choices():
    @compiled
    def run(x, y, out):
        a, b = load(x, 0), load(lanes.floats_at(y.ctypes.data), 0)
        results = (
            *(a + b, 2 - a, a * b, a / b, lanes.root(lanes.magnitude(a)), lanes.floor(a)),
            *(lanes.lesser(a, b), lanes.greater(a, 0), lanes.where((a > 0) & (b < 0), a, 7)),
            *(lanes.singles(3), lanes.lane_numbers()),
        )
        for k in lanes.steps(len(results)):
            store(out, k * LANES, results[k])
        return lanes.total(lanes.doubles(b)), lanes.lane_bits(a >= b), lanes.lane_bits(a == a)

    a, b = np.random.default_rng(0).normal(size=(2, LANES)).astype(np.float32)
    a[3] = np.nan
    out = np.empty((11, LANES), np.float32)
    total, above, present = run(a, b, out)
    assert_array_equal(out[:6], [a + b, 2 - a, a * b, a / b, np.sqrt(abs(a)), np.floor(a)])
    assert_array_equal(out[6:9], [np.fmin(a, b), np.fmax(a, 0), np.where((a > 0) & (b < 0), a, 7)])
    assert_array_equal(out[9:], [np.full(LANES, 3), np.arange(LANES)])
    assert_allclose(total, b.sum(dtype=float), rtol=1e-12)
    assert [above, present] == list([a >= b, ~np.isnan(a)] @ 2 ** np.arange(LANES))


def test_rows_stop_at_their_ends():
    @compiled
    def shift(image, out):
        for start in lanes.steps(0, image.size, image.shape[1]):
            for x in lanes.steps(0, image.shape[1], LANES):
                values = lanes.load_row(image, start, x - 2, image.shape[1], -1)
                lanes.store_row(out, start, x, image.shape[1], values)

    image = np.arange(2 * 37, dtype=np.float32).reshape(2, 37)
    out = np.zeros((3, 37))
    shift(image, out)
    assert_array_equal(out[:2], np.pad(image[:, :-2], [(0, 0), (2, 0)], constant_values=-1))
    assert not out[2].any()
    with pytest.raises(TypeError, match="C-ordered"):
        shift(image.T, out)


def test_integers():
    @compiled
    def run(n):
        return lanes.clamp(n - 5, 20), lanes.split(n, 7), lanes.lowest_bit(n), lanes.count_bits(n)

    for n in range(1, 40):
        bits = np.flatnonzero(n >> np.arange(8) & 1)
        assert run(n) == (np.clip(n - 5, 0, 19), divmod(n, 7), bits[0], len(bits))


def test_cache_lines():
    values = np.arange(60.0).reshape(3, 20)
    copy = lanes.aligned_copy(values)
    assert_array_equal(copy, values)
    assert copy.ctypes.data % 64 == 0
    start = compiled(lambda array: lanes.line_start(array))
    assert [start(copy.ravel()[k:]) for k in (0, 1, 15)] == [0, 15, 1]


@pytest.mark.parametrize("kind", [np.int64, np.uint64])
def test_loops_count_as_range_does(kind):
    @compiled
    def run(start, stop, step):
        return (
            [i for i in lanes.upto(stop)],  # noqa: C416
            [i for i in lanes.upto(start, stop)],  # noqa: C416
            [i for i in lanes.upto(start, stop, step)],  # noqa: C416
        )

    cases = [(0, 0, 1), (2, 9, 3), (2, 8, 3), (7, 3, 2)] + [(-4, -1, 2)] * (kind is np.int64)
    for start, stop, step in cases:
        expected = [*range(stop)], [*range(start, stop)], [*range(start, stop, step)]
        assert run(kind(start), kind(stop), kind(step)) == expected
    assert run.nopython_signatures[0].return_type[0].dtype.signed == (kind is np.int64)
