"""Training of the whole network from scans with the ten landmarks."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_random_state, check_scalar
from threadpoolctl import threadpool_limits

from .._jit import kernel_input
from .._parallel import map_samples
from ..geometry import RangeScan
from ..landmarks import as_samples, check_landmarks, load_surface
from . import cascade, grids, lessons, searching
from .cascade import Cascade, Guesses
from .frames import MIRRORED, centred
from .lessons import Array, Examples, Scenes, Shake, Starts
from .network import Layers, Network, activations, rounded
from .optimizer import Optimizer, initial_layers
from .refining import N_ANSWERS, N_FEATURES, STEPS, refine, steps_of
from .sampling import CELLS, unsquash

_log = logging.getLogger(__name__)
_BATCH, _POOL = 512, 8192


class _Step(NamedTuple):
    """A refining step. A patch is a landmark, x, y and z from it, and the sizes of ``splat``."""

    patches: list[tuple[float, ...]]
    widths: tuple[int, ...]
    unit: float
    shake: Shake
    right_share: float
    pools: int


def _quarters(step: int) -> list[tuple[float, ...]]:
    return [(0, x, y, -35, 6, 50, step) for x in (-35, 35) for y in (-40, 32)]


_STEPS = {
    "whole": _Step(
        [*_quarters(2), (0, 0, 5, -12, 4, 30, 2), (0, 0, -75, -35, 6, 45, 3)],
        (80, 256, 192), 4.0, Shake(4, 0.12, 2.5), 0.55, 350,
    ),
    "parts": _Step(
        [*_quarters(3), *[(k, 0, 0, -3, 3.6, 20, 2) for k in (0, 1, 2, 3, 4, 7, 8, 9)]],
        (48, 288, 192), 2.5, Shake(2, 0.05, 2.5), 0.75, 300,
    ),
    "detail": _Step(
        [*_quarters(3), (0, 0, 5, -12, 3.6, 25, 2), *[(k, 0, 0, 0, 2, 12, 1) for k in range(10)]],
        (48, 320, 192), 1.5, Shake(0.8, 0.015, 1.4), 0.82, 300,
    ),
}  # fmt: skip


def _slope(answers: Array, batch: Examples) -> tuple[Array, float, float]:
    """Differentiate each move's distance, which shrugs off hopeless cases, and the log loss."""
    n, m, _ = batch.moves.shape
    errors = answers[:, : 3 * m].reshape(n, m, 3) - batch.moves
    distances = np.sqrt(np.square(errors).sum(axis=-1) + 0.01)
    errors *= (batch.move_weights / distances)[..., None]
    doubts = (expit(answers[:, 3 * m :].clip(-15, 15)) - batch.labels) * batch.label_weights
    slope = np.hstack([errors.reshape(n, -1), doubts], dtype=np.float32)
    return slope, np.vdot(distances, batch.move_weights), np.abs(doubts).sum()


def _learn(
    layers: Layers,
    lesson: Callable[[Generator, int], Examples],
    pools: float,
    rng: Generator,
    passes: int = 2,
    rate: float = 3e-3,
) -> Layers:
    """Descend on pools of fresh examples, each drawn on a second thread during the one before."""
    optimizer, n_pools = Optimizer(layers), max(round(pools), 1)
    total, drawing = n_pools * passes * _POOL // _BATCH, rng.spawn(1)[0]
    with ThreadPoolExecutor(1) as helper:
        coming = helper.submit(lesson, drawing, _POOL)
        for index in range(n_pools):
            pool = coming.result()
            pool = pool._replace(moves=np.nan_to_num(pool.moves))
            if index + 1 < n_pools:
                coming = helper.submit(lesson, drawing, _POOL)
            order = np.concatenate([rng.permutation(_POOL) for _ in range(passes)])
            losses = np.zeros(2)
            for rows in order.reshape(-1, _BATCH):
                batch = Examples(*(array[rows] for array in pool))
                outputs = activations(layers, batch.features)
                slope, *loss = _slope(outputs[-1], batch)
                losses += loss
                share = min((optimizer.steps + 1) / 30, 1.02 - optimizer.steps / total)
                optimizer.step(batch.features, outputs, slope, rate * share)
            if (n_pools - 1 - index) % max(n_pools // 4, 1) == 0:
                losses /= passes * np.array([pool.move_weights.sum(), _POOL])
                _log.info("  pool %d of %d: distance %.3f, doubt %.3f", index + 1, n_pools, *losses)
    return rounded(layers)


def _prepare(sample: Any, landmarks: Array, whole: bool) -> tuple[RangeScan, RangeScan]:
    scan = load_surface(sample)
    if not isinstance(scan, RangeScan):
        raise ValueError("it is a mesh; pass range scans, such as from render_scan.")
    # Most scans keep only their face at 1 mm, for memory; the rest supply the false alarms.
    part = scan if whole or np.isnan(landmarks).any() else grids.window(scan, landmarks)
    return grids.coarse_grid(scan), grids.fine_grid(part)


def _train_search(network: Network, scenes: Scenes, effort: float, rng: Generator) -> None:
    _log.info("propose")
    starts = Starts.gather(map_samples(searching.convex_points, scenes.coarse))
    distances = np.linalg.norm(starts.places - scenes.landmarks[starts.scenes, 0], axis=1)
    lesson = partial(lessons.proposing, scenes, starts.balanced(distances < 22, 0.3))
    layers = initial_layers(
        1, searching.PROPOSE_PATTERN.shape[1], (96, 64, 3 + searching.N_ROLLS), rng
    )
    network["propose"] = _learn(layers, lesson, 600 * effort, rng)

    _log.info("pose")
    places = []
    truths = np.column_stack([scenes.landmarks[:, 0], lessons.rolls(scenes.rotations)])
    for coarse, truth in zip(scenes.coarse, truths, strict=True):
        points, axes = searching.propose(network, coarse)
        found = np.vstack([np.column_stack([points, lessons.rolls(axes)])[:32], truth])
        places.append(found[~np.isnan(found[:, 0])])
    starts = Starts.gather(places)
    errors = starts.places - truths[starts.scenes]
    right = (np.linalg.norm(errors[:, :3], axis=1) < 24) & (np.cos(errors[:, 3]) > 0.65)
    lesson = partial(lessons.posing, scenes, starts.balanced(right, 0.6), network["face"]["shape"])
    layers = initial_layers(1, searching.POSE_PATTERN.shape[1], (256, 160, 128, 31), rng)
    network["pose"] = _learn(layers, lesson, 600 * effort, rng)


def _train_step(
    step: _Step, shape: Array, scenes: Scenes, starts: Starts, effort: float, rng: Generator
) -> Layers:
    patches = np.array(step.patches, np.float32)
    layers = initial_layers(len(patches), N_FEATURES, (*step.widths, N_ANSWERS), rng)
    layers |= {
        "anchors": patches[:, 0].astype(np.intp),
        "offsets": patches[:, 1:4].copy(),
        "sizes": patches[:, 4:].copy(),
        "unit": np.array(step.unit),
        "template": np.zeros((len(patches), CELLS), np.float32),
    }
    right = lessons.misfit(starts.places, scenes.landmarks[starts.scenes]) < 20
    lesson = partial(lessons.refining, scenes, starts.balanced(right, 1), layers, shape, step.shake)
    heights = np.ma.masked_invalid(unsquash(lesson(rng, 1024).features, layers["sizes"]))
    layers["template"] = np.ma.median(heights, axis=0).filled(0).astype(np.float32)
    starts = starts.balanced(right, step.right_share)
    lesson = partial(lessons.refining, scenes, starts, layers, shape, step.shake)
    return _learn(layers, lesson, step.pools * effort, rng)


def _first_guesses(network: Network, coarse: RangeScan, fine: RangeScan, truth: Array) -> Guesses:
    """Give the search's guesses that lie on the 1 mm grid, and the truth if none is near it."""
    found = [guess for guess, _ in cascade.search(Cascade(network), coarse)]
    landmarks = np.reshape([guess.landmarks for guess in found], (-1, 10, 3))
    odds = np.reshape([guess.odds for guess in found], (-1, 1))
    pixels = fine.to_pixels(landmarks[:, 0])
    inside = ((pixels > 0) & (pixels < fine.height.shape)).all(axis=1)
    if np.isnan(truth).any() or (lessons.misfit(landmarks[inside], truth[None]) < 20).any():
        return Guesses(landmarks[inside], odds[inside])
    return Guesses(np.concatenate([landmarks[inside], [truth]]), np.vstack([odds[inside], 0]))


def _starts(guesses: list[Guesses]) -> Starts:
    """Weigh each guess by how far it convinced the last step: false alarms teach the most."""
    belief = expit(np.concatenate([each.odds[:, -1] for each in guesses]))
    return Starts.gather([each.landmarks for each in guesses])._replace(weights=belief**0.5)


def _advance(layers: Layers, shape: Array, fine: RangeScan, guesses: Guesses) -> Guesses:
    landmarks, _, (answers,) = refine(steps_of([layers]), shape, fine, guesses.landmarks)
    return Guesses(landmarks, np.hstack([guesses.odds, answers[:, -1:]]))


def _verdicts(network: Network, sample: Any, truth: Array) -> list[list[Any]]:
    """Give the steps' log-odds for each guess, its log rank, and whether it is within 10 mm."""
    coarse, fine = _prepare(sample, truth, whole=True)
    rows = []
    for rank, (guess, _) in enumerate(cascade.search(Cascade(network), coarse)):
        if settled := cascade.settle(Cascade(network), fine, guess):
            landmarks, odds, _ = settled
            rows.append([*odds, np.log1p(rank), np.linalg.norm(landmarks[0] - truth[0]) < 10])
            if odds[-1] > 5:
                break
    return rows


def _calibration(network: Network, samples: list[Any], landmarks: Array) -> Array:
    """Give weights for the steps' log-odds and the log rank, and an intercept."""
    verdicts = map_samples(partial(_verdicts, network), samples, landmarks, n_jobs=2)
    rows = np.array([row for rows in verdicts for row in rows])
    if len(rows) == 0 or np.ptp(rows[:, -1]) == 0:
        _log.warning(
            "Too few held-out scans went both right and wrong: confidence is uncalibrated."
        )
        return np.r_[np.zeros(len(STEPS)), 1, 0, 0]
    model = LogisticRegression(C=0.1).fit(rows[:, :-1], rows[:, -1])
    return np.r_[model.coef_[0], model.intercept_]


def train_network(
    X: Any, y: ArrayLike, rotations: ArrayLike, *, effort: float = 1.0, random_state: Any = None
) -> Network:
    """Train the network behind :class:`FaceLandmarker` from nothing, on two threads.

    This takes thousands of scans, in practice simulated ones, and 0.25 MB of memory for each. To
    learn landmarks from a few scans, use :meth:`FaceLandmarker.fit`. Progress goes to ``logging``.

    Parameters
    ----------
    X : sequence of n range scans
        Some should hold no face. An eighth is held out to calibrate the confidence.
    y : array-like of shape (n, 10, 3)
        The landmarks of ``LANDMARK_NAMES`` in millimetres, hidden ones too; NaN without a face.
    rotations : array-like of shape (n, 3, 3)
        The turn of each head from frontal; ignored without a face.
    effort : float, default=1.0
        Scales the number of training steps.
    random_state : int or RandomState, optional

    Returns
    -------
    dict
        For :func:`save_network`, or the ``network`` of :class:`FaceLandmarker`.

    Examples
    --------
    >>> from skface.datasets import make_face_scans
    >>> from skface.landmarker import train_network
    >>> faces = make_face_scans(5000, difficulty="wild", lazy=True)  # doctest: +SKIP
    >>> network = train_network(faces.scans, faces.landmarks, faces.rotations)  # doctest: +SKIP
    """
    samples = as_samples(X)
    landmarks, turns = check_landmarks(y, len(samples)), np.array(rotations, dtype=float)
    check_scalar(effort, "effort", Real, min_val=0, include_boundaries="neither")
    if landmarks.shape[1] != 10 or turns.shape != (len(samples), 3, 3):
        raise ValueError("Pass y of shape (n, 10, 3) and rotations of shape (n, 3, 3).")
    faces = np.isfinite(landmarks).all(axis=(1, 2)) & np.isfinite(turns).all(axis=(1, 2))
    if faces.sum() < 8 or np.isfinite(landmarks[~faces]).any():
        raise ValueError("Pass 8 faces or more, each with a rotation and all ten landmarks.")
    turns[~faces] = np.nan
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
    held_out, kept = np.split(rng.permutation(len(samples)), [len(samples) // 8])
    shape = np.mean(centred(landmarks[faces]) @ turns[faces], axis=0)
    shape = (shape + shape[MIRRORED] * (-1, 1, 1)) / 2
    network: Network = {"face": {"shape": shape}}

    # With one thread in each product, a seed gives one result whatever the number of cores.
    with threadpool_limits(1):
        _log.info("reading %d scans", len(kept))
        whole = rng.random(len(kept)) < 0.2
        pairs = map_samples(_prepare, [samples[i] for i in kept], landmarks[kept], whole, n_jobs=2)
        coarse, fine = map(list, zip(*pairs, strict=True))
        scenes = Scenes(coarse, fine, landmarks[kept], turns[kept])
        _train_search(network, scenes, effort, rng)
        guesses = [_first_guesses(network, *scene) for scene in zip(*scenes[:3], strict=True)]
        for name, step in _STEPS.items():
            _log.info(name)
            network[name] = _train_step(step, shape, scenes, _starts(guesses), effort, rng)
            guesses = map_samples(
                partial(_advance, network[name], kernel_input(shape, float)), fine, guesses
            )
        _log.info("calibrating on %d scans", len(held_out))
        others = [samples[i] for i in held_out]
        network["face"]["confidence"] = _calibration(network, others, landmarks[held_out])
    return network
