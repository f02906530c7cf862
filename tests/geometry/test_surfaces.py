import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skface import Mesh, RangeScan
from skface.geometry import height_to_normals, mesh_from_depth, mesh_from_grid, render_scan


def test_pixels_and_points_are_inverse():
    scan = RangeScan(np.arange(12).reshape(3, 4), spacing=2, origin=(10, 20))
    np.testing.assert_array_equal(scan.to_points(2, 1), [12, 16, 9])
    np.testing.assert_array_equal(scan.to_pixels([13, 16, 0]), [2, 1.5])


def test_masked_and_infinite_heights_are_missing():
    height = np.ma.array([[1, np.inf, 3]], mask=[[1, 0, 0]])
    np.testing.assert_array_equal(RangeScan(height).height, [[np.nan, np.nan, 3]])


@pytest.mark.parametrize("color", [[0.2, 0.4, 1.0], [51, 102, 255], [51.0, 102.0, 255.0, 255.0]])
def test_colour_takes_one_form(color):
    assert RangeScan([[0]], [[color]]).color.tolist() == [[[51, 102, 255]]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RangeScan(np.zeros((2, 2, 3))), r"\(H, W\)"),
        (lambda: RangeScan(np.zeros((2, 2)), np.zeros((3, 2, 3))), "color has shape"),
        (lambda: RangeScan(np.zeros((2, 2)), spacing=0), "above 0"),
        (lambda: Mesh(np.zeros((3, 2))), r"\(n, 3\)"),
        (lambda: Mesh(np.full((3, 3), np.nan)), "no finite point"),
        (lambda: Mesh(np.eye(3), [[0, 1, 3]]), "outside 0..2"),
        (lambda: Mesh(np.eye(3), view=-np.eye(3)), "not a rotation"),
        (lambda: mesh_from_depth(np.ones((2, 2)), {"fx": 1}), "fx, fy, cx and cy"),
    ],
)
def test_bad_surfaces_say_what_to_pass(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_missing_vertices_take_their_faces_along():
    vertices = np.vstack([[np.nan] * 3, np.eye(3)])
    mesh = Mesh(vertices, [[0, 1, 2], [1, 2, 3]])
    np.testing.assert_array_equal(mesh.vertices[mesh.faces], [np.eye(3)])


def test_a_grid_is_not_joined_across_an_occlusion():
    y, x = np.mgrid[:6, :6]
    mesh = mesh_from_grid(np.dstack([x, -y, 50.0 * (x > 2)]))
    assert len(mesh.faces) == 40
    assert np.ptp(mesh.vertices[mesh.faces, 2], axis=1).max() == 0


def test_a_depth_frame_of_a_leaning_wall():
    # The wall z = 500 + y / 2 in camera axes, met by the ray y = (v - cy) z / f.
    v = np.arange(40)[:, None] + np.zeros(30)
    mesh = mesh_from_depth(500 / (1 - (v - 20) / 600), [[300, 0, 15], [0, 300, 20], [0, 0, 1]])
    scan = render_scan(mesh)
    points = scan.to_points(*np.nonzero(np.isfinite(scan.height)))
    np.testing.assert_allclose(points[:, 2], -500 + points[:, 1] / 2, atol=1e-3)
    np.testing.assert_allclose(mesh.to_view(mesh.from_view(points)), points)


def test_normals_of_a_sphere_point_outwards():
    row, column = np.mgrid[-20:21, -20:21] * 0.5
    height = np.sqrt(900 - row**2 - column**2)
    expected = np.dstack([column, -row, height]) / 30
    normals = height_to_normals(height, 0.5)
    np.testing.assert_allclose(normals[1:-1, 1:-1], expected[1:-1, 1:-1], atol=1e-4)


def test_a_depth_frame_is_not_joined_across_an_occlusion_off_the_axis():
    depth = np.where(np.arange(300) < 280, 400.0, 2000.0) + np.zeros((4, 1))
    mesh = mesh_from_depth(depth, (300, 300, 150, 2))
    assert len(mesh.faces) == 2 * 3 * 298
    assert np.ptp(mesh.vertices[mesh.faces, 2], axis=1).max() == 0


def test_a_transposed_camera_matrix_keeps_its_centre():
    depth, matrix = np.full((4, 5), 500.0), np.array([[400, 0, 2], [0, 410, 1.5], [0, 0, 1]])
    expected = mesh_from_depth(depth, (400, 410, 2, 1.5)).vertices
    for intrinsics in (matrix, matrix.T):
        np.testing.assert_array_equal(mesh_from_depth(depth, intrinsics).vertices, expected)


def test_masked_depth_is_no_surface():
    depth = np.ma.masked_equal([[500, 500], [500, 65535]], 65535)
    assert len(mesh_from_depth(depth, (500, 500, 0, 0)).vertices) == 3


def test_colour_that_overshoots_a_little_is_not_black():
    scan = RangeScan([[0]], color=[[[1.02, 0.4, -0.01]]])
    assert scan.color.tolist() == [[[255, 102, 0]]]


@pytest.mark.parametrize("length", [None, "1", (1, 1), 0, np.nan])
def test_a_length_that_is_no_number_is_told_what_to_pass(length):
    for call in (
        lambda: RangeScan([[0]], spacing=length),
        lambda: Mesh(np.eye(3), unit=length),
        lambda: render_scan(Mesh(np.eye(3)), spacing=length),
        lambda: height_to_normals(np.eye(3), length),
    ):
        with pytest.raises(ValueError, match="pass"):
            call()


def test_a_scan_is_no_height():
    with pytest.raises(ValueError, match="height is a RangeScan; pass"):
        RangeScan(RangeScan([[0]]))


@given(st.integers(0, 2**31), st.integers(1, 6), st.integers(1, 6))
def test_a_grid_keeps_each_triangle_whose_two_short_sides_are_not_steep(seed, n_rows, n_columns):
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:n_rows, :n_columns]
    z = np.where((rng.random(x.shape) < 0.2) & (x + y > 0), np.nan, rng.normal(0, 5, x.shape))
    expected = set()
    for r, c in np.ndindex(n_rows - 1, n_columns - 1):
        for corner in ((r, c), (r + 1, c + 1)):
            others = (r + 1, c), (r, c + 1)
            if all(abs(z[corner] - z[other]) <= 8 for other in others):
                expected.add(frozenset([corner, *others]))
    mesh = mesh_from_grid(np.dstack([x, -y, z]))
    triangles = mesh.vertices[np.empty((0, 3), int) if mesh.faces is None else mesh.faces]
    assert {frozenset((-b, a) for a, b, _ in triangle) for triangle in triangles} == expected
    assert (np.cross(*np.moveaxis(triangles[:, 1:] - triangles[:, :1], 1, 0))[:, 2] > 0).all()
    assert len(mesh.vertices) == np.isfinite(z).sum()
