"""Relief features, whole-face maps and measurements.

Run as a script, it prints the time and peak memory of one process that maps 4096 x 4096 pixels.
"""

import resource
import time

import numpy as np
from harness import Case
from sklearn.pipeline import make_pipeline
from texture_peers import numpy_features

from skface import ReliefFeatures, SkinMeasurements, extract_blocks, make_skin_grader
from skface.datasets import make_skin_patches
from skface.relief import grade_face, integrate_normals

PAPER = "the paper's features in NumPy + scikit-image"


def make_face(side, curved):
    """Tile simulated skin; if curved, wrap it round a ball so that it faces every way."""
    tile = make_skin_patches(4, size=512, tilt=0, curvature=0, random_state=1).normals[2]
    face = np.tile(tile, (side // 512, side // 512, 1))
    if curved:
        turn = np.linspace(-2.8, 2.8, side, dtype=np.float32)
        for row, rise in zip(face, np.linspace(1, -1, side).tolist(), strict=True):
            x, y, z = row.T.copy()
            y, z = y * np.cos(rise) + z * np.sin(rise), z * np.cos(rise) - y * np.sin(rise)
            row.T[:] = x * np.cos(turn) + z * np.sin(turn), y, z * np.cos(turn) - x * np.sin(turn)
    return face


def training():
    skin = make_skin_patches(64, random_state=0)
    blocks, patch = extract_blocks(skin.normals)
    return skin, blocks, make_skin_grader().fit(blocks, skin.wrinkle[patch])


def cases():
    skin, blocks, grader = training()
    features = ReliefFeatures()
    for name, maps, unit in (
        ("Relief features, 64 x 64", blocks[:256], "block"),
        ("Relief features, one 64 x 64 block", blocks[:1], "block"),
        ("Relief features, 154 x 154", skin.normals[:32], "patch"),
        ("Relief features, 1024 x 1024", make_face(1024, False)[None], "map"),
    ):
        peers = {PAPER: lambda maps=maps: numpy_features(maps)}
        yield Case(name, lambda maps=maps: features.transform(maps), peers, len(maps), unit)

    # Behind a first step that does nothing, the same grader is given one window at a time.
    unshared = make_pipeline("passthrough", *grader)
    for space, curved in (("tangent", False), ("object", True)):
        face = make_face(2048, curved)
        yield Case(
            f"Grade map, 2048 x 2048 in {space} space",
            lambda face=face: grade_face(grader, face),
            {"window by window": lambda face=face: grade_face(unshared, face)},
            unit="face",
        )
    measurer, patches = SkinMeasurements(0.05), skin.normals[:8]
    yield Case("Measurements, 154 x 154", lambda: measurer.transform(patches), {}, 8, "patch")
    yield Case("Measurements, 64 x 64", lambda: measurer.transform(blocks[:48]), {}, 48, "block")
    yield Case(
        "Measurements, one 64 x 64 block", lambda: measurer.transform(blocks[:1]), {}, 1, "block"
    )
    flat, disc = make_face(1024, False), np.hypot(*(np.indices((1024, 1024)) - 511.5)) < 500
    yield Case("Height, 1024 x 1024", lambda: integrate_normals(flat), unit="map")
    yield Case("Height under a mask", lambda: integrate_normals(flat, mask=disc), unit="map")


if __name__ == "__main__":
    model = training()[2]
    for space, curved in (("tangent", False), ("object", True)):
        face = make_face(4096, curved)
        wall, cpu = time.perf_counter(), time.process_time()
        grade_face(model, face)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # kB on Linux
        print(f"4096 x 4096, {space} space: {wall:.2f} s ({cpu:.2f} s of CPU), {peak:.2f} GB")
        del face
