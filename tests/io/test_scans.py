import gzip
import json
import pickle
import struct

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from skface.geometry import Mesh, RangeScan
from skface.io import ScanFile, is_scan_file, read_scan, write_image, write_scan
from tests.io.scan_writers import (
    FORMATS,
    abs_text,
    by_trimesh,
    dome,
    grid_of,
    lines,
    mesh_of,
    uv_of,
    write,
)

SCAN = dome()
MESH = mesh_of(SCAN)
RED, BLUE = [255, 0, 0], [0, 0, 255]


def assert_is_the_head(mesh, color=True, faces=True):
    distance, nearest = KDTree(MESH.vertices).query(mesh.vertices * mesh.unit)
    assert distance.max() < 1e-3
    assert sorted(nearest) == list(range(len(MESH.vertices)))
    if color:
        np.testing.assert_array_equal(mesh.color, MESH.color[nearest])
    if faces:
        assert sorted(nearest[mesh.faces].tolist()) == sorted(MESH.faces.tolist())


@pytest.mark.parametrize("kind", FORMATS)
def test_one_head_in_every_format_with_upper_case_endings_in_an_awkward_folder(tmp_path, kind):
    (folder := tmp_path / "Zoë Müller 顔 (2)").mkdir()
    path = write(kind, folder, SCAN)
    is_cloud = "cloud" in kind or kind in ("xyz", "npy", "mat")
    mesh = read_scan(str(path))
    assert_is_the_head(mesh, "stl" not in kind, not is_cloud)
    assert mesh.unit == FORMATS[kind][1].get("unit", 1)
    assert (mesh.faces is None) == is_cloud
    assert read_scan(path, color=False).color is None

    def shout(file):
        stem, _, ending = file.name.partition(".")
        return file.with_name(f"{stem}.{ending.upper()}")

    for file in list(folder.iterdir()):
        file.rename(shout(file))
    assert_is_the_head(read_scan(shout(path)), "stl" not in kind, not is_cloud)
    assert [file for file in folder.iterdir() if is_scan_file(file)] == [shout(path)]


@pytest.mark.parametrize(
    "kind", ["abs", "vrml 1", "vrml 2", "obj", "ply ascii", "stl ascii", "xyz"]
)
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(b"\r", b"").replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\r", b"").replace(b"\n", b"\r"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b" ", b" \t "),
        lambda text: text.replace(b"\n", b" \n\n  "),
        bytes.rstrip,
    ],
    ids=["crlf", "cr", "bom", "tabs", "blank lines", "no last line feed"],
)
def test_text_formats_as_editors_save_them(tmp_path, kind, resave):
    path = write(kind, tmp_path, SCAN)
    path.write_bytes(resave(path.read_bytes()))
    assert_is_the_head(read_scan(path), "stl" not in kind, kind != "xyz")


@pytest.mark.parametrize(
    ("head", "template", "columns", "decimal"),
    [
        ("x,y,z,red,green,blue\n", "%.3f,%.3f,%.3f,%d,%d,%d", "xyzrgb", "."),
        ("", "%.3f, %.3f, %.3f, %d, %d, %d", "xyzrgb", "."),
        ("Scan 12\n\nX (mm);Y (mm);Z (mm);R;G;B\n", "%.3f;%.3f;%.3f;%d;%d;%d", "xyzrgb", ","),
        ("", "%.3f\t%.3f\t%.3f\t%d\t%d\t%d", "xyzrgb", ","),
        ("", '"%.3f","%.3f","%.3f","%d","%d","%d"', "xyzrgb", "."),
        ("", '"%.3f","%.3f","%.3f",%d,%d,%d', "xyzrgb", ","),
        ("//B G R Z Y X\n", "%d %d %d %.3f %.3f %.3f", "bgrzyx", "."),
        ("# b g r z y x\n", "%d %d %d %.3f %.3f %.3f", "bgrzyx", "."),
        (",z,y,x,r,g,b\n", "%d,%.3f,%.3f,%.3f,%d,%d,%d", "izyxrgb", "."),
        (f"{len(MESH.vertices)}\n", "%.3f %.3f %.3f -1200 %d %d %d", "xyzrgb", "."),
        ("", "%.3f %.3f %.3f %d %d %d 255", "xyzrgb", "."),
        ("", "%.6e %.6e %.6e 0 0.6 0.8 %d %d %d", "xyzrgb", "."),
        ("", "%d %.3f %.3f %.3f %d %d %d", "ixyzrgb", "."),
    ],
)
def test_text_clouds_as_programs_and_spreadsheets_save_them(
    tmp_path, head, template, columns, decimal
):
    table = np.column_stack([MESH.vertices, MESH.color, np.arange(len(MESH.color))])
    body = lines(template, table[:, ["xyzrgbi".index(c) for c in columns]])
    (path := tmp_path / "head.csv").write_text(head + body.replace(".", decimal))
    assert_is_the_head(read_scan(path), faces=False)


def test_a_clouds_normals_are_not_colour_and_its_empty_pixels_are_not_points(tmp_path):
    normals = np.abs(MESH.vertices) / np.linalg.norm(MESH.vertices, axis=1, keepdims=True)
    rows = np.vstack([np.hstack([MESH.vertices, normals]), np.zeros((9, 6)), [[np.nan] * 6]])
    np.savetxt(tmp_path / "head.xyz", rows)
    mesh = read_scan(tmp_path / "head.xyz")
    assert_is_the_head(mesh, color=False, faces=False)
    assert mesh.color is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"1 2 3\n4 5\n6 7 8\n", r"Line 2 \('4 5'\) does not have 3"),
        (b"1 2 3\n\n4 five 6\n", r"Line 3 \('4 five 6'\) has text"),
        (b"3\n1 2 3\n4 5 6\n", "announces 3 points"),
        ("1 2 3\n".encode("utf-16"), "UTF-8"),
        (b"1.50 2.50 3.50\n" * 30 + b"1.50 2.50 3.", "last number is incomplete"),
        (b"1.5 2.25 3\n1 2 3\n" * 30 + b"1.50 2.50", "last line is incomplete"),
        (b"x,y,z\n1,n/a,3\n4,5,6\n", "Line 2 .* has text"),
        (b"x,y,z\n1,,3\n4,5,6\n", "Line 2 .* x, y and z"),
        (b'1,2,"1,300.5"\n', "thousands"),
        (b"x,y,z\n1,5,2,5,3,5\n4,5,5,5,6,5\n", "more than the 3 named"),
        (b"x,y,z\nabout 1.5,2,3\n4,5,6\n7,8,9\n", "Line 2 .* has text"),
        (b"1,2,3\n#DIV/0!,5,6\n7,8,9\n", "holds #DIV/0!"),
        (b"1,2,3\nNaN,5,6\n7,8,9\n", "lacks x or y"),
        (b"only words in here\n", "one point a line"),
    ],
)
def test_a_faulty_cloud_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "head.xyz").write_bytes(text)
    with pytest.raises(ValueError, match=message):
        read_scan(tmp_path / "head.xyz", units="mm")


@pytest.mark.parametrize("unit", [50, 25.4, 100, 0.1])
def test_a_size_that_is_no_head_asks_for_units(tmp_path, unit):
    path = by_trimesh(tmp_path, SCAN, "head.ply", unit=unit)
    with pytest.raises(ValueError, match=r"head\.ply: .*pass units="):
        read_scan(path)
    assert_is_the_head(read_scan(path, units=unit))


def test_units_ignore_stray_points_and_refuse_a_whole_body(tmp_path):
    fine = mesh_of(dome(2.0)).vertices
    np.save(tmp_path / "head.npy", np.vstack([[[9e3, 9e3, 9e3]], fine / 10]))
    assert read_scan(tmp_path / "head.npy").unit == 10
    np.save(tmp_path / "body.npy", fine / np.ptp(fine, axis=0) * [50, 175, 30])
    with pytest.raises(ValueError, match="pass units="):
        read_scan(tmp_path / "body.npy")


@pytest.mark.parametrize(
    "options", [{"units": "feet"}, {"units": -1}, {"depth_scale": 0}, {"pixel_size": "1"}]
)
def test_bad_options_say_what_to_pass(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} is .*; pass"):
        read_scan("head.ply", **options)


def test_missing_files_folders_and_unknown_endings(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"head\.ply"):
        read_scan(tmp_path / "head.ply")
    with pytest.raises(ValueError, match="not a file"):
        read_scan(tmp_path)
    (tmp_path / "head.fbx").write_text("?")
    with pytest.raises(ValueError, match=r"pass \.abs"):
        read_scan(tmp_path / "head.fbx")


def test_gltf_reads_only_the_files_beside_it(tmp_path):
    (folder := tmp_path / "scan").mkdir()
    path = write("gltf texture", folder, SCAN)
    tree = json.loads(path.read_text())
    buffer = tree["buffers"][0]
    moved = (folder / buffer["uri"]).rename(folder / "my head.bin")
    buffer["uri"] = "my%20head.bin"
    path.write_text(json.dumps(tree))
    assert_is_the_head(read_scan(path))
    moved.write_bytes(moved.read_bytes()[:-4])
    with pytest.raises(ValueError, match="cut short"):
        read_scan(path)
    outside = moved.rename(tmp_path / "outside.bin")
    for buffer["uri"] in ("../outside.bin", str(outside), outside.as_uri()):
        path.write_text(json.dumps(tree))
        with pytest.raises(ValueError, match="not beside the file"):
            read_scan(path)


@pytest.mark.parametrize("red", ["1.0004 -0.0001 0", "255 0 0", "65535 0 0"])
def test_vertex_colours_in_any_range(tmp_path, red):
    (tmp_path / "a.obj").write_text(f"v 0 0 0 {red}\nv 1 1 1 0 0 0\n")
    assert read_scan(tmp_path / "a.obj", units="mm").color.tolist() == [RED, [0, 0, 0]]


def test_a_missing_texture_gives_no_colour_and_color_replaces_it(tmp_path):
    path = by_trimesh(tmp_path, SCAN, "head.obj", textured=True)
    texture = next(tmp_path.glob("*.png")).rename(tmp_path / "elsewhere.png")
    assert read_scan(path).color is None
    for color in (texture, SCAN.color, MESH.color):
        assert_is_the_head(read_scan(path, color=color))
    with pytest.raises(ValueError, match="no texture coordinates"):
        read_scan(by_trimesh(tmp_path, SCAN, "head.stl"), color=texture)
    texture.rename(tmp_path / "head.png")
    assert_is_the_head(read_scan(path))


@pytest.mark.parametrize("form", ["ascii", "binary_little_endian", "binary_big_endian"])
@pytest.mark.parametrize("polygons", [[[0, 1, 2], [1, 3, 4, 2]], [[1, 3, 4, 2], [0, 1, 2]]])
def test_ply_with_mixed_polygons_and_face_colours(tmp_path, form, polygons):
    header = (
        f"ply\nformat {form} 1.0\nelement vertex 5\nproperty double z\nproperty short y\n"
        "property float x\nelement face 2\nproperty list ushort int vertex_index\n"
        "property uchar red\nproperty uchar green\nproperty uchar blue\n"
        "element edge 1\nproperty int a\nend_header\n"
    )
    records = [("dhf", [k / 2, -k, k]) for k in range(5)]
    records += [(f"H{len(p)}i3B", [len(p), *p, *(RED if 0 in p else BLUE)]) for p in polygons]
    body = b"".join(
        f"{' '.join(map(str, values))}\n".encode()
        if form == "ascii"
        else struct.pack("><"["little" in form] + codes, *values)
        for codes, values in [*records, ("i", [7])]
    )
    (tmp_path / "a.ply").write_bytes(header.encode() + body)
    mesh = read_scan(tmp_path / "a.ply", units="mm")
    assert mesh.vertices[3].tolist() == [3, -3, 1.5]
    assert sorted(mesh.faces.tolist()) == [[0, 1, 2], [1, 3, 4], [1, 4, 2]]
    assert mesh.color[[0, 4]].tolist() == [RED, BLUE]
    if form != "ascii":
        # The reason for our own parser: once trimesh reads this, it can take over.
        with pytest.raises(ValueError, match="unexpected length"):
            trimesh.load(tmp_path / "a.ply")


def test_ply_textured_as_meshlab_writes_it(tmp_path):
    Image.fromarray(SCAN.color).save(tmp_path / "skin.png")
    corners = np.hstack([MESH.faces, uv_of(SCAN)[MESH.faces].reshape(-1, 6)])
    (tmp_path / "a.ply").write_text(
        f"ply\nformat ascii 1.0\ncomment TextureFile skin.png\nelement vertex {len(MESH.color)}\n"
        f"property float x\nproperty float y\nproperty float z\nelement face {len(corners)}\n"
        "property list uchar int vertex_indices\nproperty list uchar float texcoord\nend_header\n"
        + lines("%f %f %f", MESH.vertices)
        + lines("3 %d %d %d 6" + " %f" * 6, corners)
    )
    assert_is_the_head(read_scan(tmp_path / "a.ply"))


@pytest.mark.parametrize("member", [3, 1000, 10**7])
def test_an_abs_file_in_many_pieces_and_gzip_members(tmp_path, member):
    scan = dome(12.0 if member < 10**7 else 1.0)
    text = abs_text(grid_of(scan))
    members = [gzip.compress(text[at : at + member], 1) for at in range(0, len(text), member)]
    (tmp_path / "a.abs.gz").write_bytes(b"".join(members) + bytes(8))
    np.testing.assert_allclose(read_scan(tmp_path / "a.abs.gz").vertices, mesh_of(scan).vertices)


def test_a_binary_stl_may_begin_with_solid_and_end_with_padding(tmp_path):
    path = by_trimesh(tmp_path, SCAN, "head.stl")
    path.write_bytes(b"solid head".ljust(80) + path.read_bytes()[80:] + bytes(2))
    assert_is_the_head(read_scan(path), color=False)


@pytest.mark.parametrize("count", [1, 40, 3000])
def test_stl_corners_are_joined_in_the_order_of_their_first_use(tmp_path, count):
    # Points of a lattice share two coordinates with many others, and -0 is 0.
    rng = np.random.default_rng(count)
    corners = rng.integers(12, size=(3 * count, 3)) * rng.choice([-0.25, 0.25], (3 * count, 3))
    soup = trimesh.Trimesh(corners, np.arange(3 * count).reshape(-1, 3), process=False)
    soup.export(tmp_path / "a.stl")
    mesh = read_scan(tmp_path / "a.stl", units="mm")
    np.testing.assert_array_equal(mesh.vertices, [*dict.fromkeys(map(tuple, corners))])
    np.testing.assert_array_equal(mesh.vertices[mesh.faces.ravel()], corners)


def test_an_ascii_stl_of_two_solids_in_capitals_with_decimal_commas(tmp_path, caplog):
    facet = "FACET NORMAL -1.#IND 0 1\nOUTER LOOP\nVERTEX 0 0 0\nVERTEX 1,5 0 0\nVERTEX 0 {} 0\n"
    solid = f"SOLID Zoë\n{facet}ENDLOOP\nENDFACET\nEND SOLID Zoë\n"
    (tmp_path / "a.stl").write_text(solid.format(1) + solid.format(-1), "cp1252")
    mesh = read_scan(tmp_path / "a.stl", units="mm")
    assert mesh.vertices.tolist() == [[0, 0, 0], [1.5, 0, 0], [0, 1, 0], [0, -1, 0]]
    assert mesh.faces.tolist() == [[0, 1, 2], [0, 1, 3]]
    assert not caplog.records


def test_glb_parts_stand_where_their_nodes_put_them(tmp_path):
    part = trimesh.Trimesh(np.eye(3), [[0, 1, 2]], vertex_colors=[RED, BLUE, RED])
    turn = trimesh.transformations.rotation_matrix(np.pi / 2, [0, 0, 1])
    scene = trimesh.Scene()
    scene.graph.update("parent", matrix=turn)
    scene.add_geometry(part, parent_node_name="parent", transform=np.diag([2.0, 2, 2, 1]))
    scene.add_geometry(part.copy(), transform=trimesh.transformations.translation_matrix([9, 0, 0]))
    scene.export(tmp_path / "a.glb")
    mesh = read_scan(tmp_path / "a.glb", units="mm")
    expected = [[[0, 2, 0], [-2, 0, 0], [0, 0, 2]], [[10, 0, 0], [9, 1, 0], [9, 0, 1]]]
    assert sorted(mesh.vertices[mesh.faces].round(6).tolist()) == expected
    assert mesh.color.tolist() == [RED, BLUE, RED] * 2


def test_vrml_2_transforms_reuse_and_colours_of_faces(tmp_path):
    (tmp_path / "a.wrl").write_text(
        """#VRML V2.0 utf8
        WorldInfo { title "a } brace # and \\" quote" }
        DEF part Shape { geometry IndexedFaceSet {
          coord Coordinate { point [ 1 0 0, 0 1e0 0 # a remark {
            0 0 1, 1 1 1 ] }
          color Color { color [ 1 0 0, 0 0 1 ] } colorPerVertex FALSE colorIndex [ 1 0 ]
          coordIndex [ 0 1 2 -1 1 2 3 ] } }
        Switch { whichChoice -1 choice USE part }
        Transform { children [ Transform { scale 2 3 4 children USE part } ]
          rotation 1 2 3 0.7 center 1 0 0 translation 5 6 7 }"""
    )
    mesh = read_scan(tmp_path / "a.wrl", units="mm")
    points = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]])
    turn = Rotation.from_rotvec(0.7 * np.array([1, 2, 3]) / 14**0.5)
    moved = turn.apply(points * [2, 3, 4] - [1, 0, 0]) + np.array([6, 6, 7])
    np.testing.assert_allclose(mesh.vertices, np.vstack([points, moved]))
    assert mesh.faces.tolist() == [[0, 1, 2], [1, 2, 3], [4, 5, 6], [5, 6, 7]]
    assert mesh.color[[0, 3]].tolist() == [BLUE, RED]


def test_vrml_1_transforms_hold_until_their_separator_ends(tmp_path):
    (tmp_path / "a.wrl").write_text(
        """#VRML V1.0 ascii
        Separator { Coordinate3 { point [ 1 0 0, 0 1 0 ] }
          Separator { MatrixTransform { matrix 1 0 0 0  0 1 0 0  0 0 1 0  7 0 0 1 }
            Scale { scaleFactor 2 2 2 } PointSet {} }
          PointSet {} }"""
    )
    vertices = read_scan(tmp_path / "a.wrl", units="mm").vertices
    assert vertices.tolist() == [[9, 0, 0], [7, 2, 0], [1, 0, 0], [0, 1, 0]]


def test_written_scans_read_back_with_no_options(tmp_path):
    view = Rotation.from_rotvec([0.1, 0.2, 0.3]).as_matrix()
    for faces, color in ((MESH.faces, MESH.color), (None, None)):
        mesh = Mesh(MESH.vertices / 50, faces, color, unit=50, view=view)
        write_scan(tmp_path / "mesh é.PLY", mesh)
        back = read_scan(tmp_path / "mesh é.PLY", units="cm")
        for name in ("vertices", "faces", "color", "unit", "view"):
            np.testing.assert_array_equal(getattr(back, name), getattr(mesh, name))
    scan = RangeScan(SCAN.height, SCAN.color, 0.3, (-1.7, 20.1))
    write_scan(tmp_path / "scan.ply", scan)
    back, surface = read_scan(tmp_path / "scan.ply"), ~np.isnan(scan.height)
    np.testing.assert_array_equal(back.height, scan.height)
    np.testing.assert_array_equal(back.color[surface], scan.color[surface])
    assert (back.spacing, back.origin) == (scan.spacing, scan.origin)
    other = trimesh.load(tmp_path / "scan.ply", process=False)
    np.testing.assert_array_equal(other.vertices, mesh_of(scan).vertices)
    np.testing.assert_array_equal(other.faces, mesh_of(scan).faces)
    with pytest.raises(ValueError, match=r"ends with \.ply"):
        write_scan(tmp_path / "scan.obj", scan)


def test_a_scan_file_pickles_with_its_options(tmp_path):
    path = by_trimesh(tmp_path, SCAN, "head.ply", unit=50)
    lazy = pickle.loads(pickle.dumps(ScanFile(path, units=50)))
    assert str(lazy) == str(path)
    assert_is_the_head(lazy.load())


def test_which_pictures_in_a_folder_are_scans(tmp_path):
    grey, color = np.ones((2, 2), np.uint8), np.ones((2, 2, 3), np.uint8)
    scans = {"a.png": grey, "rgb_camera_depth.png": color, "Colorado.png": grey}
    others = {"b.png": color, "1_Portrait.png": grey, "depth_mask.png": grey, "._a.png": grey}
    for name, pixels in (scans | others).items():
        write_image(tmp_path / name, pixels)
    assert {file.name for file in tmp_path.iterdir() if is_scan_file(file)} == set(scans)


@pytest.mark.parametrize(
    ("name", "unit", "has_color"),
    [
        ("james/james.obj", 1, True),
        ("tu_berlin/head.ply", 1, False),
        ("fran/fran_cut.glb", 1e3, True),
    ],
)
def test_real_heads_agree_with_trimesh(data_dir, name, unit, has_color):
    mesh = read_scan(data_dir / "heads" / name)
    other = trimesh.load_mesh(data_dir / "heads" / name, process=False)
    np.testing.assert_allclose(mesh.vertices[mesh.faces], other.triangles, atol=1e-5)
    assert (mesh.unit, mesh.color is not None) == (unit, has_color)
    if has_color:
        theirs = other.visual.material.to_color(other.visual.uv)[other.faces, :3]
        assert np.abs(mesh.color[mesh.faces] - theirs.astype(int)).mean() < 4


def test_the_real_head_in_odd_units_asks_for_them(data_dir):
    path = data_dir / "heads/lee_perry_smith/LeePerrySmith.glb"
    with pytest.raises(ValueError, match="pass units="):
        read_scan(path)
    mesh = read_scan(path, units=50, color=path.with_name("color.jpg"))
    front = mesh.vertices[:, 2].argmax()
    np.testing.assert_allclose(mesh.vertices[front], [-0.09, 1.10, 2.59], atol=0.01)
    assert mesh.color[front, 0] > mesh.color[front, 2]
