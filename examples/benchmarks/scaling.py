"""How skface scales with threads, size and files, and what it costs to start. Prints Markdown.

    python examples/benchmarks/scaling.py [threads] [size] [memory] [start] [compile] [--quick]

All data is simulated. The table of memory needs Linux.
"""

import argparse
import hashlib
import multiprocessing
import os
import pkgutil
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
from harness import Case, duration, measure
from numba.core import event
from numba.extending import is_jitted
from PIL import Image
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import skface
from skface import geometry, io, landmarks, relief, texture
from skface.datasets import make_face_scans, make_skin_patches

FRGC_SCANS = 4007


def table(*names):
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def in_new_process(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def jobs():
    """Yield a name, an estimator that is ready, its method, and a batch of the usual size."""
    blocks = make_skin_patches(96, size=64, random_state=0).normals
    blocks = np.tile(blocks, (4, 1, 1, 1))
    faces = make_face_scans(12, random_state=0)
    scans, marks = faces.scans * 4, faces.landmarks[:, :3]
    paper = make_pipeline(skface.GeodesicPyramid(), skface.APDITransformer(), skface.LBPHistogram())
    yield "Pyramid, APDI and LBP", paper.fit(blocks[:2]), "transform", blocks
    yield "LBPHistogram", skface.LBPHistogram(), "transform", texture.apdi(blocks)
    for name in ("GeodesicPyramid", "APDITransformer", "PyramidDifferences", "ReliefFeatures"):
        yield name, getattr(skface, name)(), "transform", blocks
    yield "SkinMeasurements", skface.SkinMeasurements(0.05), "transform", blocks[:48]
    for name in ("NoseTipFusionClassifier", "XuNoseTipDetector", "NearestPointDetector"):
        yield name, getattr(skface, name)().fit(faces.scans, marks), "predict", scans
    yield "FaceLandmarker", skface.FaceLandmarker.pretrained(), "predict", scans
    yield "FaceAligner", skface.FaceAligner(), "transform", scans


def call(model, method, n_jobs=1):
    model.set_params(**{key: n_jobs for key in model.get_params() if key.endswith("n_jobs")})
    return getattr(model, method)


def times(first, second, quick):
    found = measure(Case("", first, {"second": second}), 0 if quick else 2)
    return found["skface"], found["second"]


def tenfold(X):
    return X * 10 if isinstance(X, list) else np.concatenate([X] * 10)


def for_each(each, function, parts):
    return list(each(function, parts))


def controls(quick):
    """Yield work that needs only a core, and work that needs only memory, to show what two give."""
    yield "SHA-256", hashlib.sha256, [bytes(2**19)] * 8
    yield "SHA-256", hashlib.sha256, [bytes(2**24)] * 8
    yield "copying arrays", np.copy, list(np.ones((2, 2**20 if quick else 2**24)))


def other_batches(folder):
    """Yield what ``jobs`` does, for fitting, for large maps and for files."""
    skin, faces = make_skin_patches(24, random_state=0), make_face_scans(12, random_state=0)
    large = make_skin_patches(1, size=1024, random_state=0).normals
    paper = clone(skface.make_mapdi_pipeline()[:3]).fit(large)
    yield "Pyramid, APDI and LBP, 1024 x 1024", paper, "transform", np.concatenate([large] * 16)
    for side in (64, 154, 512):
        paths = [Path(folder, f"{side}-{index}.png") for index in range(8)]
        for path, normals in zip(
            paths, make_skin_patches(8, size=side, random_state=0).normals, strict=True
        ):
            io.write_image(path, np.uint8(np.rint((normals + 1) * 127.5)))
        yield f"Pyramid, APDI and LBP, PNG files of {side} x {side}", paper, "transform", paths * 4
    yield "ReliefFeatures, 154 x 154", skface.ReliefFeatures(), "transform", skin.normals
    yield "SkinMeasurements, 154 x 154", skface.SkinMeasurements(0.05), "transform", skin.normals
    blocks = make_skin_patches(384, size=64, random_state=0)
    grader = skface.make_skin_grader().fit(blocks.normals, blocks.wrinkle)
    yield "The skin grader", grader, "predict", blocks.normals
    yield "The skin grader's fit", grader, "fit", blocks.normals, blocks.wrinkle
    taught = skface.FaceLandmarker().fit(faces.scans, faces.landmarks)
    yield "FaceLandmarker, own marks", taught, "predict", faces.scans * 4
    nose, marks = skface.NoseTipFusionClassifier(), np.tile(faces.landmarks[:, :3], (4, 1, 1))
    yield "NoseTipFusionClassifier.fit", nose, "fit", faces.scans * 4, marks
    paths = [Path(folder, f"{index}.ply") for index in range(len(faces.scans))]
    for path, scan in zip(paths, faces.scans, strict=True):
        io.write_scan(path, scan)
    yield "FaceLandmarker, PLY files", skface.FaceLandmarker.pretrained(), "predict", paths


def threads(quick):
    table("Work", "Samples", "One thread", "Two threads", "Speed-up")

    def compare(name, count, first, second):
        one, two = times(first, second, quick)
        row(name, count, duration(one), duration(two), f"{one / two:.2f}x")
        return one

    with ThreadPoolExecutor(2) as pool:
        for name, function, parts in controls(quick):
            pair = (partial(for_each, each, function, parts) for each in (map, pool.map))
            compare(f"Control: {name}", len(parts), *pair)
    with tempfile.TemporaryDirectory() as folder:
        for name, model, method, *data in chain(jobs(), other_batches(folder)):
            for batch in ([part[:8] for part in data],) if quick else (data, [*map(tenfold, data)]):
                pair = (partial(call(deepcopy(model), method, n), *batch) for n in (1, 2))
                if compare(name, len(batch[0]), *pair) > 0.04:  # waking a thread no longer counts
                    break


def size(quick):
    table("Work", "Ten times the", "Before", "After", "Growth")

    def compare(name, what, model, method, small, large):
        before, after = times(*(partial(call(model, method), X) for X in (small, large)), quick)
        row(name, what, duration(before), duration(after), f"{after / before:.1f}x")

    # 1,619 is 512 times the root of ten.
    maps = [make_skin_patches(1, size=side, random_state=0).normals for side in (512, 1619)]
    scan = make_face_scans(1, random_state=0).scans[0]
    scans = [[landmarks.resample_scan(scan, spacing)] for spacing in (1.0, 10**-0.5)]
    for name, model, method, X in jobs():
        X = X[: len(X) // 12] if quick else X
        compare(name, f"{len(X)} samples", model, method, X, tenfold(X))
        pair = scans if isinstance(X, list) else maps if X.ndim == 4 else map(texture.apdi, maps)
        compare(name, "pixels", model, method, *pair)


def peak_megabytes(model, method, paths):
    getattr(model, method)(paths)
    # Unlike getrusage, this does not count what the parent process held.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def memory(quick):
    counts = (10, 100) if quick else (FRGC_SCANS // 10, FRGC_SCANS)
    table("Paths in X, two threads", *(f"Peak memory, {count:,} files" for count in counts))
    faces, skin = make_face_scans(8, random_state=0), make_skin_patches(8, size=256, random_state=0)
    nose = skface.NoseTipFusionClassifier().fit(faces.scans, faces.landmarks[:, :3])
    paper = clone(skface.make_mapdi_pipeline()[:3]).fit(skin.normals)
    with tempfile.TemporaryDirectory() as folder:
        for index, (scan, normals) in enumerate(zip(faces.scans, skin.normals, strict=True)):
            io.write_scan(Path(folder, f"{index}.ply"), scan)
            np.save(Path(folder, f"{index}.npy"), normals)
        # Links give each sample a name of its own, so that no cache can hide a file.
        files = {"ply": [], "npy": []}
        for suffix, paths in files.items():
            for index in range(counts[1]):
                paths.append(Path(folder, f"link{index}.{suffix}"))
                paths[-1].hardlink_to(Path(folder, f"{index % 8}.{suffix}"))
        for name, model, method, paths in [
            ("FaceLandmarker", skface.FaceLandmarker.pretrained(), "predict", files["ply"]),
            ("NoseTipFusionClassifier", nose, "predict", files["ply"]),
            ("Pyramid, APDI and LBP", paper, "transform", files["npy"]),
            ("ReliefFeatures", skface.ReliefFeatures(), "transform", files["npy"]),
        ]:
            # Once here first, so that the compiler's memory is not counted.
            call(model, method, 2)(paths[:2])
            peaks = [in_new_process(peak_megabytes, model, method, paths[:n]) for n in counts]
            row(name, *(f"{peak:.0f} MB" for peak in peaks))


def start(quick):
    def seconds(command):
        began = time.perf_counter()
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        return float(printed) if command[0] == sys.executable else time.perf_counter() - began

    def after_sklearn(statement):
        timed = f"t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
        return [sys.executable, "-c", f"import time, sklearn.pipeline; {timed}"]

    commands = {"`skface --help`": [Path(sysconfig.get_path("scripts"), "skface"), "--help"]}
    names = ("LBPHistogram", "FaceLandmarker")
    for statement in ("import skface", *(f"from skface import {name}" for name in names)):
        commands[f"`{statement}`, after scikit-learn"] = after_sklearn(statement)
    table("Start", "Time")
    for name, command in commands.items():
        row(name, duration(median(seconds(command) for _ in range(1 if quick else 7))))


def use_everything():
    for _, model, method, X in jobs():
        call(model, method)(X[:2])
    skface.SVMRFESelector(1).fit(np.eye(4), [0, 1, 0, 1])
    normals = make_skin_patches(1, size=64, random_state=0).normals[0]
    texture.exp_map(texture.log_map(normals))
    texture.upsample_normals(texture.downsample_normals(2 * normals, 3), 3)
    texture.load_normals(normals[:, ::-1])
    holed = np.where(np.eye(64)[..., None], np.nan, normals)
    skface.SkinMeasurements(0.05).transform([holed])
    relief.band_pass(normals[..., 0], 1, 4)
    texture.lbp_histogram(np.float64(texture.apdi(normals)), method="uniform")
    scan = make_face_scans(1, random_state=0).scans[0]
    skface.integral_invariants(landmarks.resample_scan(scan, 2.5).height, [5.0], spacing=2.5)
    points = np.random.default_rng(0).uniform(0, 100, (500, 3))
    geometry.render_scan(geometry.Mesh(points))
    with tempfile.TemporaryDirectory() as folder:
        io.write_image(Path(folder, "map.png"), np.uint16((normals + 1) * 32767))
        io.read_normal_map(Path(folder, "map.png"))
        rough = geometry.height_to_normals(np.random.default_rng(0).normal(0, 0.5, (64, 64)))
        Image.fromarray(np.uint8((rough + 1) * 127.5)).save(Path(folder, "map.jpg"))
        io.read_normal_map(Path(folder, "map.jpg"))
        np.savetxt(Path(folder, "cloud.xyz"), points)
        io.read_scan(Path(folder, "cloud.xyz"), units="mm")


def compile_everything():
    """Give the seconds and the number of kernels compiled in each package, and those not met."""
    with event.install_recorder("numba:compile") as recorder:
        use_everything()
    seconds, counts, depth = Counter(), Counter(), 0
    for moment, happening in recorder.buffer:
        depth -= happening.is_end
        if depth == 0:  # helpers compile inside their kernels
            package = ".".join(happening.data["dispatcher"].__module__.split(".")[:2])
            seconds[package] += moment if happening.is_end else -moment
            counts[package] += happening.is_end
        depth += happening.is_start
    unused = set()
    for info in pkgutil.walk_packages(skface.__path__, "skface."):
        if not info.name.endswith("__main__"):
            kernels = filter(is_jitted, vars(import_module(info.name)).values())
            unused |= {f"{k.__module__}.{k.__name__}" for k in kernels if not k.signatures}
    return seconds, counts, sorted(unused)


def compile_time(quick):
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        seconds, counts, unused = in_new_process(compile_everything)
    table("Compiled with an empty cache", "Kernels", "Time")
    for package in sorted(seconds):
        row(package, counts[package], duration(seconds[package]))
    row("All", counts.total(), duration(seconds.total()))
    if unused:
        print(f"\nNot compiled by this run: {', '.join(unused)}")


TABLES = {"threads": threads, "size": size, "memory": memory, "start": start}
TABLES["compile"] = compile_time

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--quick", action="store_true", help="small jobs, to see that it runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"no such table: {', '.join(sorted(unknown))}")
    for title in arguments.tables or TABLES:
        TABLES[title](arguments.quick)
