"""Maps of one shape are worked on together, so that threads seldom wait for the GIL."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._parallel import map_chunks, plan_workers
from .._samples import naming_sample, sample_name
from ..texture.inputs import as_batch, as_image
from ..texture.packs import ImageError, Pack
from .frames import sum_normals
from .holes import Holes
from .inputs import one_column

# Enough that Python's share of slow work is small, and few enough to stay in the last cache.
_PIXELS = 2**18
# What a file is taken to hold, until it is read.
_FILE_PIXELS = 2**14


def _images(start: int, samples: NDArray) -> Iterator[Any]:
    """Give the samples as stacks or lists of images, reading no more files than fill one."""
    if samples.dtype != object:
        yield samples
        return
    images, pixels = [], 0
    for index, sample in enumerate(samples, start):
        with naming_sample(index, sample):
            images.append(as_image(sample))
        pixels += images[-1].size // 3
        if pixels >= _PIXELS or index == start + len(samples) - 1:
            yield images
            images, pixels = [], 0


def _run(
    function: Callable[[Pack], NDArray], jobs: list[tuple[int, NDArray]], _: int
) -> list[NDArray]:
    results = []
    for start, samples in jobs:
        done = 0
        for images in _images(start, samples):
            try:
                results.append(function(Pack.of(images)))
            except ImageError as error:
                name = sample_name(start + done + error.index, samples[done + error.index])
                raise ValueError(f"{name}: {error}") from error
            done += len(images)
    return results


def map_packs(function: Callable[[Pack], NDArray], X: Any, n_jobs: int | None) -> NDArray:
    """Call ``function`` on unchecked packs of X, and join its rows; errors name the sample.

    This is for work so slow that two small maps are worth two threads, and files worth packing.
    """
    samples, workers = as_batch(X), plan_workers(n_jobs)[0]
    samples = one_column(samples) if samples.dtype == object else samples
    sizes = np.array([x.size / 3 if isinstance(x, np.ndarray) else _FILE_PIXELS for x in samples])
    ends = sizes.cumsum()
    count = workers * int(ends[-1] // (workers * _PIXELS) + 1)
    cuts = (ends - sizes / 2).searchsorted(np.arange(1, count) * (ends[-1] / count))
    jobs = [(a, samples[a:b]) for a, b in pairwise(sorted({0, *cuts.tolist(), len(sizes)}))]
    chunks = map_chunks(partial(_run, function), jobs, n_jobs)
    return np.concatenate([rows for chunk in chunks for rows in chunk])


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
