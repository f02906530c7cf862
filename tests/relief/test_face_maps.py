import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline

from skface import APDITransformer, LBPHistogram, ReliefFeatures, extract_blocks, make_skin_grader
from skface.relief import features, flatten_normals, grade_face, relight
from skface.texture import angular_error
from tests.relief.shapes import tilted, wrapped

HALVES = {"left": (0, 0, 224, 256), "right": (288, 0, 512, 256)}


@pytest.mark.parametrize(("size", "step"), [(64, 32), (64, 45), (51, 26)])
def test_shared_filtering_agrees_with_window_by_window(grader, face, size, step):
    holed = face.copy()
    holed[100:110, 300:330] = holed[:9] = np.nan
    result = grade_face(grader, holed, block_size=size, step=step)
    blocks = extract_blocks([holed], size, 1 - step / size)[0]
    assert_allclose(result.proba.reshape(-1, 4), grader.predict_proba(blocks), atol=0.01)


def test_filtering_is_in_fact_shared(grader, face, monkeypatch):
    pixels, plain = [], features.project

    def counted(stack, *args, **options):
        pixels.append(stack[..., 0].size)
        return plain(stack, *args, **options)

    monkeypatch.setattr(features, "project", counted)
    grade_face(grader, face, step=16)
    assert 0 < sum(pixels) < 2 * 256 * 512  # 12 times as many, window by window


def test_other_pipelines_get_plain_blocks(skin, face):
    train, y = skin.normals[:, :64, :64], np.array([*"abcd"])[skin.wrinkle - 1]
    blocks = extract_blocks([face], overlap=0.5)[0]
    voter = make_pipeline(APDITransformer(), LBPHistogram(), RidgeClassifier(1e-4)).fit(train, y)
    result = grade_face(voter, face)
    assert_array_equal(result.classes[result.index].ravel(), voter.predict(blocks))
    assert np.isnan(result.summarize()[0]["mean_grade"])
    assert result.overlay(face).shape == (256, 512, 3)
    regressor = make_pipeline(ReliefFeatures(), Ridge()).set_output(transform="pandas")
    result = grade_face(regressor.fit(train, skin.wrinkle), face)
    assert_allclose(result.grades.ravel(), regressor.predict(blocks), atol=0.01)
    assert result.summarize()[0]["mean_grade"] == pytest.approx(2.5, abs=0.4)
    assert result.overlay(face).any()


def test_regions_and_overlay_show_where_the_wrinkles_are(grader, face):
    result = grade_face(grader, face)
    left, right = result.summarize(HALVES)
    assert (left["grade"], right["grade"]) == (1, 4)
    assert right["share_4"] > 0.8
    assert sum(right[f"share_{k}"] for k in range(1, 5)) == pytest.approx(1)
    mask = np.zeros((256, 512), bool)
    mask[:, 288:] = True
    assert result.summarize({"right": mask}) == [right]
    picture = result.overlay(face).astype(int)
    redness = picture[..., 0] - picture[..., 2]
    assert redness[:, :224].mean() < -40 < 40 < redness[:, 288:].mean()
    assert_array_equal(result.overlay(face, alpha=0)[..., 1], relight(face))


def test_what_lies_outside_the_mask_changes_nothing(grader, face):
    mask = np.zeros((256, 512), np.uint8)
    mask[20:, 270:] = 255
    spoiled = np.where(mask[..., None], face, [0, 0, -1])
    result = grade_face(grader, spoiled, mask=mask, n_jobs=2)
    assert_allclose(result.proba, grade_face(grader, face, mask=mask).proba, atol=1e-4)
    assert (result.index[:, :8] == -1).all()
    left = result.summarize(HALVES)[0]
    assert (left["n_windows"], left["grade"]) == (0, None)


@pytest.mark.parametrize("axes", [(0, 0, 0), (90, 0, 0), (20, 170, 75)])
def test_a_whole_head_grades_like_its_level_skin_whatever_its_axes(grader, face, axes):
    level = np.tile(face, (2, 2, 1))
    head = wrapped(level, 3.1, 0.9) @ Rotation.from_euler("xyz", axes, degrees=True).as_matrix().T
    head[5, 5] = 0, 0, -1
    inner = np.s_[128:-128, 128:-128]
    assert angular_error(flatten_normals(head), level)[inner].mean() < 0.03
    assert np.mean(grade_face(grader, head).index == grade_face(grader, level).index) > 0.93


def test_a_tilted_map_is_levelled(face):
    assert angular_error(flatten_normals(tilted(face, 0.5, -0.4)), face).mean() < 0.01


def test_the_lamp_lights_the_side_that_faces_it():
    facing = np.array([[[-0.3, 0, 1], [0.3, 0, 1], [0, 0.3, 1], [0, -0.3, 1], [np.nan] * 3]])
    left, right, up, down, none = relight(facing, space="tangent")[0]
    assert left == up > right == down > none == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"block_size": 300}, "too small"),
        ({"step": 0}, "step"),
        ({"space": "world"}, "space"),
        ({"mask": np.ones((3, 3))}, "mask"),
        ({"mask": np.eye(256, 512)}, "No window"),
        ({"min_cover": 2}, "min_cover"),
    ],
)
def test_bad_options_are_refused(grader, face, options, cause):
    with pytest.raises(ValueError, match=cause):
        grade_face(grader, face, **options)


def test_unfitted_models_and_stray_boxes_are_refused(grader, face):
    with pytest.raises(NotFittedError):
        grade_face(make_skin_grader(), face)
    with pytest.raises(ValueError, match="Region 'chin'"):
        grade_face(grader, face).summarize({"chin": (0, 0, 600, 10)})
