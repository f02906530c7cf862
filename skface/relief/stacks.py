"""Maps of one shape are worked on together, so that threads seldom wait for the GIL."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..texture.packs import Pack
from .frames import sum_normals
from .holes import Holes


def _stacked(images: list[NDArray]) -> NDArray[np.float32]:
    return np.stack(images) if len(images) > 1 else np.ascontiguousarray(images[0])[None]


def _by_key(keys: list[Any]) -> Iterable[list[int]]:
    groups: dict[Any, list[int]] = {}
    for index, key in enumerate(keys):
        groups.setdefault(key, []).append(index)
    return groups.values()


def _cropped(stack: NDArray, counts: NDArray) -> Iterator[tuple[list[int], NDArray]]:
    """Cut the padding off maps with ``counts`` known pixels, and part those that have holes."""
    known, spans = stack[..., 0] == stack[..., 0], []
    for lines in (known.any(axis=2), known.any(axis=1)):
        spans += [lines.argmax(axis=1), lines.shape[1] - lines[:, ::-1].argmax(axis=1)]
    top, bottom, left, right = spans
    keys = np.column_stack([bottom - top, right - left, (bottom - top) * (right - left) > counts])
    for members in _by_key(list(map(tuple, keys.tolist()))):
        parts = [stack[k, top[k] : bottom[k], left[k] : right[k]] for k in members]
        unchanged = len(parts) * parts[0].size == stack.size
        yield members, stack if unchanged else _stacked(parts)


def solid_stacks(pack: Pack) -> Iterator[tuple[NDArray[np.intp], NDArray[np.float32], NDArray]]:
    """Cut the padding off checked maps, and stack those of one shape, with holes or without.

    Gives the places of each stack's maps in the pack, the stack, and its `sum_normals`.
    """
    if (pack.shapes == pack.shapes[0]).all():
        alike = [(np.arange(len(pack.shapes)), pack.data.reshape(-1, *pack.shapes[0], 3))]
    else:
        images = pack.images()
        groups = _by_key([image.shape for image in images])
        alike = [(np.array(group), _stacked([images[k] for k in group])) for group in groups]
    for places, stack in alike:
        sums = sum_normals(stack)
        if sums[:, 3].min() == stack.shape[1] * stack.shape[2]:
            yield places, stack, sums
            continue
        for members, part in _cropped(stack, sums[:, 3]):
            yield places[members], part, sums[members]


def single_stack(height: NDArray[np.float64]) -> tuple[NDArray[np.float32], Holes]:
    """Make a stack of one height image, about a mean of 0 and with its holes filled."""
    stack = (height - np.nanmean(height)).astype(np.float32, order="C")[None]
    holes = Holes.of(stack)
    holes.fill(stack)
    return stack, holes


def medians(values: NDArray, images: NDArray, count: int, default: float) -> NDArray[np.float64]:
    """Give the median of the values that belong to each of ``count`` images."""
    ranked = np.append(values[np.lexsort((values, images))], default)
    sizes = np.bincount(images, minlength=count)
    middles = (2 * sizes.cumsum() - sizes - [[1], [0]]) // 2
    return ranked[np.where(sizes, middles, -1)].sum(axis=0) / 2
