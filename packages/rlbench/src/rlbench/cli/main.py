"""The entry point."""

import io
import sys
import traceback
from pathlib import Path
from typing import Any

import click

from .. import __version__
from .bisection import bisect
from .common import Invocation
from .comparisons import compare, merge, report
from .recording import history, run_suite


class _Program(click.Group):
    """Ends in exit 2, with the JSON that was asked for, even where a command never began or has a bug."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """A character that stdout's encoding lacks is printed as its escape, as Python does on stderr."""
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        run = Invocation(Path(), as_json="--json" in ctx.args)
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            run.show({"error": error.format_message()}, [])
            raise
        except (click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:  # Python's own exit 1 would read as "slower".
            traceback.print_exc()
            run.show({"error": f"rlbench has a bug: {error!r}"}, [])
            ctx.exit(2)


@click.group(
    cls=_Program,
    commands=[compare, report, merge, bisect, run_suite, history],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option("-C", "folder", type=Path, default=Path(), metavar="DIR", help="Run as if started in DIR.")
@click.version_option(__version__, prog_name="rlbench")
@click.pass_context
def main(ctx: click.Context, folder: Path) -> None:
    """Gate changes on a pytest-benchmark suite, without false alarms.

    Exits 0 when done, 1 when the answer is no, and 2 when it could not run.
    """
    ctx.obj = folder
