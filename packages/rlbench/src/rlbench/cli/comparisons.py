"""`compare`, `report` and `merge`, which all end in the same reports."""

import re
from pathlib import Path
from typing import Any

import click

from .. import comparing, stored
from ..reports import markdown as markdown_report
from ..reports import terminal
from ..results import Comparison, Shard
from .common import (
    Invocation,
    invocation,
    markdown_option,
    min_change_option,
    no_fork_option,
    number_option,
    suite_options,
    write,
)


def _shard(context: click.Context, option: click.Parameter, value: str | None) -> Shard | None:
    if value is None:
        return None
    if not (found := re.fullmatch(r"(\d{1,6})/(\d{1,6})", value)) or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter("Write it as I/N, where I is from 1 to N.")
    return Shard(int(found[1]), int(found[2]))


@click.command()
@click.argument("base")
@click.argument("head")
@suite_options
@min_change_option
@click.option("--accept", multiple=True, metavar="NAME", help="Let this benchmark be slower. * matches anything.")
@click.option("--affected", is_flag=True, help="Measure only the benchmarks that the change can reach.")
@number_option("--min-memory-change", "PERCENT", "Also fail if a call's peak memory grows by this much.")
@click.option("--instructions", is_flag=True, help="Count instructions with Valgrind, in place of timing.")
@no_fork_option
@click.option("--merge-base", is_flag=True, help="Compare with where HEAD left BASE.")
@click.option("--shard", callback=_shard, metavar="I/N", help="Measure one of N parts. See `merge`.")
@click.option("--base-python", metavar="PATH", help="The base's interpreter. Default: this one.")
@click.option("--head-python", metavar="PATH", help="The head's interpreter. Default: this one.")
@markdown_option
@invocation
def compare(
    run: Invocation,
    base: str,
    head: str,
    affected: bool,
    merge_base: bool,
    shard: Shard | None,
    base_python: str | None,
    head_python: str | None,
    markdown: Path | None,
    **flags: Any,
) -> None:
    """Fail if a benchmark is slower, or broken, at HEAD.

    BASE and HEAD are revisions or folders. The folder `.` is your work as it is, committed or not.
    """
    project = run.project()
    before, after = project.origin(base), project.origin(head)
    if merge_base:
        before = project.merge_base(before, after)
    if markdown:
        # An unwritable path should not cost a whole run, nor an old comment outlive a run that ends in an error.
        write(run.path(markdown), "### Benchmarks\n\nThe comparison did not finish.\n")
    first, second = (str(run.path(Path(name))) if name and "/" in name else name for name in (base_python, head_python))
    with run.request(project, after, **flags) as request:
        result = comparing.compare(request, before, after, shard, (first, second), affected)
    _conclude(run, result, markdown)


@click.command()
@click.argument("base", type=Path, metavar="BASE.json")
@click.argument("head", type=Path, metavar="HEAD.json")
@markdown_option
@invocation
def report(run: Invocation, base: Path, head: Path, markdown: Path | None) -> None:
    """Compare two pytest-benchmark files by the plain ±5% rule."""
    _conclude(run, stored.plain_comparison(run.path(base), run.path(head)), markdown)


@click.command()
@click.argument("files", type=Path, nargs=-1, required=True)
@markdown_option
@invocation
def merge(run: Invocation, files: tuple[Path, ...], markdown: Path | None) -> None:
    """Join the results of `compare --shard I/N --json` into one."""
    _conclude(run, stored.merged([run.path(file) for file in files]), markdown)


def _conclude(run: Invocation, result: Comparison, markdown: Path | None) -> None:
    if markdown:
        write(run.path(markdown), markdown_report.comment(result))
    run.show(result, terminal.lines(result))
    if result.error:
        run.no_answer(result.error)
    if not result.passed:
        run.answer_no()
