import gzip
import json
import os
import pickle
import tracemalloc
import zipfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from hypothesis import given
from hypothesis import strategies as st
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse, stats
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, make_scorer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, StratifiedGroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import skface
from skface import SVMRFESelector, load_model, metrics, save_model
from skface.io.models import FORMAT_VERSION, MAX_EXPANSION
from tests import zoo
from tests.io.saved_models.make import predictions

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
TABLE = zoo.data("SVMRFESelector")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "modèle 1.skface"


@pytest.fixture
def again(path):
    def save_and_load(model):
        save_model(model, path)
        return load_model(str(path))

    return save_and_load


def holding(value):
    model = DummyClassifier()
    model.value_ = value
    return model


def read(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def edit(path, member, change):
    members = read(path)
    content = json.loads(members[member])
    change(content)
    write(path, members | {member: json.dumps(content)})


@pytest.mark.parametrize("name", zoo.CLASSES)
def test_every_estimator_under_its_public_name(name, again, path):
    X, y = zoo.data(name) if zoo.takes_table(name) else (part[:2] for part in zoo.data(name))
    assert repr(again(zoo.make(name))) == repr(zoo.make(name))
    loaded = again(zoo.fitted(name))
    assert_array_equal(zoo.results(loaded, X, y), zoo.results(zoo.fitted(name), X, y))
    schema = read(path)["schema.json"].decode()
    assert zoo.CLASSES[name].__module__ not in schema
    assert json.loads(schema)["__module__"] in ("skface", zoo.package_of(type(loaded)).__name__)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    "name",
    [
        *("skin_paper_search", "skin_grader", "skin_measurements"),
        *("scan_fusion", "scan_xu", "scan_aligned", "scan_landmarker"),
    ],
)
def test_files_of_version_1_predict_as_they_did(name):
    folder = Path(__file__).parent / "saved_models" / "version_1"
    with np.load(folder / "expected.npz") as stored:
        found = predictions(load_model(folder / f"{name}.skface"), stored, name.partition("_")[0])
        assert np.isfinite(found).any()
        # The thinned weights tie. The stored answer follows NumPy's order of ties with AVX-512.
        ties = (np.arange(999, dtype=np.float32) % 3).argsort()[:3].tolist()
        if name == "scan_landmarker" and ties != [6, 9, 12]:
            pytest.skip("NumPy sorts ties in another order here")
        # Processors round differently: a hundredth of a millimetre, or of a probability.
        # FaceAligner holds no weights, and follows the network that ships.
        assert_allclose(found, stored[name], atol=3 if name == "scan_aligned" else 1e-2)


def test_the_pretrained_landmarker(again):
    model, scans = skface.FaceLandmarker.pretrained(), zoo.faces().scans[:1]
    assert_array_equal(again(model).predict(scans), model.predict(scans))


def test_a_random_search_over_the_papers_pipeline(again):
    X, y = zoo.patches().normals, zoo.patches().wrinkle
    model = skface.make_mapdi_pipeline(random_state=0)
    model.set_params(classify__max_iter=5, lbp__method="uniform")
    space = {
        "pyramid__n_levels": range(1, 3),
        "select__C": stats.loguniform(0.1, 10),
        "select__n_features_to_select": stats.randint(low=4, high=9),
        "classify__hidden_layer_sizes": [(4,), (3, 3)],
        "balance": ["passthrough", skface.texture.FewSampleSMOTE(random_state=0)],
    }
    scoring = {
        "ours": metrics.quadratic_kappa_scorer,
        "made": make_scorer(cohen_kappa_score, weights="linear"),
        "named": "f1_macro",
    }
    search = RandomizedSearchCV(
        model, space, n_iter=2, scoring=scoring, refit="ours", cv=StratifiedGroupKFold(2)
    ).set_params(random_state=0)
    groups = np.arange(12) // 4
    loaded = again(search.fit(X, y, groups=groups))
    assert_array_equal(loaded.predict_proba(X), search.predict_proba(X))
    assert loaded.score(X, y) == search.score(X, y)
    assert repr(loaded.cv_results_) == repr(search.cv_results_)
    refitted = clone(loaded).fit(X, y, groups=groups)
    assert repr(refitted.cv_results_["params"]) == repr(search.cv_results_["params"])


def test_a_grid_search_over_the_nose_pipeline(again):
    X, y = zoo.faces().scans[:4], zoo.faces().landmarks[:4, :3]
    model = make_pipeline(skface.IntegralInvariantFeatures(), skface.NoseTipFusionClassifier())
    grid = [
        {"integralinvariantfeatures__radii": [np.array([8.0, 16.0])]},
        {"nosetipfusionclassifier__cues": [("shape",)]},
    ]
    search = GridSearchCV(model, grid, cv=2, scoring=metrics.neg_landmark_error_scorer).fit(X, y)
    loaded = again(search)
    assert loaded.score(X, y) == search.score(X, y)
    assert list(loaded.cv_results_["param_nosetipfusionclassifier__cues"].mask) == [True, False]
    assert repr(loaded.cv_results_) == repr(search.cv_results_)


def test_unions_columns_and_the_grader(again):
    X, y = zoo.patches().normals, zoo.patches().wrinkle
    levels = ColumnTransformer([("a", skface.LBPHistogram(), [0]), ("b", "drop", slice(1, 2))])
    paper = make_pipeline(skface.GeodesicPyramid(2), skface.APDITransformer(), levels)
    for model in (make_union(paper, skface.ReliefFeatures()), skface.make_skin_grader(0)):
        model.fit(X, y)
        assert_array_equal(zoo.results(again(model), X, y), zoo.results(model, X, y))


@pytest.mark.parametrize(
    "last",
    [
        RandomForestClassifier(2),
        HistGradientBoostingClassifier(max_iter=2),
        KNeighborsClassifier(),
        CalibratedClassifierCV(SVC(), cv=2),
    ],
    ids=lambda last: type(last).__name__,
)
def test_stock_parts(last, again):
    steps = SimpleImputer(), FunctionTransformer(np.log1p), SelectKBest(k=2), SMOTE(), last
    model = make_sampling_pipeline(*steps).fit(*TABLE)
    assert_array_equal(again(model).predict_proba(TABLE[0]), model.predict_proba(TABLE[0]))


def test_routing_output_and_memory_settings_are_kept(again, tmp_path):
    pandas = pytest.importorskip("pandas")
    X = pandas.DataFrame(TABLE[0], columns=["a", "b", "c"])
    with config_context(enable_metadata_routing=True):
        selector = SVMRFESelector(2).set_fit_request(sample_weight=True)
        model = make_pipeline(selector, memory=joblib.Memory(tmp_path / "cache"))
        loaded = again(model.set_output(transform="pandas").fit(X, TABLE[1]))
        assert loaded.transform(X).equals(model.transform(X))
        assert loaded.get_metadata_routing().consumes("fit", ["sample_weight"])
    assert loaded.memory == str(tmp_path / "cache")


@pytest.mark.parametrize(
    "value",
    [
        {False: 1.0, True: 2.0},
        {1: "a", "1": "b", None: "c", (1, 2): "d", np.int64(3): "e"},
        {"__loader__": "ObjectNode", "__class__": "x", "file": "y"},
        np.fromiter([np.zeros(2)] * 4, object).reshape(2, 2),
        np.array(None),
        frozenset({1}),
        Path("a", "b"),
        [np.nan, -np.inf, np.float32(0.1), np.True_, np.str_("é"), 2**70],
    ],
    ids=repr,
)
def test_plain_values_come_back_as_they_were(value, again):
    assert repr(again(holding(value)).value_) == repr(value)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_matrices(kind, again):
    value = again(holding(kind(np.eye(2, 3, 1)))).value_
    assert type(value) is kind
    assert_array_equal(value.toarray(), np.eye(2, 3, 1))


def test_saving_leaves_the_model_alone(path):
    model = LogisticRegression(class_weight={False: 1, True: 3})
    save_model(model, path)
    assert model.class_weight == {False: 1, True: 3}


class Homemade(BaseEstimator):
    def fit(self, X, y=None):
        return self


class Marker:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Homemade(), "unknown types.*Homemade"),
        (make_pipeline(FunctionTransformer(lambda X: X), SVC()), "unknown types.*lambda"),
        (FunctionTransformer(partial(np.round, decimals=1)), "unknown types.*partial"),
        (FunctionTransformer(os.system), "unknown types.*system"),
        (FunctionTransformer(save_model), "unknown types.*save_model"),
        (GridSearchCV(SVC(), {}, cv=(fold for fold in ())), "generator"),
        ({"model": SVC()}, "Pass an estimator"),
        ("model.skface", "Pass an estimator"),
    ],
)
def test_what_could_not_be_loaded_is_not_saved(model, reason, path):
    path.write_text("before")
    with pytest.raises(ValueError, match=reason):
        save_model(model, path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["before"]


def test_a_model_that_holds_itself(path):
    model = holding([])
    model.value_.append(model)
    with pytest.raises(ValueError, match="refers to itself"):
        save_model(model, path)


@pytest.mark.parametrize(
    "dump",
    [
        *[lambda v, path, p=p: path.write_bytes(pickle.dumps(v, p)) for p in (0, 2, 5)],
        lambda value, path: path.write_bytes(gzip.compress(pickle.dumps(value))),
        *[partial(joblib.dump, compress=compress) for compress in (0, 3, "xz")],
    ],
)
def test_a_pickle_is_refused_and_not_run(dump, path, tmp_path):
    dump(Marker(tmp_path / "ran"), path)
    with pytest.raises(ValueError, match="pickle"):
        load_model(path)
    assert not (tmp_path / "ran").exists()


def test_a_pickle_inside_an_array_is_not_run(path, tmp_path):
    save_model(holding(np.zeros(3)), path)
    np.save(tmp_path / "array.npy", np.array([Marker(tmp_path / "ran")]))
    members = read(path)
    name = next(name for name in members if name.endswith(".npy"))
    write(path, members | {name: (tmp_path / "array.npy").read_bytes()})
    with pytest.raises(ValueError, match="damaged"):
        load_model(path)
    assert not (tmp_path / "ran").exists()


def test_files_of_skops_itself(path):
    for model, reason in [
        (Homemade(), "unknown types.*Homemade"),
        (holding(stats.norm()), "unknown types.*scipy.stats"),
        (SVC(), "no format version"),
    ]:
        skops.io.dump(model, path)
        with pytest.raises(ValueError, match=reason):
            load_model(path)


@pytest.mark.parametrize("loader", ["ConstructorFromReduceNode", "FunctionNode", "ListNode"])
@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("builtins", "print"),
        ("skface", "load_model"),
        ("skface.io.models_stand_ins", "rebuild"),
        ("skface.selection.selector", "SVMRFESelector"),
        ("skface", "NoSuchEstimator"),
    ],
)
def test_unknown_names_are_refused_under_any_loader(module, name, loader, path):
    save_model(holding(range(3)), path)
    content = {"content": []} if loader == "ListNode" else {}
    node = {"__module__": module, "__class__": name, "__loader__": loader, **content}
    edit(path, "schema.json", lambda schema: schema["content"]["content"]["value_"].update(node))
    with pytest.raises(ValueError, match=f"unknown types.*{name}"):
        load_model(path)


def test_a_known_function_is_never_called(path):
    save_model(holding(range(3)), path)
    node = {"__module__": "skface.metrics", "__class__": "quadratic_kappa"}
    edit(path, "schema.json", lambda schema: schema["content"]["content"]["value_"].update(node))
    with pytest.raises(ValueError, match=r"unknown types.*quadratic_kappa"):
        load_model(path)


def test_a_grader_saved_without_n_jobs_has_the_default(path):
    grader = load_model(Path(__file__).parent / "saved_models/version_1/skin_grader.skface")
    assert "n_jobs" not in vars(grader[-1])
    assert clone(grader).get_params()["classify__n_jobs"] is None
    save_model(grader, path)
    assert load_model(path).set_params(classify__n_jobs=2)[-1].n_jobs == 2


def test_an_estimator_that_lacks_a_parameter(path):
    save_model(SVMRFESelector(), path)
    edit(path, "schema.json", lambda schema: schema["content"]["content"].pop("tol"))
    with pytest.raises(ValueError, match="SVMRFESelector lacks tol"):
        load_model(path)


def test_a_later_format(path):
    save_model(SVC(), path)
    edit(path, "skface.json", lambda header: header.update(format_version=FORMAT_VERSION + 1))
    with pytest.raises(ValueError, match=f"version {FORMAT_VERSION + 1}.*Upgrade skface"):
        load_model(path)


@pytest.fixture(scope="module")
def selector_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "selector"
    save_model(zoo.fitted("SVMRFESelector"), path)
    return path, path.read_bytes()


@given(st.data())
def test_a_cut_file_is_damaged(selector_file, data):
    path, whole = selector_file
    path.write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    with pytest.raises(ValueError, match="damaged"):
        load_model(path)


@given(st.data())
def test_a_changed_byte_is_refused_or_harmless(selector_file, data):
    path, whole = selector_file
    changed = bytearray(whole)
    changed[data.draw(st.integers(0, len(whole) - 1))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(changed)
    try:
        loaded = load_model(path)
    except ValueError as error:
        assert str(error).startswith(f"Cannot load {path}")
    else:
        assert_equal(vars(loaded), vars(zoo.fitted("SVMRFESelector")))


def test_other_files(path):
    with pytest.raises(FileNotFoundError):
        load_model(path)
    write(path, {"table.csv": "a,b"})
    with pytest.raises(ValueError, match="not a model"):
        load_model(path)


@pytest.mark.parametrize("honest", [True, False])
def test_an_archive_that_swells_is_refused_unread(honest, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("schema.json", bytes(MAX_EXPANSION + 2**22))
        if not honest:
            archive.filelist[0].file_size = 100
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="would unpack" if honest else "damaged"):
            load_model(path)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def test_a_model_above_the_limit_still_saves(again, monkeypatch):
    monkeypatch.setattr("skface.io.models.MAX_EXPANSION", 1000)
    assert again(holding(np.zeros(10**5))).value_.shape == (10**5,)
