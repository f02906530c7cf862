"""How a normal map is stored, judged from a sample of its pixels, and its decoding."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._jit import kernel
from .curl import CERTAIN, LEAST, LEVEL, Stars, curl_test
from .normal_samples import Sample, Shares, find_surface, take_sample

# Black, mid-grey and white decode to lengths of 1.73, 0 and 1.73, with three like components.
_SHORT, _LONG = 0.05, 1.45
# A small sample settles most maps; a doubtful or mostly empty one gets the large sample.
_SAMPLE_SIZES = (2048, 131072)


@dataclass(frozen=True)
class Encoding:
    """A component is ``stored * scale + offset``; ``curl`` is 0 where its evidence is weak."""

    scale: float
    offset: float
    two_channels: bool = False
    spare_blue: bool = False
    object_space: bool = False
    curl: float = 0.0


@kernel
def _decode(
    flat: NDArray[np.float32], scale: float, zero: float, green: float, two_channels: bool
) -> None:
    one, nan = np.float32(1), np.float32(np.nan)
    # Signed floats may have any length, so only an exact grey is background there.
    alike = np.float32(0.3) * zero * scale
    for i in range(len(flat) // 3):
        # Centring first makes a flipped channel the exact negative.
        x = (flat[3 * i] - zero) * scale
        y = (flat[3 * i + 1] - zero) * scale
        z = (flat[3 * i + 2] - zero) * scale
        across = x * x + y * y
        square = across + z * z
        empty = (square < np.float32(_SHORT**2)) | (square > np.float32(_LONG**2))
        empty &= (abs(x - y) <= alike) & (abs(x - z) <= alike)
        if two_channels:
            empty |= across > np.float32(1.5)
            z = np.sqrt(one - across) if across < one else one - one
            square = across + z * z
        factor = one / np.sqrt(square) if (square < np.inf) & (not empty) else nan
        flat[3 * i] = x * factor
        flat[3 * i + 1] = y * factor * green
        flat[3 * i + 2] = z * factor


def decode(stored: NDArray[Any], encoding: Encoding, green: float = 1.0) -> NDArray[np.float32]:
    """Turn ``(..., 2)`` or ``(..., 3)`` stored values into unit normals, NaN on background."""
    normals = np.empty((*stored.shape[:-1], 3), np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        normals[..., : stored.shape[-1]] = stored
    if encoding.spare_blue:
        normals[..., 2] = (1 - encoding.offset) / encoding.scale
    scale, zero, sign = np.array(
        [encoding.scale, -encoding.offset / encoding.scale, green], np.float32
    )
    _decode(normals.reshape(-1), scale, zero, sign, encoding.two_channels)
    return normals


def find_encoding(
    stored: NDArray[Any], mask: NDArray[np.bool_] | None, channels: str | None
) -> Encoding:
    """Judge an ``(H, W, 2)`` or ``(H, W, 3)`` image, and refuse what is not a normal map."""
    for size in _SAMPLE_SIZES:
        last = size == _SAMPLE_SIZES[-1] or size >= stored.shape[0] * stored.shape[1]
        sample = take_sample(stored, mask, size)
        if last or sample.stars.shape[1] >= size // 4:
            encoding = _judge(sample, stored.dtype, channels)
            if last or abs(encoding.curl) > 2 * LEAST or encoding.object_space:
                break
    reach = min(stored.shape[:2]) // 12
    if encoding.curl or encoding.object_space or reach < 2:
        return encoding
    # A smooth surface changes by less than its rounding from one pixel to the next.
    sample = take_sample(stored, mask, _SAMPLE_SIZES[0], reach)
    normals, step = decode(sample.values, encoding), _rounding(sample, stored.dtype, encoding)
    return replace(encoding, curl=curl_test(normals, sample.stars, step, CERTAIN))


def _share(truths: NDArray[np.bool_]) -> float:
    """Give the mean, in a tenth of the time of ``np.mean``."""
    return np.count_nonzero(truths) / truths.size


def _lengths(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.sqrt(np.einsum("...k,...k->...", vectors, vectors))


def _correlation(a: NDArray[np.float32], b: NDArray[np.float32]) -> float:
    a, b = a - a.mean(dtype=float), b - b.mean(dtype=float)
    return float(a @ b / (np.sqrt(float(a @ a) * float(b @ b)) + 1e-30))


def _find_scale(sample: Sample, dtype: np.dtype[Any]) -> tuple[float, float]:
    """Tell (n + 1) / 2 over the type's range from signed components."""
    if dtype in (np.uint8, np.uint16):
        return 2 / np.iinfo(dtype).max, -1.0
    values = sample.centres()
    if _share(values < -0.1) > 0.01:
        return 1.0, 0.0
    lengths = _lengths(values)
    if values.shape[1] == 3 and lengths.any() and (np.abs(lengths[lengths > 0] - 1) < 1e-4).all():
        return 1.0, 0.0
    top = values.max()
    scale = 2.0 if top < 2 else 2 / 255 if top < 256 else 2 / 65535
    tinted = values[values[:, 0] != values[:, -1]]
    if len(tinted) == 0 or top >= 2:
        return scale, -1.0
    if values.shape[1] == 2 or not tinted[:, 2].any():
        return (1.0, 0.0) if values.min() < 0 or tinted[:, :2].mean() < 0.2 else (scale, -1.0)
    signed, offset = (np.median(np.abs(_lengths(v) - 1)) for v in (tinted, 2 * tinted - 1))
    # Signed components that are never negative are rare, and then are of unit length.
    return (1.0, 0.0) if signed < offset and (signed < 0.02 or offset > 0.45) else (scale, -1.0)


def _judge(sample: Sample, dtype: np.dtype[Any], channels: str | None) -> Encoding:
    values, stars = sample
    count = stars.shape[1]
    if count == 0:
        raise ValueError("Every pixel is masked or NaN; pass a normal map that shows a surface.")
    scale, offset = _find_scale(sample, dtype)
    two = channels == "xy" or values.shape[1] == 2
    found = Encoding(scale, offset, two, two)
    normals = decode(values, found)
    kept, planes, shares = find_surface(sample, normals, scale, offset)
    if len(kept) == 0:
        if offset and values[stars].any():
            raise grey_error()
        raise ValueError("Every pixel is background; pass a normal map that shows a surface.")
    if not two and len(kept) / count < 0.95:
        # Beside background, lossy and smoothed files hold blends that are neither it nor surface.
        inner = find_surface(sample, normals, scale, offset, inner=True)
        if len(inner[0]) > len(kept) / 3:
            kept, planes, shares = inner
    if len(kept) < count:
        sample = Sample(values, stars := stars.take(kept, axis=1))
    if channels is None and not two:
        two, spare = _judge_channels(sample, planes, shares, found)
        if two:
            found = Encoding(scale, offset, two, spare)
            normals = decode(values, found)
        elif shares.mean_x > 0.7:
            _refuse_reversed(normals.take(stars[0], axis=0))
    if shares.away > 0.02 and not two:
        return replace(found, object_space=True)
    return replace(found, curl=curl_test(normals, stars, _rounding(sample, dtype, found)))


def _rounding(sample: Sample, dtype: np.dtype[Any], encoding: Encoding) -> float:
    """Give the step between levels. Finer types may have been 8-bit, which the values show."""
    if dtype == np.uint8:
        return encoding.scale
    # np.unique and np.median would take twice as long, and hand over the GIL twice as often.
    levels = sample.values[:, :2].T.take(sample.stars[0], axis=1).reshape(-1)
    levels.sort()
    gaps = levels[1:] - levels[:-1]
    gaps.sort()
    gaps = gaps[gaps.searchsorted(np.float32(0), "right") :]
    median = (gaps[(len(gaps) - 1) // 2] + gaps[len(gaps) // 2]) / 2 if len(gaps) else 0
    return float(np.clip(median * encoding.scale, 1e-4, 2 / 255))


def _judge_channels(
    sample: Sample, planes: NDArray[np.float32], shares: Shares, found: Encoding
) -> tuple[bool, bool]:
    """Say whether z must be rebuilt from x and y, and whether blue holds something else."""
    x, y, z, across, length = planes
    constant, in_disc = shares.same_blue == 1, shares.in_disc > 0.98
    blank = constant and not sample.centres()[:, 2].any()
    if found.offset == 0:
        return blank and in_disc, False
    if shares.grey > 0.95 and np.abs(length - 1).max() > 1e-4:
        raise grey_error()
    if blank and across.max() < 1e-4:
        raise ValueError(
            'Every normal is (0, 0, -1) and faces away, or blue is unused; pass channels="xyz" '
            'for the first, or channels="xy" for the second.'
        )
    # JPEG leaves noise in a blank channel; a true z would rise with the tilt.
    nearly_blank = shares.dark_blue > 0.98 and _tilt(x, y) < 0.04 and _correlation(z, across) < 0.5
    if in_disc and (blank or nearly_blank):
        return True, False
    if in_disc and constant and np.ptp(length) > 0.02:
        return True, True
    near_unit = shares.near_unit > 0.75
    if near_unit and (shares.exact_unit > 0.9 or np.mean(z) > 0.8):
        return False, False
    vectors = sample.values * np.float32(found.scale) + np.float32(found.offset)
    tilt = _tilt(x, y)
    # In a photograph the three channels brighten and darken together. JPEG, which keeps more
    # brightness than colour, lends some of that to a rough normal map, but leaves it level.
    together = min(_correlation(x, y), _correlation(y, z)) > 0.7
    if (tilt < LEVEL and np.median(length) > 0.7) or not together:
        if near_unit:
            return False, False
        if _share(z > 0) > 0.95 and 0.55 < np.median(length) < 1.15:
            # Filtering shortens real normals, but never lengthens them, and z still falls as x
            # and y grow. A bright blue channel with neither property could be either kind.
            low, high = np.quantile(length, [0.1, 0.9])
            follows = _correlation(z, np.sqrt(np.maximum(1 - across, 0))) > 0.1
            if follows or high - low < 0.06 or (low > 0.55 and high < 1.12):
                return False, False
        elif in_disc and tilt < LEVEL and _is_surface(vectors, sample.stars):
            return True, True
    if together and _is_jpeg_noise(vectors.take(sample.stars, axis=0), tilt):
        return False, False
    raise ValueError(
        "The colours are not unit vectors, so this looks like a photograph; pass a normal map. "
        'If it is one, pass channels="xyz", or channels="xy" where blue holds something else.'
    )


def _tilt(x: NDArray[np.float32], y: NDArray[np.float32]) -> float:
    return np.hypot(x.mean(), y.mean())


def _is_surface(vectors: NDArray[np.float32], stars: Stars) -> bool:
    """Say whether x and y are the slopes of a surface, whatever blue holds."""
    apart = abs(_correlation(vectors[stars[0], 0], vectors[stars[0], 1])) < 0.5
    return apart and curl_test(vectors, stars, 0.0) != 0


def _is_jpeg_noise(vectors: NDArray[np.float32], tilt: float) -> bool:
    """Know a noisy map of which JPEG has kept the brightness: a photograph's is smooth."""
    brightness, z = np.nan_to_num(vectors.sum(axis=2)), vectors[0, :, 2].mean()
    plausible = z > 0.25 and (tilt < LEVEL or 0.95 < np.hypot(tilt, z) < 1.01)
    return bool(plausible and _correlation(brightness[0], brightness[1:].sum(axis=0)) < 0.3)


def grey_error() -> ValueError:
    """Make the error for a grey image given as a normal map."""
    return ValueError(
        "This is a grey image, not a normal map. If it is a height map, pass height_scale= "
        "(millimetres a stored level) and pixel_size= (millimetres)."
    )


def _refuse_reversed(normals: NDArray[np.float32]) -> None:
    x, _, z = normals.T
    if _share(x > 0) > 0.98 and (z.mean() < 0.3 or _share(z < 0) > 0.02):
        raise ValueError(
            "The normals point along the first channel, as in OpenCV's B, G, R order; pass "
            'channels="zyx" if so, or channels="xyz" if the surface does face right.'
        )
