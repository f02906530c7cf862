"""The training points of a scan against plain NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skface import RangeScan
from skface.datasets import make_face_scans
from skface.landmarks import BallVolumes
from skface.landmarks.sampling import (
    APART,
    NEAR,
    STRIDE,
    draw_points,
    evenly,
    lattice_points,
    marked_scan,
    summarize_scan,
)


@given(st.integers(0, 2**31))
def test_drawn_points_are_those_at_the_stated_distances(seed):
    rng = np.random.default_rng(seed)
    height = rng.normal(0, 5, (rng.integers(5, 40), 190))
    height[rng.random(height.shape) < 0.1] = np.nan
    scan = RangeScan(height, rng.integers(0, 256, (*height.shape, 3)), origin=(7, -3))
    marks = rng.uniform((7, -3 - len(height), -5), (60, -3, 5), (3, 3))
    pixels, values = draw_points(scan, lattice_points(scan, STRIDE), marks)

    everywhere = np.indices(height.shape).reshape(2, -1)
    offsets = scan.to_points(*everywhere) - marks[:, None]
    near = (np.hypot(offsets[..., 0], offsets[..., 1]) <= NEAR) & (abs(offsets[..., 2]) <= APART)
    cells = np.flatnonzero((everywhere % STRIDE == 0).all(axis=0))
    apart = np.linalg.norm(offsets[:, cells], axis=-1)
    bands = [(apart[0] > APART, 64), (apart[0] > APART, 128), (apart[0] < 50, 64)]
    expected = [
        *map(np.flatnonzero, near),
        *(cells[each <= max(np.nanmin(each), NEAR)] for each in apart),
        *(evenly(cells[band], count) for band, count in [*bands, (apart[0] > 120, 64)]),
    ]
    for found, about, chosen in zip(pixels, values, expected, strict=True):
        assert_array_equal(found, everywhere[:, chosen])
        assert_array_equal(about[:, :3], scan.color[tuple(found)])
    if near[1:].any(axis=1).all():
        others = scan.to_points(*pixels[6])
        for eye, step in ((1, 11), (2, 17)):
            corners = scan.to_points(*pixels[eye])
            corners = corners[step * np.arange(len(others)) % len(corners)]
            expected = np.linalg.norm(others - corners, axis=1)
            assert_allclose(values[6][:, 2 + eye], expected, rtol=1e-6)


def test_a_summary_holds_the_volumes_at_the_drawn_points():
    faces, radii = make_face_scans(1, random_state=0), (6.0, 12.0, 30.0)
    summary = summarize_scan(faces.scans[0], faces.landmarks[0], radii)
    scan, marks = marked_scan(faces.scans[0], faces.landmarks[0])
    pixels, _ = draw_points(scan, lattice_points(scan, STRIDE), marks)
    fine = BallVolumes(scan.height, radii)
    coarse = BallVolumes(scan.height[::STRIDE, ::STRIDE], radii[1:], STRIDE)
    for name, exact, cells in [
        ("nose", pixels[0][:, ::2], pixels[3]),
        ("canthus", np.hstack([pixels[1][:, ::4], pixels[2][:, 2::4]]), np.hstack(pixels[4:6])),
        ("other", pixels[6], pixels[7]),
    ]:
        assert_array_equal(summary.exact[name], fine.at(*exact))
        assert_array_equal(summary.coarse[name], coarse.at(*cells // STRIDE))
