"""Sliding a fitted model over a whole face."""

from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._parallel import map_each
from .._params import whole_number
from .features import ReliefFeatures, Windows
from .frames import FrameField, local_frames
from .grade_map import GradeMap
from .grader import block_scores
from .inputs import load_surface, positive

MAX_WINDOWS = 2**21
# A tile holds the windows of one call to the estimator, which bounds the memory.
_TILE_SIDE = 384
_MOST_ALONG_TILE = 16
# A window still this steep in the local frame lies on a seam or fold, not on open skin.
_STEEPEST = np.radians(45)


class _Tile(NamedTuple):
    normals: NDArray[np.float32]
    top: int
    left: int


def _starts_with_relief(estimator: Any) -> bool:
    estimator = getattr(estimator, "best_estimator_", estimator)
    return isinstance(estimator, Pipeline) and type(estimator[0]) is ReliefFeatures


def window_sums(image: NDArray, size: int, step: int) -> NDArray[np.float32]:
    """Sum an image (H, W, k) without NaN over the windows on a grid; gives (h, w, k)."""
    for _ in range(2):
        offsets = np.arange(len(image)) - np.arange(0, len(image) - size + 1, step)[:, None]
        inside = ((offsets >= 0) & (offsets < size)).astype(np.float32)
        image = np.tensordot(inside, image, 1).swapaxes(0, 1)
    return image


def _grade_tile(
    estimator: Any, frames: FrameField | None, size: int, step: int, min_cover: float, tile: _Tile
) -> tuple[NDArray[np.intp], NDArray[np.float64] | None]:
    """Give the places in the face's grid of the windows that can be graded, and their scores."""
    known = ~np.isnan(tile.normals[..., :1])
    cover = window_sums(known, size, step)[..., 0] / size**2
    if cover.max() < min_cover:
        return np.empty((0, 2), np.intp), None
    normals = frames.apply(*tile) if frames else np.ascontiguousarray(tile.normals)
    sums = window_sums(normals if known.all() else np.where(known, normals, 0), size, step)
    upright = sums[..., 2] > np.cos(_STEEPEST) * np.linalg.norm(sums, axis=-1)
    keep = (cover >= min_cover) & upright
    places = np.argwhere(keep)
    if not len(places):
        return places, None
    means = np.where(cover[keep, None] == 1, sums[keep] / size**2, np.nan)
    windows = Windows(normals, places * step, size, means)
    scores = block_scores(
        estimator, windows if _starts_with_relief(estimator) else windows.blocks()
    )
    return places + np.array([tile.top, tile.left]) // step, scores


def grade_face(
    estimator: Any,
    normals: Any,
    *,
    mask: ArrayLike | None = None,
    block_size: int = 64,
    step: int | None = None,
    space: str = "auto",
    min_cover: float = 0.75,
    n_jobs: int | None = None,
) -> GradeMap:
    """Grade every window on a grid over a whole normal map.

    A pipeline that starts with :class:`~skface.ReliefFeatures` filters the map once for all
    windows. Any other estimator is given the windows as blocks.

    Parameters
    ----------
    estimator : estimator
        Any classifier or regressor that was fitted on blocks of normals.
    normals : array-like of shape (H, W, 3), path or lazy sample
        NaN where there is no surface.
    mask : array-like of shape (H, W), optional
        True on the skin. What lies outside changes nothing.
    block_size : int, default=64
        The side of the blocks that the estimator was fitted on, in this map's pixels.
    step : int, optional
        Pixels from one window to the next, at most ``block_size``. By default about half a
        block, and even, which the shared filtering needs.
    space : {"auto", "tangent", "object"}, default="auto"
        "object" first turns the normals into their local mean frame, as :func:`flatten_normals`
        does. "tangent" takes them as they are, and so does "auto" if the map is level already.
    min_cover : float, default=0.75
        Windows with a lower share of skin are not graded. Nor are those that still lean by 45
        degrees in the local frame, as on a seam.
    n_jobs : int, optional
        Number of threads; None is one.

    Returns
    -------
    GradeMap
        With the grades, an overlay and a summary of named regions.

    Examples
    --------
    >>> from skface import make_skin_grader
    >>> from skface.datasets import make_skin_patches
    >>> from skface.relief import grade_face
    >>> train = make_skin_patches(128, size=64, random_state=0)
    >>> grader = make_skin_grader().fit(train.normals, train.wrinkle)
    >>> face = make_skin_patches(4, size=256, random_state=1).normals[3]
    >>> result = grade_face(grader, face)
    >>> result.grades.shape, result.summarize()[0]["grade"]
    ((7, 7), 4)
    """
    check_is_fitted(estimator)
    size = whole_number("block_size", block_size, 2, 4096)
    step = whole_number("step", (size // 4 * 2 or 1) if step is None else step, 1, size)
    positive("min_cover", min_cover, 0, 1 + 1e-9)
    surface = load_surface(normals, mask)
    height, width = surface.shape[:2]
    if min(height, width) < size:
        raise ValueError(f"A map of {height} x {width} pixels is too small for blocks of {size}.")
    rows, columns = (height - size) // step + 1, (width - size) // step + 1
    if rows * columns > MAX_WINDOWS:
        raise ValueError(f"step={step} makes over {MAX_WINDOWS:,} windows; pass a larger step.")

    stride = step * int(np.clip(_TILE_SIDE // step, 1, _MOST_ALONG_TILE))
    side = stride - step + size
    tiles = [
        _Tile(surface[top : top + side, left : left + side], top, left)
        for top, left in product(range(0, rows * step, stride), range(0, columns * step, stride))
    ]
    grade = partial(
        _grade_tile, estimator, local_frames(surface, size, space), size, step, min_cover
    )
    results = [result for result in map_each(grade, tiles, n_jobs) if result[1] is not None]
    if not results:
        raise ValueError(
            f"No window of {size} pixels is {min_cover:.0%} skin and faces the viewer; pass a "
            "larger mask, a lower min_cover, or space='auto'."
        )

    places, found = (np.concatenate(part) for part in zip(*results, strict=True))
    scores = np.full((rows, columns, found.shape[1]), np.nan)
    scores[tuple(places.T)] = found
    classes = np.asarray(getattr(estimator, "classes_", []))
    if not len(classes):
        grades, scores = scores[..., 0], scores[..., :0]
    elif classes.dtype.kind in "iuf":
        grades = scores @ classes
    else:
        grades = np.where(np.isnan(scores[..., 0]), np.nan, scores.argmax(axis=-1))
    return GradeMap(classes, scores, grades, size, step, ~np.isnan(surface[..., 0]))
