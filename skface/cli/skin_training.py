"""What ``skface skin train`` does."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
from sklearn.utils import Bunch

from .. import io, plot
from ..datasets import load_rated_patches
from ..experiments import describe_grades
from ..experiments.patch_training import check_grades, fit_patches
from ..relief import make_skin_grader
from ..texture import extract_blocks
from .files import Namer, keep_copy, make_folder, real, refuse_inputs
from .options import describe_error
from .pool import Outcome, outcomes, show_failures
from .results import OK, Row, path_cell
from .tasks import picture


def _describe_patches(
    features: Any,
    size: int,
    reading: Mapping[str, Any],
    patches: Mapping[int, io.NormalMapFile],
    path: Path,
) -> Outcome:
    """Give the features of the blocks of each of one file's patches, reading the file once."""
    maps = {
        green: io.read_normal_map(path, green=green, **reading)
        for green in {patch.green for patch in patches.values()}
    }
    rows: list[Row] = []
    for index, patch in patches.items():
        normals = maps[patch.green]
        height, width = normals.shape[:2]
        x0, y0, x1, y1 = patch.box or (0, 0, width, height)
        try:
            if x1 > width or y1 > height:
                raise ValueError(
                    f"The box {patch.box} leaves the map of {width} x {height} pixels."
                )
            if min(x1 - x0, y1 - y0) < size:
                raise ValueError(
                    f"The patch of {x1 - x0} x {y1 - y0} pixels is below --block-size {size}."
                )
            blocks = extract_blocks([normals[y0:y1, x0:x1]], size)[0]
            rows.append({"index": index, "status": OK, "features": features.transform(blocks)})
        except ValueError as error:
            rows.append(
                {"index": index, "status": describe_error(error).removeprefix("Sample 0: ")}
            )
    return Outcome(rows)


def _describe_all(
    patches: Sequence[io.NormalMapFile],
    describe: Callable[..., Outcome],
    jobs: int | None,
    scheduler: str | None,
) -> list[Row]:
    by_file: dict[Path, dict[int, io.NormalMapFile]] = {}
    for index, patch in enumerate(patches):
        by_file.setdefault(patch.path, {})[index] = patch
    tasks = {file: partial(describe, part) for file, part in by_file.items()}
    rows: list[Row] = []
    with outcomes(tasks, jobs, scheduler) as finished:
        for file, outcome in finished:
            failed = [{"index": index, "status": outcome.status} for index in by_file[file]]
            rows += outcome.rows if outcome.status == OK else failed
    return sorted(rows, key=lambda row: row["index"])


def _check_output(path: Path, inputs: Sequence[Path], read: Callable[[Path], Any]) -> None:
    """Stop unless the path is free, or holds an earlier output, which ``read`` accepts."""
    refuse_inputs(path, inputs)
    make_folder(path.parent)
    if path.is_file() and path.stat().st_size:
        try:
            read(path)
        except ValueError:
            raise click.ClickException(
                f"{path} exists and was not written by this command; choose another name."
            ) from None


def _make_room(path: Path) -> Path:
    if path.is_file() and path.stat().st_size:
        click.echo(f"The earlier {path} is kept as {keep_copy(path)}.", err=True)
    return path


def train_grader(
    table: Path,
    *,
    target: str | None,
    output: Path,
    predictions: Path | None,
    pictures: Path | None,
    subject: str | None,
    folds: int,
    block_size: int,
    pixel_size: float | None,
    green: str | None,
    channels: str | None,
    height_scale: float | None,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Cross-validate, fit on all readable patches and save; end with status 1 if any failed."""
    data = load_rated_patches(table, target, subject=subject, green=green, must_exist=False)
    if data.y is None:
        raise click.UsageError(f"Choose a --target: {', '.join(data.target_names)}.")
    check_grades(data.y, data.target_names[0])
    pixel_size = pixel_size or data.pixel_size
    if height_scale and not pixel_size:
        raise click.UsageError("--height-scale needs --pixel-size.")
    inputs = [data.table, *set(data.files)]
    _check_output(output, inputs, io.load_model)
    if predictions is not None:
        if real(predictions) == real(output):
            raise click.UsageError("--predictions and --output name the same file.")
        _check_output(predictions, inputs, lambda path: io.read_table(path).text("predicted"))
    if pictures is not None:
        make_folder(pictures)
    if data.n_unrated:
        click.echo(f"Rows without a grade, which are left out: {data.n_unrated}.", err=True)
    grader = make_skin_grader(0, pixel_size=pixel_size)
    # The features learn nothing, so they are computed once; only they are held, not the maps.
    reading = {"pixel_size": pixel_size, "height_scale": height_scale, "channels": channels}
    describe = partial(_describe_patches, grader["relief"], block_size, reading)
    rows = _describe_all(data.X, describe, jobs, scheduler)
    good = [row for row in rows if row["status"] == OK]
    show_failures({data.files[row["index"]]: row["status"] for row in rows if row["status"] != OK})
    if not good:
        raise click.ClickException("No patch could be used.")

    used, features = [row["index"] for row in good], [row["features"] for row in good]
    result = fit_patches(grader["classify"], features, data.y[used], data.groups[used], folds)
    click.echo(describe_grades(result.blocks))
    patches = result.patches
    low, high = patches["interval"]
    click.echo(
        f"Patch accuracy     {patches['accuracy']:.3f} (95% interval {low:.3f} to {high:.3f}), "
        f"{len(used)} patches"
    )

    grader.block_size_, grader.target_ = block_size, data.target_names[0]
    io.save_model(grader, _make_room(output))
    click.echo(f"Saved {output}.")
    if predictions is not None:
        for row, label, chance in zip(good, result.predicted, result.confidence, strict=True):
            row.update(predicted=label, confidence=round(float(chance), 4))
        _write_predictions(_make_room(predictions), data, rows)
    if pictures is not None:
        draw = partial(plot.plot_confusion_matrix, patches["confusion"], grader.classes_)
        path = Namer().name(output.with_suffix(".png"), pictures, "_confusion.png")
        picture(draw, f"{grader.target_}: patches, cross-validated", 4.5)(path)
    if len(good) < len(rows):
        click.echo(f"{len(rows) - len(good)} of {len(rows)} patches failed and were left out.")
        raise click.exceptions.Exit(1)


def _write_predictions(path: Path, data: Bunch, rows: list[Row]) -> None:
    names = ["file", "status", "x0", "y0", "x1", "y1", "group", "rated", "predicted", "confidence"]
    cells = (
        [
            path_cell(patch.path, path.parent),
            row["status"],
            *(patch.box or [None] * 4),
            group,
            rated,
            row.get("predicted"),
            row.get("confidence"),
        ]
        for patch, group, rated, row in zip(data.X, data.groups, data.y, rows, strict=True)
    )
    io.write_table(path, names, cells)
