import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from skface.relief.blurring import gaussian
from skface.relief.scale_space import climb

SHAPES = [(1, 5), (2, 2), (3, 40), (37, 29), (130, 67)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("sigma", [0.05, 0.7, 2.3, 5.0])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-6), (np.float64, 1e-14)])
def test_gaussian_is_scipys_also_where_it_outreaches_the_image(shape, sigma, dtype, tolerance):
    stack = np.random.default_rng(0).normal(size=(2, *shape)).astype(dtype)
    blurred = gaussian(stack, sigma)
    assert blurred.dtype == dtype
    assert_allclose(blurred, ndimage.gaussian_filter(stack, sigma, axes=(1, 2)), atol=tolerance)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("sigma", [5.01, 11.2, 40, 300])
def test_a_wide_gaussian_is_whole(shape, sigma):
    stack = np.random.default_rng(0).normal(size=(2, *shape))
    expected = ndimage.gaussian_filter(stack, sigma, truncate=8, axes=(1, 2))
    assert_allclose(gaussian(stack, sigma), expected, atol=2e-8)


def test_hessians_of_a_quadric():
    y, x = np.indices((41, 45), np.float32) - 20
    stack = ((5 * x * x + 8 * x * y - y * y) / 200)[None]
    work, at = np.empty((6, *stack.shape), np.float32), np.array([17 * 45 + 24])
    found = climb(stack, np.array([1.0, 2.0]), np.array([1.0, 3.0]), work, at, best=work[2:])
    assert_allclose(100 * found[..., 0], [[2, 5], [6, 15]], rtol=1e-3)
    assert_allclose(work[2:, 0, 17, 24], [0.12, 2, 0.03, 0.04], rtol=1e-3)
