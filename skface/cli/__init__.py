"""The command line. Its modules import the library only inside commands, so that help is quick."""

import errno
import warnings
from typing import Any

import click

from .landmarks import landmarks
from .options import describe_error, show_warning
from .reproduce import reproduce
from .skin import skin

INTERRUPTED = 130


class _Group(click.Group):
    """Turns a user's mistake into one line, and Ctrl-C into the shell's usual status."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = show_warning
                return super().invoke(ctx)
        except (ValueError, OSError, MemoryError) as error:
            if getattr(error, "errno", None) == errno.EPIPE:
                raise  # click ends quietly when the reader of a pipe has gone
            raise click.ClickException(describe_error(error)) from error
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="skface")
def main() -> None:
    """Landmarks in 3D face scans, and skin relief in normal maps."""


main.add_command(landmarks)
main.add_command(reproduce)
main.add_command(skin)
