import pickle
from copy import deepcopy
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_balanced_pipeline
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy.spatial.transform import Rotation
from sklearn.base import clone
from sklearn.covariance import ShrunkCovariance
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from skface import IntegralInvariantFeatures, Mesh, NoseTipFusionClassifier, RangeScan
from skface._samples import LazySample
from skface.geometry import mesh_from_grid
from skface.io import write_scan
from skface.landmarks import XuNoseTipDetector, resample_scan
from skface.landmarks import search as search_module
from skface.landmarks.discriminant import fit_discriminant, log_odds
from skface.landmarks.fusion import CUES


class Counted(LazySample):
    def __init__(self, scan):
        self.scan, self.loads = scan, 0

    def load(self):
        self.loads += 1
        return self.scan


def errors(found, y):
    return np.linalg.norm(found - y[:, 0], axis=-1)


def as_mesh(scan):
    return mesh_from_grid(scan.to_points(*np.indices(scan.height.shape)))


def test_new_faces_are_found_and_the_cascade_agrees_with_every_pixel(model, train, held_out):
    X, y = held_out
    found = model.predict(X)
    assert errors(found, y).max() < 10
    assert np.median(errors(found, y)) < 3
    dense = NoseTipFusionClassifier(cascade=False).fit(*train).predict(X)
    assert np.linalg.norm(found - dense, axis=1).max() < 4


def test_the_quadratic_form_is_scikit_learns_decision_function():
    rng = np.random.default_rng(0)
    positive, negative = rng.normal(3, 1, (60, 4)), rng.normal(0, 3, (200, 4))
    fitted = fit_discriminant(positive, negative, QuadraticDiscriminantAnalysis())
    labels, rows = np.repeat([1, 0], [60, 200]), np.vstack([positive, negative])
    expected = QuadraticDiscriminantAnalysis().fit(rows, labels).decision_function(rows)
    assert_allclose(log_odds(fitted, rows.T), expected, atol=1e-3)


@pytest.mark.parametrize("n_positive", [1, 61, 100])
def test_the_default_discriminant_is_what_scikit_learn_fits(n_positive):
    rng = np.random.default_rng(0)
    positive, negative = rng.normal(3, 1, (n_positive, 4)), rng.normal(0, 3, (200, 4))
    ours = fit_discriminant(positive, negative)["classifier"]

    near, far = ((rows - positive.mean(0)) / negative.std(0) for rows in (positive, negative))
    squares = ShrunkCovariance(shrinkage=0.01).fit(near).mahalanobis(near) if len(near) > 2 else 0
    near = np.vstack([near, *[near[np.flatnonzero(squares > np.quantile(squares, 0.9))]] * 3])
    steps = 0.3 * np.vstack([np.eye(4), -np.eye(4)])
    near, far = (np.vstack([rows, rows.mean(axis=0) + steps]) for rows in (near, far))
    rows, labels = np.vstack([near, far]), np.repeat([1, 0], [len(near), len(far)])
    theirs = clone(ours).fit(rows, labels)
    assert set(vars(ours)) == set(vars(theirs))
    assert_allclose(ours.decision_function(rows), theirs.decision_function(rows), atol=1e-8)


def test_the_default_skin_classifier_is_what_its_fit_gives(model, train):
    given = NoseTipFusionClassifier(skin_classifier=clone(model.skin_classifier_)).fit(*train)
    assert_equal(vars(model.skin_classifier_), vars(given.skin_classifier_))


def test_one_pass_gives_each_subset_as_if_fitted_alone(model, train, held_out):
    subsets = [cues for n in (1, 2, 3) for cues in combinations(CUES, n)]
    features = IntegralInvariantFeatures().transform(train[0])
    found = model.predict_cues(held_out[0][:3], subsets)
    for cues, tips in zip(subsets, found, strict=True):
        alone = NoseTipFusionClassifier(cues).fit(features, train[1])
        assert_array_equal(alone.predict(held_out[0][:3]), tips)
    assert len(np.unique(found.reshape(7, -1), axis=0)) > 3


def test_the_maps_add_up_and_peak_at_the_landmarks(model, held_out):
    scan, marks = held_out[0][0], held_out[1][0]
    (maps,), (probability,) = model.cue_maps([scan]), model.predict_proba([scan])
    assert_allclose(maps.fused, maps.shape + maps.skin + maps.canthi, atol=1e-3, rtol=1e-5)
    assert_array_equal(np.isnan(maps.fused), np.isnan(maps.scan.height))
    assert np.linalg.norm([maps.nose_tip, *maps.eye_corners] - marks, axis=1).max() < 8
    peak = maps.scan.to_points(*np.unravel_index(probability.argmax(), probability.shape))
    assert np.linalg.norm(peak - marks[0]) < 10
    assert probability.min() == 0
    assert 0.5 < probability.max() <= 1


def test_missing_colour_or_canthi_leave_the_other_cues(model, train, held_out):
    X, y = train
    plain = [replace(scan, color=None) for scan in X]
    assert NoseTipFusionClassifier().fit(plain, y).cues_ == ("shape", "canthi")
    assert NoseTipFusionClassifier().fit(X, y[:, 0]).cues_ == ("shape", "skin")
    assert NoseTipFusionClassifier(["skin", "canthi"]).fit(plain, y[:, 0]).cues_ == ("shape",)
    partly = y.copy()
    partly[::2, 1] = partly[1, 0] = np.nan
    mixed = NoseTipFusionClassifier().fit(plain[:20] + X[20:], partly)
    assert mixed.cues_ == CUES
    assert mixed.score(*held_out) >= 0.9
    assert_array_equal(model.predict(plain[:3]), model.predict_cues(X[:3], [CUES[::2]])[0])
    assert "skin" not in model.cue_maps(plain[:1])[0]


def test_landmarks_after_the_third_are_ignored(model, train, held_out):
    more = np.concatenate([train[1], np.full((40, 2, 3), 1e5)], axis=1)
    fitted = NoseTipFusionClassifier().fit(train[0], more)
    assert_array_equal(fitted.predict(held_out[0]), model.predict(held_out[0]))


@pytest.mark.parametrize(
    ("n_faces", "radii"), [(5, None), (1, None), (5, [0.2, 0.5, 20, 20.001]), (2, range(4, 61))]
)
def test_few_faces_and_constant_or_collinear_shells_fit(train, n_faces, radii):
    X, y = train[0][:n_faces], train[1][:n_faces]
    pipeline = make_pipeline(IntegralInvariantFeatures(radii), NoseTipFusionClassifier()).fit(X, y)
    assert np.isfinite(pipeline.predict(train[0][-3:])).all()
    assert np.isfinite(pipeline.predict_proba(X[:1])[0]).all()
    assert pipeline.score(X, y) >= 0.8


def test_spacing_origin_and_depth_do_not_matter(model, held_out):
    scan, tip = held_out[0][0], held_out[1][0, 0]
    origin = np.add(scan.origin, (900, -700))
    moved = resample_scan(RangeScan(scan.height - 1500, scan.color, 1, origin), 0.6)
    assert np.linalg.norm(model.predict([moved])[0] - tip - (900, -700, -1500)) < 5


@pytest.mark.parametrize("angles", [(0, 0, 90), (0, 0, 180), (90, 0, 0), (0, 180, 0), (20, 75, 5)])
def test_an_untextured_mesh_is_answered_in_its_own_frame_and_units(model, held_out, angles):
    turn, mesh = Rotation.from_euler("xyz", angles, degrees=True), as_mesh(held_out[0][1])
    moved = Mesh((turn.apply(mesh.vertices) + 1500) / 1000, mesh.faces, unit=1000)
    tip = (turn.apply(held_out[1][1, :1]) + 1500) / 1000
    assert np.linalg.norm(model.predict([moved]) - tip) < 0.006
    assert model.score([moved], tip + 0.02) == 0


def test_a_cloud_is_a_scan(model, held_out):
    assert model.score([as_mesh(held_out[0][1]).vertices], held_out[1][1:2]) == 1


def test_meshes_that_face_elsewhere_can_be_trained_on(train, held_out):
    turn = Rotation.from_euler("x", 90, degrees=True).as_matrix().T / 10
    meshes = [Mesh(m.vertices @ turn, m.faces, unit=10) for m in map(as_mesh, train[0][:12])]
    assert NoseTipFusionClassifier().fit(meshes, train[1][:12] @ turn).score(*held_out) >= 0.8


def test_distance_from_the_camera_gives_the_right_point(model, held_out):
    X, y = held_out
    inverted = [replace(scan, height=2000 - scan.height) for scan in X]
    assert errors(model.predict(inverted), y * (1, 1, -1) + (0, 0, 2000)).max() < 10


def test_a_surface_that_is_no_face_has_no_likely_pixel(model):
    ramp = np.add.outer(np.arange(150.0), np.zeros(150)) / 2
    assert model.predict_proba([ramp])[0].max() < 0.5


@pytest.mark.parametrize(
    "classifier",
    [
        make_balanced_pipeline(
            SMOTE(random_state=0), QuadraticDiscriminantAnalysis(reg_param=0.01)
        ),
        RandomForestClassifier(10, random_state=0),
    ],
    ids=["smote", "forest"],
)
def test_other_classifiers_plug_in(train, held_out, classifier):
    fitted = NoseTipFusionClassifier(classifier=classifier, skin_classifier=GaussianNB()).fit(
        *train
    )
    assert type(fitted.discriminants_["shape"]["classifier"]) is type(classifier)
    assert fitted.score(*held_out) >= 0.9


def test_a_skin_model_that_knows_no_such_skin_cannot_veto(train, held_out):
    green = FrozenEstimator(
        GaussianNB().fit([[0, 255, 0], [0, 250, 5], [200, 150, 120], [90, 60, 50]], [1, 1, 0, 0])
    )
    assert NoseTipFusionClassifier(skin_classifier=green).fit(*train).score(*held_out) >= 0.9


def test_grid_search_over_radii_and_cues(train):
    grid = {
        "integralinvariantfeatures__radii": [[4], [8, 16, 24, 40]],
        "nosetipfusionclassifier__cues": [("skin",), CUES],
    }
    pipeline = make_pipeline(IntegralInvariantFeatures(), NoseTipFusionClassifier())
    search = GridSearchCV(pipeline, grid, cv=10, error_score="raise").fit(
        train[0][:20], train[1][:20]
    )
    assert search.best_index_ == 3
    assert search.best_score_ >= 0.9
    assert_array_equal(search.best_estimator_[-1].radii_, [8, 16, 24, 40])


def test_folds_share_the_work_on_each_scan_and_nothing_else(train, held_out):
    lazy, y = [Counted(scan) for scan in train[0][:10]], train[1][:10]
    features = IntegralInvariantFeatures().transform(lazy)
    scores = cross_val_score(NoseTipFusionClassifier(tolerance=2), features, y, cv=5)
    assert [sample.loads for sample in lazy] == [2] * 10
    assert_array_equal(scores, cross_val_score(NoseTipFusionClassifier(tolerance=2), lazy, y, cv=5))
    moved = y + np.array([0, 3, 0])
    again, fresh = (NoseTipFusionClassifier().fit(X, moved) for X in (features, lazy))
    assert_array_equal(again.predict(held_out[0]), fresh.predict(held_out[0]))


def test_threads_and_pickling_change_nothing(model, train, held_out):
    before = pickle.dumps(train)
    threaded = pickle.loads(pickle.dumps(clone(model).set_params(n_jobs=2).fit(*train)))
    assert_array_equal(threaded.predict(held_out[0]), model.predict(held_out[0]))
    assert pickle.dumps(train) == before


def test_score_is_the_weighted_share_of_marked_tips(model, held_out):
    X = held_out[0][:4]
    y = model.predict(X) + np.array([[9.9, 0, 0], [0, 10.1, 0], [np.nan] * 3, [0, 0, 0]])
    assert model.score(X, y) == pytest.approx(2 / 3)
    assert model.score(X, y, sample_weight=[1, 6, 50, 1]) == 0.25


@pytest.mark.parametrize(
    "bad",
    [
        {"cues": ()},
        {"cues": ("shape", "hair")},
        {"cues": None},
        {"classifier": "qda"},
        {"skin_classifier": 3},
        {"cascade": "yes"},
        {"tolerance": -1},
    ],
    ids=str,
)
def test_bad_parameters_are_told_what_to_pass(train, bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} is .*; pass"):
        NoseTipFusionClassifier(**bad).fit(*train)


def test_predicting_needs_a_fit_with_the_same_radii(model, held_out):
    with pytest.raises(NotFittedError):
        NoseTipFusionClassifier().predict(held_out[0])
    with pytest.raises(ValueError, match=r"Sample 0.* has radii"):
        model.predict(IntegralInvariantFeatures([5, 9]).transform(held_out[0]))


@pytest.mark.parametrize("part", ["height", "color", "file"])
def test_a_scan_that_changed_since_the_last_fit_is_read_again(train, tmp_path, part):
    X, y = deepcopy(train[0][:3]), train[1][:3]
    scan = X[0]
    if part == "file":
        X[0] = tmp_path / "face.ply"
        write_scan(X[0], scan)
    features = IntegralInvariantFeatures().transform(X)
    before = NoseTipFusionClassifier().fit(features, y)
    if part == "height":
        scan.height[:, ::2] += 3
    else:
        scan.color[...] = scan.color[..., ::-1]
    if part == "file":
        write_scan(X[0], scan)
    old, again, fresh = (
        fitted.cue_maps(X[1:2])[0].fused
        for fitted in (before, clone(before).fit(features, y), clone(before).fit(X, y))
    )
    assert_array_equal(again, fresh)
    assert not np.array_equal(again, old, equal_nan=True)


def test_kept_rows_follow_the_radii_and_the_detector(train, held_out):
    X, y = train[0][:8], train[1][:8]
    features = IntegralInvariantFeatures().transform(X)
    narrow = IntegralInvariantFeatures([8, 16, 24])
    for estimator in (
        NoseTipFusionClassifier(n_jobs=2),
        make_pipeline(narrow, NoseTipFusionClassifier()),
        XuNoseTipDetector(radius=11),
        XuNoseTipDetector(radius=16),
    ):
        shared, fresh = (clone(estimator).fit(Z, y).predict(held_out[0]) for Z in (features, X))
        assert_array_equal(shared, fresh)


def test_compiled_choice_agrees_with_the_same_code_in_python(train, monkeypatch):
    model = NoseTipFusionClassifier().fit(*train)
    subsets = [CUES, *combinations(CUES, 1), *combinations(CUES, 2)]
    compiled = model.predict_cues(train[0][:4], subsets)
    plain, find = search_module.choose.py_func, search_module.Search.find

    def find_in_python(search, cues):
        monkeypatch.setattr(search_module, "choose", lambda _, *rest: plain(search, *rest))
        return find(search, cues)

    monkeypatch.setattr(search_module.Search, "find", find_in_python)
    np.testing.assert_array_equal(model.predict_cues(train[0][:4], subsets), compiled)
