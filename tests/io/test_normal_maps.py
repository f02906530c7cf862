import pickle

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import savemat
from scipy.ndimage import binary_erosion, gaussian_filter

from skface.io import NormalMapFile, read_image, read_normal_map, write_image

FLIP = np.array([1, -1, 1])


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def relief(seed=0, size=96, depth=6.0, tilt=0.0):
    height = depth * gaussian_filter(np.random.default_rng(seed).normal(size=(size, size)), 2)
    down, right = np.gradient(height)
    return unit(np.dstack([tilt - right, down, np.ones_like(height)]))


def encode(normals, dtype=np.uint8):
    return np.rint((normals + 1) / 2 * np.iinfo(dtype).max).astype(dtype)


def angle(a, b):
    return np.degrees(np.arccos(np.sum(unit(a) * unit(b), axis=-1).clip(-1, 1)))


NORMALS = relief()
DISC = np.hypot(*np.mgrid[-48:48, -48:48]) < 35


@pytest.fixture
def read(tmp_path):
    def save_and_read(pixels, name="a.png", **options):
        path = tmp_path / f"Zoë's map {name}"
        if name.endswith(".npy"):
            np.save(path, pixels)
        elif name.endswith(".mat"):
            savemat(path, {"albedo": pixels**2, "Normal_gt": pixels, "mask": DISC})
        else:
            write_image(path, pixels)
        return read_normal_map(path, **options)

    return save_and_read


@pytest.mark.parametrize(
    ("name", "pixels", "tolerance"),
    [
        ("a.PNG", encode(NORMALS), 0.006),
        ("a.png", encode(NORMALS, np.uint16), 3e-5),
        ("a.TIF", encode(NORMALS, np.uint16), 3e-5),
        ("a.npy", encode(NORMALS), 0.006),
        ("a.npy", encode(NORMALS).astype(float), 0.006),
        ("a.npy", encode(NORMALS).astype(np.int64), 0.006),
        ("a.npy", NORMALS.transpose(2, 0, 1).astype(">f4"), 1e-6),
        ("a.npy", np.asfortranarray(NORMALS), 1e-6),
        ("a.npy", NORMALS / NORMALS[..., 2:], 1e-6),
        ("a.npy", NORMALS[..., :2], 1e-6),
        ("a.npy", (NORMALS[..., :2] + 1) / 2, 1e-6),
        ("a.mat", NORMALS, 1e-6),
        *[(name, NORMALS, 1e-6) for name in ("a.EXR", "a.pfm", "a.tif")],
        *[(name, (NORMALS + 1) / 2, 1e-6) for name in ("a.exr", "a.pfm", "a.tif")],
        ("a.png", encode(0.76 * NORMALS, np.uint16), 1e-4),
        ("a.exr", (0.76 * NORMALS + 1) / 2, 1e-6),
        ("a.png", np.dstack([encode(NORMALS), 0 * encode(NORMALS)[..., 0]]), 0.006),
    ],
)
def test_every_form_gives_the_same_normals(read, name, pixels, tolerance):
    normals = read(pixels, name)
    assert normals.dtype == np.float32
    np.testing.assert_allclose(normals, NORMALS, atol=tolerance)


@pytest.mark.parametrize(
    "blue", [0, 128, 255, np.random.default_rng(0).integers(256, size=(96, 96))]
)
def test_z_is_rebuilt_where_blue_holds_something_else(read, blue):
    pixels = encode(NORMALS)
    pixels[..., 2] = blue
    pixels[~DISC] = 0
    normals, info = read(pixels, return_info=True)
    assert info.encoding == "two-channel"
    np.testing.assert_allclose(normals, np.where(DISC[..., None], NORMALS, np.nan), atol=0.02)


@pytest.mark.parametrize("padding", [0, 127, 128, 255, "alpha", "mask"])
def test_padding_has_no_surface(read, padding):
    pixels, options = encode(NORMALS), {}
    if padding == "alpha":
        pixels = np.dstack([pixels, DISC * np.uint8(90)])
    elif padding == "mask":
        options = {"mask": DISC}
    else:
        pixels[~DISC] = padding
    expected = np.where(DISC[..., None], NORMALS, np.nan)
    np.testing.assert_allclose(read(pixels, **options), expected, atol=0.006)


@pytest.mark.parametrize("padding", [0, np.nan, np.inf])
@pytest.mark.parametrize("stored", [NORMALS, (NORMALS + 1) / 2])
def test_padding_of_floats_has_no_surface(read, stored, padding):
    normals = read(np.where(DISC[..., None], stored, padding), "a.npy")
    np.testing.assert_allclose(normals, np.where(DISC[..., None], NORMALS, np.nan), atol=1e-6)


@pytest.mark.parametrize("padding", [0, 128])
def test_a_jpegs_fringe_is_not_surface(tmp_path, padding):
    pixels = np.where(DISC[..., None], encode(NORMALS), np.uint8(padding))
    Image.fromarray(pixels).save(tmp_path / "a.jpg", quality=90)
    surface = ~np.isnan(read_normal_map(tmp_path / "a.jpg")[..., 0])
    assert not surface[~DISC].any()
    assert surface[binary_erosion(DISC, iterations=4)].all()


@pytest.mark.parametrize("depth", [1, 6])
def test_a_two_channel_jpeg_does_not_face_away(tmp_path, depth):
    normals = relief(depth=depth)
    Image.fromarray(encode(normals) * np.uint8([1, 1, 0])).save(tmp_path / "a.jpg", quality=90)
    assert angle(read_normal_map(tmp_path / "a.jpg"), normals).mean() < 4


def test_boxes_of_a_large_map_follow_changes_to_its_file(read):
    for normals in (relief(0, 256), relief(1, 256)):
        for x in (0, 9):
            box = read(normals, "a.npy", box=(x, 0, x + 9, 9))
            np.testing.assert_allclose(box, normals[:9, x : x + 9], atol=1e-6)


def test_a_small_surface_in_a_large_background(read):
    pixels = np.zeros((1000, 1000, 3), np.uint8)
    pixels[500:524, 300:324] = encode(NORMALS * FLIP)[:24, :24]
    np.testing.assert_allclose(read(pixels)[500:524, 300:324], NORMALS[:24, :24], atol=0.006)


@given(st.integers(0, 99), st.floats(0.5, 20), st.floats(-1, 1), st.sampled_from([24, 64, 200]))
def test_either_green_gives_the_same_normals(tmp_path_factory, seed, depth, tilt, size):
    up, path = encode(relief(seed, size, depth, tilt)), tmp_path_factory.mktemp("green") / "a.png"
    results = []
    for pixels in (up, np.where([False, True, False], 255 - up, up)):
        write_image(path, pixels)
        results.append(read_normal_map(path, return_info=True))
    np.testing.assert_array_equal(results[0][0], results[1][0])
    assert [str(info) for _, info in results] == ["green up (detected)", "green down (detected)"]


def test_a_given_green_wins(read):
    normals, info = read(NORMALS * FLIP, "a.npy", green="up", return_info=True)
    np.testing.assert_allclose(normals, NORMALS * FLIP, atol=1e-6)
    assert (str(info), info.curl < 0) == ("green up (given)", True)
    np.testing.assert_allclose(read(NORMALS, "a.npy", green="down"), NORMALS * FLIP, atol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_without_evidence_green_is_up(read, seed):
    noise = unit(np.random.default_rng(seed).normal([0, 0, 1], 0.1, (8 + 20 * seed, 16, 3)))
    grooves = unit(np.array([0, 0.3, 0]) * np.sin(np.arange(len(noise)))[:, None, None] + noise)
    for field in (noise, grooves):
        normals, info = read(field, "a.npy", return_info=True)
        np.testing.assert_allclose(normals, field, atol=1e-6)
        assert str(info) == "green up (assumed)"


def analytic_maps(size):
    y, x = np.mgrid[1 : -1 : size * 1j, -1 : 1 : size * 1j]
    rng = np.random.default_rng(size)
    slopes = [(0 * x + a, 0 * x + b) for a, b in ((0.1, 0), (0.75, 0), (-1, -1), (0.3, 0.3))]
    for a in (0.01, 0.1, 1, 3):
        # Saddles and sums of waves have no mixed derivative, and so give no evidence.
        slopes += [(a * x, -a * y), (a * np.sin(1.5 * x), -a * np.sin(1.5 * y))]
        slopes += [(a * np.sin(3 * (x + y)),) * 2, rng.normal(0, a, (2, size, size))]
    fields = [unit(np.dstack([p, q, np.ones_like(x)])) for p, q in slopes]
    cap = np.dstack([x / 2, y / 2, np.sqrt(1 - (x * x + y * y) / 4)])
    # A piece of a ball in object space, turned a quarter.
    turned = unit(np.dstack([0.4 + y / 10, -x / 10, np.ones_like(x)]))
    return [*fields, cap, turned, unit(rng.normal(size=(size, size, 3)))]


@pytest.mark.parametrize("size", [4, 16, 33, 100])
def test_analytic_and_random_maps_are_neither_refused_nor_flipped(read, size):
    for field in analytic_maps(size):
        for pixels in (field, (field + 1) / 2, encode(field), encode(field, np.uint16)):
            np.testing.assert_allclose(read(pixels, "a.npy"), field, atol=0.008)


@pytest.mark.parametrize("normal", [(1, 1, 1), (0, 1, 0), (0, 0, 1), (0, 0, -1)])
def test_a_signed_plane_is_kept(read, normal):
    field = unit(np.ones((8, 8, 1)) * normal)
    np.testing.assert_allclose(read(field, "a.npy"), field, atol=1e-6)


def test_a_map_that_is_flat_or_faces_away_asks_which(read):
    pixels = np.full((8, 8, 3), (128, 128, 0), np.uint8)
    with pytest.raises(ValueError, match=r"\(0, 0, -1\)"):
        read(pixels)
    assert (
        read(pixels, channels="xy")[0, 0, 2] > 0.99 > -0.99 > read(pixels, channels="xyz")[0, 0, 2]
    )


@pytest.mark.parametrize("sigma", [4, 16, 32])
def test_smooth_random_normals_are_not_flipped(read, sigma):
    for seed in range(40):
        noise = np.random.default_rng(seed).normal(size=(64, 64, 2))
        slopes = gaussian_filter(noise, (sigma, sigma, 0))
        field = unit(np.dstack([0.75 * sigma * slopes, np.ones((64, 64))]))
        np.testing.assert_allclose(read(field, "a.npy"), field, atol=1e-6)


def test_green_is_detected_on_a_surface_smoother_than_its_rounding(read):
    y, x = np.mgrid[2:-2:600j, -2:2:600j]
    field = unit(np.dstack([np.cos(x) * np.sin(y), np.sin(x) * np.cos(y), 5 + 0 * x]))
    np.testing.assert_allclose(read(encode(field * FLIP), "a.npy"), field, atol=0.006)


@pytest.mark.parametrize("mean", [(0.6, 0, 0.8), (0, -0.6, 0.8), (0.3, 0.3, 0.9)])
def test_a_noisy_tilted_jpeg_is_no_photograph(tmp_path, mean):
    field = unit(np.random.default_rng(0).normal(mean, 0.1, (64, 64, 3)))
    Image.fromarray(encode(field)).save(tmp_path / "a.jpg", quality=90)
    assert angle(read_normal_map(tmp_path / "a.jpg").mean(axis=(0, 1)), np.array(mean)) < 1


@pytest.mark.parametrize(("name", "full"), [("a.exr", np.float32(1)), ("a.tif", np.uint16(65535))])
def test_colours_multiplied_by_a_soft_alpha(read, name, full):
    alpha = np.where(DISC, 1, 0.4)[..., None]
    pixels = (np.dstack([(NORMALS + 1) / 2 * alpha, alpha]) * full).astype(full.dtype)
    np.testing.assert_allclose(read(pixels, name), NORMALS, atol=2e-4)


def test_crops_of_a_real_object_space_map_are_not_flipped(read, data_dir):
    pixels = read_image(data_dir / "face_normal_maps/lps_normal_object_2k.jpg")
    greens = []
    for row, column in np.random.default_rng(0).integers(2048 - 96, size=(300, 2)):
        crop = pixels[row : row + 96, column : column + 96]
        if crop[..., 2].min() > 128:
            greens.append(read(crop, "a.npy", channels="xyz", return_info=True)[1].green)
    assert len(greens) > 50
    assert set(greens) == {"up"}


def test_object_space_is_never_flipped_unasked(read):
    field = NORMALS * FLIP * np.where(DISC[..., None], 1, [1, 1, -1])
    normals, info = read(encode(field), return_info=True)
    np.testing.assert_allclose(normals, field, atol=0.006)
    assert (info.space, info.green_source) == ("object", "assumed")


@pytest.mark.parametrize(("name", "pixels"), [("a.png", encode(NORMALS)), ("a.npy", NORMALS)])
def test_bgr_order_is_named(read, name, pixels):
    with pytest.raises(ValueError, match="B, G, R"):
        read(pixels[..., ::-1], name)
    np.testing.assert_allclose(read(pixels[..., ::-1], name, channels="zyx"), NORMALS, atol=0.006)


def test_a_height_map_gives_the_normals_of_its_slope(read):
    rows, columns = np.mgrid[:9, :9]
    levels = (500 + 30 * columns - 40 * rows).astype(np.uint16)
    for pixels in (levels, np.dstack([levels] * 3)):
        normals = read(pixels, height_scale=0.001, pixel_size=0.1)
        np.testing.assert_allclose(normals[4, 4], unit(np.array([-0.3, -0.4, 1])), atol=1e-6)
        with pytest.raises(ValueError, match=r"grey image.*height_scale="):
            read(pixels)


def shaded(color):
    light = 1 + gaussian_filter(np.random.default_rng(0).normal(size=(96, 96, 1)), 3)
    return (light * color).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("as_floats", [False, True])
@pytest.mark.parametrize(
    "picture",
    [
        skimage.data.astronaut(),
        skimage.data.astronaut()[90:140, 190:260],
        shaded([235, 190, 170]),
        shaded([90, 60, 45]),
        shaded([135, 180, 215]),
        np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8),
    ],
    ids=["portrait", "face", "pale skin", "dark skin", "sky", "noise"],
)
def test_a_photograph_is_refused(read, picture, as_floats):
    with pytest.raises(ValueError, match="photograph"):
        read(picture / 255, "a.npy") if as_floats else read(picture)


@pytest.mark.parametrize(
    ("pixels", "options", "message"),
    [
        (NORMALS, {"green": "opengl"}, 'pass "up"'),
        (NORMALS, {"channels": "rgb"}, 'pass "xyz"'),
        (NORMALS, {"mask": DISC[1:]}, r"shape \(96, 96\)"),
        (NORMALS, {"box": (0, 0, 97, 9)}, "x1 <= 96"),
        (NORMALS, {"box": (0.5, 0, 9, 9)}, "whole pixels"),
        (NORMALS * np.nan, {}, "shows a surface"),
        (NORMALS * 0, {}, "shows a surface"),
        (NORMALS[None], {}, "save one image"),
        (np.ones((8, 8, 5)), {}, r"pass \(H, W, 3\)"),
        (NORMALS * 1j, {}, "real numbers"),
        (NORMALS.astype(object), {}, "array of numbers"),
    ],
)
def test_bad_input_says_what_to_pass(read, pixels, options, message):
    with pytest.raises(ValueError, match=message):
        read(pixels, "a.npy", **options)


def test_a_box_takes_its_green_from_the_whole_map(tmp_path):
    write_image(tmp_path / "a.png", encode(NORMALS * FLIP))
    lazy = pickle.loads(pickle.dumps(NormalMapFile(tmp_path / "a.png", box=(10, 20, 13, 22))))
    np.testing.assert_allclose(lazy.load(), NORMALS[20:22, 10:13], atol=0.006)


@pytest.mark.parametrize(
    ("name", "tolerance", "masked"),
    [
        ("Normal_gt.mat", 1e-6, True),
        ("float32.tif", 1e-6, False),
        ("signed.pfm", 1e-6, False),
        ("signed_float32.exr", 1e-6, False),
        ("uint16_lzw.tif", 3e-5, False),
        ("rgba16_alpha_mask.png", 3e-5, True),
        ("rgba8_alpha_mask.png", 0.006, True),
        ("rg_only_blue0.png", 0.02, False),
    ],
)
def test_a_real_map_in_eight_forms(data_dir, name, tolerance, masked):
    folder = data_dir / "normal_map_formats"
    truth = np.load(folder / "truth.npy")
    if masked:
        truth[np.asarray(Image.open(folder / "mask.png")) == 0] = np.nan
    np.testing.assert_allclose(read_normal_map(folder / name), truth, atol=tolerance, rtol=0)


@pytest.mark.parametrize("material", ["bark_willow_02", "concrete_layers_02"])
def test_real_greens_are_detected(data_dir, material):
    blurred = []
    for tag, green in (("gl", "up"), ("dx", "down")):
        path = data_dir / "normal_map_conventions" / f"{material}_nor_{tag}_1k.jpg"
        normals, info = read_normal_map(path, return_info=True)
        assert (info.green, info.green_source) == (green, "detected")
        blurred.append(gaussian_filter(normals, (2, 2, 0)))
    assert angle(*blurred).mean() < 1.5


def test_a_rough_jpeg_is_read_nearer_to_its_lossless_twin_than_renormalising_gets(data_dir):
    path = data_dir / "normal_map_conventions/bark_willow_02_nor_gl_1k.jpg"
    truth, ours = read_normal_map(path.with_suffix(".exr")), read_normal_map(path)
    plain = unit(np.asarray(Image.open(path)) / 127.5 - 1)
    assert angle(ours, truth).mean() < angle(plain, truth).mean()
    box = read_normal_map(path, box=(5, 300, 70, 364))
    np.testing.assert_allclose(box, ours[300:364, 5:70], atol=1e-4)
    ours, plain, truth = (gaussian_filter(n, (2, 2, 0)) for n in (ours, plain, truth))
    assert angle(ours, truth).mean() < 0.8 * angle(plain, truth).mean()


def test_real_materials_are_whole_and_green_up(data_dir):
    paths = sorted((data_dir / "materials").glob("*.png"))
    assert len(paths) == 16
    for path in paths:
        stored = np.asarray(Image.open(path))[..., :3] / 127.5 - 1
        assert np.abs(read_normal_map(path) - unit(stored)).max() < 1e-5, path


def test_a_real_face_in_both_spaces_and_its_photograph(data_dir):
    folder = data_dir / "face_normal_maps"
    for space in ("tangent", "object"):
        _, info = read_normal_map(folder / f"lps_normal_{space}_2k.jpg", return_info=True)
        assert (info.space, info.green) == (space, "up")
    with pytest.raises(ValueError, match="photograph"):
        read_normal_map(folder / "lps_diffuse.jpg")


def test_pngsuite_decodes_at_full_depth(data_dir):
    paths = sorted((data_dir / "pngsuite").glob("basn*.png"))
    assert len(paths) == 15
    for path in paths:
        pixels = read_image(path)
        np.testing.assert_array_equal(pixels, read_image(str(path).replace("basn", "basi")))
        # Pillow keeps the high byte of 16-bit colour, and all of 16-bit grey.
        other = Image.open(path)
        if path.stem.endswith("16"):
            assert pixels.dtype == np.uint16
            assert (pixels % 257).any()
            if pixels.ndim == 2:
                np.testing.assert_array_equal(pixels, other)
                continue
            pixels = pixels >> 8
        mode = "L" if pixels.ndim == 2 else {2: "LA", 3: "RGB", 4: "RGBA"}[pixels.shape[2]]
        np.testing.assert_array_equal(pixels, other.convert(mode), err_msg=path.name)
