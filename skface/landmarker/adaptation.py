"""A user's own landmarks, learned from a few scans on top of the network's ten."""

import math
from functools import lru_cache, partial
from operator import call
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

from .._jit import kernel_input
from .._parallel import map_each
from .finding import Face, part_about
from .frames import Frames, fit_frames
from .network import Layers
from .sampling import CELLS, splat

Array = NDArray[Any]
# A cell's side and the depth range of the patch about each landmark, and the step between pixels.
_PATCH = (2.5, 15.0, 1.0)
_PATCH_REACH = 30.0
# Square millimetres, from trusting the marks to ignoring how faces differ.
_PENALTIES = np.r_[np.geomspace(3, 3000, 7), 1e12]


def face_frame(shape: Array, landmarks: Array) -> Frames:
    """Give the frame of one face's ten landmarks."""
    return fit_frames(shape, landmarks[None])


def _follow(shape: Array, place: Array) -> Array:
    """Give the share of each of the ten in the movement of a place: the nearest has the most."""
    nearness = (np.square(shape - place).sum(axis=1) + 4) ** -2.0
    return nearness / nearness.sum()


def _regress(changes: Array, targets: Array) -> tuple[Array, Array, Array]:
    """Give the ridge weights and intercept that miss left-out scans least, and those misses."""
    n, centre, mean = len(changes), changes.mean(axis=0), targets.mean(axis=0)
    if n < 3:
        return np.zeros((changes.shape[1], 3)), mean, targets - mean
    u, s, vt = np.linalg.svd(changes - centre, full_matrices=False)
    along, trials = u.T @ (targets - mean), []
    for penalty in _PENALTIES:
        kept = s**2 / (s**2 + penalty)
        misses = (targets - mean - u * kept @ along) / (1 - 1 / n - u**2 @ kept)[:, None]
        weights = vt.T * (s / (s**2 + penalty)) @ along
        trials.append((weights, mean - centre @ weights, misses))
    return min(trials, key=lambda trial: np.linalg.norm(trial[2], axis=1).sum())


def fit_places(shape: Array, tens: Array, marks: Array) -> tuple[Layers, Array]:
    """Learn where ``(n, L, 3)`` marks lie among the ten; also give each one's left-out estimate."""
    changes = (tens - shape).reshape(len(tens), 30)
    n_marks = marks.shape[1]
    weights, means = np.zeros((n_marks, 30, 3)), np.full((n_marks, 3), np.nan)
    estimates = np.full_like(marks, np.nan)
    for k in range(n_marks):
        rows = np.flatnonzero(np.isfinite(marks[:, k, 0]))
        if len(rows):
            prior = np.kron(_follow(shape, np.median(marks[rows, k], axis=0))[:, None], np.eye(3))
            learned, means[k], misses = _regress(
                changes[rows], marks[rows, k] - changes[rows] @ prior
            )
            weights[k], estimates[rows, k] = prior + learned, marks[rows, k] - misses
    return {"weights": weights, "means": means}, estimates


@lru_cache(maxsize=8)
def _flat_patches(count: int) -> Array:
    return kernel_input(np.tile([*_PATCH, *[0] * CELLS], (count, 1)))


def patches(face: Face, frame: Frames, local: Array) -> Array:
    """Give ``(k, d)`` features about ``(k, 3)`` places in the face's frame, wherever they lie."""
    out, centres = np.empty((1, len(local), 2 * CELLS), np.float32), frame.to_scan(local)
    known = [point for point in centres[0].tolist() if not math.isnan(point[0])]
    points = np.array([face.landmarks[0].tolist(), *known])
    scan, box = part_about(face.surface, face.turn, points, _PATCH_REACH)
    splat(scan, centres, frame, _flat_patches(len(local)), out, box)
    return out[0]


def shaken(rng: Generator, estimates: Array, marks: Array) -> Array:
    """Give ``(n, j, L, 3)`` starts: each estimate, then random places about as far off."""
    errors = np.ma.masked_invalid(np.abs(estimates - marks))
    spread = np.maximum(1.5 * np.ma.median(errors, axis=0).filled(1), 1)
    count = int(np.clip(1500 // len(marks), 2, 40))
    starts = marks[:, None] + spread * rng.standard_normal((len(marks), count, *marks.shape[1:]))
    starts[:, 0] = estimates
    return starts


def _correction(tables: list[Array], starts: Array, marks: Array) -> tuple[Array, Array]:
    """Learn one landmark's move from its patches, scaled by how well that does on unseen scans."""
    n, count, _ = starts.shape
    if n < 3:
        return np.zeros((2 * CELLS, 3)), np.zeros(3)
    # Ridge regression from each fold's own products, so that the rows are multiplied only once.
    size, moves, folds = 2 * CELLS + 1, marks[:, None] - starts, []
    for _, scans in GroupKFold(min(n, 5)).split(marks, groups=np.arange(n)):
        rows = np.ones((len(scans), count, size + 3))
        np.stack([tables[scan] for scan in scans], out=rows[..., : size - 1])
        rows[..., size:] = moves[scans]
        flat = rows.reshape(-1, size + 3)
        folds.append((rows[:, 0].copy(), flat.T @ flat))
    whole: Any = sum(products for _, products in folds)
    # The last feature, all ones, is for the intercept, which has no penalty.
    whole[np.diag_indices(size - 1)] += 2.0 * count

    def weights(products: Array) -> Array:
        return np.linalg.solve(products[:size, :size], products[:size, size:])

    guessed = np.vstack([first[:, :size] @ weights(whole - own) for first, own in folds])
    needed = np.vstack([first[:, size:] for first, _ in folds])
    gain = ((guessed * needed).sum(axis=0) / (np.square(guessed).sum(axis=0) + 1e-9)).clip(0, 1)
    scaled = gain * weights(whole)
    return scaled[:-1], scaled[-1]


def fit_corrections(
    features: list[Array], starts: Array, marks: Array, n_jobs: int | None
) -> Layers:
    """Learn each landmark's move, from a ``(j, L, d)`` array a scan, taken at ``starts``."""
    tasks = []
    for k in range(marks.shape[1]):
        rows = np.flatnonzero(np.isfinite(marks[:, k, 0]))
        tables = [features[row][:, k] for row in rows]
        tasks.append(partial(_correction, tables, starts[rows, :, k], marks[rows, k]))
    slopes, offsets = map(np.array, zip(*map_each(call, tasks, n_jobs), strict=True))
    return {"slopes": slopes, "offsets": offsets}


def adapted(model: Layers, shape: Array, face: Face) -> Array:
    """Place the user's ``(L, 3)`` landmarks by the ten, and move them as their patches say."""
    frame = face_frame(shape, face.landmarks)
    local = (frame.to_face(face.landmarks) - shape).ravel() @ model["weights"] + model["means"]
    moves = (patches(face, frame, local)[:, None] @ model["slopes"])[:, 0]
    return frame.to_scan(local + moves + model["offsets"])[0]
