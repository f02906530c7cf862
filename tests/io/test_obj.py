"""OBJ files: what they may hold, and telling cut ones from whole ones."""

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from skface.io import obj_lines, read_scan
from tests.io.scan_writers import by_trimesh, dome, lines, mesh_of

RED, BLUE = [255, 0, 0], [0, 0, 255]
DOME = mesh_of(dome(5.0))
BALL = trimesh.creation.icosphere(4, 90)


@pytest.fixture
def read(tmp_path):
    def save_and_read(text):
        (tmp_path / "a.obj").write_bytes(text.encode())
        return read_scan(tmp_path / "a.obj", units="mm")

    return save_and_read


def plain(vertices, faces):
    return lines("v %.4f %.4f %.4f", vertices) + lines("f %d %d %d", np.add(faces, 1))


def cuts(text, shares):
    """Give the text up to the last line end before each share of it."""
    return [text[: text.rindex("\n", 0, int(share * len(text))) + 1] for share in shares]


def test_obj_polygons_backward_indices_and_two_materials(tmp_path):
    Image.new("RGB", (2, 2), "red").save(tmp_path / "left side.png")
    Image.new("RGB", (2, 2), "blue").save(tmp_path / "b.png")
    (tmp_path / "my scan.mtl").write_text(
        "newmtl a\nmap_Kd -s 1 1 1 -clamp on left side.png\nnewmtl b\nmap_Kd C:\\scans\\b.png\n"
    )
    (tmp_path / "a.obj").write_text(
        "mtllib my scan.mtl\n# usemtl b\nv 0 0 0\nv 1,5 0 0\nv 1 1 0\nv 0 1 0 # corner\n"
        "vt .5 .5\nvn 0 0 1\nusemtl a\nf -4/1/1 -3/1/1 \\\n-2/1/1 -1/1/1\n"
        "g other\nv 5 0 0\nv 6 0 0\nv 6 1 0\nusemtl b\nf -3/-1 -2/1 7/1\nf 1//1 2//1 5//1\n"
    )
    mesh = read_scan(tmp_path / "a.obj", units="mm")
    assert mesh.vertices[1].tolist() == [1.5, 0, 0]
    points = np.array([[0, 0], [1.5, 0], [1, 1], [0, 1], [5, 0], [6, 0], [6, 1]])
    triangles = points[[[0, 1, 2], [0, 2, 3], [4, 5, 6], [0, 1, 4]]]
    np.testing.assert_array_equal(mesh.vertices[mesh.faces, :2], triangles)
    assert mesh.color[mesh.faces].tolist() == [[RED] * 3] * 2 + [[BLUE] * 3] * 2


def test_obj_objects_with_backward_indices_keep_their_vertices_in_order(tmp_path):
    part = "o part\nv {0} 0 0\nv {0} 1 0\nv {0} 0 1\nvn 1 0 0\nf -3//-1 -2//-1 -1//-1\n"
    (tmp_path / "a.obj").write_text(part.format(1) + "v 9 9 9\n" + part.format(2))
    mesh = read_scan(tmp_path / "a.obj", units="mm")
    assert mesh.vertices[:, 0].tolist() == [1, 1, 1, 9, 2, 2, 2]
    assert mesh.faces.tolist() == [[0, 1, 2], [4, 5, 6]]


@pytest.mark.parametrize("bare", ["1 2 4", "1//1 2//1 4//1"])
@pytest.mark.parametrize("normal", ["", "/1"])
def test_obj_seams_and_faces_without_texture_coordinates(tmp_path, bare, normal):
    Image.fromarray(np.uint8([[RED, [0, 255, 0], BLUE]])).save(tmp_path / "a.png")
    (tmp_path / "a.obj").write_text(
        "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 1 0\nvt .1 .5\nvt .5 .5\nvt .9 .5\nvn 0 0 1\n"
        f"f 1/1* 2/1* 3/1*\nf 3/3* 4/3* 2/3*\nf {bare}\n".replace("*", normal)
    )
    mesh = read_scan(tmp_path / "a.obj", units="mm")
    assert mesh.color[mesh.faces[:2]].tolist() == [[RED] * 3, [BLUE] * 3]
    assert len(mesh.faces) == 3


@given(
    st.integers(0, 999),
    st.sampled_from(["{v}", "{v}/{t}", "{v}//{n}", "{v}/{t}/{n}"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([3, 4]),
    st.sampled_from([50, 2**19]),
)
def test_triangles_and_colours_agree_with_trimesh(tmp_path_factory, seed, form, end, sides, piece):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("obj") / "a.obj"
    text = lines(
        "v %.6e %.3f %r %.1f %.1f %.1f", np.c_[rng.normal(size=(9, 3)), np.eye(3)[[0, 1, 2] * 3]]
    )
    text += lines("vt %f %f", rng.random((5, 2))) + "vn 0 0 1\n" * 4 + "g part\ns off\n"
    for _ in range(12):
        points = rng.permutation(9)[:sides] + 1
        corners = (form.format(v=v, t=rng.integers(1, 6), n=rng.integers(1, 5)) for v in points)
        text += "f " + rng.choice([" ", " \\\n"]).join(corners) + "\n"
    path.write_bytes(f"{text}# done\n".replace("\n", end).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(obj_lines, "_PIECE", piece)
        mesh = read_scan(path, units="mm")
    other = trimesh.load_mesh(path, process=False)

    def unordered(triangles):
        return sorted(sorted(corners) for corners in triangles.round(9).tolist())

    assert unordered(mesh.vertices[mesh.faces]) == unordered(other.triangles)
    if "t" not in form:
        theirs = np.c_[other.vertices, other.visual.vertex_colors[:, :3]][other.faces]
        assert unordered(np.c_[mesh.vertices, mesh.color][mesh.faces]) == unordered(theirs)


def test_materials_backward_indices_and_line_numbers_carry_across_pieces(
    read, tmp_path, monkeypatch
):
    monkeypatch.setattr(obj_lines, "_PIECE", 7)
    for name in ("red", "blue"):
        Image.new("RGB", (2, 2), name).save(tmp_path / f"{name}.png")
    (tmp_path / "a.mtl").write_text("newmtl Skin\nmap_Kd red.png\nnewmtl skin\nmap_Kd blue.png\n")
    part = "usemtl {}\nv {x} 0 0\nv {x} 1 0\nv {x} 0 1\nvt .5 .5\nf -3/-1/ -2/-1/ -1/-1/\n"
    text = "".join(part.format(name, x=x) for x, name in enumerate(["skin", "Skin", "skin"]))
    mesh = read(text)
    assert mesh.vertices[mesh.faces, 0].tolist() == [[0] * 3, [1] * 3, [2] * 3]
    assert mesh.color[mesh.faces[:, 0]].tolist() == [BLUE, RED, BLUE]
    with pytest.raises(ValueError, match=r"Line 19 \('v 1 two 3'\) has text"):
        read(text + "v 1 two 3\n")


@pytest.mark.parametrize(
    "text",
    [
        "v 1 2 3\nv 4 5",
        "v 1 2 3\nv 4 5 6\nvt 0 0\n",
        "v 1 2 3\nf 1 1 1\nf 1 1",
        "v 1 2 3\nvt 0 0\nf 1/1 1/1 1/1\nf 1/1 1/1 1",
        "# Faces: 2\nv 1 2 3\nf 1 1 1",
        "v 1 2 3\nf 1 1 2\n",
        "v 1 2 3\nf 1 0 1\n",
        "v 1 2 3\nf 1 1 -2\nv 4 5 6\n",
        "v 1 2 3\nf 1 1\nf 1 1 1\n",
        "v 1 2 3\nv 4 five 6\nf 1 1 1\n",
        "v 1 2 3\nvt 0 0\nf 1/1 1/1 1/2\n",
        "v 1 2 3\nv 4 5 6",
        "v 1.00 2.00 3.00\n" * 30 + "f 1 2 3",
    ],
)
def test_a_cut_obj_is_refused(tmp_path, text):
    (tmp_path / "a.obj").write_text("mtllib a.mtl\n" + text)
    with pytest.raises(ValueError, match="export"):
        read_scan(tmp_path / "a.obj", units="mm")


def test_an_obj_cut_within_a_vertexs_colour_is_refused(tmp_path):
    (tmp_path / "a.obj").write_text("v 1 2 3 9 9 9\nv 4 5 6 9")
    with pytest.raises(ValueError, match="last vertex is incomplete"):
        read_scan(tmp_path / "a.obj", units="mm")


@pytest.mark.parametrize(
    ("head", "foot"),
    [
        ("# OBJ File Generated by Meshlab\n# Vertices: {v}\n# Faces: {f}\n", "\n# End of File\n"),
        ("# number of vertices: {v}\n# number of triangles: {f}\n", ""),
        ("# {v} vertices, {f} faces\n", ""),
        ("# 3ds Max Wavefront OBJ Exporter v0.97b\n", "# {f} faces\n\n"),
        ("# https://github.com/mikedh/trimesh\n", "\n"),
    ],
)
def test_a_cut_at_a_line_end_is_refused_where_a_comment_promises_more(read, head, foot):
    counts = {"v": len(BALL.vertices), "f": len(BALL.faces)}
    text = head.format(**counts) + plain(BALL.vertices, BALL.faces) + foot.format(**counts)
    assert len(read(text).faces) == len(BALL.faces)
    for part in cuts(text, np.linspace(0.1, 0.99, 14)):
        with pytest.raises(ValueError, match="cut short"):
            read(part)


@pytest.mark.parametrize("order", ["rows", "shuffled", "patches", "own normals"])
def test_a_cut_among_the_faces_is_refused_with_no_comment(read, order):
    mesh = BALL if order == "patches" else DOME
    vertices, faces = mesh.vertices, mesh.faces[np.argsort(mesh.faces.max(axis=1), kind="stable")]
    if order != "rows":
        faces = mesh.faces if order == "patches" else np.random.default_rng(0).permutation(faces)
    text, shares = lines("f %d %d %d", faces + 1), (0.41, 0.52, 0.68)
    if order == "own normals":
        corners = np.dstack([faces, np.arange(faces.size).reshape(-1, 3)]).reshape(-1, 6)
        vertices, shares = DOME.vertices, (0.99, 0.995)
        text = "vn 0 0 1\n" * faces.size + lines("f" + " %d//%d" * 3, corners + 1)
    points = lines("v %.4f %.4f %.4f", vertices)
    assert len(read(points + text).faces) == len(faces)
    for part in cuts(text, shares):
        with pytest.raises(ValueError, match="cut short"):
            read(points + part)
        assert len(read(points + part + "# End of File\n").faces) == part.count("f")


@pytest.mark.parametrize("corner", ["{0}", "{0}/{0}", "{0}//{0}", "{0}/{0}/{0}"])
def test_a_cut_within_the_last_line_is_refused(read, corner):
    count = len(DOME.vertices)
    text = lines("v %.4f %.4f %.4f", DOME.vertices) + "vt 0 0\nvn 0 0 1\n" * count
    text += "\n".join("f " + " ".join(map(corner.format, face + 1)) for face in DOME.faces)
    assert len(read(text).faces) == len(DOME.faces)
    for length in range(text.rindex("\n") + 2, len(text)):
        with pytest.raises(ValueError, match="cut short"):
            read(text[:length])


def with_unused_vertices(mesh):
    rng, points, faces = np.random.default_rng(0), mesh.vertices, mesh.faces
    x, y, z = ((points - points.mean(axis=0)) / np.ptp(points, axis=0)).T
    oval = x**2 + y**2 < 0.12
    box = np.maximum(abs(x), abs(y)) < 0.3
    for kept in (y > -0.2, y < 0.2, x > 0, z > 0, x + 3 * y > -0.4, oval, box):
        yield points, faces[kept[faces].all(axis=1)]
    yield np.where(oval[:, None], points, 0), faces[oval[faces].all(axis=1)]
    yield np.vstack([points, rng.normal(0, 100, (68, 3))]), faces
    yield np.vstack([points, points[faces[::50]].mean(axis=1)]), faces
    yield points, faces[rng.random(len(faces)) > 0.05]
    yield points, faces[:0]


@pytest.mark.parametrize("mesh", [DOME, BALL])
@pytest.mark.parametrize("resave", [str, str.rstrip])
def test_crops_stray_points_and_clouds_are_whole(read, mesh, resave):
    for vertices, faces in with_unused_vertices(mesh):
        found = read(resave(plain(vertices, faces)))
        np.testing.assert_allclose(found.vertices, vertices, atol=1e-4)
        np.testing.assert_array_equal(found.faces, faces if len(faces) else None)


@pytest.mark.parametrize(
    "text",
    [
        "# Vertices: 9\n# Faces: 9\n{points}f 1 2 3\n",
        "# Vertices: 3\n# Faces: 9\n{points}f 1 2 3\n\n# End of File",
        "# decimated from 900 faces\n# 900 faces were removed\n{points}f 1 2 3\n",
        "# Blender 4.2\nmtllib a.mtl\no points\n{points}",
        "mtllib a.mtl\n{points}p 1 2 3\n",
        "v 1 0 0\nv 0 1 0 # the second point\nv 0 0 1",
        "{points}f 1 2 3\nusemtl spare\n\0",
        "# name\0\0\n{points}f 1 2 3\n\0\n",
        "{points}vn -1.#IND00 0 0\nf 1//1 2//1 3//1\n",
    ],
)
def test_comments_and_names_that_promise_nothing(read, text):
    text = text.replace("# name", "#\n" * 200 + "# name")
    assert read(text.format(points=lines("v %d %d %d", np.eye(3)))).vertices.shape == (3, 3)


def test_trimesh_3_left_its_last_line_open(read):
    for vertices, faces in with_unused_vertices(DOME):
        text = "# https://github.com/mikedh/trimesh\n" + plain(vertices, faces).rstrip()
        assert len(read(text).vertices) == len(vertices)


def test_a_last_triangle_is_a_cut_only_if_all_others_are_quadrilaterals(read):
    points, quadrilaterals = lines("v %d %d %d", np.eye(4)[:, :3]), "f 1 2 3 4\n" * 500
    assert len(read(f"{points}f 1 2 3\n{quadrilaterals}f 1 2 3").faces) == 1002
    with pytest.raises(ValueError, match="fewer corners"):
        read(f"{points}{quadrilaterals}f 1 2 3")


def test_spare_normals_and_texture_coordinates_after_a_shared_few_are_no_cut(read):
    text = lines("v %.4f %.4f %.4f", BALL.vertices) + "vt 0 0\nvn 0 0 1\n" * 6
    assert len(read(text + lines("f" + " %d/1/2" * 3, BALL.faces + 1)).faces) == len(BALL.faces)


@pytest.mark.parametrize("ending", ["Ks 0 ", "newmtl spare\nmap_Kd "])
def test_an_odd_end_of_a_library_costs_no_texture(read, tmp_path, ending):
    Image.fromarray(np.uint8([[RED, BLUE]])).save(tmp_path / "skin.png")
    (tmp_path / "a.mtl").write_text(f"newmtl skin\nmap_Kd skin.png\n{ending}")
    text = lines("v %d %d %d", np.eye(3)) + "vt .25 .5\nvt .75 .5\nusemtl skin\nf 1/1 2/1 3/2\n"
    assert read(text).color.tolist() == [RED, RED, BLUE]


@pytest.mark.parametrize("zeros", [0, 50])
def test_a_cut_library_of_materials_is_refused_only_if_colour_is_wanted(tmp_path, zeros):
    path = by_trimesh(tmp_path, dome(), "head.obj", textured=True)
    library = next(tmp_path.glob("*.mtl"))
    library.write_bytes(library.read_bytes().rstrip()[:-6] + bytes(zeros))
    with pytest.raises(ValueError, match=rf"cut short .*{library.name}"):
        read_scan(path)
    assert read_scan(path, color=False).color is None


def test_cuts_of_a_real_head_are_refused(read, data_dir):
    text = (data_dir / "heads/james/james.obj").read_text()
    for part in cuts(text, np.linspace(0.1, 0.999, 14)):
        with pytest.raises(ValueError, match="that it announces"):
            read(part)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("face", "count"), [("f 1 2 3", 50), ("f 1 2 3 4", 100), (" f\t1 2 3", 50)]
)
def test_a_large_file_is_counted_before_it_is_parsed(tmp_path, monkeypatch, end, face, count):
    monkeypatch.setattr("skface.io.obj_cuts.LARGE_TEXT", 0)
    monkeypatch.setattr("skface.io.limits.PIECE", 37)
    points = ["v 0 0 0", "v 100 0 0", "v 100 100 0", "v 0 100 9"]
    lines, path = ["# Vertices: 4", f"# Faces: {count}", *points, *[face] * 50], tmp_path / "a.obj"
    path.write_bytes(end.join([*lines, ""]).encode())
    assert len(read_scan(path, units="mm").faces) == count
    # Stale counts on an edited mesh.
    path.write_bytes(end.join([lines[0] + "0", *lines[1:-30], ""]).encode())
    assert len(read_scan(path, units="mm").faces) == count * 2 // 5
    for kept in (4, 16):
        path.write_bytes(end.join([*lines[:kept], ""]).encode())
        quick = kept == 4 or (end != "\r" and face[0] == "f")
        with pytest.raises(ValueError, match="too short for" if quick else "announces"):
            read_scan(path, units="mm")
