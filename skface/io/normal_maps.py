"""Normal maps, however they were saved, as unit vectors with green up."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..geometry import height_to_normals
from .images import is_grey, load_pixels, pfm_scale, read_image
from .jpeg import decode_jpeg
from .limits import PathLike, check_positive, reading
from .normal_encoding import Encoding, decode, find_encoding, grey_error

NORMAL_MAP_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".exr", ".pfm", ".npy", ".mat"),
    *(".bmp", ".tga", ".ppm", ".webp"),
)


@dataclass(frozen=True)
class NormalMapInfo:
    """What :func:`read_normal_map` took a file to be. ``str`` gives it in a few words.

    Attributes
    ----------
    green : {"up", "down"}
        The direction of green in the file. The normals returned always have y up.
    green_source : {"given", "detected", "assumed", "height"}
        From ``green=``, from the curl test, from the glTF standard, or needless for a height map.
    curl : float
        The curl test's correlation: positive for up, 0 where the evidence is weak.
    space : {"tangent", "object"}
        "object" where part of the surface faces away from the viewer.
    encoding : {"offset", "signed", "two-channel", "height"}

    Examples
    --------
    >>> from skface.io import NormalMapInfo
    >>> print(NormalMapInfo("up", "assumed", 0.0, "tangent", "offset"))
    green up (assumed)
    """

    green: str
    green_source: str
    curl: float
    space: str
    encoding: str

    def __str__(self) -> str:
        if self.encoding == "height":
            return "height map"
        space = ", object space" if self.space == "object" else ""
        return f"green {self.green} ({self.green_source}){space}"


@overload
def read_normal_map(
    path: PathLike, *, return_info: Literal[False] = False, **options: Any
) -> NDArray[np.float32]: ...
@overload
def read_normal_map(
    path: PathLike, *, return_info: Literal[True], **options: Any
) -> tuple[NDArray[np.float32], NormalMapInfo]: ...
def read_normal_map(  # type: ignore[misc]
    path: PathLike,
    *,
    green: str | None = None,
    box: Sequence[int] | None = None,
    mask: PathLike | ArrayLike | None = None,
    channels: str | None = None,
    height_scale: float | None = None,
    pixel_size: float | None = None,
    return_info: bool = False,
) -> NDArray[np.float32] | tuple[NDArray[np.float32], NormalMapInfo]:
    """Read a normal map, or the normals of a height map.

    Integers hold (n + 1) / 2; floats hold that or signed components. Pixels that are
    transparent, black, mid-grey, white, zero or NaN have no surface. A photograph is refused.

    Parameters
    ----------
    path : str or path-like
        8- or 16-bit PNG, JPEG, TIFF, EXR, PFM, ``.npy`` or ``.mat``.
    green : {"up", "down"}, optional
        The direction of green in the file: up in OpenGL and glTF, down in DirectX. By default the
        curl test decides where its evidence is strong and the map is in tangent space; otherwise
        green is up.
    box : (x0, y0, x1, y1), optional
        Return columns ``x0:x1`` and rows ``y0:y1`` only. The whole map is still judged.
    mask : path or array-like of shape (H, W), optional
        True, or bright, where there is surface.
    channels : {"xyz", "zyx", "xy"}, optional
        What R, G and B hold; "xy" rebuilds z. By default this is judged from the pixels. Giving
        it also turns off the test for photographs.
    height_scale, pixel_size : float, optional
        Millimetres in a stored level and in a pixel. Pass both to read a grey image as a height
        map, brighter being higher. A colour image ignores them.
    return_info : bool, default=False
        Also report what was given, detected or assumed.

    Returns
    -------
    normals : ndarray of shape (H, W, 3), float32
        Unit vectors, x right, y up, z towards the viewer; NaN where there is no surface.
    info : NormalMapInfo
        Only with ``return_info=True``.

    Examples
    --------
    >>> import numpy as np, tempfile
    >>> from skface.io import read_normal_map, write_image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_image(f"{folder}/slope.png", np.full((4, 4, 3), (204, 128, 230), np.uint8))
    ...     normals, info = read_normal_map(f"{folder}/slope.png", return_info=True)
    >>> normals[0, 0].round(1), str(info)
    (array([0.6, 0. , 0.8], dtype=float32), 'green up (assumed)')
    """
    if green not in (None, "up", "down"):
        raise ValueError(f'green is {green!r}; pass "up" (OpenGL), "down" (DirectX) or None.')
    if channels not in (None, "xyz", "zyx", "xy"):
        raise ValueError(f'channels is {channels!r}; pass "xyz", "zyx", "xy" or None.')
    check_positive("height_scale", height_scale, "millimetres a stored level")
    check_positive("pixel_size", pixel_size, "millimetres a pixel")
    with reading(path) as file:
        pixels = load_pixels(file) if box is None else _pixels_for_boxes(file)
        stored, surface = _split_alpha(pixels, file, channels)
        del pixels
        if mask is not None:
            given = _as_mask(mask, stored.shape[:2])
            surface = given if surface is None else given & surface
        window = _window(box, stored.shape)
        if stored.shape[2] == 1 or (height_scale is not None and is_grey(stored)):
            if height_scale is None or pixel_size is None:
                raise grey_error()
            height = stored[..., 0] * np.float64(height_scale)
            if surface is not None:
                height[~surface] = np.nan
            normals = np.ascontiguousarray(height_to_normals(height, pixel_size)[window])
            info = NormalMapInfo("up", "height", 0.0, "tangent", "height")
        else:
            stored = _in_usual_range(stored, file)
            encoding = find_encoding(stored, surface, channels)
            info = _report(encoding, green)
            sign = 1 if info.green == "up" else -1
            is_jpeg = file.suffix.lower() in (".jpg", ".jpeg") and stored.dtype == np.uint8
            if is_jpeg and not encoding.two_channels:
                normals = decode_jpeg(file, stored, window, encoding, sign)
            else:
                normals = decode(stored[window], encoding, sign)
            if surface is not None:
                normals.reshape(-1, 3)[np.flatnonzero(~surface[window])] = np.nan
    return (normals, info) if return_info else normals


def _pixels_for_boxes(file: Path) -> NDArray[Any]:
    """Decode a large map once for a run of its boxes."""
    status = file.stat()
    # A small file is quick to read, and could be rewritten within one tick of the clock.
    if not 2**18 < status.st_size < 2**27:
        return load_pixels(file)
    return _remembered(
        file.absolute(), status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns
    )


@lru_cache(maxsize=2)
def _remembered(file: Path, *_version: int) -> NDArray[Any]:
    return load_pixels(file)


def _split_alpha(
    pixels: NDArray[Any], file: Path, channels: str | None
) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    stored = np.atleast_3d(pixels)
    if stored.shape[2] > 4 and stored.shape[0] == 3:
        stored = np.moveaxis(stored, 0, -1)
    count = stored.shape[2]
    if count > 4 or (count < 3 and channels in ("xyz", "zyx")):
        raise ValueError(f"The image has shape {pixels.shape}; pass (H, W, 3) normals.")
    surface = None
    # A PNG's two channels are grey and alpha.
    if count == 4 or (count == 2 and file.suffix.lower() == ".png" and channels is None):
        stored, opaque = _straight(stored[..., :-1], stored[..., -1]), stored[..., -1] > 0
        # An alpha of 0 throughout is an unused channel.
        surface = opaque if opaque.any() and not opaque.all() else None
    return np.ascontiguousarray(stored[..., ::-1] if channels == "zyx" else stored), surface


def _straight(stored: NDArray[Any], alpha: NDArray[Any]) -> NDArray[Any]:
    """Undo a multiplication by alpha, usual in EXR and TIFF, if that restores unit vectors."""
    full = np.iinfo(alpha.dtype).max if alpha.dtype.kind == "u" else 1
    partial = (alpha > 0) & (alpha < full)
    if stored.shape[2] < 3 or not partial.any():
        return stored
    values = stored[partial] / np.float32(full)
    divided = values / (alpha[partial, None] / np.float32(full))
    before, after = (
        np.median(np.abs(np.linalg.norm(2 * v - 1, axis=1) - 1)) for v in (values, divided)
    )
    if after < min(before, 0.05):
        stored = stored.copy()
        stored[partial] = divided if full == 1 else np.rint(divided.clip(0, 1) * full)
    return stored


def _in_usual_range(stored: NDArray[Any], file: Path) -> NDArray[Any]:
    """Bring 32-bit levels, and the values of a PFM with a scale, to between -1 and 1."""
    if stored.dtype in (np.uint32, np.int32) and stored.max() > 65535:
        return stored / np.float32(np.iinfo(stored.dtype).max)
    if file.suffix.lower() == ".pfm" and (scale := pfm_scale(file)) != 1:
        # Writers differ on whether the scale is to be applied.
        top = float(np.abs(stored).max(initial=0, where=np.isfinite(stored)))
        if abs(top / scale - 1) < abs(top - 1):
            return stored / np.float32(scale)
    return stored


def _window(box: Sequence[int] | None, shape: tuple[int, ...]) -> tuple[slice, slice]:
    height, width = shape[:2]
    if box is None:
        return slice(0, height), slice(0, width)
    corners = np.asarray(box, dtype=float)
    if corners.shape == (4,) and np.array_equal(corners, np.rint(corners)):
        x0, y0, x1, y1 = corners
        if 0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height:
            return slice(int(y0), int(y1)), slice(int(x0), int(x1))
    raise ValueError(
        f"box is {box!r}; pass whole pixels (x0, y0, x1, y1) with 0 <= x0 < x1 <= {width} "
        f"and 0 <= y0 < y1 <= {height}."
    )


def _as_mask(mask: PathLike | ArrayLike, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    values = read_image(mask) if isinstance(mask, str | os.PathLike) else np.asarray(mask)
    if values.shape[:2] != shape or values.ndim > 3:
        raise ValueError(f"mask has shape {values.shape}; pass one of shape {shape}.")
    layers = np.atleast_3d(values)
    # A mask drawn on a transparent layer is in the last channel.
    drawn = layers.shape[2] in (2, 4) and layers[..., 0].min() == layers[..., 0].max()
    values = layers[..., -1 if drawn else 0]
    return values > values.max() / 2


def _report(encoding: Encoding, green: str | None) -> NormalMapInfo:
    source = "given" if green else "detected" if encoding.curl else "assumed"
    return NormalMapInfo(
        green or ("down" if encoding.curl < 0 else "up"),
        source,
        encoding.curl,
        "object" if encoding.object_space else "tangent",
        "two-channel" if encoding.two_channels else "offset" if encoding.offset else "signed",
    )
