"""The loop that carries a table of images through a kernel, a batch at a time."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._parallel import map_each, plan_workers
from .._samples import sample_name
from .batches import ImageTable, Step, defer, image_kind, pack_rows, read_rows
from .inputs import LAZY, as_batch
from .packs import ImageError, Pack

T = TypeVar("T")

# Enough that Python's share of a batch is small, and few enough to stay in the last cache.
_BATCH_PIXELS = 2**19
# Results that are kept come in larger batches: NumPy asks for huge pages from 4 MB up, and faults
# on small pages would cost as much as the kernels.
_KEPT_BATCH_PIXELS = 2**23
# The size of a file is not known until it is read, so files are dealt out by their number.
_MOST_FILES = 16


class _Job(NamedTuple):
    """Consecutive samples: a numeric stack or rows of a table, or else ready packs."""

    start: int
    stop: int
    rows: Any = None
    packs: list[Pack] | None = None
    unread: bool = False


def _count_batches(fewest: int, most: int, workers: int, total: int) -> int:
    """Give a multiple of the workers, so that none waits for the last batch; or one if small."""
    return workers * -(-total // (most * workers)) if total > fewest else 1


def _table_jobs(
    table: NDArray[np.object_], scalar: bool, count: Callable[[int], int], workers: int
) -> Iterator[_Job]:
    rows = table.tolist()
    kinds = [[image_kind(cell, scalar) for cell in row] for row in rows]
    sizes = [
        0 if None in kind else row[0].shape[0] * row[0].shape[1]
        for row, kind in zip(rows, kinds, strict=True)
    ]
    pixels, files = sum(sizes) / count(sum(sizes)), min(-(-len(rows) // (4 * workers)), _MOST_FILES)
    keys = [
        (kinds[index], (end - size / 2) // pixels) if size else (None, index // files)
        for index, (size, end) in enumerate(zip(sizes, accumulate(sizes), strict=True))
    ]
    stop = 0
    for (kind, _), group in groupby(keys):
        start, stop = stop, stop + len(list(group))
        yield _Job(start, stop, rows[start:stop], unread=kind is None)


def _jobs(
    batch: NDArray[Any], scalar: bool, count: Callable[[int], int], workers: int
) -> list[_Job]:
    """Cut a stack or table into about ``count(its pixels)`` batches."""
    if batch.dtype != object:
        parts = min(len(batch), count(math.prod(batch.shape[:3])))
        edges = [len(batch) * i // parts for i in range(parts + 1)]
        return [_Job(start, stop, batch[start:stop]) for start, stop in pairwise(edges)]
    ready = batch.intact_batches() if isinstance(batch, ImageTable) else ()
    if not ready or not (scalar or ready[0][0].data.ndim == 2):
        return list(_table_jobs(batch, scalar, count, workers))
    edges = [0, *accumulate(len(packs[0].shapes) for packs in ready)]
    return [_Job(*ends, packs=packs) for ends, packs in zip(pairwise(edges), ready, strict=True)]


def _run(
    function: Callable[..., T], scalar: bool, check: bool, out: NDArray[Any] | None, job: _Job
) -> list[tuple[slice, T]]:
    """Give the result of each batch in a job, with the samples that it stands for."""
    results, start = [], job.start
    try:
        for packs in (
            read_rows(job.rows, scalar, check)
            if job.unread
            else [job.packs or pack_rows(job.rows, check)]
        ):
            own = slice(start, start + len(packs[0].shapes))
            results.append((own, function(packs) if out is None else function(packs, out[own])))
            start = own.stop
            del packs  # before the next file is read
    except ValueError as error:
        index = start + (error.index if isinstance(error, ImageError) else 0)
        sample = job.rows[index - job.start][0] if isinstance(job.rows, list) else None
        raise ValueError(f"{sample_name(index, sample)}: {error}") from error
    return results


def map_batches(
    function: Callable[..., T],
    X: Any,
    n_jobs: int | None = None,
    *,
    scalar: bool = False,
    pixels: int = _BATCH_PIXELS,
    fewest: int = _BATCH_PIXELS,
    check: bool = True,
    out: NDArray[Any] | None = None,
    put: Callable[..., object] = np.copyto,
) -> list[T]:
    """Call ``function(one checked pack a level)`` on consecutive batches of X.

    Errors name the sample. Large files are read one at a time. ``scalar`` admits (H, W) images, and
    ``pixels`` is the size of a batch; up to ``fewest`` are not worth waking a thread for. Without
    ``check``, checking normals is left to ``function``.

    ``out`` has a row a sample: in this process ``function`` is also passed its own rows, to fill,
    and a result from another process goes there by ``put(rows, result)``.
    """
    batch = as_batch(X, scalar)
    # One sample needs no plan, which would take as long as a small one's pixels.
    workers, threads = plan_workers(n_jobs) if len(batch) > 1 else (1, False)
    jobs = _jobs(batch, scalar, partial(_count_batches, fewest, pixels, workers), workers)
    run = partial(_run, function, scalar, check, out if threads else None)
    results = [result for each in map_each(run, jobs, n_jobs) for result in each]
    if out is not None and not threads:
        for own, result in results:
            put(out[own], result)
    return [result for _, result in results]


def _holds_files(batch: NDArray[Any]) -> bool:
    if batch.dtype != object or (isinstance(batch, ImageTable) and batch.intact_batches()):
        return False
    return any(issubclass(kind, LAZY) for kind in set(map(type, batch.flat)))


def _lay_out(cells: NDArray[np.object_], levels: list[Pack]) -> None:
    for column, pack in zip(cells.T, levels, strict=True):
        column[:] = np.fromiter(pack.images(), object, len(column))


def _apply(step: Step, packs: list[Pack], cells: NDArray[np.object_] | None = None) -> list[Pack]:
    levels = step(packs)
    if cells is not None:
        # Views need the GIL, so they are best made while other threads are in their kernels.
        _lay_out(cells, levels)
    return levels


def transform_images(
    step: Step, X: Any, n_out: int, n_jobs: int | None, check: bool
) -> NDArray[np.object_]:
    """Give the table of ``n_out`` levels that ``step`` makes of the normal maps in X.

    Where X holds several paths or lazy samples the cells are deferred, and the step that turns
    images into numbers does the work, a batch at a time. Memory is then flat through a Pipeline.
    """
    batch = as_batch(X)
    if len(batch) > 1 and _holds_files(batch):
        return defer(step, batch, n_out, check)
    table = np.empty((len(batch), n_out), object)
    function, most = partial(_apply, step), _KEPT_BATCH_PIXELS
    batches = map_batches(
        function, batch, n_jobs, pixels=most, check=check, out=table, put=_lay_out
    )
    return ImageTable.of(batches, table)
