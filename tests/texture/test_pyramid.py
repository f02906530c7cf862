import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skface import GeodesicPyramid
from skface.texture import downsample_normals, geodesic_pyramid, upsample_normals
from tests.texture import reference
from tests.texture.reference import from_angles, relief

sides, windows, seeds = st.integers(5, 23), st.integers(1, 7), st.integers(0, 99)


def holed(shape, seed, share):
    normals = relief(shape, seed)
    normals[1:][np.random.default_rng(seed).random(shape)[1:] < share] = np.nan
    return normals


@given(sides, sides, st.integers(1, 4), windows, windows, seeds, st.sampled_from([0, 0.4]))
def test_any_scale_and_window_match_the_plain_loop(height, width, scale, u, v, seed, share):
    normals = holed((height, width), seed, share)
    expected = reference.downsample(normals, scale, (u, v))
    assert_allclose(downsample_normals(normals, scale, (u, v)), expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(64, 64), (67, 45), (9, 1100), (8, 513), (11, 1027)])
@pytest.mark.parametrize("share", [0, 0.5])
def test_default_pyramid_matches_the_plain_loop(shape, share):
    expected = normals = holed(shape, 0, share)
    levels = GeodesicPyramid().fit_transform([normals])[0]
    assert_array_equal(levels[0], normals)
    for level, alone in zip(levels[1:], geodesic_pyramid(normals)[1:], strict=True):
        expected = reference.downsample(expected)
        assert_allclose(level, expected, atol=1e-6)
        assert_array_equal(level, alone)


@given(st.lists(st.sampled_from([(9, 9), (17, 30), (9, 1025)]), min_size=1, max_size=3), st.data())
def test_a_pixel_that_needs_mending_is_found_wherever_it_lies(shapes, data):
    maps = [relief(shape, seed) for seed, shape in enumerate(shapes)]
    index = data.draw(st.integers(0, len(maps) - 1))
    # The last row and column are in no window of an odd map, but are checked all the same.
    place = tuple(data.draw(st.sampled_from([0, n // 2, n - 1])) for n in shapes[index])
    maps[index][place] = np.nan
    expected = GeodesicPyramid().transform([normals.copy() for normals in maps])
    maps[index][place] = 0
    for found, level in zip(GeodesicPyramid().transform(maps).flat, expected.flat, strict=True):
        assert_array_equal(found, level)
    maps[index][place] = np.inf
    with pytest.raises(ValueError, match=f"Sample {index}: Some values are infinite"):
        GeodesicPyramid().transform(maps)


@pytest.mark.parametrize(("scale", "window"), [(2, 2), (2, 3), (2, 4), (3, 3), (3, 2), (4, 7)])
def test_windows_are_centred_and_upsampling_shares_the_centres(scale, window):
    def dome(rows, cols):
        return reference.exp(np.dstack(np.meshgrid(cols, rows)) / 40 - 0.6)

    normals = dome(np.arange(49), np.arange(50))
    small = downsample_normals(normals, scale, window)
    centres = [scale * np.arange(n) + (scale - 1) / 2 for n in small.shape[:2]]
    assert_allclose(small[1:-1, 1:-1], dome(*centres)[1:-1, 1:-1], atol=1e-6)
    back = upsample_normals(small, scale, shape=normals.shape)
    assert_allclose(back[8:-8, 8:-8], normals[8:-8, 8:-8], atol=1e-6)


def test_per_channel_rescaling_averages_chords_not_arcs():
    normals = holed((12, 15), 3, 0.2)
    means = reference.window_means(normals, 3, (5, 5))
    expected = means / np.linalg.norm(means, axis=-1, keepdims=True)
    assert_allclose(downsample_normals(normals, 3, 5, method="channels"), expected, atol=1e-6)
    pair = from_angles(np.array([[0, np.pi / 2]]), 0)
    assert_allclose(upsample_normals(pair)[0, 1], from_angles(np.pi / 8, 0), atol=1e-6)
    chord = upsample_normals(pair, method="channels")[0, 1]
    assert_allclose(chord, from_angles(np.arctan(1 / 3), 0), atol=1e-6)


@pytest.mark.parametrize("method", ["geodesic", "channels"])
def test_upsampling_keeps_holes_and_gives_them_no_weight(method):
    plane = np.tile(from_angles(0.4, 1.0), (4, 4, 1))
    plane[1, 2] = np.nan
    expected = plane.repeat(3, axis=0).repeat(3, axis=1)
    assert_allclose(upsample_normals(plane, 3, method=method), expected, atol=1e-6)


@given(st.floats(0, 1.2), st.floats(-3, 3), st.sampled_from([None, 3, 5]), seeds)
def test_a_masked_plane_stays_exactly_flat(polar, azimuth, window, seed):
    plane = np.tile(from_angles(polar, azimuth), (40, 41, 1))
    plane[np.random.default_rng(seed).random((40, 41)) < 0.3] = np.nan
    for level in geodesic_pyramid(plane, window=window):
        assert_array_equal(np.nanmin(level, axis=(0, 1)), np.nanmax(level, axis=(0, 1)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_levels": 0}, "n_levels is 0; pass a whole number"),
        ({"n_levels": 2.5}, "n_levels is 2.5"),
        ({"n_levels": True}, "n_levels is True"),
        ({"scale": 1.5}, "scale is 1.5"),
        ({"scale": 0}, "scale is 0"),
        ({"window": 0}, "window is 0"),
        ({"window": (2, 2, 2)}, r"window is \(2, 2, 2\)"),
        ({"n_levels": 6}, "Sample 1: .* 20 x 40 .* at least 32 x 32, or a lower n_levels"),
    ],
)
def test_errors_say_what_to_pass(options, message):
    with pytest.raises(ValueError, match=message):
        GeodesicPyramid(**options).fit_transform([relief(), relief((20, 40))])


@pytest.mark.parametrize("shape", [(64, 66), 64, (64.0, 64.0)])
def test_upsampling_refuses_a_shape_from_another_map(shape):
    with pytest.raises(ValueError, match="shrinks to 32 x 32"):
        upsample_normals(relief(), shape=shape)
