"""Features of skin relief that keep its depth and ignore tilt, rotation and overall shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from .._base import SampleEstimator
from .._jit import kernel_input
from ..texture.mapping import map_batches
from ..texture.packs import ImageError, Pack
from ..texture.patterns import pattern_counter
from .filling import fill_pits
from .filters import Plan, plan_scale
from .frames import LEVEL_TILT, project
from .inputs import millimetres, one_column
from .levels import first_level, next_level, whole_images
from .moments import N_SUMS, STATISTICS, pool_windows, summarize_sums
from .stacks import solid_stacks

PIXEL_SCALES = (0.5, 1.0, 2.0, 2.8, 4.0, 8.0)
MM_SCALES = (0.1, 0.14, 0.2, 0.4)
MAX_SCALES = 64
_N_PATTERNS = 10
# The scales of the surface with its pits filled, as shares of the largest.
_FILLED = (0.25, 0.5)


@dataclass(frozen=True, eq=False)
class Windows:
    """Square windows on one checked map, for which `ReliefFeatures` filters the map once."""

    normals: NDArray[np.float32]
    corners: NDArray[np.intp]  # (m, 2) rows and columns
    size: int
    means: NDArray[np.float64]  # (m, 3) mean normals, NaN for a window with a gap

    def __len__(self) -> int:
        return len(self.corners)

    def blocks(self, which: Any = slice(None)) -> NDArray[np.float32]:
        """Cut the windows out, as a stack."""
        view = sliding_window_view(self.normals, (self.size, self.size, 3))
        return view[self.corners[which, 0], self.corners[which, 1], 0]


def _n_features(sigmas: Sequence[float]) -> int:
    return (len(sigmas) + len(_FILLED)) * len(STATISTICS) + _N_PATTERNS


def _at_depth(levels: list[NDArray], depth: int) -> NDArray:
    """Give a level of a pyramid, which grows as far as it is asked."""
    while len(levels) <= depth:
        levels.append(next_level(levels[-1]))
    return levels[depth]


def _patterns(curvature: NDArray, plan: Plan) -> NDArray[np.float64]:
    """Give uniform binary patterns of the mean curvature, on a ring as wide as the scale."""
    radius = min(max(1.0, 2 * plan.sigma), (min(plan.shape) - 1) // 2)
    counter = pattern_counter(8, radius, "uniform", True)
    try:
        return np.sqrt(counter.histograms([Pack.of(curvature)])[:, 0])
    except ImageError as error:
        raise ImageError(
            "The surface is too thin or too full of holes for the finest scale; pass a map with "
            "a solid area of skin.",
            error.index,
        ) from None


def _describe(
    normals: NDArray,
    poles: NDArray | None,
    corners: NDArray,
    shape: tuple[int, int],
    sigmas: Sequence[float],
) -> NDArray[np.float64]:
    """Describe windows, at even corners (image, row, column), of maps turned to their poles."""
    plans = [plan_scale(sigma, shape) for sigma in sigmas]
    if plans[0] is None:
        raise ImageError(
            f"A surface of {shape[0]} x {shape[1]} pixels is too small for the finest scale, of "
            f"{sigmas[0]:.3g} pixels; pass a larger map or finer scales."
        )
    levels, own = [project(normals, poles, arc=True)], whole_images(len(corners))
    sums = np.zeros((len(sigmas) + len(_FILLED), len(corners), N_SUMS))

    def at_depth(depth: int) -> NDArray:
        if depth and len(levels) == 1:
            # Scales rise, so the largest array has served: what follows reuses its pages.
            levels.append(first_level(levels[0], corners, shape))
            levels[0] = np.empty(0, np.float32)
        return _at_depth(levels, depth)

    for k, plan in enumerate(plans):
        if plan is None:
            continue
        places = own if plan.level else corners
        if k == 0:
            patterns = _patterns(
                pool_windows(at_depth(plan.level), places, plan, sums[k], keep=True), plan
            )
        else:
            pool_windows(at_depth(plan.level), places, plan, sums[k])

    # Pits are filled on the level that serves the finer of the scales that follow.
    finer = plan_scale(sigmas[-1] * _FILLED[0], shape)
    depth = max(finer.level, 1) if finer else 1
    level, reach = at_depth(depth), sigmas[-1] / 2**depth
    filled = [fill_pits(level, reach)] if finer else []
    for share in _FILLED:
        plan = plan_scale(reach * share, level.shape[2:], filled=True) if finer else None
        if plan:
            pool_windows(_at_depth(filled, plan.level), own, plan, sums[len(plans)])
        plans.append(plan)

    sums = sums.swapaxes(0, 1)
    statistics = summarize_sums(sums, np.array([plan.sigma if plan else 1 for plan in plans]))
    # A scale that finds no room repeats the last one that did.
    source = np.maximum.accumulate((sums[..., 0] >= 8) * np.arange(len(plans)), axis=1)
    statistics = statistics[own[:, :1], source].reshape(len(corners), -1)
    return np.concatenate([statistics, patterns], axis=1)


def _describe_pack(sigmas: Sequence[float], packs: list[Pack]) -> NDArray[np.float64]:
    out = np.empty((len(packs[0].shapes), _n_features(sigmas)))
    for members, stack, sums in solid_stacks(packs[0]):
        try:
            corners, shape = whole_images(len(members)), stack.shape[1:3]
            out[members] = _describe(stack, sums[:, :3], corners, shape, sigmas)
        except ImageError as error:
            raise ImageError(str(error), members[error.index]) from None
    return out


def _describe_windows(sigmas: Sequence[float], windows: Windows) -> NDArray[np.float64]:
    shape = (windows.size, windows.size)
    # Only a whole, level window on the pyramid's grid sees the same pixels either way.
    shared = np.hypot(*windows.means[:, :2].T) < np.tan(LEVEL_TILT) * windows.means[:, 2]
    shared &= ~(windows.corners % 2).any(axis=1)
    if shared.sum() * windows.size**2 < windows.normals[..., 0].size / 3:
        shared[:] = False
    out = np.empty((len(windows), _n_features(sigmas)))
    if shared.any():
        corners = kernel_input(np.pad(windows.corners[shared], ((0, 0), (1, 0))), np.int64)
        out[shared] = _describe(windows.normals[None], None, corners, shape, sigmas)
    if not shared.all():
        out[~shared] = _describe_pack(sigmas, [Pack.of(windows.blocks(~shared))])
    return out


def _checked_scales(scales: Any, pixel_size: float | None) -> tuple[list[float], list[float]]:
    """Give the scales in their own unit, and in pixels."""
    unit = 1.0 if pixel_size is None else millimetres(pixel_size)
    if scales is None:
        scales = PIXEL_SCALES if pixel_size is None else MM_SCALES
        return list(scales), [scale / unit for scale in scales]
    values = np.asarray(scales)
    if not (
        values.ndim == 1
        and values.dtype.kind in "iuf"
        and 0 < len(values) <= MAX_SCALES
        and (np.diff(values.astype(float), prepend=0, append=1e6) > 0).all()
    ):
        raise ValueError(
            f"scales is {scales!r}; pass 1 to {MAX_SCALES} rising lengths above 0, such as (1, 2)."
        )
    return values.tolist(), (values / unit).tolist()


def relief_features(
    X: Any,
    scales: Sequence[float] | None = None,
    *,
    pixel_size: float | None = None,
    n_jobs: int | None = None,
) -> NDArray[np.float64]:
    """Describe the relief of each normal map, as :class:`ReliefFeatures` does.

    Parameters
    ----------
    X : array-like
        An (n, H, W, 3) array, or a list of normal maps of any sizes, paths or lazy samples.
    scales, pixel_size, n_jobs
        As for :class:`ReliefFeatures`.

    Returns
    -------
    ndarray of shape (n, 36 * n_scales + 82)

    Examples
    --------
    >>> from skface.datasets import make_skin_patches
    >>> from skface.relief import relief_features
    >>> relief_features(make_skin_patches(2, size=32).normals, scales=(1, 2)).shape
    (2, 154)
    """
    sigmas = _checked_scales(scales, pixel_size)[1]
    if isinstance(X, Windows):
        return _describe_windows(sigmas, X)
    one_column(X)
    return np.concatenate(map_batches(partial(_describe_pack, sigmas), X, n_jobs, fewest=2**16))


class ReliefTransformer(TransformerMixin, SampleEstimator):
    """A step that learns nothing, and makes a row of named numbers of each normal map."""

    def _names(self) -> list[str]:
        """Check the parameters, and name the columns."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and the form of X; nothing is learnt.

        Parameters
        ----------
        X : array-like
            As for :meth:`transform`.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        self._names()
        one_column(X)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the columns.

        Parameters
        ----------
        input_features : array-like, optional
            Ignored.

        Returns
        -------
        ndarray of str
        """
        return np.array(self._names(), object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class ReliefFeatures(ReliefTransformer):
    """Describe a normal map by its slopes and curvatures at several scales.

    Each map is turned to its mean normal and carried to the tangent plane, and the plane that
    fits it there, which is the face's own curvature, is taken off. At each scale the principal
    curvatures are sorted into hollows, pits, ridges, bumps and furrows, and summed up by power
    means. These grow with the depth of the relief and ignore its direction. The same is done, at
    a quarter and a half of the largest scale, on the surface with its pits filled, where pores
    no longer hide wrinkles. Uniform binary patterns of the curvature at the finest scale add the
    grain.

    Parameters
    ----------
    scales : sequence of float, optional
        Rising Gaussian scales: in mm if ``pixel_size`` is given, by default 0.1 to 0.4; else in
        pixels, by default 0.5 to 8. A scale above about a quarter of a map's side finds no room,
        and repeats the last one that did.
    pixel_size : float, optional
        The side of a pixel in mm. A model fitted with it carries over to another scanner: set
        the new size, and cut blocks of the same size in mm.
    n_jobs : int, optional
        Number of threads; None is one.

    See Also
    --------
    make_skin_grader : These features with a classifier.

    Examples
    --------
    >>> from skface import ReliefFeatures
    >>> from skface.datasets import make_skin_patches
    >>> features = ReliefFeatures(pixel_size=0.05)
    >>> features.fit_transform(make_skin_patches(3, size=64).normals).shape
    (3, 226)
    >>> features.get_feature_names_out()[6]
    'pit_p4_0.1mm'
    """

    def __init__(
        self,
        scales: Sequence[float] | None = None,
        *,
        pixel_size: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.scales = scales
        self.pixel_size = pixel_size
        self.n_jobs = n_jobs

    def _names(self) -> list[str]:
        unit = "px" if self.pixel_size is None else "mm"
        scales = _checked_scales(self.scales, self.pixel_size)[0]
        layers = [("", scale) for scale in scales] + [("filled_", scales[-1] * s) for s in _FILLED]
        names = [f"{kind}{name}_{scale:g}{unit}" for kind, scale in layers for name in STATISTICS]
        return names + [f"pattern_{code}_{scales[0]:g}{unit}" for code in range(_N_PATTERNS)]

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Describe each map.

        Parameters
        ----------
        X : array-like
            An (n, H, W, 3) array, or a list of normal maps of any sizes, paths or lazy samples;
            NaN where there is no surface.

        Returns
        -------
        ndarray of shape (n, 36 * n_scales + 82)
        """
        return relief_features(X, self.scales, pixel_size=self.pixel_size, n_jobs=self.n_jobs)
