"""Training examples for each step: where the steps before it end up, shaken and mirrored."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ..geometry import RangeScan
from . import searching
from .frames import MIRRORED, Frames, fit_frames
from .network import Layers
from .refining import TURN_UNIT, describe, patch_table
from .sampling import probe, splat

Array = NDArray[Any]
# How much each landmark's error counts, and last, that of the head's pose.
_IMPORTANCE = np.array([3, 1.5, 1.5, 1, 1, 1, 1, 0.7, 0.7, 0.5, 0.5])


class Scenes(NamedTuple):
    """Training scans on both grids; ``landmarks`` and ``rotations`` are NaN without a face."""

    coarse: list[RangeScan]
    fine: list[RangeScan]
    landmarks: Array
    rotations: Array


class Examples(NamedTuple):
    """Features, ``(n, m, 3)`` moves and ``(n, k)`` labels in 0..1, each with its weights."""

    features: Array
    moves: Array
    move_weights: Array
    labels: Array
    label_weights: Array


class Starts(NamedTuple):
    """Places to start from, in the order of their scenes, and how often to draw each."""

    scenes: Array
    places: Array
    weights: Array

    @classmethod
    def gather(cls, places: list[Array]) -> "Starts":
        """Join the places of each scene."""
        scenes = np.repeat(np.arange(len(places)), [len(each) for each in places])
        return cls(scenes, np.concatenate(places), np.ones(len(scenes)))

    def balanced(self, right: Array, share: float) -> "Starts":
        """Give the ``right`` ones this share of the draws, the same for each of their scenes."""
        weights = np.where(right, 1 / np.bincount(self.scenes, right)[self.scenes].clip(1), 0)
        others = ~right * self.weights
        others /= max(others.sum(), 1e-9)
        return self._replace(weights=share * weights / weights.sum() + (1 - share) * others)

    def draw(self, rng: Generator, size: int, crowd: int) -> tuple[Array, Array]:
        """Draw scenes and places, about ``crowd`` a scene, which spreads the cost of a call."""
        visited = rng.permutation(self.scenes[-1] + 1) <= size // crowd
        weights = self.weights * visited[self.scenes]
        chosen = np.sort(rng.choice(len(weights), size, p=weights / weights.sum()))
        return self.scenes[chosen], self.places[chosen]


def _runs(scenes: Array) -> Iterator[tuple[int, slice]]:
    edges = np.flatnonzero(np.diff(scenes, prepend=-1, append=-1)).tolist()
    for start, stop in pairwise(edges):
        yield scenes[start], slice(start, stop)


def _reflect(landmarks: Array, mirrored: Array) -> Array:
    return np.where(mirrored[:, None, None], landmarks[:, MIRRORED], landmarks)


def _fading(values: Array, full: Any, none: Any) -> Array:
    """Give 1 up to ``full``, and 0 from ``none`` and for NaN."""
    return np.nan_to_num((none - values) / (none - full)).clip(0, 1)


def rolls(rotations: Array) -> Array:
    """Give the anticlockwise angle from up in the scan to up in the face."""
    return np.arctan2(-rotations[:, 0, 1], rotations[:, 1, 1])


def _wrapped(angles: Array) -> Array:
    return np.abs((angles + np.pi) % (2 * np.pi) - np.pi)


def _probed(
    rng: Generator, scenes: Scenes, which: Array, points: Array, angles: Array, pattern: Array
) -> tuple[Array, Array, Array]:
    """Give features, and the true landmarks and roll as the stretched or mirrored pattern sees."""
    mirrored = rng.random(len(which)) < 0.5
    axes = searching.roll_axes(angles) @ (np.eye(2) + rng.normal(0, 0.03, (len(which), 2, 2)))
    axes[mirrored, :, 0] *= -1
    features = np.concatenate(
        [probe(scenes.coarse[i], points[run], axes[run], pattern) for i, run in _runs(which)]
    )
    truth = _reflect(scenes.landmarks[which], mirrored) - points[:, None]
    truth[..., :2] = truth[..., :2] @ np.linalg.inv(axes).mT
    return features, truth, np.where(mirrored, -1, 1) * (rolls(scenes.rotations[which]) - angles)


def proposing(scenes: Scenes, starts: Starts, rng: Generator, size: int) -> Examples:
    """Teach which convex points are near a nose, at which roll, and where its tip is."""
    which, points = starts.draw(rng, size, 16)
    points = points + rng.normal(0, 1, points.shape)
    angles = rng.uniform(0, 2 * np.pi, size)
    features, truth, roll = _probed(rng, scenes, which, points, angles, searching.PROPOSE_PATTERN)
    near = _fading(np.linalg.norm(truth[:, :1], axis=-1), 18, 32)
    bins = np.arange(searching.N_ROLLS) * 2 * np.pi / searching.N_ROLLS
    labels = near * _fading(_wrapped(roll[:, None] - bins), 0.25, 0.75)
    moves = truth[:, :1] / searching.SEARCH_UNIT
    return Examples(features, moves, near, labels, np.ones_like(labels))


def posing(scenes: Scenes, starts: Starts, shape: Array, rng: Generator, size: int) -> Examples:
    """Teach the landmarks about a proposal, whose place is x, y, z and a roll."""
    which, places = starts.draw(rng, size, 8)
    places = places + rng.normal(0, (2.5, 2.5, 2.5, 0.15), places.shape)
    features, truth, roll = _probed(
        rng, scenes, which, places[:, :3], places[:, 3], searching.POSE_PATTERN
    )
    off = np.maximum(np.linalg.norm(truth[:, 0], axis=-1) / 20, _wrapped(roll) / 0.7)[:, None]
    moves = (truth - (shape - shape[0])) / searching.SEARCH_UNIT
    weights = _fading(off, 1.2, 1.8) * _IMPORTANCE[:10] / 4
    return Examples(features, moves, weights, _fading(off, 0.8, 1.8), np.ones_like(off))


@dataclass(frozen=True)
class Shake:
    """How far a start is moved (mm), turned (radians) and bent (mm a landmark), at the most."""

    move: float
    turn: float
    bend: float

    def __call__(self, rng: Generator, landmarks: Array) -> Array:
        """Shake ``(n, 10, 3)`` landmarks."""
        n = len(landmarks)
        strength = rng.uniform(0.1, 1, (n, 1, 1))
        turns = Rotation.from_rotvec(strength[:, 0] * rng.normal(0, self.turn, (n, 3))).as_matrix()
        turns *= 1 + strength * rng.normal(0, self.turn / 2, (n, 1, 1))
        centres = landmarks[:, :7].mean(axis=1, keepdims=True)
        noise = rng.normal(0, self.move, (n, 1, 3)) + rng.normal(0, self.bend, (n, 10, 3))
        return (landmarks - centres) @ turns.mT + centres + strength * noise


def misfit(landmarks: Array, truth: Array) -> Array:
    """Give the mean distance of the landmarks that the jaw does not move; NaN without a face."""
    return np.linalg.norm(landmarks[:, :7] - truth[:, :7], axis=-1).mean(axis=1)


def refining(
    scenes: Scenes,
    starts: Starts,
    layers: Layers,
    shape: Array,
    shake: Shake,
    rng: Generator,
    size: int,
) -> Examples:
    """Teach the rest of the way from a guess to the true landmarks."""
    which, guesses = starts.draw(rng, size, 1)
    guesses, mirrored = shake(rng, guesses), rng.random(size) < 0.5
    # A frame that is stretched or mirrored shows the patches a face that no scan has.
    stretch = np.eye(3) + rng.normal(0, 0.02, (size, 3, 3))
    stretch = (stretch + stretch.mT) / 2
    stretch[mirrored, :, 0] *= -1
    guesses, truth = (_reflect(points, mirrored) for points in (guesses, scenes.landmarks[which]))
    plain = fit_frames(shape, _reflect(guesses, mirrored))
    stretch = plain.axes @ stretch @ plain.inverses
    inverse = np.linalg.inv(stretch)
    seen = fit_frames(shape, guesses @ inverse.mT)
    frames = Frames(seen.origins @ stretch.mT, stretch @ seen.axes, seen.inverses @ inverse)

    local = frames.to_face(guesses)
    centres, features = describe(layers, shape, frames, guesses)
    patches = patch_table(layers)
    for i, run in _runs(which):
        some = Frames(*(array[run] for array in frames))
        splat(scenes.fine[i], centres[run], some, patches, features[run])

    # For a small turn, the antisymmetric part of its matrix holds the rotation vector.
    turn = (plain.axes / np.linalg.norm(plain.axes, axis=1, keepdims=True)).mT @ scenes.rotations[
        which
    ]
    turn = (turn - turn.mT)[:, [2, 0, 1], [1, 2, 0]] / 2
    turn[mirrored, 1:] *= -1
    moves = (frames.to_face(truth) - local) / layers["unit"]
    moves = np.concatenate([moves, turn[:, None] / TURN_UNIT], axis=1)
    off = misfit(guesses, truth)[:, None]
    weights = _fading(off, 6 * layers["unit"], 9 * layers["unit"]) * _IMPORTANCE / 4
    return Examples(features, moves, weights, _fading(off, 14, 28), np.ones_like(off))
