"""Roughness, wrinkles and pores in millimetres, without any training."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._lanes import aligned
from ..texture.mapping import map_batches
from ..texture.packs import ImageError, Pack
from .features import ReliefTransformer
from .frames import level_stack, local_frames, project, sum_normals
from .height import between_blurs, fit_forms, stack_roughness
from .holes import Holes
from .inputs import (
    Regions,
    bounding_box,
    checked_surfaces,
    cut_region,
    load_surface,
    millimetres,
    one_column,
    positive,
)
from .poisson import solve_heights
from .pores import MIN_PORE_DEPTH, Pits, fill_in, stack_pores
from .scale_space import FULL_WIDTH
from .stacks import solid_stacks
from .wrinkles import MIN_WRINKLE_DEPTH, Wrinkles, stack_wrinkles

MEASUREMENTS = (
    "sa",
    "sq",
    "sz",
    "wrinkle_depth",
    "wrinkle_density",
    "wrinkle_direction",
    "pore_count",
    "pore_density",
    "pore_diameter",
    "pore_depth",
)
# The power of length in each one's unit.
_DIMENSIONS = np.array([1, 1, 1, 1, -1, 0, 0, -2, 1, 1])
# In mm: the pixel assumed when none is given, the Gaussian that parts form from relief, and the
# scale of the frames that level a curved face.
_NOMINAL_PIXEL = 0.05
_FORM = 2.0
_FRAME = 6.0
_LEAST_SIDE = 8


def _sizes(
    pixel_size: float | None,
    band: Any,
    min_wrinkle_depth: float | None,
    min_pore_depth: float | None,
) -> tuple[float, tuple[float, float], float, float]:
    """Check the parameters, and give them in mm."""
    pixel = _NOMINAL_PIXEL if pixel_size is None else millimetres(pixel_size)
    unit = pixel if pixel_size is None else 1.0
    fine, coarse = 0.0, _FORM
    if band is not None:
        if np.shape(band) != (2,):
            raise ValueError(f"band is {band!r}; pass two sigmas (fine, coarse), such as (0, 2).")
        fine = 0.0 if band[0] == 0 else positive("band[0]", band[0])
        fine, coarse = unit * fine, unit * positive("band[1]", band[1], fine)
    wrinkle, pore = MIN_WRINKLE_DEPTH, MIN_PORE_DEPTH
    if min_wrinkle_depth is not None:
        wrinkle = unit * positive("min_wrinkle_depth", min_wrinkle_depth)
    if min_pore_depth is not None:
        pore = unit * positive("min_pore_depth", min_pore_depth)
    return pixel, (fine, coarse), wrinkle, pore


def _heights(level: NDArray[np.float32], pixel: float) -> tuple[NDArray[np.float32], Holes]:
    """Integrate a stack of level maps, in mm, and take off their form."""
    shape = _, rows, columns = level.shape[:3]
    if min(rows, columns) < _LEAST_SIDE:
        raise ValueError(
            f"The surface spans {rows} x {columns} pixels; pass one of at least "
            f"{_LEAST_SIDE} x {_LEAST_SIDE}."
        )
    sums = sum_normals(level)
    falls = project(level, sums[:, :3], arc=False)
    holes = Holes(shape) if sums[:, 3].min() == rows * columns else Holes.of(falls[0])
    # On a large map fresh pages are dear, so each array goes as soon as it has served.
    del level
    solved = solve_heights(falls, holes)
    del falls
    solved -= fit_forms(solved, holes)
    return np.multiply(solved, pixel, out=np.empty(shape, np.float32), casting="same_kind"), holes


def _measure(
    height: NDArray[np.float32], holes: Holes, sizes: tuple[Any, ...], in_pixels: bool
) -> tuple[NDArray[np.float64], Pits, Wrinkles]:
    """Give the measurements (n, 10) of a stack of `_heights`, and what was counted."""
    pixel, band, min_wrinkle_depth, min_pore_depth = sizes
    count = len(height)
    relief = banded = between_blurs(height, holes, 0, _FORM / pixel)
    if band != (0, _FORM):
        banded = between_blurs(height, holes, band[0] / pixel, band[1] / pixel)
    roughness, work = stack_roughness(banded, holes), aligned(6, *height.shape)
    holes.fill(relief)
    pores = stack_pores(relief, holes, pixel, min_pore_depth, work)
    del relief, banded
    fill_in(height, pores)
    holes.fill(height)
    wrinkles = stack_wrinkles(height, holes, pixel, min_wrinkle_depth, work)
    area, parts = holes.n_known * pixel**2, (None, FULL_WIDTH * pixel * pores.widths, pores.depths)
    number, *totals = (np.bincount(pores.images, part, count) for part in parts)
    values = np.array(
        [
            *roughness,
            *(wrinkles.depths, wrinkles.lengths / area, wrinkles.directions),
            *(number, number / area, *(totals / np.maximum(number, 1))),
        ]
    ).T
    return values / pixel**_DIMENSIONS if in_pixels else values, pores, wrinkles


def _measure_pack(pack: Pack, sizes: tuple[Any, ...], in_pixels: bool) -> NDArray[np.float64]:
    """Measure checked maps, square to the skin."""
    out = np.empty((len(pack.shapes), len(MEASUREMENTS)))
    for members, stack, _ in solid_stacks(pack):
        try:
            height, holes = _heights(level_stack(stack, _FRAME / sizes[0]), sizes[0])
        except ValueError as error:
            raise ImageError(str(error), members[0]) from error
        out[members] = _measure(height, holes, sizes, in_pixels)[0]
    return out


def _measure_batch(sizes: tuple[Any, ...], in_pixels: bool, packs: list[Pack]) -> NDArray:
    return _measure_pack(checked_surfaces(packs[0]), sizes, in_pixels)


def _named(values: NDArray) -> dict[str, float]:
    row = dict(zip(MEASUREMENTS, values.tolist(), strict=True))
    return row | {"pore_count": int(row["pore_count"])}


def measure_skin(
    normals: Any,
    pixel_size: float | None = None,
    *,
    mask: ArrayLike | None = None,
    band: tuple[float, float] | None = None,
    min_wrinkle_depth: float | None = None,
    min_pore_depth: float | None = None,
) -> dict[str, float]:
    """Measure the roughness, wrinkles and pores of one normal map.

    Parameters
    ----------
    normals : array-like of shape (H, W, 3), path or lazy sample
        In tangent or object space.
    pixel_size : float, optional
        The side of a pixel in mm. Without it, lengths are in pixels.
    mask : array-like of shape (H, W), optional
        True on the skin.
    band, min_wrinkle_depth, min_pore_depth
        As for :class:`SkinMeasurements`.

    Returns
    -------
    dict
        The columns of :class:`SkinMeasurements`.

    Examples
    --------
    >>> from skface.datasets import make_skin_patches
    >>> from skface.relief import measure_skin
    >>> skin = make_skin_patches(4, random_state=0)
    >>> measured = measure_skin(skin.normals[3], skin.pixel_size)
    >>> bool(abs(measured["wrinkle_depth"] / skin.wrinkle_depth[3] - 1) < 0.1)
    True
    """
    sizes = _sizes(pixel_size, band, min_wrinkle_depth, min_pore_depth)
    pack = Pack.of(load_surface(normals, mask)[None])
    return _named(_measure_pack(pack, sizes, pixel_size is None)[0])


def measure_regions(
    normals: Any,
    regions: Regions,
    pixel_size: float | None = None,
    *,
    mask: ArrayLike | None = None,
    space: str = "auto",
    marks: bool = False,
    band: tuple[float, float] | None = None,
    min_wrinkle_depth: float | None = None,
    min_pore_depth: float | None = None,
) -> list[dict[str, Any]]:
    """Measure named regions of a whole face.

    Parameters
    ----------
    normals : array-like of shape (H, W, 3), path or lazy sample
    regions : dict
        Names, each with a box (x0, y0, x1, y1) in pixels or a boolean mask (H, W).
    pixel_size : float, optional
        The side of a pixel in mm. Without it, lengths are in pixels.
    mask : array-like of shape (H, W), optional
        True on the skin.
    space : {"auto", "tangent", "object"}, default="auto"
        As for :func:`grade_face`.
    marks : bool, default=False
        Also give what was counted: ``pore_centers`` and ``wrinkle_pixels``, each (n, 2), as rows
        and columns of the whole map.
    band, min_wrinkle_depth, min_pore_depth
        As for :class:`SkinMeasurements`.

    Returns
    -------
    list of dict
        For each region its name under ``region``, and the columns of :class:`SkinMeasurements`.

    Examples
    --------
    >>> from skface.datasets import make_skin_patches
    >>> from skface.relief import measure_regions
    >>> face = make_skin_patches(1, random_state=0).normals[0]
    >>> rows = measure_regions(face, {"top": (0, 0, 154, 77)}, pixel_size=0.05)
    >>> rows[0]["region"], rows[0]["wrinkle_depth"]
    ('top', 0.0)
    """
    sizes = _sizes(pixel_size, band, min_wrinkle_depth, min_pore_depth)
    surface = load_surface(normals, mask)
    frames = local_frames(surface, _FRAME / sizes[0], space)
    rows: list[dict[str, Any]] = []
    for name, region in regions.items():
        part, (down, across) = cut_region(surface, name, region)
        part = frames.apply(part, down.start, across.start) if frames else part
        span = bounding_box(~np.isnan(part[..., 0]))
        part, corner = (
            part[span],
            np.array([down.start + span[0].start, across.start + span[1].start]),
        )
        try:
            height, holes = _heights(part[None], sizes[0])
        except ValueError as error:
            raise ValueError(f"Region {name!r}: {error}") from error
        values, pores, wrinkles = _measure(height, holes, sizes, pixel_size is None)
        rows.append({"region": name} | _named(values[0]))
        if marks:
            found = {
                "pore_centers": pores.at[pores.strongest_first()],
                "wrinkle_pixels": wrinkles.at,
            }
            for key, at in found.items():
                rows[-1][key] = np.column_stack(np.divmod(at, part.shape[1])) + corner
    return rows


class SkinMeasurements(ReliefTransformer):
    """Measure roughness, wrinkles and pores; no labels are needed.

    Height is integrated from the normals in the skin's own frame. The form is then removed: the
    best quadric, and what a Gaussian of sigma 2 mm leaves. The columns are

    - ``sa``, ``sq``, ``sz``: the mean absolute height, the root mean square and the range, in mm;
    - ``wrinkle_depth`` in mm, ``wrinkle_density`` in mm of length a square mm, and
      ``wrinkle_direction`` in degrees anticlockwise from x;
    - ``pore_count``, ``pore_density`` a square mm, and the mean ``pore_diameter`` (at half
      depth) and ``pore_depth`` in mm.

    Where there is no wrinkle or no pore, their columns are 0, so that any model can follow.

    Parameters
    ----------
    pixel_size : float, optional
        The side of a pixel in mm. Without it, all lengths given and returned are in pixels, and
        wrinkles and pores are looked for as if a pixel were 0.05 mm.
    band : (float, float), optional
        The fine and coarse Gaussian sigmas between which Sa, Sq and Sz are taken; by default 0
        and 2 mm.
    min_wrinkle_depth : float, optional
        Shallower lines are not wrinkles; by default 0.015 mm.
    min_pore_depth : float, optional
        Shallower pits are not pores; by default 0.007 mm.
    n_jobs : int, optional
        Number of threads; None is one.

    See Also
    --------
    skface.relief.measure_regions : The same for named regions of a face.

    Examples
    --------
    >>> from skface import SkinMeasurements
    >>> from skface.datasets import make_skin_patches
    >>> measurements = SkinMeasurements(pixel_size=0.05)
    >>> measurements.fit_transform(make_skin_patches(2).normals).shape
    (2, 10)
    >>> measurements.get_feature_names_out()[:4].tolist()
    ['sa', 'sq', 'sz', 'wrinkle_depth']
    """

    def __init__(
        self,
        pixel_size: float | None = None,
        *,
        band: tuple[float, float] | None = None,
        min_wrinkle_depth: float | None = None,
        min_pore_depth: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.pixel_size = pixel_size
        self.band = band
        self.min_wrinkle_depth = min_wrinkle_depth
        self.min_pore_depth = min_pore_depth
        self.n_jobs = n_jobs

    def _names(self) -> list[str]:
        _sizes(self.pixel_size, self.band, self.min_wrinkle_depth, self.min_pore_depth)
        return list(MEASUREMENTS)

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Measure each map.

        Parameters
        ----------
        X : array-like
            An (n, H, W, 3) array, or a list of normal maps of any sizes, paths or lazy samples;
            NaN where there is no surface.

        Returns
        -------
        ndarray of shape (n, 10)
        """
        sizes = _sizes(self.pixel_size, self.band, self.min_wrinkle_depth, self.min_pore_depth)
        measure = partial(_measure_batch, sizes, self.pixel_size is None)
        # The work is so slow that two small maps are worth two threads.
        rows = map_batches(measure, one_column(X), self.n_jobs, pixels=2**18, fewest=0, check=False)
        return np.concatenate(rows)
