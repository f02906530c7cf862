import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage, spatial

from skface import GeodesicPyramid, SkinMeasurements
from skface.datasets import make_skin_patches
from skface.geometry import height_to_normals
from skface.io import read_image
from skface.relief import (
    band_pass,
    find_pores,
    integrate_normals,
    measure_regions,
    measure_skin,
    remove_form,
)
from tests.relief.shapes import from_slopes, grid, tilted, waves, wrapped


@given(st.integers(0, 1000), st.booleans())
def test_integration_recovers_a_surface_up_to_each_pieces_level(seed, masked):
    a, b, c = np.random.default_rng(seed).uniform(-1, 1, 3)
    x, y = grid(40, 0.1)
    truth = a * np.sin(x + y) + 0.2 * b * x * y + c * y
    normals = from_slopes(a * np.cos(x + y) + 0.2 * b * y, a * np.cos(x + y) + 0.2 * b * x + c)
    mask = ((np.hypot(x, y) > 0.6) & (abs(x - 1.2) > 0.1)) | (not masked)
    height = integrate_normals(np.where(mask[..., None], normals, [1, 0, 0]), 0.1, mask=mask)
    assert (np.isnan(height) == ~mask).all()
    pieces, count = ndimage.label(mask)
    for piece in range(1, count + 1):
        inside = pieces == piece
        assert_allclose(height[inside], truth[inside] - truth[inside].mean(), atol=1e-3)


@pytest.mark.parametrize("sigmas", [(2, 8), (0, 3), (6, 20)])
def test_band_pass_matches_scipy(sigmas):
    height = np.random.default_rng(0).normal(size=(70, 90))
    fine, coarse = (ndimage.gaussian_filter(height, sigma) for sigma in sigmas)
    assert_allclose(band_pass(height, *np.multiply(sigmas, 0.2), 0.2), fine - coarse, atol=1e-4)


def test_missing_pixels_count_for_nothing_in_the_form():
    x, y = grid(30)
    height = np.where(x + y > 5, np.nan, 3 + x * y)
    assert np.nanmax(np.abs(remove_form(height))) < 1e-8
    assert np.nanmax(np.abs(band_pass(height * 0 + 7, 1, 9))) < 1e-8


@pytest.mark.parametrize("degrees", [0, 35, 90, 150])
@pytest.mark.parametrize("pixel_size", [0.04, 0.13])
def test_waves_on_a_curved_and_tilted_face(degrees, pixel_size):
    normals = waves(round(12 / pixel_size), pixel_size, 0.04, 1.5, degrees)
    found = measure_skin(tilted(wrapped(normals, 0.1, 0.15), 0.2, 0.1), pixel_size)
    assert found["sq"] == pytest.approx(0.04 / 2**0.5, rel=0.03)
    assert found["sa"] == pytest.approx(0.08 / np.pi, rel=0.03)
    assert found["sz"] == pytest.approx(0.08, rel=0.25)
    assert found["wrinkle_depth"] == pytest.approx(0.08, rel=0.07)
    assert found["wrinkle_density"] == pytest.approx(1 / 1.5, rel=0.1)
    assert abs((found["wrinkle_direction"] - degrees + 90) % 180 - 90) < 2
    assert found["pore_count"] == 0


@pytest.mark.parametrize("profile", ["gaussian", "vee", "round"])
@pytest.mark.parametrize("width", [0.3, 0.6, 1.2])
def test_depth_does_not_depend_on_the_furrows_profile(profile, width):
    x, y = grid(320, 0.03)
    t = np.abs(0.8 * x + 0.6 * y) / width
    shape = {
        "gaussian": 2 ** (-4 * t * t),
        "vee": np.maximum(1 - t, 0),
        "round": np.maximum(1 - 2 * t * t, 0),
    }
    found = measure_skin(height_to_normals(-0.1 * shape[profile], 0.03), 0.03)
    assert found["wrinkle_depth"] == pytest.approx(0.1, rel=0.1)


@pytest.mark.parametrize(("sigma", "pitch"), [(0.06, 0.5), (0.1, 0.75), (0.15, 1.0), (0.25, 2.0)])
def test_a_lattice_of_pores(sigma, pitch):
    x, y = grid(200, 0.03)
    squared = ((x + 3) % pitch - pitch / 2) ** 2 + ((y + 3) % pitch - pitch / 2) ** 2
    found = measure_skin(height_to_normals(-0.03 * np.exp(-squared / (2 * sigma**2)), 0.03), 0.03)
    assert found["pore_count"] == pytest.approx((6 / pitch) ** 2, rel=0.02)
    assert found["pore_density"] == pytest.approx(pitch**-2, rel=0.02)
    assert found["pore_depth"] == pytest.approx(0.03, rel=0.2)
    assert found["pore_diameter"] == pytest.approx(2.355 * sigma, rel=0.15)
    assert found["wrinkle_density"] == 0


def test_simulated_skin_is_measured_within_a_tenth(skin):
    table = (
        SkinMeasurements(0.05, n_jobs=2)
        .set_output(transform="pandas")
        .fit_transform(skin.normals[:32])
    )
    for name, grades in (("wrinkle_depth", skin.wrinkle[:32]), ("pore_count", skin.pore[:32])):
        errors = table[name][grades > 1] / skin[name][:32][grades > 1] - 1
        assert errors.abs().mean() < 0.07
        assert table[name][grades == 1].mean() < 0.12 * table[name][grades == 2].mean()


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_maps_measure_the_same_alone_and_together(skin, n_jobs, tmp_path):
    maps = list(skin.normals[:12, :90, :77].copy())
    for k, normals in enumerate(maps[:4]):
        normals[20 : 30 + 9 * k, 30:40] = np.nan
    maps[5][:3], maps[6] = np.nan, tilted(maps[6], 0.3, 0.1)
    np.save(tmp_path / "map.npy", skin.normals[3])
    maps += [skin.normals[2], tmp_path / "map.npy"]
    alone = [list(measure_skin(normals, 0.05).values()) for normals in maps]
    assert_allclose(SkinMeasurements(0.05, n_jobs=n_jobs).transform(maps), alone, rtol=1e-9)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_faults_name_the_sample(skin, n_jobs):
    good = skin.normals[0]
    for bad, cause in ((good[:4], "spans"), (good[..., ::-1], "BGR"), (good[..., 0], "shape")):
        with pytest.raises(ValueError, match=f"Sample 4: .*{cause}"):
            SkinMeasurements(n_jobs=n_jobs).transform([good] * 4 + [bad, good])


def test_marks_lie_on_the_true_pores_under_a_mask():
    skin = make_skin_patches(4, size=200, random_state=3)
    disc = np.hypot(*grid(200)) < 80
    (row,) = measure_regions(skin.normals[3], {"disc": disc}, 0.05, marks=True)
    truth = skin.pore_centers[3][np.hypot(*(skin.pore_centers[3] - 99.5).T) < 80]
    assert row["pore_count"] == pytest.approx(len(truth), rel=0.1)
    assert np.mean(spatial.KDTree(truth).query(row["pore_centers"])[0] < 3) > 0.9
    assert skin.height[3][*row["wrinkle_pixels"].T].mean() < -0.8 * skin.wrinkle_depth[3]
    assert row["wrinkle_depth"] == pytest.approx(skin.wrinkle_depth[3], rel=0.1)


def test_without_a_pixel_size_lengths_are_pixels(skin):
    mm, pixels = (measure_skin(skin.normals[3], size) for size in (0.05, None))
    assert pixels["sq"] == pytest.approx(mm["sq"] * 20)
    assert pixels["pore_density"] == pytest.approx(mm["pore_count"] / 154**2)


def test_a_plane_measures_nothing():
    assert_allclose(
        SkinMeasurements(0.1).transform(np.tile([0, 0.6, 0.8], (1, 16, 16, 1))), 0, atol=1e-6
    )


@pytest.mark.parametrize(
    "options", [{"pixel_size": 5e-5}, {"band": (2, 1)}, {"band": 2}, {"min_pore_depth": 0}]
)
def test_bad_parameters_are_refused(skin, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        SkinMeasurements(**options).fit(skin.normals)


@pytest.mark.parametrize("name", ["bark_willow_02", "concrete_layers_02"])
def test_height_follows_real_displacement_maps(data_dir, name):
    folder = data_dir / "normal_map_conventions"
    ours = band_pass(integrate_normals(folder / f"{name}_nor_gl_1k.jpg"), 2, 8)
    truth = band_pass(np.atleast_3d(read_image(folder / f"{name}_disp_1k.png"))[..., 0], 2, 8)
    assert np.corrcoef(ours.ravel(), truth.ravel())[0, 1] > 0.8


@pytest.mark.parametrize("space", ["tangent", "object"])
def test_real_wrinkles_are_rougher_than_real_smooth_skin(data_dir, space):
    boxes = [
        (850, 385, 1170, 440),
        (770, 630, 950, 740),
        (985, 610, 1065, 760),
        (900, 140, 1100, 230),
    ]
    path = data_dir / "face_normal_maps" / f"lps_normal_{space}_2k.jpg"
    rows = measure_regions(path, dict(zip("abcd", boxes, strict=True)), 0.2, band=(0.4, 1.6))
    first, second, pores, smooth = (row["sq"] for row in rows)
    assert min(first, second) > 1.5 * smooth
    assert pores > smooth


def test_random_grain_is_no_net_of_wrinkles():
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(200, 200)), 1.5)
    found = measure_skin(height_to_normals(0.008 * grain / grain.std(), 0.2), 0.2)
    assert found["wrinkle_density"] < 0.05


def test_crossing_wrinkles_are_measured_and_give_few_false_pores():
    x, y = grid(256, 0.05)
    first, second = (0.9 * x + 0.436 * y) % 3 - 1.5, (0.95 * y - 0.31 * x) % 2.5 - 1.25
    height = -0.1 * np.exp(-0.5 * (first / 0.15) ** 2) - 0.06 * np.exp(-0.5 * (second / 0.12) ** 2)
    found = measure_skin(height_to_normals(height, 0.05), 0.05)
    assert found["wrinkle_density"] == pytest.approx(1 / 3 + 1 / 2.5, rel=0.1)
    assert found["wrinkle_depth"] == pytest.approx(0.078, rel=0.1)
    assert found["pore_density"] < 0.1


@pytest.mark.parametrize("kind", ["ends", "crossings"])
def test_wrinkles_alone_give_few_pores(kind):
    x, y = grid(200, 0.05)
    first, second = (0.9 * x + 0.436 * y) % 2 - 1, (0.95 * y - 0.31 * x) % 2 - 1
    height = -0.1 * np.exp(-0.5 * (first / 0.13) ** 2)
    if kind == "ends":
        height *= np.clip(0.5 + np.sin(1.3 * y + 0.4 * x), 0, 1)
    else:
        height -= 0.1 * np.exp(-0.5 * (second / 0.13) ** 2)
    assert measure_skin(height_to_normals(height, 0.05), 0.05)["pore_count"] <= 4


def test_a_pore_counts_on_the_side_of_the_edge_where_its_centre_lies():
    x, y = grid(120, 0.05)
    centres = [(0, 0), (1, -1), (2.9, 1), (-1, -2.9), (3.06, -1), (0, 3.06), (-3.06, 0)]
    height = -0.04 * sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / 0.03) for a, b in centres)
    assert len(find_pores(height, 0.05).centers) == 4


def test_most_pores_little_deeper_than_the_grain_are_counted():
    skin = make_skin_patches(32, random_state=8)
    faint = np.flatnonzero(skin.pore == 2)
    found = sum(measure_skin(skin.normals[i], 0.05)["pore_count"] for i in faint)
    assert found == pytest.approx(skin.pore_count[faint].sum(), rel=0.15)


def test_a_pyramids_large_packs_are_measured_a_small_batch_at_a_time(monkeypatch):
    counts = []

    def count(_sizes, _in_pixels, packs):
        counts.append(len(packs[0].shapes))
        return np.zeros((counts[-1], 10))

    monkeypatch.setattr("skface.relief.measurements._measure_batch", count)
    flat = np.tile(np.float32([0, 0, 1]), (256, 64, 64, 1))
    SkinMeasurements().transform(GeodesicPyramid(1).transform(flat))
    assert counts == [64] * 4
