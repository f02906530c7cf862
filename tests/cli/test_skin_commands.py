import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from skface import SkinMeasurements, extract_blocks, load_model, make_skin_grader, save_model
from skface.datasets import make_skin_patches
from skface.io import read_image, read_table, write_image, write_table
from tests.cli.helpers import rows, run, snapshot
from tests.cluster import cluster  # noqa: F401


def save(path, normals):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_image(path, np.rint((normals + 1) * 32767.5).astype(np.uint16))


@pytest.fixture(scope="module")
def skin(tmp_path_factory):
    """Rated patches on disk, and a ``model`` of their pores."""
    skin = make_skin_patches(32, random_state=0)
    skin.folder = tmp_path_factory.mktemp("rated")
    skin.files = [skin.folder / f"{index:02}.png" for index in range(32)]
    for file, normals in zip(skin.files, skin.normals, strict=True):
        save(file, normals)
    cells = zip((file.name for file in skin.files), skin.wrinkle, skin.pore, strict=True)
    write_table(skin.folder / "grades.csv", ["file", "wrinkle", "pore"], cells)
    skin.model = skin.folder / "pore.skface"
    options = ["--target", "pore", "--pixel-size", 0.05, "--folds", 4]
    skin.printed = run("skin", "train", skin.folder, "-o", skin.model, *options)
    return skin


def train(files, grades, *options, status=0):
    write_table("t.csv", ["file", "grade"], zip(files, grades, strict=True))
    return run("skin", "train", "t.csv", "-o", "m.skface", "--folds", 3, *options, status=status)


def score(printed, name):
    return float(printed.split(name)[1].split()[0])


def test_the_saved_model_is_the_librarys_and_grades_new_patches(skin):
    assert "288 blocks in 32 groups, 4 folds" in skin.printed
    assert score(skin.printed, "Patch accuracy") > 0.8
    blocks, patch = extract_blocks(skin.files)
    expected = make_skin_grader(0, pixel_size=0.05).fit(blocks, skin.pore[patch])
    found = load_model(skin.model).predict_proba(blocks[::20])
    assert_allclose(found, expected.predict_proba(blocks[::20]), atol=1e-3)

    new = make_skin_patches(8, random_state=1)
    for index, normals in enumerate(new.normals):
        save(f"new/{index}.png", normals)
    write_image("new/0_diffuse.png", np.zeros((9, 9, 3), np.uint8))
    assert "0.05 mm" in run("skin", "grade", skin.model, "new", "-o", "g.csv")
    assert np.sum([int(row["grade"]) for row in rows("g.csv")] == new.pore) >= 7
    assert {row["model"] for row in rows("g.csv")} == {"pore.skface"}


def test_random_labels_score_near_chance_even_with_each_file_rated_twice(skin):
    labels = np.random.default_rng(0).permutation(32) % 2
    printed = train(skin.files * 2, [*labels, *labels])
    assert "32 groups" in printed
    assert score(printed, "Accuracy") < 0.7


@pytest.mark.parametrize("labels", [["A+", "A-", "=B", "$<b>"], [1.0, 1.5, 2.0, 10.5]])
def test_labels_of_any_kind_come_back_as_they_were(skin, labels):
    grades = [labels[grade - 1] for grade in skin.pore[:16]]
    train(skin.files[:16], grades, "--predictions", "cv.csv", "--pictures", "p")
    assert read_table("cv.csv").labels("rated") == grades
    assert set(read_table("cv.csv").labels("predicted")) <= set(labels)
    command = ["skin", "grade", "m.skface", *skin.files[:4], "-o", "g.csv", "--pictures", "p"]
    run(*command)
    first = rows("g.csv")
    assert read_table("g.csv").labels("grade") == grades[:4]
    assert "4 from an earlier run" in run(*command)
    assert rows("g.csv") == first
    assert len(snapshot("p")) == 5


def test_a_bad_patch_is_left_out_of_training_with_its_cause(skin):
    Path("bad.png").write_text("no picture")
    save("small.png", skin.normals[0, :40])
    files, grades = (
        [*skin.files[:8], "bad.png", "gone.png", "small.png"],
        [*skin.pore[:8] // 3, 1, 1, 1],
    )
    assert "3 of 11 patches failed" in train(files, grades, "--predictions", "cv.csv", status=1)
    assert [row["status"] == "ok" for row in rows("cv.csv")] == [True] * 8 + [False] * 3
    assert "--block-size" in rows("cv.csv")[-1]["status"]
    assert load_model("m.skface").classes_.tolist() == [0, 1]


def test_training_loses_no_file(skin):
    Path("notes.txt").write_text("mine")
    files, grades = skin.files[:8], skin.pore[:8] // 3
    train(files, grades)
    before = snapshot(".")
    for option, name in product(["-o", "--predictions"], ["t.csv", "notes.txt", files[0]]):
        train(files, grades, option, name, status=1)
    assert snapshot(".") == before
    assert "m.earlier-1.skface" in train(files, grades)
    assert Path("m.earlier-1.skface").read_bytes() == before[Path("m.skface")]


def test_training_mistakes(skin):
    assert "wrinkle, pore" in run("skin", "train", skin.folder, "-o", "m", status=2)
    assert "two different grades" in train(skin.files[:4], [1] * 4, status=1)
    assert "round them" in train(skin.files[:4], [0.1, 0.2, 0.3, 0.4], status=1)
    assert "two" in train(skin.files[:1] * 2, [1, 2], status=1)
    assert "another column" in train(skin.files[:12], list("abcdefghijkl"), status=1)
    few = skin.files[:4], [1, 1, 2, 2]
    assert "needs --pixel-size" in train(*few, "--height-scale", 1, status=2)
    assert "below 5" in train(*few, "--pixel-size", 50, status=2)
    for option in ("-o", "--predictions", "--pictures"):
        assert train(*few, option, "t.csv/x", status=1).startswith("Error: Cannot write in t.csv")
    assert not Path("m.skface").exists()


def test_a_grade_of_one_patch_is_named_once(skin):
    printed = train(skin.files[:9], [*skin.pore[:8] // 3, 7])
    assert printed.count("Warning") == 1
    assert "held out: 7." in printed
    assert load_model("m.skface").classes_.tolist() == [0, 1, 7]


def test_a_model_that_cannot_grade_is_refused_before_any_file_is_blamed(skin):
    lacking = load_model(skin.model)
    del lacking[-1].priors_
    for model in (lacking, LogisticRegression().fit([[0], [1]], [0, 1])):
        save_model(model, "m")
        assert "m cannot grade normal maps" in run("skin", "grade", "m", skin.folder, status=1)
    assert not Path("skin-grades.csv").exists()


def test_regions_of_a_face_from_a_finer_scanner(skin):
    fine = make_skin_patches(4, size=320, pixel_size=0.025, tilt=0, curvature=0, random_state=2)
    save("face.png", np.hstack([fine.normals[fine.pore == grade][0] for grade in (1, 4)]))
    Path("r.csv").write_text("Region;X0;Y0;X1;Y1\n=brow;0;0;250;320\nnose;390;0;640;320\n")
    command = ["skin", "grade", skin.model, "face.png", "--pixel-size", 0.025, "--regions", "r.csv"]
    for _ in range(2):
        run(*command, "--pictures", "p")
        found = [(row["region"], row["grade"]) for row in rows("skin-grades.csv")]
        assert found == [("'=brow", "1"), ("nose", "4")]
    assert read_image("p/face.png").std() > 10


def test_a_model_from_python_grades_and_any_other_file_is_refused(skin):
    blocks, patch = extract_blocks(skin.normals[:16], 48)
    save_model(make_skin_grader().fit(blocks, skin.pore[patch]), "m")
    run("skin", "grade", "m", skin.files[3], "--block-size", 48)
    assert int(rows("skin-grades.csv")[0]["grade"]) == skin.pore[3]
    save_model(make_skin_grader(), "unfitted")
    assert "no fitted grader" in run("skin", "grade", "unfitted", skin.files[0], status=1)
    assert "00.png" in run("skin", "grade", *skin.files[:2], status=1)
    assert "is an input" in run("skin", "grade", "m", skin.files[0], "-o", "m", status=1)


def test_measurements_are_the_librarys_whatever_the_encoding(skin):
    save("up.png", skin.normals[3])
    save("down.png", skin.normals[3] * [1, -1, 1])
    write_image("height.tif", (skin.height[3] * 1000).astype(np.float32))
    measurements = SkinMeasurements(0.05)
    expected = measurements.transform(skin.normals[3:4])[0]
    options = ["--pixel-size", 0.05, "--pictures", "p", "--height-scale", 0.001]
    run("skin", "measure", "up.png", "down.png", "height.tif", *options)
    up, down, height = rows("skin-measurements.csv")
    for row in (up, down):
        found = [float(row[name]) for name in measurements.get_feature_names_out()]
        assert_allclose(found, expected, rtol=0.01)
    assert float(height["sq"]) == pytest.approx(expected[1], rel=0.1)
    assert (down["read_as"], down["unit"]) == ("green down (detected)", "mm")
    assert read_image("p/up.png").std() > 10
    run("skin", "measure", "down.png", "--green", "UP", "-o", "forced.csv")
    (forced,) = rows("forced.csv")
    assert (forced["read_as"], forced["unit"]) == ("green up (given)", "pixel")


def test_a_map_in_another_order_of_channels_names_the_option_that_reads_it(skin):
    pixels = read_image(skin.files[3])
    write_image("a.png", pixels)
    write_image("b.png", pixels[..., 2::-1])
    assert '--channels "zyx"' in run("skin", "measure", "a.png", "b.png", "-o", "1.csv", status=1)
    run("skin", "measure", "b.png", "--channels", "zyx", "-o", "2.csv")
    assert rows("2.csv")[0]["sq"] == rows("1.csv")[0]["sq"]
    run("skin", "export", "a.png", "-o", "1")
    run("skin", "export", "b.png", "--channels", "zyx", "-o", "2")
    assert (read_image("1/patches/00001.png") == read_image("2/patches/00001.png")).all()


def test_regions_by_file_and_a_mask(skin):
    for name in "abc":
        shutil.copy(skin.files[3], f"{name}.png")
    write_image("mask.png", np.repeat([[255] * 77 + [0] * 77], 154, axis=0).astype(np.uint8))
    Path("r.csv").write_text("file,region,x0,y0,x1,y1\na,left,0,0,77,154\nb.png,out,0,0,999,9\n")
    run("skin", "measure", ".", "--regions", "r.csv", "-o", "boxes.csv", status=1)
    a, b, c = rows("boxes.csv")
    assert "'out'" in b["status"]
    assert "no row for this file" in c["status"]
    run("skin", "measure", "a.png", "--mask", "mask.png", "-o", "masked.csv")
    assert float(rows("masked.csv")[0]["sq"]) == pytest.approx(float(a["sq"]), rel=0.02)


def test_exported_patches_can_be_rated_and_trained_on(skin):
    for index in range(4):
        save(f"maps/person {index}/normal.png", skin.normals[index])
    Path("maps/broken.png").touch()
    command = ["skin", "export", "maps", "-o", "rate", "--patch-size", 77, "--target", "acne"]
    assert "16 patches of 4 subjects" in run(*command, status=1)
    assert "not empty" in run(*command, status=1)
    assert "no grade" in run("skin", "train", "rate", "-o", "m", status=1)
    blank = rows("rate/ratings.csv")
    rated = [{**row, "acne": index % 2}.values() for index, row in enumerate(blank)]
    write_table("rate/ratings.csv", list(blank[0]), rated)
    assert "16 blocks in 4 groups" in run("skin", "train", "rate", "-o", "m")


def test_a_cluster_trains_and_grades_as_one_thread_does(skin, cluster):  # noqa: F811
    results = []
    for place in (["-j", 1], ["--scheduler", cluster.scheduler.address]):
        train(skin.files[:8], skin.pore[:8] // 3, "--predictions", "cv.csv", *place)
        run("skin", "grade", skin.model, *skin.files[:3], "--overwrite", *place)
        results.append((rows("cv.csv"), rows("skin-grades.csv")))
    assert results[0] == results[1]
