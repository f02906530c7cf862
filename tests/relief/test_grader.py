import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from skface import ReliefFeatures, extract_blocks, load_model, make_skin_grader, save_model
from skface.datasets import load_rated_patches, make_skin_patches
from skface.relief import DiscriminantClassifier, combine_blocks, grade_patches


@parametrize_with_checks([DiscriminantClassifier()])
def test_the_classifier_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("count", [1, 255, 256, 2500])
def test_neither_threads_nor_batches_change_the_probabilities(count):
    rng = np.random.default_rng(0)
    y = np.arange(200) % 4
    X, new = rng.normal(size=(200, 6)) + y[:, None], rng.normal(1.5, 1.5, (count, 6))
    one, two = (DiscriminantClassifier(n_jobs=n).fit(X, y) for n in (None, 2))
    assert_array_equal(two.predict_proba(new), one.predict_proba(new))
    alone = [one.predict_proba(row[None])[0] for row in new[::97]]
    assert_allclose(two.predict_proba(new)[::97], alone, atol=1e-9)


def test_probabilities_approach_the_true_posterior():
    rng = np.random.default_rng(0)
    y = (rng.random(4000) < 0.2).astype(int)
    X, at = rng.normal(size=(4000, 1)) + 2 * y[:, None], np.linspace(0, 2, 9)
    for priors, odds in (("equal", 1), ("observed", 0.25)):
        found = DiscriminantClassifier(priors=priors).fit(X, y).predict_proba(at[:, None])[:, 1]
        assert_allclose(found, 1 / (1 + np.exp(2 - 2 * at) / odds), atol=0.1)


def test_neighbours_that_a_minor_feature_parts_are_told_apart():
    rng = np.random.default_rng(0)
    y = np.arange(1800) % 3
    X = rng.normal(size=(1800, 6))
    X[:, :5] += 8 * (y[:, None] == 2)
    # Beside the third class this feature seems of no account, and no straight line uses it well.
    X[:, 5] = np.where(y == 0, rng.choice([-3, 3], 1800, p=[0.25, 0.75]), 0) + 0.3 * X[:, 5]
    model = DiscriminantClassifier().fit(X[:900], y[:900])
    paired = model.predict_proba(X[900:])[np.arange(900), y[900:]]
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    model.pairs_ = []
    assert paired.mean() > model.predict_proba(X[900:])[np.arange(900), y[900:]].mean() + 0.02


def test_constant_columns_and_the_order_of_rows_do_not_matter():
    rng = np.random.default_rng(0)
    y = np.arange(900) % 3
    X, order = rng.normal(size=(900, 5)) + y[:, None], rng.permutation(900)
    expected = DiscriminantClassifier().fit(X, y).predict_proba(X)
    wider = np.column_stack([X, np.full(900, 0.43)])
    found = DiscriminantClassifier().fit(wider[order], y[order]).predict_proba(wider)
    assert_allclose(found, expected, atol=1e-4)


def test_unseen_skin_is_graded_with_honest_confidence(grader):
    new = make_skin_patches(200, size=64, random_state=5)
    proba = grader.predict_proba(new.normals)
    accuracy = np.mean(grader.classes_[proba.argmax(axis=1)] == new.wrinkle)
    assert accuracy > 0.93
    assert proba.max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)
    assert_array_equal(grader.predict(np.tile([0, 0, 1.0], (1, 64, 64, 1))), [1])


def test_rare_classes_and_text_labels(skin):
    blocks, patch = extract_blocks(skin.normals)
    y = np.where(skin.pore[patch] == 4, "large", "fine")
    train = (patch < 32) & ((y == "fine") | (np.arange(len(y)) % 18 == 0))
    assert np.sum(y[train] == "large") < 6
    model = make_skin_grader().fit(blocks[train], y[train])
    assert balanced_accuracy_score(y[patch >= 32], model.predict(blocks[patch >= 32])) > 0.75
    lone = make_skin_grader().fit(blocks[::9][:4], [*"abcd"])
    assert_array_equal(lone.predict(blocks[::9][:4]), [*"abcd"])


def test_random_labels_score_near_chance_on_unseen_patches(skin):
    blocks, patch = extract_blocks(skin.normals)
    y = np.random.default_rng(0).permutation(64)[patch] % 4
    scores = cross_val_score(make_skin_grader(), blocks, y, groups=patch, cv=GroupKFold(3))
    assert scores.mean() < 0.4


def test_a_model_carries_over_to_another_scanner(skin):
    blocks, patch = extract_blocks(skin.normals)
    model = make_skin_grader(pixel_size=0.05).fit(blocks, skin.wrinkle[patch])
    for pixel_size in (0.032, 0.1):
        new = make_skin_patches(
            60, size=round(3.2 / pixel_size), pixel_size=pixel_size, random_state=6
        )
        assert model.set_params(relief__pixel_size=pixel_size).score(new.normals, new.wrinkle) > 0.9


def test_blocks_combine_into_patches_for_any_estimator(skin, grader):
    new = make_skin_patches(12, random_state=7)
    blocks, patch = extract_blocks(new.normals)
    result = grade_patches(grader, new.normals, n_jobs=2)
    assert_array_equal(result.grades, new.wrinkle)
    assert_allclose(result.proba, combine_blocks(grader.predict_proba(blocks), patch)[1], atol=1e-4)
    for model in (RidgeClassifier(0.01), Ridge(0.01)):
        other = make_pipeline(ReliefFeatures(), model).fit(skin.normals[:, :64, :64], skin.wrinkle)
        assert np.abs(grade_patches(other, new.normals).grades - new.wrinkle).mean() < 0.3
    with pytest.raises(ValueError, match=r"^Sample 1: A patch"):
        grade_patches(grader, [new.normals[0], new.normals[0, :9]])


def test_a_saved_grader_predicts_the_same(skin, grader, tmp_path):
    save_model(grader, tmp_path / "grader.skops")
    blocks = skin.normals[:4, :64, :64]
    loaded = load_model(tmp_path / "grader.skops")
    assert_allclose(loaded.predict_proba(blocks), grader.predict_proba(blocks))


def test_accuracy_on_independent_skin(data_dir):
    data = load_rated_patches(data_dir / "skin_patches")
    blocks, patch = extract_blocks(data.X)
    features, model = ReliefFeatures().transform(blocks), make_skin_grader()[-1]
    for grades in data.targets.values():
        scores = cross_val_score(
            clone(model), features, grades[patch], groups=patch, cv=GroupKFold(5)
        )
        assert scores.mean() > 0.93
