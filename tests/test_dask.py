"""Searches and batches on a real cluster of processes, against the same on one thread."""

import os

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from skface import (
    FaceLandmarker,
    IntegralInvariantFeatures,
    NoseTipFusionClassifier,
    make_mapdi_pipeline,
)
from skface._parallel import map_samples
from skface.datasets import make_skin_patches
from skface.io import NormalMapFile, ScanFile
from tests import zoo
from tests.chunks import n_chunks
from tests.cluster import Witness, cluster, witnesses  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def on_cluster(cluster):  # noqa: F811
    cluster.wait_for_workers(2, timeout=120)
    return lambda **options: joblib.parallel_config(backend="dask", **options)


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    return zoo.save_samples(zoo.faces().scans, tmp_path_factory.mktemp("scans"))


def assert_same_search(found, expected):
    splits = [key for key in expected.cv_results_ if key.startswith("split")]
    assert_array_equal(
        *([search.cv_results_[key] for key in splits] for search in (found, expected))
    )
    assert found.best_params_ == expected.best_params_


@pytest.mark.parametrize("name", [name for name in zoo.CLASSES if not zoo.takes_table(name)])
def test_each_estimator_on_paths(name, on_cluster, scans, tmp_path):
    X, y = zoo.data(name)
    paths = scans if zoo.takes_scans(name) else zoo.save_samples(X, tmp_path)
    expected = zoo.results(zoo.make(name).fit(paths[:3], y[:3]), paths[:3], y[:3])
    with on_cluster():
        found = zoo.results(zoo.make(name).fit(paths[:3], y[:3]), paths[:3], y[:3])
    assert_array_equal(found, expected)


def test_a_nose_tip_search(on_cluster, scans):
    def search():
        model = make_pipeline(IntegralInvariantFeatures(), NoseTipFusionClassifier())
        grid = {"nosetipfusionclassifier__cues": [("shape",), ("shape", "skin")]}
        found = GridSearchCV(model, grid, cv=2, refit=False, error_score="raise")
        return found.fit(scans, zoo.faces().landmarks[:, :3])

    expected = search()
    with on_cluster():
        assert_same_search(search(), expected)


def test_loops_inside_a_task_stay_there(on_cluster):
    with on_cluster():
        assert n_chunks(-1) == 8
        assert joblib.Parallel()(joblib.delayed(n_chunks)(-1) for _ in range(2)) == [1, 1]


def test_even_one_sample_is_read_by_a_worker(on_cluster):
    with on_cluster():
        assert map_samples(lambda _: os.getpid(), [0]) != [os.getpid()]


def test_a_bad_file_is_named(on_cluster, scans, tmp_path):
    (tmp_path / "cut.ply").write_bytes(scans[0].read_bytes()[:500])
    with on_cluster(), pytest.raises(ValueError, match=r"Sample 1 .*cut\.ply"):
        FaceLandmarker.pretrained().predict([scans[0], tmp_path / "cut.ply"])


def test_prediction_survives_a_killed_worker(on_cluster, scans, tmp_path):
    model = FaceLandmarker.pretrained()
    X = [Witness(ScanFile(path), tmp_path, fatal=i == 4) for i, path in enumerate(scans)]
    with on_cluster():
        found = model.predict(X)
    assert (tmp_path / "killed").exists()
    assert os.getpid() not in witnesses(tmp_path)
    assert_array_equal(found, model.predict(scans))


def test_a_search_survives_a_killed_worker(on_cluster, tmp_path):
    # Enough samples for joblib to send y and the folds apart from the tasks.
    skin = make_skin_patches(8, size=64, random_state=0)
    paths = zoo.save_samples(skin.normals, tmp_path)
    boxes = [(x, y, x + 16, y + 16) for x in range(0, 48, 8) for y in range(0, 48, 8)]
    blocks = [NormalMapFile(path, box) for path in paths for box in boxes]
    y = np.repeat(skin.wrinkle, len(boxes))

    def search(X):
        model = make_mapdi_pipeline(random_state=0).set_params(lbp__method="uniform")
        model.set_params(classify__max_iter=5, select__n_features_to_select=8)
        cv = KFold(3, shuffle=True, random_state=0)
        grid = {"pyramid__n_levels": [1, 2]}
        return GridSearchCV(model, grid, cv=cv, refit=False, error_score="raise").fit(X, y)

    with on_cluster():
        found = search([Witness(block, tmp_path, fatal=i == 9) for i, block in enumerate(blocks)])
    assert (tmp_path / "killed").exists()
    assert os.getpid() not in witnesses(tmp_path)
    assert_same_search(found, search(blocks))
