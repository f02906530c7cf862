"""Maps of one shape are worked on together, so that threads seldom wait for the GIL."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._parallel import map_chunks, plan_workers
from .._samples import naming_sample
from ..texture.inputs import as_image
from ..texture.packs import ImageError, Pack
from .frames import sum_normals
from .holes import Holes
from .inputs import bounding_box, one_column

# Enough that Python's share of slow work is small, and few enough to stay in the last cache.
_PIXELS = 2**18
# What a file is taken to hold, until it is read.
_FILE_PIXELS = 2**14


def _run(
    function: Callable[[Pack], NDArray], jobs: list[tuple[int, NDArray]], _: int
) -> list[NDArray]:
    results, images, pixels = [], [], 0
    for start, samples in jobs:
        for place, sample in enumerate(samples):
            with naming_sample(start + place, sample):
                images.append(as_image(sample))
            pixels += images[-1].size // 3
            if pixels >= _PIXELS or place == len(samples) - 1:
                try:
                    results.append(function(Pack.of(images)))
                except ImageError as error:
                    index = place + 1 - len(images) + error.index
                    with naming_sample(start + index, samples[index]):
                        raise
                images, pixels = [], 0
    return results


def map_packs(function: Callable[[Pack], NDArray], X: Any, n_jobs: int | None) -> NDArray:
    """Call ``function`` on unchecked packs of X, and join its rows; errors name the sample.

    This is for work so slow that two small maps are worth two threads, and files worth packing.
    """
    samples, workers = one_column(X), plan_workers(n_jobs)[0]
    sizes = np.array([x.size / 3 if isinstance(x, np.ndarray) else _FILE_PIXELS for x in samples])
    count = workers * int(sizes.sum() // (workers * _PIXELS) + 1)
    shares = np.arange(1, count) * sizes.sum() / count
    edges = sorted({0, *np.searchsorted(sizes.cumsum() - sizes / 2, shares).tolist(), len(sizes)})
    jobs = [(start, samples[start:stop]) for start, stop in pairwise(edges)]
    chunks = map_chunks(partial(_run, function), jobs, n_jobs)
    return np.concatenate([rows for chunk in chunks for rows in chunk])


def solid_stacks(pack: Pack) -> Iterator[tuple[NDArray[np.intp], NDArray[np.float32], NDArray]]:
    """Cut the padding off checked maps, and stack those of one shape, with holes or without.

    Gives the places of each stack's maps in the pack, the stack, and its `sum_normals`.
    """
    count, (rows, columns) = len(pack.shapes), pack.shapes[0].tolist()
    if (pack.shapes == pack.shapes[0]).all():
        stack = pack.data.reshape(count, rows, columns, 3)
        sums = sum_normals(stack)
        if sums[:, 3].min() == rows * columns:
            yield np.arange(count), stack, sums
            return
    images, groups = pack.images(), dict[tuple[int, ...], list[int]]()
    for index, image in enumerate(images):
        holes = False
        if np.isnan(image.min()):
            known = ~np.isnan(image[..., 0])
            span = bounding_box(known)
            images[index], holes = image[span], not known[span].all()
        groups.setdefault((*images[index].shape, holes), []).append(index)
    for members in groups.values():
        chosen = [images[index] for index in members]
        stack = np.stack(chosen) if len(chosen) > 1 else np.ascontiguousarray(chosen[0])[None]
        yield np.array(members), stack, sum_normals(stack)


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
