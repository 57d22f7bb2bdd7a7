"""What several of triage's commands share."""

from contextlib import AbstractContextManager
from pathlib import Path

import click

from ..project import Project
from ..triage import store
from .common import Invocation

db_option = click.option("--db", type=Path, metavar="FILE", help="The history. Default: .git/rlrelease/triage.sqlite.")


def open_history(run: Invocation, project: Project, db: Path | None) -> AbstractContextManager[store.History]:
    return store.opened(run.path(db) if db else store.default_path(project))
