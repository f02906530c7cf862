"""The tables that flow between the texture steps, and how their rows become packs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from .._samples import LazySample, sample_name
from .checks import checked_normals
from .inputs import LAZY, as_image
from .packs import Pack

Step = Callable[[list[Pack]], list[Pack]]

# Small files are packed together up to this size, so that threads seldom wait for the GIL.
_READ_PIXELS = 2**17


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
        (packs,) = read_rows([self.row], scalar=False, check=self.check)
        return self.step(packs)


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


def defer(step: Step, batch: NDArray[np.object_], n_out: int, check: bool) -> NDArray[np.object_]:
    """Give a table of ``n_out`` levels whose cells apply ``step`` to their row when used."""
    table = np.empty((len(batch), n_out), object)
    for index, row in enumerate(batch.tolist()):
        for cell in row:
            if isinstance(cell, str | Path) and not Path(cell).is_file():
                raise FileNotFoundError(f"{sample_name(index, cell)}: there is no such file.")
        recipe = _Recipe(step, tuple(row), check)
        for level in range(n_out):
            table[index, level] = DeferredImage(recipe, level)  # type: ignore[abstract]
    return table


def image_kind(cell: Any, scalar: bool) -> str | None:
    """Give what plain images must share to be packed together, or None for any other cell."""
    if type(cell) is not np.ndarray or not cell.size or cell.dtype.kind not in "fiub":
        return None
    if cell.ndim == 2:
        return cell.dtype.char if scalar else None
    return "normals" if cell.shape[2:] == (3,) else None


def _pack(images: Any, level: int, check: bool) -> Pack:
    """Pack the images of one level, which are alike in kind and dtype."""
    if images[0].ndim == 3:
        pack = Pack.of(images)
        # Deeper levels are few pixels of a surface that was judged at level 0.
        return checked_normals(pack, judge_direction=level == 0) if check else pack
    # Rounding to float32 would make ties of values that differ.
    return Pack.of(images, np.float32 if np.can_cast(images[0].dtype, np.float32) else np.float64)


def pack_rows(rows: Any, check: bool) -> list[Pack]:
    """Give one pack a level of a numeric stack, or of rows of plain images that are alike."""
    levels = [rows] if isinstance(rows, np.ndarray) else zip(*rows, strict=True)
    return [_pack(images, level, check) for level, images in enumerate(levels)]


def _read_and_pack(rows: Iterable[Any], scalar: bool, check: bool) -> Iterator[list[Pack]]:
    held: list[list[NDArray[Any]]] = []
    pixels, held_kinds = 0, None
    for row in rows:
        try:
            images = [as_image(cell, scalar) for cell in row]
        except ValueError:
            # The caller tells which sample failed by counting those that it was given.
            if held:
                yield pack_rows(held, check)
            raise
        kinds = [image_kind(image, scalar) for image in images]
        size = images[0].shape[0] * images[0].shape[1]
        if size < _READ_PIXELS and any(isinstance(cell, LazySample) for cell in row):
            # What it gave may be a crop that keeps a whole map alive, or a buffer that it reuses.
            images = [image.copy() for image in images]
        if held and (kinds != held_kinds or size >= _READ_PIXELS):
            yield pack_rows(held, check)
            held, pixels = [], 0
        held.append(images)
        pixels, held_kinds = pixels + size, kinds
        if pixels >= _READ_PIXELS:
            yield pack_rows(held, check)
            held, pixels, images = [], 0, []
    if held:
        yield pack_rows(held, check)


def _origin(row: Any) -> tuple[Step, bool, list[int]] | None:
    """Give what deferred rows must share to be computed together, or None for any other row."""
    if all(isinstance(cell, DeferredImage) and cell.recipe is row[0].recipe for cell in row):
        return row[0].recipe.step, row[0].recipe.check, [cell.level for cell in row]
    return None


def read_rows(rows: Iterable[Any], scalar: bool, check: bool) -> Iterator[list[Pack]]:
    """Give rows of any cells in order, as one pack a level for each few that fit in memory."""
    for origin, group in groupby(rows, _origin):
        if origin is None:
            yield from _read_and_pack(group, scalar, check)
            continue
        step, checks, levels = origin
        for made in map(step, read_rows([row[0].recipe.row for row in group], False, checks)):
            if not scalar and made[0].data.ndim == 1:
                as_image(made[levels[0]].images()[0])  # raises, as this is no normal map
            yield [made[level] for level in levels]
            del made
