"""The kernels and the training against plain references."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, cross_val_predict

from skface import FaceLandmarker, RangeScan
from skface.datasets import make_face_scans
from skface.landmarker import load_network, save_network, searching, train_network, training
from skface.landmarker.adaptation import fit_corrections
from skface.landmarker.cascade import Cascade, search
from skface.landmarker.frames import Frames, centred, fit_frames
from skface.landmarker.grids import (
    _resampled,
    box_about,
    coarse_grid,
    coarse_to_be,
    fine_grid,
    window,
)
from skface.landmarker.network import activations
from skface.landmarker.optimizer import Optimizer, initial_layers
from skface.landmarker.perceptron import ROOMS, WIDEST, answer, perceptrons
from skface.landmarker.refining import STEPS, refine
from skface.landmarker.sampling import CELLS, SIDE, probe, splat

seeds = st.integers(0, 2**31)


def rough_scan(rng, spacing):
    height = rng.normal(0, 2, (60, 70)).cumsum(axis=0)
    height[rng.random(height.shape) < 0.05] = np.nan
    return RangeScan(height, spacing=spacing, origin=(-30, 20))


@given(seeds)
def test_probe_is_bilinear_lookup(seed):
    rng = np.random.default_rng(seed)
    scan, pattern = rough_scan(rng, 4), searching.PROPOSE_PATTERN
    point, axes = rng.uniform((-60, -240, -9), (270, 50, 9), (1, 3)), rng.normal(size=(1, 2, 2))
    pixels = scan.to_pixels(point[:, :2] + pattern[:2].T @ axes[0].T)
    rise = map_coordinates(scan.height, pixels.T, order=1, cval=np.nan) - point[0, 2]
    expected = np.nan_to_num(rise / (np.abs(rise) + pattern[2]), nan=-1)
    np.testing.assert_allclose(probe(scan, point, axes, pattern)[0, 0], expected, atol=1e-4)


@given(seeds)
def test_splat_is_a_tent_weighted_mean_of_every_point(seed):
    rng = np.random.default_rng(seed)
    scan, cell, reach = rough_scan(rng, 1), 2.5, 10
    centre = rng.uniform((-50, -60, -5), (60, 40, 5))
    axes = Rotation.random(random_state=rng).as_matrix() * rng.uniform(0.7, 1.2)
    template, out = rng.normal(size=(1, CELLS)), np.empty((1, 1, 2 * CELLS), np.float32)
    frames = Frames(centre[None, None], axes[None], np.linalg.inv(axes)[None])
    splat(scan, centre[None, None], frames, [[cell, reach, 1, *template[0]]], out)

    points = scan.to_points(*np.nonzero(np.isfinite(scan.height)))
    u, v, w = np.linalg.solve(axes, (points - centre).T)
    knots = np.arange(SIDE)[:, None] - (SIDE - 1) / 2
    across, up = (np.maximum(1 - np.abs(t / cell - knots), 0) for t in (u, v))
    weights = (up[:, None] * across).reshape(CELLS, -1) * (np.abs(w) < reach)
    seen = np.minimum(weights.sum(axis=1) / (cell**2 / 4), 1)
    rise = weights @ w / (weights.sum(axis=1) + 1e-9) - template[0]
    expected = np.r_[3 * seen * rise / (np.abs(rise) + 3 * cell), (1 - seen) / 2]
    np.testing.assert_allclose(out[0, 0], expected, atol=2e-3)


def test_halving_keeps_a_plane_in_place_and_drops_spikes():
    rows, columns = np.mgrid[:41, :30]
    height = 0.5 * columns - 0.25 * rows
    height[8, 8] += 90
    coarse = coarse_grid(RangeScan(height, origin=(0, 0)))
    x, y, z = coarse.to_points(*np.indices(coarse.height.shape)).T
    assert np.abs(z - (0.5 * x + 0.25 * y)).max() < 0.3
    nan = np.nan
    blocks = RangeScan([[1, 2, 0, 50, nan, nan, nan, nan], [3, 9, 1, 51, nan, 7, nan, nan]])
    np.testing.assert_array_equal(_resampled(blocks, 2).height, [[2.5, 50, 7, nan]])


def test_a_bump_is_proposed_and_a_pit_is_not():
    y, x = np.mgrid[:40, :60] * 4.0
    height = 20 * (
        np.exp(-((x - 60) ** 2 + (y - 80) ** 2) / 200)
        - np.exp(-((x - 180) ** 2 + (y - 80) ** 2) / 200)
    )
    points = searching.convex_points(RangeScan(height, spacing=4))
    assert np.linalg.norm(points - (60, -80, 20), axis=1).min() < 1e-3
    assert np.linalg.norm(points[:, :2] - (180, -80), axis=1).min() > 12


@given(seeds)
def test_frames_recover_a_similarity(seed):
    rng = np.random.default_rng(seed)
    shape = centred(rng.normal(0, 30, (10, 3)))
    axes = Rotation.random(random_state=rng).as_matrix() * rng.uniform(0.6, 1.4)
    moved = (shape @ axes.T + rng.normal(0, 1000, 3))[None]
    frames = fit_frames(shape, moved)
    np.testing.assert_allclose(frames.axes[0], axes, atol=1e-9)
    np.testing.assert_allclose(frames.to_face(moved)[0], shape, atol=1e-8)


@given(seeds)
def test_frames_of_any_points_match_the_svd_and_never_reflect(seed):
    rng = np.random.default_rng(seed)
    shape, points = centred(rng.normal(0, 30, (10, 3))), rng.normal(0, 60, (4, 10, 3))
    shares = np.eye(10)[0] - centred(np.eye(10))[0]
    u, singular, vt = np.linalg.svd(points.mT @ (shape * shares[:, None]))
    u[:, :, 2] *= np.linalg.det(u @ vt)[:, None]
    scales = (singular.sum(axis=1) / (shares @ shape**2).sum()).clip(0.5, 1.5)
    expected = u @ vt * scales[:, None, None]
    np.testing.assert_allclose(fit_frames(shape, points).axes, expected, atol=1e-8)


@given(seeds)
def test_the_compiled_perceptron_matches_the_one_that_trains(seed):
    rng = np.random.default_rng(seed)
    n, patches, d = rng.integers((0, 1, 1), (11, 4, 40)).tolist()
    widths = tuple(rng.choice([1, 11, 16, 34, 48], rng.integers(2, 5)).tolist())
    layers = initial_layers(patches, d, widths, rng)
    layers = {name: rng.normal(0, 0.3, array.shape).astype("f") for name, array in layers.items()}
    features = (rng.normal(size=(n, patches, d)) * (rng.random(d) < 0.6)).astype("f")
    nets, out = perceptrons([(layers, patches, d, widths[-1])]), np.empty((n, widths[-1]), "f")
    net, spare = nets.table[0], np.full((16, d), np.nan, "f")
    room = np.full(ROOMS * net[WIDEST], np.nan, "f"), np.empty(net[WIDEST], np.intp)
    answer(net, np.vstack([features.reshape(-1, d), spare]), *room, out)
    np.testing.assert_allclose(out, activations(layers, features)[-1], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [("w1", lambda w: w[:-1]), ("template", lambda t: t[:, :-1]), ("anchors", lambda a: a + 10)],
)
def test_layers_that_do_not_fit_are_refused(faces, name, spoil):
    network = load_network()
    for step in ("whole", "parts", "detail"):
        network[step][name] = spoil(network[step][name])
    with pytest.raises(ValueError, match="do not fit together"):
        FaceLandmarker.pretrained(network=network).predict(faces.scans[:1])


def test_the_optimizer_learns_detail_under_a_large_shared_signal():
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(512, 2, 1)) + 0.05 * rng.normal(size=(512, 2, 8))).astype("f")
    target = 20 * np.abs(features[:, 0, :1] - features[:, 0, 1:2]) + features[:, 1, :1]
    layers = initial_layers(2, 8, (16, 32, 1), rng)
    optimizer = Optimizer(layers)
    for step in range(600):
        outputs = activations(layers, features)
        optimizer.step(features, outputs, outputs[-1] - target, 0.02 * (1 - step / 600))
    assert np.mean((activations(layers, features)[-1] - target) ** 2) < 0.01 * target.var()


def test_a_short_training_finds_faces_and_survives_its_file(faces, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_POOL", 2048)
    small = training._STEPS["whole"]._replace(
        patches=[(0, 0, 5, -12, 8, 40, 3)], widths=(48, 48), pools=600
    )
    monkeypatch.setattr(training, "_STEPS", dict.fromkeys(STEPS, small))
    train = make_face_scans(60, random_state=1)
    network = train_network(
        train.scans, train.landmarks, train.rotations, effort=0.03, random_state=0
    )
    save_network(tmp_path / "network.npz", network)
    found = FaceLandmarker.pretrained(network=network, min_confidence=0).predict(faces.scans)
    assert np.nanmedian(np.linalg.norm(found - faces.landmarks, axis=-1)) < 5
    again = FaceLandmarker.pretrained(network=tmp_path / "network.npz", min_confidence=0)
    np.testing.assert_allclose(again.predict(faces.scans), found, atol=0.01)
    assert load_network(tmp_path / "network.npz").keys() == load_network().keys()


def test_training_needs_all_ten_landmarks(faces):
    with pytest.raises(ValueError, match=r"\(n, 10, 3\)"):
        train_network(faces.scans, faces.landmarks[:, :3], faces.rotations)


def test_the_first_proposals_are_the_head_of_the_whole_ranking(faces):
    cascade = Cascade(load_network())
    given = cascade.searchers, cascade.shape
    first = searching.survey(*given, *coarse_to_be(faces.scans[0]))
    whole = searching.survey(*given, coarse := coarse_grid(faces.scans[0]), earlier=first)
    assert len(first.rows) == 4 < searching.N_POSED <= len(whole.rows)
    np.testing.assert_array_equal(first.rows, whole.rows[:4])
    assert first.area == 16 * np.isfinite(coarse.height).sum()


def test_the_search_sees_what_training_does(faces):
    network, coarse = load_network(), coarse_grid(faces.scans[0])
    points, axes = searching.propose(network, coarse)
    answers = activations(network["pose"], probe(coarse, points, axes, searching.POSE_PATTERN))[-1]
    shape = network["face"]["shape"]
    expected = shape - shape[0] + searching.SEARCH_UNIT * answers[:, :30].reshape(-1, 10, 3)
    expected[..., :2] = expected[..., :2] @ axes.mT
    guess, _ = next(search(Cascade(network), coarse))
    best = answers[:4, -1].argmax()
    np.testing.assert_allclose(guess.landmarks[0], expected[best] + points[best], atol=1e-3)


def test_refining_a_box_is_refining_its_fine_grid(faces):
    cascade, scan, start = Cascade(load_network()), faces.scans[0], faces.landmarks[:1] + 2
    spiky = replace(scan, height=scan.height.copy())
    spiky.height[::9, ::7] += 9
    given = cascade.steps, cascade.shape
    found = refine(*given, spiky, start, box_about(spiky, start))[0]
    np.testing.assert_array_equal(found, refine(*given, fine_grid(window(spiky, start)), start)[0])
    assert np.abs(found - refine(*given, spiky, start)[0]).max() > 0.01


def test_corrections_are_ridge_regression_scaled_on_unseen_scans():
    rng = np.random.default_rng(0)
    features, starts = rng.normal(size=(7, 6, 1, 2 * CELLS)), rng.normal(size=(7, 6, 1, 3))
    features[..., :3] = 9 * starts
    found = fit_corrections(list(features), starts, np.ones((7, 1, 3)), None)
    table, moves, ridge = features.reshape(42, -1), 1 - starts.reshape(42, 3), Ridge(alpha=12)
    groups = np.arange(42) // 6
    unseen = cross_val_predict(ridge, table, moves, groups=groups, cv=GroupKFold(5))[::6]
    gain = ((unseen * moves[::6]).sum(axis=0) / (unseen**2).sum(axis=0)).clip(0, 1)
    ridge.fit(table, moves)
    assert gain.min() > 0
    np.testing.assert_allclose(found["slopes"][0], gain * ridge.coef_.T, atol=1e-8)
    np.testing.assert_allclose(found["offsets"][0], gain * ridge.intercept_, atol=1e-8)
