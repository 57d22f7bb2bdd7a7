"""What every command shares: its common options, how it prints, and how it fails."""

import functools
import json
import math
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click
import msgspec

from ..errors import BenchError
from ..project import Origin, Project
from ..request import Request
from ..text import defused, printable
from .progress import progress_bar

F = TypeVar("F", bound=Callable[..., None])

markdown_option = click.option("--markdown", type=Path, metavar="FILE", help="Also write a pull request comment.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the result, and write nothing.")


@dataclass(frozen=True)
class Invocation:
    """One run of a command: where it runs, and how it prints."""

    folder: Path
    as_json: bool = False

    def project(self) -> Project:
        return Project.open(self.folder)

    def path(self, given: Path) -> Path:
        """A path from the command line, which is relative to `-C`."""
        return (self.folder / given).absolute()

    def show(self, result: object, lines: Iterable[str]) -> None:
        """Print the result on stdout: as JSON, or else as the lines that describe it, which are printable."""
        if self.as_json:
            click.echo(json.dumps(msgspec.to_builtins(result), indent=2).replace("##[", "#\\u0023["))
        else:
            for line in lines:
                click.echo(defused(line))

    def tell(self, message: str) -> None:
        """Print progress or a warning, on stderr."""
        print(defused(printable(message)), file=sys.stderr, flush=True)

    def answer_no(self) -> NoReturn:
        """End with exit 1, once the result has been shown."""
        raise click.exceptions.Exit(1)

    def no_answer(self, reason: str) -> NoReturn:
        """End with exit 2, once what is known has been shown."""
        self.tell(f"error: {reason}")
        raise click.exceptions.Exit(2)

    @contextmanager
    def request(
        self, project: Project, head: Origin, keyword: str | None, accept: Iterable[str] = (), **flags: Any
    ) -> Iterator[Request]:
        """The project's settings under the flags that were given, with a progress bar."""
        settings = project.settings(head)
        if flags.pop("no_fork", False):
            settings = msgspec.structs.replace(settings, fork=False)
        flags["accept"] = settings.accept | dict.fromkeys(accept, math.inf)
        flags["pytest_args"] = (*settings.pytest_args, *flags["pytest_args"])
        settings = msgspec.structs.replace(settings, **{name: value for name, value in flags.items() if value})
        with progress_bar() as progress:
            yield Request(project, settings, keyword, progress, self.tell)


def invocation(function: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--json`, and an `Invocation` first; print an expected error as one message."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
    @click.pass_obj
    @functools.wraps(function)
    def command(folder: Path, /, as_json: bool, **options: Any) -> None:
        run = Invocation(folder, as_json)
        on_term = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            function(run, **options)
        except BrokenPipeError:
            raise
        except OSError as error:
            _fail(run, f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
        except BenchError as error:
            _fail(run, str(error))
        except KeyboardInterrupt:
            _fail(run, "Interrupted. Every worker has been stopped.")
        finally:
            signal.signal(signal.SIGTERM, on_term)

    return command


def _positive(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value <= 1e6:
        raise click.BadParameter("It must be above 0, and at most a million.")
    return value


def number_option(name: str, metavar: str, help_text: str) -> Callable[[F], F]:
    return click.option(name, type=float, callback=_positive, metavar=metavar, help=help_text)


min_change_option = number_option("--min-change", "PERCENT", "The smallest change that matters. Default: 3.")
no_fork_option = click.option("--no-fork", is_flag=True, help="Start every worker as a new process.")


def suite_options(command: F) -> F:
    """What the commands that measure pass on to `Invocation.request`."""
    for option in (
        click.option("--pytest-arg", "pytest_args", multiple=True, metavar="ARG", help="Pass ARG on to pytest."),
        number_option("--timeout", "SECONDS", "How long a benchmark may go without answering. Default: 120."),
        number_option("--budget", "SECONDS", "How long to measure for, at most. Default: 900."),
        click.option("-k", "keyword", metavar="EXPR", help="Only the benchmarks that match, as in pytest."),
        click.option(
            "--source", multiple=True, metavar="DIR", help="Import from this folder of a side; build nothing."
        ),
        click.option("--suite", metavar="PATH", help="The benchmarks' folder or file. Default: benchmarks."),
    ):
        command = option(command)
    return command


def write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")


def _fail(run: Invocation, message: str) -> NoReturn:
    run.tell(f"error: {message}")
    run.show({"error": message}, [])
    raise click.exceptions.Exit(2)
