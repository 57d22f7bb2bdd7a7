"""What the commands of `stack` share."""

import click

from ..stacks.remote import StackRemote
from .common import Invocation

base_option = click.option(
    "-B", "--base", metavar="BRANCH", help="The branch to land on. Default: as last submitted, else the trunk."
)


def open_remote(run: Invocation, *, writes: bool, fetches: bool = True) -> StackRemote:
    remote = StackRemote(run.project(writes=writes), run.tell)
    if fetches:
        run.progress.announce(f"Reading the stack from {remote.name}")
    return remote
