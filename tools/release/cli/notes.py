"""`notes`."""

import click

from ..history.releases import parse_version
from ..workflows.notes import release_notes
from .common import Invocation, invocation


@click.command()
@click.argument("version")
@click.option("--rev", "revision", metavar="REV", help="Default: the version's tag, else its branch, else the trunk.")
@invocation
def notes(run: Invocation, version: str, revision: str | None) -> None:
    """Print a release's notes as Markdown."""
    written, _ = release_notes(run.project(), parse_version(version), revision)
    run.show(written, [written.markdown.rstrip()])
