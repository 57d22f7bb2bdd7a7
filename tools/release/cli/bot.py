"""`bot` and `doctor`."""

import click

from .common import Invocation, dry_run_option, invocation
from .tables import table


@click.command()
@dry_run_option
@invocation
def bot(run: Invocation, dry_run: bool) -> None:
    """Handle the event in GITHUB_EVENT_NAME and GITHUB_EVENT_PATH. Exits 1 if what it asks for is refused."""
    from ..bot import events, handling

    name, event = events.from_environment()
    handled = handling.handle(name, event, run.folder, run.trunk, run.tell, dry_run=dry_run)
    lines = [f"#{reply.pr}: {reply.text}" if reply.pr else reply.text for reply in handled.replies]
    run.show(handled, lines or ["Nothing has changed."])
    if handled.refused:
        run.answer_no()


@click.command()
@invocation
def doctor(run: Invocation) -> None:
    """Say what the bot lacks: tokens, permissions, branch filters and rules. Exits 1 if anything is missing."""
    from ..bot.setup.doctor import diagnose

    diagnosis = diagnose(run.project())
    run.show(diagnosis, table([(each.status, each.topic, each.message) for each in diagnosis.findings]))
    if not diagnosis.healthy:
        run.answer_no()
