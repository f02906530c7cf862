"""``skface skin``: export patches for raters, train on their grades, grade, and measure."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from . import options


def _millimetres(ctx: click.Context, param: click.Parameter, size: float | None) -> float | None:
    from ..relief.inputs import millimetres

    try:
        return size and millimetres(size)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


_pixel_size = click.option(
    "--pixel-size", type=options.LENGTH, callback=_millimetres, help="Millimetres a pixel."
)
_green = click.option(
    "--green",
    type=click.Choice(["up", "down"], case_sensitive=False),
    help="Up in OpenGL maps, down in DirectX ones.  [default: detected, else up]",
)
_channels = click.option(
    "--channels",
    type=click.Choice(["xyz", "zyx", "xy"], case_sensitive=False),
    help="What R, G and B hold; xy rebuilds z.  [default: judged from the pixels]",
)
_height_scale = click.option(
    "--height-scale",
    type=options.LENGTH,
    help="Read grey images as height maps, with these millimetres a level. Needs --pixel-size.",
)
_mask = click.option("--mask", type=options.EXISTING_FILE, help="An image, bright on the skin.")
_regions = click.option(
    "--regions",
    type=options.EXISTING_FILE,
    metavar="TABLE",
    help="Boxes in pixels, in columns region, x0, y0, x1, y1 and optionally file.",
)


def _map_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add what ``grade`` and ``measure`` have in common."""
    common = [options.pictures_option, _regions, _mask, _pixel_size, _green, _channels]
    common += [_height_scale, options.resume_option, options.jobs_option, options.scheduler_option]
    for option in reversed(common):
        command = option(command)
    return command


@click.group()
def skin() -> None:
    """Grade and measure skin in normal maps.

    To grade: export patches, let raters fill in the table, train a model on it, then grade.
    Measuring needs no model.
    """


@skin.command()
@options.paths_argument
@click.option(
    "--output", "-o", type=options.FOLDER, metavar="DIR", required=True, help="A new folder."
)
@click.option(
    "--target",
    "targets",
    metavar="COLUMN",
    multiple=True,
    default=["wrinkle", "pore"],
    show_default=True,
    help="A blank column for the raters; may be repeated.",
)
@_regions
@click.option(
    "--patch-size",
    type=click.IntRange(16),
    default=154,
    show_default=True,
    help="Without --regions, the side of the patches in pixels.",
)
@click.option("--max-patches", type=click.IntRange(1), help="The most patches from one file.")
@click.option(
    "--subject",
    type=click.Choice(["name", "folder"]),
    help="What tells whose skin a file is.  [default: its name, or its folder if all are alike]",
)
@_pixel_size
@_green
@_channels
@options.jobs_option
def export(paths: tuple[Path, ...], **settings: Any) -> None:
    """Export lit patches, and a blank table, for raters.

    Each PATH is a normal map, or a folder that is searched for them.
    """
    from .skin_export import export_patches

    export_patches(paths, **settings)


@skin.command()
@click.argument("table", type=click.Path(exists=True, path_type=Path))
@click.option("--target", metavar="COLUMN", help="The grades to learn, if the table has several.")
@click.option(
    "--output", "-o", type=options.FILE, metavar="MODEL", required=True, help="The model to write."
)
@click.option(
    "--predictions",
    type=options.FILE,
    metavar="CSV",
    help="Write each patch's cross-validated grade here.",
)
@options.pictures_option
@click.option(
    "--subject", metavar="COLUMN", help="Whose skin each row is.  [default: subject, else the file]"
)
@click.option("--folds", type=click.IntRange(2), default=10, show_default=True, help="At most.")
@click.option(
    "--block-size",
    type=click.IntRange(16, 4096),
    default=64,
    show_default=True,
    help="The side in pixels of the blocks that patches are cut into.",
)
@_pixel_size
@_green
@_channels
@_height_scale
@options.jobs_option
@options.scheduler_option
def train(table: Path, **settings: Any) -> None:
    """Train a grader on rated patches, and print its cross-validated scores.

    TABLE has a column file, one of grades, and optionally a box x0, y0, x1, y1 and a subject. The
    folds never part a subject or a file. The model that is saved has seen all patches.
    """
    from .skin_training import train_grader

    train_grader(table, **settings)


@skin.command()
@click.argument("model", type=options.EXISTING_FILE)
@options.paths_argument
@options.output_option("skin-grades.csv")
@click.option(
    "--block-size",
    type=click.IntRange(4, 4096),
    help="For a model saved from Python, the side in pixels of its blocks.  [default: 64]",
)
@_map_options
def grade(model: Path, block_size: int | None, **settings: Any) -> None:
    """Grade patches or whole faces with a trained model.

    Each PATH is a normal map, or a folder that is searched for them. The table has one row for each
    file or region. Run the same command again to carry on after Ctrl-C.
    """
    from .skin_tasks import GradeTask, run_on_maps

    run_on_maps(GradeTask, model=model.absolute(), block_size=block_size, **settings)


@skin.command()
@options.paths_argument
@options.output_option("skin-measurements.csv")
@_map_options
def measure(**settings: Any) -> None:
    """Measure roughness, wrinkles and pores.

    Each PATH is a normal map, or a folder that is searched for them. The table has one row for each
    file or region. Lengths are in millimetres with --pixel-size, and in pixels without.
    """
    from .skin_tasks import MeasureTask, run_on_maps

    run_on_maps(MeasureTask, **settings)
