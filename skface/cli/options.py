"""Options that several commands share, and the workers and messages behind them."""

import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

# More workers than this seldom pay for the memory that each large file takes.
_DEFAULT_JOBS = 4
_CONNECT_SECONDS = 10
_PARAMETER = re.compile(
    r"(?<= )(units|depth_scale|intrinsics|pixel_size|green|channels|height_scale|block_size|mask)="
)
_SCALE_IN_PYTHON = re.compile(r"\((?:units?= of (?:Mesh|read_scan)(?:, )?)+\)")

FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


class _Length(click.ParamType):
    name = "mm"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        try:
            length = float(value)
        except ValueError:
            length = math.nan
        if not 0 < length < math.inf:
            self.fail(f"{value!r} is not a number above 0, such as 0.05.", param, ctx)
        return length


LENGTH = _Length()


def _not_zero(ctx: click.Context, param: click.Parameter, jobs: int | None) -> int | None:
    if jobs == 0:
        raise click.BadParameter("give 1 or more, or -1 for every core.")
    return jobs


jobs_option = click.option(
    "--jobs",
    "-j",
    type=int,
    metavar="N",
    callback=_not_zero,
    help=f"Workers; -1 is one for every core.  [default: up to {_DEFAULT_JOBS}]",
)
scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on this Dask cluster. Its workers need skface, and the files at the same paths.",
)
paths_argument = click.argument(
    "paths",
    metavar="PATH...",
    nargs=-1,
    required=True,
    type=click.Path(readable=False, path_type=Path),
)
pictures_option = click.option("--pictures", type=FOLDER, metavar="DIR", help="Draw pictures here.")
resume_option = click.option(
    "--resume/--overwrite",
    default=True,
    help="Keep the rows of an earlier run that are still valid (the default), or start afresh.",
)


def output_option(default: str) -> Any:
    """Make the option that names a command's table."""
    return click.option(
        "--output", "-o", type=FILE, default=default, show_default=True, help="The table to write."
    )


@contextmanager
def connect(scheduler: str) -> Iterator[Any]:
    """Give a Dask client of the cluster at that address, once it has a worker."""
    try:
        from distributed import Client
    except ImportError:
        raise click.ClickException('--scheduler needs Dask: pip install "skface[dask]".') from None
    # Dask logs a traceback for each connection that it loses; one line below says it all.
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise click.ClickException(f"No Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        try:
            if not client.nthreads():
                click.echo(f"Waiting for a worker to join {scheduler}.", err=True)
                client.wait_for_workers(1)
            yield client
        except Exception:
            if client.status == "running":
                raise
            raise click.ClickException(
                f"Lost the Dask scheduler at {scheduler}; run again to carry on."
            ) from None


@contextmanager
def workers(jobs: int | None, scheduler: str | None = None) -> Iterator[int]:
    """Configure joblib for ``--jobs`` and ``--scheduler``, and give the ``n_jobs`` to pass on."""
    import joblib

    if scheduler is None:
        yield joblib.effective_n_jobs(jobs or min(joblib.cpu_count(), _DEFAULT_JOBS))
    else:
        with connect(scheduler), joblib.parallel_config(backend="dask"):
            yield jobs or -1


def show_warning(message: Any, *_: Any, **__: Any) -> None:
    """Print a warning without its place in the code."""
    click.echo(f"Warning: {message}", err=True)


def describe_error(error: BaseException) -> str:
    """Say in one line what went wrong."""
    if isinstance(error, MemoryError):
        return "Out of memory; try fewer --jobs."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    expected = isinstance(error, ValueError | OSError)
    text = " ".join((str(error) if expected else f"{type(error).__name__}: {error}").split())
    # The library asks for ``depth_scale=``, which here is ``--depth-scale``.
    text = _SCALE_IN_PYTHON.sub("with units=", text)
    text = _PARAMETER.sub(lambda name: f"--{name[1].replace('_', '-')} ", text)
    return re.sub(r"(--[a-z-]+) (?=[ .,;]|$)", r"\1", text)
