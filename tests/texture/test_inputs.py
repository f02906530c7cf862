import pickle
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from sklearn.pipeline import make_pipeline

from skface import APDITransformer, GeodesicPyramid, LBPHistogram, extract_blocks
from skface._samples import LazySample
from skface.io import NormalMapFile, read_normal_map, write_image
from skface.texture import (
    as_image_table,
    batches,
    geodesic_pyramid,
    lbp_histogram,
    load_normals,
    mapping,
)
from tests.texture.reference import relief

MAPS = np.stack([relief(seed=seed) for seed in range(5)])


def features(X, n_jobs=None, **pyramid):
    steps = GeodesicPyramid(**pyramid), APDITransformer(), LBPHistogram()
    return make_pipeline(*(step.set_params(n_jobs=n_jobs) for step in steps)).fit_transform(X)


def colours(normals):
    return np.round((normals + 1) * 127.5).astype(np.uint8)


def saved(path, image):
    write_image(path, image)
    return path


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def noise(shape, mean, spread):
    return unit(np.random.default_rng(0).normal(mean, spread, (*shape, 3)))


def turned(normals, degrees):
    return normals @ Rotation.from_euler("y", degrees, degrees=True).as_matrix().T


@pytest.mark.parametrize(
    "form",
    [
        list,
        tuple,
        np.ndarray.tolist,
        np.asfortranarray,
        as_image_table,
        lambda X: X.astype(np.float64),
        lambda X: X.astype(">f4"),
        lambda X: np.array(list(X), object),
        lambda X: X[..., ::-1].copy()[..., ::-1],
        lambda X: X.astype(float).transpose(0, 2, 1, 3).copy().transpose(0, 2, 1, 3),
        lambda X: [np.rot90(np.rot90(normals).copy(), -1) for normals in X],
        lambda X: np.repeat(X, 2, axis=2)[:, :, ::2],
        lambda X: [X[0], X[1].astype(float), X[2].tolist(), np.ma.array(X[3]), X[4]],
        lambda X: pd.Series(list(X), index=[9, 7, 5, 3, 1]),
        lambda X: pd.DataFrame({"map": list(X)}),
    ],
)
def test_every_form_of_a_batch_gives_the_same_features(form):
    assert_array_equal(features(form(MAPS)), features(MAPS))


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_sample_does_not_depend_on_its_batch(monkeypatch, n_jobs):
    ragged = [relief((24 + 3 * i, 50 - i), i) * (1 + i % 2) for i in range(9)]
    alone = [features([normals])[0] for normals in ragged]
    whole = features(MAPS)
    for size in ("pixels", "fewest"):
        monkeypatch.setitem(mapping.map_batches.__kwdefaults__, size, 3000)
    for name in ("_BATCH_PIXELS", "_KEPT_BATCH_PIXELS"):
        monkeypatch.setattr(mapping, name, 3000)
    assert_array_equal(features(ragged, n_jobs), alone)
    assert_array_equal(features(MAPS, n_jobs), whole)
    with pytest.raises(ValueError, match="Sample 7: Every pixel is NaN"):
        features([*ragged[:7], ragged[7] * np.nan], n_jobs)


def test_nearly_unit_normals_keep_the_same_bits_beside_any_other_sample():
    for excess in np.linspace(0, 3e-6, 13, dtype=np.float32):
        nearly = MAPS[0] * (1 + excess)
        beside = GeodesicPyramid(1).transform([nearly, MAPS[1] * 2])[0, 0]
        assert_array_equal(beside, load_normals(nearly))


def test_tables_may_be_sliced_pickled_and_edited():
    table = APDITransformer().transform(GeodesicPyramid().transform(MAPS))
    count, expected = LBPHistogram().transform, features(MAPS)
    assert type(table[0, 0]) is np.ndarray
    assert_array_equal(count(table[::-1]), expected[::-1])
    assert_array_equal(count(table[:, 1:3]), expected[:, 256:768])
    assert_array_equal(count(pickle.loads(pickle.dumps(table))), expected)
    table[1, 0][:] = 0
    assert count(table)[1, 255] == 1
    table[2, 0] = np.zeros((5, 5))
    assert count(table)[2, 255] == 1


def test_input_is_left_alone_and_cannot_be_written_through_level_0():
    X = MAPS.copy()
    features(X * 2)
    assert not GeodesicPyramid().transform(X)[0, 0].flags.writeable
    assert X.flags.writeable
    assert_array_equal(X, MAPS)


def test_files_give_what_their_arrays_give(tmp_path):
    paths = [saved(tmp_path / f"{i}.png", colours(normals)) for i, normals in enumerate(MAPS)]
    arrays = [read_normal_map(path) for path in paths]
    mixed = [paths[0], str(paths[1]), NormalMapFile(paths[2]), *arrays[3:]]
    for X in (paths, np.array(paths, str), mixed):
        assert_array_equal(features(X, n_jobs=2), features(arrays))
    table = pickle.loads(pickle.dumps(GeodesicPyramid().transform(paths)))
    assert table[1, 2].shape == (8, 8, 3)
    assert_array_equal(table[1, 2], geodesic_pyramid(arrays[1])[2])
    images = APDITransformer().transform(table[:, [2, 0]])
    assert_array_equal(LBPHistogram().transform(images)[:, 256:], features(arrays)[:, :256])


@pytest.fixture
def many_files(tmp_path, monkeypatch):
    """Files of which some are packed together and some are too large for that."""
    monkeypatch.setattr(batches, "_READ_PIXELS", 4000)
    paths = [tmp_path / f"{i}.npy" for i in range(40)]
    for i, path in enumerate(paths):
        np.save(path, relief((70, 70) if i % 11 == 9 else (24 + i % 3, 30), i))
    return paths


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_file_does_not_depend_on_those_read_with_it(many_files, n_jobs):
    alone = np.concatenate([features([path]) for path in many_files])
    assert_array_equal(features(many_files, n_jobs), alone)
    # Rows of other recipes, other levels and plain arrays, shuffled together.
    levels = GeodesicPyramid().transform(many_files)
    arcs, distances = (APDITransformer(kind).transform(levels) for kind in ("arc", "distance"))
    table = np.concatenate([arcs[:, :2], arcs[:, 1:3], distances[:, :2]])
    table = table[np.random.default_rng(0).permutation(len(table))]
    table[5, 0] = np.asarray(table[5, 0])
    count = LBPHistogram(n_jobs=n_jobs).transform
    assert_array_equal(count(table), [count(row[None])[0] for row in table])


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("index", [0, 3, 9, 12, 39])
@pytest.mark.parametrize("fault", ["unreadable", "too small for the pyramid", "too small for LBP"])
def test_the_faulty_file_is_named_among_those_read_with_it(many_files, n_jobs, index, fault):
    if fault == "unreadable":
        many_files[index].write_bytes(b"not an array")
    else:
        np.save(many_files[index], relief((20, 20) if "LBP" in fault else (6, 6)))
    with pytest.raises(ValueError, match=rf"^Sample {index} \(.*\b{index}\.npy\)"):
        features(many_files, n_jobs)


def test_deferred_scalar_images_are_not_taken_for_normal_maps(many_files):
    images = APDITransformer().transform(APDITransformer().transform(many_files))
    with pytest.raises(ValueError, match=r"Sample 0 .* has shape \(24, 30\); pass a normal map"):
        LBPHistogram().transform(images)


def test_lbp_reads_grey_pictures(tmp_path):
    grey = colours(MAPS[0])[..., 0].copy()
    first, second = LBPHistogram().transform([saved(tmp_path / "grey.png", grey), grey])
    assert_array_equal(first, second)


def peak_memory(X):
    features(X[:1])
    tracemalloc.start()
    features(X)
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return most


def test_memory_is_flat_for_paths(tmp_path):
    path = saved(tmp_path / "map.png", colours(relief((256, 256))))
    assert peak_memory([path] * 40) - peak_memory([path] * 16) < 256 * 256 * 12


class Made(LazySample):
    def __init__(self, make):
        self.make = make

    def load(self):
        return self.make()


def test_a_lazy_crop_does_not_keep_its_whole_map():
    whole = relief((512, 512))
    assert peak_memory([Made(lambda: whole.copy()[:32, :32])] * 64) < 2 * whole.nbytes


def test_lazy_samples_may_load_into_one_buffer():
    buffer = np.empty_like(MAPS[0])
    X = [Made(partial(np.positive, normals, out=buffer)) for normals in MAPS]
    assert_array_equal(features(X), features(MAPS))


def test_errors_name_the_file(tmp_path):
    small = saved(tmp_path / "small.png", colours(relief((6, 6))))
    with pytest.raises(ValueError, match=r"Sample 1 \(.*small.png\): .* too small"):
        features([MAPS[0], small])
    with pytest.raises(FileNotFoundError, match=r"Sample 0 \(.*absent.png\)"):
        GeodesicPyramid().transform([tmp_path / "absent.png", small])


def test_green_up_and_green_down_files_give_the_same_features(tmp_path):
    up = colours(relief((64, 64)))
    down = up.copy()
    down[..., 1] = 255 - up[..., 1]
    first, second = features([saved(tmp_path / "a.png", up), saved(tmp_path / "b.png", down)])
    assert_array_equal(first, second)


@pytest.mark.parametrize("fill", [(0, 0, 0, 255), (128, 128, 128, 255), (90, 200, 250, 0)])
def test_padding_in_files_is_left_out_at_every_level(tmp_path, fill):
    patch = colours(relief((48, 40)))
    padded = np.full((72, 72, 4), fill, np.uint8)
    padded[8:56, 16:56] = np.dstack([patch, np.full((48, 40), 255)])
    first, second = features([saved(tmp_path / "a.png", patch), saved(tmp_path / "b.png", padded)])
    assert_array_equal(first, second)


@pytest.mark.parametrize("fill", [np.nan, 0, -1, 128 / 127.5 - 1, (np.nan, 0, 1)])
@pytest.mark.parametrize("window", [None, 5])
def test_padding_in_arrays_is_left_out_at_every_level(fill, window):
    padded = np.full((72, 72, 3), fill, np.float32)
    padded[8:56, 16:56] = patch = relief((48, 40))
    assert_array_equal(*features([patch, padded], window=window))


def test_vectors_are_brought_to_unit_length():
    lengths = np.random.default_rng(0).uniform(0.2, 3, (32, 32, 1))
    assert_allclose(load_normals(MAPS[0] * lengths), MAPS[0], atol=3e-7)
    assert_array_equal(load_normals(np.tile([0, 0, 1], (4, 4, 1)))[..., 2], 1)


@pytest.mark.parametrize("step", [GeodesicPyramid(2), APDITransformer(), LBPHistogram()], ids=repr)
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (MAPS[0, ..., ::-1], "BGR"),
        (turned(MAPS[0], 30)[..., ::-1], "BGR"),
        (turned(MAPS[0], -30)[..., ::-1], "BGR"),
        (MAPS[0, ..., ::-1] * [1, -1, 1], "BGR"),
        (noise((32, 32), (0, 0, 1), 0.3)[..., ::-1], "BGR"),
        (np.dstack([MAPS[0, ..., :2], np.zeros((32, 32))]) / 2 + [0.5, 0.5, 1], "undecoded"),
        (MAPS[0] / MAPS[0, ..., 2:] * 0.048, "too short"),
        (colours(MAPS[0]), "undecoded"),
        (colours(MAPS[0])[..., ::-1], "undecoded"),
        (colours(MAPS[0]).astype(np.uint16) * 257, "undecoded"),
        (colours(MAPS[0]) / 255, "undecoded"),
        (colours(turned(MAPS[0], -42)) / 255, "undecoded"),
        (np.pad(colours(MAPS[0]), [(30, 30), (30, 30), (0, 0)]).astype(float), "undecoded"),
        (
            np.pad(colours(MAPS[0]) / 255, [(60, 60), (60, 60), (0, 0)], constant_values=0.5),
            "undecoded",
        ),
        (turned(MAPS[0], 155)[:9, :9], "faces away from the viewer"),
        (np.where(np.eye(32)[..., None], [0, 0, -1], MAPS[0]), r"\(0, 0, -1\).* singular"),
        (np.where(np.eye(32)[..., None], -np.inf, MAPS[0]), "infinite"),
        (MAPS[0] * np.nan, "Every pixel is NaN"),
        (MAPS[0] * 0, "Every pixel is NaN or padding"),
        (MAPS[0].transpose(2, 0, 1), r"shape \(3, 32, 32\); pass .* \(H, W, 3\)"),
        (np.ones((8, 8, 4)), r"shape \(8, 8, 4\)"),
        (np.ones((0, 8, 3)), r"shape \(0, 8, 3\)"),
        (MAPS[0] + 0j, "complex"),
        ([MAPS[0], MAPS[0, :16, :16]], r"\(n_samples, n_levels\)"),
        (None, "NoneType"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_normal_map_is_named(step, bad, message):
    with pytest.raises(ValueError, match=f"Sample 1: .*{message}"):
        step.fit_transform([MAPS[1], bad])


@pytest.mark.parametrize("degrees", [-65, 50, 65, 75])
def test_a_steep_surface_is_not_taken_for_bgr(degrees):
    steep = turned(MAPS[0], degrees)
    assert_allclose(load_normals(steep), steep, atol=3e-7)


@pytest.mark.parametrize(
    "X",
    [
        pytest.param(abs(noise((200, 4, 4), 0, 1)), id="small, random, in one octant"),
        pytest.param(noise((20, 8, 8), (0.95, 0, 0.25), 0.05), id="noise that leans 75 degrees"),
        pytest.param(turned(unit(MAPS * [0.1, 0.1, 1]), 85), id="relief that leans 85 degrees"),
        pytest.param(MAPS / MAPS[..., 2:] * [0.05, 0.05, 1] + [0.2, 0.2, 0], id="slopes, z = 1"),
        pytest.param(MAPS * 0.06, id="short"),
    ],
)
def test_valid_maps_are_not_refused(X):
    assert_allclose(np.stack(GeodesicPyramid(1).transform(X)[:, 0]), unit(X), atol=1e-6)


def test_every_block_of_a_ball_is_taken():
    y, x = np.mgrid[1:-1:256j, -1:1:256j]
    inside = np.hypot(x, y) < 1
    ball = np.dstack([x, y, np.sqrt(abs(1 - x * x - y * y))])
    blocks, _ = extract_blocks([ball], 8, 0, masks=[inside])
    assert_array_equal(np.stack(GeodesicPyramid(1).transform(blocks)[:, 0]), blocks)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_each_batch_fills_its_own_rows(n_jobs):
    images = np.random.default_rng(0).random((7, 400, 400), np.float32)
    alone = [lbp_histogram(image) for image in images]
    for X in (images, list(images)):
        assert_array_equal(LBPHistogram(n_jobs=n_jobs).transform(X), alone)


@pytest.mark.parametrize("method", ["fit", "transform"])
@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([], "empty"),
        (MAPS[:0], "empty"),
        (MAPS[0], r"like one normal map; pass \[X\]"),
        (MAPS[..., 0], r"pass an \(n, H, W, 3\) array"),
        (np.ones((4, 9)), r"shape \(4, 9\)"),
        ("cheek.png", "pass a list"),
        (None, "NoneType"),
        (np.empty((2, 2), object), "2 columns"),
    ],
)
def test_what_is_no_batch_is_named(method, X, message):
    with pytest.raises(ValueError, match=message):
        getattr(GeodesicPyramid(), method)(X)


def test_apdi_refuses_scalar_images():
    with pytest.raises(ValueError, match=r"Sample 0: .*\(H, W, 3\)"):
        APDITransformer().transform(APDITransformer().transform(MAPS))
