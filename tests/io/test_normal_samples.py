"""The sample that a normal map is judged by, against plain NumPy."""

import numpy as np
import pytest

from skface.io.normal_encoding import Encoding, decode
from skface.io.normal_samples import find_surface, take_sample


@pytest.mark.parametrize("size", [50, 500, 5000])
@pytest.mark.parametrize("reach", [1, 3])
def test_a_star_is_an_unmasked_pixel_and_its_four_neighbours(size, reach):
    rows, columns = np.mgrid[:30, :40]
    mask = (rows + 2 * columns) % 11 > 0
    values, stars = take_sample(np.dstack([rows, columns]).astype(np.uint8), mask, size, reach)
    centres = values[stars[0]].astype(int)
    assert mask[*centres.T].all()
    assert len(np.unique(centres, axis=0)) == len(centres) > 0.8 * min(size, mask.size)
    inner = ((centres >= reach) & (centres < np.subtract(mask.shape, reach))).all(axis=1)
    steps = reach * np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])
    places = centres + steps[:, None] * inner[:, None]
    known = mask[places[..., 0], places[..., 1], None]
    np.testing.assert_array_equal(values[stars], np.where(known, places, np.nan))


@pytest.mark.parametrize("inner", [False, True])
def test_the_surface_and_its_shares(inner):
    rng = np.random.default_rng(0)
    stored = rng.choice(np.uint8([0, 53, 55, 128, 150, 200, 202, 255]), (60, 60, 3))
    sample = take_sample(stored, None, 2048)
    normals = decode(sample.values, Encoding(2 / 255, -1))
    kept, planes, shares = find_surface(sample, normals, 2 / 255, -1, inner)

    vectors, known = sample.centres() / 127.5 - 1, ~np.isnan(normals[sample.stars, 0])
    long = np.linalg.norm(vectors, axis=1) > 0.4
    np.testing.assert_array_equal(kept, np.flatnonzero(known.all(0) & long if inner else known[0]))
    (x, y, z), length = vectors[kept].T, np.linalg.norm(vectors[kept], axis=1)
    np.testing.assert_allclose(planes, [x, y, z, x * x + y * y, length], atol=1e-6)
    expected = {
        "in_disc": x * x + y * y < 1.1,
        "grey": np.maximum(abs(x - y), abs(x - z)) < 0.03,
        "near_unit": abs(length - 1) < 0.06,
        "exact_unit": abs(length - 1) < 0.015,
        "dark_blue": z < -0.7,
        "same_blue": z == z[0],
        "away": z / length < -0.1,
        "mean_x": x / length,
    }
    assert all(terms.any() for terms in expected.values())
    assert shares._asdict() == pytest.approx({k: v.mean() for k, v in expected.items()}, abs=1e-6)
