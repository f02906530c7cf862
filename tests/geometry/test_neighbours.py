"""Neighbours against SciPy's tree, and a cloud's triangles against a plain reference."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

from skface import Mesh
from skface.geometry import triangulate
from skface.geometry.neighbours import nearest_points


def check(points, count, size=1.0):
    found = nearest_points(points, count, size)
    assert_array_equal(found[:, 0], np.arange(len(points)))
    assert np.diff(np.sort(found), axis=1).all()
    distances = np.linalg.norm(points[found] - points[:, None], axis=-1)
    assert_allclose(distances, KDTree(points).query(points, range(1, count + 1))[0], rtol=1e-9)


@given(st.integers(0, 2**31), st.sampled_from([1, 3, 16, 17, 256, 257, 1000]))
def test_neighbours_are_the_nearest_whatever_the_density(seed, n):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n, 3)) * 10 ** rng.uniform(-2, 4, (n, 1))
    check(points, min(n, rng.integers(1, 129)), rng.choice([0.01, 1, 50]))


@pytest.mark.parametrize("shape", [(17, 17, 17), (40, 40, 1), (1, 1, 500)])
def test_ties_lose_no_neighbour(shape):
    check(np.indices(shape, float).reshape(3, -1).T, 41)


def test_points_that_are_absurdly_far_get_no_triangle():
    near = np.random.default_rng(0).uniform(0, 50, (300, 3))
    mesh = triangulate(Mesh(np.vstack([near, [[1e200, 0, 0], [0, -1e300, 0]]])))
    assert np.abs(mesh.vertices[mesh.faces]).max() < 50


@pytest.mark.parametrize("resolution", [1e-5, 1e-9, 1e-300])
def test_a_tiny_resolution_keeps_every_point(resolution):
    cloud = Mesh(np.random.default_rng(0).uniform(0, (200, 200, 5), (300, 3)))
    mesh, usual = triangulate(cloud, resolution=resolution), triangulate(cloud, resolution=0.01)
    assert_array_equal(np.unique(mesh.vertices, axis=0), np.unique(cloud.vertices, axis=0))
    assert len(mesh.faces) == len(usual.faces)


def test_a_distant_second_surface_coarsens_neither():
    grid = np.indices((20, 20, 1), float).reshape(3, -1).T
    assert len(triangulate(Mesh(np.vstack([grid, grid + 1e5]))).vertices) == 800


def test_triangles_are_those_whose_smallest_sphere_is_empty():
    rng = np.random.default_rng(0)
    mesh = triangulate(Mesh(rng.uniform(0, (100, 100, 5), (30, 3))))
    points, expected = mesh.vertices, set()
    apart = np.linalg.norm(points - points[:, None], axis=-1)
    reach = 4 * np.sort(apart)[:, 6]
    for i in range(30):
        for a, b in combinations(apart[i].argsort()[1:], 2):
            sides = points[[a, b]] - points[i]
            gram = sides @ sides.T
            centre = np.linalg.solve(gram, gram.diagonal() / 2) @ sides
            others = np.square(points - points[i] - centre).sum(axis=1)
            if (
                2 * gram[0, 1] <= 1.001 * gram[0, 0]
                and np.linalg.det(gram) >= 0.02 * gram.diagonal().prod()
                and apart[a, b] <= reach[[i, a, b]].min()
                and others.min() >= 0.9 * centre @ centre
                and centre @ centre <= apart[i].max() ** 2
            ):
                expected.add((i, a, b))
    assert len(expected) > 30
    assert set(map(tuple, mesh.faces.tolist())) == expected
