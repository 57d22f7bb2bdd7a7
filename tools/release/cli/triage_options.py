"""What several of triage's commands share."""

import math
from contextlib import AbstractContextManager
from pathlib import Path

import click

from ..project import Project
from ..triage import store
from ..triage.options import LONGEST_TIMEOUT
from .common import Invocation

db_option = click.option("--db", type=Path, metavar="FILE", help="The history. Default: .git/rlrelease/triage.sqlite.")


def _a_number(context: click.Context, option: click.Parameter, seconds: float | None) -> float | None:
    if seconds is not None and math.isnan(seconds):
        raise click.BadParameter("nan is not a number of seconds.")
    return seconds


timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, LONGEST_TIMEOUT, min_open=True),
    callback=_a_number,
    metavar="SECONDS",
    help="Stop each run of the tests after this long, and blame the test that was running.",
)


def open_history(run: Invocation, project: Project, db: Path | None) -> AbstractContextManager[store.History]:
    return store.opened(run.path(db) if db else store.default_path(project))
