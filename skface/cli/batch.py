"""Running one task on every file of a folder, so that no file and no interruption loses work."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click

from ..io.landmark_files import LANDMARK_SUFFIXES
from .files import Chooser, Namer, find_inputs, keep_copy, make_folder, real, refuse_inputs
from .pool import Outcome, outcomes, show_failures
from .results import OK, Results, path_cell


@dataclass
class Batch:
    """A command that gives rows for each file.

    Parameters
    ----------
    task : callable
        Picklable; takes an absolute path and gives an :class:`Outcome`.
    columns : sequence of str
        The keys of the task's rows.
    outputs : mapping of str to (Path or None, str)
        For each column that may name a written file, its folder (None: not asked for) and ending.
    choose : callable
        Picks the inputs among the files of a folder.
    kind : str
        What an input is called, for messages.
    settings : mapping
        Everything else that the results depend on. A ``Path`` is a further input.
    beside : callable
        The other files, if they exist, that reading an input depends on.
    """

    task: Callable[[Path], Outcome]
    columns: Sequence[str]
    outputs: Mapping[str, tuple[Path | None, str]]
    choose: Chooser
    kind: str
    settings: Mapping[str, Any]
    beside: Callable[[Path], Sequence[Path]] = lambda path: ()

    def run(
        self,
        paths: Sequence[Path],
        output: Path,
        resume: bool,
        jobs: int | None,
        scheduler: str | None,
    ) -> None:
        """Fill the table, and end with status 1 if any file failed."""
        others = [value for value in self.settings.values() if isinstance(value, Path)]
        refuse_inputs(output, [*paths, *others])
        if output.suffix.lower() in (".xls", ".xlsx", ".ods", ".tsv", ".json", ".pp"):
            raise click.ClickException(f"The table is comma-separated; end {output} in .csv.")
        if output.name == "-":
            raise click.UsageError("To print the table, leave --output out.")
        table = Results(output, self.columns, list(self.outputs))
        if resume and not table.matches:
            raise click.ClickException(
                f"{output} has the columns of another command, model or options; choose another "
                "--output, or pass --overwrite."
            )
        files = find_inputs(paths, self.choose, self.kind, table.written_files() | {real(output)})
        targets = self._targets(table, files, others)
        stamps = self._stamps(files)
        if not resume:
            table.rows, table.columns = {}, ["file", "status", *self.columns]
        table.columns += [name for name in self._asked() if name not in table.columns]
        _drop_vanished_failures(table)
        valid = {file for file in files if _is_valid(table, file, stamps[file])}
        pending = [
            file
            for file in files
            if file not in valid or not all(path.exists() for path in targets[file].values())
        ]
        done = len(files) - len(pending)
        tasks, draws = dict.fromkeys(pending, self.task), "picture" in self._asked()
        with outcomes(tasks, jobs, scheduler, done, draws) as finished:
            for folder in (output.parent, *(folder for folder, _ in self._asked().values())):
                make_folder(folder)
            _keep_outdated(table, [file for file in files if file not in valid])
            table.save()
            try:
                for file, outcome in finished:
                    self._record(table, file, outcome, stamps[file], targets[file], file in valid)
            except KeyboardInterrupt:
                click.echo(f"The finished rows are in {output}; run again to carry on.", err=True)
                raise
            finally:
                table.save(files)
        _report(table, files, done)

    def _asked(self) -> dict[str, tuple[Path, str]]:
        return {name: (place, ending) for name, (place, ending) in self.outputs.items() if place}

    def _targets(
        self, table: Results, files: list[Path], others: list[Path]
    ) -> dict[Path, dict[str, Path]]:
        """Name each file's outputs: as in the last run if it can be, and else with a free name."""
        inputs = set(map(real, [*files, *others, table.path]))
        namer, targets = Namer(inputs | table.written_files()), {}
        for file in files:
            old, targets[file] = table.rows.get(real(file), [{}])[0], dict[str, Path]()
            for name, (folder, ending) in self._asked().items():
                path = folder / Path(old.get(name) or "").name
                ours = old.get(name) and real(table.locate(old[name])) == real(path)
                if not ours or not path.name.endswith(ending) or real(path) in inputs:
                    path = namer.name(file, folder, ending)
                targets[file][name] = path
        return targets

    def _stamps(self, files: list[Path]) -> dict[Path, str]:
        settings = {
            name: _state(value) if isinstance(value, Path) else value
            for name, value in self.settings.items()
        }
        common = repr((version("skface"), settings))
        states = ([_state(path) for path in (file, *self.beside(file))] for file in files)
        # The letter keeps a spreadsheet from reading the digits as a number.
        return {
            file: "s" + hashlib.sha256(f"{common}{state}".encode()).hexdigest()[:10]
            for file, state in zip(files, states, strict=True)
        }

    def _record(
        self,
        table: Results,
        file: Path,
        outcome: Outcome,
        stamp: str,
        targets: dict[str, Path],
        valid: bool,
    ) -> None:
        if valid and outcome.status == OK:
            # Only an output was missing, and the row may have been corrected by hand since.
            rows = table.rows[real(file)]
        else:
            if valid:
                _keep_outdated(table, [file])
            common = {
                "file": path_cell(file, table.path.parent),
                "status": outcome.status,
                "stamp": stamp,
            }
            blank = dict.fromkeys([*self.columns, *self.outputs])
            rows = [{**blank, **row, **common} for row in outcome.rows]
        names = {name: path_cell(targets[name], table.path.parent) for name in outcome.writers}
        # The row goes first: a rerun makes an output that is missing, but not one that is stale.
        for path in [] if valid else filter(Path.exists, targets.values()):
            if real(file) in table.rows and path.name.endswith(LANDMARK_SUFFIXES):
                keep_copy(path)  # its points may have been corrected in Slicer or MeshLab
            path.unlink()
        table.add(file, [{**row, **names} for row in rows])
        for name, write in outcome.writers.items():
            if not targets[name].exists():
                write(targets[name])


def _state(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _is_valid(table: Results, file: Path, stamp: str) -> bool:
    rows = table.rows.get(real(file), [])
    return bool(rows) and all((row["status"], row["stamp"]) == (OK, stamp) for row in rows)


def _drop_vanished_failures(table: Results) -> None:
    """Forget a mistyped or deleted file that never gave a result."""
    for key, rows in list(table.rows.items()):
        if rows[0]["status"] != OK and not os.path.lexists(key):
            del table.rows[key]


def _keep_outdated(table: Results, files: list[Path]) -> None:
    rows = (table.rows[real(file)][0] for file in files if real(file) in table.rows)
    if count := sum(row["status"] == OK for row in rows):
        click.echo(
            f"Redoing {count} of the earlier files, since they or the options have changed. "
            f"The earlier table is kept as {keep_copy(table.path)}.",
            err=True,
        )


def _report(table: Results, files: list[Path], earlier: int) -> None:
    """Sum up the run. Whoever named no table sees its rows, and can pipe them."""
    source = click.get_current_context().get_parameter_source("output")
    if printed := source is click.core.ParameterSource.DEFAULT:
        click.echo(table.text(files), nl=False)
    statuses = {file: table.rows[real(file)][0]["status"] for file in files}
    failed = {file: status for file, status in statuses.items() if status != OK}
    show_failures(failed)
    summary = f"{table.path}: {len(files) - len(failed)} of {len(files)} files ok"
    if earlier:
        summary += f" ({earlier} from an earlier run)"
    summary += f", {len(failed)} failed; see the status column." if failed else "."
    click.echo(summary, err=printed)
    if failed:
        raise click.exceptions.Exit(1)
