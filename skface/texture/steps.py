"""What the texture steps that learn nothing have in common."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from .._base import SampleTransformer
from .batches import Step
from .inputs import as_batch, count_levels
from .mapping import transform_images


class ImageStep(SampleTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A stateless step from a table of normal maps to a table of images."""

    n_jobs: int | None
    # Whether the step's function checks the normals itself, as it reads them.
    _checks_pixels = False

    def _step(self, n_levels: int) -> tuple[Step, int]:
        """Check the parameters; give the function of packs and the number of levels it makes."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and the form of X; only the number of levels is noted.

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
        _, self.n_levels_ = self._step(count_levels(as_batch(X)))
        return self

    def transform(self, X: Any) -> NDArray[np.object_]:
        """Apply the step to each sample.

        Parameters
        ----------
        X : array-like
            Normal maps in any form that :func:`~skface.texture.as_image_table` takes.

        Returns
        -------
        ndarray of shape (n_samples, n_levels), of objects
            One float32 image a cell. Where X holds several paths or lazy samples, a cell is
            computed each time it is used, so memory stays flat; ``np.asarray`` gives its image.
        """
        batch = as_batch(X)
        step, n_out = self._step(count_levels(batch))
        return transform_images(step, batch, n_out, self.n_jobs, check=not self._checks_pixels)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the columns of the table, so that a whole Pipeline can name its features.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        ndarray of shape (n_levels,)
            ``"level0"``, ``"level1"`` and so on.
        """
        n_levels = getattr(self, "n_levels_", None) or self._step(1)[1]
        return np.array([f"level{level}" for level in range(n_levels)], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
