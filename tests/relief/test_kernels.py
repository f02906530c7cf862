"""The loops that work a vector at a time, against plain references, at lengths that fill none."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from skface.relief.frames import FrameField, cell_sums, project
from skface.relief.holes import Holes
from skface.relief.poisson import solve_heights
from skface.relief.sampling import near, sample
from skface.relief.stacks import medians
from skface.texture import log_map

SIDES = st.integers(2, 40)


def directions(*shape):
    vectors = np.random.default_rng(0).normal(size=(*shape, 3))
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def least_squares_height(falls):
    """Fit differences of height to fourth-order rises, with a dense matrix."""
    known = ~np.isnan(falls[0])
    pixels, equations, rises = np.eye(known.size).reshape(*known.shape, -1), [], []
    for slopes, unit in ((-falls[0], pixels), (falls[1].T, pixels.swapaxes(0, 1))):
        for line, units in zip(slopes.astype(float), unit, strict=True):
            line = np.pad(line, 1, constant_values=np.nan)
            for k in np.flatnonzero(~np.isnan(line[1:-2] + line[2:-1])):
                a, b, c, d = line[k : k + 4]
                equations.append(units[k + 1] - units[k])
                rises.append((b + c) / 2 + np.nan_to_num((b + c - a - d) / 24))
    height = np.linalg.lstsq(np.array(equations), rises)[0].reshape(known.shape)
    return np.where(known, height, np.nan)


@pytest.mark.parametrize("shape", [(1, 7), (7, 1), (2, 2), (5, 16), (13, 17), (7, 37), (19, 11)])
def test_heights_are_least_squares_at_any_length(shape):
    falls = np.random.default_rng(0).normal(size=(2, 2, *shape)).astype(np.float32)
    for k, height in enumerate(solve_heights(falls, Holes((2, *shape)))):
        assert_allclose(height - height.mean(), least_squares_height(falls[:, k]), atol=2e-6)


def test_masks_of_any_raggedness_are_solved_together():
    rng = np.random.default_rng(0)
    falls = rng.normal(size=(2, 4, 13, 17)).astype(np.float32)
    falls[:, rng.random((4, 13, 17)) < np.array([0.3, 0.01, 0.5, 0.1])[:, None, None]] = np.nan
    for k, height in enumerate(solve_heights(falls, Holes.of(falls[0]))):
        assert_allclose(height, least_squares_height(falls[:, k]), atol=1e-3)


@given(SIDES, SIDES, st.integers(1, 20))
def test_cell_sums_leave_out_holes(rows, columns, cell):
    stack = directions(2, rows, columns)
    stack[stack[..., 0] > 0.6] = np.nan
    expected = np.concatenate([np.nan_to_num(stack), ~np.isnan(stack[..., :1])], axis=-1)
    for axis, size in ((1, rows), (2, columns)):
        expected = np.add.reduceat(expected, np.arange(0, size, cell), axis)
    assert_allclose(cell_sums(stack, cell), expected, atol=1e-4)


@given(SIDES, SIDES, st.sampled_from([1, 2, 6, 30]), st.integers(0, 20))
def test_frames_are_interpolated_between_cell_centres(rows, columns, cell, corner):
    normals, field = directions(rows, columns), np.eye(3) + 0.2 * directions(4, 5, 3)
    places = (np.indices((rows, columns)) + corner + 0.5) / cell - 0.5
    entries = field.reshape(4, 5, 9).transpose(2, 0, 1)
    axes = np.array([ndimage.map_coordinates(e, places, order=1, mode="nearest") for e in entries])
    turned = np.einsum("ijrc,rcj->rci", axes.reshape(3, 3, rows, columns), normals)
    found = FrameField(field, cell).apply(normals, corner, corner)
    assert_allclose(found, turned / np.linalg.norm(turned, axis=-1, keepdims=True), atol=1e-5)


def test_tangents_are_the_logarithm_also_on_the_far_side():
    stack = directions(2, 7, 9)
    assert_allclose(np.moveaxis(project(stack, None, arc=True), 0, -1), log_map(stack), atol=1e-5)


@pytest.mark.parametrize("held", [True, False])
def test_sampling_is_scipys(held):
    rng = np.random.default_rng(0)
    stack, images = rng.normal(size=(3, 9, 12)).astype(np.float32), rng.integers(0, 3, 50)
    frames, pattern = rng.uniform(-1, 6, (6, 50)), rng.uniform(-1, 1, (4, 2))
    rows, columns = (frames[k] + pattern @ frames[k + 2 :: 2] for k in (0, 1))
    options = {"mode": "nearest" if held else "constant", "cval": np.nan, "order": 1}
    expected = ndimage.map_coordinates(stack, [images + 0 * rows, rows, columns], **options)
    assert_allclose(sample(stack, images, frames, pattern, held), expected, atol=1e-6)


@given(SIDES, SIDES, st.integers(0, 12))
def test_marks_are_near_within_their_own_image(rows, columns, reach):
    marks = np.random.default_rng(0).random((3, rows, columns)) < 0.01
    found = near(np.flatnonzero(marks), np.arange(marks.size), reach, marks.shape)
    assert_array_equal(found, ndimage.maximum_filter(marks, 2 * reach + 1, axes=(1, 2)).ravel())


def test_medians_by_image():
    found = medians(np.array([5.0, 1, 2, 8, 3, 4]), np.array([0, 0, 0, 2, 3, 3]), 5, -1.0)
    assert_array_equal(found, [2, -1, 8, 3.5, -1])
