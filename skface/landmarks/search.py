"""The three cues on one scan, and the two ways to find where their product is greatest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from .._jit import kernel_input
from ..geometry import RangeScan
from .choice import ROUGH, choose, least_fit
from .discriminant import log_odds
from .invariants import BallVolumes, runs, tiles
from .peaks import SOFTNESS
from .sampling import STRIDE, coarse_radii, distances_to, lattice_points
from .skin import SkinColorClassifier, log_shares

# No cue may veto a point outright, and a colour can be new: the least probability of skin.
_LEAST_SKIN = 0.02
# A pair of canthi is used if it has this share of the log odds of a typical pair.
_TRUSTED_PAIR = 0.15
# Millimetres between the pixels of a window that the cascade evaluates.
_STEP = 4
_UNUSED = np.empty(0, np.float32)
_NO_FORM = kernel_input(_UNUSED), kernel_input(np.empty((0, 0)))


@dataclass(frozen=True)
class Finding:
    """Points are x, y, z from the scan's top left pixel. ``odds`` says how like a face it is."""

    tip: NDArray[Any]
    corners: NDArray[Any] | None
    odds: float
    corner_odds: float = 0.0


class Search:
    """The fitted cues of ``model`` on a clean scan. Each cue is a log odds, and they add up."""

    def __init__(self, model: Any, scan: RangeScan, cascade: bool) -> None:
        self.model, self.scan, self.cascade = model, scan, cascade
        self.radii = tuple(model.radii_.tolist())
        self.stride = STRIDE if cascade else 1
        self.points = lattice_points(scan, self.stride)
        self._volumes = BallVolumes(scan.height, self.radii)
        self._dense: NDArray[np.float32] | None = None
        self._maps: dict[str, NDArray[np.float32]] = {}

    def usable(self, cues: tuple[str, ...]) -> tuple[str, ...]:
        """Give the cues that this scan allows, or the shape if it allows none."""
        kept = tuple(cue for cue in cues if cue != "skin" or self.scan.color is not None)
        return kept or ("shape",)

    def lattice_map(self, name: str) -> NDArray[np.float32]:
        """Give the map of "shape", "skin" or "canthus" on the lattice."""
        if name not in self._maps:
            if name == "skin":
                self._maps[name] = self._skin_map()
            else:
                stage = self.model.screens_ if self.cascade else self.model.discriminants_
                self._maps[name] = log_odds(stage[name], self._lattice_volumes())
        return self._maps[name]

    def canthi_map(
        self, points: NDArray[Any], corners: NDArray[Any], pair: float
    ) -> NDArray[np.float32]:
        """Score ``(3, ...)`` points by their distances to two corners of log odds ``pair``."""
        distances = distances_to(points, corners)
        return log_odds(self.model.discriminants_["canthi"], distances, least_fit(pair))

    def find(self, cues: tuple[str, ...]) -> Finding:
        """Find the nose tip with some of the cues."""
        cues = self.usable(cues)
        fitted, height = self.model.discriminants_, kernel_input(self.scan.height)
        skin = self.lattice_map("skin").ravel() if "skin" in cues else _UNUSED
        maps = "shape" in cues, skin, "canthi" in cues
        pairing = 0.0, 0.0, 0.0
        if "canthi" in cues:
            mean, deviation = self.model.canthus_width_.tolist()
            pairing = mean, deviation, _TRUSTED_PAIR * 2 * fitted["canthus"]["typical"]
        grid = height, self.points.reshape(3, -1), self.stride, _STEP if self.cascade else 1
        arguments = *grid, *maps, _form(fitted.get("canthi")), pairing
        if self.cascade and "form" in fitted["shape"]:
            screens = self.model.screens_
            z = kernel_input(self.points[2])
            lattice = z, tiles(coarse_radii(self.radii), float(STRIDE), z.shape[1])
            first = *lattice, _form(screens["shape"]), _form(screens.get("canthus"))
            forms = _form(fitted["shape"]), _form(fitted.get("canthus"))
            found = choose(None, first, (runs(self.radii, 1.0), forms), *arguments)
        else:
            found = choose.py_func(self, None, None, *arguments)  # type: ignore[attr-defined]
        tip, corners, odds, pair = found
        if not tip.size:
            return Finding(np.full(3, np.nan), None, -np.inf)
        return Finding(tip[:, 0], corners.T if corners.size else None, float(odds + pair), pair)

    def exact(self, name: str, at: NDArray[np.intp]) -> NDArray[np.float32]:
        """Give the log odds of "shape" or "canthus" at ``(2, n)`` pixels."""
        if not self.cascade:
            return self.lattice_map(name)[at[0], at[1]]
        return log_odds(self.model.discriminants_[name], self._volumes.at(at[0], at[1]).T)

    def ranked(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Rank by the odds about a pixel, as settling will: single pixels of hair can be high."""
        if self.cascade or not (top := values.max()) > -np.inf:
            return values
        odds = np.exp((values - top) / SOFTNESS).reshape(self.scan.height.shape)
        mean = uniform_filter(odds, 2 * int(ROUGH) + 1).ravel()
        return np.where(values > -np.inf, top + SOFTNESS * np.log(np.fmax(mean, 1e-30)), values)

    def _lattice_volumes(self) -> NDArray[np.float32]:
        # Not a cached_property: before Python 3.12, that makes all threads wait on one lock.
        if self._dense is None:
            radii = coarse_radii(self.radii) if self.cascade else self.radii
            self._dense = BallVolumes(self.points[2], radii, self.stride).dense()
        return self._dense

    def _skin_map(self) -> NDArray[np.float32]:
        assert self.scan.color is not None
        color, classifier = self.scan.color, self.model.skin_classifier_
        if type(classifier) is SkinColorClassifier:
            return log_shares(color, self.stride, classifier.table_, _LEAST_SKIN)
        rgb = color[:: self.stride, :: self.stride]
        skin = classifier.predict_proba(rgb.reshape(-1, 3))[:, 1].reshape(rgb.shape[:-1])
        return np.log(np.maximum(skin, _LEAST_SKIN), dtype=np.float32)


def _form(fitted: dict[str, Any] | None) -> tuple[NDArray[Any], NDArray[Any]]:
    return (kernel_input(fitted["mean"]), kernel_input(fitted["form"])) if fitted else _NO_FORM
