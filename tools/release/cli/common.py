"""What every command shares: its common options, how it prints, and how it fails."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

import click

from .. import processes
from ..errors import ReleaseError
from ..git import checkouts, notices, state
from ..project import Project
from ..text import for_display, json_document
from .progress import ProgressDisplay

trunk_option = click.option("--trunk", metavar="BRANCH", help="The trunk. Default: the setting, else the remote's.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would be done, and change nothing.")


def only_one(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str | None:
    """The callback for an option that may not be repeated. Left to itself, click would keep the last in silence."""
    if len(set(values)) > 1:
        raise click.UsageError(f"{option.opts[0]} takes one value, and got {' and '.join(values)}. Run once for each.")
    return values[0] if values else None


@dataclass(frozen=True)
class Invocation:
    """One run of a command: where it runs, and how it prints."""

    folder: Path
    trunk: str | None = None
    as_json: bool = False
    progress: ProgressDisplay = field(default_factory=ProgressDisplay)

    def project(self, *, writes: bool = False) -> Project:
        """Commands that write take turns in a clone, from here until they end."""
        project = Project.open(self.folder, self.trunk)
        if writes:
            click.get_current_context().with_resource(state.repo_lock(project.repo, self.tell))
            if folder := checkouts.recover(project.repo):
                self.tell(f"An earlier command was stopped while it updated {folder}. Those files have been put back.")
                return Project.open(self.folder, self.trunk)
        return project

    def path(self, given: Path) -> Path:
        """A path from the command line, which is relative to `-C`."""
        return (self.folder / given).absolute()

    def show(self, result: object, lines: Iterable[str]) -> None:
        """Print the result on stdout: the dataclass as JSON, or else the lines that describe it."""
        if self.as_json:
            click.echo(json_document(result))
        else:
            for line in lines:
                click.echo(for_display(line))

    def tell(self, message: str) -> None:
        """Print progress or a warning, on stderr."""
        self.progress.tell(message)

    def answer_no(self) -> NoReturn:
        """End with exit 1, once the result has been shown."""
        raise click.exceptions.Exit(1)


def invocation(function: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--json` and `--trunk`, and an `Invocation` first; print an expected error as one message."""

    @trunk_option
    @click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
    @click.pass_obj
    @functools.wraps(function)
    def command(outer: Invocation, /, as_json: bool, trunk: str | None, **options: Any) -> None:
        run = replace(outer, trunk=trunk or outer.trunk, as_json=as_json)
        try:
            with processes.termination_as_interrupt(), notices.sent_to(run.tell):
                function(run, **options)
        except BrokenPipeError:
            raise
        except OSError as error:
            _fail(run, ReleaseError(f"{error.filename}: {error.strerror}." if error.filename else f"{error}."))
        except ReleaseError as error:
            _fail(run, error)
        except (KeyboardInterrupt, click.Abort):
            _fail(run, ReleaseError("Interrupted. Run the same command again to finish."))

    return command


def _fail(run: Invocation, error: ReleaseError) -> NoReturn:
    run.tell(f"error: {error}")
    run.show({"error": str(error)}, [])
    raise click.exceptions.Exit(error.exit_code)
