"""Normal maps whose numbers span more than eight bits, or carry a scale."""

import numpy as np
import pytest
import tifffile

from skface.io import read_image, read_normal_map, write_image
from tests.io.test_normal_maps import NORMALS, encode


@pytest.mark.parametrize("values", [NORMALS, (NORMALS + 1) / 2])
@pytest.mark.parametrize("scale", [2, 0.5, 1 / 256])
@pytest.mark.parametrize("applied", [False, True])
def test_a_pfm_with_a_scale(tmp_path, values, scale, applied):
    stored = values[::-1] / (scale if applied else 1)
    (tmp_path / "a.pfm").write_bytes(b"PF\n96 96\n%r\n" % -scale + stored.astype("<f4").tobytes())
    np.testing.assert_allclose(read_normal_map(tmp_path / "a.pfm"), NORMALS, atol=1e-6)


def test_thirty_two_bit_levels(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", encode(NORMALS, np.uint32), photometric="rgb")
    assert read_image(tmp_path / "a.tif").dtype == np.uint32
    np.testing.assert_allclose(read_normal_map(tmp_path / "a.tif"), NORMALS, atol=1e-6)


def test_sixteen_bits_are_kept(tmp_path):
    write_image(
        tmp_path / "a.png", np.array([[[32768, 32768, 65535], [32800, 32768, 65535]]], np.uint16)
    )
    normals = read_normal_map(tmp_path / "a.png")
    np.testing.assert_allclose(normals[0, :, 0], [1 / 65535, 65 / 65535], atol=1e-6)
