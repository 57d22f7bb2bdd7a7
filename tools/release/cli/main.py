"""The entry point."""

import atexit
import gc
import io
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any

import click

from .. import __version__
from ..errors import ReleaseError
from ..text import for_display
from .common import Invocation, trunk_option
from .lazy import LazyGroup

# Each command, in the order of a release, and the module that defines it under the same name.
_COMMANDS = {
    "init": "init",
    "bump": "versioning",
    "cut": "picking",
    "candidates": "picking",
    "pick": "picking",
    "undo": "undo",
    "notes": "notes",
    "build": "publishing",
    "verify": "publishing",
    "publish": "publishing",
    "ship": "ship",
    "stack": "stack",
    "triage": "triage",
    "comment": "comment",
    "site": "site",
    "pages": "site",
    "bot": "bot",
    "doctor": "bot",
}
_WORDS = "rlrelease.words"
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
"""A command is short and makes few cycles, so Python's searches for them, the one at exit too, only cost time."""


class _Program(LazyGroup):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_WORDS] = tuple(args)
        with _usage_errors_as_json(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _usage_errors_as_json(ctx):
            return super().invoke(ctx)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """A character that stdout's encoding lacks is printed as its escape, as Python does on stderr."""
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """As a program. Python would end a crash with exit 1, which a script takes for an answer."""
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        # httpx imports its own command line, with Rich and Pygments, unless that fails. It takes longer than the rest.
        sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
        try:
            return super().__call__(*args, **kwargs)
        except Exception as error:
            click.echo(for_display(traceback.format_exc()), err=True, nl=False)
            _show_error(sys.argv[1:], f"rlrelease has a bug: {type(error).__name__}: {error}")
            sys.exit(ReleaseError.exit_code)


@contextmanager
def _usage_errors_as_json(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except click.UsageError as error:
        _show_error(ctx.meta[_WORDS], error.format_message())
        raise


def _show_error(words: Sequence[str], message: str) -> None:
    """The command line may not have parsed, so `--json` is looked for among its words."""
    as_json = "--json" in takewhile(lambda word: word != "--", words)
    Invocation(Path(), as_json=as_json).show({"error": message}, [])


@click.group(
    cls=_Program,
    modules=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option("-C", "folder", type=Path, default=Path(), metavar="DIR", help="Run as if started in DIR.")
@trunk_option
@click.version_option(__version__, prog_name="rlrelease")
@click.pass_context
def main(ctx: click.Context, folder: Path, trunk: str | None) -> None:
    """Release a project from its git repository.

    Exits 0 when done, 1 when the answer is no, and 2 when it could not run.
    """
    ctx.obj = Invocation(folder, trunk)
