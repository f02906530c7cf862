"""Pictures at their full depth, through OpenImageIO."""

import os
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio
from numpy.typing import ArrayLike, NDArray

from .arrays import ARRAY_SUFFIXES, read_array
from .atomic import atomic_path
from .limits import MAX_PIXELS, PathLike, check_count, damaged, read_part, reading
from .zero_tails import check_zero_tail, ends_in_zeros, zero_tail

_WRITTEN = {
    "uint8": (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".ppm", ".pgm", ".bmp"),
    "uint16": (".png", ".tif", ".tiff", ".ppm", ".pgm"),
    "float": (".tif", ".tiff", ".exr", ".pfm"),
}
_PNM = re.compile(rb"P([56Ff])\s+(\d+)\s+(\d+)\s+(\S+)")
# Below this many pixels, decoding finds a missing end soon enough.
_LARGE = 2**23

# These are settings of the whole process; there is none for a single file. The pools' threads do
# not survive fork, and the child would wait for them for ever. n_jobs spreads files over cores.
oiio.attribute("threads", 1)
oiio.attribute("exr_threads", -1)


def _straight_alpha() -> Any:
    # Otherwise OpenImageIO multiplies R, G and B by alpha.
    spec = oiio.ImageSpec()
    spec.attribute("oiio:UnassociatedAlpha", 1)
    return spec


def read_image(path: PathLike) -> NDArray[Any]:
    """Read a picture's stored values, with no gamma and no multiplication by alpha.

    Parameters
    ----------
    path : str or path-like
        PNG, JPEG, TIFF, EXR, PFM, PPM, BMP, TGA or WebP; or one array in ``.npy`` or ``.mat``.

    Returns
    -------
    ndarray of shape (H, W) or (H, W, C)
        Top row first, channels in the order R, G, B, A. The type is the file's, except that
        fewer than 8 bits widen to 0..255 and half floats to float32.

    Examples
    --------
    >>> import numpy as np, tempfile
    >>> from skface.io import read_image, write_image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_image(f"{folder}/deep.png", np.full((2, 2, 3), 32800, np.uint16))
    ...     read_image(f"{folder}/deep.png")[0, 0]
    array([32800, 32800, 32800], dtype=uint16)
    """
    with reading(path) as file:
        return load_pixels(file)


def load_pixels(file: Path, limit: int = MAX_PIXELS) -> NDArray[Any]:
    """Do the work of :func:`read_image` for a caller that names the file itself."""
    pixels = (read_array if file.suffix.lower() in ARRAY_SUFFIXES else _decode)(file, limit)
    return pixels[..., 0] if pixels.ndim == 3 and pixels.shape[2] == 1 else pixels


def _open(file: Path) -> Any:
    try:
        source = oiio.ImageInput.open(str(file), _straight_alpha())
    except TypeError:
        raise ValueError("The path is not valid UTF-8; rename the file or its folder.") from None
    if source is None:
        raise _complaint(oiio)
    return source


def _complaint(source: Any) -> ValueError:
    try:
        return damaged(source.geterror().strip().partition("\n")[0] or "it cannot be decoded")
    except UnicodeDecodeError:
        return damaged("it cannot be decoded")


def _decode(file: Path, limit: int) -> NDArray[Any]:
    if file.suffix.lower() in (".pfm", ".ppm", ".pgm"):
        _check_pnm_length(file)
    elif read_part(file, 2) == b"\xff\xd8":
        _check_jpeg(file, limit)
    source = _open(file)
    try:
        spec = source.spec()
        count = spec.width * spec.height * spec.depth
        check_count(count, limit, "pixels")
        check_count(count * spec.nchannels, 4 * limit, "values")
        if spec.depth > 1 or spec.deep:
            raise ValueError("The file holds a volume; pass a flat image.")
        _check_zeros(file, source.format_name(), spec)
        if count > _LARGE:
            _check_ending(file, source, spec)
        # Any other change of type would rescale the values.
        kind = "float" if str(spec.format) == "half" else spec.format
        pixels = source.read_image(0, 0, 0, spec.nchannels, kind)
        if pixels is None or source.has_error:
            raise _complaint(source)
    finally:
        source.close()
    return pixels


def _check_pnm_length(file: Path) -> None:
    """Check a PFM or PPM first: OpenImageIO loads the whole of one to read its header."""
    if header := _PNM.match(re.sub(rb"#.*", b"", read_part(file, 256))):
        kind, width, height, top = header.groups()
        row = int(width) * (4 if kind in b"Ff" else 1 if len(top) <= 3 else 2)
        row *= 3 if kind in b"F6" else 1
        check_count(int(width) * int(height), MAX_PIXELS, "pixels")
        if (spare := file.stat().st_size - header.end() - 1 - row * int(height)) < 0:
            raise damaged(f"it is too short for {int(width)} x {int(height)} pixels")
        check_zero_tail(file, max(row, 1), spare)


def _check_zeros(file: Path, kind: str, spec: Any) -> None:
    """Refuse zeros in place of the last pixels, which the decoders would take for data."""
    if kind in ("png", "jpeg", "pnm"):
        return
    size, plain = file.stat().st_size, spec.getattribute("compression") in (None, "none")
    if plain and kind != "webp":
        # EXR keeps its channels apart, TIFF may, and BMP fills each row up to four bytes.
        apart = kind == "openexr" or spec.getattribute("planarconfig") == "separate"
        row = spec.width * (spec.channel_bytes() if apart else spec.pixel_bytes())
        row += -row % 4 * (kind == "bmp")
        if size >= spec.image_bytes():
            check_zero_tail(file, row, spare=size - spec.image_bytes())
    elif kind in ("tiff", "openexr", "webp") and (count := zero_tail(file)) > min(4096, size // 8):
        raise ends_in_zeros(count)


def _check_mark(file: Path, mark: bytes) -> None:
    # Other data may follow the end, and a JPEG's thumbnail, near the start, has its own.
    # Cameras fill a frame up with zeros.
    tail = read_part(file, -(2**25)).rstrip(b"\0")
    if tail.rfind(mark) < len(tail) // 2:
        raise damaged("its end is missing")


def _check_jpeg(file: Path, limit: int) -> None:
    """Check a JPEG first: OpenImageIO decodes the whole of a progressive one to open it."""
    with file.open("rb") as stream:
        stream.read(2)
        for _ in range(1000):
            marker, length, _, height, width = struct.unpack(">HHBHH", stream.read(9).ljust(9))
            if marker <= 0xFFC2 or length < 2:
                break
            stream.seek(length - 7, os.SEEK_CUR)
        size, last = stream.seek(-1, os.SEEK_END) + 1, stream.read(1)
    count = width * height if 0xFFC0 <= marker <= 0xFFC2 else 0
    check_count(count, limit, "pixels")
    # JPEG spends a bit or more on each block of 64 pixels, and fills in what is missing.
    if count > max(_LARGE, 8 * 64 * size):
        raise damaged(f"it is too short for {width} x {height} pixels")
    if count > _LARGE or last == b"\0":
        _check_mark(file, b"\xff\xd9")


def _check_ending(file: Path, source: Any, spec: Any) -> None:
    """Find that a large file is cut short before spending time and memory on its beginning."""
    kind = source.format_name()
    if kind == "png":
        _check_mark(file, b"IEND\xaeB`\x82")
    elif kind in ("tiff", "openexr"):
        bottom = spec.y + spec.height - 1
        if spec.tile_width:
            x = spec.x + (spec.width - 1) // spec.tile_width * spec.tile_width
            last = source.read_tile(x, bottom - (spec.height - 1) % spec.tile_height, 0)
        else:
            last = source.read_scanline(bottom, 0)
        if last is None:
            raise _complaint(source)


def is_color_picture(file: Path) -> bool:
    """Say from its header whether a file is a picture with R, G and B in whole numbers."""
    if file.suffix.lower() not in (".png", ".tif", ".tiff") or not file.is_file():
        return False
    try:
        source = _open(file)
    except ValueError:
        return False  # the reader will meet the fault again, and report it
    spec = source.spec()
    source.close()
    return spec.nchannels >= 3 and str(spec.format).startswith("uint")


def pfm_scale(file: Path) -> float:
    """Give the factor in the header of a PFM, by which its values were multiplied on reading."""
    header = _PNM.match(re.sub(rb"#.*", b"", read_part(file, 256)))
    number = re.match(rb"[-+]?(\d*\.?\d+(?:[eE][-+]?\d+)?)", header[4]) if header else None
    return float(number[1]) or 1.0 if number else 1.0


def has_halved_color(file: Path) -> bool:
    """Say from its header whether a JPEG keeps colour at a lower resolution than brightness."""
    source = _open(file)
    sampling = source.spec().get_string_attribute("jpeg:subsampling", "4:4:4")
    source.close()
    return bool(sampling != "4:4:4")


def is_grey(pixels: NDArray[Any]) -> bool:
    """Say whether an ``(H, W, C)`` image is one grey channel repeated as R, G and B."""
    return pixels.shape[2] >= 3 and all(
        np.array_equal(pixels[..., 0], pixels[..., k], equal_nan=True) for k in (1, 2)
    )


def write_image(path: PathLike, image: ArrayLike) -> None:
    """Write a picture, unchanged, in the format that its name ends with. The write is atomic.

    Parameters
    ----------
    path : str or path-like
        PNG and TIFF hold uint8 and uint16, JPEG uint8, and TIFF, EXR and PFM floats.
    image : array-like of shape (H, W) or (H, W, C)
        uint8, uint16 or floats, which are written as float32; channels in the order R, G, B, A.

    Examples
    --------
    >>> import numpy as np, tempfile
    >>> from skface.io import read_image, write_image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_image(f"{folder}/signed.exr", np.full((2, 2), -0.5))
    ...     float(read_image(f"{folder}/signed.exr")[0, 0])
    -0.5
    """
    pixels = np.asarray(image)
    if pixels.ndim not in (2, 3) or pixels.size == 0 or pixels.shape[2:] > (4,):
        raise ValueError(f"image has shape {pixels.shape}; pass (H, W), or up to four channels.")
    kind = "float" if pixels.dtype.kind == "f" else pixels.dtype.name
    if Path(path).suffix.lower() not in _WRITTEN.get(kind, ()):
        choices = "; ".join(f"{name} as {', '.join(ends)}" for name, ends in _WRITTEN.items())
        raise ValueError(f"{Path(path).name} cannot hold {pixels.dtype}; write {choices}.")
    pixels = np.ascontiguousarray(np.atleast_3d(pixels), np.float32 if kind == "float" else kind)
    spec = oiio.ImageSpec(pixels.shape[1], pixels.shape[0], pixels.shape[2], kind)
    spec.attribute("oiio:UnassociatedAlpha", 1)
    with atomic_path(path) as temporary:
        target: Any = oiio.ImageOutput.create(temporary.name.lower())
        written = target.open(str(temporary), spec) and target.write_image(pixels)
        if not (target.close() and written):
            raise OSError(f"{path} could not be written: {target.geterror()}")
