"""What ``skface skin grade`` and ``skface skin measure`` do with one file."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from .. import io, plot, relief
from ..datasets.map_folders import RegionTable, choose_normal_maps
from ..datasets.patch_folders import Box
from ..geometry import height_to_normals
from .batch import Batch
from .options import describe_error
from .pool import Outcome
from .results import Row
from .tasks import picture, saved_model

_DEFAULT_BLOCK = 64
_DIGITS = 5


@dataclass
class MapTask(ABC):
    """Reads a normal map, and gives a row for it or for each of its regions."""

    reading: Mapping[str, Any]
    regions: RegionTable | None
    draw: bool

    @abstractmethod
    def values(self) -> list[str]:
        """Name what ``study`` gives."""

    @abstractmethod
    def study(
        self, normals: NDArray[np.float32], regions: dict[str, Box] | None
    ) -> tuple[list[Row], Callable[..., Any]]:
        """Give the rows, and the function that draws them."""

    def columns(self) -> list[str]:
        """Name the values of a row."""
        return [*(["region"] if self.regions else []), *self.values(), "read_as"]

    def __call__(self, path: Path) -> Outcome:
        """Give the outcome of one file."""
        regions = self.regions.of(path) if self.regions else None
        normals, info = io.read_normal_map(path, return_info=True, **self.reading)
        rows, draw = self.study(normals, regions)
        rows = [{**row, "read_as": str(info)} for row in rows]
        names = self.columns()
        outcome = Outcome([{name: _rounded(row[name]) for name in names} for row in rows])
        if self.draw:
            inches = float(np.clip(max(normals.shape) / 150, 5, 10))
            outcome.writers["picture"] = picture(draw, path.name, inches)
        return outcome


def _pixel_sizes(model: Any) -> dict[str, float | None]:
    return {name: size for name, size in model.get_params().items() if name.endswith("pixel_size")}


def _trained_size(model: Any) -> float | None:
    return next(filter(None, _pixel_sizes(model).values()), None)


def _rounded(value: Any) -> Any:
    return float(f"{value:.{_DIGITS}g}") if isinstance(value, float | np.floating) else value


@dataclass
class GradeTask(MapTask):
    """Grades with a saved model. It holds the path, so that it is small to send to a worker."""

    model: Path
    block_size: int | None

    def __post_init__(self) -> None:
        if not hasattr(saved_model(self.model), "classes_"):
            raise ValueError(f"{self.model} holds no fitted grader; make one with skin train.")
        # Whatever else is wrong with the model shows on one block, and is no fault of any file.
        try:
            model, size = self._grader()
            block = height_to_normals(np.random.default_rng(0).normal(0, 0.1, (size, size)))
            relief.grade_face(model, block, block_size=size)
        except Exception as error:
            raise ValueError(
                f"{self.model} cannot grade normal maps; make a grader with skin train. "
                f"({describe_error(error)})"
            ) from None
        ours, trained = self.reading["pixel_size"], _trained_size(saved_model(self.model))
        if trained and not ours:
            note = f"Taking pixels to be {trained:g} mm, as in training; else pass --pixel-size."
            click.echo(note, err=True)
        elif ours and not trained:
            note = "The model was trained without a pixel size, so it suits that scanner only."
            click.echo(note, err=True)

    def _grader(self) -> tuple[Any, int]:
        """Give the model and its block size, both fitted to this run's pixel size."""
        model = saved_model(self.model)
        ours, trained = self.reading["pixel_size"], _trained_size(model)
        size = self.block_size or getattr(model, "block_size_", _DEFAULT_BLOCK)
        if not ours or not trained or ours == trained:
            return model, size
        model = copy.deepcopy(model).set_params(**dict.fromkeys(_pixel_sizes(model), ours))
        return model, round(size * trained / ours)

    def values(self) -> list[str]:
        """Name what ``study`` gives."""
        classes = np.asarray(saved_model(self.model).classes_)
        mean = ["mean_grade"] if classes.dtype.kind in "iuf" else []
        shares = [f"share_{label}" for label in classes.tolist()]
        return ["grade", *mean, *shares, "n_windows", "model"]

    def study(
        self, normals: NDArray[np.float32], regions: dict[str, Box] | None
    ) -> tuple[list[Row], Callable[..., Any]]:
        """Give the rows, and the function that draws them."""
        model, size = self._grader()
        result = relief.grade_face(model, normals, block_size=size)
        if result.numeric:
            scale = {"vmin": result.classes.min(), "vmax": result.classes.max()}
        else:
            scale = {"labels": result.classes.tolist()}
        label = getattr(model, "target_", "grade")
        draw = partial(plot.plot_grade_map, result.grades, normals, extent=result.extent, **scale)
        rows = [{**row, "model": self.model.name} for row in result.summarize(regions)]
        return rows, partial(draw, regions=regions, label=label)


@dataclass
class MeasureTask(MapTask):
    """Measures roughness, wrinkles and pores."""

    def values(self) -> list[str]:
        """Name what ``study`` gives."""
        return [*relief.SkinMeasurements().get_feature_names_out(), "unit"]

    def study(
        self, normals: NDArray[np.float32], regions: dict[str, Box] | None
    ) -> tuple[list[Row], Callable[..., Any]]:
        """Give the rows, and the function that draws them."""
        pixel_size = self.reading["pixel_size"]
        unit = "mm" if pixel_size else "pixel"
        whole = {"all": (0, 0, normals.shape[1], normals.shape[0])}
        rows = relief.measure_regions(normals, regions or whole, pixel_size, marks=True)
        rows = [{**row, "unit": unit} for row in rows]
        return rows, partial(plot.plot_measurements, normals, rows, regions=regions)


def run_on_maps(
    make_task: Callable[..., MapTask],
    *,
    paths: Sequence[Path],
    output: Path,
    pictures: Path | None,
    regions: Path | None,
    mask: Path | None,
    pixel_size: float | None,
    green: str | None,
    channels: str | None,
    height_scale: float | None,
    resume: bool,
    jobs: int | None,
    scheduler: str | None,
    **own: Any,
) -> None:
    """Run a task, made with its ``own`` settings, on the normal maps at ``paths``."""
    if height_scale and not pixel_size:
        raise click.UsageError("--height-scale needs --pixel-size.")
    reading = {
        "mask": mask and mask.absolute(),
        "pixel_size": pixel_size,
        "green": green,
        "height_scale": height_scale,
        **({"channels": channels} if channels else {}),
    }
    task = make_task(reading, regions and RegionTable.read(regions), pictures is not None, **own)
    maps = partial(choose_normal_maps, heights=height_scale is not None)
    settings = {**reading, **own, "regions": regions}
    batch = Batch(
        task, task.columns(), {"picture": (pictures, ".png")}, maps, "normal map", settings
    )
    batch.run(paths, output, resume, jobs, scheduler)
