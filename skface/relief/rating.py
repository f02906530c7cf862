"""Patches for raters to look at, and the table that they fill in."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from .._params import whole_number
from .._samples import LazySample, naming_sample
from .frames import cell_sums, local_frames
from .inputs import cut_region, load_surface, millimetres, one_column
from .lighting import shade

_COLUMNS = ("file", "picture", "subject", "region", "pixel_size", "green")
# A wrinkle that runs towards one lamp shows under the other.
_AZIMUTHS = (135.0, 45.0)
_LEAST_COVER = 0.9
_PICTURE_SIDE = 400


def _grid(surface: NDArray, size: int) -> dict[str, Any]:
    cover = cell_sums(surface[None], size)[0, ..., 3] / size**2
    cover = cover[: surface.shape[0] // size, : surface.shape[1] // size]
    corners = np.argwhere(cover >= _LEAST_COVER) * size
    if not len(corners):
        raise ValueError(f"No square of {size} pixels is skin; pass a lower patch_size or regions.")
    return {f"x{x} y{y}": (x, y, x + size, y + size) for y, x in corners.tolist()}


def _patches(
    surface: NDArray, regions: Mapping[str, Any], most: int | None, rng: np.random.RandomState
) -> Iterator[tuple[str, NDArray[np.float32]]]:
    frames, named = local_frames(surface, 64.0), list(regions.items())
    for index in rng.permutation(len(named))[:most]:
        name, region = named[index]
        patch, span = cut_region(surface, name, region)
        yield name, frames.apply(patch, span[0].start, span[1].start) if frames else patch


def _picture(patch: NDArray) -> NDArray[np.uint8]:
    zoom = int(np.clip(round(_PICTURE_SIDE / max(patch.shape[:2])), 1, 4))
    first, second = (shade(patch, azimuth) for azimuth in _AZIMUTHS)
    both = np.hstack([first, np.full((len(first), 4), 255, np.uint8), second])
    return both.repeat(zoom, axis=0).repeat(zoom, axis=1)


def export_rating_patches(
    files: Any,
    folder: str | os.PathLike[str],
    *,
    regions: Mapping[str, Any] | Sequence[Any] | None = None,
    patch_size: int = 154,
    max_patches: int | None = None,
    targets: Sequence[str] = ("wrinkle", "pore"),
    subjects: Sequence[Any] | None = None,
    pixel_size: float | None = None,
    green: str | None = None,
    channels: str | None = None,
    random_state: Any = None,
) -> Path:
    """Cut patches from normal maps, relight them for raters, and write a blank rating table.

    The folder gets ``pictures/`` (each patch under two lamps, at one exposure), ``patches/``
    (its normals, with the face's shape taken out) and ``ratings.csv``. Once grades are filled
    in, :func:`~skface.datasets.load_rated_patches` reads the folder. Patches are numbered in a
    shuffled order, so that raters do not meet one face at a time.

    Parameters
    ----------
    files : sequence
        Normal maps: paths, lazy samples or arrays.
    folder : path-like
        Made if need be. One that holds an earlier export is refused.
    regions : dict or sequence, optional
        Boxes (x0, y0, x1, y1) or masks, the same for each map. By default a grid of squares.
    patch_size : int, default=154
        The side of the grid's squares, in pixels.
    max_patches : int, optional
        Take at most so many from each map, at random.
    targets : sequence of str, default=("wrinkle", "pore")
        The blank columns.
    subjects : sequence, optional
        Each map's subject, which keeps their patches in one fold. By default each map is one.
    pixel_size : float, optional
        The side of a pixel in mm, for the table.
    green : {"up", "down"}, optional
        For paths, as in :func:`~skface.io.read_normal_map`.
    channels : {"xyz", "zyx", "xy"}, optional
        Likewise.
    random_state : int, RandomState or None, default=None
        The seed of the choice and of the order.

    Returns
    -------
    pathlib.Path
        The table.

    Examples
    --------
    >>> import tempfile
    >>> from skface.datasets import make_skin_patches
    >>> from skface.relief import export_rating_patches
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     table = export_rating_patches(make_skin_patches(2).normals, folder)
    ...     table.read_text(encoding="utf-8-sig").splitlines()[0]
    'file,picture,subject,region,pixel_size,green,wrinkle,pore'
    """
    # Imported here, so that grading arrays does not pay for the image library.
    from ..io import NormalMapFile, write_image, write_table

    samples, folder = one_column(files), Path(folder)
    size = whole_number("patch_size", patch_size, 8, 2**14)
    most = None if max_patches is None else whole_number("max_patches", max_patches, 1, 10**9)
    pixel_size = None if pixel_size is None else millimetres(pixel_size)
    names = [*_COLUMNS, *([targets] if isinstance(targets, str) else targets)]
    if len({name.strip().lower() for name in names} - {""}) != len(names) or not len(targets):
        raise ValueError(f"targets is {targets!r}; pass distinct names, none of {_COLUMNS}.")
    if subjects is not None and len(subjects) != len(samples):
        raise ValueError(f"There are {len(subjects)} subjects; pass one a map, {len(samples)}.")
    subjects = None if subjects is None else list(subjects)
    if regions is not None and not isinstance(regions, Mapping):
        regions = {f"region {k + 1}": region for k, region in enumerate(regions)}
    if regions is not None and not regions:
        raise ValueError("regions is empty; pass some boxes, or None for a grid.")
    table = folder / "ratings.csv"
    for path in (table, folder / "patches", folder / "pictures"):
        if path.exists():
            raise FileExistsError(f"{path} exists and may be rated; pass a new folder.")
    rng = check_random_state(random_state)

    folder.mkdir(parents=True, exist_ok=True)
    # Written aside first: a faulty map must not leave half an export behind.
    with TemporaryDirectory(dir=folder) as scratch:
        found: list[tuple[Any, str]] = []
        for index, sample in enumerate(samples):
            is_path = isinstance(sample, str | os.PathLike)
            named = is_path or isinstance(sample, LazySample)
            subject = Path(str(sample)).stem if named else f"map {index + 1}"
            with naming_sample(index, sample):
                file = NormalMapFile(sample, green=green, channels=channels) if is_path else sample
                surface = load_surface(file)
                for name, patch in _patches(surface, regions or _grid(surface, size), most, rng):
                    stored = np.nan_to_num(np.rint((patch + 1) * 32767.5)).astype(np.uint16)
                    write_image(Path(scratch, f"patches{len(found)}.png"), stored)
                    write_image(Path(scratch, f"pictures{len(found)}.png"), _picture(patch))
                    found.append((subject if subjects is None else subjects[index], name))
        rows = []
        for number, index in enumerate(rng.permutation(len(found)), 1):
            paths = [f"{kind}/{number:05d}.png" for kind in ("patches", "pictures")]
            for path in map(Path, paths):
                (folder / path.parent).mkdir(exist_ok=True)
                Path(scratch, f"{path.parent}{index}.png").rename(folder / path)
            rows.append([*paths, *found[index], pixel_size, "up"])
    write_table(table, names, [row + [None] * (len(names) - len(row)) for row in rows])
    return table
