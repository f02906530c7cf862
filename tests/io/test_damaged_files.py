"""Cut, lying and scrambled files give a result or our own error, in bounded memory."""

import gzip
import json
import struct
import subprocess
import sys
import tracemalloc
import zlib

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.io import savemat

from skface.io import (
    read_image,
    read_landmarks,
    read_normal_map,
    read_scan,
    write_image,
    write_scan,
)
from skface.io.limits import MAX_PIXELS, MAX_VERTICES
from tests.io.scan_writers import FORMATS, dome, write

SCAN = dome(30.0)
NOISE = np.random.default_rng(0).integers(100, 156, (64, 64, 3), dtype=np.uint8)


def test_the_limits_are_above_real_use():
    assert MAX_PIXELS > 16384**2
    assert MAX_VERTICES > 20_000_000


# A list of points, cut at the end of a line, is a shorter list. OBJ has tests of its own.
@pytest.mark.parametrize("kind", [kind for kind in FORMATS if kind[:3] not in ("xyz", "obj")])
def test_a_cut_scan_is_refused(tmp_path, kind):
    path = write(kind, tmp_path, SCAN)
    whole = path.read_bytes()
    for length in np.linspace(0, len(whole) - 25, 25).astype(int):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=f"^{path.name}: "):
            read_scan(path, units="mm")


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "exr", "pfm", "ppm"])
def test_a_cut_picture_is_refused(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    write_image(path, NOISE / 255 if suffix in ("exr", "pfm") else NOISE)
    whole = path.read_bytes()
    for length in np.linspace(0, len(whole) - 25, 12).astype(int):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut short"):
            read_image(path)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_scan_or_companion_that_ends_in_zeros_is_refused(tmp_path, kind):
    path = write(kind, tmp_path, dome(8.0))
    for file in [path, *tmp_path.glob("*.bin"), *tmp_path.glob("*.png")]:
        whole = file.read_bytes()
        if len(whole) > 1024:
            # An odd length is not the end of a row.
            file.write_bytes(whole[: len(whole) // 96 * 48 + 23].ljust(len(whole), b"\0"))
            with pytest.raises(ValueError, match="cut short"):
                read_scan(path, units="mm")
            file.write_bytes(whole)
    assert len(read_scan(path, units="mm").vertices) > 100


def save_picture(path, pixels):
    if path.suffix == ".npy":
        np.save(path, pixels)
    elif path.suffix == ".mat":
        savemat(path, {"n": pixels}, do_compression=path.stem == "packed")
    elif path.stem == "pillow":
        Image.fromarray(pixels).save(path, lossless=True)
    else:
        write_image(path, pixels / 255 if path.suffix in (".exr", ".pfm") else pixels)


PICTURES = ["a.png", "a.jpg", "a.tif", "a.exr", "a.pfm", "a.ppm", "a.bmp", "a.npy", "a.mat"]
PICTURES += ["packed.mat", "pillow.tif", "pillow.tga", "pillow.webp"]


@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_that_ends_in_zeros_is_refused(tmp_path, name):
    save_picture(path := tmp_path / name, NOISE)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 3 // 5 + 7].ljust(len(whole), b"\0"))
    with pytest.raises(ValueError, match="cut short"):
        read_image(path)


@pytest.mark.parametrize("name", [name for name in PICTURES if name != "a.jpg"])
def test_a_black_background_is_no_cut(tmp_path, name):
    y, x = np.mgrid[:64, :61]
    shapes = [y < 40, y > 20, x < 30, x + 2 * y < 90, np.hypot(x - 30, y - 20) < 30, y < 0]
    edges = [(y < 62) & (x < 59), (y % 63 > 0) & (x % 60 > 0), (y < 63) | (x < 20)]
    for kept in shapes + edges:
        save_picture(path := tmp_path / name, NOISE[:, :61] * kept[..., None])
        np.testing.assert_array_equal(read_image(path)[..., 0] > 0, kept)


@pytest.mark.parametrize("name", ["a.jpg", "a.ppm", "a.bmp", "pillow.tif", "pillow.tga"])
def test_zeros_after_a_whole_picture_are_no_cut(tmp_path, name):
    save_picture(path := tmp_path / name, NOISE)
    expected = read_image(path)
    path.write_bytes(path.read_bytes() + bytes(20_001))
    np.testing.assert_array_equal(read_image(path), expected)


def test_black_rows_of_wide_integers_or_single_bits_are_no_cut(tmp_path):
    depth = np.where(np.arange(128)[:, None] < 100, np.arange(1, 129), 0)
    np.save(tmp_path / "a.npy", depth)
    Image.fromarray(depth > 0).save(tmp_path / "a.tif")
    for name in ("a.npy", "a.tif"):
        np.testing.assert_array_equal(read_image(tmp_path / name).squeeze() > 0, depth > 0)


@pytest.mark.parametrize("suffix", ["npy", "ply", "glb"])
def test_points_padded_with_rows_of_zeros_are_no_cut(tmp_path, suffix):
    points, path = np.random.default_rng(0).normal(size=(200, 3)), tmp_path / f"a.{suffix}"
    padded = np.vstack([points, np.zeros((56, 3))])
    np.save(path, padded) if suffix == "npy" else trimesh.PointCloud(padded).export(path)
    np.testing.assert_allclose(read_scan(path, units="mm").vertices[:200], points, 1e-6)


def test_black_last_colours_spare_triangles_and_a_blank_camera_are_no_cut(tmp_path):
    ball = trimesh.creation.icosphere(3, 90)
    ball.vertices += 1.1
    stl, ply = ball.export(file_type="stl"), ball.export(file_type="ply")
    ball.visual.vertex_colors = np.where(np.arange(642)[:, None] < 600, [9, 90, 200, 255], 0)
    camera = b"element camera 1\n" + b"".join(b"property float c%d\n" % k for k in range(21))
    files = {
        "a.glb": ball.export(file_type="glb"),
        "a.stl": stl[:80] + struct.pack("<I", 1289) + stl[84:] + bytes(9 * 50),
        "a.ply": ply.replace(b"end_header", camera + b"end_header") + bytes(4 * 21),
        "padded.ply": ply + bytes(300),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
        mesh = read_scan(tmp_path / name, units="mm")
        np.testing.assert_allclose(mesh.vertices[mesh.faces[:1280]], ball.triangles, atol=1e-4)


@pytest.mark.parametrize("head", ["name,x,y,z,note\na,1,2,3,ok", "name,x,y,z,\na,1,2,3,"])
def test_a_last_landmark_needs_no_note(tmp_path, head):
    (tmp_path / "a.csv").write_text(f"{head}\nb,4,5,6")
    assert read_landmarks(tmp_path / "a.csv").tolist() == [[1, 2, 3], [4, 5, 6]]


def test_an_ascii_ply_cut_within_its_last_index_is_refused(tmp_path):
    path = write("ply ascii", tmp_path, dome(8.0))
    path.write_bytes(path.read_bytes().rstrip()[:-1])
    with pytest.raises(ValueError, match="last index is incomplete"):
        read_scan(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "name,x,y,z\na,1,2,3\nb,4,5,6\nc"),
        ("a.csv", "a_x,a_y,a_z,b_x,b_y,b_z\n1,2,3"),
        ("a.csv", "x,y,z\n" + "1.250,2.125,3.375\n" * 3 + "1.250,2.125,3.3"),
        ("a.lm3", "3\n" + "a\n1.250 2.125 3.375\n" * 2 + "b\n1.250 2.125 3.37"),
        ("a.fcsv", "# CoordinateSystem = LPS\n1,1,2,3,0,0,0,1,1,1,0,a,,\n2,1,2,3"),
    ],
)
def test_landmarks_cut_within_a_line_are_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match="cut short"):
        read_landmarks(tmp_path / name)


def png(side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    chunks = [header, b"IDAT" + zlib.compress(bytes(1000)), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


def npy(*shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}".ljust(117) + "\n"
    return b"\x93NUMPY\x01\x00v\x00" + header.encode() + bytes(64)


def ply(vertices, faces=0, form="binary_little_endian"):
    return (
        f"ply\nformat {form} 1.0\nelement vertex {vertices}\nproperty float x\nproperty float y\n"
        f"property float z\nelement face {faces}\nproperty list int int vertex_indices\n"
        "end_header\n"
    ).encode() + b"1 2 3 4 5 6 7 8 9\n"


def glb(count=3, backed=True, nodes=({"mesh": 0},), **extra):
    accessor = {"componentType": 5126, "type": "VEC3", "count": count}
    tree = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": nodes,
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [accessor | {"bufferView": 0} if backed else accessor],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "buffers": [{"byteLength": 36}],
    }
    text = json.dumps(tree | extra).encode()
    text += b" " * (-len(text) % 4)
    body = struct.pack("<I4s", len(text), b"JSON") + text
    body += struct.pack("<I4s", 36, b"BIN") + np.eye(3, dtype="<f4").tobytes()
    return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


def abs_header(side):
    return b"%d rows\n%d columns\npixels (flag X Y Z):\n" % (side, side)


def doubling_vrml():
    steps = (f"DEF n{k + 1} Group {{ children [ USE n{k} USE n{k} ] }}\n" for k in range(60))
    return f"#VRML V2.0 utf8\nDEF n0 Group {{}}\n{''.join(steps)}".encode()


LIARS = [
    ("a.png", png(30_000), "limit|claims"),
    ("a.png", png(5_000), "damaged"),
    ("a.png", png(5_000)[:-12] + bytes(10**5), "end is missing"),
    ("a.pfm", b"PF\n30000 30000\n-1.0\n" + bytes(99), "limit"),
    ("a.pfm", b"PF\n16000 16000\n-1.0\n" + bytes(99), "too short"),
    ("a.npy", npy(30_000, 30_000, 3), "damaged"),
    ("a.npy", npy(2**40, 2**40), "damaged"),
    ("a.ply", ply(10**9), "limit"),
    ("a.ply", ply(-1), "damaged"),
    ("a.ply", ply(25_000_000), "damaged"),
    ("a.ply", ply(25_000_000, form="ascii"), "damaged"),
    ("a.ply", ply(1, 10**9), "limit"),
    ("a.ply", ply(1, 1), "damaged"),
    (
        "a.ply",
        ply(1, 1, "ascii").replace(b"_indices", b"").replace(b"4 5 6 7 8 9", b"3 0 0 0"),
        "no list",
    ),
    ("a.stl", bytes(80) + struct.pack("<I", 2**32 - 1) + bytes(50), "limit"),
    ("a.stl", bytes(80) + struct.pack("<I", 50_000_000) + bytes(50), "damaged"),
    ("a.glb", glb(10**9), "limit"),
    ("a.glb", glb(20_000_000), "damaged"),
    ("a.glb", glb(20_000_000, backed=False), "compressed"),
    ("a.glb", glb(extensionsRequired=["KHR_draco_mesh_compression"]), "without compression"),
    ("a.glb", glb(nodes=[{"mesh": 0, "children": [0]}]), "tree"),
    ("a.bnt", struct.pack("<HHdHI", 65535, 65535, 0, 0, 5), "limit"),
    ("a.bnt", struct.pack("<HHdHI", 5000, 5000, 0, 0, 125_000_000), "damaged"),
    ("a.abs", abs_header(10**6) + b"1 1", "limit"),
    ("a.abs", abs_header(5000) + b"1 1", "damaged"),
    ("a.abs.gz", gzip.compress(abs_header(2000) + bytes(2**21))[:-4] + b"\xff" * 4, "no end"),
    ("a.abs.gz", gzip.compress(abs_header(9)) + gzip.compress(b"0 " * 2**20) * 500, "more than"),
    ("a.abs.gz", gzip.compress(abs_header(5000)) + gzip.compress(b" " * 2**21) * 500, "more than"),
    ("a.wrl", doubling_vrml(), "limit"),
    ("a.wrl", b"#VRML V2.0\n" + b"Group {" * 5000 + b"}" * 5000, "limit"),
]


@pytest.mark.parametrize(("name", "content", "message"), LIARS, ids=[liar[0] for liar in LIARS])
def test_a_lying_header_is_refused_before_anything_of_its_size_is_made(
    tmp_path, name, content, message
):
    (tmp_path / name).write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            read_scan(tmp_path / name, units="mm")
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["a.ply", "a.abs", "a.abs.gz", "a.pts", "a.obj"])
def test_a_late_cut_in_a_large_text_is_found_without_parsing(tmp_path, name):
    head = ply(2050**2, form="ascii") if name == "a.ply" else abs_header(1800)
    text = (b"5000000\n" if name == "a.pts" else head) + b"1.5 2.5 3.5\n" * 4_000_000
    if name == "a.obj":
        text = b"v 1 2 3\n" * 2000 + b"f 1000 1001 1002\n" * 3_000_000 + b"f 1000 1001 100"
    (tmp_path / name).write_bytes(gzip.compress(text, 1) if name.endswith("gz") else text)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="cut short"):
            read_scan(tmp_path / name, units="mm")
        assert tracemalloc.get_traced_memory()[1] < len(text) / 10
    finally:
        tracemalloc.stop()


def test_a_damaged_type_code_that_crashes_scipy_is_refused(tmp_path):
    savemat(path := tmp_path / "a.mat", {"n": NOISE})
    true, false = (struct.pack("<II", code, NOISE.size) for code in (2, 0))
    path.write_bytes(path.read_bytes().replace(true, false, 1))
    with pytest.raises(ValueError, match="damaged"):
        read_normal_map(path)
    script = "import sys, scipy.io; scipy.io.loadmat(sys.argv[1])"
    theirs = subprocess.run([sys.executable, "-c", script, path], capture_output=True, cwd=tmp_path)
    if theirs.returncode in (0, 1):
        pytest.skip("SciPy survives this file now, and can take over from our own parser.")


def test_the_honest_glb_that_the_liars_start_from(tmp_path):
    (tmp_path / "a.glb").write_bytes(glb())
    np.testing.assert_array_equal(read_scan(tmp_path / "a.glb", units="mm").vertices, np.eye(3))


@pytest.mark.parametrize(("side", "message"), [(30_000, "limit|claims"), (16_000, "damaged")])
def test_lying_mat_and_jpeg_headers(tmp_path, side, message):
    savemat(tmp_path / "a.mat", {"n": NOISE})
    write_image(tmp_path / "a.jpg", NOISE)
    for name, layout in (("a.mat", "<ii"), ("a.jpg", ">HH")):
        true, false = (struct.pack(layout, n, n) for n in (64, side))
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(true, false, 1))
        with pytest.raises(ValueError, match=message):
            read_normal_map(tmp_path / name)


SPLICES = [
    b"-1",
    b"0",
    b"1e999",
    b"nan",
    b"99999999999",
    b"\n",
    b" ",
    b"/",
    b"{",
    b"}",
    b"\xff" * 4,
]


def scramble(whole, rng):
    data = bytearray(whole)
    for _ in range(rng.integers(1, 4)):
        # Most of the structure is near the beginning.
        at = int(rng.random() ** 2 * len(data))
        span = int(rng.integers(1, 12))
        match rng.integers(4):
            case 0:
                data[at : at + 1] = rng.bytes(1)
            case 1:
                del data[at : at + span]
            case 2:
                splice = SPLICES[rng.integers(len(SPLICES))]
                data[at : at + len(splice)] = splice
            case 3:
                other = rng.integers(len(data))
                data[at:at] = data[other : other + span]
    return data


def fuzz(path, rounds, seed=0):
    whole, rng, refused = path.read_bytes(), np.random.default_rng(seed), 0
    for _ in range(rounds):
        path.write_bytes(scramble(whole, rng))
        try:
            read_scan(path, units="mm")
        except ValueError as error:
            # Ours name the file, and are sentences; NumPy's own are not.
            assert str(error).startswith(f"{path.name}: ") and str(error).endswith("."), error
            refused += 1
    return refused


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [*FORMATS, "written"])
def test_a_scrambled_file_gives_a_result_or_our_own_error(tmp_path, kind):
    if kind == "written":
        write_scan(path := tmp_path / "a.ply", SCAN)
    else:
        path = write(kind, tmp_path, SCAN)
    assert fuzz(path, 100) > 0
