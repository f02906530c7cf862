"""Checks of what the relief functions take: maps that face any way, masks, regions, lengths."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..texture import as_image_table
from ..texture.checks import checked_normals
from ..texture.inputs import as_image, as_numbers
from ..texture.packs import Pack

Regions = Mapping[str, ArrayLike]


def positive(name: str, value: Any, low: float = 0.0, high: float = np.inf) -> float:
    """Give a length as a float, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        limit = f" and below {high:g}" if high < np.inf else ""
        raise ValueError(f"{name} is {value!r}; pass a number above {low:g}{limit}.")
    return float(value)


def millimetres(pixel_size: Any) -> float:
    """Give a pixel size that can be in mm: one in metres or micrometres is out of range."""
    return positive("pixel_size (mm)", pixel_size, 0.001, 5.0)


def one_column(X: Any) -> NDArray[np.object_]:
    """Give the samples of a batch that holds one normal map each."""
    table = as_image_table(X)
    if table.shape[1] != 1:
        raise ValueError(f"X has {table.shape[1]} columns; pass one normal map a sample.")
    return table[:, 0]


def _as_mask(mask: ArrayLike, shape: tuple[int, ...], name: str) -> NDArray[np.bool_]:
    array = np.asarray(mask)
    if array.shape != shape or array.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} has shape {array.shape} and type {array.dtype}; pass a boolean array of "
            f"shape {shape}."
        )
    return array if array.dtype == bool else array > 0


def load_surface(sample: Any, mask: ArrayLike | None = None) -> NDArray[np.float32]:
    """Read and check a normal map that may also face away, with NaN outside the mask."""
    image = as_image(sample)
    if mask is not None:
        inside = _as_mask(mask, image.shape[:2], "The mask")
        image = np.where(inside[..., None], image, np.float32(np.nan))
    return checked_surfaces(Pack.of(image[None])).data.reshape(image.shape)


def checked_surfaces(pack: Pack) -> Pack:
    """Check a pack of normal maps that may also face away."""
    # The usual gate refuses (0, 0, -1), which the back of a head has: mirror those past it.
    x, y, z = pack.data.T
    polar = np.flatnonzero(z < -10 * np.abs(x)) if (z < 0).any() else np.empty(0, np.intp)
    polar = polar[z[polar] < -10 * np.abs(y[polar])]
    if not len(polar):
        return checked_normals(pack)
    mirrored = pack.data.copy()
    mirrored[polar, 2] *= -1
    normals = np.require(checked_normals(Pack(mirrored, pack.shapes)).data, requirements="W")
    normals[polar, 2] *= -1
    return Pack(normals, pack.shapes)


def as_height(height: ArrayLike) -> NDArray[np.float64]:
    """Give a height image with some surface, NaN elsewhere."""
    array = as_numbers(height).astype(np.float64, copy=False)
    if array.ndim != 2 or min(array.shape) < 2:
        raise ValueError(f"height has shape {array.shape}; pass an (H, W) array, 2 x 2 or more.")
    if np.isinf(array).any() or np.isnan(array).all():
        raise ValueError("height is infinite or all NaN; pass numbers, NaN where no surface is.")
    return array


def locate_region(
    name: str, region: ArrayLike, shape: tuple[int, ...]
) -> tuple[tuple[slice, slice], NDArray[np.bool_]]:
    """Give the rows and columns that a box or mask spans, and its mask within them."""
    array = np.asarray(region)
    if array.ndim == 2:
        mask = _as_mask(array, shape[:2], f"Region {name!r}")
        if not mask.any():
            raise ValueError(f"Region {name!r} is empty; pass a mask with some True pixels.")
        span = bounding_box(mask)
        return span, mask[span]
    if array.shape == (4,) and array.dtype.kind in "iuf" and (array == array.round()).all():
        x0, y0, x1, y1 = array.tolist()
        if 0 <= x0 < x1 <= shape[1] and 0 <= y0 < y1 <= shape[0]:
            span = slice(int(y0), int(y1)), slice(int(x0), int(x1))
            return span, np.ones((int(y1 - y0), int(x1 - x0)), bool)
    raise ValueError(
        f"Region {name!r} is {region!r}; pass a mask, or a box (x0, y0, x1, y1) in whole pixels "
        f"with 0 <= x0 < x1 <= {shape[1]} and 0 <= y0 < y1 <= {shape[0]}."
    )


def cut_region(
    surface: NDArray[np.float32], name: str, region: ArrayLike
) -> tuple[NDArray[np.float32], tuple[slice, slice]]:
    """Give a region's normals, NaN outside its mask, and the rows and columns that it spans."""
    span, inside = locate_region(name, region, surface.shape)
    part = np.where(inside[..., None], surface[span], np.float32(np.nan))
    if np.isnan(part[..., 0]).all():
        raise ValueError(f"Region {name!r} holds no skin; pass one that lies on the surface.")
    return part, span


def bounding_box(mask: NDArray[np.bool_]) -> tuple[slice, slice]:
    """Give the rows and columns that hold the True pixels, of which there must be one."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
