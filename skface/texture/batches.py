"""The loop that carries a table of images through a kernel, a batch at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from .._parallel import map_chunks, plan_workers
from .._samples import LazySample, sample_name
from .checks import checked_normals
from .inputs import LAZY, as_batch, as_image
from .packs import ImageError, Pack

T = TypeVar("T")
Step = Callable[[list[Pack]], list[Pack]]

# Enough that Python's share of a batch is small, and few enough to stay in the last cache.
_BATCH_PIXELS = 2**19
# Results that are kept come in larger batches: NumPy asks for huge pages from 4 MB up, and faults
# on small pages would cost as much as the kernels.
_KEPT_BATCH_PIXELS = 2**23


class ImageTable(np.ndarray):
    """A table that remembers the packs whose views its cells are.

    The next step takes the packs, and so neither checks nor copies the cells one by one. A slice,
    copy or pickle of the table, or one with a cell replaced, is treated as a plain table.
    """

    _batches: Sequence[list[Pack]] = ()
    _cells: NDArray[np.object_] | None = None

    @classmethod
    def of(cls, batches: Sequence[list[Pack]], cells: NDArray[np.object_]) -> "ImageTable":
        """Give the table of batches, each with one pack a level, that are laid out in cells."""
        table = cells.copy().view(cls)
        table._batches, table._cells = batches, cells
        return table

    def intact_batches(self) -> Sequence[list[Pack]]:
        """Give the packs if each cell is still the object that was put there, else nothing."""
        intact = self._cells is not None and self._cells.tobytes() == self.tobytes()
        return self._batches if intact else ()


@dataclass(frozen=True, eq=False)
class _Recipe:
    """A step that is yet to be applied to one row of a table."""

    step: Step
    row: tuple[Any, ...]
    check: bool

    def run(self) -> list[Pack]:
        return self.step(_load([self.row], scalar=False, check=self.check))


@dataclass(frozen=True, eq=False)
class DeferredImage(LazySample, NDArrayOperatorsMixin):
    """A cell that is computed from its file on each use, and otherwise acts as an array."""

    recipe: _Recipe
    level: int

    def load(self) -> NDArray[Any]:
        """Read the file and apply the steps."""
        return self.recipe.run()[self.level].images()[0]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self.load(), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.load(), dtype=dtype, copy=copy or None)

    def __getitem__(self, index: Any) -> Any:
        return self.load()[index]

    def __str__(self) -> str:
        source = self.recipe.row[0]
        return str(source) if isinstance(source, LAZY) else "an array"

    def __repr__(self) -> str:
        return f"DeferredImage({self}, level={self.level})"


class _Job(NamedTuple):
    """Consecutive samples: a numeric stack or rows of a table, or else ready packs."""

    start: int
    stop: int
    rows: Any = None
    packs: list[Pack] | None = None


def _pack(images: Any, level: int, check: bool) -> Pack:
    """Pack the images of one level, which are alike in kind and dtype."""
    if images[0].ndim == 3:
        pack = Pack.of(images)
        # Deeper levels are few pixels of a surface that was judged at level 0.
        return checked_normals(pack, judge_direction=level == 0) if check else pack
    # Rounding to float32 would make ties of values that differ.
    return Pack.of(images, np.float32 if np.can_cast(images[0].dtype, np.float32) else np.float64)


def _load(rows: Any, scalar: bool, check: bool) -> list[Pack]:
    if isinstance(rows, np.ndarray):
        return [_pack(rows, 0, check)]
    if not isinstance(rows[0][0], np.ndarray) or len(rows) == 1:
        (row,) = rows
        recipe = row[0].recipe if isinstance(row[0], DeferredImage) else None
        if all(isinstance(cell, DeferredImage) and cell.recipe is recipe for cell in row):
            packs = row[0].recipe.run()
            if scalar or packs[0].data.ndim == 2:
                return [packs[cell.level] for cell in row]
        rows = [[as_image(cell, scalar) for cell in row]]
    return [_pack(images, level, check) for level, images in enumerate(zip(*rows, strict=True))]


def _kind(cell: Any, scalar: bool) -> Any:
    """Give what plain images must share to be packed together, or None for any other cell."""
    if type(cell) is not np.ndarray or not cell.size or cell.dtype.kind not in "fiub":
        return None
    if cell.ndim == 2:
        return cell.dtype.char if scalar else None
    return "normals" if cell.shape[2:] == (3,) else None


def _count_batches(fewest: int, most: int, workers: int, total: int) -> int:
    """Give a multiple of the workers, so that none waits for the last batch; or one if small."""
    return workers * -(-total // (most * workers)) if total > fewest else 1


def _table_jobs(
    table: NDArray[np.object_], scalar: bool, count: Callable[[int], int]
) -> Iterator[_Job]:
    rows = table.tolist()
    kinds = [[_kind(cell, scalar) for cell in row] for row in rows]
    sizes = [
        0 if None in kind else row[0].shape[0] * row[0].shape[1]
        for row, kind in zip(rows, kinds, strict=True)
    ]
    start, pixels, limit = 0, sizes[0], sum(sizes) / count(sum(sizes))
    for index in range(1, len(rows)):
        if not sizes[index] or kinds[index] != kinds[start] or pixels >= limit:
            yield _Job(start, index, rows[start:index])
            start, pixels = index, 0
        pixels += sizes[index]
    yield _Job(start, len(rows), rows[start:])


def _jobs(batch: NDArray[Any], scalar: bool, count: Callable[[int], int]) -> list[_Job]:
    """Cut a stack or table into about ``count(its pixels)`` batches."""
    if batch.dtype != object:
        parts = min(len(batch), count(math.prod(batch.shape[:3])))
        edges = [len(batch) * i // parts for i in range(parts + 1)]
        return [_Job(start, stop, batch[start:stop]) for start, stop in pairwise(edges)]
    ready = batch.intact_batches() if isinstance(batch, ImageTable) else ()
    if not ready or not (scalar or ready[0][0].data.ndim == 2):
        return list(_table_jobs(batch, scalar, count))
    edges = [0, *accumulate(len(packs[0].shapes) for packs in ready)]
    return [_Job(*ends, packs=packs) for ends, packs in zip(pairwise(edges), ready, strict=True)]


def _run(
    function: Callable[..., T],
    load: Callable[[Any], list[Pack]],
    out: NDArray[Any] | None,
    jobs: list[_Job],
    _: int,
) -> list[T]:
    results = []
    for job in jobs:
        try:
            packs = job.packs or load(job.rows)
            own_rows = () if out is None else (out[job.start : job.stop],)
            results.append(function(packs, *own_rows))
        except ValueError as error:
            index = error.index if isinstance(error, ImageError) else 0
            sample = job.rows[index][0] if isinstance(job.rows, list) else None
            raise ValueError(f"{sample_name(job.start + index, sample)}: {error}") from error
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

    Errors name the sample. Files are read one at a time. ``scalar`` admits (H, W) images, and
    ``pixels`` is the size of a batch; up to ``fewest`` are not worth waking a thread for. Without
    ``check``, checking normals is left to ``function``.

    ``out`` has a row a sample: in this process ``function`` is also passed its own rows, to fill,
    and a result from another process goes there by ``put(rows, result)``.
    """
    batch = as_batch(X, scalar)
    # One sample needs no plan, which would take as long as a small one's pixels.
    workers, threads = plan_workers(n_jobs) if len(batch) > 1 else (1, False)
    jobs = _jobs(batch, scalar, partial(_count_batches, fewest, pixels, workers))
    run = partial(
        _run, function, partial(_load, scalar=scalar, check=check), out if threads else None
    )
    results = [result for chunk in map_chunks(run, jobs, n_jobs) for result in chunk]
    if out is not None and not threads:
        for job, result in zip(jobs, results, strict=True):
            put(out[job.start : job.stop], result)
    return results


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
    images into numbers does the work, one file at a time. Memory is then flat through a Pipeline.
    """
    batch = as_batch(X)
    table = np.empty((len(batch), n_out), object)
    if len(batch) == 1 or not _holds_files(batch):
        function, most = partial(_apply, step), _KEPT_BATCH_PIXELS
        batches = map_batches(
            function, batch, n_jobs, pixels=most, check=check, out=table, put=_lay_out
        )
        return ImageTable.of(batches, table)
    for index, row in enumerate(batch.tolist()):
        for cell in row:
            if isinstance(cell, str | Path) and not Path(cell).is_file():
                raise FileNotFoundError(f"{sample_name(index, cell)}: there is no such file.")
        recipe = _Recipe(step, tuple(row), check)
        for level in range(n_out):
            table[index, level] = DeferredImage(recipe, level)  # type: ignore[abstract]
    return table
