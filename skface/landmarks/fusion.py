"""The nose tip detector of Slater, Hu and Boston."""

from collections.abc import Iterable, Sequence
from functools import partial
from operator import call
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import clone
from sklearn.utils import Bunch

from .._parallel import map_each, map_samples
from .._samples import sample_name
from ..geometry import Mesh, RangeScan
from .detector import NoseTipDetector, check_most_show, check_positive
from .discriminant import fit_discriminant
from .features import DEFAULT_RADII, ScanInvariants, summarized
from .inputs import as_samples, check_landmarks, load_surface
from .sampling import summarize_scan
from .search import Finding, Search
from .skin import fit_skin
from .views import View, face_view, other_views

CUES = ("shape", "skin", "canthi")
# The log odds that a pixel of a scan is at the nose tip, before looking: about 30 in 60,000.
_PRIOR = -7.6
# Millimetres: the distance between the canthi varies at least this much, however few the faces.
_LEAST_DEVIATION = 4.0
# Training shows few lightings, and a colour cast moves the lightest skin furthest in Cb and Cr.
_SKIN_SMOOTHING = 8.0
# A share of a typical training face's log odds, and the lead in log odds that another view needs.
_DOUBTFUL, _CLEARLY_BETTER = 0.6, 3.0


class NoseTipFusionClassifier(NoseTipDetector):
    """Find the nose tip by shape, skin colour and distance from the inner eye corners.

    Three cues give each point odds of being the nose tip, and the odds are multiplied: "shape" is
    QDA on the integral invariants, "skin" a table of chrominance, and "canthi" QDA on the distances
    to the two inner eye corners, which are themselves found from the invariants. A scan without
    colour, or training without colour or canthi, uses the cues that remain, or else the shape.

    A mesh that shows no face along z is tried from 25 other directions, and a range scan with its
    heights negated, in case they are distances from the camera.

    Parameters
    ----------
    cues : sequence of {"shape", "skin", "canthi"}, default=all three
    classifier : estimator, optional
        Tells a landmark (1) from other points (0) by their standardised invariants, with
        ``decision_function`` or ``predict_proba``. It may be an imbalanced-learn Pipeline. None
        means quadratic discriminant analysis with a shrinkage of 0.01.
    skin_classifier : estimator, optional
        Tells skin (1) from the rest (0) by R, G, B, with ``predict_proba``. It is trained on the
        colours within 50 mm of the nose tips against those beyond 120 mm; wrap one that is trained
        already in ``FrozenEstimator``. None means ``SkinColorClassifier(smoothing=8)``.
    cascade : bool, default=True
        Screen a 5 mm lattice first, and evaluate the cues only about its best points. False
        evaluates them at every pixel.
    tolerance : float, default=10.0
        The error in millimetres that ``score`` counts as a hit.
    n_jobs : int, optional
        Threads over scans; None is one.

    Attributes
    ----------
    cues_ : tuple of str
        The cues that the training data allowed.
    radii_ : ndarray of shape (K,)
        Those of :class:`IntegralInvariantFeatures`, or its default for bare scans.
    discriminants_ : dict
        For "shape" and, with canthi, "canthus" and "canthi": a dict whose "classifier" is fitted.
    screens_ : dict
        The same for the first stage of the cascade.
    skin_classifier_ : estimator or None
    canthus_width_ : ndarray of shape (2,) or None
        The mean and standard deviation of the distance between the canthi, in millimetres.

    Examples
    --------
    >>> from skface import NoseTipFusionClassifier
    >>> from skface.datasets import make_face_scans
    >>> faces = make_face_scans(12, random_state=0)
    >>> model = NoseTipFusionClassifier().fit(faces.scans[:10], faces.landmarks[:10])
    >>> model.predict(faces.scans[10:]).shape
    (2, 3)
    """

    def __init__(
        self,
        cues: Sequence[str] = CUES,
        classifier: Any = None,
        skin_classifier: Any = None,
        cascade: bool = True,
        tolerance: float = 10.0,
        n_jobs: int | None = None,
    ) -> None:
        self.cues = cues
        self.classifier = classifier
        self.skin_classifier = skin_classifier
        self.cascade = cascade
        self.tolerance = tolerance
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn each cue from marked scans.

        Parameters
        ----------
        X : sequence of scans
            Each a RangeScan, Mesh, path, lazy scan or array of heights, or the output of
            :class:`IntegralInvariantFeatures`, which then sets the radii.
        y : array-like of shape (n, 3) or (n, L, 3)
            The nose tip, then the right and left inner eye corners, in each scan's own frame and
            units; NaN where unmarked. Further landmarks are ignored.

        Returns
        -------
        self
        """
        cues = _checked_cues(self.cues)
        self._check_parameters()
        samples = as_samples(X)
        marks = check_landmarks(y, len(samples))[:, :3]
        radii = _common_radii(samples, None)
        summarize = partial(summarized, summarize_scan, (radii,))
        scans = check_most_show(map_samples(summarize, samples, marks, n_jobs=self.n_jobs), marks)

        def rows(part: str, name: str) -> NDArray[Any]:
            found = [getattr(scan, part)[name] for scan in scans if name in getattr(scan, part)]
            return np.concatenate(found) if found else np.empty(0)

        skin, no_skin = rows("colors", "skin"), rows("colors", "other")
        near, far = rows("distances", "nose"), rows("distances", "other")
        allowed = {"shape": True, "skin": len(skin) and len(no_skin), "canthi": len(near)}
        self.cues_ = tuple(cue for cue in cues if allowed[cue]) or ("shape",)
        self.radii_ = np.array(radii)
        fits: dict[tuple[str, str], Any] = {}
        if "skin" in self.cues_:
            fits["color", "skin"] = partial(_fit_colors, skin, no_skin, self.skin_classifier)
        targets = {"shape": "nose"} | ({"canthus": "canthus"} if "canthi" in self.cues_ else {})
        for part, classifier in (("exact", self.classifier), ("coarse", None)):
            others = rows(part, "other")
            for name, target in targets.items():
                fits[part, name] = partial(fit_discriminant, rows(part, target), others, classifier)
        self.canthus_width_ = None
        if "canthi" in self.cues_:
            # Which corner is which is not known when predicting, so both orders are learnt.
            near, far = (np.concatenate([pair, pair[:, ::-1]]) for pair in (near, far))
            fits["exact", "canthi"] = partial(fit_discriminant, near, far, lift_rare=False)
            widths = [scan.width for scan in scans if scan.distances]
            self.canthus_width_ = np.array([np.mean(widths), max(np.std(widths), _LEAST_DEVIATION)])
        fitted: dict[str, dict[str, Any]] = {"exact": {}, "coarse": {}, "color": {"skin": None}}
        results = map_each(call, [*fits.values()], self.n_jobs)
        for (part, name), result in zip(fits, results, strict=True):
            fitted[part][name] = result
        self.discriminants_, self.screens_ = fitted["exact"], fitted["coarse"]
        self.skin_classifier_ = fitted["color"]["skin"]
        return self

    def predict_cues(self, X: Any, subsets: Iterable[Sequence[str]]) -> NDArray[np.float64]:
        """Find the nose tips with several subsets of the cues, in one pass over each scan.

        Parameters
        ----------
        X : sequence of scans
        subsets : list of tuples of str
            Each a subset of ``cues``.

        Returns
        -------
        ndarray of shape (n_subsets, n, 3)
            What ``predict`` would give after fitting with each subset.
        """
        samples, asked = self._samples(X), [_checked_cues(subset) for subset in subsets]
        if not asked or not set().union(*asked) <= set(_checked_cues(self.cues)):
            raise ValueError(f"subsets is {asked!r}; pass a list of subsets of {self.cues!r}.")
        fitted = [tuple(cue for cue in subset if cue in self.cues_) for subset in asked]
        tips = map_samples(partial(self._tips, subsets=fitted), samples, n_jobs=self.n_jobs)
        return np.stack(tips, axis=1)

    def predict_proba(self, X: Any) -> list[NDArray[np.float32]]:
        """Give the probability that each pixel is at the nose tip.

        Parameters
        ----------
        X : sequence of scans

        Returns
        -------
        list of ndarray of shape (H, W)
            On the 1 mm grid of each clean scan (see :meth:`cue_maps`); 0 where there is no surface.
        """
        return map_samples(self._probabilities, self._samples(X), n_jobs=self.n_jobs)

    def cue_maps(self, X: Any) -> list[Bunch]:
        """Evaluate each cue at every pixel, to see why a point was chosen.

        Parameters
        ----------
        X : sequence of scans

        Returns
        -------
        list of Bunch
            ``scan`` is the clean RangeScan, at 1 mm a pixel. ``shape`` and ``canthi`` are log odds
            on its grid, ``skin`` is a log probability and ``fused`` is their sum; ``canthus`` is
            the log odds of an inner eye corner. All are NaN off the surface, and a cue that was not
            used is left out. ``nose_tip`` (3,) and, with canthi, ``eye_corners`` (2, 3), the
            subject's right first, are in the sample's own frame and units.
        """
        return map_samples(self._maps, self._samples(X), n_jobs=self.n_jobs)

    def _check_parameters(self) -> None:
        check_positive("tolerance", self.tolerance)
        if not isinstance(self.cascade, bool | np.bool_):
            raise ValueError(f"cascade is {self.cascade!r}; pass True or False.")
        for name, methods in (
            ("classifier", ("decision_function", "predict_proba")),
            ("skin_classifier", ("predict_proba",)),
        ):
            value = getattr(self, name)
            if value is not None and not any(hasattr(value, method) for method in methods):
                raise ValueError(
                    f"{name} is {value!r}; pass None or a classifier with {' or '.join(methods)}."
                )

    def _samples(self, X: Any) -> list[Any]:
        samples = super()._samples(X)
        _common_radii(samples, tuple(self.radii_.tolist()))
        return samples

    def _locate(self, surface: RangeScan | Mesh) -> NDArray[np.float64]:
        return self._tips(surface, [self.cues_])[0]

    def _tips(self, sample: Any, subsets: list[tuple[str, ...]]) -> NDArray[np.float64]:
        surface = load_surface(sample)
        view = face_view(surface)
        search = Search(self, view.scan, self.cascade)
        found = [self._best_view(surface, view, search, cues) for cues in subsets]
        return np.array([_in_own_frame(view, finding.tip) for view, finding in found])

    def _best_view(
        self, surface: RangeScan | Mesh, view: View, search: Search, cues: tuple[str, ...]
    ) -> tuple[View, Finding]:
        """Look at the front and, only if that is much unlike the training faces, elsewhere too."""
        best = view, search.find(cues)
        if "shape" not in cues:
            return best
        terms = ("shape", "canthus", "canthus", "canthi") if "canthi" in cues else ("shape",)
        if best[1].odds < _DOUBTFUL * sum(self.discriminants_[term]["typical"] for term in terms):
            bar = max(best[1].odds + _CLEARLY_BETTER, 0)
            for other in other_views(surface, view):
                finding = Search(self, other.scan, search.cascade).find(cues)
                if finding.odds > bar:
                    best, bar = (other, finding), finding.odds
        return best

    def _maps(self, sample: Any) -> Bunch:
        surface = load_surface(sample)
        view = face_view(surface)
        view, _ = self._best_view(surface, view, Search(self, view.scan, True), self.cues_)
        search = Search(self, view.scan, cascade=False)
        finding, cues = search.find(self.cues_), search.usable(self.cues_)
        maps: dict[str, Any] = {
            cue: search.lattice_map(cue) for cue in ("shape", "skin") if cue in cues
        }
        result = Bunch(scan=view.scan, nose_tip=_in_own_frame(view, finding.tip))
        if finding.corners is not None:
            maps["canthi"] = search.canthi_map(search.points, finding.corners, finding.corner_odds)
            (ax, ay, _), (bx, by, _) = finding.corners - finding.tip
            corners = finding.corners[::-1] if ax * by > ay * bx else finding.corners
            result["eye_corners"] = _in_own_frame(view, corners)
        maps["fused"] = sum(maps.values(), np.zeros_like(view.scan.height))
        if "canthi" in cues:
            maps["canthus"] = search.lattice_map("canthus")
        missing = np.isnan(view.scan.height)
        result.update({name: np.where(missing, np.nan, values) for name, values in maps.items()})
        return result

    def _probabilities(self, sample: Any) -> NDArray[np.float32]:
        return np.nan_to_num(expit(self._maps(sample).fused + _PRIOR))


def _fit_colors(skin: NDArray[np.uint8], others: NDArray[np.uint8], classifier: Any) -> Any:
    if classifier is None:
        return fit_skin(skin, others, _SKIN_SMOOTHING)
    labels = np.repeat([1, 0], [len(skin), len(others)])
    return clone(classifier).fit(np.concatenate([skin, others]), labels)


def _in_own_frame(view: View, points: NDArray[Any]) -> NDArray[np.float64]:
    return view.from_scan(points + np.array([*view.scan.origin, 0]))


def _checked_cues(cues: Any) -> tuple[str, ...]:
    names = [cues] if isinstance(cues, str) or not isinstance(cues, Iterable) else list(cues)
    if not names or not all(isinstance(name, str) and name in CUES for name in names):
        raise ValueError(f"cues is {cues!r}; pass one or more of {CUES}.")
    return tuple(cue for cue in CUES if cue in names)


def _common_radii(samples: list[Any], radii: tuple[float, ...] | None) -> tuple[float, ...]:
    """Give the samples' radii, which must agree with each other and with ``radii``."""
    for index, sample in enumerate(samples):
        if isinstance(sample, ScanInvariants):
            radii = radii or sample.radii
            if sample.radii != radii:
                raise ValueError(
                    f"{sample_name(index, sample)} has radii {sample.radii}, not {radii}; pass all "
                    "scans through one IntegralInvariantFeatures, or pass bare scans."
                )
    return radii or DEFAULT_RADII
